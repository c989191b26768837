//! The rule `predicated-write`: a conditional write names the old value of its register, if that is still needed.
//!
//! `LivePhysRegs` takes every definition for the end of the old value, whatever its predicate. So if-conversion, in
//! `UpdatePredRedefs`, and the expansion of `MOVCC` add an implicit use. Without it, a later pass that trusts liveness
//! may delete or overwrite the value that the write keeps when its condition fails.

use passproof_mir::{Register, RegisterFlag};

use super::blocks::Kind;
use crate::targets::nzcv::Nzcv;
use crate::{Op, PlaceSet, Program, ProgramBlock, Site, Storage, Trait, Violation};

pub(super) fn check(program: &Program, found: &mut Vec<Violation>) {
    if !program.function.tracks_liveness {
        return;
    }
    for block in &program.blocks {
        if block.sites.clone().any(|site| is_conditional_write(&program.ops[site])) {
            check_block(program, block, found);
        }
    }
}

/// Calls and returns have conventions of their own.
fn is_conditional_write(op: &Op) -> bool {
    Kind::It.predicate(op).is_some() && op.defs().next().is_some() && !op.is(Trait::Call) && !op.is(Trait::Return)
}

fn live_ins(program: &Program, block: &ProgramBlock) -> PlaceSet {
    let registers: Vec<_> =
        block.source.live_ins.iter().filter_map(|(name, _)| program.storage(Register::Physical(*name))).collect();
    registers.iter().collect()
}

fn check_block(program: &Program, block: &ProgramBlock, found: &mut Vec<Violation>) {
    let mut holds_value = live_ins(program, block);
    for site in block.sites.clone().filter(|&site| !program.ops[site].is(Trait::Meta)) {
        let op = &program.ops[site];
        for (def, storage) in op.defs() {
            if is_conditional_write(op)
                && !def.is(RegisterFlag::Implicit)
                && !storage.is_flags()
                && holds_value.covers(storage)
                && !program.abi.is_untracked(storage)
                && !op.uses().any(|(_, used)| used.overlaps(storage))
                && is_old_value_read(program, block, site, storage)
            {
                let detail = format!("it may keep the old value of {}, and has no use of it", def.register);
                found.push(Violation::new("predicated-write", site, detail).tolerated());
            }
        }
        for (_, storage) in op.uses().filter(|(used, _)| used.is(RegisterFlag::Killed)) {
            holds_value.remove(storage);
        }
        if op.mask().is_some() && Kind::It.predicate(op).is_none() {
            holds_value.keep_physical(&program.preserved_by(op).unwrap_or_default().iter().collect());
        }
        for (def, storage) in op.defs().filter(|(def, _)| def.register.as_virtual().is_none()) {
            if def.is(RegisterFlag::Dead) { holds_value.remove(storage) } else { holds_value.insert(storage) }
        }
    }
}

/// Follows the case in which the write at `site` does not happen.
fn is_old_value_read(program: &Program, block: &ProgramBlock, site: Site, register: &Storage) -> bool {
    let mut failed = Kind::It.predicate(&program.ops[site]);
    for op in program.ops[site + 1..block.sites.end].iter().filter(|op| !op.is(Trait::Meta)) {
        let condition = Kind::It.predicate(op);
        if condition.is_some() && condition == failed {
            // Nothing that is left says which successor needs the register.
            if op.is(Trait::Branch) {
                return false;
            }
            continue;
        }
        let is_certain = condition.is_none() || condition == failed.map(|code| code ^ 1);
        let writes = op.defs().any(|(_, defined)| defined.overlaps(register));
        let is_keeping = |position: usize| writes && op.instruction.operands[position].is_implicit();
        if op.read().any(|(position, read)| read.overlaps(register) && !is_keeping(position)) {
            return true;
        }
        let is_kept = || program.preserved_by(op).unwrap_or_default().iter().any(|kept| kept.overlaps(register));
        if is_certain && (writes || op.is(Trait::Return) || (op.mask().is_some() && !is_kept())) {
            return false;
        }
        if op.defs().any(|(_, defined)| defined.overlaps(Nzcv::storage())) {
            failed = None;
        }
    }
    block.successors.iter().any(|&next| live_ins(program, &program.blocks[next]).overlaps(register))
}
