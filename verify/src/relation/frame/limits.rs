//! The functions whose frame layout is not followed.

use passproof_mir::ir::{IrFunction, IrModule};
use passproof_mir::{Flag, Function, Instruction, Operand, RegisterFlag, StackObject};
use passproof_semantics::{PlaceSet, Storage, Target, Trait, saves_like_c};
use rustc_hash::FxHashSet;

use super::spills::{exposed_spill_slots, is_in_memory};
use crate::opcodes::{is, moves_stack_for_tail_call};

pub(super) const OTHER_CONVENTION: &str = "frame layout under another calling convention";
/// Attributes that give a function another prologue, or none.
const SPECIAL_PROLOGUES: [&str; 7] = [
    "no_caller_saved_registers",
    "interrupt",
    "naked",
    "split-stack",
    "cmse_nonsecure_entry",
    "no_callee_saved_registers",
    "shadowcallstack",
];
const LARGEST_FRAME: u64 = 1 << 31;

/// Whether it saves the registers that C does, in the usual way.
pub(crate) fn has_plain_convention(declared: &IrFunction) -> bool {
    saves_like_c(convention_of(declared)) && !has_special_prologue(declared)
}

pub(super) fn convention_of(declared: &IrFunction) -> &str {
    match declared.calling_convention().unwrap_or("ccc") {
        "ccc" | "fastcc" if declared.has_scalable_signature => "aarch64_sve_vector_pcs",
        named => named,
    }
}

fn has_special_prologue(declared: &IrFunction) -> bool {
    SPECIAL_PROLOGUES.iter().any(|name| declared.attribute(name).is_some())
}

pub(super) fn unmodelled(
    before: &Function,
    after: &Function,
    target: &Target,
    ir: Option<&IrModule>,
) -> Option<&'static str> {
    let declared = ir.and_then(|ir| ir.function(&before.name));
    if declared.is_some_and(has_special_prologue) && before.key("isEntryFunction") != Some("true") {
        return Some(OTHER_CONVENTION);
    }
    if [before, after].iter().any(|function| function.other_keys.contains("calleeSavedRegisters:")) {
        return Some("frame layout with a list of callee-saved registers of its own");
    }
    if declared.is_some_and(|it| it.attribute("alignstack").or(it.attribute("stackrealign")).is_some())
        || ir.is_some_and(|ir| ir.overrides_stack_alignment)
    {
        return Some("a function that asks for its own stack alignment");
    }
    if declares_false_save(after, target) {
        return Some("a register that the frame says is saved, and that no prologue reads");
    }
    let is_popped_by_callee = before.instructions().any(|it| {
        let pops = it.is_call_stack_up() && it.operands.get(1).and_then(Operand::immediate) > Some(0);
        pops || moves_stack_for_tail_call(it, target)
    });
    let pops_own =
        before.key("bytesInStackArgArea").or(before.key("argumentStackToRestore")).is_some_and(|it| it != "0");
    // A GPU has the same key, and there the caller frees the arguments.
    if is_popped_by_callee || (pops_own && target.architecture.gpu().is_none()) {
        return Some("frame layout where the callee pops the arguments");
    }
    let objects = || before.frame.objects.iter().chain(&after.frame.objects);
    // Scalar spills that have found no lane go to memory.
    if !objects().all(|object| is_in_memory(object) || object.key("stack-id") == Some("sgpr-spill")) {
        return Some("an object on another stack");
    }
    let is_huge =
        |object: &StackObject| object.size > Some(LARGEST_FRAME) || object.offset.unsigned_abs() > LARGEST_FRAME;
    if after.frame.stack_size > LARGEST_FRAME || objects().any(is_huge) {
        return Some("a frame of over 2 GiB");
    }
    if reads_frame_record(before, target) || before.key("callsEHReturn") == Some("true") {
        return Some("a function that reads its own frame record");
    }
    if before.frame.objects.iter().all(|object| object.size.is_some()) && moves_stack_pointer(before, target) {
        return Some("a function that moves the stack pointer itself");
    }
    if !exposed_spill_slots(before, target).is_empty() {
        return Some("a spill slot whose address is taken");
    }
    let keeps_index = after.instructions().any(Instruction::has_frame_index);
    keeps_index.then_some("a frame index that outlasts frame layout")
}

/// Later passes take a register that is saved for one that they may use.
fn declares_false_save(after: &Function, target: &Target) -> bool {
    let saves = after.instructions().filter(|it| it.flags.has(Flag::FrameSetup) || is(it, Trait::Stores, target));
    let read = saves.flat_map(Instruction::uses).filter_map(|used| target.register(used.register.as_physical()?));
    let read: PlaceSet = read.collect::<Vec<_>>().iter().collect();
    let mut declared = after.frame.objects.iter().filter_map(|object| target.register(object.saved_register?));
    declared.any(|register| !read.overlaps(&register))
}

fn reads_frame_record(function: &Function, target: &Target) -> bool {
    if function.key("isFrameAddressTaken") != Some("true") {
        return false;
    }
    let Some(convention) = target.architecture.frame_convention(target, function) else { return true };
    let is_frame_pointer = |read: Storage| read.overlaps(&convention.frame_pointer);
    let mut read = function.instructions().flat_map(Instruction::uses).filter_map(|it| it.register.as_physical());
    read.any(|name| target.register(name).is_some_and(is_frame_pointer))
}

fn moves_stack_pointer(function: &Function, target: &Target) -> bool {
    let Some((pointer, _)) = &target.architecture.abi(target, function).stack_pointer else { return false };
    let explicit = function.instructions().flat_map(Instruction::defs).filter(|def| !def.is(RegisterFlag::Implicit));
    let names: FxHashSet<_> = explicit.filter_map(|def| def.register.as_physical()).collect();
    names.into_iter().any(|name| target.register(name).is_some_and(|written| written.overlaps(pointer)))
}
