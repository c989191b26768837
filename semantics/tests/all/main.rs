//! Tests of the rows and rules of each target.

#[cfg(feature = "amdgpu")]
mod amdgpu;

#[cfg(feature = "hexagon")]
mod hexagon;

#[cfg(any(feature = "arm", feature = "aarch64"))]
mod scheduling;

mod traits;
