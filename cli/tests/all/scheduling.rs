//! `sched`, its comparison with LLVM, and the reference scheduler.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Ran, Scratch, fuzz, passproof, repository};

fn sched(body: &str, arguments: &[&str]) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("f.mir");
    std::fs::write(&file, format!("name: f\nbody: |\n  bb.0:\n    {}\n", body.replace("; ", "\n    "))).unwrap();
    passproof(["sched", "--json", file.to_str().unwrap()].iter().chain(arguments))
}

fn first(body: &str, arguments: &[&str]) -> Value {
    let ran = sched(body, arguments);
    ran.lines("instruction").into_iter().next().unwrap_or_else(|| panic!("{ran:?}"))
}

fn of_each_use(line: &Value, key: &str) -> Value {
    line["uses"].as_array().unwrap().iter().map(|each| each[key].clone()).collect()
}

#[test]
fn a_predicate_decides_the_cost() {
    let cases = [
        ("cortex-a57", "$x0 = ADDXrs $x1, $x2, 7", json!(["hasShiftedReg"]), 1, 2),
        ("cortex-a57", "$x0 = ADDXrs $x1, $x2, 0", json!([]), 1, 1),
        ("falkor", "$w0 = SUBWrs $w1, $w2, 159", json!(["isFalkorShiftExtFast"]), 1, 1),
        ("falkor", "$x0 = SUBXrs $x1, $x2, 159", json!([]), 2, 2),
        ("exynos-m4", "$x0 = EORXrs $x1, $x2, 8", json!(["isExynosLogicExFast"]), 1, 1),
        ("exynos-m3", "$x0 = EORXrs $x1, $x2, 8", json!([]), 1, 2),
        ("exynos-m3", "%0:fpr64 = COPY %1:fpr64", json!(["ExynosFPPred"]), 1, 1),
        ("exynos-m3", "%0:gpr64 = COPY %1:gpr64", json!([]), 1, 0),
        ("swift", "$r0 = t2ADDrs $r1, $r2, 10, 14, $noreg, $noreg", json!(["isSwiftFastImmShift"]), 1, 2),
    ];
    for (cpu, instruction, decided_by, micro_ops, latency) in cases {
        let line = first(instruction, &["--cpu", cpu]);
        let found = json!([line["decided_by"], line["micro_ops"], line["latency"], line["estimated"]]);
        assert_eq!(found, json!([decided_by, micro_ops, latency, false]), "{instruction} on {cpu}");
    }
}

#[test]
fn each_use_has_its_own_latency_until_the_register_is_overwritten() {
    let body = "$x0 = MADDXrrr $x1, $x2, $x3; $x4 = MADDXrrr $x0, $x2, $x0; $x0 = MOVZXi 1, 0; $x5 = ADDXri $x0, 1, 0";
    let line = first(body, &["--cpu", "cortex-a57"]);
    assert_eq!(of_each_use(&line, "index"), json!([1, 1]));
    assert_eq!(of_each_use(&line, "latency"), json!([5, 3]));
}

#[test]
fn the_two_statements_differ_on_a_subtracted_index() {
    let body = "$r0 = LDRrs $r1, $r2, 4096, 14, $noreg; $r3 = ADDrr $r0, $r1, 14, $noreg, $noreg";
    let line = first(body, &["--cpu", "cortex-a8", "--attrs", "+swift"]);
    assert_eq!(line["rules"], json!({"adjustDefLatency": 0, "getOperandLatency": -2, "getNumMicroOpsSwiftLdSt": 2}));
    assert_eq!([of_each_use(&line, "latency"), of_each_use(&line, "selection_latency")], [json!([3]), json!([1])]);
}

#[test]
fn what_is_not_modelled_is_said() {
    assert_eq!(first("$q0 = AESErr $q0, $q1", &["--cpu", "falkor"])["estimated"], true);
    for arguments in [&["--cpu", "cortex-a53"][..], &[]] {
        let ran = sched("$x0 = MOVZXi 1, 0", arguments);
        assert!(ran.status == 2 && ran.stderr.contains("one of cortex-a57"), "{ran:?}");
    }
}

