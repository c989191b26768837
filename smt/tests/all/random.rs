//! The simplifier, raw terms, the evaluator and Z3 agree on random terms.

use passproof_smt::{
    Answer, DEFAULT_LIMIT, Evaluator, Fill, FunctionKind, Mode, Symbol, Term, Valuation, Value, proves, scope, solve,
};
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::proof::are_equal;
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
    for seed in 0..10_000 {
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

/// Makes one term of all that a recipe built.
fn digest(seed: u64) -> Term {
    let terms = Recipe::new(seed, &[4, 6], 10, false).terms;
    terms
        .into_iter()
        .fold(Term::zero(8), |digest, term| digest.rotate_left(1) ^ term.resize(8) ^ term.reverse_bits().resize(8))
}

#[test]
fn z3_proves_simplified_terms_equal_to_raw_ones() {
    for seed in 0..100 {
        let build = || {
            let terms = Recipe::new(seed, &[2, 3, 4], 8, false).terms;
            Term::apply(FunctionKind::Modelled, Symbol::new("all", 0), &terms, 1)
        };
        assert!(are_equal(build, build), "seed {seed}");
    }
}

#[test]
fn a_state_from_z3_replays_without_the_simplifier() {
    for seed in 0..100 {
        let build = || digest(seed);
        let value = |state: &Valuation| scope(Mode::Raw, || Evaluator::new(state).eval(build()).bits);
        let wanted = value(&Valuation::new(Fill::Random(seed)));
        let answer = scope(Mode::Simplified, || solve(&[build().equals(wanted as i64)], DEFAULT_LIMIT));
        let Answer::Satisfiable(state) = answer else { panic!("seed {seed}: {answer:?}") };
        assert_eq!(value(&state), wanted, "seed {seed}");
    }
}

#[test]
fn nothing_that_fails_in_some_state_is_proved() {
    for seed in 0..40 {
        scope(Mode::Simplified, || {
            let terms = Recipe::new(seed, &[4], 60, false).terms;
            let state = Valuation::new(Fill::Random(seed));
            let mut evaluator = Evaluator::new(&state);
            let facts: Vec<Term> = terms
                .iter()
                .map(|&term| term.equals(Term::constant(evaluator.eval(term).bits, term.width())))
                .collect();
            assert_ne!(
                proves(&facts[..50], !Term::all(facts[50..].iter().copied()), DEFAULT_LIMIT),
                Some(true),
                "seed {seed}"
            );
        });
    }
}

#[test]
fn bits_that_are_not_called_undefined_never_change() {
    for seed in (0..4_000).step_by(4) {
        let with = |value| {
            let mut state = Valuation::new(Fill::Random(seed));
            state.variables.insert(Symbol::new("u", 0), value);
            state
        };
        let runs = values(Mode::Raw, seed, &[0, 1, u128::MAX, 0x5a5a_5a5a_5a5a].map(with));
        for (first, other) in runs[1..].iter().flat_map(|run| runs[0].iter().zip(run)) {
            assert_eq!((first.bits ^ other.bits) & !first.undefined_bits, 0, "seed {seed}");
        }
    }
}
