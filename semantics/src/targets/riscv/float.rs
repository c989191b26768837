//! F, D and Zfh. Arithmetic has IEEE's values when it rounds to nearest, and unknown ones in any other mode.
//!
//! A narrow source is taken to be NaN-boxed, as every narrow result is.

use passproof_smt::{Float, Rounding, Term};

use super::registers::{FFLAGS, FPR16, FPR32, FPR64, FRM};
use super::{RV32, RiscV};
use crate::generic::float::{Operation, classes, extreme};
use crate::targets::float_environment::{Rounds, commuted, current_mode, in_mode, raise};
use crate::{Class, Field, Machine, Range, Row, Storage, Trait};

const DYNAMIC: i64 = 7;
const RM: Field = Field::unsigned("rm", 3);
const SOURCES: [&str; 3] = ["rs1", "rs2", "rs3"];

/// In the order of their encodings.
const MODES: [Rounding; 5] =
    [Rounding::TiesToEven, Rounding::TowardZero, Rounding::Down, Rounding::Up, Rounding::TiesAway];

#[derive(Clone, Copy)]
struct Format {
    letter: char,
    class: Class,
    /// The extensions that have its arithmetic, and its moves and changes of width.
    features: [&'static str; 2],
}

const FORMATS: [Format; 3] = [
    Format { letter: 'H', class: FPR16, features: ["zfh", "zfhmin"] },
    Format { letter: 'S', class: FPR32, features: ["f", "f"] },
    Format { letter: 'D', class: FPR64, features: ["d", "d"] },
];

/// Each with whether its first two sources commute.
const BINARY: [(&str, bool, Operation<2>); 4] = [
    ("FADD", true, |[a, b]| a + b),
    ("FSUB", false, |[a, b]| a - b),
    ("FMUL", true, |[a, b]| a * b),
    ("FDIV", false, |[a, b]| a / b),
];

const FUSED: [(&str, Operation<3>); 4] = [
    ("FMADD", |[a, b, c]| a.multiply_add(b, c)),
    ("FMSUB", |[a, b, c]| a.multiply_add(b, -c)),
    ("FNMSUB", |[a, b, c]| (-a).multiply_add(b, c)),
    ("FNMADD", |[a, b, c]| (-a).multiply_add(b, -c)),
];

const SIGN_INJECTIONS: [(&str, Operation<2>); 3] = [
    ("FSGNJ", |[a, b]| a.with_sign(b.sign())),
    ("FSGNJN", |[a, b]| a.with_sign(!b.sign())),
    ("FSGNJX", |[a, b]| a.with_sign(a.sign() ^ b.sign())),
];

type Comparison = fn(Float, Float) -> Term;

const COMPARISONS: [(&str, Comparison); 3] =
    [("FEQ", Float::equals), ("FLT", Float::is_less_than), ("FLE", |a, b| a.is_less_than(b) | a.equals(b))];

/// Writes a result. One that is narrower than its floating-point register has all ones above it.
pub(super) fn put(m: &mut Machine, field: &str, value: Term) {
    let is_float = m.op().register(field).and_then(|it| it.as_physical()).is_some_and(|name| name.starts_with('f'));
    match m.op().storage(field).map(Storage::places) {
        Some(&[place]) if is_float && !place.is_whole() => {
            let boxed = Term::ones(64 - place.bits()).concat(m.as_flagged(field, value));
            m.write(&place.slot.whole().into(), boxed);
        }
        _ => m.set(field, value),
    }
}

fn mode(m: &mut Machine) -> Term {
    match m.op().immediate("rm").unwrap_or(0) {
        DYNAMIC => current_mode(m, &FRM).truncate(3),
        fixed => Term::signed(fixed, 3),
    }
}

/// `rd = compute(sources)`, which may raise an exception.
fn raising<const N: usize>(
    [to, from]: [Class; 2],
    commutes: bool,
    compute: impl Fn(&mut Machine, [Float; N], &[Term]) -> Term + Send + Sync + 'static,
) -> (Vec<Field>, impl Fn(&mut Machine) + Send + Sync + 'static) {
    let fields = [Field::def("rd", to)].into_iter().chain(SOURCES[..N].iter().map(|it| Field::register(it, from)));
    let meaning = move |m: &mut Machine| {
        let sources: [Float; N] = std::array::from_fn(|index| Float(m.get(SOURCES[index])));
        let mut inputs: Vec<Term> = sources.iter().map(|source| source.0).collect();
        if commutes {
            inputs[..2].copy_from_slice(&commuted(sources[0], sources[1]));
        }
        let result = compute(m, sources, &inputs);
        inputs.push(mode(m));
        raise(m, &FFLAGS, m.op().opcode(), &inputs);
        put(m, "rd", result);
    };
    (fields.collect(), meaning)
}

/// The same for an operation that takes no rounding mode.
fn exact<const N: usize>(
    opcode: &str,
    classes: [Class; 2],
    commutes: bool,
    compute: impl Fn(&mut Machine, [Float; N]) -> Term + Send + Sync + 'static,
) -> Row {
    let (fields, meaning) = raising(classes, commutes, move |m, sources, _| compute(m, sources));
    Row::new(opcode, fields, meaning)
}

fn with_mode<const N: usize>(
    opcode: &str,
    classes: [Class; 2],
    commutes: bool,
    compute: impl Fn(&mut Machine, [Float; N], &[Term]) -> Term + Send + Sync + 'static,
) -> Row {
    let (fields, meaning) = raising(classes, commutes, compute);
    Row::new(opcode, fields.into_iter().chain([RM]), meaning)
        .rule("rounding-mode", |op, _| !matches!(op.immediate("rm"), Some(5 | 6)))
        .fact(Rounds)
}

fn rounding<const N: usize>(
    opcode: &str,
    classes: [Class; 2],
    commutes: bool,
    nearest: impl Fn([Float; N]) -> Float + Send + Sync + 'static,
) -> Row {
    with_mode(opcode, classes, commutes, move |m, sources, inputs| {
        let result = in_mode(mode(m), m.op().opcode(), inputs, nearest(sources).0);
        match classes[1].name.starts_with("fpr") && m.program().is_in_selection() {
            true => m.under_fast_math(&sources, Float(result)),
            false => result,
        }
    })
}

/// It saturates, and a NaN gives the largest number.
pub(super) fn to_integer(value: Float, mode: Term, is_signed: bool, bits: u32) -> Term {
    let rounded_by = |way: Rounding| if way == Rounding::TowardZero { value } else { value.round_to_integral(way) };
    let rounded = match mode.as_constant() {
        Some(fixed) => rounded_by(MODES[(fixed as usize).min(4)]),
        None => (0..4).fold(rounded_by(MODES[4]), |other, it| {
            Float(mode.equals(it).select(rounded_by(MODES[it as usize]).0, other.0))
        }),
    };
    value.is_nan().select(Term::ones(bits) >> i64::from(is_signed), rounded.to_integer(is_signed, bits).0)
}

/// From negative infinity up, and then the signalling and the quiet NaNs.
pub(super) fn classify(value: Float) -> Term {
    let mut bits = classes(value);
    bits.rotate_left(2);
    Term::from_parts(&bits)
}

/// IEEE's `minimumNumber` or `maximumNumber`. To selection it is the unknown function of the generic opcode.
fn bound(m: &Machine, a: Float, b: Float, is_maximum: bool) -> Term {
    if m.program().is_in_selection() {
        return m.under_fast_math(&[a, b], extreme(if is_maximum { "fmax" } else { "fmin" }, a, b));
    }
    let [a, b] = commuted(a, b).map(Float);
    let is_lower = a.is_less_than(b) | (a.equals(b) & a.sign());
    let ordered = if is_maximum { is_lower.select(b.0, a.0) } else { is_lower.select(a.0, b.0) };
    let canonical = Float(Term::constant(0x7e00, 16)).convert(a.0.width()).0;
    a.is_nan().select(b.is_nan().select(canonical, b.0), b.is_nan().select(a.0, ordered))
}

fn moving(opcode: &str, [to, from]: [Class; 2], compute: impl Fn(Term) -> Term + Send + Sync + 'static) -> Row {
    Row::new(opcode, [Field::def("rd", to), Field::register("rs1", from)], move |m| {
        let result = compute(m.get("rs1"));
        put(m, "rd", result);
    })
}

fn arithmetic(rv: RiscV, Format { letter, class, .. }: Format) -> Vec<Row> {
    let (name, alike) = (|stem: &str| format!("{stem}_{letter}"), [class; 2]);
    let mut rows = vec![
        rounding(&name("FSQRT"), alike, false, |[a]| a.square_root()),
        exact(&name("FMIN"), alike, true, |m, [a, b]| bound(m, a, b, false)),
        exact(&name("FMAX"), alike, true, |m, [a, b]| bound(m, a, b, true)),
        moving(&name("FCLASS"), [rv.gpr(), class], move |a| classify(Float(a)).zext(rv.xlen)),
    ];
    rows.extend(BINARY.map(|(stem, commutes, compute)| rounding(&name(stem), alike, commutes, compute)));
    rows.extend(FUSED.map(|(stem, compute)| rounding(&name(stem), alike, true, compute)));
    rows.extend(COMPARISONS.map(|(stem, holds)| {
        exact(&name(stem), [rv.gpr(), class], stem == "FEQ", move |_, [a, b]| holds(a, b).zext(rv.xlen))
    }));
    rows.extend(SIGN_INJECTIONS.map(|(stem, compute)| {
        let fields = [Field::def("rd", class), Field::register("rs1", class), Field::register("rs2", class)];
        Row::new(name(stem).as_str(), fields, move |m| {
            let result = compute([Float(m.get("rs1")), Float(m.get("rs2"))]);
            put(m, "rd", result.0);
        })
    }));
    let integers = [("W", 32, true), ("WU", 32, false), ("L", 64, true), ("LU", 64, false)];
    for (kind, bits, is_signed) in integers.into_iter().filter(|it| it.1 <= rv.xlen) {
        rows.push(with_mode(&format!("FCVT_{kind}_{letter}"), [rv.gpr(), class], false, move |m, [a], _| {
            to_integer(a, mode(m), is_signed, bits).sext(rv.xlen)
        }));
        let (opcode, classes) = (format!("FCVT_{letter}_{kind}"), [class, rv.gpr()]);
        let convert = move |a: Float| Float::from_integer(a.0.truncate(bits), is_signed, class.bits).0;
        let is_exact = bits < class.bits;
        rows.push(with_mode(&opcode, classes, false, move |m, [a], _| match is_exact {
            true => convert(a),
            false => in_mode(mode(m), m.op().opcode(), &[a.0.truncate(bits)], convert(a)),
        }));
        // Before LLVM 18, a conversion that never rounds has no operand for the mode.
        rows.extend(is_exact.then(|| exact(&opcode, classes, false, move |_, [a]| convert(a))));
    }
    rows
}

fn moves(rv: RiscV, Format { letter, class, .. }: Format) -> Vec<Row> {
    let mut rows = Vec::new();
    if class.bits <= rv.xlen {
        let letter = if letter == 'S' { 'W' } else { letter };
        rows.push(moving(&format!("FMV_X_{letter}"), [rv.gpr(), class], move |a| a.sext(rv.xlen)));
        rows.push(moving(&format!("FMV_{letter}_X"), [class, rv.gpr()], move |a| a.truncate(class.bits)));
    }
    for from in FORMATS.into_iter().filter(|from| from.letter != letter) {
        let (opcode, classes) = (format!("FCVT_{letter}_{}", from.letter), [class, from.class]);
        let conversions = match class.bits < from.class.bits {
            true => vec![rounding(&opcode, classes, false, move |[a]| a.convert(class.bits))],
            false => vec![
                with_mode(&opcode, classes, false, move |m, [a], _| widened(m, a, class.bits)),
                exact(&opcode, classes, false, move |m, [a]| widened(m, a, class.bits)),
            ],
        };
        rows.extend(conversions.into_iter().map(|row| row.needs(from.features[1])));
    }
    rows
}

/// A NaN loses its payload and its sign. The IR leaves those open, so to selection they are as in generic code.
fn widened(m: &Machine, value: Float, bits: u32) -> Term {
    let canonical = Float(Term::constant(0x7e00, 16)).convert(bits).0;
    if m.program().is_in_selection() {
        value.convert(bits).0
    } else {
        value.is_nan().select(canonical, value.convert(bits).0)
    }
}

/// On RV32 a double goes to or from two registers by way of a stack slot.
fn pairs() -> [Row; 2] {
    let ([low, high], double) = (["low", "high"], FPR64);
    let build =
        Row::new("BuildPairF64Pseudo", [Field::def("rd", double), RV32.source(low), RV32.source(high)], move |m| {
            let value = m.get(high).concat(m.get(low));
            m.set("rd", value);
        });
    let split =
        Row::new("SplitF64Pseudo", [RV32.result(low), RV32.result(high), Field::register("rs1", double)], move |m| {
            let value = m.get("rs1");
            m.set(low, value.truncate(32));
            m.set(high, value.extract(32, 32));
        });
    [build, split].map(|row| row.needs("d").custom_inserted())
}

fn control_registers(rv: RiscV) -> Vec<Row> {
    let mut rows = Vec::new();
    for (name, field, bits) in [("FRM", "frm", 3), ("FFLAGS", "fflags", 5)] {
        let register = move || if bits == 3 { &*FRM } else { &*FFLAGS };
        let read = move |m: &mut Machine| {
            let value = m.read(register());
            // The flags stand for all that has been raised, which no five bits could.
            m.set("rd", if bits == 3 { value.truncate(bits) } else { value }.zext(rv.xlen));
        };
        let write = move |m: &mut Machine, value: Term| {
            m.write(register(), if bits == 3 { value.truncate(bits).zext(32) } else { value.truncate(32) });
        };
        let (value, number) = (rv.source("value"), Field::immediate("value", Range::unsigned(5)));
        let only_write = move |m: &mut Machine| {
            let value = m.get("value");
            write(m, value);
        };
        rows.push(Row::new(format!("Read{name}").as_str(), [rv.result("rd")], read).reads(field));
        rows.push(Row::new(format!("Write{name}").as_str(), [value], only_write).writes(field));
        if bits == 3 {
            rows.push(Row::new("WriteFRMImm", [number], only_write).writes(field));
            let swap = Row::new("SwapFRMImm", [rv.result("rd"), number], move |m| {
                read(m);
                only_write(m);
            });
            rows.push(swap.writes(field).reads(field));
        }
    }
    rows.into_iter().map(|row| row.needs("f").with(Trait::SideEffects)).collect()
}

pub(super) fn rows(rv: RiscV) -> Vec<Row> {
    let mut rows = control_registers(rv);
    for format in FORMATS {
        rows.extend(arithmetic(rv, format).into_iter().map(|row| row.needs(format.features[0])));
        rows.extend(moves(rv, format).into_iter().map(|row| row.needs(format.features[1])));
    }
    rows.extend(pairs().into_iter().filter(|_| rv == RV32));
    rows
}
