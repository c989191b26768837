//! The world of *after*, which matches what it does with what *before* did.

use passproof_mir::{MemoryFlag, Pointer};
use passproof_semantics::{Access, Effect, EffectKind, Memories, Site, World};
use passproof_smt::Term;
use smallvec::SmallVec;

use super::history::Seen;
use super::session::{Cut, MOST_PROMISING, Session, adds_no_poison};
use super::state::unique;
use super::{Gap, Separated};
use crate::claims::{Inherited, Source, are_inherited, weakening};
use crate::promises::{Alignment, Separation, as_described, is_in_stack_object};
use crate::span::Span;

/// How many of the leader's accesses to one address are tried.
const MOST_MATCHES: usize = 8;
/// How many of the leader's accesses are searched for one whose address is only written in another way.
const MOST_SEARCHED: usize = 4096;
/// Above the index of any effect of the leader's.
const UNMATCHED_EFFECT: usize = 1 << 23;

pub(super) struct Follower<'f, 's, 'a, 'v>(pub &'f mut Session<'s, 'a, 'v>);

fn bytes_of(value: Term, start: u32, count: u32) -> Term {
    if 8 * count == value.width() { value } else { value.extract(8 * start, 8 * count) }
}

impl World for Follower<'_, '_, '_, '_> {
    fn load(&mut self, access: Access) -> Term {
        let span = self.locate(&access);
        self.require_claims(&access, span, false);
        let mut parts: SmallVec<[Term; 4]> = SmallVec::new();
        let mut done = 0;
        while done < access.bytes {
            let rest = span.part(done, access.bytes - done);
            let part =
                self.matching_load(&access, rest).or_else(|| self.invariant_load(&access, rest)).unwrap_or_else(|| {
                    self.require_footprint(&access, rest, false);
                    self.0.follower.memories().load(&Access { address: rest.address(), bytes: rest.bytes, ..access })
                });
            done += part.width() / 8;
            parts.push(part);
        }
        Term::from_parts(&parts)
    }

    fn store(&mut self, access: Access, value: Term) {
        let span = self.locate(&access);
        self.require_claims(&access, span, true);
        let mut done = 0;
        while done < access.bytes && !self.0.follower.has_strayed {
            let rest = access.bytes - done;
            match self.matching_store(&access, span.part(done, rest), bytes_of(value, done, rest)) {
                Some(bytes) => done += bytes,
                None if self.0.shared.judge.holds(!access.guard) => return,
                None => self.0.follower.has_strayed = true,
            }
        }
        if done < access.bytes {
            self.require_footprint(&access, span, true);
        }
        let Session { follower, stores, .. } = &mut *self.0;
        follower.stores.push((Access { address: span.address(), ..access }, value));
        while follower.first_pending < follower.high_water && stores[follower.first_pending].pending == 0 {
            follower.first_pending += 1;
        }
        if !follower.has_strayed && follower.first_pending == follower.high_water {
            follower.agree(follower.high_water, stores[follower.high_water - 1].memories.clone());
        }
    }