#[test]
fn llc_agrees_on_latencies() {
    let ran = fuzz(1536, &["--pass", "sched-predicates", "--llc", "llc-22"]);
    assert_eq!((ran.status, ran.count("rejected")), (0, 0), "{}", ran.stdout);
    assert!(ran.count("agreed") > 1200 && ran.summary()["observer"] == "llc", "{}", ran.stdout);
}

#[test]
fn a_changed_model_is_a_finding() {
    // LLVM 13 gives a floating-point copy on Cyclone no latency.
    let ran = fuzz(256, &["--pass", "sched-predicates", "--cpu", "cyclone", "--llc", "llc-13"]);
    assert_eq!(ran.status, 1, "{ran:?}");
    assert!(ran.ids().iter().any(|id| id.contains("COPY")), "{}", ran.stdout);
}

#[test]
fn the_probe_agrees_on_everything_and_sees_each_predicate_both_ways() {
    let out = env!("CARGO_TARGET_TMPDIR");
    let built =
        Ran::of(Command::new("make").arg("-C").arg(repository().join("passes/probe")).arg(format!("OUT={out}")));
    assert_eq!(built.status, 0, "{}", built.stderr);
    let probe = Path::new(out).join("sched-probe");
    for (triple, count) in [("aarch64", 3000), ("armv7", 1000), ("thumbv7", 1000)] {
        let options = ["--pass", "sched-predicates", "--llc", "llc-22", "--triple", triple, "--probe"];
        let ran = fuzz(count, &[&options[..], &[probe.to_str().unwrap()]].concat());
        assert_eq!((ran.status, ran.count("agreed")), (0, count), "{}", ran.stdout);
        let summary = ran.summary();
        let answers: Vec<&Value> = summary["cpus"].as_object().unwrap().values().map(|cpu| &cpu["answers"]).collect();
        for name in answers.iter().flat_map(|answers| answers.as_object().unwrap().keys()) {
            let seen = answers.iter().filter_map(|answers| answers[name].as_object()).flat_map(|counts| counts.keys());
            let kinds: BTreeSet<_> = seen.filter(|&kind| kind != "other-opcode").collect();
            // It holds of every address with an index.
            assert!(kinds.len() > 1 || name == "isScaledAddr", "{name} on {triple}: {kinds:?}");
        }
    }
}

const SCHEDULED: [(&str, &str); 4] = [
    ("postmisched", "armv7"),
    ("postmisched", "aarch64"),
    ("machine-scheduler", "armv7"),
    ("machine-scheduler", "aarch64"),
];

fn reference(count: u64, (pass, triple): (&str, &str), more: &[&str]) -> Ran {
    fuzz(count, &[&["--runner", "reference", "--no-reduce", "--pass", pass, "--triple", triple], more].concat())
}

#[test]
fn the_reference_scheduler_is_proved() {
    for setting in SCHEDULED {
        let ran = reference(200, setting, &[]);
        assert!(ran.status == 0 && ran.count("proved") >= 190, "{setting:?}: {}", ran.stdout);
    }
}

#[test]
fn a_post_indexed_load_stays_behind_a_store_to_its_base() {
    let body = "%0:gpr64common = COPY $x0
    STRWui $wzr, %0, 0 :: (store (s32))
    early-clobber %1:gpr64common, %2:gpr32 = LDRWpost %0, 64 :: (load (s32))
    %3:gpr32 = MADDWrrr %2, %2, %2";
    let scratch = Scratch::new();
    let file = scratch.write("f.mir", &format!("name: f\nbody: |\n  bb.0:\n    {body}\n"));
    let options = ["--runner=reference", "--pass=machine-scheduler", "--triple=aarch64", "--cpu=cortex-a57"];
    let ran = passproof(["check", &file, "--json"].iter().chain(&options));
    assert_eq!((ran.status, ran.count("unchanged")), (0, 1), "{ran:?}");
}

#[test]
fn each_planted_fault_is_found() {
    let faults = passproof(["list", "--json"]).lines("fault");
    let names: Vec<&str> =
        faults.iter().filter(|it| it["pass"] == "postmisched").flat_map(|it| it["name"].as_str()).collect();
    assert!(names.len() >= 5);
    for name in names {
        let is_found = |count| SCHEDULED.into_iter().any(|it| reference(count, it, &["--fault", name]).status == 1);
        assert!(is_found(32) || is_found(256), "{name}");
    }
}
