//! A guess at what holds on every arrival at a loop's header.
//!
//! It starts from a [`super::first_guess`].
//! [`Invariant::generalise`] turns it into the state that a round assumes at the header, which covers the loop's entry
//! by construction. [`Invariant::weaken`] checks each part of it on a back edge, and drops the parts that fail. Only a
//! round that weakens nothing counts, so whatever `generalise` assumes, `weaken` must check.

use passproof_semantics::{Memories, Place, Slot};
use passproof_smt::Term;
use rustc_hash::{FxHashMap, FxHashSet};

use super::known_bits::KnownBits;
use super::names::{self, Variables};
use super::path_condition::PathCondition;
use super::pieces::{Pieces, extended_word};
use super::product::NodeId;
use super::state::{State, sorted};
use super::trips::{TRIP_BITS, Trips};
use crate::sides::SideId;

/// How many of the latest conditions on a back edge may decide whether a counter has stepped.
const LATCH_CONDITIONS: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Part {
    Bits(Place),
    /// Whether the slot is poison, which it is as a whole.
    Poison(Slot),
}

/// A part of a register or spill slot of one side.
pub(super) type Location = (SideId, Part);

fn term_at(state: &State, (side, part): Location) -> Term {
    match part {
        Part::Bits(place) => state.registers[side].get(place).without_poison(),
        Part::Poison(slot) => state.registers[side].get(slot.whole()).poison(),
    }
}

/// Locations in different classes are not guessed equal. All start in the default one.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct ClassId(usize);

struct GuessedBits {
    known: KnownBits,
    has_failed: bool,
}

/// What a back edge has done to an invariant.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Change {
    None,
    Weakened,
    /// An undefined value of *before* has been given one. All that was learnt from the old one is to be forgotten.
    Instantiated,
}

/// What a loop is expected to change.
#[derive(Default)]
pub(super) struct Varying {
    pub slots: FxHashSet<Slot>,
    pub memory: bool,
    pub generation: bool,
}

#[derive(Default)]
pub(super) struct Invariant {
    /// The slots that need not keep the value that they enter with, on either side.
    varying_slots: FxHashSet<Slot>,
    /// Single locations that need not.
    varying: FxHashSet<Location>,
    /// Varying locations are guessed equal if they enter equal and are in one class.
    classes: FxHashMap<Location, ClassId>,
    last_class: ClassId,
    /// If a register is guessed equal only to its namesake on the other side: the class of each.
    namesakes: Option<FxHashMap<Part, ClassId>>,
    moves_spills: bool,
    /// The variable that each varying location holds in this round.
    variables: Vec<(Location, Term)>,
    /// Where a place of *before* enters undefined, it is taken to hold what this place of *after* does.
    instances: Vec<(Place, Place)>,
    /// Whether to guess that the bits which a location plainly has on entry stay.
    tracks_bits: bool,
    bits: FxHashMap<Location, GuessedBits>,
    /// The slots that this round takes to hold a word with its sign, and those that have come back with something else.
    extended: Vec<(SideId, Slot)>,
    not_extended: FxHashSet<(SideId, Slot)>,
    /// `None` where trips are not counted.
    pub trips: Option<Trips>,
    memory_varies: bool,
    /// The loop makes a call, so even the registers that it does not name may vary.
    generation_varies: bool,
    loses_path_condition: bool,
}

impl Invariant {
    pub fn new(varying_slots: FxHashSet<Slot>, tracks_bits: bool) -> Self {
        Self { varying_slots, tracks_bits, ..Self::default() }
    }

    /// A weak guess: a register is equal only to its namesake, and so is a spill slot unless the pass `moves_spills`.
    pub fn by_name(varying: Varying, tracks_bits: bool, moves_spills: bool) -> Self {
        Self {
            namesakes: Some(FxHashMap::default()),
            moves_spills,
            memory_varies: varying.memory,
            generation_varies: varying.generation,
            ..Self::new(varying.slots, tracks_bits)
        }
    }

    /// Goes back to the first guess about registers, but for the values chosen for undefined ones.
    pub fn start_over(&mut self) {
        self.varying.clear();
        self.classes.clear();
        self.bits.clear();
    }