    fn effect(&mut self, effect: Effect) -> u64 {
        let (index, session) = (self.0.follower.effects, &mut *self.0);
        let pair = session.shared.pair;
        let is_alike = |leading: &Effect| {
            (leading.label, leading.kind, leading.values.len()) == (effect.label, effect.kind, effect.values.len())
        };
        let Some(happened) = session.effects.get(index).filter(|happened| is_alike(&happened.effect)) else {
            let unmodelled = session
                .effects
                .get(index)
                .map(|happened| &happened.effect)
                .filter(|leading| !leading.kind.is_modelled());
            let gap = Gap::at_effect(&pair.after, &effect, "has no counterpart at that point").blamed_on(unmodelled);
            session.require(!effect.guard, || gap.at_cut());
            return unique(session.node, UNMATCHED_EFFECT + effect.site);
        };
        let (leading, stores, memories) = (happened.effect.clone(), happened.stores_before, happened.memories.clone());
        let gap = |what: &str| Gap::at_effect(&pair.after, &effect, what);
        session.require_refinement(Term::bit(true), leading.guard, effect.guard, || gap("may happen in other cases"));
        let snapshots = leading.registers.as_ref().zip(effect.registers.as_ref());
        let arguments = snapshots
            .into_iter()
            .flat_map(|(before, after)| leading.arguments.iter().map(|&place| (before.get(place), after.get(place))));
        for (before, after) in leading.values.iter().copied().zip(effect.values.iter().copied()).chain(arguments) {
            session.require_refinement(leading.guard, before, after, || gap("may get other operands"));
        }
        if let Some(registers) = &leading.registers {
            session.require_named(leading.guard, &leading.arguments, &effect.arguments, registers, effect.site);
        }
        if let Some(what) = weakening(pair, leading.site, effect.site) {
            session.shared.record.fail(|| Gap::unmodelled(what));
        }
        if effect.kind.reads_memory() {
            // A call that does not happen leaves the stack below as it is.
            let at_call = leading.registers.as_ref().filter(|_| leading.guard.is_true());
            session.compare_memories(stores, memories, at_call.map_or(Cut::Plain, Cut::Call), || {
                gap("may see other memory")
            });
        }
        let occurrence = unique(session.node, index + 1);
        if effect.kind == EffectKind::Call {
            session.follower.epoch = occurrence;
        }
        if effect.kind.writes_memory() {
            session.follower.agree(stores, Memories::fresh(occurrence));
            session.follower.era += 1;
        }
        session.follower.effects += 1;
        occurrence
    }

    fn promise(&mut self, _: Term) {}

    fn is_promised(&self, condition: Term) -> bool {
        self.0.has_promised(condition)
    }

    fn move_stack(&mut self, from: Term, to: Term) {
        let session = &mut *self.0;
        session.follower.stack.note(from, to, session.shared.pair.before.abi);
        if let Some(fault) = session.follower.stack.fault_beside(&session.stack) {
            session.require(Term::bit(false), || Gap::new(format!("after has {fault}"), fault));
        }
    }

    fn follows_nesting(&self) -> bool {
        true
    }

    fn settles_values(&self) -> bool {
        self.0.shared.sweep.is_some()
    }

    fn settle(&mut self, value: Term, guard: Term) -> Term {
        // Questions about two different memories are dear, and rarely have the answer that a proof needs.
        if self.0.follower.has_strayed {
            return value;
        }
        let shared = &mut *self.0.shared;
        shared
            .sweep
            .as_mut()
            .filter(|_| shared.record.gap.is_none())
            .map_or(value, |sweep| sweep.settle(value, guard, shared.judge))
    }
}

impl Follower<'_, '_, '_, '_> {
    /// The access's bytes, from a base of the leader's if one is equal. Checks its alignment on the way.
    fn locate(&mut self, access: &Access) -> Span {
        let mut span = Span::of(access);
        if self.0.shared.judge.uses_solver && self.here(span).is_empty() {
            span = self.rebased(span, access.guard).unwrap_or(span);
        }
        if !access.address.poison().is_false() {
            let is_allowed = Term::any(
                self.here(span)
                    .iter()
                    .map(|(_, seen)| seen)
                    .chain(&self.so_far(span))
                    .map(|seen| adds_no_poison(seen.access.address, access.address)),
            );
            self.require_of(access, is_allowed, "may have a poison address");
        }
        if access.alignment > 1 {
            self.require_alignment(access, Alignment { at: span, ..Alignment::needed_by(access) });
        }
        span
    }

    fn rebased(&mut self, span: Span, guard: Term) -> Option<Span> {
        let shared = &mut *self.0.shared;
        let (address, judge) = (span.address(), &mut shared.judge);
        let signature = judge.signature(address);
        let unmatched =
            shared.history.all[self.0.first..].iter().filter(|seen| !seen.is_matched && seen.span.space == span.space);
        let mut alike = Vec::new();
        for seen in unmatched.take(MOST_SEARCHED) {
            let theirs = judge.signature(seen.span.address());
            let distance = signature[0].wrapping_sub(theirs[0]);
            if distance < seen.span.bytes.into()
                && signature.iter().zip(theirs).all(|(mine, theirs)| mine.wrapping_sub(theirs) == distance)
            {
                alike.push(seen.span.part(distance as u32, span.bytes));
            }
        }
        alike.into_iter().take(2).find(|other| judge.implies(guard, other.address().equals(address)))
    }

