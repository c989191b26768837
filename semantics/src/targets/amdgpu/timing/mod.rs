//! Waits and hazard padding. They change only when things happen, so they mean nothing to the model, and three
//! analyses withhold the proof from a pass that may have weakened one, or made one necessary.

mod counters;
mod hazards;
mod padding;
mod waits;

use passproof_mir::{Instruction, Operand, RegisterFlag};

use crate::{Field, Op, Program, Range, Row, Trait};

const COUNT: Field = Field::immediate("simm16", Range::ANY);

/// They steer the scheduler or the speed of a wave, and no result depends on them. With the first generation.
const HINTS: &[(&str, u32)] = &[
    ("S_DELAY_ALU", 11),
    ("S_CLAUSE", 10),
    ("S_SLEEP", 6),
    ("S_SETPRIO", 6),
    ("SCHED_BARRIER", 6),
    ("SCHED_GROUP_BARRIER", 6),
    ("SI_MASKED_UNREACHABLE", 6),
];

pub(super) fn rows() -> Vec<Row> {
    let hint = |&(opcode, first): &(&str, u32)| Row::new(opcode, [Field::list("rest")], |_| {}).since(first);
    let mut rows: Vec<Row> = HINTS.iter().map(hint).collect();
    rows.push(Row::new("S_WAITCNT_DEPCTR", [COUNT], |_| {}).since(10));
    rows.extend(waits::rows());
    rows.into_iter().map(|row| row.with(Trait::SideEffects)).collect()
}

pub(super) fn blind_spot(before: &Program, after: &Program) -> Option<&'static str> {
    if counters::waits_less(before, after) {
        return Some("a wait that is dropped, weakened or passed");
    }
    if hazards::are_new(before, after) {
        return Some("a new hazard, where the hazard recognizer may already have run");
    }
    padding::is_disturbed(before, after).then_some("a change around the padding for a hazard")
}

/// Whether the function is from ahead of frame layout, and so from well ahead of the hazard recognizer.
fn is_early(program: &Program) -> bool {
    !program.function.classes.is_empty() || program.function.instructions().any(Instruction::has_frame_index)
}

/// What an instruction is known by on both sides: its opcode and explicit operands, without liveness flags.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Spelling(&'static str, Vec<Operand>);

impl Spelling {
    fn of(op: &Op) -> Self {
        let plain = |operand: &Operand| match operand {
            Operand::Register(register) => {
                let mut plain = register.register.used();
                plain.subregister = register.subregister;
                plain.flags.set(RegisterFlag::Def, register.is_def());
                Some(plain.into())
            }
            // Blocks and metadata are numbered anew.
            Operand::Block(_) | Operand::Other(_) => None,
            _ => Some(*operand),
        };
        Self(op.opcode(), op.instruction.operands.iter().filter(|it| !it.is_implicit()).filter_map(plain).collect())
    }
}

/// Whether the instruction takes no part in timing.
fn emits_nothing(op: &Op) -> bool {
    op.is(Trait::Meta) || matches!(op.opcode(), "KILL" | "IMPLICIT_DEF" | "FAKE_USE")
}
