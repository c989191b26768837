//! `savePoint` and `restorePoint` claim that only the code between them needs the frame.

use passproof_mir::ir::{IrFunction, IrModule};
use passproof_mir::{Function, MemoryOperand, Operand, Pointer};
use passproof_semantics::{Op, Program, Site, Storage, Trait, Violation};
use rustc_hash::FxHashSet;

use super::{Review, keys};
use crate::opcodes::moves_stack_for_tail_call;
use crate::relation::{has_plain_convention, is_laid_out, objects_named_by};

/// Where a run is, in relation to the prologue and the epilogue.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Phase {
    Ahead,
    Inside,
    Behind,
}

enum Fault {
    Certain(&'static str),
    Possible,
}

/// The numbers of the blocks that get the prologue, and of those that get the epilogue.
pub(crate) fn save_and_restore_points(function: &Function) -> [Vec<u32>; 2] {
    ["savePoint", "restorePoint"].map(|key| keys::blocks_under(&function.frame.other_keys, key))
}

pub(super) fn review(before: &Program, after: &Program, ir: Option<&IrModule>, review: &mut Review) {
    let faults = faults_of(after, ir);
    if faults.is_empty() {
        return;
    }
    let certain = faults.iter().find_map(|(site, fault)| match fault {
        Fault::Certain(detail) => Some(Violation::new("save-point", *site, *detail)),
        Fault::Possible => None,
    });
    match certain {
        Some(violation) if faults_of(before, ir).is_empty() => review.broken.push(violation),
        _ => _ = review.doubt.get_or_insert_with(|| "code outside the save point that may need the frame".into()),
    }
}

fn faults_of(program: &Program, ir: Option<&IrModule>) -> Vec<(Site, Fault)> {
    let [saves, restores] = save_and_restore_points(program.function);
    if saves.is_empty() || program.ops.is_empty() || is_laid_out(program.function, program.target) {
        return Vec::new();
    }
    let needs = Needs::of(program, ir);
    let mut faults = Vec::new();
    let (mut seen, mut pending) = (FxHashSet::default(), vec![(0, Phase::Ahead)]);
    while let Some((index, mut phase)) = pending.pop() {
        if !seen.insert((index, phase)) {
            continue;
        }
        let (source, sites) = (program.blocks[index].source, program.blocks[index].sites.clone());
        let number = source.number;
        let first = sites.start.min(program.ops.len() - 1);
        if saves.contains(&number) {
            match phase {
                Phase::Ahead => {}
                Phase::Inside => faults.push((first, Fault::Certain("a path runs the prologue twice"))),
                Phase::Behind => faults.push((first, Fault::Possible)),
            }
            let mut live = source.live_ins.iter().filter_map(|&(name, _)| program.target.register(name));
            if needs.may_probe() && live.any(|register| register.is_flags()) {
                faults.push((first, Fault::Possible));
            }
            phase = Phase::Inside;
        }
        let is_terminator = |&site: &Site| program.ops[site].is(Trait::Branch) || program.ops[site].is(Trait::Return);
        let terminators = sites.clone().find(is_terminator).unwrap_or(sites.end);
        faults.extend((sites.start..terminators).filter_map(|site| needs.fault_at(site, phase)));
        // A call or an `asm goto` leaves the block ahead of an epilogue.
        let at_calls = phase;
        if restores.contains(&number) {
            if program.ops[sites.clone()].iter().any(|op| op.opcode() == "INLINEASM_BR") {
                faults.push((first, Fault::Possible));
            }
            if phase != Phase::Inside {
                faults.push((first, Fault::Certain("a path runs the epilogue with no prologue")));
            }
            phase = Phase::Behind;
        }
        faults.extend((terminators..sites.end).filter_map(|site| needs.fault_at(site, phase)));
        let entering =
            |&next: &usize| (next, if program.blocks[next].source.is_landing_pad { at_calls } else { phase });
        pending.extend(program.blocks[index].successors.iter().map(entering));
    }
    faults
}

/// What in a function needs its frame.
struct Needs<'a> {
    program: &'a Program<'a>,
    ir: Option<&'a IrModule>,
    /// The callee-saved registers and the link register.
    saved: Vec<Storage>,
    /// A feature or the function itself may add to them.
    keeps_others: bool,
    has_pointers_into_frame: bool,
}

