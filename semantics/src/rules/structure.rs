//! Rules of LLVM's own, which hold on every target: ties, early clobbers and successor lists.

use passproof_mir::{Operand, Register, RegisterFlag};

use crate::assembly::{self, Role};
use crate::{Op, Program, Site, Trait, Violation};

pub(super) fn check(program: &Program, found: &mut Vec<Violation>) {
    for block in &program.blocks {
        for site in block.sites.clone() {
            let op = &program.ops[site];
            check_ties(op, site, found);
            if op.is_assembly() {
                check_early_clobbers(op, site, found);
            }
            if !op.is(Trait::Branch) {
                continue;
            }
            let Some(listed) = &block.source.successors else { continue };
            let is_unlisted = |operand: &Operand| matches!(operand, Operand::Block(to) if !listed.contains(to));
            if op.instruction.operands.iter().any(is_unlisted) {
                found.push(Violation::new("successors", site, "its target is not a successor").tolerated());
            }
        }
    }
}

/// The position of the definition that the use at `position` is tied to.
fn tie(op: &Op, position: usize) -> Option<usize> {
    let written = op.operand(position)?.register()?.tied_to.map(usize::from);
    written.or_else(|| assembly::operands(op).find(|operand| operand.position == position)?.tied_to)
}

fn check_ties(op: &Op, site: Site, found: &mut Vec<Violation>) {
    for (position, storage) in op.read() {
        let Some(Register::Physical(used)) = op.register(position) else { continue };
        let Some(def) = tie(op, position) else { continue };
        // An implicit use may be tied to a part of itself.
        if let Some(Register::Physical(defined)) = op.register(def)
            && !op.storage(def).is_some_and(|result| result.overlaps(storage))
        {
            let detail = format!("${used} is tied to ${defined}, so they must be one register");
            found.push(Violation::new("tied-operands", site, detail).tolerated());
        }
    }
}

/// The assembly may write such an output before it has read its inputs.
fn check_early_clobbers(op: &Op, site: Site, found: &mut Vec<Violation>) {
    for output in assembly::operands(op) {
        let Some(def) = op.operand(output.position).and_then(Operand::register) else { continue };
        if !def.is_def() || !(def.is(RegisterFlag::EarlyClobber) || output.role == Role::EarlyOutput) {
            continue;
        }
        let shares = |&(position, _): &(usize, _)| {
            op.overlap(position, output.position) && tie(op, position) != Some(output.position)
        };
        if output.role != Role::Clobber && op.read().any(|input| shares(&input)) {
            let detail = format!("{} is an early-clobber output and an input", def.register);
            found.push(Violation::new("early-clobber", site, detail).tolerated());
        }
    }
}
