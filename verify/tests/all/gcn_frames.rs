//! The saves and the frame of a GCN function.

use passproof_verify::{Options, Verdict};

use crate::GCN;
use crate::gcn_pairs::{expect, not_proved, proved, wrong};

const DESCRIPTOR: &str = "$sgpr0_sgpr1_sgpr2_sgpr3";
const CALL: &str = "$sgpr30_sgpr31 = SI_CALL $sgpr16_sgpr17, 0, csr_amdgpu, implicit $vgpr0, implicit-def $vgpr0";

/// `whole_wave` lists the VGPRs that are reserved for spills.
fn function(size: u32, objects: &str, whole_wave: &str, code: &str) -> String {
    format!(
        "frameInfo: {{stackSize: {size}, isCalleeSavedInfoValid: true}}\nstack: [{objects}]\nmachineFunctionInfo:\n  scratchRSrcReg: '{DESCRIPTOR}'\n  stackPtrOffsetReg: '$sgpr32'\n  wwmReservedRegs: [{whole_wave}]|{code}; SI_RETURN implicit $vgpr0"
    )
}

fn store(register: &str, base: &str, offset: u32) -> String {
    format!("BUFFER_STORE_DWORD_OFFSET {register}, {DESCRIPTOR}, {base}, {offset}, 0, 0")
}

fn load(register: &str, base: &str, offset: u32) -> String {
    format!("{register} = BUFFER_LOAD_DWORD_OFFSET {DESCRIPTOR}, {base}, {offset}, 0, 0")
}

#[test]
fn an_objects_address_is_scaled_down_from_the_stack_pointer() {
    let objects =
        |second: u32| format!("{{id: 0, size: 8, alignment: 4}}, {{id: 1, size: 4, alignment: 4, offset: {second}}}");
    let before = function(0, &objects(0), "", "$vgpr0 = V_MOV_B32_e32 %stack.1");
    let after = |size: u32, offset: u32, shift: u32| {
        let code = format!("$vgpr0 = V_LSHRREV_B32_e64 {shift}, $sgpr32; $vgpr0 = V_ADD_U32_e32 {offset}, $vgpr0");
        function(size, &objects(offset), "", &code)
    };
    proved(&before, &after(12, 8, 6));
    wrong(&before, &after(12, 8, 5));
    expect(Verdict::Illegal, &before, &after(12, 4, 6));
    expect(Verdict::Illegal, &before, &after(8, 8, 6));
}

#[test]
fn a_distant_slot_is_reached_through_an_offset_of_the_wave() {
    let slot = |offset: u32| format!("{{id: 0, type: spill-slot, size: 4, alignment: 4, offset: {offset}}}");
    let pseudos = "SI_SPILL_V32_SAVE $vgpr1, %stack.0, $sgpr32, 0; $vgpr0 = SI_SPILL_V32_RESTORE %stack.0, $sgpr32, 0";
    let before = function(0, &slot(0), "", pseudos);
    let after = |bytes: u32| {
        let (save, reload) = (store("$vgpr1", "$sgpr4", 0), load("$vgpr0", "$sgpr4", 0));
        function(8196, &slot(8192), "", &format!("$sgpr4 = S_ADD_I32 $sgpr32, {bytes}; {save}; {reload}"))
    };
    proved(&before, &after(8192 * 64));
    not_proved(&before, &after(8196 * 64));
}

#[test]
fn a_frame_index_may_not_clobber_a_live_scc() {
    let object = "{id: 0, size: 4, alignment: 4}";
    let (compare, shift) = ("S_CMP_LT_U32 $sgpr8, 10", "$sgpr4 = S_LSHR_B32 $sgpr32, 6");
    let select = |address: &str| format!("$sgpr4 = S_CSELECT_B32 {address}, $sgpr9; $vgpr0 = V_MOV_B32_e32 $sgpr4");
    let before = function(0, object, "", &format!("{compare}; {}", select("%stack.0")));
    proved(&before, &function(4, object, "", &format!("{shift}; {compare}; {}", select("$sgpr4"))));
    wrong(&before, &function(4, object, "", &format!("{compare}; {shift}; {}", select("$sgpr4"))));
}

#[test]
fn a_save_lies_below_the_stack_pointer_of_each_call() {
    let body = format!("$vgpr40 = COPY $vgpr1; {CALL}; $vgpr0 = COPY $vgpr40");
    let before = function(0, "", "", &body);
    let after = |rise: u32, reloaded: u32| {
        let (save, restore) = (store("$vgpr40", "$sgpr32", 4), load("$vgpr40", "$sgpr32", reloaded));
        let [up, down] = ["ADD", "SUB"].map(|opcode| format!("$sgpr32 = S_{opcode}_I32 $sgpr32, {rise}"));
        function(16, "", "", &format!("{save}; {up}; {body}; {down}; {restore}"))
    };
    proved(&before, &after(1024, 4));
    wrong(&before, &after(1024, 8));
    not_proved(&before, &after(16, 4));
}

