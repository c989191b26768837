//! On a GPU, what does not matter of the lanes that are switched off.

use passproof_smt::Term;

use super::product::Node;
use super::state::State;
use crate::sides::{Programs, SideId};

/// Fills in [`State::idle`], if `state` has left `node` by a branch that is taken with no lane active. Unless it
/// `meets_others`, with which it may share the mask, that becomes a plain zero.
pub(super) fn note_idle_registers(programs: Programs, node: &Node, meets_others: bool, state: &mut State) {
    for side in SideId::BOTH {
        let program = programs[side];
        let (Some(view), Some(gpu)) = (program.view(), program.target.architecture.gpu()) else { return };
        let Some(last) = node.routes[side].blocks.last() else { continue };
        let dwords: Vec<Term> =
            gpu.mask(program.target).places().iter().map(|&it| state.registers[side].get(it)).collect();
        let is_empty = Term::from_parts(&dwords).without_poison().is_zero();
        if state.path.iter().take(2).any(|branch| is_empty.given(branch).is_true()) {
            state.idle[side] = view.idle_after(last.index());
            for (&place, dword) in gpu.mask(program.target).places().iter().zip(dwords).filter(|_| !meets_others) {
                state.registers[side].set(place, Term::zero(place.bits()).poisoned_if(dword.poison()));
            }
        }
    }
}
