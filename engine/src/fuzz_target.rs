//! The body of the targets for cargo-fuzz and honggfuzz.
//!
//! They take their options from the environment: `PASSPROOF_RUNNER` (`reference` unless it is set), `PASSPROOF_LLC`,
//! `PASSPROOF_WORKER`, `PASSPROOF_TRIPLE`, `PASSPROOF_CPU`, `PASSPROOF_ATTRS`, `PASSPROOF_FAULT`, `PASSPROOF_KNOWN` and
//! `PASSPROOF_OUT`.
//! `sched-predicates` always asks LLVM, through `PASSPROOF_PROBE` if that is set.

use std::env;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, bail};
use passproof_generate::Choices;
use passproof_passes::agreement::Observer;
use passproof_passes::worker::{Discovery, Worker};
use passproof_reports::{Entry, Finding, Known, Store};

use crate::campaign::Campaign;
use crate::collector::{Collector, Effort};
use crate::finding::Source;
use crate::frontend::note;
use crate::fuzz::DEFAULT_OUT;
use crate::judge::Checked;
use crate::options::{CampaignOptions, RunnerKind, RunnerOptions, TargetOptions};
use crate::predicates::{self, PredicateCampaign};
use crate::selection;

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
    let runner = variable("RUNNER").map_or(Ok(RunnerKind::Reference), |name| runner_named(&name));
    let runner = runner.context("PASSPROOF_RUNNER")?;
    let pass: Vec<String> = passes.split(',').map(str::to_owned).collect();
    // An engine's target takes no options, so a pass that several targets share runs on the first of them.
    let first = passproof_generate::profiles().find(|profile| profile.passes.contains(&&*pass[0]));
    let shared = match (first, selection::home(&pass)) {
        (Some(first), None) => Some(first.subtargets[0].triple.to_owned()),
        _ => None,
    };
    Ok(CampaignOptions {
        pass,
        target: TargetOptions { triple: variable("TRIPLE").or(shared), cpu: variable("CPU"), attrs: variable("ATTRS") },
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
    let campaign = Campaign::new(&arguments, arguments.runner.checker(&arguments.pass, &Arc::default())?)?;
    note(format!("passproof: fuzzing {passes} with {}", campaign.checker.runner));
    let known = variable("KNOWN").map(|path| Known::load(path.as_ref())).transpose()?.unwrap_or_default();
    let store = Store::open(variable("OUT").as_deref().unwrap_or(DEFAULT_OUT).as_ref())?;
    Ok((campaign, Collector::new(Some(store), known, Effort::Steady)))
}

/// The first byte chooses the subtarget, and the rest the function.
pub(crate) fn check_bytes(campaign: &Campaign, bytes: &[u8]) -> Result<Vec<Checked>> {
    let (&first, rest) = bytes.split_first().unwrap_or((&0, &[]));
    let subtarget = &campaign.subtargets[usize::from(first) % campaign.subtargets.len()];
    let functions = campaign.generate(subtarget, [("f".to_owned(), Choices::from_bytes(rest))])?;
    Ok(campaign.check(&subtarget.0, functions)?)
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
