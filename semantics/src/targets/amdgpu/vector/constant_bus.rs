//! The rules for the scalar registers and literals that one vector instruction reads.

use passproof_mir::{Operand, Register, RegisterOperand};

use super::super::literals::is_inline;
use super::super::registers::Bank;
use super::super::wave::lanes;
use crate::{FieldKind, Op, Program, Violation};

pub(crate) fn check(program: &Program, found: &mut Vec<Violation>) {
    let generation = program.target.generation();
    for (site, op) in program.ops.iter().enumerate() {
        let encoding = match op.opcode().rsplit_once('_') {
            Some((_, encoding @ ("e32" | "e64" | "sdwa"))) => encoding,
            Some(("V_MADAK" | "V_MADMK" | "V_FMAAK" | "V_FMAMK", _)) => "e32",
            _ => continue,
        };
        if encoding == "sdwa" && generation == 8 && !has_only_vector_sources(op, program) {
            found.push(Violation::new("constant-bus", site, "SDWA takes only vector registers on gfx8").tolerated());
        }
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

fn has_only_vector_sources(op: &Op, program: &Program) -> bool {
    let is_vector = |operand: &Operand| {
        operand.register().is_some_and(|used| Bank::of_register(used.register, program) != Some(Bank::Scalar))
    };
    ["src0", "src1"].into_iter().filter_map(|field| op.operand(field)).all(is_vector)
}

/// Each distinct scalar register and literal that the instruction reads as data.
fn scalar_sources(op: &Op, program: &Program) -> Vec<Operand> {
    let Some(row) = op.row else { return Vec::new() };
    let is_half = op.opcode().contains("16");
    let explicit =
        row.fields.iter().zip(&op.instruction.operands).filter_map(|(field, operand)| match (field.kind, operand) {
            (FieldKind::Source(class), &Operand::Immediate(value)) => {
                let is_free = class.bits == 0
                    || is_inline(value, class.bits, program.target)
                    || (is_half && is_inline(value, 16, program.target));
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
