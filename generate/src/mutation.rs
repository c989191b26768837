//! Valid variations of a given function.
//!
//! Only loose instructions are touched: modelled ones that stand alone, and have no part in control flow or the frame.
//! A mutant keeps every rule that its parent keeps, and has its liveness worked out anew.

use passproof_mir::{
    Flag, Function, Instruction, MemoryFlag, Operand, Pointer, Register, RegisterFlag, SymbolKind, VirtualRegister,
};
use passproof_semantics::{FieldKind, Op, Program, Range, Site, Storage, Target, Trait, annotate_liveness, violations};

use crate::Choices;

const ATTEMPTS: usize = 8;
/// How far an instruction moves, in loose instructions.
const REACH: i64 = 4;
/// A function grows no further than this.
const MOST_INSTRUCTIONS: usize = 80;
/// A field with fewer values chooses a mode, on which other operands may depend.
const FEWEST_VALUES: i64 = 64;

type Edit = fn(&Parent, &mut Function, &mut Choices) -> Option<()>;

const EDITS: [(u32, Edit); 6] =
    [(3, shift), (2, remove), (3, repeat), (4, change_number), (5, change_register), (4, splice)];

struct Parent<'a> {
    program: Program<'a>,
    loose: Vec<Site>,
    donor: &'a Program<'a>,
}

/// `parent` after a few edits, some of which take instructions from `donor`, a function for the same target.
/// `None` if no valid one was found.
pub fn mutate(parent: &Function, donor: &Function, target: &Target, choices: &mut Choices) -> Option<Function> {
    let donor: Program = Program::decode(donor, target).ok()?;
    let mut mutant: Option<Function> = None;
    let mut edits_left: i64 = choices.between(1, 4);
    for _ in 0..ATTEMPTS {
        let current: &Function = mutant.as_ref().unwrap_or(parent);
        let program: Program = Program::decode(current, target).ok()?;
        let loose: Vec<Site> = (0..program.ops.len()).filter(|&site| is_loose(&program, site, &program)).collect();
        let (parent, mut edited) = (Parent { program, loose, donor: &donor }, current.clone());
        if choices.weighted(&EDITS)(&parent, &mut edited, choices).is_some()
            && keeps_rules(&parent.program, &mut edited)
        {
            mutant = Some(edited);
            edits_left -= 1;
        }
        if edits_left == 0 {
            break;
        }
    }
    let mut mutant: Function = mutant.filter(|mutant| !mutant.same_code(parent))?;
    if mutant.tracks_liveness {
        annotate_liveness(&mut mutant, target, || true).ok()?;
    }
    // A register that has become live-in can make the function look laid out, which LLVM will not take it for.
    let [own, inherited] = [&mutant, parent].map(|function| target.architecture.abi(target, function));
    std::ptr::eq(own, inherited).then(|| mutant.renumbered())
}

/// Whether the instruction may be changed, moved or copied within `home`.
fn is_loose(program: &Program, site: Site, home: &Program) -> bool {
    const FIXED: [Trait; 6] =
        [Trait::Branch, Trait::Call, Trait::Return, Trait::Barrier, Trait::SideEffects, Trait::Meta];
    let op: &Op = &program.ops[site];
    let heads_bundle = program.ops.get(site + 1).is_some_and(|next| next.instruction.flags.has(Flag::InsideBundle));
    let is_plain = op.row.is_some_and(|row| {
        op.instruction.operands.iter().filter(|operand| operand.is_implicit()).count() == row.implicit.len()
    });
    is_plain
        && !heads_bundle
        && op.opcode() != "PHI"
        && op.instruction.operands.iter().any(|operand| operand.register().is_some() && !operand.is_implicit())
        && !FIXED.iter().any(|&property| op.is(property))
        && ![Flag::InsideBundle, Flag::FrameSetup, Flag::FrameDestroy]
            .iter()
            .any(|&flag| op.instruction.flags.has(flag))
        && !op.defs().any(|(_, storage)| home.abi.is_untracked(storage))
}

