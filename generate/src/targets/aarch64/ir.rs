//! IR for AArch64.

use crate::ir::types::{F32, I8, I16, I32, I64, Type};
use crate::ir::{IrBuilder, control};
use crate::ssa::Registers;
use crate::{IrProfile, Subtarget};

pub(crate) const IR: IrProfile = IrProfile { architecture: "aarch64", suits: |_| true, run_on: RUN_ON, write };

const RUN_ON: &[Subtarget] = &[
    Subtarget::new("aarch64-linux-gnu", "generic", ""),
    Subtarget::new("aarch64-linux-gnu", "generic", "+fullfp16,+bf16,+dotprod,+i8mm,+lse,+sha3"),
    Subtarget::new("aarch64-linux-gnu", "neoverse-n2", ""),
    Subtarget::new("aarch64-linux-gnu", "cortex-a57", ""),
    Subtarget::new("aarch64-linux-gnu", "generic", "+strict-align"),
    Subtarget::new("aarch64_be-linux-gnu", "generic", ""),
];

const TYPES: &[(u32, Type)] =
    &[(2, I8), (2, I16), (8, I32), (8, I64), (2, F32), (2, Type::float(64)), (1, I32.times(2)), (3, I32.times(4))];

fn write(b: &mut IrBuilder, pass: Option<&str>) {
    (b.types, b.word) = (TYPES, I64);
    b.clobberable = Registers::numbered("x", (1..18).chain(19..29));
    b.conventions = &["fastcc", "preserve_mostcc", "preserve_allcc"];
    control::c_function(b, pass, &["aarch64-ldst-opt"]);
}
