//! Floating-point arithmetic in the default environment, in which it is selected.

use passproof_smt::{Float, Rounding, Term};

use super::arithmetic::condition;
use super::bits::assignment;
use super::operands::COND;
use super::registers::View;
use super::vector::Arrangement;
use crate::generic::float::{Operation, extreme};
use crate::targets::lanes::join;
use crate::targets::nzcv::Nzcv;
use crate::{Field, Machine, Row};

const SCALARS: [View; 3] = [View::H, View::S, View::D];

const BINARY: [(&str, Operation<2>); 8] = [
    ("FADD", |[n, m]| n + m),
    ("FSUB", |[n, m]| n - m),
    ("FMUL", |[n, m]| n * m),
    ("FDIV", |[n, m]| n / m),
    ("FMINNM", |[n, m]| extreme("fmin", n, m)),
    ("FMAXNM", |[n, m]| extreme("fmax", n, m)),
    ("FMIN", |[n, m]| extreme("fminimum", n, m)),
    ("FMAX", |[n, m]| extreme("fmaximum", n, m)),
];

const FUSED: [(&str, Operation<3>); 4] = [
    ("FMADD", |[n, m, a]| n.multiply_add(m, a)),
    ("FMSUB", |[n, m, a]| (-n).multiply_add(m, a)),
    ("FNMADD", |[n, m, a]| (-n).multiply_add(m, -a)),
    ("FNMSUB", |[n, m, a]| n.multiply_add(m, -a)),
];

/// By the letter that follows `FRINT` or `FCVT`.
const ROUNDINGS: [(char, Rounding); 7] = [
    ('N', Rounding::TiesToEven),
    ('A', Rounding::TiesAway),
    ('P', Rounding::Up),
    ('M', Rounding::Down),
    ('Z', Rounding::TowardZero),
    ('X', Rounding::TiesToEven),
    ('I', Rounding::TiesToEven),
];

type Comparison = fn(Float, Float) -> Term;

const COMPARISONS: [(&str, Comparison); 3] =
    [("FCMEQ", Float::equals), ("FCMGT", |n, m| m.is_less_than(n)), ("FCMGE", |n, m| m.is_less_than(n) | n.equals(m))];

