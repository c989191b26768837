//! The world in which *after* runs. It matches each access and effect with one that *before* made.

use std::ops::Range;

use passproof_mir::{MemoryFlag, Pointer};
use passproof_semantics::{Access, Effect, EffectKind, FrameAddress, Memories, Program, Site, StackTop, World};
use passproof_smt::Term;
use smallvec::SmallVec;

use super::frame;
use super::gap::{Gap, Separated};
use super::history::Recorded;
use super::names::{self, Generation};
use super::node_check::{Boundary, MOST_MATCHES, NodeCheck};
use super::{safety, twins};
use crate::claims::weakening;
use crate::pair::Pair;
use crate::promises::Separation;
use crate::sides::SideId;
use crate::span::Span;

/// How many recorded accesses are searched for one whose address is only written in another way.
const MOST_SEARCHED: usize = 4096;

pub(super) struct Matcher<'m, 'c, 'a, 'v>(pub &'m mut NodeCheck<'c, 'a, 'v>);

impl World for Matcher<'_, '_, '_, '_> {
    fn load(&mut self, access: Access) -> Term {
        let check = &mut *self.0;
        let span = locate(check, &access);
        safety::require_valid_address(check, &access, span);
        safety::require_true_claims(check, &access, span, false);
        let mut parts = SmallVec::<[Term; 4]>::new();
        let mut done = 0;
        while done < access.bytes {
            let part = load_prefix(check, &access, span.part(done, access.bytes - done));
            done += part.width() / 8;
            parts.push(part);
        }
        Term::from_parts(&parts)
    }

    fn store(&mut self, access: Access, value: Term) {
        let check = &mut *self.0;
        let span = locate(check, &access);
        safety::require_valid_address(check, &access, span);
        safety::require_true_claims(check, &access, span, true);
        if may_be_outgoing(check.context.pair, &access) {
            check.after.stack_stores.push(Access { address: span.address(), ..access });
        }
        let mut done = 0;
        while done < access.bytes && !check.after.has_unmatched_store {
            let rest = access.bytes - done;
            match match_store(check, &access, span.part(done, rest), bytes_of(value, done, rest)) {
                Some(bytes) => done += bytes,
                None if check.context.decider.holds(!access.guard) => return,
                None => check.after.has_unmatched_store = true,
            }
        }
        if done < access.bytes {
            safety::require_within_footprint(check, &access, span, true);
        }
        let NodeCheck { before, after, .. } = check;
        after.stores.push((Access { address: span.address(), ..access }, value));
        while after.first_pending < after.matched_end && before.stores[after.first_pending].pending_bytes == 0 {
            after.first_pending += 1;
        }
        if !after.has_unmatched_store && after.first_pending == after.matched_end {
            after.sync(after.matched_end, before.stores[after.matched_end - 1].memories.clone());
        }
    }

    fn effect(&mut self, effect: Effect) -> u64 {
        match_effect(self.0, &effect)
    }

    /// Only the promises of *before* count.
    fn promise(&mut self, _: Term) {}

    fn undefined_behaviour(&mut self, condition: Term) {
        safety::require_defined_behaviour(self.0, condition);
    }

    fn is_proof(&self) -> bool {
        true
    }

    fn is_promised(&self, condition: Term) -> bool {
        self.0.before.has_promised(condition)
    }

    fn move_stack(&mut self, from: Term, to: Term) {
        let check = &mut *self.0;
        check.after.stack.note(from, to, check.context.pair.before.abi);
        if frame::is_prologue_or_epilogue(check.context.pair, from, to) {
            check.after.stack.forget_rise();
        }
        check.after.stack_pointer = check.after.stack_pointer.map(|_| to);
        let pair = check.context.pair;
        let fault = check.after.stack.fault_beside(&check.before.stack).or_else(|| frame::misalignment(pair, to));
        if let Some(fault) = fault {
            check.require(Term::bit(false), || Gap::new(format!("after has {fault}"), fault));
        }
    }

