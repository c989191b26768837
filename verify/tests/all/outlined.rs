//! Calls to the functions that the machine outliner makes.

use super::*;

const KEYS: &str = "frameInfo: { isCalleeSavedInfoValid: true, maxCallFrameSize: 0 } |";
const WORK: &str = "$x0 = ADDXri $x0, 1, 0; $x0 = EORXrs $x0, $x1, 0";
const CALL: &str = "BL @made, implicit-def $lr, implicit $sp, implicit-def $x0, implicit $x0, implicit $x1";
const CALL_OF_G: &str = "BL @g, csr_aarch64_aapcs, implicit-def $lr, implicit $sp, implicit $x0, implicit-def $x0";
const PUSH: &str = "early-clobber $sp = STRXpre $lr, $sp, -16";
const POP: &str = "early-clobber $sp, $lr = LDRXpost $sp, 16";
const EXIT: &str = "RET $lr, implicit $x0";

fn outlined_on(subtarget: Subtarget, keys: &str, before: &str, after: &str, body: &str) -> Outcome {
    let mut after = function(&format!("{keys} {after}"));
    after.adopt_outlined(&[Function { name: "made".into(), ..function(body) }]);
    compare(&function(&format!("{keys} {before}")), &after, &subtarget.target(), &Options::default())
}

fn verdict(before: &str, after: &str, body: &str) -> Verdict {
    outlined_on(AARCH64, KEYS, before, after, body).verdict
}

#[test]
fn a_call_overwrites_the_link_register() {
    let (before, body) = (format!("{WORK}; {EXIT}"), format!("{WORK}; RET $lr"));
    for (save, restore) in [("$x9 = COPY $lr", "$lr = COPY $x9"), (PUSH, POP)] {
        let after = format!("{save}; {CALL}; {restore}; {EXIT}");
        assert_eq!(verdict(&before, &after, &body), Verdict::Proved);
        assert_eq!(verdict(&before, &after, &body.replace(", 1,", ", 2,")), Verdict::Miscompile);
    }
    assert_eq!(verdict(&before, &format!("{CALL}; {EXIT}"), &body), Verdict::Miscompile);
}

#[test]
fn a_veneer_may_overwrite_its_registers() {
    let after = format!("$x16 = COPY $lr; {CALL}; $lr = COPY $x16; {EXIT}");
    assert_eq!(verdict(&format!("{WORK}; {EXIT}"), &after, &format!("{WORK}; RET $lr")), Verdict::Miscompile);
}

#[test]
fn a_tail_call_returns_for_its_caller() {
    let (before, after) = (format!("{WORK}; {EXIT}"), "TCRETURNdi @made, 0, implicit $sp");
    assert_eq!(verdict(&before, after, &before), Verdict::Proved);
    assert_eq!(verdict(&before, after, EXIT), Verdict::Miscompile);
}

#[test]
fn a_body_may_end_in_a_call_or_keep_its_return_address_across_one() {
    let framed = |code: &str| format!("{PUSH}; {code}; {POP}; {EXIT}");
    let (before, after) = (framed(&format!("{WORK}; {CALL_OF_G}")), framed(CALL));
    let thunk = format!("{WORK}; TCRETURNdi @g, 0, implicit $sp");
    assert_eq!(verdict(&before, &after, &thunk), Verdict::Proved);
    assert_eq!(verdict(&before, &after, &thunk.replace("@g", "@h")), Verdict::Miscompile);
    let body = format!("{PUSH}; {WORK}; {CALL_OF_G}; {POP}; RET $lr");
    assert_eq!(verdict(&before, &after, &body), Verdict::Proved);
    let with_stack_arguments = KEYS.replace("Size: 0", "Size: 16");
    assert_eq!(outlined_on(AARCH64, &with_stack_arguments, &before, &after, &body).verdict, Verdict::Unsupported);
    assert_eq!(verdict(&before, &after, &format!("{WORK}; {CALL_OF_G}; RET $lr")), Verdict::Illegal);
}

#[test]
fn a_save_on_the_stack_moves_the_offsets_of_the_body() {
    let before = format!("$x0 = LDRXui $sp, 1; {EXIT}");
    let after = format!("{PUSH}; {CALL}; {POP}; {EXIT}");
    assert_eq!(verdict(&before, &after, "$x0 = LDRXui $sp, 3; RET $lr"), Verdict::Proved);
    assert_eq!(verdict(&before, &after, "$x0 = LDRXui $sp, 1; RET $lr"), Verdict::Miscompile);
}

#[test]
fn a_call_names_what_the_body_reads_and_writes() {
    let keys = format!("tracksRegLiveness: true\n{KEYS} bb.0:; liveins: $x0, $x1, $lr;");
    let outcome = |call: &str| {
        let after = format!("$x9 = COPY $lr; {call}; $lr = COPY $x9; {EXIT}");
        outlined_on(AARCH64, &keys, &format!("{WORK}; {EXIT}"), &after, &format!("{WORK}; RET $lr"))
    };
    assert_eq!(outcome(CALL).verdict, Verdict::Proved);
    for operand in [", implicit $x1", ", implicit-def $x0"] {
        assert_eq!(outcome(&CALL.replace(operand, "")).broken_rules[0].rule, "outlined-operands");
    }
}

#[test]
fn arm_needs_its_link_register_for_a_tail_call() {
    let (work, exit) = ("$r0 = MOVi 1, @al, $noreg", "TAILJMPd @g, implicit $sp, implicit $r0");
    let verdict = |saved_in: &str| {
        let call = "BL @made, implicit-def $lr, implicit $sp, implicit-def $r0";
        let after = format!("{saved_in} = COPY $lr; {call}; $lr = COPY {saved_in}; {exit}");
        outlined_on(ARM, KEYS, &format!("{work}; {exit}"), &after, &format!("{work}; BX_RET @al")).verdict
    };
    assert_eq!(verdict("$r3"), Verdict::Proved);
    assert_eq!(verdict("$r12"), Verdict::Miscompile);
    let whole = format!("{work}; BX_RET @al, implicit $r0");
    assert_eq!(outlined_on(ARM, KEYS, &whole, "TAILJMPd @made, implicit $sp", &whole).verdict, Verdict::Proved);
}
