//! The condition flags and condition codes that 32-bit ARM and AArch64 share.

use std::sync::LazyLock;

use passproof_smt::{Float, Term};

use crate::{Machine, Slot, Storage};

/// The condition code that always holds.
pub(crate) const ALWAYS: i64 = 14;

/// A slot for each flag, so that an instruction which keeps a flag leaves its term alone.
static FLAGS: LazyLock<Storage> = LazyLock::new(|| {
    ["flag_v", "flag_c", "flag_z", "flag_n"].map(|name| Slot::physical(name, 1).whole()).into_iter().collect()
});

#[derive(Clone, Copy)]
pub(crate) struct Nzcv {
    pub negative: Term,
    pub zero: Term,
    pub carry: Term,
    pub overflow: Term,
}

impl Nzcv {
    /// Four bits, from V up to N.
    pub fn storage() -> &'static Storage {
        &FLAGS
    }

    /// One by one, so that a flag is not poison because another is.
    pub fn read(m: &mut Machine) -> Self {
        let [overflow, carry, zero, negative] = std::array::from_fn(|flag| m.read(&FLAGS.places()[flag].into()));
        Self { negative, zero, carry, overflow }
    }

    pub fn write(self, m: &mut Machine) {
        m.write(&FLAGS, self.bits());
    }

    /// Reads no other flag.
    pub fn read_carry(m: &mut Machine) -> Term {
        m.read(&FLAGS.places()[1].into())
    }

    /// N and Z describe `result`. V stays, and so does C unless there is a `carry`.
    pub fn write_logical(m: &mut Machine, result: Term, carry: Option<Term>) {
        for (&place, value) in FLAGS.places().iter().zip([None, carry, Some(result.is_zero()), Some(result.sign())]) {
            value.into_iter().for_each(|value| m.write(&place.into(), value));
        }
    }

    pub fn from_bits(bits: Term) -> Self {
        Self { negative: bits.bit_at(3), zero: bits.bit_at(2), carry: bits.bit_at(1), overflow: bits.bit_at(0) }
    }

    pub fn bits(self) -> Term {
        Term::from_parts(&[self.overflow, self.carry, self.zero, self.negative])
    }

    /// N and Z describe `result`.
    pub fn of(result: Term, carry: Term, overflow: Term) -> Self {
        Self { negative: result.sign(), zero: result.is_zero(), carry, overflow }
    }

    /// As a floating-point comparison sets them.
    pub fn of_floats(a: Float, b: Float) -> Self {
        let is_less = a.is_less_than(b);
        Self { negative: is_less, zero: a.equals(b), carry: !is_less, overflow: a.is_unordered_with(b) }
    }

    /// Codes come in pairs, the odd one being the even one's opposite, except that the last two both hold.
    pub fn satisfy(self, code: i64) -> Term {
        let Self { negative, zero, carry, overflow } = self;
        let even = match code >> 1 {
            0 => zero,                              // EQ, NE
            1 => carry,                             // HS, LO
            2 => negative,                          // MI, PL
            3 => overflow,                          // VS, VC
            4 => carry & !zero,                     // HI, LS
            5 => negative.equals(overflow),         // GE, LT
            6 => negative.equals(overflow) & !zero, // GT, LE
            _ => return Term::bit(true),            // AL, NV
        };
        if code & 1 == 1 { !even } else { even }
    }
}

/// Whether the current flags satisfy a condition code. A code that always holds reads no flag.
pub(crate) fn condition(m: &mut Machine, code: i64) -> Term {
    if code >= ALWAYS { Term::bit(true) } else { Nzcv::read(m).satisfy(code) }
}

pub(crate) fn add(a: Term, b: Term) -> (Term, Nzcv) {
    let sum = a + b;
    (sum, Nzcv::of(sum, a.carry(b), a.add_overflows(b)))
}

/// C is set when nothing is borrowed.
pub(crate) fn subtract(a: Term, b: Term) -> (Term, Nzcv) {
    let difference = a - b;
    (difference, Nzcv::of(difference, a.uge(b), a.sub_overflows(b)))
}

pub(crate) fn add_with_carry(a: Term, b: Term, carry: Term) -> (Term, Nzcv) {
    let (sum, carry, overflow) = a.add_with_carry(b, carry);
    (sum, Nzcv::of(sum, carry, overflow))
}

/// A clear `carry` borrows one.
pub(crate) fn subtract_with_carry(a: Term, b: Term, carry: Term) -> (Term, Nzcv) {
    add_with_carry(a, !b, carry)
}
