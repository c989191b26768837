//! IEEE 754 numbers in the default environment. Signs, classes, comparisons and widening are exact terms. An operation
//! that rounds is an uninterpreted function to the solver, and the evaluator computes it.

mod ieee;

use std::ops;

use crate::bits::mask;
use crate::{FunctionKind, Symbol, Term};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rounding {
    TiesToEven,
    TiesAway,
    Up,
    Down,
    TowardZero,
}

/// The operations that round. Their integers have 128 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    Add,
    Multiply,
    Divide,
    Remainder,
    MultiplyAdd,
    SquareRoot,
    Round(Rounding),
    Narrow,
    FromInteger {
        is_signed: bool,
    },
    /// Toward zero, saturating. A NaN gives 0.
    ToInteger {
        is_signed: bool,
    },
}

/// By its width.
#[derive(Clone, Copy)]
struct Format(u32);

impl Format {
    fn fraction_bits(self) -> u32 {
        match self.0 {
            16 => 10,
            32 => 23,
            64 => 52,
            _ => 112,
        }
    }

    fn exponent_bits(self) -> u32 {
        self.0 - 1 - self.fraction_bits()
    }

    fn bias(self) -> i64 {
        (1 << (self.exponent_bits() - 1)) - 1
    }

    fn infinity(self) -> u128 {
        mask(self.exponent_bits()) << self.fraction_bits()
    }
}

/// The bits of a number in one of [`Float::WIDTHS`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Float(pub Term);

impl Float {
    pub const WIDTHS: [u32; 4] = [16, 32, 64, 128];

    fn format(self) -> Format {
        Format(self.0.width())
    }

    pub fn sign(self) -> Term {
        self.0.sign()
    }

    fn magnitude(self) -> Term {
        self.0.truncate(self.0.width() - 1)
    }

    fn exponent(self) -> Term {
        self.0.extract(self.format().fraction_bits(), self.format().exponent_bits())
    }

    fn fraction(self) -> Term {
        self.0.truncate(self.format().fraction_bits())
    }

    pub fn with_sign(self, sign: Term) -> Self {
        Self(sign.concat(self.magnitude()))
    }

    pub fn abs(self) -> Self {
        self.with_sign(Term::bit(false))
    }

    pub fn is_nan(self) -> Term {
        self.magnitude().ugt(Term::constant(self.format().infinity(), self.0.width() - 1))
    }

    /// Of a NaN.
    pub fn is_quiet(self) -> Term {
        self.fraction().sign()
    }

    pub fn is_infinite(self) -> Term {
        self.magnitude().equals(Term::constant(self.format().infinity(), self.0.width() - 1))
    }

    pub fn is_zero(self) -> Term {
        self.magnitude().is_zero()
    }

    pub fn is_denormal(self) -> Term {
        self.exponent().is_zero() & !self.is_zero()
    }

    pub fn is_normal(self) -> Term {
        self.exponent().is_nonzero() & self.exponent().differs(-1)
    }

    pub fn is_unordered_with(self, other: Self) -> Term {
        self.is_nan() | other.is_nan()
    }

    pub fn equals(self, other: Self) -> Term {
        !self.is_unordered_with(other) & self.rank().equals(other.rank())
    }

    pub fn is_less_than(self, other: Self) -> Term {
        !self.is_unordered_with(other) & self.rank().slt(other.rank())
    }

    /// A signed integer that is in the same order as the numbers, and 0 for both zeros.
    fn rank(self) -> Term {
        self.sign().select(-self.abs().0, self.abs().0)
    }

    pub fn convert(self, width: u32) -> Self {
        match self.0.width() {
            own if own > width => Self(apply(Operation::Narrow, &[self.0], width)),
            own if own < width => self.widened().convert(width),
            _ => self,
        }
    }

    /// In the format of twice the width.
    fn widened(self) -> Self {
        let (from, to) = (self.format(), Format(2 * self.0.width()));
        let (exponent, fraction) = (self.exponent().zext(to.exponent_bits()), self.fraction());
        let joined = |exponent: Term, fraction: Term| {
            Term::from_parts(&[Term::zero(to.fraction_bits() - from.fraction_bits()), fraction, exponent])
        };
        let (rebias, zeros) = (to.bias() - from.bias(), fraction.leading_zeros());
        let normal = joined(exponent + rebias, fraction);
        let denormal = joined(-zeros.resize(to.exponent_bits()) + rebias, fraction << (zeros + 1));
        let quieted = fraction.insert(from.fraction_bits() - 1, fraction.is_nonzero());
        let special = joined(Term::ones(to.exponent_bits()), quieted);
        let small = fraction.is_zero().select(Term::zero(to.0 - 1), denormal);
        let magnitude = self.exponent().is_zero().select(small, self.exponent().equals(-1).select(special, normal));
        Self(self.sign().concat(magnitude))
    }

