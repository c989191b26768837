//! From the failures of all threads to distinct findings, saved as they come.

mod recogniser;
mod saved;

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::Result;
use passproof_passes::{RunError, Runner, is_selection};
use passproof_reports::{Entry, Finding, Known, Standing, Status, Store};
use passproof_verify::Verdict;

use crate::cause::{Cause, Identity, symptom};
use crate::checker::Checker;
use crate::filing;
use crate::finding::{Source, identity_of, new_finding};
use crate::judge::{Baseline, Checked};
use crate::parallel::lock;
use crate::reduce::reduce;
use recogniser::Recogniser;
use saved::Saved;

/// How many failures that look alike are reduced, in case they have different causes.
const REDUCTIONS_A_LOOK: u32 = 4;
/// The subfolder for failures that an interrupt has left as they were.
const UNREDUCED: &str = "unreduced";

/// What failures are reduced. With any effort, so is each that may be a known bug.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    None,
    /// A fixed number of each look, so that the findings do not depend on the clock.
    Steady,
    /// The first of each look, and others while reducing has had less than a third of the time of these threads.
    Paced {
        jobs: usize,
    },
}

/// A failure as it seems before reduction.
type Look = (Cause, BTreeSet<String>, Option<Standing>);

#[derive(Default)]
struct Alike {
    reductions: u32,
    /// Failures that were taken to have the cause of the first.
    repeats: u64,
    id: Option<String>,
}

#[derive(Default)]
struct State {
    looks: HashMap<Look, Alike>,
    entries: Vec<Entry>,
    /// Every id that a failure may have had in another run.
    ids: BTreeSet<String>,
    saved: Saved,
    reducing: Duration,
}

/// What became of one failure.
#[derive(Default)]
pub struct Filed {
    /// `None` while another thread is reducing its like.
    pub id: Option<String>,
    /// The finding, if this is the first with its id.
    pub first: Option<(Finding, Entry)>,
    /// Only the worker fails in this way, so it is no finding.
    pub is_unconfirmed: bool,
}

pub struct Collector {
    pub store: Option<Store>,
    recogniser: Recogniser,
    effort: Effort,
    started: Instant,
    state: Mutex<State>,
}

/// A failure of the compiler under test or, where that has none, of the baseline.
struct Failure {
    position: usize,
    look: Look,
    source: Source,
}

/// Failures that are reduced together, and their functions.
type Batch = (Vec<Failure>, Vec<Checked>);

impl Collector {
    pub fn new(store: Option<Store>, known: Known, effort: Effort) -> Self {
        Self { store, recogniser: Recogniser::new(known), effort, started: Instant::now(), state: Mutex::default() }
    }

    /// With no `checker`, none can be reduced.
    pub fn collect(&self, checker: Option<&Checker>, failures: Vec<(Checked, Source)>) -> Result<Vec<Filed>> {
        let mut filed: Vec<Filed> = failures.iter().map(|_| Filed::default()).collect();
        let mut chosen: HashMap<(Option<Standing>, bool), Batch> = HashMap::new();
        let mut repeats = Vec::new();
        for (position, (checked, source)) in failures.into_iter().enumerate() {
            let standing = checked.standing();
            let checked = failing_side(checked);
            let look = (Cause::rough(&checked), symptom(&checked), standing);
            // A selector starts from IR, so it cannot be run on smaller MIR.
            let takes_mir = !is_selection(&checked.setting.pass);
            if self.choose(&look, &checked, &source, checker.is_some() && self.effort != Effort::None && takes_mir) {
                let (failures, functions) = chosen.entry((standing, takes_mir)).or_default();
                failures.push(Failure { position, look, source });
                functions.push(checked);
            } else {
                repeats.push((position, look));
            }
        }
        for ((standing, takes_mir), (failures, functions)) in chosen {
            let checker = checker.map(|checker| checker_for(checker, standing));
            let reduced = match self.reduced(checker.as_ref().filter(|_| takes_mir), &functions) {
                Err(error) if error.is_interrupt() => {
                    functions.iter().try_for_each(|failure| self.set_aside(failure))?;
                    continue;
                }
                reduced => reduced?,
            };
            let mut reduced = reduced.into_iter().map(|checked| (checked, true));
            for (failure, whole) in failures.into_iter().zip(functions) {
                let examples = reduced.next().into_iter().chain([(whole, false)]);
                filed[failure.position] = match self.confirmed(checker.as_ref(), &failure, examples)? {
                    Some((mut finding, identity)) => {
                        let llc = checker.as_ref().and_then(|checker| checker.runner.llc());
                        if let Some(llc) = llc.filter(|_| self.store.is_some() && !self.has_met(&finding.record.id)) {
                            filing::show(&mut finding, llc);
                        }
                        lock(&self.state)
                            .looks
                            .entry(failure.look)
                            .or_default()
                            .id
                            .get_or_insert_with(|| finding.record.id.clone());
                        self.file(finding, &identity)?
                    }
                    None => self.dismiss(&failure.look),
                };
            }
        }
        for (position, look) in repeats {
            let alike: &Alike = &lock(&self.state).looks[&look];
            filed[position] = Filed { id: alike.id.clone(), first: None, is_unconfirmed: alike.reductions == 0 };
        }
        Ok(filed)
    }

