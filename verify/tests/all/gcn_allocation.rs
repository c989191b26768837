//! Leaving SSA form and allocating registers, where some lanes are switched off.

use passproof_verify::Verdict;

use crate::gcn_pairs::{expect, not_proved, proved, wrong};

const JOIN: &str = "$exec = S_OR_B64 $exec, $sgpr4_sgpr5";

/// `inside` runs in the lanes where `$vgpr0` is zero.
fn conditional(ahead: &str, inside: &str, behind: &str) -> String {
    format!(
        "bb.0:; {ahead}; $vcc = V_CMP_EQ_U32_e64 0, $vgpr0; $sgpr4_sgpr5 = S_AND_SAVEEXEC_B64 $vcc; S_CBRANCH_EXECZ %bb.2; bb.1:; {inside}; bb.2:; {behind}; SI_RETURN implicit $vgpr0"
    )
}

/// Each lane counts `counter` down to zero.
fn looping(ahead: &str, counter: &str, inside: &str, behind: &str) -> String {
    format!(
        "bb.0:; {ahead}; $sgpr4_sgpr5 = S_MOV_B64 0; bb.1:; {inside}; {counter} = V_ADD_U32_e32 -1, {counter}; $vcc = V_CMP_EQ_U32_e64 0, {counter}; $sgpr4_sgpr5 = S_OR_B64 $vcc, $sgpr4_sgpr5; $exec = S_ANDN2_B64 $exec, $sgpr4_sgpr5; S_CBRANCH_EXECNZ %bb.1; bb.2:; {behind}; SI_RETURN implicit $vgpr0"
    )
}

#[test]
fn a_register_may_be_reused_while_other_lanes_wait_with_it() {
    let inside = "%1:vgpr_32 = V_NOT_B32_e32 $vgpr2; %0:vgpr_32 = V_ADD_U32_e32 1, %1";
    let before = conditional("%0:vgpr_32 = COPY $vgpr1", inside, &format!("{JOIN}; $vgpr0 = COPY %0"));
    let inside = "$vgpr1 = V_NOT_B32_e32 $vgpr2; $vgpr1 = V_ADD_U32_e32 1, $vgpr1";
    proved(&before, &conditional("", inside, &format!("{JOIN}; $vgpr0 = COPY $vgpr1")));
    wrong(&before, &conditional("", inside, &format!("$vgpr0 = COPY $vgpr1; {JOIN}")));
}

#[test]
fn a_spill_must_follow_the_join() {
    let slot = "stack: [{id: 0, type: spill-slot, size: 4, alignment: 4}]|";
    let (save, reload) =
        ("SI_SPILL_V32_SAVE $vgpr1, %stack.0, $sgpr32, 0", "$vgpr0 = SI_SPILL_V32_RESTORE %stack.0, $sgpr32, 0");
    let before =
        conditional("%0:vgpr_32 = COPY $vgpr1", "%0:vgpr_32 = V_NOT_B32_e32 %0", &format!("{JOIN}; $vgpr0 = COPY %0"));
    let after = |behind: String| format!("{slot}{}", conditional("", "$vgpr1 = V_NOT_B32_e32 $vgpr1", &behind));
    proved(&before, &after(format!("{JOIN}; {save}; {reload}")));
    not_proved(&before, &after(format!("{save}; {JOIN}; {reload}")));
}

#[test]
fn an_undefined_part_is_kept_in_the_lanes_that_are_off() {
    let behind = format!("{JOIN}; $vgpr0 = COPY %0.sub0");
    let before = conditional("%0:vreg_64 = COPY $vgpr2_vgpr3", "undef %0.sub0:vreg_64 = V_MOV_B32_e32 7", &behind);
    let after = |register: &str| {
        conditional("", &format!("{register} = V_MOV_B32_e32 7"), &format!("{JOIN}; $vgpr0 = COPY {register}"))
    };
    proved(&before, &after("$vgpr2"));
    wrong(&before, &after("$vgpr3"));
}

