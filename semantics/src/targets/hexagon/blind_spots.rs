//! Changes that matter to the hardware, and to no value, effect or rule of the model.

use rustc_hash::FxHashSet;

use super::packet::{is_emitted, results};
use super::slots;
use crate::{Op, Place, Program};

pub(super) fn find(before: &Program, after: &Program) -> Option<&'static str> {
    if transfers_loop_start(before) || transfers_loop_start(after) {
        Some("a hardware loop whose start is set by a transfer")
    } else if !unknown_packets(after).is_subset(&unknown_packets(before)) {
        Some("a new packet with an opcode whose packet rules are not known")
    } else {
        None
    }
}

/// An `ENDLOOP` goes to the block that it names, whatever a transfer has put in `SA0` or `SA1`.
fn transfers_loop_start(program: &Program) -> bool {
    let is_start = |place: Place| matches!(place.slot.name().as_str(), "sa0" | "sa1");
    program.ops.iter().any(|op| op.opcode().starts_with("ENDLOOP"))
        && program.ops.iter().flat_map(results).any(is_start)
}

/// The opcodes of each packet in which an instruction has company that it may not admit.
fn unknown_packets(program: &Program) -> FxHashSet<Vec<&'static str>> {
    let is_unknown = |op: &Op| op.row.is_none() && slots::of_unmodelled(op.opcode()).is_none();
    let mut packets = FxHashSet::default();
    for bundle in program.blocks.iter().flat_map(|block| &block.bundles) {
        let members = program.ops[bundle.sites()].iter().filter(|op| is_emitted(op));
        if members.clone().count() > 1 && members.clone().any(is_unknown) {
            packets.insert(members.map(Op::opcode).collect());
        }
    }
    packets
}
