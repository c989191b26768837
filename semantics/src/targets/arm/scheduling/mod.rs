//! LLVM's scheduling models of Swift and of Cortex-A7, A8 and A9.
//!
//! The Cortex CPUs have itineraries, in whose tables a timing is the cycle in which an operand is written or read,
//! and operands count by position. LLVM applies its rules for loads and stores only where there are itineraries.
//! Swift has none, so its own rules take effect only on another CPU with the feature `+swift`.

mod claims;
mod loads;

use passproof_mir::{Operand, Register};

use super::{Offset, Shift, Transfer};
use crate::scheduling::{Claim, Costs, Model, Port, Predicate, Processor, Rule, Scheduling, names_register};
use crate::targets::nzcv::ALWAYS;
use crate::{Field, FieldKind, Op, Row, Trait};
use loads::{Discount, Statement};

pub(super) struct Models;

/// LLVM takes operand 3 for the shift, which it is only where there are a result and two sources.
static FAST_SHIFT: Predicate = Predicate::partial(
    "isSwiftFastImmShift",
    &[(FAST_SHIFT_OPCODES, |op| {
        let fast = [Shift::Lsl.encode(1), Shift::Lsl.encode(2), Shift::Lsr.encode(1)];
        op.instruction.operands.len() < 4 || op.immediate(3).is_some_and(|shift| fast.contains(&shift))
    })],
);

const FAST_SHIFT_OPCODES: &str = "{ADD,ADC,SUB,SBC,RSB,RSC,AND,BIC,EOR,ORR,CMP,CMNz,TST,TEQ}rsi PKH{BT,TB}
    t2{ADD,ADC,SUB,SBC,RSB,AND,BIC,EOR,ORR,ORN,CMP,CMNz,TST,TEQ}rs t2PKH{BT,TB}";

static PREDICATED: Predicate = Predicate::partial(
    "IsPredicatedPred",
    &[("*", |op| op.immediate("cond").or(op.immediate("choice")).is_some_and(|code| code != ALWAYS))],
);

/// Their rows take a register for the callee, and LLVM only a symbol.
const DIRECT_CALLS: [&str; 4] = ["BL", "BL_pred", "tBL", "tBLXi"];

static PREDICATES: &[&Predicate] = &[&FAST_SHIFT, &PREDICATED];

static PROCESSORS: [Processor; 3] = [
    Processor::new(&["swift"], 3, || Costs::parse(include_str!("swift.costs"), PREDICATES)),
    Processor::new(&["cortex-a7", "cortex-a8"], 2, || Costs::parse(include_str!("cortex-a8.costs"), PREDICATES)),
    Processor::new(&["cortex-a9"], 2, || Costs::parse(include_str!("cortex-a9.costs"), PREDICATES)),
];

fn has_itineraries(model: &Model) -> bool {
    model.knows_cpu() && model.target.cpu != "swift"
}

/// The latency by the itineraries alone. `None` where they lack a cycle, or the source is read too late to matter.
fn by_itinerary(model: &Model, (writer, written): Port, (reader, read): Port) -> Option<u32> {
    let timing = |op: &Op, position: usize| {
        let cost = model.cost(op);
        cost.writes.iter().chain(cost.reads).nth(position)
    };
    let (write, read) = (timing(writer, written)?, timing(reader, read)?);
    let cycles = u32::try_from(write.cycles - read.cycles + 1).ok()?;
    Some(cycles.saturating_sub(write.shares_path(read).into()))
}

fn is_implicit((op, position): Port) -> bool {
    op.operand(position).is_some_and(Operand::is_implicit)
}

/// Every shift of a register that an immediate can state, as a code and an amount.
fn shifts() -> impl Iterator<Item = (i64, i64)> {
    let each = |shift: Shift| (shift.amounts().min..=shift.amounts().max).map(move |amount| (shift as i64, amount));
    let kinds = [Shift::Lsl, Shift::Lsr, Shift::Asr, Shift::Ror, Shift::Rrx];
    let mut shifts: Vec<(i64, i64)> = kinds.into_iter().flat_map(each).collect();
    shifts.sort_by_key(|&(_, amount)| amount);
    shifts.into_iter()
}

fn offsets(mode: Offset) -> Option<Vec<i64>> {
    let either_way = |bit: u32| move |field: i64| [field, field | 1 << bit];
    match mode {
        Offset::Mode2Register => {
            let shifted = shifts().map(|(code, amount)| code << 13 | amount);
            Some([0].into_iter().chain(shifted).flat_map(either_way(12)).collect())
        }
        // Bit 9 says that the base moves first.
        Offset::Mode3 => Some([0, 1 << 9, 4].into_iter().flat_map(either_way(8)).collect()),
        Offset::Mode2Immediate => Some([0, 4].into_iter().flat_map(either_way(12)).collect()),
        _ => None,
    }
}