#[test]
fn a_lane_keeps_the_value_of_its_own_last_trip() {
    let (inside, behind) = ("%1:vgpr_32 = V_ADD_U32_e32 %0, $vgpr1", format!("{JOIN}; $vgpr0 = COPY %1"));
    let before = looping("%0:vgpr_32 = V_MOV_B32_e32 2", "%0:vgpr_32", inside, &behind);
    let after = |behind: String| {
        looping("$vgpr0 = V_MOV_B32_e32 2", "$vgpr0", "$vgpr2 = V_ADD_U32_e32 $vgpr0, $vgpr1", &behind)
    };
    proved(&before, &after(format!("{JOIN}; $vgpr0 = COPY $vgpr2")));
    not_proved(&before, &after(format!("$vgpr0 = COPY $vgpr2; {JOIN}")));
}

#[test]
fn a_waterfall_needs_its_operand_only_in_the_lanes_that_have_yet_to_run() {
    let function = |result: &str, ahead: &str| {
        format!(
            "bb.0:; {ahead}; $sgpr8_sgpr9 = COPY $exec; bb.1:; $sgpr6 = V_READFIRSTLANE_B32 $vgpr1; $vcc = V_CMP_EQ_U32_e64 $sgpr6, $vgpr1; $sgpr4_sgpr5 = S_AND_SAVEEXEC_B64 $vcc; {result} = V_MOV_B32_e32 $sgpr6; $exec = S_XOR_B64_term $exec, $sgpr4_sgpr5; S_CBRANCH_EXECNZ %bb.1; bb.2:; $exec = COPY $sgpr8_sgpr9; $vgpr0 = COPY {result}; SI_RETURN implicit $vgpr0"
        )
    };
    let before = function("%0:vgpr_32", "");
    proved(&before, &function("$vgpr1", ""));
    wrong(&before, &function("$vgpr1", "$vgpr1 = COPY $vgpr2"));
}

#[test]
fn a_scalar_of_the_loop_does_not_stand_for_its_copy_in_each_lane() {
    let function = |result: &str| {
        let inside = "$sgpr6 = S_ADD_I32 $sgpr6, 1; %1:vgpr_32 = COPY $sgpr6";
        looping("%0:vgpr_32 = COPY $vgpr0", "%0:vgpr_32", inside, &format!("{JOIN}; $vgpr0 = {result}"))
    };
    proved(&function("COPY %1"), &function("V_MOV_B32_e32 %1"));
    not_proved(&function("COPY %1"), &function("COPY $sgpr6"));
}

/// `%3` is 1 in the lanes where `$vgpr0` is zero, and `$vgpr1` in the others.
fn choosing(ahead: &str, inside: &str, behind: &str) -> String {
    format!(
        "bb.0:; %0:vgpr_32 = COPY $vgpr1; %1:sreg_64 = V_CMP_EQ_U32_e64 0, $vgpr0; {ahead}; %2:sreg_64 = SI_IF %1, %bb.2; bb.1:; %4:vgpr_32 = V_MOV_B32_e32 1; {inside}; bb.2:; {behind}; $vgpr0 = COPY %3; SI_RETURN implicit $vgpr0"
    )
}

#[test]
fn each_lane_takes_the_input_of_its_own_way_into_a_phi() {
    let before = choosing("", "", "%3:vgpr_32 = PHI %0, %bb.0, %4, %bb.1; SI_END_CF %2");
    let (first, second) = ("%3:vgpr_32 = COPY %0", "%3:vgpr_32 = COPY %4");
    proved(&before, &choosing(first, second, "SI_END_CF %2"));
    wrong(&before, &choosing(first, "", &format!("{second}; SI_END_CF %2").replace("%4", "%0")));
    // Right for a wave whose lanes all go the same way.
    let whole_wave = "%5:sreg_64 = S_OR_SAVEEXEC_B64 %2; %3:vgpr_32 = V_MOV_B32_e32 1; $exec = COPY %5";
    not_proved(&before, &choosing(first, whole_wave, "SI_END_CF %2"));
}

#[test]
fn lowered_control_flow_brings_every_lane_back() {
    let before = choosing("%3:vgpr_32 = COPY %0", "%3:vgpr_32 = COPY %4", "SI_END_CF %2");
    let after = |saved: &str| {
        let narrowing =
            format!("%5:sreg_64 = S_AND_B64 $exec, %1; %2:sreg_64 = COPY {saved}; $exec = S_MOV_B64_term %5");
        before
            .replace("%2:sreg_64 = SI_IF %1, %bb.2", &format!("{narrowing}; S_CBRANCH_EXECZ %bb.2"))
            .replace("SI_END_CF %2", "$exec = S_OR_B64 $exec, %2")
    };
    proved(&before, &after("$exec"));
    wrong(&before, &after("%5"));
}

