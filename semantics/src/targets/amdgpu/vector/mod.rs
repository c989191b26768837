//! The vector ALU. An [`Operation`] is stated once, and gives a row for each encoding that it has.

mod compare;
pub(super) mod constant_bus;
mod cross_lane;
mod encoding;
mod float;
mod halves;
mod integer;

use passproof_mir::Name;
use passproof_smt::Term;

use crate::{Machine, Row, Target};

/// Marks the rows that read and write only the active lanes, each on its own.
pub(super) struct Lanewise;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Type {
    Int(u32),
    Signed(u32),
    Float(u32),
}

const I16: Type = Type::Int(16);
const I32: Type = Type::Int(32);
const I64: Type = Type::Int(64);
const F16: Type = Type::Float(16);
const F32: Type = Type::Float(32);
const F64: Type = Type::Float(64);

impl Type {
    fn bits(self) -> u32 {
        let (Self::Int(bits) | Self::Signed(bits) | Self::Float(bits)) = self;
        bits
    }

    fn is_float(self) -> bool {
        matches!(self, Self::Float(_))
    }
}

/// One lane's sources, after selection and modifiers.
#[derive(Clone, Copy)]
struct Inputs<'m, 'a> {
    m: &'m Machine<'a>,
    operation: &'m Operation,
    a: Term,
    b: Term,
    c: Term,
    /// The lane's bit of the mask that the operation reads.
    carry: Term,
    /// The MODE register, for floating-point operations.
    mode: Term,
}

type Compute = fn(Inputs) -> Term;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Encoding {
    /// VOP1, VOP2 and VOPC: masks are in `vcc`.
    Short,
    /// VOP3.
    Long,
    /// VOP3 with `op_sel`.
    Selecting,
    /// The same, under the name of VOP3.
    AlwaysSelecting,
    /// VOP3 on 16-bit registers.
    True16,
    /// VOP3P: the operation on both halves.
    Packed,
    /// Sub-dword addressing.
    Sdwa,
    /// Laid out like the short form, under a name with no suffix.
    Bare,
}

const ALL: &[Encoding] = &[Encoding::Short, Encoding::Long, Encoding::Sdwa];
const NO_SDWA: &[Encoding] = &[Encoding::Short, Encoding::Long];
const VOP3: &[Encoding] = &[Encoding::Long];
const TRUE16: &[Encoding] = &[Encoding::True16];
const BARE: &[Encoding] = &[Encoding::Bare];

/// Where an operation's bit for each lane goes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum MaskUse {
    Result,
    ResultAndExec,
    Exec,
}

#[derive(Clone, Copy)]
struct Operation {
    name: Name,
    encodings: &'static [Encoding],
    sources: [Option<Type>; 3],
    result: Option<(Type, Compute)>,
    mask: Option<(MaskUse, Compute)>,
    /// The integer result with `clamp` set.
    saturated: Option<Compute>,
    reads_mask: bool,
    /// The last source is the old value of the result.
    accumulates: bool,
    generations: (u32, u32),
    /// The last generation with an encoding other than VOP3.
    last_short: u32,
    /// What else a subtarget needs to have it.
    condition: fn(&Target) -> bool,
}

impl Operation {
    fn without_result(name: &str, encodings: &'static [Encoding], sources: &[Type]) -> Self {
        Self {
            name: name.into(),
            encodings,
            sources: std::array::from_fn(|index| sources.get(index).copied()),
            result: None,
            mask: None,
            saturated: None,
            reads_mask: false,
            accumulates: false,
            generations: (6, u32::MAX),
            last_short: u32::MAX,
            condition: |_| true,
        }
    }

    fn with_mask(self, usage: MaskUse, bit: Compute) -> Self {
        Self { mask: Some((usage, bit)), ..self }
    }

    fn saturating(self, result: Compute) -> Self {
        Self { saturated: Some(result), ..self }
    }

    fn reading_mask(self) -> Self {
        Self { reads_mask: true, ..self }
    }

    fn accumulating(self) -> Self {
        Self { accumulates: true, ..self }
    }

    fn since(self, generation: u32) -> Self {
        Self { generations: (generation, self.generations.1), ..self }
    }

    fn until(self, generation: u32) -> Self {
        Self { generations: (self.generations.0, generation), ..self }
    }

    fn short_until(self, last_short: u32) -> Self {
        Self { last_short, ..self }
    }

    fn only(self, condition: fn(&Target) -> bool) -> Self {
        Self { condition, ..self }
    }

    /// `V_CNDMASK_B32`, whose sources take the modifiers of floats.
    fn is_selection(&self) -> bool {
        self.reads_mask && self.mask.is_none()
    }

    fn sources(&self) -> impl Iterator<Item = Type> + use<> {
        self.sources.into_iter().flatten()
    }

    fn has_float_result(&self) -> bool {
        self.result.is_some_and(|(result, _)| result.is_float())
    }

    fn has_float_source(&self) -> bool {
        self.sources().any(Type::is_float)
    }

    fn is_float(&self) -> bool {
        self.has_float_result() || self.has_float_source()
    }
}

/// `types` are those of the result and then the sources.
fn op(name: &str, encodings: &'static [Encoding], types: &[Type], compute: Compute) -> Operation {
    Operation { result: Some((types[0], compute)), ..Operation::without_result(name, encodings, &types[1..]) }
}

pub(super) fn rows() -> Vec<Row> {
    let operations = [integer::operations(), halves::operations(), float::operations(), compare::operations()];
    operations.into_iter().flatten().flat_map(encoding::rows).chain(cross_lane::rows()).collect()
}
