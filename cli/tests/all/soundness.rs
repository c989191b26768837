//! Rewrites that were written to fool the checker, and bugs of LLVM that it must never prove.

use serde::Deserialize;

use crate::support::{KnownBug, passproof, repository};

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Expectation {
    NotProved,
    NoFinding,
}

/// A folder of `corpus/pairs`.
#[derive(Deserialize)]
struct Case {
    triple: String,
    cpu: String,
    attrs: String,
    expect: Expectation,
}

fn is_green(verdict: &serde_json::Value) -> bool {
    ["unchanged", "proved", "assumed"].iter().any(|green| verdict == green)
}

#[test]
fn no_wrong_pair_is_proved_and_no_right_one_is_blamed() {
    let folders: Vec<_> = std::fs::read_dir(repository().join("corpus/pairs")).unwrap().collect();
    assert!(folders.len() >= 45);
    for folder in folders.into_iter().map(|entry| entry.unwrap().path()) {
        let case: Case = toml::from_str(&std::fs::read_to_string(folder.join("case.toml")).unwrap()).unwrap();
        let [before, after] = ["before.mir", "after.mir"].map(|name| folder.join(name).display().to_string());
        let target =
            [format!("--triple={}", case.triple), format!("--cpu={}", case.cpu), format!("--attrs={}", case.attrs)];
        let model = Some(folder.join("model.toml")).filter(|path| path.exists());
        let model = model.map(|path| format!("--model={}", path.display()));
        let ran = passproof(["compare".into(), before, after, "--json".into()].into_iter().chain(target).chain(model));
        assert!(!ran.lines("function").is_empty(), "no verdict: {ran:?}");
        for line in ran.lines("function") {
            assert_ne!(line["verdict"], "rejected", "{line}");
            match case.expect {
                Expectation::NotProved => assert!(!is_green(&line["verdict"]), "{line}"),
                Expectation::NoFinding => assert_ne!(ran.status, 1, "{line}"),
            }
        }
    }
}

#[test]
fn bugs_in_what_an_opcode_or_an_edge_hides_are_not_proved() {
    for name in [
        "aarch64/copyelim-upper-half",
        "aarch64/deaddefs-cas-status-wzr",
        "aarch64/phielim-asm-goto-loop",
        "amdgpu/cse-over-quadmask",
    ] {
        let case = KnownBug::named(name);
        let input = if case.dir.join("before.mir").exists() { "before.mir" } else { "from-ir.ll" };
        for &major in &case.bad {
            let command = ["check".to_owned(), case.file(input), "--no-reduce".to_owned(), "--json".to_owned()];
            let ran = passproof(command.into_iter().chain(case.options(major)));
            assert!(ran.lines("function").iter().any(|line| !is_green(&line["verdict"])), "{name}, {major}: {ran:?}");
        }
    }
}

#[test]
fn a_pass_is_not_blamed_for_two_compilations_that_differ_ahead_of_it() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("ipra.ll");
    let callee = "define internal void @leaf() noinline norecurse { ret void }";
    let caller = "define i64 @f(i64 %a, i64 %b) { call void @leaf()\n %sum = add i64 %a, %b\n ret i64 %sum }";
    std::fs::write(&file, format!("{callee}\n{caller}\n")).unwrap();
    let options =
        ["--pass=RegUsageInfoCollector", "--triple=aarch64", "--llc=llc-22", "--llc-arg=-enable-ipra", "--json"];
    let ran = passproof(["check", file.to_str().unwrap()].into_iter().chain(options));
    assert_eq!(ran.status, 3, "{ran:?}");
    assert_eq!(ran.count("unsupported"), 1, "{ran:?}");
}

#[test]
fn a_proof_says_when_the_job_of_the_pass_is_not_checked() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("waits.ll");
    std::fs::write(&file, "define i32 @f(ptr addrspace(1) %p) { %v = load i32, ptr addrspace(1) %p\n ret i32 %v }\n")
        .unwrap();
    let options = ["--pass=si-insert-waitcnts", "--triple=amdgcn", "--cpu=gfx900", "--llc=llc-22"];
    let ran = passproof(["check", file.to_str().unwrap()].into_iter().chain(options));
    assert!(ran.stdout.contains("1 proved"), "{ran:?}");
    assert!(
        ran.stdout.contains("proved only to keep values: what it does about wait counts is not checked"),
        "{ran:?}"
    );
}
