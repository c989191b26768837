//! The instructions with which the machine outliner calls and returns.

use crate::outlining::has_registers;
use crate::{Linkage, Op, OutliningConvention};

const ALWAYS: i64 = 14;

pub(super) static CONVENTION: OutliningConvention = OutliningConvention {
    link_register: Some("lr"),
    has_thunks: true,
    veneer_clobbers: &["r12", "cpsr"],
    tail_call_clobbers: &[],
    linkage,
};

fn linkage(op: &Op) -> Option<Linkage> {
    if op.row.is_none() || op.immediate("cond").is_some_and(|condition| condition != ALWAYS) {
        return None;
    }
    let is_push = has_registers(op.instruction, &["sp", "lr", "sp"]);
    let is_pop = has_registers(op.instruction, &["lr", "sp", "sp"]);
    // A step must keep the stack aligned. Addressing mode 2 has its sign and shift above these values.
    let step =
        |position: usize, sign: i64| [8, 16].into_iter().find(|bytes| op.immediate(position) == Some(sign * bytes));
    match op.opcode() {
        "BL" | "BLX" | "BLX_noip" => Some(Linkage::Call(0)),
        "tBL" | "tBLXr" | "tBLXr_noip" => Some(Linkage::Call(2)),
        "TAILJMPd" | "TAILJMPr" | "tTAILJMPd" | "tTAILJMPdND" | "tTAILJMPr" => Some(Linkage::TailCall(0)),
        "BX_RET" | "MOVPCLR" | "tBX_RET" => Some(Linkage::Return),
        "STR_PRE_IMM" | "t2STR_PRE" if is_push => step(3, -1).map(Linkage::Push),
        "t2LDR_POST" if is_pop => step(3, 1).map(Linkage::Pop),
        "LDR_POST_IMM" if is_pop => step(4, 1).map(Linkage::Pop),
        _ => None,
    }
}