/// `Rd = compute(sources)` in each lane of `from`. The lanes of the result may have another width.
fn each_lane<const N: usize>(
    opcode: &str,
    [to, from]: [Arrangement; 2],
    sources: [&'static str; N],
    compute: impl Fn(&Machine, [Term; N]) -> Term + Send + Sync + 'static,
) -> Row {
    let fields = [Field::def("Rd", to.view.class())].into_iter().chain(sources.map(|name| from.source(name)));
    assignment(opcode, fields, move |m| {
        let values = sources.map(|name| m.get(name));
        let lane = |index: u32| compute(m, values.map(|value| value.extract(index * from.lane_bits, from.lane_bits)));
        if to.count() == 1 {
            return lane(0);
        }
        join((0..to.count()).map(|index| lane(index).poison_as_undefined(index * to.lane_bits)))
    })
}

fn computing<const N: usize>(
    opcode: &str,
    shapes: [Arrangement; 2],
    sources: [&'static str; N],
    compute: impl Fn([Float; N]) -> Float + Send + Sync + 'static,
) -> Row {
    each_lane(opcode, shapes, sources, move |m, values| {
        m.under_fast_math(&values.map(Float), compute(values.map(Float)))
    })
}

fn whole(view: View) -> Arrangement {
    Arrangement { view, lane_bits: view.bits() }
}

pub(super) fn rows() -> Vec<Row> {
    let vectors = Arrangement::all().filter(|each| each.lane_bits > 8 && each.count() > 1);
    SCALARS.into_iter().flat_map(scalar).chain(vectors.flat_map(vector)).chain(changes_of_width()).collect()
}

/// The operations that scalars and vectors have alike. `name` is given the stem and the number of sources.
fn shared(each: Arrangement, name: impl Fn(&str, usize) -> String) -> Vec<Row> {
    let mut rows = vec![computing(&name("FSQRT", 1), [each; 2], ["Rn"], |[n]| n.square_root())];
    rows.extend(BINARY.map(|(stem, compute)| computing(&name(stem, 2), [each; 2], ["Rn", "Rm"], compute)));
    rows.extend(ROUNDINGS.map(|(letter, way)| {
        computing(&name(&format!("FRINT{letter}"), 1), [each; 2], ["Rn"], move |[n]| n.round_to_integral(way))
    }));
    rows
}

/// The conversions to and from integers, each under the name that follows its stem.
fn conversions(float: Arrangement, integer: Arrangement, [to_integer, to_float]: [String; 2]) -> Vec<Row> {
    let mut rows = Vec::new();
    for (sign, is_signed) in [('S', true), ('U', false)] {
        rows.push(each_lane(&format!("{sign}CVTF{to_float}"), [float, integer], ["Rn"], move |_, [n]| {
            Float::from_integer(n, is_signed, float.lane_bits).0
        }));
        rows.extend(ROUNDINGS[..5].iter().map(|&(letter, way)| {
            each_lane(&format!("FCVT{letter}{sign}{to_integer}"), [integer, float], ["Rn"], move |_, [n]| {
                let rounded = if letter == 'Z' { Float(n) } else { Float(n).round_to_integral(way) };
                rounded.to_integer(is_signed, integer.lane_bits).0
            })
        }));
    }
    rows
}

fn scalar(view: View) -> Vec<Row> {
    let (letter, each) = (view.letter(), whole(view));
    let mut rows = shared(each, |stem, sources| format!("{stem}{letter}{}", "r".repeat(sources)));
    rows.push(computing(&format!("FNMUL{letter}rr"), [each; 2], ["Rn", "Rm"], |[n, m]| -(n * m)));
    rows.extend(
        FUSED.map(|(stem, compute)| computing(&format!("{stem}{letter}rrr"), [each; 2], ["Rn", "Rm", "Ra"], compute)),
    );
    for general in [View::W, View::X] {
        let names = ["r", "ri"].map(|end| format!("U{}{letter}{end}", general.letter()));
        rows.extend(conversions(each, whole(general), names));
    }
    let in_place = format!("v1{}{}", if view == View::H { 'f' } else { 'i' }, view.bits());
    rows.extend(conversions(each, each, [in_place, format!("v1i{}", view.bits())]));
    let (rn, rm) = (each.source("Rn"), each.source("Rm"));
    let compared = |m: &mut Machine| Nzcv::of_floats(Float(m.get("Rn")), Float(m.get("Rm")));
    for signalling in ["", "E"] {
        rows.extend([
            Row::new(format!("FCMP{signalling}{letter}rr").as_str(), [rn, rm], move |m| compared(m).write(m)),
            Row::new(format!("FCMP{signalling}{letter}ri").as_str(), [rn], move |m| {
                Nzcv::of_floats(Float(m.get("Rn")), Float(Term::zero(view.bits()))).write(m);
            }),
            Row::new(
                format!("FCCMP{signalling}{letter}rr").as_str(),
                [rn, rm, Field::unsigned("nzcv", 4), COND],
                move |m| {
                    Nzcv::from_bits(condition(m).select(compared(m).bits(), m.get_as("nzcv", 4))).write(m);
                },
            ),
        ]);
    }
    rows
}

fn vector(each: Arrangement) -> Vec<Row> {
    let (floats, bits) = (each.typed('f'), each.lane_bits);
    let mut rows = shared(each, |stem, _| format!("{stem}{floats}"));
    rows.extend(conversions(each, each, [floats.clone(), floats.clone()]));
    rows.extend([
        computing(&format!("FMLA{floats}"), [each; 2], ["src", "Rn", "Rm"], |[a, n, m]| n.multiply_add(m, a)),
        computing(&format!("FMLS{floats}"), [each; 2], ["src", "Rn", "Rm"], |[a, n, m]| (-n).multiply_add(m, a)),
    ]);
    for (stem, holds) in COMPARISONS {
        let (integers, zero) = (each.typed('i'), move || Float(Term::zero(bits)));
        rows.extend([
            each_lane(&format!("{stem}{floats}"), [each; 2], ["Rn", "Rm"], move |_, [n, m]| {
                holds(Float(n), Float(m)).sext(bits)
            }),
            each_lane(&format!("{stem}{integers}rz"), [each; 2], ["Rn"], move |_, [n]| {
                holds(Float(n), zero()).sext(bits)
            }),
        ]);
        if stem != "FCMEQ" {
            let opposite = format!("{}{integers}rz", stem.replace('G', "L"));
            rows.push(each_lane(&opposite, [each; 2], ["Rn"], move |_, [n]| holds(zero(), Float(n)).sext(bits)));
        }
    }
    rows
}

fn changes_of_width() -> Vec<Row> {
    let converting = |opcode: String, [to, from]: [Arrangement; 2]| {
        computing(&opcode, [to, from], ["Rn"], move |[n]| n.convert(to.lane_bits))
    };
    let mut rows = Vec::new();
    for (to, from) in SCALARS.into_iter().flat_map(|to| SCALARS.map(|from| (to, from))).filter(|(to, from)| to != from)
    {
        rows.push(converting(format!("FCVT{}{}r", to.letter(), from.letter()), [whole(to), whole(from)]));
    }
    for lane_bits in [16, 32] {
        let (narrow, wide) =
            (Arrangement { view: View::D, lane_bits }, Arrangement { view: View::Q, lane_bits: 2 * lane_bits });
        rows.push(converting(format!("FCVTL{}", narrow.typed('i')), [wide, narrow]));
        rows.push(converting(format!("FCVTN{}", narrow.typed('i')), [narrow, wide]));
    }
    rows
}
