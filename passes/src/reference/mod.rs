//! The frame of our own implementations of LLVM's passes.

mod cases;
mod hazards;
mod scheduler;
mod sketches;

use std::cell::RefCell;

use passproof_mir::{Function, Operand};
use passproof_semantics::{Mode, Target, Term, scope};

pub use cases::Case;
use cases::Trail;
pub(crate) use hazards::are_apart;

pub use hazards::{Extent, Footprint, MemoryUse};
pub(crate) use scheduler::SCHEDULER;
pub use sketches::{Family, Rule, Suite};
pub(crate) use sketches::{sketch, spell};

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

/// A pass holds immediates as terms, and decides on them only through [`Self::holds`]. So the code that rewrites a
/// function also runs on unknown immediates, and what it does there can be proved for all of them.
pub struct Context<'a> {
    pub target: &'a Target,
    fault: Option<Fault>,
    trail: RefCell<Trail>,
}

impl Context<'_> {
    pub fn planted(&self, fault: Fault) -> bool {
        self.fault.is_some_and(|planted| planted.name == fault.name)
    }

    pub fn holds(&self, condition: Term) -> bool {
        condition.as_constant().map_or_else(|| self.trail.borrow_mut().decide(condition), |bit| bit == 1)
    }

    /// The immediate with this signed value.
    pub fn operand(&self, value: Term) -> Operand {
        let value = value.sext(64);
        value.as_constant().map_or_else(|| self.trail.borrow_mut().name(value), |bits| (bits as i64).into())
    }
}

impl Reference {
    pub fn run(&self, before: &Function, target: &Target, fault: Option<Fault>) -> Function {
        let mut after = before.clone();
        scope(Mode::Raw, || (self.rewrite)(&mut after, &Context { target, fault, trail: RefCell::default() }));
        after
    }
}
