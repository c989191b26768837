//! Comparisons: a constant stands on the right, and `a - b == 0` is `a == b`.

use super::cancels;
use super::known::{Known, leading};
use super::linear::Sum;
use super::select::shared_part;
use crate::bits::{Binary, mask};
use crate::node::{Kind, Node};

pub(super) fn equal(a: Node, b: Node) -> Option<Node> {
    if a.width() == 1 {
        return Some(!(a ^ b));
    }
    let mut difference = Sum::combined(a, b, u128::MAX);
    if difference.terms.is_empty() {
        return Some(Node::bit(difference.constant == 0));
    }
    if difference.factor().1 != 0 {
        return Some(Node::FALSE);
    }
    let (left, right) = difference.sides();
    if (left, right) != (a, b) {
        return Some(left.equals(right));
    }
    by_parts(a, b).or_else(|| by_arms(a, b)).or_else(|| by_arms(b, a)).or_else(|| with_constant(a, b.as_constant()?))
}

fn by_parts(a: Node, b: Node) -> Option<Node> {
    let cut = match (a.kind(), b.kind()) {
        (Kind::Concat(_, low), Kind::Concat(..) | Kind::Constant(_)) => low.width(),
        _ => shared_part(a, b)?,
    };
    Some(a.above(cut).equals(b.above(cut)) & a.extract(0, cut).equals(b.extract(0, cut)))
}

/// Moves the comparison into a selection, where that settles an arm or pairs the arms off.
fn by_arms(selection: Node, other: Node) -> Option<Node> {
    let Kind::Select(condition, then, otherwise) = selection.kind() else { return None };
    let settles = |arm: Node| arm == other || arm.is_constant() && other.is_constant();
    let (first, second) = match other.kind() {
        Kind::Select(same, first, second) if cancels(same, condition) => (first, second),
        _ if settles(then) || settles(otherwise) => (other, other),
        _ => return None,
    };
    Some(condition.select(then.equals(first), otherwise.equals(second)))
}

fn with_constant(a: Node, constant: u128) -> Option<Node> {
    match a.kind() {
        Kind::SignExtend(bit) if bit.width() == 1 => Some(match constant {
            0 => !bit,
            ones if ones == mask(a.width()) => bit,
            _ => Node::FALSE,
        }),
        Kind::Binary(Binary::Xor, x, y) if constant == 0 || y.is_constant() => {
            Some(x.equals(y ^ Node::constant(constant, a.width())))
        }
        _ => None,
    }
}

/// `op` is `Ult` or `Slt`.
pub(super) fn less(op: Binary, a: Node, b: Node) -> Option<Node> {
    if cancels(a, b) {
        return Some(Node::FALSE);
    }
    if a.width() == 1 {
        return Some(if op == Binary::Ult { !a & b } else { a & !b });
    }
    by_range(op, a, b).or_else(|| uninverted(op, a, b)).or_else(|| bounded(op, a, b)).or_else(|| narrowed(a, b))
}

/// Flipping this bit turns the signed order into the unsigned one.
fn bias(op: Binary, width: u32) -> u128 {
    u128::from(op == Binary::Slt) << (width - 1)
}

fn by_range(op: Binary, a: Node, b: Node) -> Option<Node> {
    let ((a_least, a_most), (b_least, b_most)) = (range(op, a), range(op, b));
    (a_most < b_least || a_least >= b_most).then(|| Node::bit(a_most < b_least))
}

/// The least and the greatest value of `node`, biased for `op`.
fn range(op: Binary, node: Node) -> (u128, u128) {
    if op == Binary::Ult { unsigned_range(node) } else { range_of_bits(op, node) }
}

/// Also sees through a constant that is added to an aligned value, as in the address of a stack object.
fn unsigned_range(node: Node) -> (u128, u128) {
    let (top, shift, low) = match node.kind() {
        Kind::Concat(high, low) => match low.as_constant() {
            Some(bits) => (high, low.width(), bits),
            None => (node, 0, 0),
        },
        _ => (node, 0, 0),
    };
    if let Some((addend, offset)) = top.operands_of(Binary::Add)
        && let Some(offset) = offset.as_constant()
        && let (least, most) = range_of_bits(Binary::Ult, addend)
        && offset <= mask(top.width()) - most
    {
        return ((least + offset) << shift | low, (most + offset) << shift | low);
    }
    range_of_bits(Binary::Ult, node)
}

fn range_of_bits(op: Binary, node: Node) -> (u128, u128) {
    let known = Known::of(node);
    let least = (known.ones ^ bias(op, node.width())) & known.fixed();
    (least, least | !known.fixed() & mask(node.width()))
}

/// Inversion reverses either order. The carry of `a + b`, which is `!a < b`, gets the same form as that of `b + a`.
fn uninverted(op: Binary, a: Node, b: Node) -> Option<Node> {
    let swaps = match (a.inverted(), b.inverted()) {
        (Some(_), Some(_)) => true,
        (Some(inner), None) => b.is_constant() || b < inner,
        (None, Some(inner)) => a.is_constant() || a < inner,
        (None, None) => false,
    };
    swaps.then(|| (!b).binary(op, !a))
}

/// Comparisons with a constant. `by_range` has settled those that always fail.
fn bounded(op: Binary, a: Node, b: Node) -> Option<Node> {
    let width = a.width();
    if let Some(bound) = a.as_constant() {
        return Some(!b.binary(op, Node::constant(bound.wrapping_add(1), width)));
    }
    let bound = b.as_constant()?;
    match bound ^ bias(op, width) {
        1 => Some(a.equals(Node::constant(bound - 1, width))),
        greatest if greatest == mask(width) => Some(!a.equals(b)),
        _ => (op == Binary::Slt && bound == 0).then(|| a.sign()),
    }
}

/// Equal top bits, the sign among them, leave an unsigned comparison of the rest.
fn narrowed(a: Node, b: Node) -> Option<Node> {
    let rest = a.width() - leading(Known::of(a).agreeing(Known::of(b)), a.width());
    (1..a.width()).contains(&rest).then(|| a.extract(0, rest).binary(Binary::Ult, b.extract(0, rest)))
}
