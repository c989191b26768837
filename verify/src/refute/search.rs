//! Looks for a state on which the two functions differ: by testing, and with the solver.

use std::collections::BTreeSet;

use passproof_semantics::{Access, DecodeError, Site, Space};
use passproof_smt::{
    Answer, DEFAULT_LIMIT, Evaluator, Symbol, Term, Valuation, constants_of, evaluation_load, inputs_of, solve,
    solver_load,
};
use rand::seq::{IteratorRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rustc_hash::FxHashSet;

use super::path_pair::{PathPair, TestResult};
use super::steering::LONG_PATH;
use crate::blocks::BlockIndex;
use crate::pair::Pair;
use crate::promises::Alignment;
use crate::span::Span;
use crate::states;
use crate::thrift::Thrift;

const STATES: usize = 64;
const MOST_REPAIRS: usize = 3;
/// The most instructions that one search runs, in all its path pairs.
const MOST_STEPS: u64 = 40_000;
/// The most operations that testing evaluates. Only paths of thousands of accesses come near it.
const MOST_EVALUATED: u64 = 20_000_000;
/// Enough for a few trips round the loops of a function, beyond one walk through all of it.
const SPARE_STEPS: usize = 400;
const MOST_PATH_PAIRS: usize = 24;
const MOST_QUESTIONS: usize = 16;
const MOST_TIMEOUTS: usize = 1;
/// The most operations in all the questions of one search.
const MOST_LOAD: u64 = 4_000;
/// A thrifty search gets one part in so many of the steps, the evaluations and the load.
const ECONOMY: u64 = 16;

/// A state, and the index of the path pair that it takes.
pub(super) type Witness = (Valuation, usize);

pub(crate) struct Search {
    pub(super) path_pairs: Vec<PathPair>,
    pub(super) spaces: Vec<Space>,
    /// Accesses of *before* that are worth making overlap.
    crossed: BTreeSet<[Site; 2]>,
    /// The block of *before* in which the proof failed.
    pub gap_block: Option<BlockIndex>,
    /// The blocks of *before* that some path pair has run.
    pub(super) reached: FxHashSet<BlockIndex>,
    inputs: Vec<(Symbol, u32)>,
    constants: Vec<u128>,
    /// Seeded alike for every function, so that a verdict can be repeated.
    pub(super) random: ChaCha8Rng,
    steps: usize,
    /// The [`evaluation_load`] at which testing ends.
    deadline: u64,
    questions: usize,
    timeouts: usize,
    load: u64,
    pub hint: Option<Valuation>,
    pub thrift: Thrift,
    /// An opcode with no model that some difference depends on.
    pub unmodelled: Option<Symbol>,
    /// The two differ in a state that is no evidence for a finding, and that a proof would still have to cover.
    pub has_defeated_proofs: bool,
}

impl Search {
    pub fn new(pair: &Pair, crossed: BTreeSet<[Site; 2]>) -> Self {
        let (path_pairs, inputs, constants) = Default::default();
        let (spaces, random) = (vec![pair.before.target.architecture.stack_space()], ChaCha8Rng::seed_from_u64(0));
        Self {
            path_pairs,
            spaces,
            crossed,
            gap_block: None,
            reached: FxHashSet::default(),
            inputs,
            constants,
            random,
            steps: 0,
            deadline: 0,
            questions: 0,
            timeouts: 0,
            load: 0,
            hint: None,
            thrift: Thrift::None,
            unmodelled: None,
            has_defeated_proofs: false,
        }
    }

    /// By how much the allowances are divided.
    fn economy(&self) -> u64 {
        self.thrift.limit(1, ECONOMY)
    }

    pub(super) fn test(&mut self, pair: &Pair) -> Result<Option<Witness>, DecodeError> {
        self.deadline = evaluation_load() + MOST_EVALUATED / self.economy();
        if let Some(state) = self.hint.take()
            && let index = self.add_path_pair(pair, &state, LONG_PATH)?
            && let TestResult::Differs(_) = self.try_state(pair, index, &state)
        {
            return Ok(Some((state, index)));
        }
        for _ in 0..STATES {
            if evaluation_load() > self.deadline {
                break;
            }
            let mut state = states::adversarial(pair.before.target, &self.inputs, &self.constants, &mut self.random);
            let Some(first) = self.path_pair_for(pair, &state)? else { continue };
            if self.path_pairs[first].checks.is_empty() {
                continue;
            }
            self.overlap_and_align(first, &mut state);
            let Some(index) = self.path_pair_for(pair, &state)? else { continue };
            let mut result = self.try_state(pair, index, &state);
            // Mending one alignment can break another, and a state that differs is worth more tries.
            for _ in 0..MOST_REPAIRS {
                if !matches!(result, TestResult::Invalid(_)) {
                    break;
                }
                self.align(index, &mut state, true);
                let is_on_path = self.path_pairs[index].takes(&mut Evaluator::new(&state));
                result = if is_on_path { self.try_state(pair, index, &state) } else { TestResult::Same };
            }
            if let TestResult::Differs(_) = result {
                return Ok(Some((state, index)));
            }
        }
        Ok(None)
    }

    /// Asks about each pair of paths found so far, and about those that diverge from them. Then goes to the changed blocks.
    pub(super) fn solve(&mut self, pair: &Pair) -> Result<Option<Witness>, DecodeError> {
        let mut index = 0;
        while index < self.path_pairs.len() {
            if let Some(state) = self.solve_path_pair(pair, index) {
                return Ok(Some((state, index)));
            }
            index += 1;
            if index == self.path_pairs.len() {
                self.branch_out(pair)?;
            }
        }
        self.steer(pair)
    }

    fn solve_path_pair(&mut self, pair: &Pair, index: usize) -> Option<Valuation> {
        let path_pair = &self.path_pairs[index];
        let mut premises = [&path_pair.conditions[..], &path_pair.promises].concat();
        let mut failures: Vec<Term> = path_pair.checks.iter().map(|check| check.fails()).collect();
        loop {
            let state = self.ask(&[&premises[..], &[Term::any(failures.iter().copied())]].concat())?;
            match self.try_state(pair, index, &state) {
                TestResult::Differs(_) => return Some(state),
                TestResult::Invalid(promise) => premises.push(promise),
                TestResult::Inconclusive(check, _) if !failures[check].is_false() => failures[check] = Term::bit(false),
                // The solver has chosen an undefined value of before's.
                TestResult::Same | TestResult::Inconclusive(..) => {
                    let mut evaluator = Evaluator::new(&state);
                    *failures.iter_mut().find(|failure| evaluator.holds(**failure))? = Term::bit(false);
                }
            }
        }
    }

    /// Adds one path pair that follows another up to some branch and then goes the other way.
    fn branch_out(&mut self, pair: &Pair) -> Result<(), DecodeError> {
        let count = self.path_pairs.len();
        for index in 0..count {
            let conditions = self.path_pairs[index].conditions.clone();
            for (position, &condition) in conditions.iter().enumerate() {
                let diverges_here = |other: &PathPair| {
                    other.conditions.starts_with(&conditions[..position])
                        && other.conditions.get(position) != Some(&condition)
                };
                if self.path_pairs.iter().any(diverges_here) {
                    continue;
                }
                if let Some(state) = self.ask(&[&conditions[..position], &[!condition]].concat())
                    && self.path_pair_for(pair, &state)? == Some(count)
                {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    fn ask(&mut self, assertions: &[Term]) -> Option<Valuation> {
        if self.questions >= MOST_QUESTIONS
            || self.timeouts >= MOST_TIMEOUTS
            || self.load >= MOST_LOAD / self.economy()
            || assertions.iter().any(|term| term.is_false())
        {
            return None;
        }
        self.questions += 1;
        let load = solver_load();
        let answer = solve(assertions, DEFAULT_LIMIT / 2);
        self.load += solver_load() - load;
        log::trace!("a state was sought with a load of {}", solver_load() - load);
        self.timeouts += usize::from(answer == Answer::Unknown);
        let Answer::Satisfiable(state) = answer else { return None };
        Some(state)
    }

    pub(super) fn try_state(&mut self, pair: &Pair, index: usize, state: &Valuation) -> TestResult {
        let result = self.path_pairs[index].try_state(pair, state);
        match result {
            TestResult::Inconclusive(_, Some(cause)) => _ = self.unmodelled.get_or_insert(cause),
            TestResult::Invalid(_) if !self.has_defeated_proofs => {
                self.has_defeated_proofs = self.path_pairs[index].defeats_proofs(pair, state);
            }
            _ => {}
        }
        result
    }

    /// `None` if the state takes new paths and the search has followed its share.
    fn path_pair_for(&mut self, pair: &Pair, state: &Valuation) -> Result<Option<usize>, DecodeError> {
        let mut evaluator = Evaluator::new(state);
        let known = self.path_pairs.iter().position(|path_pair| path_pair.takes(&mut evaluator));
        if known.is_some()
            || self.path_pairs.len() >= MOST_PATH_PAIRS
            || self.steps as u64 >= MOST_STEPS / self.economy()
        {
            return Ok(known);
        }
        self.add_path_pair(pair, state, SPARE_STEPS).map(Some)
    }

    /// Its paths may run `spare` instructions beyond one walk through the function.
    pub(super) fn add_path_pair(&mut self, pair: &Pair, state: &Valuation, spare: usize) -> Result<usize, DecodeError> {
        let path_pair = PathPair::new(pair, state, &self.spaces, spare, false)?;
        let spaces = self.spaces.len();
        for executed in path_pair.accesses.before.iter().chain(&path_pair.accesses.after) {
            if !self.spaces.contains(&executed.access.space) {
                self.spaces.push(executed.access.space);
            }
        }
        if self.spaces.len() > spaces
            && self.path_pairs.iter().chain([&path_pair]).any(|each| !each.paths.before.clobbers.is_empty())
        {
            // Calls and barriers must be able to change the new spaces too.
            self.path_pairs.clear();
            return self.add_path_pair(pair, state, spare);
        }
        self.reached.extend(path_pair.paths.before.blocks());
        self.steps += path_pair.paths.before.blocks().map(|block| pair.before[block].sites.len()).sum::<usize>();
        let checked = path_pair.checks.iter().flat_map(|check| [check.when, check.before, check.after]);
        let terms: Vec<Term> = checked.chain(path_pair.conditions.iter().chain(&path_pair.promises).copied()).collect();
        self.inputs.extend(inputs_of(&terms));
        self.inputs.sort_unstable();
        self.inputs.dedup();
        self.constants.extend(constants_of(&terms));
        self.path_pairs.push(path_pair);
        Ok(self.path_pairs.len() - 1)
    }

    /// Often makes two accesses overlap, and then mends the alignments.
    fn overlap_and_align(&mut self, index: usize, state: &mut Valuation) {
        let (path_pair, random) = (&self.path_pairs[index], &mut self.random);
        let accesses = || path_pair.accesses.before.iter().map(|executed| &executed.access);
        let at = |site: Site| accesses().filter(move |access| access.site == site);
        let suspects = self.crossed.iter().flat_map(|&[one, other]| at(one).zip(at(other)));
        let pair = match suspects.choose(random) {
            Some(pair) if random.random_ratio(2, 3) => Some(pair),
            _ => {
                let stores = path_pair
                    .accesses
                    .before
                    .iter()
                    .filter(|executed| executed.is_store)
                    .map(|executed| &executed.access);
                let mut write = stores.chain(&path_pair.paths.before.clobbers).choose(random);
                if write.is_some() && !random.random_ratio(3, 4) {
                    write = None;
                }
                let is_free = |write: &Access, other: &Access| Span::of(write).overlaps(&Span::of(other)).is_none();
                write.and_then(|write| Some((write, accesses().filter(|other| is_free(write, other)).choose(random)?)))
            }
        };
        if let Some((write, other)) = pair.filter(|(write, other)| write.space == other.space) {
            states::nudge(state, write.address - other.address, 0, u128::MAX >> (128 - write.space.address_bits));
        }
        self.align(index, state, false);
    }

    fn align(&mut self, index: usize, state: &mut Valuation, shuffles: bool) {
        let mut alignments: Vec<&Alignment> = self.path_pairs[index].alignments.iter().collect();
        if shuffles {
            alignments.shuffle(&mut self.random);
        }
        let mut unchecked = alignments.into_iter();
        while evaluation_load() <= self.deadline
            && let Some(broken) = first_broken(&mut unchecked, state)
        {
            states::nudge(state, broken.at.address(), 0, u128::from(broken.bytes - 1));
        }
    }
}

fn first_broken<'a>(alignments: &mut impl Iterator<Item = &'a Alignment>, state: &Valuation) -> Option<&'a Alignment> {
    let mut evaluator = Evaluator::new(state);
    alignments
        .find(|it| evaluator.holds(it.guard) && !evaluator.eval(it.at.address()).bits.is_multiple_of(it.bytes.into()))
}
