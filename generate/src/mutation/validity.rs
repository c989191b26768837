//! What makes an edited function valid again, and whether it is.

use std::collections::HashSet;

use passproof_mir::{
    Function, Instruction, MemoryFlag, MemoryOperand, Operand, Pointer, Property, RegisterFlag, RegisterOperand,
};
use passproof_semantics::{Op, PlaceSet, Program, Storage, Target, annotate_liveness, lost_across_calls, violations};

use crate::ssa;

/// A function grows no further than this.
const MOST_INSTRUCTIONS: usize = 80;

/// Takes back the promises that an edit may have made false, and checks what is left.
pub(super) fn keeps_rules(parent: &Program, edited: &mut Function) -> bool {
    let Ok(disturbed) = Program::decode(edited, parent.target).map(|program| disturbed(parent, &program)) else {
        return false;
    };
    for (instruction, is_disturbed) in edited.instructions_mut().zip(disturbed) {
        for operand in instruction.registers_mut() {
            operand.flags.set(RegisterFlag::Killed, false);
            operand.flags.set(RegisterFlag::Dead, false);
        }
        instruction.memory.iter_mut().filter(|_| is_disturbed).for_each(forget_address);
    }
    let Ok(program) = Program::decode(edited, parent.target) else { return false };
    let broken = violations(&program);
    let is_ssa = is_in_ssa_form(parent.function);
    adds_none(undefined, parent, &program)
        && (is_ssa || !has_open_tie(&program) || has_open_tie(parent))
        && (parent.target.architecture.name() != "arm" || flag_sources(&program) == flag_sources(parent))
        && (parent.target.architecture.name() != "arm" || carry_shifts(&program) <= carry_shifts(parent))
        && queue_order(&program) == queue_order(parent)
        && adds_none(read_across_calls, parent, &program)
        && program.graph.order.len() + parent.blocks.len() >= parent.graph.order.len() + program.blocks.len()
        && program.ops.len() <= parent.ops.len().max(MOST_INSTRUCTIONS)
        && (broken.is_empty()
            || (broken.iter().all(|each| !each.invalidates) && broken.len() <= violations(parent).len()))
}

fn is_in_ssa_form(function: &Function) -> bool {
    !function.classes.is_empty() && !function.denied.has(Property::Ssa) && function.implies(Property::Ssa)
}

/// Drops all that a memory operand says of where it points. The others keep what alias analysis reads in the IR.
pub(super) fn forget_address(memory: &mut MemoryOperand) {
    (memory.pointer, memory.offset, memory.base_alignment) = (Pointer::Unknown, 0, None);
    (memory.tbaa, memory.alias_scope, memory.noalias, memory.other_metadata) = (None, None, None, None);
    // Alignments beyond the natural one agree only while each access stays where it is.
    memory.alignment = memory.alignment.min(memory.size.unwrap_or(1).next_power_of_two());
    memory.flags.set(MemoryFlag::Invariant, false);
    memory.flags.set(MemoryFlag::Dereferenceable, false);
}

/// For each instruction, whether it is new or may read another value than it did.
fn disturbed(parent: &Program, edited: &Program) -> Vec<bool> {
    let is_same = |(old, new): &(&Op, &Op)| {
        old.instruction.opcode == new.instruction.opcode && old.instruction.operands == new.instruction.operands
    };
    let start = parent.ops.iter().zip(&edited.ops).take_while(is_same).count();
    let end = parent.ops[start..].iter().rev().zip(edited.ops[start..].iter().rev()).take_while(is_same).count();
    let (old, new) = (&parent.ops[start..parent.ops.len() - end], start..edited.ops.len() - end);
    let is_ssa = is_in_ssa_form(parent.function);
    let edges = |program: &Program| program.blocks.iter().map(|block| block.successors.clone()).collect::<Vec<_>>();
    if !is_ssa && edges(parent) != edges(edited) {
        return vec![true; edited.ops.len()];
    }
    // In SSA form an instruction computes the same wherever it stands.
    let has_only_moved = |op: &Op| is_ssa && old.iter().any(|other| is_same(&(other, op)));
    let mut disturbed: Vec<bool> =
        (0..).zip(&edited.ops).map(|(site, op)| new.contains(&site) && !has_only_moved(op)).collect();
    let mut changed: PlaceSet = old.iter().filter(|_| !is_ssa).flat_map(Op::defs).map(|(_, storage)| storage).collect();
    loop {
        let mut has_spread = false;
        for (op, is_disturbed) in edited.ops.iter().zip(&mut disturbed) {
            *is_disturbed |=
                op.uses().any(|(_, storage)| changed.overlaps(storage) && !edited.abi.is_untracked(storage));
            for (_, storage) in op.defs().filter(|_| *is_disturbed) {
                has_spread |= storage.places().iter().any(|&it| !it.slot.is_zero() && !changed.covers(&it.into()));
                changed.insert(storage);
            }
        }
        if !has_spread {
            return disturbed;
        }
    }
}

/// The bits of virtual registers that some path reads before it has written them.
fn undefined(program: &Program) -> PlaceSet {
    let is_virtual =
        |operand: &RegisterOperand| operand.register.as_virtual().is_some() && !operand.is(RegisterFlag::Undef);
    let mut live_ins = vec![PlaceSet::default(); program.blocks.len()];
    let mut has_grown = !program.function.classes.is_empty();
    while std::mem::take(&mut has_grown) {
        for &position in program.graph.order.iter().rev() {
            let (block, mut live) = (&program.blocks[position], PlaceSet::default());
            for &next in &block.successors {
                live.add_all(&live_ins[next]);
                // A PHI reads at the end of a predecessor.
                for phi in program.blocks[next].phis.iter().map(|&site| &program.ops[site]) {
                    let is_own = |at: &usize| phi.operand(at + 1) == Some(&Operand::Block(block.source.number));
                    phi.read().filter(|(at, _)| is_own(at)).for_each(|(_, storage)| live.insert(storage));
                }
            }
            for op in program.ops[block.sites.clone()].iter().rev() {
                op.defs().for_each(|(_, storage)| live.remove(storage));
                let read = op.uses().filter(|(used, _)| is_virtual(used) && op.opcode() != "PHI");
                read.for_each(|(_, storage)| live.insert(storage));
            }
            has_grown |= live != live_ins[position];
            live_ins[position] = live;
        }
    }
    live_ins.swap_remove(0)
}