#[test]
fn a_vgpr_for_spills_is_restored_in_the_lanes_that_are_off() {
    for register in ["$vgpr9", "$vgpr40"] {
        let body = format!(
            "{register} = SI_SPILL_S32_TO_VGPR $sgpr4, 3, {register}; $sgpr5 = SI_RESTORE_S32_FROM_VGPR {register}, 3; $vgpr0 = COPY $sgpr5"
        );
        let listed = format!("'{register}'");
        let after = |around: fn(String) -> String| {
            let (save, restore) = (around(store(register, "$sgpr32", 0)), around(load(register, "$sgpr32", 0)));
            function(4, "", &listed, &format!("{save}; {body}; {restore}"))
        };
        let before = function(0, "", &listed, &body);
        proved(&before, &after(|it| format!("$sgpr6_sgpr7 = S_OR_SAVEEXEC_B64 -1; {it}; $exec = COPY $sgpr6_sgpr7")));
        not_proved(&before, &after(|it| it));
        let only_inactive =
            after(|it| format!("$sgpr6_sgpr7 = S_XOR_SAVEEXEC_B64 -1; {it}; $exec = COPY $sgpr6_sgpr7"));
        if register == "$vgpr9" { proved(&before, &only_inactive) } else { not_proved(&before, &only_inactive) }
    }
}

#[test]
fn the_return_address_is_saved_in_lanes_that_the_callee_keeps() {
    let before = format!("{CALL}; SI_RETURN implicit $vgpr0");
    let after = |register: &str, [low, high]: [u32; 2]| {
        format!(
            "frameInfo: {{isCalleeSavedInfoValid: true}}|{register} = SI_SPILL_S32_TO_VGPR $sgpr30, 0, {register}; {register} = SI_SPILL_S32_TO_VGPR $sgpr31, 1, {register}; {CALL}; $sgpr30 = SI_RESTORE_S32_FROM_VGPR {register}, {low}; $sgpr31 = SI_RESTORE_S32_FROM_VGPR {register}, {high}; SI_RETURN implicit $vgpr0"
        )
    };
    proved(&before, &after("$vgpr63", [0, 1]));
    wrong(&before, &after("$vgpr63", [1, 0]));
    not_proved(&before, &after("$vgpr9", [0, 1]));
}

#[test]
fn a_return_goes_through_the_register_of_the_convention() {
    proved("SI_RETURN", "S_SETPC_B64_return undef $sgpr30_sgpr31");
    wrong("SI_RETURN", "S_SETPC_B64_return undef $sgpr28_sgpr29");
}

#[test]
fn no_pass_after_frame_layout_saves_a_vector_register() {
    let code = |flag: &str| {
        let code = format!("$vgpr40 = V_NOT_B32_e32 {flag} $vgpr0, implicit $exec; $vgpr0 = COPY $vgpr40");
        function(0, "", "", &code)
    };
    let verdict = |lays_out_frame: bool| {
        GCN.outcome(&code(""), &code("killed"), &Options { lays_out_frame, ..Options::default() }).verdict
    };
    assert_eq!([verdict(false), verdict(true)], [Verdict::Proved, Verdict::Unsupported]);
}

/// It is given its wave's offset in `$sgpr7`, and the start of flat scratch in `$sgpr4_sgpr5`.
fn kernel(size: u32, code: &str) -> String {
    let arguments = format!(
        "privateSegmentBuffer: {{reg: '{DESCRIPTOR}'}}, flatScratchInit: {{reg: '$sgpr4_sgpr5'}}, privateSegmentWaveByteOffset: {{reg: '$sgpr7'}}"
    );
    format!(
        "frameInfo: {{stackSize: {size}, isCalleeSavedInfoValid: true}}\nstack: [{{id: 0, size: 16, alignment: 4}}]\nmachineFunctionInfo:\n  isEntryFunction: true\n  scratchRSrcReg: '{DESCRIPTOR}'\n  stackPtrOffsetReg: '$sgpr32'\n  argumentInfo: {{{arguments}}}|{code}; S_ENDPGM 0, implicit $vgpr0"
    )
}

fn add_wave_offset([low, high]: [&str; 2], [from_low, from_high]: [&str; 2], offset: &str) -> String {
    format!("{low} = S_ADD_U32 {from_low}, {offset}; {high} = S_ADDC_U32 {from_high}, 0")
}

#[test]
fn a_kernel_adds_its_waves_offset_to_the_descriptor() {
    let access = |address: &str| {
        format!(
            "$vgpr2 = V_ADD_U32_e32 {address}, $vgpr1; $vgpr0 = BUFFER_LOAD_DWORD_OFFEN $vgpr2, {DESCRIPTOR}, 0, 0, 0, 0"
        )
    };
    let before = kernel(0, &access("%stack.0"));
    let after = |offset: &str, address: &str| {
        let set_up = add_wave_offset(["$sgpr0", "$sgpr1"], ["$sgpr0", "$sgpr1"], offset);
        kernel(16, &format!("{set_up}; {}", access(address)))
    };
    proved(&before, &after("$sgpr7", "0"));
    not_proved(&before, &after("$sgpr6", "0"));
    not_proved(&before, &after("$sgpr7", "4"));
    not_proved(&before, &kernel(16, &access("0")));
    let unused = "registers: [{id: 0, class: vgpr_32}]\n";
    not_proved(&format!("{unused}{before}"), &format!("{unused}{}", kernel(16, &access("0"))));
    not_proved(&before, &kernel(16, &access("0").replace(DESCRIPTOR, "$private_rsrc_reg")));
}

