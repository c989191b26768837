//! An ALU instruction's fields, as its encoding has them.

use passproof_mir::{Operand, Register};
use smallvec::SmallVec;

use super::alu::{Alu, Kind, Units};
use super::is_cayman;
use super::registers::{self, CHANNELS, FILE};
use crate::{Op, Target};

/// By bank swizzle: the cycle in which a vector unit reads each source.
pub const VECTOR_CYCLES: [[usize; 3]; 6] = [[0, 1, 2], [0, 2, 1], [1, 2, 0], [1, 0, 2], [2, 0, 1], [2, 1, 0]];

/// By bank swizzle: the cycle in which the trans unit reads each source.
pub const TRANS_CYCLES: [[usize; 3]; 4] = [[2, 1, 0], [1, 2, 2], [2, 1, 2], [2, 2, 1]];

/// In the order in which a group lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unit {
    X,
    Y,
    Z,
    W,
    Trans,
}

impl Unit {
    pub const ALL: [Self; 5] = [Self::X, Self::Y, Self::Z, Self::W, Self::Trans];

    /// Where the next group finds this unit's result.
    pub fn forwarding_register(self) -> &'static str {
        ["pv_x", "pv_y", "pv_z", "pv_w", "ps"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gpr {
    pub row: u32,
    pub channel: u32,
    /// The address register is added to the row.
    pub is_relative: bool,
}

impl Gpr {
    /// `addr3_x` encodes as `t3_x` does: a bit of the instruction makes it relative.
    pub(super) fn parse(name: &str) -> Option<Self> {
        let rest = name.strip_prefix('t').or_else(|| name.strip_prefix("addr"))?;
        let (row, channel) = rest.split_at_checked(rest.len().checked_sub(1)?)?;
        let row = row.strip_suffix('_')?;
        Some(Self { row: registers::row(row)?, channel: registers::channel(channel)?, is_relative: false })
    }

    pub fn register(self) -> Register {
        match self.is_relative {
            true => Register::physical(&format!("addr{}_{}", self.row, CHANNELS[self.channel as usize])),
            false => Register::Physical(FILE.gpr(self.row, self.channel).places()[0].slot.name()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Gpr(Gpr),
    /// PV or PS.
    Previous(Unit),
    /// Four times the row, plus the channel, of a constant in the clause's cache. Rows count from 128.
    Cached {
        element: u32,
    },
    /// The same for a constant that has no place in the cache yet. Rows count from 512.
    Buffered {
        element: u32,
    },
    Inline(u32),
    Literal,
    /// The head of the LDS output queue.
    Queue {
        pops: bool,
    },
    /// A virtual register, or one with no special role.
    Other,
}

const INLINE: [(&str, u32); 6] = [
    ("zero", 0),
    ("one_int", 1),
    ("one", 1f32.to_bits()),
    ("half", 0.5f32.to_bits()),
    // LLVM prints a sign, but encodes these as `one` and `half` and sets no bit to negate them.
    ("neg_one", 1f32.to_bits()),
    ("neg_half", 0.5f32.to_bits()),
];

impl Source {
    pub(super) fn parse(name: &str) -> Option<Self> {
        let inline = || INLINE.iter().find(|(word, _)| *word == name).map(|&(_, bits)| Self::Inline(bits));
        let previous = || Unit::ALL.into_iter().find(|unit| unit.forwarding_register() == name).map(Self::Previous);
        match name {
            "alu_literal_x" | "alu_literal_y" | "alu_literal_z" | "alu_literal_w" => Some(Self::Literal),
            "alu_const" => Some(Self::Buffered { element: 0 }),
            "oqa" | "oqap" => Some(Self::Queue { pops: name == "oqap" }),
            _ => Gpr::parse(name).map(Self::Gpr).or_else(previous).or_else(inline).or_else(|| Self::cached(name)),
        }
    }

    fn cached(name: &str) -> Option<Self> {
        let (bank, rest) = name.strip_prefix("kc")?.split_once('_')?;
        let (row, channel) = rest.split_once('_')?;
        let (row, channel): (u32, u32) = (row.parse().ok()?, registers::channel(channel)?);
        matches!((bank, row), ("0", 128..160) | ("1", 160..192)).then(|| Self::Cached { element: 4 * row + channel })
    }

    pub fn gpr(self) -> Option<Gpr> {
        match self {
            Self::Gpr(gpr) => Some(gpr),
            _ => None,
        }
    }

    /// The element, if it comes through the constant file's read ports.
    pub fn constant_element(self) -> Option<u32> {
        match self {
            Self::Cached { element } | Self::Buffered { element } => Some(element),
            _ => None,
        }
    }

    /// Constants of every kind take up the trans unit's first read cycles.
    pub fn is_constant(self) -> bool {
        self.constant_element().is_some() || matches!(self, Self::Inline(_) | Self::Literal)
    }
}

/// The names of one source's fields.
pub struct SourceFields {
    pub register: &'static str,
    pub negate: &'static str,
    pub relative: &'static str,
    pub absolute: &'static str,
    pub select: &'static str,
}

pub const SOURCES: [SourceFields; 3] = [
    SourceFields {
        register: "src0",
        negate: "src0_neg",
        relative: "src0_rel",
        absolute: "src0_abs",
        select: "src0_sel",
    },
    SourceFields {
        register: "src1",
        negate: "src1_neg",
        relative: "src1_rel",
        absolute: "src1_abs",
        select: "src1_sel",
    },
    SourceFields {
        register: "src2",
        negate: "src2_neg",
        relative: "src2_rel",
        absolute: "src2_abs",
        select: "src2_sel",
    },
];

/// One instruction of an ALU group.
#[derive(Clone)]
pub struct Lane {
    pub alu: &'static Alu,
    /// Its channel picks the vector unit. Any other kind of destination counts as channel x.
    pub destination: Option<Gpr>,
    /// The destination, unless the write is masked.
    pub written: Option<Gpr>,
    pub sources: SmallVec<[Source; 3]>,
    /// Its literal, if a source reads it, with a number cut to 32 bits.
    pub literal: Option<Operand>,
    /// The value that the predicate must have for it to run.
    pub predicated_on: Option<bool>,
    pub swizzle: usize,
    pub is_last: bool,
}

pub(super) fn is_set(op: &Op, field: &str) -> bool {
    op.immediate(field).is_some_and(|bit| bit != 0)
}

/// Three-source instructions have no write mask.
pub(super) fn writes(op: &Op) -> bool {
    op.has("dst") && op.immediate("write") != Some(0)
}

pub(super) fn physical_name(op: &Op, field: &str) -> Option<&'static str> {
    op.register(field)?.as_physical().map(|name| name.as_str())
}

/// Whether a general register goes by its `$addr` name, which has no storage.
pub(super) fn is_alias(op: &Op, field: &str) -> bool {
    physical_name(op, field).is_some_and(|name| name.starts_with("addr"))
}

/// Without its bit, an `$addr` operand is a direct access that LLVM does not know of.
pub(super) fn has_relative_bits(op: &Op) -> bool {
    let mut fields = SOURCES.iter().map(|source| (source.register, source.relative)).chain([("dst", "dst_rel")]);
    fields.all(|(register, bit)| !is_alias(op, register) || is_set(op, bit))
}

impl Lane {
    /// `None` unless `op` is an ALU instruction.
    pub fn of(op: &Op) -> Option<Self> {
        let alu = op.fact::<Alu>()?;
        let destination = physical_name(op, "dst").and_then(Gpr::parse);
        let destination = destination.map(|gpr| Gpr { is_relative: is_set(op, "dst_rel"), ..gpr });
        let sources: SmallVec<_> = SOURCES[..alu.sources].iter().map(|fields| source(op, fields)).collect();
        let literal = if sources.contains(&Source::Literal) { op.operand("literal") } else { None };
        Some(Self {
            alu,
            destination,
            written: if destination.is_some() && writes(op) { destination } else { None },
            literal: literal
                .map(|operand| operand.immediate().map_or(*operand, |value| i64::from(value as u32).into())),
            sources,
            predicated_on: match physical_name(op, "pred_sel") {
                Some("pred_sel_zero") => Some(false),
                Some("pred_sel_one") => Some(true),
                _ => None,
            },
            swizzle: op.immediate("bank_swizzle").unwrap_or(0) as usize,
            is_last: op.immediate("last") != Some(0),
        })
    }

    pub fn vector_unit(&self) -> Unit {
        self.destination.map_or(Unit::X, |gpr| Unit::ALL[gpr.channel as usize])
    }

    /// The unit that the hardware gives it, after earlier instructions of the group have got `taken`.
    pub(super) fn unit(&self, taken: &[Unit], target: &Target) -> Unit {
        let is_trans = match self.alu.units {
            Units::Trans => true,
            Units::Any => taken.contains(&self.vector_unit()),
            Units::Vector | Units::Replicated | Units::AllFour => false,
        };
        if is_trans && !is_cayman(target) { Unit::Trans } else { self.vector_unit() }
    }

    pub fn reads_address_register(&self) -> bool {
        self.sources.iter().filter_map(|source| source.gpr()).chain(self.written).any(|gpr| gpr.is_relative)
    }

    pub fn reads_queue(&self) -> bool {
        self.sources.iter().any(|source| matches!(source, Source::Queue { .. }))
    }

    /// Whether it must be the only instruction of its group.
    pub fn is_solo(&self) -> bool {
        matches!(self.alu.kind, Kind::Lds | Kind::Barrier)
    }
}

fn source(op: &Op, fields: &SourceFields) -> Source {
    match physical_name(op, fields.register).and_then(Source::parse) {
        Some(Source::Gpr(gpr)) => Source::Gpr(Gpr { is_relative: is_set(op, fields.relative), ..gpr }),
        Some(Source::Buffered { .. }) => Source::Buffered { element: op.immediate(fields.select).unwrap_or(0) as u32 },
        other => other.unwrap_or(Source::Other),
    }
}
