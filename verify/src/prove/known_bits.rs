//! What all the values that meet in one variable have in common, so that the variable has it too.

use passproof_smt::Term;

/// The widths from which a value may be known to be sign-extended.
const NARROW: [u32; 3] = [8, 16, 32];

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct KnownBits {
    zeros: u128,
    ones: u128,
    /// For each of [`NARROW`].
    is_extended: [bool; 3],
}

impl KnownBits {
    pub fn of(term: Term) -> Self {
        let term = term.without_poison();
        let (zeros, ones) = term.known_bits();
        // What is extended from a width is so from each larger one, and the test builds terms.
        let mut is_extended = [false; NARROW.len()];
        for (index, &bits) in NARROW.iter().enumerate().rev().filter(|&(_, &bits)| bits < term.width()) {
            is_extended[index] = term.truncate(bits).sext(term.width()) == term;
            if !is_extended[index] {
                break;
            }
        }
        Self { zeros, ones, is_extended }
    }

    pub fn meet(self, other: Self) -> Self {
        let is_extended = std::array::from_fn(|index| self.is_extended[index] && other.is_extended[index]);
        Self { zeros: self.zeros & other.zeros, ones: self.ones & other.ones, is_extended }
    }

    /// `variable`, confined to the values that have all this. Each of those is still one of its values.
    pub fn confine(self, variable: Term) -> Term {
        let width = variable.width();
        let narrowest = NARROW.into_iter().zip(self.is_extended).find(|(_, is_extended)| *is_extended);
        let extended = narrowest.map_or(variable, |(bits, _)| variable.truncate(bits).sext(width));
        if self.zeros | self.ones == 0 {
            return extended;
        }
        extended & Term::constant(!(self.zeros | self.ones), width) | Term::constant(self.ones, width)
    }
}