#[test]
fn callee_saved_vgprs_are_free_until_the_frame_is_laid_out() {
    let function =
        |code: &str| format!("frameInfo: {{isCalleeSavedInfoValid: true}}|{code}; SI_RETURN implicit $vgpr0");
    let through = |register: &str| function(&format!("{register} = V_NOT_B32_e32 $vgpr0; $vgpr0 = COPY {register}"));
    proved(&through("%0:vgpr_32"), &through("$vgpr40"));
    wrong(&through("$vgpr1"), &through("$vgpr40"));
}

#[test]
fn a_scalar_comes_back_from_its_own_lane() {
    let slot = "stack: [{id: 0, type: spill-slot, size: 4, alignment: 4, stack-id: sgpr-spill}]|";
    let rest = "$vgpr0 = V_MOV_B32_e32 $sgpr5; SI_RETURN implicit $vgpr0";
    let before = format!("{slot}SI_SPILL_S32_SAVE $sgpr4, %stack.0; $sgpr5 = SI_SPILL_S32_RESTORE %stack.0; {rest}");
    let after = |between: &str, lane: u32| {
        format!(
            "$vgpr9 = SI_SPILL_S32_TO_VGPR $sgpr4, 3, $vgpr9; {between}; $sgpr5 = SI_RESTORE_S32_FROM_VGPR $vgpr9, {lane}; {rest}"
        )
    };
    proved(&before, &after("$vgpr9 = SI_SPILL_S32_TO_VGPR $sgpr6, 4, $vgpr9", 3));
    not_proved(&before, &after("", 4));
    not_proved(&before, &after("$vgpr9 = SI_SPILL_S32_TO_VGPR $sgpr6, 3, $vgpr9", 3));
    not_proved(&before, &after("$vgpr9 = V_MOV_B32_e32 0", 3));
    expect(Verdict::Unsupported, &before.replace(", stack-id: sgpr-spill", ""), &after("", 3));
}

/// `then` runs in the lanes where `$vgpr0` is zero, and `otherwise` in the rest.
fn two_armed(ahead: &str, then: &str, otherwise: &str, behind: &str) -> String {
    format!(
        "bb.0:; {ahead}; $vcc = V_CMP_EQ_U32_e64 0, $vgpr0; $sgpr4_sgpr5 = S_AND_SAVEEXEC_B64 $vcc; $sgpr4_sgpr5 = S_XOR_B64 $exec, $sgpr4_sgpr5; S_CBRANCH_EXECZ %bb.2; bb.1:; {then}; bb.2:; $sgpr4_sgpr5 = S_OR_SAVEEXEC_B64 $sgpr4_sgpr5; $exec = S_XOR_B64 $exec, $sgpr4_sgpr5; S_CBRANCH_EXECZ %bb.4; bb.3:; {otherwise}; bb.4:; {JOIN}; {behind}; SI_RETURN implicit $vgpr0"
    )
}

#[test]
fn what_the_first_arm_writes_outlasts_an_else_that_leaves_it_alone() {
    let other = "$vgpr3 = V_NOT_B32_e32 $vgpr3";
    let before = two_armed("%0:vgpr_32 = COPY $vgpr1", "%0:vgpr_32 = V_MOV_B32_e32 7", other, "$vgpr0 = COPY %0");
    let after = |then: &str| two_armed("", then, other, "$vgpr0 = COPY $vgpr1");
    proved(&before, &after("$vgpr1 = V_MOV_B32_e32 7"));
    // No random state shows this one.
    let rarely = "$sgpr8 = S_MOV_B32 305419896; $vcc = V_CMP_EQ_U32_e64 $sgpr8, $vgpr2; $vgpr1 = V_CNDMASK_B32_e64 0, 7, 0, 8, $vcc";
    not_proved(&before, &after(rarely));
}

