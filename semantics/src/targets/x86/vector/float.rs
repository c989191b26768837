//! Floating point. Arithmetic has IEEE's values where `mxcsr` has its default, here 0, and unknown ones elsewhere.

use std::sync::LazyLock;

use passproof_smt::{Float, Term};

use super::{CONTROL, ENCODINGS, Encoding, Legacy, Name, Vex, binary, in_halves, unary};
use crate::targets::float_environment::{Rounds, commuted, current_mode, in_mode, raise};
use crate::targets::lanes::{join, lanes};
use crate::targets::x86::flags::Flag::{Adjust, Carry, Overflow, Parity, Sign, Zero};
use crate::targets::x86::flags::Flags;
use crate::targets::x86::operands::{
    Location, assignment, memory, register_or_memory, result, result_in, row, source, source_in,
};
use crate::targets::x86::registers::{FR32, FR64, STICKY_FLAGS, control};
use crate::{Class, Machine, Row, Storage};

static MXCSR: LazyLock<Storage> = LazyLock::new(|| control("mxcsr"));
static EXCEPTIONS: LazyLock<Storage> = LazyLock::new(|| control(STICKY_FLAGS));

/// A letter, its class for scalars, its width, and the extension that has it.
type Format = (char, Class, u32, &'static str);

const FORMATS: [Format; 2] = [('S', FR32, 32, "sse"), ('D', FR64, 64, "sse2")];

type Binary = fn(&mut Machine, Float, Float) -> Term;

/// `MIN` and `MAX` give their second source where the two are equal or unordered.
const BINARY: [(&str, Binary); 6] = [
    ("ADD", |m, a, b| rounded(m, "add", &commuted(a, b), a + b)),
    ("SUB", |m, a, b| rounded(m, "subtract", &[a.0, b.0], a - b)),
    ("MUL", |m, a, b| rounded(m, "multiply", &commuted(a, b), a * b)),
    ("DIV", |m, a, b| rounded(m, "divide", &[a.0, b.0], a / b)),
    ("MIN", |m, a, b| exact(m, "minimum", &[a.0, b.0], a.is_less_than(b).select(a.0, b.0))),
    ("MAX", |m, a, b| exact(m, "maximum", &[a.0, b.0], b.is_less_than(a).select(a.0, b.0))),
];

/// The mode may take denormals for zeros, so it counts even where nothing is rounded.
fn exact(m: &mut Machine, operation: &str, inputs: &[Term], in_default_mode: Term) -> Term {
    let mode = current_mode(m, &MXCSR);
    raise(m, &EXCEPTIONS, operation, &[inputs, &[mode]].concat());
    in_mode(mode, operation, inputs, in_default_mode)
}

fn rounded(m: &mut Machine, operation: &str, inputs: &[Term], nearest: Float) -> Term {
    let result = exact(m, operation, inputs, nearest.0);
    let floats: Vec<Float> = inputs.iter().filter(|_| operation != "convert").map(|&input| Float(input)).collect();
    if m.program().is_in_selection() { m.under_fast_math(&floats, Float(result)) } else { result }
}

fn square_root(m: &mut Machine, a: Term) -> Term {
    rounded(m, "square root", &[a], Float(a).square_root())
}

fn from_integer(m: &mut Machine, a: Term, bits: u32) -> Term {
    let nearest = Float::from_integer(a, true, bits);
    if a.width() < bits { nearest.0 } else { rounded(m, "convert", &[a], nearest) }
}

/// What is out of range gives the lowest integer.
fn truncated(m: &mut Machine, a: Term, bits: u32) -> Term {
    let (value, is_out_of_range) = Float(a).to_integer(true, bits);
    exact(m, "truncate", &[a], is_out_of_range.select(Term::constant(1 << (bits - 1), bits), value))
}

/// Whether the first is less than, equal to, or unordered with the second. Both orders give the same inputs.
fn compare(m: &mut Machine, a: Term, b: Term, is_signalling: bool) -> [Term; 3] {
    let mode = current_mode(m, &MXCSR);
    let operation = if is_signalling { "signalling comparison" } else { "comparison" };
    raise(m, &EXCEPTIONS, operation, &commuted(Float(a), Float(b)));
    let [a, b] = [a, b].map(|value| Float(in_mode(mode, "flush", &[value], value)));
    [a.is_less_than(b), a.equals(b), a.is_unordered_with(b)]
}

/// All ones if the immediate's predicate holds. Only a VEX encoding has more than eight.
fn mask(m: &mut Machine, a: Term, b: Term, encoding: Encoding) -> Term {
    let predicate = m.immediate("imm") & if encoding == Legacy { 7 } else { 31 };
    let [is_less, is_equal, is_unordered] = compare(m, a, b, matches!(predicate & 3, 1 | 2) != (predicate >= 16));
    let holds = [is_equal, is_less, is_less | is_equal, is_unordered][predicate as usize & 3];
    let holds = if predicate & 4 == 0 { holds } else { !holds };
    (if predicate & 8 == 0 { holds } else { holds ^ is_unordered }).sext(a.width())
}

/// A scalar operation with one source. Its VEX form has another, for the upper lanes.
fn of_one(
    encoding: Encoding,
    stem: &str,
    forms: [&str; 2],
    dst: Location,
    sources: [Location; 2],
    compute: impl Fn(&mut Machine, Term) -> Term + Copy + Send + Sync + 'static,
) -> Vec<Row> {
    let Location::Register(crate::Field { kind: crate::FieldKind::Def(class), .. }, bits) = dst else {
        return Vec::new();
    };
    let form = |(a, form): (Location, &str)| match encoding {
        Legacy => assignment(&encoding.opcode(stem, form), dst, [a], move |m, [a]| compute(m, a)),
        _ => assignment(&encoding.opcode(stem, form), dst, [source_in("src1", class, bits), a], move |m, [_, a]| {
            compute(m, a)
        }),
    };
    sources.into_iter().zip(forms).map(form).collect()
}

fn scalar(encoding: Encoding, (letter, class, bits, _): Format) -> Vec<Row> {
    let (dst, a) = (result_in(class, bits), source_in("src1", class, bits));
    let seconds = [source_in("src2", class, bits), memory(bits)];
    let mut rows = of_one(encoding, &format!("SQRTS{letter}"), ["r", "m"], dst, seconds, square_root);
    for b in seconds {
        let name = |stem: &str, ending: &str| encoding.opcode(stem, &format!("r{}{ending}", b.letter()));
        rows.extend(BINARY.map(|(stem, compute)| {
            assignment(&name(&format!("{stem}S{letter}"), ""), dst, [encoding.first(a), b], move |m, [a, b]| {
                compute(m, Float(a), Float(b))
            })
        }));
        let sources = [encoding.first(a), b, CONTROL];
        rows.push(assignment(&name(&format!("CMPS{letter}"), "i"), dst, sources, move |m, [a, b, _]| {
            mask(m, a, b, encoding)
        }));
        rows.extend([("UCOMIS", false), ("COMIS", true)].map(|(stem, is_signalling)| {
            let row = row(&name(&format!("{stem}{letter}"), ""), &[], &[a, b], move |m| {
                let (a, b) = (a.get(m), b.get(m));
                let [is_less, is_equal, is_unordered] = compare(m, a, b, is_signalling);
                let flags = Flags::KEPT.clearing(&[Adjust, Sign, Overflow]).with(Parity, is_unordered);
                flags.with(Zero, is_equal | is_unordered).with(Carry, is_less | is_unordered).write(m);
            });
            row.writes("eflags")
        }));
        rows.extend([("", 32), ("64", 64)].map(|(size, to)| {
            assignment(&name(&format!("CVTTS{letter}2SI{size}"), ""), result(to), [b], move |m, [a]| {
                truncated(m, a, to)
            })
        }));
    }
    for (size, from) in [("", 32), ("64", 64)] {
        let (stem, sources) = (format!("CVTSI{size}2S{letter}"), register_or_memory("src2", from));
        rows.extend(of_one(encoding, &stem, ["rr", "rm"], dst, sources, move |m, a| from_integer(m, a, bits)));
    }
    let (other, other_class, from, _) = FORMATS[usize::from(letter == 'S')];
    let sources = [source_in("src2", other_class, from), memory(from)];
    rows.extend(of_one(encoding, &format!("CVTS{other}2S{letter}"), ["rr", "rm"], dst, sources, move |m, a| {
        rounded(m, "change width", &[a], Float(a).convert(bits))
    }));
    rows
}

fn packed((letter, _, bits, feature): Format) -> Vec<Row> {
    let each_lane = move |m: &mut Machine, a: Term, b: Term, compute: &dyn Fn(&mut Machine, Term, Term) -> Term| {
        let computed = (0..).zip(lanes(a, bits).zip(lanes(b, bits))).map(|(index, (a, b))| {
            let lane = compute(m, a, b);
            if m.program().is_in_selection() { lane.poison_as_undefined(index * bits) } else { lane }
        });
        join(computed)
    };
    let mut rows = unary(Name(&format!("SQRTP{letter}"), feature), ["r", "m"], move |m, a| {
        each_lane(m, a, a, &|m, a, _| square_root(m, a))
    });
    for (stem, compute) in BINARY {
        let name = format!("{stem}P{letter}");
        rows.extend(binary(Name(&name, feature), false, move |m, a, b| {
            each_lane(m, a, b, &|m, a, b| compute(m, Float(a), Float(b)))
        }));
    }
    for (encoding, b) in ENCODINGS.into_iter().flat_map(|it| it.last().map(|b| (it, b))) {
        let (stem, a) = (format!("CMPP{letter}"), encoding.first(source("src1", encoding.bits())));
        let opcode = encoding.opcode(&stem, &format!("r{}i", b.letter()));
        let row = in_halves(&opcode, result(encoding.bits()), [a, b, CONTROL], move |m, [a, b, _], _| {
            each_lane(m, a, b, &|m, a, b| mask(m, a, b, encoding))
        });
        rows.push(row.needs(encoding.feature(Name(&stem, feature))));
    }
    if bits == 32 {
        rows.extend(unary(Name("CVTDQ2PS", "sse2"), ["rr", "rm"], move |m, a| {
            each_lane(m, a, a, &|m, a, _| from_integer(m, a, 32))
        }));
        rows.extend(unary(Name("CVTTPS2DQ", "sse2"), ["rr", "rm"], move |m, a| {
            each_lane(m, a, a, &|m, a, _| truncated(m, a, 32))
        }));
    }
    rows
}

pub(super) fn rows() -> Vec<Row> {
    let mut rows: Vec<Row> = FORMATS.into_iter().flat_map(packed).collect();
    for (encoding, format) in [Legacy, Vex].into_iter().flat_map(|it| FORMATS.map(|format| (it, format))) {
        rows.extend(scalar(encoding, format).into_iter().map(|row| row.needs(encoding.feature(Name("", format.3)))));
    }
    // A double holds every integer of 32 bits, so LLVM knows those conversions to be exact.
    let has_mode = |row: &Row| !row.opcode.contains("CVTSI2SD");
    rows.into_iter().map(|row| if has_mode(&row) { row.reads("mxcsr") } else { row }.fact(Rounds)).collect()
}
