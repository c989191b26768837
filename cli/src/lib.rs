//! A fuzzer and translation validator for LLVM's machine passes.
//!
//! This crate is the command line, and [`fuzz_input`] for fuzzing engines.

mod arguments;
mod audit;
mod campaign;
mod certifier;
mod collector;
mod commands;
mod engine;
mod exit;
mod log;
mod output;
mod parallel;
mod predicates;
mod selection;
mod session;

pub use commands::command_line;
pub use engine::{fuzz_input, new_blocks};
