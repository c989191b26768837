//! IR for RISC-V.

use crate::ir::types::{F32, I8, I16, I32, I64, Type};
use crate::ir::{IrBuilder, control};
use crate::ssa::Registers;
use crate::{IrProfile, Subtarget};

pub(crate) const RV32: IrProfile =
    IrProfile { architecture: "riscv32", suits: |_| true, run_on: RUN_ON_32, write: |b, pass| write(b, pass, I32) };
pub(crate) const RV64: IrProfile =
    IrProfile { architecture: "riscv64", suits: |_| true, run_on: RUN_ON_64, write: |b, pass| write(b, pass, I64) };

const RUN_ON_32: &[Subtarget] = &[
    Subtarget::new("riscv32-linux-gnu", "generic-rv32", "+m,+a,+f,+d,+c"),
    Subtarget::new("riscv32-linux-gnu", "generic-rv32", "+m,+a,+f,+d,+zfh,+zba,+zbb,+zbs,+zbkb"),
    Subtarget::new("riscv32-linux-gnu", "generic-rv32", "+m,+a,+f,+d,+v"),
    Subtarget::new("riscv32-linux-gnu", "generic-rv32", "+m,+a,+f,+d,+v,+zba,+zbb,+zbs"),
];

const RUN_ON_64: &[Subtarget] = &[
    Subtarget::new("riscv64-linux-gnu", "generic-rv64", "+m,+a,+f,+d,+c"),
    Subtarget::new("riscv64-linux-gnu", "generic-rv64", "+m,+a,+f,+d,+zfh,+zba,+zbb,+zbs,+zbkb"),
    Subtarget::new("riscv64-linux-gnu", "generic-rv64", "+m,+a,+f,+d,+v"),
    Subtarget::new("riscv64-linux-gnu", "generic-rv64", "+m,+a,+f,+d,+v,+zba,+zbb,+zbs"),
];

const TYPES: &[(u32, Type)] = &[(2, I8), (2, I16), (8, I32), (6, I64), (2, F32), (1, Type::float(64))];

fn write(b: &mut IrBuilder, pass: Option<&str>, word: Type) {
    (b.types, b.word) = (TYPES, word);
    b.clobberable = Registers::numbered("x", (5..8).chain(11..32));
    b.conventions = &["fastcc"];
    control::c_function(b, pass, &["riscv-load-store-opt", "riscv-fold-mem-offset", "riscv-make-compressible"]);
}
