//! The simulation relation at the start of one node, and the meet of the states on the edges into a node.
//!
//! Two places hold the same variable after a meet exactly if they hold the same term on every edge. That keeps the
//! equalities between the sides, and the copies within each.

use passproof_semantics::{Memories, Place, Registers, Slot, alike_if_undefined};
use passproof_smt::{Term, inputs_of};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::known_bits::KnownBits;
use super::names::{self, Generation, Variables};
use super::path_condition::PathCondition;
use super::pieces::{Pieces, extended_word};
use super::product::NodeId;
use crate::sides::{Programs, SideId, Sides};

/// Stands for every pair of machine states that some values of its variables give while `path` holds.
#[derive(Clone)]
pub(super) struct State {
    /// Both have the same generation.
    pub registers: Sides<Registers>,
    /// Those of both sides.
    pub memories: Memories,
    pub path: PathCondition,
    /// In a lane view, on an edge with no lane active: the registers that nothing reads until a bank has refilled them.
    pub idle: Sides<FxHashSet<Slot>>,
}

/// Limits on what a meet says of the ways into a node: the edges, and the inputs of a value that is worth a mention.
const MOST_CONDITIONS: usize = 4;
const MOST_INPUTS: usize = 4;

/// What a meet keeps besides equalities. Each is dearer than the last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Precision {
    Equalities,
    /// The bits that are the same on every edge.
    KnownBits,
    /// That the conditions of some edge hold, with the values that it brings.
    Conditions,
}

/// Each once and in a fixed order, so that variables get the same names in every run.
pub(super) fn sorted(slots: impl Iterator<Item = Slot>) -> Vec<Slot> {
    let mut slots: Vec<Slot> = slots.collect();
    slots.sort_unstable();
    slots.dedup();
    slots
}

impl State {
    pub fn at_entry(programs: Programs) -> Self {
        Self {
            registers: programs.map(|program| program.registers_at_entry()),
            memories: Memories::default(),
            path: PathCondition::default(),
            idle: Sides::default(),
        }
    }

    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        self.registers.before.slots().chain(self.registers.after.slots())
    }

    pub fn register_generation(&self) -> Generation {
        self.registers.before.epoch
    }

    /// Makes arbitrary, but alike on both sides, every physical register but those in use, live or in `also_kept`.
    pub fn renew_registers(&mut self, generation: Generation, pieces: &Pieces, also_kept: impl Iterator<Item = Slot>) {
        let live = SideId::BOTH.into_iter().flat_map(|side| pieces.live(side).places()).map(|place| place.slot);
        let kept: FxHashSet<Slot> =
            self.slots().chain(live).chain(also_kept).filter(|slot| slot.is_physical()).collect();
        let kept = sorted(kept.into_iter());
        for side in SideId::BOTH {
            let registers = &mut self.registers[side];
            let old = registers.clone();
            registers.epoch = generation;
            for &slot in &kept {
                registers.copy_from(&old, slot);
            }
        }
    }

    /// A state that covers this one and `others`.
    pub fn meet(&self, others: &[State], node: NodeId, pieces: &Pieces, precision: Precision) -> State {
        let tracks_bits = precision >= Precision::KnownBits;
        let mut met = State { idle: Sides::default(), ..self.clone() };
        if others.iter().any(|other| other.memories != self.memories) {
            met.memories = Memories::fresh(names::at_meet(node));
        }
        if others.iter().any(|other| other.register_generation() != self.register_generation()) {
            met.renew_registers(names::at_meet(node), pieces, others.iter().flat_map(State::slots));
        }
        for other in others {
            met.path = met.path.meet(&other.path);
        }
        let edges: Vec<&State> = std::iter::once(self).chain(others).collect();
        let variables = Variables::new("merged", node);
        let (by_inputs, unused) = Default::default();
        let mut meet = Meet { edges, pieces, variables, by_inputs, unused, tracks_bits, of_after: None };
        for side in SideId::BOTH {
            let differs = |&slot: &Slot| {
                others.iter().any(|other| !other.registers[side].agrees_with(&self.registers[side], slot))
            };
            let own = &met.registers[side];
            let only_in_others =
                others.iter().flat_map(|other| other.registers[side].slots()).filter(|&slot| !own.has(slot));
            for slot in sorted(own.slots().chain(only_in_others).filter(differs)) {
                if side == SideId::After && meet.is_alike_on_both_sides(slot) {
                    let Sides { before, after } = &mut met.registers;
                    after.copy_from(before, slot);
                } else {
                    met.registers[side].set(slot.whole(), meet.of_slot(side, slot));
                }
            }
        }
        if precision == Precision::Conditions && meet.edges.len() <= MOST_CONDITIONS {
            met.path = met.path.and(meet.ways_in(&met.path));
        }
        met
    }
}

/// What one place holds on each edge into a node.
type Inputs = SmallVec<[Term; 4]>;

/// The variables of one meet. As with PHIs under value numbering, equal inputs give the same variable.
struct Meet<'m> {
    edges: Vec<&'m State>,
    pieces: &'m Pieces,
    variables: Variables,
    by_inputs: FxHashMap<Inputs, Term>,
    /// The same for registers that are not live, of which no bits are known.
    unused: FxHashMap<Inputs, Term>,
    tracks_bits: bool,
    /// The pieces of *after* that may be read, with their values. Found when first needed.
    of_after: Option<Vec<(Place, Inputs)>>,
}

