//! IR for RISC-V.

use crate::IrProfile;
use crate::ir::types::{F32, I8, I16, I32, I64, Type};
use crate::ir::{IrBuilder, control};
use crate::ssa::Registers;

pub(crate) const RV32: IrProfile =
    IrProfile { architecture: "riscv32", suits: |_| true, write: |b, pass| write(b, pass, I32) };
pub(crate) const RV64: IrProfile =
    IrProfile { architecture: "riscv64", suits: |_| true, write: |b, pass| write(b, pass, I64) };

const TYPES: &[(u32, Type)] = &[(2, I8), (2, I16), (8, I32), (6, I64), (2, F32), (1, Type::float(64))];

fn write(b: &mut IrBuilder, pass: Option<&str>, word: Type) {
    (b.types, b.word) = (TYPES, word);
    b.clobberable = Registers::numbered("x", (5..8).chain(11..32));
    b.conventions = &["fastcc"];
    control::c_function(b, pass, &["riscv-load-store-opt", "riscv-fold-mem-offset", "riscv-make-compressible"]);
}
