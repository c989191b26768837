use passproof_verify::DifferenceKind::{Footprint, Memory, Register};
use passproof_verify::{Tier, Verdict};

use crate::{expect, not_proved, outcome_in, proved, refuted, wrong};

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
fn a_reason_from_the_ir_excuses_nothing_else() {
    let accesses = "$x5 = LDRXui $x1, 0 :: (load (s64) from %ir.p); STRXui $x2, $x3, 0 :: (store (s64) into %ir.q)";
    let [before, after] = ["$x5", "$x2"].map(|result| format!("{accesses}; $x0 = COPY {result}; ret"));
    let outcome = outcome_in("define void @f(ptr noalias %p, ptr %q) {\n  ret void\n}\n", &before, &after);
    assert_eq!(outcome.verdict, Verdict::Miscompile);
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

#[test]
fn no_store_is_lost_or_added_among_others() {
    let stores = ["STRXui $x2, $x1, 0", "STRXui $x3, $x1, 1", "STRXui $x4, $x1, 2"];
    let function = |order: &[usize]| order.iter().map(|&at| format!("{}; ", stores[at])).collect::<String>() + "ret";
    proved(&function(&[0, 1, 2]), &function(&[2, 0, 1]));
    for order in [&[1][..], &[2], &[1, 2], &[2, 1], &[0, 2], &[2, 0], &[1, 0]] {
        wrong(&function(&[0, 1, 2]), &function(order));
    }
    wrong("$x0 = LDRXui $x1, 0; ret", "$x0 = LDRXui $x1, 0; STRXui $x2, $x1, 0; ret");
    wrong(
        "$x0 = LDRXui $x1, 0; STRXui $x3, $x1, 0; ret",
        "STRXui $x2, $x1, 0; $x0 = LDRXui $x1, 0; STRXui $x3, $x1, 0; ret",
    );
}

#[test]
fn a_load_passes_each_of_several_stores() {
    let (stores, load) = ("STRXui $x2, $x1, 1; STRXui $x2, $x3, 0", "$x0 = LDRXui $x1, 0");
    wrong(&format!("{stores}; {load}; ret"), &format!("{load}; {stores}; ret"));
}

#[test]
fn a_load_does_not_sink_past_a_store_into_another_block() {
    let function = |early: &str, late: &str| {
        format!("bb.0:; {early}; STRXui $x2, $x3, 0; CBZX $x4, %bb.2; bb.1:; {late}; $x0 = COPY $x5; bb.2:; ret")
    };
    let load = "$x5 = LDRXui $x1, 0";
    wrong(&function(load, ""), &function("", load));
}

#[test]
fn a_wide_load_takes_each_part_from_its_own_bytes() {
    for flag in ["", "invariant"] {
        let parts = |upper: &str| {
            format!(
                "STRWui $w2, $x1, 1; $w0 = LDRWui $x1, 0 :: ({flag} load (s32), align 1); $x0 = BFMXri $x0, {upper}, 32, 31; ret"
            )
        };
        let whole = "STRWui $w2, $x1, 1; $x0 = LDRXui $x1, 0; ret";
        proved(&parts("$x2"), whole);
        wrong(&parts("$x0"), whole);
    }
}

#[test]
fn part_of_an_invariant_load_may_be_made_again_later() {
    let function = |late: &str| {
        format!(
            "bb.0:; $x5 = LDRXui $x1, 0 :: (invariant load (s64)); STRXui $x2, $x3, 0; CBZX $x4, %bb.2; bb.1:; {late}; bb.2:; ret"
        )
    };
    proved(&function("$x0 = UBFMXri $x5, 32, 63"), &function("$w0 = LDRWui $x1, 1"));
    wrong(&function("$x0 = UBFMXri $x5, 32, 63"), &function("$w0 = LDRWui $x1, 0"));
}

#[test]
fn the_bytes_beside_an_access_are_not_touched() {
    let load = "$x0 = LDRXui $x1, 0";
    for stray in ["$w9 = LDRBBui $x1, 8", "$w9 = LDURBBi $x1, -1", "$x9 = SUBXrr $xzr, $x1; $w9 = LDRBBui $x9, 0"] {
        refuted(Footprint, &format!("{load}; ret"), &format!("{load}; {stray}; ret"));
    }
}

#[test]
fn no_byte_of_a_store_is_invariant() {
    for (store, offset) in [("STURXi $x2, $x1, 9", 16), ("STURXi $x2, $x1, 16", 23), ("STURQi $q2, $x1, 15", 30)] {
        let load = format!("$w0 = LDRBBui $x1, {offset} :: (invariant load (s8))");
        wrong(&format!("{store}; {load}; ret"), &format!("{load}; {store}; ret"));
    }
}

#[test]
fn offsets_from_an_ir_value_count_only_within_one_block() {
    let ir = "define void @f(ptr %p) {\n  %q = getelementptr i8, ptr %p, i64 8\n  ret void\n}\n";
    for into in ["%ir.q", "%ir.p + 8"] {
        let load = "$x0 = LDRXui $x1, 0 :: (load (s64) from %ir.p)";
        let store = format!("STRXui $x2, $x3, 0 :: (store (s64) into {into})");
        let after = format!("{store}; {load}; ret");
        assert!(outcome_in(ir, &format!("{load}; {store}; ret"), &after).verdict <= Verdict::Assumed);
        assert!(outcome_in(ir, &format!("bb.0:; {load}; bb.1:; {store}; ret"), &after).verdict > Verdict::Assumed);
    }
}

#[test]
fn a_store_is_made_only_once_all_its_bytes_are() {
    let (whole, low) = ("STRXui $x2, $x1, 0; ret", "STRWui $w2, $x1, 0");
    let halves = format!("{low}; $x9 = UBFMXri $x2, 32, 63; STRWui $w9, $x1, 1; ret");
    proved(whole, &halves);
    proved(&halves, whole);
    wrong(whole, &format!("{low}; ret"));
}
