//! Checking a part of the input.

use super::*;
use crate::support::assert_refused;

#[test]
fn files_select_entries_and_names_select_functions() {
    let scratch = project();
    let check = |more: &[&str]| check_build(&scratch, &[&in_worker()[..], more].concat());
    assert_eq!(names(&check(&[&scratch.path("src/b.c")])), ["locals", "twice"]);
    assert_eq!(names(&check(&["b.c", "--function=twice"])), ["twice"]);
    assert_eq!(names(&check(&[&scratch.path("src"), "--function=set,twice"])), ["set", "twice"]);
    let stock = check_build(&scratch, &["a.c", "--function=set"]);
    assert_eq!(verdicts(&stock), verdicts(&check(&["a.c", "--function=set"])));

    let ran = check(&["--function=set,sett"]);
    assert!(ran.status == 2 && ran.stderr.contains("no function named sett"), "{ran:?}");
    let database = scratch.path("compile_commands.json");
    assert_refused(&["check", "--compile-commands", &database, "--pass=all", "c.c"], "has no entry for c.c");
}

#[test]
fn shards_share_out_the_functions_and_triage_joins_their_reports() {
    let scratch = project();
    for of in [2, 7] {
        let shard = |number: u32| {
            let (shard, out) = (format!("--shard={number}/{of}"), scratch.path(&format!("of{of}/{number}")));
            let ran = check_build(&scratch, &[&in_worker()[..], &[&shard, "--out", &out]].concat());
            assert_eq!(ran.status, 0, "{ran:?}");
            names(&ran)
        };
        let mut all: Vec<String> = (1..=of).flat_map(shard).collect();
        all.sort();
        assert_eq!(all, ["locals", "scale", "set", "sum", "twice"]);
    }
    let triage =
        || passproof(["triage", "--no-search", &scratch.path("of7"), "--out", &scratch.path("whole"), "--llc=llc-22"]);
    let ran = triage();
    assert_eq!((ran.status, &stored(&scratch, "whole/build.json")["chains"]), (0, &json!({"proved": 5})), "{ran:?}");
    std::fs::remove_dir_all(scratch.path("of7/2")).unwrap();
    assert_eq!(triage().status, 2);
    assert!(scratch.read("whole/build.html").contains("shard 2/7 of all is missing"));
}

#[test]
fn the_cpu_of_the_command_line_wins_over_that_of_a_build() {
    let ran = check_build(&project(), &[&in_worker()[..], &["b.c", "--cpu=cortex-m7", "--function=locals"]].concat());
    assert!(ran.status == 0 && ran.lines("function").iter().all(|line| line["cpu"] == "cortex-m7"), "{ran:?}");
    assert!(!ran.stderr.contains("stopped"), "{ran:?}");
}

#[test]
fn lit_goes_to_the_tests_that_name_the_pass() {
    let scratch = Scratch::new();
    let test = |name: &str, option: &str| {
        let text = format!("; RUN: llc -mtriple=aarch64 {option} < %s\ndefine void @{name}() {{\n  ret void\n}}\n");
        scratch.write(&format!("tests/{name}.ll"), &text);
    };
    test("a", "");
    test("b", "-stress-early-ifcvt");
    let checked = |more: &[&str]| -> Vec<Value> {
        let ran = passproof([&["check", "--lit", &scratch.path("tests"), "--json"], more].concat());
        ran.lines("function").iter().map(|line| line["function"].clone()).collect()
    };
    assert_eq!(checked(&["--pass=early-ifcvt"]), ["b"]);
    assert_eq!(checked(&["--pass=early-ifcvt", "--all-tests"]), ["b", "a"]);
    assert_eq!(checked(&["--pass=prologepilog"]), ["a", "b"]);
}

#[test]
fn triage_refuses_shards_of_different_sources_and_a_name_that_none_has() {
    let scratch = project();
    let shard = |number: &str, out: &str, more: &[&str]| {
        check_build(
            &scratch,
            &[&in_worker()[..], &["b.c", "--shard", number, "--out", &scratch.path(out)], more].concat(),
        )
    };
    let triage = |out: &str| {
        passproof(["triage", "--no-search", &scratch.path(out), "--out", &scratch.path("whole"), "--llc=llc-22"])
    };
    for number in ["1/2", "2/2"] {
        shard(number, "unmet", &["--function=twice,thrice"]);
    }
    let ran = triage("unmet");
    assert!(ran.status == 2 && ran.stderr.contains("no shard has a function named thrice"), "{ran:?}");

    shard("1/2", "mixed", &[]);
    scratch.write("src/b.c", &format!("void new(void) {{}}\n{SECOND}"));
    shard("2/2", "mixed", &[]);
    assert_eq!(triage("mixed").status, 2);
}
