//! A campaign that starts from LLVM IR, and takes each pair from llc's whole pipeline.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use passproof_generate::{IrFunction, IrProfile, ir_module};
use passproof_passes::Runner;
use passproof_passes::llc::{self, Compilation, Llc, Occurrence, Options, Outcome, Pairs};
use passproof_reports::ir_run_line;
use passproof_verify::rushed;

use super::{Batch, Campaign, Draft, selects};
use crate::cause::Cause;
use crate::checker::{judge_pairs, refute_pairs};
use crate::collector::{identity_once_reduced, rough_look};
use crate::judge::Checked;
use crate::parallel::lock;
use crate::selection::with_suggestion;
use crate::session::is_interrupt;

/// The smaller functions that share a compilation. Those after the first that still fails are wasted.
const CANDIDATES: usize = 16;
/// The compilations that one attempt at reduction may take.
const ROUNDS: usize = 200;
/// How many failures of a selector that look alike are reduced. Later ones are taken to have the last one's cause.
const REDUCTIONS_A_LOOK: u32 = 4;

/// The places of the passes in one compiler's pipeline.
type Places = (Compilation, Vec<Occurrence>);

/// A reduced function, with the options that it fails under and its failure.
pub type Smallest = (Options, IrFunction, Checked);

pub struct IrCampaign<'a> {
    pub campaign: &'a Campaign,
    /// Whether the solver gets only the small budget that it has on generated MIR.
    pub is_rushed: bool,
    passes: Vec<String>,
    profile: &'static IrProfile,
    /// Every compiler reads opaque pointers.
    has_pointers: bool,
    /// For the compiler under test and then the baseline, found when a subtarget's turn first comes.
    places: Mutex<HashMap<Options, Arc<Vec<Places>>>>,
    /// By how failures of a selector look: how many have been reduced, and the latest result.
    smallest: Arc<Mutex<HashMap<Cause, (u32, Smallest)>>>,
}

/// A file that `check` and llc read.
pub fn file(options: &Options, functions: &[IrFunction]) -> String {
    file_of_text(options, &ir_module(functions))
}

pub fn file_of_text(options: &Options, module: &str) -> String {
    let triple: &str = options.triple.as_deref().unwrap_or_default();
    format!("{}\ntarget triple = {triple:?}\n{module}", ir_run_line(options))
}

impl<'a> IrCampaign<'a> {
    pub fn new(campaign: &'a Campaign) -> Result<Self> {
        let (oldest, mut has_pointers) = (IrProfile::OLDEST_LLVM, true);
        for runner in campaign.checker.runners() {
            has_pointers &= runner.llc().is_some_and(|llc| llc.major() >= oldest);
            let will_do = has_pointers || (runner.llc().is_some() && selects(&campaign.passes[0]));
            ensure!(will_do, "--from ir needs LLVM {oldest} or newer, and this is {runner}");
        }
        let architecture = campaign.subtargets[0].1.architecture.name();
        let profile = IrProfile::of(architecture).with_context(|| format!("there is no IR for {architecture}"))?;
        let (passes, places, smallest) = (campaign.passes.clone(), Mutex::default(), Arc::default());
        Ok(Self { campaign, is_rushed: false, passes, profile, has_pointers, places, smallest })
    }

    /// For one pass of a campaign on the whole pipeline.
    pub fn only(&self, pass: &str) -> Self {
        Self { passes: vec![pass.to_owned()], places: Mutex::default(), smallest: self.smallest.clone(), ..*self }
    }

    pub fn functions(&self, batch: &Batch) -> Vec<IrFunction> {
        let target = &self.campaign.subtarget_of(batch).1;
        let each = |&index: &u64| {
            let Draft { name, recipe, choices } = self.campaign.draft(index);
            if selects(&self.passes[0]) || (self.campaign.takes_whole_pipeline() && index % 2 == 1) {
                return self.profile.generate_for_selection(name, target, self.has_pointers, recipe, choices);
            }
            self.profile.generate(name, self.campaign.aim.as_deref(), target, recipe, choices)
        };
        batch.indices.iter().map(each).collect()
    }

