//! The way that one state takes through a function, and its *turns*: the branch edges that it passes and does not take.

use passproof_semantics::{Stop, Turn};
use passproof_smt::{Evaluator, Term, Valuation};
use rustc_hash::FxHashMap;

use super::path::Path;
use crate::blocks::BlockIndex;

/// From one block to another.
pub(super) type Edge = (BlockIndex, BlockIndex);

/// One side, run on one state.
pub(super) struct ConcolicRun {
    pub state: Valuation,
    pub blocks: Vec<BlockIndex>,
    /// Each says too that its branch is not on poison.
    pub conditions: Vec<Term>,
    /// Those ahead of the first branch that depends on something with no model.
    pub turns: Vec<Turn>,
    pub has_ended: bool,
    /// The position of the first branch on poison, with the condition under which it is none.
    pub poisoned: Option<(usize, Term)>,
}

impl ConcolicRun {
    pub fn new(state: Valuation, path: Path) -> Self {
        let blocks = path.blocks().collect();
        let (execution, mut evaluator) = (path.execution, Evaluator::new(&state));
        let known = execution.path.iter().take_while(|&&condition| !evaluator.eval(condition).unknown).count();
        let is_poison = |(_, condition): &(usize, &Term)| evaluator.holds(condition.poison());
        let poisoned =
            execution.path.iter().enumerate().find(is_poison).map(|(at, condition)| (at, !condition.poison()));
        drop(evaluator);
        Self {
            state,
            blocks,
            poisoned,
            conditions: execution.path.into_iter().map(holds_without_poison).collect(),
            turns: execution.turns.into_iter().filter(|turn| turn.conditions_ahead <= known).collect(),
            has_ended: !matches!(execution.stop, Stop::OutOfSteps),
        }
    }

    /// The positions of its turns from visit `since` on. Of a loop, only those of trips 1, 2, 4 and so on, and of the last.
    pub fn some_turns(&self, since: usize) -> Vec<usize> {
        let mut trips: FxHashMap<Edge, Vec<usize>> = FxHashMap::default();
        for (position, turn) in self.turns.iter().enumerate() {
            if turn.visit >= since && !turn.condition.is_false() {
                trips.entry(self.edge_of(turn)).or_default().push(position);
            }
        }
        let mut positions = Vec::new();
        for all in trips.values() {
            let chosen = (1..=all.len()).filter(|trip| trip.is_power_of_two() || *trip == all.len());
            positions.extend(chosen.map(|trip| all[trip - 1]));
        }
        positions.sort_unstable();
        positions
    }

    /// The edge that the run would have taken at this turn.
    pub fn edge_of(&self, turn: &Turn) -> Edge {
        (self.blocks[turn.visit], BlockIndex::new(turn.to))
    }

    /// The last few blocks ahead of a turn. A branch among them may have decided it already.
    pub fn way_to(&self, turn: &Turn) -> &[BlockIndex] {
        &self.blocks[turn.visit.saturating_sub(5)..turn.visit]
    }
}

/// That the condition holds and is not poison.
pub(super) fn holds_without_poison(condition: Term) -> Term {
    condition.without_poison() & !condition.poison()
}
