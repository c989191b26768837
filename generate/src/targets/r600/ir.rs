//! IR for R600: kernels of one block, because MIR with structured control flow does not load again.

use crate::IrProfile;
use crate::ir::memory::{self, Pointer};
use crate::ir::types::{F32, I32, Type, Value};
use crate::ir::{IrBuilder, Mix, arithmetic};

pub(crate) const IR: IrProfile =
    IrProfile { architecture: "r600", suits: |target| target.generation() >= EVERGREEN, run_on: &[], write };

const GLOBAL: u32 = 1;
const LOCAL: u32 = 3;
/// The first generation on which LLVM selects a store.
const EVERGREEN: u32 = 8;

const TYPES: &[(u32, Type)] = &[(6, I32), (4, F32), (1, I32.times(2)), (3, I32.times(4)), (2, F32.times(4))];

const MIX: Mix = &[
    (6, arithmetic::integers),
    (6, arithmetic::floats),
    (6, arithmetic::lanes),
    (3, arithmetic::selects),
    (2, arithmetic::intrinsics),
    (3, transcendental),
    (3, memory::single),
    (1, memory::run),
];

fn write(b: &mut IrBuilder, _pass: Option<&str>) {
    b.types = TYPES;
    b.set_convention("amdgpu_kernel");
    b.output = Some(Pointer::argument(b, GLOBAL, ""));
    let space: u32 = b.pick(&[GLOBAL, LOCAL]);
    let pointer: Pointer = Pointer::argument(b, space, "");
    b.pointers.push(pointer);
    b.write(&[MIX]);
}

/// Only the fifth unit has these.
fn transcendental(b: &mut IrBuilder) {
    let (source, name): (Value, &str) = (b.variable(F32), b.pick(&["sqrt", "sin", "cos", "floor"]));
    b.call(F32, &format!("llvm.{name}.f32"), &[source]);
}
