//! The targets: a module and a line of [`ALL`] each.

#[cfg(feature = "aarch64")]
pub mod aarch64;
#[cfg(feature = "amdgpu")]
pub mod amdgpu;
#[cfg(feature = "arm")]
pub mod arm;
#[cfg(any(
    feature = "aarch64",
    feature = "amdgpu",
    feature = "arm",
    feature = "r600",
    feature = "riscv",
    feature = "x86"
))]
mod families;
mod float_environment;
#[cfg(feature = "hexagon")]
pub mod hexagon;
mod lanes;
#[cfg(any(feature = "aarch64", feature = "riscv"))]
mod link_register;
#[cfg(any(feature = "aarch64", feature = "arm"))]
mod nzcv;
#[cfg(feature = "r600")]
pub mod r600;
#[cfg(feature = "riscv")]
pub mod riscv;
#[cfg(any(feature = "aarch64", feature = "arm", feature = "riscv", feature = "x86"))]
mod symbols;
#[cfg(feature = "x86")]
pub mod x86;
#[cfg(any(feature = "aarch64", feature = "x86"))]
mod zero_extension;

pub use float_environment::Rounds;

use std::collections::BTreeSet;

use crate::Architecture;
use crate::{Op, Program};

pub static ALL: &[&dyn Architecture] = &[
    // In alphabetical order.
    #[cfg(feature = "aarch64")]
    &aarch64::AArch64,
    #[cfg(feature = "amdgpu")]
    &amdgpu::Amdgpu,
    #[cfg(feature = "arm")]
    &arm::Arm,
    #[cfg(feature = "hexagon")]
    &hexagon::Hexagon,
    #[cfg(feature = "r600")]
    &r600::R600,
    #[cfg(feature = "riscv")]
    &riscv::RV32,
    #[cfg(feature = "riscv")]
    &riscv::RV64,
    #[cfg(feature = "x86")]
    &x86::X86,
];

/// Whether more instructions of `after` are such than of `before`.
fn has_more(before: &Program, after: &Program, is_one: impl Fn(&Op) -> bool) -> bool {
    let count = |program: &Program| program.ops.iter().filter(|op| is_one(op)).count();
    count(after) > count(before)
}

/// No rule says whether the subtarget has it, even where its result is of no use.
fn new_unmodelled_opcode(before: &Program, after: &Program) -> Option<&'static str> {
    let unmodelled = |program: &Program| -> BTreeSet<&'static str> {
        program.ops.iter().filter(|op| op.row.is_none() && !op.is_assembly()).map(Op::opcode).collect()
    };
    unmodelled(after).difference(&unmodelled(before)).next().copied()
}
