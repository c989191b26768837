//! What an access of *after* must keep to, whatever its value: it may fault only where *before* does, and its memory
//! operands must be true.

use passproof_semantics::Access;
use passproof_smt::Term;
use smallvec::SmallVec;

use super::frame;
use super::gap::Gap;
use super::history::Recorded;
use super::names;
use super::node_check::{MOST_PROMISING, NodeCheck, adds_no_poison};
use crate::claims::{Inherited, Source, are_inherited};
use crate::promises::{Alignment, as_described, is_in_stack_object};
use crate::span::Span;

/// The address is poison only where one of *before* is, and has the alignment that the instruction needs.
pub(super) fn require_valid_address(check: &mut NodeCheck, access: &Access, span: Span) {
    let address = access.address_with_poison();
    if !address.poison().is_false() {
        let in_node = check.accesses_at(span).into_iter().map(|(_, recorded)| recorded);
        let originals = in_node.chain(check.dominating_accesses_at(span));
        let is_allowed =
            Term::any(originals.map(|original| adds_no_poison(original.access.address_with_poison(), address)));
        require_of(check, access, is_allowed, "may have a poison address");
    }
    if access.alignment > 1 {
        require_alignment(check, access, Alignment { at: span, ..Alignment::needed_by(access) });
    }
}

/// *After* has undefined behaviour only where *before* does, by the time of its next effect.
pub(super) fn require_defined_behaviour(check: &mut NodeCheck, condition: Term) {
    let by_now =
        check.before.undefined_behaviour.iter().filter(|&&(_, effects)| effects <= check.after.matched_effects);
    let excuses: Vec<Term> = by_now.map(|&(excuse, _)| excuse).collect();
    if !excuses.contains(&condition) {
        let gap = || Gap::new("after may have undefined behaviour where before has none", "new undefined behaviour");
        check.require(condition.implies(Term::any(excuses)), gap);
    }
}

/// What the access's memory operands say is true, and the stack pointer has not left it unprotected.
pub(super) fn require_true_claims(check: &mut NodeCheck, access: &Access, span: Span, is_store: bool) {
    if check.context.result.has_failed() {
        return;
    }
    let pair = check.context.pair;
    let sources = sources(check, access, span);
    let same_bytes = sources.iter().filter(|source| source.span.overlaps(&span) == Some(true));
    let has_called = check.after.register_generation != names::AT_ENTRY;
    let is_safe = if pair.relation.frame.is_layout() {
        // The earliest that *after* has yet to make.
        let pending = check.accesses_at(span).into_iter().filter(|(_, it)| !it.is_matched && it.is_store == is_store);
        frame::is_allocated(check, access, pending.map(|(_, recorded)| recorded.access).next_back())
    } else {
        pair.is_as_safe_from_signals(access, same_bytes.map(|source| source.access), has_called)
    };
    if !is_safe {
        require_of(check, access, Term::bit(false), "may touch the stack below the stack pointer");
        return;
    }
    // The pipeliner moves the offsets of memory operands from one trip to another, which is not followed.
    if pair.after.ops[access.site].instruction.memory.is_empty() || check.context.product.is_bounded {
        return;
    }
    match are_inherited(pair, access, span, is_store, &sources) {
        Inherited::Wholly => {}
        Inherited::No => require_of(check, access, Term::bit(false), "has a memory operand that may be false"),
        Inherited::ButForAlignment => {
            let described = as_described(&pair.after, &Access { address: span.address(), alignment: 1, ..*access });
            let claimed = Alignment::needed_by(&described);
            let is_stated = |source: &Source| pair.alignment_of(&source.access).gives(&claimed);
            if claimed.bytes > 1 && !sources.iter().any(is_stated) {
                require_alignment(check, access, claimed);
            }
        }
    }
}

/// The latest accesses of *before* to the bytes of the whole transfer that `span` is a part of.
fn sources(check: &NodeCheck, access: &Access, span: Span) -> SmallVec<[Source; 4]> {
    let reach = access.total_bytes - access.bytes;
    let around = Span { bytes: span.bytes + 2 * reach, ..span.back(reach) };
    let mut near = check.context.history.overlapping(around);
    // What another path promises counts only for an access that has been moved off it.
    if near.iter().any(|recorded| check.is_dominated_by(recorded) && recorded.span.overlaps(&span) == Some(true)) {
        near.retain(|recorded| check.is_dominated_by(recorded));
    } else {
        near.extend(check.context.previous_history.overlapping(around));
    }
    let mut sources: SmallVec<[Source; 4]> =
        near.into_iter().map(|&Recorded { access, span, is_store, .. }| Source { access, span, is_store }).collect();
    sources.extend(widened_loads(check).filter(|source| source.span.overlaps(&span) == Some(true)));
    sources
}

