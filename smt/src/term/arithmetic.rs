//! Arithmetic, logic and comparisons.

use std::ops;

use super::{IntoTerm, Term};
use crate::bits::Binary;

impl Term {
    #[track_caller]
    fn binary(self, op: Binary, other: impl IntoTerm) -> Self {
        let other = self.alike(other);
        Self::derived(self.value.binary(op, other.value), &[self, other])
    }

    /// The amount may have any width.
    fn shift(self, op: Binary, amount: impl IntoTerm) -> Self {
        let width = self.width();
        let amount = amount.into_term(width.max(64));
        let limited = if amount.width() > width { amount.saturated(width) } else { amount.zext(width) };
        self.binary(op, limited)
    }

    fn saturated(self, width: u32) -> Self {
        self.extract(width, self.width() - width).is_zero().select(self.truncate(width), -1)
    }

    /// An amount modulo the width, and what it leaves of the width.
    fn rotation(self, amount: impl IntoTerm) -> (Self, Self) {
        let amount = amount.into_term(64);
        let width: Self = Self::constant(self.width().into(), amount.width().max(8));
        let reduced = amount.zext(width.width()).urem(width).truncate(8);
        (reduced, width.truncate(8) - reduced)
    }

    pub fn ashr(self, amount: impl IntoTerm) -> Self {
        self.shift(Binary::Ashr, amount)
    }

    pub fn rotate_right(self, amount: impl IntoTerm) -> Self {
        let (right, left) = self.rotation(amount);
        self >> right | self << left
    }

    pub fn rotate_left(self, amount: impl IntoTerm) -> Self {
        let (left, right) = self.rotation(amount);
        self >> right | self << left
    }

    /// Division by zero gives all ones.
    #[track_caller]
    pub fn udiv(self, other: impl IntoTerm) -> Self {
        self.binary(Binary::Udiv, other)
    }

    /// Division by zero leaves the dividend.
    #[track_caller]
    pub fn urem(self, other: impl IntoTerm) -> Self {
        self.binary(Binary::Urem, other)
    }

    /// Rounds toward zero. Division by zero gives 1 for a negative dividend, and otherwise -1.
    #[track_caller]
    pub fn sdiv(self, other: impl IntoTerm) -> Self {
        self.binary(Binary::Sdiv, other)
    }

    /// Has the sign of the dividend. Division by zero leaves the dividend.
    #[track_caller]
    pub fn srem(self, other: impl IntoTerm) -> Self {
        self.binary(Binary::Srem, other)
    }

    #[track_caller]
    pub fn umin(self, other: impl IntoTerm) -> Self {
        let other = self.alike(other);
        self.ult(other).select(self, other)
    }

    #[track_caller]
    pub fn umax(self, other: impl IntoTerm) -> Self {
        let other = self.alike(other);
        self.ult(other).select(other, self)
    }

    #[track_caller]
    pub fn smin(self, other: impl IntoTerm) -> Self {
        let other = self.alike(other);
        self.slt(other).select(self, other)
    }

    #[track_caller]
    pub fn smax(self, other: impl IntoTerm) -> Self {
        let other = self.alike(other);
        self.slt(other).select(other, self)
    }

    pub fn abs(self) -> Self {
        self.sign().select(-self, self)
    }

    #[track_caller]
    pub fn equals(self, other: impl IntoTerm) -> Self {
        self.binary(Binary::Equal, other)
    }

    #[track_caller]
    pub fn differs(self, other: impl IntoTerm) -> Self {
        !self.equals(other)
    }

    #[track_caller]
    pub fn ult(self, other: impl IntoTerm) -> Self {
        self.binary(Binary::Ult, other)
    }

    #[track_caller]
    pub fn ule(self, other: impl IntoTerm) -> Self {
        !self.ugt(other)
    }

    #[track_caller]
    pub fn ugt(self, other: impl IntoTerm) -> Self {
        self.alike(other).ult(self)
    }

    #[track_caller]
    pub fn uge(self, other: impl IntoTerm) -> Self {
        !self.ult(other)
    }

    #[track_caller]
    pub fn slt(self, other: impl IntoTerm) -> Self {
        self.binary(Binary::Slt, other)
    }

    #[track_caller]
    pub fn sle(self, other: impl IntoTerm) -> Self {
        !self.sgt(other)
    }

    #[track_caller]
    pub fn sgt(self, other: impl IntoTerm) -> Self {
        self.alike(other).slt(self)
    }

    #[track_caller]
    pub fn sge(self, other: impl IntoTerm) -> Self {
        !self.slt(other)
    }

    pub fn is_zero(self) -> Self {
        self.equals(0)
    }

    pub fn is_nonzero(self) -> Self {
        self.differs(0)
    }

    /// The top bit.
    pub fn sign(self) -> Self {
        self.bit_at(self.width() - 1)
    }

    /// The carry out of `self + other`.
    #[track_caller]
    pub fn carry(self, other: impl IntoTerm) -> Self {
        (!self).ult(other)
    }

    /// The borrow out of `self - other`.
    #[track_caller]
    pub fn borrow_from_sub(self, other: impl IntoTerm) -> Self {
        self.ult(other)
    }

    /// Whether the sign of the sum differs from that of the unbounded signed sum.
    #[track_caller]
    pub fn add_overflows(self, other: impl IntoTerm) -> Self {
        let other = self.alike(other);
        (self + other).sign() ^ self.sle(!other)
    }

    #[track_caller]
    pub fn sub_overflows(self, other: impl IntoTerm) -> Self {
        let other = self.alike(other);
        (self - other).sign() ^ self.slt(other)
    }

    /// The sum, the carry out and the signed overflow.
    #[track_caller]
    pub fn add_with_carry(self, other: impl IntoTerm, carry_in: impl IntoTerm) -> (Self, Self, Self) {
        let (other, carry_in) = (self.alike(other), carry_in.into_term(1));
        let sum = self + other + carry_in.zext(self.width());
        let carry = carry_in.select((!self).ule(other), self.carry(other));
        let negative = carry_in.select(self.slt(!other), self.sle(!other));
        (sum, carry, sum.sign() ^ negative)
    }

    #[track_caller]
    pub fn implies(self, other: impl IntoTerm) -> Self {
        !self | other
    }

    pub fn all(conditions: impl IntoIterator<Item = Self>) -> Self {
        conditions.into_iter().reduce(ops::BitAnd::bitand).unwrap_or(Self::bit(true))
    }

    pub fn any(conditions: impl IntoIterator<Item = Self>) -> Self {
        conditions.into_iter().reduce(ops::BitOr::bitor).unwrap_or(Self::bit(false))
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $build:ident $op:ident;)*) => {$(
        impl<T: IntoTerm> ops::$name<T> for Term {
            type Output = Self;

            #[track_caller]
            fn $method(self, other: T) -> Self {
                self.$build(Binary::$op, other)
            }
        }
    )*};
}

operators! {
    Add add binary Add;
    Sub sub binary Sub;
    Mul mul binary Mul;
    BitAnd bitand binary And;
    BitOr bitor binary Or;
    BitXor bitxor binary Xor;
    Shl shl shift Shl;
    Shr shr shift Lshr;
}

impl ops::Not for Term {
    type Output = Self;

    fn not(self) -> Self {
        Self { value: !self.value, ..self }
    }
}

impl ops::Neg for Term {
    type Output = Self;

    fn neg(self) -> Self {
        Self::zero(self.width()) - self
    }
}
