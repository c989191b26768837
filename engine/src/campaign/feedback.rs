//! Decides what each turn of a campaign checks, from what the pass did in earlier ones.
//!
//! Nothing here knows a pass. A campaign favours the subtargets, routes and recipes whose functions the pass changes, and
//! mutates the functions that made it change something new. Turns are planned a generation at a time, and learnt from
//! in order, so the number of jobs has no say.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;

use passproof_generate::Choices;
use passproof_mir::Function;
use passproof_reports::CorpusTally;

use super::avoidance::{Avoidance, signs_of};
use super::corpus::{Corpus, LONGEST_PARENT, Specimen};
use super::novelty::{Seen, rewrites, traits_of};
use super::{Batch, Campaign, Generator};
use crate::judge::Checked;

const MUTANTS_A_PARENT: usize = 16;
const MOST_RECIPES: usize = 256;
/// Until the corpus is this large, it takes any function that the pass changes.
const SMALL_CORPUS: usize = 32;
/// Copying a function and its IR is dear, so one turn offers no more than this to the corpus.
const MOST_A_TURN: usize = 24;
/// In percent: the turns that mutate, where mutants are changed no more often than new functions, and where they are.
const MUTATING: [u32; 2] = [45, 65];
/// Of new functions, the percentage that has a recipe which has worked: while few are changed, and once many are.
const REUSED_RECIPES: [u32; 2] = [60, 15];
/// Many, in thousandths.
const GOOD_YIELD: u32 = 350;
/// A function from IR costs about so many times as much as one in SSA form.
const COST_OF_SELECTION: u32 = 4;
/// Of turns, the percentage that mutates a corpus's IR.
const MUTATING_IR: u32 = 25;

#[derive(Clone, Copy)]
pub struct Steering {
    pub mutates: bool,
    /// See [`Avoidance`].
    pub avoids: bool,
}

/// What one batch consists of. New functions make up for any mutants that are missing.
pub struct Turn {
    pub batch: Batch,
    pub subtarget: usize,
    pub route: usize,
    /// For each function, one that has worked.
    pub recipes: Vec<Option<u64>>,
    pub parents: Vec<Arc<Specimen>>,
    /// A file of a corpus to mutate.
    pub ir: Option<PathBuf>,
}

/// How many functions there were of one kind, and how many of them the pass changed.
#[derive(Clone, Copy, Default)]
pub struct Yield {
    tried: u64,
    changed: u64,
}

/// What a turn has shown.
#[derive(Default)]
pub struct Lesson {
    pub subtarget: usize,
    pub route: usize,
    new: Yield,
    mutants: Yield,
    pub discarded: u64,
    /// Each with the traits of its change, and its recipe if it is new.
    candidates: Vec<(Specimen, Vec<u64>, Option<u64>)>,
    pub troubled_parents: Vec<Arc<Specimen>>,
    set_aside: u64,
    /// Of each new function that was checked, by its name.
    signs: Vec<(String, Vec<u64>)>,
    /// The functions that have failed as others have before.
    pub known_failures: Vec<String>,
}

pub struct Feedback<'a> {
    campaign: &'a Campaign,
    pub steering: Steering,
    pub tally: CorpusTally,
    avoidance: Avoidance,
    corpus: Corpus,
    ir_seeds: Vec<PathBuf>,
    seen: Seen,
    /// Each with its route, oldest first.
    recipes: VecDeque<(usize, u64)>,
    subtargets: Vec<Yield>,
    routes: Vec<Yield>,
    new: Yield,
    mutants: Yield,
}

impl Yield {
    fn add(&mut self, other: Self) {
        self.tried += other.tried;
        self.changed += other.changed;
    }

    /// In thousandths. What has not been tried looks as good as can be, and what never works is still tried now and then.
    fn weight(self) -> u32 {
        (1000 * (self.changed + 2) / (self.tried + 2)).max(5) as u32
    }
}

impl Turn {
    /// With no feedback, subtargets and routes take turns.
    pub fn plain(campaign: &Campaign, batch: Batch) -> Self {
        let subtarget = campaign.turn_of(&batch);
        let route = match &campaign.generator {
            Generator::General(general) => batch.turn as usize % general.routes_from_ssa(subtarget).max(1),
            _ => 0,
        };
        Self { batch, subtarget, route, recipes: Vec::new(), parents: Vec::new(), ir: None }
    }
}

impl Lesson {
    pub fn of(turn: &Turn) -> Self {
        Self { subtarget: turn.subtarget, route: turn.route, ..Self::default() }
    }
}

impl<'a> Feedback<'a> {
    pub fn new(campaign: &'a Campaign, steering: Steering, ir_seeds: Vec<PathBuf>) -> Self {
        let subtargets = vec![Yield::default(); campaign.subtargets.len()];
        let routes = (0..subtargets.len()).map(|subtarget| campaign.routes(subtarget)).max().unwrap_or(1);
        let (tally, avoidance, corpus, seen, recipes, new, mutants) = Default::default();
        Self {
            campaign,
            steering,
            tally,
            avoidance,
            corpus,
            ir_seeds,
            seen,
            recipes,
            subtargets,
            routes: vec![Yield::default(); routes],
            new,
            mutants,
        }
    }

    pub fn add_seed(&mut self, seed: Specimen) {
        if seed.function.instructions().count() <= LONGEST_PARENT {
            self.corpus.add_seed(seed);
            self.tally.seeds += 1;
            self.tally.functions += 1;
        }
    }

