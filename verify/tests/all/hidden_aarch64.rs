//! What AArch64's instructions do to state that they do not name.

use passproof_verify::Verdict;

use crate::{Subtarget, expect, not_proved, proved, wrong};

const CALL: &str = "BL @g, csr_aarch64_aapcs, implicit-def dead $lr, implicit $sp";
const DIVIDE: &str = "$d8 = FDIVDrr $d9, $d10, implicit $fpcr";
const RETURN: &str = "RET_ReallyLR implicit $x0, implicit $d8";

/// Both orders of two instructions, between a beginning and an end.
fn swapped(beginning: &str, first: &str, second: &str, end: &str) -> [String; 2] {
    [[first, second], [second, first]].map(|[a, b]| format!("{beginning}{a}; {b}; {end}"))
}

#[track_caller]
fn commute(first: &str, second: &str) {
    let [before, after] = swapped("", first, second, RETURN);
    proved(&before, &after);
}

#[track_caller]
fn keep_order(first: &str, second: &str) {
    let [before, after] = swapped("", first, second, RETURN);
    not_proved(&before, &after);
}

/// Extends the last of a chain of copies of `%1`, with a move that clears the upper half or without one.
fn extension(maker: &str, copies: u32, has_move: bool) -> String {
    let chain: String = (2..2 + copies).map(|to| format!("%{to}:gpr32 = COPY %{}; ", to - 1)).collect();
    let last = if has_move { format!("ORRWrs $wzr, %{}, 0", 1 + copies) } else { format!("COPY %{}", 1 + copies) };
    format!(
        "%0:gpr64 = COPY $x0; {maker}; {chain}%90:gpr32 = {last}; \
         %91:gpr64 = SUBREG_TO_REG 0, %90, %subreg.sub_32; $x0 = COPY %91; ret"
    )
}

#[test]
fn upper_bits_are_zero_only_where_an_instruction_has_cleared_them() {
    let pair = |maker| [true, false].map(|has_move| extension(maker, 20, has_move));
    let [before, after] = pair("%1:gpr32 = ADDWrr $w1, $w2");
    proved(&before, &after);
    let [before, after] = pair("%1:gpr32 = COPY %0.sub_32");
    wrong(&before, &after);
    for maker in [
        "INLINEASM &\"\", 0, 10, def %1:gpr32",
        "%1:gpr32 = EXTRACT_SUBREG %0, %subreg.sub_32",
        "%80:gpr32 = COPY $w1; %1:gpr32 = ARITH_FENCE %80",
        "%1:gpr32 = ADDWrr $w1, $w2; %1:gpr32 = COPY $w3",
    ] {
        let [before, after] = pair(maker);
        not_proved(&before, &after);
    }
}

#[test]
fn a_narrow_copy_that_defines_the_whole_register_extends() {
    let copy = "$w0 = COPY $w1, implicit-def $x0; ret";
    proved(copy, "$w0 = ORRWrs $wzr, $w1, 0, implicit-def $x0; ret");
    wrong(copy, "$x0 = COPY $x1; ret");
    proved("$w0 = COPY $w1; ret", "$x0 = COPY $x1; ret");
    Subtarget("arm64-apple-ios", "apple-a7").proved(copy, "$x0 = COPY $x1; ret");
    wrong("$w0 = ORRWrs $wzr, $w0, 0; ret", "$x0 = SUBREG_TO_REG 0, $w0, %subreg.sub_32; ret");
}

#[test]
fn an_atomic_update_into_the_zero_register_is_no_load() {
    for (opcode, source) in [("LDADDAW", "$w1"), ("SWPW", "$w1"), ("LDNEWATOMIC", "$w1")] {
        let into = |result: &str| format!("dead {result} = {opcode} {source}, $x0; ret");
        proved(&into("$w2"), &into("$w3"));
        not_proved(&into("$w2"), &into("$wzr"));
    }
}

