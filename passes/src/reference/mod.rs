//! The frame of our own implementations of LLVM's passes.

mod hazards;
mod scheduler;

use passproof_mir::Function;
use passproof_semantics::{Mode, Target, scope};

pub use hazards::{Extent, Footprint, MemoryUse};
pub(crate) use scheduler::SCHEDULER;

/// A plausible mistake, which a reference pass makes only on request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault {
    pub name: &'static str,
    pub description: &'static str,
}

impl Fault {
    pub const fn new(name: &'static str, description: &'static str) -> Self {
        Self { name, description }
    }
}

pub struct Reference {
    /// Leaves alone a function that it cannot decode.
    pub(crate) rewrite: fn(&mut Function, &Context),
    pub faults: &'static [Fault],
}

pub struct Context<'a> {
    pub target: &'a Target,
    fault: Option<Fault>,
}

impl Context<'_> {
    pub fn planted(&self, fault: Fault) -> bool {
        self.fault.is_some_and(|planted| planted.name == fault.name)
    }
}

impl Reference {
    pub fn run(&self, before: &Function, target: &Target, fault: Option<Fault>) -> Function {
        let mut after = before.clone();
        // Rules compute on terms, so that the same code can be proved for all operands.
        scope(Mode::Raw, || (self.rewrite)(&mut after, &Context { target, fault }));
        after
    }
}
