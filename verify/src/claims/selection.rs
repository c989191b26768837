//! What selection must get right that the values of one thread do not show.

use passproof_mir::{MemoryFlag, Ordering, Register};
use passproof_semantics::{Op, Program, Trait};
use rustc_hash::FxHashSet;

use super::tally;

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

/// What rules out a proof of selection, and is no evidence against the pass.
pub(super) fn doubt(before: &Program, after: &Program) -> Option<&'static str> {
    let generic = after.target.architecture.generic().filter(|_| after.is_in_selection())?;
    if after.ops.iter().any(|op| generic.assumes_uniformity(op, after)) {
        return Some("a scalar register for a value that may differ between lanes");
    }
    if after.function.has_types() && repeats_hidden_undef(before, after) {
        return Some("a new use of undefined bits that have passed a PHI or memory");
    }
    let flagged_phis = |program: &Program| -> Vec<_> {
        let phis = program.ops.iter().filter(|op| op.instruction.is_phi() && !op.instruction.flags.is_empty());
        phis.map(|op| (op.register(0), op.instruction.flags)).collect()
    };
    let old = flagged_phis(before);
    flagged_phis(after).iter().any(|phi| !old.contains(phi)).then_some("a new flag on a PHI")
}

/// A proof takes such bits to be the same at each use, so *after* may not use them more often than *before* does.
fn repeats_hidden_undef(before: &Program, after: &Program) -> bool {
    let undefined = derived(after, |op| op.instruction.is_generic() && makes_undef(op));
    let reads_undefined = |op: &Op| op.instruction.uses().any(|used| undefined.contains(&used.register));
    let is_stored =
        before.latitude.may_reload && after.ops.iter().any(|op| op.is(Trait::Stores) && reads_undefined(op));
    let hidden =
        derived(after, |op| (op.instruction.is_phi() && reads_undefined(op)) || (is_stored && op.is(Trait::Loads)));
    let [old, new] =
        [before, after].map(|side| tally(side.ops.iter().flat_map(Op::uses).map(|(used, _)| used.register)));
    hidden.iter().any(|register| new.get(register) > Some(old.get(register).unwrap_or(&1).max(&1)))
}

fn makes_undef(op: &Op) -> bool {
    let bits_in_memory = || op.instruction.memory.first().and_then(|operand| operand.size).map(|bytes| 8 * bytes);
    match op.opcode() {
        "G_IMPLICIT_DEF" | "G_ANYEXT" | "G_CTLZ_ZERO_UNDEF" | "G_CTTZ_ZERO_UNDEF" => true,
        "G_SHUFFLE_VECTOR" => op.instruction.to_string().contains("undef"),
        "G_LOAD" | "G_INDEXED_LOAD" => bits_in_memory() < op.type_of(0).map(|own| own.bits().into()),
        _ => false,
    }
}

/// The virtual registers that the sources define, and all that are computed from those with no freeze.
fn derived(program: &Program, is_source: impl Fn(&Op) -> bool) -> FxHashSet<Register> {
    let mut found = FxHashSet::default();
    loop {
        let count = found.len();
        for op in program.ops.iter().filter(|op| op.opcode() != "G_FREEZE") {
            if is_source(op) || op.instruction.uses().any(|used| found.contains(&used.register)) {
                found.extend(op.instruction.defs().map(|def| def.register).filter(|it| it.as_virtual().is_some()));
            }
        }
        if found.len() == count {
            return found;
        }
    }
}
