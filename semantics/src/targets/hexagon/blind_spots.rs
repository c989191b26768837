//! Changes that matter to the hardware, and to no value, effect or rule of the model.

use rustc_hash::FxHashSet;

use super::legality::sets_up_loop;
use super::packet::{is_emitted, results};
use super::registers::named;
use super::slots;
use crate::{Op, Place, Program, Site, Trait};

pub(super) fn find(before: &Program, after: &Program) -> Option<&'static str> {
    if transfers_loop_start(before) || transfers_loop_start(after) {
        Some("a hardware loop whose start is set by a transfer")
    } else if loops_with_unknown_start(after) > loops_with_unknown_start(before) {
        Some("a hardware loop whose start may not be set")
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

/// How many `ENDLOOP`s may be reached with no set-up since the function's entry, a call, or another write to their start
/// register. Only a set-up says which block that register points at.
fn loops_with_unknown_start(program: &Program) -> usize {
    let has_unknown_start = |end: Site, level: &str| {
        let start = named(&format!("sa{level}"));
        let home = program.block_of(end);
        let (mut pending, mut seen) = (vec![(home, end)], FxHashSet::default());
        while let Some((block, limit)) = pending.pop() {
            let may_write =
                |op: &Op| op.is(Trait::Call) || op.mask().is_some() || op.defs().any(|(_, it)| it.overlaps(&start));
            // A callee runs after the whole packet.
            let follows_call =
                |site: Site| program.ops[program.bundle_start(site)..site].iter().any(|op| op.is(Trait::Call));
            match (program.blocks[block].sites.start..limit).rfind(|&site| may_write(&program.ops[site])) {
                Some(writer) if sets_up_loop(&program.ops[writer], level) && !follows_call(writer) => {}
                Some(_) => return true,
                None if block == 0 => return true,
                None => {
                    let earlier = program.graph.predecessors[block].iter().filter(|&&from| seen.insert(from));
                    pending.extend(earlier.map(|&from| (from, program.blocks[from].sites.end)));
                }
            }
        }
        false
    };
    let ends =
        program.ops.iter().enumerate().filter_map(|(site, op)| Some((site, op.opcode().strip_prefix("ENDLOOP")?)));
    ends.filter(|&(site, level)| has_unknown_start(site, level)).count()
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
