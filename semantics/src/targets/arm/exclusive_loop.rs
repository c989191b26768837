//! Compare-and-swap of up to a word. Its ordering comes from barriers that stand around it.

use passproof_mir::Register;

use super::encoding::InstructionSet;
use crate::{CompareAndSwap, ExclusiveLoop, Target};

pub(super) fn of(opcode: &str, operands: &CompareAndSwap, target: &Target) -> Option<ExclusiveLoop> {
    const ALWAYS: &str = "14, $noreg";
    const IF_NOT_EQUAL: &str = "1, $cpsr";
    let CompareAndSwap { old, status, address, expected, new, retry, done } = operands;
    let set = match InstructionSet::of(target) {
        InstructionSet::Arm => "",
        InstructionSet::Thumb2 => "t2",
        InstructionSet::Thumb1 => return None,
    };
    let size = match opcode.trim_start_matches('t') {
        "CMP_SWAP_8" => "B",
        "CMP_SWAP_16" => "H",
        "CMP_SWAP_32" => "",
        _ => return None,
    };
    let (mut setup, mut scratch) = (Vec::new(), vec![*status, Register::physical("cpsr")]);
    if !size.is_empty() {
        if expected == address {
            return None;
        }
        setup.push(format!("{expected} = {set}UXT{size} {expected}, 0, {ALWAYS}"));
        scratch.push(*expected);
    }
    // Thumb's exclusive accesses of a word have an offset.
    let address = if set == "t2" && size.is_empty() { format!("{address}, 0") } else { address.to_string() };
    Some(ExclusiveLoop {
        setup,
        load: vec![
            format!("{old} = {set}LDREX{size} {address}, {ALWAYS}"),
            format!("{set}CMPrr {old}, {expected}, {ALWAYS}, implicit-def $cpsr"),
            format!("{set}Bcc %bb.{done}, {IF_NOT_EQUAL}"),
        ],
        store: vec![
            format!("early-clobber {status} = {set}STREX{size} {new}, {address}, {ALWAYS}"),
            format!("{set}CMPri {status}, 0, {ALWAYS}, implicit-def $cpsr"),
            format!("{set}Bcc %bb.{retry}, {IF_NOT_EQUAL}"),
        ],
        scratch,
    })
}
