//! Campaigns on passes that no generator is aimed at.

use passproof_generate::{Choices, mutate, mutate_ir};
use passproof_mir::{Function, Module};
use passproof_semantics::Target;
use serde_json::Value;

use crate::support::{Ran, Scratch, assert_refused, corpus, fuzz, passproof, worker};

const AARCH64: &str = "--triple=aarch64-linux-gnu";

const DIAMOND: &str = "\
---
name: diamond
tracksRegLiveness: true
body: |
  bb.0:
    successors: %bb.1, %bb.2
    liveins: $w0, $w1, $x2
    %0:gpr32common = COPY $w0
    %1:gpr32 = COPY $w1
    %2:gpr64common = COPY $x2
    %3:gpr32 = LDRWui %2, 1 :: (load (s32))
    %4:gpr32 = SUBSWri %0, 7, 0, implicit-def $nzcv
    Bcc 11, %bb.2, implicit $nzcv
    B %bb.1

  bb.1:
    successors: %bb.3
    %5:gpr32 = ADDWrr %1, %3
    B %bb.3

  bb.2:
    successors: %bb.3
    %6:gpr32 = EORWrr %1, %3

  bb.3:
    %7:gpr32 = PHI %5, %bb.1, %6, %bb.2
    $w0 = COPY %7
    RET_ReallyLR implicit $w0
...
";

const DIAMOND_IR: &str = "\
target triple = \"aarch64-linux-gnu\"

define i32 @diamond(i32 %a, i32 %b, ptr %p) {
entry:
  %less = icmp slt i32 %a, 7
  br i1 %less, label %then, label %else
then:
  %sum = add nsw i32 %b, 3
  br label %join
else:
  %bits = xor i32 %b, 12
  br label %join
join:
  %result = phi i32 [ %sum, %then ], [ %bits, %else ]
  store i32 %result, ptr %p
  ret i32 %result
}
";

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap()
}

fn lit_test(pass: &str, function: &str) -> String {
    format!("# RUN: llc -mtriple=aarch64-linux-gnu -run-pass={pass} %s -o - | FileCheck %s\n{function}")
}

#[track_caller]
fn assert_bites(count: u64, pass: &str, triple: &str) {
    let ran = fuzz(count, &["--pass", pass, triple, "--no-profile", "--no-reduce"]);
    let (changed, undecided) = (number(&ran.summary()["changed"]), ran.count("tested") + ran.count("unsupported"));
    assert_eq!(ran.summary()["functions"], count);
    assert!(5 * changed >= count && 5 * undecided <= changed && 30 * ran.count("rejected") <= count, "{pass}: {ran:?}");
}

#[test]
fn a_pass_of_each_stage_changes_functions_that_are_decided() {
    for pass in ["early-machinelicm", "twoaddressinstruction", "greedy", "prologepilog", "branch-folder"] {
        assert_bites(256, pass, AARCH64);
    }
    assert_bites(256, "thumb2-reduce-size", "--triple=thumbv7-linux-gnueabihf");
    assert_bites(1500, "if-converter", "--triple=hexagon");
    assert_bites(256, "register-coalescer", "--triple=amdgcn");
}

#[test]
fn feedback_makes_a_rare_change_common() {
    let changed = |more: &[&str]| {
        let ran = fuzz(1500, &[&["--pass=early-ifcvt", AARCH64, "--no-reduce"], more].concat());
        number(&ran.summary()["changed"])
    };
    let (steered, plain) = (changed(&[]), changed(&["--no-steering"]));
    assert!(steered >= 300 && steered > 2 * plain, "{steered} against {plain}");
}

#[test]
fn a_steered_campaign_does_not_depend_on_the_number_of_jobs() {
    let with = |jobs: &str| fuzz(700, &["--pass=early-ifcvt", AARCH64, "--no-reduce", jobs]).summary();
    let (one, three) = (with("--jobs=1"), with("--jobs=3"));
    assert!(number(&one["corpus"]["mutants"]) > 0, "{one}");
    assert_eq!((&one["verdicts"], &one["corpus"]), (&three["verdicts"], &three["corpus"]));
}

#[test]
fn a_wrong_rewrite_is_found_with_no_profile() {
    let scratch = Scratch::new();
    let llc = scratch.llc_with_edit("early-ifcvt", r"s/(= CSEL[WX]r )(%\d+), (%\d+)/$1$3, $2/g");
    let ran = fuzz(500, &["--pass=early-ifcvt", AARCH64, "--llc", &llc, "--no-reduce"]);
    assert!(ran.status == 1 && ran.count("miscompile") > 0, "{ran:?}");
}

