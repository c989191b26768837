mod agreement;
#[cfg(feature = "aarch64")]
mod proofs;
mod sensitivity;
mod subtargets;
