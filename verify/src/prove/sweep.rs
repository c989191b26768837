//! Keeps the two sides in the same terms. Where *after* computes a value of *before* in another way, one small proof
//! lets it take over *before*'s term, and whatever follows is identical again.

use passproof_smt::{Symbol, Term};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::judge::{Judge, SAMPLES};

const MOST_CANDIDATES: usize = 2;

#[derive(Default)]
pub(super) struct Sweep {
    known: FxHashSet<Term>,
    /// Values that are not in `by_signature` yet.
    fresh: Vec<Term>,
    by_shape: FxHashMap<Term, SmallVec<[Term; 1]>>,
    by_signature: FxHashMap<(u32, [u128; SAMPLES]), SmallVec<[Term; 1]>>,
}

/// The same for terms that differ only in poison and in the names of undefined parts.
fn shape(value: Term) -> Term {
    value.without_poison().with_undefined_named(Symbol::new("any", 0))
}

impl Sweep {
    /// Notes a value of *before*.
    pub fn learn(&mut self, value: Term) {
        if self.known.insert(value) {
            self.by_shape.entry(shape(value)).or_default().push(value);
            self.fresh.push(value);
        }
    }

    /// A value of *before* that `value` refines where `guard` holds, or else `value`.
    pub fn settle(&mut self, value: Term, guard: Term, judge: &mut Judge) -> Term {
        if self.known.contains(&value) || value.as_constant().is_some() {
            return value;
        }
        let mut candidates = self.by_shape.get(&shape(value)).cloned().unwrap_or_default();
        // Samples tell too little about a single bit. What is computed from it is settled instead.
        if candidates.is_empty() && judge.uses_solver && value.width() > 1 {
            for known in self.fresh.drain(..).filter(|known| known.width() > 1) {
                self.by_signature.entry((known.width(), judge.signature(known))).or_default().push(known);
            }
            candidates = self.by_signature.get(&(value.width(), judge.signature(value))).cloned().unwrap_or_default();
        }
        // A value that is never poison must stay so, as it may be used where *before* has a clean one.
        if value.poison().is_false() {
            candidates.iter_mut().for_each(|known| *known = known.without_poison());
        }
        let mut latest = candidates.into_iter().rev().take(MOST_CANDIDATES);
        latest.find(|&known| judge.refines(guard, known, value)).unwrap_or(value)
    }
}
