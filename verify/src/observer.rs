//! What can be seen of a function's registers and memory when it ends.

use std::cell::OnceCell;

use passproof_mir::{Flag, MemoryFlag, RegisterFlag, VirtualRegister};
use passproof_semantics::{Op, Place, PlaceSet, Program, Registers, Return, Slot, Space, Storage, Trait};
use passproof_smt::Term;
use rustc_hash::FxHashSet;

use crate::pair::Pair;

/// How far below the stack pointer memory counts as a dead frame.
const DEEPEST_FRAME: i64 = 1 << 20;

pub(crate) struct Observer {
    keeps_values: Option<bool>,
    returns: bool,
    /// For each block of *before*: what it defines, *after* defines too, and nothing uses.
    pub unused: Vec<Vec<Place>>,
    usage: OnceCell<Usage>,
}

/// What the operands say about physical registers. Only needed where the two sides disagree.
struct Usage {
    at_block_ends: Vec<Fate>,
    /// The callee-saved bits that must be the same on both sides.
    preserved: PlaceSet,
    written_after: PlaceSet,
    /// What *after* writes and leaves live, on some path to some end.
    left_after: PlaceSet,
}

/// On some path to a point, what was last written, and what was last marked `dead` or `killed`.
#[derive(Clone, Default, PartialEq)]
struct Fate {
    written: PlaceSet,
    ended: PlaceSet,
}

impl Observer {
    pub fn new(before: &Program, after: &Program, keeps_values: Option<bool>) -> Self {
        let architecture = before.target.architecture;
        let returns = before.ops.iter().any(|op| op.is(Trait::Return) && !architecture.is_bare_return(op));
        let keeps = |op: &Op| keeps_values.unwrap_or(!returns || op.is(Trait::Loads));
        Self { keeps_values, returns, unused: unused_definitions(before, after, keeps), usage: OnceCell::new() }
    }
}

fn code<'p>(program: &'p Program) -> impl Iterator<Item = &'p Op<'p>> {
    program.ops.iter().filter(|op| !op.is(Trait::Meta))
}

fn unused_definitions(before: &Program, after: &Program, keeps: impl Fn(&Op) -> bool) -> Vec<Vec<Place>> {
    if before.function.classes.is_empty() {
        return vec![Vec::new(); before.blocks.len()];
    }
    let used: FxHashSet<VirtualRegister> =
        code(before).flat_map(Op::uses).filter_map(|(used, _)| used.register.as_virtual()).collect();
    let defined: FxHashSet<Slot> =
        code(after).flat_map(Op::defs).flat_map(|(_, storage)| storage.places()).map(|place| place.slot).collect();
    let of_block = |ops: &[Op]| {
        let defs = ops.iter().filter(|op| !op.is(Trait::Meta) && keeps(op)).flat_map(Op::defs);
        let unused = defs.filter(|(def, _)| {
            !def.is(RegisterFlag::Dead) && def.register.as_virtual().is_some_and(|id| !used.contains(&id))
        });
        unused
            .flat_map(|(_, storage)| storage.places())
            .copied()
            .filter(|place| defined.contains(&place.slot))
            .collect()
    };
    before.blocks.iter().map(|block| of_block(&before.ops[block.sites.clone()])).collect()
}

fn mask_of<'s>(registers: impl IntoIterator<Item = &'s Storage>, slot: Slot) -> u128 {
    mask_of_places(registers.into_iter().flat_map(Storage::places), slot)
}

fn mask_of_places<'p>(places: impl IntoIterator<Item = &'p Place>, slot: Slot) -> u128 {
    places.into_iter().filter(|place| place.slot == slot).fold(0, |mask, place| mask | place.mask())
}

