//! What the name of an opcode with no row tells about it.

use super::{hidden, registers};
use crate::{Machine, Unmodelled};

/// LLVM names an opcode after its class in the manual: `L` for loads, `S` for shifts and stores, and so on.
pub(super) fn knowledge(opcode: &str) -> Unmodelled {
    let mentions = |words: &[&str]| words.iter().any(|word| opcode.contains(word));
    match opcode.as_bytes() {
        _ if mentions(&["store", "alloc", "locked", "_aq", "tlb"]) => Unmodelled::Anything,
        [b'A' | b'C' | b'F' | b'M' | b'S', b'2'..=b'7', b'_', ..] => Unmodelled::Pure,
        _ if opcode.starts_with("PS_vmulw") => Unmodelled::Pure,
        _ if mentions(&["_load", "_pload"]) => Unmodelled::Reads,
        _ => Unmodelled::Anything,
    }
}

pub(super) fn execute(m: &mut Machine) {
    let op = m.op();
    let is_access = ["load", "store", "PS_alloca"].iter().any(|word| op.opcode().contains(word));
    match knowledge(op.opcode()) {
        Unmodelled::Pure => hidden::compute(m),
        // Circular addressing starts over at `CS0` or `CS1`.
        knowledge if op.opcode().ends_with("_pci") || op.opcode().ends_with("_pcr") => {
            let starts = m.read(&registers::named("cs"));
            m.uninterpreted_with(knowledge, &[starts]);
        }
        knowledge if is_access || op.mask().is_some() => m.uninterpreted(knowledge),
        knowledge => m.uninterpreted_changing(knowledge, &[], &hidden::control_state()),
    }
}
