//! How far each block is from where a search wants to go.

use std::collections::VecDeque;

use passproof_semantics::{Program, Trait};

use crate::blocks::{BlockIndex, BlockMap, FlowGraph};

/// For each block, the fewest edges from it to a goal.
pub(super) type Distances = BlockMap<Option<usize>>;

pub(super) fn distances_to_end(program: &Program) -> Distances {
    let is_end = |&block: &BlockIndex| {
        program[block].successors.is_empty() || program.ops_in(block).iter().any(|op| op.is(Trait::Return))
    };
    distances(program, program.layout().filter(is_end))
}

pub(super) fn distances(program: &Program, goals: impl IntoIterator<Item = BlockIndex>) -> Distances {
    let mut distances = BlockMap::filled(program, None);
    let mut pending: VecDeque<_> = goals.into_iter().map(|goal| (goal, 0)).collect();
    while let Some((block, distance)) = pending.pop_front() {
        if distances[block].is_none() {
            distances[block] = Some(distance);
            pending.extend(program.predecessors(block).map(|earlier| (earlier, distance + 1)));
        }
    }
    distances
}
