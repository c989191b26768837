//! ARM's late passes: expanded pseudo-instructions, if-conversion, islands and table branches.

use super::*;

const THUMB2: Subtarget = Subtarget("thumbv7m-none-eabi", "cortex-m4");
const THUMB1: Subtarget = Subtarget("thumbv6m-none-eabi", "cortex-m0");
const RET: &str = "tBX_RET @al, implicit $r0";

#[track_caller]
fn breaks(subtarget: Subtarget, rule: &str, before: &str, after: &str) {
    let outcome = subtarget.outcome(before, after, &Options::default());
    assert!(outcome.broken_rules.iter().any(|broken| broken.rule == rule), "{after}\n{outcome:#?}");
}

#[test]
fn a_block_copy_is_a_load_and_a_store_of_a_list() {
    let before = format!("$r0, dead $r1 = MEMCPY $r0, $r1, 2, def dead $r3, def dead $r2; {RET}");
    let after = format!("t2LDMIA $r1, @al, def $r2, def $r3; $r0 = t2STMIA_UPD $r0, @al, $r2, $r3; {RET}");
    THUMB2.proved(&before, &after);
    THUMB2.wrong(&before, &after.replace("$r0 = t2STMIA_UPD", "t2STMIA"));
    THUMB2.wrong(&before, &after.replace("t2LDMIA", "t2LDMDB"));
    breaks(THUMB2, "distinct-destinations", &before, &before.replace("$r3", "$r1"));
}

#[test]
fn a_use_means_the_constant_of_its_entry() {
    let keys = "constants: [{ id: 0, value: i32 7, alignment: 4 }, { id: 1, value: i32 9, alignment: 4 }] |";
    let code = |id: u32| format!("{keys} $r0 = t2LDRpci %const.{id}, @al :: (load (s32) from constant-pool); {RET}");
    let placed = |id: u32, entries: &str| format!("{}; bb.1 (align 4):; {entries}", code(id));
    let before = code(1);
    THUMB2.proved(&before, &placed(1, "CONSTPOOL_ENTRY 1, %const.1, 4"));
    THUMB2.proved(&before, &placed(2, "CONSTPOOL_ENTRY 2, %const.1, 4").replace("t2LDR", "tLDR"));
    THUMB2.not_proved(&before, &placed(1, "CONSTPOOL_ENTRY 1, %const.0, 4"));
    THUMB2.not_proved(&before, &placed(1, "CONSTPOOL_ENTRY 1, %const.1, 4").replace("align 4", "align 2"));
    breaks(THUMB2, "island", &before, &placed(1, "CONSTPOOL_ENTRY 2, %const.1, 4"));
    breaks(THUMB2, "island", &before, &placed(1, "CONSTPOOL_ENTRY 1, %const.1, 4; CONSTPOOL_ENTRY 1, %const.0, 4"));
}

#[test]
fn control_goes_round_an_island() {
    let load = "constants: [{ id: 0, value: i32 7, alignment: 4 }] | $r0 = t2LDRpci %const.0, @al";
    let island = format!("bb.1 (align 4):; CONSTPOOL_ENTRY 0, %const.0, 4; bb.2:; {RET}");
    let before = format!("{load}; {RET}");
    THUMB2.proved(&before, &format!("{load}; tB %bb.2, @al; {island}"));
    breaks(THUMB2, "island", &before, &format!("{load}; {island}"));
    let unbranched = load.replace("| ", "| bb.0:; successors: %bb.2; ");
    THUMB2.not_proved(&before, &format!("{unbranched}; {island}"));
}

/// `jump` picks among three returns, by the two low bits of `$r1`.
fn switch(jump: &str, island: &str) -> String {
    let case = |number: u32| format!("bb.{number}:; $r0, dead $cpsr = tMOVi8 {number}, @al; {RET}");
    let island = if island.is_empty() { String::new() } else { format!("bb.1:; successors:; {island};") };
    format!(
        "jumpTable: {{ kind: inline, entries: [{{ id: 0, blocks: ['%bb.2', '%bb.3', '%bb.4', '%bb.2'] }}] }} |
         bb.0:; successors: %bb.2, %bb.3, %bb.4; $r0, dead $cpsr = tMOVi8 3, @al; $r0, dead $cpsr = tAND $r0, $r1, @al;
         {jump}; {island} {}; {}; {}",
        case(2),
        case(3),
        case(4)
    )
}

