//! The targets' profiles: a module and an entry of [`PROFILES`] each.

// aarch64

// amdgpu

// arm

// hexagon

// r600

use crate::Profile;

pub(crate) static PROFILES: &[&[Profile]] = &[
    // aarch64

    // amdgpu

    // arm

    // hexagon

    // r600

];
