//! What a maintainer gets: the way from IR, a program that fails, a title, and tests in LLVM's form.

use std::process::Command;

use serde_json::Value;

use crate::support::{KnownBug, Ran, Scratch, fuzz, passes, passproof, repository, worker};

fn record(scratch: &Scratch, folder: &str) -> Value {
    serde_json::from_str(&scratch.read(&format!("{folder}/finding.json"))).unwrap()
}

/// Triages a copy of a finding of the corpus, with this IR, and gives its new folder.
fn triaged_with(scratch: &Scratch, name: &str, ir: Option<&str>, more: &[&str]) -> String {
    let folder = scratch.copy(&format!("corpus/findings/{name}"), "finding");
    match ir {
        Some(ir) => drop(scratch.write("finding/from-ir.ll", ir)),
        None => drop(std::fs::remove_file(scratch.path("finding/from-ir.ll"))),
    }
    let mut stored = record(scratch, "finding");
    stored["reached_from"] = "mir".into();
    stored.as_object_mut().unwrap().retain(|key, _| key != "execution" && key != "searched");
    scratch.write("finding/finding.json", &stored.to_string());
    let ran =
        passproof(["triage", &folder, "--llc=llc-22", "--json", "--out", &scratch.path("out")].iter().chain(more));
    format!("out/{}", ran.ids()[0])
}

#[test]
fn each_kept_program_prints_what_its_script_says() {
    let under = |folder: &std::path::Path| std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let folders = under(&repository().join("corpus/findings")).flat_map(|target| under(&target));
    let mut count = 0;
    for folder in folders.filter(|folder| folder.join("run.sh").exists()) {
        let scratch = Scratch::new();
        let copy = scratch.copy(folder.to_str().unwrap(), "finding");
        let mut shell = Command::new("sh");
        let ran = Ran::of(shell.arg("run.sh").current_dir(copy).env("LLC", "llc-22").env("LLD", "ld.lld-22"));
        let execution = &record(&scratch, "finding")["execution"];
        let expected: Vec<&str> = ["right", "wrong"].iter().filter_map(|key| execution[key].as_str()).collect();
        assert_eq!(Vec::from_iter(ran.stdout.lines().map(str::trim)), expected, "{}: {ran:?}", folder.display());
        assert_ne!(execution["right"], execution["wrong"]);
        count += 1;
    }
    assert!(count >= 4);
}

#[test]
fn a_campaign_writes_a_program_and_a_report_to_file() {
    let scratch = Scratch::new();
    let selector = ["--pass=isel", "--triple=riscv64", "--cpu=generic-rv64", "--llc-arg=-global-isel"];
    let options = ["--llc-arg=-global-isel-abort=0", "--llc=llc-22", "--time=10m", "--out", &scratch.path("out")];
    let ran = passproof([&["fuzz", "--json", "--seed=2", "--count=400"][..], &selector, &options].concat());
    let mut folders = ran.ids().into_iter().map(|id| format!("out/{id}"));
    let folder = folders.find(|it| record(&scratch, it)["execution"]["result"] == "confirmed").expect("one is run");
    let report = scratch.read(&format!("{folder}/report.md"));
    assert!(report.starts_with(r"# \[RISCV\] GlobalISel selects wrong code for G\_B"), "{report}");
    assert!(report.contains("-mtriple=riscv64 -") && !report.contains("-mcpu="), "{report}");
    assert!(report.contains("./wrong  # prints"), "{report}");
    let test = scratch.path(&format!("{folder}/test.ll"));
    assert!(passes(&test, 22) && scratch.read(&format!("{folder}/test.ll")).contains("; CHECK-NEXT:"));
}

