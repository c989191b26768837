//! What LLVM believes an instruction to cost, and the predicates by which it decides.
//!
//! A target implements [`Scheduling`], and a [`Model`] answers for one of its CPUs. The answers are LLVM's, mistakes
//! included: [`claims`] holds them against the semantics.

mod claims;
mod costs;
mod forms;
mod opcodes;
mod uses;

use std::sync::LazyLock;

use passproof_mir::{Operand, Register, RegisterFlag, RegisterOperand};

pub use claims::{Claim, ClaimResult, ClaimVerdict, Counterexample, Trial, claims};
pub use costs::{Cost, Costs, Timing};
pub use forms::Form;
pub use uses::{Dependence, dependences};

use crate::{Field, Op, Row, Target, Trait, targets};

/// The opcodes that usually emit no code.
const TRANSIENT: &str = "COPY IMPLICIT_DEF KILL PHI INSERT_SUBREG SUBREG_TO_REG REG_SEQUENCE";

/// The load latency that LLVM assumes of a CPU that states none.
const DEFAULT_LOAD_LATENCY: u32 = 4;

/// Some opcodes, as a pattern such as `ADD{W,X}rs COPY`, and what is computed from an instruction of theirs.
pub type Case<T> = (&'static str, fn(&Op) -> T);

/// The value of the first case that has the instruction's opcode.
pub fn by_opcode<T>(cases: &[Case<T>], op: &Op) -> Option<T> {
    cases.iter().find(|(pattern, _)| opcodes::matches(pattern, op.opcode())).map(|(_, value)| value(op))
}

pub struct Predicate {
    /// LLVM's own.
    pub name: &'static str,
    cases: &'static [Case<bool>],
    /// Whether LLVM's answer is `false` for every other opcode. If not, it never asks about them.
    pub is_total: bool,
}

impl Predicate {
    pub const fn total(name: &'static str, cases: &'static [Case<bool>]) -> Self {
        Self { name, cases, is_total: true }
    }

    pub const fn partial(name: &'static str, cases: &'static [Case<bool>]) -> Self {
        Self { name, cases, is_total: false }
    }

    pub fn concerns(&self, opcode: &str) -> bool {
        self.cases.iter().any(|(pattern, _)| opcodes::matches(pattern, opcode))
    }

    /// `None` for an opcode that it does not concern.
    pub fn answer(&self, op: &Op) -> Option<bool> {
        by_opcode(self.cases, op)
    }

    pub fn holds(&self, op: &Op) -> bool {
        self.answer(op) == Some(true)
    }
}

/// A function of LLVM's that computes a number from an instruction's operands.
pub struct Rule {
    pub name: &'static str,
    /// `None` where it says nothing of the opcode or the CPU.
    pub value: fn(&Op, &Target) -> Option<i64>,
}

pub struct Processor {
    pub cpus: &'static [&'static str],
    /// What LLVM assumes of a load's result for which it has no figure.
    load_latency: u32,
    costs: LazyLock<Costs>,
}

impl Processor {
    pub const fn new(cpus: &'static [&'static str], load_latency: u32, costs: fn() -> Costs) -> Self {
        Self { cpus, load_latency, costs: LazyLock::new(costs) }
    }
}

/// An instruction and the position of one of its register operands.
pub type Port<'a> = (&'a Op<'a>, usize);

/// What a target supplies. The provided methods are LLVM's way with a CPU that has no itineraries.
pub trait Scheduling: Sync {
    fn processors(&self) -> &'static [Processor];

    /// The triples, CPUs and attributes that together reach every predicate and rule.
    fn subtargets(&self) -> Vec<[&'static str; 3]>;

    fn predicates(&self) -> &'static [&'static Predicate];

    fn rules(&self) -> &'static [Rule] {
        &[]
    }

    fn claims(&self) -> &'static [Claim];

    /// The few registers that a [`Form`] draws on, so that operands often coincide.
    fn sample_registers(&self) -> &'static str;

    /// The operands worth trying in a field whose range or class does not tell them, the plainest first.
    fn sample_operands(&self, row: &Row, field: &Field) -> Option<Vec<Operand>>;

    /// Instructions, one a line, of the opcodes whose rows cannot make any.
    fn sample_instructions(&self) -> &'static str;

    /// Sets the operands that follow from the others.
    fn complete(&self, _row: &Row, _operands: &mut [Operand]) {}

    fn micro_ops(&self, model: &Model, op: &Op) -> u32 {
        model.cost(op).micro_ops
    }

    fn latency(&self, model: &Model, op: &Op) -> u32 {
        model.cost(op).latency
    }

    fn latency_between(&self, model: &Model, writer: Port, reader: Port) -> u32 {
        model.latency_by_advance(writer, reader)
    }

    /// The same latency as instruction selection sees it, where a rule of its own has a say.
    fn selection_latency(&self, _model: &Model, _writer: Port, _reader: Port) -> Option<u32> {
        None
    }
}

