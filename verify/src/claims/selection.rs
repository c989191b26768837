//! What selection must get right that the values of one thread do not show.

use passproof_mir::Ordering;
use passproof_semantics::{Op, Program};

/// On a CPU the opcode gives an access its ordering, and the model goes by the memory operand.
pub(crate) fn selects_atomic(before: &Program, after: &Program) -> Option<&'static str> {
    let count = |program: &Program| {
        let is_ordered = |op: &&Op| {
            let is_update = op
                .instruction
                .memory
                .iter()
                .any(|it| it.is(passproof_mir::MemoryFlag::Load) && it.is(passproof_mir::MemoryFlag::Store));
            op.instruction
                .memory
                .iter()
                .any(|it| it.ordering > if is_update { Ordering::NotAtomic } else { Ordering::Monotonic })
        };
        program.ops.iter().filter(|op| op.instruction.is_generic()).filter(is_ordered).count()
    };
    let is_on_cpu = before.is_in_selection() && before.target.architecture.gpu().is_none();
    (is_on_cpu && count(after) < count(before)).then_some("the selection of an atomic access")
}

/// Whether a scalar register of a GPU now takes a value that may differ from lane to lane.
pub(super) fn assumes_uniformity(before: &Program, after: &Program) -> bool {
    let Some(generic) = after.target.architecture.generic().filter(|_| after.is_in_selection()) else { return false };
    let count = |program: &Program| program.ops.iter().filter(|op| generic.assumes_uniformity(op, program)).count();
    count(after) > count(before)
}
