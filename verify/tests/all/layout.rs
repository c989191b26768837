//! Prologues and epilogues, against a function that has none yet.

use super::*;

const CALL: &str = "BL @g, csr_aarch64_aapcs, implicit-def dead $lr, implicit $sp, implicit $x0";
const OBJECTS: &str = "stack:\n  - { id: 0, size: 8, alignment: 8 }\n  - { id: 1, size: 8, alignment: 8 }\n|";

/// It keeps a value in `$x19` across a call that gets the address of an object.
fn awaiting() -> String {
    format!(
        "{OBJECTS} $x19 = COPY $x0; STRXui $x1, %stack.1, 0; ADJCALLSTACKDOWN 0, 0, implicit-def $sp, implicit $sp;
         $x0 = ADDXri %stack.0, 0, 0; {CALL}; ADJCALLSTACKUP 0, 0, implicit-def $sp, implicit $sp;
         $x8 = LDRXui %stack.1, 0; $x0 = ADDXrr $x19, $x8; ret"
    )
}

fn laid_out() -> String {
    format!(
        "frameInfo:\n  stackSize: 32\n  isCalleeSavedInfoValid: true\nstack:
  - {{ id: 0, offset: -24, size: 8, alignment: 8 }}
  - {{ id: 1, offset: -32, size: 8, alignment: 8 }}\n|
         $sp = SUBXri $sp, 32, 0; STPXi $lr, $x19, $sp, 2; $x19 = COPY $x0; STRXui $x1, $sp, 0; $x0 = ADDXri $sp, 8, 0; {CALL};
         $x8 = LDRXui $sp, 0; $x0 = ADDXrr $x19, $x8; $lr, $x19 = LDPXi $sp, 2; $sp = ADDXri $sp, 32, 0; ret"
    )
}

#[test]
fn a_right_frame_is_proved() {
    proved(&awaiting(), &laid_out());
}

#[test]
fn the_caller_gets_back_its_registers_its_stack_and_control() {
    for (right, mistaken) in [
        ("$lr, $x19 = LDPXi $sp, 2", "$lr = LDRXui $sp, 2"),
        ("$lr, $x19 = LDPXi $sp, 2", "$x19 = LDRXui $sp, 3"),
        ("$lr, $x19 = LDPXi $sp, 2", "$x19, $lr = LDPXi $sp, 2"),
        ("$sp = ADDXri $sp, 32, 0", "$sp = ADDXri $sp, 16, 0"),
        ("$x0 = ADDXri $sp, 8, 0", "$x0 = ADDXri $sp, 16, 0"),
        ("$x8 = LDRXui $sp, 0", "$x8 = LDRXui $sp, 1"),
    ] {
        wrong(&awaiting(), &laid_out().replace(right, mistaken));
    }
}

#[test]
fn objects_lie_apart_aligned_and_inside_the_frame() {
    for (offset, rule) in [("-24", "stack-overlap"), ("-36", "stack-alignment"), ("-40", "stack-bounds")] {
        let outcome =
            expect(Verdict::Illegal, &awaiting(), &laid_out().replace("offset: -32", &format!("offset: {offset}")));
        assert_eq!(outcome.broken_rules[0].rule, rule);
    }
}

#[test]
fn nothing_is_kept_below_the_stack_pointer() {
    let reload = "$lr, $x19 = LDPXi $sp, 2; $sp = ADDXri $sp, 32, 0";
    not_proved(&awaiting(), &laid_out().replace(reload, "$sp = ADDXri $sp, 32, 0; $lr, $x19 = LDPXi $sp, -2"));
    let twice = "$sp = ADDXri $sp, 16, 0; $sp = SUBXri $sp, 16, 0; $x8 = LDRXui $sp, 0";
    not_proved(&awaiting(), &laid_out().replace("$x8 = LDRXui $sp, 0", twice));
}

#[test]
fn a_pointer_may_lead_into_the_frame_until_it_is_released() {
    let before = awaiting().replace("$x8 = LDRXui %stack.1, 0; $x0 = ADDXrr $x19, $x8", "$x0 = LDRXui $x0, 0");
    let after = laid_out().replace("$x8 = LDRXui $sp, 0; $x0 = ADDXrr $x19, $x8", "$x0 = LDRXui $x0, 0");
    proved(&before, &after);
    not_proved(&before, &after.replace("$x0 = LDRXui $x0, 0;", "").replace("; ret", "; $x0 = LDRXui $x0, 0; ret"));
}

