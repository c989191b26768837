//! How LLVM packs shifts, extensions and bit masks into immediates, and what they and symbols stand for.

use passproof_mir::{Operand, Register};
use passproof_smt::{FunctionKind, Symbol, Term};

use super::registers::{STACK_POINTER, View};
use crate::{Field, FieldKind, Key, Machine, Op, Place, Row, Storage, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShiftKind {
    Lsl,
    Lsr,
    Asr,
    Ror,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shift {
    pub kind: ShiftKind,
    pub amount: u32,
}

impl Shift {
    pub const KINDS: [ShiftKind; 4] = [ShiftKind::Lsl, ShiftKind::Lsr, ShiftKind::Asr, ShiftKind::Ror];

    pub fn decode(encoded: i64) -> Self {
        Self { kind: Self::KINDS[(encoded >> 6 & 3) as usize], amount: (encoded & 63) as u32 }
    }

    pub fn encode(self) -> i64 {
        (self.kind as i64) << 6 | i64::from(self.amount)
    }

    pub fn apply(self, value: Term) -> Term {
        let amount = Term::constant(self.amount.into(), value.width());
        match self.kind {
            _ if self.amount == 0 => value,
            ShiftKind::Lsl => value << amount,
            ShiftKind::Lsr => value >> amount,
            ShiftKind::Asr => value.ashr(amount),
            ShiftKind::Ror => value.rotate_right(amount),
        }
    }
}

/// `UXTB` to `SXTX`, and the left shift that follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extend {
    pub is_signed: bool,
    pub from_bits: u32,
    pub amount: u32,
}

impl Extend {
    pub fn decode(encoded: i64) -> Self {
        Self { is_signed: encoded & 32 != 0, from_bits: 8 << (encoded >> 3 & 3), amount: (encoded & 7) as u32 }
    }

    pub fn apply(self, value: Term, bits: u32) -> Term {
        let low = value.truncate(self.from_bits.min(value.width()));
        Shift { kind: ShiftKind::Lsl, amount: self.amount }.apply(extended(low, self.is_signed, bits))
    }
}

pub(super) fn extended(value: Term, is_signed: bool, bits: u32) -> Term {
    if is_signed { value.sext(bits) } else { value.zext(bits) }
}

/// The manual's `DecodeBitMasks`, of `N:immr:imms`: a rotated run of ones, repeated. `None` for a reserved encoding.
pub fn bit_mask(encoded: i64, bits: u32) -> Option<u64> {
    let (n, rotation, run) = (encoded >> 12 & 1, (encoded >> 6 & 63) as u32, (encoded & 63) as u32);
    let size = 1_u32 << ((n as u32) << 6 | !run & 63).checked_ilog2()?;
    let ones = run % size + 1;
    if size > bits || ones == size {
        return None;
    }
    let pattern = (0..bits / size).fold(0, |pattern, index| pattern | ((1_u128 << ones) - 1) << (index * size));
    Some(((pattern << bits | pattern) >> (rotation % size)) as u64 & u64::MAX >> (64 - bits))
}

pub(super) const COND: Field = Field::unsigned("cond", 4);

/// A rule about one immediate field.
pub(super) fn encodable(
    row: Row,
    name: &'static str,
    field: &'static str,
    holds: impl Fn(i64) -> bool + Send + Sync + 'static,
) -> Row {
    row.rule(name, move |op: &Op, _: &Target| op.immediate(field).is_none_or(&holds))
}

/// The bits of a register that lie above an operand such as `$w0`, `$d0` or `%0.sub_32`.
pub(super) fn bits_above(op: &Op, key: impl Key) -> Option<Place> {
    let &[place] = op.storage(key)?.places() else { return None };
    let is_low_part = place.offset() == 0 && !place.is_whole() && !place.slot.is_zero();
    is_low_part.then(|| place.slot.place(place.bits(), place.slot.bits() - place.bits()))
}

/// The stack pointer, if the operand is the zero register in a field where number 31 means the stack pointer.
fn mistaken_for_zero(op: &Op, field: &str) -> Option<Storage> {
    op.storage(field).filter(|storage| storage.places()[0].slot.is_zero())?;
    let (FieldKind::Def(class) | FieldKind::Use(class)) = op.row?.fields[op.row?.position(field)?].kind else {
        return None;
    };
    class.name.ends_with("sp").then(|| View::X.storage(STACK_POINTER))
}

/// Reads `Rn` as it is encoded.
pub(super) fn get_rn(m: &mut Machine) -> Term {
    let named = m.get("Rn");
    mistaken_for_zero(m.op(), "Rn").map_or(named, |pointer| m.read(&pointer).truncate(named.width()))
}

/// Writes a result. Like every write, it clears the rest of the register.
pub(super) fn put(m: &mut Machine, key: &str, value: Term) {
    let op = m.op();
    if let Some(pointer) = mistaken_for_zero(op, key) {
        return m.write(&pointer, value.zext(64));
    }
    let Some(above) = bits_above(op, key) else { return m.set(key, value) };
    if matches!(op.register(key), Some(Register::Virtual(_))) {
        m.set(key, value);
    }
    let value = m.as_flagged(key, value);
    m.write(&above.slot.whole().into(), value.resize(above.slot.bits()));
}

/// The `target-flags` of a symbol operand.
pub(super) fn relocation(op: &Op, key: impl Key) -> Option<&'static str> {
    let Operand::Symbol(symbol) = op.operand(key)? else { return None };
    symbol.target_flags.map(|flags| flags.as_str())
}

pub(super) fn relocate(flags: &str, address: Term) -> Option<Term> {
    let mut words =
        flags.split(',').map(|flag| flag.trim().trim_start_matches("aarch64-")).filter(|&word| word != "nc");
    let (part, address) = match (words.next()?, words.next(), words.next()) {
        ("got", None, _) => return Some(table_slot(address)),
        (part, None, _) => (part, address),
        (part, Some("got"), None) => (part, table_slot(address)),
        _ => return None,
    };
    // As a difference, so that a page and its offset add up to the address with no solver.
    let in_page = address.truncate(12).zext(64);
    match part {
        "page" => Some(address - in_page),
        "pageoff" => Some(in_page),
        _ => Some(address.extract(16 * part.strip_prefix('g')?.parse().ok().filter(|&n: &u32| n < 4)?, 16).zext(64)),
    }
}

fn table_slot(address: Term) -> Term {
    Term::apply(FunctionKind::Modelled, Symbol::new("global offset table slot", 0), &[address], 64)
}

/// What a slot of the global offset table holds. Nothing writes the table, so it is no part of memory.
pub(super) fn table_entry(slot: Term) -> Term {
    Term::apply(FunctionKind::Modelled, Symbol::new("global offset table entry", 0), &[slot], 64)
}
