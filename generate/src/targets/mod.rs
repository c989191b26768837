//! The targets' profiles: a module, and an entry of [`PROFILES`] and of [`IR_PROFILES`], each.

#[cfg(feature = "aarch64")]
mod aarch64;

#[cfg(feature = "amdgpu")]
mod amdgpu;

// arm
#[cfg(feature = "arm")]
mod arm;

#[cfg(feature = "hexagon")]
mod hexagon;

// r600
#[cfg(feature = "r600")]
mod r600;
#[cfg(feature = "riscv")]
mod riscv;
#[cfg(feature = "x86")]
mod x86;

use crate::alphabet::Entry;
use crate::ssa::Selector;
use crate::{IrProfile, Profile};

pub(crate) static PROFILES: &[&[Profile]] = &[
    #[cfg(feature = "aarch64")]
    aarch64::PROFILES,
    #[cfg(feature = "amdgpu")]
    amdgpu::PROFILES,
    // arm
    #[cfg(feature = "arm")]
    arm::PROFILES,
    #[cfg(feature = "hexagon")]
    hexagon::PROFILES,
    // r600
    #[cfg(feature = "r600")]
    r600::PROFILES,
    #[cfg(feature = "riscv")]
    riscv::PROFILES,
    #[cfg(feature = "x86")]
    x86::PROFILES,
];

pub(crate) static ALPHABETS: &[&[Entry]] = &[
    #[cfg(feature = "aarch64")]
    aarch64::alphabet::ALL,
    #[cfg(feature = "amdgpu")]
    amdgpu::alphabet::ALL,
    #[cfg(feature = "arm")]
    arm::alphabet::ALL,
    #[cfg(feature = "hexagon")]
    hexagon::alphabet::ALL,
    #[cfg(feature = "r600")]
    r600::alphabet::ALL,
    #[cfg(feature = "riscv")]
    riscv::alphabet::ALL,
    #[cfg(feature = "x86")]
    x86::alphabet::ALL,
];

pub(crate) static IR_PROFILES: &[IrProfile] = &[
    #[cfg(feature = "aarch64")]
    aarch64::ir::IR,
    #[cfg(feature = "amdgpu")]
    amdgpu::ir::IR,
    #[cfg(feature = "arm")]
    arm::ir::IR,
    #[cfg(feature = "hexagon")]
    hexagon::ir::IR,
    #[cfg(feature = "r600")]
    r600::ir::IR,
    #[cfg(feature = "riscv")]
    riscv::ir::RV32,
    #[cfg(feature = "riscv")]
    riscv::ir::RV64,
    #[cfg(feature = "x86")]
    x86::ir::IR,
];

/// R600 has none: MIR with its structured control flow does not load.
pub(crate) static SELECTORS: &[&dyn Selector] = &[
    #[cfg(feature = "aarch64")]
    &aarch64::selector::AArch64,
    #[cfg(feature = "amdgpu")]
    &amdgpu::selector::Amdgpu,
    #[cfg(feature = "arm")]
    &arm::selector::Arm,
    #[cfg(feature = "hexagon")]
    &hexagon::selector::Hexagon,
    #[cfg(feature = "riscv")]
    &riscv::selector::RV32,
    #[cfg(feature = "riscv")]
    &riscv::selector::RV64,
    #[cfg(feature = "x86")]
    &x86::selector::X86,
];
