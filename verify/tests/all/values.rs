use passproof_verify::DifferenceKind::Register;
use passproof_verify::Verdict;

use crate::{ARM, not_proved, outcome_in, proved, refuted, wrong};

fn returning(code: &str) -> String {
    format!("%0:gpr64 = COPY $x0; %1:gpr64 = COPY $x1; {code}; $x0 = COPY %2; ret")
}

#[test]
fn an_undefined_value_may_only_become_more_defined() {
    let (undefined, defined) = (returning("%2:gpr64 = IMPLICIT_DEF"), returning("%2:gpr64 = COPY %1"));
    proved(&undefined, &defined);
    assert_eq!(refuted(Register, &defined, &undefined).after.value, "undefined");
    not_proved(
        &returning("%2:gpr64 = COPY $xzr"),
        &returning("%3:gpr64 = IMPLICIT_DEF; %2:gpr64 = EORXrr %3, undef %3"),
    );
}

#[test]
fn a_wrap_flag_may_be_dropped_but_not_added() {
    let (flagged, plain) = (returning("%2:gpr64 = nsw ADDXrr %0, %1"), returning("%2:gpr64 = ADDXrr %0, %1"));
    proved(&flagged, &plain);
    assert_eq!(refuted(Register, &plain, &flagged).after.value, "poison");
}

#[test]
fn poison_survives_a_merge_of_paths() {
    let function = |flag: &str| {
        returning(&format!(
            "%3:gpr64 = {flag} ADDXrr %0, %1; CBZX %0, %bb.2; bb.1:; bb.2:; %2:gpr64 = PHI %0, %bb.0, %3, %bb.1"
        ))
    };
    proved(&function("nsw"), &function(""));
    refuted(Register, &function(""), &function("nsw"));
}

#[test]
fn the_solver_finds_a_difference_on_one_value() {
    let function = |result: &str| {
        format!(
            "$x2 = EORXrs $x1, $x1, 77; $xzr = SUBSXri $x2, 2731, 12, implicit-def $nzcv; $x0 = CSINCXr $x0, {result}, 1, implicit $nzcv; ret"
        )
    };
    refuted(Register, &function("$x0"), &function("$xzr"));
}

#[test]
fn bits_that_every_way_in_has_cleared_stay_clear() {
    let joined = |last: &str| {
        format!("bb.0:; $x0 = LDRBBui $x1, 0; CBZX $x2, %bb.2; bb.1:; $x0 = UBFMXri $x3, 0, 7; bb.2:; {last}; ret")
            .replace("$x0 = LDRBB", "$w0 = LDRBB")
    };
    crate::proved(&joined("$x0 = UBFMXri $x0, 0, 7"), &joined("$x5 = COPY $x5"));
    crate::not_proved(&joined("$x0 = UBFMXri $x0, 0, 6"), &joined("$x5 = COPY $x5"));
}

#[test]
fn bits_that_a_loop_sets_late_are_not_taken_for_clear() {
    let counting = |last: &str| {
        format!(
            "bb.0:; $x0 = COPY $xzr; bb.1:; $x0 = ADDXri $x0, 4, 0; $x2 = SUBXri $x2, 1, 0; CBNZX $x2, %bb.1; bb.2:; {last}; ret"
        )
    };
    crate::not_proved(&counting("$x0 = UBFMXri $x0, 0, 31"), &counting("$x5 = COPY $x5"));
}

#[test]
fn no_address_and_no_branch_becomes_poison() {
    for user in ["%2:gpr64 = LDRXui %3, 0; %2:gpr64 = COPY %0", "CBZX %3, %bb.2; bb.1:; bb.2:; %2:gpr64 = COPY %0"] {
        let function = |flag: &str| returning(&format!("%3:gpr64common = {flag} ADDXrr %0, %1; {user}"));
        proved(&function("nsw"), &function(""));
        not_proved(&function(""), &function("nsw"));
    }
}

#[test]
fn a_value_is_not_taken_for_one_that_most_states_agree_with() {
    let function = |rare: &str| {
        returning(&format!(
            "%3:gpr64 = nsw ADDXrr %0, %1; $xzr = SUBSXri $x0, 2731, 0, implicit-def $nzcv; %2:gpr64 = CSELXr {rare}, %3, 0, implicit $nzcv"
        ))
    };
    wrong(&function("%3"), &function("%0"));
}

#[test]
fn a_pass_may_add_a_virtual_register() {
    proved(&returning("%2:gpr64 = COPY %1"), &returning("%3:gpr64 = COPY %1; %2:gpr64 = COPY %3"));
}

#[test]
fn a_narrow_copy_replaces_the_poison_of_its_register() {
    let function = |flag: &str, source: &str| {
        format!("$x0 = {flag} ADDXrr $x1, $x2; $w0 = COPY {source}; RET_ReallyLR implicit $w0")
    };
    proved(&function("", "$w3"), &function("nsw", "$w3"));
    wrong(&function("nsw", "$w3"), &function("nsw", "$w4"));
}

#[test]
fn a_flag_is_not_poison_because_another_is() {
    let function = |flag: &str, condition: &str| {
        format!(
            "$r1 = {flag} ADDrr $r1, $r2, @al, $noreg; CMPri $r1, 0, @al, implicit-def $cpsr; $r3 = ORRrr $r3, $r2, @al, def $cpsr; $r0 = MOVi 1, {condition}, $cpsr, $noreg, implicit $r0; BX_RET @al, implicit $r0"
        )
    };
    let (is_zero, has_overflowed) = ("0", "6");
    ARM.proved(&function("", is_zero), &function("nsw", is_zero));
    ARM.not_proved(&function("", has_overflowed), &function("nsw", has_overflowed));
}

#[test]
fn a_global_is_not_at_address_zero_unless_it_is_weak() {
    let before =
        "$x1 = ADR @g; $xzr = SUBSXri $x1, 0, 0, implicit-def $nzcv; $x0 = CSINCXr $xzr, $xzr, 1, implicit $nzcv; ret";
    let verdict = |ir: &str| outcome_in(ir, before, "$x0 = COPY $xzr; ret").verdict;
    assert_ne!(verdict("@g = global i32 0"), Verdict::Miscompile);
    assert_eq!(verdict("@g = extern_weak global i32"), Verdict::Miscompile);
}
