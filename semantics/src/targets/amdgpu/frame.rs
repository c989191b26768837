//! What `si-lower-sgpr-spills` and `SIFrameLowering` do to a function's frame.

use std::collections::BTreeSet;

use passproof_mir::{Function, Instruction, RegisterFlag};

use super::abi::{DESCRIPTOR, has_flat_scratch};
use super::info::{is_entry_function, whole_wave_registers};
use super::registers::{Bank, named};
use super::view::vector_operands;
use super::wave::lanes;
use super::{activity, kernel, spill_lanes};
use crate::{FrameStep, IdealEpilogue, Op, PlaceSet, Program, Slot, StackOrigin, Storage, Trait, WaveFrame, WaveStack};

const STACK_POINTER: &str = "sgpr32";
const FRAME_POINTER: &str = "sgpr33";
const BASE_POINTER: &str = "sgpr34";
const GREATEST_REALIGNMENT: u64 = 1 << 16;

fn is_call_frame(instruction: &Instruction) -> bool {
    instruction.opcode.starts_with("ADJCALLSTACK")
}

fn writes_lanes(function: &Function) -> bool {
    function.instructions().any(|each| spill_lanes::is_write(&each.opcode))
}

pub(super) fn step(before: &Function, after: &Function) -> Option<FrameStep> {
    if before.frame.stack_size > 0 {
        return None;
    }
    let has_call_frames = |function: &Function| function.instructions().any(is_call_frame);
    let has_calls = || after.instructions().any(|each| each.opcode == "SI_CALL");
    let loses_call_frames = has_call_frames(before) && !has_call_frames(after) && has_calls();
    if after.frame.stack_size > 0 || (loses_call_frames && after.frame.objects.is_empty()) {
        return Some(FrameStep::Layout);
    }
    // Older releases print no `isCalleeSavedInfoValid`.
    let declares_saves = !before.frame.callee_saves_valid && after.frame.callee_saves_valid;
    (declares_saves || (!writes_lanes(before) && writes_lanes(after))).then_some(FrameStep::ScalarSaves)
}

fn is_vector(slot: &Slot) -> bool {
    Bank::of(&slot.name()).is_per_lane()
}

fn callee_saved(program: &Program) -> impl Iterator<Item = Slot> {
    program.abi.callee_saved.iter().flat_map(Storage::places).map(|place| place.slot)
}

/// The callee-saved registers that the function writes.
fn written_saves(program: &Program) -> Vec<Slot> {
    let written: PlaceSet = program.ops.iter().flat_map(Op::defs).map(|(_, storage)| storage).collect();
    callee_saved(program).filter(|&slot| written.mask(slot) != 0).collect()
}

/// `isCalleeSavedInfoValid` is set once the scalar registers are saved, well ahead of the vector ones.
pub(super) fn saved_later(program: &Program) -> PlaceSet {
    let is_early = |op: &Op| {
        is_call_frame(op.instruction)
            || op.instruction.has_frame_index()
            || op.registers().any(|(operand, _)| operand.register.as_virtual().is_some())
    };
    let frame = &program.function.frame;
    let awaits_layout = match &program.frame.placement.wave {
        Some(wave) => wave.step == FrameStep::ScalarSaves,
        // No vector register is saved without a frame.
        None if frame.callee_saves_valid && frame.stack_size == 0 => {
            program.ops.iter().filter(|op| !op.is(Trait::Meta)).any(is_early)
                || written_saves(program).iter().any(is_vector)
        }
        None => false,
    };
    let mut later = PlaceSet::default();
    if awaits_layout {
        callee_saved(program).filter(is_vector).for_each(|slot| later.insert_place(slot.whole()));
    }
    later
}

pub(super) fn is_missing(program: &Program) -> bool {
    let has_caller = !is_entry_function(program.function) && !program.abi.callee_saved.is_empty();
    has_caller
        && program.function.frame.stack_size == 0
        && (written_saves(program).iter().any(is_vector) || borrowed(program).is_ok_and(|slots| !slots.is_empty()))
}

