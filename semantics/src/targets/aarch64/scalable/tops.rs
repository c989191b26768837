//! A write to `$d0` or `$q0` clears the rest of `$z0`.

use passproof_mir::{Register, RegisterFlag};
use passproof_smt::Term;

use super::{is_numbered, names_registers};
use crate::targets::aarch64::registers::{View, top_of};
use crate::{Machine, Op, Program, Trait};

/// Does that for the instruction that has just run. In a function with no use for Z registers, nothing could tell.
pub fn clear_tops(m: &mut Machine) {
    let op = m.op();
    if !m.program().has_scalable_vectors(has_scalable_vectors) || !emits_code(op) {
        return;
    }
    let results = op.instruction.defs().filter(|def| op.is_assembly() || !def.is(RegisterFlag::Implicit));
    let members = results.filter_map(|def| def.register.as_physical()).flat_map(|name| name.as_str().split('_'));
    for (_, number) in members.filter_map(View::parse).filter(|(view, _)| !view.is_general()) {
        let top = top_of(number).whole();
        // A copy may yet be coalesced away.
        let is_certain = op.opcode() != "COPY" && !op.is_assembly();
        m.write(&top.into(), if is_certain { Term::zero(128) } else { Term::undefined(top.undefined_symbol(), 128) });
    }
}

fn has_scalable_vectors(program: &Program) -> bool {
    let mut saved = program.abi.callee_saved.iter().flat_map(|register| register.places());
    names_registers(program.function) || saved.any(|place| is_numbered(&place.slot.name(), 'z'))
}

fn emits_code(op: &Op) -> bool {
    let is_from_own_register = || op.overlap(0_usize, 1_usize) && matches!(op.register(0), Some(Register::Physical(_)));
    let is_idle_copy = op.opcode() == "COPY" && is_from_own_register();
    !op.is(Trait::Meta) && !is_idle_copy && !matches!(op.opcode(), "KILL" | "IMPLICIT_DEF")
}
