//! The source of a generator's decisions.

use arbitrary::Unstructured;
use passproof_semantics::Range;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// Masks, single bits, and the ends of short encodings.
const TELLING: [i64; 24] = [
    0,
    0,
    1,
    -1,
    -1,
    2,
    4,
    8,
    16,
    24,
    31,
    32,
    0xff,
    0x100,
    0xfff,
    0x7fff,
    0xffff,
    0x1_0000,
    0xff00,
    -0x100,
    -0x1_0000,
    0x12_3450,
    0x7fff_ffff,
    -0x8000_0000,
];

/// A fuzzer's bytes for as long as they last, and then a seeded stream, so that retrying always gets somewhere.
pub struct Choices<'a> {
    bytes: Unstructured<'a>,
    stream: ChaCha8Rng,
}

impl<'a> Choices<'a> {
    /// The choices of function number `index` in the campaign with this seed.
    pub fn seeded(seed: u64, index: u64) -> Self {
        let mut stream = ChaCha8Rng::seed_from_u64(seed);
        stream.set_stream(index);
        Self { bytes: Unstructured::new(&[]), stream }
    }

    pub fn from_bytes(bytes: &'a [u8]) -> Self {
        Self { bytes: Unstructured::new(bytes), ..Self::seeded(0, 0) }
    }

    /// From `low` to `high`, both included.
    pub fn between(&mut self, low: i64, high: i64) -> i64 {
        match self.bytes.is_empty() {
            true => self.stream.random_range(low..=high),
            false => self.bytes.int_in_range(low..=high).unwrap_or(low),
        }
    }

    pub fn below(&mut self, count: usize) -> usize {
        self.between(0, count as i64 - 1) as usize
    }

    pub fn chance(&mut self, percent: u32) -> bool {
        self.between(0, 99) < i64::from(percent)
    }

    /// `options` must not be empty.
    pub fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())]
    }

    pub fn try_pick<T: Copy>(&mut self, options: &[T]) -> Option<T> {
        (!options.is_empty()).then(|| self.pick(options))
    }

    /// The weights must not all be zero.
    pub fn weighted<T: Copy>(&mut self, options: &[(u32, T)]) -> T {
        let mut left = self.below(options.iter().map(|option| option.0 as usize).sum()) as i64;
        let mut skipped = options.iter().skip_while(|option| {
            left -= i64::from(option.0);
            left >= 0
        });
        skipped.next().unwrap_or(&options[0]).1
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last + 1));
        }
    }

    pub(crate) fn telling_number(&mut self) -> i64 {
        self.pick(&TELLING)
    }

    /// A member of `range`, most often small, at an end of it, or beside a power of two.
    pub fn immediate(&mut self, range: Range) -> i64 {
        let (low, high) = (range.min / range.step, range.max / range.step);
        let steps = match self.below(8) {
            0 => low.saturating_add(self.between(0, 2)),
            1 => high.saturating_sub(self.between(0, 2)),
            2 => {
                let bits = 64 - high.unsigned_abs().max(low.unsigned_abs()).leading_zeros();
                let power = 1_i64 << self.between(0, i64::from(bits.clamp(1, 63)) - 1);
                (power + self.between(-1, 1)) * if low < 0 { self.pick(&[1, -1]) } else { 1 }
            }
            3 | 4 => self.between(low, high),
            _ => self.between((-8).clamp(low, high), 16.clamp(low, high)),
        };
        steps.clamp(low, high) * range.step
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn immediates_stay_in_range_and_reach_both_ends() {
        for range in [Range::signed(7).scaled(8), Range::unsigned(1), Range::between(20, 31), Range::ANY] {
            let mut choices = Choices::seeded(1, 0);
            let values: Vec<i64> = (0..500).map(|_| choices.immediate(range)).collect();
            assert!(values.iter().all(|&value| range.contains(value)));
            assert!(values.contains(&range.min) && values.contains(&range.max));
        }
    }

    #[test]
    fn an_option_of_no_weight_is_never_chosen() {
        let mut choices = Choices::from_bytes(&[0, 1, 2, 255]);
        assert!((0..100).all(|_| choices.weighted(&[(0, 'a'), (2, 'b'), (0, 'c'), (1, 'b')]) == 'b'));
    }
}
