//! What unformatted transfers do with their data, whichever way they are addressed.

use passproof_smt::{FunctionKind, Symbol, Term};

use super::super::registers::{M0, vector};
use super::super::wave::lane;
use super::location::{Location, Piece, Reach};
use super::{Direction, LDS, Transfer, Unit};
use crate::{Bits, Field, Machine, Target};

/// The size of a transfer, and how it fills a register.
#[derive(Clone, Copy)]
pub(super) struct Payload {
    pub bytes: u32,
    is_signed: bool,
    /// The bit at which it takes half of a register, and leaves the other half.
    half: Option<u32>,
    /// Its register is a 16-bit one.
    is_true16: bool,
}

/// The new contents of memory, from the old and from the instruction's data.
type Update = fn(Term, Term) -> Term;

#[derive(Clone, Copy)]
pub(super) enum Action {
    Load(Payload),
    Store(Payload),
    ToLds(Payload),
    Atomic { bytes: u32, update: Update, operands: u32, returns: bool },
}

pub(super) const fn unsigned(bytes: u32) -> Payload {
    Payload { bytes, is_signed: false, half: None, is_true16: false }
}

pub(super) const fn signed(bytes: u32) -> Payload {
    Payload { is_signed: true, ..unsigned(bytes) }
}

/// By their names in the FLAT and MUBUF families.
pub(super) const LOADS: &[(&str, Payload)] = &[
    ("UBYTE", unsigned(1)),
    ("SBYTE", signed(1)),
    ("USHORT", unsigned(2)),
    ("SSHORT", signed(2)),
    ("DWORD", unsigned(4)),
    ("DWORDX2", unsigned(8)),
    ("DWORDX3", unsigned(12)),
    ("DWORDX4", unsigned(16)),
    ("UBYTE_D16", unsigned(1).low()),
    ("SBYTE_D16", signed(1).low()),
    ("SHORT_D16", unsigned(2).low()),
    ("UBYTE_D16_HI", unsigned(1).high()),
    ("SBYTE_D16_HI", signed(1).high()),
    ("SHORT_D16_HI", unsigned(2).high()),
];

pub(super) const STORES: &[(&str, Payload)] = &[
    ("BYTE", unsigned(1)),
    ("SHORT", unsigned(2)),
    ("DWORD", unsigned(4)),
    ("DWORDX2", unsigned(8)),
    ("DWORDX3", unsigned(12)),
    ("DWORDX4", unsigned(16)),
    ("BYTE_D16_HI", unsigned(1).high()),
    ("SHORT_D16_HI", unsigned(2).high()),
];

/// The transfers of a 16-bit register, by their names in the FLAT family and in the DS family.
pub(super) const TRUE16: &[(&str, &str, Action)] = &[
    ("LOAD_UBYTE_D16", "READ_U8", Action::Load(unsigned(1).true16())),
    ("LOAD_SBYTE_D16", "READ_I8", Action::Load(signed(1).true16())),
    ("LOAD_SHORT_D16", "READ_U16", Action::Load(unsigned(2).true16())),
    ("STORE_BYTE", "WRITE_B8", Action::Store(unsigned(1).true16())),
    ("STORE_SHORT", "WRITE_B16", Action::Store(unsigned(2).true16())),
];

/// The name in the FLAT and MUBUF families, then the name and type letter in the DS family.
pub(super) const ATOMICS: &[(&str, (&str, &str), Update)] = &[
    ("SWAP", ("WRXCHG", "B"), |_, data| data),
    ("ADD", ("ADD", "U"), |old, data| old + data),
    ("SUB", ("SUB", "U"), |old, data| old - data),
    ("SMIN", ("MIN", "I"), |old, data| old.smin(data)),
    ("UMIN", ("MIN", "U"), |old, data| old.umin(data)),
    ("SMAX", ("MAX", "I"), |old, data| old.smax(data)),
    ("UMAX", ("MAX", "U"), |old, data| old.umax(data)),
    ("AND", ("AND", "B"), |old, data| old & data),
    ("OR", ("OR", "B"), |old, data| old | data),
    ("XOR", ("XOR", "B"), |old, data| old ^ data),
    ("INC", ("INC", "U"), |old, data| old.uge(data).select(Term::zero(old.width()), old + 1)),
    ("DEC", ("DEC", "U"), |old, data| (old.is_zero() | old.ugt(data)).select(data, old - 1)),
];

/// The data is the new value, and above it the expected one.
fn compare_and_swap(old: Term, data: Term) -> Term {
    let bits = old.width();
    old.equals(data.extract(bits, bits)).select(data.truncate(bits), old)
}

/// The atomics of the FLAT and MUBUF families, by what follows `ATOMIC_`.
pub(super) fn atomics(returns: bool) -> impl Iterator<Item = (String, Action)> {
    let plain = ATOMICS.iter().map(|&(name, _, update)| (name, update, 1));
    plain.chain([("CMPSWAP", compare_and_swap as Update, 2)]).flat_map(move |(name, update, operands)| {
        [("", 4), ("_X2", 8)]
            .map(|(size, bytes)| (format!("{name}{size}"), Action::Atomic { bytes, update, operands, returns }))
    })
}

