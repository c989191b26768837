//! Floating point, in the default environment. A target's rows for selection use the same functions.

use passproof_mir::Flag;
use passproof_smt::{Float, FunctionKind, Integer, Rounding, Symbol, Term};

use super::lanewise::{Lane, lanewise};
use crate::Row;

pub(crate) type Operation<const N: usize> = fn([Float; N]) -> Float;

/// Each has the name of its function in the C library.
pub(super) const LIBRARY: [(&str, &str); 16] = [
    ("G_FSIN", "sin"),
    ("G_FCOS", "cos"),
    ("G_FTAN", "tan"),
    ("G_FASIN", "asin"),
    ("G_FACOS", "acos"),
    ("G_FATAN", "atan"),
    ("G_FSINH", "sinh"),
    ("G_FCOSH", "cosh"),
    ("G_FTANH", "tanh"),
    ("G_FEXP", "exp"),
    ("G_FEXP2", "exp2"),
    ("G_FEXP10", "exp10"),
    ("G_FLOG", "log"),
    ("G_FLOG2", "log2"),
    ("G_FLOG10", "log10"),
    ("G_FCANONICALIZE", "canonicalize"),
];

/// These commute. What they give for zeros and signalling NaNs differs between releases and targets.
const EXTREMES: [(&str, &str); 8] = [
    ("G_FMINNUM", "fmin"),
    ("G_FMAXNUM", "fmax"),
    ("G_FMINNUM_IEEE", "minNum"),
    ("G_FMAXNUM_IEEE", "maxNum"),
    ("G_FMINIMUM", "fminimum"),
    ("G_FMAXIMUM", "fmaximum"),
    ("G_FMINIMUMNUM", "fminimum_num"),
    ("G_FMAXIMUMNUM", "fmaximum_num"),
];

pub(super) const ROUNDINGS: [(&str, &str, Rounding); 7] = [
    ("G_FCEIL", "ceil", Rounding::Up),
    ("G_FFLOOR", "floor", Rounding::Down),
    ("G_INTRINSIC_TRUNC", "trunc", Rounding::TowardZero),
    ("G_INTRINSIC_ROUND", "round", Rounding::TiesAway),
    ("G_INTRINSIC_ROUNDEVEN", "roundeven", Rounding::TiesToEven),
    ("G_FRINT", "rint", Rounding::TiesToEven),
    ("G_FNEARBYINT", "nearbyint", Rounding::TiesToEven),
];

/// A function whose values are not modelled. Half precision is computed in single precision.
fn unknown(name: &str, floats: &[Float], integers: &[Term]) -> Float {
    let width = floats[0].0.width();
    let inputs: Vec<Term> =
        floats.iter().map(|it| it.convert(width.max(32)).0).chain(integers.iter().copied()).collect();
    Float(Term::apply(FunctionKind::Unknown, Symbol::new(name, 0), &inputs, width.max(32))).convert(width)
}

/// One of [`EXTREMES`].
pub(crate) fn extreme(name: &str, a: Float, b: Float) -> Float {
    let (a, b) = (a.0.min(b.0), a.0.max(b.0));
    unknown(name, &[Float(a.umin(b)), Float(a.umax(b))], &[])
}

/// A width that is no format makes the function unsupported.
fn format(lane: &mut Lane, width: u32) -> u32 {
    if Float::WIDTHS.contains(&width) {
        return width;
    }
    lane.m.unsupported("a type that is no floating-point format");
    32
}

fn float(lane: &mut Lane, value: Integer) -> Float {
    Float(value.resize(format(lane, value.width())).low())
}

/// An operation that reads only floats, and gives what `compute` makes of them.
fn reading<const N: usize>(
    opcode: &str,
    operands: &'static str,
    compute: impl Fn(&mut Lane, [Float; N]) -> Integer + Send + Sync + 'static,
) -> Row {
    lanewise(opcode, operands, move |lane, sources: [Integer; N]| {
        let floats = sources.map(|source| float(lane, source));
        let result = compute(lane, floats);
        result.map(|limb| lane.m.with_fast_math_flags(&floats, limb))
    })
}

pub(crate) fn computing<const N: usize>(
    opcode: &str,
    operands: &'static str,
    compute: impl Fn([Float; N]) -> Float + Send + Sync + 'static,
) -> Row {
    lanewise(opcode, operands, move |lane, sources: [Integer; N]| {
        let floats = sources.map(|source| float(lane, source));
        lane.m.under_fast_math(&floats, compute(floats)).into()
    })
}

