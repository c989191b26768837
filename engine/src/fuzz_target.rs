//! The body of the targets for cargo-fuzz and honggfuzz.
//!
//! They take their options from the environment: `PASSPROOF_RUNNER`, `PASSPROOF_LLC`, `PASSPROOF_WORKER`,
//! `PASSPROOF_TRIPLE`, `PASSPROOF_CPU`, `PASSPROOF_ATTRS`, `PASSPROOF_MODEL`, `PASSPROOF_FAULT`, `PASSPROOF_KNOWN` and
//! `PASSPROOF_OUT`.
//! The runner is `reference` unless it is set, but `worker` for `any_pass`, whose passes `PASSPROOF_PASS` names.
//! `sched-predicates` always asks LLVM, through `PASSPROOF_PROBE` if that is set.

use std::env;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, bail, ensure};
use passproof_generate::Choices;
use passproof_passes::agreement::Observer;
use passproof_passes::worker::{Discovery, Worker};
use passproof_reports::{Entry, Finding, Known, Store};
use passproof_verify::rushed;

use crate::campaign::{Campaign, Draft, Generator};
use crate::collector::{Collector, Effort};
use crate::finding::Source;
use crate::frontend::note;
use crate::fuzz::DEFAULT_OUT;
use crate::judge::Checked;
use crate::options::{CampaignOptions, RunnerKind, RunnerOptions, TargetOptions};
use crate::predicates::{self, PredicateCampaign};
use crate::selection;

/// Stands for the passes that `PASSPROOF_PASS` names.
pub const ANY_PASS: &str = "any-pass";
const RECIPE_BYTES: usize = 3;

static CAMPAIGN: OnceLock<(Campaign, Collector)> = OnceLock::new();
static PREDICATES: OnceLock<(PredicateCampaign, Observer)> = OnceLock::new();

/// What an input has shown that is not known.
pub enum Found {
    Findings(Vec<(Finding, Entry)>),
    /// Each in words.
    Disagreements(Vec<String>),
}

/// Checks the function that `bytes` stand for. A process fuzzes one chain of passes, the first that it is given.
pub fn check_input(passes: &str, bytes: &[u8]) -> Result<Found> {
    if passes == predicates::PASS {
        return disagreements(started(&PREDICATES, start_predicates)?, bytes).map(Found::Disagreements);
    }
    let (campaign, collector) = started(&CAMPAIGN, || start(passes))?;
    new_findings(campaign, collector, bytes).map(Found::Findings)
}

fn started<T>(cell: &OnceLock<T>, start: impl FnOnce() -> Result<T>) -> Result<&T> {
    if let Some(value) = cell.get() {
        return Ok(value);
    }
    let value = start()?;
    Ok(cell.get_or_init(|| value))
}

/// The blocks of LLVM's passes that [`check_input`] has newly reached since the last call, under the worker.
///
/// Each has a small number of its own, so that an engine can count it as coverage.
pub fn new_blocks() -> Vec<usize> {
    let Some((campaign, _)) = CAMPAIGN.get() else { return Vec::new() };
    let discoveries = campaign.checker.runner.worker().map(Worker::take_discoveries).unwrap_or_default();
    let numbers = |Discovery { pass, blocks, .. }: Discovery| {
        let step = campaign.passes.iter().position(|each| *each == pass).unwrap_or(0);
        blocks.into_iter().map(move |block| block * campaign.passes.len() + step)
    };
    discoveries.into_iter().flat_map(numbers).collect()
}

/// The options that the environment gives to a target for `passes`.
pub(crate) fn arguments(passes: &str) -> Result<CampaignOptions> {
    let is_any = passes == ANY_PASS;
    let usual = if is_any { RunnerKind::Worker } else { RunnerKind::Reference };
    let runner = variable("RUNNER").map_or(Ok(usual), |name| runner_named(&name)).context("PASSPROOF_RUNNER")?;
    let passes = if is_any { variable("PASS").context("name a pass with PASSPROOF_PASS")? } else { passes.to_owned() };
    let pass: Vec<String> = passes.split(',').map(|pass| pass.trim().to_owned()).collect();
    // An engine's target takes no options, so a pass that several targets share runs on the first of them.
    let first = passproof_generate::profiles().find(|profile| profile.passes.contains(&&*pass[0]));
    let shared = match (first, selection::home(&pass)) {
        (Some(first), None) if !is_any => Some(first.subtargets[0].triple.to_owned()),
        _ => None,
    };
    Ok(CampaignOptions {
        pass,
        target: TargetOptions {
            triple: variable("TRIPLE").or(shared),
            cpu: variable("CPU"),
            attrs: variable("ATTRS"),
            model: variable("MODEL").map(|path| selection::read_model(path.as_ref())).transpose()?,
        },
        runner: RunnerOptions {
            runner,
            llc: named_llc(),
            worker: if runner == RunnerKind::Worker { variable("WORKER").map(Into::into) } else { None },
            fault: variable("FAULT"),
            ..RunnerOptions::default()
        },
        ..CampaignOptions::default()
    })
}

