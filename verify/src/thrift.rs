//! How much one pair may cost.

use passproof_smt::{hurried, rushed};

/// Up to this size, a function always gets the full effort.
const MOST_INSTRUCTIONS_IN_FULL: usize = 150;

/// A whole build has thousands of pairs, and the few long ones that have no proof would take nearly all of its time.
/// Spending less loses proofs and counterexamples, and never wins one.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Thrift {
    #[default]
    None,
    Thrifty,
}

impl Thrift {
    pub fn of(is_one_of_many: bool, instructions: usize) -> Self {
        if is_one_of_many && instructions > MOST_INSTRUCTIONS_IN_FULL { Self::Thrifty } else { Self::None }
    }

    /// Chooses between two limits.
    pub fn limit<T>(self, full: T, thrifty: T) -> T {
        if self == Self::Thrifty { thrifty } else { full }
    }

    /// Runs work whose questions to the solver decide obligations.
    pub fn deciding<R>(self, work: impl FnOnce() -> R) -> R {
        if self == Self::Thrifty { hurried(work) } else { work() }
    }

    /// Runs work whose questions to the solver only guide a search.
    pub fn searching<R>(self, work: impl FnOnce() -> R) -> R {
        if self == Self::Thrifty { rushed(work) } else { work() }
    }
}
