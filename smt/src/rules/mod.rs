//! The simplifier.

use crate::bits::{Binary, Unary, mask};
use crate::node::{Kind, Node};

/// A simpler node with the same value, if a rule knows one.
pub(crate) fn rewrite(kind: Kind, width: u32) -> Option<Node> {
    let is = |node: Node, value: u128| node.as_constant() == Some(value & mask(width));
    match kind {
        Kind::Unary(Unary::Not, a) => match a.kind() {
            Kind::Unary(Unary::Not, inner) => Some(inner),
            _ => None,
        },
        Kind::Binary(Binary::Add | Binary::Or | Binary::Xor | Binary::And, a, b) if a.is_constant() => {
            Some(crate::arena::build(kind.with_operands(&[b, a]), width))
        }
        Kind::Binary(Binary::Add | Binary::Or | Binary::Xor | Binary::Sub, a, b) if is(b, 0) => Some(a),
        Kind::Binary(Binary::And, a, b) if is(b, u128::MAX) || a == b => Some(a),
        Kind::Binary(Binary::And, _, b) if is(b, 0) => Some(b),
        Kind::Binary(Binary::Or, _, b) if is(b, u128::MAX) => Some(b),
        Kind::Binary(Binary::Equal, a, b) if a == b && !a.is_undefined() => Some(Node::TRUE),
        Kind::Select(Node::TRUE, a, _) | Kind::Select(Node::FALSE, _, a) => Some(a),
        Kind::Select(_, a, b) if a == b => Some(a),
        _ => None,
    }
}

pub(crate) fn split_offset(node: Node) -> (Option<Node>, u128) {
    match node.kind() {
        Kind::Constant(value) => (None, value),
        Kind::Binary(Binary::Add, base, offset) if offset.is_constant() => {
            (Some(base), offset.as_constant().unwrap_or(0))
        }
        _ => (Some(node), 0),
    }
}

pub(crate) fn given(node: Node, fact: Node) -> Node {
    match node.kind() {
        _ if node == fact => Node::TRUE,
        Kind::Select(condition, then, _) if condition == fact => then,
        _ => node,
    }
}
