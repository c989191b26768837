//! The state that goes into and comes out of QEMU: an array of 32-bit words at a fixed address.
//!
//! It holds the way by which control left, then the registers, then a window of memory for each address space.

use std::ops::Range;

use passproof_semantics::{Place, Slot, Space, Target};

use crate::Driver;

/// The address of the pad [`Way::Left`].
pub(crate) const CODE: u32 = 0x10_0000;
/// Where a function returns to that pops its return address. It pushes that again, and goes on as [`Way::Left`].
pub(crate) const RETURNED: u32 = CODE + 0x100;
pub(crate) const IMAGE: u32 = 0x1c_0000;
/// The runtime looks for changes this many words at a time.
const STRIDE: usize = 16;

/// How control leaves the code under test. Each way ends in a pad, which puts its number in the image's first word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Way {
    FellThrough = 1,
    Branched = 2,
    /// By a call, a return or a jump to an address.
    Left = 3,
}

impl Way {
    pub fn pad(self) -> &'static str {
        match self {
            Self::FellThrough => "fell_through",
            Self::Branched => "branched",
            Self::Left => "left",
        }
    }
}

/// Some bits of one word of the image.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Part {
    pub word: usize,
    pub mask: u32,
    /// Where its lowest bit lies in the value that it is a part of.
    from: u32,
}

impl Part {
    pub const WAY: Self = Self { word: 0, mask: u32::MAX, from: 0 };

    /// The same bits, as the part of another value that begins at bit `from`.
    pub fn placed_at(self, from: u32) -> Self {
        Self { from, ..self }
    }

    /// Its share of `value`, in place.
    pub fn of(self, value: u128) -> u32 {
        ((value >> self.from) as u32) << self.mask.trailing_zeros() & self.mask
    }

    pub fn read(self, words: &[u32]) -> u128 {
        u128::from((words[self.word] & self.mask) >> self.mask.trailing_zeros()) << self.from
    }
}

/// A register's slot, or its low bits, and where the image keeps it.
pub(crate) struct Cell {
    pub place: Place,
    pub parts: Vec<Part>,
}

impl Cell {
    pub fn read(&self, words: &[u32]) -> u128 {
        self.parts.iter().map(|part| part.read(words)).sum()
    }
}

pub(crate) struct Layout {
    pub cells: Vec<Cell>,
    /// The addresses that the code under test may touch.
    pub window: Range<u128>,
    pub is_big_endian: bool,
    pub address_bits: u32,
    /// Each with the bits that exist of every 16 bytes.
    pub spaces: Vec<(&'static str, u128)>,
    register_words: usize,
}

impl Layout {
    pub fn new(driver: &Driver, target: &Target, window_bytes: u32) -> Self {
        let is_big_endian = target.features.big_endian;
        let mut cells = Vec::new();
        for (storage, mut position) in (driver.saved)(target) {
            for &place in storage.places() {
                cells.push(Cell { place, parts: parts(position, place.bits(), is_big_endian) });
                position += place.bits();
            }
        }
        let words = cells.iter().flat_map(|cell| &cell.parts).map(|part| part.word + 1).max().unwrap_or(1);
        let register_words = words.next_multiple_of(STRIDE);
        let start = u128::from(IMAGE) + 4 * register_words as u128;
        let spaces = [(target.architecture.stack_space().name, u128::MAX)].into_iter().chain(driver.side_space);
        let window = start..start + u128::from(window_bytes);
        let address_bits = target.architecture.stack_space().address_bits;
        Self { cells, window, is_big_endian, address_bits, spaces: spaces.collect(), register_words }
    }

    pub fn words(&self) -> usize {
        self.register_words + self.spaces.len() * self.window_words()
    }

    fn window_words(&self) -> usize {
        (self.window.end - self.window.start) as usize / 4
    }

    pub fn middle(&self) -> u128 {
        self.window.start.midpoint(self.window.end) & !63
    }

    pub fn cell(&self, slot: Slot) -> Option<&Cell> {
        self.cells.iter().find(|cell| cell.place.slot == slot)
    }

    pub fn space(&self, space: Space) -> Option<usize> {
        self.spaces.iter().position(|(name, _)| *name == space.name)
    }

    pub fn holds(&self, address: u128, bytes: u32) -> bool {
        self.window.start <= address && address + u128::from(bytes) <= self.window.end
    }

    /// Where a byte of the window is kept.
    pub fn byte(&self, space: usize, address: u128) -> Part {
        let offset = (address - self.window.start) as usize;
        let lane = if self.is_big_endian { 3 - offset % 4 } else { offset % 4 };
        let exists = (self.spaces[space].1 >> (offset % 16 * 8)) as u8;
        let word = self.register_words + space * self.window_words() + offset / 4;
        Part { word, mask: u32::from(exists) << (8 * lane), from: 0 }
    }

    /// The bits of each word that are random where a case does not read them.
    pub fn random_bits(&self, driver: &Driver) -> Vec<u32> {
        let mut masks = vec![0; self.words()];
        let bytes = (0..self.spaces.len()).flat_map(|space| self.window.clone().map(move |at| self.byte(space, at)));
        let cells = self.cells.iter().filter(|cell| !driver.resting.contains(&cell.place.slot.name().as_str()));
        for part in cells.flat_map(|cell| cell.parts.iter().copied()).chain(bytes) {
            masks[part.word] |= part.mask;
        }
        masks
    }

    /// What a word holds, for a message.
    pub fn describe(&self, word: usize) -> String {
        if let Some(offset) = word.checked_sub(self.register_words) {
            let address = self.window.start + 4 * (offset % self.window_words()) as u128;
            return format!("{} at {address:#x}", self.spaces[offset / self.window_words()].0);
        }
        let name = |cell: &Cell| {
            let part = cell.parts.iter().find(|part| part.word == word)?;
            Some(cell.place.slot.place(part.from, part.mask.count_ones()).to_string())
        };
        let names: Vec<String> = self.cells.iter().filter_map(name).collect();
        if names.is_empty() { "the way out (1 falls through, 2 branches, 3 leaves)".into() } else { names.join(" ") }
    }
}

fn parts(position: u32, bits: u32, is_big_endian: bool) -> Vec<Part> {
    let count = bits.div_ceil(32);
    let part = |index: u32| Part {
        word: (position / 32 + if is_big_endian { count - 1 - index } else { index }) as usize,
        mask: u32::MAX >> (32 - bits.min(32)) << (position % 32),
        from: 32 * index,
    };
    (0..count).map(part).collect()
}

/// Bytes in the target's order, as the words of a request or a reply.
pub(crate) fn in_order(word: u32, is_big_endian: bool) -> u32 {
    if is_big_endian { word.swap_bytes() } else { word }
}
