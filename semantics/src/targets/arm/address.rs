//! The addressing modes: what a load or store adds to its base register.

use passproof_smt::{Mode, Term, scope};

use super::registers::{GPR, LOW, PLAIN};
use super::shifter::Shift;
use crate::{Field, Machine, Op, Range};

/// How the operands `Rm` and `offset` state the offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Offset {
    None,
    /// A signed number of bytes.
    Bytes(Range),
    /// An unsigned number, `bits` wide, of units of `scale` bytes.
    Scaled {
        bits: u32,
        scale: i64,
    },
    /// A low register.
    Register,
    /// A register shifted left by up to 3.
    ScaledRegister,
    /// Mode 2 with `$noreg`: 12 bits of bytes, then a bit that asks to subtract.
    Mode2Immediate,
    /// Mode 2 with a register: 12 bits for the amount of its shift, a bit that asks to subtract, then the shift's code.
    Mode2Register,
    /// A register or else 8 bits of bytes, then a bit that asks to subtract.
    Mode3,
    /// 8 bits of units of `scale` bytes, then a bit that asks to subtract.
    Mode5 {
        scale: i64,
    },
}

/// Computes on a signed 32-bit constant.
pub(super) fn fold(value: i64, compute: impl FnOnce(Term) -> Term) -> i64 {
    scope(Mode::Raw, || compute(Term::signed(value, 32)).as_constant().map_or(0, |result| (result as i32).into()))
}

/// A magnitude of `bits` bits, below a bit that negates it.
fn sign_and_magnitude(field: Term, bits: u32, magnitude: Option<Term>) -> Term {
    let magnitude = magnitude.unwrap_or_else(|| field.truncate(bits).zext(32));
    field.bit_at(bits).select(-magnitude, magnitude)
}

impl Offset {
    /// The bits above those that modes 2 and 3 use repeat the opcode's indexing.
    pub(super) fn fields(self) -> Vec<Field> {
        match self {
            Self::None => vec![],
            Self::Bytes(range) => vec![Field::immediate("offset", range)],
            Self::Scaled { bits, .. } => vec![Field::unsigned("offset", bits)],
            Self::Register => vec![Field::register("Rm", LOW)],
            Self::ScaledRegister => vec![Field::register("Rm", PLAIN), Field::unsigned("offset", 2)],
            Self::Mode2Immediate | Self::Mode2Register => {
                vec![Field::register("Rm", GPR), Field::unsigned("offset", 18)]
            }
            Self::Mode3 => vec![Field::register("Rm", GPR), Field::unsigned("offset", 11)],
            Self::Mode5 { .. } => vec![Field::unsigned("offset", 9)],
        }
    }

    /// The offsets, in bytes, that the mode can state without a register.
    pub fn reach(self) -> Option<Range> {
        match self {
            Self::None => Some(Range::between(0, 0)),
            Self::Bytes(range) => Some(range),
            Self::Scaled { bits, scale } => Some(Range::unsigned(bits).scaled(scale)),
            Self::Mode2Immediate => Some(Range::between(-4095, 4095)),
            Self::Mode3 => Some(Range::between(-255, 255)),
            Self::Mode5 { scale } => Some(Range::between(-255, 255).scaled(scale)),
            Self::Register | Self::ScaledRegister | Self::Mode2Register => None,
        }
    }

    /// The `offset` operand for a 32-bit number of bytes within [`Self::reach`].
    pub fn encode(self, bytes: Term) -> Term {
        let signed = |scale: i64, bits: i64| bytes.abs().udiv(scale) | bytes.sign().zext(32) << bits;
        match self {
            Self::Scaled { scale, .. } => bytes.udiv(scale),
            Self::Mode2Immediate => signed(1, 12),
            Self::Mode3 => signed(1, 8),
            Self::Mode5 { scale } => signed(scale, 8),
            _ => bytes,
        }
    }

    /// As [`Self::encode`], for a number.
    pub fn operand(self, bytes: i64) -> i64 {
        fold(bytes, |bytes| self.encode(bytes))
    }

    /// The number of bytes that a 32-bit `offset` operand states, where there is no register.
    pub fn decode(self, field: Term) -> Term {
        match self {
            Self::Scaled { scale, .. } => field * scale,
            Self::Mode2Immediate => sign_and_magnitude(field, 12, None),
            Self::Mode3 => sign_and_magnitude(field, 8, None),
            Self::Mode5 { scale } => sign_and_magnitude(field, 8, None) * scale,
            _ => field,
        }
    }

    pub(super) fn value(self, m: &mut Machine) -> Term {
        match self {
            Self::None => Term::zero(32),
            Self::Register => m.get("Rm"),
            Self::ScaledRegister => m.get("Rm") << m.get_as("offset", 32),
            Self::Mode2Register => {
                let (field, index) = (m.immediate("offset"), m.get("Rm"));
                let shift = Shift::from_code(field >> 13 & 7);
                let shifted = shift.apply(m, index, shift.distance(field & 0xfff));
                sign_and_magnitude(Term::signed(field, 32), 12, Some(shifted))
            }
            Self::Mode3 if m.op().has("Rm") => sign_and_magnitude(m.get_as("offset", 32), 8, Some(m.get("Rm"))),
            _ => self.decode(m.get_as("offset", 32)),
        }
    }

    /// What the ranges of the fields cannot say.
    pub(super) fn is_encodable(self, op: &Op) -> bool {
        let field = op.immediate("offset").unwrap_or_default();
        match self {
            Self::Mode2Immediate => !op.has("Rm"),
            Self::Mode2Register => {
                let (code, amount) = (field >> 13 & 7, field & 0xfff);
                let fits =
                    if code == 0 { amount == 0 } else { Shift::from_code(code).index_amounts().contains(amount) };
                op.has("Rm") && code <= Shift::Rrx as i64 && fits
            }
            Self::Mode3 => !op.has("Rm") || field & 0xff == 0,
            _ => true,
        }
    }
}