/// Takes back the promises that an edit may have made false, and checks what is left.
fn keeps_rules(parent: &Program, edited: &mut Function) -> bool {
    edited.instructions_mut().for_each(forget_promises);
    let Ok(program) = Program::decode(edited, parent.target) else { return false };
    let has_value = |program: &Program, register: Register| program.definition(register).is_some();
    let mut used = edited.instructions().flat_map(Instruction::uses).filter(|used| !used.is(RegisterFlag::Undef));
    let keeps_values = used.all(|used| used.register.as_virtual().is_none() || has_value(&program, used.register));
    let broken = violations(&program);
    keeps_values
        && flag_sources(&program) == flag_sources(parent)
        && program.ops.len() <= parent.ops.len().max(MOST_INSTRUCTIONS)
        && (broken.is_empty()
            || (broken.iter().all(|each| !each.invalidates) && broken.len() <= violations(parent).len()))
}

/// For each instruction that reads condition flags, the opcode that last wrote them. LLVM takes every such write for
/// one of all the flags, so code that reads a flag which the last writer left alone is not valid for it.
fn flag_sources(program: &Program) -> Vec<Option<&'static str>> {
    let are_flags = |(_, storage): (_, &Storage)| storage.is_flags();
    let (mut sources, mut writer): (Vec<Option<&str>>, Option<&str>) = (Vec::new(), None);
    for op in &program.ops {
        sources.extend(op.uses().any(are_flags).then_some(writer));
        writer = op.defs().any(are_flags).then(|| op.opcode()).or(writer);
    }
    sources
}

fn forget_promises(instruction: &mut Instruction) {
    for operand in &mut instruction.operands {
        if let Operand::Register(operand) = operand {
            operand.flags.set(RegisterFlag::Killed, false);
            operand.flags.set(RegisterFlag::Dead, false);
        }
    }
    for memory in &mut instruction.memory {
        (memory.pointer, memory.offset, memory.base_alignment) = (Pointer::Unknown, 0, None);
        // Alignments beyond the natural one agree only while each access stays where it is.
        memory.alignment = memory.alignment.min(memory.size.unwrap_or(1).next_power_of_two());
        memory.flags.set(MemoryFlag::Invariant, false);
        memory.flags.set(MemoryFlag::Dereferenceable, false);
    }
}

/// The instructions of the block that holds `site`, and its position among them.
fn place(function: &mut Function, mut site: Site) -> Option<(&mut Vec<Instruction>, usize)> {
    for block in &mut function.blocks {
        match site.checked_sub(block.instructions.len()) {
            Some(later) => site = later,
            None => return Some((&mut block.instructions, site)),
        }
    }
    None
}

impl Parent<'_> {
    fn near(&self, site: Site, choices: &mut Choices) -> Option<Site> {
        let position = self.loose.binary_search(&site).ok()? as i64 + choices.between(-REACH, REACH);
        Some(self.loose[position.clamp(0, self.loose.len() as i64 - 1) as usize])
    }

    /// The registers that operands of loose instructions have, up to `site` if they are virtual.
    fn registers(&self, site: Site) -> impl Iterator<Item = Register> {
        let named = self.loose.iter().flat_map(|&each| self.program.ops[each].registers().map(move |it| (each, it)));
        named
            .filter(|(_, (operand, storage))| {
                !operand.is(RegisterFlag::Implicit) && !self.program.abi.is_untracked(storage)
            })
            .filter(move |(each, (operand, _))| operand.register.as_virtual().is_none() || *each < site)
            .map(|(_, (operand, _))| operand.register)
    }

    fn virtual_like(&self, class: &str, site: Site, choices: &mut Choices) -> Option<Register> {
        let classes = &self.program.function.classes;
        let fits =
            |register: &Register| register.as_virtual().and_then(|id| classes.get(&id)).is_some_and(|own| own == class);
        choices.try_pick(&self.registers(site).filter(fits).collect::<Vec<_>>())
    }
}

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

fn remove(parent: &Parent, function: &mut Function, choices: &mut Choices) -> Option<()> {
    let (code, position) = place(function, choices.try_pick(&parent.loose)?)?;
    code.remove(position);
    Some(())
}

fn shift(parent: &Parent, function: &mut Function, choices: &mut Choices) -> Option<()> {
    let from: Site = choices.try_pick(&parent.loose)?;
    let to: Site = parent.near(from, choices).filter(|&to| to != from)?;
    let (code, position) = place(function, to)?;
    code.insert(position + usize::from(to > from), parent.program.ops[from].instruction.clone());
    let (code, position) = place(function, from + usize::from(to < from))?;
    code.remove(position);
    Some(())
}

