//! Checks what passes do to given files and builds.

mod chain;
mod context;
mod history;
mod inputs;
mod job;
mod keys;
mod pipeline;
mod plan;
mod progress;
mod tracing;

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, ensure};
use passproof_reports::{BuildReport, Summary};
use passproof_verify::Verdict;

use crate::exit::Exit;
use crate::files::{MirFile, name_of};
use crate::frontend::{Event, Frontend, Progress, note};
use crate::judge::Checked;
use crate::options::{CheckOptions, RunnerOptions, TargetOptions};
use crate::run_log::RunLog;
use crate::session::is_interrupt;
use crate::{parallel, selection};
use context::Context;
use inputs::Share;
use job::{Job, JobResult};
use plan::Planner;
pub use progress::Counts;

/// The value of `--pass` for a whole pipeline.
pub const ALL: &str = passproof_reports::WHOLE_PIPELINE;

/// What has come in so far.
struct Results<'a> {
    log: RunLog<'a>,
    report: BuildReport,
    /// The names of `--function` that no function has had.
    unmet: BTreeSet<&'a str>,
}

pub fn run(arguments: &CheckOptions, frontend: &mut dyn Frontend) -> Result<Exit> {
    let interrupt = frontend.interrupt_flag()?;
    let Share { units, whole } = inputs::share_of(arguments)?;
    // Another shard may have what this one lacks.
    let may_be_empty = whole.is_some();
    let context = Context::new(arguments, &units, interrupt)?;
    let runner = context.checker.as_ref().map(|checker| &checker.runner);
    let mut log = RunLog::of_check(&context.session, runner, arguments, whole);
    log.save()?;
    let report = BuildReport {
        shard: arguments.shard,
        named_sources: arguments
            .compile_commands
            .iter()
            .flat_map(|_| &arguments.inputs)
            .map(|it| name_of(it))
            .collect(),
        named_functions: arguments.functions.clone(),
        ..BuildReport::default()
    };
    let mut results = Results { log, report, unmet: arguments.functions.iter().map(String::as_str).collect() };
    if context.wants_chains() && !arguments.lit {
        context.counts.files.add(units.len());
        frontend.show(Event::Progress(Progress::Build(&context.counts)))?;
    }
    let is_alone = units.len() == 1;
    // Each file is read only when its jobs are due.
    let jobs =
        units.into_iter().flat_map(|(unit, functions)| Planner { context: &context, functions, is_alone }.jobs(unit));
    parallel::for_each_part(
        context.session.jobs,
        jobs.take_while(|_| !context.session.is_interrupted()),
        |job| job.split(&context),
        |job| job.run(&context),
        |result| result.into_iter().try_for_each(|result| results.add(result, frontend)),
    )?;
    frontend.show(Event::Progress(Progress::Ends))?;
    results.finish(&context, may_be_empty, frontend)
}

/// Refuses what [`run`] would soon stumble over: a missing file, an unknown pass or target, a compiler that cannot run.
/// It asks the compiler only about the first unit that applies.
pub fn validate(arguments: &CheckOptions) -> Result<()> {
    let units = inputs::share_of(arguments)?.units;
    ensure!(!units.is_empty(), "there is no file to check");
    let context = Context::new(arguments, &units, Arc::default())?;
    let mut has_applied = false;
    for (unit, functions) in units {
        for job in (Planner { context: &context, functions, is_alone: false }).jobs(unit) {
            match job {
                Job::Tell(JobResult::Failed(error)) => return Err(error),
                job if !has_applied => has_applied = job.validate(&context)?,
                _ => {}
            }
        }
    }
    Ok(())
}

