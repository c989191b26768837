//! Memory instructions. Each dword of a transfer is an access of its own, so that a merged transfer builds the
//! same terms as its parts.

mod buffer;
mod controls;
mod data;
mod flat;
mod format;
pub(super) mod generic;
mod image;
mod lds;
mod location;
mod scalar;
mod spill;

pub(super) use controls::blind_spot;
pub use format::Format;

use crate::{Field, Range, Row, Space, Target, Trait};
pub(super) use buffer::is_scratch_buffer_access;

const GLOBAL: Space = Space { name: "global", address_bits: 64 };
const LDS: Space = Space { name: "LDS", address_bits: 32 };
const GDS: Space = Space { name: "GDS", address_bits: 32 };
pub(super) const SCRATCH: Space = Space { name: "scratch", address_bits: 32 };

/// Its range depends on the subtarget, so a rule checks it.
const OFFSET: Field = Field::immediate("offset", Range::ANY);
const CACHE_POLICY: Field = Field::immediate("cpol", Range::ANY);

/// A one-bit field. LLVM writes a set one as 1 or as -1.
const fn flag(name: &'static str) -> Field {
    Field::immediate(name, Range::between(-1, 1))
}

/// The encoding family of a memory instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Ds,
    Scalar,
    ScalarBuffer,
    Buffer,
    TypedBuffer,
    Image,
    Flat,
    Global,
    Scratch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Load,
    Store,
    Atomic,
    /// A load whose result goes to LDS.
    ToLds,
}

/// The fact that every memory instruction's row carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer {
    pub unit: Unit,
    pub direction: Direction,
    /// How many adjacent bytes it touches, where the opcode alone tells.
    pub bytes: Option<u32>,
}

impl Unit {
    /// What the `offset` field can hold, in units of [`Self::offset_scale`].
    pub fn offsets(self, target: &Target) -> Range {
        let generation = target.generation();
        let flat_bits = if generation == 10 { 12 } else { 13 };
        match (self, generation) {
            (Self::Ds, _) => Range::unsigned(16),
            (Self::Image, _) | (Self::Flat, ..=8) => Range::unsigned(0),
            (Self::Buffer | Self::TypedBuffer, 12..) => Range::unsigned(23),
            (Self::Buffer | Self::TypedBuffer, _) => Range::unsigned(12),
            (_, 12..) => Range::signed(24),
            (Self::Scalar | Self::ScalarBuffer, ..=7) => Range::unsigned(8),
            (Self::Scalar, 9..) => Range::signed(21),
            (Self::Scalar | Self::ScalarBuffer, _) => Range::unsigned(20),
            (Self::Flat, _) if target.has("flat-segment-offset-bug") => Range::unsigned(0),
            (Self::Flat, _) => Range::unsigned(flat_bits - 1),
            (Self::Global | Self::Scratch, _) => Range::signed(flat_bits),
        }
    }

    /// The bytes in one step of the `offset` field.
    pub fn offset_scale(self, target: &Target) -> u32 {
        if matches!(self, Self::Scalar | Self::ScalarBuffer) && target.generation() < 8 { 4 } else { 1 }
    }
}

impl Transfer {
    /// Gives a row this fact, and the traits and rules that follow from it.
    fn describe(self, mut row: Row) -> Row {
        if self.direction != Direction::Store {
            row = row.with(Trait::Loads);
        }
        if self.direction != Direction::Load {
            row = row.with(Trait::Stores);
        }
        if self.bytes == Some(12) {
            let is_scalar = matches!(self.unit, Unit::Scalar | Unit::ScalarBuffer);
            row = row.since(if is_scalar { 12 } else { 7 });
        }
        row.fact(self).rule("offset-range", move |op, target| {
            // LLVM prints a merged negative offset as an unsigned 32-bit number.
            let fits = |offset: i64| self.unit.offsets(target).contains((offset as i32).into());
            op.immediate("offset").is_none_or(fits)
        })
    }
}

pub(super) fn rows() -> Vec<Row> {
    [lds::rows(), scalar::rows(), flat::rows(), buffer::rows(), spill::rows()].into_iter().flatten().collect()
}

pub(super) fn family(opcode: &str) -> Vec<Row> {
    image::rows(opcode).unwrap_or_else(|| buffer::variant_rows(opcode))
}