impl Scheduling for Models {
    fn processors(&self) -> &'static [Processor] {
        &PROCESSORS
    }

    fn subtargets(&self) -> Vec<[&'static str; 3]> {
        let cpus = [("swift", ""), ("cortex-a7", ""), ("cortex-a8", ""), ("cortex-a8", "+swift"), ("cortex-a9", "")];
        let triples = ["armv7-linux-gnueabihf", "thumbv7-linux-gnueabihf"];
        cpus.into_iter().flat_map(|(cpu, attrs)| triples.map(|triple| [triple, cpu, attrs])).collect()
    }

    fn predicates(&self) -> &'static [&'static Predicate] {
        PREDICATES
    }

    fn rules(&self) -> &'static [Rule] {
        loads::RULES
    }

    fn claims(&self) -> &'static [Claim] {
        claims::ALL
    }

    fn sample_registers(&self) -> &'static str {
        "r0 r1 r2 r3 r4 s0 s1 s2 d0 d1 d2 q0 q1"
    }

    fn sample_operands(&self, row: &Row, field: &Field) -> Option<Vec<Operand>> {
        let numbers = |values: Vec<i64>| values.into_iter().map(Operand::from).collect();
        let (none, mode) = (Register::None.used().into(), row.get::<Transfer>().map(|transfer| transfer.offset));
        match (field.name, field.kind, mode) {
            _ if DIRECT_CALLS.contains(&row.opcode.as_str()) => Some(Vec::new()),
            ("cond", ..) => Some(numbers([ALWAYS].into_iter().chain(0..ALWAYS).collect())),
            ("flags", ..) | ("Rm", _, Some(Offset::Mode2Immediate)) => Some(vec![none]),
            ("S", ..) => Some(vec![none, Register::physical("cpsr").defined().into()]),
            ("Rm", _, Some(Offset::Mode3)) => {
                let registers = ["r0", "r1", "r2"].map(|name| Register::physical(name).used().into());
                Some([none].into_iter().chain(registers).collect())
            }
            ("shift", ..) if row.position("Rm").is_some() => {
                Some(numbers(shifts().map(|(code, amount)| amount << 3 | code).collect()))
            }
            ("offset", FieldKind::Immediate(_), Some(mode)) => offsets(mode).map(numbers),
            _ => None,
        }
    }

    fn sample_instructions(&self) -> &'static str {
        "$r0 = COPY $r1"
    }

    fn complete(&self, row: &Row, operands: &mut [Operand]) {
        if let Some(flags) = row.position("flags").filter(|&flags| operands[flags - 1] != ALWAYS.into()) {
            operands[flags] = Register::physical("cpsr").used().into();
        }
    }

    fn micro_ops(&self, model: &Model, op: &Op) -> u32 {
        if has_itineraries(model)
            && let Some(count) = loads::swift_micro_ops(op, model.target)
        {
            return count;
        }
        model.cost(op).micro_ops
    }

    fn latency(&self, model: &Model, op: &Op) -> u32 {
        let discount =
            if has_itineraries(model) { Discount::of(Statement::Instruction, op, model.target) } else { None };
        discount.unwrap_or_default().apply(model.cost(op).latency)
    }

    fn latency_between(&self, model: &Model, writer: Port, reader: Port) -> u32 {
        let op = writer.0;
        if !has_itineraries(model) {
            return model.latency_by_advance(writer, reader);
        }
        if names_register(op, writer.1, &["cpsr"]) {
            return match op.opcode() {
                "FMSTAT" if model.target.cpu == "cortex-a9" && !model.target.has("swift") => 1,
                "FMSTAT" => 20,
                _ if reader.0.is(Trait::Branch) => 0,
                _ => model.latency(op),
            };
        }
        let discount = Discount::of(Statement::Instruction, op, model.target).unwrap_or_default();
        let listed =
            if is_implicit(writer) || is_implicit(reader) { None } else { by_itinerary(model, writer, reader) };
        listed.map_or_else(|| model.latency(op).max(model.default_latency(op)), |cycles| discount.apply(cycles))
    }

    fn selection_latency(&self, model: &Model, writer: Port, reader: Port) -> Option<u32> {
        if !has_itineraries(model) {
            return None;
        }
        let discount = Discount::of(Statement::Selection, writer.0, model.target)?;
        Some(discount.apply(by_itinerary(model, writer, reader)?))
    }
}
