//! The accesses that *before* has made, found by address.

use passproof_semantics::Access;
use passproof_smt::Term;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::span::Span;

#[derive(Clone, Copy)]
pub(super) struct Seen {
    pub access: Access,
    pub span: Span,
    pub value: Term,
    pub node: usize,
    pub is_store: bool,
    /// A load whose value depends on its address alone.
    pub is_invariant: bool,
    /// *After* has made this load too.
    pub is_matched: bool,
    /// How many stores of its node came first.
    pub stores_before: usize,
    /// How many effects of its node that may write memory came first.
    pub era: usize,
    /// The registers' epoch, which is the same at two points only if no call comes between them.
    pub epoch: u64,
}

#[derive(Default)]
pub(super) struct History {
    pub all: Vec<Seen>,
    /// Positions in `all`, by each aligned group of 16 offsets that they touch.
    near: FxHashMap<(Option<Term>, u128), SmallVec<[u32; 4]>>,
}

fn group(span: &Span) -> (Option<Term>, u128) {
    (span.base, span.offset >> 4)
}

impl History {
    pub fn push(&mut self, seen: Seen) {
        let (first, last) = (group(&seen.span), group(&seen.span.part(seen.span.bytes - 1, 1)));
        for key in std::iter::once(first).chain((last != first).then_some(last)) {
            self.near.entry(key).or_default().push(self.all.len() as u32);
        }
        self.all.push(seen);
    }

    /// Whether some store plainly overlaps `span`, so that a promise of invariance there is false.
    pub fn is_stored_to(&self, span: Span) -> bool {
        (0..span.bytes).any(|byte| self.holding(span.part(byte, 1)).any(|(_, seen)| seen.is_store))
    }

    /// The latest accesses that overlap each part of `span`.
    pub fn overlapping(&self, span: Span) -> SmallVec<[&Seen; 4]> {
        const MOST_IN_A_GROUP: usize = 64;
        let mut positions: SmallVec<[u32; 8]> = SmallVec::new();
        for start in (0..span.bytes).step_by(16).chain([span.bytes - 1]) {
            let near = self.near.get(&group(&span.part(start, 1))).into_iter().flatten().rev();
            let near = near.filter(|&&index| self.all[index as usize].span.overlaps(&span) == Some(true));
            positions.extend(near.take(MOST_IN_A_GROUP).copied());
        }
        positions.sort_unstable_by(|one, other| other.cmp(one));
        positions.dedup();
        positions.into_iter().map(|index| &self.all[index as usize]).collect()
    }

    /// The accesses that hold the first byte of `span`, latest first, with their positions.
    pub fn holding(&self, span: Span) -> impl Iterator<Item = (usize, &Seen)> {
        let near = self.near.get(&group(&span)).into_iter().flatten().rev();
        near.map(|&index| (index as usize, &self.all[index as usize]))
            .filter(move |(_, seen)| seen.span.position_of(&span).is_some())
    }
}
