//! What `ARMFrameLowering` and `Thumb1FrameLowering` do.

use passproof_mir::Function;

use super::encoding::InstructionSet;
use super::registers::{LR, storages};
use crate::{FrameConvention, Target};

pub(super) fn convention(target: &Target, _laid_out: &Function) -> Option<FrameConvention> {
    let is_for = |platform: &str| target.triple.contains(platform);
    // A callee-saved register that is reserved is not saved.
    let reserves_more = (6..=11).any(|number| target.has(&format!("reserve-r{number}")));
    if reserves_more || is_for("windows") || is_for("win32") || is_for("watchos") || is_for("v7k") {
        return None;
    }
    // The older APCS is the default for Darwin's application processors, NetBSD and the old GNU ABI.
    let is_darwin = (is_for("apple") || is_for("darwin") || is_for("ios")) && !target.has("mclass");
    let is_apcs = is_darwin || target.triple.ends_with("-gnu") || target.triple.ends_with("netbsd");
    let is_thumb = InstructionSet::of(target) != InstructionSet::Arm;
    let uses_r7 = is_for("apple")
        || is_for("darwin")
        || (is_thumb && !target.has("aapcs-frame-chain") && !target.has("aapcs-frame-chain-leaf"));
    Some(FrameConvention {
        stack_alignment: if is_apcs { 4 } else { 8 },
        link_register: LR.clone(),
        frame_pointer: storages(if uses_r7 { "r7" } else { "r11" }).pop()?,
        base_pointer: storages("r6").pop(),
        first_argument: 0,
        record: None,
        always_reserves_call_frame: false,
    })
}
