//! What the stack frame promises, and what is seen of it.

use passproof_verify::Verdict;

use crate::{expect, not_proved, proved, wrong};

/// A load and a store through unrelated registers, in both orders.
fn swapped(keys: &str, from: &str, into: &str, end: &str) -> [String; 2] {
    let load = format!("$x0 = LDRXui $x1, 0 :: (load (s64) from {from})");
    let store = format!("STRXui $x2, $x3, 0 :: (store (s64) into {into})");
    [format!("{keys}|{load}; {store}; {end}"), format!("{keys}|{store}; {load}; {end}")]
}

const OBJECTS: &str = "stack: [{id: 0, size: 16, alignment: 8}, {id: 1, size: 8, alignment: 8, offset: 64}]
fixedStack: [{id: 0, offset: 0, size: 8, alignment: 8}, {id: 1, offset: 4, size: 8, alignment: 4},
  {id: 2, offset: 8, size: 8, alignment: 8}, {id: 3, offset: 16, size: 8, alignment: 8, isAliased: true},
  {id: 4, offset: 24, size: 8, alignment: 8, isImmutable: true}]";

#[test]
fn only_distinct_objects_are_apart() {
    for (from, into) in [
        ("%stack.0", "%stack.1"),
        ("%stack.0", "%stack.0 + 8"),
        ("%fixed-stack.0", "%fixed-stack.2"),
        ("%fixed-stack.0", "%ir.p"),
        ("%ir.p", "%fixed-stack.0"),
        ("%fixed-stack.4", "unknown-address"),
        ("@g", "@g + 8"),
    ] {
        let [before, after] = swapped(OBJECTS, from, into, "ret");
        proved(&before, &after);
    }
    for (from, into) in [
        ("%stack.0", "%stack.0"),
        ("%stack.0", "%ir.p"),
        ("%stack.0", "unknown-address"),
        ("%fixed-stack.0", "%fixed-stack.1"),
        ("%fixed-stack.0 + 8", "%fixed-stack.2"),
        ("%fixed-stack.0", "unknown-address"),
        ("%fixed-stack.3", "%ir.p"),
        ("unknown-address", "unknown-address + 8"),
        ("stack", "unknown-address"),
    ] {
        let [before, after] = swapped(OBJECTS, from, into, "ret");
        not_proved(&before, &after);
    }
}

#[test]
fn a_tail_call_may_overwrite_the_arguments() {
    let [before, after] = swapped(OBJECTS, "%fixed-stack.4", "unknown-address", "TCRETURNdi @g, 0, implicit $x0");
    not_proved(&before, &after);
}

#[test]
fn another_frame_is_not_followed() {
    let function = |size: u32, code: &str| format!("stack: [{{id: 0, size: {size}, alignment: 8}}]|{code}; ret");
    expect(Verdict::Unsupported, &function(16, "$x9 = COPY $x1"), &function(8, ""));
}

#[test]
fn a_store_is_dead_only_if_all_of_it_is() {
    for store in ["STURXi $x1, $sp, -4", "STURXi $x1, $sp, -7", "$x9 = SUBXri $sp, 256, 12; STURXi $x1, $x9, -1"] {
        not_proved(&format!("{store}; ret"), "ret");
    }
    not_proved("ret", "STURXi $x1, $sp, -8; ret");
}

#[test]
fn any_sign_of_a_prologue_makes_the_callee_saved_registers_count() {
    for (start, end) in [
        ("$sp = frame-setup SUBXri $sp, 16, 0", "$sp = ADDXri $sp, 16, 0"),
        ("$sp = STRXpre $x19, $sp, -16", "$sp, $x19 = LDRXpost $sp, 16"),
    ] {
        wrong(&format!("{start}; {end}; ret"), &format!("{start}; $x20 = COPY $x1; {end}; ret"));
    }
}
