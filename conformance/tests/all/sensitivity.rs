//! The check can fail: a wrong meaning of each kind is caught, and the right one beside it is not.

use passproof_conformance::{Effort, Tally};
use passproof_semantics::{At, Machine, Row, Space, Term, Trait};

use crate::agreement::{driver, tools};

const MEMORY: Space = Space { name: "memory", address_bits: 64 };

type Meaning = fn(&mut Machine);

/// Checks each meaning as a new row, with the fields of the real one.
fn check(opcode: &str, meanings: &[Meaning]) -> Vec<Tally> {
    let driver = driver("aarch64");
    let real = driver.target().row(opcode).unwrap();
    let row = |&meaning: &Meaning| -> &'static Row {
        let mut row = Row::new(opcode, real.fields.clone(), meaning);
        row.implicit.clone_from(&real.implicit);
        Box::leak(Box::new(if real.is(Trait::Branch) { row.with(Trait::Branch) } else { row }))
    };
    let rows: Vec<&Row> = meanings.iter().map(row).collect();
    driver.check(&tools(), &rows, Effort { seed: 1, cases: 16, states: 64 }).unwrap()
}

/// Each wrong meaning comes with a word of the complaint that it should draw.
fn assert_told_apart(opcode: &str, right: Meaning, wrong: &[(Meaning, &str)]) {
    let meanings: Vec<Meaning> = [right].into_iter().chain(wrong.iter().map(|it| it.0)).collect();
    let tallies = check(opcode, &meanings);
    assert_eq!((tallies[0].agreed, &tallies[0].problems[..]), (1_024, &[][..]));
    for (tally, (_, word)) in tallies[1..].iter().zip(wrong) {
        assert!(tally.problems.first().is_some_and(|problem| problem.contains(word)), "{word}: {tally:?}");
    }
}

fn divide(m: &mut Machine, by_zero: i64) {
    let (dividend, divisor) = (m.get("Rn"), m.get("Rm"));
    m.set("Rd", divisor.is_zero().select(Term::signed(by_zero, 64), dividend.udiv(divisor)));
}

#[test]
fn a_result_that_is_wrong_only_at_a_boundary() {
    assert_told_apart("UDIVXr", |m| divide(m, 0), &[(|m| divide(m, -1), "in the model")]);
}

#[test]
fn a_result_that_is_left_out_or_uninterpreted() {
    let uninterpreted = |m: &mut Machine| m.uninterpreted(passproof_semantics::Unmodelled::Pure);
    assert_told_apart("UDIVXr", |m| divide(m, 0), &[(|_| {}, "in QEMU"), (uninterpreted, "no case can be run")]);
}

#[test]
fn flags_that_are_left_out() {
    let add = |m: &mut Machine| {
        let sum = m.get("Rn") + m.get("Rm");
        m.set("Rd", sum);
    };
    assert!(check("ADDSXrr", &[add])[0].problems[0].contains("$flag_n"));
}

fn store(m: &mut Machine, bits: u32) {
    let (address, value) = (m.get("Rn") + m.get_as("imm", 64) * 8, m.get("Rt"));
    m.store(At::new(MEMORY, address), value.truncate(bits));
}

#[test]
fn a_store_that_is_too_narrow() {
    assert_told_apart("STRXui", |m| store(m, 64), &[(|m| store(m, 32), "memory at")]);
}

fn branch_on_zero(m: &mut Machine, bits: u32) {
    let is_zero = m.get("Rt").truncate(bits).is_zero();
    m.jump_if(is_zero, "target");
}

#[test]
fn a_branch_that_looks_at_half_its_register() {
    assert_told_apart("CBZX", |m| branch_on_zero(m, 64), &[(|m| branch_on_zero(m, 32), "the way out")]);
}
