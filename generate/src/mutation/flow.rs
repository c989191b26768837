//! Edits of the flow graph and of the order of blocks.

use passproof_mir::{Block, Flag, Function, Instruction, Operand};
use passproof_semantics::{Op, Program, Site, Trait};

use super::{Parent, place};
use crate::Choices;

/// Whether any path is as good as another. It is not where lanes diverge, where a block's address is taken or a hardware
/// loop counts, or where only some blocks have a frame.
fn is_plain(program: &Program) -> bool {
    let function = program.function;
    let is_special = |op: &Op| {
        let names_block = op.instruction.operands.iter().any(|operand| matches!(operand, Operand::Block(_)));
        let masks_lanes = program
            .target
            .architecture
            .gpu()
            .is_some_and(|gpu| op.defs().any(|(_, storage)| storage.overlaps(gpu.mask(program.target))));
        masks_lanes || (names_block && op.opcode() != "PHI" && !op.is(Trait::Branch))
    };
    let sets_up = |block: &Block| block.instructions.iter().any(|each| each.flags.has(Flag::FrameSetup));
    function.jump_tables.is_empty()
        && function.key("savePoint").is_none()
        && function.blocks.len() == program.blocks.len()
        && !function.blocks.iter().any(|block| block.is_landing_pad)
        && !function.blocks[1..].iter().any(sets_up)
        && !program.ops.iter().any(is_special)
}

/// Writes down the successors that llc would infer, as they depend on the order and the ends of the blocks.
fn list_successors(program: &Program, function: &mut Function) {
    for (block, decoded) in function.blocks.iter_mut().zip(&program.blocks) {
        let numbers = decoded.successors.iter().map(|&next| program.blocks[next].source.number);
        block.successors.get_or_insert_with(|| numbers.collect());
    }
}

/// Each branch to a block, with the position of that operand.
fn branches(program: &Program) -> Vec<(Site, usize)> {
    if !is_plain(program) {
        return Vec::new();
    }
    let target = |op: &Op| op.instruction.operands.iter().position(|operand| matches!(operand, Operand::Block(_)));
    let all = program.ops.iter().enumerate().filter(|(_, op)| op.is(Trait::Branch));
    all.filter_map(|(site, op)| Some((site, target(op)?))).collect()
}

fn phis(block: &mut Block) -> impl Iterator<Item = &mut Instruction> {
    block.instructions.iter_mut().filter(|instruction| instruction.opcode == "PHI")
}

/// Of a conditional branch and the jump that follows it.
pub(super) fn swap_targets(parent: &Parent, function: &mut Function, choices: &mut Choices) -> Option<()> {
    let program = &parent.program;
    let all = branches(program);
    let pairs = all.windows(2).filter(|pair| program.block_of(pair[0].0) == program.block_of(pair[1].0));
    let pair = choices.try_pick(&pairs.collect::<Vec<_>>())?;
    list_successors(program, function);
    for (&(site, operand), &(other, others)) in pair.iter().zip(pair.iter().rev()) {
        let (code, position) = place(function, site)?;
        code[position].operands[operand] = program.ops[other].instruction.operands[others];
    }
    Some(())
}

/// Leads a branch to another block, whose PHIs then take what they take on some other edge.
pub(super) fn retarget(parent: &Parent, function: &mut Function, choices: &mut Choices) -> Option<()> {
    let program = &parent.program;
    let all = branches(program);
    let (site, operand) = choices.try_pick(&all)?;
    list_successors(program, function);
    let (from, old) = (program.block_of(site), program.ops[site].instruction.operands[operand]);
    let source = &function.blocks[from];
    let (own_number, successors) = (source.number, source.successors.clone()?);
    let edges = all
        .iter()
        .filter(|&&(other, at)| program.block_of(other) == from && program.ops[other].instruction.operands[at] == old);
    let falls_there = function.blocks.get(from + 1).is_some_and(|next| Operand::Block(next.number) == old)
        && !program.ops[program.blocks[from].sites.end - 1].is(Trait::Barrier);
    let new_number = function.blocks.get(1 + choices.below(function.blocks.len()))?.number;
    let has_epilogue = source.instructions.iter().any(|each| each.flags.has(Flag::FrameDestroy));
    if edges.count() > 1 || falls_there || has_epilogue || successors.contains(&new_number) {
        return None;
    }
    let (code, position) = place(function, site)?;
    code[position].operands[operand] = Operand::Block(new_number);
    let moved = |number: u32| if Operand::Block(number) == old { new_number } else { number };
    function.blocks[from].successors = Some(successors.into_iter().map(moved).collect());
    for block in &mut function.blocks {
        let (is_old, is_new) = (Operand::Block(block.number) == old, block.number == new_number);
        for phi in phis(block) {
            if is_old {
                let label = phi.operands.iter().position(|operand| *operand == Operand::Block(own_number))?;
                phi.operands.drain(label - 1..=label);
            } else if is_new {
                let input = phi.operands[1 + 2 * choices.below(phi.operands.len() / 2)];
                phi.operands.extend([input, Operand::Block(own_number)]);
            }
        }
    }
    Some(())
}

/// Ends a block ahead of an instruction, so that it falls through to a new one.
pub(super) fn split_block(parent: &Parent, function: &mut Function, choices: &mut Choices) -> Option<()> {
    let program = &parent.program;
    let site = parent.site(choices).filter(|_| is_plain(program))?;
    let from = program.block_of(site);
    let ahead = &program.ops[program.blocks[from].sites.start..site];
    // A call sequence, an IT block and the parts of a frame stay in one block.
    let is_in_call = ahead.iter().filter(|op| op.opcode().contains("ADJCALLSTACK")).count() % 2 == 1;
    let is_framed = |each: &Instruction| each.flags.has(Flag::FrameSetup) || each.flags.has(Flag::FrameDestroy);
    if is_in_call || function.blocks[from].instructions.iter().any(|each| is_framed(each) || each.opcode == "t2IT") {
        return None;
    }
    list_successors(program, function);
    let (old, number) = (function.blocks[from].number, function.blocks.iter().map(|block| block.number).max()? + 1);
    for operand in function.blocks.iter_mut().flat_map(phis).flat_map(|phi| &mut phi.operands) {
        if *operand == Operand::Block(old) {
            *operand = Operand::Block(number);
        }
    }
    let head = &mut function.blocks[from];
    let tail = Block {
        number,
        successors: head.successors.replace(vec![number]),
        probabilities: std::mem::take(&mut head.probabilities),
        instructions: head.instructions.split_off(ahead.len()),
        ..Block::default()
    };
    function.blocks.insert(from + 1, tail);
    Some(())
}

/// Of a block that nothing falls into or out of, to another such place.
pub(super) fn move_block(parent: &Parent, function: &mut Function, choices: &mut Choices) -> Option<()> {
    let program = &parent.program;
    let is_closed = |&block: &usize| {
        program.ops[program.blocks[block].sites.clone()].last().is_some_and(|op| op.is(Trait::Barrier))
    };
    let closed: Vec<usize> = (0..program.blocks.len()).filter(is_closed).collect();
    let (moved, behind) = (choices.try_pick(&closed)?, choices.try_pick(&closed)?);
    if !is_plain(program) || moved == 0 || moved == behind || !closed.contains(&(moved - 1)) {
        return None;
    }
    list_successors(program, function);
    let block = function.blocks.remove(moved);
    function.blocks.insert(behind + usize::from(behind < moved), block);
    Some(())
}
