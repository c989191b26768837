//! Two neighbouring accesses become a pair, or one wider store of zero.

use std::ops::Range;

use passproof_mir::{Instruction, Register, RegisterFlag, RegisterOperand};
use passproof_semantics::Term;
use passproof_semantics::targets::aarch64::registers::{View, ZERO};
use passproof_semantics::targets::aarch64::{Addressing, Element, Operation, Transfer};

use super::block::{Access, Block};
use super::faults::{FIRST_ZERO_OFFSET, PROGRAM_ORDER_PAIR, SAME_REGISTER_PAIR, WRITEBACK_OVERLAP};
use super::rules;

/// The later accesses of the same kind, from the same value of the same base.
fn partners(block: &Block, position: usize, first: Access) -> Vec<(usize, Access)> {
    let base = first.base.register;
    let is_partner = |second: &Access| {
        let (one, two) = (first.transfer, second.transfer);
        (one.operation, one.element, base) == (two.operation, two.element, second.base.register)
    };
    if first.transfer.operation == Operation::Load && block.overlap(first.data.register, base) {
        return Vec::new();
    }
    let steady = block
        .following(position)
        .into_iter()
        .take_while(|&later| later == position + 1 || !block.is_written(base, later - 1..later));
    steady.filter_map(|later| Some((later, block.offset_access(later).filter(is_partner)?))).collect()
}

/// Whether the first is the lower one, and their offsets in ascending order.
fn by_address(block: &Block, first: Access, second: Access) -> (bool, [Term; 2]) {
    let ascends = block.context.holds(first.offset.sle(second.offset));
    (ascends, if ascends { [first.offset, second.offset] } else { [second.offset, first.offset] })
}

/// Where the two can meet, and the position that is then vacated.
fn meeting(block: &Block, first: usize, second: usize) -> Option<(usize, usize)> {
    [(first, second), (second, first)].into_iter().find(|&(_, moved)| block.can_pass(moved, first + 1..second))
}

pub(super) fn widen_zero_stores(block: &mut Block, position: usize) -> Option<()> {
    let stores_zero = |access: &Access| {
        access.transfer.operation == Operation::Store && View::of(access.data.register) == Some((View::W, ZERO))
    };
    let first = block
        .offset_access(position)
        .filter(|access| stores_zero(access) && !block.context.target.has("strict-align"))?;
    let element = Element::general(2 * first.transfer.element.bytes)?;
    partners(block, position, first).into_iter().filter(|(_, second)| stores_zero(second)).find_map(
        |(later, second)| {
            let (_, [low, high]) = by_address(block, first, second);
            let start = if block.context.planted(FIRST_ZERO_OFFSET) { first.offset } else { low };
            let (row, imm) = [Addressing::Scaled, Addressing::Unscaled].into_iter().find_map(|addressing| {
                let wide = Transfer { element, addressing, ..first.transfer };
                wide.row().zip(rules::merged(wide, start, start + (high - low)).operand(block.context))
            })?;
            let (kept, removed) = meeting(block, position, later)?;
            block.merge(
                kept,
                removed,
                row.instruction([element.view.register(ZERO).used().into(), first.base.into(), imm]),
            );
            Some(())
        },
    )
}

pub(super) fn pair(block: &mut Block, position: usize) -> Option<()> {
    let first = block.plain_access(position).filter(|access| access.transfer.operation != Operation::Tag)?;
    let attempt = match first.transfer.addressing {
        Addressing::Scaled | Addressing::Unscaled => pair_at_offset,
        Addressing::PreIndex => pair_pre_indexed,
        _ => return None,
    };
    partners(block, position, first).into_iter().find_map(|second| attempt(block, (position, first), second))
}

fn loads_one_register(block: &Block, first: Access, second: Access) -> bool {
    let is_same =
        first.transfer.operation == Operation::Load && block.overlap(first.data.register, second.data.register);
    is_same && !block.context.planted(SAME_REGISTER_PAIR)
}

