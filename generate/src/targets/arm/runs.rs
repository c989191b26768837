//! Groups of accesses that invite merging, and near misses of them.

use passproof_mir::{Instruction, Operand, Register};
use passproof_semantics::targets::arm::{Data, Indexing, InstructionSet, Shape, Transfer, register_number};

use super::accesses::forms;
use super::code::{ALWAYS, Code};
use super::pointers::Pointer;
use crate::Builder;

/// Where the last two instructions load the halves of one register, says so as the register allocator does.
fn name_wider_register(b: &mut Builder) -> Option<()> {
    let [.., first, second] = &mut b.block().instructions[..] else { return None };
    let number = |load: &Instruction| register_number(load.defs().next()?.register);
    let (_, prefix) = [("VLDRS", 'd'), ("VLDRD", 'q')].into_iter().find(|(opcode, _)| first.opcode == *opcode)?;
    let is_bare = first.operands.len() == second.operands.len() && !first.operands.iter().any(Operand::is_implicit);
    let half =
        number(first).filter(|&half| is_bare && second.opcode == first.opcode && number(second) == Some(half ^ 1))?;
    let whole = Register::physical(&format!("{prefix}{}", half / 2));
    first.operands.push(whole.defined().implicit().into());
    second.operands.extend([whole.used(), whole.defined()].map(|operand| Operand::from(operand.implicit())));
    Some(())
}

impl Code<'_> {
    pub fn run(&mut self, b: &mut Builder) {
        if let Some(pointer) = self.pointer(b) {
            self.run_through(b, pointer);
        }
    }

    fn run_through(&mut self, b: &mut Builder, pointer: Pointer) {
        let floats = u32::from(self.set != InstructionSet::Thumb1 && b.target.has("fpregs"));
        let data = b.weighted(&[(5, Data::WORD), (2 * floats, Data::Float(4)), (2 * floats, Data::Float(8))]);
        let loads = b.chance(55);
        let count = b.weighted(&[(12, 1), (28, 2), (30, 3), (16, 4), (8, 5), (4, 7), (1, 10), (1, 18)]);
        self.run_of(b, pointer, (loads, data), count);
    }

    pub fn run_of(&mut self, b: &mut Builder, mut pointer: Pointer, kind: (bool, Data), count: usize) -> Option<()> {
        let &(_, transfer) = forms(b, pointer.register, |it| (it.loads, it.data) == kind).first()?;
        let mut registers = self.ascending(b, transfer, count);
        let count = if self.is_virtual() { count } else { registers.len() };
        if b.chance(12) {
            b.shuffle(&mut registers);
        }
        let size = i64::from(kind.1.bytes());
        let total = size * count as i64;
        let may_move = !pointer.is_stack_pointer();
        if may_move && b.chance(15) {
            let bytes = Self::step_size(b, -total) / 4 * 4;
            pointer = self.step(b, pointer, bytes);
        }
        let start = self.first_offset(b, pointer, total);
        let mut order: Vec<usize> = (0..count).collect();
        if b.chance(30) {
            b.shuffle(&mut order);
        }
        let interruptions = if self.is_virtual() { b.pick(&[0, 40, 70]) } else { b.pick(&[0, 0, 0, 20]) };
        for index in order {
            // An earlier member may have loaded something else into the base.
            pointer = self.pointer_in(pointer.register)?;
            let stray = if b.chance(4) { b.pick(&[-size, size, 4]) } else { 0 };
            let register = registers.get(index..=index).unwrap_or_default();
            self.plain_access(b, kind, pointer, start + size * index as i64 + stray, register);
            if b.chance(interruptions) {
                self.interrupt(b);
            }
        }
        if kind.0 && self.condition == ALWAYS && b.chance(30) {
            name_wider_register(b);
        }
        if may_move && b.chance(if start == 0 { self.steps.0 + 20 } else { self.steps.0 / 2 }) {
            if b.chance(self.steps.1) {
                // Most often through another base, which leaves the step free to move.
                let other = self.find_pointer(b, |_, it| {
                    it.register != pointer.register && !it.is_private && it.alignment_at(0) >= 4
                });
                self.run_through(b, other.unwrap_or(pointer));
            } else if b.chance(25) {
                self.interrupt(b);
            }
            let bytes = Self::step_size(b, if start < 0 { -total } else { total });
            self.step(b, self.pointer_in(pointer.register)?, bytes);
        }
        Some(())
    }

    fn interrupt(&mut self, b: &mut Builder) {
        match b.below(8) {
            0 | 1 => self.any_access(b),
            2 => _ = self.pointer(b).map(|pointer| self.run_of(b, pointer, (true, Data::WORD), 2)),
            _ => self.compute(b),
        }
    }

    /// Where each order of list begins, somewhere near, or at the end of some instruction's reach.
    fn first_offset(&self, b: &mut Builder, pointer: Pointer, total: i64) -> i64 {
        let below = u32::from(self.set != InstructionSet::Thumb1 && !pointer.is_stack_pointer());
        let far = b.pick(&[128, 256, 1020, 1024, 4096]) - b.pick(&[0, 4, total]);
        let far = if self.set == InstructionSet::Thumb1 && !pointer.is_stack_pointer() { 128 - total } else { far };
        let near = 4 * b.between(1, 12);
        b.weighted(&[
            (10, 0),
            (2, 4),
            (2 * below, -total),
            (below, 4 - total),
            (8, near),
            (below, -near),
            (2, far),
            (below, -far),
        ])
    }

    /// Only Thumb-2 spreads a step over the accesses around it, and only over these kinds.
    pub fn stream(&mut self, b: &mut Builder) {
        if self.set != InstructionSet::Thumb2 || self.condition != ALWAYS {
            return self.run(b);
        }
        let pointer = match self.find_pointer(b, |_, pointer| pointer.is_private) {
            Some(earlier) if b.chance(25) => Some(earlier),
            _ => self.private_pointer(b),
        };
        let Some(pointer) = pointer else { return };
        let is_narrow = |it: &Transfer| {
            let is_kind = matches!(it.data, Data::Unsigned(1 | 2) | Data::Signed(_) | Data::Lanes { .. });
            is_kind && it.shape == Shape::One && it.offset.reach().is_some()
        };
        let plain = forms(b, pointer.register, |it| is_narrow(it) && it.indexing == Indexing::Offset);
        let count = b.between(2, 5) as usize;
        let (at_zero, stepping) = (b.below(count), b.below(count));
        for index in 0..count {
            let Some((_, transfer)) = b.try_pick(&plain) else { return };
            let offset = if index == at_zero { 0 } else { Self::step_size(b, 4 * index as i64 + 4) };
            if b.chance(15) {
                self.access_among(b, pointer, is_narrow);
            } else {
                self.plain_access(b, (transfer.loads, transfer.data), pointer, offset, &[]);
            }
            if index == stepping && b.chance(85) {
                let bytes = Self::step_size(b, 16);
                self.step(b, Pointer { is_private: false, ..pointer }, bytes);
            }
            if b.chance(20) {
                self.compute(b);
            }
        }
    }

    fn private_pointer(&mut self, b: &mut Builder) -> Option<Pointer> {
        let source = self.pointer(b)?;
        let class = b.pick(&["rgpr", "tgpr"]);
        let register: Register = b.new_register(class);
        b.copy(register, source.register.used().into());
        Some(self.moved(Pointer { is_private: true, ..source }, register, 0))
    }
}
