//! Vector products and absolute differences, with the accumulating and by-element forms that LLVM trades them for.

use passproof_smt::{FunctionKind, Symbol, Term};

use super::bits::assignment;
use super::hidden::{FPCR, raise_exceptions};
use super::operands::extended;
use super::registers::{FPR128, View};
use super::vector::{Arrangement, lane_field, lane_offset};
use crate::targets::lanes::{join, lanes};
use crate::{Field, Machine, Row};

/// One lane of the result, from the lanes of the two sources.
type Lane = fn(&mut Machine, Term, Term) -> Term;

const PRODUCTS: [(&str, bool, Lane); 3] =
    [("MUL", false, |_, a, b| a * b), ("MLA", true, |_, a, b| a * b), ("MLS", true, |_, a, b| -(a * b))];

pub(super) fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for each in Arrangement::all() {
        if each.lane_bits < 64 {
            for (stem, accumulates, lane) in PRODUCTS {
                rows.push(by_vector(&format!("{stem}{}", each.typed('i')), each, accumulates, lane));
                rows.extend((each.lane_bits > 8).then(|| by_element(stem, each, accumulates, lane)));
            }
            rows.extend([false, true].into_iter().flat_map(|is_signed| differences(each, is_signed)));
        }
        if each.lane_bits > 8 && each.count() > 1 {
            let plain = by_vector(&format!("FMUL{}", each.typed('f')), each, false, float_product);
            let forms = [plain, by_element("FMUL", each, false, float_product)];
            rows.extend(forms.map(|row| row.reads("fpcr").needs_if(each.lane_bits == 16, "fullfp16")));
        }
    }
    rows.into_iter().map(|row| row.needs("neon")).collect()
}

/// Uninterpreted but commutative, since LLVM does not promise which operand's NaN comes out.
fn float_product(m: &mut Machine, a: Term, b: Term) -> Term {
    let inputs = [a.umin(b), a.umax(b), m.read(&FPCR)];
    let name = Symbol::new("floating-point multiplication", a.width().into());
    raise_exceptions(m, "floating-point multiplication", &inputs);
    Term::apply(FunctionKind::Unknown, name, &inputs, a.width())
}

/// `Rd` is the lanes that `compute` gives, added to its old ones if it accumulates.
fn row(
    opcode: &str,
    result: View,
    accumulates: bool,
    sources: &[Field],
    compute: impl Fn(&mut Machine) -> Vec<Term> + Send + Sync + 'static,
) -> Row {
    let old = accumulates.then(|| Field::register("src", result.class()).tied("Rd"));
    let fields = [Field::def("Rd", result.class())].into_iter().chain(old).chain(sources.iter().copied());
    assignment(opcode, fields, move |m| {
        let values = compute(m);
        let old = if accumulates { m.get("src") } else { Term::zero(result.bits()) };
        join(lanes(old, values[0].width()).zip(values).map(|(old, value)| old + value))
    })
}

fn by_vector(opcode: &str, each: Arrangement, accumulates: bool, lane: Lane) -> Row {
    row(opcode, each.view, accumulates, &[each.source("Rn"), each.source("Rm")], move |m| {
        let [a, b] = ["Rn", "Rm"].map(|field| lanes(m.get(field), each.lane_bits));
        a.zip(b).map(|(a, b)| lane(m, a, b)).collect()
    })
}

fn by_element(stem: &str, each: Arrangement, accumulates: bool, lane: Lane) -> Row {
    let bits = each.lane_bits;
    let sources = [each.source("Rn"), Field::register("Rm", FPR128), lane_field("lane", bits)];
    let row = row(&format!("{stem}{}_indexed", each.typed('i')), each.view, accumulates, &sources, move |m| {
        let element = m.get("Rm").extract(lane_offset(m, "lane", bits), bits);
        lanes(m.get("Rn"), bits).map(|a| lane(m, a, element)).collect()
    });
    row.rule("low-register", move |op, _| {
        bits != 16 || op.register("Rm").and_then(View::of).is_none_or(|(_, number)| number < 16)
    })
}

/// `UABD` and `UABA`, and their long forms, which take the upper half of a Q register.
fn differences(each: Arrangement, is_signed: bool) -> [Row; 4] {
    let (bits, sign) = (each.lane_bits, if is_signed { 'S' } else { 'U' });
    let long = Arrangement { view: View::Q, lane_bits: 2 * bits };
    [('D', false), ('A', false), ('D', true), ('A', true)].map(|(kind, is_long)| {
        let (result, form) =
            if is_long { (long, format!("L{}_{}", each.typed('i'), long.typed('i'))) } else { (each, each.typed('i')) };
        row(
            &format!("{sign}AB{kind}{form}"),
            result.view,
            kind == 'A',
            &[each.source("Rn"), each.source("Rm")],
            move |m| {
                let [a, b] =
                    ["Rn", "Rm"].map(|field| lanes(m.get(field), bits).map(|lane| extended(lane, is_signed, 2 * bits)));
                let skipped = (each.count() - result.count()) as usize;
                a.zip(b).skip(skipped).map(|(a, b)| (a - b).abs().truncate(result.lane_bits)).collect()
            },
        )
    })
}
