//! Floating point. Arithmetic is uninterpreted; signs, clamps and the relations between opcodes are exact. During
//! selection, an operation that generic MIR has too is the same function here.

use passproof_smt::{Float, FunctionKind, Rounding, Symbol, Term};

use super::super::info::FloatMode;
use super::super::registers::named;
use super::super::unmodelled::may_write_mode;
use super::{ALL, BARE, Compute, F16, F32, F64, I32, Inputs, MaskUse, NO_SDWA, Operation, Type, VOP3, op};
use crate::Target;
use crate::generic::float::extreme;

const UNARY: &[&str] = &["RCP", "RSQ", "SQRT", "TRUNC", "CEIL", "FLOOR", "RNDNE", "FRACT", "EXP", "LOG", "SIN", "COS"];

pub(super) fn operations() -> Vec<Operation> {
    let mut operations: Vec<Operation> = [F16, F32].into_iter().flat_map(arithmetic).collect();
    operations.extend([F32, F64].into_iter().flat_map(division));
    operations.extend(conversions());
    operations.extend([
        op("V_RCP_IFLAG_F32", ALL, &[F32; 2], by_name),
        op("V_MAC_F32", NO_SDWA, &[F32; 4], mad).accumulating().only(has_mad),
        op("V_MAD_F32", VOP3, &[F32; 4], mad).only(has_mad),
        op("V_MADAK_F32", BARE, &[F32; 4], mad).only(has_mad),
        op("V_MADMK_F32", BARE, &[F32; 4], mad).only(has_mad),
        op("V_FMAC_F32", NO_SDWA, &[F32; 4], fma).accumulating().only(|target| target.has("dl-insts")),
        op("V_FMA_F32", VOP3, &[F32; 4], fma),
        op("V_FMAAK_F32", BARE, &[F32; 4], fma).only(has_fma_with_literal),
        op("V_FMAMK_F32", BARE, &[F32; 4], fma).only(has_fma_with_literal),
        op("V_LDEXP_F32", NO_SDWA, &[F32, F32, I32], by_name).short_until(7),
        op("V_ADD_F64", VOP3, &[F64; 3], |s| add(s, s.a, s.b)).until(11),
        op("V_MUL_F64", VOP3, &[F64; 3], |s| commuting(s, "multiply", s.a, s.b, &[])).until(11),
        op("V_FMA_F64", VOP3, &[F64; 4], fma),
        op("V_FMAC_F64", NO_SDWA, &[F64; 4], fma).accumulating().only(|target| target.has("gfx90a-insts")),
    ]);
    operations
}

fn has_mad(target: &Target) -> bool {
    target.has("mad-mac-f32-insts")
}

fn has_fma_with_literal(target: &Target) -> bool {
    target.generation() >= 10 || target.has("gfx940-insts")
}

fn arithmetic(kind: Type) -> Vec<Operation> {
    let binary: [(&str, Compute); 6] = [
        ("ADD", |s| add(s, s.a, s.b)),
        ("SUB", |s| add(s, s.a, negate(s.b))),
        ("SUBREV", |s| add(s, s.b, negate(s.a))),
        ("MUL", |s| commuting(s, "multiply", s.a, s.b, &[])),
        ("MIN", |s| commuting(s, "minimum", s.a, s.b, &[])),
        ("MAX", maximum),
    ];
    let name = |stem: &str| format!("V_{stem}_F{}", kind.bits());
    let binary = binary.into_iter().map(|(stem, compute)| op(&name(stem), ALL, &[kind; 3], compute));
    let all = binary.chain(UNARY.iter().map(|stem| op(&name(stem), ALL, &[kind; 2], by_name)));
    all.map(|operation| if kind == F16 { operation.since(8).until(10) } else { operation }).collect()
}

/// The steps around a reciprocal's refinement that make it a correctly rounded quotient.
fn division(kind: Type) -> [Operation; 3] {
    let step = |stem: &str, compute: Compute| op(&format!("V_DIV_{stem}_F{}", kind.bits()), VOP3, &[kind; 4], compute);
    [
        step("SCALE", by_name)
            .with_mask(MaskUse::Result, |s| unknown("needs scaling back", &[s.a, s.b, s.c, s.mode], 1)),
        step("FMAS", |s| commuting(s, "scaled multiply and add", s.a, s.b, &[s.c, s.carry])).reading_mask(),
        step("FIXUP", by_name),
    ]
}