#[test]
fn a_table_branch_takes_the_same_entry() {
    let base = "$r2 = t2LEApcrelJT %jump-table.0, @al";
    let jump = format!("{base}; $r2 = t2ADDrs $r2, $r0, 18, @al, $noreg; t2BR_JT $r2, $r0, %jump-table.0");
    let before = switch(&jump, "");
    let after = switch("t2TBB_JT $pc, $r0, %jump-table.0, 0", "JUMPTABLE_TBB 0, %jump-table.0, 4");
    THUMB2.proved(&before, &switch(&jump, "JUMPTABLE_INSTS 0, %jump-table.0, 16"));
    THUMB2.proved(&before, &after);
    THUMB2.proved(&before, &after.replace("TBB", "TBH"));
    THUMB2.proved(&before, &after.replace("t2TBB_JT $pc", &format!("{base}; t2TBB_JT $r2")));
    THUMB2.not_proved(&before, &after.replace("$pc", "$r2"));
    THUMB2.not_proved(&before, &after.replace("$pc, $r0", "$pc, $r1"));
    THUMB2.not_proved(&before, &after.replace("'%bb.4', '%bb.2'", "'%bb.4', '%bb.3'"));
    THUMB2.not_proved(&before, &after.replace("bb.1:", "bb.1 (align 4):"));
    THUMB2.not_proved(&before.replace("$r0, 18", "$r0, 10"), &after);
    breaks(THUMB2, "island", &before, &after.replace("JUMPTABLE_TBB", "JUMPTABLE_TBH"));
    breaks(THUMB2, "island", &before, &after.replace("JUMPTABLE_TBB 0", "JUMPTABLE_TBB 1"));
    breaks(THUMB2, "island", &before, &switch("t2TBB_JT $pc, $r0, %jump-table.0, 0", ""));
}

#[test]
fn a_thumb1_table_branch_takes_the_same_entry() {
    let jump = "$r0, dead $cpsr = tLSLri $r0, 2, @al; $r2 = tLEApcrelJT %jump-table.0, @al;
        $r0 = tLDRr $r2, $r0, @al :: (load (s32) from jump-table); tBR_JTr $r0, %jump-table.0";
    let before = switch(jump, "");
    let after = switch("tTBB_JT $pc, killed $r0, %jump-table.0, 0", "JUMPTABLE_TBB 0, %jump-table.0, 4");
    THUMB1.proved(&before, &switch(jump, "JUMPTABLE_ADDRS 0, %jump-table.0, 16"));
    THUMB1.proved(&before, &after);
    THUMB1.not_proved(&before, &after.replace("killed $r0", "killed $r1"));
    THUMB1.not_proved(&before, &after.replace("'%bb.4', '%bb.2'", "'%bb.4', '%bb.3'"));
}

#[test]
fn an_opcode_with_no_model_may_be_predicated() {
    let end = "BX_RET @al, implicit $d0";
    let branching = |add: &str| format!("Bcc %bb.2, 0, $cpsr; bb.1:; $d0 = {add} $d1, $d2, @al; bb.2:; {end}");
    let predicated = |add: &str, code: u32| format!("$d0 = {add} $d1, $d2, {code}, $cpsr, implicit $d0; {end}");
    ARM.proved(&branching("VMULD"), &predicated("VMULD", 1));
    ARM.not_proved(&branching("VMULD"), &predicated("VMULD", 0));
    ARM.not_proved(&branching("VMULD"), &predicated("VDIVD", 1));
    // NEON has no condition field.
    ARM.not_proved(&branching("VMULfd"), &predicated("VMULfd", 1));
}

#[test]
fn the_high_form_of_cmp_needs_a_high_register() {
    let compare = |opcode: &str, second: &str| {
        format!(
            "{opcode} $r0, {second}, @al, implicit-def $cpsr; $r0 = t2ADCri $r0, 0, @al, $noreg, implicit $cpsr; {RET}"
        )
    };
    THUMB2.proved(&compare("t2CMPrr", "$r8"), &compare("tCMPhir", "$r8"));
    breaks(THUMB2, "high-register", &compare("t2CMPrr", "$r1"), &compare("tCMPhir", "$r1"));
}

#[test]
fn compare_and_swap_is_a_loop_of_exclusive_accesses() {
    let before = format!("early-clobber $r0, dead early-clobber $r1 = tCMP_SWAP_8 $r2, killed $r12, $r3; {RET}");
    let extend = "$r12 = t2UXTB $r12, 0, @al;";
    let after = format!(
        "bb.0:; {extend} bb.1:; $r0 = t2LDREXB $r2, @al; tCMPhir $r0, $r12, @al, implicit-def $cpsr; tBcc %bb.3, 1, $cpsr;
         bb.2:; early-clobber $r1 = t2STREXB $r3, $r2, @al; t2CMPri $r1, 0, @al, implicit-def $cpsr; tBcc %bb.1, 1, $cpsr;
         bb.3:; {RET}"
    );
    THUMB2.proved(&before, &after);
    THUMB2.not_proved(&before, &after.replace(extend, ""));
    THUMB2.not_proved(&before, &after.replace("t2STREXB", "t2STREXH"));
    let keeps_expected = |code: &str| format!("{code}, implicit $r12");
    THUMB2.not_proved(&keeps_expected(&before), &keeps_expected(&after));
    breaks(THUMB2, "high-register", &before.replace("$r12", "$r4"), &after.replace("$r12", "$r4"));
}