/// The latest loads of the node that selection may widen, each as if it were that wide.
fn widened_loads<'c>(check: &'c NodeCheck) -> impl Iterator<Item = Source> + 'c {
    let pair = check.context.pair;
    let latest = check.accesses().iter().rev().take(if pair.relation.selection.is_some() { MOST_PROMISING } else { 0 });
    latest
        .filter(|recorded| !recorded.is_store && recorded.register_generation == check.after.register_generation)
        .filter_map(|recorded| {
            let access = pair.widened(&recorded.access)?;
            Some(Source { access, span: Span::of(&access), is_store: false })
        })
}

/// An access with no match touches only bytes that *before* touches. A store needs bytes that *before* stores to, since
/// others may be read-only or another thread's. After a call, what *before* touched earlier may have been freed.
pub(super) fn require_within_footprint(check: &mut NodeCheck, access: &Access, span: Span, is_store: bool) {
    let pair = check.context.pair;
    let is_stored_meanwhile = |byte: u32| {
        let is_such =
            |it: &Recorded| it.is_store && it.earlier_clobbers == check.after.clobbers && it.access.guard.is_true();
        check.accesses_at(span.part(byte, 1)).iter().any(|(_, recorded)| is_such(recorded))
    };
    if is_store && pair.has_lifetimes && !(0..span.bytes).all(is_stored_meanwhile) {
        require_of(check, access, Term::bit(false), "may store to a stack object outside its lifetime");
        return;
    }
    if pair.is_in_allocated_stack(access) {
        return;
    }
    let generation = check.after.register_generation;
    let permits = |recorded: &Recorded| {
        let outlasts_calls = || {
            recorded.is_invariant || pair.is_private(&recorded.access) || pair.is_in_allocated_stack(&recorded.access)
        };
        (recorded.is_store || !is_store) && (recorded.register_generation == generation || outlasts_calls())
    };
    for byte in (0..span.bytes).map(|byte| span.part(byte, 1)) {
        // After a gap the round goes on only to weaken invariants, and these terms are large.
        if check.context.result.has_failed() {
            return;
        }
        let dominating = check.dominating_accesses_at(byte).into_iter().filter(permits);
        let widened = widened_loads(check).filter(|load| !is_store && load.span.position_of(&byte).is_some());
        let guards = dominating.map(|recorded| recorded.access.guard).chain(widened.map(|load| load.access.guard));
        let is_plainly_touched = Term::any(guards);
        if check.context.decider.implies(access.guard, is_plainly_touched)
            || is_in_stack_object(&pair.before, &byte).is_true()
        {
            continue;
        }
        check.context.result.may_have_hoisted |= !is_store;
        let latest = check.accesses().iter().rev().take(MOST_PROMISING).filter(|recorded| permits(recorded));
        let is_touched = Term::any(latest.map(|recorded| recorded.access.guard & recorded.span.holds_start_of(&byte)));
        require_of(check, access, is_touched, "may touch memory that was not touched");
    }
}

fn require_alignment(check: &mut NodeCheck, access: &Access, needed: Alignment) {
    let dominating = check.dominating_accesses_at(needed.at);
    let needs_it_too = |recorded: &Recorded| {
        Alignment::needed_by(&recorded.access).gives(&needed) && recorded.access.guard == access.guard
    };
    if dominating.iter().any(needs_it_too) {
        return;
    }
    let same_base = check.accesses().iter().filter(|recorded| recorded.span.base == needed.at.base);
    let mut promised: SmallVec<[Alignment; 8]> =
        dominating.iter().chain(same_base).map(|recorded| check.context.pair.alignment_of(&recorded.access)).collect();
    promised.extend(check.context.pair.alignments_known_to_selection());
    // Promises that no state keeps together would prove anything.
    let can_hold =
        |promise: &&Alignment| !promised.iter().any(|other| other.guard == promise.guard && other.contradicts(promise));
    let sufficient = promised.iter().filter(|promise| promise.gives(&needed)).take(2);
    let guards: SmallVec<[Term; 2]> = sufficient.filter(can_hold).map(|promise| promise.guard).collect();
    if !guards.into_iter().any(|guard| check.context.decider.implies(access.guard, guard)) {
        require_of(check, access, needed.condition(), "may need an alignment that was not promised");
    }
}

/// Requires `goal` wherever the access happens.
fn require_of(check: &mut NodeCheck, access: &Access, goal: Term, otherwise: &str) {
    let pair = check.context.pair;
    // If-conversion may have taken a predicated access from a block that follows.
    let is_predicated = !access.guard.is_true() && pair.before.target.architecture.gpu().is_none();
    let gap = || Gap { is_at_cut_point: is_predicated, ..Gap::at(&pair.after, access.site, otherwise) };
    check.require(access.guard.implies(goal), gap);
}
