//! Frame layout: *before* has objects with no address, and *after* has a prologue and an epilogue.
//!
//! *Before* may not depend on where its objects lie, so it is run with the addresses that *after* declares for them, and
//! with an ideal prologue and epilogue. Those addresses are checked here to be a layout at all. The proof then shows
//! that the code of *after* uses them. All other bytes of the frame are private to *after*, whatever it says of them.

use std::ops::Range;

use passproof_mir::ir::IrModule;
use passproof_mir::{Function, Instruction, Operand, Pointer, StackObject, SymbolKind};
use passproof_semantics::{
    Abi, Anchor, FrameAddress, FrameConvention, IdealFrame, LaidOutStack, ObjectId, Placement, SIZED_VECTOR, Storage,
    Target, Trait,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::limits::{OTHER_CONVENTION, convention_of, unmodelled};
use super::spills::{bytes_of, is_spill_slot};
use super::{CHANGED_FRAME, FrameRelation, check_placement, name_of, objects_named_by, survey};
use crate::opcodes::is;
use crate::sides::Sides;

/// Whether the frame of `before` awaits layout, and that of `after` has had it.
pub(crate) fn is_laid_out_by(before: &Function, after: &Function) -> bool {
    // Older releases print no `isCalleeSavedInfoValid`.
    let awaits_layout = |function: &Function| {
        function.instructions().any(|it| it.opcode.contains("ADJCALLSTACK") || it.has_frame_index())
    };
    let gains_size = before.frame.stack_size == 0 && after.frame.stack_size > 0;
    let loses_indices =
        || after.classes.is_empty() && before.classes.is_empty() && names_only_fixed_objects(before, after);
    !before.frame.has_saves()
        && (after.frame.has_saves()
            || gains_size
            || (awaits_layout(before) && !awaits_layout(after) && loses_indices()))
}

/// Whether `after` still has the accesses that `before` makes to its stack arguments.
fn names_only_fixed_objects(before: &Function, after: &Function) -> bool {
    let reads_argument = |function: &Function| {
        function.instructions().flat_map(|it| &it.memory).any(|it| matches!(it.pointer, Pointer::FixedStack(_)))
    };
    before.frame.objects.iter().all(|object| object.fixed) && reads_argument(after)
}

/// `after`, with the ids that its fixed objects have in `before`. Adding one gives the others new ids.
pub(in crate::relation) fn with_fixed_objects_of(before: &Function, after: &Function) -> Function {
    let fixed = |function: &'_ Function| -> Vec<StackObject> {
        function.frame.objects.iter().filter(|object| object.fixed).cloned().collect()
    };
    let mut unpaired = fixed(before);
    let mut next = unpaired.iter().map(|object| object.id.saturating_add(1)).max().unwrap_or(0);
    let mut ids = FxHashMap::default();
    let mut new = fixed(after);
    // New ones get the lowest ids, so objects that are alike are paired from the highest down.
    unpaired.sort_by_key(|object| object.id);
    new.sort_by_key(|object| std::cmp::Reverse(object.id));
    for object in new {
        let is_same = |old: &StackObject| (old.offset, old.size) == (object.offset, object.size);
        let id = match unpaired.iter().rposition(is_same) {
            Some(position) => unpaired.remove(position).id,
            None => {
                next = next.saturating_add(1);
                next
            }
        };
        ids.insert(object.id, id);
    }
    let rename = |id: &mut u32| *id = ids.get(id).copied().unwrap_or(*id);
    let mut renamed = after.clone();
    renamed.frame.callee_saves_valid = true;
    renamed.frame.objects.iter_mut().filter(|object| object.fixed).for_each(|object| rename(&mut object.id));
    for instruction in renamed.instructions_mut() {
        for memory in &mut instruction.memory {
            if let Pointer::FixedStack(id) = &mut memory.pointer {
                rename(id);
            }
        }
        for operand in &mut instruction.operands {
            if let Operand::Symbol(symbol) = operand
                && let SymbolKind::FixedStack(id) = &mut symbol.kind
            {
                rename(id);
            }
        }
    }
    renamed
}