fn pair_pre_indexed(
    block: &mut Block,
    (position, first): (usize, Access),
    (later, second): (usize, Access),
) -> Option<()> {
    let pair = Transfer { is_pair: true, ..first.transfer };
    let (row, imm) =
        pair.row().zip(rules::pre_indexed_pair(pair, first.offset, second.offset).operand(block.context))?;
    let moves_base =
        block.overlap(second.data.register, first.base.register) && !block.context.planted(WRITEBACK_OVERLAP);
    if moves_base || loads_one_register(block, first, second) || !block.can_pass(later, position + 1..later) {
        return None;
    }
    let updated = block.entries[position].instruction.operands[0];
    block.merge(
        position,
        later,
        row.instruction([updated, first.data.into(), second.data.into(), first.base.into(), imm]),
    );
    Some(())
}

fn pair_at_offset(
    block: &mut Block,
    (position, first): (usize, Access),
    (later, second): (usize, Access),
) -> Option<()> {
    let pair = Transfer { is_pair: true, addressing: Addressing::Scaled, ..first.transfer };
    let (ascends, [low, high]) = by_address(block, first, second);
    let (row, imm) = pair.row().zip(rules::merged(pair, low, high).operand(block.context))?;
    let places = |block: &Block| {
        let first = block.offset_access(position).filter(|&first| !loads_one_register(block, first, second))?;
        Some((first, meeting(block, position, later)?))
    };
    let (first, (kept, removed)) = places(block).or_else(|| with_renaming(block, position, later, places))?;
    let in_order = ascends || block.context.planted(PROGRAM_ORDER_PAIR);
    let [rt, rt2] = if in_order { [first.data, second.data] } else { [second.data, first.data] };
    block.merge(kept, removed, row.instruction([rt.into(), rt2.into(), first.base.into(), imm]));
    Some(())
}

/// Gives the value that the access at `position` moves a spare register, if that lets `attempt` succeed.
fn with_renaming<R>(
    block: &mut Block,
    position: usize,
    later: usize,
    attempt: impl Fn(&Block) -> Option<R>,
) -> Option<R> {
    let (view, old) = View::of(block.entries[position].access?.data.register)?;
    let slot = block.spare.iter().position(|spare| spare.0 == view.widest())?;
    let life = life(block, position, later, view.widest().register(old))?;
    let originals: Vec<Instruction> =
        block.entries[life.start..=life.end].iter().map(|entry| entry.instruction.clone()).collect();
    let renamed = life.start..=life.end;
    let renamed: Option<Vec<Instruction>> = renamed
        .zip(&originals)
        .map(|(at, instruction)| {
            // The first instruction reads the value before this one, and the last writes the one after.
            let holds_value = |operand: &RegisterOperand| at != if operand.is_def() { life.end } else { life.start };
            rename(block, instruction, (view.widest(), old), block.spare[slot].1, holds_value)
        })
        .collect();
    (life.start..).zip(renamed?).for_each(|(at, instruction)| block.replace(at, instruction));
    let result = attempt(block);
    match result {
        Some(_) => _ = block.spare.remove(slot),
        None => (life.start..).zip(originals).for_each(|(at, instruction)| block.replace(at, instruction)),
    }
    result
}

/// From the write that gives `register` the value moved at `position`, to the next one, which is no later than `later`.
fn life(block: &Block, position: usize, later: usize, register: Register) -> Option<Range<usize>> {
    let writes = |&at: &usize| block.is_written(register, at..at + 1);
    let start = std::iter::once(position).chain(block.preceding(position)).find(writes)?;
    Some(start..(position + 1..=later).find(writes)?)
}

/// `None` if one of the operands is not free to change: it is implicit, tied, or part of a list.
fn rename(
    block: &Block,
    instruction: &Instruction,
    (whole, old): (View, u32),
    new: u32,
    holds_value: impl Fn(&RegisterOperand) -> bool,
) -> Option<Instruction> {
    let target = block.context.target;
    let row = target.table.row_of(instruction, target)?;
    let is_tied = row.opcode == "KILL" || row.fields.iter().any(|field| field.tied_to.is_some());
    let mut renamed = instruction.clone();
    for operand in renamed.registers_mut() {
        if !block.overlap(operand.register, whole.register(old)) {
            continue;
        }
        if is_tied || operand.is(RegisterFlag::Implicit) {
            return None;
        }
        if holds_value(operand) {
            if !operand.is(RegisterFlag::Renamable) {
                return None;
            }
            operand.register = View::of(operand.register)?.0.register(new);
        }
    }
    Some(renamed)
}
