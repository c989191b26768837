//! From the command line to a command, and from its result to the exit status.

mod list;
mod manual;
mod work;

use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{io, panic};

use anyhow::Result;
use clap::Parser;
use passproof_engine::{Exit, big_thread};

use crate::arguments::{Command, CommandLine};
use crate::output::{note, print_engine_notes};

/// A bug of ours may strike on every function of a campaign.
const PANICS_SHOWN: usize = 3;

/// Runs the command that this process was given.
pub fn command_line() -> ExitCode {
    let command = CommandLine::parse().command;
    env_logger::Builder::from_env("PASSPROOF_LOG")
        .filter_module("z3", log::LevelFilter::Off)
        .format_target(false)
        .init();
    print_engine_notes();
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
        Command::Compare(arguments) => work::compare(arguments),
        Command::Check(arguments) => work::check(arguments),
        Command::Fuzz(arguments) => work::fuzz(arguments),
        Command::Gen(arguments) => work::generate(arguments),
        Command::Prove(arguments) => work::prove(arguments),
        Command::Gate(arguments) => work::gate(arguments),
        Command::Reduce(arguments) => work::reduce(arguments),
        Command::Minimise(arguments) => work::minimise(arguments),
        Command::Triage(arguments) => work::triage(arguments),
        Command::Run(arguments) => work::run(arguments),
        Command::Sched(arguments) => work::sched(arguments),
        Command::Conform(arguments) => work::conform(arguments),
        Command::Worker { llvm_config, out } => work::worker(llvm_config.as_deref(), out),
        Command::List(arguments) => list::execute(&arguments),
        Command::Completions { shell } => manual::completions(shell),
        Command::Man { out } => manual::man(out.as_deref()),
    }
}
