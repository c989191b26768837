//! Damage to what instructions compute, and to their order.

use passproof_mir::{Flag, Operand, Property, Register, RegisterFlag, RegisterOperand};
use passproof_semantics::{Op, Row, Trait};

use super::Kind;
use super::victim::{Victim, is_access, is_bundled, leaves};

pub(super) const KINDS: &[Kind] = &[
    ("a store dropped", |v| v.site(|op| op.is(Trait::Stores)).and_then(|site| v.remove(site))),
    ("a call dropped", |v| v.site(|op| op.is(Trait::Call) && !op.is(Trait::Stores)).and_then(|site| v.remove(site))),
    ("a branch dropped", |v| v.site(|op| op.is(Trait::Branch)).and_then(|site| v.remove(site))),
    ("a computation dropped", |v| v.site(only_computes).and_then(|site| v.remove(site))),
    ("an instruction repeated", |v| repeat(v, false)),
    ("a virtual register defined twice", |v| repeat(v, true)),
    ("an opcode changed", change_opcode),
    ("an immediate changed", |v| change_immediate(v, |op| !is_access(op))),
    ("an immediate of an access changed", |v| change_immediate(v, is_access)),
    ("a register changed", change_register),
    ("a subregister changed", change_subregister),
    ("two registers swapped", swap_registers),
    ("an access moved past a store or call", move_past_store),
    ("dependent instructions swapped", swap_dependent),
    ("branch targets swapped", swap_targets),
    ("the inputs of a PHI swapped", swap_inputs),
    ("a bundle split", split_bundle),
    ("a bundle extended", extend_bundle),
];

fn only_computes(op: &Op) -> bool {
    op.defs().next().is_some() && !leaves(op) && !op.is(Trait::Stores) && !op.is(Trait::Call)
}

/// Only a function in SSA form has a rule against a second definition.
fn repeat(v: &mut Victim, breaks_ssa: bool) -> Option<()> {
    let is_ssa = v.function.implies(Property::Ssa) && !v.function.denied.has(Property::Ssa);
    let defines = |op: &Op| is_ssa && op.defs().any(|(def, _)| def.register.as_virtual().is_some());
    let site = v.site(|op| !leaves(op) && defines(op) == breaks_ssa)?;
    v.duplicate(site)
}

/// To one with the same operands.
fn change_opcode(v: &mut Victim) -> Option<()> {
    let (site, target) = (v.site(|op| op.row.is_some())?, v.program.target);
    let old = v.program.ops[site].row?;
    let is_alike = |row: &&Row| {
        row.opcode != old.opcode
            && row.fields.iter().map(|field| field.name).eq(old.fields.iter().map(|field| field.name))
            && row.implicit == old.implicit
            && row.exists_on(target)
    };
    v.at(site).opcode = v.one_of(target.table.rows().filter(is_alike))?.opcode;
    Some(())
}

fn change_immediate(v: &mut Victim, fits: fn(&Op) -> bool) -> Option<()> {
    let step = v.choices.pick(&[1, -1, 2, 4, -4, 8, 16]);
    let operand = v.operand(|op, operand| fits(op) && operand.immediate().is_some())?;
    *operand = operand.immediate()?.wrapping_add(step).into();
    Some(())
}

fn is_explicit(register: &RegisterOperand) -> bool {
    !register.is(RegisterFlag::Implicit)
}

fn change_register(v: &mut Victim) -> Option<()> {
    let defines_virtual = |it: &RegisterOperand| it.is_def() && it.register.as_virtual().is_some();
    let (site, index) = v.register_place(|_, it| is_explicit(it) && !defines_virtual(it))?;
    let (program, op) = (v.program, &v.program.ops[site]);
    let (old, bits) = (*op.operand(index)?.register()?, op.storage(index)?.bits());
    let class = |register: Register| register.as_virtual().map(|id| program.function.classes.get(&id));
    let others = program.ops[v.near(site).start..=site].iter().flat_map(Op::registers);
    let (other, _) = v.one_of(others.filter(|(other, storage)| {
        (other.register, other.subregister) != (old.register, old.subregister)
            && storage.bits() == bits
            && is_explicit(other)
            && class(other.register) == class(old.register)
    }))?;
    let mut new = RegisterOperand { register: other.register, subregister: other.subregister, ..old };
    new.flags.set(RegisterFlag::Killed, false);
    v.at(site).operands[index] = new.into();
    Some(())
}

