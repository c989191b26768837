//! `fuzz --run`, with llcs that have a planted fault.

use std::process::Command;

use serde_json::Value;

use crate::support::{Ran, Scratch, assert_refused, command, fuzz, passes, passproof};

const X86: [&str; 4] = ["--pass=all", "--run", "--triple=x86_64-linux-gnu", "--cpu=x86-64"];
const SEED: &str = "define i32 @f(i32 %a, i32 %b) {\n  %r = lshr i32 %a, %b\n  ret i32 %r\n}\n";

/// It puts the functions under test through `sed`, if its arguments match the shell's `pattern`.
fn faulty_llc(scratch: &Scratch, pattern: &str, edit: &str) -> String {
    scratch.llc(&format!("case \"$*\" in *-O0*) ;; {pattern}) input=$(sed '{edit}' <<< \"$input\");; esac"))
}

fn campaign(scratch: &Scratch, llc: &str, count: u64) -> Ran {
    scratch.write("corpus/seed.ll", SEED);
    let folders = ["--corpus", &scratch.path("corpus"), "--out", &scratch.path("out"), "--llc", llc];
    fuzz(count, &[&X86[..], &folders].concat())
}

#[test]
fn a_wrong_result_is_reduced_shown_by_a_program_and_replayed() {
    let scratch = Scratch::new();
    let llc = faulty_llc(&scratch, "*x86_64*", "s/= lshr i32/= ashr i32/");
    let ran = campaign(&scratch, &llc, 6);
    let findings = ran.summary()["findings"].as_array().unwrap().clone();
    let finding = findings.iter().find(|it| it["cause"] == "wrong value from lshr on scalars").expect("it is found");
    let folder = format!("out/{}", finding["id"].as_str().unwrap());
    assert_eq!(ran.status, 1);
    assert!(scratch.read(&format!("{folder}/from-ir.ll")).lines().filter(|it| it.starts_with("  ")).count() <= 5);
    assert!(scratch.read(&format!("{folder}/report.md")).starts_with(r"# \[X86\] SelectionDAG leads to a wrong value"));
    assert!(!passes(&scratch.path(&format!("{folder}/test.ll")), 22));

    let record: Value = serde_json::from_str(&scratch.read(&format!("{folder}/finding.json"))).unwrap();
    let mut shell = Command::new("sh");
    let script =
        Ran::of(shell.arg("run.sh").current_dir(scratch.path(&folder)).env("LLC", "llc-22").env("LLD", "ld.lld-22"));
    assert_eq!(
        Vec::from_iter(script.stdout.lines().map(str::trim)),
        [record["execution"]["right"].as_str().unwrap(); 2]
    );

    for (llc, status, exit) in [(llc.as_str(), "new", 1), ("llc-22", "fixed", 0)] {
        let triage = passproof(["triage", &scratch.path(&folder), "--llc", llc, "--json"]);
        assert_eq!((triage.summary()["findings"][0]["status"].as_str(), triage.status), (Some(status), exit));
    }
    let known = scratch.path("known.toml");
    passproof(["triage", &scratch.path("out"), "--llc", &llc, &format!("--write-known={known}")]);
    let again = fuzz(6, &[&X86[..], &["--corpus", &scratch.path("corpus"), "--llc", &llc, "--known", &known]].concat());
    assert!(again.status == 0 && again.count("miscompile") > 0, "{again:?}");
}

#[test]
fn a_known_bug_hides_no_other_in_the_same_operations() {
    let (scratch, other) = (Scratch::new(), Scratch::new());
    let (llc, known) = (faulty_llc(&scratch, "*x86_64*", "s/= lshr i32/= ashr i32/"), scratch.path("known.toml"));
    campaign(&scratch, &llc, 6);
    passproof(["triage", &scratch.path("out"), "--llc", &llc, &format!("--write-known={known}")]);

    // This one has mended that bug, and has the like for another width.
    let llc = faulty_llc(&other, "*x86_64*", "s/= lshr i64/= ashr i64/");
    other.write("corpus/seed.ll", &SEED.replace("i32", "i64"));
    let options = ["--corpus", &other.path("corpus"), "--llc", &llc, "--known", &known, "--out", &other.path("out")];
    let status_of_shift = || {
        let summary = fuzz(6, &[&X86[..], &options].concat()).summary();
        let mut findings = summary["findings"].as_array().unwrap().iter();
        findings.find(|it| it["cause"] == "wrong value from lshr on scalars").expect("it is found")["status"].clone()
    };
    assert_eq!(status_of_shift(), "new");
    assert_eq!(passproof(["triage", &other.path("out"), "--llc", &llc, "--known", &known, "--write-known"]).status, 1);
    assert_eq!(status_of_shift(), "known");
}

#[test]
fn a_result_that_no_build_gives_is_no_finding() {
    let scratch = Scratch::new();
    let llc = scratch.llc("input=$(sed 's/^\\(  %v[0-9]* =\\) lshr/\\1 ashr/' <<< \"$input\")");
    let ran = campaign(&scratch, &llc, 6);
    assert!(
        ran.ids().is_empty()
            && ran.summary()["obstacles"]["a result that no way of compiling gives"].as_u64() > Some(0)
    );
}

