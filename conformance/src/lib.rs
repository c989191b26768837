//! Checks the instruction semantics against QEMU.
//!
//! For each row of a target's table, [`Driver::check`] drafts legal instructions, has LLVM encode them, runs them
//! under `qemu-user` and compares registers, memory and control flow with what the row's meaning gives.
//! [`standing`] says which rows are held to that, and [`confirm`] runs a finding in the same way.
//! [`execute`] runs both sides of proved pairs, once llc has finished them.
//! [`failing_program`] shows a finding from IR with no model at all.
//! A [`trial`] runs any function of IR, and compares the result with what the IR says.
//! [`check_generic_rows`] runs the generic opcodes, and [`find_witnesses`] holds GCN's against those.
//! `docs/conformance.md` describes the method.

mod assembler;
mod check;
mod confirm;
mod draft;
mod driver;
mod emulator;
mod generic;
mod image;
mod model;
mod program;
mod proofs;
mod standing;
mod states;
mod targets;
mod tools;
pub mod trial;

pub use assembler::{Disagreement, Listing};
pub use check::{Effort, Tally};
pub use confirm::{Confirmation, confirm};
pub use driver::Driver;
pub use generic::{GENERIC_CASES, check_generic_rows, find_witnesses, generic_excuse, witnessed};
pub use program::{Build, Demonstration, NoProgram, PLAINEST, failing_program};
pub use proofs::{Execution, Proof, execute};
pub use standing::{Standing, idle_excuses, standing};
pub use tools::{Error, Tools};
