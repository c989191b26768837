//! The targets that QEMU emulates.

#[cfg(feature = "aarch64")]
mod aarch64;
#[cfg(feature = "arm")]
mod arm;
#[cfg(feature = "hexagon")]
mod hexagon;

use crate::driver::Suite;

pub(crate) static SUITES: &[&Suite] = &[
    #[cfg(feature = "hexagon")]
    &hexagon::SUITE,
    #[cfg(feature = "arm")]
    &arm::SUITE,
    #[cfg(feature = "aarch64")]
    &aarch64::SUITE,
];
