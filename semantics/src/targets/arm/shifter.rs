//! The second operand of a data-processing instruction: an immediate, or a register through the barrel shifter.

use passproof_smt::Term;

use super::encoding::{Encoding, word};
use crate::targets::nzcv::Nzcv;
use crate::{Class, Field, Machine, Op, Range, Row};

/// The values are LLVM's codes. Its code 0 means no shift.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shift {
    Asr = 1,
    Lsl = 2,
    Lsr = 3,
    Ror = 4,
    /// Right by one bit, through the carry flag.
    Rrx = 5,
}

impl Shift {
    pub const ALL: [Self; 5] = [Self::Asr, Self::Lsl, Self::Lsr, Self::Ror, Self::Rrx];

    pub fn from_code(code: i64) -> Self {
        Self::ALL.into_iter().find(|&shift| shift as i64 == code).unwrap_or(Self::Lsl)
    }

    /// The amounts that an immediate can state. A right shift by 32 is written as 32 or as 0.
    pub fn amounts(self) -> Range {
        match self {
            Self::Lsl => Range::between(0, 31),
            Self::Asr | Self::Lsr => Range::between(0, 32),
            Self::Ror => Range::between(1, 31),
            Self::Rrx => Range::between(0, 0),
        }
    }

    /// Those that an index can take. LLVM's encoder lets 32 spill into the bit that says to add.
    pub fn index_amounts(self) -> Range {
        Range { max: self.amounts().max.min(31), ..self.amounts() }
    }

    /// The `shift` operand of a shifted register.
    pub fn encode(self, amount: i64) -> i64 {
        amount << 3 | self as i64
    }

    pub(super) fn distance(self, immediate: i64) -> Term {
        let is_whole_word = immediate == 0 && matches!(self, Self::Asr | Self::Lsr);
        Term::signed(if is_whole_word { 32 } else { immediate }, 32)
    }

    pub(super) fn apply(self, m: &mut Machine, value: Term, amount: Term) -> Term {
        match self {
            Self::Lsl => value << amount,
            Self::Lsr => value >> amount,
            Self::Asr => value.ashr(amount),
            Self::Ror => value.rotate_right(amount & 31),
            Self::Rrx => Nzcv::read_carry(m).concat(value.extract(1, 31)),
        }
    }

    /// The last bit shifted out, or `None` where C plainly stays as it is.
    fn carry(self, m: &mut Machine, value: Term, amount: Term) -> Option<Term> {
        let last = match self {
            Self::Rrx => return Some(value.bit_at(0)),
            Self::Lsl => (value << (amount - 1)).sign(),
            Self::Lsr => (value >> (amount - 1)).bit_at(0),
            Self::Asr => value.ashr(amount - 1).bit_at(0),
            Self::Ror => value.rotate_right(amount & 31).sign(),
        };
        match amount.as_constant() {
            Some(amount) => (amount != 0).then_some(last),
            None => Some(amount.is_zero().select(Nzcv::read_carry(m), last)),
        }
    }
}

/// Whether Thumb-2 encodes the value as a byte repeated in a pattern, which leaves the carry flag alone.
fn is_repeated_byte(value: u32) -> bool {
    let (low, second) = (value & 0xff, value & 0xff00);
    [low * 0x0001_0001, second * 0x0001_0001, low * 0x0101_0101].contains(&value)
}

/// Whether a data-processing instruction of this encoding can hold the 32-bit value.
pub fn is_modified_immediate(encoding: Encoding, value: i64) -> bool {
    let value = value as u32;
    if encoding == Encoding::Arm {
        return (0..16).any(|half| value.rotate_left(2 * half) < 256);
    }
    value == 0 || value >> value.trailing_zeros() < 256 || is_repeated_byte(value)
}

