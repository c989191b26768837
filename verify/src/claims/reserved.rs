//! Registers that look free to the model, and that the allocator must leave alone.

use passproof_mir::RegisterFlag;
use passproof_semantics::{Op, Program, Storage};

pub(super) fn misuse(before: &Program, after: &Program) -> Option<&'static str> {
    // Any callee, or a signal handler, may read one.
    let reserved = before.target.architecture.reserved_by_features(before.target);
    if reserved.iter().any(|register| writes(before, register) || writes(after, register)) {
        return Some("a write to a register that the subtarget reserves");
    }
    allocates_pointer_into_frame(before, after).then_some("a value in a frame or base pointer that the function needs")
}

fn writes(program: &Program, register: &Storage) -> bool {
    let mut explicit = program.ops.iter().flat_map(Op::defs).filter(|(def, _)| !def.is(RegisterFlag::Implicit));
    explicit.any(|(_, written)| written.overlaps(register))
}

/// Frame layout will set these pointers, and counts on them until the epilogue.
fn allocates_pointer_into_frame(before: &Program, after: &Program) -> bool {
    let (function, architecture) = (before.function, before.target.architecture);
    if before.has_ideal_frame() || function.frame.callee_saves_valid || architecture.gpu().is_some() {
        return false;
    }
    let needs_frame_pointer = function.frame.has_variable_size()
        || (!function.frame.other_keys.is_empty() && function.key("isFrameAddressTaken") == Some("true"));
    if !needs_frame_pointer && function.frame.other_keys.is_empty() {
        return false;
    }
    let Some(convention) = architecture.frame_convention(before.target, function) else { return needs_frame_pointer };
    let frame_pointer = Some(&convention.frame_pointer).filter(|_| needs_frame_pointer);
    let base_pointer = convention.base_pointer.as_ref().filter(|_| convention.may_need_base_pointer);
    frame_pointer.into_iter().chain(base_pointer).any(|pointer| writes(after, pointer) && !writes(before, pointer))
}
