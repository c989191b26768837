//! Functions in SSA form, for the passes that fold offsets and drop sign extensions.

use passproof_mir::{Operand, Register, SymbolKind, SymbolOperand};
use passproof_semantics::Range;
use passproof_semantics::targets::riscv::{RV64, RiscV};

use super::code::{ACCESSES, access, body, compute, source, stray_access};
use crate::Builder;
use crate::idioms::{Idiom, used};

fn function(b: &mut Builder, idioms: &'static [(u32, Idiom)]) {
    let bases = ["x10", "x11"].map(|name| b.copy_in("gpr", name));
    b.available.clear();
    ["x12", "x13", "x14"].into_iter().for_each(|name| _ = b.copy_in("gpr", name));
    body(b, idioms, bases.into());
    for (slot, value) in (8..).zip(b.unread()) {
        let opcodes = if RiscV::of(b.target) == RV64 { "SD SD SW SH" } else { "SW" };
        b.one_of(opcodes, &[("rs2", used(value)), ("rs1", used(bases[0])), ("offset", (8 * slot).into())]);
    }
    if let Some(result) = source(b) {
        b.copy(Register::physical("x10"), used(result));
    }
    b.line("PseudoRET implicit $x10");
}

pub(super) fn for_words(b: &mut Builder) {
    function(b, &[(25, extend_word), (30, on_words), (20, compute), (15, on_bits), (12, stray_access), (3, copy)]);
}

pub(super) fn for_symbols(b: &mut Builder) {
    function(b, &[(45, global_access), (30, compute), (15, stray_access)]);
}

pub(super) fn for_offsets(b: &mut Builder) {
    function(b, &[(45, indexed_access), (30, compute), (15, stray_access)]);
}

fn extend_word(b: &mut Builder, _: &[Register]) -> Option<()> {
    b.one_of("ADDIW", &[("imm", 0.into())]).map(drop)
}

fn on_words(b: &mut Builder, _: &[Register]) -> Option<()> {
    let opcodes = "ADDW ADDIW SUBW MULW SLLW SLLIW SRLW SRLIW SRAW SRAIW DIVUW REMW ROLW RORIW CLZW CPOPW ADD_UW SH1ADD_UW \
                   SLLI_UW";
    b.one_of(opcodes, &[]).map(drop)
}

fn on_bits(b: &mut Builder, _: &[Register]) -> Option<()> {
    let opcodes = "ANDN ORN XNOR MAX MINU SEXT_B SEXT_H ZEXT_H_RV64 ORC_B REV8_RV64 CTZ BSET BSETI BCLR BCLRI BINV BINVI \
                   BEXT BEXTI SH3ADD SLLI SRLI SRAI ANDI ORI REM";
    b.one_of(opcodes, &[]).map(drop)
}

fn copy(b: &mut Builder, _: &[Register]) -> Option<()> {
    let (value, result) = (source(b)?, b.new_register("gpr"));
    b.copy(result, used(value));
    Some(())
}

/// Keeps later instructions from reading a step of an address, most of the time.
fn step(b: &mut Builder, opcodes: &str, given: &[(&str, Operand)]) -> Option<Register> {
    let result = b.one_of(opcodes, given)?;
    if b.chance(92) {
        b.available.pop();
    }
    Some(result)
}

/// One access or several, of which nothing says how they are aligned.
fn accesses(b: &mut Builder, base: Register) -> Option<()> {
    let mut offset = b.immediate(Range::signed(12));
    for _ in 0..b.pick(&[1, 1, 1, 2, 3]) {
        access(b, ACCESSES, base, offset.into(), 1)?;
        offset = if b.chance(60) { offset } else { b.immediate(Range::signed(12)) };
    }
    Some(())
}

fn global_access(b: &mut Builder, _: &[Register]) -> Option<()> {
    let kind = SymbolKind::Global(b.pick(&["a", "b"]).into());
    let part = |flags: &str| Operand::Symbol(SymbolOperand { kind, offset: 0, target_flags: Some(flags.into()) });
    let upper = step(b, "LUI", &[("upper", part("riscv-hi"))])?;
    let mut address = step(b, "ADDI", &[("rs1", used(upper)), ("imm", part("riscv-lo"))])?;
    let zero = used(Register::physical("x0"));
    for _ in 0..b.pick(&[0, 1, 1, 2]) {
        address = match b.below(4) {
            0 | 1 => step(b, "ADDI", &[("rs1", used(address))])?,
            2 => {
                let high = step(b, "LUI", &[])?;
                let offset = if b.chance(70) { step(b, "ADDI ADDIW", &[("rs1", used(high))])? } else { high };
                let mut sources = [used(address), used(offset)];
                b.shuffle(&mut sources);
                step(b, "ADD", &[("rs1", sources[0]), ("rs2", sources[1])])?
            }
            _ => {
                let count = step(b, "ADDI", &[("rs1", zero)])?;
                step(b, "ADD SH1ADD SH2ADD SH3ADD", &[("rs1", used(count)), ("rs2", used(address))])?
            }
        };
    }
    if b.chance(80) {
        return accesses(b, address);
    }
    b.available.push(address);
    Some(())
}

/// The address of `base[index + constant]`, in one of the ways that selection has.
fn indexed_access(b: &mut Builder, bases: &[Register]) -> Option<()> {
    let constant = if b.chance(70) { b.between(-40, 40) } else { b.immediate(Range::signed(12)) };
    let mut index = step(b, "ADDI ADDI ADDI ADDIW", &[("imm", constant.into())])?;
    for _ in 0..b.pick(&[0, 1, 1, 2]) {
        let (amount, side) = (b.pick(&[1, 2, 3, 5, 31]), b.pick(&["rs1", "rs2"]));
        index = match b.chance(50) {
            true => step(b, "SLLI SLLI SLLI_UW", &[("rs1", used(index)), ("shamt", amount.into())])?,
            false => step(b, "ADD ADD SH1ADD SH2ADD SH3ADD ADD_UW SH2ADD_UW", &[(side, used(index))])?,
        };
    }
    let base = if b.chance(10) { index } else { b.pick(bases) };
    let address = step(b, "ADD SH1ADD SH2ADD SH3ADD", &[("rs1", used(index)), ("rs2", used(base))])?;
    accesses(b, address)
}
