//! Builds a row from an instruction's class, its syntax and its behaviour.

use std::sync::Arc;

use passproof_mir::{Flags, Name, Operand};
use passproof_smt::Term;
use smallvec::SmallVec;

use super::form::{Address, Form, Mark, Mode, Unit, needs_extender};
use super::syntax::{Input, Syntax};
use crate::{FieldKind, Machine, Op, Row, Storage, Trait};

/// Gets the sources in the order of the syntax.
type Behaviour = Arc<dyn Fn(&mut Machine, &[Term]) + Send + Sync>;

#[derive(Clone)]
pub(super) struct Definition {
    opcode: Name,
    syntax: String,
    unit: Unit,
    behaviour: Behaviour,
    slots: u8,
    marks: Flags<Mark>,
    traits: Vec<Trait>,
    since: u32,
    reads: &'static [&'static str],
    writes: &'static [&'static str],
    access: Option<(Mode, u32)>,
    with_new_predicate: Option<Name>,
    with_new_value: Option<Name>,
}

impl Unit {
    /// An instruction whose one result is a function of its sources.
    pub(super) fn value<const N: usize>(
        self,
        opcode: &str,
        syntax: &str,
        result: impl Fn([Term; N]) -> Term + Send + Sync + 'static,
    ) -> Definition {
        self.value_with(opcode, syntax, move |_, sources| result(sources))
    }

    /// As [`Self::value`], for one that also saturates, or honours flags such as `nsw`.
    pub(super) fn value_with<const N: usize>(
        self,
        opcode: &str,
        syntax: &str,
        result: impl Fn(&mut Machine, [Term; N]) -> Term + Send + Sync + 'static,
    ) -> Definition {
        self.action(opcode, syntax, move |m, sources| {
            let value = result(m, sources);
            set_result(m, 0, value);
        })
    }

    pub(super) fn action<const N: usize>(
        self,
        opcode: &str,
        syntax: &str,
        behaviour: impl Fn(&mut Machine, [Term; N]) + Send + Sync + 'static,
    ) -> Definition {
        self.variadic(opcode, syntax, move |m, sources| {
            behaviour(m, sources.try_into().expect("a behaviour takes as many sources as its syntax has"));
        })
    }

    /// For families whose members differ in the number of their sources.
    pub(super) fn variadic(
        self,
        opcode: &str,
        syntax: &str,
        behaviour: impl Fn(&mut Machine, &[Term]) + Send + Sync + 'static,
    ) -> Definition {
        self.define(opcode, syntax, Arc::new(behaviour))
    }

    fn define(self, opcode: &str, syntax: &str, behaviour: Behaviour) -> Definition {
        let (slots, traits): (u8, &[Trait]) = match self {
            Self::Alu32 => (0b1111, &[]),
            Self::Xtype | Self::Float | Self::Control | Self::Jump => (0b1100, &[]),
            Self::Load => (0b0011, &[Trait::Loads]),
            Self::Store => (0b0011, &[Trait::Stores]),
            Self::Memop => (0b0001, &[Trait::Loads, Trait::Stores]),
            Self::System => (0b0001, &[Trait::SideEffects]),
            Self::Endloop => (0, &[Trait::Branch]),
        };
        Definition {
            opcode: opcode.into(),
            syntax: syntax.into(),
            unit: self,
            behaviour,
            slots,
            marks: Flags::default(),
            traits: traits.to_vec(),
            since: 0,
            reads: &[],
            writes: if syntax.contains("sat") { &["usr_ovf"] } else { &[] },
            access: None,
            with_new_predicate: None,
            with_new_value: None,
        }
    }
}

/// A truth value fills a predicate register, and is 0 or 1 in a general one.
pub(super) fn set_result(m: &mut Machine, position: usize, value: Term) {
    let value = match (value.width(), m.op().storage(position).map(Storage::bits)) {
        (1, Some(8)) => value.sext(8),
        (1, Some(bits)) => value.zext(bits),
        _ => value,
    };
    m.set(position, value);
}

impl Definition {
    pub fn in_slots(self, slots: &[u8]) -> Self {
        Self { slots: slots.iter().map(|slot| 1 << slot).sum(), ..self }
    }

    pub fn marked(self, mark: Mark) -> Self {
        Self { marks: self.marks.with(mark), ..self }
    }

    pub fn with(mut self, property: Trait) -> Self {
        self.traits.push(property);
        self
    }

    /// The first version of the architecture that has it.
    pub fn since(self, since: u32) -> Self {
        Self { since, ..self }
    }

