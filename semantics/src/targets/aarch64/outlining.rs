//! The instructions with which the machine outliner calls and returns.

use crate::outlining::has_registers;
use crate::{Linkage, Op, OutliningConvention};

pub(super) static CONVENTION: OutliningConvention = OutliningConvention {
    link_register: Some("lr"),
    has_thunks: true,
    veneer_clobbers: &["x16", "x17", "nzcv"],
    tail_call_clobbers: &[],
    linkage,
};

fn linkage(op: &Op) -> Option<Linkage> {
    let moves_link_register = has_registers(op.instruction, &["sp", "lr", "sp"]);
    match op.opcode() {
        "BL" | "BLR" | "BLRNoIP" => Some(Linkage::Call(0)),
        "TCRETURNdi" | "TCRETURNriALL" if op.immediate(1) == Some(0) => Some(Linkage::TailCall(0)),
        "RET" if has_registers(op.instruction, &["lr"]) => Some(Linkage::Return),
        "STRXpre" if moves_link_register && op.immediate(3) == Some(-16) => Some(Linkage::Push(16)),
        "LDRXpost" if moves_link_register && op.immediate(3) == Some(16) => Some(Linkage::Pop(16)),
        _ => None,
    }
}
