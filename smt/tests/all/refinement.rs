use passproof_smt::{DEFAULT_LIMIT, Substitution, Symbol, Term, proves};

use crate::{memory, undefined, variable};

#[test]
fn undefined_parts_accept_anything_and_nothing_else_does() {
    let (x, y, p, u) = (variable("x", 8), variable("y", 8), variable("p", 1), undefined("u", 8));
    assert!(u.refined_by(x).is_true());
    assert_eq!(x.refined_by(u), x.equals(u));
    assert!(u.concat(x).refined_by(y.concat(x)).is_true());
    assert_eq!(u.concat(x).refined_by(x.concat(y)), x.equals(y));
    assert!(p.select(x, u).refined_by(x).is_true());
    assert_eq!(p.select(x, u).refined_by(y), p.implies(x.equals(y)));
    assert_eq!(p.select(u, x).refined_by(p.select(x, y)), p | x.equals(y));
    assert!((u + x).refined_by(u + x).is_true());
    assert!(!(u & x).refined_by(y).is_true());
}

#[test]
fn poison_may_be_removed_but_not_added() {
    let (x, y, p) = (variable("x", 8), variable("y", 8), variable("p", 1));
    assert!(x.poisoned_if(p).refined_by(x).is_true());
    assert_eq!(x.refined_by(x.poisoned_if(p)), !p);
    assert_eq!(x.poisoned_if(p).refined_by(y), p | x.equals(y));
    assert_eq!(undefined("u", 8).refined_by(x.poisoned_if(p)), !p);
}

#[test]
fn naming_makes_undefined_parts_in_one_position_alike() {
    let (x, p) = (variable("x", 8), variable("p", 1));
    let named = |name| p.select(x, undefined(name, 8)).concat(x).with_undefined_named(Symbol::new("slot", 0));
    assert_eq!(named("first"), named("second"));
    assert_eq!(named("first"), p.select(x, undefined("slot", 16).extract(8, 8)).concat(x));
}

#[test]
fn substitution_is_simultaneous_and_simplifies() {
    let (x, y, p) = (variable("x", 8), variable("y", 8), variable("p", 1));
    let mut substitution: Substitution = [(x, y + 1), (y, x.poisoned_if(p))].into_iter().collect();
    assert_eq!(substitution.apply(x - y), (y - x + 1).poisoned_if(p));
    substitution.insert_memory(memory(8), memory(8).store(y + 1, y, Term::bit(true)));
    assert_eq!(substitution.apply(memory(8).load(x, 1)), y);
}

#[test]
fn poison_comes_only_from_the_arm_that_is_chosen() {
    let (x, y, p, q) = (variable("x", 8), variable("y", 8), variable("p", 1), variable("q", 1));
    assert_eq!(p.select(x.poisoned_if(q), y).poison(), p & q);
    assert_eq!(p.select(x, y.poisoned_if(q)).poison(), !p & q);
    let mut substitution = Substitution::from_iter([(x, x.poisoned_if(q))]);
    assert_eq!(substitution.apply(p.select(x, y)).poison(), p & q);
    let stored = |value: Term| memory(8).store(y, value, p).load(variable("a", 8), 1);
    assert_eq!(substitution.apply(stored(x)), stored(x.poisoned_if(q)));
}

#[test]
fn inputs_of_one_name_differ_by_their_index() {
    let [first, second] = [1, 2].map(|index| Symbol::new("x", index));
    assert_eq!((first.index(), second.index()), (1, 2));
    assert_eq!(proves(&[], Term::variable(first, 8).equals(Term::variable(second, 8)), DEFAULT_LIMIT), Some(false));
}

#[test]
fn the_causes_of_poison_count_in_any_order() {
    let (x, causes) = (variable("x", 8), (0..30).map(|n| variable(&format!("p{n}"), 1)).collect::<Vec<Term>>());
    let poisoned = |causes: &mut dyn Iterator<Item = &Term>| causes.fold(x, |x, &cause| x.poisoned_if(cause));
    let (all, reversed) = (poisoned(&mut causes.iter()), poisoned(&mut causes.iter().rev()));
    let fewer = poisoned(&mut causes[1..].iter().rev());
    assert!(all.refined_by(reversed).is_true() && all.refined_by(fewer).is_true());
    assert!(!fewer.refined_by(all).is_true());
}
