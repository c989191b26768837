//! What the target's table says of an instruction that has not been decoded.

use passproof_mir::Instruction;
use passproof_semantics::{Target, Trait};

/// False for an opcode with no model.
pub(crate) fn is(instruction: &Instruction, property: Trait, target: &Target) -> bool {
    target.architecture.table().row_of(instruction, target).is_some_and(|row| row.is(property))
}
