//! Finds where two functions with different flow graphs are in step, by running both from each such point.
//!
//! A pass that moves, merges, copies or predicates blocks keeps the work and the conditions of each path. So two
//! routes are in step if they have done as much and branched alike, and otherwise the one that is behind goes on. A block
//! may so be paired with several. This is guesswork: bad advice only loses a proof.

mod likeness;
mod probe;

use passproof_semantics::{Destination, Exit, Site};
use passproof_smt::{DEFAULT_LIMIT, Evaluator, Term, Valuation, hurried, proves_within};
use rustc_hash::{FxHashMap, FxHashSet};

use super::decider::SAMPLES;
use super::product::Advice;
use super::route::Route;
use crate::blocks::BlockIndex;
use crate::repair::can_meet;
use crate::sides::{Programs, SideId, Sides};
use crate::states;
pub(super) use likeness::Likeness;
use probe::Probe;

/// Limits on asking the solver whether two exits can be taken together.
const MOST_QUESTIONS: usize = 600;
/// One that reaches the solver's limit counts as this many.
const TIMEOUT_COST: usize = 100;
const LARGEST_QUESTION: usize = 400;

pub(super) struct Guide<'g> {
    programs: Programs<'g>,
    likeness: &'g Likeness,
    samples: Vec<Valuation>,
    questions: usize,
    /// Routes that begin alike have the same conditions.
    answers: FxHashMap<Term, Option<bool>>,
}

fn block_of(exit: &Exit) -> Option<BlockIndex> {
    match exit.destination {
        Destination::Block(next) => Some(BlockIndex::new(next)),
        _ => None,
    }
}

fn is_conditional(exit: &Exit) -> bool {
    !exit.condition.without_poison().is_true()
}

impl<'g> Guide<'g> {
    pub fn new(programs: Programs<'g>, likeness: &'g Likeness) -> Self {
        let samples = (0..SAMPLES).map(|seed| states::sample(programs.before.target, seed as u64)).collect();
        Self { programs, likeness, samples, questions: 0, answers: FxHashMap::default() }
    }

    /// `None` if a block cannot be run.
    pub fn advise(&mut self, routes: &Sides<Route>) -> Option<Advice> {
        let before = Probe::run(self.programs.before, &routes.before, Term::bit(true), &FxHashSet::<Site>::default())?;
        let after = Probe::run(self.programs.after, &routes.after, before.taken, &self.likeness.changed.after)?;
        let probes = Sides::new(before, after);
        log::trace!(
            "routes {:?} and {:?}, after {} questions",
            routes.before.blocks,
            routes.after.blocks,
            self.questions
        );
        if self.questions > MOST_QUESTIONS {
            return None;
        }

        let mut cut_points = Vec::new();
        for exits in self.possible_pairs(&probes) {
            let next = exits.map(block_of);
            let side = match (next.before, next.after) {
                (None, None) => continue,
                (None, Some(_)) => SideId::After,
                (Some(_), None) => SideId::Before,
                (Some(before), Some(after)) => match self.behind(&probes, exits, Sides::new(before, after)) {
                    Some(side) => side,
                    None => {
                        if !cut_points.contains(&Sides::new(before, after)) {
                            cut_points.push(Sides::new(before, after));
                        }
                        continue;
                    }
                },
            };
            // What a predicated instruction of *after* does shows only once the branch of *before* is settled.
            let has_other_ways = probes.before.exits.iter().any(|other| block_of(other) != next.before);
            if let (Some(next), true) = (next.before, has_other_ways && probes.after.has_open_guard) {
                return Some(Advice::Separate { side: SideId::Before, next, enters: false });
            }
            return Some(Advice::Separate { side, next: next[side]?, enters: true });
        }
        Some(Advice::Compare(cut_points))
    }

