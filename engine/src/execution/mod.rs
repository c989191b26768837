//! `fuzz --run`: a campaign that compiles functions of IR with all of llc, and runs them.

mod causes;
mod finding;
mod reduction;
mod replay;
mod seeds;

use std::path::Path;
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use passproof_conformance::trial::{Bench, Observation, Trial, TrialError};
use passproof_generate::{Choices, runnable};
use passproof_ir::Function;
use passproof_passes::Runner;
use passproof_reports::{Entry, Finding, Tally};
use passproof_verify::Verdict;

use crate::campaign::{Batch, Campaign};
use crate::check::ALL;
use crate::frontend::note;
use crate::session::CheckingSession;
use crate::tally::add_verdict;
use causes::Causes;
use reduction::Failure;
pub use replay::{observe, replay};
use seeds::Seeds;

const CALLS_A_FUNCTION: usize = 40;
/// With a corpus, the share of functions that are its mutants.
const PERCENT_MUTANTS: u32 = 80;
const ONLY_RUN: &str = "it was run, and no proof was tried";
const NO_WITNESS: &str = "a result that no way of compiling gives";

pub struct ExecutionCampaign<'a> {
    campaign: &'a Campaign,
    session: &'a CheckingSession,
    /// One for each subtarget.
    benches: Vec<Bench<'a>>,
    seeds: Seeds,
    causes: Causes,
}

#[derive(Default)]
pub struct Results {
    pub tally: Tally,
    pub firsts: Vec<(Finding, Entry)>,
    /// The functions that looked like crashes already met, and went unchecked.
    pub set_aside: u64,
}

impl<'a> ExecutionCampaign<'a> {
    /// One that `steers` spends less on the bugs that it has met.
    pub fn new(
        campaign: &'a Campaign,
        session: &'a CheckingSession,
        corpus: Option<&Path>,
        steers: bool,
    ) -> Result<Self> {
        ensure!(campaign.takes_whole_pipeline(), "--run takes the whole pipeline, so it needs --pass all");
        let (Runner::Llc(llc), None) = (&campaign.checker.runner, &campaign.checker.baseline) else {
            bail!("--run needs one llc: leave out --runner and --baseline-llc");
        };
        let mut benches = Vec::new();
        for (options, target) in &campaign.subtargets {
            match Bench::new(llc, options, target) {
                Err(error @ TrialError::OldEmulator(_)) if campaign.subtargets.len() > 1 => {
                    note(format!("{error}, so that is left out"))
                }
                bench => benches.push(bench?),
            }
        }
        ensure!(!benches.is_empty(), "the emulator can be believed on none of the subtargets");
        let seeds = corpus.map(Seeds::under).transpose()?.unwrap_or_default();
        Ok(Self { campaign, session, benches, seeds, causes: Causes::new(steers, session.jobs) })
    }

    pub fn check(&self, batch: &Batch) -> Result<Results> {
        let (bench, mut results) = (
            &self.benches[batch.turn.wrapping_add(self.campaign.seed) as usize % self.benches.len()],
            Results::default(),
        );
        let mut trials = Vec::new();
        for &index in &batch.indices {
            let mut choices = Choices::seeded(self.campaign.seed, index);
            let trial = self.trial(bench, &mut choices);
            match self.causes.avoids(&trial.function, &mut choices) {
                true => results.set_aside += 1,
                false => trials.push(trial),
            }
        }
        let observations = bench.observe(&trials)?;
        for (trial, observation) in trials.into_iter().zip(observations) {
            let size = trial.function.instructions().count() as u64;
            let (verdict, obstacle) = match observation {
                Observation::Right => (Verdict::Tested, Some(ONLY_RUN.to_owned())),
                Observation::NotRun(obstacle) => (Verdict::Unsupported, Some(obstacle.to_owned())),
                Observation::NotCompiled(refusal) if refusal.crash.is_none() => {
                    results.tally.rejection.get_or_insert(refusal.cause);
                    (Verdict::Rejected, None)
                }
                _ => match self.file(bench, Failure { trial, observation }, &mut results)? {
                    Some(verdict) => (verdict, None),
                    None => (Verdict::Unsupported, Some(NO_WITNESS.to_owned())),
                },
            };
            add_verdict(&mut results.tally, ALL, verdict, [size; 2]);
            results.tally.changed += u64::from(verdict != Verdict::Rejected);
            obstacle.into_iter().for_each(|obstacle| *results.tally.obstacles.entry(obstacle).or_default() += 1);
        }
        Ok(results)
    }

    /// A function that has a defined result on some input.
    fn trial(&self, bench: &Bench, choices: &mut Choices) -> Trial {
        let has_hvx = bench.options.attrs.as_deref().is_some_and(|attrs| attrs.contains("+hvx"));
        loop {
            let function: Option<Function> = match self.seeds.pick(choices).filter(|_| choices.chance(PERCENT_MUTANTS))
            {
                Some(seed) => runnable::mutant(seed, choices),
                None => Some(runnable::generate(if has_hvx { 1024 } else { 128 }, choices)),
            };
            let trial = function.map(|function| bench.trial(function, CALLS_A_FUNCTION, &[], choices));
            if let Some(trial) = trial.filter(|trial| !trial.calls.is_empty()) {
                return trial;
            }
        }
    }

    /// `None` if the failure may be our own.
    fn file(&self, bench: &Bench, failure: Failure, results: &mut Results) -> Result<Option<Verdict>> {
        let (collector, verdict) = (&self.session.collector, failure.verdict());
        if let Some(id) = self.causes.likely_id(&failure) {
            collector.count_repeat(&id);
            return Ok(Some(verdict));
        }
        let started = Instant::now();
        let failure = if collector.reduces() { failure.reduced(bench)? } else { failure };
        let Some(finding) = finding::of(bench, &failure, self.campaign, collector.reduces())? else { return Ok(None) };
        let filed = collector.collect_finding(finding, &self.campaign.checker.runner)?;
        self.causes.learn(&failure, filed.id.unwrap_or_default(), started.elapsed());
        results.firsts.extend(filed.first);
        Ok(Some(verdict))
    }
}
