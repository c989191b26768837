//! What only the GPUs have: several memories, promises of range, and writes that no operand names.

use crate::{GCN, R600};

fn returning(code: &str) -> String {
    format!("{code}; S_ENDPGM 0, implicit $vgpr2")
}

const READ: &str = "$vgpr2 = DS_READ_B32_gfx9 $vgpr0, 0, 0";

#[test]
fn one_address_in_two_memories_is_two_bytes() {
    let scratch = "$vgpr2 = SCRATCH_LOAD_DWORD $vgpr0, 0, 0";
    GCN.wrong(&returning(READ), &returning(scratch));
    GCN.wrong(&returning(READ), &returning(&format!("{scratch}; {READ}")));
}

#[test]
fn only_the_stacks_memory_has_a_dead_frame() {
    let function = |store: &str| {
        format!("stack: [{{id: 0, size: 8, alignment: 4}}]|$vgpr0 = V_MOV_B32_e32 %stack.0; {store}; S_ENDPGM 0")
    };
    GCN.proved(&function("SCRATCH_STORE_DWORD $vgpr1, $vgpr0, 0, 0"), &function(""));
    GCN.wrong(&function("DS_WRITE_B32_gfx9 $vgpr0, $vgpr1, 0, 0"), &function(""));
}

#[test]
fn only_before_promises_where_a_pointer_points() {
    let load = |opcode: &str| returning(&format!("$vgpr2 = {opcode} $vgpr0_vgpr1, 0, 0"));
    GCN.proved(&load("GLOBAL_LOAD_DWORD"), &load("FLAT_LOAD_DWORD"));
    GCN.not_proved(&load("FLAT_LOAD_DWORD"), &load("GLOBAL_LOAD_DWORD"));
}

#[test]
fn only_before_promises_to_stay_in_range() {
    let limited = |limit: &str| returning(&format!("$m0 = S_MOV_B32 {limit}; $vgpr2 = DS_READ_B32 $vgpr0, 0, 0"));
    let subtarget = crate::Subtarget("amdgcn", "gfx803");
    subtarget.proved(&limited("$sgpr0"), &limited("$sgpr0").replace("S_MOV_B32", "COPY"));
    subtarget.not_proved(&limited("$sgpr0"), &limited("$sgpr1"));
    let storing = |limit: &str| format!("$m0 = S_MOV_B32 {limit}; DS_WRITE_B32 $vgpr0, $vgpr1, 0, 0; S_ENDPGM 0");
    subtarget.not_proved(&storing("$sgpr0"), &storing("$sgpr1"));
}

#[test]
fn a_lane_that_is_off_still_sees_scalar_code() {
    let function = |source: &str| {
        let is_off = "$vgpr2 = V_MOV_B32_e32 0";
        format!("{is_off}; S_CMP_EQ_U64 $exec, 0; $sgpr0 = S_CSELECT_B32 {source}, 0; S_ENDPGM 0, implicit $sgpr0")
    };
    GCN.wrong(&function("1"), &function("2"));
}

#[test]
fn a_fragment_shows_what_it_wrote_indirectly() {
    let function = |source: &str| {
        format!(
            "CF_ALU 0, 0, 0, 0, 0, 0, 0, 3, 1; $ar_x = MOVA_INT_eg 0, 0, 0, 0, $t4_x, 0, 0, 0, -1, 1, $pred_sel_off, 0, 0; $addr0_x = MOV 1, 0, 1, 0, {source}, 0, 0, 0, -1, 1, $pred_sel_off, 0, 0, implicit killed $ar_x; $t0_x = MOV 1, 0, 0, 0, $t1_y, 0, 0, 0, -1, 1, $pred_sel_off, 0, 0; RETURN"
        )
    };
    R600.wrong(&function("$t5_y"), &function("$t6_y"));
}

