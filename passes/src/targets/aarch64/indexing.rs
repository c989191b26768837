//! Address arithmetic moves into the access: a base update, or most of a constant index.

use passproof_mir::{Instruction, Operand, Register, RegisterFlag};
use passproof_semantics::targets::aarch64::registers::{STACK_POINTER, View, ZERO};
use passproof_semantics::targets::aarch64::{Addressing, Operation};
use passproof_semantics::{Term, number_of};

use super::block::{Access, Block};
use super::faults::{LIVE_INDEX, UPDATE_PAST_USE, WRITEBACK_OVERLAP};
use super::rules;

/// The constant that the instruction adds to `base`.
fn step(instruction: &Instruction, base: Register) -> Option<Term> {
    let [Operand::Register(to), Operand::Register(from), amount, Operand::Immediate(0)] = instruction.operands[..]
    else {
        return None;
    };
    let sign = [("ADDXri", 1), ("SUBXri", -1)].into_iter().find(|(opcode, _)| instruction.opcode == *opcode)?.1;
    let amount = number_of(&amount)?;
    if to.register != base || from.register != base {
        return None;
    }
    Some(amount * sign)
}

/// The first of `positions` that has to do with the base. Memory below the stack pointer is not the function's, so no
/// access may pass a change of it.
fn next_use(block: &Block, positions: Vec<usize>, base: Register) -> Option<usize> {
    let (storage, is_stack) = (block.storage(base), View::of(base) == Some((View::X, STACK_POINTER)));
    positions.into_iter().find(|&position| {
        let (entry, memory) = (&block.entries[position], &block.entries[position].footprint.memory);
        let is_used = if block.context.planted(UPDATE_PAST_USE) {
            entry.footprint.writes(&storage)
        } else {
            entry.touches(&storage)
        };
        is_used || (is_stack && (memory.loads || memory.stores))
    })
}

pub(super) fn fold_update(block: &mut Block, position: usize) -> Option<()> {
    let Access { transfer, base, offset, .. } = block.entries[position].access?;
    let data = block.entries[position].instruction.operands[..transfer.data_fields().len()].to_vec();
    let moves_base = data.iter().filter_map(Operand::register).any(|data| block.overlap(data.register, base.register));
    if transfer.addressing.writes_back() || (moves_base && !block.context.planted(WRITEBACK_OVERLAP)) {
        return None;
    }
    let [after, before] = [block.following(position), block.preceding(position)]
        .map(|positions| next_use(block, positions, base.register));
    let forms = [(after, Addressing::PostIndex), (after, Addressing::PreIndex), (before, Addressing::PreIndex)];
    forms.into_iter().find_map(|(update, addressing)| {
        let (update, indexed) = (update?, transfer.with_addressing(addressing));
        let step = step(&block.entries[update].instruction, base.register)?;
        let imm = rules::folded_update(indexed, offset, step, update < position).operand(block.context)?;
        let updated = base.register.defined().with(RegisterFlag::EarlyClobber).into();
        let operands = std::iter::once(updated).chain(data.iter().copied()).chain([base.into(), imm]);
        block.merge(position, update, indexed.row()?.instruction(operands));
        Some(())
    })
}

/// The constant that `MOVZ` and `MOVK` put in the low half of register `number`.
fn constant(zeroing: &Instruction, keeping: &Instruction, number: u32) -> Option<Term> {
    let half = |instruction: &Instruction, opcode: &str, first: usize, shift: i64| {
        let is_wanted = instruction.opcode == opcode && instruction.defs().next()?.register == View::W.register(number);
        let is_placed = is_wanted && instruction.operands.get(first + 1)?.immediate() == Some(shift);
        let half = number_of(instruction.operands.get(first)?)?;
        if !is_placed {
            return None;
        }
        Some((half & 0xffff) << shift)
    };
    Some(half(zeroing, "MOVZWi", 1, 0)? | half(keeping, "MOVKWi", 2, 16)?)
}

/// `MOVZ`, `MOVK` and an access at that index become an `ADD` and an access at an immediate offset.
pub(super) fn fold_far_offset(block: &mut Block, position: usize) -> Option<()> {
    let entry = &block.entries[position];
    let transfer = entry
        .transfer
        .filter(|transfer| transfer.addressing == Addressing::RegisterX && transfer.operation == Operation::Load)?;
    let [data, Operand::Register(base), Operand::Register(index), _, Operand::Immediate(0), ..] =
        entry.instruction.operands[..]
    else {
        return None;
    };
    let (_, index_number) =
        View::of(index.register).filter(|&(_, number)| number != ZERO && index.register != base.register)?;
    let keeping = next_use(block, block.preceding(position), index.register).filter(|&keeping| keeping > 0)?;
    let offset = constant(&block.entries[keeping - 1].instruction, &block.entries[keeping].instruction, index_number)?;
    let direct = transfer.with_addressing(Addressing::Scaled);
    let [high, low] = rules::far_offset(direct, offset).map(|part| part.operand(block.context));
    if !index.is(RegisterFlag::Killed) && !block.context.planted(LIVE_INDEX) {
        return None;
    }
    let sum = Instruction::new("ADDXri", [index.register.defined().into(), base.into(), high?, 12.into()]);
    let mut access = direct.row()?.instruction([data, index.into(), low?].into_iter().chain(entry.implicit_operands()));
    access.memory.clone_from(&entry.instruction.memory);
    block.replace(position, access);
    block.replace(keeping, sum);
    block.entries[keeping..position].rotate_left(1);
    block.entries.remove(keeping - 1);
    Some(())
}
