//! The targets' profiles: a module and an entry of [`PROFILES`] each.

#[cfg(feature = "aarch64")]
mod aarch64;

// amdgpu

// arm
#[cfg(feature = "arm")]
mod arm;

// hexagon

// r600
#[cfg(feature = "r600")]
mod r600;

use crate::Profile;

pub(crate) static PROFILES: &[&[Profile]] = &[
    #[cfg(feature = "aarch64")]
    aarch64::PROFILES,
    // amdgpu

    // arm
    #[cfg(feature = "arm")]
    arm::PROFILES,
    // hexagon

    // r600
    #[cfg(feature = "r600")]
    r600::PROFILES,
];