#[test]
fn a_kernel_sets_flat_scratch_and_the_stack_pointer_for_its_callees() {
    let before = kernel(0, &format!("$vgpr0 = V_MOV_B32_e32 %stack.0; {CALL}"));
    let after = |top: u32, start: [&str; 2]| {
        let flat = add_wave_offset(["$flat_scr_lo", "$flat_scr_hi"], start, "$sgpr7");
        kernel(16, &format!("$sgpr32 = S_MOV_B32 {top}; {flat}; $vgpr0 = V_MOV_B32_e32 0; {CALL}"))
    };
    proved(&before, &after(16 * 64, ["$sgpr4", "$sgpr5"]));
    not_proved(&before, &after(16, ["$sgpr4", "$sgpr5"]));
    not_proved(&before, &after(16 * 64, ["$sgpr5", "$sgpr4"]));
}

#[test]
fn a_flat_access_of_a_kernel_needs_flat_scratch() {
    let access =
        |address: &str| format!("$vgpr2 = V_MOV_B32_e32 {address}; $vgpr0 = FLAT_LOAD_DWORD $vgpr2_vgpr3, 0, 0");
    let flat = add_wave_offset(["$flat_scr_lo", "$flat_scr_hi"], ["$sgpr4", "$sgpr5"], "$sgpr7");
    let before = kernel(0, &access("%stack.0"));
    proved(&before, &kernel(16, &format!("{flat}; {}", access("0"))));
    not_proved(&before, &kernel(16, &access("0")));
}

#[test]
fn a_realigned_frame_begins_at_the_next_multiple() {
    let object = "{id: 0, size: 4, alignment: 64}";
    let before = function(0, object, "", "$vgpr0 = V_MOV_B32_e32 %stack.0");
    let after = |added: u32, mask: i32| {
        let round = format!("$sgpr4 = S_ADD_I32 $sgpr32, {added}; $sgpr4 = S_AND_B32 $sgpr4, {mask}");
        function(64, object, "", &format!("{round}; $vgpr0 = V_LSHRREV_B32_e64 6, $sgpr4"))
    };
    proved(&before, &after(63 * 64, -64 * 64));
    wrong(&before, &after(0, -64 * 64));
    wrong(&before, &after(31 * 64, -32 * 64));
}

#[test]
fn layout_that_forgets_its_only_save_has_not_left_the_function_alone() {
    let unsaved = crate::function(&function(0, "", "", "$vgpr40 = COPY $vgpr1; $vgpr0 = COPY $vgpr40"));
    let options = Options { lays_out_frame: true, ..Options::default() };
    assert!(passproof_verify::compare(&unsaved, &unsaved, &GCN.target(), &options).verdict.is_undecided());
}

#[test]
fn a_stack_argument_that_nothing_names_is_not_free_for_spills() {
    let slot = |offset: u32| format!("{{id: 0, type: spill-slot, size: 4, alignment: 4, offset: {offset}}}");
    let pseudos = "SI_SPILL_V32_SAVE $vgpr1, %stack.0, $sgpr32, 0; $vgpr0 = SI_SPILL_V32_RESTORE %stack.0, $sgpr32, 0";
    let before = format!("fixedStack: [{{id: 0, size: 4, offset: 0}}]\n{}", function(0, &slot(0), "", pseudos));
    let after = |offset: u32| {
        function(
            8,
            &slot(offset),
            "",
            &format!("{}; {}", store("$vgpr1", "$sgpr32", offset), load("$vgpr0", "$sgpr32", offset)),
        )
    };
    proved(&before, &after(4));
    not_proved(&before, &after(0));
}

#[test]
fn an_address_may_be_read_back_from_a_vector_register_while_a_lane_is_active() {
    let object = "{id: 0, size: 4, alignment: 4}";
    let result = "$exec = S_MOV_B64 $sgpr10_sgpr11; $vgpr0 = V_MOV_B32_e32 $sgpr4";
    let pair = |mask: &str, shift: u32| {
        let ahead = format!("$sgpr10_sgpr11 = S_MOV_B64 $exec; $exec = S_MOV_B64 {mask}");
        let address = format!("$vgpr1 = V_LSHRREV_B32_e64 {shift}, $sgpr32; $sgpr4 = V_READFIRSTLANE_B32 $vgpr1");
        let before = function(0, object, "", &format!("{ahead}; $sgpr4 = S_MOV_B32 %stack.0; {result}"));
        [before, function(4, object, "", &format!("{ahead}; {address}; {result}"))]
    };
    let [before, after] = pair("$exec", 6);
    proved(&before, &after);
    for [before, after] in [pair("$exec", 5), pair("0", 6)] {
        not_proved(&before, &after);
    }
}
