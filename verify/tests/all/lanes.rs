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
