//! The rule `label`: a label that an instruction defines is defined once, and one that is referred to is defined.
//!
//! Position-independent code adds `pc` at a numbered label to a constant that is relative to that label. The number is
//! an operand of both instructions, so values differ where a pass mixes labels up.

use passproof_mir::{Operand, SymbolKind, SymbolOperand};
use rustc_hash::FxHashSet;

use crate::{Op, Program, Violation, pool};

pub(super) fn check(program: &Program, found: &mut Vec<Violation>) {
    let mut defined = FxHashSet::default();
    for (site, op) in program.ops.iter().enumerate() {
        if let Some(label) = defined_by(op)
            && !defined.insert(label.clone())
        {
            found.push(Violation::new("label", site, format!("{label} is defined twice")).tolerated());
        }
    }
    // Until registers are allocated, a dead instruction may wait for a later pass to delete it.
    if !program.function.classes.is_empty() {
        return;
    }
    for (site, op) in program.ops.iter().enumerate() {
        if let Some(label) = referred_to_by(program, op)
            && !defined.contains(&label)
        {
            found.push(Violation::new("label", site, format!("{label} is not defined")).tolerated());
        }
    }
}

fn pc_label(number: i64) -> String {
    format!("PC label {number}")
}

fn defined_by(op: &Op) -> Option<String> {
    let opcode = op.opcode();
    if op.row.is_some() {
        // The table is emitted right after its jump.
        return match op.operand("table")? {
            Operand::Symbol(SymbolOperand { kind: SymbolKind::JumpTable(id), .. }) => Some(format!("jump table {id}")),
            _ => None,
        };
    }
    if opcode.starts_with("PIC") || matches!(opcode, "tPICADD" | "tLDRpci_pic" | "t2LDRpci_pic") {
        return op.immediate(2).map(pc_label);
    }
    None
}

fn referred_to_by(program: &Program, op: &Op) -> Option<String> {
    if op.opcode().ends_with("i16_ga_pcrel") {
        return op.instruction.operands.iter().find_map(Operand::immediate).map(pc_label);
    }
    // llc prints such a constant as `g-(LPC0+8)`.
    let id = op.instruction.operands.iter().find_map(|operand| match operand {
        Operand::Symbol(SymbolOperand { kind: SymbolKind::ConstantPool(id), .. }) => Some(*id),
        _ => None,
    })?;
    let id = pool::constant_of(op.instruction).unwrap_or_else(|| pool::resolve(program.function, id));
    let (_, constant) = program.function.constants.iter().find(|(candidate, _)| *candidate == id)?;
    let (number, _) = constant.split_once("(LPC")?.1.split_once('+')?;
    number.parse().ok().map(pc_label)
}
