//! The alphabet of bounded proofs.

use crate::Alphabet;
use crate::alphabet::Entry;

pub(crate) const ALL: &[Entry] = &[("packets", |_| Alphabet {
    opening: "CF_ALU 0, 0, 0, 0, 0, 0, 0, 0, 1".into(),
    patterns: [MOVES, SUMS, OTHERS].join("\n"),
    closing: "RETURN".into(),
    interchangeable: &["$t1_x $t1_y", "$t2_x $t2_y"],
    left_out: "channels z and w, relative addressing, modifiers, LDS, fetches and four-unit instructions",
    ignores_liveness: true,
})];

const MOVES: &str = "{$t1_x|$t1_y|$t2_x|$t2_y} = MOV 1, 0, 0, 0, \
    {$t1_x|$t1_y|$t2_x|$t2_y}, 0, 0, 0, -1, 1, $pred_sel_off, 0, 0\n\
    {$t1_x|$t2_x} = MOV 1, 0, 0, 0, $alu_literal_x, 0, 0, 0, -1, 1, $pred_sel_off, 7, 0\n\
    {$t1_x|$t2_x} = MOV 1, 0, 0, 0, $t3_x, 0, 0, 0, -1, 1, $pred_sel_one, 0, 0, implicit $predicate_bit";

const SUMS: &str = "{$t1_x|$t1_y|$t2_x|$t2_y} = SUB_INT 0, 0, 1, 0, 0, 0, \
    {$t1_x|$t1_y|$t2_x|$t2_y}, 0, 0, 0, -1, {$t3_x|$kc0_128_x}, 0, 0, 0, -1, 1, $pred_sel_off, 0, 0";

const OTHERS: &str = "{$t1_y|$t2_y} = CNDE_INT 0, 0, \
    $t3_x, 0, 0, -1, $t4_x, 0, 0, -1, {$t1_x|$t2_x}, 0, 0, -1, 1, $pred_sel_off, 0, 0\n\
    {$t1_x|$t2_x} = {INT_TO_FLT_eg|INT_TO_FLT_r600} 1, 0, 0, 0, {$t1_x|$t2_x}, 0, 0, 0, -1, 1, $pred_sel_off, 0, 0";
