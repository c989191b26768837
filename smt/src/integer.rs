//! Integers of any width, as several terms. One that fits a term builds the same terms as [`Term`]'s own operations.

use std::ops;

use crate::{FunctionKind, Symbol, Term};

const LIMB_BITS: u32 = 128;
const MOST_LIMBS: usize = 16;

/// Each limb but the last has 128 bits. The lowest comes first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Integer {
    limbs: [Term; MOST_LIMBS],
    count: usize,
}

impl From<Term> for Integer {
    fn from(term: Term) -> Self {
        Self { limbs: [term; MOST_LIMBS], count: 1 }
    }
}

/// `bits` bits from `offset` of the `parts`, of which the lowest comes first: the piece of each part that they take.
pub fn pieces_of(parts: &[Term], offset: u32, bits: u32) -> impl Iterator<Item = Term> {
    let mut start = 0;
    parts.iter().filter_map(move |part| {
        let base = start;
        start += part.width();
        let (from, to) = (offset.max(base), (offset + bits).min(start));
        (from < to).then(|| part.extract(from - base, to - from))
    })
}

impl Integer {
    pub const MOST_BITS: u32 = LIMB_BITS * MOST_LIMBS as u32;

    /// `limb` is given the position and the width of each.
    pub fn from_fn(width: u32, mut limb: impl FnMut(u32, u32) -> Term) -> Self {
        let mut integer = Self::from(limb(0, width.min(LIMB_BITS)));
        for start in (LIMB_BITS..width).step_by(LIMB_BITS as usize) {
            integer.limbs[integer.count] = limb(start, (width - start).min(LIMB_BITS));
            integer.count += 1;
        }
        integer
    }

    /// `width` bits from `offset` of the `parts`, of which the lowest comes first.
    pub fn from_parts(parts: &[Term], offset: u32, width: u32) -> Self {
        Self::from_fn(width, |start, bits| {
            Term::from_parts(&pieces_of(parts, offset + start, bits).collect::<Vec<_>>())
        })
    }

    pub fn signed(value: i64, width: u32) -> Self {
        Self::from_fn(width, |start, bits| Term::signed(if start == 0 { value } else { value >> 63 }, bits))
    }

    /// A constant of this one's width.
    pub fn like(self, value: i64) -> Self {
        Self::signed(value, self.width())
    }

    /// The most negative value of this width.
    pub fn smallest(width: u32) -> Self {
        Self::signed(1, width).shifted_up(width - 1)
    }

    pub fn limbs(&self) -> &[Term] {
        &self.limbs[..self.count]
    }

    /// The lowest 128 bits, which is all of most integers.
    pub fn low(self) -> Term {
        self.limbs[0]
    }

    pub fn width(self) -> u32 {
        self.limbs().iter().map(|limb| limb.width()).sum()
    }

    pub fn map(self, mut change: impl FnMut(Term) -> Term) -> Self {
        self.zip(self, |limb, _| change(limb))
    }

    fn zip(self, other: Self, mut join: impl FnMut(Term, Term) -> Term) -> Self {
        let index = |start: u32| (start / LIMB_BITS) as usize;
        Self::from_fn(self.width(), |start, _| join(self.limbs[index(start)], other.limbs[index(start)]))
    }

    /// The condition that any of it is poison.
    pub fn poison(self) -> Term {
        Term::any(self.limbs().iter().map(|limb| limb.poison()))
    }

    pub fn select(condition: Term, then: Self, otherwise: Self) -> Self {
        then.zip(otherwise, |then, otherwise| condition.select(then, otherwise))
    }

    pub fn extract(self, low: u32, width: u32) -> Self {
        Self::from_parts(self.limbs(), low, width)
    }

    pub fn concat(self, low: Self) -> Self {
        Self::from_parts(&[low.limbs(), self.limbs()].concat(), 0, self.width() + low.width())
    }

    pub fn bit_at(self, position: u32) -> Term {
        self.extract(position, 1).low()
    }

    pub fn sign(self) -> Term {
        self.limbs[self.count - 1].sign()
    }

    /// Truncates, or extends with zeros.
    pub fn resize(self, width: u32) -> Self {
        match width.saturating_sub(self.width()) {
            0 => self.extract(0, width),
            more => Self::signed(0, more).concat(self),
        }
    }