    fn places(&self, options: &Options) -> Result<Arc<Vec<Places>>> {
        if let Some(known) = lock(&self.places).get(options) {
            return Ok(known.clone());
        }
        let find = |llc: &Llc| -> Result<Places, llc::Error> {
            let compilation = Compilation::of_nothing(llc, &Options { verify: false, ..options.clone() })?;
            let each = self.passes.iter().map(|pass| compilation.occurrences(pass));
            let mut occurrences: Vec<Occurrence> = each.collect::<Result<Vec<_>, _>>()?.concat();
            occurrences.sort_by_key(|occurrence| occurrence.place.position);
            occurrences.dedup();
            Ok((compilation, occurrences))
        };
        let found = self.campaign.checker.runners().filter_map(Runner::llc).map(find);
        let found: Arc<Vec<Places>> = Arc::new(found.collect::<Result<_, _>>().map_err(with_suggestion)?);
        lock(&self.places).insert(options.clone(), found.clone());
        Ok(found)
    }

    /// As [`Self::check`], for new functions.
    pub fn screen(&self, options: &Options, functions: &[IrFunction]) -> Result<Vec<Checked>> {
        let check = || self.check(options, functions, None);
        if self.is_rushed { rushed(check) } else { check() }
    }

    /// The worst verdict of each function over the places of the passes, in order. Those that were made from the
    /// failure `like` are only refuted.
    pub fn check(&self, options: &Options, functions: &[IrFunction], like: Option<&Checked>) -> Result<Vec<Checked>> {
        let refusal: String = match self.check_together(options, &file(options, functions), functions, like) {
            Ok(mut worst) => match functions.iter().map(|function| worst.remove(&function.name)).collect() {
                Some(all) => return Ok(all),
                None => "llc printed no such function".to_owned(),
            },
            Err(error) => match error.downcast()? {
                llc::Error::BadInput { cause, .. } => cause,
                other => return Err(other.into()),
            },
        };
        // LLVM ends at its first failure, whether in the pass or ahead of it.
        let [only] = functions else {
            let (first, second) = functions.split_at(functions.len() / 2);
            return Ok([self.check(options, first, like)?, self.check(options, second, like)?].concat());
        };
        Ok(vec![Checked::rejected(&self.passes[0], options, only.name.clone(), refusal)])
    }

    /// The same for a module of a corpus, by the functions' names. Nothing if llc does not compile it.
    pub fn check_text(&self, options: &Options, text: &str) -> Result<Vec<Checked>> {
        let mut checked: Vec<Checked> = match self.check_together(options, text, &[], None) {
            Err(error) if !is_interrupt(&error) => Vec::new(),
            worst => worst?.into_values().collect(),
        };
        checked.sort_by(|a, b| a.before.name.cmp(&b.before.name));
        Ok(checked)
    }

    /// `functions` are those of `text`, if it is generated.
    fn check_together(
        &self,
        options: &Options,
        text: &str,
        functions: &[IrFunction],
        like: Option<&Checked>,
    ) -> Result<HashMap<String, Checked>> {
        let places = self.places(options)?;
        let compile = |(compilation, occurrences): &Places, at: &Occurrence| -> Option<Result<Pairs, llc::Error>> {
            let same = occurrences.iter().find(|other| other.place.is_like(&at.place))?;
            Some(compilation.with_ir(text).attempt(same))
        };
        let mut worst: HashMap<String, Checked> = HashMap::new();
        for occurrence in &places[0].1 {
            let mut sides = places.iter().filter_map(|each| compile(each, occurrence));
            let own = sides.next().context("a place of the pass was lost")??;
            let has_ended =
                own.functions.iter().any(|pair| matches!(pair.outcome, Outcome::Crashed { .. } | Outcome::Hung));
            if has_ended && functions.len() > 1 {
                return Ok(HashMap::new());
            }
            let (pass, baseline): (&str, Option<Pairs>) = (&occurrence.place.pass, sides.next().transpose()?);
            let judged: Vec<Checked> = match like {
                Some(like) => refute_pairs(options, pass, own, baseline, &like.outcome),
                None => judge_pairs(options, pass, own, baseline),
            };
            for checked in judged {
                // A crash that names no function is of the only one.
                let name: &String =
                    functions.first().filter(|_| has_ended).map_or(&checked.before.name, |only| &only.name);
                if worst.get(name).is_none_or(|known| !known.is_failure() && checked.severity() > known.severity()) {
                    worst.insert(name.clone(), if checked.is_failure() { checked.without_other_ir() } else { checked });
                }
            }
            if has_ended {
                break;
            }
        }
        Ok(worst)
    }

