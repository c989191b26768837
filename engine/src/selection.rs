//! From options, files and defaults to a runner and a target.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, anyhow, bail, ensure};
use passproof_mir::Function;
use passproof_mir::ir::IrModule;
use passproof_passes::llc::{self, Compilation, Llc, Options};
use passproof_passes::worker::Worker;
use passproof_passes::{Fault, Pass, RunError, Runner, lit};
use passproof_semantics::{Model, Op, Target, TargetError, Trait};

use crate::checker::Checker;
use crate::files::{name_of, read};
use crate::frontend::note;
use crate::options::{RunnerKind, RunnerOptions, TargetOptions};
use crate::parallel::lock;

impl RunnerOptions {
    pub fn checker(&self, passes: &[String], interrupt: &Arc<AtomicBool>) -> Result<Checker> {
        let runner = |llc: Llc| Runner::Llc(llc.with_interrupt(interrupt.clone()));
        let baseline = self.baseline_llc.as_deref().map(Llc::open).transpose()?.map(runner);
        ensure!(self.worker.is_none() || self.runner == RunnerKind::Worker, "--worker needs --runner worker");
        let runner = match self.runner {
            RunnerKind::Llc | RunnerKind::Worker if self.fault.is_some() => bail!("--fault needs --runner reference"),
            RunnerKind::Llc => runner(self.open_llc()?),
            RunnerKind::Worker => Runner::Worker(self.open_worker()?.with_interrupt(interrupt.clone())),
            RunnerKind::Reference => {
                Runner::Reference(self.fault.as_deref().map(|name| fault(passes, name)).transpose()?)
            }
        };
        Ok(Checker { runner, baseline })
    }

    pub fn open_llc(&self) -> Result<Llc, llc::Error> {
        self.llc.as_deref().map_or_else(Llc::newest, Llc::open)
    }

    pub fn open_worker(&self) -> Result<Worker, llc::Error> {
        let path = self.worker.clone().map_or_else(Worker::find, Ok)?;
        Worker::open(&path, self.llc.as_deref().map(Llc::open).transpose()?)
    }

    /// `options`, with this command's arguments and time limit.
    pub fn applied_to(&self, mut options: Options) -> Options {
        let name = |argument: &str| argument.trim_start_matches('-').split('=').next().map(str::to_owned);
        options.args.retain(|own| !self.llc_args.iter().any(|given| name(given) == name(own)));
        options.args.extend_from_slice(&self.llc_args);
        options.timeout = self.timeout.unwrap_or(options.timeout);
        options
    }
}

pub fn fault(passes: &[String], name: &str) -> Result<Fault> {
    let references = passes.iter().filter_map(|pass| Pass::named(pass)?.reference);
    let faults: Vec<Fault> = references.flat_map(|reference| reference.faults).copied().collect();
    let names = || faults.iter().map(|fault| fault.name).collect::<Vec<_>>().join(", ");
    let found = faults.iter().find(|fault| fault.name == name).copied();
    found.with_context(|| format!("{} has no planted fault '{name}'; it has: {}", passes.join(","), names()))
}

impl TargetOptions {
    /// `own` is what the file asks for.
    pub fn applied_to(&self, mut own: Options) -> Options {
        if let (Some(given), Some(named)) = (&self.triple, &own.triple)
            && architecture(given) != architecture(named)
        {
            own = Options::default();
        }
        let given = |part: &Option<String>| part.clone().filter(|part| !part.is_empty());
        Options {
            triple: given(&self.triple).or(own.triple),
            cpu: given(&self.cpu).or(own.cpu),
            attrs: given(&self.attrs).or(own.attrs),
            force_cpu: given(&self.cpu).is_some(),
            model: self.model.clone(),
            ..own
        }
    }

