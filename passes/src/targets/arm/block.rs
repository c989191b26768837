//! A block that is being rewritten: what each instruction reads and writes, and what is live where.

use passproof_mir::{Flag, Function, Instruction, Operand, Register, RegisterFlag, RegisterOperand, VirtualRegisters};
use passproof_semantics::{FieldKind, Liveness, Op, PlaceSet, Program, ProgramBlock, Storage, Trait, is_legal};

use super::access::{Access, Step, condition};
use super::faults::{IGNORE_ALIASING, IGNORE_CONDITION, IGNORE_REGISTERS, WRITEBACK_OVERLAP};
use crate::{Context, Extent, Footprint};

/// How many instructions a search looks at.
pub(super) const REACH: usize = 48;

/// Tries one kind of rewrite on the instruction at a position.
pub(super) type Rewrite = fn(&mut Block, usize) -> Option<()>;

pub(super) struct Entry {
    pub instruction: Instruction,
    pub footprint: Footprint,
    pub condition: Option<i64>,
    pub access: Option<Access>,
    pub step: Option<Step>,
}

pub(super) struct Block<'a> {
    pub entries: Vec<Entry>,
    pub context: &'a Context<'a>,
    classes: &'a mut VirtualRegisters,
    /// `None` in a fragment, where anything may be read later.
    live_out: Option<PlaceSet>,
    is_changed: bool,
}

/// The `repairs` come first. Each looks at one instruction, so they are made in every block.
pub(super) fn rewrite_blocks(function: &mut Function, context: &Context, repairs: &[Rewrite], rewrites: &[Rewrite]) {
    let Ok(program) = Program::decode(function, context.target) else { return };
    let liveness = Liveness::of(&program);
    let live_out = |(position, block): (usize, &ProgramBlock)| {
        let ops = &program.ops[block.sites.clone()];
        let is_fragment = block.successors.is_empty() && !ops.last().is_some_and(|op| op.is(Trait::Return));
        let mut live = liveness.out_of(&program, position);
        program
            .abi
            .callee_saved
            .iter()
            .chain(&program.abi.scratch)
            .chain(program.abi.fixed())
            .for_each(|storage| live.insert(storage));
        (!is_fragment).then_some(live)
    };
    let live_outs: Vec<Option<PlaceSet>> = program.blocks.iter().enumerate().map(live_out).collect();
    for (source, live_out) in function.blocks.iter_mut().zip(live_outs) {
        // An IT instruction counts the ones that follow it.
        let is_fixed = source.instructions.iter().any(|it| it.opcode == "t2IT" || it.flags.has(Flag::InsideBundle));
        let rewrites = if is_fixed { &[] } else { rewrites };
        let mut block =
            Block { entries: Vec::new(), context, classes: &mut function.classes, live_out, is_changed: false };
        block.entries = source.instructions.drain(..).map(|instruction| block.entry(instruction)).collect();
        for rewrite in repairs.iter().chain(rewrites) {
            let mut position = 0;
            while position < block.entries.len() {
                position += usize::from(rewrite(&mut block, position).is_none());
            }
        }
        source.instructions = block.finish();
    }
}

pub(crate) fn extent(op: &Op) -> Option<Extent> {
    extent_of(op, &Access::of(op)?)
}

fn extent_of(op: &Op, access: &Access) -> Option<Extent> {
    Some(Extent { base: op.storage("Rn")?.clone(), offset: access.offset, bytes: access.bytes() })
}

