//! The mistakes of an allocator, of frame layout and of hardware loops, each made without a telltale annotation.

use passproof_mir::{Flag, Operand, Pointer, Register, RegisterFlag, StackObject, SymbolKind};
use passproof_semantics::{Op, Trait};

use super::Kind;
use super::victim::{Victim, is_access, leaves};

pub(super) const KINDS: &[Kind] = &[
    ("a wrong stack slot", change_slot),
    ("a reload dropped", |v| v.site(is_reload).and_then(|site| v.remove(site))),
    ("a callee-saved register clobbered", clobber_callee_saved),
    ("two stack objects overlapped", overlap_objects),
    ("a trip count changed", change_trip_count),
];

const MOST_STEPS_TO_CONSTANT: usize = 6;

fn is_reload(op: &Op) -> bool {
    let instruction = op.instruction;
    let is_from_frame = instruction.flags.has(Flag::FrameDestroy)
        || instruction.memory.iter().any(|operand| matches!(operand.pointer, Pointer::Stack(_)));
    op.is(Trait::Loads) && !leaves(op) && is_from_frame
}

fn other_object(v: &mut Victim, id: u32, fits: impl Fn(&StackObject, &StackObject) -> bool) -> Option<StackObject> {
    let objects = &v.program.function.frame.objects;
    let own = objects.iter().find(|object| !object.fixed && object.id == id)?;
    v.one_of(objects.iter().filter(|other| !other.fixed && other.id != id && fits(own, other))).cloned()
}

fn change_slot(v: &mut Victim) -> Option<()> {
    let (site, index) = v.place(|op, operand| is_access(op) && operand.stack_object().is_some())?;
    let old = v.at(site).operands[index].stack_object()?;
    let new = other_object(v, old, |own, other| (own.size, own.is_spill_slot) == (other.size, other.is_spill_slot))?.id;
    let instruction = v.at(site);
    let Operand::Symbol(symbol) = &mut instruction.operands[index] else { return None };
    symbol.kind = SymbolKind::Stack(new);
    for operand in instruction.memory.iter_mut().filter(|operand| operand.pointer == Pointer::Stack(old)) {
        operand.pointer = Pointer::Stack(new);
    }
    Some(())
}

/// Repeats a computation into a callee-saved register that the function has no use for.
fn clobber_callee_saved(v: &mut Victim) -> Option<()> {
    let program = v.program;
    let is_plain = |op: &Op| {
        let is_tied = op.registers().any(|(operand, _)| operand.tied_to.is_some());
        op.instruction.registers().next().is_some_and(|first| first.is_def())
            && op.defs().count() == 1
            && !is_tied
            && !is_access(op)
            && !leaves(op)
            && !op.is(Trait::Call)
    };
    let site = v.site(|op| is_plain(op) && matches!(op.register(0), Some(Register::Physical(_))))?;
    let old = program.ops[site].storage(0)?;
    let is_unused = |name: &String| {
        let Some(storage) = program.target.register(name.as_str()) else { return false };
        storage.bits() == old.bits()
            && program.abi.callee_saved.iter().any(|saved| saved.overlaps(&storage))
            && !program.ops.iter().flat_map(Op::registers).any(|(_, named)| named.overlaps(&storage))
    };
    let bank = program.ops[site].register(0)?.as_physical()?.as_str().trim_end_matches(|it: char| it.is_ascii_digit());
    let name = v.one_of((0..64).map(|number| format!("{bank}{number}")).filter(is_unused))?;
    v.duplicate(site)?;
    let copy = v.at(site);
    copy.registers_mut().for_each(|operand| operand.flags.set(RegisterFlag::Killed, false));
    copy.registers_mut().next()?.register = Register::physical(&name);
    Some(())
}

fn overlap_objects(v: &mut Victim) -> Option<()> {
    let id = v.object(|object| !object.fixed)?.id;
    let other = other_object(v, id, |own, other| own.offset != other.offset)?;
    v.function.frame.objects.iter_mut().find(|object| !object.fixed && object.id == id)?.offset = other.offset;
    Some(())
}

/// Changes by one the count of a hardware loop, or a constant that goes into it.
fn change_trip_count(v: &mut Victim) -> Option<()> {
    let program = v.program;
    let is_set_up = |op: &Op| {
        let opcode = op.opcode();
        (opcode.starts_with("J2_") && opcode.contains("loop"))
            || opcode.contains("LoopStart")
            || opcode.contains("LoopSetup")
    };
    let mut site = v.site(is_set_up)?;
    for _ in 0..MOST_STEPS_TO_CONSTANT {
        let op = &program.ops[site];
        if let Some(position) = op.instruction.operands.iter().position(|operand| operand.immediate().is_some()) {
            let step = v.choices.pick(&[1, -1]);
            v.at(site).operands[position] = op.immediate(position)?.wrapping_add(step).into();
            return Some(());
        }
        let (_, source) = v.one_of(op.uses().filter(|(used, _)| !used.is(RegisterFlag::Implicit)))?;
        site = program.ops[..site].iter().rposition(|op| op.defs().any(|(_, written)| written.overlaps(source)))?;
    }
    None
}
