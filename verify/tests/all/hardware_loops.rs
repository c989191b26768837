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

/// Sums `$r1` words, in order or else with each load a trip ahead. `rotated` is what the kernel adds to the count.
fn summing(rotated: Option<i32>) -> String {
    let set_up = |count: &str, body: u32| {
        format!("J2_loop0r %bb.{body}, {count}, implicit-def $lc0, implicit-def $sa0, implicit-def $usr")
    };
    let end = |body: u32| END_LOOP.replace("%bb.2", &format!("%bb.{body}"));
    let head = "bb.0:; %0:intregs = COPY $r0; %1:intregs = COPY $r1; %2:intregs = A2_tfrsi 0";
    let tail = "bb.2:; $r0 = COPY %9; PS_jmpret $r31, implicit-def $pc, implicit $r0";
    let Some(kernel_trips) = rotated else {
        return format!(
            "{head}; {};
             bb.1:; successors: %bb.1, %bb.2; %3:intregs = PHI %0, %bb.0, %6, %bb.1; %4:intregs = PHI %2, %bb.0, %9, %bb.1;
             %5:intregs, %6:intregs = L2_loadri_pi %3, 4; %9:intregs = A2_add %4, %5; {}; {tail}",
            set_up("%1", 1),
            end(1)
        );
    };
    format!(
        "{head}; bb.3:; %10:intregs, %11:intregs = L2_loadri_pi %0, 4; %12:intregs = A2_addi %1, {kernel_trips}; {};
         %13:predregs = C2_cmpgtui %1, 1; J2_jumpf %13, %bb.5, implicit-def $pc;
         bb.4:; successors: %bb.4, %bb.5; %14:intregs = PHI %11, %bb.3, %18, %bb.4; %15:intregs = PHI %2, %bb.3, %19, %bb.4;
         %16:intregs = PHI %10, %bb.3, %17, %bb.4; %19:intregs = A2_add %15, %16; %17:intregs, %18:intregs = L2_loadri_pi %14, 4; {};
         bb.5:; %20:intregs = PHI %2, %bb.3, %19, %bb.4; %21:intregs = PHI %10, %bb.3, %17, %bb.4; %9:intregs = A2_add %20, %21; {tail}",
        set_up("%12", 4),
        end(4)
    )
}

#[test]
fn a_pipelined_loop_is_proved_for_a_few_trips() {
    let outcome = HEXAGON.expect(Verdict::Tested, &summing(None), &summing(Some(-1)));
    assert!(outcome.reason.unwrap().contains("up to 4 trips"));
    for kernel_trips in [0, -2] {
        assert_eq!(
            HEXAGON.outcome(&summing(None), &summing(Some(kernel_trips)), &Options::default()).verdict,
            Verdict::Miscompile
        );
    }
}

const CORTEX_M55: Subtarget = Subtarget("thumbv8.1m.main-none-eabi", "cortex-m55");

fn low_overhead(start: &str, end: &str, result: &str) -> String {
    format!(
        "bb.0:; $r5 = tMOVr $lr, @al; {start}; bb.1:; successors: %bb.1, %bb.2; $r0 = t2ADDri $r0, 3, @al, $noreg; {end};
         bb.2:; $r0 = tMOVr {result}, @al; $lr = tMOVr $r5, @al; tBX_RET @al, implicit $r0"
    )
}

#[test]
fn a_low_overhead_loop_makes_the_trips_of_its_pseudos() {
    let (start, end) = ("$lr = t2DoLoopStart $r1", "$lr = t2LoopDec $lr, 1; t2LoopEnd $lr, %bb.1");
    let (real_start, real_end) = ("$lr = t2DLS $r1", "$lr = t2LEUpdate $lr, %bb.1");
    CORTEX_M55.proved(&low_overhead(start, end, "$r0"), &low_overhead(real_start, real_end, "$r0"));
    CORTEX_M55.not_proved(&low_overhead(start, end, "$r0"), &low_overhead("$lr = t2DLS $r2", real_end, "$r0"));
    // `LE` leaves 1 in `lr`, and the pseudo 0.
    CORTEX_M55.not_proved(&low_overhead(start, end, "$lr"), &low_overhead(real_start, real_end, "$lr"));
}

#[test]
fn only_a_set_up_of_its_own_level_and_block_starts_a_loop() {
    let before = code(IS_POSITIVE, &counting(0), END_LOOP);
    let with = |set_up: &str| code(IS_POSITIVE, &format!("{}; {set_up}", counting(0)), END_LOOP);
    let written = "implicit-def $lc0, implicit-def $sa0, implicit-def $usr";
    HEXAGON.not_proved(&before, &with(&format!("J2_ploop1sr %bb.1, %7, {written}, implicit-def $p3")));
    HEXAGON.not_proved(&before, &with("J2_loop1r %bb.1, %7, implicit-def $lc1, implicit-def $sa1, implicit-def $sa0"));
}

#[test]
fn a_pipelined_set_up_must_name_the_block_that_its_loop_goes_back_to() {
    let set_up = "J2_ploop1sr %bb.1, $r1, implicit-def $lc0, implicit-def $sa0, implicit-def $p3, implicit-def $usr";
    let (once, body) = ("$r0 = A2_addi $r0, 1", format!("$r0 = M2_mpyi $r0, $r0; {END_LOOP}"));
    let end = "bb.3:; PS_jmpret $r31, implicit-def $pc, implicit $r0";
    let before = format!("bb.0:; {once}; {set_up}; bb.1:; bb.2:; successors: %bb.2, %bb.3; {body}; {end}");
    let after = format!("bb.0:; {set_up}; bb.1:; {once}; bb.2:; successors: %bb.2, %bb.3; {body}; {end}");
    HEXAGON.not_proved(&before, &after);
}

#[test]
fn the_end_of_a_low_overhead_loop_cannot_branch_forwards() {
    let code = |end: &str| {
        format!("bb.0:; successors: %bb.1, %bb.2; {end}; bb.1:; $r0 = tMOVr $r1, @al; bb.2:; tBX_RET @al, implicit $r0")
    };
    let outcome = CORTEX_M55.outcome(
        &code("$lr = t2LoopEndDec $lr, %bb.2"),
        &code("$lr = t2LEUpdate $lr, %bb.2"),
        &Options::default(),
    );
    assert_eq!(outcome.broken_rules[0].rule, "immediate-range");
}
