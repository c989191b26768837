//! Which registers may still be read, going by the operands as LLVM does.
//!
//! Generators and reference passes use this. The checker's proofs do not rest on it.

use passproof_mir::{Function, Name, Operand, Register, RegisterFlag};
use rustc_hash::FxHashMap;

use crate::{DecodeError, Op, Place, Program, Slot, Storage, Target};

/// Room for this many slots is made at once, as most sets grow to about that.
pub(crate) const USUAL_SLOTS: usize = 28;

/// A set of register bits.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PlaceSet(FxHashMap<Slot, u128>);

impl PlaceSet {
    pub fn insert(&mut self, storage: &Storage) {
        storage.places().iter().for_each(|&place| self.insert_place(place));
    }

    pub fn insert_place(&mut self, place: Place) {
        if !place.slot.is_zero() {
            self.0.reserve(if self.0.capacity() == 0 { USUAL_SLOTS } else { 0 });
            *self.0.entry(place.slot).or_default() |= place.mask();
        }
    }

    pub fn remove(&mut self, storage: &Storage) {
        for place in storage.places() {
            if let Some(mask) = self.0.get_mut(&place.slot) {
                *mask &= !place.mask();
                if *mask == 0 {
                    self.0.remove(&place.slot);
                }
            }
        }
    }

    pub fn add_all(&mut self, other: &PlaceSet) {
        if self.0.is_empty() {
            return self.clone_from(other);
        }
        other.0.iter().for_each(|(&slot, mask)| *self.0.entry(slot).or_default() |= mask);
    }

    /// Drops the physical bits that are not in `kept`.
    pub fn keep_physical(&mut self, kept: &PlaceSet) {
        self.0.retain(|&slot, mask| {
            *mask &= if slot.is_physical() { kept.mask(slot) } else { u128::MAX };
            *mask != 0
        });
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The bits of `slot` that are in the set.
    pub fn mask(&self, slot: Slot) -> u128 {
        self.0.get(&slot).copied().unwrap_or(0)
    }

    pub fn overlaps(&self, storage: &Storage) -> bool {
        storage.places().iter().any(|place| self.mask(place.slot) & place.mask() != 0)
    }

    pub fn covers(&self, storage: &Storage) -> bool {
        storage.places().iter().all(|place| place.mask() & !self.mask(place.slot) == 0)
    }

    /// In no particular order.
    pub fn places(&self) -> impl Iterator<Item = Place> {
        self.0.iter().flat_map(|(slot, &mask)| slot.places(mask))
    }
}

impl<'a> FromIterator<&'a Storage> for PlaceSet {
    fn from_iter<I: IntoIterator<Item = &'a Storage>>(registers: I) -> Self {
        let mut set = Self::default();
        registers.into_iter().for_each(|storage| set.insert(storage));
        set
    }
}

/// The physical registers that are live into each block.
pub struct Liveness(Vec<PlaceSet>);

impl Liveness {
    pub fn of(program: &Program) -> Self {
        let mut liveness = Self(vec![PlaceSet::default(); program.blocks.len()]);
        let goes_back = (0..).zip(&program.blocks).any(|(at, block)| block.successors.iter().any(|&to| to <= at));
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for block in (0..program.blocks.len()).rev() {
                let mut live = liveness.out_of(program, block);
                let ops = &program.ops[program.blocks[block].sites.clone()];
                ops.iter().rev().for_each(|op| Self::step_back(program, op, &mut live));
                changed |= goes_back && live != liveness.0[block];
                liveness.0[block] = live;
            }
        }
        liveness
    }

    pub fn at_start_of(&self, block: usize) -> &PlaceSet {
        &self.0[block]
    }

    pub fn out_of(&self, program: &Program, block: usize) -> PlaceSet {
        let mut live = PlaceSet::default();
        program.blocks[block].successors.iter().for_each(|&next| live.add_all(&self.0[next]));
        // A return does not name the registers that the epilogue has restored.
        if program.ops[program.blocks[block].sites.clone()].last().is_some_and(|op| op.is(crate::Trait::Return)) {
            let restored = program.function.frame.objects.iter().filter(|object| !object.not_restored);
            restored
                .filter_map(|object| program.target.register(object.saved_register?))
                .for_each(|it| live.insert(&it));
        }
        live
    }

    /// Turns what is live after `op` into what is live before it.
    pub fn step_back(program: &Program, op: &Op, live: &mut PlaceSet) {
        if op.is(crate::Trait::Meta) {
            return;
        }
        op.defs().for_each(|(_, storage)| live.remove(storage));
        if let Some(preserved) = op.mask().and_then(|_| program.preserved_by(op)) {
            live.keep_physical(&preserved.iter().collect());
        }
        let read = op.uses().filter(|(used, _)| !used.is(RegisterFlag::Undef) && !used.is(RegisterFlag::Internal));
        read.filter(|(used, _)| matches!(used.register, Register::Physical(_)))
            .for_each(|(_, storage)| live.insert(storage));
    }
}

