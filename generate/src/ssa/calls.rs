//! What passes values in physical registers: calls, exception edges, inline assembly and returns.

use std::fmt::Write;

use passproof_mir::{Instruction, Name, Operand, Register};

use super::Ssa;

/// `InlineAsm::Flag` for one input, one output and one clobber, each in a register that the constraint names.
const INPUT: u32 = 9;
const OUTPUT: u32 = 10;
const CLOBBER: u32 = 12;
const MOST_RESULTS: usize = 4;

/// A virtual register, and the physical one that carries it.
type Passed = (Register, Name);

pub(super) fn has_mask(instruction: &Instruction) -> bool {
    instruction.operands.iter().any(|operand| matches!(operand, Operand::RegisterMask(_)))
}

fn implicit_uses(passed: &[Passed]) -> String {
    passed.iter().map(|(_, physical)| format!(", implicit ${physical}")).collect()
}

impl Ssa<'_> {
    /// Gives the value the next register of its class, if there is one left.
    fn assign(&self, passed: &mut Vec<Passed>, value: Register) {
        let Some(class) = self.class_of(value) else { return };
        let is_free = |name: &&Name| passed.iter().all(|(_, taken)| taken != *name);
        let free = self.registers().arguments_of(class).iter().find(is_free).copied();
        passed.extend(free.map(|physical| (value, physical)));
    }

    fn arguments(&mut self, first: Option<Register>) -> Vec<Passed> {
        let mut passed = Vec::new();
        first.into_iter().for_each(|value| self.assign(&mut passed, value));
        for _ in 0..self.between(0, 3) {
            let unread = self.unread().last().map(|value| value.class);
            let integer = self.choices.pick(&self.repertoire.registers.integers);
            if let Some(value) = self.source(unread.unwrap_or(integer)) {
                self.mark_as_read(value);
                self.assign(&mut passed, value);
            }
        }
        passed
    }

    fn copy_out(&mut self, passed: &[Passed]) {
        for &(value, physical) in passed {
            self.push(Instruction::new("COPY", [Register::Physical(physical).defined().into(), value.used().into()]));
        }
    }

    /// A class, and the register that returns it.
    fn result(&mut self) -> (Name, Name) {
        let all = &self.registers().arguments;
        let (class, names) = &all[self.below(all.len()).min(self.below(all.len()))];
        (*class, names[0])
    }

    fn add_frame_key(&mut self, line: &str) {
        if !self.function.frame.other_keys.contains(line) {
            self.function.frame.other_keys.push_str(line);
        }
    }

    pub(super) fn call(&mut self, first_argument: Option<Register>) -> Option<Register> {
        if !self.registers().has_calls {
            return None;
        }
        let local = if self.chance(25) { self.frame_index() } else { None };
        let first = first_argument.or_else(|| self.selector.address_of(self, local?));
        let passed = self.arguments(first);
        let (class, physical) = self.result();
        let sequence = self.selector.call(self);
        self.add_frame_key("adjustsStack: true\nhasCalls: true\n");
        if sequence.has_frame_size {
            self.add_frame_key("maxCallFrameSize: 0\n");
        }
        self.write(sequence.start);
        self.copy_out(&passed);
        self.write(&format!("{}{}, implicit-def ${physical}", sequence.call, implicit_uses(&passed)));
        self.write(sequence.end);
        let result = self.copy(class, Register::Physical(physical).used().into());
        self.offer(result);
        Some(result)
    }

    fn label(&mut self, place: &str) {
        self.write(&format!("EH_LABEL <mcsymbol .L{place}{}>", self.current));
    }

    pub(super) fn invoke(&mut self, pad: usize, normal: usize) {
        self.label("begin");
        let result = self.call(None);
        self.label("end");
        self.function.blocks[pad].is_landing_pad = true;
        // The landing pad does not get the result.
        if let Some(value) = self.values.iter_mut().rfind(|value| Some(value.register) == result) {
            value.block = normal;
        }
    }

    pub(super) fn begin_landing_pad(&mut self) {
        self.label("pad");
        for &physical in &self.registers().exception {
            let value = self.copy(self.registers().stack_address.0, Register::Physical(physical).used().into());
            self.offer(value);
        }
    }

    /// The numbers of register classes differ between releases, so each constraint names a register.
    pub(super) fn inline_assembly(&mut self) {
        let passed = self.arguments(None);
        let (class, output) = self.result();
        // Side effects, and then loads and stores too.
        let extra = self.pick(&[0, 1, 1, 25]);
        let mut text = format!("INLINEASM &asm, {extra}, {OUTPUT}, implicit-def ${output}");
        for (_, physical) in &passed {
            _ = write!(text, ", {INPUT}, ${physical}");
        }
        let percent = self.pick(&[0, 15, 100]);
        for physical in &self.registers().clobberable {
            if self.chance(percent) {
                _ = write!(text, ", {CLOBBER}, implicit-def early-clobber ${physical}");
            }
        }
        self.copy_out(&passed);
        self.write(&text);
        let result = self.copy(class, Register::Physical(output).used().into());
        self.offer(result);
    }

    /// Returns the latest results that nothing reads, and stores the others.
    pub(super) fn leave_function(&mut self) {
        let mut passed = Vec::new();
        let unread: Vec<Register> = self.unread().map(|value| value.register).collect();
        unread.into_iter().rev().take(MOST_RESULTS).for_each(|value| self.assign(&mut passed, value));
        let held: Vec<usize> = self.visible.iter().copied().filter(|&value| self.values[value].is_held).collect();
        passed.iter().for_each(|&(value, _)| self.mark_as_read(value));
        held.iter().for_each(|&value| self.values[value].is_held = false);
        self.keep_results(self.swarm.kept_results.max(if held.is_empty() { 60 } else { 100 }), None);
        self.copy_out(&passed);
        // The callee might be given the address of an object that is gone by then.
        let may_jump = self.function.frame.objects.is_empty() && self.swarm.stack_accesses == 0;
        let last = match self.selector.tail_call(self.target) {
            Some(tail_call) if may_jump && self.choices.chance(self.swarm.tail_calls) => {
                self.add_frame_key("hasTailCall: true\n");
                tail_call
            }
            _ => self.registers().return_instruction,
        };
        let mut instruction = super::parsed(last);
        let results = passed.iter().map(|&(_, physical)| Operand::from(Register::Physical(physical).used().implicit()));
        instruction.operands.extend(results);
        self.push(instruction);
    }
}
