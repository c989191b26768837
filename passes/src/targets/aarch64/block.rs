//! A block's instructions with what each reads and writes, and the edits that keep its liveness flags true.

use std::ops::Range;

use passproof_mir::{Flag, Function, Instruction, Operand, Register, RegisterFlag, RegisterOperand, VirtualRegisters};
use passproof_semantics::targets::aarch64::registers::View;
use passproof_semantics::targets::aarch64::{Addressing, Transfer};
use passproof_semantics::{Op, PlaceSet, Storage, Term};

use super::faults::{IGNORE_ALIASING, IGNORE_REGISTERS, MERGE_VOLATILE};
use crate::{Context, Extent, Footprint};

/// How many instructions a search looks at.
const REACH: usize = 32;

/// Unwind information describes the code exactly where it stands.
const FIXED_MARKERS: [&str; 4] = ["CFI_", "SEH_", "EH_LABEL", "BUNDLE"];

/// A load or store at a constant offset from a register.
#[derive(Clone, Copy)]
pub(super) struct Access {
    pub transfer: Transfer,
    pub base: RegisterOperand,
    /// In bytes.
    pub offset: Term,
    /// The first data register.
    pub data: RegisterOperand,
}

pub(super) struct Entry {
    pub instruction: Instruction,
    pub footprint: Footprint,
    pub transfer: Option<Transfer>,
    pub access: Option<Access>,
}

impl Entry {
    fn new(instruction: Instruction, context: &Context) -> Self {
        let is_fixed = instruction.flags.has(Flag::InsideBundle)
            || instruction.opcode == "BUNDLE"
            || FIXED_MARKERS.iter().any(|marker| instruction.opcode.starts_with(marker));
        let op =
            if is_fixed { None } else { Op::decode(&instruction, &VirtualRegisters::default(), context.target).ok() };
        let mut footprint = op.as_ref().map_or(Footprint { is_barrier: true, ..Footprint::default() }, Footprint::of);
        let (transfer, access) = (op.as_ref().and_then(Op::fact).copied(), op.as_ref().and_then(access));
        footprint.memory.extent = op.as_ref().and_then(extent);
        Self { instruction, footprint, transfer, access }
    }

    pub fn implicit_operands(&self) -> impl Iterator<Item = Operand> {
        self.instruction.operands.iter().copied().filter(Operand::is_implicit)
    }

    pub fn touches(&self, storage: &Storage) -> bool {
        self.footprint.reads(storage) || self.footprint.writes(storage)
    }
}

fn access(op: &Op) -> Option<Access> {
    let transfer: Transfer = *op.fact()?;
    let [base, data] = ["Rn", "Rt"].map(|field| op.operand(field)?.register().copied());
    Some(Access { transfer, base: base?, offset: op.number("imm")? * transfer.unit(), data: data? })
}

pub(crate) fn extent(op: &Op) -> Option<Extent> {
    // The offset of a post-indexed access only moves its base.
    op.fact::<Transfer>().filter(|transfer| transfer.addressing != Addressing::PostIndex)?;
    let Access { transfer, offset, .. } = access(op)?;
    Some(Extent { base: op.storage("Rn")?.clone(), offset, bytes: transfer.bytes().into() })
}

pub(super) struct Block<'a> {
    pub entries: Vec<Entry>,
    pub context: &'a Context<'a>,
    /// Registers that hold nothing anywhere in the block.
    pub spare: Vec<(View, u32)>,
}

impl<'a> Block<'a> {
    pub fn new(instructions: Vec<Instruction>, spare: Vec<(View, u32)>, context: &'a Context<'a>) -> Self {
        Self {
            entries: instructions.into_iter().map(|instruction| Entry::new(instruction, context)).collect(),
            context,
            spare,
        }
    }

    pub fn storage(&self, register: Register) -> Storage {
        storage(register, self.context)
    }

    pub fn overlap(&self, first: Register, second: Register) -> bool {
        first == second || self.storage(first).overlaps(&self.storage(second))
    }

    /// The positions after `position`, up to the next barrier.
    pub fn following(&self, position: usize) -> Vec<usize> {
        self.until_barrier(position + 1..self.entries.len())
    }

