//! How far each block is from where a search wants to go.

use std::collections::VecDeque;

use passproof_semantics::{Program, Trait};

/// For each block, the fewest edges from it to a goal.
pub(super) type Distances = Vec<Option<usize>>;

pub(super) fn distances_to_end(program: &Program) -> Distances {
    let is_end = |&block: &usize| {
        let block = &program.blocks[block];
        block.successors.is_empty() || program.ops[block.sites.clone()].iter().any(|op| op.is(Trait::Return))
    };
    distances(program, (0..program.blocks.len()).filter(is_end))
}

pub(super) fn distances(program: &Program, goals: impl IntoIterator<Item = usize>) -> Distances {
    let mut distances = vec![None; program.blocks.len()];
    let mut pending: VecDeque<_> = goals.into_iter().map(|goal| (goal, 0)).collect();
    while let Some((block, distance)) = pending.pop_front() {
        if distances[block].is_none() {
            distances[block] = Some(distance);
            pending.extend(program.graph.predecessors[block].iter().map(|&earlier| (earlier, distance + 1)));
        }
    }
    distances
}
