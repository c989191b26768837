//! `fuzz` and `gen`: what they cover, and what they leave behind however they end.

use std::collections::HashSet;
use std::process::{Command, Stdio};
use std::time::Duration;

use passproof_generate::Choices;
use passproof_mir::{Function, Module};
use passproof_passes::llc::{Llc, Options, Outcome};
use passproof_semantics::Target;
use passproof_verify::is_unchanged;

use crate::support::{Ran, Scratch, command, corpus, fuzz, passproof};

const PASS: &str = "--pass=aarch64-ldst-opt";
/// A campaign that has findings at once, and needs no llc.
const FAULTY: [&str; 3] = [PASS, "--runner=reference", "--fault=program-order-pair"];

fn generated(more: &[&str]) -> Vec<Function> {
    let ran = passproof(["gen", PASS, "--seed=1", "--count=150"].iter().chain(more));
    Module::parse(&ran.stdout, "gen").unwrap().functions
}

#[test]
fn shards_cover_the_functions_of_one_run() {
    let mut shards: Vec<Function> = (1..=4).flat_map(|number| generated(&[&format!("--shard={number}/4")])).collect();
    shards.sort_by_key(|function| function.name[1..].parse::<u64>().unwrap());
    assert_eq!(shards.len(), 150);
    assert!(shards == generated(&[]));
}

#[test]
fn checking_the_generated_file_is_the_campaign() {
    let scratch = Scratch::new();
    let file = scratch.write("all.mir", &passproof(["gen", PASS, "--seed=1", "--count=150"]).stdout);
    let checked = passproof(["check", &file, PASS, "--json", "--no-reduce"]);
    for jobs in ["--jobs=1", "--jobs=3"] {
        assert_eq!(fuzz(150, &[PASS, jobs, "--no-reduce"]).summary()["verdicts"], checked.summary()["verdicts"]);
    }
}

#[test]
fn every_finding_replays_and_is_known_on_the_second_night() {
    let scratch = Scratch::new();
    let [out, report, known] = ["out", "report", "known.toml"].map(|name| scratch.path(name));
    let first = fuzz(16, &[&FAULTY[..], &["--out", &out]].concat());
    assert_eq!(first.status, 1, "{first:?}");
    for id in first.ids() {
        let [before, after] = ["before", "after"].map(|side| format!("{out}/{id}/{side}.mir"));
        assert_eq!(passproof(["check", &before, "--json"].iter().chain(&FAULTY)).ids(), [id]);
        assert_eq!(passproof(["compare", &before, &after]).status, 1);
    }
    assert_eq!(passproof(["triage", "--no-search", &out, "--out", &report, "--write-known", &known]).status, 1);
    assert_eq!(fuzz(16, &[&FAULTY[..], &["--out", &out, "--known", &known]].concat()).status, 0);
    assert_eq!(passproof(["triage", "--no-search", &out, "--out", &report, "--known", &known]).status, 0);
}

#[test]
fn shards_give_the_ids_of_one_run_and_a_missing_one_fails() {
    let scratch = Scratch::new();
    let shards = ["1", "2", "3"].map(|number| {
        let out = scratch.path(number);
        fuzz(12, &[&FAULTY[..], &["--out", &out, &format!("--shard={number}/3")]].concat());
        out
    });
    let (report, known) = (scratch.path("report"), scratch.path("known.toml"));
    let triage = |shards: &[String], list: &str| {
        passproof(
            ["triage", "--no-search", "--json", "--out", &report, list, &known]
                .into_iter()
                .chain(shards.iter().map(String::as_str)),
        )
    };
    assert_eq!(triage(&shards, "--write-known").ids(), fuzz(12, &FAULTY).ids());
    let incomplete = triage(&shards[..2], "--known");
    assert!(
        incomplete.status == 2 && incomplete.stderr.contains("shard 3/3 of aarch64-ldst-opt is missing"),
        "{incomplete:?}"
    );
}

#[test]
fn crashes_and_hangs_are_told_apart_and_reduced_and_the_rest_is_checked() {
    let scratch = Scratch::new();
    for trigger in 7771..=7774 {
        let filler = "    $x2 = ADDXri $x2, 1, 0\n";
        let body = format!("{filler}    $x1 = MOVZXi {trigger}, 0\n{filler}    RET_ReallyLR implicit $x1\n");
        scratch.write(&format!("corpus/{trigger}.mir"), &format!("name: f\nbody: |\n  bb.0:\n{body}"));
    }
    let llc = scratch.llc(
        r#"case "$* $input" in
        *run-pass=none*) ;;
        *"MOVZXi 7771,"*) echo "llc: a.cpp:1: Assertion \`First' failed." >&2; kill -ABRT $$ ;;
        *"MOVZXi 7772,"*) echo "llc: a.cpp:2: Assertion \`Second' failed." >&2; kill -ABRT $$ ;;
        *"MOVZXi 7773,"*) exec sleep 600 ;;
        *"MOVZXi 7774,"*) kill -KILL $$ ;;
        esac"#,
    );
    let out = scratch.path("out");
    let ran = fuzz(10, &[PASS, "--llc", &llc, "--timeout=5", "--corpus", &scratch.path("corpus"), "--out", &out]);
    assert_eq!((ran.count("crash"), ran.summary()["functions"].as_u64()), (4, Some(14)), "{ran:?}");
    let reduced = ran
        .ids()
        .into_iter()
        .map(|id| scratch.read(&format!("out/{id}/before.mir")))
        .filter(|text| text.contains("MOVZXi 777"));
    assert_eq!(reduced.filter(|text| !text.contains("ADDXri")).count(), 4);
}

