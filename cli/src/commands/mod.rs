//! A module for each command.

mod check;
mod compare;
mod fuzz;
mod fuzz_ir;
mod fuzz_predicates;
mod gate;
mod generate;
mod list;
mod manual;
mod minimise;
mod prove;
mod reduce;
mod run;
mod sched;
mod triage;

use std::path::Path;
use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{io, panic};

use anyhow::{Context, Result};
use clap::Parser;

use crate::arguments::{Command, CommandLine};
use crate::exit::Exit;
use crate::output::{Output, note};
use crate::parallel::big_thread;
use crate::predicates;
pub(crate) use check::MirFile;
pub use compare::Comparison;
pub use fuzz::DEFAULT_OUT;

/// A bug of ours may strike on every function of a campaign.
const PANICS_SHOWN: usize = 3;

/// Runs the command that this process was given.
pub fn command_line() -> ExitCode {
    let command = CommandLine::parse().command;
    env_logger::Builder::from_env("PASSPROOF_LOG")
        .filter_module("z3", ::log::LevelFilter::Off)
        .format_target(false)
        .init();
    let unusable = match &command {
        Command::Check(check) if check.bisect.is_some() => Exit::CannotTell,
        _ => Exit::Unusable,
    };
    let panics = AtomicUsize::new(0);
    panic::set_hook(Box::new(move |panic| {
        if panics.fetch_add(1, Ordering::Relaxed) < PANICS_SHOWN {
            note(format!("a bug in passproof, not in LLVM: {}", panic.to_string().replace('\n', " ")));
        }
    }));
    let ended = big_thread().spawn(|| execute(command)).map_err(Into::into);
    let exit = ended.and_then(|thread| thread.join().unwrap_or(Ok(unusable))).unwrap_or_else(|error| {
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            return Exit::BrokenPipe;
        }
        note(format!("error: {error:#}"));
        unusable
    });
    exit.into()
}

fn execute(command: Command) -> Result<Exit> {
    match command {
        Command::Compare(arguments) => compare::execute(&arguments),
        Command::Check(arguments) => check::execute(&arguments, &mut Output::new(arguments.results.json)),
        Command::Fuzz(arguments) if predicates::is_meant(&arguments.campaign) => fuzz_predicates::execute(&arguments),
        Command::Fuzz(arguments) => fuzz::execute(&mut Output::new(arguments.results.json), arguments),
        Command::Gen(arguments) if predicates::is_meant(&arguments.campaign) => generate::samples(&arguments),
        Command::Gen(arguments) => generate::execute(&arguments),
        Command::Run(arguments) => run::execute(&arguments),
        Command::Sched(arguments) => sched::execute(&arguments),
        Command::Prove(arguments) => prove::execute(&arguments, &mut Output::new(arguments.results.json)),
        Command::Gate(arguments) => gate::execute(&arguments),
        Command::Reduce(arguments) => reduce::execute(&arguments),
        Command::Minimise(arguments) => minimise::execute(&arguments),
        Command::Triage(arguments) => triage::execute(&arguments),
        Command::List(arguments) => list::execute(&arguments),
        Command::Completions { shell } => manual::completions(shell),
        Command::Man { out } => manual::man(out.as_deref()),
    }
}

fn name_of(path: &Path) -> String {
    if path == Path::new("-") { "<stdin>".to_owned() } else { path.to_string_lossy().into_owned() }
}

fn read(path: &Path) -> Result<String> {
    passproof_mir::read_file(path).with_context(|| format!("cannot read {}", name_of(path)))
}
