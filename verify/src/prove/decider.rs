//! Decides obligations: by their normal form, then on sample states, and only then with the solver.
//!
//! A sample can only say no. A yes comes from the simplifier, the path condition or the solver.

use std::time::Instant;

use passproof_smt::{
    Answer, DEFAULT_LIMIT, Evaluator, Symbol, Term, Valuation, hurried, proves_by_cases, proves_within, solve,
    solver_load,
};
use rustc_hash::FxHashMap;

use super::path_condition::PathCondition;
use crate::repair::can_meet;
use crate::span::Span;
use crate::states::nudge;
use crate::thrift::Thrift;

pub(super) const SAMPLES: usize = 4;
/// How many of the latest branch conditions the solver is told.
const NEAREST_BRANCHES: usize = 6;
const BRANCHES_FOR_TRIPS: usize = 24;
/// A question costs its size, and this much more. One that fails or reaches the limit costs far more.
const QUESTION_COST: u64 = 20;
const REFUTED_FACTOR: u64 = 4;
const TIMEOUT_COST: u64 = 12_000;
/// A long function has a large allowance, of which only this much may go on questions that prove nothing.
const MOST_WASTED: u64 = 60_000;
const MOST_WASTED_IF_THRIFTY: u64 = 6_000;
const ALLOWANCE_A_LOOP: u64 = 6_000;
/// Of a larger question only the top is asked.
const LARGEST_QUESTION: usize = 1500;
/// A goal that fails in some sample needs its facts, and rarely holds. It gets only the solver's quick attempt.
const LARGEST_DOUBTFUL_QUESTION: usize = 200;
const MOST_COLLISIONS: usize = 4;

/// What may still be spent on the solver.
#[derive(Clone, Copy)]
struct Budget {
    left: u64,
    /// How much more may go on questions that prove nothing.
    may_waste: u64,
}

impl Budget {
    fn spend(&mut self, size: u64, answer: Option<bool>) {
        let cost = match answer {
            Some(true) => size,
            Some(false) => REFUTED_FACTOR * size,
            None => TIMEOUT_COST,
        };
        if answer != Some(true) {
            self.may_waste = self.may_waste.saturating_sub(cost);
        }
        self.left = if self.may_waste == 0 { 0 } else { self.left.saturating_sub(cost) };
    }
}

pub(super) struct Decider<'v> {
    /// What may be assumed at the point that the proof has reached.
    pub path: PathCondition,
    /// In a path pair, the conditions of its routes. They are a part of `path`, which may be too long to search.
    pub routes: Option<Term>,
    pub uses_solver: bool,
    /// Loops get affine invariants, whose obligations rest on guards from well ahead of the loop.
    pub counts_trips: bool,
    /// The sides are in a lane view, where their values differ only in how they choose between lanes.
    pub asks_by_cases: bool,
    /// The proof has failed already, so no question is worth its price.
    pub skips_solver: bool,
    states: &'v [Valuation; SAMPLES],
    samples: [Evaluator<'v>; SAMPLES],
    /// States in which two accesses overlap that nothing keeps apart. A goal that fails in one is not worth a question.
    collisions: Vec<Valuation>,
    /// `None` for a question that there was no budget for.
    answers: FxHashMap<(Vec<Term>, Term), Option<bool>>,
    budget: Budget,
    /// Most pairs of paths can be taken, and finding that out must leave enough for the obligations.
    budget_for_paths: Budget,
    timeouts: u32,
    pub thrift: Thrift,
}

impl<'v> Decider<'v> {
    /// With no `allowance` for the solver, it goes by normal forms alone.
    pub fn new(samples: &'v [Valuation; SAMPLES], allowance: u64, thrift: Thrift) -> Self {
        let budget = Budget { left: allowance, may_waste: thrift.limit(MOST_WASTED, MOST_WASTED_IF_THRIFTY) };
        Self {
            path: PathCondition::default(),
            routes: None,
            counts_trips: false,
            asks_by_cases: false,
            uses_solver: allowance > 0,
            skips_solver: false,
            states: samples,
            collisions: Vec::new(),
            samples: samples.each_ref().map(Evaluator::new),
            answers: FxHashMap::default(),
            budget,
            budget_for_paths: budget,
            timeouts: 0,
            thrift,
        }
    }

