//! The targets: a module and a line of [`ALL`] each.

use crate::Architecture;

pub static ALL: &[&dyn Architecture] = &[
    // In alphabetical order.
];