impl Block<'_> {
    fn entry(&self, instruction: Instruction) -> Entry {
        // Unwind information describes the code exactly where it stands.
        let is_marker = ["CFI_", "SEH_", "EH_LABEL"].iter().any(|marker| instruction.opcode.starts_with(marker));
        let op = if is_marker { None } else { self.decode(&instruction) };
        let mut footprint = op.as_ref().map_or(Footprint { is_barrier: true, ..Footprint::default() }, Footprint::of);
        let loose = op.as_ref().filter(|_| !instruction.flags.has(Flag::InsideBundle));
        let (access, step) = (loose.and_then(Access::of), loose.and_then(Step::of));
        footprint.memory.extent = op.as_ref().zip(access.as_ref()).and_then(|(op, access)| extent_of(op, access));
        let condition = op.and_then(|op| condition(&op));
        Entry { instruction, footprint, condition, access, step }
    }

    pub fn decode<'i>(&self, instruction: &'i Instruction) -> Option<Op<'i>> {
        Op::decode(instruction, self.classes, self.context.target).ok()
    }

    /// Lives have grown and shrunk, and leaving a flag out is always valid.
    fn finish(self) -> Vec<Instruction> {
        let mut instructions: Vec<Instruction> = self.entries.into_iter().map(|entry| entry.instruction).collect();
        if !self.is_changed {
            return instructions;
        }
        for operand in instructions.iter_mut().flat_map(|it| &mut it.operands) {
            if let Operand::Register(operand) = operand {
                operand.flags.set(RegisterFlag::Killed, false);
                operand.flags.set(RegisterFlag::Dead, false);
            }
        }
        instructions
    }

    pub fn storage(&self, register: Register) -> Storage {
        self.context.target.storage(register, self.classes).unwrap_or_default()
    }

    pub fn is_legal(&self, instruction: &Instruction) -> bool {
        let Some((op, row)) = self.decode(instruction).and_then(|op| op.row.map(|row| (op, row))) else { return false };
        let has_low_registers =
            row.fields.iter().enumerate().all(|(position, field)| match (field.kind, op.register(position)) {
                (FieldKind::Def(class) | FieldKind::Use(class), Some(Register::Virtual(id)))
                    if class.name == "tgpr" =>
                {
                    self.classes.get(&id).is_some_and(|name| *name == "tgpr")
                }
                _ => true,
            });
        has_low_registers
            && (is_legal(&op, self.context.target) || (op.has("wb") && self.context.planted(WRITEBACK_OVERLAP)))
    }

    pub fn share_condition(&self, first: usize, second: usize) -> bool {
        self.entries[first].condition == self.entries[second].condition || self.context.planted(IGNORE_CONDITION)
    }

    pub fn can_swap(&self, first: usize, second: usize) -> bool {
        let (one, other) = (&self.entries[first].footprint, &self.entries[second].footprint);
        !other.is_barrier
            && (!one.conflicts_in_registers(other) || self.context.planted(IGNORE_REGISTERS))
            && (!one.conflicts_in_memory(other, self.context) || self.context.planted(IGNORE_ALIASING))
    }

    /// Whether nothing from `position` on, leaving out the instructions at `ignored`, reads what the register holds.
    pub fn is_dead(&self, register: Register, position: usize, ignored: &[usize]) -> bool {
        let storage = self.storage(register);
        let rest = self.entries.iter().enumerate().skip(position).take(REACH);
        for (_, entry) in rest.filter(|(position, _)| !ignored.contains(position)) {
            if entry.footprint.reads(&storage) {
                return false;
            }
            if entry.condition.is_none() && overwrites(entry, register, &storage) {
                return true;
            }
        }
        position + REACH >= self.entries.len() && self.live_out.as_ref().is_some_and(|live| !live.overlaps(&storage))
    }

    /// Puts `new` where the instruction at `kept` is, and removes the other `members`. The memory access among the
    /// new instructions inherits what the members say of memory and of other registers.
    pub fn replace(&mut self, members: &[usize], kept: usize, mut new: Vec<Instruction>) {
        let old = || members.iter().map(|&position| &self.entries[position]);
        let accesses = || old().filter(|entry| entry.step.is_none()).map(|entry| &entry.instruction);
        for instruction in &mut new {
            let is_access = self.decode(instruction).is_some_and(|op| op.is(Trait::Loads) || op.is(Trait::Stores));
            if is_access {
                instruction.memory = accesses().flat_map(|it| it.memory.clone()).collect();
            }
            let is_conditional = self.entries[kept].condition.is_some();
            let inherited =
                accesses().flat_map(|it| it.operands.iter().copied()).filter(|it| is_access && it.is_implicit());
            let is_written = |register: Register| {
                let mut defs = accesses().flat_map(Instruction::defs);
                defs.any(|def| def.is(RegisterFlag::Implicit) && def.register == register)
            };
            // The values that a conditional instruction may leave in place stay live. Otherwise a register that the
            // members fill part by part may have had no value before them.
            let is_kept = |it: &RegisterOperand| {
                if is_conditional { !it.is_def() } else { it.is_def() || !is_written(it.register) }
            };
            let inherited: Vec<Operand> = inherited.filter(|it| it.register().is_some_and(is_kept)).collect();
            instruction.operands.extend(inherited);
            for flag in [Flag::FrameSetup, Flag::FrameDestroy] {
                instruction.flags.set(flag, old().any(|entry| entry.instruction.flags.has(flag)));
            }
        }
        new.iter().for_each(|instruction| self.narrow_classes(instruction));
        let mut new: Vec<Entry> = new.into_iter().map(|instruction| self.entry(instruction)).collect();
        let mut members = members.to_vec();
        members.sort_unstable();
        for &position in members.iter().rev() {
            self.entries
                .splice(position..=position, if position == kept { std::mem::take(&mut new) } else { Vec::new() });
        }
        self.is_changed = true;
    }

    /// Pairs and writeback take neither `sp` nor `pc`.
    fn narrow_classes(&mut self, instruction: &Instruction) {
        for operand in instruction.registers() {
            if let Register::Virtual(id) = operand.register
                && let Some(class) =
                    self.classes.get_mut(&id).filter(|class| ["gpr", "gprnopc"].contains(&class.as_str()))
            {
                *class = "rgpr".into();
            }
        }
    }
}

/// Many instructions that set the flags keep C or V, so only arithmetic counts as overwriting them.
fn overwrites(entry: &Entry, register: Register, storage: &Storage) -> bool {
    let is_arithmetic =
        || ["ADD", "SUB", "CMP", "CMN", "RSB"].iter().any(|stem| entry.instruction.opcode.contains(stem));
    entry.footprint.writes(storage)
        && (register != Register::physical("cpsr") || (is_arithmetic() && entry.instruction.opcode != "tADDframe"))
}
