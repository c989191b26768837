//! IR for GCN: shaders and kernels over every kind of memory.

mod resources;

use crate::IrProfile;
use crate::ir::memory::{self, Pointer};
use crate::ir::types::{F32, I8, I16, I32, I64, Type, Value};
use crate::ir::{IrBuilder, Mix, arithmetic, control};

pub(crate) const IR: IrProfile = IrProfile { architecture: "amdgpu", suits: |_| true, run_on: &[], write };

const FLAT: u32 = 0;
const GLOBAL: u32 = 1;
const LOCAL: u32 = 3;
const CONSTANT: u32 = 4;

/// The attribute of a shader's parameters that all lanes share.
const UNIFORM: &str = "inreg";

const TYPES: &[(u32, Type)] =
    &[(1, I8), (2, I16), (12, I32), (4, F32), (4, I64), (3, I32.times(2)), (1, I32.times(3)), (1, I32.times(4))];

const ACCESSES: Mix = &[
    (22, memory::run),
    (8, memory::single),
    (6, memory::derive),
    (3, memory::atomic),
    (10, resources::buffers),
    (14, resources::typed_buffers),
    (4, resources::scalar_buffers),
    (10, resources::images),
    (5, resources::transfers),
    (2, barrier),
    (4, arithmetic::integers),
    (2, arithmetic::selects),
    (2, control::branch),
    (1, control::repeat),
];

const COMPUTATIONS: Mix = &[
    (8, memory::single),
    (3, memory::derive),
    (22, arithmetic::integers),
    (20, arithmetic::fields),
    (12, arithmetic::selects),
    (8, arithmetic::intrinsics),
    (8, arithmetic::floats),
    (4, arithmetic::lanes),
    (10, control::branch),
    (5, control::alternatives),
    (1, control::switch),
    (4, control::recurrence),
    (2, control::repeat),
];

fn write(b: &mut IrBuilder, pass: Option<&str>) {
    b.types = TYPES;
    // HSA has no shaders, so there it is a callable function.
    if !b.target.triple.contains("amdhsa") {
        b.set_convention("amdgpu_cs");
    }
    let has_flat: bool = b.target.generation() >= 7;
    for _ in 0..b.between(1, 3) {
        let space: u32 = b.weighted(&[(4, LOCAL), (4, GLOBAL), (2, CONSTANT), (u32::from(has_flat), FLAT)]);
        let usual: &[&str] = &["", "", "noalias", UNIFORM, "inreg noalias"];
        let attributes: &str = if space == CONSTANT { UNIFORM } else { b.pick(usual) };
        let pointer: Pointer = Pointer { is_read_only: space == CONSTANT, ..Pointer::argument(b, space, attributes) };
        b.pointers.push(pointer);
    }
    b.output = Some(Pointer::argument(b, GLOBAL, ""));
    for attributes in ["", UNIFORM] {
        let value: Value = b.parameter(I32, attributes);
        b.offer(value);
    }
    let has_accesses: bool = pass.map_or_else(|| b.recipe.chance(40), |pass| pass == "si-load-store-opt");
    b.write(&[if has_accesses { ACCESSES } else { COMPUTATIONS }]);
}

fn barrier(b: &mut IrBuilder) {
    b.call_for_effect("llvm.amdgcn.wave.barrier", &[]);
}
