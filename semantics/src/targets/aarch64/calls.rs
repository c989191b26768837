//! The rule `popped-arguments`: no stack object is addressed while a callee has left the stack pointer out of place.
//!
//! A callee that pops its arguments returns with a higher `sp`, until `ADJCALLSTACKUP` lowers it again. Frame layout
//! takes no account of that when it turns a frame index into an offset from `sp`.

use crate::{Program, Trait, Violation};

pub(super) fn check(program: &Program, violations: &mut Vec<Violation>) {
    // Beside a variable-sized object, layout uses the frame or base pointer.
    if program.function.frame.has_variable_size() {
        return;
    }
    for block in &program.blocks {
        let mut is_displaced = false;
        for site in block.sites.clone().rev() {
            let op = &program.ops[site];
            if op.opcode() == "ADJCALLSTACKUP" {
                is_displaced = op.immediate("popped").is_some_and(|bytes| bytes != 0);
            } else if op.is(Trait::Call) || op.mask().is_some() || op.opcode() == "ADJCALLSTACKDOWN" {
                is_displaced = false;
            } else if is_displaced && !op.is(Trait::Meta) && op.instruction.has_frame_index() {
                let detail = "the callee has popped its arguments, and sp is not yet put back";
                violations.push(Violation::new("popped-arguments", site, detail).tolerated());
            }
        }
    }
}
