//! Rule proofs, bounded proofs, certificates and the gate.

use std::process::Command;

use passproof_engine::{RuleProof, RuleProver, RuleVerdict};
use passproof_mir::Function;
use passproof_passes::{Pass, Suite};
use passproof_semantics::{Target, number_of};
use passproof_smt::{Answers, DEFAULT_LIMIT, Mode, scope};

use crate::support::{KnownBug, MAIN_PASSES, Ran, Scratch, assert_refused, corpus, passproof, repository};

fn prove(arguments: &[&str]) -> Ran {
    passproof(["prove", "--json"].iter().chain(arguments))
}

/// Asserts that cvc5 gives every `step`th guard and obligation of the folder its status, and returns the statuses.
fn repeat_with_cvc5(folder: &str, step: usize) -> Vec<String> {
    let mut paths: Vec<_> = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "smt2"));
    paths.sort();
    let repeat = |path: &std::path::PathBuf| {
        let answer = String::from_utf8(Command::new("cvc5").arg(path).output().unwrap().stdout).unwrap();
        let status = format!("(set-info :status {})", answer.trim());
        assert!(std::fs::read_to_string(path).unwrap().contains(&status), "{}: {answer}", path.display());
        answer.trim().to_owned()
    };
    let (guards, others): (Vec<_>, Vec<_>) = paths.iter().partition(|path| path.to_string_lossy().contains(".guard."));
    [guards, others].into_iter().flat_map(|kind| kind.into_iter().step_by(step)).map(repeat).collect()
}

/// `make prove` takes every subtarget and every certificate.
#[test]
fn the_rules_are_proved_on_one_subtarget_and_cvc5_agrees() {
    let scratch = Scratch::new();
    for suite in Suite::all() {
        let cpu = Pass::named(suite.pass).unwrap().home.map_or("cortex-a57", |(_, cpu)| cpu);
        let ran = prove(&["--pass", suite.pass, "--cpu", cpu, "--out", &scratch.path("out")]);
        let unproved = ran.lines("rule").into_iter().filter(|rule| rule["verdict"] != "proved");
        // One is Thumb's, and the other needs strict alignment.
        let is_of_another_subtarget = |rule: &str| ["direct-return", "zero-pair"].contains(&rule);
        let mut unproved = unproved.map(|rule| (rule["rule"].as_str().unwrap().to_owned(), rule["verdict"].clone()));
        assert!(unproved.all(|(rule, verdict)| verdict == "vacuous" && is_of_another_subtarget(&rule)), "{ran:?}");
        assert_eq!(ran.status, 0, "{ran:?}");
    }
    assert_eq!(prove(&["--pass=arm-ldst-opt", "--cpu=cortex-m0"]).status, 0);
    let statuses = repeat_with_cvc5(&scratch.path("out"), 23);
    assert!(["sat", "unsat"].iter().all(|status| statuses.iter().any(|own| own == status)), "{statuses:?}");
}

#[test]
fn a_refuted_claim_of_llvms_is_known_only_by_the_list() {
    for (more, status, standing) in [(&[][..], 1, "new"), (&["--known", &corpus("known.toml")], 0, "known")] {
        let ran = prove(&[&["--pass", "sched-predicates"], more].concat());
        let findings = ran.summary()["findings"].as_array().unwrap().clone();
        assert!(ran.status == status && !findings.is_empty(), "{ran:?}");
        assert!(findings.iter().all(|it| it["status"] == standing), "{ran:?}");
    }
}

