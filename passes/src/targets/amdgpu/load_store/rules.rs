//! The guard and the arithmetic of each rewrite. Offsets are 64-bit terms, and count bytes.

use passproof_semantics::{Op, Range};
use passproof_smt::Term;

use super::faults;
use crate::Context;

pub(super) fn number(value: i64) -> Term {
    Term::signed(value, 64)
}

/// LLVM prints a negative `offset` with or without its sign.
pub(super) fn offset_of(op: &Op) -> Option<Term> {
    Some(op.number("offset")?.truncate(32).sext(64))
}

pub(super) fn fits(offset: Term, range: Range) -> Term {
    offset.sge(range.min) & offset.sle(range.max)
}

/// Whether an access of `bytes` at `lower` ends where the one at `upper` starts.
pub(super) fn is_adjacent(lower: Term, bytes: u32, upper: Term, context: &Context) -> Term {
    let gap = upper - (lower + i64::from(bytes));
    if context.planted(faults::GAP_IS_ADJACENT) { gap.ule(4) } else { gap.is_zero() }
}

/// The `read2` or `write2` field that reaches `offset` from `base` in steps of `step` bytes, and whether one does.
pub(super) fn ds_field(offset: Term, base: Term, step: u32, context: &Context) -> (Term, Term) {
    let distance = offset - base;
    let steps = distance >> i64::from(step.ilog2());
    let is_even = (distance & i64::from(step - 1)).is_zero() | Term::bit(context.planted(faults::DS_UNEVEN_OFFSET));
    let fits = steps.ule(255 + i64::from(context.planted(faults::DS_OFFSET_WRAPS)));
    (steps & 0xff, is_even & fits)
}

/// Whether every channel of `lower` comes before every channel of `upper`, so that one result holds both in order.
pub(super) fn channels_follow(lower: Term, upper: Term, context: &Context) -> Term {
    let are_in_order = if context.planted(faults::INTERLEAVED_CHANNELS) {
        (lower & upper).is_zero() & lower.ult(upper)
    } else {
        lower.ult(upper & -upper)
    };
    lower.is_nonzero() & are_in_order
}

/// The constant that an add and an addc of these two 32-bit numbers add.
pub(super) fn added_constant(low: Term, high: Term, context: &Context) -> Term {
    if context.planted(faults::PROMOTE_LOW_HALF) { low.zext(64) } else { high.concat(low) }
}

/// The offset that reaches `base + constant + offset` from `base + anchor`, and whether it can be encoded.
pub(super) fn promoted_offset(constant: Term, offset: Term, anchor: Term, range: Range) -> (Term, Term) {
    let promoted = constant + offset - anchor;
    (promoted, fits(promoted, range))
}
