//! What the pass knows of each instruction, and which ones may change places.

use passproof_mir::{Instruction, MemoryFlag, Operand, Pointer, Register, RegisterFlag};
use passproof_semantics::targets::amdgpu::{Bank, Direction, Format, Transfer, Unit};
use passproof_semantics::{Op, Row, Target, Term};

use super::{Rewriter, faults, rules};
use crate::reference::are_apart;
use crate::{Context, Footprint};

const LDS: u32 = 1;
const GLOBAL: u32 = 2;
const SCRATCH: u32 = 4;

const ADDRESSING_MODES: [&str; 5] = ["OFFSET", "OFFEN", "IDXEN", "BOTHEN", "ADDR64"];

pub(super) struct Entry {
    pub instruction: Instruction,
    pub footprint: Footprint,
    pub access: Option<Access>,
}

/// A plain load or store whose address is made of values that never change.
pub(super) struct Access {
    pub row: &'static Row,
    pub unit: Unit,
    pub base: Base,
    /// In bytes.
    pub offset: Term,
    /// `None` where it is not one stretch of known length.
    pub bytes: Option<u32>,
    /// The `result` or `data` operand, with its bank and size.
    pub data: Option<(Operand, Bank, u32)>,
}

/// Equal for two accesses whose offsets count from the same place.
#[derive(PartialEq)]
pub(super) struct Base {
    unit: Unit,
    mode: Option<&'static str>,
    operands: Vec<Operand>,
}

/// The operand as a value, whatever its flags say.
pub(super) fn plain(operand: Operand) -> Operand {
    let Operand::Register(mut register) = operand else { return operand };
    register.flags = Default::default();
    register.into()
}

impl Entry {
    pub fn new(instruction: Instruction, rewriter: &Rewriter) -> Self {
        let context = rewriter.context;
        let Ok(op) = Op::decode(&instruction, rewriter.classes, context.target) else {
            return Self {
                instruction,
                footprint: Footprint { is_barrier: true, ..Footprint::default() },
                access: None,
            };
        };
        let mut footprint = Footprint::of(&op);
        footprint.memory.spaces = spaces(&op, context);
        if context.planted(faults::IGNORE_EXEC) {
            footprint.reads.retain(|place| !place.slot.name().starts_with("exec"));
        }
        let mut access = Access::of(&op, rewriter);
        if footprint.memory.is_ordered {
            access = None;
        }
        Self { instruction, footprint, access }
    }

    pub fn immediate(&self, field: &str) -> Option<i64> {
        self.instruction.operands[self.access.as_ref()?.row.position(field)?].immediate()
    }

    pub fn conflicts(&self, other: &Entry, context: &Context) -> bool {
        let (mine, theirs) = (&self.footprint, &other.footprint);
        let miss = || {
            self.access.as_ref().zip(other.access.as_ref()).is_some_and(|(one, two)| {
                let run = |access: &Access| Some((access.offset, i64::from(access.bytes?)));
                if one.base == two.base {
                    run(one).zip(run(two)).is_some_and(|(one, two)| context.holds(are_apart(one, two)))
                } else {
                    context.planted(faults::IGNORE_ALIASING)
                }
            })
        };
        theirs.is_barrier
            || mine.conflicts_in_registers(theirs)
            || (mine.conflicts_in_memory(theirs, context) && !miss())
    }
}

/// The memories in which a store could matter to the instruction.
fn spaces(op: &Op, context: &Context) -> u32 {
    let Some(transfer) = op.fact::<Transfer>() else { return u32::MAX };
    let is_invariant = matches!(&op.instruction.memory[..], [operand] if operand.is(MemoryFlag::Invariant)
        && operand.size.is_some() && operand.size == transfer.bytes.map(u64::from)
        && !matches!(operand.pointer, Pointer::Constant(_)));
    match (transfer.direction, transfer.unit) {
        (Direction::Load, _) if is_invariant => 0,
        (Direction::ToLds, _) => LDS | GLOBAL | SCRATCH,
        (_, Unit::Ds) => LDS,
        (_, Unit::Flat) if context.planted(faults::FLAT_IS_GLOBAL) => GLOBAL,
        (_, Unit::Flat) => LDS | GLOBAL | SCRATCH,
        (_, Unit::Buffer | Unit::TypedBuffer) => GLOBAL | SCRATCH,
        (_, Unit::Scratch) => SCRATCH,
        (_, Unit::Scalar | Unit::ScalarBuffer | Unit::Image | Unit::Global) => GLOBAL,
    }
}

impl Access {
    fn of(op: &Op, rewriter: &Rewriter) -> Option<Self> {
        let (row, transfer, target) = (op.row?, op.fact::<Transfer>()?, rewriter.context.target);
        let is_set = |field: &str| op.immediate(field).is_some_and(|value| value != 0);
        let is_plain = matches!(transfer.direction, Direction::Load | Direction::Store);
        if !is_plain || ["swz", "gds"].into_iter().any(is_set) || op.instruction.memory.len() != 1 {
            return None;
        }
        let offset = if transfer.unit == Unit::Image { rules::number(0) } else { rules::offset_of(op)? };
        let format = op.immediate("format").and_then(|code| Format::decode(code, target));
        let data = ["result", "data"].into_iter().find_map(|field| {
            let Register::Virtual(id) = op.register(field)? else { return None };
            Some((*op.operand(field)?, Bank::of(rewriter.classes.get(&id)?), op.storage(field)?.bits() / 32))
        });
        Some(Self {
            row,
            unit: transfer.unit,
            base: Base::of(op, row, transfer.unit, target)?,
            offset: offset * i64::from(transfer.unit.offset_scale(target)),
            bytes: transfer.bytes.or(format.map(Format::bytes)),
            data,
        })
    }
}

impl Base {
    fn of(op: &Op, row: &Row, unit: Unit, target: &Target) -> Option<Self> {
        let is_address =
            |name: &str| name.starts_with("vaddr") || ["saddr", "sbase", "srsrc", "ssamp", "soffset"].contains(&name);
        let fields = row.fields.iter().zip(&op.instruction.operands).filter(|(field, _)| is_address(field.name));
        let steady = fields.map(|(_, &operand)| match operand {
            Operand::Register(used) if used.is(RegisterFlag::Undef) => None,
            Operand::Register(used) => match used.register {
                Register::Physical(name) if !target.register(name)?.places()[0].slot.is_zero() => None,
                _ => Some(plain(operand)),
            },
            Operand::Immediate(_) => Some(operand),
            _ => None,
        });
        // The descriptor of a stack interleaves the lanes' dwords.
        let is_on_stack = op.instruction.memory.iter().any(|operand| operand.address_space == 5);
        let unit = match unit {
            Unit::Buffer | Unit::TypedBuffer if is_on_stack => return None,
            Unit::TypedBuffer => Unit::Buffer,
            Unit::Flat => Unit::Global,
            other => other,
        };
        let mode = ADDRESSING_MODES.into_iter().find(|mode| row.opcode.contains(mode));
        Some(Self { unit, mode, operands: steady.collect::<Option<_>>()? })
    }
}
