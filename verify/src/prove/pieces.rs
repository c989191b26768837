//! How registers are cut into pieces where paths join. Each piece gets a variable of its own there, so an equality
//! survives a join only if both sides cut the value alike.

use std::sync::Arc;

use passproof_mir::LowLevelType;
use passproof_semantics::{Abi, Place, PlaceSet, Slot};
use passproof_smt::Term;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::context::Context;
use super::live::{live_ins, live_physicals};
use crate::blocks::BlockIndex;
use crate::narrowing::Narrowing;
use crate::sides::{SideId, Sides};

const WORD_BITS: u32 = 32;

pub(super) struct Pieces {
    /// The bits that matter: of each side's live-in registers, and of its narrow spills.
    live: Sides<PlaceSet>,
    /// Every slot is cut into words too, since a value may be in a slot of another width on the other side.
    pub are_words: bool,
    /// Bit `i` says that virtual registers are cut at bit `i` of each word too. Selection widens a narrow PHI.
    narrow_cuts: u32,
    narrowing: Narrowing,
    /// Where the live-in lists can be gone by.
    abi: Option<&'static Abi>,
    /// The parts of unused registers that must come back to the caller as they were.
    restored: PlaceSet,
    /// The registers of each side's lane view, in which undefined values have one name.
    renamed: Sides<Option<Arc<FxHashSet<Slot>>>>,
}

impl Pieces {
    pub fn at(context: &Context, blocks: Sides<BlockIndex>) -> Self {
        let programs = Sides::programs(context.pair);
        let renamed = Sides::from_fn(|side| programs[side].view().map(|view| view.renamed.clone()));
        let has_lists = programs.before.function.tracks_liveness && programs.before.target.architecture.gpu().is_none();
        let abi = has_lists.then_some(programs.before.abi);
        let restored = programs.before.abi.callee_saved.iter().filter(|_| programs.before.has_ideal_frame()).collect();
        let narrowing = context.pair.narrowing.clone();
        if !context.pair.relation.registers.is_reassigned {
            let live = live_physicals(programs, blocks);
            return Self {
                live: Sides::new(live.clone(), live),
                are_words: false,
                narrow_cuts: 0,
                narrowing,
                abi,
                restored,
                renamed,
            };
        }
        let live = Sides::from_fn(|side| {
            let mut live = live_ins(programs[side], blocks[side]);
            live.add_all(&context.live(context.owner_of_spill_slots(side)).narrow_spills);
            live
        });
        let narrow_cuts = narrow_cuts(SideId::BOTH.into_iter().flat_map(|side| {
            let program = programs[side];
            program[blocks[side]].phis.iter().filter_map(|&phi| program.ops[phi].type_of(0))
        }));
        Self { live, are_words: true, narrow_cuts, narrowing, abi, restored, renamed }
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

    /// Whether it is a register that neither side lists as live. Nothing is worth knowing of one but that the sides agree.
    pub fn is_unused(&self, slot: Slot) -> bool {
        slot.is_physical()
            && self.live.before.mask(slot) | self.live.after.mask(slot) == 0
            && self.abi.is_some_and(|abi| !abi.is_untracked(&slot.whole().into()))
    }

    /// In a lane view it may be.
    pub fn is_cut_differently(&self, slot: Slot) -> bool {
        self.renamed.before.is_some()
            || self.renamed.after.is_some()
            || self.live.before.mask(slot) != self.live.after.mask(slot)
    }

    /// From the lowest up.
    pub fn of(&self, side: SideId, slot: Slot) -> SmallVec<[Place; 4]> {
        if self.is_unused(slot) {
            return live_and_dead(slot, &self.restored);
        }
        let runs = live_and_dead(slot, &self.live[side]);
        let is_narrowed = match slot.is_physical() {
            true => self.narrowing.partly_written.contains(&slot),
            false => self.narrowing.changes_extensions || self.narrowing.partly_written.contains(&slot),
        };
        if !self.are_words && !is_narrowed {
            return runs;
        }
        let ends = if slot.bits() <= 2 * WORD_BITS { self.narrowing.ends } else { 0 };
        let mut words = SmallVec::new();
        for run in runs {
            let (mut start, end) = (run.offset(), run.offset() + run.bits());
            while start < end {
                let cuts = if slot.is_physical() { 0 } else { self.narrow_cuts };
                let is_cut = |&bit: &u32| {
                    bit.is_multiple_of(WORD_BITS)
                        || cuts >> (bit % WORD_BITS) & 1 == 1
                        || (bit < WORD_BITS && ends >> bit & 1 == 1)
                };
                let next = (start + 1..end).find(is_cut).unwrap_or(end);
                words.push(slot.place(start, next - start));
                start = next;
            }
        }
        words
    }

    /// Whether it is worth knowing of `value` that it is a word with its sign, which the pieces alone would lose.
    pub fn is_extended_word(&self, value: Term) -> bool {
        let is_cut = self.are_words || self.narrowing.changes_extensions;
        is_cut
            && self.narrowing.extends_words
            && value.width() == 2 * WORD_BITS
            && extended_word(value.without_poison()) == value.without_poison()
    }

    /// Whether a later instruction of this side is likely to read the place.
    pub fn may_be_read(&self, side: SideId, place: Place) -> bool {
        !place.slot.is_physical() || self.live[side].mask(place.slot) & place.mask() != 0
    }
}

pub(super) fn extended_word(value: Term) -> Term {
    value.truncate(WORD_BITS).sext(2 * WORD_BITS)
}

/// The bits of a word at which a value of one of these types, or a lane of one, may end.
fn narrow_cuts(types: impl Iterator<Item = LowLevelType>) -> u32 {
    let (mut ends, mut period) = (0_u32, WORD_BITS);
    for own in types {
        ends |= 1 << (own.lane_bits % WORD_BITS);
        if own.is_vector() {
            period = period.min(own.lane_bits.next_power_of_two().max(8));
        }
    }
    let is_cut = |bit: &u32| {
        bit.is_multiple_of(period) || (0..WORD_BITS).any(|end| ends >> end & 1 == 1 && end % period == bit % period)
    };
    (0..WORD_BITS).filter(is_cut).fold(0, |cuts, bit| cuts | 1 << bit)
}

/// The live and the other parts of a slot, from the lowest up. A pass may change one and must keep the other.
pub(super) fn live_and_dead(slot: Slot, live: &PlaceSet) -> SmallVec<[Place; 4]> {
    let mask = live.mask(slot);
    let mut pieces: SmallVec<[Place; 4]> = slot.places(mask).chain(slot.places(!mask & slot.whole().mask())).collect();
    pieces.sort_unstable_by_key(|place| place.offset());
    pieces
}
