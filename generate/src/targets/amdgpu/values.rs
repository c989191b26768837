//! The registers of a function under construction, virtual or physical.

use passproof_mir::{Instruction, Operand, Register, RegisterFlag};
use passproof_semantics::targets::amdgpu::{Bank, lanes, subregister_name};
use passproof_semantics::{Field, Row};

use crate::Builder;

#[derive(Default)]
pub(super) struct Values {
    /// Whether registers are physical.
    pub is_allocated: bool,
    /// Defined while fewer lanes were active than now, so not to be read.
    pub stale: Vec<Register>,
    /// How many scalar and vector registers carry inputs so far.
    inputs: [u32; 2],
}

/// The row that the newest LLVM uses, if the subtarget has the instruction.
pub(super) fn row(b: &Builder, opcode: &str) -> Option<&'static Row> {
    b.target.table.layouts(opcode.into()).first().filter(|row| row.exists_on(b.target))
}

pub(super) fn push(b: &mut Builder, opcode: &str, operands: impl IntoIterator<Item = Operand>) {
    row(b, opcode).into_iter().zip([operands]).for_each(|(row, operands)| b.push(row.instruction(operands)));
}

pub(super) fn physical(name: &str) -> Operand {
    Register::physical(name).used().into()
}

/// The operand that reads what `def` writes, or writes what a use reads.
pub(super) fn flipped(operand: Operand) -> Operand {
    let Operand::Register(mut register) = operand else { return operand };
    register.flags.set(RegisterFlag::Def, !register.is_def());
    register.flags.set(RegisterFlag::EarlyClobber, false);
    register.into()
}

/// The size of a mask, in dwords.
pub(super) fn mask_size(b: &Builder) -> u32 {
    lanes(b.target) / 32
}

/// `exec` or `vcc`, as wide as the wave.
pub(super) fn mask_register(b: &Builder, name: &str) -> Operand {
    physical(&if mask_size(b) == 2 { name.to_owned() } else { format!("{name}_lo") })
}

/// How many dwords a register field takes.
pub(super) fn size_of(b: &Builder, field: &Field) -> u32 {
    use passproof_semantics::FieldKind::{Def, Source, Use};
    match field.kind {
        Def(class) | Use(class) | Source(class) if class.bits > 0 => class.bits / 32,
        _ => mask_size(b),
    }
}

pub(super) fn bank_of(b: &Builder, operand: Operand) -> Option<Bank> {
    match operand.register()?.register {
        Register::Physical(name) => Some(Bank::of(&name)),
        register => b.class_of(register).map(|class| Bank::of(&class)),
    }
}

fn tuple(bank: Bank, first: u32, dwords: u32) -> String {
    let file = if bank == Bank::Scalar { "sgpr" } else { "vgpr" };
    (first..first + dwords).map(|number| format!("{file}{number}")).collect::<Vec<_>>().join("_")
}

fn dwords_of(b: &Builder, class: &str) -> u32 {
    b.target.architecture.class(b.target, class).map_or(0, |class| class.bits / 32)
}

impl Values {
    /// How many registers of each bank a function uses after allocation: few, so that they collide.
    pub const ALLOCATED: u32 = 8;

    pub fn allocated() -> Self {
        Self { is_allocated: true, ..Self::default() }
    }

    /// A value that comes from outside, and is unrelated to every other.
    pub fn input(&mut self, b: &mut Builder, bank: Bank, dwords: u32) -> Operand {
        let used = &mut self.inputs[usize::from(bank.is_per_lane())];
        let mut first = used.next_multiple_of(dwords.next_power_of_two().min(4));
        // `sgpr32` is the stack pointer.
        if bank == Bank::Scalar && (first..first + dwords).contains(&32) {
            first = 36;
        }
        *used = first + dwords;
        b.copy_in(&bank.class(dwords, b.target), &tuple(bank, first, dwords)).used().into()
    }

