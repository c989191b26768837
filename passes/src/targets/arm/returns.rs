//! A return takes its address from where the epilogue has it, without a detour through `lr`.

use passproof_mir::{Instruction, Operand, Register};

use super::block::Block;

/// The position of an unconditional return through `lr` that follows the instruction at `position`.
fn return_after(block: &Block, position: usize) -> Option<usize> {
    let (entry, next) = (&block.entries[position], block.entries.get(position + 1)?);
    let is_return = ["BX_RET", "tBX_RET", "MOVPCLR"].contains(&next.instruction.opcode.as_str());
    let returns_lr = next.instruction.uses().any(|used| used.register == Register::physical("lr"));
    (is_return && !returns_lr && entry.condition.is_none() && next.condition.is_none()).then_some(position + 1)
}

/// Before Armv5T a load of `pc` cannot change to the caller's instruction set.
pub(super) fn fold_into_pop(block: &mut Block, position: usize) -> Option<()> {
    let leaving = return_after(block, position)?;
    if !block.context.target.has("v5t") {
        return None;
    }
    let pop = &block.entries[position].instruction;
    let opcodes = [("LDMIA_UPD", "LDMIA_RET"), ("t2LDMIA_UPD", "t2LDMIA_RET")];
    let (_, opcode) = opcodes.into_iter().find(|(plain, _)| pop.opcode == *plain)?;
    let mut operands: Vec<Operand> = pop.operands.iter().copied().filter(|operand| !operand.is_implicit()).collect();
    let is_lr = |operand: &&mut Operand| operand.register().is_some_and(|it| it.register == Register::physical("lr"));
    *operands.last_mut().filter(is_lr)? = Register::physical("pc").defined().into();
    block.replace(&[position, leaving], position, vec![Instruction::new(opcode, operands)]);
    Some(())
}

/// `mov lr, rN` and `bx lr` become `bx rN`.
pub(super) fn skip_link_register(block: &mut Block, position: usize) -> Option<()> {
    let leaving = return_after(block, position)?;
    let copy = &block.entries[position].instruction;
    let op = block
        .decode(copy)
        .filter(|op| op.opcode() == "tMOVr" && op.register("Rd") == Some(Register::physical("lr")))?;
    let operands = [*op.operand("Rm")?].into_iter().chain(block.entries[leaving].instruction.operands.iter().copied());
    let jump = Instruction::new("tBX", operands);
    block.replace(&[position, leaving], position, vec![jump]);
    Some(())
}
