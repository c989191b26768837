//! Accesses to neighbouring words become one list or one pair.

use passproof_mir::{Instruction, Operand, Register};
use passproof_semantics::Term;
use passproof_semantics::targets::arm::{Data, InstructionSet, Shape, Transfer, register_number};

use super::access::{Access, Step};
use super::block::{Block, REACH};
use super::faults::{
    ALLOW_GAP, FIRST_OFFSET, IGNORE_ALIGNMENT, KEEP_WRITEBACK, LIVE_FLAGS, LIVE_SCRATCH, PROGRAM_ORDER_PAIR,
    UNSORTED_LIST,
};
use super::rules::{self, number};

/// Accesses that can meet in one place.
struct Group {
    /// Their positions, from the lowest address up.
    members: Vec<usize>,
    /// The position of the first or of the last.
    meeting: usize,
    /// All of them as one.
    access: Access,
}

/// Whether the second register may follow the first.
type Succession = fn(&Block, Data, Register, Register) -> bool;

/// What the address is known to be a multiple of.
fn alignment(block: &Block, position: usize, access: &Access) -> u64 {
    let promised = match &block.entries[position].instruction.memory[..] {
        _ if block.context.planted(IGNORE_ALIGNMENT) => 8,
        [only] if only.size == Some(access.bytes() as u64) => only.alignment,
        _ => 1,
    };
    promised.max(access.transfer.alignment(block.context.target).into())
}

fn mergeable<'b>(block: &'b Block, position: usize) -> Option<&'b Access> {
    let entry = &block.entries[position];
    entry.access.as_ref().filter(|access| {
        let is_special = ["sp", "pc"].map(Register::physical).contains(&access.registers[0].register);
        let is_whole_word =
            access.transfer.shape == Shape::One && matches!(access.transfer.data, Data::WORD | Data::Float(4 | 8));
        is_whole_word && !is_special && !entry.footprint.memory.is_ordered && alignment(block, position, access) >= 4
    })
}

/// The later accesses of the same kind from the same value of the same base.
fn partners<'b>(block: &'b Block, position: usize, first: &Access) -> Vec<(usize, &'b Access)> {
    let (base, flags) = (block.storage(first.base.register), block.storage(Register::physical("cpsr")));
    let is_steady = |&later: &usize| {
        let passed = &block.entries[later - 1].footprint;
        !passed.is_barrier
            && !passed.writes(&base)
            && (block.entries[position].condition.is_none() || !passed.writes(&flags))
    };
    let is_alike = |&(later, other): &(usize, &Access)| {
        let kind = |it: &Access| (it.transfer.loads, it.transfer.data, it.base);
        kind(first) == kind(other) && block.share_condition(position, later)
    };
    let steady = (position + 1..block.entries.len()).take(REACH).take_while(is_steady);
    steady.filter_map(|later| Some((later, mergeable(block, later)?))).filter(is_alike).collect()
}

/// The first member's position if all can move up to it, or else the last one's.
fn meeting(block: &Block, members: &[usize]) -> Option<usize> {
    let ends = [members.iter().min(), members.iter().max()];
    ends.into_iter().flatten().copied().find(|&end| {
        members.iter().all(|&member| {
            let mut passed = (member.min(end)..member.max(end)).filter(|other| !members.contains(other));
            passed.all(|other| block.can_swap(member, other))
        })
    })
}

/// Grows a group from the access at `position`, upwards and then downwards, to at most `limit` members.
fn grow(block: &Block, position: usize, limit: usize, follows: Succession) -> Option<Group> {
    let first = mergeable(block, position)?;
    let partners = partners(block, position, first);
    let mut group = Group { members: vec![position], meeting: position, access: first.clone() };
    let (data, size) = (first.transfer.data, first.bytes());
    let touch = |low: Term, bytes: i64, high: Term| {
        let is_at = |gap: i64| block.context.holds(rules::are_neighbours(low, number(bytes + gap), high));
        is_at(0) || (block.context.planted(ALLOW_GAP) && is_at(4))
    };
    while group.members.len() < limit {
        let (whole, ends) = (&group.access, &group.access.registers);
        let next = partners.iter().filter(|(later, _)| !group.members.contains(later)).find_map(|&(later, other)| {
            let register = other.registers[0].register;
            let index = if touch(whole.offset, whole.bytes(), other.offset) {
                follows(block, data, ends[ends.len() - 1].register, register).then_some(ends.len())?
            } else {
                (touch(other.offset, size, whole.offset) && follows(block, data, register, ends[0].register))
                    .then_some(0)?
            };
            Some((index, later, other, meeting(block, &[&group.members[..], &[later]].concat())?))
        });
        let Some((index, later, other, meeting)) = next else { break };
        group.members.insert(index, later);
        group.access.registers.insert(index, other.registers[0]);
        group.access.offset = if index == 0 { other.offset } else { group.access.offset };
        group.meeting = meeting;
    }
    (group.members.len() > 1).then_some(group)
}

fn follows_in_list(block: &Block, data: Data, low: Register, high: Register) -> bool {
    let Some((low, high)) = register_number(low).zip(register_number(high)) else { return false };
    if data == Data::WORD {
        low < high || (low != high && block.context.planted(UNSORTED_LIST))
    } else {
        low + 1 == high
    }
}

fn follows_in_pair(block: &Block, data: Data, low: Register, high: Register) -> bool {
    let is_arm = InstructionSet::of(block.context.target) == InstructionSet::Arm;
    let numbers = if is_arm { register_number(low).zip(register_number(high)) } else { None };
    data == Data::WORD && numbers.is_none_or(|(low, high)| low % 2 == 0 && low + 1 == high)
}

