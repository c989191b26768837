//! Runs one child under a time limit, and leaves no process or file behind however this program ends.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::panic::resume_unwind;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use landlock::{
    ABI, AccessFs, RestrictionStatus, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, path_beneath_rules,
};
use wait_timeout::ChildExt;

use super::{Error, Options};

/// How often the interrupt flag is read.
const POLL: Duration = Duration::from_millis(50);
/// How long an aborted LLVM may take to print where it was.
const LAST_WORDS: Duration = Duration::from_secs(1);

pub(crate) struct Finished {
    /// `None` if it ran out of time.
    pub status: Option<ExitStatus>,
    pub output: String,
    pub errors: String,
    pub elapsed: Duration,
}

impl Finished {
    pub fn succeeded(&self) -> bool {
        self.status.is_some_and(|status| status.success())
    }
}

/// A shell that leads the child's process group. It aborts the group for each line that it reads, and kills the group
/// when its input closes, which the kernel does even after SIGKILL. So the children of a wrapper script end too, and
/// Ctrl-C at a terminal does not reach llc and pass for a crash.
struct Guard(Child);

impl Guard {
    fn start() -> Result<Self, Error> {
        const SCRIPT: &str = "trap '' ABRT; while read line; do kill -s ABRT 0; done; kill -s KILL 0";
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", SCRIPT]).process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        shell.spawn().map(Self).map_err(|cause| cannot_run(&shell, cause))
    }

    fn abort_group(&mut self) -> io::Result<()> {
        self.0.stdin.as_mut().map_or(Ok(()), |pipe| pipe.write_all(b"\n"))
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        // `wait` closes the pipe first.
        let _ = self.0.wait();
    }
}

fn cannot_run(command: &Command, cause: io::Error) -> Error {
    Error::CannotRun { program: command.get_program().into(), cause }
}

pub(super) fn run(
    command: &mut Command,
    input: &[u8],
    limit: Duration,
    interrupt: &AtomicBool,
) -> Result<Finished, Error> {
    run_to_file(command, input, limit, interrupt, None).and_then(with_output)
}

pub(super) fn with_output((finished, output): (Finished, File)) -> Result<Finished, Error> {
    Ok(Finished { output: text_of(contents(output)?), ..finished })
}

/// Leaves the output in a file. With `writable`, the child can create and change files only in that folder.
pub(crate) fn run_to_file(
    command: &mut Command,
    input: &[u8],
    limit: Duration,
    interrupt: &AtomicBool,
    writable: Option<&Path>,
) -> Result<(Finished, File), Error> {
    let (output, errors) = redirect(command, input).map_err(Error::TemporaryFile)?;
    let start = Instant::now();
    let guard = Guard::start()?;
    command.process_group(guard.0.id() as i32);
    let child = match writable {
        Some(folder) => spawn_confined(command, folder),
        None => command.spawn(),
    };
    let status = child
        .and_then(|child| supervise(child, guard, limit, interrupt))
        .map_err(|cause| cannot_run(command, cause))?;
    if interrupt.load(Ordering::Relaxed) {
        return Err(Error::Interrupted);
    }
    let finished =
        Finished { status, elapsed: start.elapsed(), output: String::new(), errors: text_of(contents(errors)?) };
    if !finished.succeeded() && finished.errors.contains("IO failure on output stream") {
        return Err(Error::TemporaryFile(io::Error::other("LLVM could not write its output: is the disk full?")));
    }
    Ok((finished, output))
}

/// What a program prints in answer to a question about itself.
pub(crate) fn output_of(command: &mut Command) -> Result<String, Error> {
    Ok(run(command, b"", Options::default().timeout, &AtomicBool::new(false))?.output)
}

/// Files with no name stand in for pipes: they need no threads, and vanish with the process.
fn redirect(command: &mut Command, input: &[u8]) -> io::Result<(File, File)> {
    let mut source = tempfile::tempfile()?;
    source.write_all(input)?;
    source.rewind()?;
    let (output, errors) = (tempfile::tempfile()?, tempfile::tempfile()?);
    command.stdin(source).stdout(output.try_clone()?).stderr(errors.try_clone()?);
    Ok((output, errors))
}

/// Landlock binds a thread and its children for good, so the child is started from a thread of its own. It does nothing
/// on a kernel that lacks it.
fn spawn_confined(command: &mut Command, folder: &Path) -> io::Result<Child> {
    let writes = AccessFs::from_write(ABI::V3);
    let restrict = || -> Result<RestrictionStatus, RulesetError> {
        let rules = path_beneath_rules([folder, Path::new("/dev/null")], writes);
        Ruleset::default().handle_access(writes)?.create()?.add_rules(rules)?.restrict_self()
    };
    let spawn = || restrict().map_err(io::Error::other).and_then(|_| command.spawn());
    thread::scope(|scope| scope.spawn(spawn).join()).unwrap_or_else(|panic| resume_unwind(panic))
}

fn supervise(
    mut child: Child,
    mut guard: Guard,
    limit: Duration,
    interrupt: &AtomicBool,
) -> io::Result<Option<ExitStatus>> {
    let start = Instant::now();
    while !interrupt.load(Ordering::Relaxed) {
        if let Some(status) = child.wait_timeout(POLL)? {
            return Ok(Some(status));
        }
        if start.elapsed() > limit {
            // LLVM's crash handler names the function that it is stuck in.
            guard.abort_group()?;
            child.wait_timeout(LAST_WORDS)?;
            break;
        }
    }
    child.kill()?;
    child.wait()?;
    Ok(None)
}

pub(super) fn contents(mut file: File) -> Result<Vec<u8>, Error> {
    let mut bytes: Vec<u8> = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut bytes)).map_err(Error::TemporaryFile)?;
    Ok(bytes)
}

pub(crate) fn text_of(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}
