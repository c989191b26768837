//! The function's own frame: private bytes, which a proof keeps like registers, and the ideal prologue and epilogue.

use passproof_smt::Term;

use super::Machine;
use crate::lane_view::MaskAt;
use crate::{
    Access, Anchor, FrameAddress, IdealFrame, LaidOutStack, ObjectId, Program, Registers, Slot, StackTop, Storage,
};

impl Program<'_> {
    pub fn registers_at_entry(&self) -> Registers {
        let mut registers = Registers::at_entry(self.abi);
        if let (true, Some(gpu)) = (self.is_in_selection(), self.target.architecture.gpu()) {
            gpu.activate_lane(self.target, &mut registers);
        }
        if self.view().is_some() {
            self.save_mask(MaskAt::Entry, &mut registers);
        }
        if let Some(frame) = &self.frame.placement.wave {
            self.enter_wave_frame(frame, &mut registers);
        }
        let Some(stack) = &self.frame.placement.stack else { return registers };
        let Some(ideal) = &stack.ideal else {
            registers.set(Slot::frame_released().whole(), Term::bit(false));
            // A state forgets what the registers that it does not list were entered with.
            let on_entry = registers.clone();
            let kept = self.abi.callee_saved.iter().chain(self.abi.fixed()).chain(&self.abi.scratch);
            kept.flat_map(Storage::places).for_each(|place| registers.copy_from(&on_entry, place.slot));
            return registers;
        };
        if let Some((pointer, _)) = &self.abi.stack_pointer {
            registers.set(pointer.places()[0], stack.bottom());
        }
        if let Some((size, frame_pointer)) = &ideal.convention.record {
            registers.set(frame_pointer.places()[0], stack.on_entry() - *size);
        }
        registers
    }

    /// Whether the function awaits frame layout, and is run as if it had its prologue and epilogue.
    pub fn has_ideal_frame(&self) -> bool {
        self.ideal_frame().is_some() || self.frame.placement.wave.as_ref().is_some_and(|wave| wave.ideal.is_some())
    }

    fn ideal_frame(&self) -> Option<&IdealFrame> {
        self.frame.placement.stack.as_ref()?.ideal.as_ref()
    }
}

/// The words of private memory that hold these bytes.
fn storage_of(start: FrameAddress, bytes: u32) -> Storage {
    let mut places = Vec::new();
    let (mut offset, end) = (start.offset, start.offset + i64::from(bytes));
    while offset < end {
        let within = offset.rem_euclid(Slot::WORD_BYTES);
        let count = (Slot::WORD_BYTES - within).min(end - offset);
        places.push(Slot::in_frame(FrameAddress { offset, ..start }).place(8 * within as u32, 8 * count as u32));
        offset += count;
    }
    places.into_iter().collect()
}

