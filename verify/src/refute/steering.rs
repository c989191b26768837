//! Drives *before* to the blocks that the pass has changed, which chance seldom reaches behind many branches.
//!
//! This is concolic testing. Of all the branches that the runs so far have taken, the one that comes nearest to the
//! block is turned the other way, again and again. A run that has passed a changed block is then led to an end, and
//! compared with *after*. Where the two have different terms, the state is changed until they have different values.

use std::rc::Rc;

use passproof_semantics::{DecodeError, Program, Trace, Turn};
use passproof_smt::{Term, Valuation};
use rand::RngCore;
use rustc_hash::{FxHashMap, FxHashSet};

use super::changes::changed_blocks;
use super::concolic_run::{ConcolicRun, Edge, holds_without_poison};
use super::distances::{Distances, distances, distances_to_end};
use super::path::Path;
use super::search::{Search, Witness};
use crate::blocks::{BlockIndex, BlockMap};
use crate::pair::{Pair, block_name};
use crate::repair::Repairer;
use crate::sides::{SideId, Sides};
use crate::states;

/// The instructions that a path may run beyond one walk through the function.
pub(super) const LONG_PATH: usize = 4_000;
/// The work that a function gets for each of its instructions: instructions run, and operations evaluated.
const STEPS_AN_INSTRUCTION: usize = 1_500;
const EVALUATED_AN_INSTRUCTION: u64 = 60_000;
/// A longer function gets no more.
const MOST_INSTRUCTIONS: usize = 1_500;
const MOST_IF_THRIFTY: usize = 30;
/// Under masks and through flat addresses, an instruction of a long function builds about this many times the terms.
const COST_ON_GPU: usize = 20;
const SHORT_ON_GPU: usize = 200;
/// How often the search begins anew, as the way to a block may be barred by an early choice.
const ROUNDS: usize = 12;
/// For one block in one round.
const MOST_TURNS: usize = 120;
const MOST_TRIPS: usize = 20;
/// How many turns are kept for one edge.
const TURNS_AN_EDGE: usize = 8;
/// The changed blocks nearest to where the proof failed are left in several ways.
const SUSPECTS: usize = 3;
const PATHS_A_SUSPECT: usize = 12;
/// How many of the differences between the terms of two paths are pursued.
const MOST_DIFFERENCES: usize = 4;
const MOST_POISONS_MENDED: usize = 8;

struct Steering<'s> {
    search: &'s mut Search,
    pair: &'s Pair<'s>,
    repairer: Repairer,
    steps_left: usize,
    to_end: Sides<Distances>,
    /// By edge of *before*, the runs that could have taken it, each with the position of that turn.
    untaken: FxHashMap<Edge, Vec<(Rc<ConcolicRun>, usize)>>,
    /// The edges that have been taken in this round.
    taken: FxHashSet<Edge>,
    /// The first run of this round to enter each block.
    first_runs: FxHashMap<BlockIndex, Rc<ConcolicRun>>,
    /// The blocks on a path of this round that has been compared to its end.
    compared: FxHashSet<BlockIndex>,
}

impl Search {
    pub(super) fn steer(&mut self, pair: &Pair) -> Result<Option<Witness>, DecodeError> {
        let program = &pair.before;
        let to_gap = distances(program, self.gap_block);
        let mut blocks = changed_blocks(pair);
        let nearness = |&block: &BlockIndex| {
            let from_gap = self.gap_block.and_then(|gap| distances(program, [block])[gap]);
            to_gap[block].into_iter().chain(from_gap).min().unwrap_or(usize::MAX)
        };
        blocks.sort_by_cached_key(nearness);
        let size = program.ops.len().min(self.thrift.limit(MOST_INSTRUCTIONS, MOST_IF_THRIFTY));
        let cost = if pair.before.target.architecture.gpu().is_some() && program.ops.len() > SHORT_ON_GPU {
            COST_ON_GPU
        } else {
            1
        };
        let mut steering = Steering {
            search: self,
            pair,
            repairer: Repairer::new(size as u64 * EVALUATED_AN_INSTRUCTION / cost as u64),
            steps_left: size * STEPS_AN_INSTRUCTION / cost,
            to_end: Sides::programs(pair).map(distances_to_end),
            untaken: FxHashMap::default(),
            taken: FxHashSet::default(),
            first_runs: FxHashMap::default(),
            compared: FxHashSet::default(),
        };
        for _ in 0..ROUNDS.min(program.blocks.len()) {
            if let Some(witness) = steering.round(&blocks)? {
                return Ok(Some(witness));
            }
        }
        Ok(None)
    }
}