#[test]
fn a_spill_under_a_mask_leaves_the_slot_alone_in_the_other_lanes() {
    let slot = "stack: [{id: 0, type: spill-slot, size: 4, alignment: 4}]|";
    let save = |register: &str| format!("SI_SPILL_V32_SAVE {register}, %stack.0, $sgpr32, 0");
    let before = conditional(
        "%0:vgpr_32 = COPY $vgpr1",
        "%0:vgpr_32 = V_NOT_B32_e32 $vgpr2",
        &format!("{JOIN}; $vgpr0 = COPY %0"),
    );
    let after = |ahead: &str| {
        let inside = format!("$vgpr1 = V_NOT_B32_e32 $vgpr2; {}", save("$vgpr1"));
        let behind = format!("{JOIN}; $vgpr0 = SI_SPILL_V32_RESTORE %stack.0, $sgpr32, 0");
        format!("{slot}{}", conditional(ahead, &inside, &behind))
    };
    proved(&before, &after(&save("$vgpr1")));
    not_proved(&before, &after(&save("$vgpr3")));
}

/// `$sgpr12_sgpr13` and `$sgpr14_sgpr15` lack only lanes that no random state has, and `$sgpr10_sgpr11` is the first mask.
fn with_rare_masks(code: &str) -> String {
    format!(
        "bb.0:; $sgpr10_sgpr11 = COPY $exec; $sgpr8 = S_MOV_B32 305419896; $sgpr12_sgpr13 = V_CMP_NE_U32_e64 $sgpr8, $vgpr0; $sgpr14_sgpr15 = V_CMP_NE_U32_e64 $sgpr8, $vgpr1; {code}; SI_RETURN implicit $vgpr0"
    )
}

const PARK: [&str; 2] = ["$exec = S_AND_B64 $exec, $sgpr12_sgpr13", "$exec = S_AND_B64 $exec, $sgpr14_sgpr15"];
const WAKE_ALL: &str = "$exec = S_OR_B64 $exec, $sgpr10_sgpr11";

#[test]
fn lanes_that_wake_first_do_not_refill_the_registers_of_the_others() {
    let code = |middle: [&str; 2]| {
        let first = "$sgpr16_sgpr17 = S_XOR_B64 $sgpr12_sgpr13, $sgpr10_sgpr11; $vgpr2 = V_MOV_B32_e32 1";
        let wakes = format!("$exec = S_OR_B64 $exec, $sgpr16_sgpr17; {WAKE_ALL}");
        with_rare_masks(&format!("{first}; {}; {}; {wakes}; $vgpr0 = COPY $vgpr2", PARK[0], middle.join("; ")))
    };
    let write = "$vgpr2 = V_MOV_B32_e32 2";
    not_proved(&code([write, PARK[1]]), &code([PARK[1], write]));
}

#[test]
fn a_second_write_in_a_block_leaves_the_lanes_alone_that_wait() {
    let code = |end: [&str; 2]| {
        with_rare_masks(&format!("%2:vgpr_32 = V_MOV_B32_e32 1; {}; {}; $vgpr0 = COPY %2", PARK[0], end.join("; ")))
    };
    let write = "%2:vgpr_32 = V_MOV_B32_e32 2";
    not_proved(&code([write, WAKE_ALL]), &code([WAKE_ALL, write]));
}

#[test]
fn a_lane_that_wakes_on_one_path_needs_what_was_written_before_it_waited() {
    let code = |start: [&str; 2]| {
        let fork = format!("S_CMP_EQ_U32 $sgpr4, 0; S_CBRANCH_SCC1 %bb.2; bb.1:; {WAKE_ALL}; bb.2:");
        with_rare_masks(&format!("{}; {fork}; $vgpr0 = V_ADD_U32_e32 1, %3; {WAKE_ALL}", start.join("; ")))
    };
    let write = "%3:vgpr_32 = V_ADD_U32_e32 5, $vgpr1";
    not_proved(&code([write, PARK[0]]), &code([PARK[0], write]));
}

#[test]
fn with_no_lane_active_the_first_lane_is_one_that_is_off() {
    let code = |start: [&str; 2]| {
        let read = "$sgpr16 = V_READFIRSTLANE_B32 $vgpr3";
        with_rare_masks(&format!("{}; {read}; {WAKE_ALL}; $vgpr0 = V_MOV_B32_e32 $sgpr16", start.join("; ")))
    };
    let write = "$vgpr3 = V_MOV_B32_e32 5";
    not_proved(&code([write, PARK[0]]), &code([PARK[0], write]));
}

