//! Changes whose meaning is out of sight, so that a counterexample may be a false alarm.

mod selection;

use passproof_mir::ir::Passed;
use passproof_mir::{
    Flag, Function, Instruction, MemoryFlag, Name, Operand, Property, Register, RegisterFlag, RegisterOperand,
    SymbolKind, SymbolOperand,
};
use passproof_semantics::{PlaceSet, Program, Storage, Target, Trait, loads_stack_guard};

use crate::opcodes::is;
use crate::relation::{Relation, may_hide_ordering};
use crate::sides::Sides;
use crate::{DifferenceKind, Options, Outcome};

/// A change that the refuter does not see truly, if it may be behind this outcome.
pub(crate) fn doubt(
    as_given: Sides<&Function>,
    target: &Target,
    relation: &Relation,
    outcome: &Outcome,
    options: &Options,
) -> Option<&'static str> {
    let kind = outcome.counterexample.as_ref()?.kind;
    let is_in_effects = kind == DifferenceKind::Effect;
    if let Some(doubt) =
        relation.selection.and_then(|_| selection::doubt(as_given, target, outcome.counterexample.as_ref()?, options))
    {
        return Some(doubt);
    }
    // The calls that stand for operations are gone from these.
    let Sides { before, after } =
        if relation.selection.is_some() { Sides::new(&*relation.before, &*relation.after) } else { as_given };
    // LLVM may reach an object from another pointer than we have guessed, and the two then differ in its address.
    let stack = relation.frame.placements().and_then(|placements| placements.after.stack.as_ref());
    let is_over_aligned = |alignment: u64| after.frame.objects.iter().any(|it| !it.fixed && it.alignment > alignment);
    if stack.is_some_and(|stack| stack.realignment.is_some() || is_over_aligned(stack.alignment))
        && after.frame.has_variable_size()
    {
        return Some("a realigned frame with variable-sized objects");
    }
    if before.instructions().any(|it| redefines_another_register(it, target)) {
        return Some("an implicit definition of another virtual register");
    }
    // The guard may be in a system register or in thread-local storage, or be reached through a table.
    if before.instructions().any(loads_stack_guard) && !after.instructions().any(loads_stack_guard) {
        return Some("an expansion of LOAD_STACK_GUARD");
    }
    let moves_descriptor = before.key("scratchRSrcReg").is_some_and(|old| after.key("scratchRSrcReg") != Some(old));
    let wave = relation.frame.placements().and_then(|placements| placements.after.wave.as_ref());
    if moves_descriptor && wave.is_none_or(|wave| wave.stack.is_none()) {
        return Some("the set-up of a kernel's stack");
    }
    // That goes wrong with no lane active, but LLVM skips such code then, and calls no function.
    let first_lane_reads =
        |function: &Function| function.instructions().filter(|it| it.opcode == "V_READFIRSTLANE_B32").count();
    let has_active_lane = outcome.counterexample.as_ref()?.state.iter().any(|it| it.location.starts_with("$exec"));
    if relation.frame.is_layout() && !has_active_lane && first_lane_reads(after) > first_lane_reads(before) {
        return Some("an address that is read back from a vector register");
    }
    if outcome.counterexample.as_ref()?.kind == DifferenceKind::Control && returns_to_undefined(before, target) {
        return Some("a return address that is not kept through allocation");
    }
    // The model lets it read every lane, and an allocator answers only for the active ones.
    let has_assembly = || before.instructions().any(|it| it.opcode.starts_with("INLINEASM"));
    if is_in_effects && target.architecture.gpu().is_some() && relation.registers.is_reassigned && has_assembly() {
        return Some("the lanes that inline assembly reads");
    }
    if is_in_effects && relation.registers.is_reassigned && names_whole_register(after) {
        return Some("inline assembly that reads a part of a register");
    }
    if is_in_effects && shares_volatile_access(before, after) {
        return Some("an access that stands for a volatile one and for one that is not");
    }
    if relation.frame.is_layout() && is_padding(after, outcome) {
        return Some("a push that only pads the frame");
    }
    let declared = relation.ir.and_then(|ir| ir.function(&before.name));
    let is_extended = |it: &Passed| it.is_sign_extended || it.is_zero_extended;
    if target.architecture.tracks_extended_arguments()
        && before.implies(Property::Ssa)
        && !before.classes.is_empty()
        && declared.is_some_and(|it| it.parameters.iter().any(is_extended))
    {
        return Some("an argument that the IR says is extended");
    }
    if before.instructions().any(|it| widens_with_any_bits(it, target) && !after.instructions().any(|new| new == it)) {
        return Some("the bits above a narrow write that defines its whole register");
    }
    if relation.frame.is_layout()
        && declared.is_some_and(|it| it.calling_convention() == Some("preserve_allcc"))
        && saves_only_what_c_does(after, target)
    {
        return Some("preserve_allcc, which is C's convention on AArch64 until LLVM 17");
    }
    // LLVM may save nothing for it.
    if relation.frame.is_layout()
        && declared.is_some_and(|it| it.attribute("noreturn").is_some())
        && returns(before, target)
    {
        return Some("a return from a noreturn function");
    }
    if falls_past_its_successor(before, target) {
        return Some("a block with no branch whose successor does not follow it");
    }
    if jumps_past_a_definition(before) {
        return Some("a register that an asm goto's label reads, and that is defined only behind it");
    }
    if calls_new_routine(before, after, target) {
        return Some("a call to a routine that the compiler supplies");
    }
    // Those of a new hardware loop have nothing to be paired with.
    let labels = taken_labels(before, target);
    if !labels.is_empty() && labels != taken_labels(after, target) {
        return Some("block addresses that may be paired wrongly");
    }
    (is_in_effects && may_hide_ordering(before, after, target))
        .then_some("an ordered access that may have lost its memory operand")
}

