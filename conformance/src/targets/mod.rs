//! The targets that QEMU emulates.

#[cfg(feature = "aarch64")]
mod aarch64;
#[cfg(feature = "arm")]
mod arm;
#[cfg(feature = "hexagon")]
mod hexagon;
#[cfg(feature = "riscv")]
mod riscv;
#[cfg(feature = "x86")]
mod x86;

use crate::driver::Suite;

pub(crate) static SUITES: &[&Suite] = &[
    #[cfg(feature = "hexagon")]
    &hexagon::SUITE,
    #[cfg(feature = "arm")]
    &arm::SUITE,
    #[cfg(feature = "aarch64")]
    &aarch64::SUITE,
    #[cfg(feature = "riscv")]
    &riscv::RV32,
    #[cfg(feature = "riscv")]
    &riscv::RV64,
    #[cfg(feature = "x86")]
    &x86::SUITE,
];
