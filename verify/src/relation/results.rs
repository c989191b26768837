//! Hand-written MIR may return a virtual register, as in `S_ENDPGM 0, implicit %7`. An allocator then chooses where
//! the result is.

use passproof_mir::{Function, Instruction, Operand, RegisterFlag, RegisterOperand};
use passproof_semantics::{Program, Storage, Target, Trait};

use crate::opcodes::is;

/// `before`, with each such result copied to the register that `after` has for it. `None` if there is none.
pub(super) fn placed_as_in(before: &Function, after: &Function, target: &Target) -> Option<Function> {
    let is_return = |instruction: &Instruction| is(instruction, Trait::Return, target);
    let has_virtual = |it: &Instruction| it.uses().any(|used| used.register.as_virtual().is_some());
    let mut last = before.blocks.iter().filter_map(|block| block.instructions.last());
    if before.blocks.len() != after.blocks.len() || !last.any(|it| has_virtual(it) && is_return(it)) {
        return None;
    }
    let program = Program::decode(before, target).ok()?;
    let (mut placed, mut has_changed) = (before.clone(), false);
    for ((block, allocated), decoded) in placed.blocks.iter_mut().zip(&after.blocks).zip(&program.blocks) {
        let goes_on = !decoded.successors.is_empty();
        let (Some(own), Some(theirs)) = (block.instructions.last_mut(), allocated.instructions.last()) else {
            continue;
        };
        // Behind a conditional return, the copy would overwrite a register that is still in use.
        if !is_return(own) || goes_on || own.opcode != theirs.opcode {
            continue;
        }
        let copies = place_results(own, theirs, before, target)?;
        has_changed |= !copies.is_empty();
        let end = block.instructions.len() - 1;
        block.instructions.splice(end..end, copies);
    }
    has_changed.then_some(placed)
}

/// Gives `own` the physical registers of `theirs`, and returns the copies to those. `None` if one of them would
/// overwrite another result, or is of another size.
fn place_results(
    own: &mut Instruction,
    theirs: &Instruction,
    before: &Function,
    target: &Target,
) -> Option<Vec<Instruction>> {
    let storage = |operand: &RegisterOperand| target.register(operand.register.as_physical()?);
    let fixed = target.architecture.abi(target, before).fixed().cloned();
    let mut taken: Vec<Storage> = own.uses().filter_map(storage).chain(fixed).collect();
    let mut copies = Vec::new();
    for (operand, assigned) in own.operands.iter_mut().zip(&theirs.operands) {
        let (Operand::Register(result), Operand::Register(assigned)) = (operand, assigned) else { continue };
        let is_result = result.is(RegisterFlag::Implicit) && !result.is_def() && !result.is(RegisterFlag::Undef);
        let (true, Some(_), Some(register)) = (is_result, result.register.as_virtual(), storage(assigned)) else {
            continue;
        };
        let holds_nothing = register.places().iter().any(|place| place.slot.is_zero());
        if holds_nothing || width_of(result, before, target) != Some(register.bits()) {
            return None;
        }
        let source = RegisterOperand { subregister: result.subregister, ..result.register.used() };
        let copy = Instruction::new("COPY", [assigned.register.defined().into(), source.into()]);
        *result = assigned.register.used().implicit();
        result.flags.set(RegisterFlag::Renamable, assigned.is(RegisterFlag::Renamable));
        if !copies.contains(&copy) {
            if taken.iter().any(|other| other.overlaps(&register)) {
                return None;
            }
            taken.push(register);
            copies.push(copy);
        }
    }
    Some(copies)
}

fn width_of(operand: &RegisterOperand, function: &Function, target: &Target) -> Option<u32> {
    match operand.subregister {
        Some(index) => Some(target.architecture.subregister(&index)?.1),
        None => Some(target.architecture.class(target, function.classes.get(&operand.register.as_virtual()?)?)?.bits),
    }
}
