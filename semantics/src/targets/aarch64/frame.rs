//! What `AArch64FrameLowering` does.

use passproof_mir::{Function, StackObject};

use super::control::LINK_REGISTER;
use super::registers::View;
use crate::{FrameConvention, Target};

/// Windows needs a call to `__chkstk` for a frame of this size.
const PAGE: u64 = 4096;

pub(super) fn convention(target: &Target, laid_out: &Function) -> Option<FrameConvention> {
    // A funclet has a prologue of its own, and `-fcall-saved-xN` keeps more registers than the convention does.
    let keeps_more = (8..=18).any(|number| target.has(&format!("call-saved-x{number}")));
    if keeps_more || laid_out.key("hasEHFunclets") == Some("true") {
        return None;
    }
    if is_windows(target) && laid_out.frame.stack_size >= PAGE {
        return None;
    }
    Some(FrameConvention {
        stack_alignment: 16,
        link_register: Some(LINK_REGISTER.clone()),
        frame_pointer: View::X.storage(29),
        base_pointer: Some(View::X.storage(19)),
        may_need_base_pointer: may_need_base_pointer(laid_out),
        first_argument: 0,
        record: None,
        always_reserves_call_frame: false,
    })
}

fn may_need_base_pointer(function: &Function) -> bool {
    let is_out_of_reach = |object: &StackObject| {
        (object.alignment > 16 && !object.fixed) || object.key("stack-id").is_some_and(|id| id != "default")
    };
    let frame = &function.frame;
    frame.has_variable_size()
        && (function.size_under("localFrameSize") >= 256 || frame.objects.iter().any(is_out_of_reach))
}

pub(super) fn is_windows(target: &Target) -> bool {
    ["windows", "win32", "mingw"].iter().any(|system| target.triple.contains(system))
}
