//! What the target's table says of an instruction that has not been decoded.

use passproof_mir::Instruction;
use passproof_semantics::{Target, Trait};

/// False for an opcode with no model.
pub(crate) fn is(instruction: &Instruction, property: Trait, target: &Target) -> bool {
    target.table.row_of(instruction, target).is_some_and(|row| row.is(property))
}

/// Whether it is a tail call whose callee takes another amount of stack arguments than the function does.
pub(crate) fn moves_stack_for_tail_call(instruction: &Instruction, target: &Target) -> bool {
    let row = target.table.row_of(instruction, target);
    let adjustment = instruction.operands.get(row.and_then(|row| row.position("adjustment")).unwrap_or(1));
    instruction.opcode.starts_with("TCRETURN") && adjustment.and_then(|it| it.immediate()).unwrap_or(0) != 0
}
