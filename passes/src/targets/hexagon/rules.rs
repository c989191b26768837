//! The guards and the arithmetic of the rewrites, on 32-bit terms.

use passproof_mir::Operand;
use passproof_semantics::{Range, Term, number_of};

/// Whether an immediate needs no extender in a `combine`.
pub(super) fn is_short(value: Term) -> Term {
    value.truncate(8).sext(32).equals(value)
}

/// The operand of a `CONST64` that stands for two transfers.
pub(super) fn wide_constant(high: Term, low: Term) -> Term {
    high.concat(low)
}

/// The offset from a base as the packet found it, where another instruction of the packet adds `step` to the base.
pub(super) fn offset_before_step(offset: Term, step: Term) -> Term {
    offset + step
}

/// What `allocframe` adds to the stack pointer: the frame lies below the saved link register and frame pointer.
pub(super) fn frame_step(size: Term) -> Term {
    -(size + 8)
}

/// Whether an access stays inside the frame, and so clear of what `allocframe` stores.
pub(super) fn is_inside_frame(offset: Term, bytes: Term, size: Term) -> Term {
    offset.ult(size) & bytes.ule(size - offset)
}

/// Whether an offset can be encoded with no extender.
pub(super) fn fits(offset: Term, range: Range) -> Term {
    offset.sge(range.min) & offset.sle(range.max) & (offset & (range.step - 1)).is_zero()
}

pub(super) fn word(operand: &Operand) -> Option<Term> {
    number_of(operand).map(|number| number.truncate(32))
}
