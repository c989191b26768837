//! Keeps as few functions of a corpus as reach all of its blocks.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use passproof_mir::ir::IrModule;
use passproof_mir::{Function, Module};
use passproof_passes::llc::Options;
use passproof_passes::worker::{self, Coverage, Worker};
use passproof_reports::Store;

use crate::campaign::Campaign;
use crate::campaign::corpus::file_of;
use crate::files::{files_under, read};
use crate::frontend::{Frontend, note};
use crate::options::{CampaignOptions, MinimiseOptions, RunnerKind, RunnerOptions};
use crate::reduce::{apart_from_ir, without_other_keys};

/// A function that needs no IR, and what it runs under.
type Specimen = (Options, Function);

pub struct Minimised {
    /// How many functions there were.
    pub given: usize,
    pub kept: usize,
    pub coverage: Coverage,
}

pub fn run(arguments: &MinimiseOptions, frontend: &dyn Frontend) -> Result<Minimised> {
    let is_empty = arguments.out.read_dir().map_or(true, |mut entries| entries.next().is_none());
    ensure!(is_empty, "{} is not empty: name a new folder with --out", arguments.out.display());
    let runner =
        RunnerOptions { runner: RunnerKind::Worker, worker: arguments.worker.clone(), ..RunnerOptions::default() };
    let named = CampaignOptions {
        pass: vec![arguments.pass.clone()],
        target: arguments.target.clone(),
        runner,
        ..CampaignOptions::default()
    };
    let campaign = Campaign::new(&named, named.runner.checker(&named.pass, &frontend.interrupt_flag()?)?)?;
    let mut specimens: Vec<Specimen> = Vec::new();
    for file in files_under(&arguments.inputs, &["mir"])? {
        match read(&file.path).and_then(|text| specimens_in(&campaign, &file.path, &text)) {
            Ok(more) => specimens.extend(more),
            Err(error) if file.is_named => return Err(error.context(format!("cannot use {}", file.path.display()))),
            Err(error) => note(format!("skipped {}: {error:#}", file.path.display())),
        }
    }
    let given = specimens.len();
    specimens.sort_by_key(|(_, function)| function.instructions().count());

    // The short functions get the first chance. Going back then drops those that the longer ones make needless.
    let worker = campaign.checker.runner.worker().context("there is no worker")?;
    let mut first = discoverers(worker, &arguments.pass, specimens)?;
    first.reverse();
    let worker = worker.anew();
    let kept = discoverers(&worker, &arguments.pass, first)?;
    let coverage = worker.coverage().pop().context("no function reaches a block of the pass that can be watched")?;

    save(&kept, &arguments.pass, &Store::open(&arguments.out)?)?;
    Ok(Minimised { given, kept: kept.len(), coverage })
}

/// The functions of a file, cut loose from what the worker does not read.
fn specimens_in(campaign: &Campaign, path: &Path, text: &str) -> Result<Vec<Specimen>> {
    let (options, module) = (campaign.options_for(text, true)?, Module::parse(text, &path.to_string_lossy())?);
    let ir: Option<IrModule> = module.ir.as_deref().map(IrModule::parse);
    let specimen = |(alone, function): (Option<Specimen>, &Function)| -> Specimen {
        let cut_loose = || (options.for_function(ir.as_ref(), &function.name), apart_from_ir(function.clone()));
        let (options, function) = alone.unwrap_or_else(cut_loose);
        (options, if worker::takes(&function) { function } else { without_other_keys(function) })
    };
    let all = worker::standalone(&options, &module).into_iter().zip(&module.functions).map(specimen);
    Ok(all.filter(|(_, function)| worker::takes(function)).collect())
}

fn discoverers(worker: &Worker, pass: &str, specimens: Vec<Specimen>) -> Result<Vec<Specimen>> {
    for (options, function) in specimens.iter().filter(|(options, _)| options.target().is_ok()) {
        worker.runs(options, pass, function)?;
    }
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
        let cpu = options.cpu.as_deref().unwrap_or("default").replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        store.write(&format!("{number:02}-{cpu}.mir"), &file_of(options, pass, functions))?;
    }
    Ok(())
}
