//! The rules that span instructions, and those that LLVM's own code breaks on its way through the pipeline.

use super::encoding::Encoding;
use super::registers::register_number;
use super::transfer::{Shape, Transfer};
use crate::targets::nzcv::ALWAYS;
use crate::{Op, Program, Site, Trait, Violation};

pub(super) fn check(program: &Program, found: &mut Vec<Violation>) {
    for block in &program.blocks {
        for site in block.sites.clone() {
            let op = &program.ops[site];
            if op.opcode() == "t2IT" {
                let following = (site + 1..block.sites.end).filter(|&site| !program.ops[site].is(Trait::Meta));
                check_if_then(program, site, following, found);
            }
            found.extend(awaits_repair(op).map(|(rule, detail)| Violation::new(rule, site, detail).tolerated()));
        }
    }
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

/// Above its lowest set bit, LLVM's mask has a bit for each further instruction, which is set for "else".
fn check_if_then(program: &Program, site: Site, mut following: impl Iterator<Item = Site>, found: &mut Vec<Violation>) {
    let (Some(first), Some(mask)) = (program.ops[site].immediate("first"), program.ops[site].immediate("mask")) else {
        return;
    };
    let length = 4_u32.saturating_sub(mask.trailing_zeros());
    for index in 0..length {
        let Some(member) = following.next() else {
            return found.push(Violation::new("it-block", site, "the block has too few instructions"));
        };
        let op = &program.ops[member];
        let expected = first ^ (mask >> (4 - index) & 1);
        if op.row.is_some() && op.immediate("cond").unwrap_or(ALWAYS) != expected {
            found.push(Violation::new("it-block", member, format!("its IT gives it condition {expected}")));
        }
        if index + 1 < length && [Trait::Branch, Trait::Call, Trait::Return].into_iter().any(|it| op.is(it)) {
            found.push(Violation::new("it-block", member, "only the last instruction may leave the block"));
        }
    }
}
