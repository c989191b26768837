use passproof_verify::DifferenceKind::{Memory, Register};
use passproof_verify::{Options, Verdict, run};

use crate::{expect, function, outcome, outcome_with, proved, refuted, target, wrong};

#[test]
fn a_return_shows_results_and_the_stack_pointer_but_no_scratch() {
    proved("$x9 = COPY $x1; ret", "$x9 = COPY $x2; ret");
    refuted(Register, "$x9 = COPY $x1; ret", "$sp = SUBXri $sp, 16, 0; ret");
    proved("$w0 = ORRWrr $wzr, $w1; RET_ReallyLR implicit $w0", "$x0 = COPY $x1; RET_ReallyLR implicit $w0");
    refuted(Register, "$w0 = ORRWrr $wzr, $w1; ret", "$x0 = COPY $x1; ret");
}

#[test]
fn callee_saved_registers_count_once_the_frame_is_laid_out() {
    proved("%0:gpr64 = COPY $x1; ret", "$x19 = COPY $x1; ret");
    expect(Verdict::Tested, "$x9 = COPY $x1; ret", "$x19 = COPY $x1; ret");
    for frame in ["frameInfo: {isCalleeSavedInfoValid: true}", "frameInfo: {stackSize: 16}"] {
        refuted(Register, &format!("{frame}|$x9 = COPY $x1; ret"), &format!("{frame}|$x19 = COPY $x1; ret"));
    }
    proved("$x19 = COPY $x1; $x0 = COPY $x19; ret", "$x0 = COPY $x1; ret");
    let saving = |restore: &str| {
        format!("$sp = STRXpre $x19, $sp, -16; $x19 = COPY $x1; $sp, {restore} = LDRXpost $sp, 16; ret")
    };
    refuted(Register, &saving("$x19"), &saving("$x9"));
}

#[test]
fn the_frame_is_dead_after_a_return_but_the_callers_is_not() {
    proved("STURXi $x1, $sp, -8; ret", "$x9 = COPY $x1; ret");
    refuted(Memory, "STURXi $x1, $sp, 0; ret", "$x9 = COPY $x1; ret");
    let stack = "stack: [{id: 0, size: 8, alignment: 8}]";
    proved(&format!("{stack}|STRXui $x1, %stack.0, 0; ret"), &format!("{stack}|ret"));
    refuted(Memory, &format!("{stack}|STRXui $x1, %stack.0, 0"), &format!("{stack}|STRXui $x2, %stack.0, 0"));
}

#[test]
fn a_fragment_shows_every_register_that_it_leaves_live() {
    let loads = "$x2 = LDRXui $x1, 0; $x3 = LDRXui $x1, 1";
    proved(loads, "$x2, $x3 = LDPXi $x1, 0");
    refuted(Register, loads, "$x3, $x2 = LDPXi $x1, 0");
    proved("$x2 = COPY $x1; STRXui killed $x2, $x4, 0", "$x3 = COPY $x1; STRXui killed $x3, $x4, 0");
}

#[test]
fn an_unused_virtual_register_counts_for_a_pass_that_keeps_values() {
    let [before, after] = ["$x1", "$x2"].map(|source| format!("%0:gpr64 = COPY {source}; ret"));
    let verdict = |keeps_values| outcome_with(&before, &after, &Options { keeps_values, ..Options::default() }).verdict;
    assert_eq!((verdict(Some(true)), verdict(Some(false))), (Verdict::Miscompile, Verdict::Proved));
}

#[test]
fn a_broken_rule_is_illegal_only_if_before_kept_it() {
    let (legal, illegal) = ("$x0 = LDURXi $x1, 255; ret", "$x9 = SUBXri $x1, 1, 0; $x0 = LDURXi $x9, 256; ret");
    assert_eq!(expect(Verdict::Illegal, legal, illegal).broken_rules[0].rule, "immediate-range");
    expect(Verdict::Rejected, illegal, legal);
    let both = outcome(legal, "$x0 = LDURXi $x1, 256; ret");
    assert_eq!((both.verdict, both.broken_rules.len()), (Verdict::Miscompile, 1));
}

