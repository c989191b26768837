//! Bad usage gives a one-line cause and status 2.

use crate::support::{KnownBug, Scratch, assert_refused};

const PASS: &str = "--pass=si-load-store-opt";

fn sample() -> String {
    KnownBug::named("amdgpu/lso-read-over-write2").file("before.mir")
}

#[test]
fn a_missing_file_is_named() {
    assert_refused(&["check", "absent.mir", PASS], "cannot read absent.mir");
    assert_refused(&["compare", "absent.mir", "other.mir"], "cannot read absent.mir");
    assert_refused(&["run", "absent.mir"], "cannot read absent.mir");
    assert_refused(&["triage", "absent"], "absent is missing");
    assert_refused(&["fuzz", PASS, "--known=absent.toml"], "cannot read absent.toml");
}

#[test]
fn a_missing_llc_is_named() {
    assert_refused(&["check", &sample(), PASS, "--llc=/absent/llc"], "cannot run /absent/llc");
    assert_refused(&["fuzz", PASS, "--baseline-llc=/absent/llc"], "cannot run /absent/llc");
}

#[test]
fn an_unknown_pass_gets_a_suggestion() {
    assert_refused(&["fuzz", "--pass=SILoadStoreOptimizer"], "did you mean `si-load-store-opt`");
    assert_refused(&["check", &sample(), "--pass=si-load-store-op", "--triple=amdgcn"], "si-load-store-opt");
    assert_refused(&["fuzz", "--pass=machine-cp"], "--triple");
    assert_refused(&["check", &sample(), PASS, "--triple=x86_64"], "a pass for amdgcn");
}

#[test]
fn an_unknown_cpu_or_fault_is_named() {
    assert_refused(&["check", &sample(), PASS, "--cpu=gfx9000"], "gfx9000");
    assert_refused(&["fuzz", PASS, "--cpu=gfx1200", "--llc=llc-13"], "gfx1200");
    assert_refused(&["fuzz", PASS, "--cpu=gfx9000", "--runner=reference"], "gfx9000");
    assert_refused(&["compare", &sample(), &sample(), "--triple=amdgcn", "--cpu=gfx9000"], "gfx9000");
    assert_refused(&["fuzz", PASS, "--runner=reference", "--fault=absent"], "no planted fault 'absent'");
}

#[test]
fn broken_mir_is_located() {
    let scratch = Scratch::new();
    let broken = scratch.write("broken.mir", "name: f\nbody: |\n  bb.0:\n    S_NOP 0,, 1\n");
    assert_refused(&["check", &broken, PASS], "broken.mir:4:");
    assert_refused(&["check", &broken, PASS, "--runner=reference"], "broken.mir:4:");
    assert_refused(&["compare", &broken, &sample()], "broken.mir:4:");
    assert_refused(&["check", &scratch.write("empty.mir", ""), PASS], "no function");
}

#[test]
fn a_campaign_in_which_nothing_changed_is_not_green() {
    for runner in ["--runner=llc", "--runner=reference"] {
        assert_refused(
            &["fuzz", PASS, "--count=20", "--cpu=gfx1100", "--attrs=-load-store-opt", runner],
            "changed none of 20",
        );
    }
}

#[test]
fn an_unusable_output_folder_is_named() {
    let scratch = Scratch::new();
    assert_refused(&["fuzz", PASS, "--out", &format!("{}/out", scratch.write("file", ""))], "cannot write to");
}