/// An earlier pass is at fault then, and the verifier does not notice.
fn jumps_past_a_definition(function: &Function) -> bool {
    let writes = |register: Register| {
        function.instructions().flat_map(Instruction::defs).filter(|it| it.register == register).count()
    };
    function.blocks.iter().any(|block| {
        let mut rest = block.instructions.iter().skip_while(|it| it.opcode != "INLINEASM_BR");
        let Some(jump) = rest.next() else { return false };
        let labels = function.blocks.iter().filter(|it| jump.operands.contains(&Operand::Block(it.number)));
        let read: Vec<Register> = labels
            .flat_map(|it| &it.instructions)
            .filter(|it| it.opcode != "PHI")
            .flat_map(Instruction::uses)
            .map(|it| it.register)
            .collect();
        let mut skipped = rest.flat_map(Instruction::defs).map(|it| it.register);
        skipped.any(|register| register.as_virtual().is_some() && read.contains(&register) && writes(register) == 1)
    })
}

/// `$si = MOV16rm ..., implicit-def $esi` is how the allocator says that the rest of `$esi` may be anything. The model keeps it.
fn widens_with_any_bits(instruction: &Instruction, target: &Target) -> bool {
    let storage = |operand: &RegisterOperand| target.register(operand.register.as_physical()?);
    let mut defs = instruction.defs();
    let Some(narrow) = defs.next().and_then(storage).filter(|it| it.bits() < 32 && !it.is_flags()) else {
        return false;
    };
    let is_read =
        |whole: &Storage| instruction.uses().filter_map(storage).any(|used| used.overlaps(whole) && used.bits() >= 32);
    target.architecture.gpu().is_none()
        && defs.filter_map(storage).any(|whole| whole.bits() >= 32 && whole.overlaps(&narrow) && !is_read(&whole))
}

/// The allocator adds the whole of a register that is live after the part that is read. The model takes that for an input.
fn names_whole_register(function: &Function) -> bool {
    let mut assembly = function.instructions().filter(|it| it.opcode.starts_with("INLINEASM"));
    assembly.any(|it| it.uses().any(|used| used.is(RegisterFlag::Implicit) && used.is(RegisterFlag::Killed)))
}

/// Tail merging makes one of two accesses that are alike. It has the memory operands of both or none, and so is ordered
/// on either path. A wider access that takes in a volatile one is no such case.
fn shares_volatile_access(before: &Function, after: &Function) -> bool {
    let is_volatile = |it: &&Instruction| it.memory.iter().any(|memory| memory.is(MemoryFlag::Volatile));
    let is_shared = |new: &Instruction| {
        let is_alike = |it: &&Instruction| {
            it.opcode == new.opcode
                && it.operands.iter().map(Operand::without_flags).eq(new.operands.iter().map(Operand::without_flags))
        };
        let old: Vec<&Instruction> = before.instructions().filter(is_alike).collect();
        old.iter().any(is_volatile)
            && !old.iter().all(is_volatile)
            && after.instructions().filter(is_alike).count() < old.len()
    };
    let has_both_or_none = |it: &&Instruction| it.memory.is_empty() || (it.memory.len() > 1 && is_volatile(it));
    after.instructions().filter(has_both_or_none).any(is_shared)
}

