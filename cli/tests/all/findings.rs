//! The known bugs of the main passes through reduction, grouping and triage.

use std::collections::BTreeSet;

use passproof_mir::Module;
use serde_json::json;

use crate::support::{KnownBug, Ran, Scratch, passes, passproof};

const CASES: [&str; 13] = [
    "aarch64/ldst-preindex-stores-base",
    "aarch64/ldst-zero-merge-offset",
    "amdgpu/lso-exec-lo",
    "amdgpu/lso-foreign-carry",
    "amdgpu/lso-image-d16",
    "amdgpu/lso-image-tfe",
    "amdgpu/lso-lds-dma-offset",
    "amdgpu/lso-read-over-write2",
    "amdgpu/lso-tbuffer-format",
    "arm/ldst-vldm-base-clobber",
    "hexagon/copy-combine-external-symbol",
    "hexagon/packet-store-of-incremented-base",
    "r600/indirect-write-same-group",
];

/// An instruction that has nothing to do with any of the bugs.
fn unrelated(case: &str, n: u32) -> String {
    let instruction = match case.split('/').next().unwrap() {
        "aarch64" => format!("$x{} = MOVZXi {n}, 0", 9 + n % 6),
        "amdgpu" => format!("%{}:vgpr_32 = V_MOV_B32_e32 {n}, implicit $exec", 100 + n),
        "arm" => format!("$r12 = MOVi {n}, 14, $noreg, $noreg"),
        "hexagon" => format!("$r14 = A2_addi $r31, {n}"),
        _ => format!("$t20_x = MOV 1, 0, 0, 0, $t20_x, {}, 0, 0, -1, 1, $pred_sel_off, 0, 0", n % 2),
    };
    format!("    {instruction}\n")
}

/// 25 instructions before the case's own, and 25 ahead of its last.
fn buried(case: &str, text: &str) -> String {
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let first = 1 + lines.iter().position(|line| line.contains("liveins: $") || line.contains("CF_ALU")).unwrap();
    let last = lines.iter().rposition(|line| line.starts_with("    ")).unwrap();
    let filler = |from: u32| (from..from + 25).map(|n| unrelated(case, n)).collect::<String>();
    [lines[..first].concat(), filler(0), lines[first..last].concat(), filler(25), lines[last..].concat()].concat()
}

fn length(text: &str) -> usize {
    Module::parse(text, "test").unwrap().functions[0].instructions().count()
}

fn with_newest_bad(bug: &KnownBug, arguments: &[&str]) -> Ran {
    passproof(arguments.iter().map(|&argument| argument.to_owned()).chain(bug.options(*bug.bad.last().unwrap())))
}

#[test]
fn a_buried_bug_reduces_to_its_own_size_and_id() {
    let mut ids = BTreeSet::new();
    for case in CASES {
        let (bug, scratch) = (KnownBug::named(case), Scratch::new());
        let original = std::fs::read_to_string(bug.file("before.mir")).unwrap();
        let reduced = with_newest_bad(&bug, &["reduce", &scratch.write("buried.mir", &buried(case, &original))]);
        assert_eq!(reduced.status, 1, "{case}: {reduced:?}");
        assert!(length(&reduced.stdout) <= length(&original) + 2, "{case}:\n{}", reduced.stdout);
        let id = |file: &str| with_newest_bad(&bug, &["check", file, "--json"]).ids().remove(0);
        let own = id(&bug.file("before.mir"));
        assert_eq!(id(&scratch.write("reduced.mir", &reduced.stdout)), own, "{case}:\n{}", reduced.stdout);
        assert!(ids.insert(own), "{case} shares its id");
    }
}