impl Results<'_> {
    fn add(&mut self, result: JobResult, frontend: &mut dyn Frontend) -> Result<()> {
        match result {
            JobResult::Function(mut result) => {
                if let Some(report) = &result.report {
                    *result.verdicts.tally.chains.entry(report.chain.verdict).or_default() += 1;
                    *result.verdicts.tally.selection.entry(report.chain.selection).or_default() += 1;
                }
                self.log.add(&result.verdicts.tally)?;
                for line in &result.verdicts.lines {
                    self.unmet.remove(line.function.as_str());
                    frontend.show(Event::Function(line))?;
                }
                if let Some(report) = result.report {
                    frontend.show(Event::Chain(&report.chain))?;
                    self.report.functions.push(report);
                }
            }
            JobResult::Compiled(file) => self.report.files.push(*file),
            JobResult::Repeat(entry) => self.report.repeats.push(entry),
            JobResult::Skipped(reason) => self.report.skipped.push(reason),
            JobResult::Failed(error) if is_interrupt(&error) => {}
            JobResult::Failed(error) => self.fail(format!("{error:#}")),
        }
        Ok(())
    }

    fn fail(&mut self, error: String) {
        note(format!("error: {error}"));
        self.report.errors.push(error);
    }

    fn finish(mut self, context: &Context, may_be_empty: bool, frontend: &mut dyn Frontend) -> Result<Exit> {
        let (arguments, session) = (context.arguments, &context.session);
        if !may_be_empty && !session.is_interrupted() {
            for name in std::mem::take(&mut self.unmet) {
                self.fail(format!("no function named {name} was checked"));
            }
        }
        let Self { mut log, mut report, .. } = self;
        log.skipped = report.skipped.len() as u64;
        log.cached = context.cache().map(|_| context.counts.cached.get());
        let (is_idle, has_failed) = (log.tally.functions == 0, !report.errors.is_empty());
        let mut summary = log.finish((is_idle && !may_be_empty) || has_failed)?;
        summary.runner.get_or_insert_with(|| "clang".to_owned());
        if !is_idle || has_failed || may_be_empty || report.skipped.len() > 1 {
            report.skipped.iter().for_each(|reason| note(format!("skipped {reason}")));
        }
        if !is_idle {
            context.checker.iter().for_each(|checker| note(format!("checked with {}", checker.runner)));
        }
        context.compilers().iter().try_for_each(|compiler| frontend.show(Event::Compiler(compiler)))?;
        frontend.show(if is_idle { Event::EmptySummary(&summary) } else { Event::Summary(&summary) })?;
        if context.wants_chains() {
            report.findings.clone_from(&summary.findings);
            report.errors.extend(summary.interrupted.then(|| "all that came after an interrupt".to_owned()));
            session.collector.store.iter().try_for_each(|store| report.save(store))?;
            frontend.show(Event::Build(&report))?;
        }
        let flaw = match report.skipped.first() {
            _ if has_failed || summary.interrupted => Some(String::new()),
            _ if !is_idle => None,
            _ if may_be_empty => {
                note("this shard has no function");
                None
            }
            Some(reason) => Some(format!("nothing could be checked: {reason}")),
            None => Some("nothing could be checked: the input has no function for this pass".to_owned()),
        };
        let exit = session.exit(&summary, flaw, arguments.undecided);
        let bisected = |id: &String| bisection(session.collector.has_met(id), &summary, has_failed);
        Ok(arguments.bisect.as_ref().map_or(exit, bisected))
    }
}

/// Another miscompile does not hide this one, but a crash or a missing verdict may.
fn bisection(is_met: bool, summary: &Summary, has_failed: bool) -> Exit {
    let may_hide = |verdict: &Verdict| verdict.is_undecided() || *verdict == Verdict::Crash;
    if is_met {
        Exit::Finding
    } else if has_failed
        || summary.interrupted
        || summary.tally.functions == 0
        || summary.tally.verdicts.keys().any(may_hide)
    {
        Exit::CannotTell
    } else {
        Exit::Clean
    }
}

/// The verdicts on what `pass` does to the functions of a text. Nothing is shown or saved.
pub fn text(mir: &str, pass: &str, target: &TargetOptions, runner: &RunnerOptions) -> Result<Vec<Checked>> {
    let (file, passes) = (MirFile::new("mir".to_owned(), mir.to_owned())?, [pass.to_owned()]);
    let checker = runner.checker(&passes, &Arc::default())?;
    let options = target.for_mir(mir, &passes);
    selection::validate(&checker, &options, &passes)?;
    let mut checked = Vec::new();
    for batch in file.batches(1) {
        checked.extend(file.check(batch, &checker, &options, &passes, |_| true)?);
    }
    ensure!(!checked.is_empty(), "the text holds no function");
    Ok(checked)
}
