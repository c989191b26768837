//! `passproof fuzz`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use passproof_mir::Module;
use passproof_passes::Input;
use passproof_reports::{Checked, Entry, Finding, Source, Store, Tally};
use passproof_verify::Verdict;

use super::check::{MirFile, files_under};
use super::{name_of, read};
use crate::arguments::{Fuzz, TargetArgs};
use crate::campaign::{Batch, Campaign, batches};
use crate::collector::Effort;
use crate::exit::Exit;
use crate::log::Log;
use crate::output::{Output, counted, note, verdict_counts};
use crate::parallel;
use crate::session::{Session, interrupt_flag, is_interrupt};

pub const DEFAULT_OUT: &str = "passproof-out";
pub const DEFAULT_TIME: Duration = Duration::from_secs(60);

enum Work {
    Corpus(PathBuf),
    Generated(Batch),
}

#[derive(Default)]
struct Done {
    tally: Tally,
    firsts: Vec<(Finding, Entry)>,
}

pub fn execute(mut arguments: Fuzz) -> Result<Exit> {
    anyhow::ensure!(arguments.probe.is_none(), "--probe needs --pass {}", crate::predicates::PASS);
    let interrupt = interrupt_flag()?;
    let campaign =
        Campaign::new(&arguments.campaign, arguments.campaign.runner.checker(&arguments.campaign.pass, &interrupt)?)?;
    arguments.results.out.get_or_insert_with(|| DEFAULT_OUT.into());
    let time = arguments.time.or(arguments.count.is_none().then_some(DEFAULT_TIME));
    let effort = if time.is_some() { Effort::Paced { jobs: arguments.results.jobs() } } else { Effort::Steady };
    let session = Session::new(&arguments.results, effort, interrupt)?;
    let corpus = arguments.corpus.as_deref().map(Store::open).transpose()?;
    let kept = files_under(arguments.corpus.as_slice(), &["mir"])?.into_iter().map(|file| Work::Corpus(file.path));
    note(format!("fuzzing {} with {}, seed {}", campaign.passes.join(","), campaign.checker.runner, campaign.seed));

    let mut output = Output::new(arguments.results.json);
    output.progress = progress_bar()?;
    let mut log = Log::new(&session, Some(&campaign.checker.runner), &campaign.passes, &arguments.campaign.target);
    (log.seed, log.shard) = (Some(campaign.seed), arguments.campaign.shard);
    log.save()?;
    let generated = batches(arguments.count.unwrap_or(u64::MAX), arguments.campaign.shard).map(Work::Generated);
    let goes_on = |_: &Work| !session.is_interrupted() && time.is_none_or(|time| session.started.elapsed() < time);
    let work = kept.chain(generated).take_while(goes_on);
    parallel::for_each(
        session.jobs,
        work,
        |work| check(&campaign, &session, &work),
        |done| {
            let done = done.or_else(|error| if is_interrupt(&error) { Ok(Done::default()) } else { Err(error) })?;
            for (finding, entry) in &done.firsts {
                output.finding(finding, entry)?;
                corpus.iter().try_for_each(|corpus| corpus.write(&format!("{}.mir", entry.id), &finding.before))?;
            }
            log.add(&done.tally)?;
            output.progress.set_position(log.tally.functions);
            output.progress.set_message(verdict_counts(&log.tally));
            Ok(())
        },
    )?;

    let flaw = flaw(&campaign, &log.tally);
    let summary = log.finish(flaw.is_some())?;
    output.summary(&summary)?;
    Ok(session.exit(&summary, flaw))
}

pub fn progress_bar() -> Result<ProgressBar> {
    let bar = ProgressBar::no_length()
        .with_style(ProgressStyle::with_template("{spinner} {elapsed} {pos} functions  {wide_msg}")?);
    bar.enable_steady_tick(Duration::from_millis(200));
    Ok(bar.with_finish(ProgressFinish::AndClear))
}

fn check(campaign: &Campaign, session: &Session, work: &Work) -> Result<Done> {
    let checked = match work {
        Work::Corpus(path) => check_file(campaign, path)?,
        Work::Generated(batch) => {
            let module = Module { ir: None, functions: campaign.functions(batch)? };
            campaign.checker.check_chain(
                &campaign.subtarget_of(batch).0,
                &campaign.passes,
                |_| true,
                Input::Module(module),
            )?
        }
    };
    let mut tally = Tally::default();
    checked.iter().for_each(|checked| session.count(&mut tally, checked));
    let source = match work {
        Work::Corpus(path) => Source::File(name_of(path)),
        Work::Generated(_) => Source::Generated(format!("seed {}", campaign.seed)),
    };
    let failures = checked.into_iter().filter(Checked::is_failure).map(|checked| (checked, source.clone()));
    let filed = session.collector.collect(Some(&campaign.checker), failures.collect())?;
    Ok(Done { tally, firsts: filed.into_iter().filter_map(|filed| filed.first).collect() })
}

/// A file that does not suit this campaign is named and left out.
fn check_file(campaign: &Campaign, path: &Path) -> Result<Vec<Checked>> {
    let check = || -> Result<Vec<Checked>> {
        let file = MirFile::new(name_of(path), read(path)?);
        let own = TargetArgs::default().for_mir(&file.text, &[]);
        let mut options = campaign.subtargets[0].0.clone();
        if let Ok(target) = own.for_function(None, "").target() {
            ensure!(
                target.architecture.name() == campaign.subtargets[0].1.architecture.name(),
                "it is for another target"
            );
            (options.triple, options.cpu, options.attrs) = (own.triple, own.cpu, own.attrs);
        }
        let batches = file
            .batches(1)
            .into_iter()
            .map(|batch| file.check(batch, &campaign.checker, &options, &campaign.passes, |_| true));
        Ok(batches.collect::<Result<Vec<_>>>()?.concat())
    };
    check().or_else(|error| {
        if is_interrupt(&error) {
            return Err(error);
        }
        note(format!("skipped {}: {error:#}", path.display()));
        Ok(Vec::new())
    })
}

/// A green campaign must have tested something.
fn flaw(campaign: &Campaign, tally: &Tally) -> Option<String> {
    let (pass, functions) = (campaign.passes.join(","), counted(tally.functions, "function"));
    let undecided = tally.count(Verdict::Unsupported);
    match &tally.rejection {
        _ if tally.functions == 0 => Some("the campaign ended before any function was checked".to_owned()),
        Some(reason) if tally.count(Verdict::Rejected) == tally.functions => {
            Some(format!("every function was rejected: {reason}"))
        }
        _ if tally.changed == 0 => Some(format!(
            "{pass} changed none of {functions}: the CPU, a feature or an llc argument probably turns it off"
        )),
        _ if undecided == tally.changed => Some(format!("every function that {pass} changed is unsupported")),
        _ => None,
    }
}
