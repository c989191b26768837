//! The guards and the arithmetic of the rewrites, over 64-bit terms, so that they can be proved for all operands.

use passproof_mir::Operand;
use passproof_semantics::Term;
use passproof_semantics::targets::aarch64::{Addressing, Transfer};

use crate::Context;

/// What a rule yields, and when it applies.
#[derive(Clone, Copy)]
pub(super) struct Guarded {
    pub guard: Term,
    pub value: Term,
}

impl Guarded {
    fn and(self, guard: Term) -> Self {
        Self { guard: self.guard & guard, ..self }
    }

    pub fn get(self, context: &Context) -> Option<Term> {
        context.holds(self.guard).then_some(self.value)
    }

    pub fn operand(self, context: &Context) -> Option<Operand> {
        self.get(context).map(|value| context.operand(value))
    }
}

fn number(value: i64) -> Term {
    Term::signed(value, 64)
}

/// The immediate with which `transfer` reaches `offset` bytes from its base.
pub(super) fn immediate(transfer: Transfer, offset: Term) -> Guarded {
    let (unit, range) = (transfer.unit(), transfer.range());
    let value = offset.ashr(i64::from(unit.ilog2()));
    Guarded { guard: (offset & (unit - 1)).is_zero() & value.sge(range.min) & value.sle(range.max), value }
}

/// The immediate of `merged`, which stands for accesses of half its size at `low` and `high`.
pub(super) fn merged(merged: Transfer, low: Term, high: Term) -> Guarded {
    immediate(merged, low).and(high.equals(low + i64::from(merged.bytes() / 2)))
}

/// The immediate of the pre-indexed `pair`, from that of its first half and the second's offset from the new base.
pub(super) fn pre_indexed_pair(pair: Transfer, step: Term, second: Term) -> Guarded {
    merged(pair, step, step + second)
}

/// The immediate of `indexed`, which stands for an access at `offset` and an update of its base by `step`.
pub(super) fn folded_update(indexed: Transfer, offset: Term, step: Term, update_is_first: bool) -> Guarded {
    let from_old_base = if update_is_first { offset + step } else { offset };
    let reached = if indexed.addressing == Addressing::PreIndex { step } else { number(0) };
    immediate(indexed, step).and(from_old_base.equals(reached))
}

/// The position, in the stored register, of the bits that a load reads. Each access is an offset and a size.
pub(super) fn forwarded_bits(store: (Term, u32), load: (Term, u32), big_endian: bool) -> Guarded {
    let (skipped, room) = (load.0 - store.0, i64::from(store.1) - i64::from(load.1));
    let bytes = if big_endian { number(room) - skipped } else { skipped };
    Guarded { guard: skipped.sge(0) & skipped.sle(room), value: bytes << 3 }
}

/// The immediates of an `ADD` with `LSL #12` and of `load`, which together reach `offset`.
pub(super) fn far_offset(load: Transfer, offset: Term) -> [Guarded; 2] {
    let low = immediate(load, offset & 0xfff).and(offset.ult(1 << 24));
    [Guarded { value: offset >> 12, ..low }, low]
}
