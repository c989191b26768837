//! Loads, stores, atomic updates, and `G_MEMCPY` and its kin.

use passproof_mir::{LowLevelType, MemoryFlag};
use passproof_smt::{Float, Integer, Term};

use super::arithmetic::{smax, smin, umax, umin};
use super::casts::any_extended;
use super::values::{Lanes, bits_of, limbs_of, width_of};
use super::{TransferPart, row};
use crate::{Bits, Machine, Row, Trait};

/// A longer block of memory is copied or filled by one effect, as is one whose length is not known.
pub const LONGEST_EXPANDED: u128 = 1024;

type Update = fn(Integer, Integer) -> Integer;

const UPDATES: [(&str, Update); 15] = [
    ("XCHG", |_, value| value),
    ("ADD", |old, value| old + value),
    ("SUB", |old, value| old - value),
    ("AND", |old, value| old & value),
    ("NAND", |old, value| !(old & value)),
    ("OR", |old, value| old | value),
    ("XOR", |old, value| old ^ value),
    ("MAX", smax),
    ("MIN", smin),
    ("UMAX", umax),
    ("UMIN", umin),
    ("UINC_WRAP", |old, value| Integer::select(old.ult(value), old + old.like(1), old.like(0))),
    ("UDEC_WRAP", |old, value| Integer::select(old.is_zero() | value.ult(old), value, old - old.like(1))),
    ("FADD", |old, value| (Float(old.low()) + Float(value.low())).0.into()),
    ("FSUB", |old, value| (Float(old.low()) - Float(value.low())).0.into()),
];

#[derive(Clone, Copy)]
enum Extension {
    Any,
    Zero,
    Sign,
}

#[derive(Clone, Copy)]
pub(crate) struct Pointer {
    address_space: u32,
    address: Term,
}

pub(super) fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for (name, extension) in [("LOAD", Extension::Any), ("ZEXTLOAD", Extension::Zero), ("SEXTLOAD", Extension::Sign)] {
        let plain = row(&format!("G_{name}"), "T=P", move |m| {
            let pointer = pointer(m, 1);
            load(m, pointer, extension);
        });
        let indexed = row(&format!("G_INDEXED_{name}"), "TP=PO#", move |m| {
            let pointer = step(m, 1, 2);
            load(m, pointer, extension);
        });
        rows.extend([plain, indexed].map(|row| row.with(Trait::Loads)));
    }
    let stores = [
        row("G_STORE", "TP", |m| {
            let (value, pointer) = (m.lanes(0), pointer(m, 1));
            store(m, pointer, &value);
        }),
        row("G_INDEXED_STORE", "P=TPO#", |m| {
            let (value, pointer) = (m.lanes(1), step(m, 0, 2));
            store(m, pointer, &value);
        }),
        row("G_MEMSET", "PVL#", |m| {
            let byte = m.scalar(1).resize(8).low();
            fill(m, byte, 2);
        }),
        row("G_BZERO", "PL#", |m| fill(m, Term::zero(8), 1)),
    ];
    rows.extend(stores.map(|row| row.with(Trait::Stores)));
    let updates = UPDATES.map(|(name, combine)| {
        row(&format!("G_ATOMICRMW_{name}"), "T=PT", move |m| {
            let value = m.scalar(2);
            if name.starts_with('F') && !Float::WIDTHS.contains(&value.width()) {
                return m.unsupported("a type that is no floating-point format");
            }
            update(m, 1, |old| (Term::bit(true), combine(old, value.resize(old.width()))));
        })
    });
    let others = [
        row("G_ATOMIC_CMPXCHG", "T=PTT", |m| {
            let (expected, new) = (m.scalar(2), m.scalar(3));
            compare_and_swap(m, 1, expected, new);
        }),
        row("G_ATOMIC_CMPXCHG_WITH_SUCCESS", "TB=PTT", |m| {
            let (expected, new) = (m.scalar(3), m.scalar(4));
            let has_swapped = compare_and_swap(m, 2, expected, new);
            m.set_lanes(1, &[m.boolean(has_swapped, m.type_of(1).bits(), false)]);
        }),
        row("G_MEMCPY", "DSL#", |m| copy(m, false)),
        row("G_MEMCPY_INLINE", "DSL", |m| copy(m, false)),
        row("G_MEMMOVE", "DSL#", |m| copy(m, true)),
    ];
    rows.extend(updates.into_iter().chain(others).map(|row| row.with(Trait::Loads).with(Trait::Stores)));
    rows
}

