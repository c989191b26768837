//! Extraction. It moves into an operation only where `concat` can put the pieces together again.

use super::{linear, shift};
use crate::arena::build;
use crate::bits::{Binary, Unary};
use crate::node::{Kind, Node};

pub(super) fn extract(source: Node, low: u32, width: u32) -> Option<Node> {
    let part = |of: Node| of.extract(low, width);
    match source.kind() {
        Kind::Extract(inner, offset) => Some(inner.extract(offset + low, width)),
        Kind::Concat(upper, lower) => Some(of_concat(upper, lower, low, width)),
        Kind::SignExtend(fill) if fill.width() == 1 => Some(fill.sext(width)),
        Kind::Unary(Unary::Not, a) => Some(!part(a)),
        Kind::Select(condition, a, b) => Some(condition.select(part(a), part(b))),
        Kind::Load(memory, address) => of_load(memory, address, source.width(), low, width),
        Kind::Binary(op, a, b) => match op {
            Binary::And | Binary::Or | Binary::Xor if b.is_constant() => Some(part(a).binary(op, part(b))),
            _ if low != 0 => None,
            Binary::Add | Binary::Sub => linear::truncate(source, width),
            Binary::Mul if b.is_constant() => linear::truncate(source, width),
            Binary::Mul if is_concat(a) && is_concat(b) => Some(part(a) * part(b)),
            Binary::Lshr if width == 1 => shift::bit_of(a, b),
            _ => None,
        },
        _ => None,
    }
}

fn is_concat(node: Node) -> bool {
    matches!(node.kind(), Kind::Concat(..))
}

fn of_concat(upper: Node, lower: Node, low: u32, width: u32) -> Node {
    let boundary = lower.width();
    if low >= boundary {
        upper.extract(low - boundary, width)
    } else if low + width <= boundary {
        lower.extract(low, width)
    } else {
        upper.extract(0, low + width - boundary).concat(lower.above(low))
    }
}

/// Loads only the bytes that hold the field.
fn of_load(memory: Node, address: Node, loaded: u32, low: u32, width: u32) -> Option<Node> {
    let bits = (low % 8 + width).next_multiple_of(8);
    (bits < loaded).then(|| {
        let address = address + Node::constant((low / 8).into(), address.width());
        build(Kind::Load(memory, address), bits).extract(low % 8, width)
    })
}
