//! A guess at what holds on every arrival at a loop's header. Each round of the prover weakens it where a back edge
//! breaks it; only a round that weakens nothing counts.

use passproof_semantics::{Memories, Place, PlaceSet, Registers, Slot};
use passproof_smt::Term;
use rustc_hash::{FxHashMap, FxHashSet};

use super::judge::Facts;
use super::known::Known;
use super::state::{State, Variables, pieces, sorted, unique};

/// The index that no effect of a node reaches.
const LOOP_EPOCH: usize = (1 << 24) - 1;

/// A piece of a slot of one side.
type Unit = (usize, Place);

#[derive(Default)]
pub(super) struct Invariant {
    /// The slots that need not keep the value that they enter with.
    varying: FxHashSet<Slot>,
    /// Varying units are guessed equal if they enter equal and have the same label, which is 0 at first.
    labels: FxHashMap<Unit, usize>,
    next_label: usize,
    /// The variable that each varying unit holds in this round.
    variables: Vec<(Unit, Term)>,
    may_be_poison: FxHashSet<Slot>,
    /// Whether to guess that the bits which a unit plainly has on entry stay.
    keeps_bits: bool,
    /// What is guessed of each unit's bits, and how often that guess has failed.
    known: FxHashMap<Unit, (Known, u32)>,
    memory_varies: bool,
    epoch_varies: bool,
    loses_facts: bool,
}

impl Invariant {
    pub fn varying(slots: impl Iterator<Item = Slot>, keeps_bits: bool) -> Self {
        Self { varying: slots.collect(), keeps_bits, ..Self::default() }
    }

    /// The state of any arrival, given that of the first.
    pub fn generalise(&mut self, mut state: State, node: usize, live: &PlaceSet) -> State {
        if self.memory_varies {
            state.memories = Memories::fresh(unique(node, LOOP_EPOCH));
        }
        if self.epoch_varies {
            state.renew_epoch(unique(node, LOOP_EPOCH), live, self.varying.iter().copied());
        }
        if self.loses_facts {
            state.facts = Facts::default();
        }
        let mut variables = Variables { name: "looped", node, count: 0 };
        let mut classes: FxHashMap<(usize, Term, bool, Known), Term> = FxHashMap::default();
        self.variables.clear();
        for slot in sorted(self.varying.iter().copied()) {
            // A slot is poison as a whole, so one piece speaks for it: the first that is live.
            let pieces = pieces(slot, live);
            let speaker: Place =
                pieces.iter().copied().find(|&piece| live.overlaps(&piece.into())).unwrap_or(pieces[0]);
            for (side, registers) in state.registers.iter_mut().enumerate() {
                let vary = |place: Place| {
                    let (label, first) = (self.labels.get(&(side, place)).copied().unwrap_or(0), registers.get(place));
                    let may_be_poison =
                        place == speaker && (self.may_be_poison.contains(&slot) || !first.poison().is_false());
                    let on_entry: Known = if self.keeps_bits { Known::of(first) } else { Known::default() };
                    let (known, _) = self.known.entry((side, place)).or_insert((on_entry, 0));
                    *known = known.shared_with(on_entry);
                    let variable = *classes.entry((label, first, may_be_poison, *known)).or_insert_with(|| {
                        let value: Term = known.confine(variables.next(place.bits()));
                        if may_be_poison { value.poisoned_if(variables.next(1)) } else { value }
                    });
                    self.variables.push(((side, place), variable));
                    variable
                };
                let parts: Vec<Term> = pieces.iter().copied().map(vary).collect();
                registers.set(slot.whole(), Term::from_parts(&parts));
            }
        }
        state
    }

    /// Weakens the guess until it covers `again`, which came back to `header`. Returns whether it had to.
    pub fn weaken(&mut self, header: &State, again: &State) -> bool {
        let mut weakened = false;
        let mut raise = |flag: &mut bool, is_needed: bool| weakened |= is_needed && !std::mem::replace(flag, true);
        raise(&mut self.memory_varies, again.memories != header.memories);
        raise(&mut self.epoch_varies, again.epoch() != header.epoch());
        raise(&mut self.loses_facts, !again.facts.includes(&header.facts));
        for slot in header.slots().chain(again.slots()) {
            let is_kept = |(old, new): (&Registers, &Registers)| {
                old.agrees_with(new, slot) || old.get(slot.whole()) == new.get(slot.whole())
            };
            if !self.varying.contains(&slot) && !header.registers.iter().zip(&again.registers).all(is_kept) {
                weakened |= self.varying.insert(slot);
            }
        }
        let mut returned: FxHashMap<Term, Vec<(Term, usize)>> = FxHashMap::default();
        for (unit @ (side, place), old) in self.variables.clone() {
            let new = again.registers[side].get(place);
            if header.registers[side].get(place).poison().is_false() && !new.poison().is_false() {
                weakened |= self.may_be_poison.insert(place.slot);
            }
            weakened |= self.forget_bits(unit, new);
            weakened |= self.split_off(unit, new, returned.entry(old).or_default());
        }
        weakened
    }

    /// A counter would lose one bit a round, so a guess that fails twice is dropped.
    fn forget_bits(&mut self, unit: Unit, term: Term) -> bool {
        let Some((known, failures)) = self.known.get_mut(&unit).filter(|(known, _)| *known != Known::default()) else {
            return false;
        };
        let kept: Known = known.shared_with(Known::of(term));
        let has_failed: bool = kept != *known;
        if has_failed {
            (*known, *failures) = (if *failures == 0 { kept } else { Known::default() }, *failures + 1);
        }
        has_failed
    }

    /// Gives `unit` a new label unless it came back with the same term as the first of its class.
    fn split_off(&mut self, unit: Unit, term: Term, class: &mut Vec<(Term, usize)>) -> bool {
        let position = class.iter().position(|(other, _)| *other == term).unwrap_or_else(|| {
            self.next_label += 1;
            class.push((term, self.next_label));
            class.len() - 1
        });
        if position > 0 {
            self.labels.insert(unit, class[position].1);
        }
        position > 0
    }
}
