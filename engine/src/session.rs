//! What all work that gives verdicts shares: findings, counts and the exit status.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use passproof_conformance::trial::TrialError;
use passproof_passes::trace::Place;
use passproof_passes::worker::Worker;
use passproof_passes::{RunError, Runner, llc};
use passproof_reports::{Entry, Known, Store, Summary, Tally, counted};
use passproof_verify::{Outcome, Verdict};
use serde::{Deserialize, Serialize};

use crate::audit::Auditor;
use crate::certifier::Certifier;
use crate::checker::Checker;
use crate::collector::{Collector, Effort, Filed, seconds_since};
use crate::exit::Exit;
use crate::finding::Source;
use crate::frontend::note;
use crate::judge::Checked;
use crate::line::Line;
use crate::options::{ResultOptions, Undecided};
use crate::tally::{add_to_tally, add_verdict};

pub const UNCONFIRMED: &str = "a failure in the worker that llc does not confirm";

pub struct CheckingSession {
    pub collector: Collector,
    pub interrupt: Arc<AtomicBool>,
    pub jobs: usize,
    pub started: Instant,
    auditor: Option<Auditor>,
    certifier: Option<Certifier>,
}

/// The verdicts on some functions of one file.
#[derive(Default, Serialize, Deserialize)]
pub struct FileVerdicts {
    pub lines: Vec<Line>,
    pub tally: Tally,
}

impl FileVerdicts {
    /// For a function of this size whose text a pass has left as it was.
    pub fn add_unchanged(&mut self, function: &str, place: &Place, options: &llc::Options, instructions: u64) {
        add_verdict(&mut self.tally, &place.pass, Verdict::Unchanged, [instructions; 2]);
        let line = Line::of_outcome(function, &place.pass, options, Outcome::new(Verdict::Unchanged));
        self.lines.push(Line { instance: Some(place.instance), ..line });
    }
}

pub fn llc_error(error: &anyhow::Error) -> Option<&llc::Error> {
    match error.downcast_ref() {
        Some(RunError::Llc(inner)) => Some(inner),
        _ => match error.downcast_ref() {
            Some(TrialError::Llc(inner)) => Some(inner),
            _ => error.downcast_ref(),
        },
    }
}

pub fn is_interrupt(error: &anyhow::Error) -> bool {
    matches!(llc_error(error), Some(llc::Error::Interrupted))
}

impl CheckingSession {
    pub fn new(results: &ResultOptions, effort: Effort, interrupt: Arc<AtomicBool>) -> Result<Self> {
        let known = results.known.as_deref().map(Known::load).transpose()?.unwrap_or_default();
        let store = results.out.as_deref().map(Store::open).transpose()?;
        let certifier = results.certify.clone().zip(store.clone()).map(|(name, store)| Certifier::new(name, store));
        let collector = Collector::new(store, known, if results.no_reduce { Effort::None } else { effort });
        Ok(Self {
            collector,
            interrupt,
            jobs: results.jobs(),
            started: Instant::now(),
            auditor: results.audit.map(|times| Auditor::new(times, &results.damage)).transpose()?,
            certifier,
        })
    }

    pub fn is_interrupted(&self) -> bool {
        self.interrupt.load(Ordering::Relaxed)
    }

    /// For work that has this much time.
    pub fn goes_on(&self, time: Option<Duration>) -> bool {
        !self.is_interrupted() && time.is_none_or(|time| self.started.elapsed() < time)
    }

    pub fn count(&self, tally: &mut Tally, checked: &Checked) -> Result<()> {
        add_to_tally(tally, checked);
        if let Some(auditor) = &self.auditor {
            auditor.audit(checked, tally.audit.get_or_insert_default());
        }
        self.certifier.iter().try_for_each(|certifier| certifier.offer(checked))
    }

    /// Does the work that has waited for a batch to fill.
    pub fn finish(&self, tally: &mut Tally) {
        if let Some(auditor) = &self.auditor {
            let audit = tally.audit.get_or_insert_default();
            if self.is_interrupted() { auditor.abandon(audit) } else { auditor.finish(audit) }
        }
    }

