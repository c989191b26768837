//! From a function before and after a pass to a verdict.
//!
//! [`compare`] has two independent halves: `prove` can only say that the two are equivalent, and `refute` only that
//! they are not. What they share is the meaning of equivalence: `relation`, `observer`, `promises` and `stack`.
//! `claims` checks what *after* says of itself.

mod bindings;
mod blocks;
mod claims;
mod comparison;
mod doubt;
mod narrowing;
mod obligation;
mod observer;
mod opcodes;
mod outcome;
mod outlined;
mod pair;
mod promises;
mod prove;
mod refute;
mod relation;
mod repair;
mod run;
mod sides;
mod span;
mod stack;
mod states;
mod thrift;
mod unchanged;

pub use comparison::{Options, compare, cross_check};
pub use obligation::{Decision, Obligation};
pub use outcome::{
    Assumption, Binding, BrokenRule, Counterexample, DifferenceKind, Mention, Origin, Outcome, Side, Tier, Verdict,
};
pub use passproof_smt::{hurried, rushed};
pub use run::{Run, RunError, run};
pub use unchanged::is_unchanged;