    /// The options for a MIR file: these, then its `RUN:` line and IR, then the home of the passes.
    pub fn for_mir(&self, text: &str, passes: &[String]) -> Options {
        let runs = lit::read(text, true).runs;
        let for_the_pass =
            runs.iter().find(|run| passes.is_empty() || run.passes.iter().any(|pass| passes.contains(pass)));
        let for_another = || runs.first().map(|run| Options { args: Vec::new(), ..run.options.clone() });
        let mut own = for_the_pass.map(|run| run.options.clone()).or_else(for_another).unwrap_or_default();
        let names_a_target = own.triple.is_some();
        own.triple = own.triple.or_else(|| IrModule::triple_in(text).map(str::to_owned));
        let mut options = self.applied_to(own);
        if let Some((triple, cpu)) = home(passes) {
            // A `RUN:` line that names no CPU means the triple's default.
            let is_at_home = machine(options.triple.get_or_insert_with(|| triple.to_owned())) == machine(triple);
            options.cpu = options.cpu.or_else(|| (is_at_home && !names_a_target).then(|| cpu.to_owned()));
        }
        options
    }
}

pub fn machine(triple: &str) -> &str {
    triple.split('-').next().unwrap_or_default()
}

fn architecture(triple: &str) -> Option<&'static str> {
    Target::architecture_of(triple).ok().map(|architecture| architecture.name())
}

fn back_end(triple: &str) -> Option<&'static str> {
    Target::architecture_of(triple).ok().map(|architecture| architecture.back_end())
}

pub fn home(passes: &[String]) -> Option<(&'static str, &'static str)> {
    passes.iter().find_map(|pass| Pass::named(pass)?.home)
}

pub fn has_reference(pass: &str) -> bool {
    Pass::named(pass).is_some_and(|pass| pass.reference.is_some())
}

/// Whether it is not in the catalog, and is close to a name that is.
pub fn is_typo(pass: &str) -> bool {
    Pass::named(pass).is_none() && Pass::nearest(pass).is_some()
}

/// The error for passes that have no home, where nothing else names a target and no llc can be asked.
pub fn no_target(passes: &[String]) -> anyhow::Error {
    let unknown = passes.iter().find(|pass| Pass::named(pass).is_none());
    match unknown.map(|pass| (pass, Pass::nearest(pass))) {
        Some((pass, Some(nearest))) => anyhow!("unknown pass '{pass}': did you mean '{}'?", nearest.name),
        Some((pass, None)) => anyhow!("name the target of '{pass}' with --triple"),
        None => anyhow!("'{}' belongs to several targets: name one with --triple", passes.join(",")),
    }
}

/// The architecture whose pipeline alone has the first pass. Otherwise the error names those that have it.
pub fn only_target(passes: &[String], llc: Option<&Llc>) -> Result<&'static str> {
    let (Some(llc), Some(pass)) = (llc, passes.first()) else { return Err(no_target(passes)) };
    let mut targets: Vec<(&str, &str)> =
        passproof_generate::profiles().map(|each| (each.architecture, each.subtargets[0].triple)).collect();
    targets.dedup_by_key(|(_, triple)| back_end(triple));
    let (mut found, mut unknown) = (Vec::new(), None);
    for (architecture, triple) in targets {
        let options = Options { triple: Some(triple.to_owned()), ..Options::default() }.for_passes(passes);
        match Compilation::of_nothing(llc, &options).and_then(|compilation| compilation.occurrences(pass)) {
            Ok(_) => found.push((architecture, triple)),
            Err(error @ llc::Error::UnknownPass { nearest: Some(_), .. }) => unknown = Some(error),
            Err(error @ llc::Error::UnknownPass { .. }) => unknown = unknown.or(Some(error)),
            Err(_) => {}
        }
    }
    let triples: Vec<&str> = found.iter().map(|(_, triple)| *triple).collect();
    match (&found[..], unknown) {
        ([(only, _)], _) => Ok(only),
        ([], Some(error)) => Err(with_suggestion(error)),
        ([], None) => bail!("'{pass}' is in no pipeline at -O2: name its target with --triple"),
        _ => bail!("'{pass}' belongs to several targets: name one with --triple, such as {}", triples.join(" or ")),
    }
}

