//! The opcodes with no row that may have any condition. Such an instruction is the unconditional one, under a guard.

use passproof_mir::{Operand, Register};
use smallvec::SmallVec;

use super::registers::FP_FLAGS;
use crate::Op;
use crate::targets::families::begins;
use crate::targets::nzcv::ALWAYS;

/// Each is followed by `S` or `D`. The forms for half precision and for NEON cannot have a condition everywhere.
const VFP: &str = "VADD VSUB VMUL VNMUL VDIV VMLA VMLS VNMLA VNMLS VFMA VFMS VFNMA VFNMS VSQRT VCMP VCMPE VCMPZ VCMPEZ \
    VRINTR VRINTX VRINTZ VCVTD VCVTS VSITO VUITO VTOSIZ VTOUIZ VTOSIR VTOUIR VSHTO VUHTO VSLTO VULTO VTOSH VTOUH VTOSL \
    VTOUL FCONST";

/// By how the opcode begins, without its `t2`.
const INTEGER: &str = "QADD QSUB QDADD QDSUB QASX QSAX UQADD UQSUB UQASX UQSAX USAT16 SSAT16 SML SMU SHADD SHSUB SHASX \
    SHSAX UHADD UHSUB UHASX UHSAX USAD SXT UXT";

fn may_have_condition(opcode: &str) -> bool {
    let is_vfp = |stem: &str| VFP.split_ascii_whitespace().any(|name| name == stem);
    opcode.strip_suffix(['S', 'D']).is_some_and(is_vfp) || begins(opcode.strip_prefix("t2").unwrap_or(opcode), INTEGER)
}

/// The position of the condition code. It and the flags are the last explicit operands.
fn position(op: &Op) -> Option<usize> {
    if op.row.is_some() || !may_have_condition(op.opcode()) {
        return None;
    }
    let position = op.list(0).end.checked_sub(2)?;
    let code = op.immediate(position)?;
    let flags = if code == ALWAYS { Register::None } else { Register::physical("cpsr") };
    ((0..=ALWAYS).contains(&code) && op.register(position + 1) == Some(flags)).then_some(position)
}

pub(super) fn condition(op: &Op) -> Option<i64> {
    op.immediate(position(op)?)
}

/// The positions of the operands that no result depends on once the condition holds: the condition itself, the IT state,
/// and the implicit uses that keep a result's old value alive.
pub(super) fn unused_operands(op: &Op) -> SmallVec<[usize; 4]> {
    let Some(condition) = position(op) else { return SmallVec::new() };
    let mut unused = SmallVec::from_slice(&[condition, condition + 1]);
    for (position, operand) in op.instruction.operands.iter().enumerate() {
        let (Operand::Register(used), Some(storage)) = (operand, op.storage(position)) else { continue };
        let is_old_value = op.written().any(|(at, result)| at < condition && result.overlaps(storage));
        let is_state = *storage == *FP_FLAGS || used.register == Register::physical("itstate");
        if operand.is_implicit() && !used.is_def() && (is_old_value || is_state) {
            unused.push(position);
        }
    }
    unused
}
