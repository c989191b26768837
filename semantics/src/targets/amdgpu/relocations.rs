//! Addresses relative to the program counter.
//!
//! The linker subtracts the address of the literal itself, so the addend must make up for the bytes between
//! `S_GETPC_B64` and the literal. The model has no addresses of instructions, so a pass must keep that distance.

use passproof_mir::{Operand, SymbolOperand};
use rustc_hash::FxHashSet;

use super::literals::is_inline;
use crate::{Op, Program, Trait};

/// A relocation, the bytes from the program counter's value to it, and the opcodes between them of unknown size.
type Reference = (SymbolOperand, u32, Vec<&'static str>);

pub(super) fn blind_spot(before: &Program, after: &Program) -> Option<&'static str> {
    let new = references(after);
    if new.is_empty() {
        return None;
    }
    let mut old = references(before);
    for op in before.ops.iter().filter(|op| op.opcode() == "SI_PC_ADD_REL_OFFSET") {
        let (Some(&Operand::Symbol(low)), Some(&Operand::Symbol(high))) = (op.operand(1), op.operand(2)) else {
            continue;
        };
        // Through LLVM 17, the pseudo already has the addends of the two additions that it becomes.
        if high.offset == low.offset.wrapping_add(8) {
            old.extend([(low, 4, Vec::new()), (high, 12, Vec::new())]);
            continue;
        }
        // gfx12 first extends the sign of the program counter.
        let extension = if before.target.generation() >= 12 { 4 } else { 0 };
        for (symbol, bytes) in [(low, extension + 4), (high, extension + 12)] {
            old.insert((
                SymbolOperand { offset: symbol.offset.wrapping_add(bytes.into()), ..symbol },
                bytes,
                Vec::new(),
            ));
        }
    }
    (!new.is_subset(&old)).then_some("a changed distance from S_GETPC_B64 to a relocation")
}

fn references(program: &Program) -> FxHashSet<Reference> {
    let mut references = FxHashSet::default();
    for (site, op) in program.ops.iter().enumerate() {
        let Some(symbol) = op.instruction.operands.iter().find_map(relative_symbol) else { continue };
        if !op.opcode().starts_with("S_") {
            continue;
        }
        let feeds = |earlier: &Op| {
            earlier.opcode().starts_with("S_GETPC_B64")
                && earlier.defs().any(|(_, pc)| op.uses().any(|(_, used)| used.overlaps(pc)))
        };
        let start = program.ops[..site].iter().rposition(feeds).map_or(0, |getpc| getpc + 1);
        let (mut bytes, mut others) = (4, Vec::new());
        for between in program.ops[start..site].iter().filter(|op| !op.is(Trait::Meta)) {
            match size(between, program) {
                Some(size) => bytes += size,
                None => others.push(between.opcode()),
            }
        }
        references.insert((symbol, bytes, others));
    }
    references
}

fn relative_symbol(operand: &Operand) -> Option<SymbolOperand> {
    match operand {
        Operand::Symbol(symbol) if symbol.target_flags.is_some_and(|flags| flags.contains("rel")) => Some(*symbol),
        _ => None,
    }
}

/// Of a scalar ALU instruction.
fn size(op: &Op, program: &Program) -> Option<u32> {
    if op.row.is_none() || !op.opcode().starts_with("S_") || op.is(Trait::Loads) {
        return None;
    }
    let is_literal = |field: &&str| match op.operand(*field) {
        Some(&Operand::Immediate(value)) => !is_inline(value, 32, program.target),
        operand => matches!(operand, Some(Operand::Symbol(_))),
    };
    Some(if ["src0", "src1"].iter().any(is_literal) { 8 } else { 4 })
}