    /// The smallest function that still has the finding `id`.
    ///
    /// An id costs a reduction of MIR, so each step is asked for it only where a rougher likeness led to another bug.
    pub fn reduce(&self, options: &Options, function: &IrFunction, failure: &Checked, id: &str) -> Result<IrFunction> {
        let look = rough_look(failure);
        let is_alike = |checked: &Checked| checked.is_failure() && rough_look(checked) == look;
        let has_id = |checked: &Checked| {
            Ok(is_alike(checked) && identity_once_reduced(&self.campaign.checker, checked)?.id == id)
        };
        let smallest = self.shrink(options, function, failure, |checked| Ok(is_alike(checked)))?;
        if has_id(&self.check(options, std::slice::from_ref(&smallest), None)?[0])? {
            return Ok(smallest);
        }
        self.shrink(options, function, failure, has_id)
    }

    /// For a selector. All its instructions are new, so any wrong value counts as the same failure.
    pub fn smallest_like(&self, options: &Options, function: &IrFunction, failure: &Checked) -> Result<Smallest> {
        let look = Cause::rough(failure);
        if let Some((REDUCTIONS_A_LOOK.., latest)) = lock(&self.smallest).get(&look) {
            return Ok(latest.clone());
        }
        let is_defined =
            |it: &Checked| it.outcome.counterexample.as_ref().map(|it| !it.after.value.contains("undefined"));
        let is_same = |checked: &Checked| match is_defined(failure) {
            None => checked.is_failure() && Cause::rough(checked) == look,
            own => checked.is_failure() && is_defined(checked) == own,
        };
        let function = self.shrink(options, function, failure, |checked| Ok(is_same(checked)))?;
        let checked =
            self.check(options, std::slice::from_ref(&function), Some(failure))?.pop().filter(Checked::is_failure);
        let smallest = (options.clone(), function, checked.unwrap_or_else(|| failure.clone()));
        let mut known = lock(&self.smallest);
        let count = known.get(&look).map_or(0, |(count, _)| *count);
        known.insert(look, (count + 1, smallest.clone()));
        Ok(smallest)
    }

    fn shrink(
        &self,
        options: &Options,
        function: &IrFunction,
        failure: &Checked,
        is_same: impl Fn(&Checked) -> Result<bool>,
    ) -> Result<IrFunction> {
        let (mut best, mut tried): (IrFunction, HashSet<String>) = (function.clone(), HashSet::new());
        let (mut cursor, mut has_shrunk): (usize, bool) = (0, false);
        for _ in 0..ROUNDS {
            let mut offered: HashSet<String> = HashSet::new();
            let is_new = |(_, each): &(usize, IrFunction)| {
                !tried.contains(&each.to_string()) && offered.insert(each.to_string())
            };
            let candidates: Vec<(usize, IrFunction)> =
                best.smaller().enumerate().skip(cursor).filter(is_new).take(CANDIDATES).collect();
            if candidates.is_empty() {
                if !std::mem::take(&mut has_shrunk) {
                    break;
                }
                cursor = 0;
                continue;
            }
            let named: Vec<IrFunction> =
                candidates.iter().map(|(place, each)| each.named(format!("c{place}"))).collect();
            for ((place, candidate), checked) in
                candidates.into_iter().zip(self.check(options, &named, Some(failure))?)
            {
                tried.insert(candidate.to_string());
                cursor = place;
                if is_same(&checked)? {
                    (best, has_shrunk) = (candidate, true);
                    break;
                }
            }
        }
        Ok(best.named("f".to_owned()))
    }
}
