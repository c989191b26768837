//! What the release wrote, in `corpus/format-1`, opens whole.

use serde_json::Value;

use crate::support::{Ran, Scratch, corpus, passproof};

fn triage(night: &str, known: &str, more: &[&str]) -> Ran {
    passproof(["triage", "--no-search", night, "--known", known, "--llc=llc-22", "--json"].iter().chain(more))
}

/// The id, verdict, cause and count of each finding.
fn findings(summary: &Value) -> Vec<String> {
    let keys = |finding: &Value| ["id", "verdict", "cause", "count"].map(|key| finding[key].to_string()).join(" ");
    let mut findings: Vec<String> = summary["findings"].as_array().unwrap().iter().map(keys).collect();
    findings.sort();
    findings
}

#[test]
fn a_night_has_the_findings_and_counts_that_the_release_saw() {
    let released: Value =
        serde_json::from_str(&std::fs::read_to_string(corpus("format-1/triage.json")).unwrap()).unwrap();
    let ran = triage(&corpus("format-1/night"), &corpus("format-1/known.toml"), &[]);
    assert_eq!(ran.status, 0, "{ran:?}");
    assert_eq!(findings(&ran.summary()), findings(&released));
    assert_eq!(ran.summary()["verdicts"], released["verdicts"]);
}

#[test]
fn each_finding_replays_and_its_id_is_still_known() {
    let folders = std::fs::read_dir(corpus("format-1/night")).unwrap().map(|entry| entry.unwrap().path());
    let folders: Vec<_> = folders.filter(|folder| folder.join("finding.json").exists()).collect();
    assert!(folders.len() >= 6);
    for folder in folders {
        let id = folder.file_name().unwrap().to_str().unwrap();
        let (file, pass) = (folder.join("before.mir"), id.rsplit_once('-').unwrap().0);
        let check = ["check", file.to_str().unwrap(), "--pass", pass, "--llc=llc-22"];
        let known = passproof(check.iter().chain(&["--known", &corpus("format-1/known.toml")]));
        assert_eq!((known.status, passproof(check.iter().chain(&["--bisect", id])).status), (0, 1), "{id}: {known:?}");
    }
}

#[test]
fn a_list_is_brought_up_to_date_with_its_ids_comments_and_links() {
    let scratch = Scratch::new();
    let (night, known) = (corpus("format-1/night"), scratch.copy("corpus/format-1/known.toml", "known.toml"));
    let old = scratch.read("known.toml");
    assert_eq!(triage(&night, &known, &["--write-known"]).status, 0);
    let new = scratch.read("known.toml");
    assert!(old.lines().all(|line| new.contains(line) || line == "format = 1"), "{new}");
    assert!(new.contains("format = 2") && new.matches("trigger.needs").count() >= 6, "{new}");
    assert_eq!(triage(&night, &known, &["--write-known"]).status, 0);
    assert_eq!(scratch.read("known.toml"), new);
}

#[test]
fn a_policy_passes_with_its_list_and_its_waivers() {
    let scratch = Scratch::new();
    let ran = passproof(["gate", &corpus("format-1/policy.toml"), "--llc=llc-22", "--out", &scratch.path("out")]);
    assert!(ran.status == 0 && scratch.read("out/report.md").contains("| waived |"), "{ran:?}");
}
