//! The runs of one side that a node of the product follows.

use passproof_semantics::{Destination, Program};

use super::cut_points::may_leave;
use crate::blocks::{BlockIndex, FlowGraph};

/// The runs that pass through `blocks` in turn, and leave the last by any way that is not left out.
#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Route {
    pub blocks: Vec<BlockIndex>,
    left_out: Vec<BlockIndex>,
    /// The runs that leave the function from the last block are left out too.
    stays_in_function: bool,
}

impl Route {
    pub fn through(blocks: Vec<BlockIndex>) -> Self {
        Self { blocks, ..Self::default() }
    }

    pub fn leaving_out(mut self, program: &Program, is_left_out: impl Fn(BlockIndex) -> bool) -> Self {
        self.left_out.extend(self.ways_on(program).into_iter().filter(|&next| is_left_out(next)));
        self
    }

    /// Whether an exit of the last block belongs to it.
    pub fn takes(&self, program: &Program, destination: &Destination) -> bool {
        match destination {
            &Destination::Block(next) => !self.left_out.contains(&BlockIndex::new(next)),
            // No other route has a run that leaves from a block which was thought to have none.
            _ => !self.stays_in_function || !self.may_leave(program),
        }
    }

    /// Its runs in two parts: those that do not go on to `next`, if there are any, and those that do. With `enters`, the
    /// second part runs that block too. `None` if that would change nothing.
    pub fn split(&self, program: &Program, next: BlockIndex, enters: bool) -> Option<(Option<Self>, Self)> {
        let ways = self.ways_on(program);
        let has_rest = ways.len() > 1 || (!self.stays_in_function && self.may_leave(program));
        if !ways.contains(&next) || (!has_rest && !enters) {
            return None;
        }
        let rest = has_rest.then(|| self.clone().leaving_out(program, |way| way == next));
        let own = if enters {
            Self::through([&self.blocks[..], &[next]].concat())
        } else {
            Self { stays_in_function: true, ..self.clone().leaving_out(program, |way| way != next) }
        };
        Some((rest, own))
    }

    fn ways_on(&self, program: &Program) -> Vec<BlockIndex> {
        let successors = self.blocks.last().into_iter().flat_map(|&last| program.successors(last));
        successors.filter(|next| !self.left_out.contains(next)).collect()
    }

    fn may_leave(&self, program: &Program) -> bool {
        self.blocks.last().is_some_and(|&last| may_leave(program, last))
    }
}
