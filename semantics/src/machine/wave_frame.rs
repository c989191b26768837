//! The entry and the exits of a GPU function that is compared across a step of frame layout.

use passproof_smt::Term;

use super::Machine;
use crate::{Place, Program, Registers, Slot, StackOrigin, Storage, WaveFrame, WaveStack};

impl Program<'_> {
    pub(super) fn enter_wave_frame(&self, frame: &WaveFrame, registers: &mut Registers) {
        // A state forgets what the registers that it does not list were entered with.
        let kept = self.abi.callee_saved.iter().chain(self.abi.fixed()).flat_map(Storage::places);
        for slot in kept.map(|place| place.slot).chain(frame.borrowed.iter().copied()) {
            registers.copy_from(&Registers::default(), slot);
        }
        let Some(stack) = &frame.stack else { return };
        let is_ideal = frame.ideal.is_some();
        if stack.origin != StackOrigin::Kernel {
            set_stack_pointer(stack, if is_ideal { stack.depth } else { 0 }, registers);
        } else if is_ideal && let Some(gpu) = self.target.architecture.gpu() {
            gpu.set_up_kernel(self, registers);
            set_stack_pointer(stack, stack.depth, registers);
        }
    }
}

fn set_stack_pointer(stack: &WaveStack, depth: i64, registers: &mut Registers) {
    registers.set(stack.pointer.places()[0], stack.on_entry() + (depth << stack.shift));
}

impl Machine<'_> {
    /// Runs the ideal epilogue, if this side has one. Adds to `values` whether a lane of the caller is left changed.
    pub(super) fn leave_wave_frame(&mut self, results: &[Place], values: &mut Vec<Term>) {
        let program = self.program;
        let (Some(frame), Some(gpu)) = (&program.frame.placement.wave, self.target().architecture.gpu()) else {
            return;
        };
        let (on_entry, is_active) = (Registers::default(), gpu.is_active(self));
        let is_changed = |slot: &Slot| self.registers.get(slot.whole()).differs(on_entry.get(slot.whole()));
        let changes = Term::any(frame.borrowed.iter().map(is_changed));
        values.push(is_active.select(Term::bit(false), changes.given(!is_active.without_poison())));

        let Some(ideal) = &frame.ideal else { return };
        let is_saved = |slot: &&Slot| results.iter().all(|result| result.slot != **slot);
        for &slot in ideal.restored.iter().filter(is_saved) {
            self.registers.copy_from(&on_entry, slot);
        }
        for whole in ideal.restored_in_active_lanes.iter().filter(is_saved).map(|slot| slot.whole()) {
            let guard = if self.is_viewed(whole.slot) { Term::bit(true) } else { is_active };
            self.registers.set(whole, guard.select(on_entry.get(whole), self.registers.get(whole)));
        }
        if let Some(stack) = &frame.stack {
            set_stack_pointer(stack, 0, &mut self.registers);
        }
        for whole in ideal.spent.iter().filter(is_saved).map(|slot| slot.whole()) {
            self.registers.set(whole, Term::undefined(whole.undefined_symbol(), whole.bits()));
        }
    }
}
