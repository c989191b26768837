//! Questions for Z3. It sees the value of each term and not its poison, and an undefined value as one more input.

mod abstraction;
mod answers;
mod context;
mod encoding;

use std::cell::Cell;

use rustc_hash::FxHashMap;
use z3::{Params, SatResult, Solver, Tactic};

use crate::bits::Binary;
use crate::node::{Kind, Node, reachable};
use crate::{FunctionKind, Term, Valuation};
pub use answers::Answers;
use context::with_context;
use encoding::Encoding;

/// In Z3's resource units, which do not depend on the speed or load of the machine.
pub const DEFAULT_LIMIT: u32 = 2_000_000;

const UNITS_PER_BYTE_PAIR: u32 = 64;

const UNITS_PER_GATE: u32 = 4;

const MOST_FACTORS: u64 = 256;
const LOGIC: &str = "QF_AUFBV";

/// A question with more nodes is first tried without the parts that seem not to matter.
const SMALL_QUESTION: usize = 64;

/// How much of what the two sides of a goal share is kept in each of those tries.
const SHARED_DEPTHS: [u32; 2] = [1, 6];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Pace {
    Thorough,
    Hurried,
    Rushed,
}

thread_local! {
    static CALLS: Cell<u64> = const { Cell::new(0) };
    static NODES: Cell<u64> = const { Cell::new(0) };
    static PACE: Cell<Pace> = const { Cell::new(Pace::Thorough) };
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

/// How many operations, and pairs of bytes that may overlap, those questions have held: a measure of their cost.
pub fn solver_load() -> u64 {
    NODES.get()
}

/// Runs `body` with each question given only its quick first attempt, so that a hard one is soon [`Answer::Unknown`].
pub fn hurried<R>(body: impl FnOnce() -> R) -> R {
    at_least(Pace::Hurried, body)
}

/// As [`hurried`], with a quarter of that attempt: for work that has thousands of other functions to get to.
pub fn rushed<R>(body: impl FnOnce() -> R) -> R {
    at_least(Pace::Rushed, body)
}

fn at_least<R>(pace: Pace, body: impl FnOnce() -> R) -> R {
    let outer: Pace = PACE.replace(pace.max(PACE.get()));
    let result: R = body();
    PACE.set(outer);
    result
}

/// The encoding compares each loaded byte with each byte stored before it, at a cost that Z3's limit does not count.
fn byte_pairs(nodes: &[Node]) -> u64 {
    let mut stored: FxHashMap<Node, u64> = FxHashMap::default();
    let mut pairs = 0;
    for &node in nodes {
        let under = |memory: Node| stored.get(&memory).copied().unwrap_or(0);
        match node.kind() {
            Kind::Load(memory, _) => pairs += u64::from(node.width() / 8) * under(memory),
            Kind::Store(store) => drop(stored.insert(node, under(store.memory) + u64::from(store.value.width() / 8))),
            _ => {}
        }
    }
    pairs
}

/// About how many one-bit operations the nodes come to. Z3 builds them all before its limit counts anything.
fn gates(nodes: &[Node]) -> u64 {
    let rows = |node: &Node| -> u32 {
        match node.kind() {
            Kind::Binary(Binary::Mul, a, b) => a.as_constant().or(b.as_constant()).map_or(a.width(), u128::count_ones),
            Kind::Binary(Binary::Udiv | Binary::Urem | Binary::Sdiv | Binary::Srem, a, _) => a.width(),
            Kind::Binary(..) | Kind::Select(..) | Kind::Load(..) => 1,
            _ => 0,
        }
    };
    nodes.iter().map(|node| u64::from(rows(node) * node.width())).sum()
}

/// Z3 flattens a product of products outside its limit, and each squaring doubles the factors.
fn most_factors(nodes: &[Node]) -> u64 {
    let mut factors: FxHashMap<Node, u64> = FxHashMap::default();
    for &node in nodes {
        let of = |operand: Node| factors.get(&operand).copied().unwrap_or(1);
        let count = match node.kind() {
            Kind::Binary(Binary::Mul, a, b) => of(a).saturating_add(of(b)),
            Kind::Extract(source, 0) => of(source),
            _ => continue,
        };
        factors.insert(node, count);
    }
    factors.into_values().max().unwrap_or(0)
}

/// Asserts the `roots`. Only `nodes` are given their meaning.
fn check(roots: &[Node], nodes: &[Node], limit: u32, wants_state: bool) -> Answer {
    let pairs: u64 = byte_pairs(nodes);
    let is_thorough: bool = PACE.get() == Pace::Thorough;
    let quick_limit: u32 = limit.min(DEFAULT_LIMIT) / if PACE.get() == Pace::Rushed { 32 } else { 8 };
    if pairs > u64::from(if is_thorough { limit } else { quick_limit } / UNITS_PER_BYTE_PAIR)
        || most_factors(nodes) > MOST_FACTORS
        || gates(nodes) > u64::from(limit.max(DEFAULT_LIMIT) / UNITS_PER_GATE)
    {
        return Answer::Unknown;
    }
    NODES.set(NODES.get() + nodes.len() as u64 + pairs / 4);
    CALLS.set(CALLS.get() + 1);
    // A proof must not conclude from equal arguments that two opaque values are equal: they stand for more than that.
    let is_opaque = |node: &Node| matches!(node.kind(), Kind::Apply(FunctionKind::Opaque, ..));
    let nodes: Vec<Node> = nodes.iter().copied().filter(|node| wants_state || !is_opaque(node)).collect();
    with_context(|context| {
        let encoding = Encoding::new(context, &nodes);
        let attempt = |solver: Solver, limit: u32| {
            let mut parameters = Params::new(context);
            // To Z3, zero means no limit.
            parameters.set_u32("rlimit", limit.max(1));
            // Z3 would otherwise take Ctrl-C for itself, and only give up the question.
            parameters.set_bool("ctrl_c", false);
            solver.set_params(&parameters);
            roots.iter().for_each(|&root| solver.assert(&encoding.condition(root)));
            match solver.check() {
                SatResult::Unsat => Some(Answer::Unsatisfiable),
                SatResult::Unknown => None,
                SatResult::Sat if wants_state => encoding.valuation(&solver.get_model()?).map(Answer::Satisfiable),
                SatResult::Sat => Some(Answer::Satisfiable(Valuation::default())),
            }
        };
        // Z3's core is the quicker on easy questions, and the logic's own solver on hard ones.
        let core = Tactic::new(context, "simplify").and_then(&Tactic::new(context, "smt")).solver();
        let thorough = || if is_thorough { attempt(Solver::new_for_logic(context, LOGIC)?, limit) } else { None };
        attempt(core, quick_limit).or_else(thorough).unwrap_or(Answer::Unknown)
    })
}

fn conditions(terms: &[Term]) -> Vec<Node> {
    terms.iter().map(|term| term.condition()).filter(|&node| node != Node::TRUE).collect()
}

fn whole(roots: &[Node]) -> Vec<Node> {
    reachable(roots.iter().copied(), |_| false)
}

fn has_more_nodes(roots: &[Node], count: usize) -> bool {
    let visits = Cell::new(0);
    let has_seen_enough = |_| visits.replace(visits.get() + 1) > 4 * count + roots.len();
    reachable(roots.iter().copied(), has_seen_enough).len() > count
}

/// Looks for a state in which every assertion holds.
pub fn solve(assertions: &[Term], limit: u32) -> Answer {
    let roots = conditions(assertions);
    match roots.as_slice() {
        [] => Answer::Satisfiable(Valuation::default()),
        _ if roots.contains(&Node::FALSE) => Answer::Unsatisfiable,
        _ => check(&roots, &whole(&roots), limit, true),
    }
}

/// Whether `goal` holds in every state in which the facts do, or `None` if the limit was reached.
pub fn proves(facts: &[Term], goal: Term, limit: u32) -> Option<bool> {
    proves_within(facts, goal, limit, usize::MAX)
}

/// As [`proves`], but of a question with more than `most_nodes` operations only the top is asked. If that does not
/// prove the goal, the answer is `Some(false)`.
pub fn proves_within(facts: &[Term], goal: Term, limit: u32, most_nodes: usize) -> Option<bool> {
    let mut roots = conditions(facts);
    if goal.condition() == Node::TRUE || roots.contains(&goal.value) || roots.contains(&Node::FALSE) {
        return Some(true);
    }
    let (facts, denial) = (roots.len(), !goal.value);
    roots.push(denial);
    if has_more_nodes(&roots, SMALL_QUESTION) {
        let settles = |depth: u32| {
            let question = abstraction::abstracted(&roots[..facts], denial, depth);
            check(&question.roots, &question.nodes, limit / 4, false) == Answer::Unsatisfiable
        };
        if SHARED_DEPTHS.into_iter().any(settles) {
            return Some(true);
        }
    }
    if most_nodes < usize::MAX && has_more_nodes(&roots, most_nodes.max(SMALL_QUESTION)) {
        return Some(false);
    }
    match check(&roots, &whole(&roots), limit, false) {
        Answer::Unsatisfiable => Some(true),
        Answer::Satisfiable(_) => Some(false),
        Answer::Unknown => None,
    }
}

/// Whether `goal` holds by its selections and their conditions alone, whatever the values that they choose from.
pub fn proves_by_cases(goal: Term, limit: u32) -> bool {
    let is_proof = |question: abstraction::Question| {
        check(&question.roots, &question.nodes, limit, false) == Answer::Unsatisfiable
    };
    abstraction::choices(!goal.condition()).is_some_and(is_proof)
}

/// A script in standard SMT-LIB. `status` is the expected answer: `sat`, `unsat` or `unknown`.
pub fn smtlib(assertions: &[Term], status: &str) -> String {
    let roots = conditions(assertions);
    with_context(|context| {
        let encoding = Encoding::new(context, &whole(&roots));
        let solver = Solver::new(context);
        roots.iter().for_each(|&root| solver.assert(&encoding.condition(root)));
        format!("(set-logic {LOGIC})\n(set-info :status {status})\n{solver}(check-sat)\n")
    })
}
