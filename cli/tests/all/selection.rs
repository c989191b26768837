//! Instruction selection: GlobalISel's passes, and either selector as a whole.

use crate::support::{KnownBug, Ran, Scratch, fuzz, passproof};

const AARCH64: &str = "--triple=aarch64-linux-gnu";

const PROGRAM: &str = "
declare void @use(i32)
define i32 @choose(ptr %p, i32 %n, float %x) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i8 [ 1, %entry ], [ %more, %loop ]
  %at = getelementptr inbounds i8, ptr %p, i32 %i
  %byte = load i8, ptr %at
  %more = add i8 %sum, %byte
  %next = add nuw i32 %i, 1
  %again = icmp ult i32 %next, %n
  br i1 %again, label %loop, label %done
done:
  %wide = sext i8 %more to i32
  call void @use(i32 %wide)
  %twice = fmul float %x, 3.0
  %is_less = fcmp olt float %twice, %x
  %r = select i1 %is_less, i32 %wide, i32 %n
  ret i32 %r
}
";

fn check(ir: &str, arguments: &[&str]) -> Ran {
    let scratch = Scratch::new();
    passproof(["check", &scratch.write("input.ll", ir), "--json", "--llc=llc-22"].iter().chain(arguments))
}

#[test]
fn a_loop_with_a_call_and_floats_is_proved_with_either_selector() {
    for triple in [AARCH64, "--triple=armv7-linux-gnueabihf"] {
        for selector in ["--llc-arg=-global-isel=0", "--llc-arg=-global-isel=1"] {
            let ran = check(PROGRAM, &[triple, "--pass=isel", selector]);
            assert_eq!((ran.status, ran.count("proved")), (0, 1), "{triple} {selector}: {ran:?}");
        }
    }
}

#[test]
fn a_whole_pipeline_is_proved_from_the_ir_on() {
    let ran = check(PROGRAM, &[AARCH64, "--pass=all"]);
    let chain = ran.lines("chain").pop().unwrap();
    assert_eq!([&chain["verdict"], &chain["selection"]], ["proved", "proved"], "{ran:?}");
}

#[test]
fn what_has_no_generic_mir_is_unsupported_with_the_reason() {
    let ir = "define i64 @f(i64 %x) {\n  %r = add i64 %x, 1\n  ret i64 %r\n}\n";
    for (triple, reason) in [("hexagon", "no GlobalISel"), ("armv7-linux-gnueabihf", "IRTranslator gives up")] {
        let ran = check(ir, &["--triple", triple, "--pass=isel"]);
        let line = ran.lines("function").pop().unwrap();
        assert!(line["verdict"] == "unsupported" && line["reason"].as_str().unwrap().contains(reason), "{line}");
    }
}

#[test]
fn generated_functions_are_changed_and_decided() {
    for pass in ["isel", "aarch64-prelegalizer-combiner", "legalizer"] {
        let ran = fuzz(60, &[AARCH64, "--pass", pass, "--llc=llc-22", "--no-reduce"]);
        let changed = ran.summary()["changed"].as_u64().unwrap();
        assert!(
            changed >= 30 && 10 * (ran.count("proved") + ran.count("miscompile")) >= 8 * changed,
            "{pass}: {ran:?}"
        );
    }
}

#[test]
fn the_report_of_a_selector_starts_llc_from_the_ir() {
    let (bug, scratch) = (KnownBug::named("aarch64/fastisel-shift-in-compare"), Scratch::new());
    let command =
        ["check".to_owned(), bug.file("from-ir.ll"), "--json".to_owned(), "--out".to_owned(), scratch.path("out")];
    let id = passproof(command.into_iter().chain(bug.options(16))).ids().pop().unwrap();
    passproof(["triage", "--no-search", &scratch.path("out"), "--llc=llc-16", "--out", &scratch.path("report")]);
    let file = format!("report/{id}/test.mir");
    let line =
        scratch.read(&file).lines().nth(1).unwrap().replace("# RUN: llc", "llc-16").replace("%s", &scratch.path(&file));
    let ran = Ran::of(std::process::Command::new("sh").args(["-c", line.split('|').next().unwrap()]));
    assert!(ran.status == 0 && ran.stdout.contains("SUBSW"), "{line}: {ran:?}");
}

#[test]
fn no_block_of_memory_lies_across_the_end_of_the_address_space() {
    let ir = "declare void @llvm.memmove.p0.p0.i32(ptr, ptr, i32, i1)
define void @f(ptr %from) {
  %to = getelementptr inbounds nuw i8, ptr %from, i64 1008
  call void @llvm.memmove.p0.p0.i32(ptr align 16 %to, ptr align 16 %from, i32 28, i1 false)
  ret void
}
";
    let ran = check(ir, &[AARCH64, "--pass=aarch64-O0-prelegalizer-combiner", "--llc-arg=-O0"]);
    assert_eq!(ran.count("proved") + ran.count("tested"), 1, "{ran:?}");
}
