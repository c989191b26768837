//! The gate on a build.

use super::*;

fn gate(scratch: &Scratch, policy: &str) -> Ran {
    passproof(["gate", &scratch.write("policy.toml", policy), "--out", &scratch.path("gate"), "--json"])
}

#[test]
fn a_build_passes_a_short_policy_and_the_report_counts_its_functions() {
    let scratch = project();
    let ran = gate(&scratch, "cache = \"cache\"\n[[programs]]\ncompile_commands = \"compile_commands.json\"\n");
    assert_eq!((ran.status, &ran.summary()["chains"]), (0, &json!({"proved": 5})), "{ran:?}");
    let report = scratch.read("gate/report.md");
    for name in ["sum", "set", "scale", "locals", "twice"] {
        assert_eq!(report.matches(&format!("| {name} |")).count(), 1, "{report}");
    }
    assert!(
        report.starts_with("# LLVM 22.") && report.contains("5 functions of") && report.contains("clang"),
        "{report}"
    );
    assert!(!report.contains("such as") && scratch.read("gate/build.html").contains("5 functions: 5 proved"));
}

#[test]
fn a_floor_under_all_is_one_on_chains() {
    let scratch = Scratch::new();
    let ir = "target triple = \"aarch64\"\ndefine void @plain() nounwind {\n  ret void\n}\n\
              define void @streaming(ptr %p) \"aarch64_pstate_sm_body\" \"target-features\"=\"+sme\" {\n\
              %slot = alloca i64\n  call void %p(ptr %slot)\n  ret void\n}\n";
    scratch.write("a.ll", ir);
    let policy = "cache = \"cache\"\n[[programs]]\npaths = [\"a.ll\"]\npasses = [\"all\"]\n";
    let ran = gate(&scratch, &format!("{policy}floor = 0.6\n"));
    assert!(ran.status == 1 && ran.stdout.contains("the chain is proved on 1 of 2 functions"), "{ran:?}");
    assert_eq!(gate(&scratch, &format!("{policy}floor = 0.5\n")).status, 0);
    assert_eq!(gate(&scratch, &format!("{policy}[[waiver]]\nfunction = \"streaming\"\nreason = \"read\"\n")).status, 0);
}

#[test]
fn a_mistake_in_the_last_step_stops_the_first() {
    let scratch = project();
    scratch.write("a.mir", "name: f\nbody: |\n  bb.0:\n    RET_ReallyLR\n");
    let first = "[[programs]]\ncompile_commands = \"compile_commands.json\"\n";
    for (last, cause) in [
        (format!("{first}passes = [\"arm-ldst\"]"), "did you mean `arm-ldst-opt`"),
        (format!("{first}paths = [\"src/z.c\"]"), "no entry for"),
        ("[[programs]]\ncompile_commands = \"none.json\"".to_owned(), "none.json"),
        ("[[programs]]\npaths = [\"a.mir\"]".to_owned(), "needs a whole pipeline"),
        ("[[pass]]\nname = \"arm-ldst-opt\"\nfuzz = 5\ncpu = \"cortex-z\"".to_owned(), "cortex-z"),
        ("[[pass]]\nname = \"arm-ldst-opt\"\nbound = 2\nfrom = \"ir\"".to_owned(), "`from` needs `fuzz`"),
    ] {
        let ran = gate(&scratch, &format!("{first}{last}\n"));
        assert!(ran.status == 2 && ran.stderr.contains(cause) && !ran.stderr.contains("passproof check"), "{ran:?}");
    }
}

#[test]
fn a_pass_can_be_fuzzed_from_ir() {
    let scratch = Scratch::new();
    let ran = gate(&scratch, "[[pass]]\nname = \"aarch64-ldst-opt\"\nfuzz = 20\nfrom = \"ir\"\n");
    assert!(ran.stdout.contains("20 random functions from IR") && ran.stderr.contains("--from=ir"), "{ran:?}");
}