    pub fn reads(self, reads: &'static [&'static str]) -> Self {
        Self { reads, ..self }
    }

    pub fn writes(self, writes: &'static [&'static str]) -> Self {
        Self { writes, ..self }
    }

    pub fn accessing(self, mode: Mode, bytes: u32) -> Self {
        Self { access: Some((mode, bytes)), ..self }
    }

    pub fn with_new_value(self, opcode: Option<Name>) -> Self {
        Self { with_new_value: opcode, ..self }
    }

    pub fn with_new_predicate(self, opcode: &str) -> Self {
        Self { with_new_predicate: Some(opcode.into()), ..self }
    }

    /// The same instruction under another name and syntax.
    pub fn renamed(&self, opcode: &str, syntax: &str) -> Self {
        Self { opcode: opcode.into(), syntax: syntax.into(), ..self.clone() }
    }

    /// The instruction under `if (Pv)` or `if (!Pv)`. `sense` is `t` or `f`, and `new` is `new` or empty.
    pub fn predicated(&self, opcode: &str, sense: &str, new: &str) -> Self {
        let (not, dot) = (if sense == "f" { "!" } else { "" }, if new.is_empty() { "" } else { "." });
        let mut form = self.renamed(opcode, &format!("if ({not}Pv{dot}{new}) {}", self.syntax));
        form.traits.retain(|&property| property != Trait::Barrier);
        form
    }

    /// All four predicated forms, which `opcode` names from `sense` and `new`.
    pub fn conditional(&self, opcode: impl Fn(&str, &str) -> String) -> [Self; 4] {
        CONDITIONS.map(|(sense, new)| {
            self.predicated(&opcode(sense, new), sense, new).with_new_predicate(&opcode(sense, "new"))
        })
    }

    pub fn into_row(self) -> Row {
        let Syntax { fields, pieces, inputs, predicate, new_value, extendable } = Syntax::parse(&self.syntax);
        let Self { unit, slots, marks, with_new_predicate, with_new_value, behaviour, since, .. } = self;
        let address = self.access.map(|(mode, bytes)| Address { mode, bytes, position: inputs[0].position() });
        let meaning = move |m: &mut Machine| {
            if let Some(predicate) = predicate {
                let holds = predicate.holds(m);
                m.only_if(holds);
            }
            let sources: SmallVec<[Term; 4]> = inputs.iter().map(|&input| read(m, input)).collect();
            behaviour(m, &sources);
        };
        let form = Form {
            unit,
            predicate,
            new_value,
            extendable,
            address,
            with_new_predicate,
            with_new_value,
            slots,
            marks,
            pieces,
        };
        let row = Row::new(self.opcode, fields, meaning)
            .fact(form)
            .since(since)
            .rule("immediate-alignment", |op, _| keeps_low_bits(op))
            .rule("distinct-results", |op, _| has_distinct_results(op))
            .rule("extendable-operand", |op, _| has_room_for_symbols(op));
        let row = self.traits.into_iter().fold(row, Row::with);
        let row = self.writes.iter().copied().fold(row, Row::writes);
        self.reads.iter().copied().fold(row, Row::reads)
    }
}

pub(super) const CONDITIONS: [(&str, &str); 4] = [("t", ""), ("f", ""), ("t", "new"), ("f", "new")];

fn read(m: &mut Machine, input: Input) -> Term {
    match input {
        Input::Register(position) => m.get(position),
        Input::Half(position, low) => m.get(position).extract(low, 16),
        Input::New(position) => m.get_new(position),
        Input::Immediate(position, bits) => m.get_as(position, bits),
    }
}

/// Only an extended offset is unscaled. The encoder drops the low bits of any other without a word.
fn keeps_low_bits(op: &Op) -> bool {
    let extendable = op.fact::<Form>().and_then(|form| form.extendable);
    let remainder = extendable.and_then(|operand| Some(op.immediate(operand.position)? % operand.short?.step));
    remainder.unwrap_or(0) == 0 || needs_extender(op) || op.instruction.operands.iter().any(Operand::is_frame_index)
}

/// A whole address needs an extender, which only one operand of an instruction can have.
fn has_room_for_symbols(op: &Op) -> bool {
    let is_global = op.fact::<Form>().and_then(|form| form.address).is_some_and(|address| address.mode == Mode::Global);
    let mut operands = op.row.iter().flat_map(|row| &row.fields).zip(&op.instruction.operands);
    is_global
        || operands.all(|(field, operand)| match (field.kind, operand) {
            (FieldKind::Immediate(range), Operand::Symbol(symbol)) => {
                let is_half = symbol.target_flags.is_some_and(|flags| flags.ends_with("16"));
                is_half || range.max >= i64::from(u32::MAX)
            }
            _ => true,
        })
}

/// A load cannot write its value and its address to one register.
fn has_distinct_results(op: &Op) -> bool {
    let second = op.row.and_then(|row| row.fields.get(1));
    !(second.is_some_and(|field| matches!(field.kind, FieldKind::Def(_))) && op.overlap(0, 1))
}
