//! Shifts, division by powers of two, and bits at variable positions.

use crate::bits::{Binary, Unary, mask};
use crate::node::{Kind, Node};

pub(super) fn shift(op: Binary, value: Node, amount: Node) -> Option<Node> {
    let width = value.width();
    if value.as_constant() == Some(0) {
        return Some(value);
    }
    let amount = amount.as_constant()?.min(width.into()) as u32;
    Some(match op {
        _ if amount == 0 => value,
        Binary::Ashr => value.above(amount.min(width - 1)).sext(width),
        _ if amount == width => Node::zero(width),
        Binary::Shl => value.extract(0, width - amount).concat(Node::zero(amount)),
        _ => value.above(amount).zext(width),
    })
}

pub(super) fn divide(op: Binary, value: Node, divisor: Node) -> Option<Node> {
    let divisor = divisor.as_constant().filter(|divisor| divisor.is_power_of_two())?;
    Some(match op {
        Binary::Udiv => value.binary(Binary::Lshr, Node::constant(divisor.ilog2().into(), value.width())),
        _ => value & Node::constant(divisor - 1, value.width()),
    })
}

/// The lowest bit of `value >> index`. This is how a lane reads back the bit that it wrote into a mask.
pub(super) fn bit_of(value: Node, index: Node) -> Option<Node> {
    let width = value.width();
    let bit = |of: Node| of.binary(Binary::Lshr, index).extract(0, 1);
    let in_range = || index.binary(Binary::Ult, Node::constant(width.into(), width));
    Some(match value.kind() {
        Kind::Constant(ones) if ones == mask(width) => in_range(),
        Kind::SignExtend(fill) if fill.width() == 1 => in_range() & fill,
        Kind::Unary(Unary::Not, a) => in_range() & !bit(a),
        Kind::Binary(op @ (Binary::And | Binary::Or | Binary::Xor), a, b) => bit(a).binary(op, bit(b)),
        Kind::Binary(Binary::Shl, a, amount) if super::cancels(amount, index) => in_range() & a.extract(0, 1),
        Kind::Select(condition, a, b) => condition.select(bit(a), bit(b)),
        _ => return None,
    })
}
