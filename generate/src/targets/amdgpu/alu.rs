//! Scalar and vector arithmetic with operands that the encodings can hold.

use passproof_mir::{Operand, Register};
use passproof_semantics::targets::amdgpu::Bank;
use passproof_semantics::{Field, FieldKind, Range, Row};

use super::values::{Values, bank_of, flipped, row, size_of};
use crate::Builder;

const INLINE: Range = Range::between(-16, 64);

/// Masks of fields, single bits, the ends of the short encodings, and floats.
const TELLING: &[i64] = &[
    0,
    1,
    -1,
    8,
    16,
    24,
    0xff,
    0xffff,
    0x100,
    -0x101,
    0x7fff,
    0x8000,
    -0x8000,
    0x1_0000,
    -0x1_0000,
    0xff00,
    0x4000_0000,
    -0x8000_0000,
    0x7fff_ffff,
    0x3f80_0000,
];

pub(super) fn literal(b: &mut Builder) -> i64 {
    if b.chance(70) { b.pick(TELLING) } else { b.immediate(Range::signed(32)) }
}

/// Appends `opcode` with random operands, but for those that `given` names. Returns its first result for reading.
pub(super) fn instance(b: &mut Builder, values: &Values, opcode: &str, given: &[(&str, Operand)]) -> Option<Operand> {
    let row = row(b, opcode)?;
    let is_vector = opcode.starts_with("V_");
    let reads_mask = row.position("mask").is_some()
        || row.implicit.iter().any(|r| !r.is_def() && r.register == Register::physical("vcc"));
    // One scalar register or literal fits on the constant bus of every generation, and in every scalar encoding.
    let is_taken =
        |&(name, operand): &(&str, Operand)| name.starts_with("src") && uses_constant_bus(b, operand, is_vector);
    let mut has_room = !(given.iter().any(is_taken) || is_vector && reads_mask);
    let instruction = b.instance(row, |b, field| {
        let named = given.iter().find(|(name, _)| *name == field.name).map(|entry| entry.1);
        Some(named.unwrap_or_else(|| {
            let operand = operand(b, values, row, field, has_room);
            has_room &= !matches!(field.kind, FieldKind::Source(_)) || !uses_constant_bus(b, operand, is_vector);
            operand
        }))
    })?;
    let result = instruction.operands.first().copied().filter(|operand| operand.register().is_some_and(|r| r.is_def()));
    (values.can_read(b, &instruction) && b.try_push(instruction)).then_some(result?).map(flipped)
}

fn uses_constant_bus(b: &Builder, operand: Operand, is_vector: bool) -> bool {
    match operand {
        Operand::Immediate(value) => !INLINE.contains(value),
        _ => is_vector && bank_of(b, operand) == Some(Bank::Scalar),
    }
}

fn operand(b: &mut Builder, values: &Values, row: &Row, field: &Field, has_room: bool) -> Operand {
    let dwords = size_of(b, field);
    let bank = |admits: fn(&str) -> bool| if admits("vgpr0") { Bank::Vector } else { Bank::Scalar };
    match field.kind {
        FieldKind::Def(class) => values.result(b, bank(class.admits), dwords),
        FieldKind::Source(class) if field.name != "mask" => {
            source(b, values, row, (bank(class.admits), dwords), has_room)
        }
        FieldKind::Use(class) | FieldKind::Source(class) => values.source(b, bank(class.admits), dwords),
        _ => control(b, row, field.name).into(),
    }
}

fn source(b: &mut Builder, values: &Values, row: &Row, (bank, dwords): (Bank, u32), has_room: bool) -> Operand {
    let (generation, is_sdwa) = (b.target.generation(), row.opcode.ends_with("_sdwa"));
    let takes_literal = has_room
        && dwords == 1
        && !row.opcode.contains("16")
        && (bank == Bank::Scalar || row.opcode.ends_with("_e32") || (generation >= 10 && row.opcode.ends_with("_e64")));
    match b.below(10) {
        _ if is_sdwa && generation < 9 => values.source(b, bank, dwords),
        0 if takes_literal => literal(b).into(),
        1 if !is_sdwa => b.immediate(INLINE).into(),
        2 | 3 if has_room => values.source(b, Bank::Scalar, dwords),
        _ => values.source(b, bank, dwords),
    }
}

fn control(b: &mut Builder, row: &Row, name: &str) -> i64 {
    let is_float = row.opcode.contains("_F32") && !row.opcode.contains("CVT");
    match name {
        "simm16" if row.opcode.contains("_U32") => b.immediate(Range::unsigned(16)),
        "simm16" => b.immediate(Range::signed(16)),
        "clamp" if is_float || (b.target.generation() >= 9 && row.opcode.ends_with("_e64")) => b.chance(8).into(),
        "omod" if is_float && row.opcode.ends_with("_e64") && b.chance(8) => b.between(1, 3),
        _ if name.ends_with("_modifiers") && is_float && b.chance(25) => b.between(1, 3),
        _ if name.ends_with("_sel") => {
            if b.chance(60) {
                6
            } else {
                b.between(0, 5)
            }
        }
        _ => 0,
    }
}
