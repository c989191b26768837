//! What selection must get right that the values of one thread do not show.

use passproof_mir::ir::IrModule;
use passproof_mir::{MemoryFlag, Operand, Ordering, SymbolKind, SymbolOperand};
use passproof_semantics::{Op, Program};

/// On a CPU the opcode gives an access its ordering, and the model goes by the memory operand.
pub(crate) fn selects_atomic(before: &Program, after: &Program) -> Option<&'static str> {
    let count = |program: &Program| {
        let is_ordered = |op: &&Op| {
            let is_update = op.instruction.memory.iter().any(|it| it.is(MemoryFlag::Load) && it.is(MemoryFlag::Store));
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

/// Generic MIR names a thread-local or imported global like any other.
pub(crate) fn selects_indirect_global(
    before: &Program,
    after: &Program,
    ir: Option<&IrModule>,
) -> Option<&'static str> {
    let is_indirect = |operand: &Operand| match operand {
        Operand::Symbol(SymbolOperand { kind: SymbolKind::Global(name), .. }) => {
            ir.and_then(|ir| ir.global(name)).is_some_and(|global| global.is_indirect)
        }
        _ => false,
    };
    let names = |program: &Program, is_generic: bool| {
        let mut code = program.function.instructions().filter(|it| (it.opcode == "G_GLOBAL_VALUE") == is_generic);
        code.any(|it| it.operands.iter().any(is_indirect))
    };
    (before.is_in_selection() && names(before, true) && names(after, false))
        .then_some("the selection of a thread-local or imported global")
}

/// What rules out a proof of selection, and is no evidence against the pass.
pub(super) fn doubt(before: &Program, after: &Program) -> Option<&'static str> {
    let generic = after.target.architecture.generic().filter(|_| after.is_in_selection())?;
    if after.ops.iter().any(|op| generic.assumes_uniformity(op, after)) {
        return Some("a scalar register for a value that may differ between lanes");
    }
    let flagged_phis = |program: &Program| -> Vec<_> {
        let phis = program.ops.iter().filter(|op| op.instruction.is_phi() && !op.instruction.flags.is_empty());
        phis.map(|op| (op.register(0), op.instruction.flags)).collect()
    };
    let old = flagged_phis(before);
    flagged_phis(after).iter().any(|phi| !old.contains(phi)).then_some("a new flag on a PHI")
}