    fn keeps_private_bytes_apart(&self) -> bool {
        true
    }

    fn touch_private_bytes(&mut self, access: &Access, start: FrameAddress, is_whole: bool) {
        frame::require_wholly_private(self.0, SideId::After, access, is_whole);
        frame::require_true_of_private_bytes(self.0, access, start);
    }

    fn is_stack_in_place(&self, pointer: Term) -> bool {
        self.0.before.stack_pointers.contains(&pointer)
    }

    fn knows_conditions(&self) -> bool {
        self.0.after.taken.is_some() && !self.0.context.product.rewritten.is_empty()
    }

    fn on_this_path(&mut self, site: Site, term: Term) -> Term {
        match self.0.after.taken {
            Some(taken) if self.0.context.product.rewritten.contains(&site) => term.given(taken),
            _ => term,
        }
    }

    fn follows_nesting(&self) -> bool {
        true
    }

    fn compute(&mut self, site: Site, operands: &mut [Term], is_active: Term) {
        twins::match_operands(self.0, site, operands, is_active);
    }

    fn settles_values(&self) -> bool {
        self.0.context.sweep.is_some()
    }

    fn settle(&mut self, value: Term, guard: Term) -> Term {
        let NodeCheck { context, after, .. } = &mut *self.0;
        // Questions about two different memories are dear, and rarely have the answer that a proof needs.
        if after.has_unmatched_store || context.result.has_failed() {
            return value;
        }
        let settled = context.sweep.as_mut().map_or(value, |sweep| sweep.settle(value, guard, context.decider));
        // Two values that took over one `undef` would seem equal.
        if context.pair.relation.selection.is_some() && settled.has_undefined_bits() { value } else { settled }
    }
}

fn bytes_of(value: Term, start: u32, count: u32) -> Term {
    if 8 * count == value.width() { value } else { value.extract(8 * start, 8 * count) }
}

/// Whether no store may pass the effect. The ends of a call sequence hold back only the stores of its arguments, where
/// those can be told from others.
fn sees_memory(pair: &Pair, effect: &Effect) -> bool {
    let tells_arguments = || {
        pair.before.target.architecture.gpu().is_none()
            && pair.before.function.frame.objects.iter().all(|it| it.size.is_some())
    };
    effect.kind.reads_memory() && !(effect.kind == EffectKind::CallFrame && tells_arguments())
}

/// Whether the store may be to the stack by way of the stack pointer, as that of an argument is.
fn may_be_outgoing(pair: &Pair, store: &Access) -> bool {
    let is_near_top = match store.stack_top {
        StackTop::At(top) => (store.address.without_poison() - top).as_constant().is_some(),
        StackTop::Stepping | StackTop::Unknown => true,
    };
    pair.has_call_frames && (is_near_top || pair.is_from_stack_pointer(store.address))
}

/// The bytes that those of the stores touch which may be of arguments, each as often as it is stored to.
fn outgoing_bytes(pair: &Pair, stores: impl Iterator<Item = Access>) -> Vec<(Option<Term>, u128)> {
    let mut bytes = Vec::new();
    for store in stores.filter(|store| may_be_outgoing(pair, store)) {
        let span = Span::of(&store);
        bytes.extend((0..span.bytes).map(|byte| (span.base, span.part(byte, 1).offset)));
    }
    bytes.sort_unstable();
    bytes
}

