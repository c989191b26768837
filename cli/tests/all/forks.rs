//! The fork of `examples/fork`, whose llc is LLVM's with a CPU and three opcodes under other names.

use serde_json::Value;

use crate::support::{Ran, Scratch, command, passproof, repository};

const PASSES: &str = "--pass=machine-cse,peephole-opt,dead-mi-elimination,machine-scheduler";
const TRIPLE: &str = "--triple=aarch64-linux-gnu";
const NAMES: [(&str, &str); 3] = [("ACME_MAC", "MADDXrrr"), ("ACME_CLEAR", "BICXrr"), ("ACME_TEST", "ANDSXrr")];

fn example(name: &str) -> String {
    repository().join("examples/fork").join(name).to_str().unwrap().to_owned()
}

fn text_of(name: &str) -> String {
    std::fs::read_to_string(example(name)).unwrap()
}

fn with_fork(arguments: &[&str], is_buggy: bool) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    let mut run = command();
    run.args(arguments).args([TRIPLE, "--cpu=acme-m1", "--llc", &example("llc")]).current_dir(&folder);
    Ran::of(run.envs(is_buggy.then_some(("ACME_BUG", "1"))))
}

fn verdicts(ran: &Ran) -> Vec<[Value; 3]> {
    ran.lines("function").iter().map(|line| ["name", "pass", "verdict"].map(|key| line[key].clone())).collect()
}

#[test]
fn with_its_model_the_fork_gets_the_verdicts_of_the_plain_llc() {
    assert!(text_of("acme.toml").lines().count() < 30);
    let (scratch, model) = (Scratch::new(), example("acme.toml"));
    let generated = with_fork(&["gen", "--pass=machine-cse", "--count=60", "--model", &model], false);
    assert!(NAMES.iter().all(|(own, _)| generated.stdout.contains(own)), "{generated:?}");
    for text in [text_of("code.mir"), generated.stdout] {
        let plain =
            NAMES.iter().fold(text.replace("acme-m1", "cortex-a53"), |text, (own, llvm)| text.replace(own, llvm));
        let files = [scratch.write("fork.mir", &text), scratch.write("plain.mir", &plain)];
        let of_fork = with_fork(&["check", &files[0], PASSES, "--json", "--no-reduce", "--model", &model], false);
        let of_llvm = passproof(["check", &files[1], PASSES, "--json", "--no-reduce", TRIPLE, "--cpu=cortex-a53"]);
        assert!(of_llvm.count("proved") > 0, "{of_llvm:?}");
        assert_eq!(verdicts(&of_fork), verdicts(&of_llvm));
    }
}

#[test]
fn without_a_model_the_run_goes_on_and_says_what_it_lacks() {
    let ran = with_fork(&["check", &example("code.mir"), "--pass=machine-cse"], false);
    assert_eq!(ran.status, 3, "{ran:?}");
    assert!(ran.stdout.contains("ACME_"), "{ran:?}");
    assert!(ran.stderr.contains("the rule `subtarget` is off") && ran.stderr.contains("acme-m1"), "{ran:?}");
}

#[test]
fn a_wrong_rewrite_is_a_miscompile_whose_finding_keeps_the_model() {
    let (scratch, model) = (Scratch::new(), example("acme.toml"));
    let (code, out) = (example("code.mir"), scratch.path("out"));
    let ran = with_fork(&["check", &code, "--pass=machine-cse", "--json", "--model", &model, "--out", &out], true);
    assert_eq!((ran.status, ran.count("miscompile")), (1, 1), "{ran:?}");

    let finding = format!("out/{}", ran.ids()[0]);
    assert_eq!(scratch.read(&format!("{finding}/model.toml")), text_of("acme.toml"));
    let [before, after, model] =
        ["before.mir", "after.mir", "model.toml"].map(|it| scratch.path(&format!("{finding}/{it}")));
    let again = passproof(["compare", &before, &after, "--json", "--model", &model]);
    assert_eq!(again.count("miscompile"), 1, "{again:?}");
}

#[test]
fn a_mistake_in_the_model_is_named_with_its_line() {
    let mistakes = [
        ("\"cortex-a53\"", "\"cortex-a54\"", "acme.toml:5: passproof knows no CPU 'cortex-a54'"),
        ("%m:gpr64, %a:gpr64", "%m:gpr65, %a:gpr64", "acme.toml:9: passproof knows no class gpr65 of aarch64"),
        ("G_ADD %product", "G_ADD %prodcut", "acme.toml:12: %prodcut has no value here"),
        ("G_XOR", "G_XNOR", "acme.toml:20: "),
        ("name = \"ACME_TEST\"", "name = \"ACME_MAC\"", "acme.toml:25: line 8 has defined ACME_MAC already"),
        ("gpr64, implicit-def $nzcv", "gpr64", "acme.toml:27: `operands` lacks `implicit-def $nzcv`"),
        ("%a:gpr64\"", "%a:gpr64, implicit-def $nzcv\"", "acme.toml:9: the meaning never writes $nzcv"),
        ("format = 1", "format = 2", "acme.toml:2: its format is 2"),
    ];
    let (scratch, code) = (Scratch::new(), example("code.mir"));
    for (right, wrong, message) in mistakes {
        let model = scratch.write("acme.toml", &text_of("acme.toml").replacen(right, wrong, 1));
        let ran = passproof(["compare", &code, &code, TRIPLE, "--cpu=acme-m1", "--model", &model]);
        assert!(ran.status == 2 && ran.stderr.contains(message), "{message}: {ran:?}");
    }
}

#[test]
fn the_emulator_shows_a_wrong_meaning() {
    let scratch = Scratch::new();
    let conform = |text: &str| {
        let model = scratch.write("acme.toml", text);
        let ran = with_fork(&["conform", "--emulator=qemu-aarch64", "--json", "--model", &model], false);
        let wrong = ran.lines("opcode").into_iter().filter(|line| !line["problem"].is_null());
        (ran.status, ran.lines("opcode").len(), Vec::from_iter(wrong.map(|line| line["opcode"].to_string())))
    };
    assert_eq!(conform(&text_of("acme.toml")), (0, 3, vec![]));
    assert_eq!(conform(&text_of("acme.toml").replace("G_ADD", "G_SUB")), (1, 3, vec!["\"ACME_MAC\"".to_owned()]));
}

#[test]
fn the_gate_says_that_it_trusted_the_model() {
    let scratch = Scratch::new();
    scratch.copy("examples/fork", "fork");
    let programs =
        "paths = [\"code.mir\"]\npasses = [\"machine-cse\"]\ntriple = \"aarch64-linux-gnu\"\ncpu = \"acme-m1\"";
    let policy =
        scratch.write("fork/policy.toml", &format!("format = 1\nmodel = \"acme.toml\"\n\n[[programs]]\n{programs}\n"));
    let ran = passproof(["gate", &policy, "--llc", &example("llc"), "--out", &scratch.path("out")]);
    assert_eq!(ran.status, 0, "{ran:?}");
    let mentions = |bytes: &Vec<u8>| String::from_utf8_lossy(bytes).contains("This model was trusted");
    assert!(scratch.contents().values().any(mentions));
}
