//! Why nothing could be run. What goes wrong with one function is an [`super::Outcome`] instead.

use std::io;
use std::path::PathBuf;

use passproof_mir::ParseError;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("no llc was found on PATH or in /usr/lib/llvm-N/bin: install LLVM, or name an llc with --llc")]
    NoLlc,
    #[error("{} is not an llc: its --version names no LLVM version", .0.display())]
    NotLlc(PathBuf),
    #[error("no passproof-worker was found: build it with `passproof worker`, or name one with --worker")]
    NoWorker,
    #[error("{} is not a worker for this version of passproof: build one with `passproof worker`", .0.display())]
    NotWorker(PathBuf),
    #[error(
        "the worker has LLVM {worker} and llc has {llc}: name another --llc, or `passproof worker --llvm-config PATH`"
    )]
    OtherLlvm { worker: String, llc: String },
    #[error("cannot run {}: {cause}", program.display())]
    CannotRun { program: PathBuf, cause: io::Error },
    #[error("cannot use a temporary file: {0}")]
    TemporaryFile(io::Error),
    #[error("{}: {cause}", file.display())]
    BadInput { file: PathBuf, cause: String },
    #[error(transparent)]
    Parse(#[from] ParseError),
    #[error("{} has no target for the triple `{triple}`", program.display())]
    UnknownTarget { program: PathBuf, triple: String },
    #[error("{} does not know the CPU `{cpu}` for this target: -mcpu=help lists those that it knows", program.display())]
    UnknownCpu { program: PathBuf, cpu: String },
    #[error("{} does not know the feature `{feature}` for this target: -mattr=help lists those that it knows", program.display())]
    UnknownFeature { program: PathBuf, feature: String },
    #[error("{} does not know the pass `{pass}`{}", program.display(), hint(nearest))]
    UnknownPass { program: PathBuf, pass: String, nearest: Option<String> },
    #[error("{} does not know the option `{option}`", program.display())]
    UnknownOption { program: PathBuf, option: String },
    #[error("`{pass}` is not among the machine passes for {triple} with these options: check the target and -O level")]
    NotInPipeline { pass: String, triple: String },
    /// It fails whatever the functions, or before it reaches the pass.
    #[error("{} failed: {cause}", program.display())]
    Failed { program: PathBuf, cause: String },
    /// It ended well, but its output is empty or incomplete.
    #[error("{} {fault}", program.display())]
    BadOutput { program: PathBuf, fault: String },
    /// An entry of a compilation database that runs no machine pass of LLVM's.
    #[error("{0}")]
    DoesNotApply(String),
    #[error("interrupted")]
    Interrupted,
}

fn hint(nearest: &Option<String>) -> String {
    nearest.as_ref().map_or_else(String::new, |name| format!(": did you mean `{name}`?"))
}
