//! Makes a counterexample's state small: zero where it can be, and otherwise low numbers.

use passproof_smt::{Evaluator, Fill, Symbol, Term, Valuation};

use super::path_pair::{PathPair, TestResult};
use crate::pair::Pair;

/// The most instructions' worth of evaluation that shrinking may take.
const EFFORT: usize = 40_000;
/// How far apart two values may be and still move together, as pointers into one object.
const NEAR: u128 = 1 << 17;
const SMALL: [u128; 6] = [1, 4, 16, 64, 256, 4096];

struct Shrinker<'s> {
    pair: &'s Pair<'s>,
    path_pair: &'s PathPair,
    check: usize,
    state: Valuation,
    trials_left: usize,
}

/// A state that takes the same paths and fails the same check.
pub(super) fn shrink(pair: &Pair, path_pair: &PathPair, state: Valuation) -> Valuation {
    let TestResult::Differs(check) = path_pair.try_state(pair, &state) else { return state };
    let trials_left = EFFORT / (path_pair.paths.before.trace.steps.len() + pair.before.ops.len());
    let mut shrinker = Shrinker { pair, path_pair, check, state, trials_left };
    shrinker.state.variables = shrinker.inputs().variables;
    let mut symbols: Vec<Symbol> = shrinker.state.variables.keys().copied().collect();
    symbols.sort_unstable();
    // Memory is still random here, so that it matters less where a pointer moves to.
    let check = &path_pair.checks[check];
    let needed = read_by(
        &shrinker.state,
        [check.when, check.before, check.after].into_iter().chain(path_pair.conditions.iter().copied()),
    );
    shrinker.attempt(|state| {
        state
            .variables
            .iter_mut()
            .filter(|(symbol, _)| !needed.variables.contains_key(symbol))
            .for_each(|(_, value)| *value = 0)
    });
    for &symbol in &symbols {
        shrinker.lower(symbol);
    }
    let listed = Valuation { fill: Fill::Zero, ..shrinker.inputs() };
    shrinker.attempt(|state| *state = listed);
    shrinker.clear_memory();
    for &symbol in &symbols {
        shrinker.attempt(|state| _ = state.variables.insert(symbol, 0));
    }
    shrinker.state
}

pub(super) fn read_by(state: &Valuation, terms: impl Iterator<Item = Term>) -> Valuation {
    let mut evaluator = Evaluator::new(state);
    for term in terms {
        evaluator.eval(term);
    }
    evaluator.inputs()
}

impl Shrinker<'_> {
    /// Everything that the verdict on the state reads.
    fn inputs(&self) -> Valuation {
        let (path_pair, check) = (self.path_pair, &self.path_pair.checks[self.check]);
        let accesses =
            path_pair.accesses.before.iter().map(|executed| &executed.access).chain(&path_pair.paths.before.clobbers);
        let premises = path_pair.conditions.iter().chain(&path_pair.promises).copied();
        read_by(
            &self.state,
            premises.chain(accesses.flat_map(|access| [access.address, access.guard])).chain([
                check.when,
                check.before,
                check.after,
            ]),
        )
    }

    /// Keeps the change if the state is still a counterexample.
    fn attempt(&mut self, change: impl FnOnce(&mut Valuation)) -> bool {
        let mut state = self.state.clone();
        change(&mut state);
        if state == self.state || self.trials_left == 0 {
            return state == self.state;
        }
        self.trials_left -= 1;
        let is_kept = self.path_pair.shows(self.pair, &state, self.check);
        if is_kept {
            self.state = state;
        }
        is_kept
    }

    fn lower(&mut self, symbol: Symbol) {
        let value = self.state.variable(symbol, 128);
        let set = |lower: u128| move |state: &mut Valuation| _ = state.variables.insert(symbol, lower);
        if self.attempt(set(0)) {
            return;
        }
        let near = self.state.variables.values().copied().filter(|other| other.abs_diff(value) < NEAR && *other != 0);
        let (count, step) = (near.clone().count(), near.min().unwrap_or(0) & !0xff);
        let together = |state: &mut Valuation| {
            state
                .variables
                .values_mut()
                .filter(|other| other.abs_diff(value) < NEAR && **other != 0)
                .for_each(|other| *other -= step)
        };
        if count > 1 && step > 0 && self.attempt(together) {
            return;
        }
        let lower = SMALL.into_iter().chain([value & 0xff, value & 0xffff, value & 0xffff_ffff]);
        lower.filter(|&lower| lower < value).any(|lower| self.attempt(set(lower)));
    }

    /// Zeroes halves, then quarters and so on of the listed bytes, and makes those that are left 1 or 2.
    fn clear_memory(&mut self) {
        let mut bytes: Vec<(Symbol, u128)> = self.state.bytes.keys().copied().collect();
        bytes.sort_unstable();
        let mut pending = vec![&bytes[..]];
        while let Some(run) = pending.pop() {
            let mut fill = |value: u8| self.attempt(|state| state.bytes.extend(run.iter().map(|&byte| (byte, value))));
            match run.len() {
                _ if fill(0) => {}
                0 | 1 => _ = fill(1) || fill(2),
                length => pending.extend([&run[..length / 2], &run[length / 2..]]),
            }
        }
    }
}
