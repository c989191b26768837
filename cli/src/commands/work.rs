//! The commands whose work the engine does. Each hands over its options, and prints what comes back.

use std::io::{self, Write};

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use passproof_engine::files::name_of;
use passproof_engine::gate::REPORT;
use passproof_engine::interpret::InterpretOptions;
use passproof_engine::minimise::Minimised;
use passproof_engine::options::{ConformOptions, FuzzOptions, GenOptions};
use passproof_engine::{self as engine, Exit, predicates};
use passproof_passes::worker::Worker;
use passproof_reports::{Entry, PAGE, Summary, Triage, counted, printable};
use serde_json::json;

use crate::arguments::{self, Check, Compare, Conform, Fuzz, Gate, Gen, Minimise, Prove, Reduce, Run, Sched};
use crate::output::{Output, note};

pub fn compare(arguments: Compare) -> Result<Exit> {
    let mut output = Output::new(arguments.results.json);
    engine::compare::run(&arguments.into(), &mut output)
}

pub fn check(arguments: Check) -> Result<Exit> {
    let mut output = Output::new(arguments.results.json);
    output.is_terse = arguments.pass == [engine::check::ALL];
    output.out.clone_from(&arguments.results.out);
    engine::check::run(&arguments.into(), &mut output)
}

pub fn fuzz(arguments: Fuzz) -> Result<Exit> {
    let mut output = Output::new(arguments.results.json);
    output.llc = arguments.campaign.runner.llc.clone();
    output.most_explained = arguments.explain;
    let options = FuzzOptions::from(arguments);
    if predicates::is_meant(&options.campaign) {
        return engine::fuzz::scheduling::run(&options, &mut output);
    }
    engine::fuzz::run(options, &mut output)
}

pub fn generate(arguments: Gen) -> Result<Exit> {
    let options = GenOptions::from(arguments);
    let text = if predicates::is_meant(&options.campaign) {
        engine::generate::samples(&options)?
    } else {
        engine::generate::functions(&options)?
    };
    io::stdout().write_all(text.as_bytes())?;
    Ok(Exit::Clean)
}

pub fn prove(arguments: Prove) -> Result<Exit> {
    let mut output = Output::new(arguments.results.json);
    output.llc = arguments.runner.llc.clone();
    engine::prove::run(&arguments.into(), &mut output)
}

pub fn run(arguments: Run) -> Result<Exit> {
    let Run { file, function, target, set, steps, json } = arguments;
    let options = InterpretOptions { file, function, target: target.into(), set, steps };
    engine::interpret::run(&options, &mut Output::new(json))
}

pub fn sched(arguments: Sched) -> Result<Exit> {
    engine::sched::run(&arguments.file, &arguments.target.into(), &mut Output::new(arguments.json))
}

pub fn conform(Conform { emulator, llc, json, target }: Conform) -> Result<Exit> {
    let (output, all) =
        (Output::new(json), engine::conform::run(&ConformOptions { target: target.into(), llc, emulator })?);
    for each in &all {
        output.either("opcode", each, || match &each.problem {
            None => format!("{:24} agrees on {}", each.opcode, counted(each.states as u64, "state")),
            Some(problem) => {
                format!("{:24} does not agree: {}", each.opcode, printable(&problem.replace("\n    ", ": ")))
            }
        })?;
    }
    Ok(if all.iter().any(|each| each.problem.is_some()) { Exit::Finding } else { Exit::Clean })
}

pub fn gate(arguments: Gate) -> Result<Exit> {
    let (mut output, report) = (Output::new(arguments.json), arguments.out.join(REPORT));
    let (release, exit) = engine::gate::run(&arguments.into(), &mut output)?;
    output.either("summary", &release, || {
        let failures = release.failures.iter().map(|failure| format!("  {}\n", printable(failure))).collect::<String>();
        let result = if release.passed { "is passed" } else { "fails" };
        let chains = release.chains.iter().map(|(verdict, count)| format!("{count} {verdict}")).collect::<Vec<_>>();
        let functions = counted(release.chains.values().sum(), "function");
        let chains = if chains.is_empty() { String::new() } else { format!("{functions}: {}\n", chains.join(", ")) };
        format!("{chains}{failures}The gate {result}: see {}", printable(&name_of(&report)))
    })?;
    Ok(exit)
}

pub fn reduce(arguments: Reduce) -> Result<Exit> {
    let output = Output::new(arguments.json);
    let reduced = engine::reduce_file::run(&arguments.into(), &output)?;
    output.either("summary", &reduced, || reduced.mir.trim_end().to_owned())?;
    Ok(Exit::Finding)
}

pub fn minimise(arguments: Minimise) -> Result<Exit> {
    let (output, out) = (Output::new(arguments.json), arguments.out.clone());
    let Minimised { given, kept, coverage } = engine::minimise::run(&arguments.into(), &output)?;
    let (blocks, reached) = (coverage.blocks, coverage.reached);
    let line = json!({"functions": given, "kept": kept, "blocks": blocks, "reached": reached});
    output.either("minimised", line, || {
        let functions = counted(given as u64, "function");
        format!("{kept} of {functions} reach {reached} of {blocks} blocks, and are in {}", out.display())
    })?;
    Ok(Exit::Clean)
}

pub fn triage(arguments: arguments::Triage) -> Result<Exit> {
    let (output, out) = (Output::new(arguments.json), arguments.out.clone());
    let (triage, exit) = engine::triage::run(&arguments.into(), &output)?;
    print_triage(&output, &triage, &out)?;
    Ok(exit)
}

fn print_triage(output: &Output, triage: &Triage, out: &Path) -> Result<()> {
    triage.skipped.iter().for_each(|reason| note(format!("skipped: {reason}")));
    triage.problems.iter().for_each(|problem| note(format!("error: {problem}")));
    let seconds = triage.runs.iter().map(|run| run.summary.seconds).sum();
    let mut summary =
        json!(Summary { tally: triage.tally(), skipped: triage.skipped.len() as u64, seconds, ..Summary::default() });
    summary["findings"] = json!(triage.findings);
    summary["absent"] = json!(triage.absent);
    summary["problems"] = json!(triage.problems);
    output.either("summary", summary, || {
        let mut lines = Vec::new();
        for each in &triage.findings {
            let Entry { id, verdict, count, cause, .. } = &each.entry;
            lines.push(format!("{:6} {id}  {verdict}, {}", each.entry.standing(), counted(*count, "failure")));
            lines.extend(
                [cause, &each.history(), &each.link]
                    .into_iter()
                    .filter(|text| !text.is_empty())
                    .map(|text| format!("{:7}{text}", "")),
            );
        }
        lines.extend(
            triage.absent.iter().map(|known| format!("{:6} {}  known, and not seen in these runs", "gone", known.id)),
        );
        lines.push(format!("{}; see {}", triage.headline(), out.join(PAGE).display()));
        lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n")
    })?;
    Ok(())
}

pub fn worker(llvm_config: Option<&Path>, out: Option<PathBuf>) -> Result<Exit> {
    let folder = out.map_or_else(|| std::env::current_exe().map(|own| own.with_file_name("")), Ok)?;
    let built = Worker::build(llvm_config, &folder);
    let path = built.with_context(|| format!("cannot build the worker in {}", folder.display()))?;
    Output::new(false).print(printable(&name_of(&path)))?;
    Ok(Exit::Clean)
}
