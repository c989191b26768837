//! Ways to run a machine pass, and the reference passes.

pub mod agreement;
mod catalog;
pub mod lit;
pub mod llc;
mod lock;
mod names;
mod reference;
mod runner;
mod step;
mod targets;
pub mod trace;
pub mod worker;

pub use catalog::{OUTLINER, Pass, SELECTION, is_selection, job_outside_model, needs_global_isel};
pub use lock::lock;
pub use names::current_name;
pub use reference::{Case, Context, Extent, Family, Fault, Footprint, MemoryUse, Reference, Rule, Suite};
pub use runner::{Input, RunError, Runner};
pub use step::{FRAME_LAYOUT, REWRITER, Step, assigns_out_of_sight, needed_ahead_of, survives_printing};
