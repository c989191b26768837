//! `fuzz --from ir`, and the findings that are kept.

use std::fs::{read_dir, read_to_string};
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::{MAIN_PASSES, Ran, Scratch, assert_refused, fuzz, passproof, repository};

#[test]
fn llc_compiles_the_ir_and_each_main_pass_changes_it() {
    for pass in MAIN_PASSES {
        let ran = fuzz(24, &["--from=ir", "--pass", pass, "--llc=llc-22", "--no-reduce"]);
        let summary = ran.summary();
        assert_eq!((&summary["functions"], ran.count("rejected")), (&24.into(), 0), "{summary}");
        assert!(ran.count("proved") >= 6, "{summary}");
    }
}

#[test]
fn gen_prints_one_valid_module_for_several_cpus() {
    for pass in MAIN_PASSES {
        let ran = passproof(["gen", "--from=ir", "--pass", pass, "--count=300", "--seed=1"]);
        assert_eq!(ran.stdout.matches("\ndefine ").count(), 300, "{}", ran.stderr);
        let scratch = Scratch::new();
        let verified = Ran::of(Command::new("llvm-as-22").arg(scratch.write("all.ll", &ran.stdout)));
        assert_eq!(verified.status, 0, "{pass}: {}", verified.stderr);
    }
}

#[test]
fn a_finding_has_reduced_ir_that_gives_its_id() {
    let scratch = Scratch::new();
    let out = scratch.path("out");
    let ran = fuzz(40, &["--from=ir", "--pass=si-load-store-opt", "--cpu=gfx900", "--llc=llc-22", "--out", &out]);
    let finding = &ran.summary()["findings"][0];
    assert_eq!(finding["reached_from"], "ir", "{ran:?}");
    let id = finding["id"].as_str().unwrap();
    let ir = format!("{out}/{id}/from-ir.ll");
    let text = read_to_string(&ir).unwrap();
    assert!(text.lines().filter(|line| line.starts_with("  ")).count() <= 12, "{text}");
    assert!(scratch.read(&format!("out/{id}/report.md")).contains(text[text.find("define ").unwrap()..].trim()));
    assert_eq!(passproof(["check", &ir, "--pass=si-load-store-opt", "--llc=llc-22", "--json"]).ids(), [id]);

    let report = scratch.path("report");
    let triaged = passproof(["triage", &format!("{out}/{id}"), "--llc=llc-22", "--out", &report, "--json"]);
    assert_eq!(triaged.summary()["findings"][0]["reached_from"], "ir");
    assert_eq!(scratch.read(&format!("report/{id}/from-ir.ll")), text);
    assert!(scratch.read("report/index.html").contains("reached from IR"));
}

#[test]
fn a_saved_finding_learns_that_ir_reaches_it() {
    let (kept, scratch) = (repository().join("corpus/findings/amdgpu/lso-tbuffer-cache-bits"), Scratch::new());
    for (file, reach) in [("before.mir", "mir"), ("from-ir.ll", "ir"), ("before.mir", "ir")] {
        let options = ["--pass=si-load-store-opt", "--llc=llc-22", "--json", "--out", &scratch.path("out")];
        let id = passproof(["check", kept.join(file).to_str().unwrap()].iter().chain(&options)).ids().remove(0);
        let record: Value = serde_json::from_str(&scratch.read(&format!("out/{id}/finding.json"))).unwrap();
        assert_eq!(record["reached_from"], reach, "after {file}");
    }
}

#[test]
fn what_cannot_start_from_ir_is_refused() {
    let command = |more| ["fuzz", "--from=ir", "--pass=arm-ldst-opt", more];
    assert_refused(&command("--runner=reference"), "needs --runner llc");
    assert_refused(&command("--llc=llc-14"), "needs LLVM 15");
    assert_refused(&["fuzz", "--from=ir", "--pass=sched-predicates"], "needs --from mir");
}

fn assert_replays(folder: &Path) {
    let record: Value = serde_json::from_str(&read_to_string(folder.join("finding.json")).unwrap()).unwrap();
    if record["pass"] == "all" {
        let ran = passproof(["triage", folder.to_str().unwrap(), "--llc=llc-22", "--json"]);
        return assert_eq!(
            ran.summary()["findings"][0]["bad"],
            serde_json::json!([22]),
            "{}: {ran:?}",
            folder.display()
        );
    }
    let options = ["pass", "triple", "cpu", "attrs"].map(|key| format!("--{key}={}", record[key].as_str().unwrap()));
    let ir = folder.join("from-ir.ll");
    assert!(ir.exists() || record["reached_from"] != "ir", "{}", folder.display());
    // A selector starts from IR.
    let mir = (record["pass"] != "isel").then(|| folder.join("before.mir"));
    for file in mir.into_iter().chain(ir.exists().then_some(ir)) {
        let command = ["check", file.to_str().unwrap(), "--llc=llc-22", "--no-reduce", "--json"].map(str::to_owned);
        let ran = passproof(command.iter().chain(&options));
        assert!(ran.count(record["verdict"].as_str().unwrap()) > 0, "{}: {ran:?}", file.display());
    }
}

#[test]
fn every_kept_finding_replays_from_its_mir_and_its_ir() {
    let under = |folder: &Path| read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let folders: Vec<_> = under(&repository().join("corpus/findings")).flat_map(|target| under(&target)).collect();
    assert!(folders.len() >= 10);
    folders.iter().for_each(|folder| assert_replays(folder));
}
