//! The targets' own passes: a module and an entry of [`PASSES`] each.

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

use crate::Pass;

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
];
