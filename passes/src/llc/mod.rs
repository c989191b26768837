//! Runs machine passes in a real LLVM.
//!
//! [`Llc::run_pass`] and [`Llc::run_documents`] give many functions to one process, and isolate those that it fails on.
//! A [`Compilation`] stops a whole pipeline, llc's or clang's, on either side of a pass.

mod cc1;
mod clang;
mod compilation;
mod costs;
mod database;
mod discovery;
mod emission;
mod error;
mod failure;
mod identity;
mod isolation;
mod lowering;
mod object_code;
mod options;
mod output;
mod pipeline;
mod process;
mod renaming;
mod run;
mod symbols;
mod tracer;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use passproof_mir::Function;
use rustc_hash::FxHashMap;

use crate::lock::lock;
use crate::names::other_name;
pub use compilation::Compilation;
pub use costs::{Probe, Probed, ProbedUse};
pub use database::{CompileCommand, read_compile_commands};
pub use emission::{NotEmitted, ObjectFile};
pub use error::Error;
pub(crate) use failure::verifier_complaint;
pub use identity::{HashedFile, program_files};
pub(crate) use isolation::read_outcome;
pub use lowering::{Lowering, PIPELINE};
pub use object_code::ObjectCode;
pub use options::Options;
pub use pipeline::Occurrence;
pub(crate) use pipeline::unregistered_name;
use process::Finished;
pub(crate) use process::{output_of, run_to_file, text_of};
pub(crate) use renaming::Renamings;
pub use tracer::Reach;

/// An `llc` program, or a wrapper that behaves like one. Clones share what is known of it.
#[derive(Clone, Debug)]
pub struct Llc {
    path: PathBuf,
    version: String,
    major: u32,
    targets: Vec<String>,
    interrupt: Arc<AtomicBool>,
    accepted: Arc<Mutex<FxHashMap<(Options, String), bool>>>,
    /// Whether it has registered a name, for the passes that have two.
    registered: Arc<Mutex<FxHashMap<String, bool>>>,
    /// The named frames of each stack that it has crashed with.
    stacks: Arc<Mutex<FxHashMap<String, String>>>,
}

/// What became of one function.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Ran(Function),
    RanButFailsVerifier {
        after: Function,
        message: String,
    },
    /// The input does not load or verify.
    Refused(String),
    /// `text` is what LLVM printed, and how it ended.
    Crashed {
        text: String,
    },
    Hung,
    /// The pass ran, but this program cannot read the result.
    Unreadable(String),
}

impl Outcome {
    /// With what LLVM's verifier has said of the result, if anything.
    pub(crate) fn despite(self, complaint: Option<String>) -> Self {
        match (self, complaint) {
            (Self::Ran(after), Some(message)) => Self::RanButFailsVerifier { after, message },
            (outcome, _) => outcome,
        }
    }
}

/// A function as LLVM printed it before a pass, and what the pass made of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Pair {
    pub before: Function,
    pub outcome: Outcome,
}

/// The functions of one module, in order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pairs {
    /// The IR that the functions refer to, with the triple and the attributes that were in force.
    pub ir: Option<String>,
    /// What the pass has made of it, where that is known.
    pub later_ir: Option<String>,
    pub functions: Vec<Pair>,
    /// Where other passes ran first in the same llc: each function as llc was given it.
    pub inputs: Vec<Function>,
}

impl Pairs {
    pub fn new(ir: Option<String>, functions: Vec<Pair>) -> Self {
        Self { ir, functions, ..Self::default() }
    }
}

impl Llc {
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Such as `22.1.8` or `23.0.0git`.
    pub fn version(&self) -> &str {
        &self.version
    }

    pub fn title(&self) -> String {
        format!("llc of LLVM {}", self.version)
    }

    pub fn major(&self) -> u32 {
        self.major
    }

    /// The registered architectures, such as `amdgcn`.
    pub fn targets(&self) -> &[String] {
        &self.targets
    }

    /// Once `flag` is set, every run ends promptly with [`Error::Interrupted`].
    pub fn with_interrupt(self, flag: Arc<AtomicBool>) -> Self {
        Self { interrupt: flag, ..self }
    }

    pub(crate) fn interrupt(&self) -> Arc<AtomicBool> {
        self.interrupt.clone()
    }

    /// The values of `-mcpu` for `triple`.
    pub fn cpus(&self, triple: &str) -> Result<Vec<String>, Error> {
        let options = Options { triple: Some(triple.to_owned()), ..Options::default() };
        let help = self.execute(self.command(&options).arg("-mcpu=help"), "", options.timeout)?;
        if !help.succeeded() {
            return Err(failure::setup_error(&self.path, &options, &help));
        }
        Ok(discovery::listed_under("Available CPUs", &help.errors))
    }

    /// What it prints for this input, unless it fails.
    pub fn print(&self, options: &Options, input: &str) -> Option<String> {
        let run = self.execute(self.command(options).args(["-o", "-", "-"]), input, options.timeout).ok()?;
        run.succeeded().then_some(run.output)
    }

    /// The name that this llc has for the pass.
    pub fn name_of<'p>(&self, pass: &'p str) -> &'p str {
        other_name(pass).filter(|other| !self.registers(pass) && self.registers(other)).unwrap_or(pass)
    }

    fn registers(&self, pass: &str) -> bool {
        *lock(&self.registered).entry(pass.to_owned()).or_insert_with(|| {
            let options = Options { args: vec![format!("-run-pass={pass}")], ..Options::default() };
            let run = self.execute(self.command(&options).args(["-x", "mir", "-o", "-", "-"]), "", options.timeout);
            run.is_ok_and(|run| !run.errors.contains("is not registered"))
        })
    }

    fn command(&self, options: &Options) -> Command {
        let mut command = Command::new(&self.path);
        command.args(options.arguments());
        command
    }

    fn execute(&self, command: &mut Command, input: &str, limit: Duration) -> Result<Finished, Error> {
        process::run(command, input.as_bytes(), limit, &self.interrupt)
    }
}
