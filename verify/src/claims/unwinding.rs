//! The tables for exceptions go by addresses: a call unwinds to a landing pad if it lies between two `EH_LABEL`s.

use passproof_mir::{Block, Function, Instruction, Operand};
use passproof_semantics::{Target, Trait};

use super::tally;
use crate::opcodes::is;

pub(super) fn change(before: &Function, after: &Function, target: &Target) -> Option<&'static str> {
    let pads = |function: &Function| function.blocks.iter().filter(|block| block.is_landing_pad).count();
    if pads(after) > pads(before) {
        return Some("a new landing pad");
    }
    if late_landing_pads(after) > late_landing_pads(before) {
        return Some("code ahead of the label of a landing pad");
    }
    // Within a block, the proof keeps the order of labels and calls.
    let is_left_open = |block: &Block| past_own_label(block).filter(|it| is_label(it)).count() % 2 == 1;
    let has_long_range = before.blocks.iter().chain(&after.blocks).any(is_left_open);
    let covered = |function: &Function| tally(covered_calls(function, target).into_iter());
    (has_long_range && covered(before) != covered(after)).then_some("other calls between the labels of an invoke")
}

fn is_label(instruction: &Instruction) -> bool {
    instruction.opcode == "EH_LABEL"
}

/// The unwinder enters a landing pad at its `EH_LABEL`. Counts the instructions ahead of those labels, and the pads that
/// have none.
fn late_landing_pads(function: &Function) -> usize {
    let is_code =
        |it: &&Instruction| !matches!(it.opcode.as_str(), "PHI" | "G_PHI" | "CFI_INSTRUCTION") && !it.is_debug();
    let skipped = |pad: &Block| pad.instructions.iter().filter(is_code).position(is_label).unwrap_or(1);
    function.blocks.iter().filter(|block| block.is_landing_pad).map(skipped).sum()
}

/// The block's instructions, but for the label at which a landing pad is entered.
fn past_own_label(block: &Block) -> impl Iterator<Item = &Instruction> {
    let own = block.instructions.iter().position(is_label).filter(|_| block.is_landing_pad);
    block.instructions.iter().skip(own.map_or(0, |position| position + 1))
}

/// The callee of each call that lies between two labels, in the order of layout. `None` for an indirect call.
fn covered_calls(function: &Function, target: &Target) -> Vec<Option<Operand>> {
    let (mut callees, mut is_covered) = (Vec::new(), false);
    for instruction in function.blocks.iter().flat_map(past_own_label) {
        is_covered ^= is_label(instruction);
        if is_covered && is(instruction, Trait::Call, target) {
            callees.push(instruction.operands.iter().copied().find(|operand| matches!(operand, Operand::Symbol(_))));
        }
    }
    callees
}
