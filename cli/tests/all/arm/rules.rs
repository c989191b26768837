//! Each rule, on a form that breaks it and on the nearest one that keeps it.

use passproof_semantics::{Program, violations};

use super::{ARM, THUMB1, THUMB2, function, target};

fn broken(subtarget: (&str, &str), code: &str) -> Vec<&'static str> {
    let (function, target) = (function(code), target(subtarget));
    let program = Program::decode(&function, &target).unwrap();
    assert!(program.ops.iter().all(|op| op.row.is_some()), "{code}");
    violations(&program).into_iter().map(|violation| violation.rule).collect()
}

/// A subtarget, a rule, code and two operands.
type Case = ((&'static str, &'static str), &'static str, &'static str, [&'static str; 2]);

/// In the code, `#` stands for the operand that breaks the rule and then for one that keeps it.
const CASES: &[Case] = &[
    (ARM, "modified-immediate", "$r0 = ADDri $r0, #, @al, $noreg", ["510", "1020"]),
    (THUMB2, "modified-immediate", "$r0 = t2ADDri $r0, #, @al, $noreg", ["257", "510"]),
    (THUMB2, "immediate-range", "$r0 = t2LDRi8 $r0, #, @al", ["0", "-1"]),
    (THUMB1, "immediate-range", "$r0, $cpsr = tADDi8 $r0, #, @al", ["256", "255"]),
    (ARM, "shift-amount", "$r0 = MOVsi $r0, #, @al, $noreg", ["4", "12"]),
    (ARM, "shift-amount", "$r0 = ADDrsi $r0, $r1, #, @al, $noreg", ["0", "2"]),
    (ARM, "bit-field", "$r0 = UBFX $r0, 16, #, @al", ["16", "15"]),
    (ARM, "bit-field", "$r0 = BFC $r0, #, @al", ["-6", "-7"]),
    (ARM, "addressing-mode", "$r0 = LDRH $r0, $r1, #, @al", ["4", "256"]),
    (ARM, "literal-base", "$r0 = # $r1, 8, @al", ["LDRcp", "LDRi12"]),
    (ARM, "alignment-hint", "$d0 = VLD1d8 $r0, #, @al", ["16", "8"]),
    (ARM, "distinct-destinations", "$r0, # = UMULL $r2, $r3, @al, $noreg", ["$r0", "$r1"]),
    (THUMB2, "distinct-destinations", "$r0, # = t2LDRDi8 $r2, 0, @al", ["$r0", "$r3"]),
    (ARM, "index-overlap", "$r0, $r1 = LDRD $r2, #, 0, @al", ["$r1", "$r3"]),
    (ARM, "register-pair", "$r0, # = LDRD $r2, $noreg, 0, @al", ["$r3", "$r1"]),
    (ARM, "writeback-overlap", "$r0 = STR_PRE_IMM #, $r0, 4, @al", ["$r0", "$r1"]),
    (ARM, "writeback-overlap", "$r1 = LDMIA_UPD $r1, @al, def #, def $r2", ["$r1", "$r0"]),
    (ARM, "writeback-overlap", "$r1 = STMIA_UPD $r1, @al, $r1, #", ["$r0", "$r2"]),
    (THUMB2, "writeback-overlap", "$r1 = t2STMIA_UPD $r1, @al, #, $r2", ["$r1", "$r0"]),
    (THUMB1, "writeback-overlap", "tLDMIA $r1, @al, def #, def $r2", ["$r0", "$r1"]),
    (ARM, "register-list", "STMIA $r0, @al, $r1, #", ["$r1", "$r2"]),
    (ARM, "register-list", "VSTMDIA $r0, @al, $d1, #", ["$d3", "$d2"]),
    (THUMB2, "register-list", "t2STMIA $r0, @al, $r1, #", ["$sp", "$lr"]),
    (THUMB2, "register-list", "t2STMIA $r0, @al, $r1, #", ["$s2", "$r2"]),
    (ARM, "register-list", "VSTMSIA $r0, @al, #, $s2", ["$r1", "$s1"]),
    (ARM, "register-list", "VSTMDIA $r0, @al, #", ["$q1", "$d1"]),
    (THUMB1, "register-list", "tPUSH @al, $r4, #", ["$r8", "$lr"]),
    (THUMB2, "short-register-list", "t2STMIA $r0, @al, #", ["$r1", "$r1, $r2"]),
    (("thumbv4t-none-eabi", ""), "high-register", "$r0 = tMOVr #, @al", ["$r1", "$r8"]),
    (THUMB1, "subtarget", "$r0 = # $r0, 0, @al", ["t2LDRi12", "tLDRi"]),
    (ARM, "unconditional", "$d0 = VADDv2i32 $d0, $d1, #", ["0, $cpsr", "14, $noreg"]),
    (ARM, "unconditional", "$d0 = #, 0, $cpsr", ["VLD1d8 $r0, 0", "VDUP8d $r0"]),
    (THUMB2, "unconditional", "$s0 = # $r0, 0, 0, $cpsr", ["VLDRH", "VLDRS"]),
    (THUMB2, "it-block", "t2IT 0, 8; # %bb.0, 0, $cpsr", ["t2Bcc", "t2B"]),
    (THUMB2, "it-block", "t2IT 0, 12; $r0 = tMOVr $r1, 0, $cpsr; $r0 = tMOVr $r2, #, $cpsr", ["0", "1"]),
    (THUMB2, "it-block", "t2IT 0, #; tBX_RET 0, $cpsr; $r0 = tMOVr $r2, 0, $cpsr", ["4", "8"]),
];

#[test]
fn each_rule_tells_a_wrong_form_from_a_right_one() {
    for &(subtarget, rule, code, [wrong, right]) in CASES {
        assert_eq!(broken(subtarget, &code.replace('#', wrong)), [rule], "{code} with {wrong}");
        assert_eq!(broken(subtarget, &code.replace('#', right)), [""; 0], "{code} with {right}");
    }
}
