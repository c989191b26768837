//! Runs a campaign: generates functions, and checks what the passes do to them.

mod execution;
mod from_ir;
mod pipeline;
pub mod scheduling;
mod turn;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use passproof_passes::worker::{Discovery, Worker};
use passproof_reports::{Entry, Finding, Store, Tally, counted};
use passproof_verify::Verdict;
use sha2::{Digest, Sha256};

use crate::campaign::corpus::{Specimen, file_of};
use crate::campaign::feedback::{Feedback, Lesson, Steering, Turn};
use crate::campaign::from_ir::IrCampaign;
use crate::campaign::seeds::Seeds;
use crate::campaign::{Batch, Campaign, Generator, batches, generation_size};
use crate::collector::Effort;
use crate::exit::Exit;
use crate::files::name_of;
use crate::finding::Source;
use crate::frontend::{Event, Frontend, Progress, note};
use crate::judge::Checked;
use crate::options::{FuzzOptions, Undecided};
use crate::parallel;
use crate::run_log::RunLog;
use crate::session::{CheckingSession, is_interrupt};

pub(crate) const DEFAULT_OUT: &str = "passproof-out";
const DEFAULT_TIME: Duration = Duration::from_secs(60);
/// A stretch of the pipeline takes milliseconds a function, so a longer module would only delay the end of a campaign.
const FUNCTIONS_A_MODULE: usize = 128;
const FUNCTIONS_A_PIPELINE: usize = 64;
/// A campaign in which the pass changes fewer functions than this, in percent, has shown too little to be green.
const FEWEST_CHANGED: u64 = 1;

#[derive(Default)]
struct Done {
    tally: Tally,
    firsts: Vec<(Finding, Entry)>,
    lesson: Lesson,
    seeds: Vec<Specimen>,
}

/// What becomes of the results.
struct Sink<'a> {
    frontend: &'a mut dyn Frontend,
    log: RunLog<'a>,
    /// The folder of the corpus, if it may be added to.
    store: Option<Store>,
}

