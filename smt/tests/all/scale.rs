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
