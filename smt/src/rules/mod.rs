//! The simplifier. It is trusted: `tests/all/rules.rs` proves every rule with Z3.
//!
//! A rule gives a node with the same value, or `None`. It may expect operands in normal form but must be right for
//! any, because deep rewriting is cut short. No rule cancels two uses of an undefined value against each other.

mod carry;
mod comparison;
mod concat;
mod condition;
mod extract;
mod known;
mod linear;
mod logic;
mod memory;
mod select;
mod shift;

pub(crate) use condition::given;
pub(crate) use known::Known;
pub(crate) use linear::{Offset, split_offset};

use crate::arena::intern;
use crate::bits::{Binary, Unary};
use crate::node::{Kind, Node};

/// At least one operand is not a constant.
pub(crate) fn rewrite(kind: Kind, width: u32) -> Option<Node> {
    match kind {
        Kind::Unary(Unary::Not, a) => a.inverted(),
        Kind::Binary(op, a, b) => binary(op, a, b),
        Kind::Select(condition, then, otherwise) => select::select(condition, then, otherwise),
        Kind::Extract(source, low) => extract::extract(source, low, width),
        Kind::Concat(high, low) => concat::concat(high, low),
        Kind::SignExtend(a) => (a.width() > 1).then(|| a.sign().sext(width - a.width()).concat(a)),
        Kind::Load(memory, address) => Some(memory::load(memory, address, width / 8)),
        Kind::Store(store) => memory::store(store),
        _ => None,
    }
}

fn binary(op: Binary, a: Node, b: Node) -> Option<Node> {
    match op {
        Binary::Add | Binary::Sub if a.width() == 1 => Some(a ^ b),
        Binary::Mul if a.width() == 1 => Some(a & b),
        Binary::Add => {
            carry::upper_half(a, b).or_else(|| carry::upper_half(b, a)).or_else(|| Some(linear::add(a, b, 1)))
        }
        Binary::Sub => Some(linear::add(a, b, u128::MAX)),
        Binary::Mul => Some(linear::multiply(a, b)),
        Binary::And | Binary::Or | Binary::Xor => Some(logic::bitwise(op, a, b)),
        Binary::Shl | Binary::Lshr | Binary::Ashr => shift::shift(op, a, b),
        Binary::Udiv | Binary::Urem => shift::divide(op, a, b),
        Binary::Sdiv | Binary::Srem => None,
        Binary::Equal => comparison::equal(a, b),
        Binary::Ult | Binary::Slt => comparison::less(op, a, b),
    }
}

/// An operation that is already in normal form.
fn normal(op: Binary, a: Node, b: Node) -> Node {
    intern(Kind::Binary(op, a, b), a.width())
}

/// Whether the two are one value, and may cancel.
fn cancels(a: Node, b: Node) -> bool {
    a == b && !a.is_undefined()
}
