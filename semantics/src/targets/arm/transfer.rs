//! What every load and store does, and which of its forms are unpredictable.

use std::sync::LazyLock;

use passproof_mir::{Name, Register};
use passproof_smt::Term;
use smallvec::SmallVec;

use super::address::{Offset, fold};
use super::encoding::{CONDITION, Encoding};
use super::interworking::loaded_pc;
use super::registers::{DOUBLE, GPR, SINGLE, SP, register_number};
use super::{MEMORY, TABLE, vector_memory};
use crate::{At, Class, Field, Machine, Op, Row, Target, Trait};

/// What one register holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Data {
    /// A core register, from or to this many bytes.
    Unsigned(u32),
    Signed(u32),
    /// A floating-point register of this many bytes.
    Float(u32),
    /// An MVE register, whose lanes may be wider than they are in memory.
    Lanes {
        count: u32,
        bytes: u32,
        is_signed: bool,
    },
}

impl Data {
    pub const WORD: Self = Self::Unsigned(4);

    /// Of one register, in memory.
    pub fn bytes(self) -> u32 {
        match self {
            Self::Unsigned(bytes) | Self::Signed(bytes) | Self::Float(bytes) => bytes,
            Self::Lanes { count, bytes, .. } => count * bytes,
        }
    }
}

/// Whether the words of a list lie above or below the base, and whether the base moves before or after each one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    IncrementAfter,
    IncrementBefore,
    DecrementAfter,
    DecrementBefore,
}

impl Order {
    /// For a list of `total` bytes: the offset of the lowest word, and what writeback adds to the base.
    pub fn span(self, total: Term) -> (Term, Term) {
        match self {
            Self::IncrementAfter => (Term::zero(32), total),
            Self::IncrementBefore => (Term::signed(4, 32), total),
            Self::DecrementAfter => (-total + 4, -total),
            Self::DecrementBefore => (-total, -total),
        }
    }

    /// As [`Self::span`], for a number.
    pub fn offsets(self, total: i64) -> (i64, i64) {
        (fold(total, |total| self.span(total).0), fold(total, |total| self.span(total).1))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// `Rt`.
    One,
    /// `Rt` and `Rt2`.
    Pair,
    /// `registers`.
    List(Order),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Indexing {
    /// The base stays.
    Offset,
    /// The base moves, and the access goes where it then points.
    Pre,
    /// The base moves after the access. Every list with writeback counts as this.
    Post,
}

/// The fact that describes a load or a store. The base is `Rn`, or `sp` where there is no such field, and its new
/// value goes to `wb`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer {
    pub loads: bool,
    pub data: Data,
    pub shape: Shape,
    pub offset: Offset,
    pub indexing: Indexing,
}

type Positions = SmallVec<[usize; 16]>;

impl Transfer {
    /// The loads and stores with a base operand that `wanted` accepts and that LLVM selects for `target`.
    pub fn rows(target: &Target, wanted: impl Fn(&Self) -> bool) -> impl Iterator<Item = (&'static Row, Self)> {
        static ROWS: LazyLock<Vec<(&Row, Transfer)>> = LazyLock::new(|| {
            let plain = TABLE.rows().filter(|row| row.position("Rn").is_some() && !row.is(Trait::Return));
            plain.filter_map(|row| Some((row, *row.get()?))).collect()
        });
        ROWS.iter().copied().filter(move |(row, transfer)| wanted(transfer) && Encoding::is_selected(row, target))
    }

    /// What the hardware needs of the address, in bytes.
    pub fn alignment(self, target: &Target) -> u32 {
        let is_strict = target.has("strict-align");
        match (self.data, self.shape) {
            (_, Shape::Pair) if needs_aligned_pairs(target) => 8,
            (Data::Lanes { bytes, .. }, _) => bytes,
            (Data::Unsigned(_) | Data::Signed(_), Shape::One) if !is_strict => 1,
            (data, _) => data.bytes().min(4),
        }
    }

    /// The positions of the transferred registers, from the lowest address up. A list is a bit mask in the
    /// instruction, so its registers go by number whatever order LLVM keeps them in.
    pub fn registers(self, op: &Op) -> Positions {
        let field = |name| op.row.and_then(|row| row.position(name));
        match self.shape {
            Shape::One | Shape::Pair => [field("Rt"), field("Rt2")].into_iter().flatten().collect(),
            Shape::List(_) => {
                let mut positions: Positions = op.list("registers").collect();
                positions.sort_by_key(|&position| op.register(position).and_then(register_number));
                positions
            }
        }
    }

    /// The row with LLVM's usual order of operands.
    pub(super) fn row(self, encoding: Encoding, opcode: impl Into<Name>, data: Class, base: Class) -> Row {
        let field = |name| if self.loads { Field::def(name, data) } else { Field::register(name, data) };
        let (registers, list): (&[Field], &[Field]) = match self.shape {
            Shape::One => (&[field("Rt")], &[]),
            Shape::Pair => (&[field("Rt"), field("Rt2")], &[]),
            Shape::List(_) => (&[], &[Field::list("registers")]),
        };
        let writeback = self.writeback(base);
        let (first, second) = if self.loads { (registers, &writeback[..]) } else { (&writeback[..], registers) };
        let address = [&[Field::register("Rn", base)], &self.offset.fields()[..]].concat();
        self.row_with(encoding, opcode, &[first, second, &address, CONDITION, list])
    }

    pub(super) fn writeback(self, base: Class) -> Vec<Field> {
        (self.indexing != Indexing::Offset).then(|| Field::def("wb", base).tied("Rn")).into_iter().collect()
    }

