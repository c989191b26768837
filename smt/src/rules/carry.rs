//! Additions that are done in two halves.
//!
//! The upper half, `a + b + carry`, becomes the top of one addition of twice the width. The lower half is already
//! its truncation, so joining the two gives the wide sum, and a constant offset in it can be seen.

use super::linear::Sum;
use crate::bits::{Binary, mask};
use crate::node::{Kind, Node};

/// `upper + bit`, where `bit` is a carry extended with zeros.
pub(super) fn upper_half(upper: Node, bit: Node) -> Option<Node> {
    let width = upper.width();
    let Kind::Concat(zeros, carry) = bit.kind() else { return None };
    if width > 64 || carry.width() != 1 || zeros.as_constant()? != 0 {
        return None;
    }
    let (p, q) = addends(carry).filter(|(p, _)| p.width() == width)?;
    let (p, q) = if q.is_constant() || p < q { (p, q) } else { (q, p) };
    let mut rest = Sum::of(upper);
    let (above, p, q) = match pair(&rest, p, q) {
        Some((position, p, q)) => (rest.terms.remove(position).0, p, q),
        None => (rest.take_terms().node(), p, q),
    };
    Some((above.concat(p) + rest.node().concat(q)).above(width))
}

/// The two values whose addition carries just where the condition holds, in each form that comparisons give it.
fn addends(carry: Node) -> Option<(Node, Node)> {
    let constant = |like: Node, value: u128| Some((like, Node::constant(value, like.width())));
    match (carry.kind(), carry.inverted().map(Node::kind)) {
        (Kind::Binary(Binary::Ult, a, b), _) => Some((a.inverted()?, b)),
        (Kind::Binary(Binary::Equal, a, b), _) if b.as_constant()? == mask(b.width()) => constant(a, 1),
        (_, Some(Kind::Binary(Binary::Ult, a, b))) => constant(a, b.as_constant().filter(|&b| b != 0)?.wrapping_neg()),
        (_, Some(Kind::Binary(Binary::Equal, a, b))) if b.as_constant()? == 0 => constant(a, u128::MAX),
        _ => None,
    }
}

/// The position of a term of `upper`, the addend that belongs below that term, and the other addend. Any choice is
/// right, but only the halves of one value fuse.
fn pair(upper: &Sum, p: Node, q: Node) -> Option<(usize, Node, Node)> {
    let is_plain = |&position: &usize| upper.terms[position].1 == 1 && upper.terms[position].0.width() == p.width();
    let mut choices = (0..upper.terms.len()).filter(is_plain).flat_map(|position| [(position, p, q), (position, q, p)]);
    let first = if q.is_constant() { None } else { choices.clone().next() };
    let fuses = |&(position, below, _): &(usize, Node, Node)| !matches!(upper.terms[position].0.concat(below).kind(), Kind::Concat(top, _) if top.width() <= p.width());
    choices.find(fuses).or(first)
}
