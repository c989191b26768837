//! The rules that span instructions, and those that LLVM's own code breaks on its way through the pipeline.

use passproof_mir::Operand;

use super::encoding::Encoding;
use super::registers::register_number;
use super::transfer::{Shape, Transfer};
use super::{blocks, islands, labels, predication};
use crate::{Op, Program, Violation};

pub(super) fn check(program: &Program, found: &mut Vec<Violation>) {
    for (site, op) in program.ops.iter().enumerate() {
        found.extend(awaits_repair(op).map(|(rule, detail)| Violation::new(rule, site, detail).tolerated()));
        if is_high_comparison_of_low_registers(op) {
            let detail = "this encoding of CMP is unpredictable with two low registers";
            found.push(Violation::new("high-register", site, detail).tolerated());
        }
    }
    for (site, op) in program.ops.iter().enumerate() {
        let (goes_forwards, detail) = match op.opcode() {
            "tCBZ" | "tCBNZ" | "t2WLS" => (true, "it can only branch forwards"),
            "t2LE" | "t2LEUpdate" => (false, "it can only branch backwards"),
            _ => continue,
        };
        if let Some(&Operand::Block(target)) = op.operand("target")
            && program.position(target).is_some_and(|target| (target > program.block_of(site)) != goes_forwards)
        {
            found.push(Violation::new("immediate-range", site, detail).tolerated());
        }
    }
    blocks::check(program, blocks::Kind::It, found);
    blocks::check(program, blocks::Kind::Vpt, found);
    islands::check(program, found);
    labels::check(program, found);
    predication::check(program, found);
}

/// Unlike for `MOV` and `ADD`, no version of the architecture allows it.
fn is_high_comparison_of_low_registers(op: &Op) -> bool {
    let is_low = |field| op.register(field).and_then(register_number).is_some_and(|number| number < 8);
    op.opcode() == "tCMPhir" && is_low("Rn") && is_low("Rm")
}

/// Forms that cannot be encoded, but whose meaning is plain and which a later pass rewrites.
fn awaits_repair(op: &Op) -> Option<(&'static str, &'static str)> {
    let number = |field| op.register(field).and_then(register_number);
    match (op.fact::<Transfer>()?.shape, op.fact::<Encoding>()?) {
        (Shape::Pair, Encoding::Arm) => {
            let (first, second) = (number("Rt")?, number("Rt2")?);
            (first % 2 == 1 || second != first + 1).then_some(("register-pair", "needs an even register and the next"))
        }
        (Shape::List(_), Encoding::Thumb2) => {
            (op.list("registers").len() < 2).then_some(("short-register-list", "needs at least two registers"))
        }
        _ => None,
    }
}
