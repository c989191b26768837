//! Concatenation: a list of parts, the highest first, in which no two neighbours fuse.

use super::memory::distance;
use crate::arena::build;
use crate::bits::Unary;
use crate::node::{Kind, Node};

pub(super) fn concat(high: Node, low: Node) -> Option<Node> {
    if let Kind::Concat(top, middle) = high.kind() {
        return Some(top.concat(middle.concat(low)));
    }
    match low.kind() {
        Kind::Concat(next, rest) => fuse(high, next).map(|fused| fused.concat(rest)).or_else(|| continued(high, low)),
        _ => fuse(high, low),
    }
}

/// Two neighbouring parts as one.
fn fuse(high: Node, low: Node) -> Option<Node> {
    let width = high.width() + low.width();
    match (high.kind(), low.kind()) {
        (Kind::Constant(_), Kind::Constant(_)) => Some(high.concat(low)),
        (Kind::Constant(_), _) | (_, Kind::Constant(_)) => None,
        _ if filling(high).is_some_and(|bit| filling(low) == Some(bit)) => Some(high.sign().sext(width)),
        (Kind::Unary(Unary::Not, a), Kind::Unary(Unary::Not, b)) => Some(!a.concat(b)),
        (Kind::Select(condition, a, b), Kind::Select(same, c, d)) if condition == same => {
            Some(condition.select(a.concat(c), b.concat(d)))
        }
        // The last copy of a sign may be the top of the value below it.
        (Kind::SignExtend(bit), _) if bit.width() == 1 && filling(low).is_none() => {
            let whole = continued(bit, low).or_else(|| loads(bit, low))?;
            Some(bit.sext(high.width() - 1).concat(whole))
        }
        _ => continued(high, low).or_else(|| loads(high, low)),
    }
}

/// The bit of which a node is copies.
fn filling(node: Node) -> Option<Node> {
    match node.kind() {
        Kind::SignExtend(bit) if bit.width() == 1 => Some(bit),
        _ => (node.width() == 1).then_some(node),
    }
}

/// Where `high` is a field of some value, and `low` starts with the bits below that field, however simplified.
fn continued(high: Node, low: Node) -> Option<Node> {
    let Kind::Extract(source, start @ 1..) = high.kind() else { return None };
    let taken = start.min(low.width());
    let left = low.width() - taken;
    if low.above(left) != source.extract(start - taken, taken) {
        return None;
    }
    let field = source.extract(start - taken, taken + high.width());
    Some(if left == 0 { field } else { field.concat(low.extract(0, left)) })
}

/// A memory, an address, and the bit at which a node starts in the bytes from that address on.
fn loaded(node: Node) -> Option<(Node, Node, u32)> {
    let (source, start) = match node.kind() {
        Kind::Extract(source, start) => (source, start),
        _ => (node, 0),
    };
    let Kind::Load(memory, address) = source.kind() else { return None };
    Some((memory, address, start))
}

/// Neighbouring bits of one memory.
fn loads(high: Node, low: Node) -> Option<Node> {
    let ((memory, upper, upper_start), (same, lower, start)) = (loaded(high)?, loaded(low)?);
    let (end, width) = (start + low.width(), high.width() + low.width());
    let adjacent = memory == same && upper_start == end % 8 && distance(lower, upper)? == (end / 8).into();
    let bits = (start + width).next_multiple_of(8);
    (adjacent && bits <= 128).then(|| build(Kind::Load(memory, lower), bits).extract(start, width))
}