    /// Truncates, or extends with the sign.
    pub fn resize_signed(self, width: u32) -> Self {
        match width.saturating_sub(self.width()) {
            0 => self.extract(0, width),
            _ if width <= LIMB_BITS => self.low().sext(width).into(),
            more => Self::from_fn(more, |_, bits| self.sign().sext(bits)).concat(self),
        }
    }

    /// Its value as a term of `width` bits, or all ones if it does not fit.
    pub fn saturated(self, width: u32) -> Term {
        let low = self.resize(width).low();
        match self.width().saturating_sub(width) {
            0 => low,
            more => self.extract(width, more).is_zero().select(low, -1),
        }
    }

    pub fn equals(self, other: Self) -> Term {
        Term::all(self.limbs().iter().zip(other.limbs()).map(|(&own, &theirs)| own.equals(theirs)))
    }

    pub fn differs(self, other: Self) -> Term {
        !self.equals(other)
    }

    pub fn is_zero(self) -> Term {
        self.equals(self.like(0))
    }

    pub fn ult(self, other: Self) -> Term {
        self.less(other, |own, theirs| own.ult(theirs))
    }

    pub fn slt(self, other: Self) -> Term {
        self.less(other, |own, theirs| own.slt(theirs))
    }

    fn less(self, other: Self, in_top_limb: fn(Term, Term) -> Term) -> Term {
        let in_limb = |index: usize| match (self.limbs[index], other.limbs[index]) {
            (own, theirs) if index + 1 == self.count => in_top_limb(own, theirs),
            (own, theirs) => own.ult(theirs),
        };
        (1..self.count).fold(in_limb(0), |below, at| self.limbs[at].equals(other.limbs[at]).select(below, in_limb(at)))
    }

    /// The carry out of `self + other`.
    pub fn carry(self, other: Self) -> Term {
        (!self).ult(other)
    }

    pub fn add_overflows(self, other: Self) -> Term {
        (self + other).sign() ^ !(!other).slt(self)
    }

    pub fn sub_overflows(self, other: Self) -> Term {
        (self - other).sign() ^ self.slt(other)
    }

    /// The sum, the carry out and the signed overflow.
    pub fn add_with_carry(self, other: Self, mut carry: Term) -> (Self, Term, Term) {
        let mut overflow = carry;
        let sum = self.zip(other, |own, theirs| {
            let sum;
            (sum, carry, overflow) = own.add_with_carry(theirs, carry);
            sum
        });
        (sum, carry, overflow)
    }

    pub fn abs(self) -> Self {
        Self::select(self.sign(), -self, self)
    }

    pub fn ashr(self, amount: Self) -> Self {
        match self.count {
            1 => self.low().ashr(amount.amount()).into(),
            _ => Self::select(self.sign(), !(!self >> amount), self >> amount),
        }
    }

    fn amount(self) -> Term {
        self.saturated(self.width().min(LIMB_BITS))
    }

    fn shifted_up(self, places: u32) -> Self {
        match places {
            0 => self,
            _ if places >= self.width() => self.like(0),
            _ => self.resize(self.width() - places).concat(Self::signed(0, places)),
        }
    }

    fn shifted_down(self, places: u32) -> Self {
        if places >= self.width() {
            self.like(0)
        } else {
            self.extract(places, self.width() - places).resize(self.width())
        }
    }

    /// One stage for each bit of the amount, as in a barrel shifter.
    fn shifted(self, amount: Self, by_constant: fn(Self, u32) -> Self) -> Self {
        let stages = Self::MOST_BITS.ilog2() + 1;
        let amount = amount.saturated(stages);
        (0..stages).fold(self, |value, bit| Self::select(amount.bit_at(bit), by_constant(value, 1 << bit), value))
    }

    pub fn udiv(self, other: Self) -> Self {
        self.divided(other, "udiv", |own, theirs| own.udiv(theirs))
    }

    pub fn urem(self, other: Self) -> Self {
        self.divided(other, "urem", |own, theirs| own.urem(theirs))
    }

    pub fn sdiv(self, other: Self) -> Self {
        self.divided(other, "sdiv", |own, theirs| own.sdiv(theirs))
    }