/// For each call that clobbers physical registers which some path reads later, those registers.
pub fn lost_across_calls(program: &Program) -> Vec<PlaceSet> {
    let mut all = Vec::new();
    if program.ops.iter().all(|op| op.mask().is_none()) {
        return all;
    }
    let liveness = Liveness::of(program);
    for (position, block) in program.blocks.iter().enumerate() {
        let mut live = liveness.out_of(program, position);
        for op in program.ops[block.sites.clone()].iter().rev() {
            if let Some(preserved) = op.mask().and_then(|_| program.preserved_by(op)) {
                let mut lost = live.clone();
                let defined = op.defs().map(|(_, storage)| storage);
                preserved.iter().chain(defined).chain(program.abi.fixed()).for_each(|storage| lost.remove(storage));
                all.extend((!lost.is_empty()).then_some(lost));
            }
            Liveness::step_back(program, op, &mut live);
        }
    }
    all
}

/// Rewrites the live-in lists, and the `killed` and `dead` flags of physical registers, from the operands.
///
/// A conditional write must have an implicit use of the old value, as it has in LLVM. `mark` is asked once for each
/// flag that may be set; leaving one out is always valid.
pub fn annotate_liveness(
    function: &mut Function,
    target: &Target,
    mut mark: impl FnMut() -> bool,
) -> Result<(), DecodeError> {
    let program = Program::decode(function, target)?;
    let liveness = Liveness::of(&program);
    let mut live_ins = Vec::with_capacity(program.blocks.len());
    let mut ended: Vec<u64> = vec![0; program.ops.len()];
    for (position, block) in program.blocks.iter().enumerate() {
        if program.position(block.source.number) == Some(position) {
            live_ins.push(names_of(liveness.at_start_of(position).clone(), &program));
        }
        let mut live = liveness.out_of(&program, position);
        for site in block.sites.clone().rev() {
            ended[site] = ending_operands(&program.ops[site], &live, &program, &mut mark);
            Liveness::step_back(&program, &program.ops[site], &mut live);
        }
    }
    function.blocks.iter_mut().zip(live_ins).for_each(|(block, live_ins)| block.live_ins = live_ins);
    for (instruction, ended) in function.instructions_mut().zip(ended) {
        for (position, operand) in instruction.operands.iter_mut().enumerate() {
            if let Operand::Register(operand) = operand
                && matches!(operand.register, Register::Physical(_))
            {
                let flag = if operand.is_def() { RegisterFlag::Dead } else { RegisterFlag::Killed };
                operand.flags.set(flag, position < 64 && ended >> position & 1 == 1);
            }
        }
    }
    Ok(())
}

/// The set of operand positions whose value nothing reads later.
fn ending_operands(op: &Op, live_after: &PlaceSet, program: &Program, mark: &mut impl FnMut() -> bool) -> u64 {
    if op.is(crate::Trait::Return) || op.is(crate::Trait::Meta) {
        return 0;
    }
    let ends = |position: usize| {
        op.storage(position).is_some_and(|storage| {
            let is_physical = storage.places()[0].slot.is_physical();
            let is_undefined =
                op.operand(position).and_then(Operand::register).is_some_and(|r| r.is(RegisterFlag::Undef));
            is_physical && !is_undefined && !live_after.overlaps(storage) && !program.abi.is_untracked(storage)
        })
    };
    let mut ending = 0;
    for position in 0..op.instruction.operands.len().min(64) {
        if ends(position) && mark() {
            ending |= 1 << position;
        }
    }
    ending
}

/// Registers that together hold `live`: those that the function itself names, widest first, and then whole slots.
fn names_of(mut live: PlaceSet, program: &Program) -> Vec<(Name, Option<u64>)> {
    program.abi.fixed().for_each(|storage| live.remove(storage));
    let uses = program.ops.iter().flat_map(Op::uses).filter(|(_, storage)| live.overlaps(storage));
    let mut named: Vec<(Name, &Storage)> =
        uses.filter_map(|(used, storage)| Some((used.register.as_physical()?, storage))).collect();
    named.sort_by_key(|(_, storage)| std::cmp::Reverse(storage.bits()));
    let mut names = Vec::new();
    for (name, storage) in named {
        if live.covers(storage) {
            live.remove(storage);
            names.push(name);
        }
    }
    names.extend(live.places().map(|place| place.slot.name()));
    names.sort_unstable();
    names.dedup();
    names.into_iter().map(|name| (name, None)).collect()
}