    /// The state on any arrival at `header`, given that on the first.
    pub fn generalise(&mut self, mut state: State, header: NodeId, pieces: &Pieces) -> State {
        for &(own, theirs) in &self.instances {
            if state.registers.before.get(own).is_wholly_undefined() {
                state.registers.before.set(own, state.registers.after.get(theirs).without_poison());
            }
        }
        let slots_of = |side: SideId| {
            let parts = self.varying.iter().filter(|(own, _)| *own == side);
            let slots = parts.map(|&(_, part)| match part {
                Part::Bits(Place { slot, .. }) | Part::Poison(slot) => slot,
            });
            sorted(slots.chain(self.varying_slots.iter().copied()))
        };
        let slots = SideId::BOTH.map(|side| (side, slots_of(side)));
        if self.memory_varies {
            state.memories = Memories::fresh(names::at_loop_header(header));
        }
        if self.generation_varies {
            let varying = slots.iter().flat_map(|(_, slots)| slots).copied();
            state.renew_registers(names::at_loop_header(header), pieces, varying);
        }
        if self.loses_path_condition {
            state.path = PathCondition::default();
        }

        let mut shared =
            SharedVariables { variables: Variables::new("looped", header), by_guess: FxHashMap::default() };
        self.variables.clear();
        self.extended.clear();
        if let Some(trips) = &mut self.trips {
            trips.begin_round(shared.variables.fresh(TRIP_BITS));
        }
        for (side, slots) in slots {
            for slot in slots {
                let mut at_header = |part: Part| {
                    let on_entry = term_at(&state, (side, part));
                    self.variable_for((side, part), on_entry, &mut shared).unwrap_or(on_entry)
                };
                let parts: Vec<Term> = pieces.of(side, slot).into_iter().map(|it| at_header(Part::Bits(it))).collect();
                let (mut value, poison) = (Term::from_parts(&parts), at_header(Part::Poison(slot)));
                let may_be_extended =
                    self.tracks_bits && self.trips.is_none() && !self.not_extended.contains(&(side, slot));
                if may_be_extended
                    && !pieces.is_unused(slot)
                    && pieces.is_extended_word(state.registers[side].get(slot.whole()))
                {
                    self.extended.push((side, slot));
                    value = extended_word(value);
                }
                state.registers[side].set(slot.whole(), value.poisoned_if(poison));
            }
        }
        if let Some(trips) = &self.trips {
            state.path = state.path.and(trips.bound(0));
        }
        state
    }

    /// `None` if the location keeps the term that it enters with.
    fn variable_for(&mut self, location: Location, on_entry: Term, shared: &mut SharedVariables) -> Option<Term> {
        let varies_with_slot = match location.1 {
            Part::Bits(place) => self.varying_slots.contains(&place.slot),
            Part::Poison(slot) => {
                let may_be_poison = !on_entry.is_false() || self.namesakes.is_some();
                self.varying_slots.contains(&slot) && may_be_poison && self.trips.is_none()
            }
        };
        if !varies_with_slot && !self.varying.contains(&location) {
            return None;
        }
        let is_counter = matches!(location, (SideId::After, Part::Bits(place)) if place.slot.is_physical());
        if let Some(value) = self.trips.as_mut().and_then(|trips| trips.value(location, on_entry, is_counter)) {
            self.variables.push((location, value));
            return Some(value);
        }
        let class = self.classes.get(&location).copied().unwrap_or_else(|| self.first_class(location.1));
        let known = self.guess_bits(location, on_entry);
        let fresh = || known.confine(shared.variables.fresh(on_entry.width()));
        let variable = *shared.by_guess.entry((class, on_entry, known)).or_insert_with(fresh);
        self.variables.push((location, variable));
        match (&mut self.trips, location) {
            (Some(trips), (SideId::Before, Part::Poison(_))) => Some(trips.poison(location, on_entry, variable)),
            _ => Some(variable),
        }
    }

    fn first_class(&mut self, part: Part) -> ClassId {
        let (Part::Bits(Place { slot, .. }) | Part::Poison(slot)) = part;
        match &mut self.namesakes {
            Some(classes) if !self.moves_spills || slot.frame_address().is_none() => {
                *classes.entry(part).or_insert_with(|| {
                    self.last_class.0 += 1;
                    self.last_class
                })
            }
            _ => ClassId::default(),
        }
    }

    /// The bits of `location` that are known on entry, and that no back edge has been seen to change.
    fn guess_bits(&mut self, location: Location, on_entry: Term) -> KnownBits {
        if !self.tracks_bits || matches!(location.1, Part::Poison(_)) {
            return KnownBits::default();
        }
        let known = KnownBits::of(on_entry);
        let guess = self.bits.entry(location).or_insert(GuessedBits { known, has_failed: false });
        guess.known = guess.known.meet(known);
        guess.known
    }