#[test]
fn a_signal_ends_a_campaign_with_a_summary_and_no_llc() {
    for signal in ["-INT", "-TERM"] {
        let scratch = Scratch::new();
        let pid_file = scratch.path("pid");
        let llc = scratch.llc(&format!(r#"case $input in *"name: f0"*) echo $$ >{pid_file}.new; mv {pid_file}.new {pid_file}; exec sleep 600 ;; esac"#));
        let arguments = ["fuzz", PASS, "--json", "--jobs=1", "--time=1h", "--llc", &llc, "--out", &scratch.path("out")];
        let mut campaign = command().args(arguments).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        while !std::fs::exists(&pid_file).unwrap() {
            assert_eq!(campaign.try_wait().unwrap(), None);
            std::thread::sleep(Duration::from_millis(20));
        }
        let kill =
            |signal: &str, pid: &str| Ran::of(Command::new("sh").args(["-c", "kill $0 $1", signal, pid])).status == 0;
        assert!(kill(signal, &campaign.id().to_string()));
        let output = campaign.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        let stdout = String::from_utf8(output.stdout).unwrap();
        assert!(stdout.contains(r#""type":"summary""#) && stdout.contains(r#""interrupted":true"#), "{stdout}");
        assert!(!kill("-0", scratch.read("pid").trim()));
    }
}

/// The second time that llc runs the pass, it is for the reduction of a known bug.
#[test]
fn a_night_that_was_interrupted_or_killed_fails_its_triage() {
    for (signal, problem) in [("TERM", "was interrupted"), ("KILL", "did not finish")] {
        let scratch = Scratch::new();
        let [out, known] = [scratch.path("out"), corpus("known.toml")];
        scratch.write("corpus/a.mir", &std::fs::read_to_string(corpus("false-greens/two.mir")).unwrap());
        let seen = scratch.path("seen");
        let llc = scratch.llc(&format!(
            r#"case "$* $input" in *run-pass=aarch64*LDURXi*) [ -e {seen} ] && kill -{signal} $PPID && sleep 60; touch {seen};; esac"#
        ));
        let ran = fuzz(
            1,
            &[PASS, "--jobs=1", "--llc", &llc, "--corpus", &scratch.path("corpus"), "--known", &known, "--out", &out],
        );
        assert!(ran.status != 0 && ran.status != 1, "{ran:?}");
        let triage = passproof(["triage", "--no-search", &out, "--known", &known, "--llc=llc-22"]);
        assert!(triage.status == 2 && triage.stderr.contains(problem), "{triage:?}");
        assert_eq!(std::fs::exists(scratch.path("out/unreduced")).unwrap(), signal == "TERM");
    }
}

/// Runs in a process of its own, which the test below starts, because a finding aborts it.
fn feed_the_engine() {
    (0..=u8::MAX).for_each(|byte| passproof::fuzz_input("aarch64-ldst-opt", &[byte, byte.wrapping_mul(37)]));
}

#[test]
fn an_engine_target_aborts_on_a_finding_that_replays() {
    if std::env::var_os("PASSPROOF_FAULT").is_some() {
        return feed_the_engine();
    }
    let scratch = Scratch::new();
    let mut itself = Command::new(std::env::current_exe().unwrap());
    itself
        .args(["an_engine_target_aborts", "--nocapture"])
        .env("PASSPROOF_FAULT", "program-order-pair")
        .env("PASSPROOF_OUT", scratch.path("out"));
    let ran = Ran::of(itself.current_dir(scratch.path("")));
    assert!(
        ran.status == -1 && ran.stdout.contains("miscompile") && ran.stderr.contains("the reference runner"),
        "{ran:?}"
    );
    let replay = ran.stdout.lines().find_map(|line| line.trim().strip_prefix("Replay: passproof ")).unwrap();
    assert_eq!(passproof(replay.split(' ')).status, 1);
}

#[test]
fn raw_artifacts_become_findings() {
    let scratch = Scratch::new();
    for byte in b'a'..=b'h' {
        let name = if byte % 2 == 0 { format!("crash-{byte}") } else { format!("SIGABRT.{byte}.fuzz") };
        scratch.write(&format!("artifacts/aarch64_ldst_opt/{name}"), &char::from(byte).to_string().repeat(2));
    }
    let ran = passproof(["triage", "--no-search", &scratch.path("artifacts"), "--fault=program-order-pair", "--json"]);
    assert!(ran.status == 1 && !ran.ids().is_empty(), "{ran:?}");
}

/// llc edits some operands as it reads them, which must not count as the work of the pass.
#[test]
fn no_generated_function_changes_without_a_pass() {
    let llc = Llc::open("llc-22".as_ref()).unwrap();
    let mut seen = HashSet::new();
    for profile in passproof_generate::profiles() {
        for subtarget in profile.subtargets {
            let [triple, cpu, attrs] = [subtarget.triple, subtarget.cpu, subtarget.attrs].map(|part| Some(part.into()));
            let options = Options { triple, cpu, attrs, ..Options::default() };
            let target = options.target().unwrap();
            // Each start of llc is dear, and only the width of a wave and the instruction set make a difference.
            if !seen.insert((profile.passes, subtarget.triple, subtarget.cpu.len())) {
                continue;
            }
            let accepts = |_: &Target, instructions: &str| llc.accepts(&options, instructions).unwrap();
            let generate = |i| profile.generate(format!("f{i}"), &target, Choices::seeded(1, i), Some(&accepts));
            let module = Module { ir: None, functions: (0..40).map(generate).collect() };
            for (before, outcome) in module.functions.iter().zip(llc.run_pass(&options, "none", &module).unwrap()) {
                assert!(matches!(&outcome, Outcome::Ran(after) if is_unchanged(before, after, &target)), "{before}");
            }
        }
    }
}
