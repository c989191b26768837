//! The accesses that *before* has made in a round, found by address.

use std::ops::{Index, IndexMut};

use passproof_semantics::Access;
use passproof_smt::Term;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::names::Generation;
use super::product::NodeId;
use crate::span::Span;

/// Later accesses have greater ones.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct AccessId(u32);

impl AccessId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy)]
pub(super) struct Recorded {
    pub access: Access,
    pub span: Span,
    pub value: Term,
    pub node: NodeId,
    /// The position of its block in the node's route, which may pass a block more than once.
    pub visit: usize,
    pub is_store: bool,
    /// A load whose value depends on its address alone.
    pub is_invariant: bool,
    /// *After* has made this access too.
    pub is_matched: bool,
    /// How many stores of its node came first. For a store, that is its position among them.
    pub earlier_stores: usize,
    /// How many effects of its node that may write memory came first.
    pub earlier_clobbers: usize,
    /// It is the same at two points only if no call comes between them.
    pub register_generation: Generation,
}

/// A base, and an aligned group of 16 offsets from it.
type Bucket = (Option<Term>, u128);

fn bucket(span: &Span) -> Bucket {
    (span.base, span.offset >> 4)
}

#[derive(Default)]
pub(super) struct History {
    all: Vec<Recorded>,
    by_bucket: FxHashMap<Bucket, SmallVec<[AccessId; 4]>>,
}

impl Index<AccessId> for History {
    type Output = Recorded;

    fn index(&self, id: AccessId) -> &Recorded {
        &self.all[id.index()]
    }
}

impl IndexMut<AccessId> for History {
    fn index_mut(&mut self, id: AccessId) -> &mut Recorded {
        &mut self.all[id.index()]
    }
}

impl History {
    pub fn next_id(&self) -> AccessId {
        AccessId(self.all.len() as u32)
    }

    pub fn push(&mut self, recorded: Recorded) -> AccessId {
        let id = self.next_id();
        let first = bucket(&recorded.span);
        let last = bucket(&recorded.span.part(recorded.span.bytes - 1, 1));
        self.by_bucket.entry(first).or_default().push(id);
        if last != first {
            self.by_bucket.entry(last).or_default().push(id);
        }
        self.all.push(recorded);
        id
    }

    pub fn since(&self, first: AccessId) -> &[Recorded] {
        &self.all[first.index()..]
    }

    /// Whether some store plainly overlaps `span`, so that a promise of invariance there is false.
    pub fn is_stored_to(&self, span: Span) -> bool {
        (0..span.bytes).any(|byte| self.holding(span.part(byte, 1)).any(|(_, recorded)| recorded.is_store))
    }

    /// The latest accesses that overlap each part of `span`, latest first.
    pub fn overlapping(&self, span: Span) -> SmallVec<[&Recorded; 4]> {
        const MOST_IN_A_BUCKET: usize = 64;
        let mut ids = SmallVec::<[AccessId; 8]>::new();
        for start in (0..span.bytes).step_by(16).chain([span.bytes - 1]) {
            let near = self.latest_in(bucket(&span.part(start, 1)));
            ids.extend(near.filter(|&id| self[id].span.overlaps(&span) == Some(true)).take(MOST_IN_A_BUCKET));
        }
        ids.sort_unstable_by(|one, other| other.cmp(one));
        ids.dedup();
        ids.into_iter().map(|id| &self[id]).collect()
    }

    /// The accesses that hold the first byte of `span`, latest first.
    pub fn holding(&self, span: Span) -> impl Iterator<Item = (AccessId, &Recorded)> {
        let near = self.latest_in(bucket(&span)).map(|id| (id, &self[id]));
        near.filter(move |(_, recorded)| recorded.span.position_of(&span).is_some())
    }

    fn latest_in(&self, bucket: Bucket) -> impl Iterator<Item = AccessId> {
        self.by_bucket.get(&bucket).into_iter().flatten().rev().copied()
    }
}