/// The physical registers that some path reads after a call has clobbered them, as a landing pad does with those of the
/// exception. LLVM's verifier sees such a read only within a block.
fn read_across_calls(program: &Program) -> PlaceSet {
    let mut all = PlaceSet::default();
    lost_across_calls(program).iter().for_each(|lost| all.add_all(lost));
    all
}

/// Whether `find` gives nothing for the edited function that it does not give for its parent.
fn adds_none(find: fn(&Program) -> PlaceSet, parent: &Program, edited: &Program) -> bool {
    let inherited = find(parent);
    find(edited).places().all(|place| inherited.covers(&place.into()))
}

/// Whether a result is tied to another virtual register than its own, as it is until the two-address pass.
fn has_open_tie(program: &Program) -> bool {
    program.ops.iter().any(|op| {
        let name =
            |operand: Option<&Operand>| operand.and_then(Operand::register).map(|it| (it.register, it.subregister));
        let mut fields = op.row.iter().flat_map(|row| row.fields.iter().enumerate());
        fields.any(|(at, field)| field.tied_to.is_some_and(|other| name(op.operand(at)) != name(op.operand(other))))
    })
}

/// In a function from LLVM's pipeline, a prologue takes a register that is no argument to be free.
fn has_new_input(parent: &Function, mutant: &Function, target: &Target) -> bool {
    let inputs = |function: &Function| -> Vec<Storage> {
        function.blocks[0].live_ins.iter().filter_map(|(name, _)| target.register(*name)).collect()
    };
    let mut annotated = parent.clone();
    _ = annotate_liveness(&mut annotated, target, || false);
    let known: PlaceSet = inputs(parent).iter().chain(&inputs(&annotated)).collect();
    inputs(mutant).iter().any(|input| !known.covers(input))
}

/// Before allocation, LLVM lets few physical registers be live into a block but the entry: here, those that the parent
/// has there. One that it reads with no definition and lists nowhere is reserved, and need not be listed.
pub(super) fn keep_live_ins_allowed(parent: &Function, mutant: &mut Function, target: &Target) -> Option<()> {
    if parent.classes.is_empty() {
        let mut unlisted = ssa::reserved_registers(target);
        unlisted.retain(|name| parent.blocks.iter().flat_map(|block| &block.live_ins).all(|it| it.0 != *name));
        mutant.blocks.iter_mut().for_each(|block| block.live_ins.retain(|it| !unlisted.contains(&it.0)));
        return (parent.other_keys.is_empty() || !has_new_input(parent, mutant, target)).then_some(());
    }
    let listed = |skipped: usize| -> HashSet<_> {
        parent.blocks[skipped..].iter().flat_map(|it| &it.live_ins).map(|it| it.0).collect()
    };
    let (anywhere, inner) = (listed(0), listed(1));
    let copied = parent.instructions().filter(|it| it.opcode == "COPY").flat_map(Instruction::registers);
    let allocatable: HashSet<_> = copied.filter_map(|it| it.register.as_physical()).chain(anywhere).collect();
    let (entry, others) = mutant.blocks.split_first_mut()?;
    let is_reserved = |name| entry.live_ins.iter().any(|it| it.0 == name) && !allocatable.contains(&name);
    for block in others {
        block.live_ins.retain(|&(name, _)| !is_reserved(name));
        if !block.is_landing_pad
            && block.live_ins.iter().any(|(name, _)| allocatable.contains(name) && !inner.contains(name))
        {
            return None;
        }
    }
    Some(())
}

/// How many shifted operands of ARM are `rrx`. That reads the carry, and names no `$cpsr`, so LLVM never selects it.
fn carry_shifts(program: &Program) -> usize {
    const RRX: i64 = 5;
    let of_index = |op: &Op| op.immediate("offset").filter(|_| op.has("Rm")).map(|offset| offset >> 13);
    program.ops.iter().filter(|op| op.immediate("shift").or(of_index(op)).is_some_and(|shift| shift & 7 == RRX)).count()
}

/// Whether each mention of R600's queue of LDS results is a write. LLVM takes it for a register, which holds one result, so
/// it never lets a second wait there.
fn queue_order(program: &Program) -> Vec<bool> {
    let operands = program.function.instructions().flat_map(Instruction::registers);
    operands
        .filter(|it| it.register.as_physical().is_some_and(|name| name == "oqap"))
        .map(RegisterOperand::is_def)
        .collect()
}

/// For each instruction that reads condition flags, the opcode that last wrote them. On ARM some write only a few.
/// LLVM takes each for a write of all, so code that reads a flag which the last writer left alone is not valid for it.
fn flag_sources(program: &Program) -> Vec<Option<&'static str>> {
    let are_flags = |(_, storage): (_, &Storage)| storage.is_flags();
    let (mut sources, mut writer): (Vec<Option<&str>>, Option<&str>) = (Vec::new(), None);
    for op in &program.ops {
        sources.extend(op.uses().any(are_flags).then_some(writer));
        writer = op.defs().any(are_flags).then(|| op.opcode()).or(writer);
    }
    sources
}