    /// The side that must go on before the two can be compared at these blocks, if any.
    fn behind(&self, probes: &Sides<Probe>, exits: Sides<&Exit>, next: Sides<BlockIndex>) -> Option<SideId> {
        let lesser = |count: Sides<usize>| if count.before <= count.after { SideId::Before } else { SideId::After };
        let effects = probes.as_ref().map(|probe| probe.effects);
        if effects.before != effects.after {
            return Some(lesser(effects));
        }
        let only_jumps = Sides::from_fn(|side| self.likeness.only_jumps(self.programs[side], next[side]));
        if only_jumps.before != only_jumps.after {
            return Some(if only_jumps.before { SideId::Before } else { SideId::After });
        }
        let work = probes.as_ref().map(|probe| probe.work);
        let branch_alike = is_conditional(exits.before)
            && exits.before.condition.without_poison() == exits.after.condition.without_poison();
        let decisions = Sides::from_fn(|side| probes[side].decisions + usize::from(is_conditional(exits[side])));
        let is_level =
            work.before == work.after && (decisions.before == decisions.after || probes.after.has_settled_guard);
        if branch_alike || is_level || self.likeness.begin_alike(self.programs, next) {
            return None;
        }
        // One side has yet to come to the branch of the other, unless it has done that work in another way.
        for side in SideId::BOTH {
            let has_replaced = self.likeness.has_changes(self.programs[side], side, &probes[side].blocks);
            let is_ahead = work[side] > work[side.other()];
            if !is_conditional(exits[side]) && is_conditional(exits[side.other()]) && !(has_replaced && is_ahead) {
                return Some(side);
            }
        }
        Some(lesser(if work.before == work.after { decisions } else { work }))
    }

    /// The pairs of exits that one run may take.
    fn possible_pairs<'p>(&mut self, probes: &'p Sides<Probe>) -> Vec<Sides<&'p Exit>> {
        let taken = probes.after.taken;
        let mut pairs = Vec::new();
        for before in &probes.before.exits {
            let condition = before.condition.without_poison();
            let is_same = |after: &&Exit| after.condition.without_poison() == condition;
            let candidates: Vec<&Exit> = match probes.after.exits.iter().find(is_same) {
                Some(same) => vec![same],
                None => {
                    self.alike_exit(probes, before).map_or_else(|| probes.after.exits.iter().collect(), |it| vec![it])
                }
            };
            let is_doubtful = candidates.len() > 1;
            for after in candidates {
                let all = taken & condition & after.condition.without_poison();
                let is_plain = !is_doubtful && (all == condition || all == after.condition.without_poison());
                if !all.is_false() && (is_plain || all.is_true() || !self.is_impossible(all)) {
                    pairs.push(Sides::new(before, after));
                }
            }
        }
        pairs
    }

    /// Where the sides branch to like blocks, one for one, the conditions may differ only in the names of registers.
    fn alike_exit<'p>(&self, probes: &'p Sides<Probe>, before: &Exit) -> Option<&'p Exit> {
        let partner = |before: &Exit| {
            let is_alike = |after: &&Exit| {
                let next = block_of(before).zip(block_of(after));
                next.is_some_and(|(before, after)| self.likeness.begin_alike(self.programs, Sides::new(before, after)))
            };
            let mut alike = probes.after.exits.iter().filter(is_alike);
            alike.next().filter(|first| alike.all(|other| block_of(other) == block_of(first)))
        };
        let is_one_for_one = probes.before.exits.len() == probes.after.exits.len()
            && probes.before.exits.iter().all(|exit| partner(exit).is_some());
        if is_one_for_one { partner(before) } else { None }
    }

    fn is_impossible(&mut self, condition: Term) -> bool {
        if self.questions > MOST_QUESTIONS || self.samples.iter().any(|state| Evaluator::new(state).holds(condition)) {
            return false;
        }
        let ask = || match can_meet(&self.samples[0], &[condition]) {
            true => Some(false),
            false => hurried(|| proves_within(&[], !condition, DEFAULT_LIMIT / 2, LARGEST_QUESTION)),
        };
        let answer = *self.answers.entry(condition).or_insert_with(ask);
        self.questions += if answer.is_none() { TIMEOUT_COST } else { 1 };
        answer == Some(true)
    }
}
