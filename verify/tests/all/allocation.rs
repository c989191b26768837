//! Register allocation, spill slots, and the passes that merge stack objects.

use super::*;

const CALL: &str = "BL @g, csr_aarch64_aapcs, implicit-def dead $lr, implicit $sp";

fn slots(sizes: &[u32]) -> String {
    let slot =
        |(id, size): (usize, &u32)| format!("  - {{ id: {id}, type: spill-slot, size: {size}, alignment: 8 }}\n");
    format!("stack:\n{}|", sizes.iter().enumerate().map(slot).collect::<String>())
}

#[test]
fn a_value_is_followed_through_a_spill_slot() {
    let before =
        format!("%0:gpr64 = COPY $x0; %1:gpr64 = COPY $x1; {CALL}; %2:gpr64 = SUBXrr %0, %1; $x0 = COPY %2; ret");
    let after = |sizes: &[u32], second: u32| {
        format!(
            "{} STRXui $x0, %stack.0, 0; STRXui $x1, %stack.{second}, 0; {CALL};
             $x8 = LDRXui %stack.0, 0; $x9 = LDRXui %stack.{second}, 0; $x0 = SUBXrr $x8, $x9; ret",
            slots(sizes)
        )
    };
    proved(&before, &after(&[8, 8], 1));
    wrong(&before, &after(&[8, 8], 0));
    not_proved(&before, &after(&[8, 4], 1));
    wrong(&before, &after(&[8, 8], 1).replace("$x9 = LDRXui %stack.1, 0;", "$x9 = COPY $x1;"));
}

#[test]
fn a_loop_may_keep_a_value_in_a_slot_and_borrow_its_register() {
    let before = "%0:gpr64 = COPY $x0; %1:gpr64 = COPY $x1; %2:gpr32 = COPY $wzr;
        bb.1:; %2:gpr32 = ADDWri %2, 3, 0; %0:gpr64 = SUBXri %0, 1, 0; CBNZX %0, %bb.1;
        bb.2:; STRWui %2, %1, 0; $x0 = COPY %1; ret";
    let after = format!(
        "{} STRWui $wzr, %stack.0, 0;
         bb.1:; STRXui $x1, %stack.1, 0; $w1 = LDRWui %stack.0, 0; $w1 = ADDWri $w1, 3, 0; STRWui $w1, %stack.0, 0;
         $x1 = LDRXui %stack.1, 0; $x0 = SUBXri $x0, 1, 0; CBNZX $x0, %bb.1;
         bb.2:; $w8 = LDRWui %stack.0, 0; STRWui $w8, $x1, 0; $x0 = COPY $x1; ret",
        slots(&[4, 8])
    );
    proved(before, &after);
    // Right on the first trip only.
    wrong(before, &after.replace("$w1 = LDRWui %stack.0, 0;", "$w1 = COPY $wzr;"));
    wrong(before, &after.replace("$x1 = LDRXui %stack.1, 0;", ""));
}

#[test]
fn a_value_that_is_undefined_on_one_path_may_be_anything_there() {
    let before =
        "%0:gpr64 = IMPLICIT_DEF; CBZX $x0, %bb.2; bb.1:; %0:gpr64 = ADDXri $x1, 1, 0; bb.2:; $x0 = COPY %0; ret";
    let after = "CBZX $x0, %bb.2; bb.1:; $x5 = ADDXri $x1, 1, 0; bb.2:; liveins: $x5, $x6; $x0 = COPY $x5; ret";
    proved(before, after);
    wrong(before, &after.replace("COPY $x5", "COPY $x6"));
    not_proved(&before.replace("IMPLICIT_DEF", "COPY $xzr"), after);
}

#[test]
fn spill_slots_may_be_merged_unless_both_are_live() {
    let code = |sizes: &[u32], second: u32, early: bool| {
        let (spill, reload) = (format!("STRXui $x19, %stack.{second}, 0"), "$x20 = LDRXui %stack.0, 0");
        let middle = if early { format!("{spill}; {reload}") } else { format!("{reload}; {spill}") };
        format!(
            "{} STRXui $x0, %stack.0, 0; {CALL}; {middle}; {CALL}; $x8 = LDRXui %stack.{second}, 0; $x0 = SUBXrr $x8, $x20; ret",
            slots(sizes)
        )
    };
    proved(&code(&[8, 8], 1, false), &code(&[8], 0, false));
    wrong(&code(&[8, 8], 1, true), &code(&[8], 0, true));
}

#[test]
fn objects_may_share_an_address_only_outside_each_other_s_lifetime() {
    let objects = |count: u32| {
        let object = |id: u32| format!("  - {{ id: {id}, size: 8, alignment: 8 }}\n");
        format!("stack:\n{}|", (0..count).map(object).collect::<String>())
    };
    let passed = |id: u32| format!("$x0 = ADDXri %stack.{id}, 0, 0; {CALL}, implicit $x0");
    let [first, second] = [0, 1].map(passed);
    let merged = format!("{} {first}; {first}; RET_ReallyLR", objects(1));
    let one_after_the_other = format!(
        "{} LIFETIME_START %stack.0; {first}; LIFETIME_END %stack.0; LIFETIME_START %stack.1; {second}; LIFETIME_END %stack.1; RET_ReallyLR",
        objects(2)
    );
    proved(&one_after_the_other, &merged);
    let nested =
        one_after_the_other.replace("LIFETIME_END %stack.0;", "").replace("RET_", "LIFETIME_END %stack.0; RET_");
    assert_eq!(expect(Verdict::Illegal, &nested, &merged).broken_rules[0].rule, "stack-overlap");
    let smaller = merged.replace("size: 8", "size: 4");
    assert_eq!(expect(Verdict::Illegal, &one_after_the_other, &smaller).broken_rules[0].rule, "stack-bounds");
}

