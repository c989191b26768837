//! Functions for any pass. They are generated in SSA form or as IR, and LLVM itself takes them on to the pass's stage.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use passproof_generate::{Choices, IrFunction, IrProfile, Loaded, Repertoire};
use passproof_mir::{Function, Module};
use passproof_passes::llc::{self, Llc, Lowering, Options, Outcome, PIPELINE};
use passproof_passes::{Input, RunError, Runner, needed_ahead_of, survives_printing};
use passproof_semantics::Target;
use passproof_verify::{Verdict, rushed};

use super::novelty::hash_of;
use super::stage::{self, LANDMARKS, Route, make_loadable};
use super::{Campaign, asking, from_ir};
use crate::checker::Checker;
use crate::frontend::note;
use crate::options::CampaignOptions;
use crate::parallel::lock;

/// So many functions of each stage are tried on a pass that is in no pipeline.
const TRIALS: u64 = 48;
/// How often another function is drawn for one that cannot be given to the pass alone.
const ROUNDS: usize = 5;
const NOT_WHOLE: &str = "its MIR lacks what earlier passes have told this one";
const LOST: &str = "it does not get through the passes ahead";

/// What one function is made from.
pub struct Draft<'a> {
    pub name: String,
    /// Its features, and the rows that it favours.
    pub recipe: u64,
    pub choices: Choices<'a>,
}

#[derive(Default)]
pub struct Generated {
    pub module: Module,
    /// The functions that did not get as far as the pass, each with the reason.
    pub lost: Vec<(String, String)>,
}

impl From<Vec<Function>> for Generated {
    fn from(functions: Vec<Function>) -> Self {
        Self { module: Module { ir: None, functions }, lost: Vec::new() }
    }
}

pub struct General {
    /// The LLVM that reads and lowers the functions: that under test, where there is one.
    llvm: Runner,
    llc: Llc,
    /// For each subtarget. Those from SSA form come first.
    routes: Vec<Vec<Route>>,
    /// For each subtarget, from when its turn first comes.
    repertoires: Vec<Mutex<Option<Arc<Repertoire>>>>,
}

impl General {
    /// Leaves out the subtargets whose pipelines lack the pass, if any has it.
    pub(super) fn new(
        arguments: &CampaignOptions,
        checker: &Checker,
        subtargets: &mut Vec<(Options, Target)>,
    ) -> Result<Self> {
        let llc = checker.runner.llc().cloned().map_or_else(|| arguments.runner.open_llc(), Ok)?;
        let llvm = if checker.runner.llc().is_some() { checker.runner.clone() } else { Runner::Llc(llc.clone()) };
        let mut general = Self { llvm, llc, routes: Vec::new(), repertoires: Vec::new() };
        let pass = &arguments.pass[0];
        general.find_routes(subtargets, needed_ahead_of(pass).first().unwrap_or(&pass.as_str()))?;
        if general.routes.iter().any(|routes| !routes.is_empty()) {
            let mut has_routes = general.routes.iter().map(|routes| !routes.is_empty());
            subtargets.retain(|_| has_routes.next() == Some(true));
            general.routes.retain(|routes| !routes.is_empty());
        }
        general.repertoires.resize_with(subtargets.len(), Mutex::default);
        if general.routes[0].is_empty() {
            let landmark = general.best_landmark(checker, subtargets, pass)?;
            note(format!("'{pass}' is not in llc's pipeline, so it gets functions as they are ahead of {landmark}"));
            general.find_routes(subtargets, landmark)?;
        }
        let oldest = IrProfile::OLDEST_LLVM;
        ensure!(
            !general.routes[0].is_empty(),
            "this target's functions come from IR, which needs LLVM {oldest} or newer"
        );
        Ok(general)
    }

