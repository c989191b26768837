//! How a target calls the functions that the machine outliner makes.

use passproof_mir::Instruction;

use crate::Op;

/// The part that an instruction can play in such a call. Each is unconditional.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    /// A plain call, with the position of its callee.
    Call(usize),
    /// A tail call that leaves the stack pointer alone, with the position of its callee.
    TailCall(usize),
    /// A return to the address in the link register.
    Return,
    /// Stores the link register alone, and lowers the stack pointer by this many bytes.
    Push(i64),
    /// Undoes a `Push` of this many bytes.
    Pop(i64),
}

pub struct OutliningConvention {
    /// `None` where the call pushes its return address.
    pub link_register: Option<&'static str>,
    /// Whether an ordinary function returns through that too, so that an outlined one may end in a tail call to it.
    pub has_thunks: bool,
    /// What the linker's veneer may overwrite on the way to a callee.
    pub veneer_clobbers: &'static [&'static str],
    /// What a tail call overwrites besides.
    pub tail_call_clobbers: &'static [&'static str],
    pub linkage: fn(&Op) -> Option<Linkage>,
}

/// Whether the registers among the explicit operands are just these.
pub(crate) fn has_registers(instruction: &Instruction, names: &[&str]) -> bool {
    let explicit = instruction.operands.iter().filter(|operand| !operand.is_implicit());
    let registers = explicit.filter_map(|operand| operand.register()?.register.as_physical());
    registers.map(|name| name.as_str()).eq(names.iter().copied())
}
