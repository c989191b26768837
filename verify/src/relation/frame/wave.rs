//! The two steps of frame layout on a GPU, where the stack grows up from the stack arguments.
//!
//! As in [`super::layout`], *before* is run with the addresses that *after* declares, and with an ideal prologue and
//! epilogue. Nothing overwrites a frame but a callee, and each call is shown to have the stack pointer past all of it.

use passproof_mir::ir::IrModule;
use passproof_mir::{Function, StackObject};
use passproof_semantics::{
    Anchor, FrameAddress, FrameStep, Gpu, ObjectId, Placement, Program, StackOrigin, Target, WaveStack,
};

use super::layout::{check_local_block, is_same_object};
use super::limits::{OTHER_CONVENTION, unmodelled};
use super::spills::{self, bytes_of, is_spill_slot};
use super::{CHANGED_FRAME, FrameRelation, check_placement, name_of, objects_named_by};
use crate::sides::Sides;

/// Fails with the relation that says why there is none.
pub(super) fn relation(
    step: FrameStep,
    gpu: &dyn Gpu,
    Sides { before, after }: Sides<&Function>,
    target: &Target,
    ir: Option<&IrModule>,
) -> Result<FrameRelation, FrameRelation> {
    let [Ok(old), Ok(new)] = [before, after].map(|function| Program::decode(function, target)) else {
        return Err(FrameRelation::Unknown(CHANGED_FRAME));
    };
    let convention = ir.and_then(|ir| ir.function(&before.name)?.calling_convention());
    // A kernel and a shader have no caller, and so save nothing.
    let is_kernel = before.key("isEntryFunction") == Some("true");
    if !is_kernel
        && !old.abi.callee_saved.is_empty()
        && convention.is_some_and(|name| !["ccc", "fastcc"].contains(&name))
    {
        return Err(FrameRelation::Unknown(OTHER_CONVENTION));
    }
    let [ideal, real] = gpu.frames(step, &old, &new).map_err(FrameRelation::Unknown)?;
    let mut placements = match &real.stack {
        None => unmoved(before, after, target)?,
        Some(stack) => laid_out(before, after, stack, target, ir)?,
    };
    if real.stack.as_ref().is_some_and(|stack| stack.depth % WaveStack::ALIGNMENT as i64 != 0) {
        return Err(FrameRelation::Unknown("a stack pointer that may be misaligned at a call"));
    }
    (placements.before.wave, placements.after.wave) = (Some(ideal), Some(real));
    Ok(FrameRelation::Layout(Box::new(placements)))
}

/// Only spill slots may come and go.
fn unmoved(before: &Function, after: &Function, target: &Target) -> Result<Sides<Placement>, FrameRelation> {
    let is_kept = |new: &StackObject| before.frame.objects.contains(new);
    if !after.frame.objects.iter().all(|new| is_spill_slot(new) || is_kept(new)) {
        return Err(FrameRelation::Unknown(CHANGED_FRAME));
    }
    match spills::relation(before, after, target) {
        FrameRelation::Spills(placements) => Ok(*placements),
        FrameRelation::Same => Ok(Sides::new(before, after).map(|function| Placement::before_layout(&function.frame))),
        other => Err(other),
    }
}

fn laid_out(
    before: &Function,
    after: &Function,
    stack: &WaveStack,
    target: &Target,
    ir: Option<&IrModule>,
) -> Result<Sides<Placement>, FrameRelation> {
    // An object that stands for a lane of a vector register has no bytes in the frame.
    let mut after = after.clone();
    after.frame.objects.retain(|object| object.key("stack-id") != Some("sgpr-spill"));
    if let Some(what) = unmodelled(before, &after, target, ir) {
        return Err(FrameRelation::Unknown(what));
    }
    let mut declared = Placement::before_layout(&Default::default());
    declared.size = after.frame.stack_size;
    declared.alignment = match stack.origin {
        StackOrigin::Caller => WaveStack::ALIGNMENT,
        StackOrigin::Realigned(alignment) => alignment,
        // Address 0 has any.
        StackOrigin::Kernel => 1 << 31,
    };
    for object in &after.frame.objects {
        let Some(size) = object.size else { return Err(FrameRelation::Unknown("a variable-sized object on a GPU")) };
        let end = object.offset + size as i64;
        if object.fixed {
            declared.arguments = declared.arguments.max(end.max(0) as u64);
        }
        if size > 0 && (object.offset < 0 || end > declared.size as i64) {
            if object.fixed {
                return Err(FrameRelation::Unknown("a stack argument outside the frame"));
            }
            let detail = format!("{} lies outside the frame", name_of(object));
            return Err(FrameRelation::Broken { rule: "stack-bounds", detail });
        }
        declared
            .addresses
            .insert(ObjectId::of(object), FrameAddress { anchor: Anchor::Objects, offset: object.offset });
    }
    // A tail call may pass on in place an argument that nothing names.
    for dropped in before.frame.objects.iter().filter(|object| object.fixed) {
        let end = dropped.offset.saturating_add(dropped.size.unwrap_or(0) as i64);
        declared.arguments = declared.arguments.max(end.max(0) as u64);
    }
    check_placement(after.frame.objects.iter(), &declared)?;
    let is_among_arguments = |object: &StackObject| object.size > Some(0) && object.offset < declared.arguments as i64;
    if after.frame.objects.iter().any(|object| !object.fixed && is_among_arguments(object)) {
        return Err(FrameRelation::Unknown("an object among the stack arguments"));
    }

    let mut placements = Sides::new(declared.clone(), declared);
    let (mut shared, mut slots) = (Vec::new(), Vec::new());
    for old in &before.frame.objects {
        let id = ObjectId::of(old);
        match after.frame.objects.iter().find(|new| ObjectId::of(new) == id) {
            Some(new) if is_same_object(old, new) && (!old.fixed || old.offset == new.offset) => {
                if is_spill_slot(old) { &mut slots } else { &mut shared }.extend(bytes_of(old, &placements.before));
            }
            None if !before
                .instructions()
                .filter(|it| !it.is_debug())
                .flat_map(objects_named_by)
                .any(|it| it == id) => {}
            _ => return Err(FrameRelation::Unknown(CHANGED_FRAME)),
        }
    }
    check_local_block(before, target, &placements.before)?;
    placements.before.set_private(slots);

    // All that lies between the shared objects is private to *after*.
    shared.sort_by_key(|(_, range)| range.start);
    let (mut private, mut start) = (Vec::new(), placements.after.arguments as i64);
    for (anchor, range) in shared.into_iter().filter(|(_, range)| !range.is_empty()) {
        private.push((anchor, start..range.start));
        start = start.max(range.end);
    }
    private.push((Anchor::Objects, start..placements.after.size as i64));
    placements.after.set_private(private);
    Ok(placements)
}
