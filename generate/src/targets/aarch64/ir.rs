//! IR for AArch64.

use crate::IrProfile;
use crate::ir::types::{F32, I8, I16, I32, I64, Type};
use crate::ir::{IrBuilder, control};
use crate::ssa::Registers;

pub(crate) const IR: IrProfile = IrProfile { architecture: "aarch64", suits: |_| true, write };

const TYPES: &[(u32, Type)] =
    &[(2, I8), (2, I16), (8, I32), (8, I64), (2, F32), (2, Type::float(64)), (1, I32.times(2)), (3, I32.times(4))];

fn write(b: &mut IrBuilder, pass: Option<&str>) {
    (b.types, b.word) = (TYPES, I64);
    b.clobberable = Registers::numbered("x", (1..18).chain(19..29));
    b.conventions = &["fastcc", "preserve_mostcc", "preserve_allcc"];
    control::c_function(b, pass, &["aarch64-ldst-opt"]);
}
