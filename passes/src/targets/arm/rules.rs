//! The guards and the arithmetic of the rewrites, over 32-bit terms, so that they can be proved for all operands.

use passproof_semantics::targets::arm::{Encoding, Indexing, Shape, Transfer};
use passproof_semantics::{FieldKind, Row, Term};

pub(super) fn number(value: i64) -> Term {
    Term::signed(value, 32)
}

/// What an instruction is to do, in bytes from the value that its base has on the way in.
#[derive(Clone, Copy)]
pub(super) struct Goal {
    pub lowest: Term,
    /// The size of all its registers together.
    pub total: Term,
    /// What it adds to the base, which is zero without writeback.
    pub step: Term,
}

/// Whether an access of `bytes` at `low` ends where one at `high` begins.
pub(super) fn are_neighbours(low: Term, bytes: Term, high: Term) -> Term {
    high.equals(low + bytes)
}

/// The goal of an access at `offset` together with a `step` of its base, which comes first or last.
pub(super) fn with_step(offset: Term, total: Term, step: Term, step_is_first: bool) -> Goal {
    Goal { lowest: if step_is_first { step + offset } else { offset }, total, step }
}

/// Whether `transfer` can meet the goal, and the `offset` operand with which it does.
pub(super) fn meets(transfer: Transfer, goal: Goal) -> (Term, Term) {
    let stays = transfer.indexing == Indexing::Offset;
    if let Shape::List(order) = transfer.shape {
        let (lowest, step) = order.span(goal.total);
        return (goal.lowest.equals(lowest) & goal.step.equals(if stays { number(0) } else { step }), number(0));
    }
    let (bytes, agrees) = match transfer.indexing {
        Indexing::Offset => (goal.lowest, goal.step.is_zero()),
        Indexing::Pre => (goal.step, goal.lowest.equals(goal.step)),
        Indexing::Post => (goal.step, goal.lowest.is_zero()),
    };
    let reaches = transfer.offset.reach().map_or(Term::bit(false), |reach| {
        bytes.sge(reach.min) & bytes.sle(reach.max) & (bytes & (reach.step - 1)).is_zero()
    });
    (agrees & reaches, transfer.offset.encode(bytes))
}

/// Whether an addition or subtraction of this row, whose immediate counts `unit` bytes, can state `bytes`, and how.
pub(super) fn step_field(row: &Row, bytes: Term, unit: i64) -> (Term, Term) {
    let field = bytes >> i64::from(unit.ilog2());
    let fits = match row.position("imm").map(|position| row.fields[position].kind) {
        Some(FieldKind::Immediate(range)) => field.ule(range.max),
        _ => is_modified_immediate(row, field),
    };
    (fits & (bytes & (unit - 1)).is_zero(), field)
}

/// Whether the value is a byte that the row's encoding can rotate or repeat.
pub(super) fn is_modified_immediate(row: &Row, value: Term) -> Term {
    let within = |mask: u32| (value & !i64::from(mask)).is_zero();
    if row.get() == Some(&Encoding::Arm) {
        return Term::any((0..16).map(|half| within(0xff_u32.rotate_left(2 * half))));
    }
    let halves_agree = value.truncate(16).equals(value.extract(16, 16));
    let is_repeated = within(0x00ff_00ff) | within(0xff00_ff00) | value.truncate(8).equals(value.extract(8, 8));
    Term::any((0..=24).map(|shift| within(0xff << shift))) | (halves_agree & is_repeated)
}