impl Pair<'_> {
    /// The physical registers that are compared when *before* leaves from `block`, but for those that plainly agree.
    pub fn observed(&self, block: usize, returned: Option<&Return>, [before, after]: [&Registers; 2]) -> Vec<Place> {
        let (abi, results) = (self.before.abi, returned.map_or(&[][..], |returned| &returned.results));
        let named = results.iter().chain(abi.fixed().flat_map(Storage::places)).map(|place| place.slot);
        let slots = before.slots().chain(after.slots()).chain(named);
        let mut slots: Vec<Slot> =
            slots.filter(|&slot| slot.is_physical() && !before.agrees_with(after, slot)).collect();
        slots.sort_unstable();
        slots.dedup();
        let is_fragment = self.is_fragment(block, returned);
        let unseen = returned.and_then(|it| self.before.target.architecture.unseen_at(&self.before.ops[it.site]));
        let observed = |slot: Slot| {
            let mut mask = mask_of_places(results, slot) | mask_of(abi.fixed(), slot) & !mask_of(unseen, slot);
            if returned.is_some() && mask_of(&abi.callee_saved, slot) != 0 {
                // A register that the function only reads is the caller's, whatever its flags say.
                let (usage, is_declared) = (self.usage(), self.before.function.frame.callee_saves_valid);
                let fate: &Fate = &usage.at_block_ends[block];
                let given_up: u128 =
                    fate.ended.mask(slot) & if is_declared { fate.written.mask(slot) } else { u128::MAX };
                mask |= usage.preserved.mask(slot) & !given_up;
            }
            if is_fragment {
                mask |= self.left_by_fragment(block, slot);
            }
            slot.places(mask & !mask_of(&abi.scratch, slot) & slot.whole().mask())
        };
        slots.into_iter().flat_map(observed).collect()
    }

    /// Whether `address` is in the function's own frame once it has returned with these registers.
    pub fn is_in_dead_frame(&self, space: Space, address: Term, registers: &Registers) -> Term {
        let architecture = self.before.target.architecture;
        if space != architecture.stack_space() || !self.observer.returns {
            return Term::bit(false);
        }
        let frame = &self.before.frame;
        let is_in_object = (address - frame.base(address.width())).ult(frame.size as i64);
        match &self.before.abi.stack_pointer {
            Some((pointer, _)) if architecture.stack_grows_down() && pointer.bits() == address.width() => {
                is_in_object | (registers.get(pointer.places()[0]) - address - 1).ult(DEEPEST_FRAME)
            }
            _ => is_in_object,
        }
    }

    /// Whether the block's end shows registers. Nothing is seen after a trap, or a call that never comes back.
    pub fn is_fragment(&self, block: usize, returned: Option<&Return>) -> bool {
        let program = &self.before;
        if let Some(returned) = returned {
            return program.target.architecture.is_bare_return(&program.ops[returned.site]);
        }
        let ops: &[Op] = &program.ops[program.blocks[block].sites.clone()];
        let mut last_run = ops.iter().rev().take_while(|op| !op.is(Trait::Call)).filter(|op| !op.is(Trait::Meta));
        let has_result = |op: &Op| op.defs().any(|(def, _)| !def.is(RegisterFlag::Implicit));
        let is_plain: bool = !self.observer.returns && !ops.iter().any(|op| op.is(Trait::Call));
        // Hexagon traps with a volatile load.
        let is_trap = |op: &Op| op.row.is_none() || op.instruction.memory.iter().any(|it| it.is(MemoryFlag::Volatile));
        let computes =
            |op: &Op| has_result(op) && !is_trap(op) && !matches!(op.opcode(), "COPY" | "IMPLICIT_DEF" | "PHI");
        is_plain || last_run.next().is_some_and(computes)
    }

    fn left_by_fragment(&self, block: usize, slot: Slot) -> u128 {
        let usage = self.usage();
        let (fate, written_after) = (&usage.at_block_ends[block], usage.written_after.mask(slot));
        let mask = match self.observer.keeps_values {
            // Such a pass may delete a write that nothing reads.
            Some(false) => fate.written.mask(slot) & usage.left_after.mask(slot),
            // What no operand of either side names was written indirectly.
            _ if written_after == 0 || fate.written.mask(slot) != 0 => fate.written.mask(slot) | !written_after,
            // A register that only *after* writes is its scratch, with the bits that such a write clears.
            _ => 0,
        };
        mask & !fate.ended.mask(slot)
    }

    fn usage(&self) -> &Usage {
        self.observer.usage.get_or_init(|| Usage {
            at_block_ends: fates(&self.before),
            preserved: preserved(&self.before, self.observer.keeps_values.is_some()),
            left_after: left_live(&self.after),
            written_after: code(&self.after).flat_map(Op::defs).map(|(_, storage)| storage).collect(),
        })
    }
}

