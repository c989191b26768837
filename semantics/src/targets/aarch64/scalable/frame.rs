//! Where scalable objects lie at one vector length.
//!
//! MIR gives their sizes and offsets for 128 bits, and counts those from the top of an area of their own. That area lies
//! between the saves of the other registers and the other objects. Windows has the scalable saves above the other saves.

use passproof_mir::{Frame, Function, StackObject};

use crate::targets::aarch64::frame::is_windows;
use crate::{SIZED_VECTOR, Target};

const STACK_ALIGNMENT: u64 = 16;
/// A new object that is larger than a slot for the scavenger pads the frame against the hazards of streaming mode.
const LARGEST_SCAVENGING_SLOT: u64 = 16;

pub(super) fn is_scalable(object: &StackObject) -> bool {
    object.key("stack-id").is_some_and(|id| id.starts_with("scalable-"))
}

pub(super) fn is_sized(object: &StackObject) -> bool {
    object.key("stack-id") == Some(SIZED_VECTOR)
}

/// Whether the frame has no padding, no area for predicates apart, and nothing fixed among the saves.
pub(super) fn is_plain(before: &Function, after: &Function) -> bool {
    let is_new = |new: &StackObject| before.frame.objects.iter().all(|old| (old.fixed, old.id) != (new.fixed, new.id));
    let is_padding = |object: &StackObject| {
        !object.is_spill_slot && !is_scalable(object) && object.size > Some(LARGEST_SCAVENGING_SLOT) && is_new(object)
    };
    let is_among_saves = |object: &StackObject| object.fixed && (object.offset < 0 || is_scalable(object));
    after.key("stackSizePPR").is_none_or(|bytes| bytes == "0")
        && !after.frame.objects.iter().any(|object| is_padding(object) || is_among_saves(object))
}

pub(super) fn size(frame: &mut Frame, vscale: u32, target: &Target) {
    let depth = |counts: fn(&StackObject) -> bool| {
        let offsets = frame.objects.iter().filter(|object| counts(object)).map(|object| object.offset);
        (offsets.min().unwrap_or(0).min(0).unsigned_abs().min(1 << 40).next_multiple_of(STACK_ALIGNMENT)) as i64
    };
    let (vscale, is_laid_out) = (i64::from(vscale), frame.has_saves());
    let saves = depth(|object| object.saved_register.is_some() && !is_scalable(object));
    let area = vscale * depth(is_scalable);
    let above_saves = match is_windows(target) {
        true => vscale * depth(|object| object.saved_register.is_some() && is_scalable(object)),
        false => 0,
    };
    for object in frame.objects.iter_mut().filter(|object| !object.fixed) {
        if is_scalable(object) {
            let is_above_saves = object.saved_register.is_some() && above_saves > 0;
            let top = if is_laid_out && !is_above_saves { -saves } else { 0 };
            object.offset = object.offset.saturating_mul(vscale).saturating_add(top);
            object.size = object.size.map(|bytes| bytes.saturating_mul(vscale as u64));
            object.other_keys = Some(format!("stack-id: {SIZED_VECTOR}").as_str().into());
        } else if is_laid_out {
            object.offset = object.offset.saturating_sub(if object.offset < -saves { area } else { above_saves });
        }
    }
    if is_laid_out {
        frame.stack_size = frame.stack_size.saturating_add(area as u64);
    }
}