impl<'a> Needs<'a> {
    fn of(program: &'a Program<'a>, ir: Option<&'a IrModule>) -> Self {
        let convention = program.target.architecture.frame_convention(program.target, program.function);
        let results = || program.ops.iter().filter(|op| op.is(Trait::Return) && op.mask().is_none()).flat_map(Op::uses);
        // A `swifterror` value comes back in a register that is otherwise callee-saved. A tail call has no results.
        let is_kept = |register: &&Storage| !results().any(|(_, result)| result.overlaps(register));
        let kept = program.abi.callee_saved.iter().filter(is_kept).cloned();
        let keeps_others = convention.is_none() || program.function.other_keys.contains("calleeSavedRegisters:");
        let saved = kept.chain(convention.and_then(|it| it.link_register)).collect();
        let has_pointers_into_frame = program.function.frame.objects.iter().any(|object| !object.is_spill_slot);
        Self { program, ir, saved, keeps_others, has_pointers_into_frame }
    }

    fn fault_at(&self, site: Site, phase: Phase) -> Option<(Site, Fault)> {
        let op = &self.program.ops[site];
        let fault = match phase {
            Phase::Inside => op.is(Trait::Return).then_some(Fault::Certain("a path returns with no epilogue")),
            _ if op.instruction.is_debug() => None,
            _ if op.is(Trait::Return) => self.may_pop_arguments(op).then_some(Fault::Possible),
            Phase::Ahead => self.outside_frame(op),
            Phase::Behind => self.outside_frame(op).or_else(|| self.behind_epilogue(op)),
        };
        Some((site, fault?))
    }

    fn outside_frame(&self, op: &Op) -> Option<Fault> {
        let is_stack_pointer = |used: &Storage| self.program.abi.stack_pointer.iter().any(|(sp, _)| sp.overlaps(used));
        if objects_named_by(op.instruction).next().is_some() {
            Some(Fault::Certain("it names a stack object where there is no frame"))
        } else if op.instruction.operands.iter().any(|operand| matches!(operand, Operand::RegisterMask(_))) {
            Some(Fault::Certain("it makes a call where there is no frame"))
        } else if op.defs().next().is_some() && (self.keeps_others || !self.declared().is_none_or(has_plain_convention))
        {
            Some(Fault::Possible)
        } else if op.defs().any(|(_, written)| self.is_saved(written)) {
            Some(Fault::Certain("it writes a callee-saved register that is not saved there"))
        } else {
            let mut named = op.defs().chain(op.uses());
            named.any(|(_, it)| is_stack_pointer(it) || self.is_saved(it)).then_some(Fault::Possible)
        }
    }

    /// The epilogue has released the objects.
    fn behind_epilogue(&self, op: &Op) -> Option<Fault> {
        let operands = &op.instruction.memory;
        let is_access = op.is(Trait::Loads) || op.is(Trait::Stores) || op.is_assembly() || !operands.is_empty();
        if !is_access || !self.has_pointers_into_frame {
            return None;
        }
        let locals = |operand: &MemoryOperand| match operand.pointer {
            Pointer::Global(_) | Pointer::Table(_) => Some(Vec::new()),
            _ => self.ir?.locals_behind(&self.program.function.name, operand.pointer),
        };
        if operands.iter().filter_map(locals).any(|names| !names.is_empty()) {
            return Some(Fault::Certain("it may access a stack object that the epilogue has released"));
        }
        (operands.is_empty() || operands.iter().any(|operand| locals(operand).is_none())).then_some(Fault::Possible)
    }

    /// Only an epilogue does that.
    fn may_pop_arguments(&self, op: &Op) -> bool {
        let adjusts = moves_stack_for_tail_call(op.instruction, self.program.target);
        adjusts || !self.declared().is_none_or(has_plain_convention)
    }

    /// A loop that probes the stack overwrites the flags.
    fn may_probe(&self) -> bool {
        self.declared().is_some_and(|declared| declared.attribute("probe-stack").is_some())
    }

    fn declared(&self) -> Option<&'a IrFunction> {
        self.ir?.function(&self.program.function.name)
    }

    fn is_saved(&self, register: &Storage) -> bool {
        self.saved.iter().any(|saved| saved.overlaps(register))
    }
}
