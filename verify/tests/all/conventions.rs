//! Frame layout under other conventions than that of C on ELF, and for unusual objects.

use super::*;

const WINDOWS: Subtarget = Subtarget("aarch64-pc-windows-msvc", "");

fn laid_out(size: u32, objects: &str, code: &str) -> String {
    format!("frameInfo: {{stackSize: {size}, isCalleeSavedInfoValid: true}}\nstack: [{objects}]| {code}")
}

/// `code` between a save and a restore of `register`.
fn saving(register: &str, code: &str) -> String {
    let (view, scale) = if register.starts_with("$q") { ('Q', 16) } else { ('X', 8) };
    let slot = format!(
        "{{id: 0, type: spill-slot, offset: -16, size: {scale}, alignment: 16, callee-saved-register: '{register}'}}"
    );
    let body = format!("STR{view}ui {register}, $sp, 0; {code}; {register} = LDR{view}ui $sp, 0");
    laid_out(16, &slot, &format!("$sp = SUBXri $sp, 16, 0; {body}; $sp = ADDXri $sp, 16, 0; RET_ReallyLR"))
}

#[test]
fn each_convention_saves_its_own_registers() {
    for (convention, register, write) in [
        ("aarch64_vector_pcs", "$q16", "$q16 = ORRv16i8 $q0, $q0"),
        ("preserve_mostcc", "$x9", "$x9 = ADDXri $x0, 1, 0"),
        ("preserve_allcc", "$q31", "$q31 = ORRv16i8 $q0, $q0"),
    ] {
        let verdict = |convention: &str, after: &str| {
            let ir = format!("define {convention} void @f() {{\n  ret void\n}}");
            outcome_in(&ir, &format!("{write}; RET_ReallyLR"), after).verdict
        };
        let unsaved = saving("$x19", write);
        assert_eq!(verdict(convention, &saving(register, write)), Verdict::Proved, "{convention}");
        let saves_like_c = if convention == "preserve_allcc" { Verdict::Unsupported } else { Verdict::Miscompile };
        assert_eq!(verdict(convention, &unsaved), saves_like_c, "{convention}");
        assert_eq!(verdict(convention, &saving("$x10", write)), Verdict::Miscompile, "{convention}");
        assert_eq!(verdict("", &unsaved), Verdict::Proved, "{convention}");
        assert_eq!(verdict("cxx_fast_tlscc", &unsaved), Verdict::Unsupported, "{convention}");
    }
}

#[test]
fn a_windows_frame_is_followed_unless_it_needs_a_probe() {
    let write = "$x19 = ADDXri $x0, 1, 0";
    WINDOWS.proved(&format!("{write}; RET_ReallyLR"), &saving("$x19", write));
    WINDOWS.wrong(&format!("{write}; RET_ReallyLR"), &saving("$x20", write));
    let object = |offset: i32| format!("{{id: 0, offset: {offset}, size: 8192, alignment: 16}}");
    let before = format!("stack: [{}]| $x0 = ADDXri %stack.0, 0, 0; ret", object(0));
    let after =
        laid_out(8192, &object(-8192), "$sp = SUBXri $sp, 2, 12; $x0 = ADDXri $sp, 0, 0; $sp = ADDXri $sp, 2, 12; ret");
    proved(&before, &after);
    WINDOWS.expect(Verdict::Unsupported, &before, &after);
}

#[test]
fn a_spill_slot_whose_address_is_taken_is_an_ordinary_object() {
    let objects = |offset: i32| {
        format!(
            "{{id: 0, type: spill-slot, offset: {offset}, size: 8, alignment: 8}}, {{id: 1, size: 8, alignment: 8, stack-id: noalloc}}"
        )
    };
    let before = format!("stack: [{}]| $x0 = ADDXri %stack.0, 0, 0; ret", objects(0));
    let after = |offset: u32| {
        let code = format!("$sp = SUBXri $sp, 16, 0; $x0 = ADDXri $sp, {offset}, 0; $sp = ADDXri $sp, 16, 0; ret");
        laid_out(16, &objects(-8), &code)
    };
    proved(&before, &after(8));
    wrong(&before, &after(0));
}
