//! How registers are cut into pieces where paths join. Each piece gets a variable of its own there, so an equality
//! survives a join only if both sides cut the value alike.

use passproof_semantics::{Place, PlaceSet, Slot};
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
    /// The sides run in a lane view, where undefined values have one name.
    pub are_viewed: bool,
}

impl Pieces {
    pub fn at(context: &Context, blocks: Sides<BlockIndex>) -> Self {
        let programs = Sides::programs(context.pair);
        let are_viewed = programs.before.view().is_some();
        if !context.pair.relation.registers.is_reassigned {
            let live = live_physicals(programs, blocks);
            return Self { live: Sides::new(live.clone(), live), are_words: false, are_viewed };
        }
        let live = Sides::from_fn(|side| {
            let mut live = live_ins(programs[side], blocks[side]);
            live.add_all(&context.live(context.owner_of_spill_slots(side)).narrow_spills);
            live
        });
        Self { live, are_words: true, are_viewed }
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
