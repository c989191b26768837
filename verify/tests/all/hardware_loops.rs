//! Loops that a counter of the hardware ends.

use super::*;

/// Stores `$r1` words, behind `guard`.
fn code(guard: &str, set_up: &str, latch: &str) -> String {
    format!(
        "%0:intregs = COPY $r0; %1:intregs = COPY $r1; %2:predregs = {guard}; J2_jumpf %2, %bb.3, implicit-def $pc;
         bb.1:; %3:intregs = A2_tfrsi 0; {set_up};
         bb.2:; successors: %bb.2, %bb.3; %4:intregs = PHI %3, %bb.1, %5, %bb.2; S4_storeri_rr %0, %4, 2, %4; %5:intregs = A2_addi %4, 1; {latch};
         bb.3:; PS_jmpret $r31, implicit-def $pc"
    )
}

const COMPARE: &str = "%6:predregs = C2_cmpgt %1, %5; J2_jumpt %6, %bb.2, implicit-def $pc";
const END_LOOP: &str = "ENDLOOP0 %bb.2, implicit-def $pc, implicit-def $lc0, implicit $sa0, implicit $lc0";
const IS_POSITIVE: &str = "C2_cmpgti %1, 0";

fn counting(extra: i32) -> String {
    format!(
        "%7:intregs = A2_addi %1, {extra}; J2_loop0r %bb.2, %7, implicit-def $lc0, implicit-def $sa0, implicit-def $usr"
    )
}

#[test]
fn a_counter_stands_for_the_induction_variable() {
    HEXAGON.proved(&code(IS_POSITIVE, "", COMPARE), &code(IS_POSITIVE, &counting(0), END_LOOP));
}

#[test]
fn a_trip_too_many_or_too_few_is_not_proved() {
    for extra in [1, -1] {
        HEXAGON.not_proved(&code(IS_POSITIVE, "", COMPARE), &code(IS_POSITIVE, &counting(extra), END_LOOP));
    }
}

#[test]
fn a_loop_that_may_start_past_its_bound_needs_more_than_the_distance() {
    let guard = "C2_cmpgti %1, -5";
    HEXAGON.not_proved(&code(guard, "", COMPARE), &code(guard, &counting(0), END_LOOP));
}
