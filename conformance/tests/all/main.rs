mod agreement;
#[cfg(all(feature = "aarch64", feature = "amdgpu"))]
mod generic;
#[cfg(feature = "aarch64")]
mod proofs;
mod sensitivity;
mod subtargets;