/// To another of its width that the function takes of that register.
fn change_subregister(v: &mut Victim) -> Option<()> {
    let (site, index) = v.register_place(|_, it| it.subregister.is_some())?;
    let (program, op) = (v.program, &v.program.ops[site]);
    let (old, bits) = (*op.operand(index)?.register()?, op.storage(index)?.bits());
    let (other, _) = v.one_of(program.ops.iter().flat_map(Op::registers).filter(|(other, storage)| {
        other.register == old.register && other.subregister != old.subregister && storage.bits() == bits
    }))?;
    v.at(site).operands[index] = RegisterOperand { subregister: other.subregister, ..old }.into();
    Some(())
}

fn swap_registers(v: &mut Victim) -> Option<()> {
    let (site, index) = v.register_place(|op, it| is_explicit(it) && op.registers().count() > 1)?;
    let op = &v.program.ops[site];
    let (one, bits) = (op.operand(index)?.register()?, op.storage(index)?.bits());
    let is_alike = |&other: &usize| {
        op.instruction.operands[other].register().is_some_and(|it| it != one && it.is_def() == one.is_def())
            && op.storage(other).is_some_and(|storage| storage.bits() == bits)
    };
    let other = v.one_of(op.list(0).filter(is_alike))?;
    v.at(site).operands.swap(index, other);
    Some(())
}

fn move_past_store(v: &mut Victim) -> Option<()> {
    let (site, ops) = (v.site(is_access)?, &v.program.ops);
    let store = v.one_of(v.near(site).filter(|&other| ops[other].is(Trait::Stores) || ops[other].is(Trait::Call)))?;
    v.shift(site, store)
}

fn swap_dependent(v: &mut Victim) -> Option<()> {
    let (site, ops) = (v.site(|op| op.defs().next().is_some())?, &v.program.ops);
    let depends = |other: &Op| other.registers().any(|(_, used)| ops[site].defs().any(|(_, def)| def.overlaps(used)));
    let next = (site + 1..v.near(site).end).find(|&other| depends(&ops[other]))?;
    v.shift(site, next)
}

fn swap_blocks<'o>(operands: impl DoubleEndedIterator<Item = &'o mut Operand>) -> Option<()> {
    let mut blocks = operands.filter(|operand| matches!(operand, Operand::Block(_)));
    std::mem::swap(blocks.next()?, blocks.next_back()?);
    Some(())
}

fn swap_targets(v: &mut Victim) -> Option<()> {
    let site = v.site(|op| op.is(Trait::Branch))?;
    let (block, position) = v.locate(site);
    swap_blocks(v.function.blocks[block].instructions[position..].iter_mut().flat_map(|each| &mut each.operands))
}

fn swap_inputs(v: &mut Victim) -> Option<()> {
    swap_blocks(v.instruction(|op| op.opcode() == "PHI")?.operands.iter_mut())
}

/// The last member leaves.
fn split_bundle(v: &mut Victim) -> Option<()> {
    let site = v.site(is_bundled)?;
    let members = v.program.ops[site..].iter().take_while(|op| is_bundled(op)).count();
    v.at(site + members - 1).flags.set(Flag::InsideBundle, false);
    Some(())
}

/// The next instruction joins.
fn extend_bundle(v: &mut Victim) -> Option<()> {
    let (site, ops) = (v.site(is_bundled)?, &v.program.ops);
    let next = (site..v.near(site).end).find(|&next| !is_bundled(&ops[next]))?;
    (!ops[next].is(Trait::Meta)).then(|| v.at(next).flags.set(Flag::InsideBundle, true))
}
