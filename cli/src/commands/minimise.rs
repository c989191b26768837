//! `passproof minimise`.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use passproof_mir::Function;
use passproof_passes::llc::Options;
use passproof_passes::worker::Worker;
use passproof_reports::Store;
use serde_json::json;

use super::check::files_under;
use super::read;
use crate::arguments::{CampaignArgs, Minimise, RunnerArgs, RunnerKind};
use crate::campaign::Campaign;
use crate::campaign::corpus::{Specimen, file_of, sound};
use crate::exit::Exit;
use crate::output::{Output, counted, note};
use crate::session::interrupt_flag;

pub fn execute(arguments: &Minimise) -> Result<Exit> {
    let is_empty: bool = arguments.out.read_dir().map_or(true, |mut entries| entries.next().is_none());
    ensure!(is_empty, "{} is not empty: name a new folder with --out", arguments.out.display());
    let runner = RunnerArgs { runner: RunnerKind::Worker, worker: arguments.worker.clone(), ..RunnerArgs::default() };
    let named = CampaignArgs {
        pass: vec![arguments.pass.clone()],
        target: arguments.target.clone(),
        runner,
        ..CampaignArgs::default()
    };
    let campaign = Campaign::new(&named, named.runner.checker(&named.pass, &interrupt_flag()?)?)?;
    let mut specimens: Vec<Specimen> = Vec::new();
    for file in files_under(&arguments.inputs, &["mir"])? {
        match read(&file.path).and_then(|text| campaign.specimens_in(&file.path, &text)) {
            Ok(more) => specimens.extend(more),
            Err(error) if file.is_named => return Err(error.context(format!("cannot use {}", file.path.display()))),
            Err(error) => note(format!("skipped {}: {error:#}", file.path.display())),
        }
    }
    let given: usize = specimens.len();
    specimens.sort_by_key(|(_, function)| function.instructions().count());

    // The short functions get the first chance. Going back then drops those that the longer ones make needless.
    let worker: &Worker = campaign.checker.runner.worker().context("there is no worker")?;
    let mut first: Vec<Specimen> = discoverers(worker, &arguments.pass, specimens)?;
    first.reverse();
    let worker: Worker = worker.anew();
    let kept: Vec<Specimen> = discoverers(&worker, &arguments.pass, first)?;
    let coverage = worker.coverage().pop().context("no function reaches a block of the pass that can be watched")?;

    save(&kept, &arguments.pass, &Store::open(&arguments.out)?)?;
    let line = json!({"functions": given, "kept": kept.len(), "blocks": coverage.blocks, "reached": coverage.reached});
    Output::new(arguments.json).either("minimised", line, || {
        let (functions, out) = (counted(given as u64, "function"), arguments.out.display());
        format!(
            "{} of {functions} reach {} of {} blocks, and are in {out}",
            kept.len(),
            coverage.reached,
            coverage.blocks
        )
    })?;
    Ok(Exit::Clean)
}

fn discoverers(worker: &Worker, pass: &str, specimens: Vec<Specimen>) -> Result<Vec<Specimen>> {
    sound(worker, pass, specimens)?;
    Ok(worker.take_discoveries().into_iter().map(|discovery| (discovery.options, discovery.function)).collect())
}

/// A file for each subtarget.
fn save(specimens: &[Specimen], pass: &str, store: &Store) -> Result<()> {
    let mut groups: BTreeMap<Vec<String>, (&Options, Vec<Function>)> = BTreeMap::new();
    for (options, function) in specimens {
        let (_, functions) = groups.entry(options.arguments()).or_insert((options, Vec::new()));
        functions.push(Function { name: format!("seed{}", functions.len()), ..function.clone() });
    }
    for (number, (options, functions)) in groups.values().enumerate() {
        let cpu: String =
            options.cpu.as_deref().unwrap_or("default").replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        store.write(&format!("{number:02}-{cpu}.mir"), &file_of(options, pass, functions))?;
    }
    Ok(())
}
