//! Operands and operand flags that change no value here, and that keep later passes from going wrong.

use passproof_mir::ir::IrModule;
use passproof_mir::{Flag, Instruction, MemoryFlag, Name, Property, Register, RegisterFlag, RegisterOperand};
use passproof_semantics::{Bundle, Op, PlaceSet, Program, Storage, Trait};
use rustc_hash::FxHashSet;

type Test = fn(&Program, &Op) -> bool;

/// An instruction of *after* may fail one of these only if one of *before* with its opcode does.
const OMISSIONS: [(&str, Test); 4] = [
    ("a tie that the opcode does not have", adds_tie),
    ("a use that later passes will overlook", hides_use),
    ("an early-clobber result that shares a register with a source", shares_early_clobber),
    ("a register that is renamable though its use fixes it", renames_fixed_register),
];

/// The first of them that *after* has lost.
pub(super) fn lost(before: &Program, after: &Program, ir: Option<&IrModule>) -> Option<String> {
    for (what, fails) in OMISSIONS {
        let failing = |program: &Program| -> FxHashSet<Name> {
            program.ops.iter().filter(|op| fails(program, op)).map(|op| op.instruction.opcode).collect()
        };
        let new = failing(after);
        if !new.is_empty() && !new.is_subset(&failing(before)) {
            return Some(what.into());
        }
    }
    if loses_implicit_operand(before, after) {
        return Some("an implicit operand that is left out".into());
    }
    if let Some(what) = super::reserved::misuse(before, after, ir) {
        return Some(what.into());
    }
    if loses_early_clobber(before, after) {
        return Some("a result that is no longer early-clobber".into());
    }
    if regroups_registers(before, after) {
        return Some("a store with no model whose results share other registers".into());
    }
    if redefines_in_ssa(before, after) {
        return Some("a second definition in SSA form".into());
    }
    let incomplete = |program: &Program| {
        let bundles = program.blocks.iter().flat_map(|block| &block.bundles);
        bundles.filter(|bundle| !is_summed_up(program, bundle)).count()
    };
    let new = incomplete(after);
    (new > 0 && new > incomplete(before)).then(|| "a BUNDLE header that leaves out a register of its members".into())
}

/// Releases of LLVM differ in which reserved registers an opcode lists, so one that *before* never names is not missed.
fn loses_implicit_operand(before: &Program, after: &Program) -> bool {
    let omissions = |program: &Program| -> FxHashSet<(Name, Register)> {
        let of_op = |op: &Op| missing_operands(program, op).map(|it| (op.instruction.opcode, it)).collect::<Vec<_>>();
        program.ops.iter().flat_map(of_op).collect()
    };
    let is_missed = |register: Register| {
        !before.storage(register).is_some_and(|storage| before.abi.is_always_live(&storage))
            || before.function.instructions().flat_map(Instruction::registers).any(|it| it.register == register)
    };
    let new = omissions(after);
    !new.is_empty() && new.difference(&omissions(before)).any(|&(_, register)| is_missed(register))
}

fn missing_operands(program: &Program, op: &Op) -> impl Iterator<Item = Register> {
    let is_named = move |listed: &RegisterOperand| {
        // Most are spelled as the row has them.
        op.instruction.registers().any(|it| it.register == listed.register && it.is_def() == listed.is_def())
            || program.storage(listed.register).is_none_or(|wanted| {
                // Calls and returns name the stack pointer and the link register as their convention pleases, and
                // no pass tracks the program counter.
                let is_conventional =
                    op.is(Trait::Call) || op.is(Trait::Return) || listed.register == Register::physical("pc");
                is_conventional
                    || op.registers().any(|(it, storage)| it.is_def() == listed.is_def() && storage.overlaps(&wanted))
            })
    };
    // ARM's selector replaces the flags that `ADC` and its kin write by their optional result.
    let is_made_optional = move |listed: &RegisterOperand| {
        program.is_in_selection()
            && listed.is_def()
            && op.instruction.uses().any(|it| it.register == listed.register)
            && program.storage(listed.register).is_some_and(|storage| storage.is_flags())
            && program.target.architecture.gpu().is_none()
    };
    op.row
        .into_iter()
        .flat_map(|row| &row.implicit)
        .filter(move |listed| !is_named(listed) && !is_made_optional(listed))
        .map(|listed| listed.register)
}

