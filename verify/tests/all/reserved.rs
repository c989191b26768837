//! Registers that a frame or a subtarget keeps for itself.

use super::*;

fn verdict(subtarget: Subtarget, attributes: &str, before: &str, after: &str) -> Verdict {
    let target = Target::new(subtarget.0, subtarget.1, attributes).unwrap();
    compare(&function(before), &function(after), &target, &Options::default()).verdict
}

#[test]
fn the_base_pointer_is_free_only_in_a_frame_that_needs_none() {
    let thumb = Subtarget("thumbv6m-none-eabi", "cortex-m0");
    let code = |alignment: u32, body: String| {
        format!(
            "stack: [{{id: 0, type: variable-sized, alignment: 1}}, {{id: 1, size: 8, alignment: {alignment}}}]| {body}"
        )
    };
    let a64 = |alignment: u32, kept: &str| code(alignment, format!("{kept} = COPY $x1; $x0 = COPY {kept}; ret"));
    let arm = |alignment: u32, kept: &str, back: &str| {
        code(alignment, format!("{kept} = COPY $r1; $r0 = COPY {kept}; {back} @al, implicit $r0"))
    };
    for (alignment, expected) in [(8, Verdict::Proved), (64, Verdict::Unsupported)] {
        assert_eq!(verdict(AARCH64, "", &a64(alignment, "%0:gpr64"), &a64(alignment, "$x19")), expected);
        assert_eq!(verdict(ARM, "", &arm(alignment, "%0:gpr", "BX_RET"), &arm(alignment, "$r6", "BX_RET")), expected);
    }
    for (register, expected) in [("$r5", Verdict::Proved), ("$r6", Verdict::Unsupported)] {
        assert_eq!(verdict(thumb, "", &arm(4, "%0:tgpr", "tBX_RET"), &arm(4, register, "tBX_RET")), expected);
    }
}

#[test]
fn a_register_that_a_feature_reserves_is_not_allocated() {
    let cases = [
        (ARM, "+reserve-r9", "%0:gpr", "$r9", "BX_RET @al, implicit $r0"),
        (HEXAGON, "+reserved-r19", "%0:intregs", "$r19", "PS_jmpret $r31, implicit-def $pc, implicit $r0"),
    ];
    for (subtarget, feature, old, new, back) in cases {
        let [before, after] = [old, new].map(|kept| format!("{kept} = COPY $r1; $r0 = COPY {kept}; {back}"));
        assert_eq!(verdict(subtarget, "", &before, &after), Verdict::Proved);
        assert_eq!(verdict(subtarget, feature, &before, &after), Verdict::Unsupported);
    }
}
