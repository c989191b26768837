//! Where registers keep their bits. Registers that overlap share a slot.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::LazyLock;

use passproof_mir::{Name, VirtualRegister, common_name};
use passproof_smt::Symbol;
use smallvec::SmallVec;

use crate::{Anchor, FrameAddress};

const ANCHORS: [Anchor; 4] = [Anchor::Objects, Anchor::Arguments, Anchor::Entry, Anchor::Realigned];

/// Making a name takes a lock that all threads share.
static NO_NAME: LazyLock<Name> = LazyLock::new(Name::default);
static STACK: LazyLock<Name> = LazyLock::new(|| Name::from("stack"));
static RELEASED: LazyLock<Name> = LazyLock::new(|| Name::from("frame is released"));

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Kind {
    Physical,
    Numbered,
    Named,
    Zero,
    /// A word of the frame that no pointer leads to.
    Frame,
    /// A fact about the run, which no instruction names.
    Ghost,
    /// What a GPU lane holds while it is switched off. It is zero until it is written.
    Parked,
}

/// A unit of register storage, of at most 128 bits, that overlaps no other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot {
    kind: Kind,
    number: u32,
    part: u8,
    bits: u8,
    name: Name,
}

impl Hash for Slot {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.name.precomputed_hash() ^ u64::from(self.number) << 8 ^ u64::from(self.part));
    }
}

/// Some adjacent bits of a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Place {
    pub slot: Slot,
    offset: u8,
    bits: u8,
}

/// The places that make up a register, least significant first.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Storage(SmallVec<[Place; 2]>);

/// The derived one would copy place by place.
impl Clone for Storage {
    #[inline]
    fn clone(&self) -> Self {
        Self(SmallVec::from_slice(&self.0))
    }
}

impl Slot {
    /// The size of a slot of the frame.
    pub const WORD_BYTES: i64 = 4;

    /// The word of the frame that holds this private byte.
    pub fn in_frame(byte: FrameAddress) -> Self {
        let number = byte.offset.div_euclid(Self::WORD_BYTES) as u32;
        Self { kind: Kind::Frame, number, part: byte.anchor as u8, bits: 8 * Self::WORD_BYTES as u8, name: *STACK }
    }

    /// Where it begins, if it is a word of the frame.
    pub fn frame_address(self) -> Option<FrameAddress> {
        let offset = i64::from(self.number as i32) * Self::WORD_BYTES;
        (self.kind == Kind::Frame).then(|| FrameAddress { anchor: ANCHORS[usize::from(self.part)], offset })
    }

    /// Whether the stack pointer has risen past an object of the frame.
    pub(crate) fn frame_released() -> Self {
        Self { kind: Kind::Ghost, number: 0, part: 0, bits: 1, name: *RELEASED }
    }

    /// A dword that the model keeps for itself.
    pub(crate) fn ghost(name: &str, number: u32, part: u32) -> Self {
        Self { kind: Kind::Ghost, number, part: part as u8, bits: 32, name: common_name(name) }
    }

    /// What this vector register of a GPU holds in the lane with this index. Not for the later dwords of a tuple.
    pub(crate) fn lane(self, index: u32) -> Option<Self> {
        let number = if self.is_physical() { u32::MAX } else { self.number };
        (self.part == 0).then_some(Self { kind: Kind::Ghost, number, part: index as u8, ..self })
    }

    pub(crate) fn parked(number: u32) -> Self {
        Self { kind: Kind::Parked, ..Self::ghost("a waiting lane's register", number, 0) }
    }

    /// Whether the model keeps it for itself.
    pub fn is_ghost(self) -> bool {
        matches!(self.kind, Kind::Ghost | Kind::Parked)
    }

    pub(crate) fn is_parked(self) -> bool {
        self.kind == Kind::Parked
    }

    /// Counterexamples show the slot as `$name`, so name it after the widest register that it holds whole.
    pub fn physical(name: &str, bits: u32) -> Self {
        Self { kind: Kind::Physical, number: 0, part: 0, bits: bits as u8, name: common_name(name) }
    }

    /// Reads as zero and ignores writes.
    pub fn zero(bits: u32) -> Self {
        Self { kind: Kind::Zero, ..Self::physical("zero", bits) }
    }

    pub(crate) fn of_virtual(register: VirtualRegister, part: u32, bits: u32) -> Self {
        let (kind, number, name) = match register {
            VirtualRegister::Numbered(number) => (Kind::Numbered, number, *NO_NAME),
            VirtualRegister::Named(name) => (Kind::Named, 0, name),
        };
        Self { kind, number, part: part as u8, bits: bits as u8, name }
    }