#[test]
fn a_difference_that_is_poison_or_the_callers_own_confirms_nothing() {
    let flagged =
        "define i64 @f(i64 %a) {\n  %r = call i64 @llvm.bswap.i64(i64 %a)\n  %s = shl i64 %r, 64\n  ret i64 %s\n}\n";
    let right = "define i64 @f(i64 %a) {\n  %r = add nsw i64 %a, 1\n  ret i64 %r\n}\n";
    // GlobalISel looks for the third in other places than a caller puts it.
    let wide = "define i128 @f(i64 %p, i128 %a, i128 %b, i128 %c) {\n  ret i128 %c\n}\n";
    let cases = [("riscv/gisel-bswap-mask", flagged), ("riscv/gisel-bswap-mask", right), ("x86/peephole-parity", wide)];
    for (name, ir) in cases {
        let scratch = Scratch::new();
        let folder = triaged_with(&scratch, name, Some(ir), &["--run"]);
        let execution = &record(&scratch, &folder)["execution"];
        assert!(execution["reason"].as_str().is_some_and(|it| it.starts_with("it was right on")), "{ir}: {execution}");
    }
}

#[test]
fn stored_ir_is_run_only_on_request() {
    let scratch = Scratch::new();
    let ir = std::fs::read_to_string(repository().join("corpus/findings/riscv/gisel-bswap-mask/from-ir.ll")).unwrap();
    let folder = triaged_with(&scratch, "riscv/gisel-bswap-mask", Some(&ir), &[]);
    assert!(record(&scratch, &folder)["execution"].is_null());
}

#[test]
fn triage_says_what_its_search_for_ir_came_to() {
    let cases = [
        ("hexagon/widen-loads-volatile", "--search=10m", "<td>reached from IR</td>"),
        ("aarch64/ldst-forward-to-zero-register", "--search=2s", "<td>not found in "),
        ("aarch64/ldst-forward-to-zero-register", "--no-search", "<td>not tried</td>"),
    ];
    for (name, option, cell) in cases {
        let scratch = Scratch::new();
        let folder = triaged_with(&scratch, name, None, &[option]);
        assert!(scratch.read("out/index.html").contains(cell), "{name} {option}");
        let has_ir = std::path::Path::new(&scratch.path(&format!("{folder}/from-ir.ll"))).exists();
        assert_eq!(has_ir, cell.contains("reached"));
    }
}

#[test]
fn a_report_has_the_plainest_target_and_marks_the_line_at_fault() {
    let (bug, scratch) = (KnownBug::named("x86/test-after-popcnt-parity"), Scratch::new());
    let command = ["check".to_owned(), bug.file("before.mir"), "--json".into(), "--out".into(), scratch.path("out")];
    let id = passproof(command.into_iter().chain(bug.options(22))).ids().remove(0);
    let [report, test] = ["report.md", "test.mir"].map(|name| scratch.read(&format!("out/{id}/{name}")));
    assert!(report.starts_with(r"# \[X86\] peephole-opt deletes TEST"), "{report}");
    assert!(report.contains("llc -mtriple=x86_64 -") && report.contains("<-- goes wrong here"), "{report}");
    assert!(test.contains("; CHECK-LABEL: name: ") && test.contains("[[COPY:%[0-9]+]]"), "{test}");
    assert!(test.contains("; FIXME: This ") && test.lines().all(|line| line.len() < 200), "{test}");
}

#[test]
fn a_campaign_on_the_whole_pipeline_names_the_pass_at_fault() {
    let options = ["--pass=all", "--triple=riscv64", "--cpu=sifive-u74", "--no-reduce", "--runner=worker", worker()];
    let ran = fuzz(24, &options);
    let findings = ran.summary()["findings"].as_array().unwrap().clone();
    assert!(ran.summary()["chains"]["proved"].as_u64() > Some(0), "{ran:?}");
    assert!(
        !findings.is_empty() && findings.iter().all(|it| it["pass"] != "all" && it["reached_from"] == "ir"),
        "{ran:?}"
    );
}

#[test]
fn list_fits_a_screen() {
    let lines = |arguments: &[&str]| passproof(arguments).stdout.lines().count();
    assert!(lines(&["list"]) <= 24 && lines(&["list", "--passes"]) > 40 && lines(&["list", "--faults"]) > 40);
}
