//! Terms far deeper than the stack could follow.

use std::collections::HashMap;

use passproof_smt::{Evaluator, Fill, Mode, Term, Valuation, scope};

use crate::{memory, variable};

fn deep(steps: i64) -> Term {
    let (mut memory, mut value) = (memory(32), variable("x", 32));
    let (base, mut chosen) = (variable("base", 32), variable("y", 32));
    for step in 0..steps {
        memory = memory.store(base + 4 * (step % 500), value, value.bit_at(3));
        value = (value * 5 + memory.load(base + 4 * (step * 7 % 500), 4)).rotate_left(5) ^ (value >> 3);
        chosen = value.sign().select(chosen, value);
    }
    value + chosen.extract(8, 8).zext(32)
}

#[test]
fn deep_terms_are_built_substituted_and_evaluated() {
    let state = Valuation::new(Fill::Random(7));
    let value = |mode| {
        scope(mode, || {
            let term = deep(5_000).substitute(&HashMap::from([(variable("x", 32), variable("z", 32) + 1)]));
            Evaluator::new(&state).eval(term)
        })
    };
    assert_eq!(value(Mode::Simplified), value(Mode::Raw));
}

#[test]
fn a_conjunction_that_shares_its_parts_fixes_each_once() {
    passproof_smt::scope(passproof_smt::Mode::Raw, || {
        let bit = |index: u64| Term::variable(passproof_smt::Symbol::new("bit", index), 1);
        let shared = (1..=20).fold(bit(0), |below, level| (below & bit(2 * level)) & (below & bit(2 * level + 1)));
        assert!(shared.fixed_terms().len() <= 20 * 5 + 1);
    });
}