#[test]
fn a_campaign_that_does_not_bite_ends_with_2_and_says_what_would_help() {
    let ran = fuzz(128, &["--pass=funclet-layout", AARCH64]);
    assert_eq!(ran.status, 2);
    assert!(["under 1%", "--corpus", "--from ir", "--llc-arg"].iter().all(|it| ran.stderr.contains(it)), "{ran:?}");
}

#[test]
fn one_message_gives_all_that_a_command_lacks() {
    let arguments = ["fuzz", "--pass=branch-folder", "--from=ir", "--runner=reference"];
    assert_refused(&arguments, "--triple");
    assert_refused(&arguments, "--runner llc");
}

#[test]
fn of_a_test_suite_only_the_tests_of_the_pass_are_mutated_and_nothing_is_written() {
    let scratch = Scratch::new();
    scratch.write("tests/own.mir", &lit_test("early-ifcvt", DIAMOND));
    scratch.write("tests/other.mir", &lit_test("machine-cse", DIAMOND));
    let before = scratch.contents();
    let ran = fuzz(600, &["--pass=early-ifcvt", AARCH64, "--no-reduce", "--corpus", &scratch.path("tests")]);
    let corpus = &ran.summary()["corpus"];
    assert!(corpus["seeds"] == 1 && number(&corpus["mutants"]) > 50, "{ran:?}");
    assert_eq!(scratch.contents(), before);
}

#[test]
fn a_corpus_as_another_editor_saves_it_gives_the_same_campaign() {
    let with = |change: fn(&str) -> String| {
        let scratch = Scratch::new();
        scratch.write("own/diamond.mir", &change(&lit_test("early-ifcvt", DIAMOND)));
        scratch.write("own/diamond.ll", &change(DIAMOND_IR));
        let summary = fuzz(400, &["--pass=early-ifcvt", AARCH64, "--corpus", &scratch.path("own")]).summary();
        (summary["verdicts"].clone(), summary["corpus"].clone())
    };
    assert_eq!(with(str::to_owned), with(|text| format!("\u{feff}{}", text.replace('\n', "\r\n"))));
}

#[test]
fn mutants_of_mir_reach_control_flow_opcodes_and_memory_operands() {
    let parent = Module::parse(DIAMOND, "diamond").unwrap().functions.remove(0);
    let target = Target::new("aarch64-linux-gnu", "generic", "").unwrap();
    let mutant = |index| mutate(&parent, None, &parent, &target, &mut Choices::seeded(1, index));
    let mutants: Vec<Function> = (0..400).filter_map(mutant).collect();
    let is_new = |opcode: &str| !DIAMOND.contains(opcode);
    assert!(mutants.iter().any(|it| it.blocks.len() > parent.blocks.len()));
    assert!(mutants.iter().any(|it| it.instructions().any(|instruction| is_new(instruction.opcode.as_str()))));
    assert!(mutants.iter().any(|it| it.to_string().contains("volatile")));
}

#[test]
fn mutants_of_ir_differ_and_still_compile() {
    let scratch = Scratch::new();
    let mutants: Vec<String> = (0..20).map(|index| mutate_ir(DIAMOND_IR, &mut Choices::seeded(1, index))).collect();
    let compiles = |text: &&String| {
        let mut llc = std::process::Command::new("llc-22");
        Ran::of(llc.args([&scratch.write("mutant.ll", text), "-o", "-"])).status == 0
    };
    assert!(mutants.iter().filter(|text| *text != DIAMOND_IR).filter(compiles).count() >= 14);
}

#[test]
fn a_known_bug_takes_less_of_a_campaign_and_hides_no_other() {
    let known = corpus("known.toml");
    let with = |more: &[&str]| {
        let own = ["--pass=hexagon-packetizer", "--runner=worker", worker(), "--no-reduce"];
        fuzz(6000, &[&own[..], &["--known", &known], more].concat())
    };
    let (steered, plain) = (with(&[]), with(&["--no-steering"]));
    assert!(number(&steered.summary()["corpus"]["set_aside"]) > 0);
    assert!(3 * steered.count("miscompile") < 2 * plain.count("miscompile"), "{}", steered.summary());
    assert!(["miscompile", "illegal", "crash"].iter().all(|verdict| steered.count(verdict) > 0));
}