#[derive(Clone, Copy)]
pub struct Model<'t> {
    pub target: &'t Target,
    pub scheduling: &'static dyn Scheduling,
    processor: Option<&'static Processor>,
}

/// Each target's [`Scheduling::subtargets`].
pub fn subtargets() -> impl Iterator<Item = [&'static str; 3]> {
    targets::ALL.iter().filter_map(|architecture| architecture.scheduling()).flat_map(Scheduling::subtargets)
}

impl<'t> Model<'t> {
    /// `None` for an architecture with no scheduling model. On a CPU with no table, every cost is an estimate.
    pub fn of(target: &'t Target) -> Option<Self> {
        let scheduling = target.architecture.scheduling()?;
        let processor = scheduling.processors().iter().find(|processor| processor.cpus.contains(&target.cpu.as_str()));
        Some(Self { target, scheduling, processor })
    }

    pub fn knows_cpu(&self) -> bool {
        self.processor.is_some()
    }

    /// Whether the CPU's table has the opcode. If not, its figures are an estimate.
    pub fn lists(&self, opcode: &str) -> bool {
        self.processor.is_some_and(|processor| !processor.costs.cases(opcode).is_empty())
    }

    /// Whether a predicate or a rule has a say in the cost of the instruction's opcode.
    pub fn looks_at_operands(&self, op: &Op) -> bool {
        self.processor.is_some_and(|processor| processor.costs.cases(op.opcode()).len() > 1)
            || !self.rules(op).is_empty()
    }

    /// The line of the CPU's table that applies, before any rule.
    pub fn cost(&self, op: &Op) -> Cost {
        self.processor.and_then(|processor| processor.costs.of(op)).unwrap_or_else(|| {
            let latency = self.default_latency(op);
            Cost { when: &[], micro_ops: latency.min(1), latency, writes: &[], reads: &[] }
        })
    }

    pub fn micro_ops(&self, op: &Op) -> u32 {
        self.scheduling.micro_ops(self, op)
    }

    pub fn latency(&self, op: &Op) -> u32 {
        self.scheduling.latency(self, op)
    }

    /// The cycles from the issue of the writer until the reader may issue.
    pub fn latency_between(&self, writer: Port, reader: Port) -> u32 {
        self.scheduling.latency_between(self, writer, reader)
    }

    pub fn selection_latency(&self, writer: Port, reader: Port) -> Option<u32> {
        self.scheduling.selection_latency(self, writer, reader)
    }

    /// The names of the predicates that hold, whether or not this CPU asks them.
    pub fn predicates(&self, op: &Op) -> Vec<&'static str> {
        self.scheduling.predicates().iter().filter(|each| each.holds(op)).map(|each| each.name).collect()
    }

    /// The value of each rule that says something of the instruction.
    pub fn rules(&self, op: &Op) -> Vec<(&'static str, i64)> {
        self.scheduling.rules().iter().filter_map(|rule| Some((rule.name, (rule.value)(op, self.target)?))).collect()
    }

    /// What LLVM assumes where its model is silent.
    pub fn default_latency(&self, op: &Op) -> u32 {
        if op.is(Trait::Meta) || opcodes::matches(TRANSIENT, op.opcode()) {
            0
        } else if op.is(Trait::Loads) {
            self.processor.map_or(DEFAULT_LOAD_LATENCY, |processor| processor.load_latency)
        } else {
            1
        }
    }

    /// A result is ready some cycles after issue, and a source may be wanted some cycles late: always, or only when
    /// it comes by certain paths. Results and sources are each counted from the instruction's first.
    pub fn latency_by_advance(&self, (writer, written): Port, (reader, read): Port) -> u32 {
        let earlier = |op: &Op, position: usize, counts: fn(&RegisterOperand) -> bool| {
            op.instruction.operands[..position].iter().filter_map(Operand::register).filter(|&it| counts(it)).count()
        };
        let result = earlier(writer, written, |operand| operand.is_def());
        let source = earlier(reader, read, |operand| !operand.is_def() && !operand.is(RegisterFlag::Undef));
        let Some(write) = self.cost(writer).writes.get(result) else { return self.default_latency(writer) };
        let advance = self.cost(reader).reads.get(source).filter(|read| read.paths == 0 || read.shares_path(write));
        (write.cycles - advance.map_or(0, |read| read.cycles)).max(0).unsigned_abs()
    }
}

/// Whether the operand at `position` is one of the named physical registers.
pub fn names_register(op: &Op, position: usize, names: &[&str]) -> bool {
    matches!(op.register(position), Some(Register::Physical(name)) if names.contains(&name.as_str()))
}
