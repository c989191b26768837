//! The instruction table: one row states an opcode's operands, where it exists, its rules and its meaning.

use std::any::{Any, TypeId};
use std::sync::{PoisonError, RwLock};

use passproof_mir::{Flags, Instruction, Name, Operand, Register, RegisterOperand};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::outline::Outline;
use crate::{Machine, Op, Target};

/// The registers that an operand takes.
#[derive(Clone, Copy, Debug)]
pub struct Class {
    /// LLVM's name for it, as MIR writes it.
    pub name: &'static str,
    /// 0 where the width varies, with the subtarget for instance.
    pub bits: u32,
    /// Whether the named physical register belongs.
    pub admits: fn(&str) -> bool,
}

impl Class {
    pub const fn new(name: &'static str, bits: u32, admits: fn(&str) -> bool) -> Self {
        Self { name, bits, admits }
    }
}

/// The immediates that an operand can encode: the multiples of `step` from `min` to `max`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub min: i64,
    pub max: i64,
    pub step: i64,
}

impl Range {
    pub const ANY: Self = Self::between(i64::MIN, i64::MAX);

    pub const fn between(min: i64, max: i64) -> Self {
        Self { min, max, step: 1 }
    }

    pub const fn unsigned(bits: u32) -> Self {
        Self::between(0, (1 << bits) - 1)
    }

    pub const fn signed(bits: u32) -> Self {
        Self::between(-(1 << (bits - 1)), (1 << (bits - 1)) - 1)
    }

    pub const fn scaled(self, step: i64) -> Self {
        Self { min: self.min * step, max: self.max * step, step }
    }

    pub const fn contains(self, value: i64) -> bool {
        self.min <= value && value <= self.max && value % self.step == 0
    }
}

#[derive(Clone, Copy, Debug)]
pub enum FieldKind {
    Def(Class),
    /// A register, `$noreg`, or a stack object that frame layout turns into a register.
    Use(Class),
    /// A register, an immediate or a symbol.
    Source(Class),
    /// An immediate or a symbol.
    Immediate(Range),
    Block,
    Any,
    /// Every remaining explicit operand.
    List,
}

#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub name: &'static str,
    pub kind: FieldKind,
    /// The field that must name the same physical register.
    pub tied_to: Option<&'static str>,
}

impl Field {
    const fn new(name: &'static str, kind: FieldKind) -> Self {
        Self { name, kind, tied_to: None }
    }

    pub const fn def(name: &'static str, class: Class) -> Self {
        Self::new(name, FieldKind::Def(class))
    }

    pub const fn register(name: &'static str, class: Class) -> Self {
        Self::new(name, FieldKind::Use(class))
    }

    pub const fn source(name: &'static str, class: Class) -> Self {
        Self::new(name, FieldKind::Source(class))
    }

    pub const fn immediate(name: &'static str, range: Range) -> Self {
        Self::new(name, FieldKind::Immediate(range))
    }

    /// An immediate of `bits` bits, with no sign.
    pub const fn unsigned(name: &'static str, bits: u32) -> Self {
        Self::immediate(name, Range::unsigned(bits))
    }

    pub const fn block(name: &'static str) -> Self {
        Self::new(name, FieldKind::Block)
    }

    pub const fn any(name: &'static str) -> Self {
        Self::new(name, FieldKind::Any)
    }

    pub const fn list(name: &'static str) -> Self {
        Self::new(name, FieldKind::List)
    }

    pub const fn tied(mut self, to: &'static str) -> Self {
        self.tied_to = Some(to);
        self
    }
}

/// What can be known of an instruction without running it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trait {
    Loads,
    Stores,
    /// Must keep its order among other such instructions and memory accesses.
    SideEffects,
    Branch,
    Call,
    /// A return or a tail call.
    Return,
    /// LLVM's `isBarrier`: no fall-through edge is inferred after it.
    Barrier,
    /// Emits nothing and changes no value: debug information, CFI, labels.
    Meta,
    /// A meta instruction that must keep its place, and so is run: a label or a lifetime marker.
    Marker,
    /// Reads and writes whatever registers are hung on it, as LLVM's tests use `S_NOP`.
    StandIn,
}

impl From<Trait> for u32 {
    fn from(value: Trait) -> u32 {
        value as u32
    }
}

