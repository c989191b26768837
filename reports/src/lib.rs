//! Findings and summaries as stored files, pages and text. Nothing here runs a pass, llc or the checker.
//!
//! A [`Store`] keeps each [`Finding`] and the [`Summary`] of each run. A [`Triage`] is what the pages show.

mod build;
mod diff;
mod explain;
mod finding;
mod known;
mod release;
mod render;
mod store;
mod summary;
mod tally;
mod title;
mod triage;

pub use build::{BuildReport, Chain, CompiledFile, Compiler, CompilerFile, FunctionReport, Link, Provenance, Weakest};
pub use explain::{Explanation, counted, printable, values_only, verdict_style};
pub use finding::{
    Execution, Finding, Program, Reach, Record, Shown, Standing, VERIFIER_RULE, WHOLE_PIPELINE, ir_run_line, run_line,
    shell_words,
};
pub use known::{Example, Known, KnownFinding, Trigger};
pub use release::{Assurance, Release, Statement, TrustedModel};
pub use render::PAGE;
pub use store::{FORMAT, RECORD_FILE, Store, StoreError, digits};
pub use summary::{CorpusTally, Entry, RUNS, RunRecord, Sample, Shard, Status, Summary};
pub use tally::{Audit, BaselineTally, Damage, Executions, OUR_PANIC, PassTally, Tally, UNREADABLE, Verdicts};
pub use triage::{Replay, Triage, Triaged};
