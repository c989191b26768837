//! Loads, stores and steps of a base, taken apart and put together.

use passproof_mir::{Instruction, Operand, Register, RegisterFlag, RegisterOperand};
use passproof_semantics::targets::arm::{Indexing, InstructionSet, Shape, Transfer};
use passproof_semantics::{FieldKind, Op, Row, Term};

use super::rules::{self, Goal, number};
use crate::Context;

/// Operands by the names of their fields.
pub(super) type Named = Vec<(&'static str, Operand)>;

const ALWAYS: i64 = 14;

/// The fields that say when, or in which lanes, an instruction acts.
const PREDICATE: [&str; 5] = ["cond", "flags", "vpred", "mask", "counter"];

fn bare(operand: &RegisterOperand) -> RegisterOperand {
    let mut plain = if operand.is_def() { operand.register.defined() } else { operand.register.used() };
    plain.flags.set(RegisterFlag::Undef, operand.is(RegisterFlag::Undef));
    RegisterOperand { subregister: operand.subregister, ..plain }
}

fn predicate(op: &Op) -> Named {
    let operand = |name| op.operand(name).map(|it| it.register().map_or(*it, |register| bare(register).into()));
    PREDICATE.into_iter().filter_map(|name| Some((name, operand(name)?))).collect()
}

/// `None` where the instruction always acts.
pub(super) fn condition(op: &Op) -> Option<i64> {
    op.immediate("cond").filter(|&code| code != ALWAYS)
}

/// The instruction of `row` with these operands, if they cover its fields.
pub(super) fn assemble(row: &Row, named: &Named, list: &[RegisterOperand]) -> Option<Instruction> {
    let fields = row.fields.iter().filter(|field| !matches!(field.kind, FieldKind::List));
    let operands = fields.map(|field| named.iter().find(|(name, _)| *name == field.name).map(|&(_, operand)| operand));
    let operands = operands.collect::<Option<Vec<_>>>()?;
    Some(row.instruction(operands.into_iter().chain(list.iter().map(|&register| register.into()))))
}

/// A load or store at a constant offset from a register, without writeback.
#[derive(Clone)]
pub(super) struct Access {
    pub transfer: Transfer,
    pub base: RegisterOperand,
    /// Of the lowest byte.
    pub offset: Term,
    /// From the lowest address up.
    pub registers: Vec<RegisterOperand>,
    pub predicate: Named,
}

impl Access {
    pub fn of(op: &Op) -> Option<Self> {
        let transfer: Transfer =
            *op.fact().filter(|it: &&Transfer| it.indexing == Indexing::Offset && !op.has("Rm"))?;
        let register = |operand: Option<&Operand>| Some(bare(operand?.register()?));
        let registers = transfer.registers(op).into_iter().map(|position| register(op.operand(position)));
        let registers = registers.collect::<Option<Vec<_>>>()?;
        let mut access = Self {
            transfer,
            base: register(op.operand("Rn"))?,
            offset: number(0),
            registers,
            predicate: predicate(op),
        };
        access.offset = match transfer.shape {
            Shape::List(order) => order.span(number(access.bytes())).0,
            _ => transfer.offset.decode(op.number("offset")?.truncate(32)),
        };
        Some(access)
    }

    pub fn bytes(&self) -> i64 {
        self.registers.len() as i64 * i64::from(self.transfer.data.bytes())
    }

    pub fn goal(&self, step: i64) -> Goal {
        rules::with_step(self.offset, number(self.bytes()), number(step), false)
    }

    /// The instructions of an accepted shape that move these registers and meet the goal. Those that write the base
    /// back put it in `moved`.
    pub fn instructions<'a>(
        &'a self,
        context: &'a Context,
        accepts: impl Fn(Shape) -> bool + 'a,
        goal: Goal,
        moved: Option<Register>,
    ) -> impl Iterator<Item = Instruction> + 'a {
        let fits = move |it: &Transfer| {
            (it.loads, it.data) == (self.transfer.loads, self.transfer.data)
                && (it.indexing == Indexing::Offset) == moved.is_none()
                && accepts(it.shape)
        };
        Transfer::rows(context.target, fits).filter_map(move |(row, transfer)| {
            let (guard, field) = rules::meets(transfer, goal);
            let has_same_predicate = self.predicate.iter().all(|(name, _)| row.position(name).is_some());
            (has_same_predicate && context.holds(guard)).then_some(())?;
            let mut named = self.predicate.clone();
            named.extend([
                ("Rn", self.base.into()),
                ("Rm", Register::None.used().into()),
                ("offset", context.operand(field)),
            ]);
            named.extend(moved.map(|register| ("wb", register.defined().into())));
            named.extend(["Rt", "Rt2"].into_iter().zip(self.registers.iter().map(|&register| register.into())));
            assemble(row, &named, if matches!(transfer.shape, Shape::List(_)) { &self.registers } else { &[] })
        })
    }
}

/// `result = source + bytes`.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub result: Register,
    pub source: RegisterOperand,
    pub bytes: Term,
    pub sets_flags: bool,
}

/// The opcodes that add and subtract a constant, the bytes in a unit of it, and where LLVM selects them.
pub(super) const STEPS: [([&str; 2], i64, Option<InstructionSet>); 9] = [
    (["ADDri", "SUBri"], 1, Some(InstructionSet::Arm)),
    (["t2ADDri", "t2SUBri"], 1, Some(InstructionSet::Thumb2)),
    (["t2ADDri12", "t2SUBri12"], 1, Some(InstructionSet::Thumb2)),
    (["tADDi3", "tSUBi3"], 1, Some(InstructionSet::Thumb1)),
    (["tADDi8", "tSUBi8"], 1, Some(InstructionSet::Thumb1)),
    (["tADDrSPi", ""], 4, Some(InstructionSet::Thumb1)),
    (["t2ADDspImm", "t2SUBspImm"], 1, None),
    (["t2ADDspImm12", "t2SUBspImm12"], 1, None),
    (["tADDspi", "tSUBspi"], 4, None),
];

impl Step {
    pub fn of(op: &Op) -> Option<Self> {
        let &(opcodes, unit, _) = STEPS.iter().find(|(opcodes, ..)| opcodes.contains(&op.opcode()))?;
        let amount = op.number("modified").or_else(|| op.number("imm"))?.truncate(32) * unit;
        Some(Self {
            result: op.register("Rd")?,
            source: bare(op.operand("Rn")?.register()?),
            bytes: if op.opcode() == opcodes[0] { amount } else { -amount },
            sets_flags: op.has("S"),
        })
    }

    /// The instructions that might do it, of which the caller takes a legal one.
    pub fn instructions<'a>(
        self,
        context: &'a Context,
        predicate: &'a Named,
    ) -> impl Iterator<Item = Instruction> + 'a {
        let target = context.target;
        let own = STEPS.into_iter().filter(|&(.., set)| set == Some(InstructionSet::of(target)));
        own.filter_map(move |(opcodes, unit, _)| {
            let opcode = opcodes[usize::from(context.holds(self.bytes.sign()))];
            let row = target.table.layouts(opcode.into()).first()?;
            let (fits, amount) = rules::step_field(row, self.bytes.abs(), unit);
            let amount = context.holds(fits).then(|| context.operand(amount))?;
            let flags = if self.sets_flags { Register::physical("cpsr").defined() } else { Register::None.used() };
            let mut named = predicate.clone();
            named.extend([("Rd", self.result.defined().into()), ("Rn", self.source.into()), ("S", flags.into())]);
            named.extend([("modified", amount), ("imm", amount)]);
            assemble(row, &named, &[])
        })
    }
}
