//! What can be seen of a function's registers and memory when it ends.

use std::cell::OnceCell;

use passproof_mir::{Flag, Register, RegisterFlag, RegisterOperand, VirtualRegister};
use passproof_semantics::{Op, Place, PlaceSet, Program, Registers, Return, Slot, Space, Storage, Trait};
use passproof_smt::Term;
use rustc_hash::FxHashSet;

use crate::blocks::{BlockIndex, BlockMap, FlowGraph};
use crate::pair::Pair;
use crate::relation::Relation;
use crate::sides::Sides;
use crate::stack::DEEPEST_FRAME;

/// MIR does not always say whether the frame is laid out, or whether a fragment's registers are read. A proof must
/// then hold for either answer, and so must a finding.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Aim {
    Proof,
    Finding,
}

/// Conventions that keep no more registers than C's.
const PLAIN_CONVENTIONS: [&str; 6] = ["ccc", "fastcc", "tailcc", "swift", "arm_a", "amdgpu_"];
const GRAPHICS_CONVENTION: &str = "amdgpu_gfx";

pub(crate) struct Observer {
    returns: bool,
    /// Its convention keeps registers that C's does not, as that of an interrupt handler does.
    keeps_more: bool,
    /// For each block of *before*: what it defines, *after* defines too, and nothing uses.
    pub unused: BlockMap<Vec<Place>>,
    usage: OnceCell<Usage>,
}

/// What the operands say about physical registers. Only needed where the two sides disagree.
struct Usage {
    at_block_ends: BlockMap<Fate>,
    /// The callee-saved bits that must be the same on both sides.
    preserved: PlaceSet,
    /// What *before* writes and does not restore, so that its caller cannot be counting on it.
    spent: PlaceSet,
    /// What the frame says is saved and restored.
    saved: PlaceSet,
    awaits_layout: bool,
    /// What a GPU function has yet to save, though it declares its saves.
    saved_later: PlaceSet,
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
    pub fn new(before: &Program, after: &Program, relation: &Relation) -> Self {
        let keeps_values = relation.registers.keeps_values;
        let declared = relation.ir.and_then(|ir| ir.function(&before.function.name));
        let is_plain = |convention: &str| {
            !convention.starts_with(GRAPHICS_CONVENTION)
                && PLAIN_CONVENTIONS.iter().any(|plain| convention.starts_with(plain))
        };
        let keeps_more = declared.is_some_and(|function| {
            ["interrupt", "no_caller_saved_registers"].iter().any(|name| function.attribute(name).is_some())
                || !function.calling_convention().is_none_or(is_plain)
        });
        let architecture = before.target.architecture;
        let returns = before.ops.iter().any(|op| op.is(Trait::Return) && !architecture.is_bare_return(op));
        let keeps = |op: &Op| keeps_values.unwrap_or(!returns || op.is(Trait::Loads));
        let unused = unused_definitions(before, after, keeps);
        Self { returns, keeps_more, unused, usage: OnceCell::new() }
    }
}

fn code<'p>(program: &'p Program) -> impl Iterator<Item = &'p Op<'p>> {
    program.ops.iter().filter(|op| !op.is(Trait::Meta))
}

fn unused_definitions(before: &Program, after: &Program, keeps: impl Fn(&Op) -> bool) -> BlockMap<Vec<Place>> {
    if before.function.classes.is_empty() {
        return BlockMap::filled(before, Vec::new());
    }
    let used: FxHashSet<VirtualRegister> =
        code(before).flat_map(Op::uses).filter_map(|(used, _)| used.register.as_virtual()).collect();
    let defined: FxHashSet<Slot> =
        code(after).flat_map(Op::defs).flat_map(|(_, storage)| storage.places()).map(|place| place.slot).collect();
    // A scheduler works liveness out anew, and may then drop the parts of a register that nothing reads.
    let is_partly_dead = |def: &RegisterOperand| def.is(RegisterFlag::Dead) && def.subregister.is_some();
    let given_up: FxHashSet<Register> =
        code(after).flat_map(Op::defs).filter(|(def, _)| is_partly_dead(def)).map(|(def, _)| def.register).collect();
    let of_block = |ops: &[Op]| {
        let defs = ops.iter().filter(|op| !op.is(Trait::Meta) && keeps(op)).flat_map(Op::defs);
        let unused = defs.filter(|(def, _)| {
            !def.is(RegisterFlag::Dead)
                && !given_up.contains(&def.register)
                && def.register.as_virtual().is_some_and(|id| !used.contains(&id))
        });
        unused
            .flat_map(|(_, storage)| storage.places())
            .copied()
            .filter(|place| defined.contains(&place.slot))
            .collect()
    };
    BlockMap::from_fn(before, |block| of_block(before.ops_in(block)))
}

fn mask_of<'s>(registers: impl IntoIterator<Item = &'s Storage>, slot: Slot) -> u128 {
    mask_of_places(registers.into_iter().flat_map(Storage::places), slot)
}

fn mask_of_places<'p>(places: impl IntoIterator<Item = &'p Place>, slot: Slot) -> u128 {
    places.into_iter().filter(|place| place.slot == slot).fold(0, |mask, place| mask | place.mask())
}

