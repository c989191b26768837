//! The bytes that an access touches.

use passproof_semantics::{Access, Space};
use passproof_smt::{Evaluator, Term};

/// `bytes` bytes from `offset` past `base`. Spans with one base can be compared with no solver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Span {
    pub space: Space,
    pub base: Option<Term>,
    pub offset: u128,
    pub bytes: u32,
}

impl Span {
    pub fn of(access: &Access) -> Self {
        let (base, offset) = access.address.without_poison().split_offset();
        Self { space: access.space, base, offset, bytes: access.bytes }
    }

    fn wrapped(&self, offset: u128) -> u128 {
        offset & u128::MAX >> (128 - self.space.address_bits)
    }

    pub fn part(self, start: u32, bytes: u32) -> Self {
        Self { offset: self.wrapped(self.offset.wrapping_add(start.into())), bytes, ..self }
    }

    /// The same length, from `bytes` earlier.
    pub fn back(self, bytes: u32) -> Self {
        Self { offset: self.wrapped(self.offset.wrapping_sub(bytes.into())), ..self }
    }

    pub fn address(&self) -> Term {
        let offset = Term::constant(self.offset, self.space.address_bits);
        self.base.map_or(offset, |base| base + offset)
    }

    /// How far past the start of this span `other` starts, if that is a constant.
    pub fn distance_to(&self, other: &Span) -> Option<u128> {
        (self.base == other.base && self.space == other.space)
            .then(|| self.wrapped(other.offset.wrapping_sub(self.offset)))
    }

    /// Which of this span's bytes is the first of `other`.
    pub fn position_of(&self, other: &Span) -> Option<u32> {
        self.distance_to(other).filter(|&distance| distance < self.bytes.into()).map(|distance| distance as u32)
    }

    /// `None` if that depends on the state.
    pub fn overlaps(&self, other: &Span) -> Option<bool> {
        if self.space != other.space {
            return Some(false);
        }
        (self.base == other.base).then(|| self.position_of(other).or(other.position_of(self)).is_some())
    }

    /// The condition that this span holds the first byte of `other`.
    pub fn holds_start_of(&self, other: &Span) -> Term {
        match self.distance_to(other) {
            _ if self.space != other.space => Term::bit(false),
            Some(distance) => Term::bit(distance < self.bytes.into()),
            None => (other.address() - self.address()).ult(i64::from(self.bytes)),
        }
    }

    /// The condition that the two share no byte.
    pub fn is_apart_from(&self, other: &Span) -> Term {
        !(self.holds_start_of(other) | other.holds_start_of(self))
    }
}

/// The spaces and addresses of the bytes that an access touches in one state.
pub(crate) fn bytes_in(state: &mut Evaluator, access: &Access) -> Vec<(&'static str, u128)> {
    let count = if state.holds(access.guard) { access.bytes } else { 0 };
    let (start, mask) = (state.eval(access.address).bits, u128::MAX >> (128 - access.space.address_bits));
    (0..count).map(|byte| (access.space.name, start.wrapping_add(byte.into()) & mask)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn span(offset: i32, bytes: u32) -> Span {
        Span { space: Space { name: "memory", address_bits: 32 }, base: None, offset: (offset as u32).into(), bytes }
    }

    #[test]
    fn overlap_is_exact_at_the_edges_and_across_zero() {
        assert_eq!(span(0, 4).overlaps(&span(4, 4)), Some(false));
        assert_eq!(span(0, 4).overlaps(&span(3, 1)), Some(true));
        assert_eq!(span(0, 4).overlaps(&span(-4, 4)), Some(false));
        assert_eq!(span(0, 4).overlaps(&span(-4, 5)), Some(true));
        assert_eq!(span(-2, 4).part(3, 1), span(1, 1));
    }
}