#[test]
fn an_expansion_needs_its_scratch_registers_and_the_flags() {
    let swap = |status: &str| format!("$w8, dead {status} = CMP_SWAP_32 $x1, $w2, $w3");
    proved(&format!("{}; ret", swap("$w9")), &format!("{}; ret", swap("$w10")));
    expect(Verdict::Illegal, &format!("{}; ret", swap("$w9")), &format!("{}; ret", swap("$wzr")));
    let (compare, select) =
        ("$xzr = SUBSXrr $x4, $x5, implicit-def $nzcv", "$x0 = CSELXr $x4, $x5, 0, implicit $nzcv; ret");
    let [before, after] = swapped("", &swap("$w9"), compare, select);
    not_proved(&before, &after);
    let [before, after] = swapped("", "$w0 = FJCVTZS $d0", compare, select);
    not_proved(&before, &after);
    let [before, after] = swapped("", "$w0 = FCVTZSUWDr $d0", compare, select);
    proved(&before, &after);
}

#[test]
fn system_registers_change_when_they_are_written() {
    let read_pointer = "$x0 = MRS 56962, implicit-def dead $nzcv";
    keep_order("MSR 56962, $x1", read_pointer);
    keep_order("SVC 0", read_pointer);
    keep_order("INLINEASM &\"msr tpidr_el0, xzr\", 1", read_pointer);
    commute("MSR 55840, $x1", read_pointer);
    proved("$x0 = MOVbaseTLS; ret", &format!("{read_pointer}; ret"));
    keep_order("MSR 55840, $x1", "$d8 = nofpexcept FADDDrr $d9, $d10");
    keep_order("MSRpstatesvcrImm1 1, 1", "$x0 = RDVLI_XI 1");
    keep_order("MSR 49416, $x1", "$x0 = PACIA $x2, $x3");
}

#[test]
fn a_strict_operation_stays_between_those_that_see_its_exceptions() {
    let ignoring = DIVIDE.replace("FDIV", "nofpexcept FDIV");
    for observer in ["$x0 = MRS_FPSR implicit $fpsr", "$x0 = MRS 55841", "MSR 55841, $xzr", CALL, "INLINEASM &\"\", 1"]
    {
        keep_order(DIVIDE, observer);
    }
    for observer in ["$x0 = MRS 55841", CALL, "INLINEASM &\"\", 1"] {
        commute(&ignoring, observer);
    }
    commute(DIVIDE, "$q1 = FMULv2f64 $q2, $q3, implicit $fpcr");
    not_proved(&format!("dead {DIVIDE}; ret"), "ret");
    proved(&format!("dead {ignoring}; ret"), "ret");
}

#[test]
fn saturation_shows_where_the_function_reads_it() {
    let saturate = "$d8 = SQADDv8i8 $d9, $d10";
    keep_order(saturate, "$x0 = MRS 55841");
    commute(saturate, CALL);
    proved(&format!("dead {saturate}; ret"), "ret");
}

#[test]
fn no_access_enters_an_exclusive_pair() {
    let (store, load) = ("STRXui $x5, $x6, 0", "$w0 = LDXRW $x1");
    let [before, after] = swapped("", store, load, "$w2 = STXRW $w3, $x1; ret");
    not_proved(&before, &after);
    let [before, after] = swapped("", "$w3 = ADDWrr $w4, $w5", load, "$w2 = STXRW $w3, $x1; ret");
    proved(&before, &after);
}

#[test]
fn landing_pads_and_authentication_stay() {
    keep_order("HINT 34", "$x0 = ADDXri $x1, 1, 0");
    commute("HINT 20", "$x0 = ADDXri $x1, 1, 0");
    not_proved(&format!("{}; ret", CALL.replace("BL", "BLR_BTI")), &format!("{CALL}; ret"));
    not_proved("RETAA implicit $x0", "ret");
    not_proved("RETAA implicit $x0", "RETAB implicit $x0");
    expect(Verdict::Illegal, "TCRETURNrix16x17 $x16, 0", "$x1 = COPY $x16; TCRETURNrix16x17 $x1, 0");
}

#[test]
fn a_narrow_write_clears_a_scalable_register() {
    not_proved("$q0 = ORRv16i8 $q0, $q0; RET_ReallyLR implicit $z0", "RET_ReallyLR implicit $z0");
    proved("$q0 = ORRv16i8 $q0, $q0; RET_ReallyLR implicit $q0", "RET_ReallyLR implicit $q0");
}

#[test]
fn the_return_address_counts_wherever_the_frame_may_be_laid_out() {
    let through =
        |register: &str| format!("tracksDebugUserValues: true | {register} = COPY $x1; $x0 = COPY {register}; ret");
    proved(&through("$x2"), &through("$x3"));
    not_proved(&through("$x2"), &through("$lr"));
}
