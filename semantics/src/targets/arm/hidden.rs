//! The state that instructions read and write without naming it.

use std::sync::LazyLock;

use passproof_mir::Flag;
use passproof_smt::{FunctionKind, Symbol, Term};

use super::conditional::unused_operands;
use crate::targets::nzcv::Nzcv;
use crate::{Machine, Op, Slot, Storage};

/// FPSCR below its condition flags. Callers and callees see it.
pub(super) static FP_CONTROL: LazyLock<Slot> = LazyLock::new(|| Slot::physical("fpscr", 28));
/// From the vector length, or MVE's element size, up to the format of half precision.
pub(super) static FP_MODES: LazyLock<Storage> = LazyLock::new(|| FP_CONTROL.place(16, 11).into());
pub(super) static FP_ROUNDING: LazyLock<Storage> = LazyLock::new(|| FP_CONTROL.place(22, 2).into());
static FP_EXCEPTIONS: LazyLock<Storage> = LazyLock::new(|| FP_CONTROL.place(0, 8).into());

/// Q, QC, and the exceptions of floating-point arithmetic that is not strict. LLVM owes them to no caller or callee,
/// so only an instruction that reads a status register sees them.
pub(super) static STICKY: LazyLock<Storage> = LazyLock::new(|| Slot::physical("sticky_flags", 8).whole().into());

pub(super) fn unknown(name: &str, inputs: &[Term], bits: u32) -> Term {
    Term::apply(FunctionKind::Unknown, Symbol::new(name, 0), inputs, bits)
}

/// The instruction may set Q or QC, depending on its operands.
pub(super) fn saturate(m: &mut Machine) {
    // The convention has them only if something in the function reads them.
    if m.program().abi.scratch.contains(&STICKY) {
        raise(m, &STICKY, &[]);
    }
}

/// The instruction may raise floating-point exceptions, depending on its operands and on `modes`.
pub(super) fn raise_exceptions(m: &mut Machine, modes: Term) {
    if is_strict(m.op()) {
        raise(m, &FP_EXCEPTIONS, &[modes]);
    } else if !m.op().instruction.flags.has(Flag::NoFpException) {
        saturate(m);
    }
}

/// Before LLVM 22, ARM has no strict arithmetic: no instruction has `nofpexcept`, and none names the rounding mode.
fn is_strict(op: &Op) -> bool {
    !op.instruction.flags.has(Flag::NoFpException) && op.uses().any(|(_, used)| used.overlaps(&FP_ROUNDING))
}

/// Flags only accumulate, so the order of the instructions that raise them does not matter.
fn raise(m: &mut Machine, flags: &Storage, hidden: &[Term]) {
    let op = m.op();
    let mut inputs = hidden.to_vec();
    let ignored = unused_operands(op);
    for (position, operand) in op.instruction.operands.iter().enumerate() {
        let is_source = operand.register().is_some_and(|it| !it.is_def()) && !operand.is_implicit();
        if (is_source || operand.immediate().is_some()) && !ignored.contains(&position) {
            inputs.extend(m.get_bits(position));
        }
    }
    let raised = unknown(op.opcode(), &inputs, flags.bits());
    let old = m.read(flags);
    m.write(flags, old | raised);
}

/// The instruction may change N, Z, C and V, and what it leaves there must not be relied on.
pub(super) fn cloud_flags(m: &mut Machine) {
    let site = Term::constant(m.site() as u128, 32);
    let name = format!("the flags that {} leaves", m.op().opcode());
    let old = m.read(Nzcv::storage());
    m.write(Nzcv::storage(), unknown(&name, &[old, site], 4));
}

/// A call in a strict function says that the callee may change the rounding mode.
pub(super) fn after_call(m: &mut Machine) {
    if m.op().defs().any(|(_, defined)| defined.overlaps(&FP_ROUNDING)) {
        // No mask keeps this slot, so it holds a new value after each call.
        let left = m.read(&Slot::physical("fpscr_of_callee", FP_MODES.bits()).whole().into());
        m.write(&FP_MODES, left);
    }
}