/// Most passes act on instructions that are alike, so the copy differs in a number or a register.
fn repeat(parent: &Parent, function: &mut Function, choices: &mut Choices) -> Option<()> {
    let site: Site = choices.try_pick(&parent.loose)?;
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

fn change_number(parent: &Parent, function: &mut Function, choices: &mut Choices) -> Option<()> {
    let site: Site = choices.try_pick(&parent.loose)?;
    let (code, position) = place(function, site)?;
    vary_number(&parent.program.ops[site], &mut code[position], choices)
}

fn change_register(parent: &Parent, function: &mut Function, choices: &mut Choices) -> Option<()> {
    let site: Site = choices.try_pick(&parent.loose)?;
    let (code, position) = place(function, site)?;
    vary_register(parent, site, &mut code[position], choices)
}

fn vary_number(op: &Op, instruction: &mut Instruction, choices: &mut Choices) -> Option<()> {
    // An offset into a stack object has to stay inside it.
    if instruction.operands.iter().any(|operand| matches!(operand, Operand::Symbol(_))) {
        return None;
    }
    let is_wide =
        |range: Range| range != Range::ANY && range.max.saturating_sub(range.min) / range.step >= FEWEST_VALUES - 1;
    let numbers = op.row?.fields.iter().enumerate().filter_map(|(position, field)| match field.kind {
        FieldKind::Immediate(range) if is_wide(range) => Some((position, range, op.immediate(position)?)),
        _ => None,
    });
    let (position, range, old) = choices.try_pick(&numbers.collect::<Vec<_>>())?;
    // The number may be part of an address, here or later, whose alignment has been promised.
    let access: Option<u64> = instruction.memory.first().and_then(|memory| memory.size);
    let unit: i64 = (1 << (old | access.unwrap_or(8) as i64 | 16).trailing_zeros()).max(range.step);
    let near: i64 = choices.pick(&[1, 1, -1, -1, 2, -2, 3]);
    let units: i64 = if choices.chance(80) { near } else { choices.immediate(range).checked_sub(old)? / unit };
    let new: i64 = old.checked_add(units.checked_mul(unit)?)?;
    range.contains(new).then(|| instruction.operands[position] = new.into())
}

/// What precedes the number. A class may also admit special registers, which have other names.
fn family(register: &str) -> &str {
    register.split(|c: char| c.is_ascii_digit()).next().unwrap_or(register)
}

/// Operands that are tied, and so have one register, change together.
fn vary_register(parent: &Parent, site: Site, instruction: &mut Instruction, choices: &mut Choices) -> Option<()> {
    let (op, program): (&Op, &Program) = (&parent.program.ops[site], &parent.program);
    let fields = &op.row?.fields;
    let registers = (0..fields.len()).filter(|&position| op.storage(position).is_some());
    let position: usize = choices.try_pick(&registers.collect::<Vec<_>>())?;
    let (old, storage) = (op.operand(position)?.register()?, op.storage(position)?);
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

/// Inserts a run of the donor's instructions. Virtual registers that the run does not define are the parent's.
fn splice(parent: &Parent, function: &mut Function, choices: &mut Choices) -> Option<()> {
    let donor: &Program = parent.donor;
    if donor.ops.is_empty() || donor.function.classes.is_empty() != function.classes.is_empty() {
        return None;
    }
    let is_donors_own = |operand: &Operand| matches!(operand, Operand::Symbol(symbol) if !matches!(symbol.kind, SymbolKind::Global(_) | SymbolKind::External(_)));
    let travels = |&site: &Site| {
        is_loose(donor, site, &parent.program) && !donor.ops[site].instruction.operands.iter().any(is_donors_own)
    };
    let to: Site = choices.try_pick(&parent.loose)?;
    let sites = (choices.below(donor.ops.len())..donor.ops.len()).filter(travels).take(choices.below(4) + 1);
    let mut run: Vec<Instruction> = sites.map(|site| copy_of(&donor.ops[site])).collect();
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
    code.splice(position..position, run);
    Some(())
}