/// A divergent loop with a vector counter `%2`, a scalar one `%3`, and `inside`. `outside` leaves the result in `%9`.
fn leaving(inside: &str, outside: &str) -> String {
    format!(
        "bb.0:; %0:vgpr_32 = COPY $vgpr0; %1:sreg_64 = S_MOV_B64 0; %11:sreg_32 = COPY $sgpr0; bb.1:; %2:vgpr_32 = PHI %0, %bb.0, %5, %bb.1; %3:sreg_32 = PHI %11, %bb.0, %12, %bb.1; %4:sreg_64 = PHI %1, %bb.0, %7, %bb.1; %12:sreg_32 = S_ADD_I32 %3, 1; %5:vgpr_32 = V_ADD_U32_e32 1, %2; {inside}; %6:sreg_64 = V_CMP_EQ_U32_e64 %5, 0; %7:sreg_64 = SI_IF_BREAK %6, %4; SI_LOOP %7, %bb.1; bb.2:; SI_END_CF %7; {outside}; S_ENDPGM 0, implicit %9"
    )
}

#[test]
fn a_lane_that_left_a_loop_early_may_compute_a_value_anew() {
    let compared = "%9:sreg_64 = V_CMP_EQ_U32_e64 %8, 7";
    let sunk = |computed: &str| leaving("", &format!("{computed}; {compared}"));
    for computed in [
        "%8:vgpr_32 = V_AND_B32_e32 255, %5",
        "%13:sreg_32 = S_MOV_B32 255; %8:vgpr_32 = V_AND_B32_e32 %13, %5",
        "%13:vgpr_32 = V_AND_B32_e32 255, %2; %8:vgpr_32 = V_XOR_B32_e32 %11, %13",
    ] {
        GCN.proved(&leaving(computed, compared), &sunk(computed));
        GCN.not_proved(&leaving(computed, compared), &sunk(&computed.replace("255", "254")));
        GCN.not_proved(&sunk(computed), &leaving(computed, compared));
    }
}

#[test]
fn a_value_may_be_computed_anew_for_one_reader_of_two() {
    let function = |compared: &str| {
        let outside = format!("DS_WRITE_B32_gfx9 %0, %8, 0, 0; %9:sreg_64 = {compared}");
        leaving("%8:vgpr_32 = V_AND_B32_e32 255, %5", &outside)
    };
    let before = function("V_CMP_EQ_U32_e64 %8, %11");
    GCN.proved(&before, &function("V_CMP_EQ_U32_sdwa 0, %5, 0, %11, 0, 0, 6"));
    GCN.not_proved(&before, &function("V_CMP_EQ_U32_sdwa 0, %5, 0, %11, 0, 1, 6"));
}

#[test]
fn a_value_is_not_computed_anew_from_what_has_changed() {
    let compared = "%9:sreg_64 = V_CMP_EQ_U32_e64 %8, 7";
    for (source, between) in [("%3", ""), ("$sgpr5", "$sgpr5 = COPY %11"), ("$exec_lo", "")] {
        let computed = format!("%8:vgpr_32 = V_AND_B32_e64 {source}, %5");
        let before = leaving(&computed, &format!("{between}; {compared}"));
        GCN.not_proved(&before, &leaving("", &format!("{between}; {computed}; {compared}")));
    }
    let (selected, changed) = ("%8:vgpr_32 = V_CNDMASK_B32_e32 0, %5", "$vcc = S_MOV_B64 0");
    let before = leaving(selected, &format!("{changed}; {compared}"));
    GCN.not_proved(&before, &leaving("", &format!("{changed}; {selected}; {compared}")));
}

#[test]
fn a_value_is_not_computed_anew_for_fewer_lanes_than_see_it() {
    let computed = "%8:vgpr_32 = V_AND_B32_e32 255, %5";
    let read = "%9:sreg_32 = V_READLANE_B32 %8, 0";
    let before = leaving(computed, &format!("%13:vgpr_32 = COPY %8; $exec = S_MOV_B64 0; {read}"));
    GCN.not_proved(&before, &leaving("", &format!("$exec = S_MOV_B64 0; {computed}; {read}")));
}

