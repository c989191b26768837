//! Tells the accesses to the function's own frame from those through the caller's pointers.

use passproof_semantics::Access;
use passproof_smt::{Evaluator, Symbol, Term, Valuation, inputs_of};

use super::path::ExecutedAccess;
use crate::pair::Pair;

/// Whether the address is computed from where the function's own frame lies. No pointer that the caller has is.
pub(super) fn is_in_own_frame(pair: &Pair, access: &Access) -> bool {
    let bits = access.address.width();
    let top = pair.stack_on_entry().filter(|top| top.width() == bits);
    let is_argument =
        top.and_then(|top| (access.address - top).as_constant()).is_some_and(|offset| offset >> (bits - 1) == 0);
    let address = access.address.without_poison();
    !is_argument && frame_roots(pair, bits).iter().any(|&root| address.depends_outside_memory_on(root))
}

fn frame_roots(pair: &Pair, bits: u32) -> Vec<Symbol> {
    let top = pair.stack_on_entry().filter(|top| top.width() == bits);
    let roots: Vec<Term> = top.into_iter().chain([pair.before.frame.base(bits)]).collect();
    inputs_of(&roots).into_iter().map(|(root, _)| root).collect()
}

/// A pointer into the frame that has been spilled and reloaded shows only in a state: it moves with the frame.
pub(super) fn mark_own_frame(pair: &Pair, state: &Valuation, accesses: &mut [ExecutedAccess]) {
    const SHIFT: u128 = 1 << 20;
    for executed in accesses.iter_mut() {
        executed.is_in_own_frame = is_in_own_frame(pair, &executed.access);
    }
    let Some(bits) = accesses
        .iter()
        .find(|executed| executed.is_in_own_frame && executed.is_store)
        .map(|it| it.access.address.width())
    else {
        return;
    };
    let (roots, mut moved) = (frame_roots(pair, bits), state.clone());
    moved.variables.extend(roots.iter().map(|&root| (root, state.variable(root, 128).wrapping_add(SHIFT))));
    let (mut here, mut there) = (Evaluator::new(state), Evaluator::new(&moved));
    for executed in accesses.iter_mut().filter(|executed| !executed.is_in_own_frame) {
        let address = executed.access.address;
        executed.is_in_own_frame = there.eval(address).bits.wrapping_sub(here.eval(address).bits) == SHIFT
            && !roots.iter().any(|&root| address.depends_outside_memory_on(root));
    }
}
