//! What is known of both sides at the start of a node, and how the ways into a node are merged.
//!
//! Two places hold the same variable after a merge exactly if they hold the same term on every way in. That keeps
//! the equalities between the sides, and the copies within each.

use passproof_semantics::{Memories, Place, PlaceSet, Registers, Slot};
use passproof_smt::{Symbol, Term};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::judge::Facts;
use super::known::Known;

/// Both sides have the same memory, and their registers have the same epoch.
#[derive(Clone)]
pub(super) struct State {
    pub registers: [Registers; 2],
    pub memories: Memories,
    pub facts: Facts,
}

/// A number that names the `index`th unknown that arises in `node`.
pub(super) fn unique(node: usize, index: usize) -> u64 {
    (node as u64 + 1) << 24 | index as u64
}

/// Makes the variables of one node.
pub(super) struct Variables {
    pub name: &'static str,
    pub node: usize,
    pub count: usize,
}

impl Variables {
    pub fn next(&mut self, bits: u32) -> Term {
        self.count += 1;
        Term::variable(Symbol::new(self.name, unique(self.node, self.count)), bits)
    }
}

/// The live and the other parts of a slot, from the lowest up. A pass may change one and must keep the other.
pub(super) fn pieces(slot: Slot, live: &PlaceSet) -> SmallVec<[Place; 2]> {
    let mask = live.mask(slot);
    let mut pieces: SmallVec<[Place; 2]> = slot.places(mask).chain(slot.places(!mask & slot.whole().mask())).collect();
    pieces.sort_unstable_by_key(|place| place.offset());
    pieces
}

/// In a fixed order, so that variables get the same names in every run.
pub(super) fn sorted(slots: impl Iterator<Item = Slot>) -> Vec<Slot> {
    let mut slots: Vec<Slot> = slots.collect::<rustc_hash::FxHashSet<Slot>>().into_iter().collect();
    slots.sort_unstable();
    slots
}

impl State {
    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        self.registers.iter().flat_map(Registers::slots)
    }

    pub fn epoch(&self) -> u64 {
        self.registers[0].epoch
    }

    /// Makes arbitrary, but alike on both sides, every physical register except those in use and the `live` ones.
    pub fn renew_epoch(&mut self, epoch: u64, live: &PlaceSet, others: impl Iterator<Item = Slot>) {
        let kept = sorted(self.slots().chain(live.places().map(|place| place.slot)).chain(others));
        for registers in &mut self.registers {
            let old = std::mem::take(registers);
            registers.epoch = epoch;
            kept.iter().for_each(|&slot| registers.copy_from(&old, slot));
        }
    }

    /// A state that covers this one and `others`. It is dearer if it `keeps_bits` that are the same on every way in.
    pub fn merged(&self, others: &[State], node: usize, live: &PlaceSet, keeps_bits: bool) -> State {
        let mut merged = self.clone();
        if others.iter().any(|other| other.memories != self.memories) {
            merged.memories = Memories::fresh(unique(node, 0));
        }
        if others.iter().any(|other| other.epoch() != self.epoch()) {
            merged.renew_epoch(unique(node, 0), live, others.iter().flat_map(State::slots));
        }
        merged.facts = others.iter().fold(self.facts.clone(), |common, other| common.shared_with(&other.facts));
        let mut variables = Variables { name: "merged", node, count: 0 };
        let mut classes: FxHashMap<SmallVec<[Term; 4]>, Term> = FxHashMap::default();
        for side in 0..2 {
            let first = &self.registers[side];
            let all =
                merged.registers[side].slots().chain(others.iter().flat_map(|other| other.registers[side].slots()));
            for slot in
                sorted(all.filter(|&slot| others.iter().any(|other| !other.registers[side].agrees_with(first, slot))))
            {
                let mut meet = |terms: SmallVec<[Term; 4]>| -> Term {
                    if terms.iter().all(|term| *term == terms[0]) {
                        return terms[0];
                    }
                    *classes.entry(terms).or_insert_with_key(|terms| {
                        let known = terms.iter().filter(|_| keeps_bits).copied().map(Known::of);
                        known.reduce(Known::shared_with).unwrap_or_default().confine(variables.next(terms[0].width()))
                    })
                };
                // Values that differ only in poison stay equal.
                let merge = |place: Place| -> Term {
                    let terms: SmallVec<[Term; 4]> =
                        std::iter::once(self).chain(others).map(|state| state.registers[side].get(place)).collect();
                    let value: Term = meet(terms.iter().map(|term| term.without_poison()).collect());
                    value.poisoned_if(meet(terms.iter().map(|term| term.poison()).collect()))
                };
                let parts: SmallVec<[Term; 2]> = pieces(slot, live).into_iter().map(merge).collect();
                merged.registers[side].set(slot.whole(), Term::from_parts(&parts));
            }
        }
        merged
    }
}
