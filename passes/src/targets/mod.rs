//! The targets' own passes: a module and an entry of [`PASSES`] each.

#[cfg(feature = "aarch64")]
mod aarch64;

// amdgpu

// arm

// hexagon

// r600
#[cfg(feature = "r600")]
mod r600;

use crate::Pass;

pub(crate) static PASSES: &[&[Pass]] = &[
    #[cfg(feature = "aarch64")]
    aarch64::PASSES,
    // amdgpu

    // arm

    // hexagon

    // r600
    #[cfg(feature = "r600")]
    r600::PASSES,
];
