//! Where the two sides have different terms on a path, varies the data until they have different values.

use passproof_smt::{Fill, Term, Valuation};
use rand::seq::IndexedRandom;
use rand::{Rng, RngCore};

use super::concolic_run::holds_without_poison;
use super::path_pair::TestResult;
use super::search::Search;
use super::shrink::read_by;
use crate::pair::Pair;
use crate::repair::Repairer;

const CHECKS_PURSUED: usize = 4;
const MOST_PROMISES_MENDED: usize = 8;

impl Search {
    /// A state that takes a path pair, as `state` does, and shows a difference.
    pub(super) fn search_data(
        &mut self,
        pair: &Pair,
        repairer: &mut Repairer,
        index: usize,
        state: &Valuation,
    ) -> Option<Valuation> {
        let path_pair = &self.path_pairs[index];
        let failures: Vec<Term> =
            path_pair.checks.iter().map(|check| check.fails()).filter(|it| !it.is_false()).collect();
        if failures.is_empty() {
            return None;
        }
        let before = path_pair.paths.before.execution.path.iter().copied().map(holds_without_poison);
        let mut kept: Vec<Term> =
            before.chain(path_pair.conditions.iter().chain(&path_pair.promises).copied()).collect();
        let Some(state) = repairer.repair(state, &kept) else {
            log::trace!("no state on that path was found that keeps the promises of before");
            return None;
        };
        // The data that leads nowhere need not look like pointers.
        let addresses = path_pair.accesses.before.iter().map(|executed| executed.access.address);
        let pointers = read_by(&state, addresses);
        let needed = read_by(&state, kept.iter().copied()).with(pointers.clone());
        let random = &mut self.random;
        // Large numbers saturate or overflow, which hides a difference.
        let mut small = read_by(&state, failures.iter().copied());
        small.variables.clear();
        let stride = if random.random() { 2 } else { 4 };
        for ((_, address), byte) in &mut small.bytes {
            *byte = if address.is_multiple_of(stride) { random.random_range(1..8) } else { 0 };
        }
        let noisy = Valuation { fill: Fill::Random(random.next_u64()), ..state.clone() };
        let small = state.clone().with(small);
        let varied = [state.clone(), noisy.with(needed.clone()), small.clone().with(needed), small.with(pointers)];
        let mut starts = Vec::from(varied.map(|varied| (varied, Term::bit(true))));
        starts.extend((0..CHECKS_PURSUED).filter_map(|_| Some((state.clone(), *failures.choose(random)?))));
        for (mut state, goal) in starts {
            for _ in 0..MOST_PROMISES_MENDED {
                let Some(repaired) = repairer.repair(&state, &[&kept[..], &[goal]].concat()) else { break };
                state = repaired;
                match self.try_state(pair, index, &state) {
                    TestResult::Differs(_) => return Some(state),
                    TestResult::Invalid(promise) => kept.push(promise),
                    TestResult::Same | TestResult::Inconclusive(..) => break,
                }
            }
        }
        None
    }
}