    /// In SSA form, a register that the allocator hands out is not live into a later block.
    pub fn can_read(&self, b: &mut Builder, instruction: &Instruction) -> bool {
        let is_allocatable = |register: &Register| matches!(register, Register::Physical(name) if name.contains("gpr") || name.starts_with("vcc"));
        let block = b.block();
        let is_defined =
            |register| block.instructions.iter().flat_map(Instruction::defs).any(|def| def.register == register);
        self.is_allocated
            || block.number == 0
            || instruction.uses().map(|used| used.register).filter(is_allocatable).all(is_defined)
    }

    pub fn result(&self, b: &mut Builder, bank: Bank, dwords: u32) -> Operand {
        if self.is_allocated {
            return flipped(self.source(b, bank, dwords));
        }
        b.new_register(bank.class(dwords, b.target).as_str()).defined().into()
    }

    /// A register that holds a value: an earlier result, part of one, or several joined.
    pub fn source(&self, b: &mut Builder, bank: Bank, dwords: u32) -> Operand {
        let step = dwords.next_power_of_two().min(4);
        if self.is_allocated {
            let first = step * b.below((Self::ALLOCATED / step) as usize) as u32;
            let is_vcc = bank == Bank::Scalar && dwords == mask_size(b) && b.chance(30);
            return if is_vcc { mask_register(b, "vcc") } else { physical(&tuple(bank, first, dwords)) };
        }
        let size = |register: &Register| {
            let class =
                b.class_of(*register).filter(|class| Bank::of(class) == bank && !self.stale.contains(register))?;
            Some((*register, dwords_of(b, &class))).filter(|&(_, size)| size >= dwords)
        };
        let candidates: Vec<(Register, u32)> = b.available.iter().filter_map(size).collect();
        let skipped = if b.chance(60) { candidates.len().saturating_sub(3) } else { 0 };
        match b.try_pick(&candidates[skipped..]) {
            Some((register, size)) if size == dwords => register.used().into(),
            Some((register, size)) => {
                let first = step * b.below(((size - dwords) / step + 1) as usize) as u32;
                register.used().part(&subregister_name(first, dwords)).into()
            }
            None if bank == Bank::Accumulator => {
                let source = self.source(b, Bank::Vector, dwords);
                self.copy(b, bank, dwords, source)
            }
            None => {
                let parts: Vec<Operand> = (0..dwords).map(|_| self.source(b, bank, 1)).collect();
                self.join(b, bank, &parts)
            }
        }
    }

    pub fn copy(&self, b: &mut Builder, bank: Bank, dwords: u32, source: Operand) -> Operand {
        let result = flipped(self.result(b, bank, dwords));
        self.copy_to(b, result, source);
        result
    }

    /// By the time of allocation, LLVM has made every vector copy read `exec`.
    pub fn copy_to(&self, b: &mut Builder, result: Operand, source: Operand) {
        let reads_exec = self.is_allocated && bank_of(b, result).is_some_and(Bank::is_per_lane);
        let exec = reads_exec.then(|| Register::physical("exec").used().implicit().into());
        b.push(Instruction::new("COPY", [flipped(result), source].into_iter().chain(exec)));
    }

    /// A virtual register made of these dwords.
    pub fn join(&self, b: &mut Builder, bank: Bank, parts: &[Operand]) -> Operand {
        let result = self.result(b, bank, parts.len() as u32);
        let index = |position: u32| Operand::SubregisterIndex(subregister_name(position, 1).as_str().into());
        let pairs = parts.iter().zip(0..).flat_map(|(&part, position)| [part, index(position)]);
        b.push(Instruction::new("REG_SEQUENCE", [result].into_iter().chain(pairs)));
        flipped(result)
    }

    /// Appends an instruction whose first operand is a new result, and returns that for reading.
    pub fn compute(&self, b: &mut Builder, opcode: &str, (bank, dwords): (Bank, u32), sources: &[Operand]) -> Operand {
        let result = self.result(b, bank, dwords);
        push(b, opcode, [result].into_iter().chain(sources.iter().copied()));
        flipped(result)
    }

    /// The number itself if every encoding can hold it, and otherwise a scalar register.
    pub fn constant(&self, b: &mut Builder, value: i64) -> Operand {
        if (-16..=64).contains(&value) && b.chance(80) {
            return value.into();
        }
        self.compute(b, "S_MOV_B32", (Bank::Scalar, 1), &[value.into()])
    }
}
