//! Checks what passes do to given files and builds.

mod chain;
mod pipeline;
mod plan;

use std::sync::Arc;

use anyhow::{Result, ensure};
use passproof_reports::Summary;
use passproof_verify::Verdict;

use crate::checker::Checker;
use crate::collector::Effort;
use crate::exit::Exit;
use crate::files::{INPUT_EXTENSIONS, MirFile, files_under};
use crate::frontend::{Event, Frontend, note};
use crate::judge::Checked;
use crate::options::{CheckOptions, RunnerOptions, TargetOptions};
use crate::run_log::RunLog;
use crate::session::{CheckingSession, FileVerdicts, is_interrupt};
use crate::{parallel, selection};
pub use chain::{Chain, Weakest};
use chain::{ChainBuilder, Stage};

/// The value of `--pass` for a whole pipeline.
pub const ALL: &str = "all";

struct Context<'a> {
    arguments: &'a CheckOptions,
    /// `None` where only clang runs.
    checker: Option<Checker>,
    session: CheckingSession,
}

/// What a job has to tell.
enum JobResult {
    Verdicts(Box<FileVerdicts>),
    /// Under `--pass all`, a pipeline tells these three in this order. An error or an interrupt may cut that short.
    ChainsBegin(ChainBuilder),
    Stage(Box<Stage>),
    ChainsEnd,
    /// A `RUN:` line or a file that does not apply.
    Skipped(String),
    Failed(anyhow::Error),
}

pub fn run(arguments: &CheckOptions, frontend: &mut dyn Frontend) -> Result<Exit> {
    let interrupt = frontend.interrupt_flag()?;
    let files = files_under(&arguments.inputs, &INPUT_EXTENSIONS)?;
    let checker =
        (!arguments.inputs.is_empty()).then(|| arguments.runner.checker(&arguments.pass, &interrupt)).transpose()?;
    let context =
        Context { arguments, checker, session: CheckingSession::new(&arguments.results, Effort::Steady, interrupt)? };

    let runner = context.checker.as_ref().map(|checker| &checker.runner);
    let mut log = RunLog::new(&context.session, runner, &arguments.pass, &arguments.target);
    log.save()?;
    let (mut skipped, mut has_failed) = (Vec::new(), false);
    let mut chains: Option<ChainBuilder> = None;
    let jobs = plan::jobs(&context, files)?.take_while(|_| !context.session.is_interrupted());
    parallel::for_each(
        context.session.jobs,
        jobs,
        |job| job.run(&context),
        |results| {
            for result in results {
                match result {
                    JobResult::Verdicts(verdicts) => {
                        log.add(&verdicts.tally)?;
                        verdicts.lines.iter().try_for_each(|line| frontend.show(Event::Function(line)))?;
                    }
                    JobResult::ChainsBegin(builder) => chains = Some(builder),
                    JobResult::Stage(stage) => {
                        if let Some(chains) = &mut chains {
                            chains.add(*stage);
                        }
                    }
                    JobResult::ChainsEnd => show_chains(chains.take(), &mut log, frontend)?,
                    JobResult::Skipped(reason) => skipped.push(reason),
                    JobResult::Failed(error) if is_interrupt(&error) => {}
                    JobResult::Failed(error) => {
                        note(format!("error: {error:#}"));
                        has_failed = true;
                    }
                }
            }
            Ok(())
        },
    )?;
    show_chains(chains, &mut log, frontend)?;

    log.skipped = skipped.len() as u64;
    let is_idle = log.tally.functions == 0;
    let mut summary = log.finish(is_idle || has_failed)?;
    summary.runner.get_or_insert_with(|| "clang".to_owned());
    if !is_idle || has_failed || skipped.len() > 1 {
        skipped.iter().for_each(|reason| note(format!("skipped {reason}")));
    }
    if !is_idle {
        runner.iter().for_each(|runner| note(format!("checked with {runner}")));
    }
    frontend.show(if is_idle { Event::EmptySummary(&summary) } else { Event::Summary(&summary) })?;
    let flaw = match skipped.first() {
        _ if has_failed || summary.interrupted => Some(String::new()),
        _ if !is_idle => None,
        Some(reason) => Some(format!("nothing could be checked: {reason}")),
        None => Some("nothing could be checked: the input has no function for this pass".to_owned()),
    };
    let exit = context.session.exit(&summary, flaw, arguments.undecided);
    Ok(arguments
        .bisect
        .as_ref()
        .map_or(exit, |id| bisection(context.session.collector.has_met(id), &summary, has_failed)))
}

fn show_chains(builder: Option<ChainBuilder>, log: &mut RunLog, frontend: &mut dyn Frontend) -> Result<()> {
    for chain in builder.map(ChainBuilder::finish).unwrap_or_default() {
        *log.tally.chains.entry(chain.verdict).or_default() += 1;
        *log.tally.selection.entry(chain.selection).or_default() += 1;
        frontend.show(Event::Chain(&chain))?;
    }
    Ok(())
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
