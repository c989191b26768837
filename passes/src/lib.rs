//! Ways to run a machine pass, and the reference passes.

mod catalog;
mod reference;
mod targets;

pub use catalog::Pass;
pub use reference::{Context, Extent, Fault, Footprint, MemoryUse, Reference};

pub mod lit;
pub mod llc;