fn pointer(m: &mut Machine, position: usize) -> Pointer {
    let (address, address_space) = (m.scalar(position), m.type_of(position).address_space);
    if address_space.is_none() {
        m.unsupported("an address that is no pointer");
        let bits = m.generic_target().pointer_bits_in(0);
        return Pointer { address_space: 0, address: Term::zero(bits) };
    }
    Pointer { address_space: address_space.unwrap_or(0), address: address.low() }
}

/// Writes `base + offset` back, and gives the address of the access. The offset and `isPre` follow the base.
fn step(m: &mut Machine, written_back: usize, base: usize) -> Pointer {
    let old = pointer(m, base);
    let new = old.address + m.scalar(base + 1).resize_signed(old.address.width()).low();
    m.set_lanes(written_back, &[new.into()]);
    if m.immediate(base + 2) != 0 { Pointer { address: new, ..old } } else { old }
}

impl Pointer {
    fn parts(self, m: &mut Machine, total: u32) -> impl Iterator<Item = TransferPart> + use<> {
        let (Self { address_space, address }, most) = (self, m.generic_target().access_bytes());
        m.promise_clean(address);
        m.forbid_undefined(address);
        m.promise_no_wrap(address, total);
        let part =
            move |offset: u32| TransferPart { address_space, address, offset, bytes: most.min(total - offset), total };
        (0..total).step_by(most as usize).map(part)
    }

    fn read(self, m: &mut Machine, bytes: u32) -> Bits {
        self.parts(m, bytes).map(|part| m.generic_target().load(m, part)).collect()
    }

    fn write(self, m: &mut Machine, bits: &[Term]) {
        let is_divided = width_of(bits) > 8 * m.generic_target().access_bytes();
        let bits = &if is_divided { m.divisible(bits) } else { bits.into() };
        for part in self.parts(m, width_of(bits) / 8) {
            let value = bits_of(bits, 8 * part.offset, 8 * part.bytes).low();
            m.generic_target().store(
                m,
                part,
                if m.proves_generic_code() { value.poison_as_undefined(0) } else { value },
            );
        }
    }
}

/// How the value of a register of type `own` lies in memory. Its lanes may be narrower there.
fn memory_type(m: &mut Machine, own: LowLevelType) -> Option<LowLevelType> {
    let stated = match &m.op().instruction.memory[..] {
        [only] => match only.value_type {
            Some(text) => m.target().low_level_type(&text),
            None => only.size.and_then(|bytes| m.target().low_level_type(&format!("s{}", bytes.saturating_mul(8)))),
        },
        _ => None,
    };
    let in_memory = stated.and_then(|stated| match stated.bits() {
        bits if bits == own.bits() => Some(own),
        bits if bits < own.bits() && (stated.lanes == own.lanes || !own.is_vector()) => {
            Some(LowLevelType { lane_bits: bits / own.lanes, ..own })
        }
        // Where the type is given in bytes, it is rounded up.
        bits if bits == own.bits().next_multiple_of(8) => Some(own),
        _ => None,
    });
    if in_memory.is_none() {
        m.unsupported("a memory operand that does not fit its value");
    }
    in_memory
}

/// A value that is no whole number of bytes must have been stored as such, with zeros above it.
fn load(m: &mut Machine, pointer: Pointer, extension: Extension) {
    let own = m.type_of(0);
    let Some(stored) = memory_type(m, own) else { return };
    let bits = pointer.read(m, stored.bits().div_ceil(8));
    let has_stray_bits = match width_of(&bits) - stored.bits() {
        0 => Term::bit(false),
        padding => !bits_of(&bits, stored.bits(), padding).is_zero(),
    };
    let lane = |index: u32| {
        let value = bits_of(&bits, index * stored.lane_bits, stored.lane_bits);
        let bytes = index * stored.lane_bits / 8..((index + 1) * stored.lane_bits).div_ceil(8);
        let is_poison = m.poison_in_memory(pointer.address, &bits, bytes);
        let value = match extension {
            Extension::Any => any_extended(m, index, value, own.lane_bits),
            Extension::Zero => value.resize(own.lane_bits),
            Extension::Sign => value.resize_signed(own.lane_bits),
        };
        value.map(|limb| limb.poisoned_if(has_stray_bits | is_poison))
    };
    let lanes: Lanes = (0..own.lanes).map(lane).collect();
    m.set_lanes(0, &lanes);
}

