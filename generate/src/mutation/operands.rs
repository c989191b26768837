//! Edits of one instruction's numbers, registers, flags and memory operands.

use passproof_mir::{
    Flag, Function, Instruction, MemoryFlag, Name, Operand, Ordering, Register, RegisterFlag, RegisterOperand,
};
use passproof_semantics::{FieldKind, Op, Program, Range, Site, Trait};

use super::{Parent, place};
use crate::Choices;

/// A field with fewer values chooses a mode, on which other operands may depend.
const FEWEST_VALUES: i64 = 31;

pub(super) fn change_number(parent: &Parent, function: &mut Function, choices: &mut Choices) -> Option<()> {
    let site: Site = parent.site(choices)?;
    let (code, position) = place(function, site)?;
    vary_number(&parent.program.ops[site], &mut code[position], choices)
}

pub(super) fn change_register(parent: &Parent, function: &mut Function, choices: &mut Choices) -> Option<()> {
    let site: Site = parent.site(choices)?;
    let (code, position) = place(function, site)?;
    vary_register(parent, site, &mut code[position], choices)
}

/// Gives a computation one of the numbers that rewrites treat apart.
pub(super) fn change_constant(parent: &Parent, function: &mut Function, choices: &mut Choices) -> Option<()> {
    let site: Site = parent.site(choices)?;
    let op: &Op = &parent.program.ops[site];
    if op.is(Trait::Loads) || op.is(Trait::Stores) || has_symbol(op.instruction) {
        return None;
    }
    let new: i64 = choices.telling_number();
    let fields = &op.row?.fields;
    let takes_it = |&position: &usize| match fields[position].kind {
        FieldKind::Immediate(range) => range.contains(new) && (range == Range::ANY || is_wide(range)),
        FieldKind::Source(class) => class.bits == 32 && op.immediate(position).is_some(),
        _ => false,
    };
    let operand: usize = choices.try_pick(&(0..fields.len()).filter(takes_it).collect::<Vec<_>>())?;
    let (code, position) = place(function, site)?;
    code[position].operands[operand] = new.into();
    Some(())
}

/// Exchanges two sources of a computation, where their fields take the same operands.
pub(super) fn swap_sources(parent: &Parent, function: &mut Function, choices: &mut Choices) -> Option<()> {
    let site: Site = parent.site(choices)?;
    let op: &Op = &parent.program.ops[site];
    let fields = &op.row.filter(|row| !row.is(Trait::Loads) && !row.is(Trait::Stores))?.fields;
    let class = |position: usize| match fields[position].kind {
        FieldKind::Use(class) | FieldKind::Source(class) if fields[position].tied_to.is_none() => {
            Some((class.name, class.bits))
        }
        _ => None,
    };
    let first: usize = choices.try_pick(&(0..fields.len()).filter(|&it| class(it).is_some()).collect::<Vec<_>>())?;
    let second: usize = (0..fields.len()).find(|&it| it != first && class(it) == class(first))?;
    let (code, position) = place(function, site)?;
    code[position].operands.swap(first, second);
    Some(())
}

fn is_wide(range: Range) -> bool {
    range != Range::ANY && range.max.saturating_sub(range.min) / range.step >= FEWEST_VALUES - 1
}

fn has_symbol(instruction: &Instruction) -> bool {
    instruction.operands.iter().any(|operand| matches!(operand, Operand::Symbol(_)))
}

pub(super) fn vary_number(op: &Op, instruction: &mut Instruction, choices: &mut Choices) -> Option<()> {
    // An offset into a stack object has to stay inside it.
    if has_symbol(instruction) {
        return None;
    }
    let numbers = op.row?.fields.iter().enumerate().filter_map(|(position, field)| match field.kind {
        FieldKind::Immediate(range) if is_wide(range) => Some((position, range, op.immediate(position)?)),
        _ => None,
    });
    let (position, range, old) = choices.try_pick(&numbers.collect::<Vec<_>>())?;
    // The number may be part of an address, here or later, whose alignment has been promised.
    let access: Option<u64> = instruction.memory.first().and_then(|memory| memory.size);
    let unit: i64 = (1 << (old | access.unwrap_or(8) as i64 | 16).trailing_zeros()).max(range.step);
    // What only sets the flags, or has few values, is no such part.
    let is_plain = access.is_none() && (range.max < 64 || op.defs().any(|(_, storage)| storage.is_flags()));
    let unit: i64 = if is_plain { range.step } else { unit };
    let near: i64 = choices.pick(&[1, 1, -1, -1, 2, -2, 3]);
    let units: i64 = if choices.chance(80) { near } else { choices.immediate(range).checked_sub(old)? / unit };
    let new: i64 = old.checked_add(units.checked_mul(unit)?)?;
    range.contains(new).then(|| instruction.operands[position] = new.into())
}

