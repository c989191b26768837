//! Changes that matter to the hardware, and to no value or effect of the model.

use std::collections::BTreeSet;

use super::control::LINK_REGISTER;
use crate::targets::families::begins;
use crate::targets::link_register;
use crate::targets::symbols::has_unknown_relocation;
use crate::{Op, Program, Trait};

pub(super) fn find(before: &Program, after: &Program) -> Option<&'static str> {
    if exclusive_accesses(after) > exclusive_accesses(before) {
        Some("a new access between an exclusive load and its store")
    } else if landing_pads(after) < landing_pads(before) {
        Some("a BTI landing pad that is moved or lost")
    } else if frees_branch_register(before, after) {
        Some("an indirect tail call that may no longer meet its landing pad")
    } else if has_unknown_relocation(before, after, has_relocation) {
        Some("a symbol in an operand that may have no relocation for it")
    } else if prefixed(after).difference(&prefixed(before)).next().is_some() {
        Some("a MOVPRFX ahead of another instruction")
    } else {
        link_register::new_write(before, after, &LINK_REGISTER)
    }
}

/// The linker refuses a part of an address that has bits above it, unless `nc` waives the check.
fn has_relocation(opcode: &str, flags: &str) -> bool {
    match flags.replace("aarch64-", "").replace(' ', "").as_str() {
        "" => {
            matches!(opcode, "B" | "BL" | "TCRETURNdi" | "ADR") || (opcode.starts_with("LDR") && opcode.ends_with('l'))
        }
        "page" => begins(opcode, "ADRP MOVaddr"),
        "pageoff,nc" => begins(opcode, "ADDXri MOVaddr") || opcode.ends_with("ui"),
        "got" => opcode == "LOADgot",
        "page,got" => opcode == "ADRP",
        "pageoff,got,nc" => opcode == "LDRXui",
        "g0,nc" | "g1,nc" | "g2,nc" | "g3" => begins(opcode, "MOVZX MOVKX"),
        _ => false,
    }
}

/// Any access may clear the exclusive monitor, and then the loop around the pair never ends.
fn exclusive_accesses(program: &Program) -> usize {
    let (mut total, mut since_load) = (0, None);
    for op in &program.ops {
        if begins(op.opcode(), "LDX LDAX") {
            since_load = Some(0);
        } else if begins(op.opcode(), "STX STLX") {
            total += since_load.take().unwrap_or(0);
        } else if let Some(count) = &mut since_load {
            *count += usize::from(op.is(Trait::Loads) || op.is(Trait::Stores) || !op.instruction.memory.is_empty());
        }
    }
    total
}

/// A `BTI` works only as the first instruction of a block, or the first after a call that returns twice.
fn landing_pads(program: &Program) -> usize {
    let mut count = 0;
    for block in &program.blocks {
        let mut is_first = true;
        for op in program.ops[block.sites.clone()].iter().filter(|op| !op.is(Trait::Meta)) {
            let is_pad = match op.opcode() {
                "HINT" => matches!(op.immediate(0), Some(34 | 36 | 38)),
                opcode => matches!(opcode, "PACIASP" | "PACIBSP"),
            };
            count += usize::from((is_pad && is_first) || op.opcode() == "BLR_BTI");
            is_first = op.is(Trait::Call);
        }
    }
    count
}

/// Under BTI or return-address signing, LLVM picks an opcode that keeps the target in or out of `x16` and `x17`.
fn frees_branch_register(before: &Program, after: &Program) -> bool {
    let opcodes = |program: &Program| -> BTreeSet<&str> {
        program.ops.iter().map(Op::opcode).filter(|opcode| opcode.starts_with("TCRETURNri")).collect()
    };
    let old = opcodes(before);
    old.iter().any(|&opcode| opcode != "TCRETURNri") && !opcodes(after).is_subset(&old)
}

/// The opcodes that follow a `MOVPRFX`. Only some may, and they must write its register.
fn prefixed(program: &Program) -> BTreeSet<(&'static str, bool)> {
    let prefixes = (0..program.ops.len()).filter(|&site| program.ops[site].opcode().starts_with("MOVPRFX"));
    let follower = |site: usize| match program.ops[site + 1..].iter().find(|op| !op.is(Trait::Meta)) {
        Some(next) => (next.opcode(), next.register(0) == program.ops[site].register(0)),
        None => ("", false),
    };
    prefixes.map(follower).collect()
}
