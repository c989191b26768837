//! How registers are cut into pieces where paths join. Each piece gets a variable of its own there, so an equality
//! survives a join only if both sides cut the value alike.

use std::sync::Arc;

use passproof_semantics::{Place, PlaceSet, Slot};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::context::Context;
use super::live::{live_ins, live_physicals};
use crate::blocks::BlockIndex;
use crate::sides::{SideId, Sides};

const WORD_BITS: u32 = 32;

pub(super) struct Pieces {
    /// The bits that matter: of each side's live-in registers, and of its narrow spills.
    live: Sides<PlaceSet>,
    /// Every slot is cut into words too, since a value may be in a slot of another width on the other side.
    pub are_words: bool,
    /// The registers of each side's lane view, in which undefined values have one name.
    renamed: Sides<Option<Arc<FxHashSet<Slot>>>>,
}

impl Pieces {
    pub fn at(context: &Context, blocks: Sides<BlockIndex>) -> Self {
        let programs = Sides::programs(context.pair);
        let renamed = Sides::from_fn(|side| programs[side].view().map(|view| view.renamed.clone()));
        if !context.pair.relation.registers.is_reassigned {
            let live = live_physicals(programs, blocks);
            return Self { live: Sides::new(live.clone(), live), are_words: false, renamed };
        }
        let live = Sides::from_fn(|side| {
            let mut live = live_ins(programs[side], blocks[side]);
            live.add_all(&context.live(context.owner_of_spill_slots(side)).narrow_spills);
            live
        });
        Self { live, are_words: true, renamed }
    }

    pub fn are_viewed(&self) -> bool {
        self.renamed.before.is_some()
    }

    pub fn is_renamed(&self, side: SideId, slot: Slot) -> bool {
        self.renamed[side].as_ref().is_some_and(|registers| registers.contains(&slot))
    }

    pub fn live(&self, side: SideId) -> &PlaceSet {
        &self.live[side]
    }

    /// From the lowest up.
    pub fn of(&self, side: SideId, slot: Slot) -> SmallVec<[Place; 4]> {
        let runs = live_and_dead(slot, &self.live[side]);
        if !self.are_words {
            return runs;
        }
        let mut words = SmallVec::new();
        for run in runs {
            let (mut start, end) = (run.offset(), run.offset() + run.bits());
            while start < end {
                let next = end.min((start + 1).next_multiple_of(WORD_BITS));
                words.push(slot.place(start, next - start));
                start = next;
            }
        }
        words
    }

    /// Whether a later instruction of this side is likely to read the place.
    pub fn may_be_read(&self, side: SideId, place: Place) -> bool {
        !place.slot.is_physical() || self.live[side].mask(place.slot) & place.mask() != 0
    }
}

/// The live and the other parts of a slot, from the lowest up. A pass may change one and must keep the other.
pub(super) fn live_and_dead(slot: Slot, live: &PlaceSet) -> SmallVec<[Place; 4]> {
    let mask = live.mask(slot);
    let mut pieces: SmallVec<[Place; 4]> = slot.places(mask).chain(slot.places(!mask & slot.whole().mask())).collect();
    pieces.sort_unstable_by_key(|place| place.offset());
    pieces
}
