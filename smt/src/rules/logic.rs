//! And, or and exclusive or: masks become concatenations, and the rest sorted chains with the constant last.

use smallvec::{SmallVec, smallvec};

use super::known::{Known, edge};
use super::{cancels, condition, normal};
use crate::bits::{Binary, mask};
use crate::node::Node;

/// A longer chain is not taken apart.
const LINKS: usize = 8;

/// A mask with more runs stays an operation.
const RUNS: u32 = 8;

pub(super) type Chain = SmallVec<[Node; LINKS]>;

pub(super) fn bitwise(op: Binary, a: Node, b: Node) -> Node {
    match (a.as_constant(), b.as_constant()) {
        (Some(_), _) => return b.binary(op, a),
        (_, Some(0)) => return if op == Binary::And { b } else { a },
        (_, Some(ones)) if ones == mask(a.width()) => {
            return match op {
                Binary::And => a,
                Binary::Or => b,
                _ => !a,
            };
        }
        _ => {}
    }
    match op {
        Binary::And if a.width() == 1 => condition::and(a, b),
        Binary::Or if a.width() == 1 => !(!a & !b),
        _ => {
            let simpler = by_fields(op, a, b).or_else(|| difference(op, a, b)).or_else(|| absorbed(op, a, b));
            simpler.unwrap_or_else(|| chained(op, a, b))
        }
    }
}

/// `(x | y) ^ y` is `x & !y`, which is how a GPU's `else` finds its lanes.
fn difference(op: Binary, a: Node, b: Node) -> Option<Node> {
    let without = |whole: Node, part: Node| -> Option<Node> {
        if op != Binary::Xor || whole.operands_of(Binary::Or).is_none() || part.is_undefined() {
            return None;
        }
        let (all, gone): (Chain, Chain) = (links(Binary::Or, whole), links(Binary::Or, part));
        gone.iter().all(|link| all.contains(link)).then_some(())?;
        Some(all.into_iter().filter(|link| !gone.contains(link)).reduce(|rest, link| rest | link)? & !part)
    };
    without(a, b).or_else(|| without(b, a))
}

/// `(x | y) & y` and `(x & y) & x` need no more than one operand, which is how that `else` finds the lanes of its `if`.
/// Masks nest deeper than [`links`] looks.
fn absorbed(op: Binary, a: Node, b: Node) -> Option<Node> {
    let has_all = |op: Binary, whole: Node, part: Node| -> Option<()> {
        whole.operands_of(op).filter(|_| !part.is_undefined())?;
        let all = all_links(op, whole)?;
        all_links(op, part)?.iter().all(|link| all.contains(link)).then_some(())
    };
    let of = |whole: Node, part: Node| {
        has_all(Binary::Or, whole, part).map(|()| part).or_else(|| has_all(Binary::And, whole, part).map(|()| whole))
    };
    if op == Binary::And { of(a, b).or_else(|| of(b, a)) } else { None }
}

/// `None` if there are very many.
fn all_links(op: Binary, node: Node) -> Option<Vec<Node>> {
    let (mut pending, mut found) = (vec![node], Vec::new());
    for _ in 0..LINKS * LINKS {
        let Some(next) = pending.pop() else { return Some(found) };
        match next.operands_of(op) {
            Some((a, b)) => pending.extend([a, b]),
            None => found.push(next),
        }
    }
    None
}

/// Splits the operation where constant bits make part of it trivial.
fn by_fields(op: Binary, a: Node, b: Node) -> Option<Node> {
    let width = a.width();
    let (left, right) = (Known::of_operand(a), Known::of_operand(b));
    let both = left.fixed() & right.fixed();
    let decided = match op {
        Binary::And => both | left.zeros | right.zeros,
        Binary::Or => both | left.ones | right.ones,
        _ => both,
    };
    let changes = |bits: u128| (bits & !decided) ^ (bits & !decided) << 1;
    let starts = [left.zeros, left.ones, right.zeros, right.ones].into_iter().fold(0, |all, bits| all | changes(bits));
    let starts = starts & mask(width) & !1;
    let is_wiring = left.fixed() | right.fixed() == mask(width) && (1..RUNS).contains(&starts.count_ones());
    if decided == mask(width) {
        return Some(Node::constant(op.apply(left.ones, right.ones, width), width));
    }
    let cut = if is_wiring { starts.ilog2() } else { edge(decided, width)? };
    Some(a.above(cut).binary(op, b.above(cut)).concat(a.extract(0, cut).binary(op, b.extract(0, cut))))
}

/// The operands of nested uses of `op`.
pub(super) fn links(op: Binary, node: Node) -> Chain {
    let (mut links, mut rest) = (Chain::new(), node);
    while let Some((earlier, last)) = rest.operands_of(op) {
        if links.len() + 1 == LINKS {
            return smallvec![node];
        }
        links.push(last);
        rest = earlier;
    }
    links.push(rest);
    links.reverse();
    links
}

pub(super) fn chain(op: Binary, links: &[Node]) -> Option<Node> {
    links.iter().copied().reduce(|earlier, last| normal(op, earlier, last))
}

fn chained(op: Binary, a: Node, b: Node) -> Node {
    let width = a.width();
    let neutral = if op == Binary::And { mask(width) } else { 0 };
    if op == Binary::Xor
        && let Some((inner, other)) = a.inverted().zip(Some(b)).or_else(|| b.inverted().zip(Some(a)))
    {
        return !(inner ^ other);
    }
    let (mut kept, mut constant) = (Chain::new(), neutral);
    for link in links(op, a).into_iter().chain(links(op, b)) {
        match (link.as_constant(), kept.iter().position(|&other| other == link)) {
            (Some(value), _) => constant = op.apply(constant, value, width),
            (_, Some(_)) if op != Binary::Xor => {}
            (_, Some(twin)) if cancels(link, link) => drop(kept.remove(twin)),
            _ => kept.push(link),
        }
    }
    if op != Binary::Xor && has_opposites(&kept) {
        return Node::constant(!neutral, width);
    }
    kept.sort_unstable();
    let last = Node::constant(constant, width);
    match chain(op, &kept) {
        None => last,
        Some(rest) if (rest, last) == (a, b) => normal(op, a, b),
        Some(rest) => rest.binary(op, last),
    }
}

pub(super) fn has_opposites(links: &[Node]) -> bool {
    links.iter().filter_map(|link| link.inverted()).any(|inner| links.iter().any(|&other| cancels(inner, other)))
}
