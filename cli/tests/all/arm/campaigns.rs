//! The known bugs, the generators' yield, and the reference passes.

use passproof_passes::Pass;

use crate::support::{KnownBug, Ran, Scratch, fuzz, passproof};

const TRIPLES: [&str; 3] = ["armv7-linux-gnueabihf", "thumbv7-linux-gnueabihf", "thumbv6m-none-eabi"];

fn campaign(count: u64, pass: &str, more: &[&str]) -> Ran {
    fuzz(count, &[&["--pass", pass, "--no-reduce"], more].concat())
}

fn removed(ran: &Ran) -> i64 {
    let summary = ran.summary();
    summary["instructions"].as_i64().unwrap() - summary["instructions_after"].as_i64().unwrap()
}

#[test]
fn the_known_bugs_are_found() {
    KnownBug::named("arm/ldst-vldm-base-clobber").assert_found();
    KnownBug::named("arm/mcp-backward-overlap").assert_found();
}

#[test]
fn llvm_takes_and_changes_what_is_generated_and_most_of_it_proves() {
    let own = ["arm-ldst-opt", "arm-prera-ldst-opt", "machine-scheduler", "postmisched"].map(|pass| (pass, 30));
    let shared = ["machine-cp", "machine-cse", "machine-sink", "peephole-opt", "dead-mi-elimination"];
    for (pass, least_changed) in own.into_iter().chain(shared.map(|pass| (pass, 18))) {
        for triple in TRIPLES {
            let ran = campaign(60, pass, &["--triple", triple, "--llc", "llc-22"]);
            let changed = 60 - ran.count("unchanged");
            assert_eq!(ran.count("rejected"), 0, "{pass} on {triple}: {}", ran.summary());
            assert!(changed >= least_changed, "{pass} on {triple}: {}", ran.summary());
            // Where it merges conditional loads, `arm-ldst-opt` breaks `predicated-write`.
            let decided = ran.count("proved") + if pass == "arm-ldst-opt" { ran.count("illegal") } else { 0 };
            assert!(10 * decided >= 9 * changed, "{pass} on {triple}: {}", ran.summary());
        }
    }
}

#[test]
fn the_oldest_llvm_takes_what_is_generated() {
    for pass in ["arm-ldst-opt", "arm-prera-ldst-opt"] {
        assert_eq!(campaign(180, pass, &["--llc", "llc-13"]).count("rejected"), 0, "{pass}");
    }
}

#[test]
fn the_references_are_right_and_remove_about_as_much_as_llvm() {
    for pass in ["arm-ldst-opt", "arm-prera-ldst-opt"] {
        let (ours, llvm) = (campaign(270, pass, &["--runner", "reference"]), campaign(270, pass, &["--llc", "llc-22"]));
        assert_eq!(ours.status, 0, "{}", ours.summary());
        assert!(10 * removed(&ours) >= 8 * removed(&llvm), "{} against {}", ours.summary(), llvm.summary());
    }
}

#[test]
fn the_reference_splits_a_bad_pair_beside_a_bundle() {
    let scratch = Scratch::new();
    let text = "---\nname: f\ntracksRegLiveness: true\nbody: |\n  bb.0:\n    liveins: $r0\n    \
                BUNDLE {\n      TSTrr $r0, $r0, 14, $noreg, implicit-def $cpsr\n    }\n    \
                $r1, $r3 = LDRD $r0, $noreg, 0, 14, $noreg\n    BX_RET 14, $noreg, implicit $r1, implicit $r3\n...\n";
    let options = ["--pass", "arm-ldst-opt", "--triple", TRIPLES[0], "--runner", "reference", "--json"];
    let ran = passproof(["check", &scratch.write("f.mir", text)].iter().chain(&options));
    assert_eq!(ran.count("proved"), 1, "{}", ran.summary());
}

#[test]
fn every_planted_fault_is_caught() {
    for pass in ["arm-ldst-opt", "arm-prera-ldst-opt"] {
        for fault in Pass::named(pass).unwrap().reference.unwrap().faults {
            let is_caught =
                |count| campaign(count, pass, &["--runner", "reference", "--fault", fault.name]).status == 1;
            assert!([90, 900].into_iter().any(is_caught), "{} in {pass}", fault.name);
        }
    }
}

#[test]
fn a_mutant_takes_its_carry_from_the_same_kind_of_instruction() {
    let code = "tCMPr $r0, $r1, @al, implicit-def $cpsr; $r1, $cpsr = tADC $r1, $r2, @al, implicit $cpsr; \
                $r2, $cpsr = tAND $r2, $r0, @al; tBX_RET @al, implicit $r1, implicit $r2";
    let (parent, target) = (super::function(code), super::target(super::THUMB1));
    let mutate = |index| {
        passproof_generate::mutate(&parent, None, &parent, &target, &mut passproof_generate::Choices::seeded(1, index))
    };
    let mutants: Vec<_> = (0..200).filter_map(mutate).collect();
    assert!(mutants.len() > 100);
    for mutant in mutants {
        let opcodes: Vec<&str> = mutant.instructions().map(|each| each.opcode.as_str()).collect();
        assert!(opcodes.windows(2).all(|pair| pair[1] != "tADC" || pair[0] == "tCMPr"), "{mutant}");
    }
}