    /// This node's accesses that hold the first byte of `span`, latest first.
    fn here(&self, span: Span) -> SmallVec<[(usize, Seen); 2]> {
        let holding = self.0.shared.history.holding(span).take_while(|(index, _)| *index >= self.0.first);
        holding.map(|(index, seen)| (index, *seen)).collect()
    }

    /// The latest accesses that hold the first byte of `span`, of those that every run to this node makes.
    fn so_far(&self, span: Span) -> SmallVec<[Seen; 2]> {
        let shared = &*self.0.shared;
        let holding = shared.history.holding(span).map(|(_, seen)| *seen);
        holding.filter(|seen| shared.graph.dominates(seen.node, self.0.node)).take(MOST_MATCHES).collect()
    }

    /// The first bytes of `span`, as a load of the leader's read them from the same stores.
    fn matching_load(&mut self, access: &Access, span: Span) -> Option<Term> {
        let pair = self.0.shared.pair;
        let result = pair.after.ops[access.site].instruction.defs().next().map(|def| def.register);
        let mut candidates = self.here(span);
        candidates.retain(|(_, seen)| {
            !seen.is_store && (seen.is_invariant || (seen.era == self.0.follower.era && !self.0.follower.has_strayed))
        });
        // The load that it stands for most likely has the same result, or else is the first that is left.
        candidates.sort_by_key(|&(index, seen)| {
            let is_same = pair.before.ops[seen.access.site].instruction.defs().next().map(|def| def.register) == result;
            (seen.is_matched, !is_same, if seen.is_matched { usize::MAX - index } else { index })
        });
        candidates.into_iter().take(MOST_MATCHES).find_map(|(index, seen)| {
            let start = seen.span.position_of(&span)?;
            let piece = span.part(0, span.bytes.min(seen.span.bytes - start));
            let progress = &self.0.follower;
            let crossed = progress.first_pending.min(seen.stores_before)..progress.high_water.max(seen.stores_before);
            let is_same =
                self.0.shared.judge.implies(access.guard, seen.access.guard) && self.passes(&seen, piece, crossed);
            self.0.shared.history.all[index].is_matched |= is_same && start + piece.bytes == seen.span.bytes;
            is_same.then(|| bytes_of(seen.value, start, piece.bytes))
        })
    }

    /// The first bytes of `span`, as an invariant load of another node read them.
    fn invariant_load(&mut self, access: &Access, span: Span) -> Option<Term> {
        let shared = &*self.0.shared;
        if shared.history.is_stored_to(span) {
            return None;
        }
        let is_safe_anywhere = |seen: &Seen| {
            shared.pair.all_operands(&seen.access, |operand| {
                operand.is(MemoryFlag::Dereferenceable) || matches!(operand.pointer, Pointer::Table(_))
            })
        };
        let elsewhere =
            shared.earlier_history.holding(span).map(|(_, seen)| *seen).filter(is_safe_anywhere).take(MOST_MATCHES);
        let candidates: Vec<Seen> =
            self.so_far(span).into_iter().chain(elsewhere).filter(|seen| seen.is_invariant).collect();
        let seen = candidates.into_iter().find(|seen| self.0.shared.judge.implies(access.guard, seen.access.guard))?;
        let start = seen.span.position_of(&span)?;
        Some(bytes_of(seen.value, start, span.bytes.min(seen.span.bytes - start)))
    }