    pub fn srem(self, other: Self) -> Self {
        self.divided(other, "srem", |own, theirs| own.srem(theirs))
    }

    /// LLVM expands a wider division in the IR, so here it is only an unknown function.
    fn divided(self, other: Self, name: &str, of_terms: fn(Term, Term) -> Term) -> Self {
        if self.count == 1 {
            return of_terms(self.low(), other.low()).into();
        }
        let (name, operands) = (format!("{name} of over 128 bits"), [self.limbs(), other.limbs()].concat());
        let symbol = |start: u32| Symbol::new(name.as_str(), start.into());
        Self::from_fn(self.width(), |start, bits| Term::apply(FunctionKind::Unknown, symbol(start), &operands, bits))
    }

    pub fn count_ones(self) -> Self {
        let first = self.low().count_ones();
        let sum = self.limbs()[1..].iter().fold(first, |sum, limb| sum + limb.count_ones().zext(LIMB_BITS));
        Self::from(sum).resize(self.width())
    }

    /// The width, for zero.
    pub fn leading_zeros(self) -> Self {
        let add_limb = |below: Term, limb: &Term| {
            limb.is_zero().select(below + i64::from(limb.width()), limb.leading_zeros().zext(LIMB_BITS))
        };
        Self::from(self.limbs()[1..].iter().fold(self.low().leading_zeros(), add_limb)).resize(self.width())
    }

    pub fn reverse_bits(self) -> Self {
        self.reversed(Term::reverse_bits)
    }

    pub fn swap_bytes(self) -> Self {
        self.reversed(Term::swap_bytes)
    }

    fn reversed(self, of_limb: fn(Term) -> Term) -> Self {
        Self::from_parts(&self.limbs().iter().rev().copied().map(of_limb).collect::<Vec<_>>(), 0, self.width())
    }
}

impl ops::Add for Integer {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        if self.count == 1 { (self.low() + other.low()).into() } else { self.add_with_carry(other, Term::bit(false)).0 }
    }
}

impl ops::Sub for Integer {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        if self.count == 1 { (self.low() - other.low()).into() } else { self.add_with_carry(!other, Term::bit(true)).0 }
    }
}

impl ops::Mul for Integer {
    type Output = Self;

    /// Long multiplication, in digits of which two fit a term.
    fn mul(self, other: Self) -> Self {
        const DIGIT_BITS: u32 = LIMB_BITS / 2;
        if self.count == 1 {
            return (self.low() * other.low()).into();
        }
        let width = self.width();
        let digit = |of: Self, start: u32| of.extract(start, DIGIT_BITS.min(width - start)).low().zext(LIMB_BITS);
        let mut product = self.like(0);
        for own in (0..width).step_by(DIGIT_BITS as usize) {
            for theirs in (0..width - own).step_by(DIGIT_BITS as usize) {
                let partial = Self::from(digit(self, own) * digit(other, theirs));
                product = product + partial.resize(width).shifted_up(own + theirs);
            }
        }
        product
    }
}

impl ops::Shl for Integer {
    type Output = Self;

    fn shl(self, amount: Self) -> Self {
        if self.count == 1 { (self.low() << amount.amount()).into() } else { self.shifted(amount, Self::shifted_up) }
    }
}

impl ops::Shr for Integer {
    type Output = Self;

    fn shr(self, amount: Self) -> Self {
        if self.count == 1 { (self.low() >> amount.amount()).into() } else { self.shifted(amount, Self::shifted_down) }
    }
}

impl ops::BitAnd for Integer {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        self.zip(other, |own, theirs| own & theirs)
    }
}

impl ops::BitOr for Integer {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.zip(other, |own, theirs| own | theirs)
    }
}

impl ops::BitXor for Integer {
    type Output = Self;

    fn bitxor(self, other: Self) -> Self {
        self.zip(other, |own, theirs| own ^ theirs)
    }
}

impl ops::Not for Integer {
    type Output = Self;

    fn not(self) -> Self {
        self.map(|limb| !limb)
    }
}

impl ops::Neg for Integer {
    type Output = Self;

    fn neg(self) -> Self {
        self.like(0) - self
    }
}
