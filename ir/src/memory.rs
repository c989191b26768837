//! The memory of one call: a slot for each pointer argument, all in one object.

use super::floats::to_f64;
use super::types::{Lane, Type};

pub const SLOT_BYTES: usize = Type::MOST_BITS as usize / 8;

#[derive(Clone, Debug)]
pub struct Memory {
    /// `None` where any value is allowed.
    bytes: Vec<Option<u8>>,
    /// Where a NaN of no fixed bits lies.
    nans: Vec<(usize, Type)>,
    /// The lanes that have been stored, by which a difference is told.
    stored: Vec<(usize, Type)>,
    is_big_endian: bool,
}

/// Some bytes that a program has left with a wrong value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Difference {
    pub offset: usize,
    pub r#type: Type,
    /// Whether the function stores there at all.
    pub is_stored: bool,
}

/// The bits of a value in the order of memory: on a big-endian target, lane 0 and the highest bit come first.
pub(super) fn bits_of(lanes: &[Lane], bits: u32, is_big_endian: bool) -> Vec<Option<bool>> {
    let place = |bit: u32| if is_big_endian { bits - 1 - bit } else { bit };
    lanes.iter().flat_map(|lane| (0..bits).map(move |bit| Some(lane.bits()? >> place(bit) & 1 == 1))).collect()
}

pub(super) fn lanes_of(all: &[Option<bool>], bits: u32, is_big_endian: bool) -> Vec<Lane> {
    let place = |bit: u32| if is_big_endian { bits - 1 - bit } else { bit };
    let lane = |own: &[Option<bool>]| -> Option<u128> {
        (0..bits).map(|bit| Some(u128::from(own[bit as usize]?) << place(bit))).sum()
    };
    all.chunks(bits as usize).map(|own| lane(own).into()).collect()
}

impl Memory {
    pub fn new(bytes: &[u8], is_big_endian: bool) -> Self {
        Self { bytes: bytes.iter().copied().map(Some).collect(), nans: Vec::new(), stored: Vec::new(), is_big_endian }
    }

    /// Zero stands for any value.
    pub fn bytes(&self) -> Vec<u8> {
        self.bytes.iter().map(|byte| byte.unwrap_or(0)).collect()
    }

    fn span(&self, offset: usize, r#type: Type) -> Option<std::ops::Range<usize>> {
        let end = offset.checked_add(r#type.width().div_ceil(8) as usize)?;
        (end <= self.bytes.len()).then_some(offset..end)
    }

    /// `None` out of bounds. A type that does not fill its bytes has no defined value.
    pub fn load(&self, offset: usize, r#type: Type) -> Option<Vec<Lane>> {
        let bytes = &self.bytes[self.span(offset, r#type)?];
        if !r#type.width().is_multiple_of(8) || (!r#type.bits().is_multiple_of(8) && bytes.contains(&None)) {
            return Some(vec![Lane::Poison; r#type.count()]);
        }
        if !r#type.bits().is_multiple_of(8) {
            let bytes: Vec<Lane> = bytes.iter().map(|byte| byte.map(u128::from).into()).collect();
            return Some(lanes_of(&bits_of(&bytes, 8, self.is_big_endian), r#type.bits(), self.is_big_endian));
        }
        let lane = |own: &[Option<u8>]| {
            let place = |byte: usize| if self.is_big_endian { own.len() - 1 - byte } else { byte };
            let bits: Option<u128> = (0..own.len()).map(|byte| Some(u128::from(own[byte]?) << (8 * place(byte)))).sum();
            Lane::from(bits)
        };
        Some(bytes.chunks(r#type.bits() as usize / 8).map(lane).collect())
    }

    /// `None` out of bounds.
    pub fn store(&mut self, offset: usize, r#type: Type, lanes: &[Lane]) -> Option<()> {
        let span = self.span(offset, r#type)?;
        let is_apart = |&(start, own): &(usize, Type)| start >= span.end || start + own.bits() as usize / 8 <= offset;
        self.nans.retain(is_apart);
        self.stored.retain(is_apart);
        // Lanes that share bytes are stored as one integer, which is poison if any of them is.
        let is_spoilt = !r#type.bits().is_multiple_of(8) && lanes.contains(&Lane::Poison);
        if !r#type.width().is_multiple_of(8) || is_spoilt {
            self.bytes[span].fill(None);
        } else if !r#type.bits().is_multiple_of(8) {
            let bytes = lanes_of(&bits_of(lanes, r#type.bits(), self.is_big_endian), 8, self.is_big_endian);
            self.store(offset, Type::integer(8).times(bytes.len() as u32), &bytes)?;
        } else {
            let size = r#type.bits() as usize / 8;
            for (start, lane) in span.step_by(size).zip(lanes) {
                for byte in 0..size {
                    let place = if self.is_big_endian { size - 1 - byte } else { byte };
                    self.bytes[start + byte] = lane.bits().map(|bits| (bits >> (8 * place)) as u8);
                }
                self.nans.extend((*lane == Lane::Nan).then_some((start, r#type.lane())));
                self.stored.extend((*lane != Lane::Poison).then_some((start, r#type.lane())));
            }
        }
        Some(())
    }

    /// Whether a store has left something that can be checked.
    pub fn has_result(&self) -> bool {
        !self.stored.is_empty()
    }

    /// The first place at which `actual` is not what this allows.
    pub fn difference(&self, actual: &[u8]) -> Option<Difference> {
        let is_wrong = |(own, other): (&Option<u8>, &u8)| own.is_some_and(|own| own != *other);
        if let Some(place) = self.bytes.iter().zip(actual).position(is_wrong) {
            let holds = |&&(start, own): &&(usize, Type)| (start..start + own.bits() as usize / 8).contains(&place);
            let stored = self.stored.iter().find(holds);
            let (offset, r#type) = stored.copied().unwrap_or((place, Type::integer(8)));
            return Some(Difference { offset, r#type, is_stored: stored.is_some() });
        }
        let is_number = |&&(offset, r#type): &&(usize, Type)| {
            let lanes = Self::new(&actual[offset..][..r#type.bits() as usize / 8], self.is_big_endian).load(0, r#type);
            lanes.and_then(|lanes| to_f64(lanes[0], r#type)).is_some_and(|value| !value.is_nan())
        };
        self.nans.iter().find(is_number).map(|&(offset, r#type)| Difference { offset, r#type, is_stored: true })
    }
}
