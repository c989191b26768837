//! The functions of a campaign. Without feedback, number `i` depends only on the seed, `i` and the options.

pub mod avoidance;
pub mod corpus;
pub mod feedback;
pub mod from_ir;
mod general;
mod novelty;
mod schedule;
pub mod seeds;
mod stage;

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use passproof_generate::{Choices, IrProfile, Profile, Repertoire, Subtarget};
use passproof_mir::Function;
use passproof_passes::llc::{self, Options};
use passproof_passes::{Input, RunError, Runner, Step, current_name, is_selection, needed_ahead_of, needs_global_isel};
use passproof_semantics::Target;

use crate::check::ALL;
use crate::checker::{Checker, Ran};
use crate::frontend::note;
use crate::judge::Checked;
use crate::options::{CampaignOptions, Level, TargetOptions};
use crate::selection::{self, machine};
pub use general::{Draft, General, Generated};
pub use schedule::{Batch, batches, generation_size};
use stage::Route;

pub struct Campaign {
    pub passes: Vec<String>,
    pub seed: u64,
    pub checker: Checker,
    /// Those that the campaign goes through in turn.
    pub subtargets: Vec<(Options, Target)>,
    pub generator: Generator,
    /// The pass that generated IR is aimed at.
    aim: Option<String>,
    /// For the IR of a corpus.
    routes_from_ir: OnceLock<Vec<Route>>,
}

pub enum Generator {
    /// MIR that is aimed at the first pass.
    Profile(&'static Profile),
    General(Box<General>),
    /// IR, for the whole pipeline.
    Ir,
}

impl Campaign {
    pub fn new(arguments: &CampaignOptions, checker: Checker) -> Result<Self> {
        let passes = arguments.pass.clone();
        let architecture = architecture(arguments, &checker)?;
        let profile = passproof_generate::profile(current_name(&passes[0]), architecture);
        let aimed = profile.filter(|_| !arguments.no_profile);
        let any_profile = passproof_generate::profiles().find(|each| each.architecture == architecture);
        let listed = aimed.map(|it| it.subtargets).or(Repertoire::subtargets(architecture));
        let run_on = IrProfile::of(architecture).map(|it| it.run_on).filter(|it| arguments.runs && !it.is_empty());
        let listed =
            run_on.or(listed).or(any_profile.map(|it| it.subtargets)).context("this target has no generator")?;
        // Any function needs the options that turn the pass on.
        let args = profile.iter().flat_map(|it| it.llc_args).map(|&argument| argument.to_owned()).collect();
        let base = arguments
            .runner
            .applied_to(Options { args, model: arguments.target.model.clone(), ..Options::default() })
            .for_passes(&passes);
        let mut all: Vec<Options> = Vec::new();
        for (triple, cpu, attrs) in subtargets(listed, &arguments.target) {
            let named = |part: &str| Some(part.to_owned()).filter(|part| !part.is_empty());
            all.push(Options { triple: named(triple), cpu: named(cpu), attrs: named(attrs), ..base.clone() });
        }
        all.dedup();
        let usable = known_to_all(&checker, &all)?;
        // With none usable, this says why.
        let first = usable.first().unwrap_or(&all[0]);
        let is_whole = passes == [ALL];
        let runs_alone = match selection::validate(&checker, first, &passes) {
            _ if (is_whole || is_selection(&passes[0])) && checker.runner.llc().is_some() => false,
            Err(_) if passes.iter().all(|pass| stage::is_in_pipeline(&checker, first, pass)) => false,
            validated => validated.map(|()| true)?,
        };
        ensure!(!usable.is_empty(), "llc knows none of the CPUs that {} is fuzzed on: give --cpu", passes[0]);
        let mut subtargets: Vec<(Options, Target)> =
            usable.into_iter().map(|options| Ok((options.clone(), options.target()?))).collect::<Result<_>>()?;
        if !runs_alone && !is_whole && arguments.from == Level::Mir && !selects(&passes[0]) {
            note(format!("llc cannot run {} alone, so it is fuzzed as with --from ir", passes.join(",")));
        }
        let generator = match aimed {
            _ if arguments.from == Level::Ir || !runs_alone || selects(&passes[0]) => {
                subtargets.retain(|(_, target)| IrProfile::of(architecture).is_some_and(|ir| (ir.suits)(target)));
                ensure!(!subtargets.is_empty(), "LLVM cannot compile the generated IR for this CPU: use --from mir");
                Generator::Ir
            }
            Some(profile) => Generator::Profile(profile),
            None => Generator::General(Box::new(General::new(arguments, &checker, &mut subtargets)?)),
        };
        // JSON readers that hold numbers as doubles keep a seed of this size exact.
        let seed = arguments.seed.unwrap_or_else(|| rand::random::<u32>().into());
        let aim = aimed.map(|_| current_name(&passes[0]).to_owned());
        Ok(Self { passes, seed, checker, subtargets, generator, aim, routes_from_ir: OnceLock::new() })
    }

