//! Edits that add, remove, move or replace whole instructions.

use passproof_mir::{Function, Instruction, Operand, Register, SymbolKind, VirtualRegister};
use passproof_semantics::{Field, FieldKind, Op, Program, Row, Site, Trait};

use super::operands::{vary_number, vary_register};
use super::{Parent, is_loose, place};
use crate::{Choices, ssa};

/// An opcode is replaced by one of so many of its shape that lie nearest in the table.
const NEAREST: usize = 8;

fn fresh_register(function: &mut Function, class: passproof_mir::Name) -> Register {
    let ids = (function.classes.len() as u32..).map(VirtualRegister::Numbered);
    let id = ids.into_iter().find(|id| !function.classes.contains_key(id)).unwrap_or(VirtualRegister::Numbered(0));
    function.classes.insert(id, class);
    Register::Virtual(id)
}

/// With no debug information, whose numbers have to be unique.
fn copy_of(op: &Op) -> Instruction {
    Instruction { trailer: None, ..op.instruction.clone() }
}

pub(super) fn remove(parent: &Parent, function: &mut Function, choices: &mut Choices) -> Option<()> {
    let (code, position) = place(function, parent.site(choices)?)?;
    code.remove(position);
    Some(())
}

pub(super) fn shift(parent: &Parent, function: &mut Function, choices: &mut Choices) -> Option<()> {
    let from: Site = parent.site(choices)?;
    let to: Site = parent.near(from, choices).filter(|&to| to != from)?;
    let (code, position) = place(function, to)?;
    code.insert(position + usize::from(to > from), parent.program.ops[from].instruction.clone());
    let (code, position) = place(function, from + usize::from(to < from))?;
    code.remove(position);
    Some(())
}

/// Most passes act on instructions that are alike, so the copy differs in a number or a register.
pub(super) fn repeat(parent: &Parent, function: &mut Function, choices: &mut Choices) -> Option<()> {
    let site: Site = parent.site(choices)?;
    let mut copy: Instruction = copy_of(&parent.program.ops[site]);
    _ = vary_number(&parent.program.ops[site], &mut copy, choices);
    _ = choices.chance(60).then(|| vary_register(parent, site, &mut copy, choices));
    for operand in &mut copy.operands {
        if let Operand::Register(operand) = operand
            && let Some(id) = operand.register.as_virtual()
            && operand.is_def()
        {
            operand.register = fresh_register(function, *parent.program.function.classes.get(&id)?);
        }
    }
    let (code, position) = place(function, parent.near(site, choices)?)?;
    code.insert(position + 1, copy);
    Some(())
}

/// Inserts a run of the donor's instructions. Virtual registers that the run does not define are the parent's.
pub(super) fn splice(parent: &Parent, function: &mut Function, choices: &mut Choices) -> Option<()> {
    let donor: &Program = parent.donor;
    if donor.ops.is_empty() || donor.function.classes.is_empty() != function.classes.is_empty() {
        return None;
    }
    // The parent's IR may not declare a global.
    let is_donors_own = |operand: &Operand| {
        matches!(operand, Operand::Symbol(symbol) if !matches!(symbol.kind, SymbolKind::External(_)))
            && !parent
                .program
                .function
                .instructions()
                .any(|own| own.operands.contains(operand) && !own.has_frame_index())
    };
    let travels = |&site: &Site| {
        is_loose(donor, site, &parent.program) && !donor.ops[site].instruction.operands.iter().any(is_donors_own)
    };
    let to: Site = parent.site(choices)?;
    let rivals = (0..donor.ops.len()).filter(|&site| interferes(&donor.ops[site], &parent.program.ops[to]));
    let sites: Vec<Site> = match choices.try_pick(&rivals.filter(travels).collect::<Vec<_>>()) {
        Some(rival) if choices.chance(50) => vec![rival],
        _ => (choices.below(donor.ops.len())..donor.ops.len()).filter(travels).take(choices.below(3) + 1).collect(),
    };
    let mut run: Vec<Instruction> = sites.into_iter().map(|site| copy_of(&donor.ops[site])).collect();
    let mut renamed: Vec<(VirtualRegister, Register)> = Vec::new();
    for operand in run.iter_mut().flat_map(|instruction| &mut instruction.operands) {
        let Operand::Register(operand) = operand else { continue };
        let Some(id) = operand.register.as_virtual() else { continue };
        let class = *donor.function.classes.get(&id)?;
        operand.register = match renamed.iter().find(|(old, _)| *old == id) {
            Some(&(_, new)) => new,
            None if operand.is_def() => fresh_register(function, class),
            None => parent.virtual_like(&class, to, choices)?,
        };
        renamed.push((id, operand.register));
    }
    let (code, position) = place(function, to)?;
    if run.is_empty() {
        return None;
    }
    let position = position + choices.below(2);
    code.splice(position..position, run);
    Some(())
}

/// Whether one writes a physical register that the other names. Passes overlook such neighbours more than any others.
fn interferes(one: &Op, other: &Op) -> bool {
    let writes_register_of = |writer: &Op, user: &Op| {
        let mut written = writer.defs().filter(|(def, _)| def.register.as_physical().is_some());
        written.any(|(_, storage)| user.registers().any(|(_, named)| named.overlaps(storage)))
    };
    writes_register_of(one, other) || writes_register_of(other, one)
}

/// Replaces an opcode, that of a conditional branch too, by another with the same operands.
pub(super) fn swap_opcode(parent: &Parent, function: &mut Function, choices: &mut Choices) -> Option<()> {
    let program = &parent.program;
    let branches = (0..program.ops.len()).filter(|&site| program.ops[site].is(Trait::Branch));
    let site = if choices.chance(15) { choices.try_pick(&branches.collect::<Vec<_>>()) } else { parent.site(choices) }?;
    let op = &program.ops[site];
    // A wider access might leave its stack object.
    let own = op.row.filter(|own| ssa::is_selected(own, program.target) && !op.instruction.has_frame_index())?;
    let alike = program.target.table.rows().filter(|other| has_same_shape(own, other));
    let alike: Vec<&Row> = alike.filter(|other| ssa::is_selected(other, program.target)).collect();
    let own_place = alike.iter().position(|other| other.opcode == own.opcode)?;
    let other = choices.pick(&alike[own_place.saturating_sub(NEAREST)..alike.len().min(own_place + NEAREST + 1)]);
    let (code, position) = place(function, site)?;
    code[position].opcode = other.opcode;
    code[position].flags = Default::default();
    for memory in &mut code[position].memory {
        (memory.size, memory.value_type) = (None, None);
    }
    (other.opcode != own.opcode).then_some(())
}

fn has_same_shape(one: &Row, other: &Row) -> bool {
    let is_alike = |(a, b): (&Field, &Field)| {
        let has_same_kind = match (a.kind, b.kind) {
            (FieldKind::Def(a), FieldKind::Def(b))
            | (FieldKind::Use(a), FieldKind::Use(b))
            | (FieldKind::Source(a), FieldKind::Source(b)) => (a.name, a.bits) == (b.name, b.bits),
            (FieldKind::Immediate(_), FieldKind::Immediate(_)) | (FieldKind::Block, FieldKind::Block) => true,
            _ => false,
        };
        has_same_kind && (a.name, a.tied_to) == (b.name, b.tied_to)
    };
    one.fields.len() == other.fields.len()
        && one.fields.iter().zip(&other.fields).all(is_alike)
        && one.implicit == other.implicit
        && [Trait::Loads, Trait::Stores, Trait::SideEffects, Trait::Branch].iter().all(|&it| one.is(it) == other.is(it))
}
