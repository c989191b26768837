//! The shapes of control flow, with their PHIs.

use passproof_mir::{Instruction, Name, Operand, Register};
use passproof_semantics::Row;

use crate::Builder;

/// What a target supplies to fill a shape.
pub trait Writer {
    /// Appends about `length` instructions that stay in the block.
    fn fill(&mut self, b: &mut Builder, length: usize);

    /// Appends a conditional branch to `%bb.block`, and whatever computes its condition.
    fn branch_if(&mut self, b: &mut Builder, block: u32);

    fn jump(&mut self, b: &mut Builder, block: u32);

    /// Whether a PHI may have this register class.
    fn joins(&self, _class: &str) -> bool {
        true
    }
}

impl Builder<'_> {
    /// Appends about `length` instructions: in one block, or `branching` percent of the time in several.
    pub fn body(&mut self, writer: &mut impl Writer, length: usize, branching: u32) {
        if !self.chance(branching) {
            return self.fill(writer, length);
        }
        let part = length.div_ceil(3);
        self.fill(writer, part);
        match self.below(3) {
            0 => self.triangle(writer, part),
            1 => self.diamond(writer, part),
            _ => self.repeat(writer, part),
        }
        self.fill(writer, part);
    }

    /// A profile knows nothing of the opcodes of a fork, so they are put among its own.
    fn fill(&mut self, writer: &mut impl Writer, length: usize) {
        let added: Vec<&Row> = self.target.table.added_rows().collect();
        let Some(row) = self.try_pick(&added) else { return writer.fill(self, length) };
        writer.fill(self, length / 2);
        self.push_instance(row, |_, _| None);
        writer.fill(self, length.div_ceil(2));
    }

    fn triangle(&mut self, writer: &mut impl Writer, length: usize) {
        let head = self.block().number;
        writer.branch_if(self, head + 2);
        self.next_block(&[head + 2, head + 1]);
        let skipping = (head, self.available.clone());
        let taking = self.arm(writer, length, None, head + 2);
        self.join(writer, [skipping, taking]);
    }

    fn diamond(&mut self, writer: &mut impl Writer, length: usize) {
        let head = self.block().number;
        writer.branch_if(self, head + 2);
        self.next_block(&[head + 2, head + 1]);
        let first = self.arm(writer, length.div_ceil(2), Some(head + 3), head + 3);
        let second = self.arm(writer, length.div_ceil(2), None, head + 3);
        self.join(writer, [first, second]);
    }

    /// Fills a block that only some paths take. Returns its number and the registers available at its end.
    fn arm(&mut self, writer: &mut impl Writer, length: usize, jump: Option<u32>, next: u32) -> (u32, Vec<Register>) {
        let (dominating, clobbered) = (self.available.len(), self.clobbered.clone());
        self.fill(writer, length);
        jump.into_iter().for_each(|block| writer.jump(self, block));
        let end = (self.block().number, self.available.clone());
        self.available.truncate(dominating);
        self.clobbered.add_all(&clobbered);
        self.next_block(&[next]);
        end
    }

    fn join(&mut self, writer: &impl Writer, [(first, left), (second, right)]: [(u32, Vec<Register>); 2]) {
        for _ in 0..self.between(1, 3) {
            let Some(one) = self.try_pick(&right[right.len().saturating_sub(6)..]) else { return };
            let Some(class) = self.class_of(one).filter(|class| writer.joins(class)) else { continue };
            let Some(other) = self.pick_of_class(&left, class) else { continue };
            self.phi(class, [(other, first), (one, second)]);
        }
    }

    /// A loop of one block.
    fn repeat(&mut self, writer: &mut impl Writer, length: usize) {
        let (head, body) = (self.block().number, self.block().number + 1);
        self.next_block(&[body]);
        let (outside, clobbered) = (self.available.clone(), self.clobbered.clone());
        for _ in 0..self.between(1, 3) {
            let Some(start) = self.try_pick(&outside) else { break };
            if let Some(class) = self.class_of(start).filter(|class| writer.joins(class)) {
                self.phi(class, [(start, head), (start, body)]);
            }
        }
        let phis = self.block().instructions.len();
        self.fill(writer, length);
        writer.branch_if(self, body);
        let inside = self.available[outside.len()..].to_vec();
        for (position, &result) in inside.iter().enumerate().take(phis) {
            let next = self.class_of(result).and_then(|class| self.pick_of_class(&inside, class)).unwrap_or(result);
            self.block().instructions[position].operands[3] = next.used().into();
        }
        // After a call, a second trip would read what the first one lost.
        let can_repeat = self.clobbered.places().all(|place| clobbered.covers(&place.into()));
        if can_repeat {
            return self.next_block(&[body, body + 1]);
        }
        self.block().instructions.iter_mut().take(phis).for_each(|phi| phi.operands.truncate(3));
        let operands =
            self.block().instructions.iter_mut().skip(phis).flat_map(|instruction| &mut instruction.operands);
        operands
            .filter(|operand| **operand == Operand::Block(body))
            .for_each(|operand| *operand = Operand::Block(body + 1));
        self.next_block(&[body + 1]);
    }

    fn pick_of_class(&mut self, registers: &[Register], class: Name) -> Option<Register> {
        let fitting: Vec<Register> = registers.iter().copied().filter(|&r| self.class_of(r) == Some(class)).collect();
        self.try_pick(&fitting)
    }

    fn phi(&mut self, class: Name, incoming: [(Register, u32); 2]) {
        let result = self.new_register(class).defined().into();
        let pairs = incoming.into_iter().flat_map(|(register, block)| [register.used().into(), Operand::Block(block)]);
        self.push(Instruction::new("PHI", std::iter::once(result).chain(pairs)));
    }
}
