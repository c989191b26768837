//! Passes that run together, and the verdict on a whole pipeline.

use serde_json::Value;

use crate::support::{Ran, Scratch, passproof};

const IR: &str = "target triple = \"aarch64-linux-gnu\"\ndefine void @idle() nounwind {\n  ret void\n}\n";

const SUM: &str = "---
name: sum
tracksRegLiveness: true
body: |
  bb.0:
    liveins: $x0, $x1
    %0:gpr64common = COPY $x0
    %1:gpr64common = COPY $x1
    %2:gpr64common = ADDXri %1, 7, 0
    STRXui %2, %0, 0 :: (store (s64))
    %3:gpr64common = ADDXri %0, 5, 0
    $x0 = COPY %3
    RET_ReallyLR implicit $x0
...
";

/// llc-22, with its output put through a Perl program where its arguments match `pattern`.
fn llc_editing(scratch: &Scratch, pattern: &str, program: &str) -> String {
    let edit = format!("{pattern}) llc-22 \"$@\" | perl -0pe '{program}'; exit");
    let script = format!("set -o pipefail\ncase \"$*\" in *debug-pass*) ;; {edit};; esac\nexec llc-22 \"$@\"");
    format!("--llc={}", scratch.script("llc", &script))
}

fn whole_pipeline(scratch: &Scratch, more: &[&str]) -> (Ran, Value) {
    let ran = passproof(["check", &scratch.write("a.ll", IR), "--pass=all", "--json"].iter().chain(more));
    let mut chains = ran.lines("chain");
    assert_eq!(chains.len(), 1, "{ran:?}");
    (ran, chains.remove(0))
}

#[test]
fn a_chain_has_the_weakest_verdict_behind_selection() {
    let (ran, chain) = whole_pipeline(&Scratch::new(), &[]);
    let lines = ran.lines("function");
    let start = lines.iter().position(|line| line["pass"] == "finalize-isel").unwrap() + 1;
    let changes: Vec<&Value> = lines[start..].iter().filter(|line| line["verdict"] != "unchanged").collect();
    assert_eq!(chain["passes"], changes.len(), "{chain}");
    match changes.iter().find(|line| line["verdict"] != "proved") {
        Some(line) => assert_eq!((&chain["verdict"], &chain["weakest"]["pass"]), (&line["verdict"], &line["pass"])),
        None => assert!(chain["verdict"] == "proved" && chain["weakest"].is_null(), "{chain}"),
    }
    assert_eq!(ran.summary()["chains"][chain["verdict"].as_str().unwrap()], 1);
    assert_eq!(ran.summary()["selection"]["proved"], 1);
    let is_listed = |pass: &str| lines.iter().any(|line| line["pass"] == pass);
    assert!(is_listed("machine-outliner") && is_listed("greedy") && !is_listed("virtregrewriter"));
}

#[test]
fn a_pass_whose_compilation_fails_breaks_the_chain() {
    let scratch = Scratch::new();
    let llc = llc_editing(&scratch, "*stop-after=localstackalloc*", "$_ = \"\"");
    let (ran, chain) = whole_pipeline(&scratch, &[&llc, "--llc-arg=-O0"]);
    assert_eq!(ran.status, 2, "{ran:?}");
    assert!(chain["verdict"] == "unsupported" && chain["weakest"]["pass"] == "localstackalloc", "{chain}");
}

#[test]
fn every_way_to_name_the_allocator_runs_through_the_rewriter() {
    let scratch = Scratch::new();
    let ways =
        ["-run-pass=greedy", "-run-pass=greedy,virtregrewriter", "-start-before=greedy -stop-after=virtregrewriter"];
    let header: String = ways.iter().map(|way| format!("# RUN: llc -mtriple=aarch64 {way} -o - %s\n")).collect();
    let file = scratch.write("a.mir", &(header + SUM));
    for option in ["--lit", "--pass=greedy", "--pass=virtregrewriter"] {
        let ran = passproof(["check", &file, option, "--json"]);
        let lines = ran.lines("function");
        assert!(lines.len() == 1 && lines[0]["pass"] == "greedy" && lines[0]["verdict"] != "unchanged", "{ran:?}");
        assert_eq!(ran.summary()["skipped"], 0);
    }
}

