//! On a GPU, what *before* leaves undefined in the lanes that are switched off.

use super::state::State;
use crate::sides::Programs;

/// Such a value may be taken to be anything. This takes what *after* has there, for a register that is equal in the
/// active lanes, so that the two are still equal once the lanes have joined.
pub(super) fn instantiate(programs: Programs, state: &mut State) {
    let (Some(old), Some(new)) = (programs.before.view(), programs.after.view()) else { return };
    let (before, after) = (&state.registers.before, &state.registers.after);
    let mut instances = Vec::new();
    for (register, kept) in old.waiting(before).filter(|(_, kept)| before.get(kept.whole()).is_wholly_undefined()) {
        let active = before.get(register.whole()).without_poison();
        let same = new.waiting(after).filter(|(theirs, _)| after.get(theirs.whole()).without_poison() == active);
        // The latest bank is the one that is emptied next.
        if let Some((_, theirs)) = same.last()
            && old.waiting(before).filter(|&(other, _)| other == register).last() == Some((register, kept))
        {
            instances.push((kept.whole(), after.get(theirs.whole()).without_poison()));
        }
    }
    for (place, value) in instances {
        state.registers.before.set(place, value);
    }
}
