//! A step of the base moves into the access, as its writeback.

use passproof_mir::Register;
use passproof_semantics::targets::arm::{Data, Shape};

use super::block::{Block, REACH};
use super::faults::{STEP_PAST_USE, UNSIGNED_STEP, WRITEBACK_OVERLAP};
use super::rules::{self, number};

/// The first of `positions` that has to do with the base, if the way there is clear.
fn next_use(block: &Block, access: usize, base: Register, positions: impl Iterator<Item = usize>) -> Option<usize> {
    let (storage, flags) = (block.storage(base), block.storage(Register::physical("cpsr")));
    // Memory below the stack pointer is not the function's, so nothing may pass a change of it.
    let reach = if base == Register::physical("sp") { 1 } else { REACH };
    let is_clear = |&position: &usize| {
        let entry = &block.entries[position];
        !entry.footprint.is_barrier && (block.entries[access].condition.is_none() || !entry.footprint.writes(&flags))
    };
    positions.take(reach).take_while(is_clear).find(|&position| {
        let entry = &block.entries[position];
        match base {
            // In SSA form the old value stays, so other uses do not matter.
            Register::Virtual(_) => entry.step.is_some_and(|step| step.source.register == base),
            _ => {
                entry.footprint.writes(&storage)
                    || (entry.footprint.reads(&storage) && !block.context.planted(STEP_PAST_USE))
            }
        }
    })
}

pub(super) fn fold_step(block: &mut Block, position: usize) -> Option<()> {
    let access = block.entries[position].access.as_ref()?;
    let (base, flags) = (access.base.register, Register::physical("cpsr"));
    let is_physical = matches!(base, Register::Physical(_));
    let moves_base = is_physical && access.registers.iter().any(|it| it.register == base);
    if moves_base && !block.context.planted(WRITEBACK_OVERLAP) {
        return None;
    }
    let after = next_use(block, position, base, position + 1..block.entries.len());
    let before = if is_physical { next_use(block, position, base, (0..position).rev()) } else { None };
    let (other, new) = [after, before].into_iter().flatten().find_map(|other| {
        let step = block.entries[other]
            .step
            .filter(|step| step.source == access.base && block.share_condition(position, other))?;
        let is_in_place = if is_physical { step.result == base } else { matches!(step.result, Register::Virtual(_)) };
        if !is_in_place || (step.sets_flags && !block.is_dead(flags, other + 1, &[])) {
            return None;
        }
        let bytes = if block.context.planted(UNSIGNED_STEP) { step.bytes.abs() } else { step.bytes };
        let goal = rules::with_step(access.offset, number(access.bytes()), bytes, other < position);
        // A floating-point register has no writeback of its own, but it may be a list of one.
        let is_float = matches!(access.transfer.data, Data::Float(4 | 8));
        let accepts = |shape: Shape| match (shape, access.transfer.shape) {
            (Shape::List(_), Shape::One) => is_float && is_physical,
            (Shape::List(_), Shape::List(_)) => true,
            (shape, own) => shape == own,
        };
        let mut candidates = access.instructions(block.context, accepts, goal, Some(step.result));
        Some((other, candidates.find(|instruction| block.is_legal(instruction))?))
    })?;
    block.replace(&[position, other], position, vec![new]);
    Some(())
}
