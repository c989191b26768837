//! IR for x86-64.

use crate::ir::types::{F32, I8, I16, I32, I64, Type};
use crate::ir::{IrBuilder, control};
use crate::ssa::Registers;
use crate::{IrProfile, Subtarget};

pub(crate) const IR: IrProfile = IrProfile { architecture: "x86-64", suits: |_| true, run_on: RUN_ON, write };

const RUN_ON: &[Subtarget] = &[
    Subtarget::new("x86_64-linux-gnu", "x86-64", ""),
    Subtarget::new("x86_64-linux-gnu", "haswell", ""),
    Subtarget::new("x86_64-linux-gnu", "nehalem", ""),
    Subtarget::new("x86_64-linux-gnu", "sandybridge", ""),
    Subtarget::new("x86_64-linux-gnu", "core2", ""),
    Subtarget::new("x86_64-linux-gnu", "znver1", ""),
    Subtarget::new("x86_64-linux-gnu", "silvermont", ""),
];

const TYPES: &[(u32, Type)] =
    &[(3, I8), (3, I16), (8, I32), (8, I64), (2, F32), (2, Type::float(64)), (3, I32.times(4))];

fn write(b: &mut IrBuilder, pass: Option<&str>) {
    (b.types, b.word) = (TYPES, I64);
    b.clobberable = Registers::names("rbx rcx rdx r8 r9 r10 r11 r12 r13 r14 r15 flags");
    b.conventions = &["fastcc", "preserve_mostcc"];
    control::c_function(b, pass, &["x86-avoid-sfb", "x86-optimize-leas"]);
}
