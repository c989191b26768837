//! Selection gives a PHI's value another register, often of another width, and computes it in another way. A meet and
//! an invariant compare terms only by identity, so on each edge *after* takes the terms of *before* that it refines.

use passproof_semantics::{Place, Registers};
use passproof_smt::Term;

use super::context::Context;
use super::pieces::Pieces;
use super::product::NodeId;
use super::state::{State, sorted};
use crate::sides::SideId;

/// How many terms of *before* the solver is asked about, for one piece of *after*.
const MOST_CANDIDATES: usize = 2;
const LATEST_BRANCHES: usize = 2;

pub(super) fn unify(context: &mut Context, next: NodeId, state: &mut State) {
    if context.pair.relation.selection.is_none() || !context.product.is_join(next) || !context.decider.uses_solver {
        return;
    }
    let pieces = Pieces::at(context, context.product[next].start);
    let places_of = |side: SideId, registers: &Registers| -> Vec<Place> {
        let slots = sorted(registers.slots().filter(|slot| slot.virtual_register().is_some()));
        slots.into_iter().flat_map(|slot| pieces.of(side, slot)).collect()
    };
    let before = &state.registers.before;
    let known: Vec<Term> = places_of(SideId::Before, before).into_iter().map(|place| before.get(place)).collect();
    context.decider.path = state.path.clone();
    let after = &mut state.registers.after;
    for place in places_of(SideId::After, after) {
        let value = after.get(place);
        if let Some(original) = original_of(value.without_poison(), &known, context) {
            // The poison is that of the whole slot, and stays.
            after.set(place, original.poisoned_if(value.poison()));
        } else if let Some(original) = masked_original_of(value, &known, context) {
            after.set(place, original);
        }
        // With the poison of *before* too, which takes in its own, the two are one term.
        let value = after.get(place);
        let is_twin = |term: &&Term| term.without_poison() == value.without_poison() && term.has_poison_of(value);
        if let Some(&twin) =
            known.iter().find(is_twin).filter(|_| !value.poison().is_false() && !known.contains(&value))
        {
            after.set(place, twin);
        }
    }
}

/// `None` too if *before* has this very term.
fn original_of(value: Term, known: &[Term], context: &mut Context) -> Option<Term> {
    if value.is_wholly_undefined() || known.iter().any(|term| term.without_poison() == value) {
        return None;
    }
    let decider = &mut *context.decider;
    // A selection may have become a branch, on whose edges it is one of its operands.
    let branches: Vec<Term> = decider.path.iter().take(LATEST_BRANCHES).collect();
    let is_chosen = |term: &Term| {
        term.width() == value.width() && branches.iter().fold(*term, |it, &taken| it.given(taken)) == value
    };
    let chosen = known.iter().map(|term| term.without_poison()).find(is_chosen);
    if let Some(chosen) = chosen.filter(|&chosen| decider.refines(Term::bit(true), chosen, value)) {
        return Some(chosen);
    }
    let signature = decider.signature(value);
    let is_like = |term: &&Term| {
        term.width() == value.width() && !term.is_wholly_undefined() && decider.signature(**term) == signature
    };
    let candidates: Vec<Term> = known.iter().filter(is_like).take(MOST_CANDIDATES).copied().collect();
    let equal = candidates.into_iter().find(|term| decider.refines(Term::bit(true), term.without_poison(), value))?;
    Some(equal.without_poison())
}

/// A term of *before* that clears some bits of `value`, and is poison unless they were clear, as `zeroext` makes one.
fn masked_original_of(value: Term, known: &[Term], context: &mut Context) -> Option<Term> {
    if value.is_wholly_undefined() || known.iter().any(|term| term.without_poison() == value.without_poison()) {
        return None;
    }
    let is_like = |term: &&Term| {
        term.width() == value.width()
            && term.width() > 8
            && !term.poison().is_false()
            && term.without_poison().truncate(1) == value.without_poison().truncate(1)
    };
    let mut candidates = known.iter().filter(is_like).take(MOST_CANDIDATES).copied();
    candidates.find(|&term| context.decider.refines(Term::bit(true), term, value))
}
