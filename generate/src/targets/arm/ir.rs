//! IR for ARM and Thumb.

use crate::ir::types::{F32, I8, I16, I32, I64, Type};
use crate::ir::{IrBuilder, control};
use crate::ssa::Registers;
use crate::{IrProfile, Subtarget};

pub(crate) const IR: IrProfile = IrProfile { architecture: "arm", suits: |_| true, run_on: RUN_ON, write };

const RUN_ON: &[Subtarget] = &[
    Subtarget::new("armv7-linux-gnueabihf", "cortex-a15", ""),
    Subtarget::new("thumbv8a-none-eabihf", "cortex-a55", ""),
    Subtarget::new("thumbv7em-none-eabihf", "cortex-m7", ""),
    Subtarget::new("thumbv6m-none-eabi", "cortex-m0", ""),
    Subtarget::new("armv6-none-eabihf", "arm1176jzf-s", ""),
    Subtarget::new("armebv7-none-eabihf", "cortex-a15", ""),
];

const TYPES: &[(u32, Type)] =
    &[(1, I8), (1, I16), (12, I32), (4, I64), (3, F32), (3, Type::float(64)), (1, I32.times(2)), (1, I32.times(4))];

fn write(b: &mut IrBuilder, pass: Option<&str>) {
    b.types = TYPES;
    b.clobberable = Registers::numbered("r", [2, 3, 4, 5, 8, 10, 12].into_iter());
    control::c_function(b, pass, &["arm-ldst-opt", "arm-prera-ldst-opt"]);
}
