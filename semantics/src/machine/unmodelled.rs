//! Opcodes with no model, as uninterpreted functions of their operands.

use passproof_mir::{MemoryFlag, MemoryOperand, Name, Operand};
use passproof_smt::{FunctionKind, Symbol, Term};

use super::operands::Bits;
use super::{Destination, Machine};
use crate::{EffectKind, Storage, assembly};

/// What is known of an opcode whose meaning is not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unmodelled {
    /// Its results are a function of its operands.
    Pure,
    /// Its results are a function of its operands in every lane of a wave.
    AcrossLanes,
    /// It keeps its place among effects, and has nothing to do with memory.
    Ordered,
    /// It may read memory too.
    Reads,
    /// It may read and write memory, and have any effect.
    Anything,
}

impl Machine<'_> {
    /// Runs the instruction as an unknown function from all its operands, implicit ones included, to all its results.
    pub fn uninterpreted(&mut self, knowledge: Unmodelled) {
        self.uninterpreted_with(knowledge, &[]);
    }

    /// Runs a [`crate::Trait::StandIn`]. `guard` says when the operand at a position counts.
    pub fn stand_in(&mut self, guard: impl Fn(usize) -> Term) {
        let op = self.op();
        let positions = |is_def: bool| {
            let has_role = move |&position: &usize| {
                op.instruction.operands[position].register().is_some_and(|it| it.is_def() == is_def)
            };
            (0..op.instruction.operands.len()).filter(has_role)
        };
        if op.registers().next().is_none() && op.mask().is_none() {
            return;
        }
        let mut values = Vec::new();
        for position in positions(false) {
            let parts = self.when(guard(position), |m| m.get_bits(position));
            values.extend(parts.into_iter().map(|part| guard(position).select(part, Term::zero(part.width()))));
        }
        let occurrence = self.effect(op.opcode(), &values);
        if op.mask().is_some() {
            self.clobber(occurrence);
        }
        let mut numbers = (0..=u8::MAX).cycle();
        for position in positions(true) {
            let places = op.storage(position).into_iter().flat_map(Storage::places);
            let result: Bits = places
                .zip(&mut numbers)
                .map(|(place, number)| self.outcome(occurrence, number, place.bits()))
                .collect();
            self.when(guard(position), |m| m.set_bits(position, &result));
        }
    }

    /// What the physical registers that the instruction writes hold now. Under a false predicate they keep it.
    pub fn old_results(&mut self) -> Vec<Term> {
        let results = self.op().defs().filter(|(def, _)| def.register.as_virtual().is_none());
        results.flat_map(|(_, storage)| storage.places()).map(|&place| self.read(&place.into())).collect()
    }

    /// As [`Self::uninterpreted`], for an opcode that also depends on state that it does not name.
    pub fn uninterpreted_with(&mut self, knowledge: Unmodelled, hidden: &[Term]) {
        self.uninterpreted_changing(knowledge, hidden, &[]);
    }

    /// As [`Self::uninterpreted_with`], for an opcode that may also read and write the registers of `state` without
    /// naming them. LLVM's description of an opcode can leave one out, and that can be the bug.
    pub fn uninterpreted_changing(&mut self, knowledge: Unmodelled, hidden: &[Term], state: &[Storage]) {
        self.uninterpreted_without(&[], knowledge, hidden, state);
    }

    /// As [`Self::uninterpreted_changing`], where the results do not depend on the operands at `ignored`.
    pub fn uninterpreted_without(
        &mut self,
        ignored: &[usize],
        knowledge: Unmodelled,
        hidden: &[Term],
        state: &[Storage],
    ) {
        let op = self.op();
        let opcode = op.instruction.opcode;
        let mut inputs = self.inputs(ignored);
        inputs.extend(hidden);
        inputs.extend(state.iter().map(|register| self.read(register)));
        let steers = op
            .instruction
            .operands
            .iter()
            .any(|operand| matches!(operand, Operand::Block(_) | Operand::RegisterMask(_)))
            && !op.is_assembly();
        let only_reads =
            |operand: &MemoryOperand| !operand.is(MemoryFlag::Store) && !super::memory::is_ordered(operand);
        // What a target guesses from an opcode's name yields to what the instruction itself shows.
        let knowledge = match &op.instruction.memory[..] {
            [] if op.defs().next().is_some() || knowledge == Unmodelled::Ordered => knowledge,
            _ if knowledge == Unmodelled::Ordered => Unmodelled::Anything,
            [_, ..] if knowledge != Unmodelled::Anything && op.instruction.memory.iter().all(only_reads) => {
                Unmodelled::Reads
            }
            [] if knowledge == Unmodelled::Reads => knowledge,
            _ => Unmodelled::Anything,
        };
        let kind = match knowledge {
            Unmodelled::Pure | Unmodelled::AcrossLanes if !steers => None,
            Unmodelled::Ordered if !steers => Some(EffectKind::Ordered),
            Unmodelled::Reads if !steers => Some(EffectKind::UnmodelledRead),
            _ => Some(EffectKind::Unmodelled),
        };
        let occurrence = kind.map(|kind| self.emit(kind, opcode, std::mem::take(&mut inputs)));
        if let Some(occurrence) = occurrence {
            inputs.push(Term::constant(occurrence.into(), 64));
            if op.mask().is_some() {
                self.clobber(occurrence);
                self.unwind(occurrence);
            }
        }
        let function = if knowledge == Unmodelled::AcrossLanes { FunctionKind::Opaque } else { FunctionKind::Unknown };
        let result = |position: usize, part: usize, bits: u32| {
            Term::apply(function, Symbol::new(opcode, (position << 8 | part) as u64), &inputs, bits)
        };
        for (index, register) in state.iter().enumerate() {
            self.write(register, result(op.instruction.operands.len() + index, 0, register.bits()));
        }
        for (position, operand) in op.instruction.operands.iter().enumerate() {
            match (operand, op.storage(position)) {
                _ if self.only_tells_liveness(position) => {}
                (Operand::Register(register), Some(storage)) if register.is_def() => {
                    let places = storage.places().iter().enumerate();
                    let value: Bits = places.map(|(part, place)| result(position, part, place.bits())).collect();
                    self.set_bits(position, &value);
                }
                (&Operand::Block(number), _) => {
                    let successors = &self.program.blocks[self.block].successors;
                    if let Some(block) = self.program.position(number).filter(|block| successors.contains(block)) {
                        let is_taken =
                            assembly::goes_to(op, position, occurrence).unwrap_or_else(|| result(position, 0, 1));
                        self.leave(self.guard & is_taken, Destination::Block(block));
                    }
                }
                _ => {}
            }
        }
        if (kind == Some(EffectKind::Unmodelled) || op.is_assembly()) && op.row.is_none() {
            for (rank, block) in self.program.unexplained_successors(self.block).into_iter().enumerate() {
                let is_taken = assembly::label_operand(self.program, op, block)
                    .and_then(|position| assembly::goes_to(op, position, occurrence))
                    .unwrap_or_else(|| result(usize::from(u16::MAX) + rank, 0, 1));
                self.leave(self.guard & is_taken, Destination::Block(block));
            }
        }
    }

    /// Whether this is one of the implicit operands with which the allocator names the whole of a register, of which an
    /// explicit operand is a part. On a GPU, an indexed move does reach the rest.
    fn only_tells_liveness(&self, position: usize) -> bool {
        let op = self.op();
        let is_part = |other: usize| {
            let parts = op.storage(other).zip(op.storage(position));
            parts.is_some_and(|(part, whole)| part.bits() < whole.bits() && part.overlaps(whole))
        };
        op.instruction.operands[position].is_implicit()
            && !op.is_assembly()
            && self.target().architecture.gpu().is_none()
            && op.list(0).any(is_part)
    }

    fn inputs(&mut self, ignored: &[usize]) -> Vec<Term> {
        let op = self.op();
        let token = |text: Name| Term::apply(FunctionKind::Unknown, Symbol::new(text, 0), &[], 64);
        let mut inputs = Vec::with_capacity(op.instruction.operands.len() + 1);
        for (position, operand) in op.instruction.operands.iter().enumerate() {
            match operand {
                _ if ignored.contains(&position) => {}
                Operand::Register(register) if register.is_def() || self.only_tells_liveness(position) => {}
                Operand::Register(_) => inputs.extend(self.get_bits(position)),
                Operand::Immediate(value) => inputs.push(Term::signed(*value, 64)),
                Operand::Symbol(symbol) => inputs.push(self.symbol(symbol, 64)),
                // Metadata carries no meaning, and its numbers differ from one file to the next.
                Operand::Other(text) if text.starts_with(['!', '<']) => {}
                Operand::Other(text) | Operand::SubregisterIndex(text) | Operand::RegisterMask(text) => {
                    inputs.push(token(*text))
                }
                Operand::Block(_) => {}
            }
        }
        // Which registers it overwrites, or may name in its text, is part of what it is.
        let is_side_result = |position: usize| {
            op.instruction.operands[position].is_implicit() && !op.list(0).any(|other| op.overlap(position, other))
        };
        let side_results = op.written().filter(|&(position, _)| is_side_result(position));
        let side_results = side_results.filter_map(|(position, _)| op.register(position)?.as_physical());
        inputs.extend(side_results.chain(assembly::fixed_registers(op)).map(token));
        inputs
    }
}