    /// For a function that has reached a new block of the pass, or has made it change something new.
    pub fn add(&mut self, specimen: Specimen) {
        if specimen.function.instructions().count() <= LONGEST_PARENT {
            self.corpus.add(specimen);
            self.tally.functions += 1;
        }
    }

    /// The turns of one generation.
    pub fn plan(&self, batches: Vec<Batch>) -> Vec<Turn> {
        // A choice that is under way counts as tried, so that one generation does not make it again and again.
        let (mut subtargets, mut routes) = (self.subtargets.clone(), self.routes.clone());
        let turn = |batch: Batch| {
            let mut choices = Choices::seeded(self.campaign.seed.rotate_left(32), batch.indices[0]);
            let mut turn = Turn::plain(self.campaign, batch);
            if !self.steering.mutates {
                return turn;
            }
            if let Generator::General(general) = &self.campaign.generator {
                turn.subtarget = draw(&mut subtargets, |_| 1, &mut choices);
                let from_ssa = general.routes_from_ssa(turn.subtarget);
                let preference = |route: usize| if route < from_ssa { COST_OF_SELECTION } else { 1 };
                turn.route = draw(&mut routes[..self.campaign.routes(turn.subtarget)], preference, &mut choices);
                let reused = REUSED_RECIPES[usize::from(self.routes[turn.route].weight() >= GOOD_YIELD)];
                let worked: Vec<u64> = self.recipes.iter().filter(|it| it.0 == turn.route).map(|it| it.1).collect();
                let recipe = |_| if choices.chance(reused) { choices.try_pick(&worked) } else { None };
                turn.recipes = turn.batch.indices.iter().map(recipe).collect();
            }
            let pays = self.mutants.weight() > 2 * self.new.weight();
            if !self.ir_seeds.is_empty() && choices.chance(MUTATING_IR) {
                turn.ir = Some(self.ir_seeds[choices.below(self.ir_seeds.len())].clone());
            } else if choices.chance(MUTATING[usize::from(pays)]) {
                turn.parents = self.corpus.parents(turn.batch.indices.len().div_ceil(MUTANTS_A_PARENT), &mut choices);
            }
            turn
        };
        batches.into_iter().map(turn).collect()
    }

    /// Whether a new function is to go unchecked, because what the pass has made of it looks like a known bug.
    pub fn sets_aside(&self, lesson: &mut Lesson, before: &Function, after: &Function) -> bool {
        if !self.steering.avoids {
            return false;
        }
        let signs = signs_of(before, after);
        let is_set_aside = self.avoidance.sets_aside(before, &signs);
        lesson.set_aside += u64::from(is_set_aside);
        lesson.signs.extend((!is_set_aside).then(|| (before.name.clone(), signs)));
        is_set_aside
    }

    /// Adds a checked function to a lesson. One that is no mutant has a `recipe`.
    pub fn study(&self, lesson: &mut Lesson, checked: &Checked, recipe: Option<u64>) {
        if !self.steering.mutates {
            return;
        }
        let after = checked.after.as_ref().filter(|_| checked.is_changed() && !checked.is_failure());
        let own = if recipe.is_some() { &mut lesson.new } else { &mut lesson.mutants };
        own.add(Yield { tried: 1, changed: after.is_some().into() });
        // The mutants of an undecided function would mostly repeat its trouble, at a high price.
        let Some(after) =
            after.filter(|_| !checked.outcome.verdict.is_undecided() && lesson.candidates.len() < MOST_A_TURN)
        else {
            return;
        };
        let mut novel = rewrites(&checked.before, after);
        novel.retain(|&(_, own)| self.seen.lacks_any(&[own]));
        let traits = [traits_of(&checked.before, after), novel.iter().map(|it| it.1).collect()].concat();
        if self.seen.lacks_any(&traits) || self.corpus.len() < SMALL_CORPUS {
            let mut specimen = Specimen::of(checked);
            if !novel.is_empty() {
                specimen.focus.retain(|&site| novel.iter().any(|it| it.0 == site));
            }
            lesson.candidates.push((specimen, traits, recipe));
        }
    }

    pub fn learn(&mut self, lesson: Lesson) {
        self.subtargets[lesson.subtarget].add(lesson.new);
        self.routes[lesson.route].add(lesson.new);
        self.new.add(lesson.new);
        self.mutants.add(lesson.mutants);
        self.tally.mutants += lesson.mutants.tried;
        self.tally.discarded += lesson.discarded;
        self.tally.set_aside += lesson.set_aside;
        for (name, signs) in &lesson.signs {
            self.avoidance.learn(signs, lesson.known_failures.contains(name));
        }
        lesson.troubled_parents.iter().for_each(|parent| self.corpus.remove(parent));
        for (specimen, traits, recipe) in lesson.candidates {
            if !self.seen.lacks_any(&traits) && self.corpus.len() >= SMALL_CORPUS {
                continue;
            }
            self.seen.add(&traits);
            self.add(specimen);
            self.recipes.extend(recipe.map(|recipe| (lesson.route, recipe)));
            self.recipes.drain(..self.recipes.len().saturating_sub(MOST_RECIPES));
        }
    }
}

/// The position of one, the likelier the more it yields and is preferred. Each is tried once before any is tried again.
fn draw(yields: &mut [Yield], preference: impl Fn(usize) -> u32, choices: &mut Choices) -> usize {
    let weights: Vec<(u32, usize)> = (0..yields.len()).map(|at| (yields[at].weight() * preference(at), at)).collect();
    let chosen = yields.iter().position(|each| each.tried == 0).unwrap_or_else(|| choices.weighted(&weights));
    yields[chosen].tried = yields[chosen].tried.max(1);
    chosen
}