pub fn run(mut arguments: FuzzOptions, frontend: &mut dyn Frontend) -> Result<Exit> {
    anyhow::ensure!(arguments.probe.is_none(), "--probe needs --pass {}", crate::predicates::PASS);
    let interrupt = frontend.interrupt_flag()?;
    let mut checker = arguments.campaign.runner.checker(&arguments.campaign.pass, &interrupt)?;
    let time = arguments.time.or(arguments.count.is_none().then_some(DEFAULT_TIME));
    let is_open_ended = !arguments.no_steering && (time.is_some() || arguments.corpus.is_some());
    if is_open_ended {
        checker.runner.watch_hooks();
    }
    let campaign = Campaign::new(&arguments.campaign, checker)?;
    let mut from_ir = matches!(campaign.generator, Generator::Ir).then(|| IrCampaign::new(&campaign)).transpose()?;
    // Against the clock, more functions find more than a longer look at a few.
    from_ir.iter_mut().for_each(|it| it.is_rushed = time.is_some() && !arguments.results.strict);
    arguments.results.out.get_or_insert_with(|| DEFAULT_OUT.into());
    let effort = if time.is_some() { Effort::Paced { jobs: arguments.results.jobs() } } else { Effort::Steady };
    let session = CheckingSession::new(&arguments.results, effort, interrupt)?;
    if arguments.campaign.runs {
        return execution::run(&arguments, time, &campaign, &session, frontend);
    }
    let seeds =
        arguments.corpus.as_deref().map(|folder| Seeds::under(folder, &campaign)).transpose()?.unwrap_or_default();
    let store = arguments.corpus.as_deref().filter(|_| !seeds.is_test_suite).map(Store::open).transpose()?;
    let mut sink = Sink::begin(&arguments, &campaign, &session, frontend, store)?;
    let goes_on = || session.goes_on(time);
    let is_aimed = matches!(campaign.generator, Generator::Profile(_));
    let module_size = match campaign.takes_whole_pipeline() {
        true => FUNCTIONS_A_PIPELINE,
        false if is_aimed => usize::MAX,
        false => FUNCTIONS_A_MODULE,
    };
    let mut batches = batches(arguments.count.unwrap_or(u64::MAX), arguments.campaign.shard)
        .flat_map(|batch| batch.cut(module_size))
        .take_while(|_| goes_on());
    let steering = Steering {
        mutates: !arguments.no_steering && (is_open_ended || !is_aimed),
        avoids: !arguments.no_steering && (time.is_some() || arguments.results.known.is_some()),
    };
    let has_feedback = (steering.mutates || steering.avoids) && from_ir.is_none();
    let mut feedback = has_feedback.then(|| Feedback::new(&campaign, steering, seeds.ir.clone()));
    // Which function reaches a block first depends on the threads.
    let worker = campaign.checker.runner.worker().filter(|_| is_open_ended);

    let check_seed = |path: &PathBuf| check_seed(&campaign, &session, path, seeds.is_test_suite);
    parallel::for_each(session.jobs, seeds.mir.iter().take_while(|_| goes_on()), check_seed, |done| {
        let seeds = sink.take(done)?.seeds;
        feedback
            .iter_mut()
            .zip([seeds])
            .for_each(|(feedback, seeds)| seeds.into_iter().for_each(|it| feedback.add_seed(it)));
        Ok(())
    })?;
    // What has reached a block so far is in the folder already.
    worker.map(Worker::take_discoveries);

    let is_strict = arguments.results.strict;
    if let Some(feedback) = &mut feedback {
        let mut planned = 0;
        while let Some(generation) =
            Some(batches.by_ref().take(generation_size(planned)).collect::<Vec<Batch>>()).filter(|it| !it.is_empty())
        {
            planned += generation.len();
            let turns = feedback.plan(generation);
            let mut lessons = Vec::new();
            let work = |turn: &Turn| turn::check(&campaign, Some(feedback), &session, turn, is_strict);
            parallel::for_each(session.jobs, turns.iter().take_while(|_| goes_on()), work, |done| {
                lessons.push(sink.take(done)?.lesson);
                Ok(())
            })?;
            lessons.into_iter().for_each(|lesson| feedback.learn(lesson));
            worker.iter().try_for_each(|worker| sink.keep_discoveries(worker, feedback))?;
            sink.log.corpus = Some(feedback.tally);
        }
    } else {
        let ir_seeds = if steering.mutates { &seeds.ir[..] } else { &[] };
        let work = |batch: Batch| match &from_ir {
            Some(from_ir) => from_ir::check(&campaign, from_ir, &session, batch, ir_seeds, &arguments.campaign.runner),
            None => turn::check(&campaign, None, &session, &Turn::plain(&campaign, batch), is_strict),
        };
        parallel::for_each(session.jobs, batches, work, |done| sink.take(done).map(drop))?;
    }

    let Sink { frontend, log, .. } = sink;
    let has_run = log.tally.count(Verdict::Rejected) < log.tally.functions;
    let too_few = too_few_changes(&arguments, &campaign, &log.tally).filter(|_| has_run);
    let flaw = too_few.or_else(|| flaw(&campaign.passes, &log.tally));
    let summary = log.finish(flaw.is_some())?;
    frontend.show(Event::Summary(&summary))?;
    Ok(session.exit(&summary, flaw, if is_strict { Undecided::Fails } else { Undecided::IsAllowed }))
}

impl<'a> Sink<'a> {
    fn begin(
        arguments: &FuzzOptions,
        campaign: &'a Campaign,
        session: &'a CheckingSession,
        frontend: &'a mut dyn Frontend,
        store: Option<Store>,
    ) -> Result<Self> {
        note(format!("fuzzing {} with {}, seed {}", campaign.passes.join(","), campaign.checker.runner, campaign.seed));
        frontend.show(Event::Progress(Progress::Begins))?;
        let mut log =
            RunLog::new(session, Some(&campaign.checker.runner), &campaign.passes, &arguments.campaign.target);
        (log.seed, log.shard) = (Some(campaign.seed), arguments.campaign.shard);
        log.save()?;
        Ok(Self { frontend, log, store })
    }

    fn take(&mut self, done: Result<Done>) -> Result<Done> {
        let done = done.or_else(|error| if is_interrupt(&error) { Ok(Done::default()) } else { Err(error) })?;
        for (finding, entry) in &done.firsts {
            self.frontend.show(Event::Finding(finding, entry))?;
            self.store.iter().try_for_each(|store| store.write(&format!("{}.mir", entry.id), &finding.before))?;
        }
        self.log.add(&done.tally)?;
        self.frontend.show(Event::Progress(Progress::Tally(&self.log.tally)))?;
        Ok(done)
    }