    /// Matches the first bytes of `span` with the leader's next store there, and says how many.
    fn matching_store(&mut self, access: &Access, span: Span, value: Term) -> Option<u32> {
        let session = &*self.0;
        let next_reader =
            session.effects[session.follower.effects..].iter().find(|happened| happened.effect.kind.reads_memory());
        let open =
            session.follower.first_pending..next_reader.map_or(session.stores.len(), |happened| happened.stores_before);
        let pending =
            |seen: &Seen| session.stores[seen.stores_before].pending >> seen.span.position_of(&span).unwrap_or(0);
        let mut candidates = self.here(span).into_iter().rev().map(|(_, seen)| seen);
        let is_open = |seen: &Seen| seen.is_store && open.contains(&seen.stores_before) && pending(seen) & 1 == 1;
        let seen = candidates.find(|seen| is_open(seen) && !(seen.access.guard & access.guard).is_false())?;
        let (start, bytes) = (seen.span.position_of(&span)?, span.bytes.min(pending(&seen).trailing_ones()));
        let judge = &mut self.0.shared.judge;
        let is_same = judge.implies(access.guard, seen.access.guard)
            && judge.implies(seen.access.guard, access.guard)
            && judge.refines(access.guard, bytes_of(seen.value, start, bytes), bytes_of(value, 0, bytes))
            && self.passes(&seen, span.part(0, bytes), open.start..seen.stores_before);
        is_same.then(|| {
            self.0.stores[seen.stores_before].pending &= !(((1 << bytes) - 1) << start);
            self.0.shared.history.all[self.0.stores[seen.stores_before].seen].is_matched = true;
            self.0.follower.high_water = self.0.follower.high_water.max(seen.stores_before + 1);
            bytes
        })
    }

    /// Whether `piece` of `seen` overlaps none of the `stores` that it has changed places with: the leader's
    /// earlier ones that the follower has yet to make, and its later ones that the follower has made.
    fn passes(&mut self, seen: &Seen, piece: Span, stores: std::ops::Range<usize>) -> bool {
        let mut assumed: SmallVec<[Separated; 2]> = SmallVec::new();
        for index in stores {
            let store = self.0.shared.history.all[self.0.stores[index].seen];
            let pending = if index < self.0.follower.agreed { 0 } else { self.0.stores[index].pending };
            let crossed = if index < seen.stores_before { pending } else { !pending };
            let mut bytes =
                (0..store.span.bytes).filter(|byte| crossed >> byte & 1 == 1).map(|byte| store.span.part(byte, 1));
            if bytes.all(|byte| piece.overlaps(&byte) == Some(false)) {
                continue;
            }
            let both = seen.access.guard & store.access.guard;
            match self.0.separation(&store, seen) {
                Some(Separation::Promised) => {}
                _ if both.is_false() => {}
                Some(Separation::Assumed(reason)) => assumed.push((store.access.site, seen.access.site, reason)),
                None if self.0.shared.judge.are_apart(both, &piece, &store.span) => {}
                None => {
                    let [one, other] =
                        [store, *seen].map(|each| self.0.shared.pair.before.ops[each.access.site].instruction);
                    log::trace!("these may overlap:\n  {one}\n  {other}");
                    self.0.shared.record.crossed.insert([store.access.site, seen.access.site]);
                    return false;
                }
            }
        }
        self.0.shared.record.assumptions.extend(assumed);
        true
    }

    /// What the access's memory operands say is true, and the stack pointer has not left it unprotected.
    fn require_claims(&mut self, access: &Access, span: Span, is_store: bool) {
        let shared = &*self.0.shared;
        let pair = shared.pair;
        if shared.record.gap.is_some() {
            return;
        }
        let sources = self.sources(access, span);
        let same_bytes = sources.iter().filter(|source| source.span.overlaps(&span) == Some(true));
        let has_called = self.0.follower.epoch != 0;
        if !pair.is_as_sheltered(access, same_bytes.map(|source| source.access), has_called) {
            return self.require_of(access, Term::bit(false), "may touch the stack below the stack pointer");
        }
        if pair.after.ops[access.site].instruction.memory.is_empty() {
            return;
        }
        match are_inherited(pair, access, span, is_store, &sources) {
            Inherited::Wholly => {}
            Inherited::No => self.require_of(access, Term::bit(false), "has a memory operand that may be false"),
            Inherited::ButForAlignment => {
                let claimed = as_described(&pair.after, &Access { address: span.address(), alignment: 1, ..*access });
                let claimed = Alignment::needed_by(&claimed);
                let is_stated = |source: &Source| pair.alignment_of(&source.access).gives(&claimed);
                if claimed.bytes > 1 && !sources.iter().any(is_stated) {
                    self.require_alignment(access, claimed);
                }
            }
        }
    }

