//! The obligations that come with private bytes of the frame, and with a frame that only *after* has laid out.

use passproof_mir::{MemoryFlag, MemoryOperand, Pointer};
use passproof_semantics::{
    Access, Anchor, Effect, EffectKind, FrameAddress, LaidOutStack, ObjectId, Op, Program, StackTop, Storage, Trait,
};
use passproof_smt::Term;

use super::gap::Gap;
use super::node_check::NodeCheck;
use crate::blocks::{BlockMap, FlowGraph};
use crate::pair::Pair;
use crate::relation::{is_spill_slot, objects_named_by};
use crate::sides::{SideId, Sides};

pub(super) fn require_wholly_private(check: &mut NodeCheck, side: SideId, access: &Access, is_whole: bool) {
    if !is_whole {
        let program = Sides::programs(check.context.pair)[side];
        check.require(Term::bit(false), || Gap::at(program, access.site, "reaches past the end of a spill slot"));
    }
}

/// The access is aligned as its instruction needs, and its memory operands are true.
pub(super) fn require_true_of_private_bytes(check: &mut NodeCheck, access: &Access, start: FrameAddress) {
    let pair = check.context.pair;
    let fault = if pair.after.frame.placement.alignment_at(start) < access.alignment.into() {
        "may need an alignment that its spill slot does not have"
    } else if !is_described(&pair.after, access, start) && !is_described_as_before(pair, access, start) {
        "has a memory operand that may be false"
    } else {
        return;
    };
    check.require(!access.guard, || Gap::at(&pair.after, access.site, fault));
}

fn is_described(program: &Program, access: &Access, start: FrameAddress) -> bool {
    let operands = &program.ops[access.site].instruction.memory;
    let says_too_much = |operand: &MemoryOperand| {
        let has_metadata =
            operand.tbaa.or(operand.alias_scope).or(operand.noalias).or(operand.other_metadata).is_some();
        operand.is(MemoryFlag::Invariant) || has_metadata
    };
    let covers = |operand: &MemoryOperand| {
        let object = match operand.pointer {
            // Hexagon describes its frame record as a part of the stack.
            Pointer::Unknown | Pointer::CallFrame => {
                return operand.alignment <= program.frame.placement.alignment_at(start);
            }
            Pointer::Stack(id) => ObjectId { fixed: false, id },
            Pointer::FixedStack(id) => ObjectId { fixed: true, id },
            _ => return false,
        };
        let Some(begins) = program.frame.placement.addresses.get(&object).map(|it| it.plus(operand.offset)) else {
            return false;
        };
        let ends = begins.plus(operand.size.map_or(i64::MAX, |size| size as i64));
        begins <= start
            && start.plus(access.bytes.into()) <= ends
            && operand.alignment <= program.frame.placement.alignment_at(begins)
    };
    operands.is_empty() || (operands.iter().any(covers) && !operands.iter().any(says_too_much))
}

/// Whether *before* says the very same of an access to the same slot.
fn is_described_as_before(pair: &Pair, access: &Access, start: FrameAddress) -> bool {
    let (before, after) = (&pair.before, &pair.after);
    let operands = &after.ops[access.site].instruction.memory;
    let holds_access = |id: ObjectId| {
        let size = after.frame.object(id.fixed, id.id).and_then(|object| object.size).unwrap_or(0);
        after
            .frame
            .placement
            .addresses
            .get(&id)
            .is_some_and(|&begins| (begins..begins.plus(size as i64)).contains(&start))
    };
    before.ops.iter().any(|op| op.instruction.memory == *operands && objects_named_by(op.instruction).any(holds_access))
}

/// Whether a move of the stack pointer is from or to above the bottom of a frame that only *after* has. The machine
/// sees to what such a move loses.
pub(super) fn is_prologue_or_epilogue(pair: &Pair, from: Term, to: Term) -> bool {
    let Some(stack) = &pair.after.frame.placement.stack else { return false };
    let is_above = |pointer: Term| {
        let top = pair.after.frame.resolve(pointer).filter(|top| top.anchor == Anchor::Entry);
        top.is_some_and(|top| stack.realignment.is_some() || top.offset > -stack.depth)
    };
    is_above(from) || is_above(to)
}

/// Whether the stack pointer of *after* protects all that this access may touch of the frame. `source` is the access of
/// *before* that it stands for.
pub(super) fn is_allocated(check: &NodeCheck, access: &Access, source: Option<Access>) -> bool {
    let pair = check.context.pair;
    let frame = &pair.after.frame;
    // On a GPU only a callee overwrites free stack, and each call has the stack pointer of the ideal frame.
    let Some(stack) = &frame.placement.stack else { return frame.placement.wave.is_some() };
    if access.space != pair.after.target.architecture.stack_space() {
        return true;
    }
    let address = frame.resolve(access.address);
    if address.is_some_and(|address| address.anchor == Anchor::Entry && address.offset >= 0) {
        return true;
    }
    // A pop takes what lay above the stack pointer. The machine refuses a frame that is allocated twice.
    let is_pop = access.stack_top == StackTop::Stepping && !pair.after.ops[access.site].is(Trait::Stores);
    let StackTop::At(pointer) = access.stack_top else { return is_pop && is_above_bottom(address, stack) };
    match (address, frame.resolve(pointer)) {
        (Some(address), Some(top)) => stack.protects(top, address),
        (Some(_), None) => check.before.stack_pointers.contains(&pointer) && is_above_bottom(address, stack),
        (None, _) if source.is_some_and(|source| source.stack_top == access.stack_top) => true,
        (None, _) => protects_whole_frame(pair, pointer) || !may_point_into_frame(check, &pair.after.ops[access.site]),
    }
}

