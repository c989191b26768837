//! On a GPU, what does not matter of the lanes that are switched off.

use passproof_semantics::Slot;
use passproof_smt::Term;
use rustc_hash::FxHashMap;

use super::product::Node;
use super::state::State;
use crate::sides::{Programs, SideId};

/// Fills in [`State::idle`], if `state` has left `node` by a branch that is taken with no lane active.
pub(super) fn note_idle_registers(programs: Programs, node: &Node, state: &mut State) {
    for side in SideId::BOTH {
        let program = programs[side];
        let (Some(view), Some(gpu)) = (program.view(), program.target.architecture.gpu()) else { return };
        let Some(last) = node.routes[side].blocks.last() else { continue };
        let dwords: Vec<Term> =
            gpu.mask(program.target).places().iter().map(|&it| state.registers[side].get(it)).collect();
        let is_empty = Term::from_parts(&dwords).without_poison().is_zero();
        if state.path.iter().take(2).any(|branch| is_empty.given(branch).is_true()) {
            state.idle[side] = view.idle_after(last.index());
        }
    }
}

/// What *before* leaves undefined in a lane that waits may be taken to be anything. This takes what *after* has there,
/// for a register that is equal in the active lanes, so that the two are still equal once the lanes have joined.
pub(super) fn instantiate(programs: Programs, state: &mut State) {
    let (Some(old), Some(new)) = (programs.before.view(), programs.after.view()) else { return };
    let (before, after) = (&state.registers.before, &state.registers.after);
    // The latest bank is the one that is emptied next, so later entries replace earlier ones.
    let own: FxHashMap<Slot, Slot> = old.waiting(before).collect();
    let theirs: FxHashMap<Term, Slot> =
        new.waiting(after).map(|(register, kept)| (after.get(register.whole()).without_poison(), kept)).collect();
    let mut instances = Vec::new();
    for (register, kept) in own.into_iter().filter(|(_, kept)| before.get(kept.whole()).is_wholly_undefined()) {
        if let Some(same) = theirs.get(&before.get(register.whole()).without_poison()) {
            instances.push((kept.whole(), after.get(same.whole()).without_poison()));
        }
    }
    for (place, value) in instances {
        state.registers.before.set(place, value);
    }
}