    pub fn takes_whole_pipeline(&self) -> bool {
        self.passes == [ALL]
    }

    /// The position of the subtarget whose turn it is.
    pub fn turn_of(&self, batch: &Batch) -> usize {
        (batch.turn.wrapping_add(self.seed) % self.subtargets.len() as u64) as usize
    }

    pub fn subtarget_of(&self, batch: &Batch) -> &(Options, Target) {
        &self.subtargets[self.turn_of(batch)]
    }

    /// Function number `index`, unless feedback has another `recipe` for it.
    pub fn draft(&self, index: u64) -> Draft<'static> {
        let recipe = Choices::seeded(!self.seed, index).between(0, i64::MAX) as u64;
        Draft { name: format!("f{index}"), recipe, choices: Choices::seeded(self.seed, index) }
    }

    /// How many ways there are to make functions for a subtarget.
    pub fn routes(&self, subtarget: usize) -> usize {
        match &self.generator {
            Generator::General(general) => general.routes(subtarget),
            _ => 1,
        }
    }

    /// Writes the functions in the dialect of the compiler under test. A profile heeds neither routes nor recipes.
    pub fn generate(&self, subtarget: usize, route: usize, drafts: Vec<Draft>) -> Result<Generated> {
        match &self.generator {
            Generator::General(general) => general.generate(self, subtarget, route, drafts),
            Generator::Profile(profile) => Ok(self.aimed(profile, &self.subtargets[subtarget], drafts)?.into()),
            Generator::Ir => Ok(Generated::default()),
        }
    }

    fn aimed(
        &self,
        profile: &Profile,
        (options, target): &(Options, Target),
        drafts: Vec<Draft>,
    ) -> Result<Vec<Function>, llc::Error> {
        let llc = self.checker.runners().find(|runner| runner.llc().is_some());
        asking(llc, options, |accepts| {
            let accepts = |_: &Target, instructions: &str| accepts(instructions);
            let generate =
                |draft: Draft| profile.generate(draft.name, target, draft.choices, llc.map(|_| &accepts as _));
            drafts.into_iter().map(generate).collect()
        })
    }

    /// The passes that functions go through: those that are checked, after any that they need.
    fn chain(&self) -> Vec<String> {
        let needed = needed_ahead_of(&self.passes[0]).iter().map(|&pass| pass.to_owned());
        needed.chain(self.passes.iter().cloned()).collect()
    }

    pub fn check(&self, options: &Options, input: Input) -> Result<Vec<Checked>, RunError> {
        let chain = self.chain();
        let counts = |pass: &str| chain.len() == self.passes.len() || self.passes.iter().any(|own| own == pass);
        self.checker.check_chain(options, &chain, counts, input)
    }

    /// Leaves out the functions that `is_wanted` refuses, given them and what a lone pass has made of them.
    pub fn check_generated(
        &self,
        options: &Options,
        Generated { module, lost }: Generated,
        mut is_wanted: impl FnMut(&Function, &Function) -> bool,
    ) -> Result<Vec<Checked>, RunError> {
        let mut checked = match &Step::all_of(&self.chain())[..] {
            _ if module.functions.is_empty() => Vec::new(),
            [only] => {
                let mut ran = self.checker.run(options, &only.list(), Input::Module(module))?;
                ran.retain(|ran| ran.sides().is_none_or(|(before, after)| is_wanted(before, after)));
                ran.into_iter().map(Ran::judge).collect()
            }
            _ => self.check(options, Input::Module(module))?,
        };
        checked
            .extend(lost.into_iter().map(|(name, reason)| Checked::rejected(&self.passes[0], options, name, reason)));
        Ok(checked)
    }
}

