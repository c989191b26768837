//! A run's counts, and its record in the output folder.

use anyhow::Result;
use passproof_passes::Runner;
use passproof_reports::{CorpusTally, FORMAT, RunRecord, Sample, Shard, Summary, Tally};

use crate::options::{CheckOptions, TargetOptions};
use crate::session::CheckingSession;

/// The record is rewritten when the run is this much older, so that a night has a few hundred samples.
const SAMPLE_GROWTH: f64 = 1.03;

pub struct RunLog<'a> {
    pub tally: Tally,
    pub seed: Option<u64>,
    pub shard: Option<Shard>,
    pub skipped: u64,
    pub cached: Option<u64>,
    pub corpus: Option<CorpusTally>,
    session: &'a CheckingSession,
    runner: Option<&'a Runner>,
    name: String,
    record: RunRecord,
}

impl<'a> RunLog<'a> {
    pub fn new(
        session: &'a CheckingSession,
        runner: Option<&'a Runner>,
        passes: &[String],
        target: &TargetOptions,
    ) -> Self {
        let target = [&target.triple, &target.cpu, &target.attrs].into_iter().flatten().cloned().collect::<Vec<_>>();
        let record =
            RunRecord { format: FORMAT, pass: passes.join(","), target: target.join(" "), ..RunRecord::default() };
        let name = format!("{:016x}", rand::random::<u64>());
        Self {
            tally: Tally::default(),
            seed: None,
            shard: None,
            skipped: 0,
            cached: None,
            corpus: None,
            session,
            runner,
            name,
            record,
        }
    }

    pub fn of_check(
        session: &'a CheckingSession,
        runner: Option<&'a Runner>,
        arguments: &CheckOptions,
        input: Option<String>,
    ) -> Self {
        let mut log = Self::new(session, runner, &arguments.pass, &arguments.target);
        (log.shard, log.record.input) = (arguments.shard, input);
        log
    }

    pub fn add(&mut self, tally: &Tally) -> Result<()> {
        self.tally.merge(tally);
        if self.session.started.elapsed().as_secs_f64() > self.record.summary.seconds * SAMPLE_GROWTH + 1.0 {
            self.save()?;
        }
        Ok(())
    }

    pub fn save(&mut self) -> Result<()> {
        let summary = self.session.summary(&self.tally, self.runner);
        self.record.timeline.push(Sample { seconds: summary.seconds, verdicts: self.tally.verdicts.clone() });
        self.record.summary = Summary {
            seed: self.seed,
            shard: self.shard,
            skipped: self.skipped,
            cached: self.cached,
            corpus: self.corpus,
            ..summary
        };
        Ok(self.session.collector.store.iter().try_for_each(|store| self.record.save(store, &self.name))?)
    }

    pub fn finish(mut self, is_flawed: bool) -> Result<Summary> {
        (self.record.finished, self.record.is_flawed) = (true, is_flawed);
        self.session.finish(&mut self.tally);
        self.save()?;
        Ok(self.record.summary)
    }
}
