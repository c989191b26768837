//! The targets' own passes: a module, and an entry of [`PASSES`] and of [`SUITES`], each.

#[cfg(feature = "aarch64")]
mod aarch64;

#[cfg(feature = "amdgpu")]
mod amdgpu;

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

use passproof_semantics::Op;

use crate::{Extent, Pass, Suite};

/// What an access at a constant offset from a register touches, on the targets that have a scheduling model.
pub(crate) fn extent(op: &Op) -> Option<Extent> {
    const TARGETS: &[fn(&Op) -> Option<Extent>] = &[
        #[cfg(feature = "aarch64")]
        aarch64::extent,
        #[cfg(feature = "arm")]
        arm::extent,
    ];
    TARGETS.iter().find_map(|extent| extent(op))
}

pub(crate) static PASSES: &[&[Pass]] = &[
    #[cfg(feature = "aarch64")]
    aarch64::PASSES,
    #[cfg(feature = "amdgpu")]
    amdgpu::PASSES,
    #[cfg(feature = "arm")]
    arm::PASSES,
    #[cfg(feature = "hexagon")]
    hexagon::PASSES,
    // r600
    #[cfg(feature = "r600")]
    r600::PASSES,
    #[cfg(feature = "riscv")]
    riscv::PASSES,
    #[cfg(feature = "x86")]
    x86::PASSES,
];

pub(crate) static SUITES: &[&[Suite]] = &[
    #[cfg(feature = "aarch64")]
    aarch64::SUITES,
    #[cfg(feature = "amdgpu")]
    amdgpu::SUITES,
    #[cfg(feature = "arm")]
    arm::SUITES,
    #[cfg(feature = "hexagon")]
    hexagon::SUITES,
    #[cfg(feature = "r600")]
    r600::SUITES,
];
