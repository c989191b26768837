//! Which registers and spill slots may still be read.
//!
//! A state drops the virtual registers and spill slots that are dead, so that its size does not grow with the function.
//! They are then undefined, and an undefined value of *before* proves anything, so that much is worked out here and not
//! taken from the function's flags. The live-in lists only decide where registers are split.

use std::hash::Hash;

use passproof_mir::{Operand, Register, RegisterFlag, VirtualRegister};
use passproof_semantics::{Op, PlaceSet, Program, Slot, Trait};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::blocks::{BlockIndex, FlowGraph};
use crate::relation::{is_spill_slot, objects_named_by};
use crate::sides::{Programs, Sides};

/// A larger spill slot is kept throughout.
pub(super) const LARGEST_SPILL_SLOT: u64 = 256;

/// The physical registers that both blocks list as live-in.
pub(super) fn live_physicals(programs: Programs, blocks: Sides<BlockIndex>) -> PlaceSet {
    let mut live = live_ins(programs.before, blocks.before);
    // The list is about the start of a block, and not about where it has been cut.
    if programs.after.position(programs.after[blocks.after].source.number) == Some(blocks.after.index()) {
        live.keep_physical(&live_ins(programs.after, blocks.after));
    }
    live
}

pub(super) fn live_ins(program: &Program, block: BlockIndex) -> PlaceSet {
    let names = program[block].source.live_ins.iter();
    let registers: Vec<_> = names.filter_map(|(name, _)| program.storage(Register::Physical(*name))).collect();
    registers.iter().collect()
}

pub(super) struct Live {
    /// Each block, with the virtual registers outside SSA form that are live into it, and those that its PHIs define.
    virtuals: FxHashSet<(BlockIndex, VirtualRegister)>,
    /// Each block, with the ids of the spill slots that are live into it.
    spill_slots: FxHashSet<(BlockIndex, u32)>,
    /// The spill slot that has each word to itself.
    owners: FxHashMap<Slot, u32>,
    /// The bits of the frame that hold registers narrower than a word.
    pub narrow_spills: PlaceSet,
}

impl Live {
    pub fn of(program: &Program) -> Self {
        let (spill_slots, owners, narrow_spills) = Default::default();
        let mut live = Self { virtuals: live_virtuals(program), spill_slots, owners, narrow_spills };
        if program.frame.placement.has_private_bytes() {
            live.add_spill_slots(program);
        }
        live
    }

    pub fn has_virtual(&self, block: BlockIndex, register: VirtualRegister) -> bool {
        self.virtuals.contains(&(block, register))
    }

    /// False only for a virtual register or a word of a spill slot.
    pub fn has(&self, block: BlockIndex, slot: Slot) -> bool {
        match slot.virtual_register() {
            Some(register) => self.has_virtual(block, register),
            None => {
                slot.is_physical() || self.owners.get(&slot).is_none_or(|&id| self.spill_slots.contains(&(block, id)))
            }
        }
    }

    fn add_spill_slots(&mut self, program: &Program) {
        let placement = &program.frame.placement;
        let mut flow = Flow::default();
        for block in program.layout() {
            let exit = program.first_exit(block.index());
            for site in program[block].sites.clone().filter(|&site| !program.ops[site].is(Trait::Meta)) {
                let op = &program.ops[site];
                for id in objects_named_by(op.instruction) {
                    let object = program.frame.object(id.fixed, id.id).filter(|object| is_spill_slot(object));
                    let (Some(size), Some(&start)) = (object.and_then(|it| it.size), placement.addresses.get(&id))
                    else {
                        continue;
                    };
                    if overwrites(op, size) && exit.is_none_or(|exit| site < exit) {
                        flow.write(block, id.id);
                    } else {
                        flow.read(block, id.id);
                    }
                    let within = start.offset.rem_euclid(Slot::WORD_BYTES) as u32;
                    let bits = op
                        .registers()
                        .next()
                        .map_or(u32::MAX, |(_, register)| register.bits())
                        .min(8 * size.min(4) as u32);
                    if bits > 0
                        && 8 * within + bits <= Slot::in_frame(start).bits()
                        && bits < Slot::in_frame(start).bits()
                    {
                        self.narrow_spills.insert_place(Slot::in_frame(start).place(8 * within, bits));
                    }
                    if within == 0 && size % Slot::WORD_BYTES as u64 == 0 && size <= LARGEST_SPILL_SLOT {
                        let words = (0..size as i64).step_by(Slot::WORD_BYTES as usize);
                        self.owners.extend(words.map(|offset| (Slot::in_frame(start.plus(offset)), id.id)));
                    }
                }
            }
        }
        self.spill_slots = flow.live_ins(program);
    }
}

