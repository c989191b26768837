//! Tests of the `passproof` binary. They need LLVM 13, 14, 15, 16, 19 and 22, as `make test` installs them.

mod support;

// aarch64

// amdgpu

// arm

// hexagon

#[cfg(feature = "r600")]
mod r600;

mod usage;
