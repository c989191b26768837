//! Rewrites that are right, beside near ones that are wrong.

use passproof_verify::{Options, Verdict, compare};

use super::{ARM, BIG_ENDIAN, THUMB1, THUMB2, function, target};

fn verdict(subtarget: (&str, &str), before: &str, after: &str) -> Verdict {
    compare(&function(before), &function(after), &target(subtarget), &Options::default()).verdict
}

#[test]
fn a_pop_returns_only_from_where_the_return_address_was() {
    let before = |pop: &str| format!("$sp = {pop} $sp, @al, def $r4, def $lr; BX_RET @al");
    let after = "$sp = LDMIA_RET $sp, @al, def $r4, def $pc";
    assert_eq!(verdict(ARM, &before("LDMIA_UPD"), after), Verdict::Proved);
    assert_eq!(verdict(ARM, &before("LDMIB_UPD"), after), Verdict::Miscompile);
}

#[test]
fn a_thumb1_return_may_skip_the_link_register() {
    let before = "$lr = frame-destroy tMOVr $r3, @al; tBX_RET @al, implicit $r0";
    assert_eq!(verdict(THUMB1, before, "tBX $r3, @al, implicit $r0"), Verdict::Proved);
    assert_eq!(verdict(THUMB1, before, "tBX $r2, @al, implicit $r0"), Verdict::Miscompile);
}

#[test]
fn the_link_register_is_free_before_frame_layout() {
    let rest = "%0:gpr = COPY $r0; $r0 = COPY %0; BX_RET @al, implicit $r0";
    assert_eq!(verdict(ARM, &format!("$lr = COPY $r0; {rest}"), rest), Verdict::Proved);
}

#[test]
fn a_trap_shows_memory_but_no_register() {
    let code = |value: u32, store: &str| format!("$r0, $cpsr = tMOVi8 {value}, @al; {store}; tTRAP");
    let store = "tSTRi $r0, $r1, 0, @al";
    assert_eq!(verdict(THUMB1, &code(1, ""), &code(2, "")), Verdict::Proved);
    assert_eq!(verdict(THUMB1, &code(1, store), &code(2, store)), Verdict::Miscompile);
}

#[test]
fn two_singles_are_a_double_only_in_little_endian() {
    let (before, after) = ("$s0 = VLDRS $r0, 0, @al; $s1 = VLDRS $r0, 1, @al", "$d0 = VLDRD $r0, 0, @al");
    assert_eq!(verdict(ARM, before, after), Verdict::Proved);
    assert_eq!(verdict(BIG_ENDIAN, before, after), Verdict::Miscompile);
}

#[test]
fn a_pair_needs_the_alignment_that_single_words_do_not() {
    let before = |align: u32| {
        format!(
            "$r1 = t2LDRi12 $r0, 0, @al :: (load (s32), align {align}); $r2 = t2LDRi12 $r0, 4, @al :: (load (s32), align {align})"
        )
    };
    let after = "$r1, $r2 = t2LDRDi8 $r0, 0, @al";
    assert_eq!(verdict(THUMB2, &before(4), after), Verdict::Proved);
    assert!(verdict(THUMB2, &before(2), after).is_finding());
}

#[test]
fn a_folded_step_keeps_its_condition() {
    let before = |step: &str| format!("STRi12 $r1, $r0, 0, 1, $cpsr; $r0 = ADDri $r0, 4, {step}, $noreg");
    let after = "$r0 = STR_POST_IMM $r1, $r0, $noreg, 4, 1, $cpsr";
    assert_eq!(verdict(ARM, &before("1, $cpsr"), after), Verdict::Proved);
    assert_eq!(verdict(ARM, &before("@al"), after), Verdict::Miscompile);
}

#[test]
fn both_sides_return_by_the_convention_of_the_first() {
    let judge = |before: &str, after: &str| {
        let [before, after] = [before, after].map(|code| function(&format!("{code}; tBX_RET @al")));
        passproof_verify::compare(&before, &after, &target(THUMB2), &Default::default()).verdict
    };
    let popped = "$lr = t2LDRi12 $sp, 4, @al";
    assert_eq!(judge(popped, "$lr = t2ADDri $sp, 4, @al, $noreg; $lr = t2LDRi12 $lr, 0, @al"), Verdict::Proved);
    assert_eq!(judge(popped, "$lr = t2ADDri $sp, 4, @al, $noreg"), Verdict::Miscompile);
}