/// Fails with the relation that says why there is none.
pub(super) fn relation(
    before: &Function,
    after: &Function,
    target: &Target,
    ir: Option<&IrModule>,
) -> Result<FrameRelation, FrameRelation> {
    let convention = target.architecture.frame_convention(target, after);
    let convention = convention.ok_or(FrameRelation::Unknown("frame layout for this target"))?;
    if let Some(what) = unmodelled(before, after, target, ir) {
        return Err(FrameRelation::Unknown(what));
    }
    let declared = ir.and_then(|ir| ir.function(&before.name));
    let abi = target.architecture.abi_under(declared.map(convention_of), target, after);
    let abi = abi.ok_or(FrameRelation::Unknown(OTHER_CONVENTION))?;
    let stack = stack_of(after, target, abi, &convention, red_zone(before, after, target, ir)?)?;
    let is_stack_pointer = |written: Storage| stack.abi.stack_pointer.iter().any(|(it, _)| it.overlaps(&written));
    let mut written = after.instructions().flat_map(Instruction::defs).filter_map(|def| def.register.as_physical());
    if stack.depth > stack.red_zone + record_size(&convention)
        && !written.any(|name| target.register(name).is_some_and(is_stack_pointer))
    {
        return Err(FrameRelation::Unknown("a frame that no prologue allocates"));
    }
    let mut kept = before.instructions().flat_map(Instruction::defs).filter_map(|def| def.register.as_physical());
    let is_frame_pointer = |written: Storage| written.overlaps(&convention.frame_pointer);
    // An allocator would have left it alone.
    if stack.realignment.is_some() && kept.any(|name| target.register(name).is_some_and(is_frame_pointer)) {
        return Err(FrameRelation::Unknown("a value in the frame pointer of a realigned frame"));
    }
    let declared = declared_placement(after, &convention, stack);
    check_placement(after.frame.objects.iter(), &declared)?;
    check_bounds(after, &declared)?;

    let mut placements = Sides::new(placement_of_before(before, after, &declared)?, declared);
    check_local_block(before, target, &placements.before)?;
    let shared: Vec<(Anchor, Range<i64>)> = before
        .frame
        .objects
        .iter()
        .filter(|object| !is_spill_slot(object))
        .filter_map(|object| bytes_of(object, &placements.before))
        .filter(|(anchor, range)| !range.is_empty() && (*anchor != Anchor::Entry || range.start < 0))
        .collect();

    let call_frame = largest_call_frame(before);
    let room = room_below_objects(after, &placements.after);
    let has_variable_objects = before.frame.has_variable_size();
    let moves_for_calls = !convention.always_reserves_call_frame
        && (has_variable_objects || pushes_arguments(before, target) || room < call_frame);
    if !moves_for_calls && room < call_frame {
        let detail = format!("a call has {call_frame} bytes of arguments, and the frame has room for {room}");
        return Err(FrameRelation::Broken { rule: "stack-overlap", detail });
    }
    let private = private_bytes(&placements.after, before, &shared, if moves_for_calls { 0 } else { call_frame });
    placements.after.set_private(private);

    let starts = shared.iter().map(|(anchor, range)| FrameAddress { anchor: *anchor, offset: range.start });
    // Outgoing arguments and variable-sized objects begin at the bottom.
    let bottom = placements.after.stack.iter().map(LaidOutStack::bottom_address);
    let starts = starts.chain(bottom.take(usize::from(call_frame > 0 || has_variable_objects)));
    // Whatever is realigned lies below the rest.
    let lowest_object = starts.min_by_key(|start| (start.anchor != Anchor::Realigned, start.offset));
    if let Some(stack) = &mut placements.after.stack {
        stack.lowest_object = lowest_object;
        let ideal = Some(IdealFrame { convention: convention.clone(), moves_for_calls });
        placements.before.stack = Some(LaidOutStack { ideal, ..stack.clone() });
    }
    if !std::ptr::eq(abi, target.architecture.abi(target, after)) {
        (placements.before.abi, placements.after.abi) = (Some(abi), Some(abi));
    }
    Ok(FrameRelation::Layout(Box::new(placements)))
}

fn record_size(convention: &FrameConvention) -> i64 {
    convention.record.as_ref().map_or(0, |(size, _)| *size)
}

/// How much of the red zone *after* uses. Its own word for that counts only where the platform has one.
fn red_zone(before: &Function, after: &Function, target: &Target, ir: Option<&IrModule>) -> Result<i64, FrameRelation> {
    // x86 prints no such key.
    let is_unsaid = target.architecture.abi(target, after).pushed_by_call > 0;
    if after.key("hasRedZone") != Some("true") && !is_unsaid {
        return Ok(0);
    }
    let is_forbidden =
        ir.and_then(|ir| ir.function(&before.name)).is_some_and(|it| it.attribute("noredzone").is_some());
    match target.architecture.red_zone(target, before) {
        bytes @ 1.. if !is_forbidden => Ok(bytes.into()),
        _ if is_unsaid => Ok(0),
        _ => Err(FrameRelation::Unknown("a red zone that the platform does not promise")),
    }
}

