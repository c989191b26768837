//! The register that holds the return address, on a target whose return does not name it.

use passproof_mir::{Flag, Function};
use passproof_smt::Term;

use crate::{Machine, Op, Program, Storage};

pub(super) fn return_address(m: &mut Machine, link_register: &Storage) -> Option<Term> {
    (m.program().has_ideal_frame() || !awaits_frame_layout(m.program().function)).then(|| m.read(link_register))
}

/// A blind spot: a leaf function with no frame looks the same before frame layout and after it.
pub(super) fn new_write(before: &Program, after: &Program, link_register: &Storage) -> Option<&'static str> {
    let may_be_laid_out = before.function.classes.is_empty() && awaits_frame_layout(before.function);
    let writes = |program: &Program| program.ops.iter().flat_map(Op::defs).any(|(_, it)| it.overlaps(link_register));
    (may_be_laid_out && !before.has_ideal_frame() && !writes(before) && writes(after))
        .then_some("a new write to the link register, in a function that may have its prologue")
}

/// Until then the link register is free for any use, since the prologue and epilogue that keep it are yet to come.
/// The register allocator leaves `tracksDebugUserValues` set; a function written by hand is taken as it stands.
/// Older releases print no `isCalleeSavedInfoValid`, so a prologue counts too.
fn awaits_frame_layout(function: &Function) -> bool {
    if function.frame.callee_saves_valid {
        return false;
    }
    if !function.classes.is_empty() {
        return true;
    }
    let mut instructions = function.blocks.iter().flat_map(|block| &block.instructions);
    function.key("tracksDebugUserValues") == Some("true")
        && function.frame.objects.iter().all(|object| object.saved_register.is_none())
        && !instructions.any(|instruction| instruction.flags.has(Flag::FrameSetup))
}
