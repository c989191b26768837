use passproof_verify::DifferenceKind::{Footprint, Memory, Register};
use passproof_verify::{Tier, Verdict};

use crate::{expect, not_proved, outcome_in, proved, refuted};

const TWO_LOADS: &str = "$x2 = LDRXui $x1, 0; $x3 = LDRXui $x1, 1; $x0 = SUBXrr $x2, $x3; ret";

/// The load and the store in both orders.
fn swapped(keys: &str, load: &str, store: &str) -> [String; 2] {
    [format!("{keys}|$x0 = {load}; {store}; ret"), format!("{keys}|{store}; $x0 = {load}; ret")]
}

#[test]
fn a_pair_is_proved_with_no_solver_and_swapped_halves_are_not() {
    let outcome = expect(Verdict::Proved, TWO_LOADS, "$x2, $x3 = LDPXi $x1, 0; $x0 = SUBXrr $x2, $x3; ret");
    assert_eq!(outcome.tier, Tier::Simplifier);
    let wrong = refuted(Register, TWO_LOADS, "$x3, $x2 = LDPXi $x1, 0; $x0 = SUBXrr $x2, $x3; ret");
    assert_eq!(wrong.location, "$x0");
    assert_eq!(wrong.after.writer.unwrap().opcode, "SUBXrr");
    assert_eq!(wrong.origin.unwrap().instruction.opcode, "LDPXi");
    assert_eq!(wrong.state.len(), 1, "{:?}", wrong.state);
}

#[test]
fn a_load_passes_a_store_only_if_they_cannot_overlap() {
    let [before, after] = swapped("", "LDRXui $x1, 0", "STRXui $x2, $x1, 1");
    proved(&before, &after);
    for store in ["STRXui $x2, $x3, 0", "STRBBui $w2, $x1, 7", "STURXi $x2, $x1, -7"] {
        let [before, after] = swapped("", "LDRXui $x1, 0", store);
        refuted(Register, &before, &after);
        refuted(Register, &after, &before);
    }
}

#[test]
fn stores_keep_their_order_unless_they_cannot_overlap() {
    proved("STRXui $x2, $x1, 1; STRXui $x3, $x1, 0; ret", "STPXi $x3, $x2, $x1, 0; ret");
    refuted(Memory, "STRXui $x2, $x1, 0; STRXui $x3, $x4, 0; ret", "STRXui $x3, $x4, 0; STRXui $x2, $x1, 0; ret");
    refuted(Memory, "STRXui $x2, $x1, 0; STRBBui $w3, $x1, 7; ret", "STRBBui $w3, $x1, 7; STRXui $x2, $x1, 0; ret");
}

#[test]
fn only_an_overwritten_store_may_go() {
    proved("STRXui $x2, $x1, 0; STRXui $x3, $x1, 0; ret", "STRXui $x3, $x1, 0; ret");
    refuted(Memory, "STRXui $x2, $x1, 0; STRWui $w3, $x1, 0; ret", "STRWui $w3, $x1, 0; ret");
    refuted(
        Register,
        "STRXui $x2, $x1, 0; $x0 = LDRXui $x4, 0; STRXui $x3, $x1, 0; ret",
        "$x0 = LDRXui $x4, 0; STRXui $x3, $x1, 0; ret",
    );
}

#[test]
fn a_stored_value_is_forwarded_only_past_other_bytes() {
    let forwarded = |between: &str| {
        ["LDRXui $x1, 0", "COPY $x2"].map(|last| format!("STRXui $x2, $x1, 0; {between}; $x0 = {last}; ret"))
    };
    let [before, after] = forwarded("STRXui $x3, $x1, 1");
    proved(&before, &after);
    let [before, after] = forwarded("STRXui $x3, $x4, 0");
    refuted(Register, &before, &after);
}

