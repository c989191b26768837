//! Smaller questions. A node that is left out becomes an arbitrary value and a fact that is left out is not assumed,
//! so what holds of the smaller question holds of the whole.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use crate::bits::Binary;
use crate::node::{Kind, Node};

/// The most nodes kept of the goal, and of each fact.
const GOAL_NODES: usize = 1024;
const FACT_NODES: usize = 48;
const CHOICE_NODES: usize = 4096;

/// How the goal reaches a node.
#[derive(Clone, Copy, Default)]
struct Reach {
    /// One bit for each side of an equation.
    sides: u8,
    /// How many more shared operations are kept below here.
    depth: u32,
}

pub(super) struct Question {
    pub roots: Vec<Node>,
    /// Those that keep their meaning, operands first.
    pub nodes: Vec<Node>,
}

/// Keeps what the two sides of each equation in `denial` do not share, `depth` levels of what they do share, and
/// the top of each fact that speaks of any of that.
pub(super) fn abstracted(facts: &[Node], denial: Node, depth: u32) -> Question {
    let mut question = Question { roots: vec![denial], nodes: Vec::new() };
    let seen = keep_goal(denial, depth, &mut question.nodes);
    for &fact in facts {
        if let Some(nodes) = related(fact, &seen) {
            question.roots.push(fact);
            question.nodes.extend(nodes);
        }
    }
    question.nodes.sort_unstable();
    question.nodes.dedup();
    question
}

/// Keeps only the choices of `denial`: its selections, and the logic of their conditions.
pub(super) fn choices(denial: Node) -> Option<Question> {
    let (mut pending, mut seen, mut nodes) = (vec![denial], FxHashSet::default(), Vec::new());
    while let Some(node) = pending.pop() {
        let is_choice = match node.kind() {
            Kind::Constant(_) | Kind::Variable(_) | Kind::Undefined(_) => true,
            Kind::Select(..) | Kind::Concat(..) | Kind::Extract(..) | Kind::Binary(Binary::Equal, ..) => true,
            Kind::Unary(_, operand) | Kind::Binary(_, operand, _) => operand.width() == 1,
            _ => false,
        };
        if is_choice && seen.insert(node) {
            nodes.push(node);
            pending.extend(node.kind().operands());
        }
        if nodes.len() > CHOICE_NODES {
            return None;
        }
    }
    nodes.sort_unstable();
    Some(Question { roots: vec![denial], nodes })
}

/// Returns the nodes that were kept, and those at which the goal was cut.
fn keep_goal(goal: Node, depth: u32, kept: &mut Vec<Node>) -> FxHashSet<Node> {
    let mut seen = FxHashSet::default();
    let mut pending = BTreeMap::from([(goal, Reach { sides: 0, depth })]);
    // The latest node first, so that all its users have been seen.
    while let Some((node, reach)) = pending.pop_last() {
        seen.insert(node);
        let kind = node.kind();
        let operands = kind.operands();
        let is_free = reach.sides.is_power_of_two()
            || matches!(kind, Kind::Extract(..) | Kind::Concat(..) | Kind::SignExtend(_) | Kind::Unary(..))
            || reach.sides == 0 && operands.iter().all(|operand| operand.width() == 1);
        let left = reach.depth.checked_sub((!is_free).into());
        let depth = match left {
            Some(depth) if kept.len() < GOAL_NODES => depth,
            _ if operands.is_empty() => 0,
            _ => continue,
        };
        kept.push(node);
        let splits = reach.sides == 0 && matches!(kind, Kind::Binary(Binary::Equal, _, b) if !b.is_constant());
        for (position, operand) in operands.into_iter().enumerate() {
            let below = pending.entry(operand).or_default();
            below.sides |= if splits { 1 << position } else { reach.sides };
            below.depth = below.depth.max(depth);
        }
    }
    seen
}

/// The top of a fact, down to where it meets the goal, if it does.
fn related(fact: Node, goal: &FxHashSet<Node>) -> Option<Vec<Node>> {
    let (mut nodes, mut next, mut meets) = (vec![fact], 0, goal.contains(&fact));
    while next < nodes.len().min(FACT_NODES) {
        for operand in nodes[next].kind().operands() {
            if goal.contains(&operand) {
                meets |= !operand.is_constant();
            } else if !nodes.contains(&operand) {
                nodes.push(operand);
            }
        }
        next += 1;
    }
    let frontier = nodes.split_off(next);
    nodes.extend(frontier.into_iter().filter(|node| node.kind().operands().is_empty()));
    meets.then_some(nodes)
}
