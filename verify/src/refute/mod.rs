//! Finds a start state on which the two functions differ. Nothing here ever proves them equal.
//!
//! Running both sides on one state gives a [`path_pair`]: the terms that each computes along its [`path`], the branch
//! conditions that lead there, and the [`checks`] that must hold. Any other state that meets those conditions is
//! tested by evaluating the terms, with no new run. The [`search`] gets its states in three ways, the cheapest first:
//!
//! 1. Random testing, with boundary values, and with pointers moved so that reordered accesses overlap.
//! 2. The solver, which is asked to fail a check of each path pair, and to negate a branch to find another pair.
//! 3. Concolic testing ([`steering`]), which drives *before* into the blocks that the pass has changed. There
//!    [`data_search`] looks for values that show a difference. Both meet their conditions by local search ([`crate::repair`]).
//!
//! A state counts only if it keeps every promise of *before*, and if the difference depends on no opcode without a
//! model and on no undefined value of *before*. It is then shrunk ([`shrink`]), replayed on terms that the simplifier
//! has not touched, and put into words ([`explain`], [`origin`]).

mod changes;
mod checks;
mod concolic_run;
mod data_search;
mod distances;
mod explain;
mod origin;
mod own_frame;
mod path;
mod path_pair;
mod search;
mod shrink;
mod steering;

use passproof_semantics::DecodeError;
use passproof_smt::{Evaluator, Mode, Valuation, scope};

use crate::pair::Pair;
use crate::{Counterexample, Tier};
use path_pair::{PathPair, TestResult};
pub(crate) use search::Search;

impl Search {
    /// Goes on with the search, by testing or, at [`Tier::Solver`], by asking the solver.
    pub fn refute(&mut self, pair: &Pair, tier: Tier) -> Result<Option<Counterexample>, DecodeError> {
        let witness = if tier == Tier::Solver { self.thrift.searching(|| self.solve(pair))? } else { self.test(pair)? };
        let Some((state, index)) = witness else { return Ok(None) };
        let path_pair = &self.path_pairs[index];
        let small = shrink::shrink(pair, path_pair, state.clone());
        for state in [small, state] {
            if let TestResult::Differs(check) = path_pair.try_state(pair, &state)
                && let Some(counterexample) = self.replay(pair, &state, path_pair.spare, &path_pair.checks[check])?
            {
                return Ok(Some(counterexample));
            }
        }
        Ok(None)
    }

    fn replay(
        &self,
        pair: &Pair,
        state: &Valuation,
        spare: usize,
        found: &checks::Check,
    ) -> Result<Option<Counterexample>, DecodeError> {
        scope(Mode::Raw, || {
            let mut path_pair = PathPair::new(pair, state, &self.spaces, spare, true)?;
            // Raw terms hide which checks do not apply, so only those of the kind that failed are replayed.
            path_pair.checks.retain(|check| check.subject.is_like(&found.subject));
            let TestResult::Differs(check) = path_pair.difference(state, &mut Evaluator::new(state)) else {
                return Ok(None);
            };
            Ok(Some(explain::explain(pair, &path_pair, &path_pair.checks[check], state)))
        })
    }
}
