//! The operations that round, on concrete values. The rounding mode is to nearest, with ties to even.

use rustc_apfloat::ieee::{Double, Half, Quad, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

use super::{Format, Operation, Rounding};
use crate::bits::{mask, signed};

/// A result, with the bits of it that cannot be relied on.
pub(crate) struct Computed {
    pub bits: u128,
    /// LLVM leaves open the sign and the payload of a NaN.
    pub undefined: u128,
    /// Hardware may flush a denormal operand or result to zero.
    pub is_known: bool,
}

impl Operation {
    /// `arguments` have their widths beside them.
    pub(crate) fn compute(self, arguments: &[(u128, u32)], width: u32) -> Computed {
        let (reads_floats, gives_float) =
            (!matches!(self, Self::FromInteger { .. }), !matches!(self, Self::ToInteger { .. }));
        let operands: Vec<u128> = arguments.iter().map(|argument| argument.0).collect();
        let bits = match if reads_floats { arguments[0].1 } else { width } {
            16 => self.in_format::<Half>(&operands, width),
            32 => self.in_format::<Single>(&operands, width),
            64 => self.in_format::<Double>(&operands, width),
            _ => self.in_format::<Quad>(&operands, width),
        };
        let is_denormal =
            |&(bits, width): &(u128, u32)| (1..1 << Format(width).fraction_bits()).contains(&(bits & mask(width - 1)));
        let has_denormal = (reads_floats && arguments.iter().any(is_denormal))
            || (gives_float && is_denormal(&(bits.unwrap_or(0), width)));
        let is_nan = gives_float && bits.is_some_and(|bits| bits & mask(width - 1) > Format(width).infinity());
        Computed {
            bits: bits.unwrap_or(0),
            undefined: if is_nan { mask(width) & !Format(width).infinity() } else { 0 },
            is_known: bits.is_some() && !has_denormal,
        }
    }

    fn in_format<F>(self, operands: &[u128], width: u32) -> Option<u128>
    where
        F: Float + FloatConvert<Half> + FloatConvert<Single> + FloatConvert<Double>,
    {
        let operand = |index: usize| F::from_bits(operands[index]);
        let result = match self {
            Self::Add => operand(0) + operand(1),
            Self::Multiply => operand(0) * operand(1),
            Self::Divide => operand(0) / operand(1),
            Self::Remainder => operand(0).c_fmod(operand(1)),
            Self::MultiplyAdd => operand(0).mul_add(operand(1), operand(2)),
            Self::Round(rounding) => operand(0).round_to_integral(rounding.into()),
            Self::FromInteger { is_signed: true } => F::from_i128(signed(operands[0], 128)),
            Self::FromInteger { is_signed: false } => F::from_u128(operands[0]),
            Self::ToInteger { is_signed: true } => return Some(operand(0).to_i128(128).value as u128),
            Self::ToInteger { is_signed: false } => return Some(operand(0).to_u128(128).value),
            Self::Narrow if width == 16 => return Some(converted::<F, Half>(operand(0))),
            Self::Narrow if width == 32 => return Some(converted::<F, Single>(operand(0))),
            Self::Narrow => return Some(converted::<F, Double>(operand(0))),
            Self::SquareRoot if width == 32 => return Some(f32::from_bits(operands[0] as u32).sqrt().to_bits().into()),
            Self::SquareRoot if width == 64 => return Some(f64::from_bits(operands[0] as u64).sqrt().to_bits().into()),
            Self::SquareRoot => return None,
        };
        Some(result.value.to_bits())
    }
}

fn converted<From: FloatConvert<To>, To: Float>(value: From) -> u128 {
    value.convert(&mut false).value.to_bits()
}

impl From<Rounding> for Round {
    fn from(rounding: Rounding) -> Self {
        match rounding {
            Rounding::TiesToEven => Self::NearestTiesToEven,
            Rounding::TiesAway => Self::NearestTiesToAway,
            Rounding::Up => Self::TowardPositive,
            Rounding::Down => Self::TowardNegative,
            Rounding::TowardZero => Self::TowardZero,
        }
    }
}