impl Machine<'_> {
    /// Where the bytes of `access` are kept, if they are private and the world keeps those like registers.
    pub(super) fn private_storage(&mut self, access: &Access, is_store: bool) -> Option<Storage> {
        let frame = &self.program.frame;
        if !frame.placement.has_private_bytes()
            || !self.world.keeps_private_bytes_apart()
            || access.space != self.target().architecture.stack_space()
        {
            return None;
        }
        let start = frame.resolve(access.address)?;
        let private = frame.placement.private_bytes(start, access.bytes);
        if private == 0 {
            return None;
        }
        let is_whole = private == access.bytes && self.stays_in_named_object(start, access.bytes);
        self.world.touch_private_bytes(access, start, is_whole);
        self.has_stored_privately |= is_store;
        // A word is poison as a whole, so a store that fills all that is in use of it starts afresh.
        let word = FrameAddress { offset: start.offset - start.offset.rem_euclid(Slot::WORD_BYTES), ..start };
        let is_within_word = start.offset + i64::from(access.bytes) <= word.offset + Slot::WORD_BYTES;
        let fills_word = is_within_word && frame.placement.private_bytes(word, Slot::WORD_BYTES as u32) == access.bytes;
        if is_store && is_whole && fills_word && self.guard.is_true() {
            self.registers.contents.remove(&Slot::in_frame(word));
        }
        is_whole.then(|| storage_of(start, access.bytes))
    }

    /// The distances between spill slots are made up, so no offset may lead from one object to another.
    fn stays_in_named_object(&self, start: FrameAddress, bytes: u32) -> bool {
        let frame = &self.program.frame;
        self.op().instruction.operands.iter().all(|operand| {
            let Some(id) = operand.stack_object() else { return true };
            let size = frame.object(false, id).and_then(|object| object.size).unwrap_or(0);
            frame.placement.addresses.get(&ObjectId { fixed: false, id }).is_none_or(|&begins| {
                begins <= start && start.plus(bytes.into()) <= begins.plus(size.min(i64::MAX as u64) as i64)
            })
        })
    }

    pub(super) fn stack_pointer(&self) -> Option<Term> {
        let (pointer, _) = self.program.abi.stack_pointer.as_ref()?;
        Some(self.registers.get(pointer.places()[0]).without_poison())
    }

    /// After a bundle, forgets the private bytes that lie below the stack pointer, which stood at `from` ahead of it.
    pub(super) fn lose_unprotected_bytes(&mut self, stack: &LaidOutStack, from: Term) {
        let to = self.stack_pointer().unwrap_or(from);
        if !std::mem::take(&mut self.has_stored_privately) && to == from {
            return;
        }
        let top = self.program.frame.resolve(to);
        let is_in_place = top.is_none() && self.world.is_stack_in_place(to);
        let protects = |byte: FrameAddress| top.map_or(is_in_place, |top| stack.protects(top, byte));
        self.registers.contents.retain(|slot, _| slot.frame_address().is_none_or(protects));

        // The other objects stay in memory, where nothing shows that they were lost.
        let Some(lowest) = stack.lowest_object else { return };
        let released = Slot::frame_released().whole();
        let step = (to - from).as_constant().map(|step| (step != 0, step >> (to.width() - 1) == 1));
        let (may_have_moved, has_fallen) = step.unwrap_or((true, false));
        if may_have_moved && (has_fallen || step.is_none()) && !self.registers.get(released).is_false() {
            self.unsupported("a frame that is released and allocated again");
        }
        if may_have_moved && !has_fallen && !protects(lowest) {
            self.registers.set(released, Term::bit(true));
        }
    }

    /// Moves the stack pointer for `ADJCALLSTACKDOWN` or `ADJCALLSTACKUP`, if frame layout is going to.
    pub(super) fn adjust_call_stack(&mut self) {
        let program = self.program;
        if program.frame.placement.wave.is_some() {
            return;
        }
        let alignment = match program.ideal_frame() {
            Some(ideal) if ideal.moves_for_calls => ideal.convention.stack_alignment,
            None if program.function.frame.has_variable_size() || program.abi.pushed_by_call > 0 => {
                match self.target().architecture.frame_convention(self.target(), program.function) {
                    Some(convention) if !convention.always_reserves_call_frame => convention.stack_alignment,
                    _ => return,
                }
            }
            _ => return,
        };
        if let Some((pointer, _)) = &program.abi.stack_pointer {
            let size = self.immediate(0).unsigned_abs().next_multiple_of(alignment) as i64;
            // Arguments that are pushed make their own room.
            let pushed = self.op().immediate("pushed").unwrap_or(0);
            let is_start = self.op().instruction.is_call_stack_down();
            let moved = self.read(pointer) + if is_start { pushed.wrapping_sub(size) } else { size };
            self.write(pointer, moved);
        }
    }

    /// Whether this is a push into an object that was below the stack pointer until now, and so holds nothing yet. LLVM
    /// pushes any registers to move the stack pointer in fewer bytes.
    pub(super) fn pushes_into_new_object(&self, access: &Access) -> bool {
        let frame = &self.program.frame;
        let (Some(stack), Some(top), StackTop::Stepping) =
            (&frame.placement.stack, self.top_ahead_of_bundle, access.stack_top)
        else {
            return false;
        };
        let (Some(top), Some(start)) = (frame.resolve(top), frame.resolve(access.address)) else { return false };
        let is_in_frame = start.anchor == Anchor::Entry && start.offset >= -stack.depth;
        is_in_frame
            && !stack.protects(top, start.plus(i64::from(access.bytes) - 1))
            && frame.placement.private_bytes(start, access.bytes) == 0
    }

    /// Ahead of a return, which may read the link register.
    pub(super) fn restore_link_register(&mut self) {
        if let Some(register) = self.program.ideal_frame().and_then(|ideal| ideal.convention.link_register.as_ref()) {
            let place = register.places()[0];
            self.registers.set(place, Registers::default().get(place));
        }
    }

    /// Gives the caller its registers back, but for those that hold `results`.
    pub(super) fn run_ideal_epilogue(&mut self, results: &[crate::Place]) {
        let Some(ideal) = self.program.ideal_frame() else { return };
        if !self.guard.is_true() {
            return self.unsupported("a condition, ahead of frame layout");
        }
        let abi = self.program.abi;
        let on_entry = Registers::at_entry(abi);
        let saved = abi.callee_saved.iter().filter(|register| !abi.is_untracked(register));
        let pointers = abi.stack_pointer.iter().map(|(pointer, _)| pointer);
        let frame_pointer = ideal.convention.record.iter().map(|(_, pointer)| pointer);
        let saved =
            saved.flat_map(Storage::places).filter(|place| !results.iter().any(|result| result.overlaps(**place)));
        for place in saved.chain(pointers.chain(frame_pointer).flat_map(Storage::places)) {
            // The whole slot, or it would stay poison if it was.
            self.registers.copy_from(&on_entry, place.slot);
        }
    }
}