fn first_legal(block: &Block, mut candidates: impl Iterator<Item = Instruction>) -> Option<Instruction> {
    candidates.find(|instruction| block.is_legal(instruction))
}

/// The list for `access`. Thumb-1's mostly moves the base, which it may do where `may_move`.
fn list(block: &Block, access: &Access, may_move: bool) -> Option<Instruction> {
    let (context, is_list) = (block.context, |shape| matches!(shape, Shape::List(_)));
    let moving = access.instructions(context, is_list, access.goal(access.bytes()), Some(access.base.register));
    first_legal(block, access.instructions(context, is_list, access.goal(0), None).chain(moving.filter(|_| may_move)))
}

impl Group {
    fn is_dead_after(&self, block: &Block, register: Register) -> bool {
        block.is_dead(register, self.meeting, &self.members)
    }

    fn step(&self, block: &Block, result: Register, bytes: Term) -> Option<Instruction> {
        let sets_flags = InstructionSet::of(block.context.target) == InstructionSet::Thumb1;
        let keeps_flags =
            !sets_flags || self.is_dead_after(block, Register::physical("cpsr")) || block.context.planted(LIVE_FLAGS);
        let step = Step { result, source: self.access.base, bytes, sets_flags };
        let mut instruction =
            first_legal(block, step.instructions(block.context, &self.access.predicate).filter(|_| keeps_flags))?;
        instruction
            .operands
            .extend(block.entries[self.meeting].condition.map(|_| Operand::from(result.used().implicit())));
        Some(instruction)
    }

    /// Straight from the base.
    fn direct(&self, block: &Block) -> Option<Vec<Instruction>> {
        let base = self.access.base.register;
        let is_spent = self.is_dead_after(block, base) || block.context.planted(KEEP_WRITEBACK);
        list(block, &self.access, is_spent).map(|list| vec![list]).or_else(|| {
            let back = self.step(block, base, number(-self.access.bytes()))?;
            if self.members.len() <= 2 {
                return None;
            }
            Some(vec![list(block, &self.access, true)?, back])
        })
    }

    /// From a new base, in a register that the list loads anyway or that holds nothing.
    fn rebased(&self, block: &Block) -> Option<Vec<Instruction>> {
        let Access { transfer, registers, offset, base, .. } = &self.access;
        let listed = || registers.iter().map(|it| it.register);
        let loaded: Vec<Register> =
            if transfer.loads && transfer.data == Data::WORD { listed().collect() } else { Vec::new() };
        let temporaries = ["r0", "r1", "r2", "r3", "r12"].map(Register::physical);
        let spare = [base.register].into_iter().chain(temporaries).filter(|&register| {
            // A conditional write needs an old value to keep.
            let has_value = block.entries[self.meeting].condition.is_none() || register == base.register;
            let is_free = self.is_dead_after(block, register) || block.context.planted(LIVE_SCRATCH);
            has_value && is_free && !listed().any(|it| it == register)
        });
        if self.members.len() <= 2 {
            return None;
        }
        loaded.into_iter().chain(spare).find_map(|register| {
            let access = Access { base: register.used(), offset: number(0), ..self.access.clone() };
            Some(vec![self.step(block, register, *offset)?, list(block, &access, true)?])
        })
    }
}

pub(super) fn gather_list(block: &mut Block, position: usize) -> Option<()> {
    let limit = 128 / block.entries[position].access.as_ref()?.transfer.data.bytes();
    let group = grow(block, position, limit as usize, follows_in_list)?;
    let new = group.direct(block).or_else(|| group.rebased(block))?;
    block.replace(&group.members, group.meeting, new);
    Some(())
}

pub(super) fn gather_pair(block: &mut Block, position: usize) -> Option<()> {
    let Group { members, meeting, mut access } = grow(block, position, 2, follows_in_pair)?;
    if block.context.planted(PROGRAM_ORDER_PAIR) && members[0] > members[1] {
        access.registers.reverse();
    }
    if block.context.planted(FIRST_OFFSET) {
        access.offset = mergeable(block, position)?.offset;
    }
    let needed = Transfer { shape: Shape::Pair, ..access.transfer }.alignment(block.context.target);
    let is_aligned = alignment(block, members[0], mergeable(block, members[0])?) >= needed.into();
    let candidates = access.instructions(block.context, |shape| shape == Shape::Pair, access.goal(0), None);
    let pair = first_legal(block, candidates.filter(|_| is_aligned))?;
    block.replace(&members, meeting, vec![pair]);
    Some(())
}

/// The register allocator may give an ARM pair registers that its encoding cannot hold.
pub(super) fn split_pair(block: &mut Block, position: usize) -> Option<()> {
    let pair = block.entries[position].access.as_ref().filter(|access| access.transfer.shape == Shape::Pair)?;
    if follows_in_pair(block, Data::WORD, pair.registers[0].register, pair.registers[1].register) {
        return None;
    }
    let mut new = list(block, pair, false);
    if new.is_some() && !follows_in_list(block, Data::WORD, pair.registers[0].register, pair.registers[1].register) {
        new = None;
    }
    let half = |index: usize| {
        let word =
            Access { offset: pair.offset + 4 * index as i64, registers: vec![pair.registers[index]], ..pair.clone() };
        first_legal(block, word.instructions(block.context, |shape| shape == Shape::One, word.goal(0), None))
    };
    let loses_base = pair.transfer.loads && pair.registers[0].register == pair.base.register;
    let halves = if loses_base { [1, 0] } else { [0, 1] };
    let new = new.map(|list| vec![list]).or_else(|| halves.into_iter().map(half).collect())?;
    block.replace(&[position], position, new);
    Some(())
}
