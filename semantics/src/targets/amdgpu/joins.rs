//! `SI_ELSE` and `SI_END_CF`, which LLVM lowers so that they enable their lanes from the start of their block.

use passproof_mir::Property;
use passproof_smt::Term;

use super::registers::Bank;
use super::wave::{exec, get_mask, overlaps_exec, set_exec, writes_exec};
use crate::{Machine, Op, Program, Site, Trait};

fn is_join(op: &Op) -> bool {
    op.row.is_some() && matches!(op.opcode(), "SI_ELSE" | "SI_END_CF")
}

fn depends_on_lanes(program: &Program, op: &Op) -> bool {
    let mut banks = op.registers().filter_map(|(operand, _)| Bank::of_register(operand.register, program));
    let is_vector = banks.any(Bank::is_per_lane) || op.uses().any(|(_, storage)| overlaps_exec(storage));
    is_vector && op.opcode() != "PHI" && !is_join(op) && !op.is(Trait::Meta)
}

/// The joins of a block whose lanes take part in code ahead of them.
pub(super) fn early<'p>(program: &'p Program, block: usize) -> impl Iterator<Item = Site> + 'p {
    let sites = program.blocks[block].sites.clone();
    let start = sites.start;
    sites.filter(move |&site| is_join(&program.ops[site])).filter(move |&site| {
        let (join, ahead): (&Op, &[Op]) = (&program.ops[site], &program.ops[start..site]);
        // A PHI becomes a copy, behind which an `SI_END_CF` stays. That for an `SI_ELSE` is made in the predecessors.
        let sets_mask = |op: &Op| {
            op.defs().any(|(_, written)| join.storage("mask").is_some_and(|mask| mask.overlaps(written)))
                && (op.opcode() != "PHI" || join.opcode() == "SI_END_CF")
        };
        ahead.iter().any(|op| depends_on_lanes(program, op)) && !ahead.iter().any(sets_mask)
    })
}

/// Enables the lanes of the early joins, and leaves an `SI_ELSE` the mask that the block was entered with.
pub(super) fn enter(m: &mut Machine, block: usize) {
    let program = m.program();
    for site in early(program, block) {
        m.focus(site);
        let is_else = m.op().opcode() == "SI_ELSE";
        let conflicts = |op: &Op| writes_exec(op, program) && (is_else || op.opcode() != "SI_END_CF");
        if program.ops[program.blocks[block].sites.start..site].iter().any(conflicts) {
            m.unsupported("both vector code and a write to exec ahead of it");
        }
        let (entered, waiting): (Term, Term) = (exec(m), get_mask(m, "mask"));
        m.on_entry = Some(entered);
        set_exec(m, entered | waiting);
    }
}

/// A PHI takes the input of the edge that the wave took, and the copies that replace it heed each lane's own way.
/// This is left for the pairs that [`super::lowering`] cannot restate.
pub(super) fn blind_spot(before: &Program, after: &Program) -> Option<&'static str> {
    let is_ssa = |program: &Program| program.function.implies(Property::Ssa);
    (before.ops.iter().any(is_join) && is_ssa(before) && !is_ssa(after))
        .then_some("leaving SSA form in divergent control flow")
}