/// Whether `op` is a plain spill that fills a slot of this size: both its memory operand and its register say so.
fn overwrites(op: &Op, size: u64) -> bool {
    let is_predicated = op.uses().any(|(_, register)| register.is_flags()) || op.read().count() > 1;
    let spilled = op.read().next().map_or(0, |(_, register)| u64::from(register.bits()));
    op.is(Trait::Stores)
        && !op.is(Trait::Loads)
        && !is_predicated
        && spilled == 8 * size
        && matches!(&op.instruction.memory[..], [only] if only.size == Some(size) && only.offset == 0)
}

fn live_virtuals(program: &Program) -> FxHashSet<(BlockIndex, VirtualRegister)> {
    let mut flow = Flow::default();
    let (mut on_edges, mut results) = (Vec::new(), Vec::new());
    if program.function.classes.is_empty() {
        return FxHashSet::default();
    }
    for block in program.layout() {
        // What follows the call of an `invoke` has not run on the way to the landing pad.
        let exit = program.first_exit(block.index());
        for site in program[block].sites.clone().filter(|&site| !program.ops[site].is(Trait::Meta)) {
            let (instruction, is_phi) = (program.ops[site].instruction, program.ops[site].instruction.is_phi());
            for (index, operand) in instruction.operands.iter().enumerate() {
                let used = operand.register().filter(|used| !used.is_def()).and_then(|used| used.register.as_virtual());
                let Some(id) = used.filter(|&id| !program.is_single_assignment(id)) else { continue };
                match instruction.operands.get(index + 1) {
                    Some(&Operand::Block(from)) if is_phi => on_edges.extend(
                        program.predecessors(block).filter(|&it| program[it].source.number == from).zip(Some(id)),
                    ),
                    _ => flow.read(block, id),
                }
            }
            let whole = instruction.defs().filter(|def| def.subregister.is_none() || def.is(RegisterFlag::Undef));
            for id in whole.filter_map(|def| def.register.as_virtual()) {
                if is_phi {
                    results.push((block, id));
                }
                if is_phi || exit.is_none_or(|exit| program.bundle_start(site) < program.bundle_start(exit)) {
                    flow.write(block, id);
                }
            }
        }
    }
    on_edges.into_iter().for_each(|(from, id)| flow.read(from, id));
    let mut live = flow.live_ins(program);
    live.extend(results);
    live
}

/// Backward data flow for one kind of variable. Reads and writes are given in the order of each block.
struct Flow<V> {
    written: FxHashSet<(BlockIndex, V)>,
    upward_exposed: Vec<(BlockIndex, V)>,
}

impl<V> Default for Flow<V> {
    fn default() -> Self {
        Self { written: FxHashSet::default(), upward_exposed: Vec::new() }
    }
}

impl<V: Copy + Eq + Hash> Flow<V> {
    fn read(&mut self, block: BlockIndex, variable: V) {
        if !self.written.contains(&(block, variable)) {
            self.upward_exposed.push((block, variable));
        }
    }

    fn write(&mut self, block: BlockIndex, variable: V) {
        self.written.insert((block, variable));
    }

    fn live_ins(self, program: &Program) -> FxHashSet<(BlockIndex, V)> {
        let (mut live, mut pending) = (FxHashSet::default(), self.upward_exposed);
        while let Some((block, variable)) = pending.pop() {
            if live.insert((block, variable)) {
                let earlier = program.predecessors(block).map(|from| (from, variable));
                pending.extend(earlier.filter(|at| !self.written.contains(at)));
            }
        }
        live
    }
}