impl Meet<'_> {
    /// Whether the meet of *after* in this slot would be that of *before* over again.
    fn is_alike_on_both_sides(&self, slot: Slot) -> bool {
        !self.pieces.is_cut_differently(slot)
            && self.edges.iter().all(|state| state.registers.before.agrees_with(&state.registers.after, slot))
            && !(self.pieces.are_words && self.on_edges(SideId::Before, slot.whole()).any(Term::contains_undefined))
    }

    fn of_slot(&mut self, side: SideId, slot: Slot) -> Term {
        // Apart, so that values which differ only in poison stay equal.
        let poison = self.phi(self.on_edges(side, slot.whole()).map(Term::poison).collect());
        let whole = self.values(side, slot.whole());
        if whole.iter().all(|value| *value == whole[0]) {
            return whole[0].poisoned_if(poison);
        }
        let mut parts = SmallVec::<[Term; 4]>::new();
        let is_unused = self.pieces.is_unused(slot);
        for place in self.pieces.of(side, slot) {
            let mut inputs = if place.is_whole() { whole.clone() } else { self.values(side, place) };
            if is_unused && inputs.iter().any(|term| *term != inputs[0]) {
                parts.push(*self.unused.entry(inputs).or_insert_with(|| self.variables.fresh(place.bits())));
                continue;
            }
            if self.pieces.are_words && side == SideId::Before {
                inputs = self.instantiated(place, inputs);
            }
            parts.push(self.phi(inputs));
        }
        let is_extended =
            self.tracks_bits && !is_unused && whole.iter().all(|&value| self.pieces.is_extended_word(value));
        if is_extended { extended_word(Term::from_parts(&parts)) } else { Term::from_parts(&parts) }.poisoned_if(poison)
    }

    /// That a run has come along one of the edges since it had the path condition `shared`.
    fn ways_in(&self, shared: &PathCondition) -> Term {
        let is_simple = |inputs: &Inputs| {
            !inputs.iter().any(|it| it.contains_undefined()) && inputs_of(inputs).len() <= MOST_INPUTS
        };
        let mut phis: Vec<(Term, &Inputs)> =
            self.by_inputs.iter().map(|(inputs, &variable)| (variable, inputs)).collect();
        phis.retain(|(variable, inputs)| variable.width() > 1 && is_simple(inputs));
        phis.sort_unstable();
        Term::any(self.edges.iter().enumerate().map(|(edge, state)| {
            state.path.since(shared) & Term::all(phis.iter().map(|(variable, inputs)| variable.equals(inputs[edge])))
        }))
    }

    /// Where its value does not matter, it is given that of an edge on which it does.
    fn on_edges(&self, side: SideId, place: Place) -> impl Iterator<Item = Term> {
        let is_idle = move |state: &State| state.idle[side].contains(&place.slot);
        let busy = self.edges.iter().find(|state| !is_idle(state));
        self.edges.iter().map(move |state| busy.filter(|_| is_idle(state)).unwrap_or(state).registers[side].get(place))
    }

    fn values(&self, side: SideId, place: Place) -> Inputs {
        let values = self.on_edges(side, place).map(Term::without_poison);
        if self.pieces.is_renamed(side, place.slot) {
            values.map(alike_if_undefined).collect()
        } else {
            values.collect()
        }
    }

    fn phi(&mut self, inputs: Inputs) -> Term {
        if inputs.iter().all(|term| *term == inputs[0]) {
            return inputs[0];
        }
        *self.by_inputs.entry(inputs).or_insert_with_key(|inputs| {
            if self.pieces.are_words && inputs.iter().all(|term| term.is_wholly_undefined()) {
                return self.variables.undefined(inputs[0].width());
            }
            let known = if self.tracks_bits {
                inputs.iter().copied().map(KnownBits::of).reduce(KnownBits::meet).unwrap_or_default()
            } else {
                KnownBits::default()
            };
            known.confine(self.variables.fresh(inputs[0].width()))
        })
    }

    /// Where *before* is undefined on an edge, it may be taken to hold anything. This takes what *after* has there in a
    /// place that agrees with it on the other edges.
    fn instantiated(&mut self, place: Place, inputs: Inputs) -> Inputs {
        let undefined = inputs.iter().filter(|term| term.is_wholly_undefined()).count();
        if undefined == 0 || undefined == inputs.len() {
            return inputs;
        }
        if self.of_after.is_none() {
            let slots = sorted(self.edges.iter().flat_map(|state| state.registers.after.slots()));
            let places = slots.into_iter().flat_map(|slot| self.pieces.of(SideId::After, slot));
            let read = places.filter(|&place| self.pieces.may_be_read(SideId::After, place));
            self.of_after = Some(read.map(|place| (place, self.values(SideId::After, place))).collect());
        }
        let agrees = |(_, theirs): &&(Place, Inputs)| {
            inputs.iter().zip(theirs).all(|(own, theirs)| own == theirs || own.is_wholly_undefined())
        };
        let likelihood = |(theirs, values): &&(Place, Inputs)| {
            (*theirs == place, values.iter().filter(|term| term.is_wholly_undefined()).count())
        };
        let best = self.of_after.iter().flatten().filter(agrees).max_by_key(likelihood);
        best.map_or_else(|| inputs.clone(), |(_, theirs)| theirs.clone())
    }
}
