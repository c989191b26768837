//! The rules for the scalar registers and literals that one vector instruction reads.

use passproof_mir::{Operand, Register, RegisterOperand};

use super::super::registers::Bank;
use super::super::wave::lanes;
use crate::{FieldKind, Op, Program, Violation};

/// 0.5, 1, 2, 4 and 1 / (2 pi), at each width and with the sign cleared.
const INLINE_FLOATS: [(u32, [u64; 5]); 3] = [
    (16, [0x3800, 0x3c00, 0x4000, 0x4400, 0x3118]),
    (32, [0x3f00_0000, 0x3f80_0000, 0x4000_0000, 0x4080_0000, 0x3e22_f983]),
    (64, [0x3fe0 << 48, 0x3ff0 << 48, 0x4000 << 48, 0x4010 << 48, 0x3fc4_5f30_6dc9_c882]),
];

/// Whether the operand field itself can name the constant.
fn is_inline(value: i64, bits: u32) -> bool {
    let signed = value << (64 - bits) >> (64 - bits);
    let magnitude = value as u64 & u64::MAX >> (65 - bits);
    (-16..=64).contains(&signed)
        || INLINE_FLOATS.iter().any(|(width, floats)| *width == bits && floats.contains(&magnitude))
}

pub(crate) fn check(program: &Program, found: &mut Vec<Violation>) {
    let generation = program.target.generation();
    for (site, op) in program.ops.iter().enumerate() {
        let Some((_, encoding @ ("e32" | "e64" | "sdwa"))) = op.opcode().rsplit_once('_') else { continue };
        let sources = scalar_sources(op, program);
        let literals = sources.iter().filter(|source| source.immediate().is_some()).count();
        let is_wide_shift = op.opcode().contains("REV_B64") || op.opcode().contains("REV_I64");
        let most = if generation < 10 || is_wide_shift { 1 } else { 2 };
        if sources.len() > most {
            let detail = format!("it reads {} scalar values, and the bus carries {most}", sources.len());
            found.push(Violation::new("constant-bus", site, detail).tolerated());
        }
        if literals > usize::from(encoding == "e32" || (encoding == "e64" && generation >= 10)) {
            found.push(Violation::new("literal", site, "the encoding has no room for this constant").tolerated());
        }
    }
}

/// Each distinct scalar register and literal that the instruction reads as data.
fn scalar_sources(op: &Op, program: &Program) -> Vec<Operand> {
    let Some(row) = op.row else { return Vec::new() };
    let is_half = op.opcode().contains("16");
    let explicit =
        row.fields.iter().zip(&op.instruction.operands).filter_map(|(field, operand)| match (field.kind, operand) {
            (FieldKind::Source(class), &Operand::Immediate(value)) => {
                let is_free = class.bits == 0 || is_inline(value, class.bits) || (is_half && is_inline(value, 16));
                (!is_free).then_some(*operand)
            }
            (FieldKind::Source(_), Operand::Register(used)) => {
                let is_null = op.storage(field.name).is_none_or(|storage| storage.places()[0].slot.is_zero());
                let is_scalar = Bank::of_register(used.register, program) == Some(Bank::Scalar) && !is_null;
                is_scalar.then(|| RegisterOperand { flags: Default::default(), ..*used }.into())
            }
            _ => None,
        });
    let vcc = Register::physical(if lanes(program.target) == 64 { "vcc" } else { "vcc_lo" });
    let reads_vcc = row.implicit.iter().any(|used| !used.is_def() && used.register == Register::physical("vcc"));
    let mut sources = Vec::new();
    for source in explicit.chain(reads_vcc.then(|| vcc.used().into())) {
        if !sources.contains(&source) {
            sources.push(source);
        }
    }
    sources
}
