//! Conditions. A disjunction is a negated conjunction, so a condition and its opposite differ by one `Not`.

use super::logic::{Chain, chain, has_opposites, links};
use crate::arena::{Mode, build, mode};
use crate::bits::{Binary, Unary};
use crate::node::{Kind, Node, Operands};

/// How many nodes `given` looks at.
const STEPS: u32 = 64;

fn conjuncts(condition: Node) -> Chain {
    links(Binary::And, condition)
}

fn all(conditions: impl IntoIterator<Item = Node>) -> Node {
    conditions.into_iter().fold(Node::TRUE, |all, next| all & next)
}

pub(super) fn and(a: Node, b: Node) -> Node {
    let mut links = conjuncts(a);
    links.extend(conjuncts(b));
    links.sort_unstable();
    links.dedup();
    if has_opposites(&links) {
        return Node::FALSE;
    }
    shortened(&links).or_else(|| chain(Binary::And, &links)).unwrap_or(Node::TRUE)
}

/// The conjunction, if one of its negated links gets simpler beside the others.
fn shortened(links: &[Node]) -> Option<Node> {
    let others = |gone: [Node; 2]| all(links.iter().copied().filter(|link| !gone.contains(link)));
    let negated = || links.iter().filter_map(|&link| Some((link, link.inverted()?)));
    for (link, denied) in negated().filter(|(link, _)| !link.is_undefined()) {
        if let Some(smaller) = beside(denied, links) {
            return Some(others([link, link]) & !smaller);
        }
        for (second, also_denied) in negated().filter(|&(second, _)| second != link) {
            if let Some(merged) = resolved(denied, also_denied).or_else(|| strict(denied, also_denied)) {
                return Some(others([link, second]) & merged);
            }
        }
    }
    None
}

/// A conjunction without what the facts decide.
fn beside(conjunction: Node, facts: &[Node]) -> Option<Node> {
    let links = Some(conjuncts(conjunction)).filter(|links| links.len() > 1)?;
    let decided = links.iter().any(|&link| listed(link, facts).is_some());
    decided.then(|| all(links.iter().map(|&link| listed(link, facts).map_or(link, Node::bit))))
}

/// The rest of a conjunction that has `fact` among its links.
pub(super) fn without_conjunct(conjunction: Node, fact: Node) -> Option<Node> {
    let links = conjuncts(conjunction);
    (links.contains(&fact) && !fact.is_undefined()).then(|| all(links.into_iter().filter(|&link| link != fact)))
}

/// `!(p & c) & !(p & !c)` is `!p`: two paths that split on `c` have met again.
fn resolved(a: Node, b: Node) -> Option<Node> {
    let (left, right) = (conjuncts(a), conjuncts(b));
    let only =
        |these: &Chain, those: &Chain| -> Chain { these.iter().copied().filter(|n| !those.contains(n)).collect() };
    let (condition, opposite) = (only(&left, &right), only(&right, &left));
    let splits = opposite.len() == 1 && opposite[0].inverted().is_some_and(|inner| conjuncts(inner) == condition);
    splits.then(|| !all(right.into_iter().filter(|&link| link != opposite[0])))
}

/// `!(a < b) & !(a == b)` is `b < a`, which is how flags spell it.
fn strict(less: Node, equal: Node) -> Option<Node> {
    let (op, a, b) = match less.kind() {
        Kind::Binary(op @ (Binary::Ult | Binary::Slt), a, b) => (op, a, b),
        Kind::Extract(a, bit) if bit + 1 == a.width() => (Binary::Slt, a, Node::zero(a.width())),
        _ => return None,
    };
    let may_be_equality = equal.operands_of(Binary::Equal).or_else(|| equal.operands_of(Binary::And)).is_some();
    (may_be_equality && a.equals(b) == equal).then(|| b.binary(op, a))
}

fn listed(condition: Node, facts: &[Node]) -> Option<bool> {
    let inverted = condition.inverted();
    facts.iter().find_map(|&fact| match fact {
        _ if fact == condition => Some(true),
        _ => (Some(fact) == inverted || fact.inverted() == Some(condition)).then_some(false),
    })
}

/// What is known to hold.
pub(super) struct Facts(Chain);

impl Facts {
    pub fn new(fact: Node) -> Self {
        let mut facts = conjuncts(fact);
        if facts.len() > 1 {
            facts.push(fact);
        }
        Self(facts)
    }

    pub fn decide(&self, condition: Node) -> Option<bool> {
        listed(condition, &self.0).or_else(|| {
            let inverted = condition.inverted();
            let links = conjuncts(inverted.unwrap_or(condition));
            let answers = || links.iter().map(|&link| listed(link, &self.0));
            let holds = if answers().any(|answer| answer == Some(false)) {
                false
            } else {
                answers().all(|a| a.is_some()).then_some(true)?
            };
            Some(holds != inverted.is_some())
        })
    }

    /// Looks only through wiring, so that doing it twice changes nothing more.
    fn apply(&self, node: Node, steps: &mut u32) -> Node {
        if node.is_constant() || *steps == 0 {
            return node;
        }
        *steps -= 1;
        if node.width() == 1
            && let Some(holds) = self.decide(node)
        {
            return Node::bit(holds);
        }
        let kind = node.kind();
        let is_wiring = match kind {
            Kind::Select(condition, then, otherwise) => match self.decide(condition) {
                Some(holds) => return self.apply(if holds { then } else { otherwise }, steps),
                None => true,
            },
            Kind::Concat(..) | Kind::Extract(..) | Kind::SignExtend(_) | Kind::Unary(Unary::Not, _) => true,
            Kind::Binary(Binary::And, ..) => node.width() == 1,
            _ => false,
        };
        if !is_wiring {
            return node;
        }
        let old = kind.operands();
        let new: Operands = old.iter().map(|&operand| self.apply(operand, steps)).collect();
        if new == old { node } else { build(kind.with_operands(&new), node.width()) }
    }
}

/// A node that equals `node` wherever `fact` holds.
pub(crate) fn given(node: Node, fact: Node) -> Node {
    if fact.is_constant() || node.is_constant() || mode() == Mode::Raw {
        return node;
    }
    Facts::new(fact).apply(node, &mut { STEPS })
}
