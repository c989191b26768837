//! R600's constant cache and relative addressing.

use super::*;

fn mov(result: &str, source: &str, select: i64) -> String {
    format!("{result} = MOV 1, 0, 0, 0, {source}, 0, 0, 0, {select}, 1, $pred_sel_off, 0, 0")
}

#[test]
fn a_constant_keeps_its_value_as_it_gets_a_place_in_the_cache() {
    let buffered = |select| format!("{}; RETURN", mov("$t0_x", "$alu_const", select));
    let cached = |mode, line, source| {
        format!("CF_ALU 0, 0, 0, {mode}, 0, {line}, 0, 1, 1; {}; RETURN", mov("$t0_x", source, -1))
    };
    R600.proved(&buffered(2060), &cached(2, 0, "$kc0_131_x"));
    R600.proved(&buffered(2060 + 128), &cached(2, 2, "$kc0_131_x"));
    R600.wrong(&buffered(2060), &cached(2, 2, "$kc0_131_x"));
    R600.wrong(&buffered(2060), &cached(2, 0, "$kc0_131_y"));
    R600.not_proved(&buffered(2060), &cached(0, 0, "$kc0_131_x"));
}

#[test]
fn after_may_not_leave_the_array() {
    let function = |row: i64, access: &str| {
        let set = format!("$ar_x = MOVA_INT_eg 0, 0, 0, 0, $alu_literal_x, 0, 0, 0, -1, 1, $pred_sel_off, {row}, 0");
        let clear = "$ar_x = MOVA_INT_eg 0, 0, 0, 0, $zero, 0, 0, 0, -1, 1, $pred_sel_off, 0, 0";
        format!(
            "CF_ALU 0, 0, 0, 0, 0, 0, 0, 1, 1; {}; {set}; {access}; {clear}; RETURN",
            mov("renamable $t9_y", "$one", -1)
        )
    };
    let read = "$t8_y = MOV 1, 0, 0, 0, $addr0_x, 0, 1, 0, -1, 1, $pred_sel_off, 0, 0";
    R600.proved(&function(0, read), &function(0, &mov("$t8_y", "$t0_x", -1)));
    R600.not_proved(&function(0, read), &function(50, read));
    let write = "$addr0_x = MOV 1, 0, 1, 0, $one, 0, 0, 0, -1, 1, $pred_sel_off, 0, 0";
    R600.not_proved(
        &function(0, read),
        &function(0, &format!("{read}; {}", function(50, write).replace("; RETURN", ""))),
    );
}
