//! Changes that the hardware heeds, and the model does not.

use super::blocks::{Kind, has_new_strays};
use crate::Program;

pub(super) fn find(before: &Program, after: &Program) -> Option<&'static str> {
    let has = |program: &Program, stem: &str| program.ops.iter().any(|op| op.opcode().contains(stem));
    // In such a loop, `lr` masks the lanes of every MVE instruction.
    if has(after, "MVE_LETP") {
        return Some("a tail-predicated loop");
    }
    if has_new_strays(before, after, Kind::It) || has_new_strays(before, after, Kind::Vpt) {
        return Some("a predicated instruction outside the IT and VPT blocks");
    }
    // The load of the address is new, and the constant that it loads is in a form that only llc can read.
    if after.function.constants.len() > before.function.constants.len() && has(before, "LDRLIT_ga") {
        return Some("an address that has moved to the constant pool");
    }
    None
}