fn store(m: &mut Machine, pointer: Pointer, lanes: &[Integer]) {
    let own = LowLevelType { lanes: lanes.len() as u32, lane_bits: lanes[0].width(), address_space: None };
    let Some(stored) = memory_type(m, own) else { return };
    let mut bits = limbs_of(&lanes.iter().map(|lane| lane.resize(stored.lane_bits)).collect::<Lanes>());
    if let padding @ 1.. = stored.bits().next_multiple_of(8) - stored.bits() {
        bits.push(Term::zero(padding).poisoned_if(bits[bits.len() - 1].poison()));
    }
    pointer.write(m, &bits);
}

/// `new` gives a condition and a value, from what was in memory. That is stored back unless the condition holds.
fn update(m: &mut Machine, position: usize, new: impl FnOnce(Integer) -> (Term, Integer)) -> Term {
    let (pointer, own) = (pointer(m, position), m.type_of(0));
    let stored = memory_type(m, own).filter(|stored| stored.bits() % 8 == 0 && stored.bits() <= 128);
    let Some(first) = stored.and_then(|it| pointer.parts(m, it.bits() / 8).next()) else {
        m.unsupported("a value that cannot be updated at once");
        return Term::bit(false);
    };
    let whole = TransferPart { bytes: first.total, ..first };
    let old = m.generic_target().load(m, whole);
    let old = Integer::from(old.poisoned_if(m.poison_in_memory(pointer.address, &[old], 0..whole.bytes)));
    let (is_changed, value) = new(old);
    let stored = Integer::select(is_changed, value, old).low();
    m.generic_target().store(m, whole, stored);
    m.set_lanes(0, &[any_extended(m, 0, old, own.bits())]);
    is_changed
}

pub(crate) fn compare_and_swap(m: &mut Machine, position: usize, expected: Integer, new: Integer) -> Term {
    update(m, position, |old| (old.equals(expected.resize(old.width())), new.resize(old.width())))
}

/// The length as a term, and as a number if the block is accessed byte for byte.
fn length(m: &mut Machine, position: usize) -> (Term, Option<u32>) {
    let length = m.scalar(position).saturated(64);
    (length, length.as_constant().filter(|&bytes| bytes <= LONGEST_EXPANDED).map(|bytes| bytes as u32))
}

/// The routine that it becomes may need the alignment that the memory operand of this direction states.
fn require_alignment(m: &mut Machine, pointer: Pointer, direction: MemoryFlag, length: Term) {
    let stated = m.op().instruction.memory.iter().find(|operand| operand.is(direction));
    let low_bits = pointer.address & (stated.map_or(1, |operand| operand.alignment) as i64 - 1);
    m.undefined_behaviour_if((low_bits.is_nonzero() & length.is_nonzero()).without_poison());
}

fn fill(m: &mut Machine, byte: Term, length_position: usize) {
    let (to, (length, bytes)) = (pointer(m, 0), length(m, length_position));
    require_alignment(m, to, MemoryFlag::Store, length);
    m.keep_in_sight(byte);
    match bytes {
        Some(bytes) => to.write(m, &vec![byte; bytes as usize]),
        None => m.fence(&format!("memset in address space {}", to.address_space), &[to.address, byte, length]),
    }
}

fn copy(m: &mut Machine, may_overlap: bool) {
    let (to, from, (length, bytes)) = (pointer(m, 0), pointer(m, 1), length(m, 2));
    if !may_overlap && to.address_space == from.address_space {
        let distance = (to.address - from.address).without_poison();
        let is_near = |distance: Term| distance.resize(64).ult(length.without_poison());
        let overlaps = distance.is_nonzero() & (is_near(distance) | is_near(-distance));
        m.undefined_behaviour_if(overlaps);
        if bytes.is_some() {
            m.promise(!overlaps);
        }
    }
    require_alignment(m, to, MemoryFlag::Store, length);
    require_alignment(m, from, MemoryFlag::Load, length);
    if let Some(bytes) = bytes {
        let bits = from.read(m, bytes);
        return to.write(m, &bits);
    }
    let label = format!("memmove from address space {} to {}", from.address_space, to.address_space);
    m.fence(&label, &[to.address, from.address, length]);
}