/// Effects keep their order, so `effect` must be the next recorded one, with the same operands and memory.
fn match_effect(check: &mut NodeCheck, effect: &Effect) -> Generation {
    let pair = check.context.pair;
    let gap = |what: &str| Gap::at_effect(&pair.after, effect, what);
    let shape = |effect: &Effect| (effect.label, effect.kind, effect.values.len());
    let recorded = match check.before.effects.get(check.after.matched_effects) {
        Some(next) if shape(&next.effect) == shape(effect) => next,
        next => {
            let mut gap = gap("has no counterpart at that point");
            if let Some(next) = next {
                gap = gap.blamed_on(&next.effect);
            }
            check.require(!effect.guard, || gap.at_cut_point());
            return names::after_unmatched_effect(check.id, effect.site);
        }
    };
    let (original, stores, memories) = (recorded.effect.clone(), recorded.earlier_stores, recorded.memories.clone());

    frame::require_stack_for_effect(check, effect, recorded.stack_pointer);
    check.require_refinement(Term::bit(true), original.guard, effect.guard, || gap("may happen in other cases"));
    let other_operands = || gap("may get other operands");
    for (&before, &after) in original.values.iter().zip(&effect.values) {
        check.require_refinement(original.guard, before, after, other_operands);
    }
    if let Some(before) = &original.registers {
        if let Some(after) = &effect.registers {
            for &place in &original.arguments {
                check.require_refinement(original.guard, before.get(place), after.get(place), other_operands);
            }
        }
        check.require_still_named(original.guard, &original.arguments, &effect.arguments, before, effect.site);
    }
    if let Some(what) = weakening(pair, original.site, effect.site) {
        check.context.result.fail(|| Gap::unmodelled(what));
    }
    if effect.kind == EffectKind::CallFrame && !sees_memory(pair, effect) {
        let stores = check.before.stores[..stores].iter().map(|store| check.context.history[store.access].access);
        if outgoing_bytes(pair, stores) != outgoing_bytes(pair, check.after.stack_stores.iter().copied()) {
            check.require(Term::bit(false), || gap("is passed by a store of an argument"));
        }
    } else if effect.kind.reads_memory() {
        let boundary = match &original.registers {
            // A call that does not happen leaves the stack below as it is.
            Some(registers) if original.guard.is_true() => Boundary::Call(registers),
            _ => Boundary::Plain,
        };
        check.require_same_memory(stores, memories, boundary, || gap("may see other memory"));
    }

    let generation = names::after_effect(check.id, check.after.matched_effects);
    if effect.kind == EffectKind::Call {
        check.after.register_generation = generation;
    }
    if effect.kind.writes_memory() {
        check.after.sync(stores, Memories::fresh(generation));
        check.after.clobbers += 1;
    }
    check.after.matched_effects += 1;
    generation
}

/// The bytes of `access`, written from the base of a recorded access if the addresses can be shown equal.
fn locate(check: &mut NodeCheck, access: &Access) -> Span {
    let span = Span::of(access);
    if !check.context.decider.uses_solver || !check.accesses_at(span).is_empty() {
        return span;
    }
    let context = &mut *check.context;
    let address = span.address();
    let signature = context.decider.signature(address);
    let in_node = context.history.since(check.first_access).iter();
    let unmatched = in_node.filter(|recorded| !recorded.is_matched && recorded.span.space == span.space);
    // Those that hold the address at one and the same offset in every sample.
    let mut candidates = Vec::new();
    for recorded in unmatched.take(MOST_SEARCHED) {
        let theirs = context.decider.signature(recorded.span.address());
        let offset = signature[0].wrapping_sub(theirs[0]);
        if offset < recorded.span.bytes.into()
            && signature.iter().zip(theirs).all(|(own, theirs)| own.wrapping_sub(theirs) == offset)
        {
            candidates.push((recorded.span.part(offset as u32, span.bytes), *recorded));
        } else if is_selected_from(context.pair, access, &recorded.access) {
            candidates.push((recorded.span.part(0, span.bytes), *recorded));
        }
    }
    for (candidate, recorded) in candidates.into_iter().take(2) {
        // *Before* has undefined behaviour if it gets to an access whose address is poison.
        let is_reached = Term::bit(recorded.earlier_clobbers <= check.after.clobbers) & recorded.access.guard;
        let is_excused = is_reached & recorded.access.address_poison;
        if context.decider.implies(access.guard & !is_excused, candidate.address().equals(address)) {
            return candidate;
        }
    }
    span
}

