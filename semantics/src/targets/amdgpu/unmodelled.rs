//! What an opcode's family tells of it, where it has no row.

use passproof_mir::Register;
use passproof_smt::Term;

use super::registers::Bank;
use super::wave::exec;
use crate::{Machine, Unmodelled};

/// By prefix; the first match counts. Indexed moves and register windows touch registers that they do not name.
const FAMILIES: &[(&str, Unmodelled)] = &[
    ("V_MOVREL", Unmodelled::Anything),
    ("V_SWAPREL", Unmodelled::Anything),
    ("V_INTERP", Unmodelled::Reads),
    ("V_", Unmodelled::AcrossLanes),
    ("DS_BPERMUTE", Unmodelled::AcrossLanes),
    ("DS_PERMUTE", Unmodelled::AcrossLanes),
    ("DS_SWIZZLE", Unmodelled::AcrossLanes),
    ("IMAGE_GET_", Unmodelled::AcrossLanes),
    ("WQM", Unmodelled::AcrossLanes),
    ("SOFT_WQM", Unmodelled::AcrossLanes),
    ("STRICT_W", Unmodelled::AcrossLanes),
    ("IMAGE_GATHER", Unmodelled::Reads),
    ("IMAGE_MSAA_LOAD", Unmodelled::Reads),
    ("IMAGE_BVH", Unmodelled::Reads),
    ("S_LOAD", Unmodelled::Reads),
    ("S_BUFFER_LOAD", Unmodelled::Reads),
    ("S_ABSDIFF", Unmodelled::Pure),
    ("S_BITREPLICATE", Unmodelled::Pure),
    ("S_CVT", Unmodelled::Pure),
    ("S_FF0", Unmodelled::Pure),
    ("S_FLBIT", Unmodelled::Pure),
    ("S_PACK", Unmodelled::Pure),
    ("S_QUADMASK", Unmodelled::Pure),
];

pub(super) fn execute(m: &mut Machine) {
    let op = m.op();
    let is_scalar_float =
        |opcode: &str| opcode.starts_with("S_") && ["_F16", "_F32"].iter().any(|end| opcode.ends_with(end));
    let family = FAMILIES.iter().find(|(prefix, _)| op.opcode().starts_with(prefix)).map(|family| family.1);
    let knowledge =
        family.unwrap_or(if is_scalar_float(op.opcode()) { Unmodelled::Pure } else { Unmodelled::Anything });
    let mut hidden: Vec<Term> = Vec::new();
    if knowledge != Unmodelled::Pure {
        hidden.push(exec(m));
    }
    // Inactive lanes keep what the register held.
    for (position, operand) in op.instruction.operands.iter().enumerate() {
        let Some(def) = operand.register().filter(|register| register.is_def()) else { continue };
        let is_fresh = matches!(def.register, Register::Virtual(id) if m.program().is_single_assignment(id));
        if !is_fresh && Bank::of_register(def.register, m.program()).is_some_and(Bank::is_per_lane) {
            hidden.extend(m.get_bits(position));
        }
    }
    m.uninterpreted_with(knowledge, &hidden);
}
