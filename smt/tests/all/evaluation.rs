use passproof_smt::{Evaluator, Fill, FunctionKind, Mode, Symbol, Term, Valuation, constants_of, inputs_of, scope};

use crate::{memory, undefined, variable};

fn undefined_bits(build: impl Fn(Term, Term) -> Term) -> u128 {
    scope(Mode::Raw, || {
        let term = build(undefined("u", 8), variable("zero", 8));
        Evaluator::new(&Valuation::default()).eval(term).undefined_bits
    })
}

#[test]
fn only_bits_that_an_undefined_value_can_change_are_undefined() {
    assert_eq!(undefined_bits(|u, zero| u & zero), 0);
    assert_eq!(undefined_bits(|u, zero| u | !zero), 0);
    assert_eq!(undefined_bits(|u, zero| u.concat(zero)), 0xff00);
    assert_eq!(undefined_bits(|u, zero| u.concat(zero).truncate(8)), 0);
    assert_eq!(undefined_bits(|u, zero| (u & 0x10) + zero), 0xf0);
    assert_eq!(undefined_bits(|u, zero| zero.is_zero().select(zero, u)), 0);
    assert_eq!(undefined_bits(|u, zero| u.is_zero().select(zero, 1)), 0xff);
    assert_eq!(undefined_bits(|u, _| u - u), 0xff);
}

#[test]
fn poison_spreads_except_from_an_arm_not_chosen() {
    let poison = |zero: Term| zero.poisoned_if(zero.is_zero());
    assert_eq!(undefined_bits(|_, zero| poison(zero) & Term::zero(8)), 0xff);
    assert_eq!(undefined_bits(|_, zero| zero.poisoned_if(zero.is_nonzero())), 0);
    assert_eq!(undefined_bits(|_, zero| zero.is_zero().select(zero, poison(zero))), 0);
    assert_eq!(undefined_bits(|_, zero| poison(zero).is_zero().select(zero, zero)), 0xff);
}

#[test]
fn memory_carries_taints_byte_by_byte() {
    let stored = |address, value, guard| memory(8).store(address, value, guard).load(Term::signed(-1, 8), 3);
    assert_eq!(undefined_bits(|u, zero| stored(zero, u, Term::bit(true))), 0xff00);
    assert_eq!(undefined_bits(|u, zero| stored(zero, u, zero.is_nonzero())), 0);
    assert_eq!(undefined_bits(|u, zero| stored(zero + 1, zero, u.sign())), 0xff_0000);
    assert_eq!(undefined_bits(|u, zero| stored(u + 100, zero, Term::bit(true))), 0xff_ffff);
    assert_eq!(undefined_bits(|_, zero| stored(zero, zero.poisoned_if(zero.is_zero()), Term::bit(true))), 0xff00);
}

#[test]
fn an_unknown_result_names_its_function() {
    let apply = |kind, name| Term::apply(kind, Symbol::new(name, 0), &[variable("x", 8)], 8);
    let (first, second) = (apply(FunctionKind::Unknown, "first"), apply(FunctionKind::Opaque, "second"));
    let state = Valuation::default();
    let mut evaluator = Evaluator::new(&state);
    let term = (first & variable("zero", 8)) + second;
    assert_eq!(evaluator.unknown_behind(term), Some(Symbol::new("second", 0)));
    assert!(evaluator.eval(first).unknown);
    assert!(!evaluator.eval(apply(FunctionKind::Modelled, "third")).unknown);
}

#[test]
fn the_inputs_that_were_read_give_the_same_value() {
    let term = variable("unread", 16) & Term::zero(16) | memory(16).load(variable("x", 16) + 7, 2);
    let state = Valuation::new(Fill::Random(1));
    let mut evaluator = Evaluator::new(&state);
    let value = evaluator.eval(term);
    let read = Valuation { fill: Fill::Zero, ..evaluator.inputs() };
    assert_eq!((read.variables.len(), read.bytes.len()), (1, 2));
    assert_eq!(Evaluator::new(&read).eval(term), value);
    assert_eq!((inputs_of(&[term]), constants_of(&[term])), (vec![(Symbol::new("x", 0), 16)], vec![7]));
}

#[test]
fn a_panic_in_a_scope_leaves_the_outer_one_whole() {
    let sum = variable("x", 8) + 1;
    assert!(std::panic::catch_unwind(|| scope(Mode::Raw, || variable("y", 8) + variable("z", 9))).is_err());
    assert_eq!(sum - 1, variable("x", 8));
}

#[test]
fn a_constant_keeps_its_value_and_has_one_name_at_every_size() {
    scope(Mode::Raw, || {
        for (width, bit) in (1..=128).flat_map(|width| (0..width).map(move |bit| (width, bit))) {
            let power = 1_u128 << bit;
            for value in [power, power - 1, power.wrapping_neg(), !power] {
                let (term, kept) = (Term::constant(value, width), value << (128 - width) >> (128 - width));
                assert_eq!((term.as_constant(), term), (Some(kept), Term::constant(kept, width)));
                assert_eq!(Evaluator::new(&Valuation::default()).eval(term).bits, kept);
            }
        }
    });
}