impl Payload {
    pub const fn low(self) -> Self {
        Self { half: Some(0), ..self }
    }

    pub const fn high(self) -> Self {
        Self { half: Some(16), ..self }
    }

    pub const fn true16(self) -> Self {
        Self { is_true16: true, ..self }
    }

    pub fn is_half(self) -> bool {
        self.half.is_some()
    }

    pub fn register_bits(self) -> u32 {
        if self.is_true16 { 16 } else { 8 * self.bytes.max(4) }
    }

    fn pieces(self) -> impl Iterator<Item = Piece> {
        let count = self.bytes.div_ceil(4);
        (0..count).map(move |index| Piece::element(index, self.bytes / count, count))
    }

    /// One term for each dword of the register.
    pub fn load(self, m: &mut Machine, location: Location) -> Bits {
        let extend = if self.is_signed { Term::sext } else { Term::zext };
        self.pieces().map(|piece| extend(location.load(m, piece), self.register_bits().min(32))).collect()
    }

    pub fn store(self, m: &mut Machine, location: Location, data: &[Term]) {
        if data.len() < self.pieces().count() {
            return m.unsupported("too narrow a register");
        }
        for (piece, dword) in self.pieces().zip(data) {
            location.store(m, piece, dword.resize(32).extract(self.half.unwrap_or(0), 8 * piece.bytes));
        }
    }
}

impl Action {
    pub fn transfer(self, unit: Unit) -> Transfer {
        let (direction, bytes) = match self {
            Self::Load(payload) => (Direction::Load, payload.bytes),
            Self::Store(payload) => (Direction::Store, payload.bytes),
            Self::ToLds(payload) => (Direction::ToLds, payload.bytes),
            Self::Atomic { bytes, .. } => (Direction::Atomic, bytes),
        };
        Transfer { unit, direction, bytes: Some(bytes) }
    }

    /// In the FLAT and MUBUF families.
    pub fn exists_on(self, target: &Target) -> bool {
        match self {
            Self::Load(payload) | Self::Store(payload) if payload.is_true16 => target.generation() >= 11,
            Self::Load(payload) | Self::Store(payload) => !payload.is_half() || target.generation() >= 9,
            Self::ToLds(payload) if payload.bytes > 4 => target.has("gfx950-insts"),
            Self::ToLds(_) => target.generation() <= 10,
            Self::Atomic { .. } => true,
        }
    }

    pub fn result_field(self) -> Option<Field> {
        match self {
            Self::Load(payload) => Some(Field::def("result", vector(payload.register_bits()))),
            Self::Atomic { returns: true, .. } => Some(Field::def("result", vector(0))),
            _ => None,
        }
    }

    pub fn data_field(self) -> Option<Field> {
        match self {
            Self::Store(payload) => Some(Field::register("data", vector(payload.register_bits()))),
            Self::Atomic { bytes, operands, .. } => Some(Field::register("data", vector(8 * bytes * operands))),
            _ => None,
        }
    }

    /// The last operand of a load into half a register.
    pub fn old_field(self) -> Option<Field> {
        matches!(self, Self::Load(payload) if payload.is_half())
            .then(|| Field::register("old", vector(32)).tied("result"))
    }

    pub fn perform(self, m: &mut Machine, location: Location) {
        match self {
            Self::Load(payload) => {
                let mut value = payload.load(m, location);
                if let Some(offset) = payload.half {
                    value[0] = has_ecc(m).select(Term::zero(32), m.get("old")).insert(offset, value[0].truncate(16));
                }
                m.set_bits("result", &value);
            }
            Self::Store(payload) => {
                let data = m.get_bits("data");
                payload.store(m, location, &data);
            }
            Self::ToLds(payload) => {
                let value = payload.load(m, location);
                // The instruction's offset moves both ends.
                let stride = if payload.bytes > 4 { 16 } else { 4 };
                let address = m.read(&M0) + lane(m, 32) * stride + m.get_as("offset", 32);
                unsigned(payload.bytes.max(4)).store(m, Location::new(Reach::Only(LDS), address), &value);
            }
            Self::Atomic { bytes, update, .. } => {
                let (old, data) = (location.load(m, Piece::whole(bytes)), m.get("data"));
                location.store(m, Piece::whole(bytes), update(old, data));
                m.set("result", old);
            }
        }
    }
}

/// With ECC, a load writes a whole register, so a D16 load clears the other half. Code for "any" runs with and without.
fn has_ecc(m: &Machine) -> Term {
    if m.target().has("sramecc-any") {
        return Term::variable(Symbol::new("sramecc", 0), 1);
    }
    Term::bit(m.target().has("sramecc"))
}

/// A function that the hardware's tables or the state decide, so that any interpretation is a real one.
pub(super) fn modelled(name: &str, inputs: &[Term], bits: u32) -> Term {
    let shape = inputs.iter().map(|input| u64::from(input.width())).sum::<u64>() << 8 | u64::from(bits);
    Term::apply(FunctionKind::Modelled, Symbol::new(name, shape), inputs, bits)
}