pub(super) fn rows() -> Vec<Row> {
    let mut rows = vec![
        computing("G_FNEG", "T=T", |[a]| -a),
        computing("G_FABS", "T=T", |[a]| a.abs()),
        computing("G_FCOPYSIGN", "T=TS", |[a, b]| a.with_sign(b.sign())),
        computing("G_FADD", "T=TT", |[a, b]| a + b),
        computing("G_FSUB", "T=TT", |[a, b]| a - b),
        computing("G_FMUL", "T=TT", |[a, b]| a * b),
        computing("G_FDIV", "T=TT", |[a, b]| a / b),
        computing("G_FREM", "T=TT", |[a, b]| a % b),
        computing("G_FMA", "T=TTT", |[a, b, c]| a.multiply_add(b, c)),
        computing("G_FMAD", "T=TTT", |[a, b, c]| a * b + c),
        computing("G_FSQRT", "T=T", |[a]| a.square_root()),
        computing("G_FPOW", "T=TT", |[a, b]| unknown("pow", &[a, b], &[])),
        computing("G_FATAN2", "T=TT", |[a, b]| unknown("atan2", &[a, b], &[])),
        reading("G_FCMP", "B=#TT", compare),
        reading("G_IS_FPCLASS", "B=T#", classify),
    ];
    rows.extend(LIBRARY.map(|(opcode, name)| computing(opcode, "T=T", move |[a]| unknown(name, &[a], &[]))));
    rows.extend(EXTREMES.map(|(opcode, name)| computing(opcode, "T=TT", move |[a, b]| extreme(name, a, b))));
    rows.extend(ROUNDINGS.map(|(opcode, _, way)| computing(opcode, "T=T", move |[a]| a.round_to_integral(way))));
    rows.extend([("G_FPOWI", "powi"), ("G_FLDEXP", "ldexp")].map(|(opcode, name)| {
        lanewise(opcode, "T=TI", move |lane, [a, exponent]| {
            let a = float(lane, a);
            lane.m.under_fast_math(&[a], unknown(name, &[a], &[exponent.resize_signed(64).low()])).into()
        })
    }));
    rows.extend(conversions());
    rows
}

fn conversions() -> Vec<Row> {
    let mut rows = Vec::from(["G_FPEXT", "G_FPTRUNC"].map(|opcode| {
        lanewise(opcode, "R=T", |lane, [a]| {
            let (a, width) = (float(lane, a), format(lane, lane.width()));
            lane.m.under_fast_math(&[a], a.convert(width)).into()
        })
    }));
    for (letter, is_signed) in [('S', true), ('U', false)] {
        let to_integer = move |lane: &mut Lane, a: Float| a.to_integer(is_signed, lane.width().min(128));
        rows.extend([
            lanewise(&format!("G_{letter}ITOFP"), "R=T", move |lane, [a]| {
                if a.width() > 128 {
                    lane.m.unsupported("an integer of over 128 bits");
                }
                lane.flag(Flag::NonNegative, || a.sign());
                Float::from_integer(a.low(), is_signed, format(lane, lane.width())).0.into()
            }),
            reading(&format!("G_FPTO{letter}I"), "R=T", move |lane, [a]| {
                let (value, is_out_of_range) = to_integer(lane, a);
                lane.poison_if(is_out_of_range);
                value.into()
            }),
            reading(&format!("G_FPTO{letter}I_SAT"), "R=T", move |lane, [a]| to_integer(lane, a).0.into()),
        ]);
    }
    rows
}

/// In the order of their encodings, whose bits stand for equal, greater, less and unordered.
const PREDICATES: [&str; 16] =
    ["false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ugt", "uge", "ult", "ule", "une", "true"];

fn any_chosen(cases: &[Term], mask: usize) -> Term {
    Term::any(cases.iter().enumerate().filter(|(bit, _)| mask >> bit & 1 == 1).map(|(_, &case)| case))
}

fn compare(lane: &mut Lane, [a, b]: [Float; 2]) -> Integer {
    let predicate = lane.m.op().parenthesised(1).and_then(|word| PREDICATES.iter().position(|it| *it == word));
    if predicate.is_none() {
        lane.m.unsupported("its predicate");
    }
    let cases = [a.equals(b), b.is_less_than(a), a.is_less_than(b), a.is_unordered_with(b)];
    lane.boolean(any_chosen(&cases, predicate.unwrap_or(0)), 0)
}

/// The bits of LLVM's `FPClassTest`: the two kinds of NaN, and then the numbers from the lowest up.
pub(crate) fn classes(a: Float) -> Vec<Term> {
    let magnitudes = [a.is_zero(), a.is_denormal(), a.is_normal(), a.is_infinite()];
    let negative = magnitudes.into_iter().rev().map(|class| class & a.sign());
    let nans = [a.is_nan() & !a.is_quiet(), a.is_nan() & a.is_quiet()];
    nans.into_iter().chain(negative).chain(magnitudes.map(|class| class & !a.sign())).collect()
}

fn classify(lane: &mut Lane, [a]: [Float; 1]) -> Integer {
    let mask = lane.m.immediate(2) as usize;
    lane.boolean(any_chosen(&classes(a), mask), 0)
}