#[test]
fn two_undefined_values_do_not_cancel_out() {
    let behind = format!("{JOIN}; $vgpr0 = COPY %0");
    let dead_twin = "%2:vgpr_32 = IMPLICIT_DEF; %3:vgpr_32 = IMPLICIT_DEF; %4:vgpr_32 = V_ADD_U32_e32 %2, %3";
    let inside = format!("{dead_twin}; %1:vgpr_32 = COPY $vgpr2; %0:vgpr_32 = V_SUB_U32_e32 %1, $vgpr2");
    let before = conditional("%0:vgpr_32 = COPY $vgpr1", &inside, &behind);
    let after = |inside: &str| conditional("", inside, &format!("{JOIN}; $vgpr0 = COPY $vgpr1"));
    proved(&before, &after("$vgpr3 = COPY $vgpr2; $vgpr1 = V_SUB_U32_e32 $vgpr3, $vgpr2"));
    not_proved(&before, &after("$vgpr3 = IMPLICIT_DEF; $vgpr4 = IMPLICIT_DEF; $vgpr1 = V_SUB_U32_e32 $vgpr3, $vgpr4"));
    not_proved(&before, &after("$vgpr1 = V_SUB_U32_e32 undef $vgpr3, undef $vgpr4"));
}

#[test]
fn two_operands_may_come_to_share_a_register() {
    let behind = format!("{JOIN}; $vgpr0 = COPY %0");
    let inside = "%1:vgpr_32 = COPY $vgpr2; %0:vgpr_32 = V_MUL_LO_U32_e64 %1, $vgpr2";
    let before = conditional("%0:vgpr_32 = COPY $vgpr1", inside, &behind);
    proved(
        &before,
        &conditional("", "$vgpr1 = V_MUL_LO_U32_e64 $vgpr2, $vgpr2", &format!("{JOIN}; $vgpr0 = COPY $vgpr1")),
    );
}

/// Returns `$vgpr1` in the lanes of `mask`, and otherwise `%0` or `$vgpr5`, which the lanes of the condition increment.
fn selecting(kept: &str, ahead: &str, inside: &str, mask: &str) -> String {
    let behind = format!("{JOIN}; {mask}; $vgpr0 = V_CNDMASK_B32_e64 0, {kept}, 0, $vgpr1, $sgpr8_sgpr9");
    let inside = format!("{kept} = V_ADD_U32_e32 1, $vgpr2; {inside}");
    conditional(&format!("{kept} = V_MOV_B32_e32 7; {ahead}"), &inside, &behind)
}

#[test]
fn two_undefined_scalars_do_not_cancel_out() {
    let if_rare = "S_CMP_EQ_U32 $sgpr6, 74565; $sgpr8_sgpr9 = S_CSELECT_B64 $sgpr10_sgpr11, 0";
    let zero = format!("$sgpr10_sgpr11 = S_XOR_B64 $sgpr0_sgpr1, $sgpr0_sgpr1; {if_rare}");
    let before = selecting("%0:vgpr_32", "", "", &zero);
    proved(&before, &selecting("$vgpr5", "", "", &zero));
    let undefined = "$sgpr12_sgpr13 = IMPLICIT_DEF; $sgpr14_sgpr15 = IMPLICIT_DEF";
    let mask = format!("{undefined}; $sgpr10_sgpr11 = S_XOR_B64 $sgpr12_sgpr13, $sgpr14_sgpr15; {if_rare}");
    not_proved(&before, &selecting("$vgpr5", "", "", &mask));
}

#[test]
fn two_values_that_refine_one_operand_are_not_equal() {
    let compared = |first: &str, second: &str, other: &str| {
        format!(
            "$sgpr10_sgpr11 = V_CMP_EQ_U32_e64 3, {first}; $sgpr12_sgpr13 = V_CMP_EQ_U32_e64 3, {second}; $sgpr8_sgpr9 = S_XOR_B64 $sgpr10_sgpr11, {other}"
        )
    };
    let zero = compared("%1", "%1", "$sgpr10_sgpr11");
    let before = selecting("%0:vgpr_32", "%1:vgpr_32 = IMPLICIT_DEF", "%1:vgpr_32 = COPY $vgpr2", &zero);
    let after = |other: &str| {
        let (ahead, inside) =
            ("$vgpr6 = COPY $vgpr0; $vgpr7 = COPY $vgpr1", "$vgpr6 = COPY $vgpr2; $vgpr7 = COPY $vgpr2");
        selecting("$vgpr5", ahead, inside, &compared("$vgpr6", "$vgpr7", other))
    };
    proved(&before, &after("$sgpr10_sgpr11"));
    not_proved(&before, &after("$sgpr12_sgpr13"));
}

