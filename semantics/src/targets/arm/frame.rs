//! What `ARMFrameLowering` and `Thumb1FrameLowering` do.

use passproof_mir::Function;

use super::encoding::InstructionSet;
use super::registers::{LR, storages};
use crate::{FrameConvention, Storage, Target};

pub(super) fn convention(target: &Target, laid_out: &Function) -> Option<FrameConvention> {
    let is_for = |platform: &str| target.triple.contains(platform);
    // A callee-saved register that is reserved is not saved.
    let reserves_more = !reserved_by_features(target).is_empty();
    if reserves_more || is_for("windows") || is_for("win32") || is_for("watchos") || is_for("v7k") {
        return None;
    }
    // The older APCS is the default for Darwin's application processors, and for NetBSD.
    let is_darwin = (is_for("apple") || is_for("darwin") || is_for("ios")) && !target.has("mclass");
    let is_apcs = is_darwin || target.triple.ends_with("netbsd");
    let is_thumb = InstructionSet::of(target) != InstructionSet::Arm;
    let uses_r7 = is_for("apple")
        || is_for("darwin")
        || (is_thumb && !target.has("aapcs-frame-chain") && !target.has("aapcs-frame-chain-leaf"));
    let stack_alignment = if is_apcs { 4 } else { 8 };
    Some(FrameConvention {
        stack_alignment,
        may_need_base_pointer: may_need_base_pointer(target, laid_out, stack_alignment),
        link_register: Some(LR.clone()),
        frame_pointer: storages(if uses_r7 { "r7" } else { "r11" }).pop()?,
        base_pointer: storages("r6").pop(),
        first_argument: 0,
        record: None,
        always_reserves_call_frame: false,
    })
}

pub(super) fn reserved_by_features(target: &Target) -> Vec<Storage> {
    let features = ["reserve-r6", "reserve-r7", "reserve-r8", "reserve-r9", "reserve-r10", "reserve-r11"];
    let reserved = features.into_iter().filter(|feature| target.has(feature));
    reserved.flat_map(|feature| storages(feature.trim_start_matches("reserve-"))).collect()
}

fn may_need_base_pointer(target: &Target, function: &Function, stack_alignment: u64) -> bool {
    let (frame, set) = (&function.frame, InstructionSet::of(target));
    // A call frame that takes half the reach of a load is made anew for each call.
    let largest_kept = if set == InstructionSet::Thumb1 { 509 } else { 2046 };
    let moves_stack_pointer = frame.has_variable_size() || function.size_under("maxCallFrameSize") > largest_kept;
    let is_out_of_reach = match set {
        InstructionSet::Arm => false,
        InstructionSet::Thumb1 => true,
        InstructionSet::Thumb2 => function.size_under("localFrameSize") >= 128,
    };
    moves_stack_pointer
        && (is_out_of_reach || frame.objects.iter().any(|it| it.alignment > stack_alignment && !it.fixed))
}