impl Pair<'_> {
    /// The physical registers that are compared when *before* leaves from `block`, but for those that plainly agree.
    pub fn observed(
        &self,
        aim: Aim,
        block: BlockIndex,
        returned: Option<&Return>,
        Sides { before, after }: Sides<&Registers>,
    ) -> Vec<Place> {
        let (abi, results) = (self.before.abi, returned.map_or(&[][..], |returned| &returned.results));
        let named = results.iter().chain(abi.fixed().flat_map(Storage::places)).map(|place| place.slot);
        let slots = before.slots().chain(after.slots()).chain(named);
        let mut slots: Vec<Slot> =
            slots.filter(|&slot| slot.is_physical() && !before.agrees_with(after, slot)).collect();
        slots.sort_unstable();
        slots.dedup();
        let is_fragment = self.is_fragment(block, returned);
        let unseen =
            returned.and_then(|it| self.before.target.architecture.gpu()?.unseen_at(&self.before.ops[it.site]));
        let last = self.before.ops_in(block).iter().rfind(|op| !op.is(Trait::Meta));
        let may_return = last.is_some_and(|op| op.row.is_none());
        // In a function that ends properly elsewhere, a block that just stops stands for `unreachable`.
        let is_unreachable = returned.is_none() && self.before.ops.iter().any(|op| op.is(Trait::Return));
        let observed = |slot: Slot| {
            let mut mask = mask_of_places(results, slot);
            if aim == Aim::Proof || !is_unreachable {
                mask |= mask_of(abi.fixed(), slot) & !mask_of(unseen, slot);
            }
            if !is_fragment && mask_of(&abi.callee_saved, slot) != 0 && self.usage().saved_later.mask(slot) != 0 {
                return slot.places(mask);
            }
            if self.before.has_ideal_frame() {
                // Until it returns, *after* keeps its stack and frame pointers to itself.
                let left = if is_fragment && aim == Aim::Proof { self.left_by_fragment(block, slot) } else { 0 };
                let is_seen = returned.is_some() || (may_return && aim == Aim::Proof);
                let mask =
                    if is_seen { mask | mask_of(&abi.callee_saved, slot) } else { left & !mask_of(abi.fixed(), slot) };
                return slot.places(mask & !mask_of(&abi.scratch, slot) & slot.whole().mask());
            }
            if returned.is_some() && mask_of(&abi.callee_saved, slot) != 0 {
                // A register that the function only reads is the caller's, whatever its flags say.
                let (usage, is_declared) = (self.usage(), self.before.function.frame.callee_saves_valid);
                let fate = &usage.at_block_ends[block];
                let given_up = fate.ended.mask(slot) & if is_declared { fate.written.mask(slot) } else { u128::MAX };
                mask |= usage.preserved.mask(slot) & !given_up;
            }
            if aim == Aim::Proof && (returned.is_some() || may_return) {
                mask |= self.maybe_callers(slot);
            }
            if is_fragment && (aim == Aim::Proof || self.is_result_of_fragment(slot)) {
                mask |= self.left_by_fragment(block, slot);
            }
            slot.places(mask & !mask_of(&abi.scratch, slot) & slot.whole().mask())
        };
        slots.into_iter().flat_map(observed).collect()
    }

    /// The bits that the caller may count on, unless the frame is known to await its prologue.
    fn maybe_callers(&self, slot: Slot) -> u128 {
        let kept = match self.observer.keeps_more && !Storage::from(slot.whole()).is_flags() {
            true => slot.whole().mask(),
            false => mask_of(&self.before.abi.callee_saved, slot),
        };
        if kept == 0 && self.before.function.frame.objects.is_empty() {
            return 0;
        }
        let usage = self.usage();
        let is_spent = usage.awaits_layout || usage.spent.mask(slot) != 0;
        usage.saved.mask(slot) | if is_spent { 0 } else { kept }
    }

    /// The condition that `address` lies below the stack pointer of these registers, where a callee's frame will be.
    pub fn is_free_stack(&self, space: Space, address: Term, registers: &Registers) -> Term {
        let architecture = self.before.target.architecture;
        let is_stack = space == architecture.stack_space() && architecture.stack_grows_down();
        match &self.before.abi.stack_pointer {
            Some((pointer, _)) if is_stack && pointer.bits() == address.width() => {
                (registers.get(pointer.places()[0]) - address - 1).ult(DEEPEST_FRAME)
            }
            _ => Term::bit(false),
        }
    }

    /// Whether `address` is in the function's own frame once it has returned with these registers.
    pub fn is_in_dead_frame(&self, space: Space, address: Term, registers: &Registers) -> Term {
        let architecture = self.before.target.architecture;
        if space != architecture.stack_space() || !self.observer.returns {
            return Term::bit(false);
        }
        let frame = &self.before.frame;
        let (start, end) = (frame.placement.arguments as i64, frame.placement.size as i64);
        let is_in_object = (address - frame.base(address.width()) - start).ult((end - start).max(0));
        is_in_object | self.is_free_stack(space, address, registers)
    }

    /// Whether the block's end shows registers. Nothing is seen after a trap, or a call that never comes back.
    pub fn is_fragment(&self, block: BlockIndex, returned: Option<&Return>) -> bool {
        let program = &self.before;
        if let Some(returned) = returned {
            return program.target.architecture.is_bare_return(&program.ops[returned.site]);
        }
        let ops = program.ops_in(block);
        let mut last_run = ops.iter().rev().take_while(|op| !op.is(Trait::Call)).filter(|op| !op.is(Trait::Meta));
        let has_result = |op: &Op| op.defs().any(|(def, _)| !def.is(RegisterFlag::Implicit));
        let is_plain = !self.observer.returns && !ops.iter().any(|op| op.is(Trait::Call));
        let computes = |op: &Op| {
            has_result(op) && !op.may_trap() && !matches!(op.opcode(), "COPY" | "IMPLICIT_DEF" | "PHI" | "G_PHI")
        };
        is_plain || last_run.next().is_some_and(computes)
    }

    /// On a GPU, whether a scalar register has become a vector one, so that a lane which is off lacks its value.
    /// Selection is checked on an active lane.
    pub fn may_be_idle(&self, slot: Slot) -> bool {
        let (Some(gpu), Some(register)) = (self.before.target.architecture.gpu(), slot.virtual_register()) else {
            return false;
        };
        let class = |program: &Program| program.function.classes.get(&register).copied();
        let is_vector = |program: &Program| gpu.virtual_vectors(program).contains(&register);
        self.relation.selection.is_none()
            && class(&self.before) != class(&self.after)
            && is_vector(&self.after)
            && !is_vector(&self.before)
    }

    /// Whether a pass can be blamed for changing a register that nothing reads after a fragment.
    fn is_result_of_fragment(&self, slot: Slot) -> bool {
        self.relation.registers.keeps_values.unwrap_or_else(|| {
            // One that the fragment itself reads, and that *after* does without, was a temporary.
            let is_read = code(&self.before).flat_map(Op::uses).any(|(_, read)| read.overlaps(&slot.whole().into()));
            !is_read || self.usage().written_after.mask(slot) != 0
        })
    }

    fn left_by_fragment(&self, block: BlockIndex, slot: Slot) -> u128 {
        let usage = self.usage();
        let (fate, written_after) = (&usage.at_block_ends[block], usage.written_after.mask(slot));
        let mask = match self.relation.registers.keeps_values {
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
            preserved: preserved(&self.before, self.relation.registers.keeps_values.is_some()),
            spent: spent(&self.before),
            saved: saved(&self.before),
            awaits_layout: awaits_layout(&self.before),
            saved_later: self
                .before
                .target
                .architecture
                .gpu()
                .map(|it| it.saved_later(&self.before))
                .unwrap_or_default(),
            left_after: left_live(&self.after),
            written_after: code(&self.after).flat_map(Op::defs).map(|(_, storage)| storage).collect(),
        })
    }
}