#[test]
fn no_new_byte_is_touched() {
    refuted(Footprint, "$x0 = LDRXui $x1, 0; ret", "$x0, $x9 = LDPXi $x1, 0; ret");
    refuted(Footprint, "$x9 = LDRXui $x1, 0; ret", "$x9 = LDRXui $x1, 1; ret");
    let stack = "stack: [{id: 0, size: 16, alignment: 8}]";
    proved(&format!("{stack}|$x0 = LDRXui %stack.0, 0; ret"), &format!("{stack}|$x0, $x9 = LDPXi %stack.0, 0; ret"));
    not_proved(
        &format!("{stack}|$x0 = LDRXui %stack.0, 1; ret"),
        &format!("{stack}|$x0, $x9 = LDPXi %stack.0, 1; ret"),
    );
}

#[test]
fn promises_let_accesses_pass() {
    let spill = "stack: [{id: 0, type: spill-slot, size: 8, alignment: 8}]";
    for (keys, load, store) in [
        ("", "(invariant load (s64))", "(store (s64))"),
        ("", "(load (s64) from constant-pool)", "(store (s64))"),
        ("", "(load (s64) from %ir.p)", "(store (s64) into %ir.p + 8)"),
        (spill, "(load (s64) from %stack.0)", "(store (s64) into %ir.p)"),
    ] {
        let [before, after] =
            swapped(keys, &format!("LDRXui $x1, 0 :: {load}"), &format!("STRXui $x2, $x3, 0 :: {store}"));
        proved(&before, &after);
    }
}

#[test]
fn what_is_no_promise_lets_nothing_pass() {
    for (load, store) in [
        ("(load (s64) from %ir.p)", "(store (s64) into %ir.q)"),
        ("(load (s64) from %ir.p)", "(store (s64) into %ir.p + 7, align 1)"),
        ("(load (s32) from %ir.p)", "(store (s64) into %ir.p + 8)"),
        ("(load (s64) from `ptr poison`)", "(store (s64) into `ptr poison` + 8)"),
    ] {
        let [before, after] =
            swapped("", &format!("LDRXui $x1, 0 :: {load}"), &format!("STRXui $x2, $x3, 0 :: {store}"));
        refuted(Register, &before, &after);
    }
}

#[test]
fn a_promise_that_no_state_keeps_proves_nothing() {
    for load in ["(invariant load (s64))", "(load (s64) from %ir.p + 8)"] {
        let [before, after] =
            swapped("", &format!("LDRXui $x1, 0 :: {load}"), "STRXui $x2, $x1, 0 :: (store (s64) into %ir.p)");
        refuted(Register, &before, &after);
        refuted(Register, &after, &before);
    }
}

#[test]
fn a_reason_from_the_ir_is_named() {
    let [before, after] =
        swapped("", "LDRXui $x1, 0 :: (load (s64) from %ir.p)", "STRXui $x2, $x3, 0 :: (store (s64) into %ir.q)");
    let outcome = outcome_in("define void @f(ptr noalias %p, ptr %q) {\n  ret void\n}\n", &before, &after);
    assert_eq!(outcome.verdict, Verdict::Assumed);
    assert_eq!(outcome.assumptions[0].reason, "noalias argument");
    assert_eq!(
        outcome_in("define void @f(ptr %p, ptr %q) {\n  ret void\n}\n", &before, &after).verdict,
        Verdict::Miscompile
    );
}

#[test]
fn an_address_may_be_computed_in_another_way() {
    let through = |sum: &str| {
        format!(
            "$x4 = ANDXrr $x1, $x2; $x5 = ORRXrr $x1, $x2; $x6 = {sum}; STRXui $x3, $x6, 0; $x0 = LDRXui $x7, 0; ret"
        )
    };
    proved(&through("ADDXrr $x1, $x2"), &through("ADDXrr $x4, $x5"));
    not_proved(&through("ADDXrr $x1, $x2"), &through("EORXrr $x4, $x5"));
}
