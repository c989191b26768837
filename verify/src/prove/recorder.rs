//! The world in which *before* runs. It records each access and effect, and requires nothing.

use passproof_semantics::{Access, Effect, EffectKind, FrameAddress, Memories, Site, World};
use passproof_smt::Term;

use super::frame;
use super::history::{AccessId, Recorded};
use super::names;
use super::node_check::{NodeCheck, RecordedEffect, RecordedStore};
use super::twins;
use crate::sides::SideId;
use crate::span::Span;

pub(super) struct Recorder<'r, 'c, 'a, 'v>(pub &'r mut NodeCheck<'c, 'a, 'v>);

impl Recorder<'_, '_, '_, '_> {
    fn record(&mut self, access: Access, span: Span, value: Term, is_store: bool, is_invariant: bool) -> AccessId {
        let NodeCheck { context, id, before, .. } = &mut *self.0;
        context.history.push(Recorded {
            access,
            span,
            value,
            node: *id,
            visit: before.visit,
            is_store,
            is_invariant,
            is_matched: false,
            earlier_stores: before.stores.len(),
            earlier_clobbers: before.clobbers,
            register_generation: before.register_generation,
        })
    }
}

impl World for Recorder<'_, '_, '_, '_> {
    fn load(&mut self, access: Access) -> Term {
        let NodeCheck { context, before, .. } = &*self.0;
        let span = Span::of(&access);
        let is_invariant = context.pair.is_invariant(&access) && !context.history.is_stored_to(span);
        let value =
            if is_invariant { Memories::fresh(names::UNCHANGING).load(&access) } else { before.memories.load(&access) };
        self.record(access, span, value, false, is_invariant);
        value
    }

    fn store(&mut self, access: Access, value: Term) {
        self.0.before.memories.store(&access, value);
        let id = self.record(access, Span::of(&access), value, true, false);
        let before = &mut self.0.before;
        let pending_bytes = (1 << access.bytes) - 1;
        before.stores.push(RecordedStore { access: id, pending_bytes, memories: before.memories.clone() });
    }

    fn effect(&mut self, effect: Effect) -> u64 {
        let before = &mut self.0.before;
        let generation = names::after_effect(self.0.id, before.effects.len());
        let memories = before.memories.clone();
        if effect.kind.writes_memory() {
            before.memories = Memories::fresh(generation);
            before.clobbers += 1;
        }
        if effect.kind == EffectKind::Call {
            before.register_generation = generation;
        }
        let stack_pointer = before.stack_pointers.last().copied();
        before.effects.push(RecordedEffect { effect, earlier_stores: before.stores.len(), stack_pointer, memories });
        generation
    }

    fn promise(&mut self, condition: Term) {
        let promises = &mut self.0.before.promises;
        if !promises.contains(&condition) {
            promises.push(condition);
        }
    }

    fn undefined_behaviour(&mut self, condition: Term) {
        let before = &mut self.0.before;
        before.undefined_behaviour.push((condition, before.effects.len()));
    }

    fn is_proof(&self) -> bool {
        true
    }

    fn is_promised(&self, condition: Term) -> bool {
        let is_promised = self.0.before.has_promised(condition);
        if !is_promised {
            self.0.before.denied.borrow_mut().insert(condition);
        }
        is_promised
    }

    fn move_stack(&mut self, from: Term, to: Term) {
        self.0.before.stack.note(from, to, self.0.context.pair.before.abi);
        self.0.before.stack_pointers.push(to);
    }

    fn keeps_private_bytes_apart(&self) -> bool {
        true
    }

    fn touch_private_bytes(&mut self, access: &Access, _: FrameAddress, is_whole: bool) {
        frame::require_wholly_private(self.0, SideId::Before, access, is_whole);
    }

    fn follows_nesting(&self) -> bool {
        true
    }

    fn compute(&mut self, site: Site, operands: &mut [Term], _: Term) {
        twins::record_operands(self.0, site, operands);
    }

    fn settles_values(&self) -> bool {
        self.0.context.sweep.is_some()
    }

    fn settle(&mut self, value: Term, _: Term) -> Term {
        if let Some(sweep) = &mut self.0.context.sweep {
            sweep.learn(value);
        }
        value
    }
}
