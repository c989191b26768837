//! The frame of a GPU function, which two passes make: one saves the scalar registers, and the other does the rest.

use passproof_smt::{Symbol, Term};

use crate::{Slot, Storage};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameStep {
    /// Callee-saved scalar registers are saved, in the lanes of vector registers.
    ScalarSaves,
    /// Vector registers are saved, and the objects get their addresses.
    Layout,
}

/// One side of a pair that spans a [`FrameStep`]. *Before* is run as if it had a faultless prologue and epilogue.
#[derive(Clone, Debug)]
pub struct WaveFrame {
    pub step: FrameStep,
    /// Set for [`FrameStep::Layout`].
    pub stack: Option<WaveStack>,
    /// Set for *before*.
    pub ideal: Option<IdealEpilogue>,
    /// The vector registers that the function writes in lanes that are not its own. It must restore those lanes.
    pub borrowed: Vec<Slot>,
}

/// The stack grows up, from the stack arguments.
#[derive(Clone, Debug)]
pub struct WaveStack {
    pub pointer: Storage,
    pub origin: StackOrigin,
    /// The pointer holds a lane's address shifted left by this much.
    pub shift: u32,
    /// How many bytes the prologue raises it by, for the sake of callees.
    pub depth: i64,
}

/// Where the frame begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StackOrigin {
    /// At the stack pointer that the function is entered with.
    Caller,
    /// At the first multiple of this alignment from there.
    Realigned(u64),
    /// At address 0, with no stack pointer given.
    Kernel,
}

#[derive(Clone, Debug, Default)]
pub struct IdealEpilogue {
    /// Scalar registers, and vector registers in every lane.
    pub restored: Vec<Slot>,
    pub restored_in_active_lanes: Vec<Slot>,
    /// Registers that may hold anything, such as the callee-saved ones that an earlier pass should have saved.
    pub spent: Vec<Slot>,
}

impl WaveStack {
    /// That of a lane's address at a call.
    pub const ALIGNMENT: u64 = 16;
    /// No lane has a stack of more than this many bytes.
    const LARGEST: i64 = 1 << 21;

    /// What the stack pointer holds where the stack of the function begins.
    pub(crate) fn on_entry(&self) -> Term {
        self.entry_address() << i64::from(self.shift)
    }

    fn entry_address(&self) -> Term {
        let bits = self.pointer.bits();
        match self.origin {
            StackOrigin::Kernel => Term::zero(bits),
            _ => Term::variable(Symbol::new("frame", 0), bits) & -(Self::ALIGNMENT as i64) & (Self::LARGEST - 1),
        }
    }

    /// A lane's address of the start of the frame.
    pub(super) fn base(&self) -> Term {
        let StackOrigin::Realigned(alignment) = self.origin else { return self.entry_address() };
        // A prologue rounds the pointer up, so the same is done here to get the same term.
        let (alignment, shift) = (alignment as i64, i64::from(self.shift));
        ((self.on_entry() + ((alignment - 1) << shift)) & -(alignment << shift)) >> shift
    }
}
