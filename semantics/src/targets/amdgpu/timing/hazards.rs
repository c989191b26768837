//! Pairs of instructions that the hardware does not keep apart itself, before gfx10.
//!
//! `GCNHazardRecognizer` pads them in one of the last passes, and MIR does not say whether that has run. If *before*
//! has none it may have, and then nothing will pad one that *after* makes.

use passproof_mir::RegisterOperand;

use super::super::memory::{Direction, Transfer, Unit};
use super::super::registers::Bank;
use super::emits_nothing;
use crate::{Op, Program, Storage, Target};

/// No hazard here needs more wait states.
const REACH: usize = 5;

/// The operands by which one instruction depends on an earlier one.
struct Dependence<'a> {
    first: &'a Op<'a>,
    second: &'a Op<'a>,
    /// As the second names it.
    operand: &'a RegisterOperand,
    position: usize,
}

pub(super) fn are_new(before: &Program, after: &Program) -> bool {
    before.target.generation() < 10 && !super::is_early(before) && has_hazard(after) && !has_hazard(before)
}

fn has_hazard(program: &Program) -> bool {
    // One entry for each wait state, in the order of layout.
    let mut issued: Vec<&Op> = Vec::new();
    for op in program.ops.iter().filter(|op| !emits_nothing(op) && op.opcode() != "BUNDLE") {
        for (between, first) in issued.iter().rev().take(REACH).enumerate() {
            if wait_states(first, op, program.target) > between {
                return true;
            }
        }
        let length = if op.opcode() == "S_NOP" { op.immediate(0).map_or(1, |count| (count & 15) + 1) } else { 1 };
        issued.extend((0..length).map(|_| op));
    }
    false
}

/// How many wait states must part the two.
fn wait_states(first: &Op, second: &Op, target: &Target) -> usize {
    let is_written = |register: &Storage| first.defs().any(|(_, written)| written.overlaps(register));
    let reads = second.read().filter(|(_, register)| is_written(register));
    let dependences = reads.filter_map(|(position, _)| {
        Some(Dependence { first, second, operand: second.operand(position)?.register()?, position })
    });
    let after_write = dependences.map(|dependence| dependence.wait_states(target)).max().unwrap_or(0);
    after_write.max(after_wide_store(first, second, target)).max(after_setreg(first, second))
}

impl Dependence<'_> {
    fn wait_states(&self, target: &Target) -> usize {
        let Some(name) = self.operand.register.as_physical() else { return 0 };
        let (opcode, is_exec) = (self.second.opcode(), name.starts_with("exec"));
        let is_vgpr = is_vgpr(self.operand);
        let unit = self.second.fact::<Transfer>().map(|transfer| transfer.unit);
        if !is_valu(self.first) {
            let minds_m0 = ["MOVREL", "S_SENDMSG", "S_TTRACEDATA", "V_INTERP", "_LDS_", "ADDTID", "DS_GWS"];
            let is_gds = self.second.immediate("gds").is_some_and(|gds| gds != 0);
            return usize::from(name == "m0" && (is_gds || minds_m0.iter().any(|part| opcode.contains(part))));
        }
        let is_lane_select =
            (opcode.starts_with("V_READLANE") || opcode.starts_with("V_WRITELANE")) && self.position == 2;
        match unit {
            _ if opcode.contains("_dpp") && is_exec => 5,
            _ if opcode.contains("_dpp") && is_vgpr => 2,
            _ if is_lane_select || (opcode.starts_with("V_DIV_FMAS") && name.starts_with("vcc")) => 4,
            Some(Unit::Scalar | Unit::ScalarBuffer) if target.generation() == 6 => 4,
            Some(Unit::Scalar | Unit::ScalarBuffer | Unit::Ds) => 0,
            Some(_) if !is_vgpr && target.generation() >= 8 => 5,
            None if target.has("gfx940-insts") && is_valu(self.second) => self.between_valus(is_vgpr, is_exec),
            _ => 0,
        }
    }

    /// gfx940 forwards fewer results than the others.
    fn between_valus(&self, is_vgpr: bool, is_exec: bool) -> usize {
        let reads_lane = ["V_READLANE", "V_READFIRSTLANE"].iter().any(|stem| self.second.opcode().starts_with(stem));
        let is_partial = self.first.immediate("dst_sel").is_some_and(|select| select != 6);
        match (is_vgpr, is_exec) {
            (true, _) => usize::from(reads_lane || is_partial || (is_trans(self.first) && !is_trans(self.second))),
            (_, true) if reads_lane => 4,
            (_, true) => 0,
            _ => 2,
        }
    }
}

/// A store of more than 64 bits reads its data late.
fn after_wide_store(first: &Op, second: &Op, target: &Target) -> usize {
    let is_store = first.fact::<Transfer>().is_some_and(|transfer| {
        transfer.unit != Unit::Ds && matches!(transfer.direction, Direction::Store | Direction::Atomic)
    });
    let is_overwritten = |(_, data): (usize, &Storage)| {
        data.bits() > 64 && second.defs().any(|(def, written)| is_vgpr(def) && written.overlaps(data))
    };
    if target.generation() > 6 && is_store && is_valu(second) && first.read().any(is_overwritten) {
        if target.has("gfx940-insts") { 2 } else { 1 }
    } else {
        0
    }
}

fn after_setreg(first: &Op, second: &Op) -> usize {
    let minds_it = ["S_SETREG", "S_GETREG", "S_RFE"].iter().any(|stem| second.opcode().starts_with(stem));
    if first.opcode().starts_with("S_SETREG") && minds_it { 2 } else { 0 }
}

fn is_vgpr(operand: &RegisterOperand) -> bool {
    operand.register.as_physical().is_some_and(|name| Bank::of(&name).is_per_lane())
}

fn is_valu(op: &Op) -> bool {
    op.opcode().starts_with("V_")
}

fn is_trans(op: &Op) -> bool {
    ["V_RCP", "V_RSQ", "V_SQRT", "V_EXP", "V_LOG", "V_SIN", "V_COS"].iter().any(|stem| op.opcode().starts_with(stem))
}