/// Whether the pass gets its functions from IR, or from the IRTranslator.
fn selects(pass: &str) -> bool {
    is_selection(pass) || needs_global_isel(pass)
}

/// Gives `work` a way to ask whether LLVM reads some instructions.
fn asking<T>(
    llvm: Option<&Runner>,
    options: &Options,
    work: impl FnOnce(&dyn Fn(&str) -> bool) -> T,
) -> Result<T, llc::Error> {
    let failure = RefCell::new(None);
    let accepts = |instructions: &str| {
        let answer = llvm.and_then(|llvm| llvm.accepts(options, instructions));
        answer.is_some_and(|answer| answer.unwrap_or_else(|error| failure.replace(Some(error)).is_some()))
    };
    let result = work(&accepts);
    failure.take().map_or(Ok(result), Err)
}

/// The first pass of a chain chooses it, where the options do not. One error names all that the command lacks.
fn architecture(arguments: &CampaignOptions, checker: &Checker) -> Result<&'static str> {
    let CampaignOptions { pass: passes, target, from, .. } = arguments;
    let mut lacks: Vec<String> = Vec::new();
    let architecture = match target.triple.as_deref().or(selection::home(passes).map(|home| home.0)) {
        Some(triple) => Ok(Target::architecture_of(triple)?.name()),
        None => {
            selection::only_target(passes, checker.runner.llc().cloned().or(arguments.runner.open_llc().ok()).as_ref())
        }
    };
    lacks.extend(architecture.as_ref().err().map(ToString::to_string));
    if *from == Level::Ir && *passes != [ALL] && !matches!(checker.runner, Runner::Llc(_)) {
        lacks.push("--from ir runs whole pipelines, which needs --runner llc".to_owned());
    } else if architecture.is_err() && checker.runner.llc().is_none() {
        let unwritten = passes.iter().find(|pass| !selection::has_reference(pass) && !selection::is_typo(pass));
        lacks.extend(
            unwritten.map(|pass| format!("'{pass}' has no reference implementation, so it needs --runner llc")),
        );
    }
    ensure!(lacks.is_empty(), lacks.join("; and "));
    architecture
}

/// The triples, CPUs and attributes of a list that agree with the options, or else the one that these name.
fn subtargets<'a>(listed: &[Subtarget], given: &'a TargetOptions) -> Vec<(&'a str, &'a str, &'a str)> {
    let [triple, cpu, attrs] =
        [&given.triple, &given.cpu, &given.attrs].map(|part| part.as_deref().filter(|part| !part.is_empty()));
    let agrees = |own: &&Subtarget| {
        triple.is_none_or(|triple| machine(triple) == machine(own.triple)) && cpu.is_none_or(|cpu| cpu == own.cpu)
    };
    let chosen = |own: &Subtarget| (triple.unwrap_or(own.triple), own.cpu, attrs.unwrap_or(own.attrs));
    let agreeing: Vec<_> = listed.iter().filter(agrees).map(chosen).collect();
    match agreeing.is_empty() {
        true => vec![(triple.unwrap_or(listed[0].triple), cpu.unwrap_or(""), attrs.unwrap_or(""))],
        false => agreeing,
    }
}

/// Leaves out the CPUs that an older llc lacks.
fn known_to_all(checker: &Checker, all: &[Options]) -> Result<Vec<Options>> {
    let mut usable = all.to_vec();
    if all.len() <= 1 {
        return Ok(usable);
    }
    for llc in checker.runners().filter_map(Runner::llc) {
        let mut cpus: HashMap<&str, Vec<String>> = HashMap::new();
        for triple in all.iter().filter_map(|options| options.triple.as_deref()) {
            if !cpus.contains_key(machine(triple)) {
                cpus.insert(machine(triple), llc.cpus(triple).context("cannot list llc's CPUs")?);
            }
        }
        let known = |options: &Options| &cpus[machine(options.triple.as_deref().unwrap_or_default())];
        usable.retain(|options| options.cpu.as_ref().is_none_or(|cpu| known(options).contains(cpu)));
    }
    Ok(usable)
}