    /// Each of these loops takes several rounds of questions, however short it is.
    pub fn count_trips_of(&mut self, loops: usize) {
        self.counts_trips = true;
        self.budget.left += ALLOWANCE_A_LOOP * loops as u64;
        self.budget.may_waste += ALLOWANCE_A_LOOP * loops as u64;
    }

    /// What `attempt` spends is not held against the next one.
    pub fn on_trial<R>(&mut self, attempt: impl FnOnce(&mut Self) -> R) -> R {
        let saved = (self.budget, self.budget_for_paths, self.timeouts);
        let result = attempt(self);
        (self.budget, self.budget_for_paths, self.timeouts) = saved;
        // A question that was not asked for lack of budget has no answer yet.
        self.answers.retain(|_, answer| answer.is_some());
        result
    }

    pub fn assume(&mut self, condition: Term) {
        self.path = self.path.and(condition);
    }

    /// Whether `goal` follows from the path condition.
    pub fn holds(&mut self, goal: Term) -> bool {
        self.holds_given(goal, &[])
    }

    /// Whether `goal` follows from the path condition and from `promises` that can all be kept.
    pub fn holds_given(&mut self, goal: Term, promises: &[Term]) -> bool {
        let goal = goal.without_poison();
        if goal.is_true() || self.path.iter().take(NEAREST_BRANCHES).any(|fact| fact == goal) {
            return true;
        }
        if self.routes.is_some_and(|taken| self.contradicts(taken & !goal)) {
            return true;
        }
        if !self.uses_solver
            || self.skips_solver
            || self.collisions.iter().any(|state| fails_only_in(state, goal, &mut self.samples))
        {
            return false;
        }
        let nearest = if self.counts_trips { BRANCHES_FOR_TRIPS } else { NEAREST_BRANCHES };
        let facts: Vec<Term> = self.path.iter().take(nearest).chain(promises.iter().copied()).collect();
        let mut needs_facts = false;
        for sample in &mut self.samples {
            if !sample.holds(goal) {
                needs_facts = true;
                if facts.iter().all(|&fact| sample.holds(fact)) {
                    return false;
                }
            }
        }
        let is_doubtful = needs_facts && promises.is_empty() && !self.counts_trips;
        if !needs_facts && self.ask(Vec::new(), goal, is_doubtful) {
            return true;
        }
        !facts.is_empty() && self.ask(facts, goal, is_doubtful) && self.can_hold(promises)
    }

    /// Whether `condition` plainly contradicts the latest branch conditions.
    fn contradicts(&self, condition: Term) -> bool {
        (Term::all(self.path.iter().take(2)) & condition).is_false()
    }

    /// Whether the path condition contradicts itself.
    pub fn is_unreachable(&mut self) -> bool {
        std::mem::swap(&mut self.budget, &mut self.budget_for_paths);
        let contradict = Term::all(self.path.iter().take(NEAREST_BRANCHES)).is_false()
            || self.thrift.searching(|| self.holds(Term::bit(false)));
        std::mem::swap(&mut self.budget, &mut self.budget_for_paths);
        contradict
    }

    pub fn implies(&mut self, premise: Term, conclusion: Term) -> bool {
        premise == conclusion || conclusion.is_true() || self.holds(premise.implies(conclusion))
    }

