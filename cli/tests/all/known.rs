//! A known bug hides only itself.

use crate::support::{KnownBug, MAIN_PASSES, Ran, Scratch, corpus, fuzz, passproof, repository};

const COUNT: u64 = 64;

/// Each changes one rewrite of llc-22. Several fail with the cause of a listed bug.
const WRONG_REWRITES: [(&str, &str); 10] = [
    ("aarch64-ldst-opt", r"s/(= LDP[XW]i [^,]*, )(-?\d+)/$1.($2 > 0 ? $2 - 1 : $2 + 1)/ge"),
    ("aarch64-ldst-opt", r"s/(= UBFM[XW]ri [^,]*, \d+, )(\d+)/$1.($2 - 1)/ge"),
    ("aarch64-ldst-opt", r"s/(LDR[XW])post/$1pre/g"),
    ("arm-ldst-opt", r"s/\b(t2|)LDMIA /$1LDMDB /g"),
    ("arm-ldst-opt", r"s/(t2STRDi8 (?:[^,]*, ){3})(-?\d+)/$1.($2 > 0 ? $2 - 4 : $2 + 4)/ge"),
    ("si-load-store-opt", r"s/(DS_READ2\w* [^,]*), (\d+), (\d+)/$1, $3, $2/g"),
    ("si-load-store-opt", r"s/(BUFFER_LOAD_DWORDX2\w* .*, )(\d+)(, \d+, \d+, implicit)/$1.($2 ^ 4).$3/ge"),
    ("hexagon-copy-combine", r"s/A2_combinew ([^,]*), ([^,\n]*)/A2_combinew $2, $1/g"),
    (
        "hexagon-packetizer",
        r"s/A2_padditnew/A2_paddifnew/g; s/A2_tfrtnew/A2_tfrfnew/g; s/C2_cmovenewit/C2_cmovenewif/g",
    ),
    ("packets", r"s/\$pv_x/\$pv_y/g"),
];

fn campaign(pass: &str, more: &[&str]) -> Ran {
    fuzz(COUNT, &[&["--pass", pass, "--known", &corpus("known.toml")], more].concat())
}

fn check(file: &str, known: &str, more: &[&str]) -> Ran {
    passproof(["check", file, "--pass=aarch64-ldst-opt", "--json", "--known", known].iter().chain(more))
}

/// A list that has learnt the findings of a check.
fn list_of(scratch: &Scratch, file: &str, more: &[&str]) -> String {
    let [out, known] = ["out", "known.toml"].map(|name| scratch.path(name));
    let found = passproof(["check", file, "--pass=aarch64-ldst-opt", "--out", &out].iter().chain(more));
    assert_eq!(
        (found.status, passproof(["triage", "--no-search", &out, "--llc=llc-13", "--write-known", &known]).status),
        (1, 1)
    );
    known
}

#[test]
fn the_bugs_of_llvm_22_are_known() {
    for pass in MAIN_PASSES {
        let ran = campaign(pass, &["--llc=llc-22"]);
        assert_eq!(ran.status, 0, "{ran:?}");
    }
}

#[test]
fn a_wrong_rewrite_is_new() {
    for (pass, edit) in WRONG_REWRITES {
        let scratch = Scratch::new();
        let ran = campaign(pass, &["--llc", &scratch.llc_with_edit(pass, edit)]);
        assert_eq!(ran.status, 1, "{edit}: {ran:?}");
    }
}

#[test]
fn a_planted_fault_with_a_listed_cause_is_new_to_the_campaign_and_to_the_triage() {
    let (scratch, known) = (Scratch::new(), corpus("known.toml"));
    let fault = ["--runner=reference", "--fault=ignore-aliasing", "--pass=si-load-store-opt"];
    let list = std::fs::read_to_string(&known).unwrap();
    for (out, more) in [("with", &["--known", &known][..]), ("without", &[])] {
        let ran = fuzz(300, &[&fault[..], more, &["--out", &scratch.path(out)]].concat());
        let causes = ran.summary()["findings"].as_array().unwrap().clone();
        assert!(ran.status == 1 && causes.iter().any(|it| list.contains(&it["cause"].to_string())), "{ran:?}");
        let triage = passproof(["triage", "--no-search", &scratch.path(out), "--known", &known, "--json"]);
        assert!(triage.summary()["findings"].as_array().unwrap().iter().all(|it| it["status"] == "new"), "{triage:?}");
    }
}

#[test]
fn an_entry_applies_only_while_its_example_fails_in_the_same_way() {
    let (scratch, bug) = (Scratch::new(), KnownBug::named("aarch64/ldst-zero-merge-offset"));
    let file = bug.file("before.mir");
    let known = list_of(&scratch, &file, &["--llc=llc-13"]);
    assert_eq!(check(&file, &known, &["--llc=llc-13"]).status, 0);

    let other = scratch.script("other", r#"llc-13 "$@" | perl -pe 's/(STU?RXu?i \$xzr, [^,]*), -?\d+/$1, 24/'"#);
    let ran = check(&file, &known, &["--llc", &other, "--out", &scratch.path("night")]);
    assert!(
        ran.status == 1 && scratch.read("known.toml").contains(&ran.summary()["findings"][0]["cause"].to_string()),
        "{ran:?}"
    );
    let triage = |more: &[&str]| {
        passproof(
            ["triage", "--no-search", &scratch.path("night"), "--llc", &other, "--known", &known].iter().chain(more),
        )
        .status
    };
    assert_eq!([triage(&["--write-known"]), triage(&[]), check(&file, &known, &["--llc", &other]).status], [1, 0, 0]);
}

#[test]
fn a_long_function_does_not_pass_for_a_short_example() {
    let llc = corpus("false-greens/llc-wrong-offset");
    let ran = check(&corpus("false-greens/blocks16.ll"), &corpus("known.toml"), &["--llc", &llc]);
    assert_eq!(ran.status, 1, "{ran:?}");
}

#[test]
fn a_failure_that_is_not_reduced_is_known_by_its_function() {
    let scratch = Scratch::new();
    let file = KnownBug::named("aarch64/ldst-zero-merge-offset").file("before.mir");
    let options = ["--llc=llc-13", "--no-reduce"];
    let known = list_of(&scratch, &file, &options);
    let renamed =
        scratch.write("other.mir", &std::fs::read_to_string(&file).unwrap().replace("name: f", "name: other"));
    assert_eq!([&file, &renamed].map(|file| check(file, &known, &options).status), [0, 1]);
}

#[test]
fn forwarding_to_the_zero_register_is_one_finding_under_either_id() {
    let scratch = Scratch::new();
    let ran = fuzz(1500, &["--pass=aarch64-ldst-opt", "--llc=llc-22"]);
    let [old, new] = ["54be55a55b", "dbf4be33d8"].map(|digits| format!("aarch64-ldst-opt-{digits}"));
    assert!(ran.ids().contains(&new) && !ran.ids().contains(&old), "{ran:?}");
    let known = scratch.write("known.toml", &format!("format = 1\n[[finding]]\nid = '{old}'\n"));
    let file = repository().join("corpus/findings/aarch64/ldst-forward-to-zero-register/before.mir");
    let file = file.to_str().unwrap();
    assert_eq!(check(file, &known, &["--llc=llc-22"]).status, 0);
    assert_eq!(passproof(["check", file, "--pass=aarch64-ldst-opt", "--llc=llc-22", "--bisect", &old]).status, 1);
}
