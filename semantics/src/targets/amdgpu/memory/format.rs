//! The data formats of typed buffers.

use passproof_smt::Term;

use super::data::modelled;
use super::location::{Location, Piece};
use crate::{Machine, Target};

const UINT: u8 = 4;
const SINT: u8 = 5;
const FLOAT: u8 = 7;

const INTEGERS: &[u8] = &[0, 1, 2, 3, UINT, SINT];
const ALL: &[u8] = &[0, 1, 2, 3, UINT, SINT, FLOAT];
const WORDS: &[u8] = &[UINT, SINT, FLOAT];

/// The data formats from 1 on: bytes in a component (0 if they share a dword), components, and the number formats
/// that gfx10 and gfx11 pair with it. Those generations number all such pairs in this order.
const LAYOUTS: [(u32, u32, &[u8], &[u8]); 14] = [
    (1, 1, INTEGERS, INTEGERS),
    (2, 1, ALL, ALL),
    (1, 2, INTEGERS, INTEGERS),
    (4, 1, WORDS, WORDS),
    (2, 2, ALL, ALL),
    (0, 3, ALL, &[FLOAT]),
    (0, 3, ALL, &[FLOAT]),
    (0, 4, INTEGERS, &[0, 1, UINT, SINT]),
    (0, 4, INTEGERS, INTEGERS),
    (1, 4, INTEGERS, INTEGERS),
    (4, 2, WORDS, WORDS),
    (2, 4, ALL, ALL),
    (4, 3, WORDS, WORDS),
    (4, 4, WORDS, WORDS),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    /// Of one component, or 0 where they share a dword.
    pub component_bytes: u32,
    pub components: u32,
    layout: u8,
    number: u8,
}

impl Format {
    /// The formats of this subtarget, each with its code.
    pub fn all(target: &Target) -> impl Iterator<Item = (i64, Self)> + use<> {
        let generation = target.generation();
        let formats =
            LAYOUTS.iter().zip(1..).flat_map(move |(&(component_bytes, components, older, newer), layout)| {
                let numbers = if generation < 11 { older } else { newer };
                numbers.iter().map(move |&number| Self { component_bytes, components, layout, number })
            });
        let code = move |format: Self, rank| {
            if generation < 10 { i64::from(format.number << 4 | format.layout) } else { rank }
        };
        formats.zip(1..).map(move |(format, rank)| (code(format, rank), format))
    }

    pub fn decode(code: i64, target: &Target) -> Option<Self> {
        Self::all(target).find(|entry| entry.0 == code).map(|entry| entry.1)
    }

    /// The code of the format that has `components` of this one's kind.
    pub fn with_components(self, components: u32, target: &Target) -> Option<i64> {
        let mut alike = Self::all(target).filter(|(_, other)| other.is_like(self));
        alike.find(|(_, other)| other.components == components).map(|entry| entry.0)
    }

    /// Whether the two store and convert each component in the same way.
    pub fn is_like(self, other: Self) -> bool {
        self.component_bytes != 0 && (self.component_bytes, self.number) == (other.component_bytes, other.number)
    }

    pub fn bytes(self) -> u32 {
        if self.component_bytes == 0 { 4 } else { self.component_bytes * self.components }
    }

    /// Channel `index` as a register holds it, `bits` wide.
    pub(super) fn load(self, m: &mut Machine, location: Location, index: u32, bits: u32) -> Term {
        if index >= self.components {
            let one = if self.is_integer() { 1 } else { [0x3c00, 0x3f80_0000][bits as usize / 32] };
            return Term::constant(if index == 3 { one } else { 0 }, bits);
        }
        if self.component_bytes == 0 {
            let packed = location.load(m, Piece::whole(4));
            return modelled(&format!("channel {index} of {}", self.name()), &[packed], bits);
        }
        let stored = location.load(m, self.piece(index));
        match self.number {
            _ if self.is_verbatim(bits) => stored,
            UINT if stored.width() < bits => stored.zext(bits),
            SINT if stored.width() < bits => stored.sext(bits),
            _ => modelled(&format!("read as {}", self.name()), &[stored], bits),
        }
    }

    /// Writes every component of the format, whether or not the instruction has a channel for it.
    pub(super) fn store(self, m: &mut Machine, location: Location, channels: &[Term]) {
        let channel =
            |index: u32| channels.get(index as usize).copied().unwrap_or(missing_channel(channels, m.target()));
        let channels: Vec<Term> = (0..self.components).map(channel).collect();
        if self.component_bytes == 0 {
            return location.store(m, Piece::whole(4), modelled(&format!("packed as {}", self.name()), &channels, 32));
        }
        for (channel, index) in channels.into_iter().zip(0..) {
            let converted = || modelled(&format!("written as {}", self.name()), &[channel], 8 * self.component_bytes);
            location.store(m, self.piece(index), if self.is_verbatim(channel.width()) { channel } else { converted() });
        }
    }

    fn piece(self, index: u32) -> Piece {
        Piece::element(index, self.component_bytes, self.components)
    }

    fn is_integer(self) -> bool {
        matches!(self.number, UINT | SINT)
    }

    fn is_verbatim(self, bits: u32) -> bool {
        bits == 8 * self.component_bytes && (self.is_integer() || self.number == FLOAT)
    }

    /// The same for formats that differ only in their number of components.
    fn name(self) -> String {
        let number = ["UNORM", "SNORM", "USCALED", "SSCALED", "UINT", "SINT", "", "FLOAT"][usize::from(self.number)];
        match self.component_bytes {
            0 => format!(
                "{}_{number}",
                ["10_11_11", "11_11_10", "10_10_10_2", "2_10_10_10"][usize::from(self.layout) - 6]
            ),
            bytes => format!("{}_{number}", 8 * bytes),
        }
    }
}

/// What a store writes for a component that it has no data for: zero, and from gfx12 its first channel.
pub(super) fn missing_channel(channels: &[Term], target: &Target) -> Term {
    if target.generation() < 12 { Term::zero(channels[0].width()) } else { channels[0] }
}

/// How the channels of a formatted transfer lie in registers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Packing {
    Dwords,
    /// D16: two to a register.
    Halves,
    /// D16 on gfx80x: each in the low half of a register.
    SpacedHalves,
}

impl Packing {
    pub fn channel_bits(self) -> u32 {
        if self == Self::Dwords { 32 } else { 16 }
    }

    /// The bits of a register that each channel takes up.
    pub fn pitch(self) -> u32 {
        if self == Self::Halves { 16 } else { 32 }
    }

    pub fn register_bits(self, channels: u32) -> u32 {
        (channels * self.pitch()).next_multiple_of(32)
    }

    pub fn unpack(self, m: &mut Machine, channels: u32) -> Vec<Term> {
        let data = m.get_as("data", self.register_bits(channels));
        (0..channels).map(|index| data.extract(index * self.pitch(), self.channel_bits())).collect()
    }
}
