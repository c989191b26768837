//! What an access's fields ask of the hardware beyond its value, and a pass must not give up.

use std::collections::BTreeSet;

use super::location::is_plain;
use super::{Direction, Transfer, Unit};
use crate::{Op, Program, Target};

pub(in super::super) fn blind_spot(before: &Program, after: &Program) -> Option<&'static str> {
    if loses_cache_bits(before, after) {
        return Some("an ordered access that has lost cache or scope bits");
    }
    if widest_misaligned(after) > widest_misaligned(before) {
        return Some("a misaligned access without unaligned-access-mode");
    }
    if before.target.generation() >= 12 && !constant_soffsets(after).is_subset(&constant_soffsets(before)) {
        return Some("a constant soffset, which gfx12 cannot encode");
    }
    if misencoded_atomics(after) > misencoded_atomics(before) {
        return Some("an atomic whose glc bit does not say whether it returns");
    }
    // A clear `swz` promises that the buffer is not swizzled.
    let count = |program: &Program, is_set: bool| {
        program.ops.iter().filter(|op| op.immediate("swz").is_some_and(|swz| (swz != 0) == is_set)).count()
    };
    let is_cleared = count(before, true) > count(after, true) && count(after, false) > count(before, false);
    let has_same_number = count(before, true) + count(before, false) == count(after, true) + count(after, false);
    (is_cleared && has_same_number).then_some("a buffer access that no longer allows for swizzling")
}

/// The hardware returns the old value if the lowest cache bit is set, whichever opcode LLVM has chosen.
fn misencoded_atomics(program: &Program) -> usize {
    let is_atomic = |op: &&Op| op.fact::<Transfer>().is_some_and(|transfer| transfer.direction == Direction::Atomic);
    let disagrees = |op: &&Op| op.immediate("cpol").is_some_and(|policy| (policy & 1 == 1) != op.has("result"));
    program.ops.iter().filter(is_atomic).filter(disagrees).count()
}

fn constant_soffsets(program: &Program) -> BTreeSet<i64> {
    program.ops.iter().filter_map(|op| op.immediate("soffset")).collect()
}

/// `si-memory-legalizer` adds the bits of ordered accesses, so *after* may have more of them, but not fewer.
fn loses_cache_bits(before: &Program, after: &Program) -> bool {
    let [old, new] = [before, after].map(ordered_policies);
    let is_kept =
        |(old, new): (&(Direction, i64), &(Direction, i64))| old.0 == new.0 && covers(new.1, old.1, before.target);
    old.iter().any(|&(_, policy)| policy != 0) && (old.len() != new.len() || !old.iter().zip(&new).all(is_kept))
}

/// Of the accesses whose cache bits the model does not see.
fn ordered_policies(program: &Program) -> Vec<(Direction, i64)> {
    let policy = |op: &Op| {
        let (direction, policy) = (op.fact::<Transfer>()?.direction, op.immediate("cpol")?);
        // On an atomic the lowest bit asks for the old value, which the opcode says too.
        Some((direction, if direction == Direction::Atomic { policy & !1 } else { policy }))
    };
    program.ops.iter().filter(|op| !is_plain(op)).filter_map(policy).collect()
}

fn covers(new: i64, old: i64, target: &Target) -> bool {
    // On gfx12 the scope is a number, and a higher one is wider.
    let scope = if target.generation() >= 12 { 0b11000 } else { 0 };
    old & !new & !scope == 0 && new & scope >= old & scope
}

/// Outside LDS, the most alignment that an access needs and its memory operand does not claim.
fn widest_misaligned(program: &Program) -> u64 {
    let target = program.target;
    let missing = |op: &Op| {
        let transfer =
            op.fact::<Transfer>().filter(|it| !matches!(it.unit, Unit::Ds | Unit::Scalar | Unit::ScalarBuffer))?;
        let needed = u64::from(transfer.bytes?.min(4));
        let operand = op.instruction.memory.first().filter(|operand| operand.size == transfer.bytes.map(u64::from))?;
        let first = if operand.address_space == 5 { 9 } else { 7 };
        let is_allowed = target.has("unaligned-access-mode") && target.generation() >= first;
        (operand.alignment < needed && !is_allowed).then_some(needed)
    };
    program.ops.iter().filter_map(missing).max().unwrap_or(1)
}
