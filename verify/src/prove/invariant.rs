//! A guess at what holds on every arrival at a loop's header.
//!
//! It starts strong: what the loop does not write keeps its value, and what enters the loop equal stays equal.
//! [`Invariant::generalise`] turns it into the state that a round assumes at the header, which covers the loop's entry
//! by construction. [`Invariant::weaken`] checks each part of it on a back edge, and drops the parts that fail. Only a
//! round that weakens nothing counts, so whatever `generalise` assumes, `weaken` must check.

use passproof_semantics::{Memories, Place, PlaceSet, Slot};
use passproof_smt::Term;
use rustc_hash::{FxHashMap, FxHashSet};

use super::known_bits::KnownBits;
use super::names::{self, Variables};
use super::path_condition::PathCondition;
use super::product::NodeId;
use super::state::{State, pieces, sorted};
use crate::sides::SideId;

/// A piece of a register of one side.
type Location = (SideId, Place);

/// Locations in different classes are not guessed equal. All start in the default one.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct ClassId(usize);

struct GuessedBits {
    known: KnownBits,
    has_failed: bool,
}

#[derive(Default)]
pub(super) struct Invariant {
    /// The slots that need not keep the value that they enter with.
    varying: FxHashSet<Slot>,
    /// Varying locations are guessed equal if they enter equal and are in one class.
    classes: FxHashMap<Location, ClassId>,
    last_class: ClassId,
    /// The variable that each varying location holds in this round.
    variables: Vec<(Location, Term)>,
    may_be_poison: FxHashSet<Slot>,
    /// Whether to guess that the bits which a location plainly has on entry stay.
    tracks_bits: bool,
    bits: FxHashMap<Location, GuessedBits>,
    memory_varies: bool,
    /// The loop makes a call, so even the registers that it does not name may vary.
    generation_varies: bool,
    loses_path_condition: bool,
}

impl Invariant {
    pub fn new(varying: FxHashSet<Slot>, tracks_bits: bool) -> Self {
        Self { varying, tracks_bits, ..Self::default() }
    }

    /// The state on any arrival at `header`, given that on the first.
    pub fn generalise(&mut self, mut state: State, header: NodeId, live: &PlaceSet) -> State {
        if self.memory_varies {
            state.memories = Memories::fresh(names::at_loop_header(header));
        }
        if self.generation_varies {
            state.renew_registers(names::at_loop_header(header), live, self.varying.iter().copied());
        }
        if self.loses_path_condition {
            state.path = PathCondition::default();
        }
        let mut variables = Variables::new("looped", header);
        let mut shared_variables = FxHashMap::default();
        self.variables.clear();
        for slot in sorted(self.varying.iter().copied()) {
            let pieces = pieces(slot, live);
            // A slot is poison as a whole, so one piece carries that: the first that is live.
            let carrier = pieces.iter().copied().find(|&piece| live.overlaps(&piece.into())).unwrap_or(pieces[0]);
            for side in SideId::BOTH {
                let mut parts = Vec::with_capacity(pieces.len());
                for &place in &pieces {
                    let location = (side, place);
                    let class = self.classes.get(&location).copied().unwrap_or_default();
                    let on_entry = state.registers[side].get(place);
                    let may_be_poison =
                        place == carrier && (self.may_be_poison.contains(&slot) || !on_entry.poison().is_false());
                    let known = self.guess_bits(location, on_entry);
                    let variable =
                        *shared_variables.entry((class, on_entry, may_be_poison, known)).or_insert_with(|| {
                            let value = known.confine(variables.fresh(place.bits()));
                            if may_be_poison { value.poisoned_if(variables.fresh(1)) } else { value }
                        });
                    self.variables.push((location, variable));
                    parts.push(variable);
                }
                state.registers[side].set(slot.whole(), Term::from_parts(&parts));
            }
        }
        state
    }

    /// The bits of `location` that are known on entry, and that no back edge has been seen to change.
    fn guess_bits(&mut self, location: Location, on_entry: Term) -> KnownBits {
        let known = if self.tracks_bits { KnownBits::of(on_entry) } else { KnownBits::default() };
        let guess = self.bits.entry(location).or_insert(GuessedBits { known, has_failed: false });
        guess.known = guess.known.meet(known);
        guess.known
    }

    /// Drops each part of the guess that the state on a back edge breaks. Returns whether there was one.
    /// `assumed` is what [`Self::generalise`] gave in this round.
    pub fn weaken(&mut self, assumed: &State, back: &State) -> bool {
        let mut weakened = false;
        weakened |= raise(&mut self.memory_varies, back.memories != assumed.memories);
        weakened |= raise(&mut self.generation_varies, back.register_generation() != assumed.register_generation());
        weakened |= raise(&mut self.loses_path_condition, !back.path.includes(&assumed.path));

        for slot in assumed.slots().chain(back.slots()) {
            let is_unchanged = |side: SideId| {
                let (old, new) = (&assumed.registers[side], &back.registers[side]);
                old.agrees_with(new, slot) || old.get(slot.whole()) == new.get(slot.whole())
            };
            if !self.varying.contains(&slot) && !SideId::BOTH.into_iter().all(is_unchanged) {
                weakened |= self.varying.insert(slot);
            }
        }

        // For each variable, the different terms with which the locations that held it have come back.
        let mut came_back: FxHashMap<Term, Vec<(Term, ClassId)>> = FxHashMap::default();
        for (location @ (side, place), variable) in self.variables.clone() {
            let term = back.registers[side].get(place);
            if assumed.registers[side].get(place).poison().is_false() && !term.poison().is_false() {
                weakened |= self.may_be_poison.insert(place.slot);
            }
            weakened |= self.forget_bits(location, term);
            weakened |= self.split_class(location, term, came_back.entry(variable).or_default());
        }
        weakened
    }

    /// Forgets the bits that `term` does not plainly have. Returns whether there were any.
    fn forget_bits(&mut self, location: Location, term: Term) -> bool {
        let Some(guess) = self.bits.get_mut(&location) else { return false };
        if guess.known == KnownBits::default() {
            return false;
        }
        let kept = guess.known.meet(KnownBits::of(term));
        if kept == guess.known {
            return false;
        }
        // A counter would lose one bit a round, so a guess that fails twice is dropped.
        guess.known = if guess.has_failed { KnownBits::default() } else { kept };
        guess.has_failed = true;
        true
    }

    /// Moves `location` to another class unless it came back with the same term as the first that shared its variable.
    /// Returns whether it moved.
    fn split_class(&mut self, location: Location, term: Term, came_back: &mut Vec<(Term, ClassId)>) -> bool {
        let position = came_back.iter().position(|(other, _)| *other == term).unwrap_or_else(|| {
            self.last_class.0 += 1;
            came_back.push((term, self.last_class));
            came_back.len() - 1
        });
        if position == 0 {
            return false;
        }
        self.classes.insert(location, came_back[position].1);
        true
    }
}

/// Sets `flag` if it `is_needed`. Returns whether that changed it.
fn raise(flag: &mut bool, is_needed: bool) -> bool {
    let changes = is_needed && !*flag;
    *flag |= is_needed;
    changes
}
