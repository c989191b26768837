//! Which bits of a result depend on suspect bits of its operands. The answers may be too large, never too small.

use crate::bits::{Binary, Unary, mask};
use crate::node::{Kind, Node};

/// An operand, as one kind of taint sees it.
#[derive(Clone, Copy)]
pub(super) struct Tainted {
    pub bits: u128,
    /// The bits that have this kind of taint.
    pub taint: u128,
    /// The bits that have any kind.
    pub suspect: u128,
}

/// For interpreted operations other than selection.
pub(super) fn propagate(kind: Kind, width: u32, operand: impl Fn(Node) -> Tainted) -> u128 {
    let moved = || kind.compute(width, |node| Some(operand(node).taint)).unwrap_or(u128::MAX);
    let taint = match kind {
        Kind::Extract(..) | Kind::Concat(..) | Kind::SignExtend(_) | Kind::Unary(Unary::ReverseBits, _) => moved(),
        Kind::Unary(Unary::Not, a) => operand(a).taint,
        Kind::Unary(_, a) => spread(operand(a).taint),
        Kind::Binary(op, a, b) => binary(op, operand(a), operand(b), a.width()),
        _ => 0,
    };
    taint & mask(width)
}

pub(super) fn spread(taint: u128) -> u128 {
    if taint == 0 { 0 } else { u128::MAX }
}

fn binary(op: Binary, a: Tainted, b: Tainted, width: u32) -> u128 {
    let both = a.taint | b.taint;
    let upward = |taint: u128| taint | taint.wrapping_neg();
    let scaled = |taint: u128, by: Tainted| taint.unbounded_shl((by.bits | by.suspect).trailing_zeros());
    match op {
        Binary::And => both & (a.bits | a.suspect) & (b.bits | b.suspect),
        Binary::Or => both & (!a.bits | a.suspect) & (!b.bits | b.suspect),
        Binary::Xor => both,
        Binary::Add | Binary::Sub => upward(both),
        Binary::Mul => upward(scaled(a.taint, b) | scaled(b.taint, a)),
        Binary::Shl | Binary::Lshr | Binary::Ashr if b.suspect == 0 => op.apply(a.taint, b.bits, width),
        Binary::Equal if (a.bits ^ b.bits) & !(a.suspect | b.suspect) != 0 => 0,
        _ => spread(both),
    }
}
