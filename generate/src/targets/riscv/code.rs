//! The idioms that all RISC-V profiles have.

use passproof_mir::{Operand, Register};
use passproof_semantics::targets::riscv::{RiscV, Transfer};

use crate::Builder;
use crate::idioms::{Idiom, Mix, used};

pub(super) const ACCESSES: &str = "LB LBU LH LHU LW LW LWU LD LD SB SH SW SW SD SD";

pub(super) fn body(b: &mut Builder, idioms: &'static [(u32, Idiom)], bases: Vec<Register>) {
    let branch_if = |b: &mut Builder, block: u32| {
        b.one_of("BEQ BNE BLT BGE BLTU BGEU", &[("target", Operand::Block(block))]).map(drop)
    };
    let length = b.between(6, 22) as usize;
    b.body(&mut Mix { idioms, bases, branch_if, jump: "PseudoBR" }, length, 30);
}

pub(super) fn source(b: &mut Builder) -> Option<Register> {
    b.source(RiscV::of(b.target).gpr())
}

pub(super) fn compute(b: &mut Builder, _: &[Register]) -> Option<()> {
    let opcodes =
        "ADD ADDI ADDI SUB AND ANDI OR ORI XOR XORI SLL SLLI SRL SRLI SRA SRAI SLT SLTU LUI MUL ADDW ADDIW SH2ADD";
    b.one_of(opcodes, &[]).map(drop)
}

pub(super) fn bytes_of(b: &Builder, opcode: &str) -> Option<u32> {
    Some(b.target.row(opcode)?.get::<Transfer>()?.bytes)
}

/// `offset` is the operand, and `distance` says how the address is aligned.
pub(super) fn access(b: &mut Builder, opcodes: &str, base: Register, offset: Operand, distance: i64) -> Option<()> {
    b.one_of(opcodes, &[("rs1", used(base)), ("offset", offset)])?;
    let opcode = b.latest()?.opcode;
    b.describe_access(bytes_of(b, &opcode)?, distance)
}

pub(super) fn stray_access(b: &mut Builder, bases: &[Register]) -> Option<()> {
    let (base, offset) = (b.pick(bases), b.pick(&[1, 4, 4, 8, 8]) * b.between(-1, 5));
    access(b, ACCESSES, base, offset.into(), offset)
}

pub(super) fn fence(b: &mut Builder, _: &[Register]) -> Option<()> {
    let sets = ["pred", "succ"].map(|field| (field, b.between(1, 3).into()));
    b.one_of("FENCE FENCE FENCE_TSO", &sets).map(drop)
}