/// Whether the two name one place of the IR. Their addresses may still differ in a sample that breaks a flag.
fn is_selected_from(pair: &Pair, access: &Access, original: &Access) -> bool {
    let place = |program: &Program, access: &Access| {
        access.operands(program).next().map(|operand| (operand.pointer, operand.offset + i64::from(access.offset)))
    };
    !original.address_poison.is_false() && place(&pair.after, access) == place(&pair.before, original)
}

/// The value of the first bytes of `span`: as many as one recorded load gives, or else all.
fn load_prefix(check: &mut NodeCheck, access: &Access, span: Span) -> Term {
    if let Some(value) = match_load(check, access, span) {
        return value;
    }
    if let Some(value) = match_invariant_load(check, access, span) {
        return value;
    }
    safety::require_within_footprint(check, access, span, false);
    check.after.memories().load(&Access { address: span.address(), bytes: span.bytes, ..*access })
}

/// The first bytes of `span`, as a recorded load of this node read them from the same stores.
fn match_load(check: &mut NodeCheck, access: &Access, span: Span) -> Option<Term> {
    let pair = check.context.pair;
    let result_of =
        |program: &Program, load: &Access| program.ops[load.site].instruction.defs().next().map(|def| def.register);
    let result = result_of(&pair.after, access);
    let mut candidates = check.accesses_at(span);
    candidates.retain(|(_, recorded)| {
        let is_comparable = recorded.earlier_clobbers == check.after.clobbers && !check.after.has_unmatched_store;
        !recorded.is_store && (recorded.is_invariant || is_comparable)
    });
    // The load that it stands for most likely has the same result, or else is the first that is left.
    candidates.sort_by_key(|(id, load)| {
        let has_same_result = result_of(&pair.before, &load.access) == result;
        (load.is_matched, !has_same_result, if load.is_matched { usize::MAX - id.index() } else { id.index() })
    });
    for (id, load) in candidates.into_iter().take(MOST_MATCHES) {
        let Some(start) = load.span.position_of(&span) else { continue };
        let piece = span.part(0, span.bytes.min(load.span.bytes - start));
        let stores =
            check.after.first_pending.min(load.earlier_stores)..check.after.matched_end.max(load.earlier_stores);
        if check.context.decider.implies(access.guard, load.access.guard) && commutes(check, &load, piece, stores) {
            if start + piece.bytes == load.span.bytes {
                check.context.history[id].is_matched = true;
            }
            return Some(bytes_of(load.value, start, piece.bytes));
        }
    }
    None
}

/// The first bytes of `span`, as an invariant load of another node read them.
fn match_invariant_load(check: &mut NodeCheck, access: &Access, span: Span) -> Option<Term> {
    let context = &*check.context;
    if context.history.is_stored_to(span) {
        return None;
    }
    let is_safe_anywhere = |recorded: &Recorded| {
        context.pair.all_operands(&recorded.access, |operand| {
            operand.is(MemoryFlag::Dereferenceable) || matches!(operand.pointer, Pointer::Table(_))
        })
    };
    let elsewhere = context.previous_history.holding(span).map(|(_, recorded)| *recorded);
    let mut candidates = check.dominating_accesses_at(span);
    candidates.extend(elsewhere.filter(is_safe_anywhere).take(MOST_MATCHES));
    for load in candidates {
        if load.is_invariant && check.context.decider.implies(access.guard, load.access.guard) {
            let start = load.span.position_of(&span)?;
            return Some(bytes_of(load.value, start, span.bytes.min(load.span.bytes - start)));
        }
    }
    None
}

