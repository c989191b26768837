//! The stack below and above the stack pointer, and memory that may not be there.

use passproof_verify::{DifferenceKind, Verdict};

use crate::{ARM, Subtarget, not_proved, proved, refuted};

const SAVE: &str = "$sp = SUBXri $sp, 16, 0; STRXui $x1, $sp, 0";
const RELEASE: &str = "$sp = ADDXri $sp, 16, 0";

#[test]
fn what_lies_below_the_stack_pointer_is_gone() {
    let before = format!("{SAVE}; $x0 = LDRXui $sp, 0; {RELEASE}; ret");
    let late = format!("{SAVE}; {RELEASE}; $x0 = LDURXi $sp, -16; ret");
    let early = format!("STURXi $x1, $sp, -16; $sp = SUBXri $sp, 16, 0; $x0 = LDRXui $sp, 0; {RELEASE}; ret");
    for after in [&late, &early] {
        refuted(DifferenceKind::Footprint, &before, after);
        Subtarget("arm64-apple-macosx", "").proved(&before, after);
    }
    proved(&late, &before);
}

#[test]
fn a_pointer_into_the_frame_is_not_used_after_the_release() {
    let function = |base: &str, code: &str| {
        let code = code.replace("load", "$x0 = LDRXui $x9, 0").replace("release", RELEASE);
        format!("{SAVE}; $x9 = ADDXrx64 {base}, $x2, 24; {code}; ret")
    };
    not_proved(&function("$sp", "load; release"), &function("$sp", "release; load"));
    proved(&function("$x3", "load; release"), &function("$x3", "release; load"));
}

#[test]
fn a_function_may_use_the_stack_that_it_allocates() {
    let borrowing = |code: &str| {
        format!("$sp = STRXpre $x19, $sp, -16; $x19 = COPY $x2; {code}; $sp, $x19 = LDRXpost $sp, 16; ret")
    };
    proved("$x0 = COPY $x2; ret", &borrowing("$x0 = COPY $x19"));
    proved("$x0 = COPY $x1; ret", &format!("{SAVE}; $x0 = LDRXui $sp, 0; {RELEASE}; ret"));
    assert!(!crate::outcome("$x0 = LDRXui $x2, 0; ret", &borrowing("$x0 = LDRXui $x19, 0")).verdict.is_finding());
    refuted(DifferenceKind::Memory, "ret", &format!("{SAVE}; STRXui $x1, $sp, 2; {RELEASE}; ret"));
}

#[test]
fn a_load_does_not_make_memory_writable() {
    refuted(DifferenceKind::Footprint, "$x0 = LDRXui $x1, 0; ret", "$x0 = LDRXui $x1, 0; STRXui $x0, $x1, 0; ret");
}

#[test]
fn a_call_may_free_what_was_read_before_it() {
    let start = "$x0 = LDRXui $x19, 0; BL @free, csr_aarch64_aapcs, implicit-def dead $lr, implicit $sp, implicit $x0";
    not_proved(&format!("{start}; RET_ReallyLR"), &format!("{start}; $x9 = LDRXui $x19, 0; RET_ReallyLR"));
}

#[test]
fn the_constant_pool_is_readable_and_its_contents_are_not_known() {
    let function = |code: &str| {
        format!(
            "constants: [{{id: 0, value: double 2.5, alignment: 8}}]|{code}; BX_RET @al, implicit $d0, implicit $d1"
        )
    };
    let load = |register: &str| format!("{register} = VLDRD %const.0, 0, @al :: (load (s64) from constant-pool)");
    let twice = function(&format!("{}; {}", load("$d0"), load("$d1")));
    ARM.proved(&twice, &function(&format!("{}; $d1 = COPY $d0", load("$d0"))));
    ARM.expect(Verdict::Unsupported, &twice, &function(&format!("{}; $d1 = FCONSTD 4, @al", load("$d0"))));
}