    /// Files the failures among `functions`, each under its position. One that llc does not confirm becomes `tested`.
    pub fn file(
        &self,
        checker: Option<&Checker>,
        source: &Source,
        functions: &mut [Checked],
    ) -> Result<Vec<(usize, Filed)>> {
        let places: Vec<usize> = (0..functions.len()).filter(|&place| functions[place].is_failure()).collect();
        let failures = places.iter().map(|&place| (functions[place].clone(), source.clone())).collect();
        let filed: Vec<(usize, Filed)> = places.into_iter().zip(self.collector.collect(checker, failures)?).collect();
        for (place, _) in filed.iter().filter(|(_, filed)| filed.is_unconfirmed) {
            functions[*place].outcome = Outcome::because(Verdict::Tested, UNCONFIRMED);
        }
        Ok(filed)
    }

    /// Counts the functions of a file, and files their failures.
    pub fn record(&self, checker: Option<&Checker>, file: &str, mut functions: Vec<Checked>) -> Result<FileVerdicts> {
        let filed = self.file(checker, &Source::File(file.to_owned()), &mut functions)?;
        let mut verdicts = FileVerdicts::default();
        for checked in &functions {
            self.count(&mut verdicts.tally, checked)?;
            verdicts.lines.push(Line::new(file, checked));
        }
        filed.into_iter().for_each(|(place, filed)| verdicts.lines[place].id = filed.id);
        Ok(verdicts)
    }

    /// The same for one function. Its line names no file.
    pub fn record_one(
        &self,
        checker: Option<&Checker>,
        source: &Source,
        checked: &mut Checked,
        tally: &mut Tally,
    ) -> Result<Line> {
        let filed = self.file(checker, source, std::slice::from_mut(checked))?.pop();
        self.count(tally, checked)?;
        Ok(Line { id: filed.and_then(|(_, filed)| filed.id), ..Line::new("", checked) })
    }

    pub fn summary(&self, tally: &Tally, runner: Option<&Runner>) -> Summary {
        let llc = runner.and_then(Runner::llc);
        let worker = runner.and_then(Runner::worker);
        Summary {
            tally: tally.clone(),
            findings: self.collector.entries(),
            runner: runner.map(|runner| runner.name().to_owned()),
            llc: llc.map(|llc| llc.path().to_string_lossy().into_owned()),
            llvm: llc.map(|llc| llc.version().to_owned()),
            worker: worker.map(Worker::usage),
            coverage: worker.map(Worker::coverage).unwrap_or_default(),
            interrupted: self.is_interrupted(),
            seconds: seconds_since(self.started),
            ..Summary::default()
        }
    }

    /// `flaw` says why the run may not be green. It is printed unless there is a finding.
    pub fn exit(&self, summary: &Summary, flaw: Option<String>, undecided: Undecided) -> Exit {
        let tally = &summary.tally;
        if tally.panics() > 0 {
            note(format!(
                "passproof itself failed on {}, which count as unsupported",
                counted(tally.panics(), "function")
            ));
        }
        if let Some(audit) = tally.audit.as_ref().filter(|audit| audit.contradictions > 0) {
            note(format!("error: passproof itself is wrong: {} refuted", counted(audit.contradictions, "proof")));
            return Exit::Unusable;
        }
        if summary.findings.iter().any(Entry::fails_the_run) {
            return Exit::Finding;
        }
        let unreadable = Some(tally.unreadable()).filter(|&count| count > 0);
        let unreadable =
            unreadable.map(|count| format!("the output for {} cannot be read", counted(count, "function")));
        let interrupted = summary.interrupted.then(String::new);
        if let Some(flaw) = interrupted.or(flaw).or(unreadable).or_else(|| self.certifier.as_ref()?.flaw()) {
            if !flaw.is_empty() {
                note(format!("error: {flaw}"));
            }
            return Exit::Unusable;
        }
        let is_as_expected = undecided == Undecided::IsExpected && tally.count(Verdict::Tested) > 0;
        if tally.undecided() == 0 || is_as_expected || (undecided == Undecided::IsAllowed && tally.has_decided()) {
            return Exit::Clean;
        }
        match &tally.rejection {
            Some(reason) if tally.count(Verdict::Rejected) == tally.functions => {
                note(format!("every function was rejected: {reason}"));
            }
            _ if !tally.chains.is_empty() => {
                let open = tally.chains.iter().filter(|(verdict, _)| verdict.is_undecided()).map(|(_, count)| count);
                note(format!(
                    "neither proved nor refuted: instruction selection, and {}",
                    counted(open.sum(), "chain")
                ));
            }
            _ if !tally.has_decided() => note("no changed function was proved or refuted"),
            _ => note(format!("{} neither proved nor refuted", counted(tally.undecided(), "function"))),
        }
        Exit::Undecided
    }
}
