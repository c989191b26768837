//! One lane of an operation on floats, in the default environment.
//!
//! Arithmetic is done on doubles and then rounded. That rounds twice, which is harmless for `+`, `-`, `*`, `/` and the
//! square root, since a double has more than twice the precision of the narrower formats.

use rustc_apfloat::ieee::{BFloat, Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert};

use super::types::{Element, Lane, Type, low_bits, sign_extended};

/// Calls the generic function with the format of a type.
macro_rules! in_format {
    ($type:expr, $function:ident($($argument:expr),*)) => {
        match $type.element {
            Element::Half => $function::<Half>($($argument),*),
            Element::BFloat => $function::<BFloat>($($argument),*),
            Element::Float => $function::<Single>($($argument),*),
            _ => $function::<Double>($($argument),*),
        }
    };
}

/// `None` for poison.
pub fn to_f64(lane: Lane, r#type: Type) -> Option<f64> {
    fn widened<F: Float + FloatConvert<Double>>(bits: u128) -> f64 {
        f64::from_bits(F::from_bits(bits).convert(&mut false).value.to_bits() as u64)
    }
    match lane {
        Lane::Bits(bits) => Some(in_format!(r#type, widened(bits))),
        Lane::Nan => Some(f64::NAN),
        Lane::Poison => None,
    }
}

/// The bits of the nearest value of the type.
pub fn from_f64(value: f64, r#type: Type) -> u128 {
    fn narrowed<F: Float>(value: f64) -> u128
    where
        Double: FloatConvert<F>,
    {
        FloatConvert::<F>::convert(Double::from_bits(value.to_bits().into()), &mut false).value.to_bits()
    }
    in_format!(r#type, narrowed(value))
}

pub(super) fn rounded(value: f64, r#type: Type) -> Lane {
    if value.is_nan() { Lane::Nan } else { Lane::Bits(from_f64(value, r#type)) }
}

/// The bit of `llvm.is.fpclass` that stands for the value.
pub(super) fn class(bits: u128, r#type: Type) -> u32 {
    fn class_in<F: Float>(bits: u128) -> u32 {
        let value = F::from_bits(bits);
        let size = [value.is_zero(), value.is_denormal(), value.is_finite(), true].iter().position(|&is| is);
        match (value.is_nan(), value.is_negative(), size.unwrap_or_default()) {
            (true, ..) => 1 << u32::from(!value.is_signaling()),
            (_, true, size) => 1 << (5 - size),
            (_, false, size) => 1 << (6 + size),
        }
    }
    in_format!(r#type, class_in(bits))
}

pub(super) const SIGNALLING: u32 = 0x1;
pub(super) const NANS: u32 = 0x3;
pub(super) const DENORMALS: u32 = 0x90;

pub(super) fn compute(name: &str, operands: &[Lane], r#type: Type) -> Option<Lane> {
    let mut numbers = [0.0; 3];
    for (number, &lane) in numbers.iter_mut().zip(operands) {
        *number = to_f64(lane, r#type)?;
    }
    let ([a, b, _], sign_bit) = (numbers, 1_u128 << (r#type.bits() - 1));
    let with_sign = |sign: &dyn Fn(u128) -> u128| match operands[0] {
        Lane::Bits(bits) => Some(Lane::Bits(bits & !sign_bit | sign(bits) & sign_bit)),
        other => Some(other),
    };
    let may_signal = |lane: &Lane| lane.bits().is_none_or(|bits| class(bits, r#type) == SIGNALLING);
    let result = match name {
        "fneg" => return with_sign(&|bits| !bits),
        "llvm.fabs" => return with_sign(&|_| 0),
        "llvm.copysign" => return operands[1].bits().and_then(|sign| with_sign(&|_| sign)),
        "fadd" => a + b,
        "fsub" => a - b,
        "fmul" => a * b,
        "fdiv" => a / b,
        "llvm.fma" if operands.contains(&Lane::Nan) => f64::NAN,
        "llvm.fma" => to_f64(Lane::Bits(in_format!(r#type, fused(operands))?), r#type)?,
        "llvm.sqrt" => a.sqrt(),
        "llvm.canonicalize" => a,
        "llvm.floor" => a.floor(),
        "llvm.ceil" => a.ceil(),
        "llvm.trunc" => a.trunc(),
        "llvm.round" => a.round(),
        "llvm.roundeven" | "llvm.rint" | "llvm.nearbyint" => a.round_ties_even(),
        // Releases of the LangRef differ on signalling NaNs, and on the order of the zeros.
        "llvm.minnum" | "llvm.maxnum" if operands.iter().any(may_signal) => return None,
        "llvm.minnum" | "llvm.maxnum" if a == b && a.to_bits() != b.to_bits() => return None,
        "llvm.minimum" | "llvm.maximum" if a.is_nan() || b.is_nan() => f64::NAN,
        _ if a.is_nan() => b,
        _ if b.is_nan() => a,
        _ if name.contains("min") == a.total_cmp(&b).is_lt() => a,
        _ => b,
    };
    Some(rounded(result, r#type))
}

fn fused<F: Float>(operands: &[Lane]) -> Option<u128> {
    let operand = |place: usize| operands[place].bits().map(F::from_bits);
    Some(operand(0)?.mul_add(operand(1)?, operand(2)?).value.to_bits())
}

pub(super) fn compare(predicate: &str, a: f64, b: f64) -> bool {
    let Some(order) = a.partial_cmp(&b) else { return predicate.starts_with('u') };
    match &predicate[1..] {
        "eq" => order.is_eq(),
        "ne" => order.is_ne(),
        "lt" => order.is_lt(),
        "le" => order.is_le(),
        "gt" => order.is_gt(),
        "ge" => order.is_ge(),
        _ => predicate == "ord",
    }
}

pub(super) fn from_integer(value: u128, is_signed: bool, from: Type, to: Type) -> u128 {
    fn converted<F: Float>(value: u128, is_signed: bool, bits: u32) -> u128 {
        let rounded = if is_signed { F::from_i128(sign_extended(value, bits)) } else { F::from_u128(value) };
        rounded.value.to_bits()
    }
    in_format!(to, converted(value, is_signed, from.bits()))
}

/// The nearest integer of this many bits towards zero, and whether the value is in their range.
pub(super) fn to_integer(value: f64, is_signed: bool, bits: u32) -> (u128, bool) {
    let (whole, limit) = (value.trunc(), 2_f64.powi(bits as i32 - i32::from(is_signed)));
    // Rust's casts saturate, and give 0 for a NaN.
    let nearest = match is_signed {
        true => (whole as i128).clamp(i128::MIN >> (128 - bits), i128::MAX >> (128 - bits)) as u128,
        false => (whole as u128).min(low_bits(u128::MAX, bits)),
    };
    (low_bits(nearest, bits), whole < limit && whole >= if is_signed { -limit } else { 0.0 })
}
