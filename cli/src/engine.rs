//! The body of the targets for cargo-fuzz and honggfuzz.
//!
//! They take their options from the environment: `PASSPROOF_RUNNER` (`reference` unless it is set), `PASSPROOF_LLC`,
//! `PASSPROOF_WORKER`, `PASSPROOF_TRIPLE`, `PASSPROOF_CPU`, `PASSPROOF_ATTRS`, `PASSPROOF_FAULT`, `PASSPROOF_KNOWN` and
//! `PASSPROOF_OUT`.
//! `sched-predicates` always asks LLVM, through `PASSPROOF_PROBE` if that is set.

use std::sync::{Arc, OnceLock};
use std::{env, process};

use anyhow::{Context, Result, anyhow};
use clap::ValueEnum;
use passproof_generate::Choices;
use passproof_passes::agreement::Observer;
use passproof_passes::worker::{Discovery, Worker};
use passproof_reports::{Checked, Known, Source, Store};

use crate::arguments::{CampaignArgs, RunnerArgs, RunnerKind, TargetArgs};
use crate::campaign::Campaign;
use crate::collector::{Collector, Effort};
use crate::commands::DEFAULT_OUT;
use crate::exit::Exit;
use crate::output::{Output, note};
use crate::predicates::{self, PredicateCampaign};
use crate::selection;

static ENGINE: OnceLock<(Campaign, Collector)> = OnceLock::new();

/// Checks the function that `bytes` stand for, through `passes`: a name of llc's, or a comma-separated chain.
///
/// A process fuzzes one chain, the first that it is given. On a finding that is not known, this prints it, saves MIR
/// that `passproof check` replays, and aborts, which is how an engine learns of it.
///
/// ```no_run
/// passproof::fuzz_input("si-load-store-opt", b"any bytes");
/// ```
pub fn fuzz_input(passes: &str, bytes: &[u8]) {
    static PREDICATES: OnceLock<(PredicateCampaign, Observer)> = OnceLock::new();
    let give_up = |error: anyhow::Error| -> ! {
        note(format!("error: {error:#}"));
        process::exit(Exit::Unusable as i32)
    };
    let found = if passes == predicates::PASS {
        has_disagreement(PREDICATES.get_or_init(|| start_predicates().unwrap_or_else(|error| give_up(error))), bytes)
    } else {
        let (campaign, collector) = ENGINE.get_or_init(|| start(passes).unwrap_or_else(|error| give_up(error)));
        has_new_finding(campaign, collector, bytes)
    };
    if found.unwrap_or_else(|error| give_up(error)) {
        process::abort();
    }
}

/// The blocks of LLVM's passes that [`fuzz_input`] has newly reached since the last call, under the worker.
///
/// Each has a small number of its own, so that an engine can count it as coverage.
pub fn new_blocks() -> Vec<usize> {
    let Some((campaign, _)) = ENGINE.get() else { return Vec::new() };
    let discoveries = campaign.checker.runner.worker().map(Worker::take_discoveries).unwrap_or_default();
    let numbers = |Discovery { pass, blocks, .. }: Discovery| {
        let step: usize = campaign.passes.iter().position(|each| *each == pass).unwrap_or(0);
        blocks.into_iter().map(move |block| block * campaign.passes.len() + step)
    };
    discoveries.into_iter().flat_map(numbers).collect()
}

/// The options that the environment gives to a target for `passes`.
pub fn arguments(passes: &str) -> Result<CampaignArgs> {
    let runner = variable("RUNNER").map_or(Ok(RunnerKind::Reference), |name| RunnerKind::from_str(&name, true));
    let runner: RunnerKind = runner.map_err(|cause| anyhow!(cause)).context("PASSPROOF_RUNNER")?;
    let pass: Vec<String> = passes.split(',').map(str::to_owned).collect();
    // An engine's target takes no options, so a pass that several targets share runs on the first of them.
    let first = passproof_generate::profiles().find(|profile| profile.passes.contains(&&*pass[0]));
    let shared = first.filter(|_| selection::home(&pass).is_none()).map(|first| first.subtargets[0].triple.to_owned());
    Ok(CampaignArgs {
        pass,
        target: TargetArgs { triple: variable("TRIPLE").or(shared), cpu: variable("CPU"), attrs: variable("ATTRS") },
        runner: RunnerArgs {
            runner,
            llc: variable("LLC").map(Into::into),
            worker: variable("WORKER").map(Into::into).filter(|_| runner == RunnerKind::Worker),
            fault: variable("FAULT"),
            ..RunnerArgs::default()
        },
        ..CampaignArgs::default()
    })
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
pub fn check_bytes(campaign: &Campaign, bytes: &[u8]) -> Result<Vec<Checked>> {
    let (&first, rest) = bytes.split_first().unwrap_or((&0, &[]));
    let subtarget = &campaign.subtargets[usize::from(first) % campaign.subtargets.len()];
    let functions = campaign.generate(subtarget, [("f".to_owned(), Choices::from_bytes(rest))])?;
    Ok(campaign.check(&subtarget.0, functions)?)
}

fn has_new_finding(campaign: &Campaign, collector: &Collector, bytes: &[u8]) -> Result<bool> {
    let failures = check_bytes(campaign, bytes)?.into_iter().filter(Checked::is_failure);
    let failures =
        failures.map(|failure| (failure, Source::Generated("a fuzzing engine's input".to_owned()))).collect();
    let filed = collector.collect(Some(&campaign.checker), failures)?.into_iter().filter_map(|filed| filed.first);
    let new: Vec<_> = filed.filter(|(_, entry)| entry.fails_the_run()).collect();
    new.iter().try_for_each(|(finding, entry)| Output::new(false).finding(finding, entry))?;
    Ok(!new.is_empty())
}

fn start_predicates() -> Result<(PredicateCampaign, Observer)> {
    let arguments = arguments(predicates::PASS)?;
    let campaign = PredicateCampaign::new(&arguments)?;
    let probe = variable("PROBE");
    let observer = campaign.observer(arguments.runner.open_llc()?, probe.as_deref().map(AsRef::as_ref))?;
    note(format!("passproof: comparing the model of LLVM 22's scheduling with {observer}"));
    Ok((campaign, observer))
}

fn has_disagreement((campaign, observer): &(PredicateCampaign, Observer), bytes: &[u8]) -> Result<bool> {
    let (&first, rest) = bytes.split_first().unwrap_or((&0, &[]));
    let subtarget = &campaign.subtargets[usize::from(first) % campaign.subtargets.len()];
    let functions = predicates::generate(&subtarget.1, [("f".to_owned(), Choices::from_bytes(rest))])?;
    let (_, disagreements) = predicates::compare(observer, subtarget, functions)?;
    for disagreement in &disagreements {
        Output::new(false).print(predicates::describe(&subtarget.0, disagreement))?;
    }
    Ok(!disagreements.is_empty())
}