#[test]
fn the_local_block_lets_code_go_from_one_object_to_another() {
    let objects = |first: &str, second: &str| {
        format!(
            "stack:\n  - {{ id: 0, size: 8, alignment: 8{first} }}\n  - {{ id: 1, size: 8, alignment: 8{second} }}\n|"
        )
    };
    let code = |store: &str| {
        format!(
            "%0:gpr64sp = ADDXri %stack.0, 0, 0; {store}; $x0 = ADDXri %stack.1, 0, 0; {CALL}, implicit $x0; RET_ReallyLR"
        )
    };
    let before = objects("", "") + &code("STRXui $x1, %stack.1, 0");
    let sized = |size: u32, second: &str| {
        format!("frameInfo: {{localFrameSize: {size}}}\n")
            + &objects(", local-offset: -16", second)
            + &code("STRXui $x1, %0, 1")
    };
    let after = |second: &str| sized(24, second);
    proved(&before, &after(", local-offset: -8"));
    not_proved(&before, &sized(8, ", local-offset: -8"));
    not_proved(&before, &after(", local-offset: -24"));
    expect(Verdict::Illegal, &before, &after(", local-offset: -16"));
}

#[test]
fn an_arm_pair_may_wait_for_the_pass_that_splits_it() {
    let before = "%0:gpr, %1:gpr = LDRD $r0, $noreg, 0, @al; $r0 = SUBrr %0, %1, @al, $noreg; BX_RET @al, implicit $r0";
    let after = "$r1, $r3 = LDRD $r0, $noreg, 0, @al; $r0 = SUBrr $r1, $r3, @al, $noreg; BX_RET @al, implicit $r0";
    ARM.proved(before, after);
    let mending = Options { mends_allocation: true, proves_unchanged: true, ..Options::default() };
    assert_eq!(ARM.outcome(after, after, &mending).verdict, Verdict::Illegal);
}

#[test]
fn only_the_offset_of_a_stack_object_may_be_out_of_range() {
    let load = |rest: &str| {
        format!("stack: [{{id: 0, size: 4, alignment: 4}}]|$r0 = LDRi12 %stack.0, 0, {rest}; BX_RET @al, implicit $r0")
    };
    ARM.expect(Verdict::Illegal, &load("@al"), &load("22, $noreg"));
}

#[test]
fn a_result_in_a_virtual_register_is_where_the_allocator_puts_it() {
    let before = "%0:gpr64 = ADDXrr $x1, $x2; RET_ReallyLR implicit $x0, implicit %0";
    proved(before, "renamable $x8 = ADDXrr $x1, $x2; RET_ReallyLR implicit $x0, implicit renamable $x8");
    wrong(before, "$x8 = ADDXrr $x1, $x2; RET_ReallyLR implicit $x0, implicit $x9");
    not_proved(before, "$x0 = ADDXrr $x1, $x2; RET_ReallyLR implicit $x0, implicit $x0");
    not_proved(before, "RET_ReallyLR implicit $x0, implicit $xzr");
    not_proved(before, "$w8 = ADDWrr $w1, $w2; RET_ReallyLR implicit $x0, implicit $w8");
}

#[test]
fn the_result_of_a_conditional_return_may_not_overwrite_what_the_rest_needs() {
    let code = |sum: &str, result: &str| {
        format!(
            "bb.0:; successors: %bb.1; {sum} = ADDri $r1, 1, @al, $noreg; BX_RET 0, $cpsr, implicit {result}; bb.1:; BX_RET @al, implicit $r0"
        )
    };
    ARM.not_proved(&code("%0:gpr", "%0"), &code("$r0", "$r0"));
}

#[test]
fn a_landing_pad_gets_the_exception_even_if_the_callee_returns_its_argument() {
    let code = |killed: &str, result: &str| {
        format!(
            "tracksRegLiveness: true|bb.0:; successors: %bb.1, %bb.2; liveins: $x0; %0:gpr64 = COPY $x0;
             BL @g, csr_aarch64_aapcs_thisreturn, implicit-def dead $lr, implicit $sp, implicit {killed} $x0; B %bb.1;
             bb.1:; RET_ReallyLR; bb.2 (landing-pad):; liveins: $x0; $x0 = COPY {result}; ret"
        )
    };
    proved(&code("", "$x0"), &code("killed", "$x0"));
    not_proved(&code("", "%0"), &code("", "$x0"));
}

#[test]
fn no_offset_leads_from_one_spill_slot_to_another() {
    let slots =
        "stack: [{id: 0, type: spill-slot, size: 8, alignment: 8}, {id: 1, type: spill-slot, size: 8, alignment: 8}]|";
    let after =
        |reload: &str| format!("{slots}STRXui $x0, %stack.0, 0; STRXui $x1, %stack.1, 0; $x0 = LDRXui {reload}; ret");
    let before = "%0:gpr64 = COPY $x1; $x0 = COPY %0; ret";
    proved(before, &after("%stack.1, 0"));
    (60..72).for_each(|words| not_proved(before, &after(&format!("%stack.0, {words}"))));
}