    /// Half precision is computed in single precision, as LLVM promotes it. The 24 bits there are enough for the two
    /// roundings to give what one would.
    fn promoted<const N: usize>(operands: [Self; N], compute: impl Fn([Self; N]) -> Self) -> Self {
        let width = operands[0].0.width();
        compute(operands.map(|operand| operand.convert(width.max(32)))).convert(width)
    }

    fn rounded(operation: Operation, operands: &[Term]) -> Self {
        Self(apply(operation, operands, operands[0].width()))
    }

    /// The two in an order, and with signs, that do not depend on how the product was written.
    fn factors(self, other: Self) -> [Term; 2] {
        let [smaller, larger] = in_order(self.magnitude(), other.magnitude());
        [(self.sign() ^ other.sign()).concat(smaller), Term::bit(false).concat(larger)]
    }

    /// `self * other + addend`, rounded once.
    pub fn multiply_add(self, other: Self, addend: Self) -> Self {
        let [one, other] = self.factors(other);
        Self::rounded(Operation::MultiplyAdd, &[one, other, addend.0])
    }

    pub fn square_root(self) -> Self {
        Self::promoted([self], |[a]| Self::rounded(Operation::SquareRoot, &[a.0]))
    }

    pub fn round_to_integral(self, rounding: Rounding) -> Self {
        Self::promoted([self], |[a]| Self::rounded(Operation::Round(rounding), &[a.0]))
    }

    pub fn from_integer(value: Term, is_signed: bool, width: u32) -> Self {
        let wide = if is_signed { value.sext(128) } else { value.zext(128) };
        let operation = Operation::FromInteger { is_signed: is_signed || value.width() < 128 };
        // An integer that single precision must round is too large for half precision anyway.
        Self(apply(operation, &[wide], width.max(32))).convert(width)
    }

    /// Rounds toward zero, and saturates. A NaN gives 0. The condition says that the number was out of range, or a NaN;
    /// at 128 bits it says only the latter.
    pub fn to_integer(self, is_signed: bool, bits: u32) -> (Term, Term) {
        let operation = Operation::ToInteger { is_signed: is_signed || bits < 128 };
        let whole = apply(operation, &[self.convert(self.0.width().max(32)).0], 128);
        if bits == 128 {
            return (whole, self.is_nan());
        }
        let largest = Term::constant(mask(bits - u32::from(is_signed)), 128);
        let smallest = if is_signed { !largest } else { Term::zero(128) };
        let (is_low, is_high) = (whole.slt(smallest), whole.sgt(largest));
        (is_low.select(smallest, is_high.select(largest, whole)).truncate(bits), is_low | is_high | self.is_nan())
    }
}

/// Sorting the terms makes a plain swap need no solver, and sorting the values covers the rest.
fn in_order(one: Term, other: Term) -> [Term; 2] {
    let (one, other) = (one.min(other), one.max(other));
    [one.umin(other), one.umax(other)]
}

fn apply(operation: Operation, operands: &[Term], width: u32) -> Term {
    let constants: Option<Vec<_>> = operands.iter().map(|it| Some((it.as_constant()?, it.width()))).collect();
    match constants.map(|constants| operation.compute(&constants, width)) {
        Some(ieee::Computed { bits, undefined: 0, is_known: true }) => Term::constant(bits, width),
        _ => Term::apply(
            FunctionKind::Float(operation),
            Symbol::new(format!("{operation:?}").as_str(), 0),
            operands,
            width,
        ),
    }
}

impl ops::Neg for Float {
    type Output = Self;

    fn neg(self) -> Self {
        self.with_sign(!self.sign())
    }
}

impl ops::Add for Float {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::promoted([self, other], |[a, b]| Self::rounded(Operation::Add, &in_order(a.0, b.0)))
    }
}

impl ops::Sub for Float {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl ops::Mul for Float {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self::promoted([self, other], |[a, b]| Self::rounded(Operation::Multiply, &a.factors(b)))
    }
}

impl ops::Div for Float {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        Self::promoted([self, other], |[a, b]| Self::rounded(Operation::Divide, &[a.0, b.0]))
    }
}

impl ops::Rem for Float {
    type Output = Self;

    fn rem(self, other: Self) -> Self {
        Self::promoted([self, other], |[a, b]| Self::rounded(Operation::Remainder, &[a.0, b.0]))
    }
}
