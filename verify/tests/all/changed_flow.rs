//! Passes that copy, merge and predicate blocks.

use super::*;

#[test]
fn a_rotated_loop_has_two_copies_of_its_test() {
    let before =
        "$x2 = MOVZXi 0, 0; bb.1:; CBZX $x0, %bb.3; bb.2:; $x2 = ADDXrr $x2, $x0; $x0 = SUBXri $x0, 1, 0; B %bb.1;
        bb.3:; $x0 = COPY $x2; ret";
    let after =
        "$x2 = MOVZXi 0, 0; CBZX $x0, %bb.2; bb.1:; $x2 = ADDXrr $x2, $x0; $x0 = SUBXri $x0, 1, 0; CBNZX $x0, %bb.1;
        bb.2:; $x0 = COPY $x2; ret";
    proved(before, after);
    wrong(before, &after.replace("CBNZX $x0", "CBZX $x0"));
    not_proved(before, &after.replace("CBZX $x0, %bb.2;", ""));
}

#[test]
fn a_store_may_move_into_a_common_tail() {
    let code = |first: &str, second: &str, tail: &str| {
        format!(
            "CBZX $x0, %bb.2; bb.1:; $x3 = ADDXri $x1, 1, 0; {first}; B %bb.3; bb.2:; $x3 = ADDXri $x1, 2, 0; {second};
             bb.3:; {tail}; $x0 = COPY $x3; ret"
        )
    };
    let (store, other) = ("STRXui $x3, $x2, 0", "STRXui $x1, $x2, 0");
    proved(&code(store, store, ""), &code("", "", store));
    wrong(&code(store, other, ""), &code("", "", store));
}

#[test]
fn a_long_run_of_converted_branches_is_proved_piece_by_piece() {
    const COUNT: usize = 12;
    let test = |index: usize| format!("CMPri $r1, {index}, @al, implicit-def $cpsr");
    let triangle = |index: usize| {
        let next = 2 * index + 2;
        format!(
            "{}; Bcc %bb.{next}, 11, $cpsr; bb.{}:; STRi12 $r1, $r0, {}, @al; bb.{next}:;",
            test(index),
            next - 1,
            4 * index
        )
    };
    let predicated = |index: usize| format!("{}; STRi12 $r1, $r0, {}, 10, $cpsr;", test(index), 4 * index);
    let before = (0..COUNT).map(triangle).collect::<String>() + "BX_RET @al";
    let after = (0..COUNT).map(predicated).collect::<String>() + "BX_RET @al";
    ARM.proved(&before, &after);
    ARM.not_proved(&before, &after.replace("$r0, 28, 10,", "$r0, 28, 12,"));
}

#[test]
fn the_targets_of_a_jump_table_may_be_merged() {
    let code = |entries: &str, successors: &str, last: &str| {
        format!(
            "jumpTable:\n  kind: block-address\n  entries:\n    - id: 0\n      blocks: [ {entries} ]\n|
             bb.0:; successors: {successors}; $x1 = ADRP target-flags(aarch64-page) %jump-table.0; $x1 = LDRXroX $x1, $x0, 0, 1; BR $x1;
             bb.1:; $x0 = MOVZXi 1, 0; ret; bb.2:; $x0 = MOVZXi 2, 0; ret; {last}"
        )
    };
    let before = code("'%bb.1', '%bb.2', '%bb.3'", "%bb.1, %bb.2, %bb.3", "bb.3:; $x0 = MOVZXi 1, 0; ret");
    proved(&before, &code("'%bb.1', '%bb.2', '%bb.1'", "%bb.2, %bb.1", ""));
    not_proved(&before, &code("'%bb.1', '%bb.2', '%bb.2'", "%bb.1, %bb.2", ""));
}