fn conversions() -> Vec<Operation> {
    vec![
        op("V_CVT_F32_I32", ALL, &[F32, I32], by_name),
        op("V_CVT_F32_U32", ALL, &[F32, I32], by_name),
        op("V_CVT_I32_F32", ALL, &[I32, F32], by_name),
        op("V_CVT_U32_F32", ALL, &[I32, F32], by_name),
        op("V_CVT_F32_F16", ALL, &[F32, F16], by_name).until(10),
        op("V_CVT_F16_F32", ALL, &[F16, F32], by_name).until(10),
        op("V_CVT_F32_F64", NO_SDWA, &[F32, F64], by_name),
        op("V_CVT_F64_F32", NO_SDWA, &[F64, F32], by_name),
        op("V_CVT_F64_I32", NO_SDWA, &[F64, I32], by_name),
        op("V_CVT_F64_U32", NO_SDWA, &[F64, I32], by_name),
        op("V_CVT_I32_F64", NO_SDWA, &[I32, F64], by_name),
        op("V_CVT_U32_F64", NO_SDWA, &[I32, F64], by_name),
        op("V_CVT_F32_UBYTE0", ALL, &[F32, I32], |s| from_byte(s, s.a.extract(0, 8))),
        op("V_CVT_F32_UBYTE1", ALL, &[F32, I32], |s| from_byte(s, s.a.extract(8, 8))),
        op("V_CVT_F32_UBYTE2", ALL, &[F32, I32], |s| from_byte(s, s.a.extract(16, 8))),
        op("V_CVT_F32_UBYTE3", ALL, &[F32, I32], |s| from_byte(s, s.a.extract(24, 8))),
    ]
}

/// A byte converts exactly, whatever the mode.
pub(super) fn reads_mode(operation: &Operation) -> bool {
    operation.is_float() && !operation.name.starts_with("V_CVT_F32_UBYTE")
}

pub(super) fn unknown(name: &str, inputs: &[Term], bits: u32) -> Term {
    let width = inputs.first().map_or(0, |input| input.width());
    Term::apply(FunctionKind::Unknown, Symbol::new(name, width.into()), inputs, bits)
}

fn from_byte(s: Inputs, byte: Term) -> Term {
    if s.m.program().is_in_selection() {
        return Float::from_integer(byte, false, 32).0;
    }
    unknown("float from byte", &[byte], 32)
}

/// Selection keeps the mode that the function has, in which its generic operations run too.
pub(super) fn is_being_selected(s: Inputs) -> bool {
    let program = s.m.program();
    program.is_in_selection()
        && s.mode == crate::Registers::default().get(named("mode").places()[0]).resize(s.mode.width())
}

fn as_in_generic_mir(s: Inputs, bits: u32) -> Option<Term> {
    let (a, words) = (Float(s.a), s.operation.name.split('_').collect::<Vec<_>>());
    let result = match words[1..] {
        ["TRUNC", _] => a.round_to_integral(Rounding::TowardZero),
        ["CEIL", _] => a.round_to_integral(Rounding::Up),
        ["FLOOR", _] => a.round_to_integral(Rounding::Down),
        ["RNDNE", _] => a.round_to_integral(Rounding::TiesToEven),
        ["CVT", to @ ("I32" | "U32"), _] => return Some(a.to_integer(to == "I32", bits).0),
        ["CVT", _, from @ ("I32" | "U32")] => return Some(Float::from_integer(s.a, from == "I32", bits).0),
        ["CVT", _, _] => a.convert(bits),
        _ => return None,
    };
    Some(s.m.under_fast_math(&[a], result))
}

/// An operation that no other opcode shares.
fn by_name(s: Inputs) -> Term {
    let bits = s.operation.result.map_or(1, |(result, _)| result.bits());
    if is_being_selected(s)
        && let Some(value) = as_in_generic_mir(s, bits)
    {
        return value;
    }
    unknown(&s.operation.name, &[s.a, s.b, s.c, s.mode], bits)
}

/// Which NaN comes out of two is the only thing that depends on their order, and LLVM does not preserve it.
fn commuting(s: Inputs, name: &str, a: Term, b: Term, rest: &[Term]) -> Term {
    if is_being_selected(s)
        && let Some(result) = commuting_in_generic_mir(s, name, Float(a), Float(b), rest)
    {
        let operands: Vec<Float> = [a, b].iter().chain(rest).copied().map(Float).collect();
        return s.m.under_fast_math(&operands, result);
    }
    // Sorting the terms makes a plain swap need no solver, and sorting the values covers the rest.
    let (a, b) = (a.min(b), a.max(b));
    // The mode is as wide as the register even where the operation does not read it.
    let inputs = [&[a.umin(b), a.umax(b), s.mode.zext(32)], rest].concat();
    unknown(&format!("float {name}"), &inputs, a.width())
}