    /// For one that has no MIR, and is as small as it gets.
    pub fn collect_finding(&self, mut finding: Finding, runner: &Runner) -> Result<Filed> {
        let identity = identity_of(&finding);
        finding.record.id = self.recogniser.id_for(&identity, Some(runner))?;
        self.file(finding, &identity)
    }

    pub fn count_repeat(&self, id: &str) {
        lock(&self.state).entries.iter_mut().filter(|entry| entry.id == id).for_each(|entry| entry.count += 1);
    }

    pub fn entries(&self) -> Vec<Entry> {
        let state = lock(&self.state);
        let mut entries = state.entries.clone();
        for alike in state.looks.values() {
            let own = entries.iter_mut().filter(|entry| Some(&entry.id) == alike.id.as_ref());
            own.for_each(|entry| entry.count += alike.repeats);
        }
        entries
    }

    pub fn reduces(&self) -> bool {
        self.effort != Effort::None
    }

    pub fn has_met(&self, id: &str) -> bool {
        lock(&self.state).ids.contains(id)
    }

    /// Whether the failure gets a look of its own.
    fn choose(&self, look: &Look, failure: &Checked, source: &Source, is_reducible: bool) -> bool {
        let mut state = lock(&self.state);
        let (reducing, verdict) = (state.reducing, failure.outcome.verdict);
        // One that is taken for a repeat of a known bug would not fail the run.
        let may_pass_for_known = look.2.is_none_or(|standing| standing == Standing::Introduced)
            && match state.looks.get(look).and_then(|alike| alike.id.as_ref()) {
                Some(id) => self.recogniser.known.get(id).is_some(),
                None => !self.recogniser.known.findings.is_empty(),
            };
        let alike = state.looks.entry(look.clone()).or_default();
        let is_chosen = match self.effort {
            _ if alike.reductions == 0 => true,
            // The text of a crash says all.
            _ if verdict == Verdict::Crash => false,
            _ if may_pass_for_known => true,
            // A list knows a failure that is not reduced by its function.
            _ if !is_reducible && self.store.is_some() && !matches!(source, Source::Generated(_)) => true,
            Effort::None => false,
            Effort::Steady => alike.reductions < REDUCTIONS_A_LOOK,
            Effort::Paced { jobs } => alike.id.is_some() && reducing * 3 < self.started.elapsed() * jobs as u32,
        };
        alike.reductions += u32::from(is_chosen);
        alike.repeats += u64::from(!is_chosen);
        is_chosen
    }

    /// Saves a failure that an interrupt has left with no id.
    fn set_aside(&self, failure: &Checked) -> Result<()> {
        let finding = new_finding(failure, &Cause::rough(failure), None, Source::File(String::new()), false);
        let name = format!("{UNREDUCED}/{:016x}.mir", rand::random::<u64>());
        Ok(self.store.iter().try_for_each(|store| store.write(&name, &finding.before))?)
    }

    /// Empty if nothing is to be reduced.
    fn reduced(&self, checker: Option<&Checker>, functions: &[Checked]) -> Result<Vec<Checked>, RunError> {
        let Some(checker) = checker.filter(|_| self.reduces()) else { return Ok(Vec::new()) };
        let started = Instant::now();
        // A crash that depends on the state of the heap shows differently in the worker.
        let has_crash = functions.iter().any(|each| each.outcome.verdict == Verdict::Crash);
        let reduced = reduce(&if has_crash { checker.plain() } else { checker.clone() }, functions.to_vec());
        lock(&self.state).reducing += started.elapsed();
        reduced
    }

