//! The two paths end alike, and leave the same values in the registers and the memory that can be seen.

use std::collections::BTreeSet;

use passproof_semantics::{Memories, Registers, Stop, Trait};
use passproof_smt::Term;
use rustc_hash::FxHashSet;

use super::{Checklist, Steps, Subject};
use crate::blocks::{BlockIndex, FlowGraph};
use crate::observer::Aim;
use crate::refute::explain::returned_place;
use crate::refute::own_frame::is_in_own_frame;
use crate::refute::path::ExecutedAccess;
use crate::sides::{SideId, Sides};
use crate::span::Span;

/// The most stores whose bytes are compared at one point.
const MOST_STORES: usize = 256;

impl Checklist<'_> {
    fn may_fall_through(&self, block: BlockIndex) -> bool {
        let after = &self.pair.after;
        let last = after.ops_in(block).iter().rfind(|op| !op.is(Trait::Meta));
        let is_inferred = after[block].source.successors.is_none();
        is_inferred && block.index() + 1 < after.blocks.len() && last.is_some_and(|op| op.is(Trait::Barrier))
    }

    pub(super) fn ending(&mut self) {
        let (always, Sides { before, after }) = (Term::bit(true), self.paths.as_ref().map(|path| &path.execution));
        let last_blocks = Sides::new(before.block, after.block).map(BlockIndex::new);
        let ends = self.paths.as_ref().map(|path| path.trace.steps.len());
        let returned = match (&before.stop, &after.stop) {
            (Stop::Returned(one), Stop::Returned(other)) if one.is_alike(other) => {
                let values = one.values.iter().zip(&other.values).rev().enumerate();
                for (index, (&old, &new)) in values {
                    let place = returned_place(&self.pair.before, one.site, index);
                    if !place.is_some_and(|place| self.pair.may_be_idle(place.slot)) {
                        self.compare(Subject::Exit(index), always, old, new);
                    }
                }
                Some(one)
            }
            (Stop::Ended, Stop::Ended) => None,
            // No run gets past a trap, so a pass may put anything there.
            (Stop::Ended, _) if !self.pair.is_fragment(last_blocks.before, None) => return,
            // llc infers no edge after a conditional return, though the hardware goes on to the next block.
            (_, Stop::Ended) if self.may_fall_through(last_blocks.after) => return,
            // The same jump may be a return in one form and a tail call in another.
            (Stop::Returned(one), Stop::Returned(other)) => {
                if let (Some(&one), Some(&other)) = (one.values.first(), other.values.first()) {
                    self.compare(Subject::Exit(usize::MAX), always, one, other);
                }
                return;
            }
            _ => return self.forbid(Subject::Ending, always),
        };
        let physical = self.pair.observed(
            Aim::Finding,
            last_blocks.before,
            returned,
            Sides::new(&before.registers, &after.registers),
        );
        let entered: BTreeSet<BlockIndex> = self.paths.before.blocks().collect();
        let unused = entered.into_iter().flat_map(|block| &self.pair.observer.unused[block]);
        let unused = unused.copied().filter(|place| !self.pair.may_be_idle(place.slot));
        for place in physical.into_iter().chain(unused) {
            let [one, other] = [before, after].map(|execution| execution.definitions.get(place, &execution.registers));
            self.compare(Subject::Register(place, ends), always, one, other);
        }
        self.memory(self.paths.as_ref().map(|path| &path.trace.memories), ends, returned.map(|_| &before.registers));
    }

    pub(super) fn memory(&mut self, memories: Sides<&Memories>, steps: Steps, returned: Option<&Registers>) {
        if memories.before == memories.after {
            return;
        }
        let (pair, accesses) = (self.pair, self.accesses);
        let stores = |side: SideId| {
            accesses[side]
                .iter()
                .rev()
                .filter(move |executed| executed.is_store && executed.step < steps[side])
                .take(MOST_STORES)
        };
        // A callee or another thread cannot see a spill slot.
        let private: FxHashSet<Span> = stores(SideId::Before)
            .filter(|executed| pair.is_private(&executed.access))
            .map(|executed| Span::of(&executed.access))
            .collect();
        let is_at_end = steps.before == self.paths.before.trace.steps.len();
        let mut done = FxHashSet::default();
        let stored: Vec<_> = stores(SideId::Before).chain(stores(SideId::After)).collect();
        for &ExecutedAccess { access, .. } in stored.into_iter().rev() {
            let span = Span::of(&access);
            let is_private = !is_at_end && private.iter().any(|slot| slot.overlaps(&span) == Some(true));
            if done.insert((span, access.guard)) && !is_private {
                let is_dead = |byte: u32| {
                    returned.map_or(Term::bit(false), |registers| {
                        pair.is_in_dead_frame(access.space, access.address + i64::from(byte), registers)
                    })
                };
                let is_private = pair.is_private_to_a_side(access.space, access.address);
                let mut when = access.guard & !(is_dead(0) | is_dead(access.bytes - 1) | is_private);
                // Nor can they see stack that only *after* uses.
                if !is_at_end && is_in_own_frame(pair, &access) {
                    let shared =
                        accesses.before.iter().map(|executed| !Span::of(&executed.access).is_apart_from(&span));
                    when = when & (!pair.lies_in_allocated_stack(&access) | Term::any(shared));
                }
                self.compare(
                    Subject::Memory(access, steps),
                    when,
                    memories.before.load(&access),
                    memories.after.load(&access),
                );
            }
        }
    }
}
