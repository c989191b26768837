//! Valid variations of a given function.
//!
//! Apart from the edits of control flow, only loose instructions are touched: modelled ones that stand alone, and have no
//! part in control flow or the frame. A mutant keeps every rule that its parent keeps, and has its liveness worked out
//! anew.

mod flow;
mod instructions;
mod ir;
mod operands;
mod validity;

use passproof_mir::{Flag, Function, Instruction, Pointer, Register, RegisterFlag};
use passproof_semantics::{Op, Program, Site, Storage, Target, Trait, annotate_liveness};

use crate::Choices;
pub use ir::mutate_ir;
use validity::keeps_rules;

const ATTEMPTS: usize = 8;
/// How far an instruction moves, in loose instructions.
const REACH: i64 = 4;
/// How many instructions on either side of the focus belong to it.
const SURROUNDINGS: usize = 2;
const MOST_PRODUCERS: usize = 4;
/// The percentage of edits that go there.
const FOCUSED: u32 = 85;

type Edit = fn(&Parent, &mut Function, &mut Choices) -> Option<()>;

const EDITS: [(u32, Edit); 15] = [
    (6, instructions::shift),
    (4, instructions::remove),
    (6, instructions::repeat),
    (12, instructions::splice),
    (6, instructions::swap_opcode),
    (8, operands::change_number),
    (5, operands::change_constant),
    (9, operands::change_register),
    (3, operands::swap_sources),
    (1, operands::change_flags),
    (2, operands::change_memory_operand),
    (1, flow::swap_targets),
    (2, flow::retarget),
    (1, flow::split_block),
    (1, flow::move_block),
];

struct Parent<'a> {
    program: Program<'a>,
    loose: Vec<Site>,
    /// The loose instructions around the focus.
    focused: Vec<Site>,
    donor: &'a Program<'a>,
}

/// `parent` after a few edits, some of which take instructions from `donor`, a function for the same target.
/// Most are near the instruction at `focus`, if there is one. `None` if no valid mutant was found.
pub fn mutate(
    parent: &Function,
    focus: Option<Site>,
    donor: &Function,
    target: &Target,
    choices: &mut Choices,
) -> Option<Function> {
    // What shrink-wrapping has found out about the blocks would no longer hold.
    if parent.key("savePoint").is_some() && !parent.frame.has_saves() {
        return None;
    }
    let donor: Program = Program::decode(donor, target).ok()?;
    let mut mutant: Option<Function> = None;
    let mut edits_left: i64 = choices.pick(&[1, 1, 2, 2, 3, 4]);
    for _ in 0..ATTEMPTS {
        let current: &Function = mutant.as_ref().unwrap_or(parent);
        let program: Program = Program::decode(current, target).ok()?;
        let loose: Vec<Site> = (0..program.ops.len()).filter(|&site| is_loose(&program, site, &program)).collect();
        let focused: Vec<Site> = focus.map(|focus| around(&program, focus, &loose)).unwrap_or_default();
        let (parent, mut edited) = (Parent { program, loose, focused, donor: &donor }, current.clone());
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
        let percent = choices.pick(&[100, 100, 100, 70]);
        // LLVM writes a prologue and an epilogue with all their flags, and some passes rely on those.
        let has_frame = parent.instructions().any(|each| each.flags.has(Flag::FrameDestroy));
        annotate_liveness(&mut mutant, target, || has_frame || choices.chance(percent)).ok()?;
        validity::keep_live_ins_allowed(parent, &mut mutant, target)?;
    }
    // A register that has become live-in can make the function look laid out, which LLVM will not take it for.
    let [own, inherited] = [&mutant, parent].map(|function| target.architecture.abi(target, function));
    std::ptr::eq(own, inherited).then(|| mutant.renumbered())
}

/// Of `loose`, the focus twice, its neighbours, and the latest instructions that its virtual sources come from.
fn around(program: &Program, focus: Site, loose: &[Site]) -> Vec<Site> {
    let mut producers: Vec<Site> = Vec::new();
    let mut sources: Vec<Register> = Vec::new();
    for (site, op) in program.ops.iter().enumerate().take(focus + 1).rev() {
        if producers.len() <= MOST_PRODUCERS
            && (site == focus || op.instruction.defs().any(|def| sources.contains(&def.register)))
        {
            producers.push(site);
            sources.extend(op.instruction.uses().map(|used| used.register).filter(|it| it.as_virtual().is_some()));
        }
    }
    let belongs = |site: &Site| site.abs_diff(focus) <= SURROUNDINGS || producers.contains(site);
    loose.iter().copied().filter(belongs).chain(loose.contains(&focus).then_some(focus)).collect()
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
    // Before allocation, such a copy belongs to the entry, a call or a return.
    let passes_value = op.opcode() == "COPY"
        && !home.function.classes.is_empty()
        && op
            .registers()
            .any(|(it, storage)| it.register.as_physical().is_some() && !storage.places()[0].slot.is_zero());
    is_plain
        && !heads_bundle
        && !passes_value
        && op.opcode() != "PHI"
        // The first write of a part of a register undefines the rest.
        && op.instruction.defs().all(|def| def.subregister.is_none())
        && op.instruction.operands.iter().any(|operand| operand.register().is_some() && !operand.is_implicit())
        && !FIXED.iter().any(|&property| op.is(property))
        && ![Flag::InsideBundle, Flag::FrameSetup, Flag::FrameDestroy]
            .iter()
            .any(|&flag| op.instruction.flags.has(flag))
        && !op.defs().any(|(_, storage)| home.abi.is_untracked(storage))
        && !is_part_of_call(op, home)
}

/// Before frame layout, the stack pointer leads only to the arguments of the call that is under way.
fn is_part_of_call(op: &Op, home: &Program) -> bool {
    let is_stack_pointer =
        |storage: &Storage| home.abi.stack_pointer.as_ref().is_some_and(|(own, _)| own.overlaps(storage));
    let passes_argument = op.instruction.memory.iter().any(|memory| memory.pointer == Pointer::CallFrame);
    (passes_argument || op.uses().any(|(_, storage)| is_stack_pointer(storage)))
        && home.ops.iter().any(|other| other.opcode().contains("ADJCALLSTACK"))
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
    /// A loose instruction to edit.
    fn site(&self, choices: &mut Choices) -> Option<Site> {
        let is_focused = !self.focused.is_empty() && choices.chance(FOCUSED);
        choices.try_pick(if is_focused { &self.focused } else { &self.loose })
    }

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
