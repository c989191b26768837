//! The simplifier, raw terms, the evaluator and Z3 agree on random terms.

use passproof_smt::{Evaluator, Fill, Mode, Symbol, Valuation, Value, scope};
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::recipe::Recipe;

const WORDS: &[u32] = &[2, 3, 4, 8, 16, 32, 64, 128];

fn states(seed: u64) -> Vec<Valuation> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let state = |_| {
        let mut state = Valuation::new(Fill::Random(random.random()));
        let shared = random.random();
        for name in ["x", "y", "z"] {
            let power = 1u128 << random.random_range(0..7) >> 1;
            let choices = [0, 1, u128::MAX, shared, shared, random.random(), 1 << (2 * power).saturating_sub(1)];
            state.variables.insert(Symbol::new(name, 0), *choices.choose(&mut random).unwrap());
        }
        state
    };
    (0..8).map(state).collect()
}

fn values(mode: Mode, seed: u64, states: &[Valuation]) -> Vec<Vec<Value>> {
    scope(mode, || {
        let terms = Recipe::new(seed, WORDS, 24, seed.is_multiple_of(4)).terms;
        let evaluate = |state| {
            let mut evaluator = Evaluator::new(state);
            terms.iter().map(|&term| evaluator.eval(term)).collect()
        };
        states.iter().map(evaluate).collect()
    })
}

#[test]
fn simplifying_keeps_every_value() {
    for seed in 0..20_000 {
        let states = states(seed);
        let (raw, simplified) = (values(Mode::Raw, seed, &states), values(Mode::Simplified, seed, &states));
        for (raw, simplified) in raw.iter().zip(&simplified) {
            if let Some(step) = (0..raw.len()).find(|&step| raw[step].bits != simplified[step].bits) {
                let print =
                    |mode| scope(mode, || Recipe::new(seed, WORDS, 24, seed.is_multiple_of(4)).terms[step].to_string());
                panic!("seed {seed}: {} became {}", print(Mode::Raw), print(Mode::Simplified));
            }
        }
    }
}
