//! The operations that are built from others mean what Rust's own mean.

use passproof_smt::{Evaluator, Mode, Symbol, Term, Valuation, scope};

use crate::variable;

type Operation = (&'static str, fn(Term, Term) -> Term, fn(u8, u8) -> u8);

const OPERATIONS: &[Operation] = &[
    ("shl", |a, b| a << b.concat(b.truncate(4)), |a, b| if b == 0 { a } else { 0 }),
    ("lshr", |a, b| a >> b.truncate(4), |a, b| a.unbounded_shr((b & 15).into())),
    ("ashr", |a, b| a.ashr(b.zext(32)), |a, b| (a as i8).unbounded_shr(b.into()) as u8),
    ("rotate_left", Term::rotate_left, |a, b| a.rotate_left(b.into())),
    ("rotate_right", Term::rotate_right, |a, b| a.rotate_right(b.into())),
    ("umin", Term::umin, u8::min),
    ("umax", Term::umax, u8::max),
    ("smin", Term::smin, |a, b| (a as i8).min(b as i8) as u8),
    ("smax", Term::smax, |a, b| (a as i8).max(b as i8) as u8),
    ("abs", |a, _| a.abs(), |a, _| (a as i8).unsigned_abs()),
    ("ule", Term::ule, |a, b| (a <= b).into()),
    ("sgt", Term::sgt, |a, b| (a as i8 > b as i8).into()),
    ("carry", Term::carry, |a, b| a.overflowing_add(b).1.into()),
    ("borrow", Term::borrow_from_sub, |a, b| a.overflowing_sub(b).1.into()),
    ("add_overflows", Term::add_overflows, |a, b| (a as i8).overflowing_add(b as i8).1.into()),
    ("sub_overflows", Term::sub_overflows, |a, b| (a as i8).overflowing_sub(b as i8).1.into()),
    ("sum with carry", |a, b| a.add_with_carry(b, 1).0, |a, b| a.wrapping_add(b).wrapping_add(1)),
    ("carry with carry", |a, b| a.add_with_carry(b, 1).1, |a, b| (u16::from(a) + u16::from(b) >= 255).into()),
    ("overflow with carry", |a, b| a.add_with_carry(b, 1).2, |a, b| overflows_with_carry(a, b).into()),
    ("carry with none", |a, b| a.add_with_carry(b, 0).1, |a, b| a.overflowing_add(b).1.into()),
    ("overflow with none", |a, b| a.add_with_carry(b, 0).2, |a, b| (a as i8).overflowing_add(b as i8).1.into()),
    ("count_ones", |a, _| a.count_ones(), |a, _| a.count_ones() as u8),
    ("leading_zeros", |a, _| a.leading_zeros(), |a, _| a.leading_zeros() as u8),
    ("trailing_zeros", |a, _| a.trailing_zeros(), |a, _| a.trailing_zeros() as u8),
    ("reverse_bits", |a, _| a.reverse_bits(), |a, _| a.reverse_bits()),
    ("swap_bytes", |a, b| Term::from_parts(&[a, b]).swap_bytes().truncate(8), |_, b| b),
    ("repeat", |a, _| a.truncate(2).repeat(4), |a, _| (a & 3) * 0x55),
    ("insert", |a, b| a.insert(2, b.truncate(3)), |a, b| a & !0x1c | (b & 7) << 2),
    ("bit_of", Term::bit_of, |a, b| a.unbounded_shr(b.into()) & 1),
    ("with_bit", |a, b| a.with_bit(b, 0), |a, b| a & !1u8.unbounded_shl(b.into())),
];

fn overflows_with_carry(a: u8, b: u8) -> bool {
    i8::try_from(i16::from(a as i8) + i16::from(b as i8) + 1).is_err()
}

#[test]
fn on_every_pair_of_bytes() {
    scope(Mode::Raw, || {
        let terms: Vec<Term> = OPERATIONS.iter().map(|row| row.1(variable("a", 8), variable("b", 8))).collect();
        for [a, b] in (0..=u16::MAX).map(u16::to_le_bytes) {
            let mut state = Valuation::default();
            state.variables.extend([(Symbol::new("a", 0), a.into()), (Symbol::new("b", 0), b.into())]);
            let mut evaluator = Evaluator::new(&state);
            for (&term, (name, _, expected)) in terms.iter().zip(OPERATIONS) {
                assert_eq!(evaluator.eval(term).bits, expected(a, b).into(), "{name} of {a} and {b}");
            }
        }
    });
}