fn stack_of(
    after: &Function,
    target: &Target,
    abi: &'static Abi,
    convention: &FrameConvention,
    red_zone: i64,
) -> Result<LaidOutStack, FrameRelation> {
    let mut stack = LaidOutStack {
        abi,
        alignment: convention.stack_alignment,
        depth: after.frame.stack_size as i64 + record_size(convention),
        realignment: None,
        red_zone,
        lowest_object: None,
        ideal: None,
    };
    if let Some((depth, alignment)) = survey::realignment(after, target, &stack) {
        (stack.depth, stack.realignment) = (depth, Some(alignment));
    }
    let pushed = i64::from(abi.pushed_by_call);
    let is_aligned =
        stack.realignment.map_or((stack.depth + pushed) % stack.alignment as i64 == 0, |it| it >= stack.alignment);
    if !is_aligned && after.instructions().any(|it| is_call(it, target)) {
        return Err(FrameRelation::Unknown("a stack pointer that may be misaligned at a call"));
    }
    Ok(stack)
}

fn is_call(instruction: &Instruction, target: &Target) -> bool {
    let has_mask = instruction.operands.iter().any(|operand| matches!(operand, Operand::RegisterMask(_)));
    (has_mask || is(instruction, Trait::Call, target)) && !is(instruction, Trait::Return, target)
}

fn declared_placement(after: &Function, convention: &FrameConvention, stack: LaidOutStack) -> Placement {
    let mut placement = Placement::before_layout(&Default::default());
    for object in &after.frame.objects {
        // Scalable objects lie above what realignment moves.
        let is_local = !object.fixed && object.saved_register.is_none() && object.key("stack-id") != Some(SIZED_VECTOR);
        let address = if object.fixed && object.offset >= convention.first_argument {
            FrameAddress { anchor: Anchor::Entry, offset: object.offset - convention.first_argument }
        } else if is_local && stack.realignment.is_some() {
            FrameAddress { anchor: Anchor::Realigned, offset: object.offset + after.frame.stack_size as i64 }
        } else {
            FrameAddress { anchor: Anchor::Entry, offset: object.offset - record_size(convention) }
        };
        // Offsets count from where the stack pointer stood ahead of the call.
        placement.addresses.insert(ObjectId::of(object), address.plus(stack.abi.pushed_by_call.into()));
    }
    placement.stack = Some(stack);
    placement
}

/// The place of an address in a frame that realignment has not lowered, counted from its bottom.
fn height(address: FrameAddress, placement: &Placement) -> i64 {
    match (address.anchor, &placement.stack) {
        (Anchor::Entry, Some(stack)) => address.offset + stack.depth,
        _ => address.offset,
    }
}

/// The function's own objects lie between the bottom of the frame and its top, and those that realignment moves lie
/// below those that it does not.
fn check_bounds(after: &Function, placement: &Placement) -> Result<(), FrameRelation> {
    let top = height(FrameAddress { anchor: Anchor::Entry, offset: 0 }, placement);
    let extents = || {
        after.frame.objects.iter().filter(|object| object.size > Some(0)).map(|object| {
            let address = placement.addresses[&ObjectId::of(object)];
            let start = height(address, placement);
            (object, address.anchor, start..start + object.size.unwrap_or(0) as i64)
        })
    };
    let unmoved = extents().filter(|(_, anchor, _)| *anchor == Anchor::Entry).map(|(.., range)| range.start);
    // x86 leaves what lies in the red zone out of `stackSize`.
    let red_zone = placement.stack.as_ref().map_or(0, |stack| stack.red_zone);
    let lowest_unmoved = unmoved.min().unwrap_or(top);
    for (object, anchor, range) in extents() {
        if range.start < -red_zone || (!object.fixed && range.end > top) {
            let detail = format!("{} lies outside the frame", name_of(object));
            return Err(FrameRelation::Broken { rule: "stack-bounds", detail });
        }
        if anchor == Anchor::Realigned && range.end > lowest_unmoved {
            return Err(FrameRelation::Unknown("a realigned object above one that is not"));
        }
    }
    Ok(())
}

