//! Instructions that stay in registers, alone and in chains.

use passproof_mir::{Flag, Operand, Register};
use passproof_semantics::targets::aarch64::operands::bit_mask;
use passproof_semantics::targets::aarch64::registers::{View, ZERO};
use passproof_semantics::{FieldKind, Row};

use super::code::{Code, emit, fits, general_view, is_ssa, pick_row, used};
use crate::Builder;

pub(super) const SIMPLE: &str = "ADD?rr SUB?rr AND?rr ORR?rr EOR?rr ADD?ri SUB?ri AND?ri ADD?rs SUB?rs";
pub(super) const READING_FLAGS: &str =
    "CSEL?r CSEL?r CSINC?r CSINC?r CSINV?r CSNEG?r ADC?r SBCS?r CCMP?i CCMN?r FCSELDrrr";

const INTEGER: [(u32, &str); 7] = [
    (30, SIMPLE),
    (12, "ADD?rx SUB?rx ADDXrx64 AND?rs ORR?rs EOR?rs BIC?rs ORN?rs EON?rs BIC?rr ORN?rr ORR?ri EOR?ri"),
    (12, "MOVZ?i MOVN?i MOVK?i MOVi#imm"),
    (12, "UBFM?ri SBFM?ri BFM?ri EXTR?rri LSLV?r LSRV?r ASRV?r RORV?r REV?r REV16?r RBIT?r CLZ?r CLS?r"),
    (6, "MADD?rrr MSUB?rrr SMADDLrrr UMADDLrrr UMULHrr UDIV?r SDIV?r"),
    (10, "ADDS?ri SUBS?ri ADDS?rr SUBS?rs SUBS?rx ANDS?ri ANDS?rr BICS?rs"),
    (12, READING_FLAGS),
];

const VECTOR: &str = "FMOVWSr FMOVSWr FMOVXDr FMOVDXr FMOVSr FMOVDr FMOVDi FNEGDr FABSSr MOVIv2d_ns MOVIv4i32 MOVID \
    ORRv16i8 EORv8i8 BSLv16i8 ADDv4i32 SUBv2i32 ADDv2i64 EXTv16i8 DUPv4i32gpr DUPv2i64lane INSvi32gpr INSvi64lane \
    UMOVvi32 SMOVvi16to64";

pub(super) fn integer(_: &mut Code, b: &mut Builder) {
    let (patterns, view) = (b.weighted(&INTEGER), general_view(b));
    link(b, patterns, view, None);
}

pub(super) fn vector(_: &mut Code, b: &mut Builder) {
    link(b, VECTOR, View::X, None);
}

/// Appends one instruction for each list of patterns, each reading the result of the one before. Most of the inner
/// results have no other use.
pub(super) fn chain(b: &mut Builder, links: &[&str], view: View, mut value: Option<Register>) -> Option<Register> {
    for patterns in links {
        let next = link(b, patterns, view, value)?;
        if b.chance(85) {
            b.available.retain(|&register| Some(register) != value);
        }
        value = Some(next);
    }
    value
}

/// Appends one of `patterns` that reads `value` where it can, and returns its result.
pub(super) fn link(b: &mut Builder, patterns: &str, view: View, value: Option<Register>) -> Option<Register> {
    let row = pick_row(b, patterns, view)?;
    let mut given = usual_operands(b, row, view);
    if let Some(value) = value {
        let takes_it = |kind| matches!(kind, FieldKind::Use(class) if fits(b, value, class));
        let fields: Vec<&str> =
            row.fields.iter().filter(|field| takes_it(field.kind)).map(|field| field.name).collect();
        given.extend(b.try_pick(&fields).map(|field| (field, used(value))));
    }
    let defined = emit(b, row, &given)?;
    if is_ssa(b) && ["ADD", "SUB"].iter().any(|stem| row.opcode.starts_with(stem)) && b.chance(6) {
        let flag = b.pick(&[Flag::NoSignedWrap, Flag::NoSignedWrap, Flag::NoUnsignedWrap]);
        b.block().instructions.last_mut()?.flags.set(flag, true);
    }
    Some(defined)
}

/// The values that compiled code gives some fields far more often than chance would.
fn usual_operands(b: &mut Builder, row: &Row, view: View) -> Vec<(&'static str, Operand)> {
    let mut given = Vec::new();
    for field in &row.fields {
        let operand = match (field.name, field.kind) {
            ("Ra", FieldKind::Use(class)) if b.chance(70) => {
                used(if class.bits == 32 { View::W } else { View::X }.register(ZERO))
            }
            ("shift", _) if !row.opcode.starts_with("MOV") && b.chance(50) => 0.into(),
            ("imm", _) if row.opcode.starts_with("MOVi") => constant(b, view).into(),
            ("cond", _) => b.between(0, 13).into(),
            _ => continue,
        };
        given.push((field.name, operand));
    }
    given
}

/// A constant of one of the kinds that take one, two or more instructions to build or to use.
fn constant(b: &mut Builder, view: View) -> i64 {
    let mask = |b: &mut Builder| bit_mask(b.between(0, 0x1fff), view.bits()).unwrap_or(0xff) as i64;
    let value = match b.below(8) {
        0 => b.between(-2, 16),
        1 | 2 => b.between(0, 1 << 24),
        3 => -b.between(0, 1 << 24),
        4 => mask(b),
        5 => mask(b) & mask(b),
        6 => 1 << b.between(0, 15) | 1 << b.between(16, i64::from(view.bits()) - 1),
        _ => b.between(i64::MIN, i64::MAX),
    };
    if view == View::W { (value as i32).into() } else { value }
}
