//! AArch64's compressed jump tables, narrowing into an upper half, and calls that pop their arguments.

use super::*;

#[test]
fn a_jump_table_may_be_compressed() {
    let switch = |bits: u32, index: &str| {
        format!(
            "jumpTable: {{ kind: label-difference32, entries: [{{ id: 0, blocks: ['%bb.1', '%bb.2'] }}] }} |
             bb.0:; successors: %bb.1, %bb.2; $x1 = ANDXri $x0, 4096;
             early-clobber $x9, dead early-clobber $x10 = JumpTableDest{bits} $x8, {index}, %jump-table.0; BR $x9;
             bb.1:; $x0 = MOVZXi 1, 0; ret; bb.2:; $x0 = MOVZXi 2, 0; ret"
        )
    };
    let before = switch(32, "$x1");
    proved(&before, &switch(8, "$x1"));
    proved(&before, &switch(16, "$x1"));
    not_proved(&before, &switch(8, "$x0"));
    not_proved(&before, &switch(8, "$x1").replace("'%bb.1', '%bb.2'", "'%bb.2', '%bb.1'"));
    let second = "early-clobber $x11, dead early-clobber $x10 = JumpTableDest32 $x8, $x1, %jump-table.0; BR";
    expect(Verdict::Illegal, &before, &switch(8, "$x1").replace("BR", second));
}

#[test]
fn narrowing_into_the_upper_half_reads_only_the_lower() {
    let end = "RET_ReallyLR implicit $q0";
    let (whole, lower) = ("$q0 = ORRv16i8 $q1, $q1", "$d0 = ORRv8i8 $d1, $d1, implicit-def $q0");
    for narrow in ["XTNv16i8 $q0, $q2", "SQRSHRNv8i16_shift $q0, $q2, 3", "ADDHNv2i64_v4i32 $q0, $q2, $q3"] {
        let before = format!("{whole}; $q0 = {narrow}; {end}");
        proved(&before, &before.replace(whole, lower));
        not_proved(&before, &before.replace("$q1", "$q4"));
        not_proved(&before, &before.replace("$q2", "$q4"));
    }
    let accumulate = format!("{whole}; $q0 = SSRAv16i8_shift $q0, $q2, 3; {end}");
    not_proved(&accumulate, &accumulate.replace(whole, lower));
}

#[test]
fn no_stack_object_is_addressed_while_a_callee_has_moved_sp() {
    let sequence = |popped: u32, early: &str, late: &str| {
        format!(
            "stack: [{{ id: 0, size: 8, alignment: 8 }}] |
             ADJCALLSTACKDOWN 16, 0, implicit-def $sp, implicit $sp;
             BL @g, csr_aarch64_aapcs, implicit-def $lr, implicit $sp; {early}
             ADJCALLSTACKUP 16, {popped}, implicit-def $sp, implicit $sp; {late} ret"
        )
    };
    let address = "$x0 = ADDXri %stack.0, 0, 0;";
    proved(&sequence(0, "", address), &sequence(0, address, ""));
    let outcome = expect(Verdict::Illegal, &sequence(16, "", address), &sequence(16, address, ""));
    assert_eq!(outcome.broken_rules[0].rule, "popped-arguments");
}

#[test]
fn compare_and_swap_is_a_loop_of_exclusive_accesses() {
    let before = "early-clobber $x0, dead early-clobber $w8 = CMP_SWAP_64 $x9, $x1, $x2; ret";
    let after = "bb.0:; bb.1:; $x0 = LDAXRX $x9; $xzr = SUBSXrs $x0, $x1, 0, implicit-def $nzcv;
        Bcc 1, %bb.3, implicit $nzcv; bb.2:; early-clobber $w8 = STLXRX $x2, $x9; CBNZW $w8, %bb.1; bb.3:; ret";
    proved(before, after);
    for (right, wrong) in [("LDAXR", "LDXR"), ("STLXR", "STXR"), ("Bcc 1", "Bcc 0"), ("$x2", "$x1")] {
        not_proved(before, &after.replace(right, wrong));
    }
    // The loop would overwrite its own address, and flags that are still needed.
    not_proved(&before.replace("$w8", "$w9"), &after.replace("$w8", "$w9"));
    let reads_flags = |code: &str| code.replace("ret", "$x0 = CSINCXr $x0, $x0, 0, implicit $nzcv; ret");
    not_proved(&reads_flags(before), &reads_flags(after));
}