#[test]
fn every_planted_fault_refutes_a_rule() {
    let is_refuted = |proofs: &[RuleProof]| proofs.iter().any(|proof| proof.verdict == RuleVerdict::Refuted);
    let mut missed = Vec::new();
    for suite in Suite::all() {
        for &fault in suite.reference.faults {
            // The other test has proved the sketches on which the fault changes nothing.
            let wants = |proofs: &[RuleProof], sketch: &Function, target: &Target| {
                let differs = || {
                    let mut answers = Answers::with_limit(DEFAULT_LIMIT);
                    let [sound, faulty] = [None, Some(fault)].map(|fault| {
                        let cases = suite.cases(sketch, target, fault, &mut answers).unwrap().into_iter();
                        cases
                            .map(|mut case| {
                                let operands = case.after.instructions().flat_map(|each| &each.operands);
                                let numbers = operands.filter_map(number_of).chain([case.is_encodable]);
                                let numbers: Vec<_> = numbers.map(|number| case.results.apply(number)).collect();
                                (case.guard, numbers, case.after)
                            })
                            .collect::<Vec<_>>()
                    });
                    sound != faulty
                };
                !is_refuted(proofs) && scope(Mode::Raw, differs)
            };
            let is_found = suite.subtargets().chunks(1).any(|subtargets| {
                let prover = RuleProver { suite, subtargets, fault: Some(fault), certifies: false };
                suite.families.iter().any(|family| is_refuted(&prover.prove(family, wants)))
            });
            missed.extend((!is_found).then(|| format!("{} {}", suite.pass, fault.name)));
        }
    }
    assert_eq!(missed, [""; 0]);
}

#[test]
fn a_limit_that_is_off_by_one_shows_with_its_operands() {
    let ran = prove(&["--pass", "si-load-store-opt", "--cpu", "gfx900", "--fault", "ds-offset-wraps"]);
    assert_eq!(ran.status, 1, "{ran:?}");
    let rules = ran.lines("rule");
    let rule = rules.iter().find(|rule| rule["rule"] == "ds-read2").unwrap();
    assert_eq!(rule["counterexample"]["outcome"]["verdict"], "miscompile");
    assert!(rule["counterexample"]["before"].as_str().unwrap().contains(", 1024, 0"), "{rule}");
}

#[test]
fn each_alphabet_is_valid_and_has_100_000_functions_at_bound_3() {
    for pass in MAIN_PASSES {
        let ran = prove(&["--pass", pass, "--bound", "3", "--shard", "50/100", "--llc", "llc-22", "--no-reduce"]);
        assert!(ran.lines("alphabet")[0]["functions"].as_u64() > Some(100_000), "{ran:?}");
        assert!(ran.count("proved") > 0, "{ran:?}");
        assert_eq!(["tested", "unsupported", "rejected"].map(|verdict| ran.count(verdict)), [0; 3], "{ran:?}");
    }
}

#[test]
fn a_bounded_proof_holds_of_a_sound_pass_and_of_no_other() {
    let bounded = |rest: &[&str]| prove(&[&["--pass", "hexagon-copy-combine", "--bound", "2"], rest].concat());
    let verdict = |ran: &Ran| (ran.status, ran.lines("bound")[0]["verdict"].as_str().unwrap().to_owned());
    let whole = bounded(&["--runner", "reference"]);
    assert_eq!(verdict(&whole), (0, "proved".into()));
    let shards = ["1/2", "2/2"].map(|shard| bounded(&["--runner", "reference", "--shard", shard]));
    assert_eq!(shards[0].count("proved") + shards[1].count("proved"), whole.count("proved"));
    assert_eq!(whole.summary()["functions"], whole.lines("alphabet")[0]["functions"]);
    assert_eq!(verdict(&bounded(&["--runner", "reference", "--fault", "swapped-halves"])), (1, "refuted".into()));
    assert_eq!(verdict(&bounded(&["--llc", "llc-22"])), (1, "refuted".into()));
    let known = repository().join("corpus/known.toml");
    assert_eq!(
        verdict(&bounded(&["--llc", "llc-22", "--known", known.to_str().unwrap()])),
        (0, "proved-but-known".into())
    );
}

#[test]
fn an_undecided_function_fails_a_bounded_proof() {
    let scratch = Scratch::new();
    let llc = scratch.llc("printf '%s\\n' \"$input\" | llc-22 \"$@\" | sed s/A2_combinew/A2_unheard_of/; exit");
    let ran = prove(&[
        "--pass",
        "hexagon-copy-combine",
        "--bound",
        "2",
        "--llc",
        &llc,
        "--known",
        repository().join("corpus/known.toml").to_str().unwrap(),
    ]);
    assert_eq!((ran.status, &ran.lines("bound")[0]["verdict"]), (3, &"undecided".into()), "{ran:?}");
}

