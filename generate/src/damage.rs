//! Small, plausible mistakes in a given function, for testing the checker against itself.

use passproof_mir::{Flag, Function, Instruction, Operand, Register, RegisterFlag, RegisterOperand};
use passproof_semantics::{Op, Program, Site, Target, Trait};

use crate::Choices;

const ATTEMPTS: usize = 32;
/// How far an instruction moves, and how far away another register is looked for.
const REACH: usize = 12;

/// A function with one mistake, which may or may not change what it does.
pub struct Damaged {
    pub function: Function,
    pub mistake: String,
}

/// Changes the block, and says how.
type Mistake = fn(&mut Spot, &mut Choices) -> Option<String>;

/// One block, as it was decoded and as it is being changed.
struct Spot<'s> {
    program: &'s Program<'s>,
    ops: &'s [Op<'s>],
    code: Vec<Instruction>,
}

const MISTAKES: [Mistake; 7] =
    [drop_store, change_number, change_register, swap_halves, move_over_store, swap_dependent, swap_targets];

/// `None` if the function offers nothing to damage.
pub fn damage(function: &Function, target: &Target, choices: &mut Choices) -> Option<Damaged> {
    let program = Program::decode(function, target).ok()?;
    let starts: Vec<Site> = function
        .blocks
        .iter()
        .scan(0, |start, block| Some(std::mem::replace(start, *start + block.instructions.len())))
        .collect();
    (0..ATTEMPTS).filter(|_| !program.ops.is_empty()).find_map(|_| {
        let site = choices.below(program.ops.len());
        let block = starts.partition_point(|&start| start <= site) - 1;
        let original = &function.blocks[block].instructions;
        let mut spot =
            Spot { program: &program, ops: &program.ops[starts[block]..][..original.len()], code: original.clone() };
        let mistake = choices.pick(&MISTAKES)(&mut spot, choices).filter(|_| spot.code != *original)?;
        let mut function = function.clone();
        function.blocks[block].instructions = spot.code;
        Some(Damaged { mistake: format!("bb.{}: {mistake}", function.blocks[block].number), function })
    })
}

impl Spot<'_> {
    fn pick(&self, choices: &mut Choices, fits: impl Fn(&Op) -> bool) -> Option<usize> {
        let fitting =
            (0..self.ops.len()).filter(|&position| !self.ops[position].is(Trait::Meta) && fits(&self.ops[position]));
        choices.try_pick(&fitting.collect::<Vec<usize>>())
    }

    fn pick_operand(&self, choices: &mut Choices, position: usize, fits: impl Fn(&Operand) -> bool) -> Option<usize> {
        let operands = self.code[position]
            .operands
            .iter()
            .enumerate()
            .filter(|(_, operand)| !operand.is_implicit() && fits(operand));
        choices.try_pick(&operands.map(|(index, _)| index).collect::<Vec<usize>>())
    }

    fn change(&mut self, position: usize, edit: impl FnOnce(&mut Vec<Operand>)) -> Option<String> {
        let old = self.code[position].to_string();
        edit(&mut self.code[position].operands);
        Some(format!("`{old}` became `{}`", self.code[position]))
    }

    /// Moves an instruction to the place of another. Each place keeps its membership of a bundle.
    fn shift(&mut self, from: usize, to: usize) -> Option<String> {
        let span = from.min(to)..=from.max(to);
        let is_fixed =
            |op: &Op| op.is(Trait::Branch) || op.is(Trait::Return) || matches!(op.opcode(), "PHI" | "BUNDLE");
        if self.ops[span.clone()].iter().any(is_fixed) {
            return None;
        }
        let mistake = format!("`{}` moved past `{}`", self.code[from], self.code[to]);
        let moved = self.code.remove(from);
        self.code.insert(to, moved);
        span.for_each(|position| {
            self.code[position]
                .flags
                .set(Flag::InsideBundle, self.ops[position].instruction.flags.has(Flag::InsideBundle))
        });
        Some(mistake)
    }

    fn near(&self, position: usize) -> std::ops::Range<usize> {
        position.saturating_sub(REACH)..self.ops.len().min(position + REACH)
    }
}

fn drop_store(spot: &mut Spot, choices: &mut Choices) -> Option<String> {
    let position = spot.pick(choices, |op| op.is(Trait::Stores))?;
    Some(format!("`{}` was dropped", spot.code.remove(position)))
}