/// The write-back of a base register is early-clobber too, but tied to a source. The rules of its row cover the others.
fn shares_early_clobber(_: &Program, op: &Op) -> bool {
    let explicit = op.list(0);
    let is_early = |position: usize| {
        let def = op.operand(position).and_then(|operand| operand.register());
        explicit.contains(&position) && def.is_some_and(|def| def.is(RegisterFlag::EarlyClobber))
    };
    !op.is_assembly()
        && op.written().filter(|&(def, _)| is_early(def)).any(|(def, _)| {
            let sources = || op.read().map(|(used, _)| used).filter(|used| explicit.contains(used));
            sources().any(|used| op.overlap(def, used)) && !sources().any(|used| is_tied(op, def, used))
        })
}

/// llc spells the ties of an opcode out only beside one of an implicit operand, which holds the result's old value.
fn adds_tie(_: &Program, op: &Op) -> bool {
    let ties = || op.instruction.uses().filter_map(|used| Some((used, usize::from(used.tied_to?))));
    if op.is_assembly() || ties().next().is_none() {
        return false;
    }
    let is_virtual = |register: Option<Register>| register.and_then(Register::as_virtual).is_some();
    let is_undeclared = |(used, _): (usize, &Storage)| {
        let def = op.operand(used).and_then(|operand| operand.register()?.tied_to);
        op.row.is_some() && def.is_some_and(|def| !is_tied(op, def.into(), used))
    };
    ties().any(|(used, def)| is_virtual(Some(used.register)) != is_virtual(op.register(def)))
        || (ties().all(|(used, _)| !used.is(RegisterFlag::Implicit)) && op.read().any(is_undeclared))
}

/// Whether the row ties the two operands.
fn is_tied(op: &Op, def: usize, used: usize) -> bool {
    let Some(row) = op.row else { return false };
    let names = |one: usize, other: usize| {
        row.fields.get(one).zip(row.fields.get(other)).is_some_and(|(one, other)| one.tied_to == Some(other.name))
    };
    names(def, used) || names(used, def)
}

fn hides_use(_: &Program, op: &Op) -> bool {
    let is_bundled = op.instruction.flags.has(Flag::InsideBundle);
    op.uses().any(|(used, _)| used.is(RegisterFlag::Debug) || (used.is(RegisterFlag::Internal) && !is_bundled))
}

fn renames_fixed_register(program: &Program, op: &Op) -> bool {
    let is_convention = op.is(Trait::Call) || op.is(Trait::Return);
    op.registers().any(|(operand, storage)| {
        operand.is(RegisterFlag::Renamable)
            && ((is_convention && operand.is(RegisterFlag::Implicit)) || program.abi.is_untracked(storage))
    })
}

/// The register allocator keeps such a result apart from the sources only if the flag says so.
fn loses_early_clobber(before: &Program, after: &Program) -> bool {
    let results = |program: &Program, is_early: bool| -> FxHashSet<(Name, usize)> {
        let mut results = FxHashSet::default();
        for instruction in program.function.instructions() {
            let defs = instruction.defs().enumerate().filter(|(_, def)| def.is(RegisterFlag::EarlyClobber) == is_early);
            results.extend(defs.map(|(position, _)| (instruction.opcode, position)));
        }
        results
    };
    let early = results(before, true);
    if early.is_empty() {
        return false;
    }
    let plain = results(before, false);
    results(after, false).iter().any(|result| early.contains(result) && !plain.contains(result))
}