fn commuting_in_generic_mir(s: Inputs, name: &str, a: Float, b: Float, rest: &[Term]) -> Option<Float> {
    let mode = FloatMode::of(s.m.program().function, s.m.target());
    Some(match (name, rest) {
        ("add", []) => a + b,
        ("multiply", []) => a * b,
        ("minimum", []) => extreme(if mode.ieee { "minNum" } else { "fmin" }, a, b),
        ("maximum", []) => extreme(if mode.ieee { "maxNum" } else { "fmax" }, a, b),
        ("fused multiply and add", &[c]) => a.multiply_add(b, Float(c)),
        // It flushes denormals in any mode.
        ("multiply and add", &[c]) if !mode.output_denormals[0] => a * b + Float(c),
        _ => return None,
    })
}

fn add(s: Inputs, a: Term, b: Term) -> Term {
    if a == b && !is_being_selected(s) { scale(s, a, 1) } else { commuting(s, "add", a, b, &[]) }
}

fn mad(s: Inputs) -> Term {
    commuting(s, "multiply and add", s.a, s.b, &[s.c])
}

fn fma(s: Inputs) -> Term {
    commuting(s, "fused multiply and add", s.a, s.b, &[s.c])
}

/// The clamped maximum of a value and itself is how a plain clamp is written.
fn maximum(s: Inputs) -> Term {
    let is_clamp = s.a == s.b && s.m.op().immediate("clamp").is_some_and(|clamp| clamp != 0);
    if is_clamp { s.a } else { commuting(s, "maximum", s.a, s.b, &[]) }
}

fn fraction_bits(bits: u32) -> u32 {
    match bits {
        16 => 10,
        32 => 23,
        _ => 52,
    }
}

fn infinity(bits: u32) -> Term {
    Term::ones(bits - 1 - fraction_bits(bits)).zext(bits) << i64::from(fraction_bits(bits))
}

fn power_of_two(exponent: i64, bits: u32) -> Term {
    let bias = (1 << (bits - 2 - fraction_bits(bits))) - 1;
    Term::signed((bias + exponent) << fraction_bits(bits), bits)
}

/// The hardware may ignore `omod` in IEEE mode, and where results keep their denormals.
pub(super) fn modify_output(s: Inputs, value: Term, omod: i64) -> Term {
    if omod == 0 {
        return value;
    }
    let (program, target) = (s.m.program(), s.m.target());
    let mode = FloatMode::of(program.function, target);
    let is_ignored = mode.ieee || mode.output_denormals[usize::from(value.width() != 32)];
    if is_ignored || program.ops.iter().any(|op| may_write_mode(op, target)) {
        return unknown(
            "omod in a mode that may ignore it",
            &[value, Term::signed(omod, 8), s.mode.zext(32)],
            value.width(),
        );
    }
    scale(s, value, omod)
}

/// By the code of an output modifier: times 2, times 4, or half.
fn scale(s: Inputs, value: Term, omod: i64) -> Term {
    let exponent = match omod {
        3 => -1,
        doublings => doublings & 3,
    };
    commuting(s, "multiply", value, power_of_two(exponent, value.width()), &[])
}

/// Into 0.0 to 1.0. A NaN becomes 0.0 if the mode says so.
pub(super) fn clamp(s: Inputs, value: Term) -> Term {
    let bits = value.width();
    let clamped = value.ugt(infinity(bits)).select(Term::zero(bits), value.umin(power_of_two(0, bits)));
    if FloatMode::of(s.m.program().function, s.m.target()).clamps_nan {
        return clamped;
    }
    is_nan(value).select(unknown("clamped NaN", &[value], bits), clamped)
}

fn sign_bit(bits: u32) -> Term {
    Term::constant(1 << (bits - 1), bits)
}

pub(super) fn negate(value: Term) -> Term {
    value ^ sign_bit(value.width())
}

pub(super) fn absolute(value: Term) -> Term {
    value & !sign_bit(value.width())
}

pub(super) fn is_nan(value: Term) -> Term {
    absolute(value).ugt(infinity(value.width()))
}
