//! ARM's return address, hidden state, labels and predication.

use super::*;

const THUMB: Subtarget = Subtarget("thumbv8.1m.main-none-eabi", "cortex-m55");
const RET: &str = "BX_RET @al, implicit $r0";
const LAID_OUT: &str = "frameInfo: { isCalleeSavedInfoValid: true } |";

#[track_caller]
fn breaks(subtarget: Subtarget, rule: &str, before: &str, after: &str) {
    let outcome = subtarget.expect(Verdict::Illegal, before, after);
    assert!(outcome.broken_rules.iter().any(|broken| broken.rule == rule), "{outcome:#?}");
}

/// Swaps `first` and `second`, ahead of `end`.
fn swap(first: &str, second: &str, end: &str) -> [String; 2] {
    [format!("{first}; {second}; {end}"), format!("{second}; {first}; {end}")]
}

#[track_caller]
fn commute(subtarget: Subtarget, first: &str, second: &str, end: &str) {
    let [before, after] = swap(first, second, end);
    subtarget.proved(&before, &after);
}

#[track_caller]
fn keep_order(subtarget: Subtarget, first: &str, second: &str, end: &str) {
    let [before, after] = swap(first, second, end);
    subtarget.not_proved(&before, &after);
}

#[test]
fn the_return_address_counts_unless_the_frame_is_yet_to_be_laid_out() {
    let direct = format!("$r0 = MOVr $r1, @al, $noreg; {RET}");
    let through = |name| format!("${name} = MOVr $r1, @al, $noreg; $r0 = MOVr ${name}, @al, $noreg; {RET}");
    ARM.proved(&direct, &through("r12"));
    ARM.expect(Verdict::Unsupported, &direct, &through("lr"));
    ARM.wrong(&format!("{LAID_OUT}{direct}"), &format!("{LAID_OUT}{}", through("lr")));
    let early = "%0:gpr = COPY $r1";
    ARM.proved(&format!("{early}; {direct}"), &format!("{early}; {}", through("lr")));
    let live_in = "bb.0:; liveins: $lr, $r1";
    ARM.expect(Verdict::Unsupported, &format!("{live_in}; {}", through("lr")), &format!("{live_in}; {direct}"));
}

#[test]
fn a_load_of_pc_changes_the_instruction_set_only_since_armv5() {
    let before = format!("$sp = LDMIA_UPD $sp, @al, def $r4, def $lr; {RET}");
    let after = "$sp = LDMIA_RET $sp, @al, def $r4, def $pc, implicit $r0";
    ARM.proved(&before, after);
    Subtarget("armv4t-none-eabi", "arm7tdmi").wrong(&before, after);
}

#[test]
fn a_tail_call_keeps_its_stack_difference_until_frame_layout() {
    let call = |difference| format!("TCRETURNdi @g, {difference}, implicit $sp");
    ARM.not_proved(&call(0), &call(8));
    ARM.proved(&format!("{LAID_OUT}{}", call(8)), &format!("{LAID_OUT}TAILJMPd @g, implicit $sp"));
}

#[test]
fn status_registers_show_the_flags() {
    let compare = "CMPri $r1, 0, @al, implicit-def $cpsr";
    commute(ARM, compare, "$r0 = LDREX $r2, @al", RET);
    keep_order(ARM, compare, "$r0 = MRS @al", RET);
    keep_order(ARM, compare, "MSR 8, $r2, @al", &format!("$r0 = MOVi 1, 0, $cpsr, $noreg; {RET}"));
    for saturating in ["$r2 = SSAT 7, $r1, 0, @al", "$r2 = SMLABB $r1, $r1, $r1, @al", "$r2 = QADD $r1, $r1, @al"] {
        keep_order(ARM, saturating, "$r0 = MRS @al", RET);
        commute(ARM, saturating, "$r3 = USAT 3, $r1, 0, @al", &format!("$r0 = MRS @al; {RET}"));
        ARM.proved(&format!("{saturating}; {RET}"), RET);
    }
}