#[test]
fn the_version_table_and_the_lit_test_agree_with_each_case() {
    for case in CASES {
        let (bug, scratch) = (KnownBug::named(case), Scratch::new());
        let out = scratch.path("out");
        let id = with_newest_bad(&bug, &["check", &bug.file("before.mir"), "--out", &out, "--json"]).ids().remove(0);
        let llcs = bug.bad.iter().chain(&bug.good).map(|major| format!("--llc=llc-{major}"));
        let summary =
            passproof(["triage", "--no-search", &out, "--json"].map(str::to_owned).into_iter().chain(llcs)).summary();
        let finding = &summary["findings"][0];
        assert_eq!((&finding["bad"], &finding["good"]), (&json!(bug.bad), &json!(bug.good)), "{case}: {finding}");
        let test = format!("{out}/{id}/test.mir");
        // It checks for the wrong output, unless llc's verifier stops that.
        let shows_bug = !std::fs::read_to_string(&test).unwrap().contains("-verify-machineinstrs");
        assert_eq!(passes(&test, *bug.bad.last().unwrap()), shows_bug, "{case}");
        assert!(bug.good.iter().all(|&major| passes(&test, major) != shows_bug), "{case}");
    }
}

#[test]
fn reduction_keeps_the_frame_at_its_stated_size() {
    let file = crate::support::repository().join("corpus/findings/hexagon/packet-stores-old-stack-pointer/before.mir");
    let scratch = Scratch::new();
    let text = std::fs::read_to_string(file).unwrap().replace("Y2_syncht", "$r8 = L2_loadruh_io $r29, 0");
    let file = scratch.write("f.mir", &text.replace("implicit $framekey\n", "implicit $framekey, implicit $r8\n"));
    let ran = passproof(["reduce", &file, "--pass=hexagon-packetizer", "--llc=llc-22"]);
    assert!(ran.status == 1 && ran.stdout.contains("S2_allocframe $r29, 16376,"), "{ran:?}");
}

#[test]
fn a_tied_physical_register_does_not_end_ssa_form() {
    let body = "%0:fpr64 = COPY $d2; $xzr = MOVKXi $xzr, 0, 0; %1:fpr64 = MULv2i32 %0, %0; %2:fpr64 = SUBv2i32 %1, %0";
    let scratch = Scratch::new();
    let text = format!("name: f\nbody: |\n  bb.0:\n    {}\n    RET_ReallyLR\n", body.replace("; ", "\n    "));
    let file = scratch.write("f.mir", &text);
    let ran = passproof(["check", &file, "--pass=machine-combiner", "--triple=aarch64", "--llc=llc-22", "--json"]);
    assert_eq!((ran.status, ran.count("unchanged")), (0, 0), "{ran:?}");
}

#[test]
fn a_function_that_differs_in_several_ways_is_reduced() {
    let scratch = Scratch::new();
    let options = ["--pass=si-optimize-exec-masking", "--llc=llc-22"];
    let functions = passproof(["gen", "--cpu=gfx803", "--seed=1", "--count=146"].iter().chain(&options)).stdout;
    // This one is illegal, and its reduced form has a wrong value too. Among the others, an earlier one has its id.
    let mut alone = Module::parse(&functions, "test").unwrap();
    alone.functions.retain(|function| function.name == "f129");
    let alone = format!("{}\n{alone}", functions.lines().next().unwrap());
    for (name, text) in [("all", functions), ("alone", alone)] {
        let (file, out) = (scratch.write(&format!("{name}.mir"), &text), scratch.path(name));
        let ids = passproof(["check", &file, "--json", "--out", &out].iter().chain(&options)).ids();
        assert!(!ids.is_empty());
        for id in ids {
            let reduced = std::fs::read_to_string(format!("{out}/{id}/before.mir")).unwrap();
            assert!(length(&reduced) <= 10, "{reduced}");
        }
    }
}

#[test]
fn a_finding_replays_with_the_llc_that_was_named() {
    let scratch = Scratch::new();
    let llc = scratch.llc_with_edit("aarch64-ldst-opt", "s/= ADDXri/= SUBXri/g");
    let out = scratch.path("out");
    let ran = passproof(["fuzz", "--pass=aarch64-ldst-opt", "--count=5", "--seed=1", "--llc", &llc, "--out", &out]);
    let replay = ran.stdout.lines().find_map(|line| line.trim().strip_prefix("Replay: passproof ")).unwrap();
    assert!(replay.ends_with(&format!("--llc {llc}")), "{replay}");
    assert_eq!(passproof(replay.split(' ')).status, 1);
}
