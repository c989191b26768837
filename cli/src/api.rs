//! `compare` and `check` for other programs.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use passproof_engine::options::{RunnerOptions, TargetOptions};
use passproof_engine::{Checked, big_thread};
use passproof_reports::Explanation;
use passproof_verify::Verdict;

use crate::output::print_engine_notes;

/// What the functions are compiled for, and by which llc. What is `None` is found as the command line finds it.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// As llc's `-mtriple`.
    pub triple: Option<String>,
    /// As llc's `-mcpu`.
    pub cpu: Option<String>,
    /// As llc's `-mattr`.
    pub attrs: Option<String>,
    /// The program that [`check`] runs.
    pub llc: Option<PathBuf>,
}

/// The verdict on one function.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Judgement {
    /// The function's name.
    pub function: String,
    /// Whether the two sides agree.
    pub verdict: Verdict,
    /// For a finding, the diff and what goes wrong; for an undecided function, the reason; else empty.
    pub explanation: String,
}

/// Why nothing could be judged: text that is not MIR, an unknown target or pass, or an llc that does not run.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
pub struct Error(anyhow::Error);

/// Judges the functions of two MIR files, paired by name. This needs no LLVM.
pub fn compare(before: &str, after: &str, options: &Options) -> Result<Vec<Judgement>, Error> {
    judged(|| passproof_engine::compare::texts(before, after, &options.target()))
}

/// Runs the pass that llc knows by this name on each function of a MIR file, and judges what it does.
///
/// ```no_run
/// let mir = std::fs::read_to_string("test.mir")?;
/// for judgement in passproof::check(&mir, "aarch64-ldst-opt", &Default::default())? {
///     assert!(!judgement.verdict.is_finding(), "{}", judgement.explanation);
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn check(mir: &str, pass: &str, options: &Options) -> Result<Vec<Judgement>, Error> {
    let runner = RunnerOptions { llc: options.llc.clone(), ..RunnerOptions::default() };
    judged(|| passproof_engine::check::text(mir, pass, &options.target(), &runner))
}

impl Options {
    fn target(&self) -> TargetOptions {
        TargetOptions { triple: self.triple.clone(), cpu: self.cpu.clone(), attrs: self.attrs.clone(), model: None }
    }
}

/// The caller's stack may be too small for the terms of a long function.
fn judged(work: impl FnOnce() -> Result<Vec<Checked>> + Send) -> Result<Vec<Judgement>, Error> {
    print_engine_notes();
    let work = || -> Result<Vec<Judgement>> { Ok(work()?.iter().map(judgement).collect()) };
    let joined = std::thread::scope(|scope| big_thread().spawn_scoped(scope, work).map(|thread| thread.join()));
    joined.map_err(|error| Error(error.into()))?.unwrap_or_else(|_| Err(anyhow!("a bug in passproof"))).map_err(Error)
}

fn judgement(Checked { before, after, outcome, .. }: &Checked) -> Judgement {
    let explanation: String = if outcome.verdict.is_finding() {
        let after: Option<String> = after.as_ref().map(ToString::to_string);
        Explanation { before: &before.to_string(), after: after.as_deref(), outcome, colour: false }.to_string()
    } else {
        outcome.reason.clone().unwrap_or_default()
    };
    Judgement { function: before.name.clone(), verdict: outcome.verdict, explanation }
}
