//! Scalars that are kept in single lanes of a vector register.
//!
//! The model has only one lane of the register. So a write to a lane that is named by a constant also goes to a slot of
//! its own, and a read takes that slot if every path to it has made such a write, and has left the register alone since.

use passproof_mir::RegisterFlag;
use rustc_hash::FxHashSet;

use super::wave::lanes;
use crate::{Op, Program, Site, Slot, Trait};

/// A vector register and one of its lanes.
type Lane = (Slot, u32);

pub(super) fn is_write(opcode: &str) -> bool {
    matches!(opcode, "V_WRITELANE_B32" | "SI_SPILL_S32_TO_VGPR")
}

pub(super) fn is_read(opcode: &str) -> bool {
    matches!(opcode, "V_READLANE_B32" | "SI_RESTORE_S32_FROM_VGPR")
}

fn named_lane(op: &Op, program: &Program) -> Option<Lane> {
    let field = match op.opcode() {
        opcode if is_write(opcode) => "vdst",
        opcode if is_read(opcode) => "src0",
        _ => return None,
    };
    let [place] = op.storage(field)?.places() else { return None };
    let index = op.immediate("lane")? as u32 % lanes(program.target);
    (place.is_whole() && place.bits() == 32).then_some((place.slot, index))
}

/// The slot for the lane that the instruction reads or writes.
pub(super) fn slot(op: &Op, program: &Program) -> Option<Slot> {
    let (register, index) = named_lane(op, program)?;
    register.lane(index)
}

/// The reads that may take the slot.
pub(super) fn forwarded_reads(program: &Program) -> FxHashSet<Site> {
    let mut forwarded = FxHashSet::default();
    if !program.ops.iter().any(|op| is_read(op.opcode())) {
        return forwarded;
    }
    let mut at_starts: Vec<Option<FxHashSet<Lane>>> = vec![None; program.blocks.len()];
    at_starts[0] = Some(FxHashSet::default());
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        forwarded.clear();
        for &block in &program.graph.order {
            let mut written = at_starts[block].clone().unwrap_or_default();
            // What holds at every point where control may leave the block.
            let mut at_exits: Option<FxHashSet<Lane>> = None;
            for site in program.blocks[block].sites.clone() {
                let op = &program.ops[site];
                if is_read(op.opcode()) && named_lane(op, program).is_some_and(|lane| written.contains(&lane)) {
                    forwarded.insert(site);
                }
                step(op, program, &mut written);
                if op.is(Trait::Branch) || program.first_exit(block) == Some(site) {
                    narrow(&mut at_exits, &written);
                }
            }
            narrow(&mut at_exits, &written);
            for &next in &program.blocks[block].successors {
                has_changed |= narrow(&mut at_starts[next], at_exits.as_ref().unwrap_or(&written));
            }
        }
    }
    forwarded
}

/// Intersects `all` with `other`. Returns whether that changed it.
fn narrow(all: &mut Option<FxHashSet<Lane>>, other: &FxHashSet<Lane>) -> bool {
    let count = all.as_ref().map(FxHashSet::len);
    let all = all.get_or_insert_with(|| other.clone());
    all.retain(|lane| other.contains(lane));
    count != Some(all.len())
}

fn step(op: &Op, program: &Program, written: &mut FxHashSet<Lane>) {
    if op.opcode().contains("REL") || op.opcode().contains("GPR_IDX") {
        // An indexed move may write any register.
        written.retain(|_| op.row.is_some());
    }
    if op.is(Trait::Call) {
        let preserved = program.preserved_by(op).unwrap_or_default();
        written.retain(|(slot, _)| !slot.is_physical() || preserved.iter().any(|it| it.places() == [slot.whole()]));
    }
    let new_lane = if is_write(op.opcode()) { named_lane(op, program) } else { None };
    // A prologue marks the other lanes of a physical register `undef`, and counts on them all the same.
    let keeps_others = new_lane.is_some_and(|(register, _)| {
        op.storage("old") == op.storage("vdst")
            && (register.is_physical() || op.read().any(|(_, read)| Some(read) == op.storage("old")))
    });
    for (operand, storage) in op.registers() {
        let is_kept = keeps_others && Some(storage) == op.storage("vdst");
        if (operand.is_def() || operand.is(RegisterFlag::Killed)) && !is_kept {
            written.retain(|(slot, _)| storage.places().iter().all(|place| place.slot != *slot));
        }
    }
    written.extend(new_lane);
}
