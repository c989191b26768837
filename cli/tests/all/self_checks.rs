//! The checker against damaged functions, and the reference passes against LLVM's verifier.

use std::collections::BTreeSet;

use passproof_generate::{Choices, damage_kinds, profile};
use passproof_mir::Module;
use passproof_passes::Pass;
use passproof_passes::llc::{Llc, Options, Outcome};

use crate::support::{Ran, command, fuzz, repository};

/// The kinds of damage that the manual lets survive.
fn harmless_kinds() -> BTreeSet<String> {
    let page = std::fs::read_to_string(repository().join("docs/soundness.md")).unwrap();
    let section = page.split_once("### What cannot matter").unwrap().1.split("\n#").next().unwrap();
    let cells = section.lines().filter_map(|line| line.strip_suffix('|')?.rsplit('|').next());
    cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).map(str::to_owned).collect()
}

#[test]
fn what_cannot_matter_names_kinds_of_damage() {
    let (listed, kinds) = (harmless_kinds(), damage_kinds().map(str::to_owned).collect::<BTreeSet<_>>());
    assert_eq!(kinds.len(), damage_kinds().count(), "two kinds have one name");
    assert!(!listed.is_empty() && listed.is_subset(&kinds), "{:?}", listed.difference(&kinds));
}

fn audit(pass: &str, runs_under_qemu: bool) {
    let ran = fuzz(12, &["--pass", pass, "--runner=reference", "--audit=10"]);
    let audit = &ran.summary()["audit"];
    assert!(ran.status == 0 && audit["contradictions"] == 0 && audit["unproved_against_itself"] == 0, "{ran:?}");
    assert!(audit["damaged"]["miscompile"].as_u64() > Some(10), "{pass}: {audit}");
    assert_eq!(audit["qemu"]["run"].as_u64() > Some(10), runs_under_qemu, "{pass}: {audit}");
    let (kinds, harmless) = (audit["kinds"].as_object().unwrap(), harmless_kinds());
    assert!(kinds.len() > 25, "{pass}: {audit}");
    for (kind, _) in kinds.iter().filter(|(_, count)| count["still_proved"] != 0) {
        let examples: Vec<_> = ran.stderr.lines().filter(|line| line.contains(kind)).collect();
        assert!(harmless.contains(kind), "{pass}: {examples:#?}");
    }
}

#[test]
fn only_harmless_damage_is_proved_on_aarch64() {
    audit("aarch64-ldst-opt", true);
}

#[test]
fn only_harmless_damage_is_proved_on_arm() {
    audit("arm-ldst-opt", true);
    audit("arm-prera-ldst-opt", true);
}

#[test]
fn only_harmless_damage_is_proved_on_hexagon() {
    audit("hexagon-copy-combine", true);
    audit("hexagon-packetizer", true);
}

#[test]
fn only_harmless_damage_is_proved_on_gcn() {
    audit("si-load-store-opt", false);
}

#[test]
fn only_harmless_damage_is_proved_on_r600() {
    audit("packets", false);
}

#[test]
fn an_audit_without_qemu_says_what_it_left_out() {
    let folder = tempfile::tempdir().unwrap();
    let arguments = "fuzz --json --seed=1 --count=3 --pass=aarch64-ldst-opt --runner=reference --audit=2";
    let ran = Ran::of(command().args(arguments.split(' ')).current_dir(&folder).env("PATH", folder.path()));
    let qemu = &ran.summary()["audit"]["qemu"];
    assert!(ran.status == 0 && qemu["run"] == 0 && !qemu["not_run"].as_object().unwrap().is_empty(), "{ran:?}");
}

#[test]
fn what_the_references_write_passes_llvms_verifier() {
    let llc = Llc::open("llc-22".as_ref()).unwrap();
    // LLVM's own packets do not pass it either.
    for pass in ["si-load-store-opt", "hexagon-copy-combine", "arm-ldst-opt", "arm-prera-ldst-opt", "aarch64-ldst-opt"]
    {
        let entry = Pass::named(pass).unwrap();
        let (triple, cpu) = entry.home.unwrap();
        let options = Options { triple: Some(triple.into()), cpu: Some(cpu.into()), ..Options::default() };
        let target = options.target().unwrap();
        let generator = profile(pass, target.architecture.name()).unwrap();
        let output = |index| {
            let before = generator.generate(format!("f{index}"), &target, Choices::seeded(1, index), None);
            entry.reference.unwrap().run(&before, &target, None)
        };
        let module = Module { ir: None, functions: (0..2000).map(output).collect() };
        for (function, outcome) in module.functions.iter().zip(llc.run_pass(&options, "none", &module).unwrap()) {
            assert!(matches!(outcome, Outcome::Ran(_)), "{pass}: {outcome:?}\n{function}");
        }
    }
}

#[test]
fn an_audit_does_only_the_damage_that_it_is_asked_for() {
    let ran = fuzz(6, &["--pass=aarch64-ldst-opt", "--runner=reference", "--audit=3", "--damage=a store dropped"]);
    assert_eq!(ran.summary()["audit"]["kinds"].as_object().unwrap().keys().collect::<Vec<_>>(), ["a store dropped"]);
    let ran = fuzz(1, &["--pass=aarch64-ldst-opt", "--runner=reference", "--audit=1", "--damage=a store droped"]);
    assert!(ran.status == 2 && ran.stderr.contains("did you mean 'a store dropped'"), "{ran:?}");
}