#[test]
fn a_stack_argument_is_found_above_the_frame() {
    let argument = "fixedStack:\n  - { id: 0, offset: 8, size: 4, alignment: 4 }\n";
    let before = format!(
        "{argument}| $r4 = LDRi12 %fixed-stack.0, 0, @al; $r0 = MOVr $r4, @al, $noreg; BX_RET @al, implicit $r0"
    );
    let after = |offset: u32| {
        format!(
            "frameInfo:\n  stackSize: 8\n  isCalleeSavedInfoValid: true\n{argument}| $sp = STMDB_UPD $sp, @al, $r4, $lr;
             $r4 = LDRi12 $sp, {offset}, @al; $r0 = MOVr $r4, @al, $noreg; $sp = LDMIA_RET $sp, @al, def $r4, def $pc, implicit $r0"
        )
    };
    ARM.proved(&before, &after(16));
    ARM.wrong(&before, &after(8));
}

#[test]
fn a_realigned_frame_is_measured_from_its_bottom() {
    let before =
        format!("stack:\n  - {{ id: 0, size: 8, alignment: 64 }}\n| $x0 = ADDXri %stack.0, 0, 0; {CALL}; RET_ReallyLR");
    let after = |realigns: &str| {
        format!(
            "frameInfo:\n  stackSize: 64\n  isCalleeSavedInfoValid: true\nstack:\n  - {{ id: 0, offset: -64, size: 8, alignment: 64 }}\n|
             early-clobber $sp = STPXpre $fp, $lr, $sp, -2; $fp = ADDXri $sp, 0, 0; $x9 = SUBXri $sp, 48, 0; {realigns};
             $x0 = ADDXri $sp, 0, 0; {CALL}; $sp = ADDXri $fp, 0, 0; early-clobber $sp, $fp, $lr = LDPXpost $sp, 2; RET_ReallyLR"
        )
    };
    proved(&before, &after("$sp = ANDXri $x9, 7865"));
    expect(Verdict::Illegal, &before, &after("$sp = ADDXri $x9, 0, 0"));
}

/// `bb.1` calls, `bb.2` runs `tail` and `bb.3` returns. `bb.0` may go straight to the return.
fn wrapped(points: &str, tail: &str) -> String {
    format!(
        "frameInfo:\n  hasCalls: true\n{points}{OBJECTS} bb.0:; successors: %bb.1, %bb.3; CBZX $x0, %bb.3;
         bb.1:; successors: %bb.2; $x0 = ADDXri %stack.0, 0, 0; {CALL}; bb.2:; successors: %bb.3; {tail}; bb.3:; ret"
    )
}

#[test]
fn only_the_code_between_the_save_and_restore_points_needs_the_frame() {
    let scalars = |save: u32, restore: u32| format!("  savePoint: '%bb.{save}'\n  restorePoint: '%bb.{restore}'\n");
    let lists = |save: u32, restore: u32| {
        format!("  savePoint:\n    - point: '%bb.{save}'\n  restorePoint:\n    - point: '%bb.{restore}'\n")
    };
    for points in [scalars, lists] {
        let plain = "$x0 = MOVZXi 1, 0";
        for (save, restore, tail, verdict) in [
            (1, 1, plain, Verdict::Proved),
            (1, 2, "$x0 = LDRXui %stack.0, 0", Verdict::Proved),
            (0, 3, plain, Verdict::Proved),
            (2, 2, plain, Verdict::Illegal),
            (1, 3, plain, Verdict::Illegal),
            (0, 2, plain, Verdict::Illegal),
            (1, 1, "$x0 = LDRXui %stack.0, 0", Verdict::Illegal),
            (1, 1, "$x19 = MOVZXi 1, 0", Verdict::Illegal),
            (1, 1, "$x0 = LDRXui $x0, 0", Verdict::Unsupported),
            (1, 1, "$x0 = COPY $x19", Verdict::Unsupported),
        ] {
            expect(verdict, &wrapped("", tail), &wrapped(&points(save, restore), tail));
        }
    }
}

#[test]
fn the_stack_guard_is_loaded_from_its_global() {
    let from_guard = ":: (dereferenceable invariant load (s64) from @guard)";
    let before = format!("$x0 = LOAD_STACK_GUARD {from_guard}; ret");
    let through_table =
        format!("$x0 = LOADgot target-flags(aarch64-got) @guard; $x0 = LDRXui $x0, 0 {from_guard}; ret");
    let direct = format!(
        "$x0 = ADRP target-flags(aarch64-page) @guard;
         $x0 = LDRXui $x0, target-flags(aarch64-pageoff, aarch64-nc) @guard {from_guard}; ret"
    );
    for after in [through_table, direct] {
        proved(&before, &after);
        not_proved(&before, &after.replacen("@guard", "@other", 1));
    }
}
