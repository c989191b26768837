//! The worker runner, its coverage, and the corpus.

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use crate::support::{KnownBug, MAIN_PASSES, Ran, Scratch, assert_refused, fuzz, passproof, repository, worker};

fn fuzz_worker(count: u64, pass: &str, more: &[&str]) -> Ran {
    fuzz(count, &[&["--runner=worker", worker(), "--no-reduce", "--pass", pass], more].concat())
}

fn check_worker(file: &str, more: &[&str]) -> Ran {
    passproof([&["check", file, "--json", "--runner=worker", worker()], more].concat())
}

fn minimise(input: &str, pass: &str, out: &str) -> Value {
    let ran = passproof(["minimise", input, "--json", worker(), "--pass", pass, "--out", out]);
    ran.lines("minimised").pop().unwrap_or_else(|| panic!("{ran:?}"))
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

#[test]
fn the_worker_prints_what_llc_prints() {
    for pass in MAIN_PASSES {
        let summary = fuzz_worker(200, pass, &["--baseline-llc=llc-22"]).summary();
        let crashes = number(&summary["worker"]["restarts"]);
        let handed_over = number(&summary["worker"]["handed_over"]["a crash or a hang"]);
        assert_eq!(number(&summary["worker"]["ran"]) + handed_over, 200, "{pass}: {}", summary["worker"]);
        // One bug of hexagon-copy-combine prints an address of llc's own memory.
        let unstable = if pass == "hexagon-copy-combine" { 5 } else { crashes };
        assert!(number(&summary["baseline"]["different"]) <= unstable, "{pass}: {}", summary["baseline"]);
    }
}

#[test]
fn a_counted_campaign_has_the_verdicts_and_findings_of_llc() {
    let (own, llc) =
        (fuzz_worker(400, "aarch64-ldst-opt", &[]), fuzz(400, &["--no-reduce", "--pass=aarch64-ldst-opt"]));
    assert_eq!((&own.summary()["verdicts"], own.ids()), (&llc.summary()["verdicts"], llc.ids()));
    assert_eq!((own.summary()["runner"].as_str(), own.summary().get("corpus")), (Some("worker"), None));
}

#[test]
fn coverage_grows_with_the_campaign_and_leaves_out_the_other_pass_of_the_file() {
    let [few, many] = [1, 300].map(|count| fuzz_worker(count, "arm-ldst-opt", &[]).summary()["coverage"][0].clone());
    let (blocks, reached) = (number(&many["blocks"]), number(&many["reached"]));
    assert!(
        0 < number(&few["reached"]) && number(&few["reached"]) < blocks / 2 && (blocks / 2..blocks).contains(&reached)
    );
    let functions = many["functions"].as_array().unwrap();
    let names: Vec<&str> = functions.iter().map(|each| each["name"].as_str().unwrap()).collect();
    assert!(names.contains(&"ARMLoadStoreOpt::runOnMachineFunction") && !names.concat().contains("PreAlloc"));
    let missed: usize = functions.iter().map(|each| each["missed"].as_array().unwrap().len()).sum();
    assert_eq!(missed as u64, blocks - reached);
}

#[test]
fn a_finding_counts_only_if_llc_confirms_it() {
    let (scratch, file) = (Scratch::new(), KnownBug::named("amdgpu/lso-exec-lo").file("before.mir"));
    let options = ["--pass=si-load-store-opt", "--triple=amdgcn", "--cpu=gfx1030"];
    let out = scratch.path("out");
    let confirmed = check_worker(&file, &[&options[..], &["--out", &out]].concat());
    assert_eq!((confirmed.status, confirmed.count("miscompile")), (1, 1), "{confirmed:?}");
    assert!(scratch.read(&format!("out/{}/finding.json", confirmed.ids()[0])).contains(r#""runner": "llc""#));

    let idle = scratch.llc(r#"set -- $(echo "$@" | sed s/=si-load-store-opt/=none/)"#);
    let denied = check_worker(&file, &[&options[..], &["--llc", &idle]].concat());
    assert_eq!((denied.status, denied.count("tested"), denied.ids().len()), (3, 1, 0), "{denied:?}");
}

fn pair_of_loads(name: &str, keys: &str, base: &str) -> String {
    format!(
        "---\nname: {name}\ntracksRegLiveness: true\n{keys}body: |\n  bb.0:\n    liveins: $x0\n    \
         $x1 = LDRXui {base}, 0 :: (load (s64))\n    $x2 = LDRXui {base}, 1 :: (load (s64))\n    \
         RET_ReallyLR implicit $x1, implicit $x2\n...\n"
    )
}

#[test]
fn what_the_worker_cannot_take_goes_to_llc_and_is_counted() {
    let scratch = Scratch::new();
    let functions = [("a", "", "$x0"), ("b", "hasWinCFI: true\n", "$x0"), ("c", "", "$x9"), ("d", "", "$x0")];
    let file = scratch.write("f.mir", &functions.map(|(name, keys, base)| pair_of_loads(name, keys, base)).concat());
    let ran = check_worker(&file, &["--pass=aarch64-ldst-opt"]);
    let verdicts: Vec<Value> = ran.lines("function").iter().map(|line| line["verdict"].clone()).collect();
    assert_eq!(verdicts, ["proved", "proved", "rejected", "proved"]);
    let usage = &ran.summary()["worker"];
    assert_eq!((number(&usage["ran"]), usage["handed_over"].as_object().unwrap().len()), (2, 2), "{usage}");

    let ran = check_worker(&file, &["--pass=aarch64-ldst-opt", "--llc-arg=-O1"]);
    assert_eq!((ran.count("proved"), number(&ran.summary()["worker"]["ran"])), (3, 0));
}

#[test]
fn the_worker_starts_again_after_it_dies() {
    let scratch = Scratch::new();
    // The first process loses the end of its answers, as it would to a crash or to its alarm.
    let (real, marker) = (worker().trim_start_matches("--worker="), scratch.path("died"));
    let script = format!(
        "#!/bin/sh\n[ $1 = aarch64-ldst-opt ] && mkdir {marker} || exec {real} \"$@\"\n\
         read=$(printf 'blocks 0\\n' >&0; head -c 1); printf 'ready 0\\nran 9\\n---' >&0\n"
    );
    let (source, dying) = (scratch.write("dying.sh", &script), scratch.path("dying"));
    assert!(Command::new("install").args([&source, &dying]).status().unwrap().success());
    let file = scratch.write("f.mir", &["a", "b", "c"].map(|name| pair_of_loads(name, "", "$x0")).concat());
    let ran = passproof(["check", &file, "--json", "--pass=aarch64-ldst-opt", "--runner=worker", "--worker", &dying]);
    let usage = &ran.summary()["worker"];
    assert_eq!((ran.count("proved"), number(&usage["restarts"]), number(&usage["ran"])), (3, 1, 2), "{ran:?}");
}

#[test]
fn a_crash_goes_to_llc_once_and_loses_no_other_function() {
    let (own, llc) = (
        fuzz_worker(1500, "hexagon-packetizer", &["--jobs=1"]),
        fuzz(1500, &["--no-reduce", "--pass=hexagon-packetizer", "--jobs=2"]),
    );
    let usage = &own.summary()["worker"];
    assert!((1..own.count("crash")).contains(&number(&usage["handed_over"]["a crash or a hang"])), "{usage}");
    // One of these proofs is at the solver's limit, so this also shows that the number of jobs has no say.
    assert_eq!(own.summary()["verdicts"], llc.summary()["verdicts"]);
}

#[test]
fn a_wrong_worker_or_llc_is_refused() {
    let start = ["fuzz", "--pass=packets", "--count=1", "--runner=worker"];
    assert_refused(&[&start[..], &["--worker=/bin/true"]].concat(), "passproof worker");
    assert_refused(&[&start[..], &[worker(), "--llc=llc-19"]].concat(), "llc has 19");
    assert_refused(&["fuzz", "--pass=packets", worker()], "needs --runner worker");
}

#[test]
fn a_corpus_is_seeded_grows_and_is_minimised() {
    const PASS: &str = "aarch64-ldst-opt";
    let scratch = Scratch::new();
    scratch.write("corpus/mine.mir", &pair_of_loads("mine", "", "$x0").replace('\n', "\r\n"));
    let summary = fuzz_worker(600, PASS, &["--corpus", &scratch.path("corpus")]).summary();
    let [functions, seeds, mutants, discarded] =
        ["functions", "seeds", "mutants", "discarded"].map(|key| number(&summary["corpus"][key]));
    assert!(seeds == 1 && functions > 20 && mutants > 100 && discarded < mutants / 5, "{}", summary["corpus"]);
    assert_eq!((number(&summary["functions"]), number(&summary["verdicts"]["rejected"])), (601, 0));

    let line = minimise(&scratch.path("corpus"), PASS, &scratch.path("small"));
    let reached = number(&summary["coverage"][0]["reached"]);
    // A few blocks depend on what the pass has kept from earlier functions.
    assert!(number(&line["kept"]) < functions && number(&line["reached"]) >= reached * 98 / 100, "{line}");
    assert_refused(
        &["minimise", &scratch.path("corpus"), "--pass", PASS, "--out", &scratch.path("small")],
        "not empty",
    );
}

#[test]
fn the_committed_seeds_reach_most_of_each_pass() {
    for pass in MAIN_PASSES {
        let seeds: PathBuf = repository().join("corpus/seeds").join(pass);
        let line = minimise(seeds.to_str().unwrap(), pass, &Scratch::new().path("out"));
        assert!(number(&line["reached"]) * 100 >= number(&line["blocks"]) * 70, "{pass}: {line}");
    }
}

#[test]
fn a_function_that_global_isel_gives_up_on_is_no_finding() {
    let scratch = Scratch::new();
    let body = "%v = bitcast i128 %a to <128 x i1>\n%b = extractelement <128 x i1> %v, i32 %n\n%r = zext i1 %b to i128\nret i128 %r";
    let file = scratch.write(
        "f.ll",
        &format!("target triple = \"aarch64-linux-gnu\"\ndefine i128 @f(i128 %a, i32 %n) {{\n{body}\n}}\n"),
    );
    let options = ["--pass=all", "--llc-arg=-O0", "--runner=worker", worker(), "--json"];
    let ran = passproof(["check", &file].iter().chain(&options));
    let reset =
        ran.lines("function").into_iter().find(|line| line["pass"] == "ResetMachineFunction").expect("it is reset");
    assert!(reset["verdict"] == "unsupported" && ran.ids().is_empty(), "{ran:?}");
}
