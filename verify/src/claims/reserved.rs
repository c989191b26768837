//! Registers that look free to the model, and that the allocator must leave alone.

use passproof_mir::RegisterFlag;
use passproof_mir::ir::{IrFunction, IrModule};
use passproof_semantics::{Op, Program, Storage, Trait};

const USUAL_ALIGNMENT: u64 = 16;

pub(super) fn misuse(before: &Program, after: &Program, ir: Option<&IrModule>) -> Option<&'static str> {
    // Any callee, or a signal handler, may read one.
    let reserved = before.target.architecture.reserved_by_features(before.target);
    if reserved.iter().any(|register| writes(before, register) || writes(after, register)) {
        return Some("a write to a register that the subtarget reserves");
    }
    let declared = ir.and_then(|ir| ir.function(&before.function.name));
    let may_realign = declared.is_none_or(|it| it.attribute("no-realign-stack").is_none());
    if !may_realign && largest_alignment(after) > largest_alignment(before).max(USUAL_ALIGNMENT) {
        return Some("a new stack object that is aligned more than the stack may be");
    }
    allocates_pointer_into_frame(before, after, declared)
        .then_some("a value in a frame or base pointer that the function needs")
}

fn writes(program: &Program, register: &Storage) -> bool {
    let mut explicit = program.ops.iter().flat_map(Op::defs).filter(|(def, _)| !def.is(RegisterFlag::Implicit));
    explicit.any(|(_, written)| written.overlaps(register))
}

fn largest_alignment(program: &Program) -> u64 {
    program.function.frame.objects.iter().filter(|it| !it.fixed).map(|it| it.alignment).max().unwrap_or(0)
}

/// Frame layout will set these pointers, and counts on them until the epilogue.
fn allocates_pointer_into_frame(before: &Program, after: &Program, declared: Option<&IrFunction>) -> bool {
    let (function, architecture) = (before.function, before.target.architecture);
    if before.has_ideal_frame() || function.frame.callee_saves_valid || architecture.gpu().is_some() {
        return false;
    }
    let attribute = |name: &str| declared.and_then(|it| it.attribute(name));
    let is_set = |key: &str| !function.frame.other_keys.is_empty() && function.key(key) == Some("true");
    let calls = || before.ops.iter().any(|op| op.is(Trait::Call) && !op.is(Trait::Return));
    let moves_stack = function.frame.has_variable_size() || is_set("hasOpaqueSPAdjustment");
    let is_realigned = attribute("no-realign-stack").is_none()
        && (attribute("stackrealign").or(attribute("alignstack")).is_some()
            || largest_alignment(after) > USUAL_ALIGNMENT);
    let needs_frame_pointer = moves_stack
        || is_realigned
        || is_set("isFrameAddressTaken")
        || attribute("frame-pointer").is_some_and(|kept| kept == "all" || (kept.starts_with("non-leaf") && calls()));
    if !needs_frame_pointer && function.frame.other_keys.is_empty() {
        return false;
    }
    let Some(convention) = architecture.frame_convention(before.target, function) else {
        return function.frame.has_variable_size() || is_set("isFrameAddressTaken");
    };
    let frame_pointer = Some(&convention.frame_pointer).filter(|_| needs_frame_pointer);
    let needs_base_pointer = convention.may_need_base_pointer || (is_realigned && moves_stack);
    let base_pointer = convention.base_pointer.as_ref().filter(|_| needs_base_pointer);
    frame_pointer.into_iter().chain(base_pointer).any(|pointer| writes(after, pointer) && !writes(before, pointer))
}