    /// Drops each part of the guess that the state on a back edge breaks.
    /// `assumed` is what [`Self::generalise`] gave in this round.
    pub fn weaken(&mut self, assumed: &State, back: &State, pieces: &Pieces) -> Change {
        let mut weakened = false;
        weakened |= raise(&mut self.memory_varies, back.memories != assumed.memories);
        weakened |= raise(&mut self.generation_varies, back.register_generation() != assumed.register_generation());
        weakened |= raise(&mut self.loses_path_condition, !back.path.includes(&assumed.path));

        for &(side, slot) in &self.extended {
            weakened |= !pieces.is_extended_word(back.registers[side].get(slot.whole()))
                && self.not_extended.insert((side, slot));
        }
        // An undefined value of *before* may be taken to be whatever the invariant says.
        // And a counter of *after* may be taken to be poison though its branch has shown that it is not.
        let counts_trips = self.trips.is_some();
        let is_free = |location: Location, term: Term| match location {
            (SideId::Before, _) => pieces.are_words && term.is_wholly_undefined(),
            (SideId::After, part) => counts_trips && matches!(part, Part::Poison(_)) && term.is_false(),
        };
        // For each term at the header, the different terms with which the locations that held it have come back.
        let mut came_back: FxHashMap<Term, Vec<(Term, ClassId)>> = FxHashMap::default();
        let variables = self.variables.clone();
        for &(location, variable) in &variables {
            let term = term_at(back, location);
            if let Some(trips) = &mut self.trips {
                let was_affine = trips.is_affine(location);
                weakened |= trips.observe_poison(location, term);
                weakened |=
                    trips.observe(location, variable, back.path.iter().take(LATCH_CONDITIONS).fold(term, Term::given));
                if was_affine {
                    continue;
                }
            }
            if !is_free(location, term) {
                weakened |= self.forget_bits(location, term);
                weakened |= self.split_class(location, term, came_back.entry(variable).or_default());
            }
        }

        let has_variable: FxHashSet<Location> = variables.into_iter().map(|(location, _)| location).collect();
        let instances = self.instances.len();
        let changes_on_both_sides = |slot: Slot| {
            SideId::BOTH.iter().all(|&side| !assumed.registers[side].agrees_with(&back.registers[side], slot))
        };
        for location in changed_locations(assumed, back, pieces) {
            let (old, new) = (term_at(assumed, location), term_at(back, location));
            let stays_undefined = pieces.are_viewed() && old.is_wholly_undefined() && new.is_wholly_undefined();
            if has_variable.contains(&location) || is_free(location, new) || stays_undefined {
                continue;
            }
            weakened = true;
            match location.1 {
                // A register that one side alone writes may hold on the other what the first reloads.
                Part::Bits(place)
                    if !pieces.are_words && (!place.slot.is_physical() || changes_on_both_sides(place.slot)) =>
                {
                    _ = self.varying_slots.insert(place.slot)
                }
                Part::Bits(place) if is_free(location, old) && self.instantiate(place, new, back, pieces) => {}
                // Those that have changed alike are guessed to go on so.
                _ if self.varying.insert(location) => {
                    _ = self.split_class(location, new, came_back.entry(old).or_default())
                }
                _ => {}
            }
        }
        if self.instances.len() > instances {
            Change::Instantiated
        } else if weakened {
            Change::Weakened
        } else {
            Change::None
        }
    }

    /// Looks for the place in which *after* has what `place` of *before* comes back with. Returns whether there is one.
    fn instantiate(&mut self, place: Place, value: Term, back: &State, pieces: &Pieces) -> bool {
        if self.instances.iter().any(|&(own, _)| own == place) {
            return false;
        }
        let places = sorted(back.registers.after.slots()).into_iter().flat_map(|slot| pieces.of(SideId::After, slot));
        let holding = places.filter(|&theirs| term_at(back, (SideId::After, Part::Bits(theirs))) == value);
        let best = holding.filter(|&it| pieces.may_be_read(SideId::After, it)).min_by_key(|&theirs| theirs != place);
        self.instances.extend(best.map(|theirs| (place, theirs)));
        best.is_some()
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

/// The variables of one header. Locations that enter equal, and of which the same is guessed, share one.
struct SharedVariables {
    variables: Variables,
    by_guess: FxHashMap<(ClassId, Term, KnownBits), Term>,
}

/// Every location that has another term in the one state than in the other.
fn changed_locations(assumed: &State, back: &State, pieces: &Pieces) -> Vec<Location> {
    let mut changed = Vec::new();
    for side in SideId::BOTH {
        let (old, new) = (&assumed.registers[side], &back.registers[side]);
        let physical = assumed.slots().chain(back.slots()).filter(|slot| slot.is_physical());
        let slots = old.slots().chain(new.slots()).chain(physical).filter(|&slot| !old.agrees_with(new, slot));
        for slot in sorted(slots) {
            let differs = |&part: &Part| term_at(assumed, (side, part)) != term_at(back, (side, part));
            let parts = pieces.of(side, slot).into_iter().map(Part::Bits).chain([Part::Poison(slot)]);
            changed.extend(parts.filter(differs).map(|part| (side, part)));
        }
    }
    changed
}

/// Sets `flag` if it `is_needed`. Returns whether that changed it.
fn raise(flag: &mut bool, is_needed: bool) -> bool {
    let changes = is_needed && !*flag;
    *flag |= is_needed;
    changes
}
