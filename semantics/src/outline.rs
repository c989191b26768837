//! A row's fields in two bytes each, so that matching an instruction or finding a field reads little memory.

use passproof_mir::{Instruction, Operand, Register};
use smallvec::SmallVec;

use crate::{Field, FieldKind};

/// A set of the sorts below.
type Sorts = u8;

const DEF: Sorts = 1;
const USE: Sorts = 2;
const NUMBER: Sorts = 4;
const SYMBOL: Sorts = 8;
const BLOCK: Sorts = 16;
const OTHER: Sorts = 32;
/// What follows the explicit operands.
const EXTRA: Sorts = 0;

pub(crate) struct Outline {
    /// What each field takes, and the digest of its name.
    fields: SmallVec<[(Sorts, u8); 24]>,
    ends_in_list: bool,
}

fn sort_of(operand: &Operand) -> Sorts {
    match operand {
        Operand::RegisterMask(_) => EXTRA,
        Operand::Register(_) if operand.is_implicit() => EXTRA,
        Operand::Register(register) if register.is_def() => DEF,
        Operand::Register(register) if register.register == Register::None => DEF | USE,
        Operand::Register(_) => USE,
        Operand::Immediate(_) => NUMBER,
        Operand::Symbol(_) => SYMBOL,
        Operand::Block(_) => BLOCK,
        Operand::SubregisterIndex(_) | Operand::Other(_) => OTHER,
    }
}

fn sorts_taken_by(kind: FieldKind) -> Sorts {
    match kind {
        FieldKind::Def(_) => DEF,
        FieldKind::Use(_) => USE | SYMBOL,
        FieldKind::Source(_) => USE | NUMBER | SYMBOL,
        FieldKind::Immediate(_) => NUMBER | SYMBOL,
        FieldKind::Block => BLOCK,
        FieldKind::Any | FieldKind::List => Sorts::MAX,
    }
}

#[inline]
fn digest(name: &str) -> u8 {
    name.bytes().fold(0, |digest: u8, byte| digest.rotate_left(3) ^ byte)
}

pub(crate) fn explicit_operands(instruction: &Instruction) -> &[Operand] {
    let operands: &[Operand] = &instruction.operands;
    &operands[..operands.iter().take_while(|operand| sort_of(operand) != EXTRA).count()]
}

impl Outline {
    pub fn of(fields: &[Field]) -> Self {
        Self {
            fields: fields.iter().map(|field| (sorts_taken_by(field.kind), digest(field.name))).collect(),
            ends_in_list: fields.last().is_some_and(|field| matches!(field.kind, FieldKind::List)),
        }
    }

    pub fn fits(&self, operands: &[Operand]) -> bool {
        let Some((own, rest)) = operands.split_at_checked(self.fields.len() - usize::from(self.ends_in_list)) else {
            return false;
        };
        own.iter().zip(&self.fields).all(|(operand, (sorts, _))| sort_of(operand) & sorts != 0)
            && (self.ends_in_list || rest.first().is_none_or(|next| sort_of(next) == EXTRA))
    }

    /// The positions of the fields that may have this name.
    #[inline]
    pub fn candidates(&self, name: &str) -> impl Iterator<Item = usize> {
        let wanted = digest(name);
        self.fields.iter().enumerate().filter(move |(_, (_, own))| *own == wanted).map(|(position, _)| position)
    }
}
