//! The outside programs: llc, a linker and QEMU.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use passproof_passes::llc::Llc;
use wait_timeout::ChildExt;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot run {program}: {cause} (on Debian, install llvm, lld and qemu-user)")]
    CannotRun { program: String, cause: io::Error },
    #[error("{program} failed: {message}")]
    Failed { program: &'static str, message: String },
    #[error("cannot use a temporary file: {0}")]
    TemporaryFile(#[from] io::Error),
}

/// An llc of LLVM 15 or later, and the `ld.lld` beside it, beside the newest llc, or else on the path.
#[derive(Clone, Debug)]
pub struct Tools {
    pub(crate) llc: PathBuf,
    pub(crate) linker: PathBuf,
}

impl Tools {
    pub fn beside(llc: &Llc) -> Self {
        let sibling =
            |llc: &Llc| Some(fs::canonicalize(llc.path()).ok()?.with_file_name("ld.lld")).filter(|it| it.exists());
        let linker = sibling(llc).or_else(|| sibling(&Llc::newest().ok()?)).unwrap_or_else(|| "ld.lld".into());
        Self { llc: fs::canonicalize(llc.path()).unwrap_or_else(|_| llc.path().to_owned()), linker }
    }
}

pub(crate) struct Finished {
    pub output: Vec<u8>,
    /// What the program said, if it did not succeed.
    pub failure: Option<String>,
}

/// By what an emulator has said when its program failed. An assertion is its own, as QEMU 7.2 has on RISC-V's `vfcvt.rtz`.
pub(crate) fn lacks_instruction(failure: &str) -> bool {
    ["SIGILL", "unhandled CPU exception", "Assertion", "Bail out!"].iter().any(|words| failure.contains(words))
}

/// Runs `command` with `folder` as its own, so that a core dump goes away with that.
pub(crate) fn run(command: &mut Command, folder: &Path, input: &[u8], limit: Duration) -> Result<Finished, Error> {
    let [stdin, stdout, stderr] = ["stdin", "stdout", "stderr"].map(|name| folder.join(name));
    fs::write(&stdin, input)?;
    command.current_dir(folder).stdin(File::open(stdin)?);
    command.stdout(Stdio::from(File::create(&stdout)?)).stderr(Stdio::from(File::create(&stderr)?));
    let program = command.get_program().to_string_lossy().into_owned();
    let mut child = command.spawn().map_err(|cause| Error::CannotRun { program, cause })?;
    let failure = match child.wait_timeout(limit)? {
        Some(status) if status.success() => None,
        Some(status) => Some(format!("{} ({status})", String::from_utf8_lossy(&fs::read(stderr)?).trim())),
        None => {
            child.kill()?;
            child.wait()?;
            Some(format!("no end after {} seconds", limit.as_secs()))
        }
    };
    Ok(Finished { output: fs::read(stdout)?, failure })
}
