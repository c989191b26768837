//! Changes that the hardware heeds, and the model does not.

use passproof_mir::Register;

use super::blocks::{Kind, has_new_strays};
use super::encoding::{Encoding, InstructionSet};
use super::islands;
use crate::targets::families::begins;
use crate::targets::symbols::has_unknown_relocation;
use crate::{Op, Program};

pub(super) fn find(before: &Program, after: &Program) -> Option<&'static str> {
    let has = |program: &Program, stem: &str| program.ops.iter().any(|op| op.opcode().contains(stem));
    // In such a loop, `lr` masks the lanes of every MVE instruction.
    if has(after, "MVE_LETP") {
        return Some("a tail-predicated loop");
    }
    if has_new_strays(before, after, Kind::It) || has_new_strays(before, after, Kind::Vpt) {
        return Some("a predicated instruction outside the IT and VPT blocks");
    }
    // Nothing encodes it, but only `-run-pass` lets the if-converter at such a function, so no pass is to blame.
    if InstructionSet::of(after.target) == InstructionSet::Thumb1 && conditionals(after) > conditionals(before) {
        return Some("a conditional instruction in Thumb-1");
    }
    if has_unknown_relocation(before, after, has_relocation) {
        return Some("a symbol in an operand that may have no relocation for it");
    }
    if hidden_flag_writes(after) > hidden_flag_writes(before) {
        return Some("a 16-bit instruction that sets the flags and does not say so");
    }
    if after.target.cpu == "cortex-m3" && loads_over_base(after) > loads_over_base(before) {
        return Some("an LDRD into its own base, which Cortex-M3 may get wrong");
    }
    // The load of the address is new, and the constant that it loads is in a form that only llc can read.
    if after.function.constants.len() > before.function.constants.len() && has(before, "LDRLIT_ga") {
        return Some("an address that has moved to the constant pool");
    }
    islands::blind_spot(before, after)
}

fn conditionals(program: &Program) -> usize {
    program.ops.iter().filter(|op| op.has("cond") && op.opcode() != "tBcc" && Kind::It.predicate(op).is_some()).count()
}

fn has_relocation(opcode: &str, flags: &str) -> bool {
    const WHOLE: &str =
        "BL CALL_BTI TAILJMPd TCRETURNdi BR_JT TBB_JT TBH_JT LEApcrel LDRpci LDRcp LDRi12 VLDR MOVi32imm";
    let stem = opcode.strip_prefix("t2").or_else(|| opcode.strip_prefix('t')).unwrap_or(opcode);
    match flags {
        "" => begins(stem, WHOLE),
        "arm-lo16" | "arm-hi16" => matches!(stem, "MOVi16" | "MOVTi16"),
        _ => false,
    }
}

/// Outside an IT block, the 16-bit form of a data instruction always sets the flags.
fn hidden_flag_writes(program: &Program) -> usize {
    let is_narrow =
        |op: &&Op| op.fact::<Encoding>().is_some() && op.opcode().starts_with('t') && !op.opcode().starts_with("t2");
    let omits_flags =
        |op: &&Op| op.written().next().is_some_and(|(at, _)| at == 0) && op.register(1) == Some(Register::None);
    program.ops.iter().filter(is_narrow).filter(omits_flags).filter(|op| Kind::It.predicate(op).is_none()).count()
}

/// Erratum 602117: an interrupt between the two words leaves the base overwritten. `arm-ldst-opt` splits such a load.
fn loads_over_base(program: &Program) -> usize {
    program.ops.iter().filter(|op| op.opcode() == "t2LDRDi8" && op.overlap("Rt", "Rn")).count()
}
