use passproof_verify::DifferenceKind::{Control, Memory, Register};
use passproof_verify::Verdict;

use crate::{expect, not_proved, proved, refuted};

/// Sums pairs of words until `$x2` is zero.
fn summing(start: &str, body: &str) -> String {
    format!(
        "bb.0:; $x0 = COPY $xzr; {start}; bb.1:; {body}; $x0 = ADDXrr $x0, $x3; $x0 = EORXrr $x0, $x4; $x1 = ADDXri $x1, 16, 0; $x2 = SUBXri $x2, 1, 0; CBNZX $x2, %bb.1; bb.2:; ret"
    )
}

const LOADS: &str = "$x3 = LDRXui $x1, 0; $x4 = LDRXui $x1, 1";

#[test]
fn a_loop_is_proved_for_any_trip_count() {
    proved(&summing("", LOADS), &summing("", "$x3, $x4 = LDPXi $x1, 0"));
    refuted(Register, &summing("", LOADS), &summing("", "$x4, $x3 = LDPXi $x1, 0"));
}

#[test]
fn a_copy_holds_round_a_loop_only_if_nothing_changes_it() {
    let copied =
        |from: &str, base: &str| summing(&format!("$x9 = COPY {from}"), &format!("$x3, $x4 = LDPXi {base}, 0"));
    proved(&copied("$x8", "$x9"), &copied("$x8", "$x8"));
    refuted(Register, &copied("$x1", "$x9"), &copied("$x1", "$x1"));
}

#[test]
fn a_difference_on_a_late_trip_is_never_proved() {
    let counting = |bits: &str| {
        format!(
            "bb.0:; $x5 = COPY $xzr; $x6 = COPY $xzr; bb.1:; $x5 = ADDXri $x5, 1, 0; $x6 = ADDXri $x6, 1, 0; $x6 = UBFMXri $x6, 0, {bits}; $x2 = SUBXri $x2, 1, 0; CBNZX $x2, %bb.1; bb.2:; $x0 = SUBXrr $x5, $x6; ret"
        )
    };
    let outcome = expect(Verdict::Tested, &counting("63"), &counting("31"));
    assert!(outcome.reason.unwrap().contains("$x0"));
}

#[test]
fn memory_changes_round_a_loop() {
    let reading =
        |before: &str, inside: &str| summing(before, &format!("{inside}; $x4 = COPY $xzr; STRXui $x2, $x8, 0"));
    let load = "$x3 = LDRXui $x8, 0";
    refuted(Register, &reading(load, load), &reading(load, ""));
}

#[test]
fn an_instruction_sinks_onto_a_split_edge() {
    let sum = "%2:gpr64 = ADDXrr %0, %1";
    let function = |early: &str, edge: &str, to: u32| {
        format!(
            "bb.0:; successors: %bb.{to}, %bb.1; %0:gpr64 = COPY $x0; %1:gpr64 = COPY $x1; {early}; CBZX %0, %bb.{to}; B %bb.1; {edge}; bb.1:; %3:gpr64 = SUBXrr %0, %1; bb.2:; %4:gpr64 = PHI %2, %bb.{}, %3, %bb.1; $x0 = COPY %4; ret",
            if to == 2 { 0 } else { 3 }
        )
    };
    let before = function(sum, "", 2);
    proved(&before, &function("", &format!("bb.3:; {sum}; B %bb.2"), 3));
    refuted(Register, &before, &function("", "bb.3:; %2:gpr64 = SUBXrr %0, %1; B %bb.2", 3));
}

#[test]
fn a_branch_condition_reaches_its_successor() {
    let function = |branch: &str, zero: &str| {
        format!("bb.0:; {branch} $x1, %bb.2; bb.1:; {zero}; $x0 = ADDXrr $x0, $x1; STRXui $x0, $x2, 0; bb.2:; ret")
    };
    proved(&function("CBNZX", "$x1 = COPY $xzr"), &function("CBNZX", ""));
    refuted(Register, &function("CBZX", "$x1 = COPY $xzr"), &function("CBZX", ""));
}

#[test]
fn a_branch_may_be_inverted_or_become_a_select() {
    let branching = "bb.0:; $xzr = SUBSXrr $x1, $x2, implicit-def $nzcv; Bcc 0, %bb.2, implicit $nzcv; bb.1:; $x0 = COPY $x3; bb.2:; ret";
    let selecting = |condition: u32| {
        format!("$xzr = SUBSXrr $x1, $x2, implicit-def $nzcv; $x0 = CSELXr $x0, $x3, {condition}, implicit $nzcv; ret")
    };
    proved(branching, &selecting(0));
    refuted(Register, branching, &selecting(1));
    proved(branching, &branching.replace("Bcc 0, %bb.2, implicit $nzcv", "Bcc 1, %bb.1, implicit $nzcv; B %bb.2"));
    refuted(Register, branching, &branching.replace("Bcc 0", "Bcc 1"));
}

#[test]
fn a_store_may_move_only_to_where_it_happens_as_often() {
    let store = "STRXui $x2, $x3, 0";
    let function = |head: &str, arm: &str, tail: &str| {
        format!("bb.0:; {head}; CBZX $x1, %bb.2; bb.1:; $x0 = COPY $x4; {arm}; bb.2:; {tail}; ret")
    };
    proved(&function(store, "", ""), &function("", "", store));
    refuted(Memory, &function(store, "", ""), &function("", store, ""));
    not_proved(&function("", store, ""), &function(store, "", ""));
}

#[test]
fn a_load_is_not_hoisted_above_its_branch() {
    let load = "$x5 = LDRXui $x1, 0";
    let function =
        |head: &str, arm: &str| format!("bb.0:; {head}; CBZX $x1, %bb.2; bb.1:; {arm}; $x0 = COPY $x5; bb.2:; ret");
    proved(&function(load, ""), &function("", load));
    not_proved(&function("", load), &function(load, ""));
}

#[test]
fn the_return_address_counts() {
    refuted(Control, "RET $lr", "$lr = COPY $x1; RET $lr");
    refuted(Control, "$x0 = COPY $x1; ret", "$x0 = COPY $x1");
}

#[test]
fn blocks_that_are_numbered_anew_are_paired_by_their_places() {
    let function = |number: fn(usize) -> usize, skips_first: bool| {
        let step = |at: usize| {
            let [own, inner, next] = [2 * at, 2 * at + 1, 2 * at + 2].map(number);
            let branch = if at > 0 || skips_first { format!("CBZX $x2, %bb.{next}") } else { String::new() };
            format!("bb.{own}:; {branch}; bb.{inner}:; $x0 = MADDXrrr $x2, $x3, $x0; $x2 = LDRXui $x1, {at}; ")
                .replacen("; $x2 = LDRXui $x1, 0", "", 1)
        };
        (0..40).map(step).collect::<String>() + &format!("bb.{}:; ret", number(80))
    };
    proved(&function(|at| if at == 0 { 0 } else { 81 - at }, true), &function(|at| at, false));
}
