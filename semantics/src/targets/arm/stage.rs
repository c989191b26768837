//! Whether a function's frame is laid out, which decides where its return address is.

use passproof_mir::{Flag, Function, Instruction, Register};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    /// `lr` is a register like any other, and a prologue is yet to save the return address.
    BeforeLayout,
    /// A return goes where `lr` points.
    LaidOut,
    /// A leaf that needs no frame looks the same at both stages, and older LLVMs and hand-written tests do not say.
    Unknown,
}

impl Stage {
    pub const ALL: [Self; 3] = [Self::BeforeLayout, Self::LaidOut, Self::Unknown];

    pub fn of(function: &Function) -> Self {
        let frame = &function.frame;
        if frame.has_saves() {
            return Self::LaidOut;
        }
        let is_early = !function.classes.is_empty() || function.instructions().any(ends_with_layout);
        match (is_early, function.instructions().any(comes_with_layout)) {
            (true, false) => Self::BeforeLayout,
            (false, true) => Self::LaidOut,
            _ => Self::Unknown,
        }
    }
}

/// Whether frame layout would have removed or rewritten it.
fn ends_with_layout(instruction: &Instruction) -> bool {
    instruction.opcode.contains("ADJCALLSTACK") || instruction.has_frame_index()
}

/// Whether only a prologue or an epilogue has it. A live-in `lr` is no sign: `llvm.returnaddress` has one too.
fn comes_with_layout(instruction: &Instruction) -> bool {
    let is_named = |register: Register, name: &str| register.as_physical().is_some_and(|it| it == name);
    let pops_return_address = || {
        instruction.opcode.contains("LD")
            && instruction.uses().any(|used| is_named(used.register, "sp"))
            && instruction.defs().any(|def| is_named(def.register, "lr") || is_named(def.register, "pc"))
    };
    instruction.flags.has(Flag::FrameSetup)
        || instruction.flags.has(Flag::FrameDestroy)
        || instruction.opcode.starts_with("tPOP")
        || pops_return_address()
}
