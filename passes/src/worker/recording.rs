//! Makes a [`Trace`] from one compilation in the worker.
//!
//! The worker writes messages, each a line `KIND LENGTH` and then that many bytes:
//!
//! | Kind | Holds |
//! |---|---|
//! | `pass` | the name and the title of each machine pass, in order. A pass that LLVM does not register has no name |
//! | `at` | the number of a function, and the position of the pass that has just run on it |
//! | `ir` | that function's definition with its metadata, if it is new or has changed |
//! | `mir` | its MIR, if that may have changed |
//! | `module` | the IR at the end |
//! | `object` | the object file |

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek};
use std::process::Command;
use std::sync::Arc;

use passproof_mir::ir::IrIndex;

use super::Worker;
use crate::catalog::OUTLINER;
use crate::llc::{self, Compilation, Error, ObjectCode, unregistered_name};
use crate::trace::{Change, History, Ir, Place, SELECTION_ENDS, Snapshot, Spool, Text, Trace, document};
use crate::{REWRITER, assigns_out_of_sight};

/// What stands around a function's MIR.
const OPENING: &str = "---\n";
const CLOSING: &str = "...\n";
/// A function's name is on the first line of its MIR. C++ has names of several kilobytes.
const MOST_NAME_BYTES: usize = 1 << 20;

impl Worker {
    /// Compiles `module` as `compilation` would. Gives the reason if that fails, or gives other code than the compiler does.
    pub fn trace(&self, compilation: &Compilation, module: &[u8]) -> Result<Result<Trace, String>, Error> {
        let mut command = Command::new(&self.path);
        command.arg("whole-pipeline").args(compilation.llc_arguments());
        if compilation.verifies() {
            command.arg("-verify-machineinstrs");
        }
        let Some(shipped) = compilation.object_code()? else {
            return Ok(Err("the compiler makes no object file of it".to_owned()));
        };
        let (limit, interrupt) = (compilation.whole_file_limit(), self.llc.interrupt());
        let (run, output) = llc::run_to_file(&mut command, module, limit, &interrupt, None)?;
        if !run.succeeded() {
            return Ok(Err(format!("the worker failed: {}", run.cause())));
        }
        let messages = messages_in(&output).map_err(Error::TemporaryFile)?;
        let spool = Spool::of(output);
        let only = |kind: &str| messages.iter().find(|(own, _)| own == kind).map(|(_, text)| *text);
        let (Some(module), Some(object)) = (only("module"), only("object")) else {
            return Ok(Err("the worker's output is cut short".to_owned()));
        };
        if ObjectCode::read(&spool.bytes(object)?) != Some(shipped) {
            return Ok(Err(format!(
                "the worker's object code differs from that of {}",
                compilation.program().display()
            )));
        }
        let module = Arc::new(IrIndex::new(spool.read(module)?));
        trace_of(spool, &messages, &module).map(Ok)
    }
}

fn messages_in(mut file: &File) -> io::Result<Vec<(String, Text)>> {
    file.rewind()?;
    let (mut reader, mut messages, mut start) = (BufReader::with_capacity(64, file), Vec::new(), 0);
    let mut header = String::new();
    while reader.read_line(&mut header)? > 0 {
        let parsed = header.trim_end().split_once(' ').and_then(|(kind, length)| Some((kind, length.parse().ok()?)));
        let Some((kind, length)): Option<(&str, usize)> = parsed else { break };
        start += header.len() as u64;
        messages.push((kind.to_owned(), Text { start, length }));
        start += length as u64;
        reader.seek_relative(length as i64)?;
        header.clear();
    }
    Ok(messages)
}