#[test]
fn arithmetic_reads_the_modes_and_raises_exceptions() {
    let (read, write) = ("$r0 = VMRS @al, implicit $fpscr", "VMSR $r1, @al, implicit-def $fpscr");
    let end = format!("{RET}, implicit $s0");
    let (old, strict) = ("$s0 = VDIVS $s1, $s2, @al", "$s0 = VDIVS $s1, $s2, @al, implicit $fpscr_rm");
    let quiet = strict.replace("VDIVS", "nofpexcept VDIVS");
    keep_order(ARM, old, write, &end);
    keep_order(ARM, old, read, &end);
    keep_order(ARM, strict, read, &end);
    commute(ARM, strict, &strict.replace("$s0 = VDIVS", "$s3 = VMULS"), &end);
    ARM.not_proved(&format!("{strict}; {RET}"), RET);
    ARM.proved(&format!("{quiet}; {RET}"), RET);
    ARM.proved(&format!("{old}; {RET}"), RET);

    let (saved, end) = ("$s16 = nofpexcept VDIVS $s17, $s18, @al, implicit $fpscr_rm", format!("{RET}, implicit $s16"));
    let call = "BL @g, csr_aapcs, implicit-def $lr, implicit $sp";
    commute(ARM, saved, call, &end);
    keep_order(ARM, saved, &format!("{call}, implicit-def $fpscr_rm"), &end);
}

#[test]
fn a_return_from_an_exception_shows_every_register() {
    let handler = |restore| format!("BL @g, csr_aapcs, implicit-def $lr; {restore} SUBS_PC_LR 4, @al");
    ARM.not_proved(&handler("$r3 = MOVr $r4, @al, $noreg;"), &handler(""));
    ARM.proved(&handler("$r3 = MOVr $r4, @al, $noreg;"), &handler("$r3 = COPY $r4;"));
}

#[test]
fn a_narrow_instruction_outside_an_it_block_sets_the_flags() {
    let between = |addition| {
        format!("t2CMPri $r1, 0, @al, implicit-def $cpsr; {addition}; $r0 = t2CSEL $r0, $r1, 0, implicit $cpsr; t{RET}")
    };
    let wide = between("$r0 = t2ADDri $r0, 1, @al, $noreg");
    THUMB.proved(&wide, &between("$r0 = t2ADDri12 $r0, 1, @al"));
    THUMB.not_proved(&wide, &between("$r0, $noreg = tADDi8 $r0, 1, @al"));
}

#[test]
fn it_blocks_hold_opcodes_with_no_model_too() {
    let block = |opener| format!("{opener} $s0 = VADDS $s1, $s2, 0, $cpsr, implicit $s0; t{RET}, implicit $s0");
    let before = block("t2IT 0, 8, implicit-def $itstate;");
    THUMB.proved(&before, &format!("$r3 = COPY $r1; {before}"));
    breaks(THUMB, "it-block", &before, &block("t2IT 1, 8, implicit-def $itstate;"));
    THUMB.not_proved(&before, &block(""));
}

#[test]
fn vpt_blocks_hold_their_members() {
    let (open, member) = ("MVE_VPST 8, implicit $vpr", "$q0 = MVE_VADDi32 $q1, $q2, 1, $vpr, $noreg, $q0");
    let (other, end) = ("$q3 = MVE_VADDi32 $q1, $q1, 0, $noreg, $noreg, $q3", format!("t{RET}, implicit $q0_q1_q2_q3"));
    let block = format!("{open}; {member}");
    commute(THUMB, &block, other, &end);
    breaks(THUMB, "vpt-block", &format!("{block}; {other}; {end}"), &format!("{open}; {other}; {member}; {end}"));
}

#[test]
fn a_pc_label_is_defined_once() {
    let (low, add) = ("$r1 = MOVi16_ga_pcrel target-flags(arm-lo16) @g, 0", "$r0 = PICADD $r1, 0, @al");
    commute(ARM, add, "$r2 = COPY $r1", RET);
    breaks(ARM, "label", &format!("{add}; {RET}"), &format!("{add}; {add}; {RET}"));
    let end = "BX_RET @al, implicit $r1";
    breaks(ARM, "label", &format!("{low}; {add}; {end}"), &format!("{low}; {end}"));
    ARM.not_proved(&format!("{add}; {RET}"), &format!("$r0 = PICADD $r1, 1, @al; {RET}"));
    keep_order(ARM, "$r0 = MOVr $pc, @al, $noreg", "$r2 = COPY $r1", RET);
}

#[test]
fn a_conditional_write_names_the_value_that_it_may_keep() {
    let function = |body: &str| format!("tracksRegLiveness: true | bb.0:; liveins: $r0, $cpsr; {body}; {RET}");
    let (first, second) = ("$r0 = MOVi 1, 0, $cpsr, $noreg", "$r0 = MOVi 2, 1, $cpsr, $noreg, implicit $r0");
    breaks(ARM, "predicated-write", &function(&format!("{first}, implicit $r0")), &function(first));
    ARM.proved(&function(&format!("{first}, implicit $r0; {second}")), &function(&format!("{first}; {second}")));
}