#[test]
fn a_function_gets_a_certificate_on_request() {
    let (scratch, bug) = (Scratch::new(), KnownBug::named("aarch64/ldst-preindex-stores-base"));
    let certify = |file: String, major: u32, out: &str| {
        let words = ["check", &file, "--certify", "all", "--out", &scratch.path(out), "--no-reduce"].map(str::to_owned);
        let ran = passproof(words.into_iter().chain(bug.options(major)));
        (repeat_with_cvc5(&scratch.path(out), 1), ran.stderr)
    };
    assert_eq!(certify(bug.file("before.mir"), 13, "wrong").0, ["sat"]);
    let (statuses, notes) =
        certify(repository().join("examples/gate/vectors.ll").to_str().unwrap().into(), 22, "right");
    assert!(!statuses.is_empty() && statuses.iter().all(|status| status == "unsat"), "{notes}");
    assert!(notes.contains("no certificate of sum_pairs: it has a loop"), "{notes}");
}

const BOUNDED: &str = "[[pass]]\nname = 'hexagon-copy-combine'\nbound = 2\n";

/// The status and the report.
fn gate(policy: &str) -> (i32, String) {
    let scratch = Scratch::new();
    let path = scratch.write("policy.toml", policy);
    let ran = passproof(["gate", &path, "--llc", "llc-22", "--out", &scratch.path("out")]);
    (ran.status, scratch.read("out/report.md"))
}

#[test]
fn the_gate_passes_only_with_each_finding_known_or_waived() {
    let (status, report) = gate(BOUNDED);
    assert!(status == 1 && report.contains("fails the gate") && report.contains("libLLVM"), "{report}");
    let known = format!("\u{feff}known = {:?}\r\n{BOUNDED}", repository().join("corpus/known.toml"));
    assert_eq!(gate(&known).0, 0);
    let ids = prove(&["--pass", "hexagon-copy-combine", "--bound", "2", "--llc", "llc-22"]).ids();
    let waivers: String =
        ids.iter().map(|id| format!("[[waiver]]\nfinding = '{id}'\nreason = 'not <b>shipped'\n")).collect();
    let (status, report) = gate(&format!("{BOUNDED}{waivers}"));
    assert!(status == 0 && report.contains("| waived |") && !report.contains("<b>"), "{report}");
}

#[test]
fn the_gate_holds_programs_to_their_floor() {
    let scratch = Scratch::new();
    let text = std::fs::read_to_string(repository().join("examples/gate/vectors.ll")).unwrap();
    let programs = format!("[[programs]]\npaths = [{:?}]\ntriple = 'aarch64'\n", scratch.write("a.ll", &text));
    assert_eq!(gate(&format!("{programs}passes = ['aarch64-ldst-opt']")).0, 0);
    let unfollowed = format!("{}passes = ['isel']\n", programs.replace("'aarch64'", "'hexagon'"));
    let (status, report) = gate(&unfollowed);
    assert!(status == 1 && report.contains("proved on 0 of 3 functions"), "{report}");
    assert_eq!(gate(&format!("{unfollowed}floor = 0")).0, 0);
    let waivers = ["add_pair", "sum_pairs", "report_twice"]
        .map(|name| format!("[[waiver]]\nfunction = '{name}'\nreason = 'read'\n"));
    assert_eq!(gate(&format!("{unfollowed}{}", waivers[..2].concat())).0, 1);
    assert_eq!(gate(&format!("{unfollowed}{}", waivers.concat())).0, 0);
}

#[test]
fn what_cannot_be_proved_is_refused() {
    assert_refused(&["prove", "--llc", "llc-22"], "give --pass and --bound");
    assert_refused(&["prove", "--pass", "machine-cp"], "no rules to prove");
    assert_refused(&["prove", "--pass", "machine-cp", "--bound", "2"], "no alphabet");
    assert_refused(&["prove", "--pass", "packets", "--bound", "40"], "too many");
    let scratch = Scratch::new();
    for (policy, cause) in [
        ("", "asks nothing"),
        ("format = 99", "its format is 99"),
        ("[[pass]]\nname = 'packets'\nbond = 3", "line 3: unknown field `bond`"),
        ("[[waiver]]\nfinding = 'x'\nreason = ''", "needs a reason"),
        ("[[programs]]\npaths = ['gone.ll']\npasses = ['packets']", "gone.ll"),
    ] {
        assert_refused(&["gate", &scratch.write("policy.toml", policy)], cause);
    }
}
