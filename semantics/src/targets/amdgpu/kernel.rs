//! The stack of a kernel or shader, which has no caller to set it up.
//!
//! It is given the scratch memory of the whole dispatch and its wave's offset in that, and adds the two: once for the
//! descriptor that MUBUF instructions use, and once for `flat_scr`. LLVM's AMDGPUUsage has the rules, under "Kernel Prolog".

use passproof_mir::{Function, Instruction, Operand, Register, RegisterFlag};
use passproof_smt::Term;

use super::abi::has_flat_scratch;
use super::info::{is_entry_function, preloaded};
use super::memory::is_scratch_buffer_access;
use super::registers::{named, storage};
use crate::{Machine, Op, Program, Registers, StackOrigin, Storage, Target, Trait};

const FLAT_SCRATCH: &str = "flat_scr";
const WAVE_OFFSET: &str = "privateSegmentWaveByteOffset";

/// Whether the function is compared across the set-up of its stack.
fn is_being_set_up(program: &Program) -> bool {
    let stack = program.frame.placement.wave.as_ref().and_then(|wave| wave.stack.as_ref());
    stack.is_some_and(|stack| stack.origin == StackOrigin::Kernel)
}

/// The hardware sets `flat_scr` itself.
fn is_architected(target: &Target) -> bool {
    target.generation() >= 11 || target.has("gfx940-insts")
}

fn on_entry(function: &Function, argument: &str) -> Option<Vec<Term>> {
    Some(preloaded(function, argument)?.places().iter().map(|&place| Registers::default().get(place)).collect())
}

fn wave_offset(function: &Function) -> Option<Term> {
    on_entry(function, WAVE_OFFSET)?.first().copied()
}

fn plus(low: Term, high: Term, offset: Term) -> [Term; 2] {
    [low + offset, high + low.carry(offset).zext(32)]
}

/// The dwords of the descriptor of this wave's stack.
fn descriptor(function: &Function) -> Option<[Term; 4]> {
    let [low, high, records, format] = on_entry(function, "privateSegmentBuffer")?.try_into().ok()?;
    let [low, high] = plus(low, high, wave_offset(function)?);
    Some([low, high, records, format])
}

/// The dwords that `flat_scr` must hold. Until gfx9, they are a size and an offset in units of 256 bytes.
fn flat_scratch(program: &Program) -> Option<[Term; 2]> {
    if is_architected(program.target) {
        return None;
    }
    let [low, high] = on_entry(program.function, "flatScratchInit")?.try_into().ok()?;
    let offset = wave_offset(program.function)?;
    Some(if program.target.generation() >= 9 { plus(low, high, offset) } else { [high, (low + offset) >> 8] })
}

fn descriptor_register(function: &Function) -> Option<Storage> {
    storage(function.key("scratchRSrcReg")?.strip_prefix('$')?)
}

/// What a faultless prologue does, but for the stack pointer.
pub(super) fn set_up(program: &Program, registers: &mut Registers) {
    let mut set = |register: Storage, dwords: &[Term]| {
        register.places().iter().zip(dwords).for_each(|(&place, &dword)| registers.set(place, dword));
    };
    if let (Some(register), Some(dwords)) = (descriptor_register(program.function), descriptor(program.function))
        && !has_flat_scratch(program.target)
    {
        set(register, &dwords);
    }
    if let Some(dwords) = flat_scratch(program) {
        set(named(FLAT_SCRATCH), &dwords);
    }
}

/// The registers that a prologue sets only if it sees a need.
pub(super) fn set_on_demand(function: &Function) -> impl Iterator<Item = Storage> {
    descriptor_register(function).into_iter().chain([named(FLAT_SCRATCH)])
}

/// Under PAL and Mesa these values come from tables and relocations instead, which have no model.
pub(super) fn check_sources(before: &Program, after: &Program) -> Result<(), &'static str> {
    let needs_stack = |op: &Op| match has_flat_scratch(after.target) {
        _ if op.is(Trait::Call) => true,
        true => op.opcode().starts_with("SCRATCH_"),
        false => is_scratch_buffer_access(op, after),
    };
    let has_source = match has_flat_scratch(after.target) {
        true => is_architected(after.target) || flat_scratch(after).is_some(),
        false => descriptor(after.function).is_some(),
    };
    let placeholder = Register::physical("private_rsrc_reg");
    if after.ops.iter().any(|op| op.registers().any(|(operand, _)| operand.register == placeholder)) {
        return Err("a kernel whose descriptor has been given no registers");
    }
    let scalar_loads = |program: &Program| program.ops.iter().filter(|op| op.opcode().starts_with("S_LOAD_")).count();
    if scalar_loads(after) > scalar_loads(before) || (!has_source && after.ops.iter().any(needs_stack)) {
        return Err("a kernel that is not given the place of its stack in registers");
    }
    Ok(())
}

/// Whether the kernel's prologue has plainly made this descriptor right.
pub(super) fn is_own_descriptor(program: &Program, value: Term) -> bool {
    let is_equal = |dwords: [Term; 4]| (0..).zip(dwords).all(|(index, it)| value.extract(32 * index, 32) == it);
    is_being_set_up(program) && descriptor(program.function).is_some_and(is_equal)
}

/// The condition that the current instruction finds the stack through `flat_scr`. Only a kernel's prologue can break it.
pub(super) fn finds_flat_scratch(m: &mut Machine) -> Term {
    if !is_being_set_up(m.program()) {
        return Term::bit(true);
    }
    let Some(dwords) = flat_scratch(m.program()) else { return Term::bit(true) };
    let held = m.read(&named(FLAT_SCRATCH));
    Term::all((0..).zip(dwords).map(|(index, dword)| held.extract(32 * index, 32).equals(dword)))
}

/// Hand-written MIR may leave the wave's offset out of `argumentInfo`, and the prologue then adds `$noreg` in its place.
/// This has an undefined value there. `None` if there is no such operand.
pub(super) fn with_unknown_wave_offset(before: &Function, after: &Function) -> Option<Function> {
    let lacks_addend = |each: &Instruction| {
        matches!(each.opcode.as_str(), "S_ADD_U32" | "S_ADD_I32")
            && each.operands.get(2).and_then(Operand::register).is_some_and(|it| it.register == Register::None)
    };
    let is_set_up = is_entry_function(before) && before.frame.stack_size == 0 && after.frame.stack_size > 0;
    if !is_set_up
        || preloaded(before, WAVE_OFFSET).is_some()
        || !after.blocks.first()?.instructions.iter().any(lacks_addend)
    {
        return None;
    }
    let mut restated = after.clone();
    let is_of_prologue = |each: &&mut Instruction| each.opcode.starts_with("S_") || each.opcode == "COPY";
    for sum in restated.blocks[0].instructions.iter_mut().take_while(is_of_prologue).filter(|it| lacks_addend(it)) {
        sum.operands[2] = Register::physical("m0").used().with(RegisterFlag::Undef).into();
    }
    Some(restated)
}
