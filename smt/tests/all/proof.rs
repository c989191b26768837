//! Proves with Z3 that a term built with the simplifier equals the same term built without it.

use std::collections::BTreeSet;

use passproof_smt::{FunctionKind, Mode, Symbol, Term, scope, smtlib};
use z3::{Config, Context, SatResult, Solver};

thread_local! {
    static CONTEXT: Context = Context::new(&Config::new());
}

/// The two scopes meet only as text. One says that an arbitrary predicate holds of the raw term, and the other that
/// it fails of the simplified one, which can be so just where the two differ.
pub fn are_equal(raw: impl Fn() -> Term, simplified: impl Fn() -> Term) -> bool {
    let observed = |term| Term::apply(FunctionKind::Modelled, Symbol::new("observed", 0), &[term], 1);
    let first = scope(Mode::Raw, || smtlib(&[observed(raw())], "unknown"));
    let second = scope(Mode::Simplified, || smtlib(&[!observed(simplified())], "unknown"));
    let halves =
        [&first, &second].map(|script| script.trim_end_matches("(check-sat)\n").split_once("(assert").unwrap());
    let declared: BTreeSet<&str> = halves.iter().flat_map(|half| half.0.split("(declare-fun").skip(1)).collect();
    let declarations = declared.iter().map(|declaration| format!("(declare-fun{declaration}"));
    let script: String = declarations.chain(halves.map(|half| format!("(assert{}", half.1))).collect();
    CONTEXT.with(|context| {
        let solver = Solver::new_for_logic(context, "QF_AUFBV").unwrap();
        solver.from_string(script);
        solver.check() == SatResult::Unsat
    })
}

#[test]
fn a_difference_in_one_state_is_not_proved_away() {
    let x = || crate::variable("x", 32);
    assert!(are_equal(|| x() + x(), || x() << 1));
    assert!(!are_equal(x, || x().equals(12345).select(x() + 1, x())));
}