/// Fails with what is not modelled.
pub(super) fn frames(step: FrameStep, before: &Program, after: &Program) -> Result<[WaveFrame; 2], &'static str> {
    let (vectors, mut scalars): (Vec<Slot>, Vec<Slot>) = written_saves(before).into_iter().partition(is_vector);
    let frame_pointer = named(FRAME_POINTER);
    let names_frame_pointer = |program: &Program| {
        program.ops.iter().flat_map(Op::registers).any(|(_, storage)| storage.overlaps(&frame_pointer))
    };
    let sets_frame_pointer = || {
        let writes = |program: &Program| {
            program.ops.iter().flat_map(Op::defs).filter(|(_, storage)| storage.overlaps(&frame_pointer)).count()
        };
        writes(after) > writes(before)
    };
    // If the prologue sets it, an allocator would have left it alone.
    if names_frame_pointer(before) && sets_frame_pointer() {
        return Err("a frame pointer that is used ahead of the prologue");
    }
    let mut ideal = IdealEpilogue::default();
    let mut real = WaveFrame { step, stack: None, ideal: None, borrowed: Vec::new() };
    if step == FrameStep::ScalarSaves {
        // `prologepilog` alone declares the saves too, and makes none of these.
        if !scalars.is_empty() && !writes_lanes(after.function) {
            return Err("callee-saved SGPRs that are not saved in lanes");
        }
        ideal.restored = scalars;
    } else if is_entry_function(before.function) {
        real.stack = Some(stack(before, after)?);
        kernel::check_sources(before, after)?;
        // No caller sees them.
        let pointers = [STACK_POINTER, FRAME_POINTER].map(named);
        let set = kernel::set_on_demand(before.function).chain(pointers).chain(before.abi.callee_saved.iter().cloned());
        ideal.spent = set.flat_map(|register| register.places().to_vec()).map(|place| place.slot).collect();
    } else if before.abi.callee_saved.is_empty() {
        // It ends the program, so nothing is restored.
        real.stack = Some(stack(before, after)?);
        ideal.spent = named(STACK_POINTER).places().iter().map(|place| place.slot).collect();
    } else {
        real.stack = Some(stack(before, after)?);
        let declared = whole_wave_registers(before.function);
        let is_declared = |slot: &Slot| declared.iter().any(|register| register.overlaps(&slot.whole().into()));
        if !borrowed(before)?.iter().all(is_declared) {
            return Err("a write to inactive lanes of a VGPR that is not reserved for it");
        }
        let mut results = before.ops.iter().filter(|op| op.is(Trait::Return)).flat_map(Op::uses);
        if results.any(|(_, result)| declared.iter().any(|register| register.overlaps(result))) {
            return Err("a result in a VGPR that is reserved for the whole wave");
        }
        (ideal.restored, ideal.restored_in_active_lanes) = vectors.into_iter().partition(is_declared);
        if !before.function.frame.callee_saves_valid {
            ideal.spent = std::mem::take(&mut scalars);
        }
        real.borrowed = borrowed(after)?.into_iter().collect();
    }
    Ok([WaveFrame { ideal: Some(ideal), borrowed: Vec::new(), ..real.clone() }, real])
}

fn stack(before: &Program, after: &Program) -> Result<WaveStack, &'static str> {
    let (function, pointer) = (before.function, named(STACK_POINTER));
    let names = |key: &str, register: &str| function.key(key).and_then(|it| it.strip_prefix('$')) == Some(register);
    let is_flat = has_flat_scratch(before.target);
    let has_calls = before.ops.iter().any(|op| op.is(Trait::Call) && !op.is(Trait::Return));
    let is_kernel = is_entry_function(function);
    let has_pointer = names("stackPtrOffsetReg", STACK_POINTER) || (is_kernel && !has_calls);
    let has_descriptor = [DESCRIPTOR, "private_rsrc_reg"].iter().any(|register| names("scratchRSrcReg", register));
    if !has_pointer || !(is_flat || is_kernel || has_descriptor) {
        return Err("a stack that is reached through other registers than the usual ones");
    }
    if after.function.key("scratchReservedForDynamicVGPRs").is_some_and(|bytes| bytes != "0") {
        return Err("a stack that begins with room for dynamic VGPRs");
    }
    if ["isChainFunction", "isWholeWaveFunction"].iter().any(|key| function.key(key) == Some("true")) {
        return Err("frame layout under another calling convention");
    }
    for op in &before.ops {
        let mut explicit = op.registers().filter(|(operand, _)| !operand.is(RegisterFlag::Implicit));
        let needs_pointer = explicit.any(|(operand, it)| it.overlaps(&pointer) && (operand.is_def() || !has_calls));
        let moves_it = is_call_frame(op.instruction) && op.immediate(0) != Some(0);
        let overwrites_it = !is_call_frame(op.instruction) && op.defs().any(|(_, it)| it.overlaps(&pointer));
        if moves_it || overwrites_it || (needs_pointer && !op.opcode().starts_with("SI_SPILL_")) {
            return Err("a function that handles its own stack pointer");
        }
    }
    let origin = if is_kernel { StackOrigin::Kernel } else { realignment(after.function)? };
    let padding = if let StackOrigin::Realigned(alignment) = origin { alignment } else { 0 };
    let depth = if has_calls { after.function.frame.stack_size.saturating_add(padding) as i64 } else { 0 };
    Ok(WaveStack { pointer, origin, shift: if is_flat { 0 } else { lanes(before.target).ilog2() }, depth })
}

