//! Labels, lifetime markers, call frames, and the edges that no branch shows.

use passproof_verify::Verdict;

use crate::{GCN, HEXAGON, R600, expect, not_proved, proved, wrong};

const CALL: &str = "BL @g, csr_aarch64_aapcs, implicit-def dead $lr, implicit $sp";

fn invoke(code: &str) -> String {
    let code = code
        .replace("call", CALL)
        .replace("label", "EH_LABEL <mcsymbol >")
        .replace("sum", "%0:gpr64common = ADDXri %1, 7, 0");
    let pad = "bb.2 (landing-pad):; $x0 = COPY %0; ret";
    format!(
        "bb.0:; successors: %bb.1, %bb.2; %1:gpr64common = COPY $x0; {code}; B %bb.1; bb.1:; $x0 = COPY $xzr; ret; {pad}"
    )
}

#[test]
fn a_landing_pad_sees_what_came_before_the_call() {
    proved(&invoke("sum; label; call; label"), &invoke("label; sum; call; label"));
    wrong(&invoke("sum; label; call; label"), &invoke("label; call; label; sum"));
    wrong(&invoke("sum; label; call; label; call"), &invoke("label; call; label; sum; call"));
}

#[test]
fn labels_keep_their_calls_between_them() {
    for moved in ["sum; label; label; call", "sum; call; label; label", "sum; label; call"] {
        not_proved(&invoke("sum; label; call; label"), &invoke(moved));
    }
}

#[test]
fn asm_goto_may_leave_at_once() {
    for target in ["%bb.2", "blockaddress(@f, %ir-block.x)"] {
        let jump = format!("INLINEASM_BR &\"b $0\", 1, 13, {target}");
        let function = |code: &str, result: &str| {
            format!(
                "bb.0:; successors: %bb.1, %bb.2; {code}; B %bb.1; bb.1:; ret; bb.2 (inlineasm-br-indirect-target):; {result}; ret"
            )
        };
        let before = function(&format!("$x0 = COPY $x1; {jump}"), "");
        proved(&before, &function(&format!("$x0 = ORRXrs $xzr, $x1, 0; {jump}"), ""));
        not_proved(&before, &function(&format!("{jump}; $x0 = COPY $x1"), ""));
        not_proved(&before, &function(&format!("$x0 = COPY $x1; {jump}"), "$x0 = COPY $x2"));
    }
}

#[test]
fn an_object_is_used_only_in_its_lifetime() {
    let function = |code: &str| {
        let code = code.replace("start", "LIFETIME_START %stack.0").replace("end", "LIFETIME_END %stack.0");
        let code = code.replace("store", "STRXui $x1, %stack.0, 0").replace("load", "$x0 = LDRXui %stack.0, 0");
        format!("stack: [{{id: 0, size: 8, alignment: 8}}]|{code}; ret")
    };
    let before = function("start; store; load; end");
    proved(&before, &function("start; store; $x0 = COPY $x1; end"));
    for moved in ["start; store; end; load", "store; start; load; end", "start; store; load; end; store"] {
        not_proved(&before, &function(moved));
    }
}

#[test]
fn outgoing_arguments_stay_in_a_call_frame_of_their_size() {
    let function = |size: u32, ahead: &str, within: &str| {
        let [down, up] =
            ["DOWN", "UP"].map(|way| format!("ADJCALLSTACK{way} {size}, 0, implicit-def $sp, implicit $sp"));
        format!("{ahead}; {down}; {within}; {CALL}; {up}; ret")
    };
    let argument = "STRXui $x1, $sp, 0";
    not_proved(&function(16, "", argument), &function(0, "", argument));
    not_proved(&function(16, "", argument), &function(16, argument, ""));
    proved(&function(16, "$x1 = COPY $x2", argument), &function(16, "", &format!("$x1 = COPY $x2; {argument}")));
}

/// Whether it is right depends on what the callee gets of the frame, and on both conventions. Neither is modelled.
#[test]
fn a_call_that_becomes_a_tail_call_is_undecided() {
    let after = "TCRETURNdi @g, 0, csr_aarch64_aapcs, implicit $sp";
    expect(Verdict::Tested, &format!("{CALL}; RET_ReallyLR"), after);
}

#[test]
fn a_call_through_a_thunk_is_undecided() {
    let call = |how: &str| format!("{how}, csr_aarch64_aapcs, implicit-def dead $lr, implicit $sp, implicit $x1; ret");
    expect(Verdict::Unsupported, &call("BLR $x1"), &call("BL <mcsymbol __llvm_slsblr_thunk_x1>"));
    wrong(&call("BLR $x1"), &call("BL @g"));
}

#[test]
fn nothing_runs_after_a_return() {
    let function = |barrier: &str| {
        let end = format!("RET_ReallyLR implicit killed $x0; {barrier}");
        format!(
            "tracksRegLiveness: true|bb.0:; liveins: $x0; CBZX $x0, %bb.2; bb.1:; liveins: $x0; {end}; bb.2:; liveins: $x0; {end}"
        )
    };
    assert!(!crate::outcome(&function(""), &function("SpeculationBarrierSBEndBB")).verdict.is_finding());
}

#[test]
fn a_marker_counts_on_targets_that_run_groups() {
    let ends = [(R600, "RETURN"), (HEXAGON, "PS_jmpret $r31, implicit-def $pc"), (GCN, "S_ENDPGM 0")];
    for (subtarget, end) in ends {
        let function = |code: &str| format!("stack: [{{id: 0, size: 8, alignment: 8}}]|{code}{end}");
        for marker in ["LIFETIME_END %stack.0; ", "EH_LABEL <mcsymbol >; "] {
            subtarget.not_proved(&function(""), &function(marker));
        }
        subtarget.not_proved(&function("EH_LABEL <mcsymbol >; "), &function(""));
        // Only `stack-coloring` drops markers, and it drops them all.
        let (start, end) = ("LIFETIME_START %stack.0; ", "LIFETIME_END %stack.0; ");
        subtarget.not_proved(&function(&format!("{start}{end}")), &function(end));
    }
}
