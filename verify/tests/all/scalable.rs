//! Frames that hold SVE registers.

use super::*;

const CALL: &str = "BL @g, csr_aarch64_aapcs, implicit-def dead $lr, implicit $sp";
const SCALABLE_FUNCTION: &str = "define aarch64_sve_vector_pcs void @f() {\n  ret void\n}";

fn slot(id: u32, size: u32) -> String {
    format!("{{id: {id}, type: spill-slot, size: {size}, alignment: {size}, stack-id: scalable-vector}}")
}

#[test]
fn a_vector_is_spilled_whole_at_every_length() {
    let before = format!("%0:zpr = COPY $z0; {CALL}; $z0 = COPY %0; RET_ReallyLR implicit $z0");
    let after = |slot: &str, save: &str, reload: &str| {
        format!("stack: [{slot}]| {save} %stack.0, 0; {CALL}; {reload} %stack.0, 0; RET_ReallyLR implicit $z0")
    };
    proved(&before, &after(&slot(0, 16), "STR_ZXI $z0,", "$z0 = LDR_ZXI"));
    not_proved(&before, &after(&slot(0, 16), "STRQui $q0,", "$q0 = LDRQui"));
    not_proved(&before, &after(&slot(0, 2), "STR_ZXI $z0,", "$z0 = LDR_ZXI"));
    not_proved(&before, &after("{id: 0, type: spill-slot, size: 16, alignment: 16}", "STR_ZXI $z0,", "$z0 = LDR_ZXI"));
}

#[test]
fn a_predicate_that_is_spilled_as_a_vector_needs_a_vectors_slot_and_form() {
    let before = format!("%0:ppr = COPY $p0; {CALL}; $p0 = COPY %0; RET_ReallyLR implicit $p0");
    let after = |size: u32, save: &str, reload: &str| {
        let code = format!("{save} $p0, %stack.0, 0; {CALL}; $p0 = {reload} %stack.0, 0; RET_ReallyLR implicit $p0");
        format!("stack: [{}]| {code}", slot(0, size))
    };
    let (save, reload) = ("SPILL_PPR_TO_ZPR_SLOT_PSEUDO", "FILL_PPR_FROM_ZPR_SLOT_PSEUDO");
    proved(&before, &after(2, "STR_PXI", "LDR_PXI"));
    proved(&before, &after(16, save, reload));
    not_proved(&before, &after(2, save, reload));
    not_proved(&before, &after(16, save, "LDR_PXI"));
}

#[test]
fn a_write_to_the_low_part_of_a_vector_clears_the_rest() {
    let before = "%0:zpr = COPY $z0; %1:fpr64 = FMOVXDr $x1; $x0 = FMOVDXr %1; $z0 = COPY %0; RET_ReallyLR implicit $z0, implicit $x0";
    let after =
        "stack: [{id: 0, type: spill-slot, size: 16, alignment: 16}]| STRQui $q0, %stack.0, 0; $d0 = FMOVXDr $x1;
        $x0 = FMOVDXr $d0; $q0 = LDRQui %stack.0, 0; RET_ReallyLR implicit $z0, implicit $x0";
    wrong(before, after);
}

#[test]
fn scalable_objects_lie_above_the_others() {
    let objects = |vector: i32, plain: i32| {
        format!(
            "stack: [{{id: 0, offset: {vector}, size: 16, alignment: 16, stack-id: scalable-vector}}, {{id: 1, offset: {plain}, size: 16, alignment: 16}}]"
        )
    };
    let returning = "RET_ReallyLR implicit $x0, implicit $x1";
    let before = format!("{}| $x0 = ADDXri %stack.0, 0, 0; $x1 = ADDXri %stack.1, 0, 0; {returning}", objects(0, 0));
    let after = format!(
        "frameInfo: {{stackSize: 16, isCalleeSavedInfoValid: true}}\n{}| $sp = ADDVL_XXI $sp, -1; $sp = SUBXri $sp, 16, 0;
         $x0 = ADDXri $sp, 16, 0; $x1 = ADDXri $sp, 0, 0; $sp = ADDXri $sp, 16, 0; $sp = ADDVL_XXI $sp, 1; {returning}",
        objects(-16, -16)
    );
    proved(&before, &after);
    // Both are right where a vector has 128 bits.
    wrong(&before, &after.replace("$x0 = ADDXri $sp, 16, 0", "$x0 = ADDVL_XXI $sp, 1"));
    wrong(&before, &after.replace("$sp = ADDVL_XXI $sp, 1", "$sp = ADDXri $sp, 16, 0"));
}

#[test]
fn a_function_that_passes_scalable_vectors_saves_its_z_registers_whole() {
    let before = "$d8 = FMOVXDr $x0; RET_ReallyLR";
    let frame = |size: u32, slot: &str| {
        format!("frameInfo: {{stackSize: {size}, isCalleeSavedInfoValid: true}}\nstack: [{slot}]|")
    };
    let saved = |keys: &str| format!("{{id: 0, type: spill-slot, offset: -16, size: 16, alignment: 16, {keys}}}");
    let whole = frame(0, &saved("stack-id: scalable-vector, callee-saved-register: '$z8'"))
        + "$sp = ADDVL_XXI $sp, -1; STR_ZXI $z8, $sp, 0; $d8 = FMOVXDr $x0; $z8 = LDR_ZXI $sp, 0; $sp = ADDVL_XXI $sp, 1; RET_ReallyLR";
    let low = frame(16, &saved("callee-saved-register: '$q8'"))
        + "$sp = SUBXri $sp, 16, 0; STRQui $q8, $sp, 0; $d8 = FMOVXDr $x0; $q8 = LDRQui $sp, 0; $sp = ADDXri $sp, 16, 0; RET_ReallyLR";
    assert_eq!(outcome_in(SCALABLE_FUNCTION, before, &whole).verdict, Verdict::Proved);
    for (ir, verdict) in [
        (SCALABLE_FUNCTION, Verdict::Miscompile),
        ("define void @f(<vscale x 4 x i32> %v) {\n  ret void\n}", Verdict::Miscompile),
        ("define void @f(target(\"aarch64.svcount\") %v) {\n  ret void\n}", Verdict::Miscompile),
        (
            "%a = type { %b }\n%b = type { <vscale x 4 x i32> }\ndefine void @f(%a %v) {\n  ret void\n}",
            Verdict::Miscompile,
        ),
        ("define void @f(ptr sret(<vscale x 4 x i32>) %p) {\n  ret void\n}", Verdict::Proved),
    ] {
        assert_eq!(outcome_in(ir, before, &low).verdict, verdict, "{ir}");
    }
}