#[test]
fn inline_assembly_may_overwrite_the_saved_mask() {
    let function = |kept: &str, clobbered: &str| {
        let assembly = format!("INLINEASM &\"\", 0, 12, implicit-def early-clobber {clobbered}");
        selecting(kept, "", &assembly, "$sgpr8_sgpr9 = S_MOV_B64 0")
    };
    proved(&function("%0:vgpr_32", "$sgpr20"), &function("$vgpr5", "$sgpr20"));
    let before = function("%0:vgpr_32", "$sgpr20");
    not_proved(&before, &function("$vgpr5", "$sgpr20").replace("$sgpr4_sgpr5", "$sgpr20_sgpr21"));
}

#[test]
fn a_call_in_a_waterfall_keeps_the_lanes_that_wait() {
    let function = |kept: &str, result: &str| {
        let call = "$sgpr30_sgpr31 = SI_CALL $sgpr16_sgpr17, 0, csr_amdgpu, implicit $vgpr0, implicit-def $vgpr0";
        format!(
            "bb.0:; {kept} = COPY $vgpr2; $sgpr34_sgpr35 = COPY $exec;
             bb.1:; $sgpr16 = V_READFIRSTLANE_B32 $vgpr41; $vcc = V_CMP_EQ_U32_e64 $sgpr16, $vgpr41; $sgpr36_sgpr37 = S_AND_SAVEEXEC_B64 $vcc; {call}; {result} = COPY $vgpr0; $exec = S_XOR_B64_term $exec, $sgpr36_sgpr37; S_CBRANCH_EXECNZ %bb.1;
             bb.2:; $exec = S_MOV_B64 $sgpr34_sgpr35; $vgpr0 = V_SUB_U32_e32 {kept}, {result}; SI_RETURN implicit $vgpr0"
        )
    };
    let before = function("%0:vgpr_32", "%1:vgpr_32");
    proved(&before, &function("$vgpr40", "$vgpr1"));
    not_proved(&before, &function("$vgpr3", "$vgpr1"));
}

#[test]
fn a_stand_in_sees_only_the_active_lanes_of_an_allocated_register() {
    let before =
        "S_NOP 0, implicit-def %0:vgpr_32; S_NOP 0, implicit-def %1:vgpr_32; S_NOP 0, implicit %0, implicit %1";
    let after = |uses: &str| {
        format!("S_NOP 0, implicit-def $vgpr0; $vgpr1 = COPY $vgpr0; S_NOP 0, implicit-def $vgpr0; S_NOP 0, {uses}")
    };
    proved(before, &after("implicit $vgpr1, implicit $vgpr0"));
    wrong(before, &after("implicit $vgpr0, implicit $vgpr1"));
}

#[test]
fn one_instruction_may_begin_two_parts_of_a_register() {
    let results = |first: &str, second: &str| format!("S_NOP 0, implicit-def {first}, implicit-def {second}");
    let behind = "$sgpr4_sgpr5 = COPY %2; SI_RETURN implicit $sgpr4_sgpr5";
    let copies = "undef %2.sub0:sreg_64 = COPY %0; %2.sub1:sreg_64 = COPY %1";
    let before = format!("{}; {copies}; {behind}", results("%0:sreg_32", "%1:sreg_32"));
    proved(&before, &format!("{}; {behind}", results("undef %2.sub0:sreg_64", "undef %2.sub1")));
    wrong(&before, &format!("{}; {behind}", results("undef %2.sub1:sreg_64", "undef %2.sub0")));
}

#[test]
fn a_kill_flag_is_not_false_for_lanes_that_only_a_stand_in_reads() {
    let function = |flag: &str| {
        format!(
            "tracksRegLiveness: true| bb.0:; liveins: $vgpr0_vgpr1; $vgpr2 = V_MOV_B32_e32 {flag} $vgpr1, implicit $exec; $vgpr3 = V_MOV_B32_e32 $vgpr0, implicit $exec, implicit $vgpr0_vgpr1; $vgpr1 = V_MOV_B32_e32 $vgpr2, implicit $exec; S_NOP 0, implicit $vgpr1; S_ENDPGM 0"
        )
    };
    crate::GCN.expect(Verdict::Unsupported, &function(""), &function("killed"));
}
