//! Frames that await layout on both sides. An allocator adds spill slots, `stack-slot-coloring` merges them, and
//! `localstackalloc` fixes the distances between the other objects.

use std::ops::Range;

use passproof_mir::{Function, StackObject};
use passproof_semantics::{Anchor, ObjectId, Placement, SIZED_VECTOR, Target, Trait};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{CHANGED_FRAME, FrameRelation, check_placement, objects_named_by};
use crate::opcodes::is;
use crate::sides::Sides;

/// Whether `object` is a spill slot that awaits layout.
pub(crate) fn is_spill_slot(object: &StackObject) -> bool {
    object.is_spill_slot && !object.fixed && object.saved_register.is_none()
}

/// Whether it has a known number of bytes on the ordinary stack.
pub(super) fn is_in_memory(object: &StackObject) -> bool {
    object.key("stack-id").is_none_or(|id| id == "default" || id == SIZED_VECTOR)
}

pub(crate) fn is_laid_out(function: &Function, target: &Target) -> bool {
    // A GPU declares its saves ahead of the allocation of its vector registers.
    (function.frame.callee_saves_valid && target.architecture.gpu().is_none())
        || function.frame.stack_size > 0
        || function.frame.objects.iter().any(|object| object.saved_register.is_some())
}

pub(super) fn relation(before: &Function, after: &Function, target: &Target) -> FrameRelation {
    if before.frame.objects.is_empty() && after.frame.objects.is_empty() {
        return FrameRelation::Same;
    }
    let is_same = shapes(before, |_| true) == shapes(after, |_| true);
    let otherwise = if is_same { FrameRelation::Same } else { FrameRelation::Unknown(CHANGED_FRAME) };
    if is_laid_out(before, target) || is_laid_out(after, target) || (is_same && !has_dead_spill_slots(before, target)) {
        return otherwise;
    }
    // Scalable slots have no size that is known here, and one that is not allocated has no bytes.
    let is_elsewhere = |slot: &StackObject| !is_in_memory(slot) && slot.key("stack-id") != Some("sgpr-spill");
    if after.frame.objects.iter().filter(|object| is_spill_slot(object)).any(is_elsewhere) {
        return otherwise;
    }
    if [before, after].iter().any(|function| takes_address_of_spill_slot(function, target)) {
        return otherwise;
    }

    let (old, new) = (shapes(before, |it| !is_spill_slot(it)), shapes(after, |it| !is_spill_slot(it)));
    let gains_local_block = before.frame.objects.iter().all(|object| object.local_offset().is_none());
    let is_kept = |(id, shape): (&ObjectId, &Shape)| {
        old.get(id)
            .is_some_and(|was| was == shape || (gains_local_block && Shape { local_offset: None, ..*shape } == *was))
    };
    let is_gone = |id: ObjectId| old.contains_key(&id) && !new.contains_key(&id);
    let mut named = before.instructions().filter(|it| !it.is_debug()).flat_map(objects_named_by);
    if !new.iter().all(is_kept) || named.any(is_gone) {
        return otherwise;
    }

    let mut shared = after.frame.clone();
    shared.objects.retain(|object| !is_spill_slot(object));
    let common = Placement::before_layout(&shared);
    if let Err(broken) = check_placement(shared.objects.iter().filter(|object| !object.fixed), &common) {
        let is_new = shared.objects.iter().any(|object| new[&ObjectId::of(object)] != old[&ObjectId::of(object)]);
        return if is_new { broken } else { otherwise };
    }
    let mut placements = Sides::new(before, after).map(|function| with_spill_slots(common.clone(), function));
    let Sides { before, after } = &mut placements;
    (before.size, before.alignment) = (before.size.max(after.size), before.alignment.max(after.alignment));
    (after.size, after.alignment) = (before.size, before.alignment);
    FrameRelation::Spills(Box::new(placements))
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Shape {
    size: Option<u64>,
    /// The offset of a fixed object, and the alignment of any other.
    position: i64,
    local_offset: Option<i64>,
}

fn shapes(function: &Function, counts: impl Fn(&StackObject) -> bool) -> FxHashMap<ObjectId, Shape> {
    let shape = |object: &StackObject| {
        let position = if object.fixed { object.offset } else { object.alignment as i64 };
        (ObjectId::of(object), Shape { size: object.size, position, local_offset: object.local_offset() })
    };
    function.frame.objects.iter().filter(|object| counts(object)).map(shape).collect()
}

/// Whether it has spill slots that nothing can read once it ends. A fragment may leave a result in one.
fn has_dead_spill_slots(function: &Function, target: &Target) -> bool {
    function.frame.objects.iter().any(is_spill_slot) && function.instructions().any(|it| is(it, Trait::Return, target))
}

fn takes_address_of_spill_slot(function: &Function, target: &Target) -> bool {
    !exposed_spill_slots(function, target).is_empty()
}

/// Those that anything but a modelled load or store names.
pub(super) fn exposed_spill_slots(function: &Function, target: &Target) -> FxHashSet<ObjectId> {
    let slots: FxHashSet<ObjectId> =
        function.frame.objects.iter().filter(|it| is_spill_slot(it)).map(ObjectId::of).collect();
    let mut exposed = FxHashSet::default();
    for instruction in function.instructions().filter(|it| !it.is_debug()) {
        let is_access = || is(instruction, Trait::Loads, target) || is(instruction, Trait::Stores, target);
        exposed.extend(objects_named_by(instruction).filter(|id| slots.contains(id) && !is_access()));
    }
    exposed
}

fn with_spill_slots(mut placement: Placement, function: &Function) -> Placement {
    let slots = || function.frame.objects.iter().filter(|object| is_spill_slot(object));
    slots().for_each(|slot| placement.add(slot));
    let private = slots().filter_map(|slot| bytes_of(slot, &placement)).collect();
    placement.set_private(private);
    placement
}

pub(super) fn bytes_of(object: &StackObject, placement: &Placement) -> Option<(Anchor, Range<i64>)> {
    let start = placement.addresses.get(&ObjectId::of(object))?;
    Some((start.anchor, start.offset..start.plus(object.size?.min(1 << 32) as i64).offset))
}
