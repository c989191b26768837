//! The work itself: checking files and builds, campaigns, reduction, grouping, rule proofs, triage and the gate.
//!
//! Each kind of work is a module with a `run`, which takes [`options`] and gives its results to a [`Frontend`].
//! Below them, a checker runs a pass and judges each function, the reducer shrinks a failure, and its cause groups it
//! with others into a finding.

pub mod check;
pub mod compare;
mod compiler;
pub mod conform;
pub mod files;
pub mod fuzz;
pub mod fuzz_target;
pub mod gate;
pub mod generate;
pub mod interpret;
pub mod minimise;
pub mod options;
pub mod predicates;
pub mod prove;
pub mod reduce_file;
pub mod sched;
pub mod selection;
pub mod triage;

mod audit;
mod cache;
mod campaign;
mod cause;
mod certificate;
mod certifier;
mod checker;
mod collector;
mod execution;
mod exit;
mod filing;
mod finding;
mod frontend;
mod judge;
mod known;
mod line;
mod parallel;
mod reduce;
mod replay;
mod rules;
mod run_log;
mod session;
mod tally;

pub use exit::Exit;
pub use frontend::{Event, Frontend, Progress, set_note_handler};
pub use judge::Checked;
pub use line::Line;
pub use parallel::big_thread;
pub use rules::{Refutation, RuleProof, RuleProver, RuleVerdict};
