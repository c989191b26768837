//! The functions whose frame layout is not followed.

use passproof_mir::ir::{IrFunction, IrModule};
use passproof_mir::{Flag, Function, Instruction, Operand, RegisterFlag, StackObject};
use passproof_semantics::{PlaceSet, Target, Trait};
use rustc_hash::FxHashSet;

use super::spills::takes_address_of_spill_slot;
use crate::opcodes::is;

/// Conventions whose callee-saved registers are C's, and whose callers pop the arguments.
const PLAIN_CONVENTIONS: [&str; 5] = ["ccc", "fastcc", "arm_apcscc", "arm_aapcscc", "arm_aapcs_vfpcc"];
/// Attributes that give a function another prologue, or none.
const SPECIAL_PROLOGUES: [&str; 6] =
    ["interrupt", "naked", "split-stack", "cmse_nonsecure_entry", "no_callee_saved_registers", "shadowcallstack"];
const LARGEST_FRAME: u64 = 1 << 31;

/// Whether it saves the registers that C does, in the usual way.
pub(crate) fn has_plain_convention(declared: &IrFunction) -> bool {
    declared.calling_convention().is_none_or(|name| PLAIN_CONVENTIONS.contains(&name))
        && !declared.has_scalable_signature
        && SPECIAL_PROLOGUES.iter().all(|name| declared.attribute(name).is_none())
}

pub(super) fn unmodelled(
    before: &Function,
    after: &Function,
    target: &Target,
    ir: Option<&IrModule>,
) -> Option<&'static str> {
    if let Some(declared) = ir.and_then(|ir| ir.function(&before.name)) {
        if !has_plain_convention(declared) && before.key("isEntryFunction") != Some("true") {
            return Some("frame layout under another calling convention");
        }
        // LLVM may save nothing for it.
        if declared.attribute("noreturn").is_some() && before.instructions().any(|it| is(it, Trait::Return, target)) {
            return Some("a return from a noreturn function");
        }
    }
    if [before, after].iter().any(|function| function.other_keys.contains("calleeSavedRegisters:")) {
        return Some("frame layout with a list of callee-saved registers of its own");
    }
    if ir.and_then(|ir| ir.function(&before.name)).is_some_and(|it| it.attribute("alignstack").is_some()) {
        return Some("a function that asks for its own stack alignment");
    }
    if declares_false_save(after, target) {
        return Some("a register that the frame says is saved, and that no prologue reads");
    }
    let is_popped_by_callee = before.instructions().any(|it| {
        let pops = it.opcode.ends_with("ADJCALLSTACKUP") && it.operands.get(1).and_then(Operand::immediate) > Some(0);
        pops || (it.opcode.starts_with("TCRETURN") && it.operands.get(1).and_then(Operand::immediate).unwrap_or(0) != 0)
    });
    let pops_own =
        before.key("bytesInStackArgArea").or(before.key("argumentStackToRestore")).is_some_and(|it| it != "0");
    // A GPU has the same key, and there the caller frees the arguments.
    if is_popped_by_callee || (pops_own && target.architecture.gpu().is_none()) {
        return Some("frame layout where the callee pops the arguments");
    }
    let objects = || before.frame.objects.iter().chain(&after.frame.objects);
    if objects().any(|object| object.key("stack-id").is_some_and(|id| id != "default")) {
        return Some("an object on another stack");
    }
    let is_huge =
        |object: &StackObject| object.size > Some(LARGEST_FRAME) || object.offset.unsigned_abs() > LARGEST_FRAME;
    if after.frame.stack_size > LARGEST_FRAME || objects().any(is_huge) {
        return Some("a frame of over 2 GiB");
    }
    if before.key("isFrameAddressTaken") == Some("true") || before.key("callsEHReturn") == Some("true") {
        return Some("a function that reads its own frame record");
    }
    if before.frame.objects.iter().all(|object| object.size.is_some()) && moves_stack_pointer(before, target) {
        return Some("a function that moves the stack pointer itself");
    }
    if takes_address_of_spill_slot(before, target) {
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

fn moves_stack_pointer(function: &Function, target: &Target) -> bool {
    let Some((pointer, _)) = &target.architecture.abi(target, function).stack_pointer else { return false };
    let explicit = function.instructions().flat_map(Instruction::defs).filter(|def| !def.is(RegisterFlag::Implicit));
    let names: FxHashSet<_> = explicit.filter_map(|def| def.register.as_physical()).collect();
    names.into_iter().any(|name| target.register(name).is_some_and(|written| written.overlaps(pointer)))
}
