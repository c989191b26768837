//! On a GPU, what registers hold in the modelled lane.
//!
//! A write under the execution mask leaves `active ? new : old`. For a register in SSA form `new` is kept as well,
//! and a reader whose lanes were all active at the definition gets that simpler term.

use passproof_mir::{Operand, RegisterFlag};
use passproof_smt::Term;

use super::{Bits, Machine};
use crate::nesting::Reader;
use crate::registers::Slice;
use crate::{Place, Slot};

impl Machine<'_> {
    /// As [`Self::only_if`], for the condition that the modelled lane is active.
    pub fn only_in_lane(&mut self, is_active: Term) {
        self.only_if(is_active);
        if self.world.follows_nesting() {
            self.in_lane = is_active;
        }
    }

    pub(super) fn enter_block(&mut self) {
        if let Some(gpu) = self.target().architecture.gpu() {
            let block = self.block;
            gpu.enter_block(self, block);
        }
    }

    pub(crate) fn prepare_copy(&mut self) {
        if let Some(gpu) = self.target().architecture.gpu() {
            gpu.prepare_copy(self);
        }
    }

    /// Makes a place of a virtual register undefined. On a GPU, the lanes that are off keep their values.
    pub(super) fn give_up(&mut self, place: Place) {
        let guard = self.guard_of_write(place.slot);
        let old = self.registers.get(place);
        self.registers.contents.remove(&place.slot);
        if self.target().architecture.gpu().is_some() && !guard.is_true() && !old.is_wholly_undefined() {
            self.registers.set(place, guard.select(self.registers.get(place), old));
        }
    }

    /// A PHI's input. The copy that stands for it leaves alone the lanes that are inactive on the edge.
    pub(super) fn get_on_edge(&mut self, position: usize) -> Bits {
        let mut bits = self.get_bits(position);
        let op = self.op();
        if op.only_renames() {
            return bits;
        }
        let (Some(Operand::Register(used)), Some(storage)) = (op.operand(position), op.storage(position)) else {
            return bits;
        };
        if used.is(RegisterFlag::Undef) {
            return bits;
        }
        for (term, place) in bits.iter_mut().zip(storage.places()) {
            if let Some(content) = self.in_active_lane(place.slot, Reader::EdgeFrom(self.block)) {
                *term = content.at(place.offset()).term(place.bits());
            }
        }
        bits
    }

    /// What the current instruction reads from `slot`, if its lanes were all active at the slot's definition.
    pub(super) fn read_in_lane(&self, slot: Slot) -> Option<Slice> {
        if !self.is_guarded_by_lane_alone() {
            return None;
        }
        self.in_active_lane(slot, Reader::Instruction(self.site))
    }

    /// Whether a read of these places should not be simplified under the guard. A value that is narrowed at each
    /// copy would differ from the same value read directly.
    pub(super) fn is_kept_whole(&self, places: &[Place]) -> bool {
        self.is_guarded_by_lane_alone() && places.iter().all(|place| self.is_single_assignment(place.slot))
    }

    /// Keeps what the current instruction writes where the lane is active.
    pub(super) fn note_write_in_lane(&mut self, place: Place, content: Slice) {
        if !self.is_masked() || !self.is_single_assignment(place.slot) {
            return;
        }
        if self.guard == self.in_lane && place.is_whole() {
            self.definitions.in_active_lane.insert(place.slot, (self.in_lane, content));
        } else {
            self.definitions.in_active_lane.remove(&place.slot);
        }
    }

    /// Whether the current instruction runs under an execution mask that the world follows.
    pub(super) fn is_masked(&self) -> bool {
        !self.in_lane.is_true()
    }

    fn is_guarded_by_lane_alone(&self) -> bool {
        self.is_masked() && self.guard == self.in_lane
    }

    fn in_active_lane(&self, slot: Slot, reader: Reader) -> Option<Slice> {
        let slot = self.program.original(slot);
        let &(was_active, content) = self.definitions.in_active_lane.get(&slot)?;
        let is_covered = self.program.is_defined_in_lanes_of(slot.virtual_register()?, reader)
            || was_active.without_poison().given(self.guard).is_true();
        is_covered.then_some(content)
    }
}