fn fates(program: &Program) -> BlockMap<Fate> {
    let mut fates = BlockMap::filled(program, Fate::default());
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for block in program.reverse_post_order() {
            let mut fate = Fate::default();
            for from in program.predecessors(block) {
                fate.written.add_all(&fates[from].written);
                fate.ended.add_all(&fates[from].ended);
            }
            for op in program.ops_in(block).iter().filter(|op| !op.is(Trait::Meta)) {
                fate.step(op);
            }
            changed |= fate != fates[block] && program.blocks.len() > 1;
            fates[block] = fate;
        }
    }
    fates
}

fn left_live(program: &Program) -> PlaceSet {
    let mut left = PlaceSet::default();
    let mut fates = fates(program);
    for block in program.layout().filter(|&block| program[block].successors.is_empty()) {
        let fate = &mut fates[block];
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
    if frame.has_saves() {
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

/// Frame layout leaves no virtual register, frame index or call-frame pseudo-instruction.
fn awaits_layout(program: &Program) -> bool {
    let is_early = |op: &Op| {
        op.opcode().contains("ADJCALLSTACK")
            || op.instruction.has_frame_index()
            || op.registers().any(|(operand, _)| operand.register.as_virtual().is_some())
    };
    !program.function.frame.callee_saves_valid && code(program).any(is_early)
}

fn saved(program: &Program) -> PlaceSet {
    let restored = program.function.frame.objects.iter().filter(|object| !object.not_restored);
    restored.filter_map(|object| program.target.register(object.saved_register?)).collect::<Vec<_>>().iter().collect()
}

/// A register that the function both stores and loads may be one that it saves and restores.
fn spent(program: &Program) -> PlaceSet {
    let with = |direction: Trait| code(program).filter(move |op| op.is(direction));
    let stored: PlaceSet = with(Trait::Stores).flat_map(Op::uses).map(|(_, storage)| storage).collect();
    let loaded: PlaceSet = with(Trait::Loads).flat_map(Op::defs).map(|(_, storage)| storage).collect();
    let written = code(program).flat_map(Op::defs).map(|(_, storage)| storage);
    written.filter(|storage| !stored.overlaps(storage) || !loaded.overlaps(storage)).collect()
}
