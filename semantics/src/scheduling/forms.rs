//! The instructions on which a scheduling model is tried, by the fuzzer and by the claims.

use passproof_mir::{Instruction, Operand, Register};

use super::{Model, Scheduling};
use crate::{Class, Field, FieldKind, Range, Row};

/// A field with more values than this is stood for by a few of them.
const LISTED_IN_FULL: i128 = 256;

/// An opcode, and the operands that each of its fields is tried with.
pub struct Form {
    /// The instruction with the first choice of each.
    pub plainest: Instruction,
    /// `None` for an instruction that is taken as it stands.
    pub row: Option<&'static Row>,
    pub choices: Vec<Vec<Operand>>,
    scheduling: &'static dyn Scheduling,
}

pub(super) fn is_abridged(range: Range) -> bool {
    (i128::from(range.max) - i128::from(range.min)) / i128::from(range.step) >= LISTED_IN_FULL
}

fn immediates(range: Range) -> Vec<Operand> {
    let values: Vec<i64> = match is_abridged(range) {
        true => [0, 1, 2, 4, -1].map(|steps| steps * range.step).into_iter().chain([range.min, range.max]).collect(),
        false => (range.min / range.step..=range.max / range.step).map(|steps| steps * range.step).collect(),
    };
    values.into_iter().filter(|&value| range.contains(value)).map(Operand::from).collect()
}

fn choices(scheduling: &dyn Scheduling, row: &Row, field: &Field) -> Vec<Operand> {
    let registers = |class: Class| {
        scheduling
            .sample_registers()
            .split_whitespace()
            .filter(move |name| (class.admits)(name))
            .map(Register::physical)
    };
    scheduling.sample_operands(row, field).unwrap_or_else(|| match field.kind {
        FieldKind::Def(class) => registers(class).map(|register| register.defined().into()).collect(),
        FieldKind::Use(class) | FieldKind::Source(class) => {
            registers(class).map(|register| register.used().into()).collect()
        }
        FieldKind::Immediate(range) => immediates(range),
        FieldKind::Block | FieldKind::Any | FieldKind::List => Vec::new(),
    })
}

impl Form {
    /// The forms of the opcodes that the CPU has and its table lists.
    pub fn all(model: &Model) -> Vec<Self> {
        let (scheduling, target) = (model.scheduling, model.target);
        let rows = target.table.rows();
        let rows = rows.filter(|row| row.exists_on(target) && model.lists(&row.opcode));
        let from_rows = rows.filter_map(|row| {
            let choices: Vec<_> = row.fields.iter().map(|field| choices(scheduling, row, field)).collect();
            let first = choices.iter().map(|each| each.first().copied()).collect::<Option<Vec<_>>>()?;
            Some(Self { plainest: row.instruction(first), row: Some(row), choices, scheduling })
        });
        let written = scheduling.sample_instructions().lines().filter_map(|line| Instruction::parse(line.trim()).ok());
        from_rows.chain(written.map(|plainest| Self { plainest, row: None, choices: Vec::new(), scheduling })).collect()
    }

    /// The instruction with one operand for each of the `choices`. It may break a rule of its row.
    pub fn instruction(&self, mut operands: Vec<Operand>) -> Instruction {
        let Some(row) = self.row else { return self.plainest.clone() };
        for (position, field) in row.fields.iter().enumerate() {
            let Some(other) = field.tied_to.and_then(|name| row.position(name)) else { continue };
            if let Some(&used) = operands[position.max(other)].register() {
                operands[position.min(other)] = used.register.defined().into();
            }
        }
        self.scheduling.complete(row, &mut operands);
        row.instruction(operands)
    }
}