fn fates(program: &Program) -> Vec<Fate> {
    let mut fates = vec![Fate::default(); program.blocks.len()];
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in &program.graph.order {
            let mut fate = Fate::default();
            for &from in &program.graph.predecessors[block] {
                fate.written.add_all(&fates[from].written);
                fate.ended.add_all(&fates[from].ended);
            }
            program.ops[program.blocks[block].sites.clone()]
                .iter()
                .filter(|op| !op.is(Trait::Meta))
                .for_each(|op| fate.step(op));
            changed |= fate != fates[block] && program.blocks.len() > 1;
            fates[block] = fate;
        }
    }
    fates
}

fn left_live(program: &Program) -> PlaceSet {
    let mut left = PlaceSet::default();
    for (_, mut fate) in program.blocks.iter().zip(fates(program)).filter(|(block, _)| block.successors.is_empty()) {
        fate.ended.places().for_each(|place| fate.written.remove(&place.into()));
        left.add_all(&fate.written);
    }
    left
}

impl Fate {
    fn step(&mut self, op: &Op) {
        let physical = || op.registers().filter(|(operand, _)| operand.register.as_virtual().is_none());
        let ends = |flag| physical().filter(move |(operand, _)| operand.is(flag) && !op.is(Trait::Return));
        ends(RegisterFlag::Killed).chain(ends(RegisterFlag::Dead)).for_each(|(_, storage)| self.ended.insert(storage));
        for (_, storage) in physical().filter(|(operand, _)| operand.is_def() && !operand.is(RegisterFlag::Dead)) {
            self.written.insert(storage);
            self.ended.remove(storage);
        }
    }
}

/// Until the frame is laid out, a function uses callee-saved registers freely and leaves the saving to its prologue.
///
/// A hand-written function may have a prologue and not declare it. LLVM then takes any register that the function
/// leaves alone as scratch, so those count only where the pair need not come from LLVM.
fn preserved(program: &Program, is_from_llvm: bool) -> PlaceSet {
    let frame = &program.function.frame;
    if frame.callee_saves_valid || frame.objects.iter().any(|object| object.saved_register.is_some()) {
        return program.abi.callee_saved.iter().collect();
    }
    let uses_stack = |op: &&Op| {
        program.abi.stack_pointer.iter().any(|(pointer, _)| op.uses().any(|(_, used)| used.overlaps(pointer)))
    };
    let on_stack = |direction| code(program).filter(move |op| op.is(direction)).filter(uses_stack);
    let saved: PlaceSet = on_stack(Trait::Stores).flat_map(Op::uses).map(|(_, storage)| storage).collect();
    let restored: PlaceSet = on_stack(Trait::Loads).flat_map(Op::defs).map(|(_, storage)| storage).collect();
    let written: PlaceSet = code(program).flat_map(Op::defs).map(|(_, storage)| storage).collect();
    let is_restored = |storage: &Storage| saved.overlaps(storage) && restored.overlaps(storage);
    let has_prologue = frame.stack_size > 0
        || program.ops.iter().any(|op| op.instruction.flags.has(Flag::FrameSetup))
        || program.abi.callee_saved.iter().any(is_restored);
    let counts =
        |storage: &&Storage| is_restored(storage) || (has_prologue && !is_from_llvm && !written.overlaps(storage));
    program.abi.callee_saved.iter().filter(counts).collect()
}
