//! Comparisons, and the branches and selections that depend on them.

use passproof_mir::{Instruction, Operand, Register};
use passproof_semantics::Range;
use passproof_semantics::targets::aarch64::registers::{View, ZERO};

use super::code::{Code, emit, fits, general_view, is_ssa, pick_row, row, source, used};
use super::compute::{READING_FLAGS, SIMPLE, link};
use crate::Builder;

#[derive(Clone, Copy)]
pub(super) struct Comparison {
    pub register: Register,
    pub view: View,
    pub constant: i64,
}

const LESS: i64 = 11;
const GREATER: i64 = 12;

/// EQ and NE, the signed orders, and all the others.
const CODES: [&[i64]; 3] = [&[0, 1], &[10, LESS, GREATER, 13], &[2, 3, 4, 5, 6, 7, 8, 9]];

fn is_in_scope(b: &Builder, Comparison { register, view, .. }: Comparison) -> bool {
    fits(b, register, view.class_with_sp()) && (!is_ssa(b) || b.available.contains(&register))
}

/// Often the register of the previous comparison, against a constant beside the previous one.
fn next_comparison(code: &Code, b: &mut Builder) -> Option<Comparison> {
    if let Some(last) = code.compared.filter(|&last| is_in_scope(b, last) && b.chance(80)) {
        return Some(Comparison {
            constant: (last.constant + b.pick(&[-2, -1, -1, 0, 1, 1, 2])).clamp(-4095, 4095),
            ..last
        });
    }
    let view = general_view(b);
    let constant = if b.chance(40) { 0 } else { b.immediate(Range::between(-4095, 4095)) };
    Some(Comparison { register: source(b, view.class_with_sp())?, view, constant })
}

/// `CMP` or `CMN`.
pub(super) fn compare(code: &mut Code, b: &mut Builder) -> Option<()> {
    let comparison = next_comparison(code, b)?;
    let Comparison { register, view, constant } = comparison;
    let mut given = vec![
        ("Rn", used(register)),
        ("imm", constant.abs().into()),
        ("shift", if b.chance(4) { 12 } else { 0 }.into()),
    ];
    given.extend((!is_ssa(b) && b.chance(80)).then(|| ("Rd", view.register(ZERO).defined().into())));
    let difference = emit(b, row(b, if constant < 0 { "ADDS?ri" } else { "SUBS?ri" }, view)?, &given)?;
    if b.chance(90) {
        b.available.retain(|&register| register != difference);
    }
    code.compared = Some(comparison);
    Some(())
}

/// Compares a fresh result with zero or one.
fn test_result(code: &mut Code, b: &mut Builder) -> Option<(Register, View)> {
    let view = general_view(b);
    let patterns = b.pick(&[SIMPLE, SIMPLE, "ADDS?rr SUBS?ri ANDS?rr BIC?rr AND?ri AND?ri"]);
    let register = match b.chance(25) && compare(code, b).is_some() {
        true => set_if(b, view)?,
        false => link(b, patterns, view, None)?,
    };
    Some((register, view))
}

/// `CSET`.
fn set_if(b: &mut Builder, view: View) -> Option<Register> {
    let (zero, cond) = (used(view.register(ZERO)), b.between(0, 13).into());
    emit(b, row(b, "CSINC?r", view)?, &[("Rn", zero), ("Rm", zero), ("cond", cond)])
}

fn compare_result(code: &mut Code, b: &mut Builder) -> Option<()> {
    let (register, view) = test_result(code, b).filter(|&(register, view)| fits(b, register, view.class_with_sp()))?;
    let given = [("Rn", used(register)), ("imm", b.pick(&[0, 0, 0, 1]).into()), ("shift", 0.into())];
    let row = pick_row(b, "SUBS?ri SUBS?ri SUBS?ri ADDS?ri", view)?;
    let difference = emit(b, row, &given)?;
    b.available.retain(|&register| register != difference);
    Some(())
}

/// Sets the flags, and now and then goes on to something else before they are read.
fn set_flags(code: &mut Code, b: &mut Builder, percent_of_results: u32) -> Option<()> {
    if b.chance(percent_of_results) { compare_result(code, b) } else { compare(code, b) }?;
    if b.chance(20) {
        super::compute::integer(code, b);
    }
    Some(())
}

pub(super) fn selection(code: &mut Code, b: &mut Builder) {
    if set_flags(code, b, 50).is_some() {
        let view = general_view(b);
        link(b, READING_FLAGS, view, None);
    }
}

pub(super) fn branch(code: &mut Code, b: &mut Builder, block: u32) {
    let is_written = match b.below(5) {
        0 | 1 => branch_on_register(code, b, block),
        _ => set_flags(code, b, 30).and_then(|()| {
            let codes = b.weighted(&[(5, CODES[0]), (3, CODES[1]), (2, CODES[2])]);
            branch_on_flags(b, codes, block)
        }),
    };
    if is_written.is_none() {
        b.push(Instruction::new("CBZW", [used(View::W.register(ZERO)), Operand::Block(block)]));
    }
}

/// Branches on a signed order, as the rungs of a ladder of range checks do.
pub(super) fn rung(code: &mut Code, b: &mut Builder, block: u32) {
    let codes = b.weighted(&[(1, CODES[0]), (2, CODES[1]), (1, CODES[2]), (20, &[LESS, GREATER])]);
    if set_flags(code, b, 3).and_then(|()| branch_on_flags(b, codes, block)).is_none() {
        branch(code, b, block);
    }
}

fn branch_on_flags(b: &mut Builder, codes: &[i64], block: u32) -> Option<()> {
    let given = [("cond", b.pick(codes).into()), ("target", Operand::Block(block))];
    emit(b, row(b, "Bcc", View::X)?, &given).map(drop)
}

fn branch_on_register(code: &mut Code, b: &mut Builder, block: u32) -> Option<()> {
    let view = general_view(b);
    let (register, view) = if b.chance(50) { test_result(code, b)? } else { (source(b, view.class())?, view) };
    let row = pick_row(b, "CBZ? CBNZ? CBZ? CBNZ? TBZ? TBNZ?", view)?;
    code.compared = Some(Comparison { register, view, constant: 0 });
    emit(b, row, &[("Rt", used(register)), ("target", Operand::Block(block))]).map(drop)
}