/// The llc that the environment names.
pub fn named_llc() -> Option<PathBuf> {
    variable("LLC").map(Into::into)
}

fn runner_named(name: &str) -> Result<RunnerKind> {
    match name.to_ascii_lowercase().as_str() {
        "llc" => Ok(RunnerKind::Llc),
        "worker" => Ok(RunnerKind::Worker),
        "reference" => Ok(RunnerKind::Reference),
        _ => bail!("invalid variant: {name}"),
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(format!("PASSPROOF_{name}")).ok().filter(|value| !value.is_empty())
}

fn start(passes: &str) -> Result<(Campaign, Collector)> {
    let arguments = arguments(passes)?;
    let mut checker = arguments.runner.checker(&arguments.pass, &Arc::default())?;
    checker.runner.watch_hooks();
    let campaign = Campaign::new(&arguments, checker)?;
    let passes = campaign.passes.join(",");
    ensure!(!matches!(campaign.generator, Generator::Ir), "use `passproof fuzz` for {passes}");
    note(format!("passproof: fuzzing {passes} with {}", campaign.checker.runner));
    let known = variable("KNOWN").map(|path| Known::load(path.as_ref())).transpose()?.unwrap_or_default();
    let store = Store::open(variable("OUT").as_deref().unwrap_or(DEFAULT_OUT).as_ref())?;
    Ok((campaign, Collector::new(Some(store), known, Effort::Steady)))
}

/// The first byte chooses the subtarget, and the rest the function. With no profile, the next ones choose its route and
/// its recipe.
pub(crate) fn check_bytes(campaign: &Campaign, bytes: &[u8]) -> Result<Vec<Checked>> {
    let (&first, mut rest) = bytes.split_first().unwrap_or((&0, &[]));
    let subtarget = usize::from(first) % campaign.subtargets.len();
    let (mut route, mut recipe) = (0, 0);
    if let Generator::General(general) = &campaign.generator {
        let head;
        (head, rest) = rest.split_at(rest.len().min(RECIPE_BYTES));
        recipe = head.iter().fold(0, |recipe, &byte| recipe << 8 | u64::from(byte));
        route = recipe as usize % general.routes_from_ssa(subtarget).max(1);
    }
    let draft = Draft { name: "f".to_owned(), recipe, choices: Choices::from_bytes(rest) };
    let generated = campaign.generate(subtarget, route, vec![draft])?;
    // One hard question for the solver costs as much as a thousand more inputs.
    Ok(rushed(|| campaign.check_generated(&campaign.subtargets[subtarget].0, generated, |_, _| true))?)
}

fn new_findings(campaign: &Campaign, collector: &Collector, bytes: &[u8]) -> Result<Vec<(Finding, Entry)>> {
    let failures = check_bytes(campaign, bytes)?.into_iter().filter(Checked::is_failure);
    let failures =
        failures.map(|failure| (failure, Source::Generated("a fuzzing engine's input".to_owned()))).collect();
    let filed = collector.collect(Some(&campaign.checker), failures)?.into_iter().filter_map(|filed| filed.first);
    Ok(filed.filter(|(_, entry)| entry.fails_the_run()).collect())
}

fn start_predicates() -> Result<(PredicateCampaign, Observer)> {
    let arguments = arguments(predicates::PASS)?;
    let campaign = PredicateCampaign::new(&arguments)?;
    let probe = variable("PROBE");
    let observer = campaign.observer(arguments.runner.open_llc()?, probe.as_deref().map(AsRef::as_ref))?;
    note(format!("passproof: comparing the model of LLVM 22's scheduling with {observer}"));
    Ok((campaign, observer))
}

fn disagreements((campaign, observer): &(PredicateCampaign, Observer), bytes: &[u8]) -> Result<Vec<String>> {
    let (&first, rest) = bytes.split_first().unwrap_or((&0, &[]));
    let subtarget = &campaign.subtargets[usize::from(first) % campaign.subtargets.len()];
    let functions = predicates::generate(&subtarget.1, [("f".to_owned(), Choices::from_bytes(rest))])?;
    let (_, disagreements) = predicates::compare(observer, subtarget, functions)?;
    Ok(disagreements.iter().map(|each| predicates::describe(&subtarget.0, each)).collect())
}