/// Any stack pointer of *before* protects such an address.
fn is_above_bottom(address: Option<FrameAddress>, stack: &LaidOutStack) -> bool {
    address.is_some_and(|it| it.offset >= if it.anchor == Anchor::Entry { -stack.depth } else { 0 })
}

fn protects_whole_frame(pair: &Pair, pointer: Term) -> bool {
    let frame = &pair.after.frame;
    let (Some(stack), Some(top)) = (&frame.placement.stack, frame.resolve(pointer)) else { return false };
    pair.before.function.frame.objects.iter().all(|object| object.size.is_some())
        && stack.lowest_object.is_none_or(|lowest| stack.protects(top, lowest))
}

/// What an effect that is no call needs of the stack, which has the pointer `in_before` at that of *before*. Inline
/// assembly and opcodes with no model may reach the frame through a pointer, and may make a call of their own.
pub(super) fn require_stack_for_effect(check: &mut NodeCheck, effect: &Effect, in_before: Option<Term>) {
    let pair = check.context.pair;
    let (Some(stack), Some(pointer)) = (&pair.after.frame.placement.stack, check.after.stack_pointer) else { return };
    let op = &pair.after.ops[effect.site];
    if effect.kind == EffectKind::Call || (effect.kind.is_modelled() && !op.is_assembly()) {
        return;
    }
    let is_in_place = in_before == Some(pointer);
    let top = pair.after.frame.resolve(pointer);
    let is_aligned = top.map_or(is_in_place, |top| pair.after.frame.placement.alignment_at(top) >= stack.alignment);
    let fault = if !is_in_place && !protects_whole_frame(pair, pointer) && may_point_into_frame(check, op) {
        "may touch the stack below the stack pointer"
    } else if !is_in_place && stack.red_zone > 0 {
        "may overwrite the red zone"
    } else if !is_aligned && effect.kind != EffectKind::UnmodelledRead {
        "may need an aligned stack"
    } else {
        return;
    };
    check.require(!effect.guard, || Gap::at(&pair.after, effect.site, fault));
}

/// What is wrong with a value of the stack pointer of *after*, under frame layout.
pub(super) fn misalignment(pair: &Pair, pointer: Term) -> Option<&'static str> {
    pair.after.frame.placement.stack.as_ref()?;
    // Where a call pushes, the stack pointer need be aligned only at calls.
    let (_, alignment) = pair.after.abi.stack_pointer.as_ref().filter(|_| pair.after.abi.pushed_by_call == 0)?;
    let remainder = (pointer & i64::from(alignment - 1)).as_constant()?;
    (remainder != 0).then_some("a misaligned stack pointer")
}

fn may_point_into_frame(check: &NodeCheck, op: &Op) -> bool {
    let pair = check.context.pair;
    let after_escape = check.context.after_escape.get_or_init(|| blocks_after_escape(&pair.before));
    let is_outside = |operand: &MemoryOperand| match operand.pointer {
        Pointer::Global(_) | Pointer::Table(_) => true,
        Pointer::Value(_) | Pointer::Constant(_) => {
            let locals = pair.relation.ir.and_then(|ir| ir.locals_behind(&pair.before.function.name, operand.pointer));
            locals.is_some_and(|locals| locals.is_empty())
        }
        _ => false,
    };
    let operands = &op.instruction.memory;
    after_escape[check.node().last_block_of_before()] && (operands.is_empty() || !operands.iter().all(is_outside))
}

/// The blocks that take the address of a stack object or read the stack pointer, and all that may follow them.
fn blocks_after_escape(program: &Program) -> BlockMap<bool> {
    let is_shared = |id: ObjectId| !program.frame.object(id.fixed, id.id).is_some_and(is_spill_slot);
    let is_stack_pointer = |read: &Storage| program.abi.stack_pointer.iter().any(|(pointer, _)| pointer.overlaps(read));
    let escapes = |op: &Op| {
        let reads_stack_pointer =
            op.read().any(|(position, read)| op.list(0).contains(&position) && is_stack_pointer(read));
        !op.is(Trait::Meta) && (objects_named_by(op.instruction).any(is_shared) || reads_stack_pointer)
    };
    let mut reached = BlockMap::filled(program, false);
    let mut pending: Vec<_> = program.layout().filter(|&block| program.ops_in(block).iter().any(escapes)).collect();
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut reached[block], true) {
            pending.extend(program.successors(block));
        }
    }
    reached
}
