//! IR for Hexagon.

use crate::ir::types::{F32, I8, I16, I32, I64, Type};
use crate::ir::{IrBuilder, control};
use crate::ssa::Registers;
use crate::{IrProfile, Subtarget};

pub(crate) const IR: IrProfile = IrProfile { architecture: "hexagon", suits: |_| true, run_on: RUN_ON, write };

const RUN_ON: &[Subtarget] = &[
    Subtarget::new("hexagon", "hexagonv66", ""),
    Subtarget::new("hexagon", "hexagonv60", ""),
    Subtarget::new("hexagon", "hexagonv66", "+hvxv66,+hvx-length128b"),
];

const TYPES: &[(u32, Type)] = &[(4, I8), (4, I16), (8, I32), (5, I64), (1, F32), (1, I16.times(2)), (1, I32.times(2))];

fn write(b: &mut IrBuilder, pass: Option<&str>) {
    b.types = TYPES;
    b.clobberable = Registers::numbered("r", 4..28);
    control::c_function(b, pass, &["hexagon-packetizer", "hexagon-widen-loads", "hexagon-widen-stores", "amode-opt"]);
}