    /// The leader's latest accesses to the bytes of the whole transfer that `span` is a part of.
    fn sources(&self, access: &Access, span: Span) -> SmallVec<[Source; 4]> {
        let reach = access.total_bytes - access.bytes;
        let around = Span { bytes: span.bytes + 2 * reach, ..span.back(reach) };
        let shared = &*self.0.shared;
        let mut near = shared.history.overlapping(around);
        // What another path promises counts only for an access that has been moved off it.
        let is_on_path = |seen: &&Seen| shared.graph.dominates(seen.node, self.0.node);
        if near.iter().any(|seen| is_on_path(seen) && seen.span.overlaps(&span) == Some(true)) {
            near.retain(|seen| is_on_path(&&**seen));
        } else {
            near.extend(shared.earlier_history.overlapping(around));
        }
        near.iter().map(|seen| Source { access: seen.access, span: seen.span, is_store: seen.is_store }).collect()
    }

    /// A store needs bytes that *before* stores to, since others may be read-only or another thread's. After a call,
    /// what *before* touched earlier may have been freed.
    fn require_footprint(&mut self, access: &Access, span: Span, is_store: bool) {
        let (pair, epoch) = (self.0.shared.pair, self.0.follower.epoch);
        let counts = |seen: &Seen| {
            let lasts =
                || seen.is_invariant || pair.is_private(&seen.access) || pair.is_in_allocated_stack(&seen.access);
            (seen.is_store || !is_store) && (seen.epoch == epoch || lasts())
        };
        if is_store && pair.has_lifetimes {
            return self.require_of(access, Term::bit(false), "may store to a stack object outside its lifetime");
        }
        if pair.is_in_allocated_stack(access) {
            return;
        }
        for byte in (0..span.bytes).map(|byte| span.part(byte, 1)) {
            // After a gap the walk goes on only to weaken invariants, and these terms are large.
            if self.0.shared.record.gap.is_some() {
                return;
            }
            let guards = self.so_far(byte).into_iter().filter(counts).map(|seen| seen.access.guard);
            if self.0.shared.judge.implies(access.guard, Term::any(guards))
                || is_in_stack_object(&pair.before, &byte).is_true()
            {
                continue;
            }
            self.0.shared.record.may_have_hoisted |= !is_store;
            let latest = self.0.shared.history.all[self.0.first..].iter().rev().take(MOST_PROMISING);
            let latest = latest.filter(|seen| counts(seen));
            let is_touched = Term::any(latest.map(|seen| seen.access.guard & seen.span.holds_start_of(&byte)));
            self.require_of(access, is_touched, "may touch memory that was not touched");
        }
    }

    fn require_alignment(&mut self, access: &Access, needed: Alignment) {
        let is_needed_before =
            |seen: &Seen| Alignment::needed_by(&seen.access).gives(&needed) && seen.access.guard == access.guard;
        if self.so_far(needed.at).iter().any(is_needed_before) {
            return;
        }
        let shared = &*self.0.shared;
        let in_node =
            shared.history.all[self.0.first..].iter().filter(|seen| seen.span.base == needed.at.base).copied();
        let promised: SmallVec<[Alignment; 8]> = self
            .so_far(needed.at)
            .into_iter()
            .chain(in_node)
            .map(|seen| shared.pair.alignment_of(&seen.access))
            .collect();
        // Promises that no state keeps together would prove anything.
        let can_hold = |promise: &&Alignment| {
            !promised.iter().any(|other| other.guard == promise.guard && other.contradicts(promise))
        };
        let giving = promised.iter().filter(|promise| promise.gives(&needed)).take(2);
        let guards: SmallVec<[Term; 2]> = giving.filter(can_hold).map(|promise| promise.guard).collect();
        if !guards.into_iter().any(|guard| self.0.shared.judge.implies(access.guard, guard)) {
            self.require_of(access, needed.condition(), "may need an alignment that was not promised");
        }
    }

    fn require_of(&mut self, access: &Access, goal: Term, otherwise: &str) {
        let (pair, site): (_, Site) = (self.0.shared.pair, access.site);
        self.0.require(access.guard.implies(goal), || Gap::at(&pair.after, site, otherwise));
    }
}
