//! From a function before and after a pass to a verdict.

mod outcome;

pub use outcome::{
    Assumption, Binding, BrokenRule, Counterexample, DifferenceKind, Mention, Origin, Outcome, Side, Tier, Verdict,
};
