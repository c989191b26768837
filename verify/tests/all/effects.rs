use passproof_verify::DifferenceKind::{Effect, Memory, Register};
use passproof_verify::Verdict;

use crate::{expect, outcome, proved, refuted, wrong};

const CALL: &str = "BL @g, csr_aarch64_aapcs, implicit-def $lr, implicit $sp, implicit $x0, implicit-def $x0";

fn both_orders(first: &str, second: &str, rest: &str) -> [String; 2] {
    [format!("{first}; {second}; {rest}; ret"), format!("{second}; {first}; {rest}; ret")]
}

#[test]
fn a_call_sees_its_arguments_and_nothing_else() {
    proved(&format!("$x9 = COPY $x1; $x0 = COPY $x9; {CALL}; ret"), &format!("$x0 = COPY $x1; {CALL}; ret"));
    refuted(Register, &format!("$x0 = COPY $x1; {CALL}; ret"), &format!("$x0 = COPY $x2; {CALL}; ret"));
    refuted(Effect, &format!("{CALL}; ret"), &format!("{}; ret", CALL.replace("@g", "@h")));
    refuted(Effect, &format!("{CALL}; {CALL}; ret"), &format!("{CALL}; ret"));
}

#[test]
fn a_call_keeps_only_the_callee_saved_registers() {
    let [before, after] = both_orders("$x19 = COPY $x20", CALL, "$x0 = COPY $x19");
    proved(&before, &after);
    let [before, after] = both_orders("$x19 = COPY $x9", CALL, "$x0 = COPY $x19");
    refuted(Register, &before, &after);
}

#[test]
fn only_an_invariant_load_passes_a_call() {
    let [before, after] = both_orders("$x19 = LDRXui $x20, 0", CALL, "$x0 = COPY $x19");
    refuted(Register, &before, &after);
    let [before, after] =
        both_orders("$x19 = LDRXui $x20, 0 :: (dereferenceable invariant load (s64))", CALL, "$x0 = COPY $x19");
    proved(&before, &after);
    proved(&after, &before);
    let [before, after] = both_orders("STRXui $x19, $x20, 0", CALL, "");
    refuted(Memory, &before, &after);
    refuted(Memory, &after, &before);
}

#[test]
fn volatile_accesses_keep_their_number_order_and_width() {
    let [first, second] = [2, 3].map(|n| format!("$x{n} = LDRXui $x1, {n} :: (volatile load (s64))"));
    let [before, after] = both_orders(&first, &second, "");
    refuted(Effect, &before, &after);
    refuted(Effect, &before, &format!("{first}; ret"));
    let [before, after] = both_orders(&first, "$x3 = LDRXui $x1, 3", "$x0 = SUBXrr $x2, $x3");
    proved(&before, &after);
}

#[test]
fn an_access_may_move_into_a_critical_section_but_not_out() {
    let (acquire, release) = ("$x2 = LDARX $x1 :: (load acquire (s64))", "STLRX $x2, $x1 :: (store release (s64))");
    for (access, kind) in [("$x0 = LDRXui $x3, 0", Register), ("STRXui $x4, $x3, 0", Memory)] {
        let [outside, inside] = both_orders(
            &format!("{access} :: (load store (s64) on %ir.p)"),
            &acquire.replace("))", ") from %ir.p + 8)"),
            "",
        );
        assert_eq!(outcome(&outside, &inside).counterexample, None);
        refuted(kind, &inside, &outside);
    }
    let [inside, outside] = both_orders("STRXui $x4, $x1, 1", release, "");
    assert_eq!(outcome(&outside, &inside).counterexample, None);
    refuted(Memory, &inside, &outside);
}

#[test]
fn an_unknown_opcode_may_be_kept_but_no_finding_rests_on_it() {
    let unknown = "$x2 = NEW_OPCODE $x1";
    proved(&format!("{unknown}; $x9 = COPY $x2; $x0 = COPY $x9; ret"), &format!("{unknown}; $x0 = COPY $x2; ret"));
    let outcome = expect(Verdict::Unsupported, &format!("{unknown}; $x0 = COPY $x2; ret"), "$x0 = COPY $x1; ret");
    assert_eq!(outcome.obstacle.as_deref(), Some("NEW_OPCODE"));
    let [before, after] = both_orders(unknown, "$x0 = LDRXui $x3, 0", "");
    expect(Verdict::Unsupported, &before, &after);
    let [before, after] = both_orders(unknown, "STRXui $x4, $x3, 0", "");
    expect(Verdict::Unsupported, &before, &after);
    refuted(Register, &format!("{unknown}; $x0 = COPY $x3; ret"), &format!("{unknown}; $x0 = COPY $x4; ret"));
}

#[test]
fn volatile_accesses_may_be_split_and_not_merged() {
    let apart = "STRXui $x0, $x2, 0 :: (volatile store (s64)); STRXui $x1, $x2, 1 :: (volatile store (s64)); ret";
    let together = "STPXi $x0, $x1, $x2, 0 :: (volatile store (s64)), (volatile store (s64)); ret";
    crate::not_proved(apart, together);
    crate::proved(together, apart);
    let swapped = "STRXui $x1, $x2, 1 :: (volatile store (s64)); STRXui $x0, $x2, 0 :: (volatile store (s64)); ret";
    assert_eq!(outcome(together, swapped).verdict, Verdict::Tested);
    assert_eq!(outcome(apart, swapped).verdict, Verdict::Miscompile);
    crate::not_proved(
        &together.replace("volatile store", "store monotonic"),
        &apart.replace("volatile store", "store monotonic"),
    );
}

#[test]
fn an_access_that_loses_its_memory_operand_keeps_its_ordering() {
    let before = "$x0 = LDRXui $x2, 0 :: (volatile load (s64)); ret";
    crate::proved(before, "$x0 = LDURXi $x2, 0; ret");
    crate::not_proved(before, "$x0 = LDURXi $x2, 8; ret");
}

#[test]
fn a_call_may_not_claim_to_keep_more() {
    let call = "BL @g, csr_aarch64_aapcs, implicit-def dead $lr, implicit $sp";
    let before = format!("$x19 = COPY $x1; {call}; $x0 = COPY $x19; ret");
    crate::not_proved(&before, &format!("{}; $x0 = COPY $x1; ret", call.replace("aapcs", "allregs")));
}

#[test]
fn no_effect_is_added_and_none_loses_its_flag() {
    let [plain, volatile] = ["", "volatile"].map(|flag| format!("$x2 = LDRXui $x1, 0 :: ({flag} load (s64)); ret"));
    wrong(&plain, &volatile);
    wrong(&volatile, &plain);
}

#[test]
fn a_callee_sees_memory_and_may_change_it() {
    let storing = |early: &str| format!("STRXui {early}, $x20, 0; {CALL}; STRXui $x21, $x20, 0; ret");
    wrong(&storing("$x1"), &storing("$x2"));
    let twice = |late: &str| format!("{CALL}; $x19 = COPY $x0; {CALL}; {late}; ret");
    wrong(&twice(""), &twice("$x0 = COPY $x19"));
}

#[test]
fn a_return_keeps_its_kind_and_its_operands() {
    let function = |end: &str| format!("%0:gpr64 = COPY $x1; {end}");
    crate::not_proved(&function("RET $lr, implicit %0"), &function("RET $lr"));
    crate::not_proved(&function("RET $lr"), &function("TCRETURNri $lr, 0"));
}