type Meaning = Box<dyn Fn(&mut Machine) + Send + Sync>;
type Condition = Box<dyn Fn(&Target) -> bool + Send + Sync>;
type Rule = Box<dyn Fn(&Op, &Target) -> bool + Send + Sync>;

pub struct Row {
    pub opcode: Name,
    pub fields: Vec<Field>,
    outline: Outline,
    /// The implicit operands that llc expects. The meaning does not depend on them.
    pub implicit: Vec<RegisterOperand>,
    traits: Flags<Trait>,
    pub(crate) meaning: Meaning,
    conditions: Vec<Condition>,
    pub(crate) rules: Vec<(&'static str, Rule)>,
    facts: SmallVec<[(TypeId, Box<dyn Any + Send + Sync>); 2]>,
}

impl Row {
    pub fn new(
        opcode: impl Into<Name>,
        fields: impl IntoIterator<Item = Field>,
        meaning: impl Fn(&mut Machine) + Send + Sync + 'static,
    ) -> Self {
        let fields: Vec<Field> = fields.into_iter().collect();
        Self {
            opcode: opcode.into(),
            outline: Outline::of(&fields),
            fields,
            implicit: Vec::new(),
            traits: Flags::default(),
            meaning: Box::new(meaning),
            conditions: Vec::new(),
            rules: Vec::new(),
            facts: SmallVec::new(),
        }
    }

    pub fn with(mut self, property: Trait) -> Self {
        self.traits.set(property, true);
        self
    }

    /// Adds `implicit $register`.
    pub fn reads(mut self, register: &str) -> Self {
        self.implicit.push(Register::physical(register).used().implicit());
        self
    }

    /// Adds `implicit-def $register`, after any earlier one and before the uses, as llc lists them.
    pub fn writes(mut self, register: &str) -> Self {
        let position = self.implicit.partition_point(RegisterOperand::is_def);
        self.implicit.insert(position, Register::physical(register).defined().implicit());
        self
    }

    /// An instruction of this row, with its implicit operands.
    pub fn instruction(&self, explicit: impl IntoIterator<Item = Operand>) -> Instruction {
        Instruction::new(self.opcode, explicit.into_iter().chain(self.implicit.iter().copied().map(Operand::from)))
    }

    /// Limits the instruction to the subtargets that have it.
    pub fn only(mut self, condition: impl Fn(&Target) -> bool + Send + Sync + 'static) -> Self {
        self.conditions.push(Box::new(condition));
        self
    }

    /// Limits the instruction to the subtargets with this feature.
    pub fn needs(self, feature: &'static str) -> Self {
        self.only(move |target| target.has(feature))
    }

    pub fn needs_if(self, condition: bool, feature: &'static str) -> Self {
        if condition { self.needs(feature) } else { self }
    }

    /// Limits the instruction to this generation of the ISA and later ones.
    pub fn since(self, generation: u32) -> Self {
        self.only(move |target| target.generation() >= generation)
    }

    /// Limits the instruction to this generation of the ISA and earlier ones.
    pub fn until(self, generation: u32) -> Self {
        self.only(move |target| target.generation() <= generation)
    }

    /// Adds a named legality rule that every use of the opcode must keep.
    pub fn rule(mut self, name: &'static str, holds: impl Fn(&Op, &Target) -> bool + Send + Sync + 'static) -> Self {
        self.rules.push((name, Box::new(holds)));
        self
    }

    /// A pseudo with a result, which only its custom inserter expands. Once registers are allocated that has long run.
    pub fn custom_inserted(self) -> Self {
        self.rule("unexpanded-pseudo", |op, _| !matches!(op.register(0), Some(Register::Physical(_))))
    }

    /// Attaches something that only the target's own modules understand, such as issue slots. One of each type.
    pub fn fact(mut self, fact: impl Any + Send + Sync) -> Self {
        self.facts.push((fact.type_id(), Box::new(fact)));
        self
    }

    pub fn get<T: Any>(&self) -> Option<&T> {
        self.facts.iter().find(|(id, _)| *id == TypeId::of::<T>())?.1.downcast_ref()
    }

    pub fn is(&self, property: Trait) -> bool {
        self.traits.has(property)
    }

    pub fn exists_on(&self, target: &Target) -> bool {
        self.conditions.iter().all(|condition| condition(target))
    }

