//! The functions that are worth mutating: a user's seeds, and those that made the pass do something new.

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::Result;
use passproof_generate::{Choices, mutate};
use passproof_mir::ir::{Excerpts, IrModule};
use passproof_mir::{Function, Module, module_text};
use passproof_passes::llc::Options;
use passproof_reports::run_line;
use passproof_semantics::Site;

/// Of the functions that a campaign finds, it keeps the latest so many.
const MOST_FOUND: usize = 1024;
/// A longer function is checked, and is too slow to mutate.
pub(super) const LONGEST_PARENT: usize = 400;
/// How often a mutation is tried for each mutant that is wanted.
const ATTEMPTS: usize = 3;

/// A function, and what it runs under.
pub struct Specimen {
    pub options: Options,
    /// The part of its IR section that it needs, which alias analysis reads.
    pub ir: Option<String>,
    pub function: Function,
    /// The instructions that it is kept for, around which it is mutated.
    pub focus: Vec<Site>,
}

#[derive(Default)]
pub(super) struct Corpus {
    seeds: Vec<Arc<Specimen>>,
    /// Oldest first.
    found: VecDeque<Arc<Specimen>>,
}

/// A file that `check` and `fuzz --corpus` read with no target options.
pub fn file_of<'a>(options: &Options, pass: &str, functions: impl IntoIterator<Item = &'a Function> + Clone) -> String {
    format!("{}\n{}", run_line(options, pass), module_text(None, functions))
}

impl Corpus {
    pub fn len(&self) -> usize {
        self.seeds.len() + self.found.len()
    }

    pub fn add_seed(&mut self, seed: Specimen) {
        self.seeds.push(Arc::new(seed));
    }

    pub fn add(&mut self, specimen: Specimen) {
        if self.found.len() == MOST_FOUND {
            self.found.pop_front();
        }
        self.found.push_back(Arc::new(specimen));
    }

    /// For a parent whose mutants only inherit its trouble.
    pub fn remove(&mut self, parent: &Arc<Specimen>) {
        self.seeds.retain(|other| !Arc::ptr_eq(other, parent));
        self.found.retain(|other| !Arc::ptr_eq(other, parent));
    }

    /// Of two, the shorter: its mutants are checked sooner, and less of them is beside the point.
    fn draw(&self, choices: &mut Choices) -> Option<&Arc<Specimen>> {
        if self.found.is_empty() || (!self.seeds.is_empty() && choices.chance(40)) {
            return (!self.seeds.is_empty()).then(|| &self.seeds[choices.below(self.seeds.len())]);
        }
        let two = [(); 2].map(|()| &self.found[choices.below(self.found.len())]);
        two.into_iter().min_by_key(|specimen| specimen.function.instructions().count())
    }

    /// Up to `count` parents, whose mutants need few runs of llc: each parent with IR takes one of its own.
    pub fn parents(&self, count: usize, choices: &mut Choices) -> Vec<Arc<Specimen>> {
        let Some(first) = self.draw(choices) else { return Vec::new() };
        let is_alike = |other: &&Arc<Specimen>| match first.ir {
            Some(_) => other.ir.is_some(),
            None => other.ir.is_none() && other.options == first.options,
        };
        let others = (0..8 * count).filter_map(|_| self.draw(choices)).filter(is_alike);
        let count = if first.ir.is_some() { count.div_ceil(4) } else { count };
        [first].into_iter().chain(others).take(count).cloned().collect()
    }
}

impl Specimen {
    /// Up to one mutant for each name. With IR, the first one keeps its parent's, which the IR may refer to.
    pub fn mutants(&self, donors: &[&Function], names: &[String], choices: &mut Choices) -> Result<Module> {
        let facts = self.ir.as_deref().map(IrModule::parse);
        let target = self.options.for_function(facts.as_ref(), &self.function.name).target()?;
        let attempts = (0..ATTEMPTS * names.len()).filter_map(|_| {
            mutate(&self.function, choices.try_pick(&self.focus), choices.pick(donors), &target, choices)
        });
        let mut functions: Vec<Function> = attempts.take(names.len()).collect();
        let named = usize::from(self.ir.is_some()).min(functions.len())..functions.len();
        named.clone().for_each(|position| functions[position].name.clone_from(&names[position]));
        let ir = self.ir.clone().map(|ir| Excerpts::new(ir).with_copies(&self.function.name, &names[named]));
        Ok(Module { ir, functions })
    }
}