/// What precedes the number. A class may also admit special registers, which have other names.
fn family(register: &str) -> &str {
    register.split(|c: char| c.is_ascii_digit()).next().unwrap_or(register)
}

/// Another subregister index of the same width, from those that the parent and the donor use.
fn sibling(parent: &Parent, index: Name, choices: &mut Choices) -> Option<Name> {
    let width = |index: Name| parent.program.target.architecture.subregister(&index).map(|(_, bits)| bits);
    let code = parent.program.function.instructions().chain(parent.donor.function.instructions());
    let used = code.flat_map(|instruction| &instruction.operands).filter_map(|operand| match operand {
        Operand::SubregisterIndex(other) => Some(*other),
        _ => operand.register()?.subregister,
    });
    choices.try_pick(&used.filter(|&other| other != index && width(other) == width(index)).collect::<Vec<_>>())
}

/// Operands that are tied, and so have one register, change together.
pub(super) fn vary_register(
    parent: &Parent,
    site: Site,
    instruction: &mut Instruction,
    choices: &mut Choices,
) -> Option<()> {
    let (op, program): (&Op, &Program) = (&parent.program.ops[site], &parent.program);
    let fields = &op.row?.fields;
    let registers = (0..fields.len()).filter(|&position| op.storage(position).is_some());
    let position: usize = choices.try_pick(&registers.collect::<Vec<_>>())?;
    let (old, storage) = (op.operand(position)?.register()?, op.storage(position)?);
    if let Some(index) = old.subregister.filter(|_| !old.is_def() && choices.chance(50)) {
        let other: Name = sibling(parent, index, choices)?;
        instruction.operands[position] = RegisterOperand { subregister: Some(other), ..*old }.into();
        return Some(());
    }
    let new: Register = match (old.register, fields[position].kind) {
        (Register::Virtual(id), _) if !old.is_def() => {
            parent.virtual_like(program.function.classes.get(&id)?, site, choices)?
        }
        (Register::Physical(own), FieldKind::Def(class) | FieldKind::Use(class) | FieldKind::Source(class))
            if !program.abi.is_untracked(storage) =>
        {
            let fits = |register: &Register| {
                matches!(register, Register::Physical(name) if (class.admits)(name) && family(name) == family(&own))
                    && program.storage(*register).is_some_and(|own| own.bits() == storage.bits())
            };
            choices.try_pick(&parent.registers(site).filter(fits).collect::<Vec<_>>())?
        }
        _ => return None,
    };
    let is_tied = |a: usize, b: usize| fields[a].tied_to == Some(fields[b].name) && old.register.as_virtual().is_none();
    for other in
        (0..fields.len()).filter(|&other| other == position || is_tied(other, position) || is_tied(position, other))
    {
        if let Some(Operand::Register(operand)) = instruction.operands.get_mut(other) {
            operand.register = new;
        }
    }
    (new != old.register).then_some(())
}

/// Sets or clears a promise not to wrap, or takes away the leave to rename a register.
pub(super) fn change_flags(parent: &Parent, function: &mut Function, choices: &mut Choices) -> Option<()> {
    let is_allocated = function.classes.is_empty();
    let (code, position) = place(function, parent.site(choices)?)?;
    let instruction = &mut code[position];
    if is_allocated {
        instruction.registers_mut().for_each(|operand| operand.flags.set(RegisterFlag::Renamable, false));
        return Some(());
    }
    let flag = choices.pick(&[Flag::NoSignedWrap, Flag::NoUnsignedWrap]);
    let is_sum = ["ADD", "SUB"].iter().any(|word| instruction.opcode.to_uppercase().contains(word));
    instruction.flags.set(flag, is_sum && instruction.memory.is_empty() && !instruction.flags.has(flag));
    Some(())
}

/// Makes an access volatile or no longer so, or has it promise less.
pub(super) fn change_memory_operand(parent: &Parent, function: &mut Function, choices: &mut Choices) -> Option<()> {
    let is_plain = |&site: &Site| matches!(&parent.program.ops[site].instruction.memory[..], [only] if only.ordering == Ordering::NotAtomic);
    let accesses: Vec<Site> = parent.loose.iter().copied().filter(is_plain).collect();
    let (code, position) = place(function, choices.try_pick(&accesses)?)?;
    let memory = &mut code[position].memory[0];
    match choices.below(4) {
        0 | 1 if !memory.is(MemoryFlag::Invariant) => {
            memory.flags.set(MemoryFlag::Volatile, !memory.is(MemoryFlag::Volatile))
        }
        2 => super::validity::forget_address(memory),
        _ => code[position].memory.clear(),
    }
    Some(())
}
