//! Block addresses, indirect branches and `asm goto`.

use super::*;

const CHOICE: &str = "$xzr = SUBSXri $x0, 20, 0, implicit-def $nzcv; $x9 = CSELXr $x10, $x11, 3, implicit $nzcv";

fn dispatch(successors: &str, [one, two]: [u32; 2]) -> String {
    format!(
        "bb.0:; successors: {successors}; $x10 = ADR %bb.{one}; $x11 = ADR %bb.{two}; {CHOICE}; BR $x9;
         bb.{one}:; $x0 = MOVZXi 1, 0; ret; bb.{two}:; $x0 = MOVZXi 2, 0; ret"
    )
}

#[test]
fn an_indirect_branch_goes_to_the_block_whose_address_it_has() {
    let before = dispatch("%bb.1, %bb.2", [1, 2]);
    proved(&before, &dispatch("%bb.7, %bb.4", [4, 7]).replace("BR $x9", "$x8 = COPY $x9; BR $x8"));
    wrong(&before, &before.replace("$x10, $x11", "$x11, $x10"));
    wrong(&before, &before.replace("BR $x9", "BR $x10"));
    not_proved(&before, &before.replace("BR $x9", "$x9 = ADDXri $x9, 4, 0; BR $x9"));
    not_proved(&before, &before.replace("$x10 = ADR %bb.1; $x11 = ADR %bb.2", "$x10 = ADR %bb.2; $x11 = ADR %bb.1"));
}

#[test]
fn a_branch_with_one_successor_still_needs_its_address() {
    let before = "bb.0:; successors: %bb.1; $x9 = ADR %bb.1; BR $x9; bb.1:; ret";
    proved(before, &before.replace("$x9", "$x8"));
    not_proved(before, &before.replace("BR $x9", "BR $x8"));
}

#[test]
fn the_order_of_successors_does_not_matter_to_a_computed_goto() {
    let function = |successors: &str, [one, two]: [&str; 2]| {
        format!(
            "bb.0:; successors: {successors}; $x9 = LDRXui $x0, 0; BR $x9;
             bb.1 (ir-block-address-taken %ir-block.{one}):; $x0 = MOVZXi 1, 0; ret;
             bb.2 (ir-block-address-taken %ir-block.{two}):; $x0 = MOVZXi 2, 0; ret"
        )
    };
    let before = function("%bb.1, %bb.2", ["a", "b"]);
    proved(&before, &function("%bb.2, %bb.1", ["a", "b"]).replace("$x9", "$x8"));
    not_proved(&before, &function("%bb.1, %bb.2", ["b", "a"]).replace("$x9", "$x8"));
}

#[test]
fn an_address_that_only_escapes_is_not_paired() {
    let function = |taken: u32| format!("bb.0:; $x0 = ADR %bb.{taken}; ret; bb.1:; ret; bb.2:; $x0 = COPY $x1; ret");
    not_proved(&function(1), &function(2));
}

#[test]
fn the_outside_world_chooses_where_asm_goto_leads() {
    let function = |code: &str| {
        let code = code.replace("goto", "INLINEASM_BR &\"b $0\", 1, 13, %bb.2");
        format!(
            "bb.0:; successors: %bb.1, %bb.2; {code}; B %bb.1; bb.1:; ret; bb.2 (inlineasm-br-indirect-target):; ret"
        )
    };
    let before = function("$x0 = COPY $x1; goto");
    proved(&before, &function("$x2 = COPY $x1; $x0 = COPY $x2; goto"));
    wrong(&before, &function("goto; $x0 = COPY $x1"));
    not_proved(&before, &before.replace("b $0", "nop"));
}
