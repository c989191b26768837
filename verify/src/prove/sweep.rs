//! Keeps the two sides in the same terms, as SAT sweeping does for circuits. Where *after* computes a value of *before*
//! in another way, one small proof lets it take over *before*'s term, and whatever follows is identical again.

use passproof_smt::{Symbol, Term};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::decider::{Decider, SAMPLES};

const MOST_CANDIDATES: usize = 2;
const MOST_FROM_UNDEFINED: usize = 256;
/// Samples tell too little about flags. What is computed from them is settled instead.
const LEAST_BITS: u32 = 8;
const WORD_BITS: u32 = 32;

#[derive(Default)]
pub(super) struct Sweep {
    known: FxHashSet<Term>,
    /// The words of the known values, in which a copy moves them from one pair of registers to another.
    words: FxHashSet<Term>,
    in_node: FxHashSet<Term>,
    /// Those of this node that an undefined value goes into. *After* may compute them from any other.
    from_undefined: Vec<Term>,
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
    pub fn begin_node(&mut self) {
        self.in_node.clear();
        self.from_undefined.clear();
    }

    /// Notes a value of *before*.
    pub fn learn(&mut self, value: Term) {
        if self.in_node.insert(value) && value.is_computed_from_undefined() {
            self.from_undefined.push(value);
        }
        if self.known.insert(value) {
            self.by_shape.entry(shape(value)).or_default().push(value);
            self.fresh.push(value);
            if value.width() == 2 * WORD_BITS {
                self.words.extend([0, WORD_BITS].map(|offset| value.extract(offset, WORD_BITS)));
            }
        }
    }

    /// A value of *before* that `value` refines where `guard` holds, or else `value`.
    pub fn settle(&mut self, value: Term, guard: Term, decider: &mut Decider) -> Term {
        if self.known.contains(&value) || self.words.contains(&value) || value.as_constant().is_some() {
            return value;
        }
        let is_refined = |known: &&Term| known.width() == value.width() && known.refined_by(value).is_true();
        if let Some(&known) = self.from_undefined.iter().take(MOST_FROM_UNDEFINED).find(is_refined) {
            return known;
        }
        let mut candidates = self.by_shape.get(&shape(value)).cloned().unwrap_or_default();
        if candidates.is_empty() && decider.uses_solver && value.width() >= LEAST_BITS {
            candidates = self.alike_in_samples(value, decider);
        }
        // A pass that rewrites one value rarely needs a branch condition for it.
        let (path, routes) = (std::mem::take(&mut decider.path), decider.routes.take());
        let mut latest = candidates.into_iter().rev().take(MOST_CANDIDATES);
        let settled = latest.find_map(|known| replacement(value, known, guard, decider));
        (decider.path, decider.routes) = (path, routes);
        settled.unwrap_or(value)
    }

    /// The latest values of *before* that equal `value` in every sample, earliest first.
    fn alike_in_samples(&mut self, value: Term, decider: &mut Decider) -> SmallVec<[Term; 1]> {
        for known in self.fresh.drain(..).filter(|known| known.width() >= LEAST_BITS) {
            self.by_signature.entry((known.width(), decider.signature(known))).or_default().push(known);
        }
        let signature = decider.signature(value);
        // Many values are 0, 1 or all ones in every sample, so such a one is only sought nearby.
        let is_telling = signature.iter().any(|bits| (2..value.width()).contains(&bits.count_ones()));
        let alike = self.by_signature.get(&(value.width(), signature)).into_iter().flatten().copied();
        let likely = alike.rev().filter(|known| is_telling || self.in_node.contains(known));
        let mut candidates: SmallVec<[Term; 1]> = likely.take(MOST_CANDIDATES).collect();
        candidates.reverse();
        candidates
    }
}

/// What `value` may become if it refines `known` where `guard` holds.
fn replacement(value: Term, known: Term, guard: Term, decider: &mut Decider) -> Option<Term> {
    // It keeps its own poison if it can, as it may be used where *before* has a cleaner value.
    if decider.refines(guard, known.without_poison(), value.without_poison()) {
        return Some(known.without_poison().poisoned_if(value.poison()));
    }
    if !known.poison().is_false() && decider.refines(guard, known, value) {
        return Some(known);
    }
    None
}