    pub(super) fn row_with(self, encoding: Encoding, opcode: impl Into<Name>, fields: &[&[Field]]) -> Row {
        let row = encoding.row(opcode, fields, move |m| self.perform(m)).fact(self);
        let row = row.with(if self.loads { Trait::Loads } else { Trait::Stores });
        let row = row.rule("addressing-mode", move |op, _| self.offset.is_encodable(op));
        let row = row.rule("writeback-overlap", move |op, _| self.is_writeback_predictable(encoding, op));
        match self.shape {
            Shape::List(_) => row.rule("register-list", move |op, _| {
                is_list_of(self.listed_class(), op, "registers") && self.is_list_encodable(encoding, op)
            }),
            Shape::Pair if self.loads => row
                .rule("distinct-destinations", |op, _| !op.overlap("Rt", "Rt2"))
                .rule("index-overlap", |op, _| !op.overlap("Rm", "Rt") && !op.overlap("Rm", "Rt2")),
            _ => row,
        }
    }

    fn perform(self, m: &mut Machine) {
        let positions = self.registers(m.op());
        let has_base = m.op().has("Rn");
        let base = if has_base { m.get("Rn") } else { m.read(&SP) };
        let total = self.data.bytes() * positions.len() as u32;
        let (offset, step) = match self.shape {
            Shape::List(order) => order.span(Term::signed(total.into(), 32)),
            _ => {
                let offset = self.offset.value(m);
                (if self.indexing == Indexing::Post { Term::zero(32) } else { offset }, offset)
            }
        };
        let at = At::new(MEMORY, base + offset).aligned(self.alignment(m.target()));
        for (index, &position) in (0..).zip(&positions) {
            let at = if positions.len() == 1 { at } else { at.part(index * self.data.bytes(), total) };
            if self.loads { self.load(m, at, position) } else { self.store(m, at, position) }
        }
        match self.indexing {
            Indexing::Offset => {}
            _ if has_base => m.set("wb", base + step),
            _ => m.write(&SP, base + step),
        }
    }

    fn load(self, m: &mut Machine, at: At, position: usize) {
        let value = match self.data {
            Data::Lanes { count, bytes, is_signed } => vector_memory::load_lanes(m, at, count, bytes, is_signed),
            Data::Signed(bytes) => m.load(at, bytes).sext(32),
            Data::Unsigned(bytes) | Data::Float(bytes) => m.load(at, bytes).zext((8 * bytes).max(32)),
        };
        match m.op().register(position) {
            Some(Register::Physical(name)) if name == "pc" => m.return_to(Some(loaded_pc(m.target(), value))),
            _ => m.set(position, value),
        }
    }

    fn store(self, m: &mut Machine, at: At, position: usize) {
        match self.data {
            Data::Lanes { count, bytes, .. } => vector_memory::store_lanes(m, at, count, bytes),
            data => {
                let value = m.get_as(position, 8 * data.bytes());
                m.store(at, value);
            }
        }
    }

    fn is_writeback_predictable(self, encoding: Encoding, op: &Op) -> bool {
        let is_base = |&position: &usize| {
            op.register(position).is_some_and(|it| matches!(it, Register::Physical(_))) && op.overlap(position, "Rn")
        };
        let place = self.registers(op).iter().position(is_base);
        match (self.indexing, self.shape) {
            // The narrow LDM writes back exactly when the base is not in its list.
            (Indexing::Offset, Shape::List(_)) if encoding == Encoding::Narrow => place.is_some(),
            (Indexing::Offset, _) => true,
            // The lowest register is stored before the base moves.
            (_, Shape::List(_)) if !self.loads && encoding != Encoding::Thumb2 => place.is_none_or(|place| place == 0),
            _ => place.is_none(),
        }
    }

    fn listed_class(self) -> Class {
        match self.data {
            Data::Float(4) => SINGLE,
            Data::Float(_) => DOUBLE,
            _ => GPR,
        }
    }

    fn is_list_encodable(self, encoding: Encoding, op: &Op) -> bool {
        let listed = op.list("registers").map(|position| op.register(position).and_then(register_number));
        let Some(numbers) = listed.collect::<Option<SmallVec<[u32; 16]>>>() else { return true };
        let mask = numbers.iter().fold(0_u32, |mask, number| mask | 1 << number);
        let (sp, lr, pc) = (1 << 13, 1 << 14, 1 << 15);
        let fits = match (self.data, encoding) {
            (Data::Float(bytes), _) => {
                numbers.windows(2).all(|pair| pair[1] == pair[0] + 1) && numbers.len() as u32 * bytes <= 128
            }
            (_, Encoding::Narrow) if op.has("Rn") => mask < 256,
            (_, Encoding::Narrow) => mask & !(if self.loads { pc } else { lr }) < 256,
            (_, Encoding::Thumb2) if self.loads => mask & sp == 0 && mask & (lr | pc) != lr | pc,
            (_, Encoding::Thumb2) => mask & (sp | pc) == 0,
            _ => true,
        };
        fits && mask != 0 && mask.count_ones() as usize == numbers.len()
    }
}

/// A list is encoded by its registers' numbers, so one of another class would stand for its namesake.
pub(super) fn is_list_of(class: Class, op: &Op, field: &'static str) -> bool {
    op.list(field).all(|position| match op.register(position) {
        Some(Register::Physical(name)) => (class.admits)(&name),
        _ => true,
    })
}

/// Whether `LDRD` and `STRD` need a multiple of 8.
pub(super) fn needs_aligned_pairs(target: &Target) -> bool {
    !target.has("v6") || (target.has("strict-align") && !target.has("v7"))
}
