//! The targets: a module and a line of [`ALL`] each.

#[cfg(feature = "aarch64")]
pub mod aarch64;
#[cfg(feature = "amdgpu")]
pub mod amdgpu;
#[cfg(feature = "arm")]
pub mod arm;
#[cfg(any(feature = "aarch64", feature = "amdgpu", feature = "arm", feature = "r600"))]
mod families;
#[cfg(feature = "hexagon")]
pub mod hexagon;
#[cfg(any(feature = "aarch64", feature = "arm", feature = "hexagon"))]
mod lanes;
#[cfg(any(feature = "arm", feature = "aarch64"))]
mod nzcv;
#[cfg(feature = "r600")]
pub mod r600;
#[cfg(any(feature = "arm", feature = "aarch64"))]
mod symbols;

use crate::Architecture;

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
];
