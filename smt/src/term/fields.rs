//! Taking bits apart, joining them, and counting them.

use super::{IntoTerm, Term, checked};
use crate::arena::build;
use crate::bits::Unary;
use crate::node::Kind;

impl Term {
    #[track_caller]
    pub fn extract(self, low: u32, width: u32) -> Self {
        assert!(low + checked(width) <= self.width(), "{width} bits from bit {low} of {} bits", self.width());
        Self { value: self.value.extract(low, width), ..self }
    }

    #[track_caller]
    pub fn bit_at(self, position: u32) -> Self {
        self.extract(position, 1)
    }

    #[track_caller]
    pub fn truncate(self, width: u32) -> Self {
        self.extract(0, width)
    }

    #[track_caller]
    fn widened(self, width: u32) -> u32 {
        assert!(self.width() <= width, "{} bits extended to {width}", self.width());
        checked(width)
    }

    #[track_caller]
    pub fn zext(self, width: u32) -> Self {
        Self { value: self.value.zext(self.widened(width)), ..self }
    }

    #[track_caller]
    pub fn sext(self, width: u32) -> Self {
        Self { value: self.value.sext(self.widened(width)), ..self }
    }

    /// Truncates, or extends with zeros.
    #[track_caller]
    pub fn resize(self, width: u32) -> Self {
        if width < self.width() { self.truncate(width) } else { self.zext(width) }
    }

    #[track_caller]
    pub fn concat(self, low: Self) -> Self {
        checked(self.width() + low.width());
        Self::derived(self.value.concat(low.value), &[self, low])
    }

    /// Joins at least one part, the lowest first.
    #[track_caller]
    pub fn from_parts(parts: &[Self]) -> Self {
        parts[1..].iter().fold(parts[0], |low, high| high.concat(low))
    }

    /// Replaces the bits from `low` up with `field`.
    #[track_caller]
    pub fn insert(self, low: u32, field: Self) -> Self {
        let end = low + field.width();
        assert!(end <= self.width(), "{} bits at bit {low} of {} bits", field.width(), self.width());
        let lower = if low == 0 { field } else { field.concat(self.truncate(low)) };
        if end == self.width() { lower } else { self.extract(end, self.width() - end).concat(lower) }
    }

    #[track_caller]
    pub fn repeat(self, count: u32) -> Self {
        let width = checked(self.width() * count);
        if self.width() == 1 { self.sext(width) } else { (1..count).fold(self, |low, _| self.concat(low)) }
    }

    fn unary(self, op: Unary) -> Self {
        Self { value: build(Kind::Unary(op, self.value), self.width()), ..self }
    }

    /// Like the other counts, as wide as its operand.
    pub fn count_ones(self) -> Self {
        self.unary(Unary::CountOnes)
    }

    /// The width, for zero.
    pub fn leading_zeros(self) -> Self {
        self.unary(Unary::LeadingZeros)
    }

    /// The width, for zero.
    pub fn trailing_zeros(self) -> Self {
        self.reverse_bits().leading_zeros()
    }

    pub fn reverse_bits(self) -> Self {
        self.unary(Unary::ReverseBits)
    }

    #[track_caller]
    pub fn swap_bytes(self) -> Self {
        let bytes = self.width().div_ceil(8);
        (1..bytes).fold(self.truncate(8), |high, byte| high.concat(self.extract(8 * byte, 8)))
    }

    /// Zero beyond the width.
    pub fn bit_of(self, index: impl IntoTerm) -> Self {
        (self >> index).bit_at(0)
    }

    /// Changes nothing beyond the width.
    #[track_caller]
    pub fn with_bit(self, index: impl IntoTerm, bit: impl IntoTerm) -> Self {
        let position = Self::constant(1, self.width()) << index;
        bit.into_term(1).select(self | position, self & !position)
    }
}