#[test]
fn a_finding_behind_the_allocator_is_named_reduced_and_replayed() {
    let scratch = Scratch::new();
    let list = "greedy,virtregrewriter,stack-slot-coloring";
    let llc = llc_editing(&scratch, "*run-pass=greedy*run-pass=stack-slot-coloring*", "s/, 5, 0/, 6, 0/g");
    let (file, out) = (scratch.write("a.mir", SUM), scratch.path("out"));
    let ran = passproof(["check", &file, "--triple=aarch64", "--pass", list, &llc, "--out", &out, "--json"]);
    assert_eq!(ran.summary()["findings"][0]["pass"], "stack-slot-coloring", "{ran:?}");
    let path = |name: &str| format!("out/{}/{name}", ran.ids()[0]);
    let before = scratch.read(&path("before.mir"));
    assert!(before.contains("gpr64") && !before.contains("STRXui"), "{before}");
    assert!(!scratch.read(&path("midway.mir")).contains("gpr64"));
    assert!(scratch.read(&path("test.mir")).contains(&format!("-run-pass={list} ")));
    assert_eq!(passproof(["check", &scratch.path(&path("before.mir")), "--lit", &llc, "--json"]).ids(), ran.ids());
    assert_eq!(passproof(["triage", "--no-search", &out, "--json"]).ids(), ran.ids());
}

#[test]
fn the_pass_that_makes_invalid_output_is_blamed_for_it() {
    let scratch = Scratch::new();
    let llc = llc_editing(&scratch, "*run-pass=machine-outliner*", "s/, 5, 0/, 5000, 0/g");
    let text = "name: f\ntracksRegLiveness: true\nbody: |\n  bb.0:\n    liveins: $x0\n    $x0 = ADDXri $x0, 5, 0\n    \
                RET_ReallyLR implicit $x0\n";
    let (file, passes) = (scratch.write("a.mir", text), "--pass=machine-outliner,machine-cp");
    let ran = passproof(["check", &file, "--triple=aarch64", passes, &llc, "--no-reduce", "--json"]);
    let line = &ran.lines("function")[0];
    assert!(line["broken_rules"][0]["rule"] == "immediate-range" && line["pass"] == "machine-outliner", "{ran:?}");
}

#[test]
fn an_outlined_function_is_checked_in_its_callers_and_stored_with_a_finding() {
    let scratch = Scratch::new();
    let function = |name: &str| {
        let store = |n: u32| format!("  %p{n} = getelementptr i64, ptr %p, i64 {n}\n  store i32 {n}, ptr %p{n}\n");
        let stores: String = (1..6).map(store).collect();
        format!("define void @{name}(ptr %p) minsize nounwind {{\n{stores}  ret void\n}}\n")
    };
    let (file, out) = (scratch.write("a.ll", &(function("f") + &function("g"))), scratch.path("out"));
    let check = ["check", &file, "--triple=aarch64", "--pass=machine-outliner", "--no-reduce", "--json"];
    let ran = passproof(check);
    let lines = ran.lines("function");
    assert!(lines.len() == 2 && lines.iter().all(|line| line["verdict"] == "proved"), "{ran:?}");

    let llc = llc_editing(&scratch, "*stop-after=machine-outliner*", "s/MOVZWi 3,/MOVZWi 9,/");
    let ran = passproof(check.into_iter().chain([&llc, "--out", &out]));
    assert_eq!(ran.lines("function")[0]["verdict"], "miscompile", "{ran:?}");
    let [before, after] = ["before", "after"].map(|side| scratch.path(&format!("out/{}/{side}.mir", ran.ids()[0])));
    let replayed = passproof(["compare", &before, &after, "--json"]);
    assert!(replayed.status == 1 && replayed.lines("function").len() == 1, "{replayed:?}");
}

#[test]
fn a_pass_that_llvm_does_not_register_is_checked_between_its_neighbours() {
    let scratch = Scratch::new();
    let ir = "target triple = \"thumbv7m-none-eabi\"
define i32 @pick(i32 %a, i32 %b) nounwind {
  %less = icmp slt i32 %a, %b
  %least = select i1 %less, i32 %a, i32 %b
  ret i32 %least
}
";
    let file = scratch.write("a.ll", ir);
    let ran = passproof(["check", &file, "--pass=all", "--json"]);
    assert_eq!(ran.lines("chain")[0]["verdict"], "proved", "{ran:?}");

    // It gives `mov` a condition that its IT block does not have.
    let llc = llc_editing(&scratch, "*stop-before=postmisched*", "s/t2IT 1[01],/t2IT 0,/");
    let ran = passproof(["check", &file, "--pass=thumb2-it", "--json", "--no-reduce", &llc]);
    assert!(ran.status == 1 && ran.lines("function")[0]["pass"] == "thumb2-it", "{ran:?}");
}
