//! Whether *after* keeps the padding that *before* has against hazards.
//!
//! Which hazard an `S_NOP` is for is not known here. So the instructions around it must stay as they are, in their
//! order, though others may come between them.

use passproof_mir::Register;

use super::{Spelling, emits_nothing, waits};
use crate::{Op, Program, Trait};

/// The fields of `S_WAITCNT_DEPCTR`. A lower count waits for more.
const DEPENDENCY_FIELDS: [i64; 8] = [0xf000, 0x0e00, 0x0100, 0x0080, 0x0060, 0x001c, 0x0002, 0x0001];

#[derive(PartialEq, Eq)]
enum Item {
    /// One wait state of an `S_NOP`.
    Idle,
    Dependencies(i64),
    /// Padding that counts only as it is spelt.
    Pad(Spelling),
    Instruction(Spelling),
    BlockStart,
}

impl Item {
    fn is_padding(&self) -> bool {
        !matches!(self, Self::Instruction(_) | Self::BlockStart)
    }

    fn stands_for(&self, old: &Self) -> bool {
        match (self, old) {
            (Self::Dependencies(new), Self::Dependencies(old)) => {
                DEPENDENCY_FIELDS.iter().all(|field| new & field <= old & field)
            }
            _ => self == old,
        }
    }
}

pub(super) fn is_disturbed(before: &Program, after: &Program) -> bool {
    if !before.ops.iter().any(|op| is_padding(op, before)) {
        return false;
    }
    let [mut old, mut new] = [before, after].map(items);
    // The hazard recognizer has yet to run, so padding only has to stay.
    if super::is_early(before) {
        old.retain(Item::is_padding);
        new.retain(Item::is_padding);
    }
    // The most wait states that a hazard needs.
    let reach = if before.target.has("mai-insts") { 20 } else { 6 };
    let mut position = 0;
    for (index, item) in old.iter().enumerate() {
        if !old[index.saturating_sub(reach)..old.len().min(index + reach + 1)].iter().any(Item::is_padding) {
            continue;
        }
        let Some(distance) = new[position..].iter().position(|candidate| candidate.stands_for(item)) else {
            return true;
        };
        // Two neighbouring waits for dependencies may become one.
        let may_be_shared = matches!(old[index..], [Item::Dependencies(_), Item::Dependencies(_), ..]);
        position += distance + usize::from(!may_be_shared);
    }
    false
}

fn is_padding(op: &Op, program: &Program) -> bool {
    match op.opcode() {
        // In LLVM's tests, an `S_NOP 0` with registers stands for any instruction.
        "S_NOP" => op.immediate(0) != Some(0) || op.registers().next().is_none(),
        "S_WAITCNT_DEPCTR" => true,
        // It parts an LDS access from a vector one across a branch, whether or not a store is outstanding.
        "S_WAITCNT_VSCNT" if program.target.has("lds-branch-vmem-war-hazard") => true,
        "S_WAITCNT_VSCNT" => waits::limits(op, program.target).is_empty(),
        // `GCNHazardRecognizer` pads with these where an `S_NOP` would not do.
        "S_MOV_B32" => op.register(0) == Some(Register::physical("sgpr_null")),
        "V_MOV_B32_e32" => {
            op.register(0) == op.register(1) && program.ops.iter().any(|op| op.opcode().starts_with("V_PERMLANE"))
        }
        "S_SETPRIO" => program.target.cpu.starts_with("gfx115"),
        opcode => opcode.starts_with("V_NOP"),
    }
}

fn items(program: &Program) -> Vec<Item> {
    let mut items = Vec::new();
    for block in &program.blocks {
        items.push(Item::BlockStart);
        for op in &program.ops[block.sites.clone()] {
            match (op.opcode(), op.immediate(0)) {
                ("S_NOP", Some(count)) if is_padding(op, program) => items.extend((0..=count & 15).map(|_| Item::Idle)),
                ("S_WAITCNT_DEPCTR", Some(counts)) => items.push(Item::Dependencies(counts)),
                _ if is_padding(op, program) => items.push(Item::Pad(Spelling::of(op))),
                _ if emits_nothing(op) || waits::is_wait(op) || op.is(Trait::Branch) || op.is(Trait::Return) => {}
                _ => items.push(Item::Instruction(Spelling::of(op))),
            }
        }
    }
    items
}
