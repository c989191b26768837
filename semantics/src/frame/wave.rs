//! The frame of a GPU function, which two passes make: one saves the scalar registers, and the other does the rest.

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
    /// The pointer holds a lane's address shifted left by this much.
    pub shift: u32,
    /// How many bytes the prologue raises it by, for the sake of callees.
    pub depth: i64,
}

#[derive(Clone, Debug, Default)]
pub struct IdealEpilogue {
    /// Scalar registers, and vector registers in every lane.
    pub restored: Vec<Slot>,
    pub restored_in_active_lanes: Vec<Slot>,
    /// Callee-saved registers that an earlier pass should have saved, and that may hold anything.
    pub spent: Vec<Slot>,
}

impl WaveStack {
    /// No lane has a stack of more than this many bytes.
    pub(super) const LARGEST: i64 = 1 << 21;
}