    /// The positions before `position`, nearest first, back to the last barrier.
    pub fn preceding(&self, position: usize) -> Vec<usize> {
        self.until_barrier((0..position).rev())
    }

    fn until_barrier(&self, positions: impl Iterator<Item = usize>) -> Vec<usize> {
        positions.take(REACH).take_while(|&position| !self.entries[position].footprint.is_barrier).collect()
    }

    /// An access of one register that may be merged or removed.
    pub fn plain_access(&self, position: usize) -> Option<Access> {
        let entry = &self.entries[position];
        let is_plain = !entry.footprint.memory.is_ordered || self.context.planted(MERGE_VOLATILE);
        entry.access.filter(|access| is_plain && !access.transfer.is_pair)
    }

    /// One of those that leaves its base alone.
    pub fn offset_access(&self, position: usize) -> Option<Access> {
        self.plain_access(position)
            .filter(|access| matches!(access.transfer.addressing, Addressing::Scaled | Addressing::Unscaled))
    }

    /// Whether the access at `position` may change places with each instruction of `range`.
    pub fn can_pass(&self, position: usize, range: Range<usize>) -> bool {
        let (moved, context) = (&self.entries[position].footprint, self.context);
        self.entries[range].iter().all(|Entry { footprint: other, .. }| {
            (!moved.conflicts_in_registers(other) || context.planted(IGNORE_REGISTERS))
                && (!moved.conflicts_in_memory(other, context) || context.planted(IGNORE_ALIASING))
        })
    }

    pub fn is_written(&self, register: Register, range: Range<usize>) -> bool {
        let storage = self.storage(register);
        self.entries[range].iter().any(|entry| entry.footprint.writes(&storage))
    }

    pub fn replace(&mut self, position: usize, instruction: Instruction) {
        self.entries[position] = Entry::new(instruction, self.context);
    }

    /// Puts `merged` in the place of the instruction at `kept`, and removes the one at `removed`.
    pub fn merge(&mut self, kept: usize, removed: usize, mut merged: Instruction) {
        let sources = [&self.entries[kept], &self.entries[removed]];
        merged.operands.extend(sources.iter().flat_map(|source| source.implicit_operands()));
        merged.memory = sources.iter().flat_map(|source| source.instruction.memory.clone()).collect();
        for flag in [Flag::FrameSetup, Flag::FrameDestroy] {
            merged.flags.set(flag, sources.iter().any(|source| source.instruction.flags.has(flag)));
        }
        self.replace(kept, merged);
        self.extend_lives(kept, kept.min(removed)..kept.max(removed) + 1);
        self.entries.remove(removed);
    }

    /// Drops the `killed` and `dead` flags, within `range`, of the registers that the instruction at `reader` reads.
    pub fn extend_lives(&mut self, reader: usize, range: Range<usize>) {
        let (footprint, context) = (self.entries[reader].footprint.clone(), self.context);
        for operand in self.entries[range].iter_mut().flat_map(|entry| &mut entry.instruction.operands) {
            if let Operand::Register(operand) = operand
                && footprint.reads(&storage(operand.register, context))
            {
                operand.flags.set(RegisterFlag::Killed, false);
                operand.flags.set(RegisterFlag::Dead, false);
            }
        }
    }
}

fn storage(register: Register, context: &Context) -> Storage {
    let Register::Physical(name) = register else { return Storage::default() };
    context.target.register(name).unwrap_or_default()
}

/// The temporary registers of the standard calling convention that the function never names.
pub(super) fn spare_registers(function: &Function, context: &Context) -> Vec<(View, u32)> {
    let named = function.instructions().flat_map(Instruction::registers).map(|operand| operand.register);
    let live_ins = function.blocks.iter().flat_map(|block| &block.live_ins).map(|(name, _)| Register::Physical(*name));
    let mut taken: PlaceSet = context.target.architecture.abi(context.target, function).fixed().collect();
    named.chain(live_ins).for_each(|register| taken.insert(&storage(register, context)));
    let candidates = (9..16).map(|number| (View::X, number)).chain((16..32).map(|number| (View::Q, number)));
    candidates.filter(|&(view, number)| !taken.overlaps(&storage(view.register(number), context))).collect()
}
