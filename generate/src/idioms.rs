//! A function that is a mix of idioms, each of a few instructions that are named by their opcodes.

use passproof_mir::{Instruction, MemoryFlag, MemoryOperand, Operand, Register, RegisterFlag};
use passproof_semantics::Trait;

use crate::{Builder, Writer};

/// That of every base.
const ALIGNMENT: i64 = 16;

/// It gets the pointers, which no other instruction writes, and gives up with `None`.
pub(crate) type Idiom = fn(&mut Builder, bases: &[Register]) -> Option<()>;

pub(crate) struct Mix {
    pub idioms: &'static [(u32, Idiom)],
    pub bases: Vec<Register>,
    pub branch_if: fn(&mut Builder, u32) -> Option<()>,
    /// The opcode.
    pub jump: &'static str,
}

impl Writer for Mix {
    fn fill(&mut self, b: &mut Builder, length: usize) {
        let end = b.length() + length;
        for _ in 0..4 * length {
            if b.length() < end {
                b.weighted(self.idioms)(b, &self.bases);
            }
        }
    }

    fn branch_if(&mut self, b: &mut Builder, block: u32) {
        (self.branch_if)(b, block);
    }

    fn jump(&mut self, b: &mut Builder, block: u32) {
        b.push(Instruction::new(self.jump, [Operand::Block(block)]));
    }
}

pub(crate) fn used(register: Register) -> Operand {
    register.used().into()
}

impl Builder<'_> {
    /// Appends one of `opcodes` that the subtarget has, with random operands but for the `given` ones. Returns its first
    /// result, which is `$noreg` if it has none.
    pub(crate) fn one_of(&mut self, opcodes: &str, given: &[(&str, Operand)]) -> Option<Register> {
        let rows: Vec<_> = opcodes.split_whitespace().filter_map(|opcode| self.target.row(opcode)).collect();
        let row = self.try_pick(&rows)?;
        self.push_instance(row, |_, field| given.iter().find(|it| it.0 == field.name).map(|it| it.1)).then_some(())?;
        let result = self.latest()?.defs().find(|def| !def.is(RegisterFlag::Implicit));
        Some(result.map_or(Register::None, |def| def.register))
    }

    /// Appends an instruction that is given as MIR.
    pub(crate) fn line(&mut self, text: &str) {
        self.push(Instruction::parse(text).expect("the generator's own text is MIR"));
    }

    pub(crate) fn latest(&mut self) -> Option<&mut Instruction> {
        self.block().instructions.last_mut()
    }

    /// Gives the latest instruction the memory operand of an access that far from a base.
    pub(crate) fn describe_access(&mut self, bytes: u32, offset: i64) -> Option<()> {
        let row = self.target.row(self.latest()?.opcode)?;
        let percent = if self.has_volatile_access() { 20 } else { 2 };
        let is_volatile = self.chance(percent);
        let alignment = 1 << (ALIGNMENT | offset).trailing_zeros();
        let mut operand = MemoryOperand { size: Some(bytes.into()), alignment, ..MemoryOperand::default() };
        operand.flags.set(MemoryFlag::Load, row.is(Trait::Loads));
        operand.flags.set(MemoryFlag::Store, row.is(Trait::Stores));
        operand.flags.set(MemoryFlag::Volatile, is_volatile);
        self.latest()?.memory.push(operand);
        Some(())
    }

    /// The available virtual registers that nothing reads.
    pub(crate) fn unread(&self) -> Vec<Register> {
        let read: Vec<Register> =
            self.function.instructions().flat_map(Instruction::uses).map(|it| it.register).collect();
        self.available.iter().copied().filter(|register| !read.contains(register)).collect()
    }

    /// Ends the function with `exit`, which takes most of the `results`.
    pub(crate) fn return_some(&mut self, exit: &str, results: &[String]) {
        let taken: String = results.iter().filter(|_| self.chance(70)).map(|it| format!(", implicit ${it}")).collect();
        self.line(&if exit.contains(' ') {
            format!("{exit}{taken}")
        } else {
            exit.to_owned() + taken.trim_start_matches(',')
        });
    }

    /// As the allocator marks the operands that it has assigned, which are none of the `fixed` ones.
    pub(crate) fn mark_assigned(&mut self, fixed: &[&str]) {
        let is_assigned =
            |register: Register| register.as_physical().is_some_and(|name| !fixed.contains(&name.as_str()));
        for operand in self.function.instructions_mut().flat_map(Instruction::registers_mut) {
            operand
                .flags
                .set(RegisterFlag::Renamable, !operand.is(RegisterFlag::Implicit) && is_assigned(operand.register));
        }
    }
}