    /// The finding of the first example that plain llc confirms, or whose id it has confirmed before. Each comes with
    /// whether it is reduced.
    fn confirmed(
        &self,
        checker: Option<&Checker>,
        failure: &Failure,
        examples: impl Iterator<Item = (Checked, bool)>,
    ) -> Result<Option<(Finding, Identity)>> {
        let plain = checker.map(Checker::plain);
        let finding = |checked: &Checked, is_reduced: bool| -> Result<(Finding, Identity)> {
            let runner = plain.as_ref().map(|plain| &plain.runner);
            let cause = Cause::of(checked, is_reduced);
            let mut finding = new_finding(checked, &cause, runner, failure.source.clone(), is_reduced);
            let identity = Identity::of(checked, &cause, is_reduced);
            (finding.record.id, finding.record.baseline) = (self.recogniser.id_for(&identity, runner)?, failure.look.2);
            Ok((finding, identity))
        };
        for (checked, is_reduced) in examples {
            let own = finding(&checked, is_reduced)?;
            let is_new = lock(&self.state).entries.iter().all(|entry| entry.id != own.0.record.id);
            let Some(checker) = checker.filter(|checker| is_new && checker.runner.worker().is_some()) else {
                return Ok(Some(own));
            };
            if let Some(checked) = checker.confirm(checked)? {
                return finding(&checked, is_reduced).map(Some);
            }
        }
        Ok(None)
    }

    /// Gives the next failure of this look a chance of its own.
    fn dismiss(&self, look: &Look) -> Filed {
        if let Some(alike) = lock(&self.state).looks.get_mut(look).filter(|alike| alike.id.is_none()) {
            *alike = Alike::default();
        }
        Filed { is_unconfirmed: true, ..Filed::default() }
    }

    fn file(&self, finding: Finding, identity: &Identity) -> Result<Filed> {
        let id = finding.record.id.clone();
        let mut state = lock(&self.state);
        state.ids.extend(identity.ids().into_iter().chain([id.clone()]));
        let is_listed = self.recogniser.known.get(&identity.id).is_some();
        let dir = match &self.store {
            Some(store) => state.saved.add(store, &finding, identity, is_listed)?,
            None => None,
        };
        if let Some(entry) = state.entries.iter_mut().find(|entry| entry.id == id) {
            entry.count += 1;
            if finding.record.reached_from > entry.reached_from {
                entry.reached_from = finding.record.reached_from;
                self.store.as_ref().map(|store| store.save(&finding)).transpose()?;
            }
            entry.baseline = Standing::worse(entry.baseline, finding.record.baseline);
            return Ok(Filed { id: Some(id), ..Filed::default() });
        }
        let status = if self.recogniser.known.get(&id).is_some() { Status::Known } else { Status::New };
        let entry = Entry { count: 1, seconds: Some(seconds_since(self.started)), ..Entry::new(&finding, dir, status) };
        state.entries.push(entry.clone());
        Ok(Filed { id: Some(id), first: Some((finding, entry)), is_unconfirmed: false })
    }
}

/// What stays the same while a failure is reduced.
pub fn rough_look(failure: &Checked) -> (Cause, Option<Standing>) {
    (Cause::rough(&failing_side(failure.clone())), failure.standing())
}

pub fn identity_once_reduced(checker: &Checker, failure: &Checked) -> Result<Identity> {
    let reduced = reduce(&checker_for(checker, failure.standing()), vec![failing_side(failure.clone())])?;
    Ok(Identity::of(&reduced[0], &Cause::of_reduced(&reduced[0]), true))
}

/// To the millisecond.
pub fn seconds_since(start: Instant) -> f64 {
    start.elapsed().as_millis() as f64 / 1000.0
}

/// Only an introduced finding needs both compilers.
fn failing_side(mut checked: Checked) -> Checked {
    match checked.standing() {
        Some(Standing::Introduced) => checked,
        standing => match checked.baseline.take() {
            Some(Baseline::Differs(other)) if standing == Some(Standing::Fixed) => *other,
            _ => checked,
        },
    }
}

fn checker_for(checker: &Checker, standing: Option<Standing>) -> Checker {
    match (standing, &checker.baseline) {
        (Some(Standing::Introduced), _) => checker.clone(),
        (Some(Standing::Fixed), Some(baseline)) => Checker::new(baseline.clone()),
        _ => Checker::new(checker.runner.clone()),
    }
}
