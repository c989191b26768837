//! Bit-vector and memory terms: simplified as they are built, evaluated on concrete states, and given to Z3.
//!
//! Terms live in a thread-local arena and mean nothing outside the [`scope`] that built them. [`Symbol`]s and
//! [`Valuation`]s outlive scopes. `docs/terms.md` describes the normal forms.

mod arena;
mod bits;
mod evaluator;
mod float;
mod integer;
mod memory;
mod node;
mod rules;
mod solver;
mod substitution;
mod symbol;
mod term;
mod valuation;

pub use arena::{Mode, scope, scope_size};
pub use evaluator::{Evaluator, Value, evaluation_load};
pub use float::{Float, Rounding};
pub use integer::{Integer, pieces_of};
pub use memory::Memory;
pub use node::FunctionKind;
pub use solver::{
    Answer, Answers, DEFAULT_LIMIT, hurried, proves, proves_by_cases, proves_within, rushed, smtlib, solve,
    solver_calls, solver_load,
};
pub use substitution::Substitution;
pub use symbol::Symbol;
pub use term::{IntoTerm, Term, constants_of, inputs_of};
pub use valuation::{Application, Fill, Valuation};
