//! Answers that are kept, for work that asks the same thing many times.

use rustc_hash::FxHashMap;

use super::{Answer, solve};
use crate::Term;

/// It holds terms, so it belongs to one scope.
pub struct Answers {
    limit: u32,
    known: FxHashMap<Vec<Term>, Answer>,
}

impl Answers {
    pub fn with_limit(limit: u32) -> Self {
        Self { limit, known: FxHashMap::default() }
    }

    pub fn solve(&mut self, assertions: &[Term]) -> Answer {
        self.known.entry(assertions.to_vec()).or_insert_with(|| solve(assertions, self.limit)).clone()
    }
}
