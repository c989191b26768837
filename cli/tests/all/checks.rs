//! `check` on each kind of input, `compare` and `run`.

use crate::support::{KnownBug, Scratch, assert_refused, passproof};

const PAIR_IR: &str = "target triple = \"aarch64-linux-gnu\"
define void @pair(ptr %p, i64 %a, i64 %b) {
  %q = getelementptr i64, ptr %p, i64 1
  store i64 %a, ptr %p
  store i64 %b, ptr %q
  ret void
}
";
const PAIR_MIR: &str = "name: pair
tracksRegLiveness: true
body: |
  bb.0:
    liveins: $x0, $x1, $x2
    STRXui $x1, $x0, 0 :: (store (s64))
    STRXui $x2, $x0, 1 :: (store (s64))
    RET_ReallyLR
";

#[test]
fn a_pass_is_checked_at_each_of_its_places() {
    let scratch = Scratch::new();
    let ran = passproof([
        "check",
        &scratch.write("a b.ll", PAIR_IR),
        "--pass=dead-mi-elimination,aarch64-ldst-opt",
        "--json",
    ]);
    let lines = ran.lines("function");
    assert_eq!(lines.iter().filter(|line| line["pass"] == "dead-mi-elimination").count(), 2, "{ran:?}");
    assert_eq!((ran.status, ran.count("proved")), (0, 1), "{ran:?}");
    assert_refused(&["check", &scratch.path("a b.ll"), "--pass=hexagon-packetizer"], "hexagon-packetizer");
}

#[test]
fn a_whole_pipeline_gets_a_table_with_a_row_for_each_pass() {
    let scratch = Scratch::new();
    let ran = passproof(["check", &scratch.write("a.ll", PAIR_IR), "--pass=all", "--json"]);
    let summary = ran.summary();
    let row =
        |pass: &str| summary["passes"].as_array().unwrap().iter().find(|row| row["pass"] == pass).unwrap().clone();
    assert_eq!(ran.status, 0, "{ran:?}");
    assert_eq!(row("aarch64-ldst-opt")["verdicts"]["proved"], 1);
    assert_eq!(row("isel")["verdicts"]["proved"], 1);
}

#[test]
fn run_lines_are_used_once_each_or_counted_as_skipped() {
    let scratch = Scratch::new();
    let lines =
        ["-run-pass=aarch64-ldst-opt", "-run-pass aarch64-ldst-opt", "-run-pass=machine-cp", "-run-pass=absent"];
    let header: String = lines.iter().map(|line| format!("# RUN: llc -mtriple=aarch64 {line} -o - %s\n")).collect();
    let file = scratch.write("test.mir", &format!("{header}---\n{PAIR_MIR}"));
    let all = passproof(["check", "--lit", &file, "--json"]);
    assert_eq!((all.status, all.count("proved"), all.count("unchanged")), (0, 1, 1), "{all:?}");
    assert_eq!(all.summary()["skipped"], 1);
    assert_eq!(passproof(["check", "--lit", &file, "--pass=machine-cp", "--json"]).summary()["functions"], 1);
}

#[test]
fn options_win_over_the_file_which_wins_over_the_default() {
    let scratch = Scratch::new();
    let file = scratch
        .write("a.mir", &format!("# RUN: llc -mtriple=aarch64 -mcpu=falkor -run-pass=aarch64-ldst-opt %s\n{PAIR_MIR}"));
    let cpu = |more: &[&str]| {
        passproof(["check", &file, "--pass=aarch64-ldst-opt", "--json"].iter().chain(more)).lines("function")[0]["cpu"]
            .clone()
    };
    assert_eq!(cpu(&[]), "falkor");
    assert_eq!(cpu(&["--cpu=cortex-a57"]), "cortex-a57");
}

#[test]
fn a_chain_names_the_first_pass_at_fault() {
    let bug = KnownBug::named("hexagon/packet-store-of-incremented-base");
    let ran = passproof(["check", &bug.file("before.mir"), "--pass=hexagon-copy-combine,hexagon-packetizer", "--json"]);
    assert_eq!(ran.status, 1);
    assert!(matches!(&ran.lines("function")[..], [line] if line["pass"] == "hexagon-packetizer"), "{ran:?}");
}

#[test]
fn bisecting_fails_on_that_finding_alone() {
    let bug = KnownBug::named("amdgpu/lso-read-over-write2");
    let check = |llc: &str, more: &[&str]| {
        passproof(
            ["check", &bug.file("before.mir"), "--pass=si-load-store-opt", "--json", "--llc", llc].iter().chain(more),
        )
    };
    let id = &check("llc-22", &[]).ids()[0];
    let statuses = ["llc-15", "llc-14", "/absent/llc"].map(|llc| check(llc, &["--bisect", id]).status);
    assert_eq!(statuses, [1, 0, 125]);
    assert_eq!(check("llc-15", &["--bisect", "another"]).status, 0);
}

#[test]
fn only_what_the_baseline_lacks_fails() {
    let bug = KnownBug::named("amdgpu/lso-read-over-write2");
    let against = |llc: &str, baseline: &str| {
        let ran = passproof([
            "check",
            &bug.file("before.mir"),
            "--pass=si-load-store-opt",
            "--json",
            "--llc",
            llc,
            "--baseline-llc",
            baseline,
        ]);
        (ran.status, ran.summary()["findings"][0]["baseline"].as_str().map(str::to_owned))
    };
    assert_eq!(against("llc-15", "llc-14"), (1, Some("introduced".to_owned())));
    assert_eq!(against("llc-14", "llc-15"), (0, Some("fixed".to_owned())));
    assert_eq!(against("llc-15", "llc-15"), (0, None));
}

#[test]
fn a_miscompile_shows_the_diff_the_state_both_values_and_the_writers() {
    let bug = KnownBug::named("hexagon/packet-store-of-incremented-base");
    let ran = passproof(["compare", &bug.file("before.mir"), &bug.file("after.mir")]);
    assert_eq!(ran.status, 1);
    for part in [
        "+   BUNDLE {",
        "-   S2_storeri_io $r0, 8, $r0",
        "Start with",
        "ends up different",
        "before  0x",
        "after   0x",
        "by  S2_storeri_io",
    ] {
        assert!(ran.stdout.contains(part), "{part} is not in:\n{}", ran.stdout);
    }
}

#[test]
fn the_target_is_inferred_where_nothing_names_it() {
    let scratch = Scratch::new();
    let file = scratch.write("a.mir", PAIR_MIR);
    let swapped = scratch.write("b.mir", &PAIR_MIR.replace("$x0, 1", "$x0, 2"));
    assert_eq!(passproof(["compare", &file, &swapped, "--json"]).count("miscompile"), 1);
    let ran = passproof(["run", &file, "--set", "x0=0x100", "x2=77"]);
    assert!(ran.status == 0 && ran.stdout.contains("[0x100..0x110] = 00 00 00 00 00 00 00 00 4d"), "{ran:?}");
}