#[test]
fn a_run_shows_registers_and_memory() {
    let function = function("$x0 = ADDXri $x1, 2, 0; STRHHui $w0, $x1, 0; ret");
    let shown = run(&function, &target(), &[("w1".into(), 0x1fe)], 100).unwrap();
    assert_eq!((&*shown.registers[0].location, &*shown.registers[0].value), ("$x0", "0x200"));
    assert!(shown.memory[0].location.ends_with("[0x1fe..0x200]") && shown.memory[0].value == "00 02");
    assert!(run(&function, &target(), &[("w1".into(), 1 << 32)], 100).is_err());
    assert!(run(&function, &target(), &[("r99".into(), 0)], 100).is_err());
}

#[test]
fn a_fragment_is_observed_after_a_call_too() {
    let call = "BL @g, csr_aarch64_aapcs, implicit-def dead $lr, implicit $sp";
    let before = format!("{call}; $x1 = LDRXui $x19, 0; $x2 = LDRXui $x19, 1");
    crate::proved(&before, &format!("{call}; $x1, $x2 = LDPXi $x19, 0"));
    crate::not_proved(&before, &format!("{call}; $x2, $x1 = LDPXi $x19, 0"));
}

#[test]
fn liveness_stays_true_across_blocks() {
    let before = "tracksRegLiveness: true|bb.0:; liveins: $x1; $x4 = ADDXri $x1, 1, 0; $x5 = ADDXri $x4, 1, 0; bb.1:; liveins: $x4, $x5; $x0 = ADDXrr $x4, $x5; ret";
    for (after, rule) in [
        (before.replace("ADDXri $x4", "ADDXri killed $x4"), "liveness"),
        (before.replace("$x4, $x5; $x0", "$x5; $x0").replace("$x1, 1", "killed $x1, 1"), "live-ins"),
    ] {
        assert_eq!(crate::expect(passproof_verify::Verdict::Illegal, before, &after).broken_rules[0].rule, rule);
    }
}

#[test]
fn a_function_may_lose_its_last_virtual_register() {
    crate::proved("%0:gpr64sp = ADDXri $x1, 1, 0; $x0 = COPY %0; ret", "$x0 = ADDXri $x1, 1, 0; ret");
}

#[test]
fn a_register_that_is_named_twice_is_seen() {
    let returning =
        |source: &str| format!("$x0 = BFMXri $x0, {source}, 0, 31; RET_ReallyLR implicit $x0, implicit $w0");
    wrong(&returning("$x1"), &returning("$x2"));
    wrong("RET_ReallyLR implicit $sp", "$sp = SUBXri $sp, 16, 0; RET_ReallyLR implicit $sp");
}

#[test]
fn a_fragment_shows_copies_whatever_follows_them() {
    for rest in ["", "STRXui $x5, $x6, 0", "$x3 = SUBXrr $x2, $x2"] {
        let [before, after] = ["$x1", "$x4"].map(|source| format!("$x2 = COPY {source}; {rest}"));
        for (keeps_values, verdict) in
            [(None, Verdict::Miscompile), (Some(true), Verdict::Miscompile), (Some(false), Verdict::Tested)]
        {
            let options = Options { keeps_values, ..Options::default() };
            assert_eq!(outcome_with(&before, &after, &options).verdict, verdict, "{before}");
        }
    }
    wrong("$x2 = COPY $x1; $x3 = ADDXri $x1, 1, 0", "$x3 = ADDXri $x1, 1, 0");
}

#[test]
fn a_fragment_shows_what_it_wrote_late_in_a_loop() {
    let function = |source: &str| {
        format!("bb.0:; bb.1:; CBZX $x1, %bb.3; bb.2:; $x2 = COPY {source}; $x1 = COPY $xzr; B %bb.1; bb.3:")
    };
    wrong(&function("$x3"), &function("$x4"));
}

#[test]
fn one_broken_rule_does_not_excuse_another() {
    let start = "tracksRegLiveness: true|bb.0:; liveins: $x1; $x8 = COPY killed $x1";
    let after = format!("{start}; $x9 = SUBXri $x1, 1, 0; $x0 = LDURXi $x9, 256; ret");
    let outcome = expect(Verdict::Illegal, &format!("{start}; $x0 = LDURXi $x1, 255; ret"), &after);
    assert_eq!(outcome.broken_rules.iter().map(|broken| &*broken.rule).collect::<Vec<_>>(), ["immediate-range"]);
}

#[test]
fn the_same_text_is_unchanged() {
    expect(Verdict::Unchanged, "ret", "ret");
}
