//! The targets: a module and a line of [`ALL`] each.

#[cfg(any(feature = "arm", feature = "aarch64"))]
mod nzcv;

use crate::Architecture;

pub static ALL: &[&dyn Architecture] = &[
    // In alphabetical order.
];
