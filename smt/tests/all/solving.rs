use passproof_smt::{Answer, DEFAULT_LIMIT, Evaluator, Term, proves, proves_by_cases, solve, solver_calls};

use crate::{memory, variable};

/// Too hard for Z3 to look into.
fn hash(rounds: usize) -> Term {
    (0..rounds).fold(variable("seed", 64), |state, _| (state * state.rotate_left(31)) ^ (state >> 7))
}

#[test]
fn a_limit_gives_no_answer() {
    assert_eq!(solve(&[hash(4).equals(0x1234_5678)], 10_000), Answer::Unknown);
    assert_eq!(proves(&[], hash(4).differs(0x1234_5678), 10_000), None);
}

#[test]
fn what_both_sides_share_is_not_looked_into() {
    let (a, b) = (hash(500), hash(499));
    let calls = solver_calls();
    assert_eq!(proves(&[(a & b).is_zero()], (a + b).equals(a | b), DEFAULT_LIMIT), Some(true));
    assert!((1..=2).contains(&(solver_calls() - calls)));
}

#[test]
fn a_failed_abstraction_refutes_nothing() {
    let chain: Vec<Term> = (0..40).map(|link| variable(&format!("v{link}"), 8)).collect();
    let facts: Vec<Term> = chain.windows(2).map(|pair| pair[0].equals(pair[1])).collect();
    assert_eq!(proves(&facts, chain[0].equals(chain[39]), DEFAULT_LIMIT), Some(true));
    assert_eq!(proves(&facts[1..], chain[0].equals(chain[39]), DEFAULT_LIMIT), Some(false));
}

#[test]
fn one_symbol_at_two_widths_is_one_input() {
    let assertions = [variable("x", 128).equals(-2), variable("a name | with \\ anything", 8).equals(variable("x", 8))];
    let Answer::Satisfiable(state) = solve(&assertions, DEFAULT_LIMIT) else { panic!("no state was found") };
    assert!(Evaluator::new(&state).holds(Term::all(assertions)));
    assert_eq!(proves(&assertions[..1], variable("x", 8).equals(-2), DEFAULT_LIMIT), Some(true));
}

#[test]
fn stores_may_change_places_only_if_they_are_apart() {
    let (a, b, x, y) = (variable("a", 16), variable("b", 16), variable("x", 32), variable("y", 32));
    let after = |stores: [(Term, Term); 2]| {
        let stored = stores.iter().fold(memory(16), |memory, &(at, value)| memory.store(at, value, Term::bit(true)));
        stored.load(variable("anywhere", 16), 1)
    };
    let goal = after([(a, x), (b, y)]).equals(after([(b, y), (a, x)]));
    assert_eq!(proves(&[(a - b).uge(4), (b - a).uge(4)], goal, DEFAULT_LIMIT), Some(true));
    assert_eq!(proves(&[(a - b).uge(4), (b - a).uge(3)], goal, DEFAULT_LIMIT), Some(false));
}

#[test]
fn a_question_with_too_many_accesses_is_not_even_encoded() {
    let address = |step| variable(&format!("a{step}"), 32);
    let copy = |memory: passproof_smt::Memory, step| {
        memory.store(address(step), memory.load(address(step + 1), 4), Term::bit(true))
    };
    let calls = solver_calls();
    assert_eq!(
        solve(&[(0..2_000).fold(memory(32), copy).load(address(0), 4).is_zero()], DEFAULT_LIMIT),
        Answer::Unknown
    );
    assert_eq!(solver_calls(), calls);
}

#[test]
fn a_question_with_too_many_products_is_not_asked() {
    let before = solver_calls();
    assert_eq!(solve(&[hash(200).is_zero()], DEFAULT_LIMIT), Answer::Unknown);
    assert_eq!(solver_calls(), before);
}

#[test]
fn a_proof_by_cases_sees_only_the_choices() {
    let (a, b, [p, q]) = (hash(500), hash(499), [3, 4].map(|rounds| hash(rounds).ult(7)));
    let nested = p.select(q.select(a, b), b);
    assert!(proves_by_cases(q.implies(nested.equals(p.select(a, b))), DEFAULT_LIMIT));
    assert!(!proves_by_cases(nested.equals(p.select(a, b)), DEFAULT_LIMIT));
}

#[test]
fn a_power_that_z3_would_write_out_is_unknown() {
    let power = (0..30).fold(variable("x", 32), |x, _| x * x);
    assert_eq!(solve(&[power.equals(3)], DEFAULT_LIMIT), Answer::Unknown);
}