#[test]
fn a_value_is_not_computed_anew_for_lanes_that_never_computed_it() {
    let function = |inside: &str, outside: &str| {
        format!(
            "%0:vgpr_32 = COPY $vgpr0; %1:vgpr_32 = COPY $vgpr1; %2:sreg_64 = S_AND_SAVEEXEC_B64 $sgpr0_sgpr1; {inside}; $exec = S_MOV_B64 %2; {outside}; S_ENDPGM 0, implicit %9"
        )
    };
    let (other, its_reader) = ("%20:vgpr_32 = V_MOV_B32_e32 %0", "%21:vgpr_32 = V_MOV_B32_e32 %20");
    let (sum, cleared) = ("%8:vgpr_32 = nuw V_ADD_U32_e32 %0, %1", "%9:vgpr_32 = V_AND_B32_e32 0, %8");
    GCN.not_proved(&function(sum, cleared), &function(other, &format!("{its_reader}; {sum}; {cleared}")));

    let merged = "%8:vgpr_32 = V_MOV_B32_sdwa 0, %0, 0, 5, 2, 4, implicit $exec, implicit %1(tied-def 0)";
    let read = "%9:vgpr_32 = V_MOV_B32_e32 %8";
    GCN.not_proved(&function(merged, read), &function(other, &format!("{its_reader}; {merged}; {read}")));
}

#[test]
fn a_change_to_a_field_with_no_model_is_not_proved() {
    let before = "CF_ALU 0, 0, 0, 2, 0, 0, 0, 0, 1; RAT_WRITE_CACHELESS_32_eg $t0_x, $t1_x, 1; RETURN";
    R600.not_proved(before, &before.replace("$t1_x, 1", "$t1_x, 0"));
    R600.not_proved(before, &before.replace("0, 2, 0", "0, 1, 0"));
    let with_two_clauses = format!("CF_ALU 0, 0, 0, 2, 0, 0, 0, 0, 1; {before}");
    R600.proved(&with_two_clauses, before);
    R600.not_proved(&with_two_clauses, &before.replace("$t1_x, 1", "$t1_x, 0"));
    R600.not_proved(&with_two_clauses, &before.replace("0, 2, 0", "0, 1, 0"));
}

#[test]
fn a_comparison_in_no_lane_is_not_poison() {
    let function = |flag: &str, exec: &str| {
        format!(
            "$vgpr0 = {flag} V_ADD_U32_e32 $vgpr1, $vgpr2; $exec = S_MOV_B64 {exec}; $sgpr0_sgpr1 = V_CMP_EQ_U32_e64 $vgpr0, 7; S_ENDPGM 0, implicit $sgpr0_sgpr1"
        )
    };
    GCN.proved(&function("", "0"), &function("nsw", "0"));
    GCN.not_proved(&function("", "1"), &function("nsw", "1"));
    let when_zero = |exec: &str| {
        let compared = function("nsw", exec);
        format!("bb.0:; S_CMP_EQ_U64 $sgpr4_sgpr5, 0; S_CBRANCH_SCC1 %bb.2; bb.1:; S_ENDPGM 0; bb.2:; {compared}")
    };
    GCN.proved(&when_zero("0"), &when_zero("$sgpr4_sgpr5"));
}

#[test]
fn a_value_from_an_outer_divergent_loop_reaches_an_inner_one() {
    let function = |operand: &str| {
        format!(
            "bb.0:; %0:vgpr_32 = COPY $vgpr0; %1:sreg_64 = S_MOV_B64 0; bb.1:; %2:vgpr_32 = PHI %0, %bb.0, %5, %bb.3; %3:sreg_64 = PHI %1, %bb.0, %9, %bb.3; %20:vgpr_32 = V_MOV_B32_e32 5; %21:vgpr_32 = V_MOV_B32_e32 6; bb.2:; %4:vgpr_32 = PHI %2, %bb.1, %5, %bb.2; %6:sreg_64 = PHI %1, %bb.1, %8, %bb.2; %5:vgpr_32 = V_ADD_U32_e32 {operand}, %4; DS_WRITE_B32_gfx9 %5, %2, 0, 0; %7:sreg_64 = V_CMP_EQ_U32_e64 %5, 0; %8:sreg_64 = SI_IF_BREAK %7, %6; SI_LOOP %8, %bb.2; bb.3:; SI_END_CF %8; %10:sreg_64 = V_CMP_EQ_U32_e64 %2, 9; %9:sreg_64 = SI_IF_BREAK %10, %3; SI_LOOP %9, %bb.1; bb.4:; SI_END_CF %9; S_ENDPGM 0"
        )
    };
    GCN.proved(&function("%20"), &function("5"));
    GCN.proved(&function("5"), &function("%20"));
    GCN.not_proved(&function("%21"), &function("5"));
}