#[test]
fn gen_prints_functions_of_the_stage_that_the_pass_takes() {
    let text = |pass: &str| passproof(["gen", "--pass", pass, AARCH64, "--count=40", "--seed=1"]).stdout;
    assert!(text("early-ifcvt").contains("PHI") && !text("greedy").contains("PHI"));
    assert!(text("greedy").contains(":gpr64") && !text("prologepilog").contains(":gpr64"));
    assert!(text("block-placement").contains("frame-setup") && !text("prologepilog").contains("frame-setup"));
}

#[test]
fn most_edits_go_near_the_focus() {
    let code: String = (1..40).map(|number| format!("    %{number}:gpr32common = ADDWri %0, {number}, 0\n")).collect();
    let text = format!("name: f\nbody: |\n  bb.0:\n    %0:gpr32common = COPY $w0\n{code}    RET_ReallyLR\n");
    let parent = Module::parse(&text, "long").unwrap().functions.remove(0);
    let target = Target::new("aarch64-linux-gnu", "generic", "").unwrap();
    let with_same_start = |focus| {
        let mutants =
            (0..200).filter_map(|index| mutate(&parent, focus, &parent, &target, &mut Choices::seeded(1, index)));
        mutants.filter(|it| it.instructions().take(25).eq(parent.instructions().take(25))).count()
    };
    assert!(with_same_start(Some(35)) > 2 * with_same_start(None));
}

#[test]
fn a_function_with_a_list_of_d_registers_has_mutants() {
    let code = "$x1 = ADDXri $x0, 16, 0\n    $d0_d1 = LD1Twov8b $x1\n    RET_ReallyLR";
    let parent =
        Module::parse(&format!("name: f\nbody: |\n  bb.0:\n    {code}\n"), "pair").unwrap().functions.remove(0);
    let target = Target::new("aarch64-linux-gnu", "generic", "").unwrap();
    assert!(
        (0..50).filter_map(|index| mutate(&parent, None, &parent, &target, &mut Choices::seeded(1, index))).count() > 0
    );
}

#[test]
fn functions_from_ir_reach_a_pass_on_a_gpu_with_no_shaders() {
    let ran = fuzz(
        32,
        &["--from=ir", "--pass=si-fold-operands", "--triple=amdgcn-amd-amdhsa", "--cpu=gfx900", "--no-reduce"],
    );
    assert!(ran.count("rejected") <= 2 && ran.count("proved") > 16, "{ran:?}");
}

#[test]
fn a_mutant_reads_nothing_that_a_call_in_another_block_has_clobbered() {
    let text = "name: f\ntracksRegLiveness: true\nbody: |\n  bb.0:\n    liveins: $x19\n    \
                BL &callee, csr_aarch64_aapcs, implicit-def $lr, implicit $sp\n    $x0 = ADDXri $x19, 1, 0\n  \
                bb.1:\n    liveins: $x0, $x19\n    $x19 = ADDXri $x19, 2, 0\n    RET_ReallyLR implicit $x0\n";
    let parent = Module::parse(text, "call").unwrap().functions.remove(0);
    let target = Target::new("aarch64-linux-gnu", "generic", "").unwrap();
    let mutants = (0..200).filter_map(|index| mutate(&parent, None, &parent, &target, &mut Choices::seeded(1, index)));
    let texts: Vec<String> = mutants.map(|mutant| mutant.to_string()).collect();
    assert!(texts.len() > 100 && texts.iter().all(|text| text.contains("$x0 = ")));
}

#[test]
fn in_ssa_form_a_mutant_reads_its_arguments_only_on_entry() {
    let parent = Module::parse(DIAMOND, "diamond").unwrap().functions.remove(0);
    let donor = Module::parse(&DIAMOND.replace("$w1", "$w5"), "donor").unwrap().functions.remove(0);
    let target = Target::new("aarch64-linux-gnu", "generic", "").unwrap();
    let mutants = (0..400).filter_map(|index| mutate(&parent, None, &donor, &target, &mut Choices::seeded(1, index)));
    let texts: Vec<String> = mutants.map(|mutant| mutant.to_string()).collect();
    assert!(texts.len() > 200 && texts.iter().all(|text| !text.contains("$w5")));
}