    fn find_routes(&mut self, subtargets: &[(Options, Target)], pass: &str) -> Result<()> {
        let mut by_triple: HashMap<&Option<String>, Vec<Route>> = HashMap::new();
        self.routes.clear();
        for subtarget @ (options, target) in subtargets {
            if !by_triple.contains_key(&options.triple) {
                let has_ssa = Repertoire::subtargets(target.architecture.name()).is_some();
                by_triple.insert(&options.triple, stage::routes(&self.llc, subtarget, pass, has_ssa)?);
            }
            self.routes.push(by_triple[&options.triple].clone());
        }
        Ok(())
    }

    /// That of the stage at which the pass makes the most changes that are proved, and then fails least.
    fn best_landmark(
        &mut self,
        checker: &Checker,
        subtargets: &[(Options, Target)],
        pass: &str,
    ) -> Result<&'static str> {
        let mut best = ((0, i64::MIN), LANDMARKS[0]);
        for landmark in LANDMARKS {
            self.find_routes(&subtargets[..1], landmark)?;
            if self.routes[0].is_empty() {
                continue;
            }
            let draft =
                |index: u64| Draft { name: format!("f{index}"), recipe: index, choices: Choices::seeded(0, index) };
            let module = self.by_route(&subtargets[0], (0, 0), (0..TRIALS).map(draft).collect())?.module;
            let options = Options { explains_crashes: false, ..subtargets[0].0.clone() };
            let checked = rushed(|| checker.check(&options, pass, Input::Module(module)))?;
            let proved = checked.iter().filter(|it| matches!(it.outcome.verdict, Verdict::Proved | Verdict::Assumed));
            let score = (proved.count(), -(checked.iter().filter(|it| it.is_failure()).count() as i64));
            if score > best.0 {
                best = (score, landmark);
            }
        }
        Ok(best.1)
    }

    pub(super) fn routes(&self, subtarget: usize) -> usize {
        self.routes[subtarget].len()
    }

    /// How many routes come ahead of those from IR, whose functions take an llc of their own.
    pub fn routes_from_ssa(&self, subtarget: usize) -> usize {
        self.routes[subtarget].iter().filter(|route| !matches!(route, Route::FromIr(_))).count()
    }

    pub(super) fn generate(
        &self,
        campaign: &Campaign,
        subtarget: usize,
        route: usize,
        drafts: Vec<Draft>,
    ) -> Result<Generated> {
        let mut generated = Generated::default();
        let mut drafts = drafts;
        for round in 1..=ROUNDS {
            let recipes: HashMap<String, u64> = drafts.iter().map(|draft| (draft.name.clone(), draft.recipe)).collect();
            let Generated { module, lost } =
                self.by_route(&campaign.subtargets[subtarget], (subtarget, route), drafts)?;
            let is_whole = |function: &Function| campaign.passes.iter().all(|pass| survives_printing(function, pass));
            let (whole, others): (Vec<Function>, Vec<Function>) = module.functions.into_iter().partition(is_whole);
            generated.module.functions.extend(whole);
            generated.module.ir = module.ir;
            generated.lost.extend(lost);
            // A module has one IR section.
            if round == ROUNDS || generated.module.ir.is_some() {
                generated.lost.extend(others.into_iter().map(|function| (function.name, NOT_WHOLE.to_owned())));
                break;
            }
            let redraft = |function: Function| {
                let recipe = hash_of((recipes.get(&function.name), round));
                Draft { name: function.name, recipe, choices: Choices::seeded(recipe, 1) }
            };
            drafts = others.into_iter().map(redraft).collect();
            if drafts.is_empty() {
                break;
            }
        }
        Ok(generated)
    }

    fn by_route(
        &self,
        own: &(Options, Target),
        (subtarget, route): (usize, usize),
        drafts: Vec<Draft>,
    ) -> Result<Generated> {
        let in_ssa_form = |drafts: Vec<Draft>, has_lifetimes: bool| -> Result<Vec<Function>> {
            let repertoire = self.repertoire(subtarget, own)?;
            Ok(drafts
                .into_iter()
                .map(|it| repertoire.generate(it.name, it.recipe, has_lifetimes, it.choices))
                .collect())
        };
        let mut generated = match &self.routes[subtarget][route] {
            Route::Direct { has_lifetimes } => return Ok(in_ssa_form(drafts, *has_lifetimes)?.into()),
            Route::FromSsa(lowering) => self.lowered(&own.0, lowering, in_ssa_form(drafts, false)?)?,
            Route::FromIr(lowering) => {
                let profile = IrProfile::of(own.1.architecture.name()).context("this target has no IR")?;
                let function = |draft: Draft| profile.generate(draft.name, None, &own.1, draft.recipe, draft.choices);
                self.selected(&own.0, lowering, drafts.into_iter().map(function).collect())?
            }
        };
        generated.module.functions.iter_mut().for_each(|function| make_loadable(function, &own.1));
        Ok(generated)
    }

    fn repertoire(&self, subtarget: usize, (options, target): &(Options, Target)) -> Result<Arc<Repertoire>> {
        let mut slot = lock(&self.repertoires[subtarget]);
        if let Some(known) = &*slot {
            return Ok(known.clone());
        }
        let repertoire = asking(Some(&self.llvm), options, |accepts| Repertoire::new(target, accepts))?;
        let mut repertoire = repertoire.context("this target has no functions in SSA form")?;
        let load = |functions: Vec<Function>| -> Result<Vec<Loaded>, RunError> {
            let pairs = self.llvm.run(options, "none", Input::Module(Module { ir: None, functions }))?;
            Ok(pairs.functions.into_iter().map(|pair| result_of(pair.outcome)).collect())
        };
        for complaint in repertoire.keep_what_loads(load)? {
            log::debug!("a row is left out for {}: {complaint}", target.cpu);
        }
        log::debug!("functions for {} have {} opcodes", target.cpu, repertoire.opcodes().count());
        Ok(slot.insert(Arc::new(repertoire)).clone())
    }

    fn lowered(&self, options: &Options, lowering: &Lowering, functions: Vec<Function>) -> Result<Generated, RunError> {
        let pairs =
            self.llvm.run(&lowering.applied_to(options), PIPELINE, Input::Module(Module { ir: None, functions }))?;
        let mut generated = Generated::default();
        for pair in pairs.functions {
            let Function { name, ir_attributes, .. } = pair.before;
            match result_of(pair.outcome) {
                Ok(mut lowered) => {
                    // The IR that is made up for the function has no such blocks.
                    lowered.blocks.iter_mut().for_each(|block| block.name = None);
                    generated.module.functions.push(Function { name, ir_attributes, ..lowered });
                }
                Err(reason) => generated.lost.push((name, reason)),
            }
        }
        Ok(generated)
    }

    /// llc ends at the first function that it fails on, and mostly names it.
    fn selected(
        &self,
        options: &Options,
        lowering: &Lowering,
        mut functions: Vec<IrFunction>,
    ) -> Result<Generated, llc::Error> {
        let mut lost = Vec::new();
        while !functions.is_empty() {
            let blamed = match self.llc.lower_ir(options, lowering, &from_ir::file(options, &functions))? {
                Ok(module) => return Ok(Generated { module, lost }),
                Err(blamed) => functions.iter().position(|function| Some(&function.name) == blamed.as_ref()),
            };
            let gone = blamed.map_or(functions.len() / 2..functions.len(), |position| position..position + 1);
            lost.extend(functions.drain(gone).map(|function| (function.name, LOST.to_owned())));
        }
        Ok(Generated { lost, ..Generated::default() })
    }
}

fn result_of(outcome: Outcome) -> Loaded {
    match outcome {
        Outcome::Ran(function) => Ok(function),
        Outcome::Refused(reason)
        | Outcome::Unreadable(reason)
        | Outcome::RanButFailsVerifier { message: reason, .. } => Err(reason),
        Outcome::Crashed { .. } | Outcome::Hung => Err(LOST.to_owned()),
    }
}