#[derive(Clone, Copy)]
pub(super) enum Operand2 {
    /// A byte, rotated or repeated.
    Modified(Encoding),
    Unsigned(u32),
    /// An unsigned number of words.
    Words(u32),
    /// What a pseudo-instruction builds in several steps.
    Word,
    Zero,
    Register,
    /// `Rm, <shift> #amount`.
    Shifted,
    /// `Rm, <shift> Rs`.
    ShiftedByRegister,
    /// `Rm, #amount`, where the opcode names the shift.
    ByImmediate(Shift),
    /// `Rm, Rs`, where the opcode names the shift.
    ByRegister(Shift),
    ByOne(Shift),
}

impl Operand2 {
    pub fn fields(self, class: Class) -> Vec<Field> {
        let (rm, rs) = (Field::register("Rm", class), Field::register("Rs", class));
        match self {
            Self::Modified(_) => vec![word("modified")],
            Self::Unsigned(bits) | Self::Words(bits) => vec![Field::unsigned("imm", bits)],
            Self::Word => vec![word("imm")],
            Self::Zero => vec![],
            Self::Register | Self::ByOne(_) => vec![rm],
            Self::Shifted => vec![rm, Field::unsigned("shift", 9)],
            Self::ShiftedByRegister => vec![rm, rs, Field::immediate("kind", Range::between(1, 4))],
            Self::ByImmediate(shift) => vec![rm, Field::immediate("amount", shift.amounts())],
            Self::ByRegister(_) => vec![rm, rs],
        }
    }

    /// Adds the rules that a range cannot state.
    pub fn constrain(self, row: Row) -> Row {
        match self {
            // Frame layout rewrites the offset from a stack object.
            Self::Modified(encoding) => row.rule("modified-immediate", move |op, _| {
                let is_on_stack = op.has("Rn") && op.register("Rn").is_none();
                is_on_stack || op.immediate("modified").is_none_or(|value| is_modified_immediate(encoding, value))
            }),
            Self::Shifted => row.rule("shift-amount", |op: &Op, _| {
                // LLVM's encoder has no case for the code that means no shift: that is the plain register form.
                let is_encoded = |it: i64, shift: Shift| shift as i64 == it & 7 && shift.amounts().contains(it >> 3);
                op.immediate("shift").is_some_and(|it| Shift::ALL.into_iter().any(|shift| is_encoded(it, shift)))
            }),
            _ => row,
        }
    }

    pub fn value(self, m: &mut Machine) -> Term {
        match self {
            Self::Modified(_) => m.get_as("modified", 32),
            Self::Unsigned(_) | Self::Word => m.get_as("imm", 32),
            Self::Words(_) => m.get_as("imm", 32) << 2,
            Self::Zero => Term::zero(32),
            _ => {
                let value = m.get("Rm");
                self.shift(m).map_or(value, |(shift, amount)| shift.apply(m, value, amount))
            }
        }
    }

    /// What a logical instruction that sets the flags makes of C, or `None` if it stays.
    pub fn carry(self, m: &mut Machine) -> Option<Term> {
        if let Self::Modified(encoding) = self {
            let value = m.immediate("modified") as u32;
            let is_rotated = value > 255 && (encoding == Encoding::Arm || !is_repeated_byte(value));
            return is_rotated.then(|| Term::bit(value >> 31 == 1));
        }
        let (shift, amount) = self.shift(m)?;
        let value = m.get("Rm");
        shift.carry(m, value, amount)
    }

    fn shift(self, m: &mut Machine) -> Option<(Shift, Term)> {
        let by_immediate = |shift: Shift, amount: i64| (shift, shift.distance(amount));
        Some(match self {
            Self::Shifted => {
                let code = m.immediate("shift");
                by_immediate(Shift::from_code(code & 7), code >> 3)
            }
            Self::ShiftedByRegister => (Shift::from_code(m.immediate("kind")), m.get("Rs") & 0xff),
            Self::ByImmediate(shift) => by_immediate(shift, m.immediate("amount")),
            Self::ByRegister(shift) => (shift, m.get("Rs") & 0xff),
            Self::ByOne(shift) => by_immediate(shift, 1),
            _ => return None,
        })
    }
}