fn change_number(spot: &mut Spot, choices: &mut Choices) -> Option<String> {
    let prefers_memory = choices.chance(60);
    let position = spot.pick(choices, |op| !prefers_memory || op.is(Trait::Loads) || op.is(Trait::Stores))?;
    let index = spot.pick_operand(choices, position, |operand| operand.immediate().is_some())?;
    let value = spot.code[position].operands[index].immediate()?.wrapping_add(choices.pick(&[1, -1, 2, 4, -4, 8, 16]));
    spot.change(position, |operands| operands[index] = value.into())
}

fn change_register(spot: &mut Spot, choices: &mut Choices) -> Option<String> {
    let position = spot.pick(choices, |_| true)?;
    let is_changeable = |operand: &Operand| {
        operand
            .register()
            .is_some_and(|r| r.register != Register::None && !(r.is_def() && r.register.as_virtual().is_some()))
    };
    let index = spot.pick_operand(choices, position, is_changeable)?;
    let (old, bits) = (*spot.code[position].operands[index].register()?, spot.ops[position].storage(index)?.bits());
    let class = |register: Register| register.as_virtual().map(|id| spot.program.function.classes.get(&id));
    let others = spot.ops[spot.near(position).start..=position].iter().flat_map(Op::registers);
    let alike = others.filter(|(other, storage)| {
        (other.register, other.subregister) != (old.register, old.subregister)
            && storage.bits() == bits
            && !other.is(RegisterFlag::Implicit)
            && class(other.register) == class(old.register)
    });
    let mut new = choices.try_pick(&alike.map(|(other, _)| *other).collect::<Vec<_>>())?;
    (new.flags, new.tied_to) = (old.flags, old.tied_to);
    new.flags.set(RegisterFlag::Killed, false);
    spot.change(position, |operands| operands[index] = new.into())
}

/// Swaps two registers of one width, or the parts that two instructions take of one register.
fn swap_halves(spot: &mut Spot, choices: &mut Choices) -> Option<String> {
    let position = spot.pick(choices, |op| op.registers().count() > 1)?;
    let index = spot.pick_operand(choices, position, |operand| operand.register().is_some())?;
    let (op, one) = (&spot.ops[position], *spot.code[position].operands[index].register()?);
    let bits = op.storage(index)?.bits();
    let mut parts = spot.ops[spot.near(position)].iter().flat_map(Op::uses);
    if let Some((other, _)) = parts.find(|(other, storage)| {
        other.register == one.register && other.subregister != one.subregister && storage.bits() == bits
    }) {
        let changed = RegisterOperand { subregister: other.subregister, ..one };
        return spot.change(position, |operands| operands[index] = changed.into());
    }
    let other = spot.pick_operand(choices, position, |operand| {
        operand.register().is_some_and(|other| other.is_def() == one.is_def())
    })?;
    (op.storage(other)?.bits() == bits).then(|| spot.change(position, |operands| operands.swap(index, other)))?
}

fn move_over_store(spot: &mut Spot, choices: &mut Choices) -> Option<String> {
    let position = spot.pick(choices, |op| op.is(Trait::Loads) || op.is(Trait::Stores))?;
    let stores: Vec<usize> = spot
        .near(position)
        .filter(|&other| spot.ops[other].is(Trait::Stores) || spot.ops[other].is(Trait::Call))
        .collect();
    spot.shift(position, choices.try_pick(&stores)?)
}

fn swap_dependent(spot: &mut Spot, choices: &mut Choices) -> Option<String> {
    let position = spot.pick(choices, |op| op.defs().next().is_some())?;
    let depends = |other: &Op| {
        other.registers().any(|(_, used)| spot.ops[position].defs().any(|(_, defined)| defined.overlaps(used)))
    };
    let next = (position + 1..spot.near(position).end)
        .find(|&other| !spot.ops[other].is(Trait::Meta) && depends(&spot.ops[other]))?;
    spot.shift(position, next)
}

/// Swaps the first and the last block that the block's branches or one of its PHIs name.
fn swap_targets(spot: &mut Spot, choices: &mut Choices) -> Option<String> {
    let phi = spot.pick(choices, |op| op.opcode() == "PHI").filter(|_| choices.chance(50));
    let chosen = spot
        .code
        .iter_mut()
        .enumerate()
        .filter(|(position, _)| phi.map_or(spot.ops[*position].is(Trait::Branch), |phi| phi == *position));
    let mut blocks = chosen
        .flat_map(|(_, instruction)| &mut instruction.operands)
        .filter(|operand| matches!(operand, Operand::Block(_)));
    let (first, last) = (blocks.next()?, blocks.next_back()?);
    std::mem::swap(first, last);
    Some(format!("{first} and {last} changed places in {}", if phi.is_some() { "a PHI" } else { "the branches" }))
}
