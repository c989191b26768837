//! A vector register as its lanes, the lowest first.

use passproof_smt::Term;

pub(super) fn lanes(vector: Term, bits: u32) -> impl Iterator<Item = Term> {
    (0..vector.width() / bits).map(move |lane| vector.extract(lane * bits, bits))
}

pub(super) fn join(lanes: impl Iterator<Item = Term>) -> Term {
    Term::from_parts(&lanes.collect::<Vec<_>>())
}
