//! Instructions that move, mask and test bit fields, mostly at the boundaries of bytes and halves.

use passproof_semantics::FieldKind;

use super::code::{Code, row};
use crate::Builder;

const OPCODES: &[&str] = &[
    "A2_and",
    "A2_andir",
    "A2_andp",
    "A2_aslh",
    "A2_asrh",
    "A2_combine_hl",
    "A2_combine_ll",
    "A2_combinew",
    "A2_or",
    "A2_orir",
    "A2_sxtb",
    "A2_sxth",
    "A2_sxtw",
    "A2_xor",
    "A2_zxtb",
    "A2_zxth",
    "A4_bitspliti",
    "A4_combineir",
    "A4_combineri",
    "A4_rcmpeqi",
    "A4_rcmpneqi",
    "C2_mux",
    "C2_muxii",
    "C2_tfrpr",
    "S2_asl_i_p",
    "S2_asl_i_r",
    "S2_asl_i_r_or",
    "S2_asr_i_p",
    "S2_asr_i_r",
    "S2_clrbit_i",
    "S2_extractu",
    "S2_extractup",
    "S2_insert",
    "S2_insertp",
    "S2_lsr_i_p",
    "S2_lsr_i_p",
    "S2_lsr_i_r",
    "S2_lsr_i_r",
    "S2_packhl",
    "S2_setbit_i",
    "S2_tstbit_i",
    "S4_extract",
    "S6_rol_i_r",
];

impl Code {
    pub fn rearrange_bits(&mut self, b: &mut Builder) {
        let opcode = b.pick(OPCODES);
        let row = row(b, opcode);
        b.push_instance(row, |b, field| match field.kind {
            FieldKind::Immediate(range) if range.max < 64 && b.chance(75) => {
                Some(b.pick(&[8, 16, 16, 24, 32, 48, 1]).into())
            }
            FieldKind::Immediate(_) if opcode.ends_with("ir") && b.chance(75) => {
                Some(b.pick(&[0, 1, 0xff, 0xffff, 0xff00, -256, -65536, 0x7fff_ffff]).into())
            }
            _ => self.operand(b, row, field),
        });
    }
}