    /// Takes in, and saves, what has reached new blocks.
    fn keep_discoveries(&self, worker: &Worker, feedback: &mut Feedback) -> Result<()> {
        for discovery in worker.take_discoveries() {
            let text = file_of(&discovery.options, &discovery.pass, [&discovery.function]);
            let hash = format!("{:x}", Sha256::digest(&text));
            self.store.iter().try_for_each(|store| store.write(&format!("{}.mir", &hash[..12]), &text))?;
            let Discovery { options, function, .. } = discovery;
            feedback.add(Specimen { options, ir: None, function, focus: Vec::new() });
        }
        Ok(())
    }
}

impl Done {
    /// Returns the names of the functions whose failures are none that is new.
    fn add(
        &mut self,
        campaign: &Campaign,
        session: &CheckingSession,
        source: Source,
        mut checked: Vec<Checked>,
    ) -> Result<Vec<String>> {
        let filed = session.file(Some(&campaign.checker), &source, &mut checked)?;
        checked.iter().try_for_each(|checked| session.count(&mut self.tally, checked))?;
        let repeats = filed.iter().filter(|(_, filed)| filed.first.is_none() && !filed.is_unconfirmed);
        let repeats = repeats.map(|&(place, _)| checked[place].before.name.clone()).collect();
        self.firsts.extend(filed.into_iter().filter_map(|(_, filed)| filed.first));
        Ok(repeats)
    }
}

/// A file that does not suit this campaign is named and left out. So, with no word, is a test of another release that
/// does not load.
fn check_seed(campaign: &Campaign, session: &CheckingSession, path: &Path, is_test: bool) -> Result<Done> {
    let mut checked = match campaign.check_seed(path) {
        Err(error) if !is_interrupt(&error) => {
            note(format!("skipped {}: {error:#}", path.display()));
            Vec::new()
        }
        checked => checked?,
    };
    checked.retain(|each| !is_test || each.outcome.verdict != Verdict::Rejected);
    let is_sound =
        |each: &&Checked| each.after.is_some() && !each.is_failure() && each.outcome.verdict != Verdict::Rejected;
    let mut done = Done { seeds: checked.iter().filter(is_sound).map(Specimen::of).collect(), ..Done::default() };
    done.add(campaign, session, Source::File(name_of(path)), checked)?;
    Ok(done)
}

fn too_few_changes(arguments: &FuzzOptions, campaign: &Campaign, tally: &Tally) -> Option<String> {
    // Most passes of a pipeline leave a function alone.
    if campaign.takes_whole_pipeline() || 100 * tally.changed >= FEWEST_CHANGED * tally.functions {
        return None;
    }
    let mut remedies = Vec::new();
    if arguments.corpus.is_none() {
        remedies.push("--corpus with LLVM's test folder, or with functions that it changes");
    }
    remedies.push(match campaign.generator {
        Generator::Ir => "--from mir",
        Generator::Profile(_) => "--no-profile",
        Generator::General(_) if arguments.no_steering => "leaving out --no-steering",
        Generator::General(_) => "--from ir, if it needs what earlier passes leave behind",
    });
    remedies.push("the --cpu, --attrs or --llc-arg that turns it on");
    let (pass, functions) = (campaign.passes.join(","), counted(tally.functions, "function"));
    let share = if tally.changed == 0 { "none".to_owned() } else { format!("only {}", tally.changed) };
    Some(format!(
        "{pass} changed {share} of {functions}, which is under {FEWEST_CHANGED}%. What may help: {}",
        remedies.join("; ")
    ))
}

/// A green campaign must have tested something.
pub(crate) fn flaw(passes: &[String], tally: &Tally) -> Option<String> {
    let (pass, functions) = (passes.join(","), counted(tally.functions, "function"));
    match &tally.rejection {
        _ if tally.functions == 0 => Some("the campaign ended before any function was checked".to_owned()),
        Some(reason) if tally.count(Verdict::Rejected) == tally.functions => {
            Some(format!("every function was rejected: {reason}"))
        }
        _ if tally.changed == 0 => Some(format!(
            "{pass} changed none of {functions}: the CPU, a feature or an llc argument probably turns it off"
        )),
        _ if !tally.has_decided() => Some(format!("no function that {pass} changed was proved or refuted")),
        _ => None,
    }
}
