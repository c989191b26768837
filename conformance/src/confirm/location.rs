//! The register or the bytes that a counterexample names, as parts of the image.

use std::ops::Range;

use passproof_semantics::Target;
use passproof_verify::{Counterexample, DifferenceKind};

use super::relocation::moved;
use crate::image::{Layout, Part};

const LONGEST_VALUE: u128 = 16;

/// `bits` bits of the value in `parts`, from `low_bit` up.
pub(super) struct Location {
    parts: Vec<Part>,
    low_bit: u32,
    bits: u32,
}

impl Location {
    pub fn of(counterexample: &Counterexample, target: &Target, layout: &Layout) -> Option<Self> {
        match counterexample.kind {
            DifferenceKind::Register => Self::register(target, layout, &counterexample.location),
            DifferenceKind::Memory => Self::memory(layout, &counterexample.location),
            _ => None,
        }
    }

    fn memory(layout: &Layout, location: &str) -> Option<Self> {
        let moved = addresses(layout, location)?.map(|address| moved(layout, address));
        let byte = |(index, at): (u32, u128)| layout.holds(at, 1).then(|| layout.byte(0, at).placed_at(8 * index));
        let parts: Vec<Part> = (0..).zip(moved).map(byte).collect::<Option<_>>()?;
        Some(Self { low_bit: 0, bits: 8 * parts.len() as u32, parts })
    }

    /// Reads `$w0`, `$x0[63:32]` or the name of a slot, such as `$flag_c`.
    pub fn register(target: &Target, layout: &Layout, location: &str) -> Option<Self> {
        let name = location.strip_prefix('$')?;
        let (name, range) = name.split_once('[').unwrap_or((name, ""));
        let slot = || layout.cells.iter().map(|cell| cell.place).find(|place| place.slot.name() == name);
        let whole = target.register(name).filter(|it| it.places().len() == 1).map(|it| it.places()[0]).or_else(slot)?;
        let (low_bit, bits) = match range.strip_suffix(']').and_then(|range| range.split_once(':')) {
            Some((high, low)) => {
                low.parse().ok().zip(high.parse::<u32>().ok()).map(|(low, high)| (low, high + 1 - low))?
            }
            None => range.is_empty().then_some((whole.offset(), whole.bits()))?,
        };
        Some(Self { parts: layout.cell(whole.slot)?.parts.clone(), low_bit, bits })
    }

    pub fn read(&self, image: &[u32]) -> u128 {
        self.parts.iter().map(|part| part.read(image)).sum::<u128>() >> self.low_bit & u128::MAX >> (128 - self.bits)
    }
}

pub(super) fn number(text: &str) -> Option<u128> {
    u128::from_str_radix(text.strip_prefix("0x")?, 16).ok()
}

/// The addresses of `memory[0x10]` or `memory[0x10..0x14]`.
pub(super) fn addresses(layout: &Layout, location: &str) -> Option<Range<u128>> {
    let inside = location.strip_prefix(layout.spaces[0].0)?.strip_prefix('[')?.strip_suffix(']')?;
    let (first, end) = inside.split_once("..").map_or((inside, None), |(first, end)| (first, Some(end)));
    let first = number(first)?;
    Some(first..end.map_or(Some(first + 1), number)?.min(first + LONGEST_VALUE))
}