/// Matches the first bytes of `span` with the next recorded store there, and says how many.
fn match_store(check: &mut NodeCheck, access: &Access, span: Span, value: Term) -> Option<u32> {
    let NodeCheck { before, after, .. } = &*check;
    // No store may move up past an effect that reads memory.
    let next_reader =
        before.effects[after.matched_effects..].iter().find(|next| sees_memory(check.context.pair, &next.effect));
    let open = after.first_pending..next_reader.map_or(before.stores.len(), |reader| reader.earlier_stores);
    let pending_bytes = |store: &Recorded| {
        before.stores[store.earlier_stores].pending_bytes >> store.span.position_of(&span).unwrap_or(0)
    };
    let (id, store) = check.accesses_at(span).into_iter().rev().find(|(_, recorded)| {
        recorded.is_store
            && open.contains(&recorded.earlier_stores)
            && pending_bytes(recorded) & 1 == 1
            && !(recorded.access.guard & access.guard).is_false()
    })?;
    let start = store.span.position_of(&span)?;
    let bytes = span.bytes.min(pending_bytes(&store).trailing_ones());

    let is_divided = bytes < store.span.bytes && check.context.pair.relation.selection.is_some();
    let stored = if is_divided { Term::made_divisible(&[store.value])[0] } else { store.value };
    let decider = &mut check.context.decider;
    let is_same = decider.implies(access.guard, store.access.guard)
        && decider.implies(store.access.guard, access.guard)
        && decider.refines(access.guard, bytes_of(stored, start, bytes), bytes_of(value, 0, bytes))
        && commutes(check, &store, span.part(0, bytes), open.start..store.earlier_stores);
    if !is_same {
        return None;
    }
    check.before.stores[store.earlier_stores].pending_bytes &= !(((1 << bytes) - 1) << start);
    check.context.history[id].is_matched = true;
    check.after.matched_end = check.after.matched_end.max(store.earlier_stores + 1);
    Some(bytes)
}

/// Whether `piece` of `moved` overlaps none of the recorded `stores` that it has changed places with: the earlier ones
/// that *after* has yet to make, and the later ones that it has made.
fn commutes(check: &mut NodeCheck, moved: &Recorded, piece: Span, stores: Range<usize>) -> bool {
    let mut assumed = SmallVec::<[Separated; 2]>::new();
    for index in stores {
        let store = check.context.history[check.before.stores[index].access];
        let pending = if index < check.after.synced { 0 } else { check.before.stores[index].pending_bytes };
        let crossed = if index < moved.earlier_stores { pending } else { !pending };
        let mut crossed_bytes = (0..store.span.bytes).filter(|byte| crossed >> byte & 1 == 1);
        if crossed_bytes.all(|byte| piece.overlaps(&store.span.part(byte, 1)) == Some(false)) {
            continue;
        }
        if is_copied_elsewhere(check.context.pair, moved, piece, &store, crossed) {
            continue;
        }
        let both_happen = moved.access.guard & store.access.guard;
        match check.separation(&store, moved) {
            Some(Separation::Promised) => {}
            _ if both_happen.is_false() => {}
            Some(Separation::Assumed(reason)) => assumed.push((store.access.site, moved.access.site, reason)),
            None if check.context.decider.are_apart(both_happen, &piece, &store.span) => {}
            None => {
                let sites = [store.access.site, moved.access.site];
                let [one, other] = sites.map(|site| check.context.pair.before.ops[site].instruction);
                log::trace!("these may overlap:\n  {one}\n  {other}");
                check.context.result.crossed.insert(sites);
                return false;
            }
        }
    }
    check.context.result.assumptions.extend(assumed);
    true
}

/// Whether one `G_MEMCPY` loads `piece` and stores the `crossed` bytes, at other offsets. Its two blocks are the same
/// or lie apart.
fn is_copied_elsewhere(pair: &Pair, load: &Recorded, piece: Span, store: &Recorded, crossed: u32) -> bool {
    let is_one_copy = (load.access.site, load.visit) == (store.access.site, store.visit)
        && pair.before.ops[load.access.site].opcode().starts_with("G_MEMCPY");
    let Some(start) = load.span.position_of(&piece).filter(|_| is_one_copy && !load.is_store) else { return false };
    let loaded = load.access.offset + start..load.access.offset + start + piece.bytes;
    (0..store.span.bytes).all(|byte| crossed >> byte & 1 == 0 || !loaded.contains(&(store.access.offset + byte)))
}