fn trace_of(spool: Spool, messages: &[(String, Text)], module: &Arc<IrIndex>) -> Result<Trace, Error> {
    let mut passes: Vec<String> = Vec::new();
    // Of each function: its snapshots, each with the position of the pass behind which it was taken.
    let mut functions: Vec<Vec<(usize, Snapshot)>> = Vec::new();
    let (mut function, mut position, mut code) = (0, 0, None);
    for &(ref kind, text) in messages {
        match kind.as_str() {
            "pass" => passes.push(name_of(&spool.read(text)?)),
            "at" => {
                let numbers: Vec<usize> = spool.read(text)?.split(' ').filter_map(|it| it.parse().ok()).collect();
                [function, position] = numbers.try_into().unwrap_or_default();
                functions.resize_with(functions.len().max(function + 1), Vec::new);
            }
            "ir" => code = Some(text),
            "mir" => {
                let length = text.length.saturating_sub(OPENING.len() + CLOSING.len());
                let mut mir = Text { start: text.start + OPENING.len() as u64, length };
                let last = functions[function].last().map(|(_, last)| last);
                if let Some(last) = last.filter(|last| last.mir.length == length)
                    && spool.bytes(last.mir)? == spool.bytes(mir)?
                {
                    mir = last.mir;
                }
                let ir = Ir { module: module.clone(), code: code.take().or(last.and_then(|last| last.ir.code)) };
                functions[function].push((position, Snapshot { mir, ir }));
            }
            _ => {}
        }
    }
    let places = places_of(&passes);
    let mut trace =
        Trace { passes, places, functions: Vec::new(), has_lost_functions: false, outlined: Vec::new(), spool };
    for snapshots in functions {
        add_history(&mut trace, &snapshots)?;
    }
    Ok(trace)
}

fn name_of(message: &str) -> String {
    let (name, title) = message.split_once(' ').unwrap_or_default();
    if name.is_empty() { unregistered_name(title).unwrap_or(title) } else { name }.to_owned()
}

fn places_of(passes: &[String]) -> Vec<Place> {
    let mut places: Vec<Place> = Vec::new();
    let mut position = 0;
    while let Some(pass) = passes.get(position) {
        let rewriter = passes[position..].iter().position(|later| later == REWRITER);
        let end = position + 1 + rewriter.filter(|_| assigns_out_of_sight(pass)).unwrap_or(0);
        let instance = passes[..position].iter().filter(|earlier| *earlier == pass).count();
        places.push(Place { pass: pass.clone(), instance, position, end });
        position = end;
    }
    places
}

fn add_history(trace: &mut Trace, snapshots: &[(usize, Snapshot)]) -> Result<(), Error> {
    let Some((first_position, first)) = snapshots.first() else { return Ok(()) };
    let ahead_of = |position: usize| snapshots.iter().rfind(|(own, _)| *own < position).map(|(_, it)| it.clone());
    let start = trace.spool.read(Text { length: first.mir.length.min(MOST_NAME_BYTES), ..first.mir })?;
    let name = document(start.split_inclusive('\n').next().unwrap_or_default()).name().unwrap_or_default().into_owned();
    let is_outlined = trace.passes.get(*first_position).is_some_and(|pass| pass == OUTLINER);
    if is_outlined {
        trace.outlined.extend(document(&trace.spool.read(first.mir)?).parse("LLVM's output"));
    }
    let mut changes = Vec::new();
    for (index, place) in trace.places.iter().enumerate() {
        let (before, after) = (ahead_of(place.position), ahead_of(place.end));
        if before.is_some() || (after.is_some() && !is_outlined) {
            changes.push((index, Change::Printed { before, after, complaint: None }));
        }
    }
    let selection = trace.passes.iter().rposition(|pass| pass == SELECTION_ENDS);
    let selected = selection.and_then(|position| ahead_of(position + 1));
    // The last snapshot is always sent. If it is missing, so is the code.
    let emitted = snapshots.last().filter(|(position, _)| position + 1 == trace.passes.len()).map(|(_, it)| it.clone());
    trace.functions.push(History { name, ordinal: 0, selected, changes, emitted, is_outlined });
    Ok(())
}
