//! The affine part of a loop's invariant, for a loop that *after* ends by a counter of its own, as a hardware loop does.
//!
//! One variable counts the trips so far. A location that each trip changes by a constant is its value on entry plus that
//! many steps, which relates the induction variables of the two sides. A counter that runs down has not passed 1.

use passproof_semantics::{Program, Trait};
use passproof_smt::Term;
use rustc_hash::FxHashMap;

use super::invariant::Location;
use crate::pair::Pair;

pub(super) const TRIP_BITS: u32 = 32;

/// How many more branches that count *after* has than *before*.
pub(super) fn gained_loops(pair: &Pair) -> usize {
    let counting = |program: &Program| {
        let branches = program.ops.iter().filter(|op| op.is(Trait::Branch));
        let counts = |op: &&passproof_semantics::Op| {
            op.defs().any(|(_, written)| written.bits() == TRIP_BITS && op.uses().any(|(_, read)| read == written))
        };
        branches.filter(counts).count()
    };
    counting(&pair.after).saturating_sub(counting(&pair.before))
}

#[derive(Default)]
pub(super) struct Trips {
    /// What a trip adds to each location. `None` once a back edge has shown that to vary.
    steps: FxHashMap<Location, Option<Term>>,
    /// For each location whose poison is guessed to stay once it is there: that on entry. `None` once it has gone.
    lasting_poison: FxHashMap<Location, Option<Term>>,
    /// The variable of this round.
    count: Option<Term>,
    /// The counters of this round, as they enter the loop.
    counters: Vec<Term>,
    has_unbounded_counter: bool,
}

impl Trips {
    pub fn begin_round(&mut self, count: Term) {
        self.count = Some(count);
        self.counters.clear();
    }

    /// What the location holds at the header, if it is guessed to be affine. With no trip made, that is `on_entry`.
    pub fn value(&mut self, location: Location, on_entry: Term, is_counter: bool) -> Option<Term> {
        let step = (*self.steps.get(&location)?)?;
        if is_counter && step == Term::ones(TRIP_BITS) && !self.has_unbounded_counter {
            self.counters.push(on_entry);
        }
        Some(on_entry + step * self.count?)
    }

    /// Whether a location is poison at the header, given a `variable` for that. An induction variable that starts as
    /// poison stays so, and then excuses the poison in a count that is worked out from it.
    pub fn poison(&mut self, location: Location, on_entry: Term, variable: Term) -> Term {
        match self.lasting_poison.entry(location).or_insert(Some(on_entry)) {
            Some(guess) => {
                *guess = on_entry;
                on_entry | variable
            }
            None => variable,
        }
    }

    /// Drops the guess that poison stays, unless it plainly does on this back edge. Returns whether it did.
    pub fn observe_poison(&mut self, location: Location, on_back_edge: Term) -> bool {
        let Some(guess) = self.lasting_poison.get_mut(&location) else { return false };
        guess.take_if(|on_entry| !(*on_entry & !on_back_edge).is_false()).is_some()
    }

    /// What is guessed of the counters once `more` further trips are made. It is true of the first arrival.
    pub fn bound(&self, more: i64) -> Term {
        let Some(count) = self.count.map(|count| count + more) else { return Term::bit(true) };
        Term::all(self.counters.iter().map(|&on_entry| count.is_zero() | count.ult(on_entry)))
    }

    pub fn drop_bound(&mut self) {
        self.has_unbounded_counter = true;
    }

    pub fn is_affine(&self, location: Location) -> bool {
        self.steps.get(&location).is_some_and(Option::is_some)
    }

    /// Holds the guess against a back edge, or makes one from the first. Returns whether the guess has changed.
    pub fn observe(&mut self, location: Location, at_header: Term, on_back_edge: Term) -> bool {
        if at_header.width() != TRIP_BITS {
            return false;
        }
        let step = Some(on_back_edge - at_header).filter(|step| step.as_constant().is_some_and(|step| step != 0));
        match self.steps.get(&location) {
            Some(&guess) if guess.is_none() || guess == step => false,
            Some(_) => self.steps.insert(location, None).is_some(),
            None => self.steps.insert(location, step).is_none() && step.is_some(),
        }
    }
}
