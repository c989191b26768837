//! Edits that simplify control flow.

use std::collections::HashSet;

use passproof_mir::{Block, Function, Instruction, Operand};
use passproof_semantics::{Program, Trait};

use super::Edit;

/// Has a block fall through to one of its successors, and removes what nothing reaches any more.
pub(super) fn choose_successor(program: &Program, n: usize) -> Edit {
    let graph = explicit(program);
    let edges =
        graph.blocks.iter().enumerate().flat_map(|(from, block)| successors(block).iter().map(move |&to| (from, to)));
    Edit::at(edges, n, |(from, to)| {
        let mut function = graph.clone();
        let block = &mut function.blocks[from];
        let number = block.number;
        remove_branches(block, program);
        (block.successors, block.probabilities) = (Some(vec![to]), Vec::new());
        remove_unreachable(&mut function);
        let falls_through = function.blocks.windows(2).any(|pair| pair[0].number == number && pair[1].number == to);
        (falls_through && function != graph).then_some(function)
    })
}

/// Joins a block to the next, where one only leads to the other.
pub(super) fn merge_with_next(program: &Program, n: usize) -> Edit {
    let mut function = explicit(program);
    Edit::at(1..function.blocks.len(), n, |position| {
        let number = function.blocks[position].number;
        let entrances = function.blocks.iter().filter(|block| successors(block).contains(&number)).count();
        if entrances != 1 || successors(&function.blocks[position - 1]) != [number] {
            return None;
        }
        let second = function.blocks.remove(position);
        let first = &mut function.blocks[position - 1];
        remove_branches(first, program);
        first.instructions.extend(second.instructions.into_iter().map(|instruction| match is_phi(&instruction) {
            true => Instruction::new("COPY", instruction.operands.into_iter().take(2)),
            false => instruction,
        }));
        (first.successors, first.probabilities) = (second.successors, second.probabilities);
        let merged = first.number;
        let operands = function.instructions_mut().flat_map(|instruction| &mut instruction.operands);
        operands
            .filter(|operand| **operand == Operand::Block(number))
            .for_each(|operand| *operand = Operand::Block(merged));
        Some(function)
    })
}

pub(super) fn successors(block: &Block) -> &[u32] {
    block.successors.as_deref().unwrap_or_default()
}

fn is_phi(instruction: &Instruction) -> bool {
    instruction.is_phi()
}

/// The function, with the successors that llc would infer written out.
pub(super) fn explicit(program: &Program) -> Function {
    let mut function = program.function.clone();
    for block in function.blocks.iter_mut().filter(|block| block.successors.is_none()) {
        let last_piece = program.blocks.iter().rfind(|piece| piece.source.number == block.number);
        let last = last_piece.map_or(&[][..], |piece| &piece.successors);
        block.successors = Some(last.iter().map(|&position| program.blocks[position].source.number).collect());
    }
    function
}

pub(super) fn remove_branches(block: &mut Block, program: &Program) {
    let table = program.target.table;
    let is_branch =
        |instruction: &Instruction| table.row_of(instruction, program.target).is_some_and(|row| row.is(Trait::Branch));
    while block.instructions.last().is_some_and(is_branch) {
        block.instructions.pop();
    }
}

pub(super) fn remove_unreachable(function: &mut Function) {
    let mut edges: HashSet<(u32, u32)> = HashSet::new();
    let mut reached = HashSet::from([function.blocks[0].number]);
    let mut waiting = vec![function.blocks[0].number];
    while let Some(from) = waiting.pop() {
        for &to in function.blocks.iter().filter(|block| block.number == from).flat_map(successors) {
            edges.insert((from, to));
            waiting.extend(reached.insert(to).then_some(to));
        }
    }
    function.blocks.retain(|block| reached.contains(&block.number));
    for block in &mut function.blocks {
        let to = block.number;
        for phi in block.instructions.iter_mut().filter(|instruction| is_phi(instruction)) {
            let inputs = phi.operands.split_off(1);
            let arrives =
                |input: &&[Operand]| matches!(input, [_, Operand::Block(from)] if edges.contains(&(*from, to)));
            phi.operands.extend(inputs.chunks(2).filter(arrives).flatten());
        }
    }
}
