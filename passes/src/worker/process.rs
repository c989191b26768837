//! One worker process, and the messages that pass over its socket.
//!
//! A message is a line `KIND LENGTH`, and then that many bytes. The worker begins with `blocks`. It reads a whole
//! `batch` before it says `ready`, so neither side waits for the other with a full buffer. For each function it may
//! then send `reached` and `complaint`, and ends with `ran`, `refused` or `declined`. It keeps the time limit itself.
//! After `crashed` it has dropped the rest of the batch, and waits for another.

use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use passproof_mir::{Document, Function, MAX_FUNCTION_BYTES, module_text};

use crate::llc::{self, Error, Options, Outcome, read_outcome, verifier_complaint};

/// How often the interrupt flag is read.
const POLL: Duration = Duration::from_millis(50);
const BUFFER_BYTES: usize = 64 << 10;

pub(super) struct Process {
    pub arguments: Vec<String>,
    /// How many it has been given.
    pub functions: usize,
    child: Child,
    socket: BufReader<Socket>,
}

pub(super) enum Answer {
    Done {
        /// `None` if the worker could not read the function.
        outcome: Option<Box<Outcome>>,
        /// The blocks that this process had not reached before.
        reached: Vec<usize>,
    },
    /// With the addresses on the stack, where they tell one crash from another.
    Crashed(Option<String>),
}

/// Reads as if at its end once `interrupt` is set.
struct Socket {
    stream: UnixStream,
    interrupt: Arc<AtomicBool>,
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !self.interrupt.load(Ordering::Relaxed) {
            match self.stream.read(buffer) {
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {}
                result => return result,
            }
        }
        Ok(0)
    }
}

pub(super) fn text_of(function: &Function) -> String {
    let mut text = String::with_capacity(4096);
    _ = std::fmt::write(&mut text, format_args!("{}", module_text(None, [function])));
    text
}

impl Process {
    pub fn start(program: &Path, arguments: Vec<String>, interrupt: Arc<AtomicBool>) -> Result<Self, Error> {
        let start = || -> io::Result<(Child, UnixStream)> {
            let (ours, theirs) = UnixStream::pair()?;
            ours.set_read_timeout(Some(POLL))?;
            let mut command = Command::new(program);
            // In a group of its own, Ctrl-C at a terminal does not reach it and pass for a crash.
            command.args(&arguments).process_group(0).stdout(Stdio::null()).stderr(Stdio::null());
            Ok((command.stdin(OwnedFd::from(theirs)).spawn()?, ours))
        };
        let (child, stream) = start().map_err(|cause| Error::CannotRun { program: program.into(), cause })?;
        let socket = BufReader::with_capacity(BUFFER_BYTES, Socket { stream, interrupt });
        Ok(Self { arguments, functions: 0, child, socket })
    }

    /// The first message. `None`, here and below, means that the process has ended.
    pub fn blocks(&mut self) -> Result<Option<String>, Error> {
        Ok(self.receive()?.filter(|(kind, _)| kind == "blocks").map(|(_, list)| list))
    }

    /// Returns whether the worker has begun on the functions.
    pub fn begin(&mut self, options: &Options, texts: &[String]) -> Result<bool, Error> {
        let target = [&options.triple, &options.cpu, &options.attrs].map(|part| part.as_deref().unwrap_or_default());
        let limit: String = options.timeout.as_millis().clamp(1, u32::MAX.into()).to_string();
        let settings = target.into_iter().chain([if options.verify { "verify" } else { "" }, &limit]);
        let batch: String = settings.chain(texts.iter().map(String::as_str)).collect::<Vec<_>>().join("\0");
        let mut stream: &UnixStream = &self.socket.get_ref().stream;
        let header: String = format!("batch {}\n", batch.len());
        let is_sent = [header, batch].iter().all(|part| stream.write_all(part.as_bytes()).is_ok());
        self.functions += texts.len();
        Ok(is_sent && self.receive()?.is_some_and(|(kind, _)| kind == "ready"))
    }

    pub fn answer(&mut self) -> Result<Option<Answer>, Error> {
        let (mut reached, mut complaint): (Vec<usize>, Option<String>) = Default::default();
        while let Some((kind, text)) = self.receive()? {
            let outcome: Option<Outcome> = match kind.as_str() {
                "reached" => {
                    reached = text.split(' ').filter_map(|number| number.parse().ok()).collect();
                    continue;
                }
                "complaint" => {
                    complaint = Some(verifier_complaint(&text).unwrap_or_default());
                    continue;
                }
                "crashed" => return Ok(Some(Answer::Crashed(Some(text).filter(|stack| !stack.is_empty())))),
                "ran" => Some(read_outcome(document_in(&text).as_ref()).despite(complaint)),
                "refused" => complaint.map(Outcome::Refused),
                _ => None,
            };
            return Ok(Some(Answer::Done { outcome: outcome.map(Box::new), reached }));
        }
        Ok(None)
    }

    fn receive(&mut self) -> Result<Option<(String, String)>, Error> {
        let mut read = || -> Option<(String, String)> {
            let mut header = String::new();
            io::BufRead::read_line(&mut self.socket, &mut header).ok()?;
            let (kind, length) = header.strip_suffix('\n')?.split_once(' ')?;
            let mut bytes: Vec<u8> = vec![0; length.parse().ok().filter(|&length| length <= MAX_FUNCTION_BYTES)?];
            self.socket.read_exact(&mut bytes).ok()?;
            Some((kind.to_owned(), llc::text_of(bytes)))
        };
        let message = read();
        if self.socket.get_ref().interrupt.load(Ordering::Relaxed) { Err(Error::Interrupted) } else { Ok(message) }
    }
}

fn document_in(text: &str) -> Option<Document<'_>> {
    Some(Document { text: text.strip_prefix("---\n")?.strip_suffix("...\n")?, first_line: 2 })
}

impl Drop for Process {
    fn drop(&mut self) {
        // The copy that does the work ends when it finds the socket closed.
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
