//! What a target supplies if it runs a function in many lanes, under an execution mask. The model follows one lane.

use passproof_mir::{Function, VirtualRegister};
use passproof_smt::{Term, Valuation};
use rustc_hash::FxHashSet;

use crate::{
    FrameStep, LaneView, Machine, Nesting, Op, PlaceSet, Program, Registers, Site, Storage, Target, WaveFrame,
};

/// What the meanings of instructions need to know of the whole function.
#[derive(Default)]
pub struct WaveFacts {
    /// The reads of one lane of a vector register that get what an earlier instruction wrote to that lane.
    pub(crate) forwarded_reads: FxHashSet<Site>,
    /// The descriptor of the stack is the caller's throughout.
    pub(crate) keeps_descriptor: bool,
    /// The registers that this function reserves for its frame and its spills. Nothing tracks their liveness.
    pub(crate) reserved: PlaceSet,
}

pub trait Gpu {
    /// The execution mask.
    fn mask(&self, target: &Target) -> &'static Storage;

    /// The condition that the modelled lane is active.
    fn is_active(&self, machine: &mut Machine) -> Term;

    /// Makes the modelled lane an active one.
    fn activate_lane(&self, target: &Target, registers: &mut Registers);

    fn facts(&self, program: &Program) -> WaveFacts;

    /// The virtual registers that hold a value in each lane.
    fn virtual_vectors(&self, program: &Program) -> Vec<VirtualRegister>;

    /// Those in which a lane may keep a value from an earlier trip of a loop, though they have only one definition.
    fn kept_across_trips(&self, program: &Program) -> Vec<VirtualRegister>;

    /// *Before* and *after* with plain code in place of the PHIs and pseudos that the pass replaces. `None` for a side
    /// that is compared as it stands.
    fn restated(&self, before: &Function, after: &Function, target: &Target) -> [Option<Function>; 2];

    /// Those of *before* and *after*, if the lanes of both can be followed.
    fn views(&self, before: &Program, after: &Program) -> Option<[LaneView; 2]>;

    /// The step of frame layout that lies between the two.
    fn frame_step(&self, before: &Function, after: &Function) -> Option<FrameStep>;

    /// Those of *before* and *after*. Fails with what is not modelled.
    fn frames(&self, step: FrameStep, before: &Program, after: &Program) -> Result<[WaveFrame; 2], &'static str>;

    /// Sets the registers through which a kernel reaches its stack, as a faultless prologue would.
    fn set_up_kernel(&self, program: &Program, registers: &mut Registers);

    /// The callee-saved registers that a later pass has yet to save, though the function declares its saves.
    fn saved_later(&self, program: &Program) -> PlaceSet;

    /// Whether the function has no frame, and writes vector registers of which its caller needs some lanes back.
    fn lacks_frame(&self, program: &Program) -> bool;

    /// Runs once a block's PHIs have their values, ahead of its other instructions.
    fn enter_block(&self, machine: &mut Machine, block: usize);

    /// Runs before `COPY`, `REG_SEQUENCE` and their kin write their first operand, to guard the write.
    fn prepare_copy(&self, machine: &mut Machine);

    /// Where the active lanes are among those of earlier instructions.
    fn nesting(&self, program: &Program) -> Option<Nesting>;

    /// A function that may stand for `before` in a proof, as it computes the same, and is more like `after`.
    /// It has the same accesses to memory, in the same order.
    fn refined_towards(&self, before: &Program, after: &Program) -> Option<Function>;

    /// A reserved register that nothing can see after this return.
    fn unseen_at(&self, op: &Op) -> Option<&'static Storage>;

    /// The part of a live-in register tuple that its `LaneBitmask` names.
    fn live_lanes(&self, register: Storage, mask: u64) -> Storage;

    /// What llc makes of a function merely by reading it, if it changes it for the size of the wave.
    fn as_loaded(&self, target: &Target, function: &Function) -> Option<Function>;

    /// Sets what must not be zero for a function to do anything, in a state that is otherwise all zero.
    fn idle_state(&self, state: &mut Valuation);

    /// Ties a random start state to the hardware's usual ones, so that tests reach what matters: for example, it
    /// makes the modelled lane active. `random` gives fresh bits on each call.
    fn shape_state(&self, target: &Target, state: &mut Valuation, random: &mut dyn FnMut() -> u64);
}
