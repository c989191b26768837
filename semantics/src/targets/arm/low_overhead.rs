//! Armv8.1-M's low-overhead loops, and the pseudos that stand for them until `arm-low-overhead-loops`.
//!
//! The pseudos that may become tail-predicated loops have no rows, since their count of elements would go unread.

use passproof_smt::Term;

use super::encoding::Encoding::Thumb2;
use super::registers::GPR;
use crate::{Class, Field, Machine, Row, Trait};

const RESULT: &[Field] = &[Field::def("Rd", GPR)];
const COUNT: &[Field] = &[Field::register("Rn", GPR)];
/// The real instructions count only in `lr`.
const IN_LR: Class = Class::new("lr", 32, |name| name == "lr");
const NEW_LR: &[Field] = &[Field::def("Rd", IN_LR)];
const OLD_LR: &[Field] = &[Field::register("Rn", IN_LR)];
const TARGET: &[Field] = &[Field::block("target")];

pub(super) fn rows() -> Vec<Row> {
    let plain = [
        Thumb2.row("t2DLS", &[NEW_LR, COUNT], start).with(Trait::SideEffects),
        Thumb2.row("t2DoLoopStart", &[RESULT, COUNT], start),
        Thumb2.row("t2WhileLoopSetup", &[RESULT, COUNT], start),
        Thumb2.row("t2LoopDec", &[RESULT, COUNT, &[Field::unsigned("size", 3)]], |m| {
            let size = m.get_as("size", 32);
            count_down(m, size);
        }),
    ];
    let branches = [
        Thumb2.row("t2WLS", &[NEW_LR, COUNT, TARGET], |m| {
            let count = m.get("Rn");
            m.when(count.is_nonzero(), |m| m.set("Rd", count));
            skip_if_zero(m, count);
        }),
        Thumb2.row("t2LEUpdate", &[NEW_LR, OLD_LR, TARGET], |m| {
            let count = m.get("Rn");
            let goes_on = count.ugt(1);
            m.set("Rd", goes_on.select(count - 1, count));
            m.jump_if(goes_on, "target");
        }),
        Thumb2.row("t2LE", &[TARGET], |m| m.jump("target")).with(Trait::Barrier),
        Thumb2.row("t2WhileLoopStart", &[COUNT, TARGET], |m| {
            let count = m.get("Rn");
            skip_if_zero(m, count);
        }),
        Thumb2.row("t2WhileLoopStartLR", &[RESULT, COUNT, TARGET], start_or_skip),
        Thumb2.row("t2LoopEnd", &[COUNT, TARGET], |m| {
            let left = m.get("Rn");
            m.jump_if(left.is_nonzero(), "target");
        }),
        Thumb2.row("t2LoopEndDec", &[RESULT, COUNT, TARGET], |m| {
            let left = count_down(m, Term::signed(1, 32));
            m.jump_if(left.is_nonzero(), "target");
        }),
    ];
    let all = plain.into_iter().chain(branches.map(|row| row.with(Trait::Branch)));
    all.map(|row| row.only(|target| target.has("v8.1m.main") || target.has("lob"))).collect()
}

fn start(m: &mut Machine) {
    let count = m.get("Rn");
    m.set("Rd", count);
}

fn skip_if_zero(m: &mut Machine, count: Term) {
    m.jump_if(count.is_zero(), "target");
}

fn start_or_skip(m: &mut Machine) {
    let count = m.get("Rn");
    m.set("Rd", count);
    skip_if_zero(m, count);
}

/// As `llvm.loop.decrement.reg`, which may not wrap.
fn count_down(m: &mut Machine, size: Term) -> Term {
    let count = m.get("Rn");
    let left = (count - size).poisoned_if(count.without_poison().ult(size));
    m.set("Rd", left);
    left
}
