//! Runs a function in its [`crate::LaneView`].

use passproof_smt::Term;
use smallvec::SmallVec;

use super::{Bits, Machine};
use crate::lane_view::{MaskAt, Switch, alike_if_undefined};
use crate::registers::Slice;
use crate::{Key, Place, Program, Registers, Slot};

/// A write of the mask that is under way.
pub(super) struct OpenSwitch {
    switch: Switch,
    mask: SmallVec<[Term; 2]>,
    is_active: Term,
}

impl Program<'_> {
    fn mask_places(&self) -> &'static [Place] {
        self.target.architecture.gpu().map_or(&[], |gpu| gpu.mask(self.target).places())
    }

    pub(super) fn save_mask(&self, at: MaskAt, registers: &mut Registers) {
        for (dword, &place) in self.mask_places().iter().enumerate() {
            let content = registers.content(place.slot);
            registers.contents.insert(at.slot(dword), content);
        }
    }
}

impl Machine<'_> {
    pub(super) fn is_viewed(&self, slot: Slot) -> bool {
        self.program.view().is_some_and(|view| view.registers.contains(&slot))
    }

    fn is_renamed(&self, slot: Slot) -> bool {
        self.program.view().is_some_and(|view| view.renamed.contains(&slot))
    }

    /// What is read from `place`, or written to it, as the function's view has it.
    pub(super) fn as_viewed(&self, content: Slice, place: Place) -> Slice {
        if !content.source.contains_undefined() || !self.is_renamed(place.slot) {
            return content;
        }
        Slice::of(alike_if_undefined(content.term(place.bits())))
    }

    /// The condition under which the current instruction writes `slot`.
    pub(super) fn guard_of_write(&self, slot: Slot) -> Term {
        if !self.is_viewed(slot) {
            return self.guard;
        }
        if self.guard == self.in_lane { Term::bit(true) } else { self.guard.given(self.in_lane.without_poison()) }
    }

    /// Lets the world give the current instruction other terms for its vector operands.
    pub(super) fn choose_given_operands(&mut self) {
        let (Some(view), Some(gpu)) = (self.program.view(), self.target().architecture.gpu()) else { return };
        let Some(positions) = view.computations.get(&self.site) else { return };
        let mut given: Vec<(usize, Bits)> =
            positions.iter().map(|&position| (position, self.get_bits(position))).collect();
        let held = given.iter().flat_map(|(_, words)| words);
        let mut operands: SmallVec<[Term; 4]> = held.map(|word| alike_if_undefined(word.without_poison())).collect();
        let is_active = gpu.is_active(self);
        self.world.compute(self.site, &mut operands, is_active);
        for (word, operand) in given.iter_mut().flat_map(|(_, words)| words).zip(operands) {
            *word = operand.poisoned_if(word.poison());
        }
        self.given_operands = given;
    }

    pub(super) fn given_operand(&self, key: impl Key) -> Option<&Bits> {
        self.given_operands
            .iter()
            .find(|(position, _)| key.position(self.op()) == Some(*position))
            .map(|(_, words)| words)
    }

    pub(super) fn begin_switch(&mut self) -> Option<OpenSwitch> {
        let program = self.program;
        let switch = *program.view()?.switches.get(&self.site)?;
        if switch.saves_mask {
            program.save_mask(MaskAt::Ahead(self.site), &mut self.registers);
        }
        let mask = program.mask_places().iter().map(|&place| self.registers.get(place)).collect();
        Some(OpenSwitch { switch, mask, is_active: self.target().architecture.gpu()?.is_active(self) })
    }

    pub(super) fn end_switch(&mut self, OpenSwitch { switch, mask, is_active }: OpenSwitch) {
        let program = self.program;
        let Some(view) = program.view() else { return };
        for (dword, (&place, old)) in program.mask_places().iter().zip(mask).enumerate() {
            if switch.is_deferred {
                self.registers.set(place, old);
            } else if let Some(at) = switch.restores {
                let content = self.registers.content(at.slot(dword));
                self.registers.contents.insert(place.slot, content);
            }
        }
        if switch.is_deferred {
            return;
        }
        let bank = |index: Option<usize>| index.map_or(&[][..], |index| &view.banks[index]);
        let renamed =
            |register: Slot, value: Term| if self.is_renamed(register) { alike_if_undefined(value) } else { value };
        let current = |&(register, kept): &(Slot, Slot)| {
            let value = renamed(register, self.registers.get(register.whole()));
            (value, self.registers.get(kept.place(0, register.bits())))
        };
        let mut writes = Vec::new();
        for pair in bank(switch.parks_in) {
            let (mut value, waiting) = current(pair);
            if let (true, Some(was_active)) = (switch.parks_only_others, self.was_active) {
                value = renamed(pair.0, value.given(was_active.without_poison()));
            }
            let parked = if switch.adds_to_bank { is_active.select(value, waiting) } else { value };
            writes.push((pair.1, parked.zext(pair.1.bits())));
        }
        for pair in bank(switch.wakes_from) {
            let (value, waiting) = current(pair);
            writes.push((pair.0, if switch.replaces_lanes { waiting } else { is_active.select(value, waiting) }));
        }
        writes.into_iter().for_each(|(slot, value)| self.registers.set(slot.whole(), value));
        if switch.empties_bank {
            bank(switch.wakes_from).iter().for_each(|(_, kept)| _ = self.registers.contents.remove(kept));
        }
        if let (true, Some(was_active)) = (switch.keeps_only_woken, self.was_active) {
            // Any other register still stands for the lanes that wait too.
            for whole in bank(switch.parks_in).iter().map(|(register, _)| register.whole()) {
                self.registers.set(whole, self.registers.get(whole).given(!was_active.without_poison()));
            }
        }
        self.was_active = Some(is_active);
    }
}