/// An access with no model may have ties and early clobbers that the text leaves out, so its results must share
/// registers with the same sources as before.
fn regroups_registers(before: &Program, after: &Program) -> bool {
    let patterns = |program: &Program| -> FxHashSet<(Name, Vec<(usize, usize)>)> {
        let pattern = |op: &Op| {
            let pairs = op.written().flat_map(|(def, _)| op.read().map(move |(used, _)| (def, used)));
            let shared = pairs.filter(|&(def, used)| op.list(0).contains(&def.max(used)) && op.overlap(def, used));
            (op.instruction.opcode, shared.collect())
        };
        let stores = |op: &&Op| op.instruction.memory.iter().any(|operand| operand.is(MemoryFlag::Store));
        program.ops.iter().filter(|op| op.row.is_none()).filter(stores).map(pattern).collect()
    };
    let new = patterns(after);
    !new.is_empty() && before.function.classes.is_empty() && !new.is_subset(&patterns(before))
}

/// Only the passes that take out PHIs, ties and `REG_SEQUENCE` leave SSA form.
fn redefines_in_ssa(before: &Program, after: &Program) -> bool {
    if after.function.classes.is_empty()
        || after.function.implies(Property::Ssa)
        || !before.function.implies(Property::Ssa)
    {
        return false;
    }
    let phis = |program: &Program| program.blocks.iter().map(|block| block.phis.len()).sum::<usize>();
    let updates_in_place = |op: &Op| {
        let is_updated = |def: &RegisterOperand| {
            def.subregister.is_some() || op.instruction.uses().any(|used| used.register == def.register)
        };
        op.instruction.defs().filter(|def| def.register.as_virtual().is_some()).any(is_updated)
    };
    // Those passes give a register of their own several copies. No other gets a whole new value twice.
    let is_copy = |op: &Op| matches!(op.opcode(), "COPY" | "IMPLICIT_DEF") || op.opcode().ends_with("_term");
    let old: FxHashSet<Register> = before.ops.iter().flat_map(Op::defs).map(|(def, _)| def.register).collect();
    let mut computed = FxHashSet::default();
    let mut is_computed_twice = false;
    for op in after.ops.iter().filter(|op| !updates_in_place(op)) {
        for (def, _) in op.defs().filter(|(def, _)| def.register.as_virtual().is_some()) {
            if !is_copy(op) || old.contains(&def.register) {
                is_computed_twice |= !computed.insert(def.register);
            }
        }
    }
    is_computed_twice || phis(after) > 0 || (phis(before) == 0 && !after.ops.iter().any(updates_in_place))
}

/// Later passes read the header in place of the members.
fn is_summed_up(program: &Program, bundle: &Bundle) -> bool {
    if !program.function.tracks_liveness {
        return true;
    }
    let Some(header) = bundle.header else { return true };
    let (mut reads, mut writes) = (PlaceSet::default(), PlaceSet::default());
    for operand in program.ops[header].instruction.registers() {
        let set = if operand.is_def() { &mut writes } else { &mut reads };
        set.insert(&program.storage(operand.register).unwrap_or_default());
    }
    let is_tracked = |storage: &Storage| !storage.places()[0].slot.is_zero() && !program.abi.is_untracked(storage);
    let mut written = PlaceSet::default();
    for op in &program.ops[bundle.sites()] {
        for (operand, storage) in op.uses().filter(|(it, storage)| !it.is(RegisterFlag::Undef) && is_tracked(storage)) {
            let mut known = reads.clone();
            if operand.is(RegisterFlag::Internal) {
                known.add_all(&written);
            }
            if !known.covers(storage) {
                return false;
            }
        }
        if op.written().any(|(_, storage)| is_tracked(storage) && !writes.covers(storage)) {
            return false;
        }
        op.written().for_each(|(_, storage)| written.insert(storage));
    }
    true
}