fn placement_of_before(before: &Function, after: &Function, declared: &Placement) -> Result<Placement, FrameRelation> {
    let kept: FxHashMap<ObjectId, &StackObject> = after.frame.objects.iter().map(|it| (ObjectId::of(it), it)).collect();
    let named: FxHashSet<ObjectId> =
        before.instructions().filter(|it| !it.is_debug()).flat_map(objects_named_by).collect();
    let mut placement = Placement::before_layout(&Default::default());
    for old in &before.frame.objects {
        let id = ObjectId::of(old);
        match kept.get(&id) {
            Some(new) if is_same_object(old, new) => _ = placement.addresses.insert(id, declared.addresses[&id]),
            // A pass may keep such a value elsewhere, or not at all.
            _ if is_spill_slot(old) => placement.add(old),
            None if !named.contains(&id) => {}
            _ => return Err(FrameRelation::Unknown(CHANGED_FRAME)),
        }
    }
    let slots = before.frame.objects.iter().filter(|object| is_spill_slot(object));
    let private = slots.filter_map(|slot| bytes_of(slot, &placement)).collect();
    placement.set_private(private);
    Ok(placement)
}

pub(super) fn is_same_object(old: &StackObject, new: &StackObject) -> bool {
    (new.size, new.is_spill_slot, new.saved_register) == (old.size, old.is_spill_slot, None)
        && (old.fixed || new.alignment >= old.alignment)
        && (!new.is_immutable || old.is_immutable)
        && (new.is_aliased || !old.is_aliased)
}

/// Code may reach one object of the local block from the address of another. If it does, the block must stay whole.
pub(super) fn check_local_block(
    before: &Function,
    target: &Target,
    placement: &Placement,
) -> Result<(), FrameRelation> {
    let origin = |object: &StackObject| {
        object.size?;
        Some(placement.addresses.get(&ObjectId::of(object))?.plus(object.local_offset()?.checked_neg()?))
    };
    let origins: FxHashSet<FrameAddress> = before.frame.objects.iter().filter_map(origin).collect();
    if origins.len() > 1 && survey::may_cross_objects(before, target) {
        return Err(FrameRelation::Unknown("a local block that is laid out anew"));
    }
    Ok(())
}

fn largest_call_frame(before: &Function) -> i64 {
    let starts = before.instructions().filter(|instruction| instruction.is_call_stack_down());
    starts.filter_map(|start| start.operands.first()?.immediate()).max().unwrap_or(0).max(0)
}

fn pushes_arguments(before: &Function, target: &Target) -> bool {
    before.instructions().filter(|it| it.is_call_stack_down()).any(|start| {
        let position = target.table.row_of(start, target).and_then(|row| row.position("pushed"));
        position.is_some_and(|position| start.operands[position].immediate() != Some(0))
    })
}

/// How many bytes at the bottom of the frame hold no object.
fn room_below_objects(after: &Function, placement: &Placement) -> i64 {
    let objects = after.frame.objects.iter().filter(|object| object.size > Some(0));
    let starts = objects.map(|object| placement.addresses[&ObjectId::of(object)]);
    let top = FrameAddress { anchor: Anchor::Entry, offset: 0 };
    starts.chain([top]).map(|start| height(start, placement)).min().unwrap_or(0).max(0)
}

/// All of the frame but for the `shared` objects and the `outgoing` arguments at its bottom.
fn private_bytes(
    placement: &Placement,
    before: &Function,
    shared: &[(Anchor, Range<i64>)],
    outgoing: i64,
) -> Vec<(Anchor, Range<i64>)> {
    let Some(stack) = &placement.stack else { return Vec::new() };
    let lowest = if outgoing > 0 { outgoing } else { -stack.red_zone };
    let mut regions = vec![(Anchor::Entry, lowest - stack.depth..0)];
    if stack.realignment.is_some() {
        let extents = before.frame.objects.iter().filter_map(|object| bytes_of(object, placement));
        let ends = extents.filter(|(anchor, _)| *anchor == Anchor::Realigned).map(|(_, range)| range.end);
        let boundary = ends.max().unwrap_or(0).max(outgoing);
        regions = vec![(Anchor::Entry, boundary - stack.depth..0), (Anchor::Realigned, outgoing..boundary)];
    }
    let mut private = Vec::new();
    for (anchor, region) in regions {
        let mut taken: Vec<&Range<i64>> = shared.iter().filter(|it| it.0 == anchor).map(|it| &it.1).collect();
        taken.sort_by_key(|range| range.start);
        let mut start = region.start;
        for range in taken {
            private.push((anchor, start..range.start.min(region.end)));
            start = start.max(range.end);
        }
        private.push((anchor, start..region.end));
    }
    private
}
