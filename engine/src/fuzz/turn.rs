//! Checks the functions of one turn: mutants first, if it has any, and new functions for the rest.

use std::path::Path;

use anyhow::Result;
use passproof_generate::{Choices, mutate_ir};
use passproof_mir::{Function, Module};
use passproof_passes::llc::Options;
use passproof_passes::{Input, Runner};
use passproof_verify::{Verdict, rushed};

use super::Done;
use crate::campaign::feedback::{Feedback, Lesson, Turn};
use crate::campaign::{Campaign, Draft, Generator};
use crate::files::read;
use crate::finding::Source;
use crate::judge::Checked;
use crate::session::CheckingSession;

/// So many functions stay in the processor's cache from their generation to their proof.
const CACHED_FUNCTIONS: usize = 32;
/// How many mutants of a file of IR one turn compiles at most. Each takes an llc of its own.
pub(super) const IR_MUTANTS_A_TURN: usize = 4;
/// So many new functions lend instructions to a turn's mutants, which would otherwise have only those of the corpus.
const NEW_DONORS: usize = 8;

pub(super) struct Work<'a> {
    campaign: &'a Campaign,
    feedback: Option<&'a Feedback<'a>>,
    session: &'a CheckingSession,
    turn: &'a Turn,
    /// The numbers of the functions that are still to come.
    left: &'a [u64],
    choices: Choices<'static>,
    done: Done,
    failures: Vec<Checked>,
}

pub(super) fn check(
    campaign: &Campaign,
    feedback: Option<&Feedback>,
    session: &CheckingSession,
    turn: &Turn,
    is_strict: bool,
) -> Result<Done> {
    let choices = Choices::seeded(!campaign.seed.rotate_left(32), turn.batch.indices[0]);
    let done = Done { lesson: Lesson::of(turn), ..Done::default() };
    let mut work =
        Work { campaign, feedback, session, turn, left: &turn.batch.indices, choices, done, failures: Vec::new() };
    let mut check_all = || -> Result<()> {
        turn.ir.iter().try_for_each(|path| work.check_mutants_of_ir(path))?;
        work.check_mutants()?;
        work.check_new_functions()
    };
    // One hard question for the solver costs as much as a thousand more functions.
    if is_strict {
        check_all()?
    } else {
        rushed(check_all)?
    }
    let steering: &str = if feedback.is_some_and(|it| it.steering.mutates) { ", steered" } else { "" };
    let Work { mut done, failures, .. } = work;
    let repeats =
        done.add(campaign, session, Source::Generated(format!("seed {}{steering}", campaign.seed)), failures)?;
    done.lesson.known_failures = repeats;
    Ok(done)
}

