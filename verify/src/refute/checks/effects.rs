//! The two paths have the same effects, in the same order, with the same operands and memory.

use passproof_semantics::{Bundle, Effect, EffectKind, Place, Return, Site, Step, Stop, Trait};
use passproof_smt::{Term, inputs_of};

use super::{Checklist, Steps, Subject};
use crate::sides::Sides;

impl Checklist<'_> {
    /// Returns whether the two have effects of the same kinds, as far as *after* has run.
    pub(super) fn effects(&mut self, is_whole: bool) -> bool {
        let Sides { mut before, mut after } =
            self.paths.as_ref().map(|path| path.effects().filter(|(_, effect, _)| effect.kind.is_modelled()));
        let is_alike =
            |one: &Effect, other: &Effect| (one.label, one.values.len()) == (other.label, other.values.len());
        let always = Term::bit(true);
        loop {
            match (before.next(), after.next()) {
                (None, None) => return true,
                (Some((one, in_before, _)), Some((other, in_after, _)))
                    if self.are_parts_swapped(one, in_before, in_after)
                        || self.share_a_packet(other, in_before, in_after) =>
                {
                    return false;
                }
                (Some((one, in_before, seen)), Some((other, in_after, seen_after)))
                    if is_alike(in_before, in_after) =>
                {
                    let steps = Sides::new(one, other);
                    for (&before, &after) in in_before.values.iter().zip(&in_after.values) {
                        self.compare(Subject::Operand(steps), always, before, after);
                    }
                    if let (Some(before), Some(after)) = (&in_before.registers, &in_after.registers) {
                        // A frame may be deeper than it says. What a callee finds on the stack is compared.
                        let is_frames = |place: &&Place| {
                            self.pair.before.has_ideal_frame() && self.pair.before.abi.is_untracked(&(**place).into())
                        };
                        let arguments: Vec<Place> =
                            in_before.arguments.iter().filter(|it| !is_frames(it)).copied().collect();
                        for place in arguments {
                            self.compare(Subject::Register(place, steps), always, before.get(place), after.get(place));
                        }
                    }
                    if in_before.kind.reads_memory() && !self.may_have_passed(in_before.kind, steps) {
                        self.memory(Sides::new(seen, seen_after), steps, None);
                    }
                }
                // A call and a return may become a tail call, if the frame allows. That is not modelled.
                (Some((_, call, _)), None) | (None, Some((_, call, _)))
                    if call.kind == EffectKind::Call
                        && self.lone_tail_call().is_some_and(|tail| !has_other_callee(call, tail)) =>
                {
                    return false;
                }
                (one, other) => {
                    if is_whole || (one.is_some() && other.is_some()) {
                        self.forbid(
                            Subject::Effects(Sides::new(one.map(|one| one.0), other.map(|other| other.0))),
                            always,
                        );
                    }
                    return !is_whole && other.is_none();
                }
            }
        }
    }

    /// The tail call in which one side ends, unless the other ends in one too.
    fn lone_tail_call(&self) -> Option<&Return> {
        match [&self.paths.before.execution.stop, &self.paths.after.execution.stop] {
            [Stop::Returned(one), Stop::Returned(other)] if one.is_tail_call && other.is_tail_call => None,
            [Stop::Returned(tail), _] | [_, Stop::Returned(tail)] if tail.is_tail_call => Some(tail),
            _ => None,
        }
    }

    /// Whether `in_after` is a later part of the volatile instruction that has `in_before` at `step`. Parts have no
    /// order.
    fn are_parts_swapped(&self, step: usize, in_before: &Effect, in_after: &Effect) -> bool {
        let address = in_after.volatile_address();
        let is_that_part = |step: &Step| match step {
            Step::Effect(part, _) => {
                (part.site, part.label, part.volatile_address()) == (in_before.site, in_after.label, address)
            }
            _ => false,
        };
        let mut rest_of_block =
            self.paths.before.trace.steps[step..].iter().take_while(|it| !matches!(it, Step::Enter(_)));
        address.is_some() && address != in_before.volatile_address() && rest_of_block.any(is_that_part)
    }

    /// Whether `in_after`, at `step` of *after*, is an access whose packet also holds one like `in_before`. LLVM takes
    /// the volatile and atomic accesses of a packet to happen at once.
    fn share_a_packet(&self, step: usize, in_before: &Effect, in_after: &Effect) -> bool {
        let after = &self.pair.after;
        let is_access = |site: Site| after.ops[site].is(Trait::Loads) || after.ops[site].is(Trait::Stores);
        let packet = || {
            let bundles = after.blocks[after.block_of(in_after.site)].bundles.iter();
            bundles.map(Bundle::sites).find(|sites| sites.contains(&in_after.site)).unwrap_or_default()
        };
        let is_companion = |(later, effect, _): (usize, &Effect, _)| {
            later > step
                && effect.label == in_before.label
                && (packet().start..in_after.site).contains(&effect.site)
                && is_access(effect.site)
        };
        in_before.label != in_after.label && is_access(in_after.site) && self.paths.after.effects().any(is_companion)
    }

    /// Whether a store seems to have passed a one-way fence in the direction that it may.
    fn may_have_passed(&self, fence: EffectKind, steps: Steps) -> bool {
        let Sides { before, after } = Sides::from_fn(|side| {
            let earlier =
                self.accesses[side].iter().filter(|executed| executed.is_store && executed.step < steps[side]);
            earlier.map(|executed| executed.access.bytes).sum::<u32>()
        });
        (fence == EffectKind::Acquire && after <= before) || (fence == EffectKind::Release && after >= before)
    }
}

/// Whether the two name different functions. An address in a register may be any.
fn has_other_callee(call: &Effect, tail_call: &Return) -> bool {
    let named = |values: &[Term]| match inputs_of(values.get(..1)?)[..] {
        [(global, _)] if global.name().starts_with('@') && values[0].depends_outside_memory_on(global) => Some(global),
        _ => None,
    };
    named(&call.values).zip(named(&tail_call.values)).is_some_and(|(one, other)| one != other)
}
