//! A vector register as its lanes, the lowest first.

use passproof_smt::Term;

pub(super) fn lanes(vector: Term, bits: u32) -> impl Iterator<Item = Term> {
    (0..vector.width() / bits).map(move |lane| vector.extract(lane * bits, bits))
}

pub(super) fn join(lanes: impl Iterator<Item = Term>) -> Term {
    Term::from_parts(&lanes.collect::<Vec<_>>())
}

/// The sum or the difference of two lanes, or the bound that it passes.
pub(super) fn saturated(n: Term, m: Term, subtracts: bool, is_signed: bool) -> Term {
    let ones = Term::signed(-1, n.width());
    let on_side_of_sign = n.sign().sext(n.width()) ^ (ones >> 1);
    match (subtracts, is_signed) {
        (false, false) => n.carry(m).select(ones, n + m),
        (true, false) => n.ult(m).select(!ones, n - m),
        (false, true) => n.add_overflows(m).select(on_side_of_sign, n + m),
        (true, true) => n.sub_overflows(m).select(on_side_of_sign, n - m),
    }
}