impl Work<'_> {
    fn take(&mut self, checked: Checked, recipe: Option<u64>) -> Result<()> {
        self.feedback.iter().for_each(|feedback| feedback.study(&mut self.done.lesson, &checked, recipe));
        if !checked.is_failure() {
            return self.session.count(&mut self.done.tally, &checked);
        }
        self.failures.push(checked.without_other_ir());
        Ok(())
    }

    /// Only LLVM's verifier sees some of the ways in which an edit goes wrong. Such a mutant does not count.
    fn take_mutant(&mut self, checked: Checked) -> Result<()> {
        if checked.outcome.verdict == Verdict::Rejected || self.left.is_empty() {
            self.done.lesson.discarded += u64::from(!self.left.is_empty());
            return Ok(());
        }
        self.left = &self.left[1..];
        self.take(checked, None)
    }

    fn check_new_functions(&mut self) -> Result<()> {
        let Turn { subtarget, route, ref recipes, .. } = *self.turn;
        let is_general = matches!(self.campaign.generator, Generator::General(_));
        let starts_llc = is_general || self.campaign.checker.runners().any(|runner| matches!(runner, Runner::Llc(_)));
        let mut recipes = recipes.iter().copied();
        for indices in self.left.chunks(if starts_llc { usize::MAX } else { CACHED_FUNCTIONS }) {
            let draft = |&index: &u64| {
                let draft = self.campaign.draft(index);
                Draft { recipe: recipes.next().flatten().unwrap_or(draft.recipe), ..draft }
            };
            let drafts: Vec<Draft> = indices.iter().map(draft).collect();
            let used: Vec<(String, u64)> = drafts.iter().map(|draft| (draft.name.clone(), draft.recipe)).collect();
            let generated = self.campaign.generate(subtarget, route, drafts)?;
            let is_wanted = |before: &Function, after: &Function| {
                self.feedback.is_none_or(|feedback| !feedback.sets_aside(&mut self.done.lesson, before, after))
            };
            for checked in
                self.campaign.check_generated(&self.campaign.subtargets[subtarget].0, generated, is_wanted)?
            {
                let recipe = used.iter().find(|(name, _)| *name == checked.before.name).map_or(0, |entry| entry.1);
                self.take(checked, Some(recipe))?;
            }
        }
        Ok(())
    }

    /// The mutants of parents with no IR share one run.
    fn check_mutants(&mut self) -> Result<()> {
        let parents = &self.turn.parents;
        let Some(first) = parents.first() else { return Ok(()) };
        let drafts = self.left.iter().take(NEW_DONORS).map(|&index| self.campaign.draft(index)).collect();
        let new = self.campaign.generate(self.turn.subtarget, 0, drafts)?.module.functions;
        let (mut checked, mut shared, mut sizes) = (Vec::new(), Module::default(), Vec::new());
        for (parent, indices) in parents.iter().zip(self.left.chunks(self.left.len().div_ceil(parents.len()))) {
            let names: Vec<String> = indices.iter().map(|index| format!("m{index}")).collect();
            // Another triple may be another instruction set: early passes never meet Thumb-1's opcodes in Thumb-2 code.
            let is_alike = |options: &Options| options.triple == parent.options.triple;
            let mut donors = Vec::from_iter(parents.iter().filter(|it| is_alike(&it.options)).map(|it| &it.function));
            donors.extend(new.iter().filter(|_| is_alike(&self.campaign.subtargets[self.turn.subtarget].0)));
            let mutants = parent.mutants(&donors, &names, &mut self.choices)?;
            sizes.push(mutants.functions.len());
            match mutants.ir {
                Some(_) => checked.extend(self.check_module(&parent.options, mutants)?),
                None => shared.functions.extend(mutants.functions),
            }
        }
        checked.extend(self.check_module(&first.options, shared)?);
        let mut checked = checked.into_iter();
        for (parent, size) in parents.iter().zip(sizes) {
            let own: Vec<Checked> = checked.by_ref().take(size).collect();
            let troubled = own.iter().filter(|it| it.is_failure() || it.outcome.verdict.is_undecided()).count();
            // Such mutants inherit their trouble, and more of them would only repeat it at a high price.
            if 2 * troubled >= size {
                self.done.lesson.troubled_parents.push(parent.clone());
            }
            own.into_iter().try_for_each(|mutant| self.take_mutant(mutant))?;
        }
        Ok(())
    }

    /// A copy of a function's IR may be invalid, as when it has debug information. Its functions are then `rejected`.
    fn check_module(&self, options: &Options, module: Module) -> Result<Vec<Checked>> {
        let names: Vec<String> = module.functions.iter().map(|function| function.name.clone()).collect();
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let rejected = |name: String| Checked::rejected(&self.campaign.passes[0], options, name, String::new());
        let has_ir = module.ir.is_some();
        match self.campaign.check(options, Input::Module(module)) {
            Err(error) if has_ir && !error.is_interrupt() => Ok(names.into_iter().map(rejected).collect()),
            checked => Ok(checked?),
        }
    }

    fn check_mutants_of_ir(&mut self, path: &Path) -> Result<()> {
        let text = read(path)?;
        let options = self.campaign.options_for(&text, false)?;
        for _ in 0..IR_MUTANTS_A_TURN {
            let mutant = mutate_ir(&text, &mut self.choices);
            let Some(module) = self.campaign.lowered(&options, &mutant)? else {
                self.done.lesson.discarded += 1;
                continue;
            };
            self.check_module(&options, module)?.into_iter().try_for_each(|checked| self.take_mutant(checked))?;
        }
        Ok(())
    }
}