/// A callable function's prologue realigns its frame if an object asks for more than its caller promises.
fn realignment(function: &Function) -> Result<StackOrigin, &'static str> {
    let objects = &function.frame.objects;
    let declared = function.key("maxAlignment").and_then(|bytes| bytes.parse().ok());
    let alignment = objects.iter().filter(|it| !it.fixed).map(|it| it.alignment).chain(declared).max().unwrap_or(1);
    if alignment <= WaveStack::ALIGNMENT {
        return Ok(StackOrigin::Caller);
    }
    if !alignment.is_power_of_two() || alignment > GREATEST_REALIGNMENT || objects.iter().any(|it| it.fixed) {
        return Err("a realigned frame with stack arguments, or with an unusual alignment");
    }
    Ok(StackOrigin::Realigned(alignment))
}

/// The vector registers that may be written in lanes that were off on entry.
fn borrowed(program: &Program) -> Result<BTreeSet<Slot>, &'static str> {
    let activity = activity::of(program, &Default::default()).ok_or("frame layout around unusual writes of exec")?;
    let mut slots = BTreeSet::new();
    for (site, op) in program.ops.iter().enumerate() {
        let ignores_exec = spill_lanes::is_write(op.opcode());
        if ignores_exec || activity.whole_wave.contains(&site) {
            let written = vector_operands(op, program).filter(|(operand, _)| operand.is_def());
            slots.extend(written.flat_map(|(_, storage)| storage.places()).map(|place| place.slot));
        }
    }
    Ok(slots)
}

/// The whole-wave VGPRs, the frame pointer, and the base pointer if the function sets one.
pub(super) fn reserved(program: &Program) -> PlaceSet {
    let mut reserved: PlaceSet = whole_wave_registers(program.function).iter().collect();
    if let Some(pointer) = program.function.key("frameOffsetReg").and_then(|name| name.strip_prefix('$')) {
        reserved.insert(&named(pointer));
    }
    let [base, top] = [BASE_POINTER, STACK_POINTER].map(named);
    if program.ops.iter().any(|op| op.storage(0) == Some(&base) && op.storage(1) == Some(&top)) {
        reserved.insert(&base);
    }
    beyond_budget(program).iter().for_each(|register| reserved.insert(register));
    reserved
}

/// LLVM reserves the AGPRs past the function's budget, which MIR does not state. A prologue lists each register that it
/// saves as live-in unless it is reserved. These are the ones that it reads and does not list, and only epilogues write.
fn beyond_budget(program: &Program) -> Vec<Storage> {
    let Some(entry) = program.blocks.first().filter(|_| program.function.frame.stack_size > 0) else {
        return Vec::new();
    };
    let listed: Vec<Storage> =
        entry.source.live_ins.iter().filter_map(|(name, _)| program.target.register(*name)).collect();
    let returns = program.ops.iter().filter(|op| op.is(Trait::Return)).count();
    let is_only_restored = |register: &Storage| {
        let mut in_entry = program.ops[entry.sites.clone()].iter().flat_map(Op::registers);
        let writes = program.ops.iter().flat_map(Op::defs).filter(|(_, written)| written.overlaps(register));
        in_entry.find(|(_, named)| named.overlaps(register)).is_some_and(|(first, _)| !first.is_def())
            && writes.count() <= returns
    };
    let is_save = |op: &&Op| op.opcode().starts_with("V_ACCVGPR_READ") || op.is(Trait::Stores);
    let saved = program.ops[entry.sites.clone()].iter().filter(is_save).flat_map(Op::uses).map(|(_, read)| read);
    let is_accumulator = |register: &&Storage| register.places()[0].slot.name().starts_with("agpr");
    let unlisted = saved.filter(is_accumulator).filter(|register| !listed.iter().any(|it| it.overlaps(register)));
    unlisted.filter(|register| is_only_restored(register)).cloned().collect()
}

/// Whether the descriptor of the stack is the caller's throughout.
pub(super) fn keeps_descriptor(program: &Program) -> bool {
    let descriptor = named(DESCRIPTOR);
    program.abi.reserved.contains(&descriptor)
        && !program.ops.iter().flat_map(Op::defs).any(|(_, written)| written.overlaps(&descriptor))
}
