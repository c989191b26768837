mod agreement;
#[cfg(feature = "aarch64")]
mod sensitivity;
mod subtargets;
