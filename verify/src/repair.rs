//! Changes a state a little, until some conditions hold in it.

use passproof_smt::{Answer, DEFAULT_LIMIT, Evaluator, Symbol, Term, Valuation, evaluation_load, inputs_of, solve};
use rand::seq::IndexedRandom;
use rand::{RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// How many guesses are made for one broken condition, and how many of those that change something are evaluated.
const GUESSES: usize = 12;
const CANDIDATES: usize = 3;
/// How many steps in a row may fail to mend more than they break.
const PATIENCE: usize = 5;
const MOST_PARTS: usize = 64;
/// In operations evaluated.
const SHORT_SEARCH: u64 = 30_000;
/// For one function.
const MOST_QUESTIONS: usize = 12;

pub(crate) struct Repairer {
    /// The inputs that the target has given their shape, such as the mask of the active lanes.
    pub pinned: Vec<Symbol>,
    random: ChaCha8Rng,
    questions: usize,
    /// The [`evaluation_load`] at which it gives up.
    deadline: u64,
}

/// Whether a short local search from `state` meets the conditions. Z3 takes far longer to find that they can be met.
pub(crate) fn can_meet(state: &Valuation, conditions: &[Term]) -> bool {
    Repairer::new(SHORT_SEARCH).repair(state, conditions).is_some()
}

impl Repairer {
    pub fn new(most_evaluated: u64) -> Self {
        let deadline = evaluation_load() + most_evaluated;
        Self { pinned: Vec::new(), random: ChaCha8Rng::seed_from_u64(0), questions: 0, deadline }
    }

    pub fn is_spent(&self) -> bool {
        evaluation_load() > self.deadline
    }

    /// By local search: it mends one broken condition at a time, in the way that breaks the fewest others.
    pub fn repair(&mut self, state: &Valuation, conditions: &[Term]) -> Option<Valuation> {
        let conditions = &with_conjuncts(state, conditions);
        let (mut state, mut broken) = (state.clone(), broken_in(state, conditions));
        let (mut fewest, mut patience) = (broken.len(), PATIENCE);
        while let Some(&condition) = broken.choose(&mut self.random) {
            if patience == 0 || self.is_spent() {
                return None;
            }
            patience -= 1;
            let candidates = self.guesses(&state, condition).into_iter().map(|changes| state.clone().with(changes));
            let mut best: Option<(Valuation, Vec<Term>)> = None;
            for candidate in candidates {
                let left = broken_in(&candidate, conditions);
                if left.len() < broken.len() {
                    best = Some((candidate, left));
                    break;
                }
                // A change that leaves the condition broken is worth less than one that breaks another.
                let cost = |left: &[Term]| 2 * left.len() + usize::from(left.contains(&condition));
                if best.as_ref().is_none_or(|(_, other)| cost(&left) < cost(other)) {
                    best = Some((candidate, left));
                }
            }
            if let Some(best) = best.filter(|(_, left)| left.len() <= fewest + 2) {
                (state, broken) = best;
            }
            if broken.len() < fewest {
                (fewest, patience) = (broken.len(), PATIENCE);
            }
        }
        Some(state)
    }

    /// As [`Self::repair`], and then with Z3, which sees only the conditions that its answers break.
    pub fn repair_or_solve(&mut self, state: &Valuation, conditions: &[Term]) -> Option<Valuation> {
        if let Some(repaired) = self.repair(state, conditions) {
            return Some(repaired);
        }
        let (mut asked, mut broken) = (Vec::new(), broken_in(state, conditions));
        for _ in 0..CANDIDATES {
            if self.questions >= MOST_QUESTIONS || self.is_spent() {
                break;
            }
            self.questions += 1;
            asked.append(&mut broken);
            let pin = |(symbol, bits): (Symbol, u32)| {
                Term::variable(symbol, bits).equals(Term::constant(state.variable(symbol, bits), bits))
            };
            let pins = inputs_of(&asked).into_iter().filter(|(symbol, _)| self.pinned.contains(symbol)).map(pin);
            let question: Vec<Term> = pins.chain(asked.iter().copied()).collect();
            let Answer::Satisfiable(answer) = solve(&question, DEFAULT_LIMIT / 8) else { break };
            let solved = state.clone().with(answer);
            broken = broken_in(&solved, conditions);
            if let Some(repaired) = self.repair(&solved, conditions) {
                return Some(repaired);
            }
        }
        None
    }

    fn guesses(&mut self, state: &Valuation, condition: Term) -> Vec<Valuation> {
        let (mut evaluator, mut guesses) = (Evaluator::new(state), Vec::new());
        for _ in 0..GUESSES {
            let mut changes = evaluator.changes_towards(condition, &mut || self.random.next_u64());
            changes.variables.retain(|symbol, _| !self.pinned.contains(symbol));
            if changes != Valuation::default() && !guesses.contains(&changes) {
                guesses.push(changes);
            }
        }
        guesses.truncate(CANDIDATES);
        guesses
    }
}

/// Adds the parts of each broken conjunction, so that mending one of them counts as progress.
fn with_conjuncts(state: &Valuation, conditions: &[Term]) -> Vec<Term> {
    let parts = broken_in(state, conditions).into_iter().flat_map(|broken| broken.fixed_terms().into_iter().skip(1));
    conditions
        .iter()
        .copied()
        .chain(parts.filter(|(_, value)| value.is_true()).map(|(part, _)| part).take(MOST_PARTS))
        .collect()
}

fn broken_in(state: &Valuation, conditions: &[Term]) -> Vec<Term> {
    let mut evaluator = Evaluator::new(state);
    conditions.iter().copied().filter(|&condition| !evaluator.holds(condition)).collect()
}