/// One target's pass crashes on the functions of another.
pub fn require_own_target(options: &Options, pass: &str) -> Result<()> {
    if let (Some((home, _)), Some(triple)) = (Pass::named(pass).and_then(|pass| pass.home), &options.triple) {
        ensure!(back_end(home) == back_end(triple), "'{pass}' is a pass for {}, not for {triple}", machine(home));
    }
    Ok(())
}

pub fn read_model(path: &Path) -> Result<Model> {
    Ok(Model::parse(&read(path)?, &name_of(path))?)
}

/// Some mistakes in a model show only with the target.
pub(crate) fn require_fitting_model(options: &Options) -> Result<()> {
    match options.target() {
        Err(TargetError::Model(mistake)) => Err(mistake.into()),
        _ => Ok(()),
    }
}

/// Says once that a CPU or a feature is unknown.
pub(crate) fn mention_unknown(target: &Target) {
    static MENTIONED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if let Some(unknown) = target.unknown.as_ref().filter(|&unknown| lock(&MENTIONED).insert(unknown.clone())) {
        note(format!("the rule `subtarget` is off: {unknown}"));
    }
}

/// Refuses passes that cannot run under these options.
pub fn validate(checker: &Checker, options: &Options, passes: &[String]) -> Result<()> {
    if options.triple.is_none() {
        let only = only_target(passes, checker.runner.llc())?;
        bail!("'{}' is a pass for {only}: name the target with --triple", passes[0]);
    }
    require_fitting_model(options)?;
    for pass in passes {
        require_own_target(options, pass)?;
        checker.validate(options, pass).map_err(|error| match error {
            RunError::Llc(error) => with_suggestion(error),
            RunError::NoReference(_) if is_typo(pass) && !is_known_to_llc(options, pass) => no_target(passes),
            error => error.into(),
        })?;
    }
    Ok(())
}

fn is_known_to_llc(options: &Options, pass: &str) -> bool {
    Llc::newest().is_ok_and(|llc| llc.validate(options, pass).is_ok())
}

/// The catalog knows class names, and passes that are in no pipeline.
pub fn with_suggestion(error: llc::Error) -> anyhow::Error {
    let llc::Error::UnknownPass { program, pass, nearest } = error else { return error.into() };
    let listed = Pass::nearest(&pass).map(|near| near.name.to_owned()).filter(|near| *near != pass);
    llc::Error::UnknownPass { program, nearest: listed.or(nearest), pass }.into()
}

/// The target of functions whose file names none: the one that knows most of their opcodes and registers.
pub fn infer(target: &TargetOptions, functions: &[&Function]) -> Result<Options> {
    let generated =
        passproof_generate::profiles().flat_map(|profile| profile.subtargets).map(|each| (each.triple, each.cpu));
    let homes = Pass::all().filter_map(|pass| pass.home);
    let candidates = homes.chain(generated).map(|(triple, cpu)| {
        target.applied_to(Options { triple: Some(triple.to_owned()), cpu: Some(cpu.to_owned()), ..Options::default() })
    });
    let mut best: (usize, Option<Options>) = (0, None);
    for options in candidates {
        let fit = options.target().map_or(0, |target| functions.iter().map(|function| fit(function, &target)).sum());
        if fit > best.0 {
            best = (fit, Some(options));
        }
    }
    best.1.context("the target cannot be told from the functions: name it with --triple and --cpu")
}

fn fit(function: &Function, target: &Target) -> usize {
    const SAMPLE: usize = 200;
    let ops = function.instructions().take(SAMPLE).filter_map(|each| Op::decode(each, &function.classes, target).ok());
    let points = |op: Op| op.registers().count() + 2 * usize::from(op.row.is_some_and(|row| row.exists_on(target)));
    ops.filter(|op| !op.is(Trait::Meta)).map(points).sum()
}