/// To save an instruction, a prologue makes room by pushing undefined registers. The bytes held nothing before either.
fn is_padding(after: &Function, outcome: &Outcome) -> bool {
    let side =
        outcome.counterexample.as_ref().map(|example| &example.after).filter(|side| side.value.contains("undefined"));
    let writer = side.and_then(|side| after.instructions().nth(side.writer.as_ref()?.site));
    writer.is_some_and(|it| it.flags.has(Flag::FrameSetup) && it.uses().any(|used| used.is(RegisterFlag::Undef)))
}

/// An allocator takes such a register to be overwritten, and the instruction's model does not.
pub(crate) fn redefines_another_register(instruction: &Instruction, target: &Target) -> bool {
    let is_implicit = |def: &&RegisterOperand| def.is(RegisterFlag::Implicit) && def.register.as_virtual().is_some();
    let is_named_once =
        |def: &RegisterOperand| instruction.registers().filter(|it| it.register == def.register).count() == 1;
    instruction.defs().filter(is_implicit).any(is_named_once) && !is(instruction, Trait::StandIn, target)
}

fn saves_only_what_c_does(function: &Function, target: &Target) -> bool {
    let Some(convention) = target.architecture.frame_convention(target, function) else { return false };
    let kept = &target.architecture.abi(target, function).callee_saved;
    let kept: PlaceSet = kept.iter().chain(&convention.link_register).chain([&convention.frame_pointer]).collect();
    let mut saved = function.frame.objects.iter().filter_map(|object| target.register(object.saved_register?));
    saved.all(|register| kept.covers(&register))
}

fn returns(function: &Function, target: &Target) -> bool {
    function.instructions().any(|it| is(it, Trait::Return, target))
}

/// Whether it awaits allocation, and tells the allocator that its return does not need the address.
fn returns_to_undefined(function: &Function, target: &Target) -> bool {
    let mut returns = function.instructions().filter(|it| is(it, Trait::Return, target));
    let is_undefined = |used: &RegisterOperand| used.is(RegisterFlag::Undef) && !used.is(RegisterFlag::Implicit);
    !function.classes.is_empty() && returns.any(|it| it.uses().any(is_undefined))
}

/// LLVM's verifier lets that pass behind a conditional return. The hardware goes by the layout, and passes by the list.
fn falls_past_its_successor(function: &Function, target: &Target) -> bool {
    function.blocks.windows(2).any(|pair| {
        let ends_in_return = pair[0].instructions.last().is_some_and(|last| is(last, Trait::Return, target));
        let has_branch = pair[0].instructions.iter().any(|it| is(it, Trait::Branch, target));
        let listed = pair[0].successors.as_deref().unwrap_or_default();
        ends_in_return && !has_branch && !listed.is_empty() && !listed.contains(&pair[1].number)
    })
}

/// The names of the block addresses that the function computes, in its order.
fn taken_labels(function: &Function, target: &Target) -> Vec<Name> {
    let Ok(program) = Program::decode(function, target) else { return Vec::new() };
    program.materialized_blocks().into_iter().filter_map(|number| program.block_label(number)).collect()
}

/// Whether *after* goes through a thunk or a function of the runtime, which may do what *before* did in line.
fn calls_new_routine(before: &Function, after: &Function, target: &Target) -> bool {
    let is_routine = |operand: &&Operand| match operand {
        Operand::Symbol(SymbolOperand { kind: SymbolKind::External(_) | SymbolKind::Label(_), .. }) => true,
        Operand::Symbol(SymbolOperand { kind: SymbolKind::Global(name), .. }) => {
            name.starts_with("__llvm_") || name.starts_with("OUTLINED_FUNCTION_")
        }
        _ => false,
    };
    let is_call = |instruction: &&Instruction| is(instruction, Trait::Call, target);
    let mut routines = after.instructions().filter(is_call).flat_map(|call| &call.operands).filter(is_routine);
    routines.any(|routine| before.instructions().all(|instruction| !instruction.operands.contains(routine)))
}