#[test]
fn a_crash_is_a_finding_and_the_other_functions_still_run() {
    let scratch = Scratch::new();
    let ran = campaign(&scratch, &scratch.llc("grep -q '%v[0-9]* = lshr i32' <<< \"$input\" && kill -SEGV $$"), 12);
    assert!(ran.status == 1 && ran.count("crash") > 0 && ran.count("tested") > 0, "{ran:?}");
}

#[test]
fn generated_functions_compile_and_give_what_their_ir_says() {
    for triple in ["x86_64-linux-gnu", "riscv64", "aarch64_be-linux-gnu"] {
        let ran = fuzz(128, &["--pass=all", "--run", "--triple", triple, "--llc=llc-22", "--no-reduce"]);
        assert!(ran.count("tested") >= 100 && ran.count("miscompile") <= 2 && ran.count("rejected") == 0, "{ran:?}");
    }
}

#[test]
fn an_emulator_that_runs_nothing_is_no_finding() {
    let scratch = Scratch::new();
    scratch.script("qemu-riscv64", "echo unable to find CPU model >&2; exit 1");
    let path = format!("{}:{}", scratch.path(""), std::env::var("PATH").unwrap());
    let arguments = ["fuzz", "--pass=all", "--run", "--triple=riscv64", "--count=2", "--out", &scratch.path("out")];
    let ran = Ran::of(command().args(arguments).env("PATH", path));
    assert!(ran.status == 2 && ran.stderr.contains("unable to find CPU model"), "{ran:?}");
}

#[test]
fn a_fault_of_qemu_is_no_finding() {
    let counting = "define i32 @f(i64 %a) {\n%b = trunc i64 %a to i32\n%r = call i32 @llvm.cttz.i32(i32 %b, i1 false)\nret i32 %r\n}\n";
    let converting =
        "define <1 x i32> @f(<1 x float> %a) {\n%r = fptosi <1 x float> %a to <1 x i32>\nret <1 x i32> %r\n}\n";
    let scratch = Scratch::new();
    scratch.write("corpus/seeds.ll", &[counting, converting].concat());
    let target = ["--triple=riscv64", "--cpu=generic-rv64", "--attrs=+m,+a,+d,+v,+zbb", "--llc=llc-22"];
    let ran = fuzz(24, &[&["--pass=all", "--run", "--corpus", &scratch.path("corpus")][..], &target].concat());
    assert!(ran.count("miscompile") == 0 && ran.count("tested") > 0, "{ran:?}");
}

#[test]
fn a_trap_is_a_wrong_result() {
    let scratch = Scratch::new();
    let llc = faulty_llc(&scratch, "*x86_64*", r"s/^  %v[0-9]* = lshr i32.*/&\n  call void @llvm.trap()/");
    assert!(campaign(&scratch, &llc, 3).count("miscompile") > 0);
}

#[test]
fn ir_that_cannot_be_replayed_is_not_called_fixed() {
    let endless = "define void @f(ptr %p) {\n  br label %a\na:\n  %v = load <128 x i8>, ptr %p\n  br label %a\n}\n";
    let right = "define void @g(ptr %p) {\n  store i8 0, ptr %p\n  ret void\n}\n";
    for ir in [endless.to_owned(), format!("{endless}{right}")] {
        let scratch = Scratch::new();
        let folder = scratch.copy("corpus/findings/aarch64/dag-fnmadd-signed-zero", "finding");
        scratch.write("finding/from-ir.ll", &ir);
        let ran = passproof(["triage", &folder, "--llc=llc-22", "--json"]);
        assert_eq!(
            (ran.status, ran.summary()["findings"][0]["versions"][0]["verdict"].as_str()),
            (1, Some("rejected"))
        );
    }
}

#[test]
fn a_run_proves_nothing() {
    let scratch = Scratch::new();
    let ran = campaign(&scratch, "llc-22", 8);
    assert_eq!((ran.status, ran.count("proved")), (0, 0), "{ran:?}");
    assert_eq!(fuzz(8, &[&X86[..], &["--strict"]].concat()).status, 3);
}

#[test]
fn what_cannot_be_run_is_refused() {
    let scratch = Scratch::new();
    scratch.write("corpus/call.ll", "define void @f() {\n  call void @g()\n  ret void\n}\n");
    assert_refused(&["fuzz", "--run", "--pass=aarch64-ldst-opt"], "needs --pass all");
    assert_refused(&["fuzz", "--run", "--pass=all", "--triple=amdgcn"], "no emulator");
    assert_refused(&[&["fuzz", "--baseline-llc=llc-19"][..], &X86].concat(), "needs one llc");
    assert_refused(&[&["fuzz", "--corpus", &scratch.path("corpus")][..], &X86].concat(), "no `.ll` file");
}
