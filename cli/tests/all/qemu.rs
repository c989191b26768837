//! `compare --qemu`, and what `list` says of the check against QEMU.

use serde_json::{Value, json};

use crate::support::{KnownBug, Scratch, passproof, repository};

fn under_qemu(files: [String; 2], triple: &str, cpu: &str) -> Value {
    let ran = passproof(["compare", &files[0], &files[1], "--qemu", "--json", "--triple", triple, "--cpu", cpu]);
    assert_eq!(ran.status, 1, "{ran:?}");
    ran.lines("function")[0]["qemu"].clone()
}

fn of_known_bug(name: &str) -> Value {
    let bug = KnownBug::named(name);
    under_qemu(["before.mir", "after.mir"].map(|name| bug.file(name)), &bug.triple, &bug.cpu)
}

fn of_bodies(bodies: [&str; 2]) -> Value {
    let scratch = Scratch::new();
    let text = |body: &str| format!("name: f\nbody: |\n  bb.0:\n    {body}\n    RET_ReallyLR implicit $x0\n");
    let files = [scratch.write("before.mir", &text(bodies[0])), scratch.write("after.mir", &text(bodies[1]))];
    under_qemu(files, "aarch64", "generic")
}

#[test]
fn known_bugs_are_confirmed() {
    let names = [
        "aarch64/condopt-wrong-flag-setter",
        "aarch64/ldst-zero-merge-offset",
        "arm/ldst-vldm-base-clobber",
        "hexagon/bit-simplify-store-high-half",
        "hexagon/copy-combine-external-symbol",
        "hexagon/packet-store-of-incremented-base",
    ];
    for name in names {
        let qemu = of_known_bug(name);
        assert!(qemu["result"] == "confirmed" && qemu["before"] != qemu["after"], "{name}: {qemu}");
    }
}

#[test]
fn the_findings_that_the_manual_says_qemu_confirms_are_confirmed() {
    let page = std::fs::read_to_string(repository().join("docs/findings.md")).unwrap();
    let names: Vec<&str> =
        page.lines().filter(|row| row.ends_with("| QEMU |")).filter_map(|row| row.split('`').nth(1)).collect();
    assert!(names.len() >= 15);
    for name in names {
        let folders =
            ["aarch64", "arm", "hexagon"].map(|target| repository().join("corpus/findings").join(target).join(name));
        let folder =
            folders.iter().flat_map(|it| [it.join("examples/run"), it.clone()]).find(|it| it.exists()).unwrap();
        let [before, after] = ["before.mir", "after.mir"].map(|file| folder.join(file).to_str().unwrap().to_owned());
        let ran = passproof(["compare", &before, &after, "--qemu", "--json"]);
        assert_eq!(ran.lines("function")[0]["qemu"]["result"], "confirmed", "{name}");
    }
}

#[test]
fn the_values_are_those_that_qemu_leaves() {
    let qemu = of_bodies(["$x0 = MOVZXi 5, 0", "$x0 = MOVZXi 6, 0"]);
    assert_eq!(qemu, json!({"result": "confirmed", "before": "0x5", "after": "0x6"}));
}

#[test]
fn an_undefined_value_that_happens_to_be_right_confirms_nothing() {
    assert_eq!(of_bodies(["$x0 = MOVZXi 0, 0", "$x0 = IMPLICIT_DEF"]), json!({"result": "same", "value": "0x0"}));
}

#[test]
fn what_cannot_be_run_is_said() {
    for name in ["amdgpu/lso-exec-lo", "aarch64/mcp-call-preserves-half"] {
        assert_eq!(of_known_bug(name)["result"], "not-run", "{name}");
    }
}

#[test]
fn list_says_which_opcodes_are_checked() {
    let targets = passproof(["list", "--json"]).lines("target");
    let named = |name: &str| targets.iter().find(|target| target["name"] == name).unwrap();
    assert!(named("hexagon")["qemu_checked"].as_array().unwrap().contains(&json!("A2_add")));
    assert_eq!(named("aarch64")["qemu_excused"]["BRK"], "it traps");
    assert_eq!(named("amdgpu")["qemu_checked"], json!([]));
}