impl Steering<'_> {
    fn is_spent(&self) -> bool {
        self.steps_left == 0 || self.repairer.is_spent()
    }

    /// `blocks` are the changed ones, the most suspect first.
    fn round(&mut self, blocks: &[BlockIndex]) -> Result<Option<Witness>, DecodeError> {
        let state = states::aligned(self.pair.before.target, self.search.random.next_u64());
        self.repairer.pinned = state.variables.keys().copied().collect();
        (self.untaken, self.taken, self.first_runs, self.compared) = Default::default();
        self.explore(state)?;
        for (rank, &block) in blocks.iter().enumerate() {
            if self.is_spent() || (rank >= SUSPECTS && self.compared.contains(&block)) {
                continue;
            }
            let Some(run) = self.reach(block)? else {
                log::trace!("{} was not reached", block_name(&self.pair.before, block));
                continue;
            };
            if let Some(witness) =
                self.compare_paths_from(run, block, if rank < SUSPECTS { PATHS_A_SUSPECT } else { 1 })?
            {
                return Ok(Some(witness));
            }
        }
        Ok(None)
    }

    fn run(&mut self, side: SideId, state: Valuation) -> Result<ConcolicRun, DecodeError> {
        let program = Sides::programs(self.pair)[side];
        let limit = self.pair.before.ops.len() + LONG_PATH;
        let path = Path::follow(program, side, &state, &self.search.spaces, Trace::default(), limit)?;
        let run = ConcolicRun::new(state, path);
        self.spend(program, &run.blocks);
        Ok(run)
    }

    fn spend(&mut self, program: &Program, blocks: &[BlockIndex]) {
        let steps = blocks.iter().map(|&block| program[block].sites.len() + 1).sum();
        self.steps_left = self.steps_left.saturating_sub(steps);
    }

    /// Runs *before*, and notes where it has been and where else it could have gone.
    fn explore(&mut self, state: Valuation) -> Result<Rc<ConcolicRun>, DecodeError> {
        let run = Rc::new(self.run(SideId::Before, state)?);
        self.taken.extend(run.blocks.windows(2).map(|edge| (edge[0], edge[1])));
        for &block in &run.blocks {
            self.first_runs.entry(block).or_insert_with(|| run.clone());
        }
        for position in run.some_turns(0) {
            let turn = &run.turns[position];
            let turns = self.untaken.entry(run.edge_of(turn)).or_default();
            let is_repeat = |(other, at): &(Rc<ConcolicRun>, usize)| {
                other.turns[*at].condition == turn.condition && other.way_to(&other.turns[*at]) == run.way_to(turn)
            };
            if turns.len() < TURNS_AN_EDGE && !turns.iter().any(is_repeat) {
                turns.push((run.clone(), position));
            }
        }
        Ok(run)
    }

    /// A state that follows `run` up to a turn, takes it, and keeps the conditions `also`.
    fn take(&mut self, run: &ConcolicRun, turn: &Turn, also: &[Term], may_solve: bool) -> Option<Valuation> {
        let wanted = [also, &run.conditions[..turn.conditions_ahead], &[holds_without_poison(turn.condition)]].concat();
        if turn.condition.is_false() {
            None
        } else if may_solve {
            self.repairer.repair_or_solve(&run.state, &wanted)
        } else {
            self.repairer.repair(&run.state, &wanted)
        }
    }

    /// Takes the new edge that comes nearest to the block. With none left, it takes an old one from another path.
    fn reach(&mut self, block: BlockIndex) -> Result<Option<Rc<ConcolicRun>>, DecodeError> {
        let to_block = distances(&self.pair.before, [block]);
        for _ in 0..MOST_TURNS {
            if self.first_runs.contains_key(&block) || self.is_spent() {
                break;
            }
            let open = self.untaken.iter().filter(|(_, turns)| !turns.is_empty());
            let rank = |edge: &Edge| Some((self.taken.contains(edge), to_block[edge.1]?, *edge));
            let Some((is_old, _, edge)) = open.filter_map(|(edge, _)| rank(edge)).min() else { break };
            let turns = self.untaken.entry(edge).or_default();
            let (run, position) = turns.remove(0);
            let may_solve = turns.is_empty() && !is_old;
            if let Some(state) = self.take(&run, &run.turns[position], &[], may_solve) {
                let run = self.explore(state)?;
                self.stay_in_loop(run, edge, block)?;
            }
        }
        Ok(self.first_runs.get(&block).cloned())
    }

    /// A loop that leaves at the first bad element has to take the same edge on every trip.
    fn stay_in_loop(&mut self, mut run: Rc<ConcolicRun>, edge: Edge, goal: BlockIndex) -> Result<(), DecodeError> {
        for _ in 0..MOST_TRIPS {
            if self.first_runs.contains_key(&goal) || !run.has_ended {
                break;
            }
            let last = run.blocks.iter().rposition(|&block| block == edge.0);
            let is_missed = |turn: &&Turn| Some(turn.visit) == last && run.edge_of(turn) == edge;
            let Some(turn) = run.turns.iter().find(is_missed) else { break };
            let Some(state) = self.take(&run, turn, &[], false) else { break };
            if self.is_spent() {
                break;
            }
            run = self.explore(state)?;
        }
        Ok(())
    }

    /// Leads a run out of its loops, and leaves its first `since` visits to blocks as they are.
    fn finish(
        &mut self,
        side: SideId,
        mut run: Rc<ConcolicRun>,
        mut since: usize,
        also: &[Term],
    ) -> Result<Rc<ConcolicRun>, DecodeError> {
        while !run.has_ended && !self.is_spent() {
            let to_end = &self.to_end[side];
            let is_shortcut = |turn: &&Turn| match (to_end[BlockIndex::new(turn.to)], run.blocks.get(turn.visit + 1)) {
                (Some(distance), Some(&next)) => to_end[next].is_none_or(|own| distance < own),
                _ => false,
            };
            let mut visits = BlockMap::filled(Sides::programs(self.pair)[side], 0);
            for &block in &run.blocks {
                visits[block] += 1;
            }
            // The way out of an inner loop may be longer than one through an outer loop's header.
            let may_leave = |turn: &&Turn| {
                let (from, to) = run.edge_of(turn);
                visits[from] > 1 && visits[to] == 0 && to_end[to].is_some()
            };
            let all: Vec<&Turn> = run.some_turns(since).into_iter().map(|at| &run.turns[at]).collect();
            let (mut turns, others): (Vec<&Turn>, Vec<&Turn>) = all.into_iter().partition(is_shortcut);
            turns.extend(others.into_iter().filter(may_leave));
            let taken = turns.into_iter().find_map(|turn| Some((turn.visit, self.take(&run, turn, also, false)?)));
            let Some((visit, state)) = taken else { break };
            since = visit + 1;
            run = if side == SideId::Before { self.explore(state)? } else { Rc::new(self.run(side, state)?) };
        }
        Ok(run)
    }

    /// Compares the sides on several ways on from a block, since a wrong value may show only on some of them.
    fn compare_paths_from(
        &mut self,
        run: Rc<ConcolicRun>,
        block: BlockIndex,
        ways: usize,
    ) -> Result<Option<Witness>, DecodeError> {
        let since = run.blocks.iter().position(|&each| each == block).unwrap_or(0);
        let (mut states, mut seen) = (vec![(run.state.clone(), since)], FxHashSet::default());
        let mut diverged = FxHashSet::default();
        let mut turns: Vec<(Rc<ConcolicRun>, usize)> = Vec::new();
        for way in 0..ways + MOST_DIFFERENCES {
            while states.is_empty()
                && way < ways
                && let Some((run, position)) = turns.pop()
            {
                let turn = &run.turns[position];
                states.extend(self.take(&run, turn, &[], false).map(|state| (state, turn.visit + 1)));
            }
            let Some((state, fixed)) = states.pop() else { break };
            if self.is_spent() {
                break;
            }
            let runs = self.finish_both(state, fixed)?;
            if let Some(witness) = self.compare(&runs)? {
                return Ok(Some(witness));
            }
            let go_alike = runs.before.blocks == runs.after.blocks;
            let sides = if go_alike { &[SideId::Before][..] } else { &SideId::BOTH };
            for &side in sides {
                let run = &runs[side];
                let is_new = |&at: &usize| seen.insert((side, go_alike, run.edge_of(&run.turns[at])));
                // The nearest turn is the likeliest to matter, and is taken first.
                let new: Vec<usize> = run.some_turns(since).into_iter().filter(is_new).take(MOST_DIFFERENCES).collect();
                turns.extend(new.into_iter().rev().map(|position| (run.clone(), position)));
            }
            states.extend(self.diverge(&runs, &mut diverged));
        }
        Ok(None)
    }

    fn compare(
        &mut self,
        Sides { before: run, after }: &Sides<Rc<ConcolicRun>>,
    ) -> Result<Option<Witness>, DecodeError> {
        let index = self.search.add_path_pair(self.pair, &run.state, LONG_PATH)?;
        self.spend(&self.pair.before, &run.blocks.repeat(3));
        log::trace!("{} checks on a path through {:?}", self.search.path_pairs[index].checks.len(), run.blocks);
        if run.has_ended && after.has_ended && run.poisoned.is_none() {
            self.compared.extend(&run.blocks);
        }
        if let Some(state) = self.search.search_data(self.pair, &mut self.repairer, index, &run.state) {
            return Ok(Some((state, index)));
        }
        self.search.path_pairs.pop();
        Ok(None)
    }

    /// States in which the sides go different ways at a branch whose terms differ, each with the visit after that branch.
    /// `tried` has the blocks in which that has been done.
    fn diverge(
        &mut self,
        Sides { before, after }: &Sides<Rc<ConcolicRun>>,
        tried: &mut FxHashSet<BlockIndex>,
    ) -> Vec<(Valuation, usize)> {
        let shared = before.blocks.iter().zip(&after.blocks).take_while(|(one, other)| one == other).count();
        let mut states = Vec::new();
        for (one, other) in before.turns.iter().zip(&after.turns).take_while(|(turn, _)| turn.visit + 1 < shared) {
            if one.condition == other.condition
                || states.len() >= MOST_DIFFERENCES
                || tried.contains(&before.blocks[one.visit])
            {
                continue;
            }
            let ahead = &before.conditions[..one.conditions_ahead];
            let count = states.len();
            for (turns, stays) in [(one, other), (other, one)] {
                let wanted =
                    [ahead, &[holds_without_poison(turns.condition), holds_without_poison(!stays.condition)]].concat();
                states
                    .extend(self.repairer.repair_or_solve(&before.state, &wanted).map(|state| (state, one.visit + 1)));
            }
            if states.len() > count {
                tried.insert(before.blocks[one.visit]);
            }
        }
        states
    }

    /// Random numbers overflow where the program says that nothing does.
    fn without_poison(&mut self, mut run: Rc<ConcolicRun>) -> Result<Rc<ConcolicRun>, DecodeError> {
        for _ in 0..MOST_POISONS_MENDED {
            let Some((position, is_not_poison)) = run.poisoned else { break };
            let wanted = [&run.conditions[..position], &[is_not_poison]].concat();
            let Some(state) = self.repairer.repair(&run.state, &wanted) else { break };
            run = self.explore(state)?;
        }
        Ok(run)
    }

    /// Leads both sides to an end, and leaves their first `fixed` visits to blocks as they are.
    fn finish_both(&mut self, state: Valuation, fixed: usize) -> Result<Sides<Rc<ConcolicRun>>, DecodeError> {
        let before = self.explore(state)?;
        let before = self.without_poison(before)?;
        let mut runs = Sides::new(before.clone(), Rc::new(self.run(SideId::After, before.state.clone())?));
        for side in [SideId::Before, SideId::After, SideId::Before] {
            let other = side.other();
            if runs[side].has_ended {
                continue;
            }
            let next = runs[other].turns.iter().find(|turn| turn.visit >= fixed);
            let kept = next.map_or(runs[other].conditions.len(), |turn| turn.conditions_ahead);
            runs[side] = self.finish(side, runs[side].clone(), fixed, &runs[other].conditions[..kept])?;
            runs[other] = Rc::new(self.run(other, runs[side].state.clone())?);
        }
        Ok(runs)
    }
}
