//! The generic opcodes against real execution, and GCN's against the generic ones.

use std::collections::BTreeSet;

use passproof_conformance::{GENERIC_CASES, check_generic_rows, find_witnesses, generic_excuse, witnessed};
use passproof_semantics::{Target, targets};

use crate::agreement::tools;

#[test]
fn every_generic_row_agrees_with_real_execution() {
    let tallies = check_generic_rows(&tools(), GENERIC_CASES, 1_000).unwrap();
    let problems: BTreeSet<&String> = tallies.values().flat_map(|tally| &tally.problems).collect();
    let rows = targets::ALL.iter().flat_map(|architecture| architecture.table().generic_rows());
    let held: BTreeSet<&str> = rows.map(|row| row.opcode.as_str()).filter(|it| generic_excuse(it).is_none()).collect();
    let short: Vec<_> = held.iter().filter(|it| tallies.get(*it).is_none_or(|tally| tally.agreed < 1_000)).collect();
    println!("{} generic opcodes", held.len());
    assert!(problems.is_empty() && short.is_empty(), "{problems:#?}\ntoo few states: {short:?}");
}

#[test]
fn an_opcode_that_does_something_else_disagrees() {
    let table = "cpu i32 | T | %r = call T @llvm.umax(T %a, T %b) | %r:_(L) = G_SMAX %a, %b";
    let tallies = check_generic_rows(&tools(), table, 100).unwrap();
    assert_eq!((tallies["G_UMAX"].problems.len(), tallies["G_SMAX"].problems.len()), (0, 1));
}

/// To renew the list, set `WITNESSED` to its path.
#[test]
fn the_witnessed_opcodes_are_those_of_proved_selections() {
    let found = find_witnesses(&tools()).unwrap();
    if let Some(path) = std::env::var_os("WITNESSED") {
        std::fs::write(path, found.iter().flat_map(|opcode| [opcode, "\n"]).collect::<String>()).unwrap();
    }
    let listed = witnessed(Target::new("amdgcn-amd-amdhsa", "gfx900", "").unwrap().architecture);
    assert_eq!(Vec::from_iter(listed.symmetric_difference(&found)), Vec::<&&str>::new());
    assert!(found.len() >= 300, "{}", found.len());
}