    #[inline]
    pub fn position(&self, field: &str) -> Option<usize> {
        self.outline.candidates(field).find(|&position| self.fields[position].name == field)
    }
}

/// Builds the rows of an opcode from its name, for families too large to list.
pub type Family = fn(&str) -> Vec<Row>;

/// An opcode has several rows where its layout differs between subtargets or LLVM releases.
pub struct Table {
    rows: FxHashMap<Name, Vec<Row>>,
    order: Vec<Name>,
    family: Option<Family>,
    /// They are not listed with the target's instructions.
    generic: FxHashMap<Name, Row>,
    in_default_environment: FxHashMap<Name, Row>,
    built: RwLock<FxHashMap<Name, &'static [Row]>>,
    /// The architecture's table, if this one holds the rows of a fork.
    base: Option<&'static Table>,
}

impl Table {
    /// The target's rows, and the opcodes that every target has unless it gives its own.
    pub fn new(own: impl IntoIterator<Item = Row>) -> Self {
        Self::of(own.into_iter().chain(crate::pseudos::rows()), None)
    }

    pub(crate) fn extended(&'static self, forks: Vec<Row>) -> Self {
        Self::of(forks, Some(self))
    }

    fn of(all: impl IntoIterator<Item = Row>, base: Option<&'static Self>) -> Self {
        let (rows, order, family, generic, in_default_environment, built) = Default::default();
        let mut table = Self { rows, order, family, generic, in_default_environment, built, base };
        for row in all {
            let rows = table.rows.entry(row.opcode).or_default();
            if rows.is_empty() {
                table.order.push(row.opcode);
            }
            rows.push(row);
        }
        table
    }

    pub fn with_family(mut self, family: Family) -> Self {
        self.family = Some(family);
        self
    }

    /// For a target that has GlobalISel: adds the generic opcodes, which include its `own`.
    pub fn with_generic(mut self, own: Vec<Row>) -> Self {
        self.generic = crate::generic::rows().into_iter().chain(own).map(|row| (row.opcode, row)).collect();
        self
    }

    /// Adds floating-point rows that hold in the default environment. Selection takes that for granted, unless an
    /// operation is strict. A later pass must respect the mode registers, so to it these opcodes have no model.
    pub fn with_default_environment(mut self, rows: impl IntoIterator<Item = Row>) -> Self {
        self.in_default_environment = rows.into_iter().map(|row| (row.opcode, row)).collect();
        self
    }

    pub fn generic_rows(&self) -> impl Iterator<Item = &Row> {
        self.generic.values()
    }

    pub(crate) fn row_in_default_environment(&self, instruction: &Instruction) -> Option<&Row> {
        self.in_default_environment.get(&instruction.opcode).filter(|row| row.outline.fits(&instruction.operands))
    }

    /// Every listed row, in the order of definition.
    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.base.into_iter().chain([self]).flat_map(Self::own_rows)
    }

    /// Those that a fork's model has added.
    pub fn added_rows(&self) -> impl Iterator<Item = &Row> {
        self.base.into_iter().flat_map(|_| self.own_rows())
    }

    fn own_rows(&self) -> impl Iterator<Item = &Row> {
        self.order.iter().flat_map(|opcode| &self.rows[opcode])
    }

    pub fn layouts(&self, opcode: Name) -> &[Row] {
        if let Some(rows) = self.rows.get(&opcode) {
            return rows;
        }
        if let Some(base) = self.base {
            return base.layouts(opcode);
        }
        if let Some(row) = self.generic.get(&opcode) {
            return std::slice::from_ref(row);
        }
        let Some(family) = self.family else { return &[] };
        if let Some(rows) = self.built.read().unwrap_or_else(PoisonError::into_inner).get(&opcode) {
            return rows;
        }
        let mut built = self.built.write().unwrap_or_else(PoisonError::into_inner);
        built.entry(opcode).or_insert_with(|| family(&opcode).leak())
    }

    /// The row whose shape the instruction has, preferring one that exists on `target`.
    pub fn row_of(&self, instruction: &Instruction, target: &Target) -> Option<&Row> {
        let layouts = self.layouts(instruction.opcode);
        let mut fitting = layouts.iter().filter(|row| row.outline.fits(&instruction.operands));
        let first = fitting.next()?;
        if layouts.len() == 1 || first.exists_on(target) {
            return Some(first);
        }
        fitting.find(|row| row.exists_on(target)).or(Some(first))
    }
}
