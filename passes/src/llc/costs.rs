//! Asks a real LLVM what instructions cost.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use passproof_mir::{Function, module_text};
use serde::Deserialize;

use super::process::Finished;
use super::{Error, Llc, Options, failure};

/// Fusion would hide the latency between the pairs that it joins.
const CRITICAL_PATH_ARGUMENTS: [&str; 5] =
    ["-run-pass=postmisched", "-enable-post-misched", "-misched-fusion=false", "-misched-dcpl", "-x=mir"];

/// The program that `passes/probe` builds, which is linked with LLVM and shows what llc does not.
#[derive(Clone, Debug)]
pub struct Probe {
    path: PathBuf,
    version: String,
}

/// What LLVM says of the first instruction of a function.
#[derive(Clone, Debug, Deserialize)]
pub struct Probed {
    pub predicates: BTreeMap<String, bool>,
    pub micro_ops: u32,
    pub latency: u32,
    pub uses: Vec<ProbedUse>,
}

/// An operand of the first instruction that an operand of the second reads.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct ProbedUse {
    pub written: usize,
    pub read: usize,
    pub latency: u32,
    pub selection_latency: Option<u32>,
}

impl Probe {
    pub fn open(path: &Path) -> Result<Self, Error> {
        Ok(Self { path: path.to_owned(), version: Llc::open(path)?.version })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn version(&self) -> &str {
        &self.version
    }
}

fn one_each<T>(program: &Path, answers: Vec<T>, functions: &[&Function]) -> Result<Vec<T>, Error> {
    let cause = format!("it gave {} answers for {} functions", answers.len(), functions.len());
    if answers.len() == functions.len() { Ok(answers) } else { Err(Error::Failed { program: program.into(), cause }) }
}

impl Llc {
    /// The critical path of each function, which must be one region for the scheduler.
    pub fn critical_paths(&self, options: &Options, functions: &[&Function]) -> Result<Vec<u32>, Error> {
        let mut command = self.command(options);
        let run = self.ask(command.args(CRITICAL_PATH_ARGUMENTS).args(["-o", "-"]), options, functions)?;
        let lines = run.errors.lines().filter(|line| line.starts_with("Critical Path"));
        let lengths = lines.filter_map(|line| line.split_whitespace().next_back()?.parse().ok());
        one_each(&self.path, lengths.collect(), functions)
    }

    pub fn probe(&self, probe: &Probe, options: &Options, functions: &[&Function]) -> Result<Vec<Probed>, Error> {
        let target = [&options.triple, &options.cpu, &options.attrs].map(|part| part.as_deref().unwrap_or_default());
        let run = self.ask(Command::new(&probe.path).args(target), options, functions)?;
        let answers = run.output.lines().filter_map(|line| serde_json::from_str(line).ok());
        one_each(&probe.path, answers.collect(), functions)
    }

    fn ask(&self, command: &mut Command, options: &Options, functions: &[&Function]) -> Result<Finished, Error> {
        let limit = options.timeout.saturating_mul(1 + functions.len() as u32 / 256);
        let run = self.execute(command, &module_text(None, functions.iter().copied()).to_string(), limit)?;
        if run.succeeded() { Ok(run) } else { Err(failure::setup_error(command.get_program().as_ref(), options, &run)) }
    }
}
