//! Questions for Z3. It sees the value of each term and not its poison, and an undefined value as one more input.

mod encoding;

use std::cell::{Cell, RefCell};

use z3::{Config, Context, Params, SatResult, Solver};

use crate::node::{Node, reachable};
use crate::{Term, Valuation};
use encoding::Encoding;

/// In Z3's resource units, which do not depend on the speed or load of the machine.
pub const DEFAULT_LIMIT: u32 = 2_000_000;

/// A context never gives memory back, so it is replaced after this many questions.
const QUESTIONS_PER_CONTEXT: u64 = 256;

thread_local! {
    static CONTEXT: RefCell<Option<Context>> = const { RefCell::new(None) };
    static CALLS: Cell<u64> = const { Cell::new(0) };
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Unsatisfiable,
    Satisfiable(Valuation),
    /// The limit was reached.
    Unknown,
}

/// How many questions this thread has put to Z3.
pub fn solver_calls() -> u64 {
    CALLS.get()
}

fn with_context<R>(body: impl FnOnce(&Context) -> R) -> R {
    CONTEXT.with_borrow_mut(|context: &mut Option<Context>| {
        body(context.get_or_insert_with(|| Context::new(&Config::new())))
    })
}

/// Asserts the `roots`. Only `nodes` are given their meaning.
fn check(roots: &[Node], nodes: &[Node], limit: u32, wants_state: bool) -> Answer {
    CALLS.set(CALLS.get() + 1);
    if CALLS.get().is_multiple_of(QUESTIONS_PER_CONTEXT) {
        CONTEXT.set(None);
    }
    with_context(|context: &Context| {
        let encoding: Encoding = Encoding::new(context, nodes);
        let solver: Solver = Solver::new_for_logic(context, "QF_AUFBV").expect("Z3 knows this logic");
        let mut parameters: Params = Params::new(context);
        // To Z3, zero means no limit.
        parameters.set_u32("rlimit", limit.max(1));
        solver.set_params(&parameters);
        roots.iter().for_each(|&root: &Node| solver.assert(&encoding.condition(root)));
        match solver.check() {
            SatResult::Unsat => Answer::Unsatisfiable,
            SatResult::Unknown => Answer::Unknown,
            SatResult::Sat if !wants_state => Answer::Satisfiable(Valuation::default()),
            SatResult::Sat => {
                let state: Option<Valuation> =
                    solver.get_model().and_then(|model: z3::Model| encoding.valuation(&model));
                state.map_or(Answer::Unknown, Answer::Satisfiable)
            }
        }
    })
}

fn conditions(terms: &[Term]) -> Vec<Node> {
    terms.iter().map(|term: &Term| term.condition()).filter(|&node: &Node| node != Node::TRUE).collect()
}

fn whole(roots: &[Node]) -> Vec<Node> {
    reachable(roots.iter().copied(), |_: Node| false)
}

/// Looks for a state in which every assertion holds.
pub fn solve(assertions: &[Term], limit: u32) -> Answer {
    let roots: Vec<Node> = conditions(assertions);
    match roots.as_slice() {
        [] => Answer::Satisfiable(Valuation::default()),
        _ if roots.contains(&Node::FALSE) => Answer::Unsatisfiable,
        _ => check(&roots, &whole(&roots), limit, true),
    }
}

/// Whether `goal` holds in every state in which the facts do, or `None` if the limit was reached.
pub fn proves(facts: &[Term], goal: Term, limit: u32) -> Option<bool> {
    let mut roots: Vec<Node> = conditions(facts);
    if goal.condition() == Node::TRUE || roots.contains(&goal.value) || roots.contains(&Node::FALSE) {
        return Some(true);
    }
    roots.push(!goal.value);
    match check(&roots, &whole(&roots), limit, false) {
        Answer::Unsatisfiable => Some(true),
        Answer::Satisfiable(_) => Some(false),
        Answer::Unknown => None,
    }
}

/// A script in standard SMT-LIB. `status` is the expected answer: `sat`, `unsat` or `unknown`.
pub fn smtlib(assertions: &[Term], status: &str) -> String {
    let roots: Vec<Node> = conditions(assertions);
    with_context(|context: &Context| {
        let encoding: Encoding = Encoding::new(context, &whole(&roots));
        let solver: Solver = Solver::new(context);
        roots.iter().for_each(|&root: &Node| solver.assert(&encoding.condition(root)));
        format!("(set-logic QF_AUFBV)\n(set-info :status {status})\n{solver}(check-sat)\n")
    })
}