    pub fn bits(self) -> u32 {
        self.bits.into()
    }

    pub fn name(self) -> Name {
        self.name
    }

    pub fn is_physical(self) -> bool {
        self.kind == Kind::Physical
    }

    pub fn is_zero(self) -> bool {
        self.kind == Kind::Zero
    }

    pub fn virtual_register(self) -> Option<VirtualRegister> {
        match self.kind {
            Kind::Numbered => Some(VirtualRegister::Numbered(self.number)),
            Kind::Named => Some(VirtualRegister::Named(self.name)),
            Kind::Physical | Kind::Zero | Kind::Frame | Kind::Ghost | Kind::Parked => None,
        }
    }

    pub fn whole(self) -> Place {
        self.place(0, self.bits())
    }

    pub fn place(self, offset: u32, bits: u32) -> Place {
        Place { slot: self, offset: offset as u8, bits: bits as u8 }
    }

    /// The runs of ones in `mask`.
    pub fn places(self, mut mask: u128) -> impl Iterator<Item = Place> {
        std::iter::from_fn(move || {
            let offset = (mask != 0).then(|| mask.trailing_zeros())?;
            let place = self.place(offset, (mask >> offset).trailing_ones());
            mask &= !place.mask();
            Some(place)
        })
    }
}

impl Place {
    pub fn offset(self) -> u32 {
        self.offset.into()
    }

    pub fn bits(self) -> u32 {
        self.bits.into()
    }

    pub fn mask(self) -> u128 {
        u128::MAX >> (128 - self.bits()) << self.offset
    }

    pub fn is_whole(self) -> bool {
        self.bits == self.slot.bits
    }

    pub fn overlaps(self, other: Place) -> bool {
        self.slot == other.slot && !self.slot.is_zero() && self.mask() & other.mask() != 0
    }

    pub fn is_covered_by(self, places: &[Place]) -> bool {
        let same_slot = places.iter().filter(|place| place.slot == self.slot);
        self.slot.is_zero() || same_slot.fold(self.mask(), |rest, place| rest & !place.mask()) == 0
    }

    /// Names what the place holds while it is undefined, alike before and after a pass.
    pub(crate) fn undefined_symbol(self) -> Symbol {
        let Slot { number, part, name, .. } = self.slot;
        let position = u64::from(number) << 24 | u64::from(part) << 16 | u64::from(self.offset) << 8;
        Symbol::new(name, 1 << 63 | position | u64::from(self.bits))
    }
}

impl Storage {
    pub fn places(&self) -> &[Place] {
        &self.0
    }

    pub fn bits(&self) -> u32 {
        self.0.iter().map(|place| place.bits()).sum()
    }

    /// Only a register of condition flags is this narrow.
    pub fn is_flags(&self) -> bool {
        self.bits() <= 6
    }

    /// `None` if the bits are not all there.
    pub fn slice(&self, offset: u32, bits: u32) -> Option<Storage> {
        let mut start = 0;
        let mut places = SmallVec::new();
        for place in &self.0 {
            let (from, to) = (offset.max(start), (offset + bits).min(start + place.bits()));
            if from < to {
                places.push(place.slot.place(place.offset() + from - start, to - from));
            }
            start += place.bits();
        }
        (offset + bits <= start).then_some(Storage(places))
    }

    pub fn overlaps(&self, other: &Storage) -> bool {
        self.0.iter().any(|mine| other.0.iter().any(|theirs| mine.overlaps(*theirs)))
    }
}

impl From<Place> for Storage {
    fn from(place: Place) -> Self {
        Self(SmallVec::from_buf_and_len([place; 2], 1))
    }
}

impl FromIterator<Place> for Storage {
    fn from_iter<I: IntoIterator<Item = Place>>(places: I) -> Self {
        Self(places.into_iter().collect())
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Slot { kind, number, part, name, .. } = self.slot;
        match kind {
            Kind::Physical | Kind::Zero => write!(f, "${name}")?,
            Kind::Numbered => write!(f, "%{number}")?,
            Kind::Named => write!(f, "%{name}")?,
            Kind::Frame => return write!(f, "the frame's word {}", number as i32),
            Kind::Ghost | Kind::Parked => return write!(f, "{name}"),
        }
        let low = u32::from(part) * self.slot.bits() + self.offset();
        if low != 0 || !self.is_whole() {
            write!(f, "[{}:{low}]", low + self.bits() - 1)?;
        }
        Ok(())
    }
}