    /// Whether the spans share no byte where `guard` holds. If they can be made to, that state is kept for later goals.
    pub fn are_apart(&mut self, guard: Term, one: &Span, other: &Span) -> bool {
        let goal = guard.implies(one.is_apart_from(other));
        if self.uses_solver
            && let Some(position) = self.samples.iter_mut().position(|sample| sample.holds(guard))
        {
            let mut state = self.states[position].clone();
            nudge(&mut state, one.address() - other.address(), 0, u128::MAX >> (128 - one.space.address_bits));
            if !Evaluator::new(&state).holds(goal) {
                self.collisions.truncate(MOST_COLLISIONS - 1);
                self.collisions.insert(0, state);
                return false;
            }
        }
        self.holds(goal)
    }

    pub fn refines(&mut self, guard: Term, before: Term, after: Term) -> bool {
        before == after
            || (!self.is_less_defined(guard, before, after) && self.implies(guard, before.refined_by(after)))
    }

    /// To the solver an undefined value is one fixed input, which could cancel out. This spots a sample where it would.
    pub fn is_less_defined(&mut self, guard: Term, before: Term, after: Term) -> bool {
        let (path, after) = (&self.path, after.without_poison());
        let shows = |sample: &mut Evaluator| {
            sample.eval(after).undefined
                && !sample.eval(before).undefined
                && path.iter().take(NEAREST_BRANCHES).chain([guard]).all(|fact| sample.holds(fact))
        };
        self.uses_solver
            && after.contains_undefined()
            && !before.contains_undefined()
            && self.samples.iter_mut().any(shows)
    }

    /// The term's bits in each sample state. Equal terms have equal signatures.
    pub fn signature(&mut self, term: Term) -> [u128; SAMPLES] {
        self.samples.each_mut().map(|sample| sample.eval(term.without_poison()).bits)
    }

    pub fn holds_in_some_sample(&mut self, condition: Term) -> bool {
        self.samples.iter_mut().any(|sample| sample.holds(condition))
    }

    /// An opcode with no model that the goal depends on.
    pub fn unknown_behind(&mut self, goal: Term) -> Option<Symbol> {
        self.samples.iter_mut().find_map(|sample| sample.unknown_behind(goal))
    }

    pub fn has_met_limit(&self) -> bool {
        self.timeouts > 0 || (self.uses_solver && self.budget.left == 0)
    }

    fn can_hold(&mut self, promises: &[Term]) -> bool {
        self.samples.iter_mut().any(|sample| promises.iter().all(|&promise| sample.holds(promise)))
            || matches!(solve(promises, DEFAULT_LIMIT), Answer::Satisfiable(_))
    }

    fn ask(&mut self, facts: Vec<Term>, goal: Term, is_doubtful: bool) -> bool {
        let answer = self.answers.entry((facts, goal)).or_insert_with_key(|(facts, goal)| {
            if self.budget.left == 0 {
                return None;
            }
            if self.thrift == Thrift::Thrifty && can_meet(&self.states[0], &[&facts[..], &[!*goal]].concat()) {
                self.budget.spend(QUESTION_COST, Some(false));
                return Some(false);
            }
            let (started, load) = (Instant::now(), solver_load());
            let answer = if self.asks_by_cases && facts.is_empty() && proves_by_cases(*goal, DEFAULT_LIMIT / 2) {
                Some(true)
            } else if is_doubtful || self.asks_by_cases {
                hurried(|| proves_within(facts, *goal, DEFAULT_LIMIT / 2, LARGEST_DOUBTFUL_QUESTION))
            } else {
                proves_within(facts, *goal, DEFAULT_LIMIT / 2, LARGEST_QUESTION)
            };
            log::trace!("{answer:?} in {} ms, with {} facts: {goal}", started.elapsed().as_millis(), facts.len());
            self.budget.spend(solver_load() - load + QUESTION_COST, answer);
            self.timeouts += u32::from(answer.is_none());
            Some(answer == Some(true))
        });
        *answer == Some(true)
    }
}

/// Whether it is the overlap in `state` that breaks the goal, and not the lack of some fact.
fn fails_only_in(state: &Valuation, goal: Term, samples: &mut [Evaluator]) -> bool {
    samples.iter_mut().all(|sample| sample.holds(goal)) && !Evaluator::new(state).holds(goal)
}
