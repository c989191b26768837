//! Ways out of a function that are no plain return: tail calls by a branch, the runtime's epilogues, and unwinding.

use super::*;

#[test]
fn a_branch_to_a_register_with_no_successor_passes_on_the_return_address() {
    let code = |scratch: &str| format!("{scratch} = MOVZXi 7, 0; $x0 = ADDXrr $x0, {scratch}; BR $x3, implicit $x0");
    proved(&code("$x1"), &code("$x2"));
    not_proved(&code("$x1"), &code("$lr"));

    let code = |scratch: &str| {
        format!("{scratch} = MOVi 7, @al, $noreg; $r0 = ADDrr $r0, {scratch}, @al, $noreg; BX $r3, implicit $r0")
    };
    ARM.proved(&code("$r1"), &code("$r2"));
    ARM.not_proved(&code("$r1"), &code("$lr"));
}

#[test]
fn a_tail_call_on_a_gpu_needs_the_return_address_beside_a_real_return() {
    let code = |scratch: &str| {
        format!(
            "bb.0:; S_CMP_EQ_U32 $sgpr6, 0, implicit-def $scc; S_CBRANCH_SCC1 %bb.2, implicit $scc;
             bb.1:; {scratch} = S_MOV_B32 7; $vgpr0 = V_MOV_B32_e32 {scratch}, implicit $exec;
             SI_TCRETURN $sgpr4_sgpr5, @g, 0, csr_amdgpu, implicit $vgpr0; bb.2:; S_SETPC_B64_return undef $sgpr30_sgpr31"
        )
    };
    GCN.proved(&code("$sgpr8"), &code("$sgpr9"));
    GCN.not_proved(&code("$sgpr8"), &code("$sgpr30"));
}

#[test]
fn an_epilogue_of_the_runtime_must_be_the_one_that_its_opcode_stands_for() {
    let code = |routine: &str| format!("RESTORE_DEALLOC_RET_JMP_V4 &{routine}, implicit-def $pc");
    let right = code("__restore_r16_through_r17_and_deallocframe");
    HEXAGON.proved(&format!("$r2 = A2_tfrsi 0; {right}"), &right);
    HEXAGON.not_proved(&right, &code("__save_r16_through_r17"));
    HEXAGON.not_proved(&right, &code("__restore_r16_through_r17_and_deallocframe_before_tailcall"));
}

#[test]
fn layout_may_not_put_another_call_between_the_labels_of_an_invoke() {
    let call = |callee: &str| format!("BL @{callee}, csr_aarch64_aapcs, implicit-def dead $lr, implicit $sp");
    let (begin, end) = ("EH_LABEL <mcsymbol .La>", "EH_LABEL <mcsymbol .Lb>");
    let invoke = format!("{}; {end}; B %bb.1", call("g"));
    let (rest, pad) = (format!("bb.1:; {}; ret", call("h")), "bb.2 (landing-pad):; EH_LABEL <mcsymbol .Lc>; ret");
    let before = format!("bb.0:; successors: %bb.1, %bb.2; {begin}; {invoke}; {rest}; {pad}");
    let (head, tail) = (format!("bb.0:; {begin}; B %bb.3"), format!("bb.3:; successors: %bb.1, %bb.2; {invoke}"));
    proved(&before, &format!("{head}; {tail}; {rest}; {pad}"));
    not_proved(&before, &format!("{head}; {rest}; {tail}; {pad}"));
}

#[test]
fn a_block_that_falls_through_to_another_than_its_successor_gives_no_finding() {
    let (set, leave) = ("$r0 = MOVi 1, @al, $noreg; BX_RET @al, implicit $r0", "BX_RET @al, implicit $r0");
    let before = format!("bb.0:; successors: %bb.2; BX_RET 0, $cpsr, implicit $r0; bb.1:; {leave}; bb.2:; {set}");
    let after = format!("bb.0:; successors: %bb.2; BX_RET 0, $cpsr, implicit $r0; bb.2:; {set}; bb.1:; {leave}");
    assert!(!ARM.outcome(&before, &after, &Options::default()).verdict.is_finding());
}
