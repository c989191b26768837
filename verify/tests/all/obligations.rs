//! The formula behind rule proofs and certificates. Every miscompile of the other tests is held against it too.

use passproof_smt::{Answers, DEFAULT_LIMIT, Mode, Symbol, Term, scope};
use passproof_verify::{Decision, Obligation, Options};

use crate::{AARCH64, GCN, Subtarget, function};

fn decide(on: Subtarget, before: &str, after: &str, edit: impl Fn(Obligation) -> Obligation) -> &'static str {
    scope(Mode::Raw, || {
        let obligation = Obligation::new(&function(before), &function(after), &on.target(), &Options::default());
        match edit(obligation.unwrap()).decide(&mut Answers::with_limit(DEFAULT_LIMIT)) {
            Decision::Holds(_) => "holds",
            Decision::Fails(..) => "fails",
            Decision::Vacuous => "vacuous",
            Decision::Unknown => "unknown",
        }
    })
}

fn x1_is(value: i64) -> Term {
    Term::variable(Symbol::new("x1", 0), 64).equals(value)
}

#[test]
fn right_rewrites_hold() {
    let call = "BL @g, csr_aarch64_aapcs, implicit-def $lr, implicit $sp, implicit $x0";
    let (called, branched) =
        (format!("$x0 = COPY $x1; {call}; ret"), "bb.0:; CBZX $x1, %bb.2; bb.1:; $x0 = COPY $x2; bb.2:; ret");
    for (before, after) in [
        ("STRXui $x2, $x1, 1; STRXui $x3, $x1, 0; ret", "STPXi $x3, $x2, $x1, 0; ret"),
        ("$x2 = LDRXui $x1, 0; $x3 = LDRXui $x1, 1", "$x2, $x3 = LDPXi $x1, 0"),
        ("STURXi $x1, $sp, -8; ret", "ret"),
        (&called, &called.replace("COPY $x1", "ADDXri $x1, 0, 0")),
        (branched, &branched.replace("CBZX $x1, %bb.2", "CBNZX $x1, %bb.1; B %bb.2")),
    ] {
        assert_eq!(decide(AARCH64, before, after, |it| it), "holds", "{before}");
    }
    let written = |opcode: &str| format!("$vgpr2 = {opcode} $vgpr0; S_ENDPGM 0, implicit $vgpr2");
    assert_eq!(decide(GCN, &written("V_MOV_B32_e32"), &written("COPY"), |it| it), "holds");
}

#[test]
fn what_testing_does_not_judge_fails_too() {
    for (before, after) in [("STURXi $x1, $sp, -4; ret", "ret"), ("RET $lr", "TCRETURNri $lr, 0")] {
        assert_eq!(decide(AARCH64, before, after, |it| it), "fails", "{before}");
    }
    assert_eq!(decide(AARCH64, "%0:gpr64 = COPY $x1; RET $lr, implicit %0", "RET $lr", |it| it), "fails");
}

#[test]
fn a_premise_narrows_the_claim_and_a_requirement_widens_it() {
    let with =
        |edit: fn(Obligation) -> Obligation| decide(AARCH64, "$x0 = COPY $x1; ret", "$x0 = COPY $xzr; ret", edit);
    assert_eq!(with(|it| it), "fails");
    assert_eq!(with(|it| it.given(x1_is(0))), "holds");
    assert_eq!(with(|it| it.given(!x1_is(0))), "fails");
    assert_eq!(with(|it| it.given(x1_is(0)).given(x1_is(1))), "vacuous");
    assert_eq!(with(|it| it.given(x1_is(0)).requiring(x1_is(0))), "holds");
    assert_eq!(with(|it| it.given(x1_is(0)).requiring(x1_is(1))), "fails");
    assert_eq!(with(|it| it.requiring(x1_is(0))), "fails");
}

#[test]
fn a_loop_has_no_formula() {
    let looping = function("bb.0:; bb.1:; CBZX $x1, %bb.1; bb.2:; ret");
    assert!(Obligation::new(&looping, &looping, &AARCH64.target(), &Options::default()).is_err());
}
