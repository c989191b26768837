//! The simulation relation at the start of one node, and the meet of the states on the edges into a node.
//!
//! Two places hold the same variable after a meet exactly if they hold the same term on every edge. That keeps the
//! equalities between the sides, and the copies within each.

use passproof_semantics::{Abi, Memories, Place, PlaceSet, Registers, Slot};
use passproof_smt::Term;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::known_bits::KnownBits;
use super::names::{self, Generation, Variables};
use super::path_condition::PathCondition;
use super::product::NodeId;
use crate::sides::{SideId, Sides};

/// Stands for every pair of machine states that some values of its variables give while `path` holds.
#[derive(Clone)]
pub(super) struct State {
    /// Both have the same generation.
    pub registers: Sides<Registers>,
    /// Those of both sides.
    pub memories: Memories,
    pub path: PathCondition,
}

/// The live and the other parts of a slot, from the lowest up. A pass may change one and must keep the other.
pub(super) fn pieces(slot: Slot, live: &PlaceSet) -> SmallVec<[Place; 2]> {
    let mask = live.mask(slot);
    let mut pieces: SmallVec<[Place; 2]> = slot.places(mask).chain(slot.places(!mask & slot.whole().mask())).collect();
    pieces.sort_unstable_by_key(|place| place.offset());
    pieces
}

/// Each once and in a fixed order, so that variables get the same names in every run.
pub(super) fn sorted(slots: impl Iterator<Item = Slot>) -> Vec<Slot> {
    let mut slots: Vec<Slot> = slots.collect::<FxHashSet<Slot>>().into_iter().collect();
    slots.sort_unstable();
    slots
}

impl State {
    pub fn at_entry(abi: &'static Abi) -> Self {
        let registers = Registers::at_entry(abi);
        Self {
            registers: Sides::new(registers.clone(), registers),
            memories: Memories::default(),
            path: PathCondition::default(),
        }
    }

    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        self.registers.before.slots().chain(self.registers.after.slots())
    }

    pub fn register_generation(&self) -> Generation {
        self.registers.before.epoch
    }

    /// Makes arbitrary, but alike on both sides, every physical register but those in use, `live` or in `also_kept`.
    pub fn renew_registers(&mut self, generation: Generation, live: &PlaceSet, also_kept: impl Iterator<Item = Slot>) {
        let kept = sorted(self.slots().chain(live.places().map(|place| place.slot)).chain(also_kept));
        for side in SideId::BOTH {
            let registers = &mut self.registers[side];
            let old = std::mem::take(registers);
            registers.epoch = generation;
            for &slot in &kept {
                registers.copy_from(&old, slot);
            }
        }
    }

    /// A state that covers this one and `others`. It is dearer if it `tracks_bits` that are the same in all of them.
    pub fn meet(&self, others: &[State], node: NodeId, live: &PlaceSet, tracks_bits: bool) -> State {
        let mut met = self.clone();
        if others.iter().any(|other| other.memories != self.memories) {
            met.memories = Memories::fresh(names::at_meet(node));
        }
        if others.iter().any(|other| other.register_generation() != self.register_generation()) {
            met.renew_registers(names::at_meet(node), live, others.iter().flat_map(State::slots));
        }
        for other in others {
            met.path = met.path.meet(&other.path);
        }
        let mut phis = Phis { variables: Variables::new("merged", node), by_inputs: FxHashMap::default(), tracks_bits };
        for side in SideId::BOTH {
            let differs = |&slot: &Slot| {
                others.iter().any(|other| !other.registers[side].agrees_with(&self.registers[side], slot))
            };
            let slots =
                met.registers[side].slots().chain(others.iter().flat_map(|other| other.registers[side].slots()));
            for slot in sorted(slots.filter(differs)) {
                let mut parts = SmallVec::<[Term; 2]>::new();
                for place in pieces(slot, live) {
                    let inputs: Inputs =
                        std::iter::once(self).chain(others).map(|state| state.registers[side].get(place)).collect();
                    // Apart, so that values which differ only in poison stay equal.
                    let value = phis.of(inputs.iter().map(|term| term.without_poison()).collect());
                    let poison = phis.of(inputs.iter().map(|term| term.poison()).collect());
                    parts.push(value.poisoned_if(poison));
                }
                met.registers[side].set(slot.whole(), Term::from_parts(&parts));
            }
        }
        met
    }
}

/// What one place holds on each edge into a node.
type Inputs = SmallVec<[Term; 4]>;

/// The variables of one meet. As with PHIs under value numbering, equal inputs give the same variable.
struct Phis {
    variables: Variables,
    by_inputs: FxHashMap<Inputs, Term>,
    tracks_bits: bool,
}

impl Phis {
    fn of(&mut self, inputs: Inputs) -> Term {
        if inputs.iter().all(|term| *term == inputs[0]) {
            return inputs[0];
        }
        *self.by_inputs.entry(inputs).or_insert_with_key(|inputs| {
            let known = if self.tracks_bits {
                inputs.iter().copied().map(KnownBits::of).reduce(KnownBits::meet).unwrap_or_default()
            } else {
                KnownBits::default()
            };
            known.confine(self.variables.fresh(inputs[0].width()))
        })
    }
}
