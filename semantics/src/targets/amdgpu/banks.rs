//! Which registers a [`LaneView`] keeps, and where, for the lanes that wait.

use std::collections::{BTreeMap, BTreeSet};

use passproof_mir::{RegisterFlag, RegisterOperand};
use rustc_hash::{FxHashMap, FxHashSet};

use super::activity::Activity;
use super::view::{slots, spill_words, vector_operands};
use super::wave::writes_exec;
use crate::{LaneView, Op, PlaceSet, Program, Site, Slot, Storage, Trait};

/// The bank for each instruction that switches lanes off. Those whose lanes come back together share one. An inner
/// bank has a higher number.
pub(super) fn assign(program: &Program, activity: &Activity) -> BTreeMap<Site, usize> {
    let sites = program.graph.order.iter().flat_map(|&block| program.blocks[block].sites.clone());
    let parkings = sites.filter(|site| activity.writes.get(site).is_some_and(|write| write.parks));
    let mut bank_of: BTreeMap<Site, usize> = parkings.zip(0..).collect();
    for write in activity.writes.values().filter(|write| write.wakes.len() > 1) {
        let joined: Vec<usize> = write.wakes.iter().map(|parking| bank_of[parking]).collect();
        let outermost = joined.iter().copied().min().unwrap_or(0);
        bank_of.values_mut().filter(|bank| joined.contains(bank)).for_each(|bank| *bank = outermost);
    }
    bank_of
}

pub(super) fn fill(view: &mut LaneView, program: &Program, activity: &Activity, bank_of: &BTreeMap<Site, usize>) {
    let (carried, confined) = (carried(program), confined(program, activity));
    let mut written = vec![BTreeSet::new(); bank_of.len()];
    for (&site, parkings) in &activity.waiting {
        let op = &program.ops[site];
        let defs = vector_operands(op, program).filter(|(operand, _)| operand.is_def());
        let mut changed: Vec<Slot> = defs.flat_map(|(def, storage)| affected(def, storage, program)).collect();
        // A callee keeps the lanes that are off, in every register.
        if op.is(Trait::Call) {
            let kept: PlaceSet = program.preserved_by(op).unwrap_or_default().iter().collect();
            changed
                .extend(view.registers.iter().filter(|slot| slot.is_physical() && !kept.covers(&slot.whole().into())));
        }
        changed.extend(spilled_to(op, program));
        changed.retain(|slot| view.registers.contains(slot) && is_carried(slot, &carried));
        changed.retain(|slot| !confined.contains(slot));
        parkings.iter().for_each(|parking| written[bank_of[parking]].extend(&changed));
    }
    let mut size = None;
    while size.replace(total(&written)) != Some(total(&written)) {
        add_to_banks_of_elses(view, program, &carried, &mut written);
        add_what_wakes_overwrite(activity, bank_of, &confined, &mut written);
    }
    view.lasting = written.iter().flatten().copied().collect();
    for op in &program.ops {
        let named = vector_operands(op, program).flat_map(|(_, storage)| slots(storage));
        view.lasting.extend(named.filter(|slot| !view.registers.contains(slot)));
        if op.row.is_none() {
            view.lasting.extend(op.defs().flat_map(|(_, storage)| slots(storage)));
        }
    }
    view.banks_at_ends =
        (0..program.blocks.len()).map(|block| banks_at_end(program, block, activity, bank_of)).collect();
    let mut numbers = 0..;
    for registers in written {
        view.banks.push(registers.into_iter().zip(numbers.by_ref().map(Slot::parked)).collect());
    }
}

/// The slots that an operand reads or changes. `undef` on a definition gives up the other parts of the register.
fn affected(operand: &RegisterOperand, storage: &Storage, program: &Program) -> Vec<Slot> {
    let gives_up = operand.is_def() && operand.is(RegisterFlag::Undef);
    let whole = if gives_up { program.storage(operand.register) } else { None };
    slots(whole.as_ref().unwrap_or(storage)).collect()
}

fn spilled_to(op: &Op, program: &Program) -> Vec<Slot> {
    if op.is(Trait::Stores) { spill_words(op, program) } else { Vec::new() }
}

/// Only virtual registers are known to be read no further than `carried` says.
fn is_carried(slot: &Slot, carried: &FxHashSet<Slot>) -> bool {
    slot.virtual_register().is_none() || carried.contains(slot)
}

/// The banks in which a lane may wait as the block's branches run. Empty unless it ends in nothing but branches.
fn banks_at_end(
    program: &Program,
    block: usize,
    activity: &Activity,
    bank_of: &BTreeMap<Site, usize>,
) -> BTreeSet<usize> {
    let ending = program.blocks[block].sites.clone().skip_while(|&site| !program.ops[site].is(Trait::Branch));
    if ending.clone().any(|site| !program.ops[site].is(Trait::Branch) || activity.writes.contains_key(&site)) {
        return BTreeSet::new();
    }
    ending.filter_map(|site| activity.waiting.get(&site)).flatten().map(|parking| bank_of[parking]).collect()
}

fn total(banks: &[BTreeSet<Slot>]) -> usize {
    banks.iter().map(BTreeSet::len).sum()
}

/// A bank refills its registers for every lane that was off, so the lanes that go on waiting must keep theirs too.
fn add_what_wakes_overwrite(
    activity: &Activity,
    bank_of: &BTreeMap<Site, usize>,
    confined: &FxHashSet<Slot>,
    banks: &mut [BTreeSet<Slot>],
) {
    for write in activity.writes.values() {
        let Some(woken) = write.wakes.first() else { continue };
        let refilled: Vec<Slot> = banks[bank_of[woken]].iter().copied().filter(|it| !confined.contains(it)).collect();
        for parking in &write.leaves_waiting {
            banks[bank_of[parking]].extend(&refilled);
        }
    }
}

/// An `else` also parks the registers in which its lanes differ from those of the `if`, so that each has only its own.
fn add_to_banks_of_elses(view: &LaneView, program: &Program, carried: &FxHashSet<Slot>, banks: &mut [BTreeSet<Slot>]) {
    for &block in &program.graph.order {
        let mut mixed = BTreeSet::new();
        for site in program.blocks[block].sites.clone() {
            let Some(switch) = view.switches.get(&site) else {
                let defs = vector_operands(&program.ops[site], program).filter(|(operand, _)| operand.is_def());
                let defined =
                    defs.flat_map(|(_, storage)| slots(storage)).chain(spilled_to(&program.ops[site], program));
                mixed.extend(defined.filter(|it| view.registers.contains(it) && is_carried(it, carried)));
                continue;
            };
            if let Some(bank) = switch.parks_in.filter(|_| switch.keeps_only_woken) {
                banks[bank].append(&mut mixed);
            }
            mixed = switch.wakes_from.map(|bank| banks[bank].clone()).unwrap_or_default();
        }
    }
}

/// The slots of vector registers that are read in another block, or under another mask, than they were written.
pub(super) fn carried(program: &Program) -> FxHashSet<Slot> {
    let mut carried = FxHashSet::default();
    for block in &program.blocks {
        let mut fresh = FxHashSet::default();
        for op in &program.ops[block.sites.clone()] {
            for (operand, storage) in vector_operands(op, program) {
                let read = storage.places().iter().filter(|place| !operand.is_def() || !place.is_whole());
                carried.extend(read.map(|place| place.slot).filter(|slot| !fresh.contains(slot)));
            }
            let defs = vector_operands(op, program).filter(|(it, _)| it.is_def() && !it.is(RegisterFlag::Implicit));
            fresh.extend(defs.flat_map(|(_, storage)| slots(storage)));
            if writes_exec(op, program) {
                fresh.clear();
            }
        }
    }
    carried
}

/// The virtual slots that only lanes read which were active as one block wrote them. No lane that waits needs those.
fn confined(program: &Program, activity: &Activity) -> FxHashSet<Slot> {
    let mut wakes = Wakes::of(program, activity);
    let (mut first_writes, mut escaping) = (FxHashMap::<Slot, Site>::default(), FxHashSet::default());
    for &block in &program.graph.order {
        for site in program.blocks[block].sites.clone() {
            for (operand, storage) in vector_operands(&program.ops[site], program) {
                for slot in affected(operand, storage, program).into_iter().filter(|slot| !slot.is_physical()) {
                    let is_confined = match first_writes.get(&slot) {
                        None => operand.is_def(),
                        Some(&first) => {
                            let home = program.block_of(first);
                            let follows = if operand.is_def() {
                                home == block && activity.waiting.get(&first) == activity.waiting.get(&site)
                            } else {
                                first != site && program.graph.dominates(home, block)
                            };
                            follows && !wakes.may_come_between(first, site)
                        }
                    };
                    if operand.is_def() {
                        first_writes.entry(slot).or_insert(site);
                    }
                    if !is_confined {
                        escaping.insert(slot);
                    }
                }
            }
        }
    }
    first_writes.into_keys().filter(|slot| !escaping.contains(slot)).collect()
}

struct Wakes<'p> {
    program: &'p Program<'p>,
    activity: &'p Activity,
    /// For each instruction that switches lanes off, those that may switch them on again.
    of_parking: FxHashMap<Site, Vec<Site>>,
    /// The blocks that can be reached from one block without entering another.
    reached: FxHashMap<(usize, usize), FxHashSet<usize>>,
}

impl<'p> Wakes<'p> {
    fn of(program: &'p Program<'p>, activity: &'p Activity) -> Self {
        let mut of_parking: FxHashMap<Site, Vec<Site>> = FxHashMap::default();
        for (&site, write) in &activity.writes {
            write.wakes.iter().for_each(|&parking| of_parking.entry(parking).or_default().push(site));
        }
        Self { program, activity, of_parking, reached: FxHashMap::default() }
    }

    /// Whether a lane that waits at `write` may be woken, and come to `later` before `write` runs again.
    fn may_come_between(&mut self, write: Site, later: Site) -> bool {
        let program = self.program;
        let (home, goal) = (program.block_of(write), program.block_of(later));
        let parkings = self.activity.waiting.get(&write).into_iter().flatten();
        for &wake in parkings.filter_map(|parking| self.of_parking.get(parking)).flatten() {
            let start = program.block_of(wake);
            if start == home && wake < write {
                continue;
            }
            let reached = self.reached.entry((start, home)).or_insert_with(|| reached_without(program, start, home));
            if (start == goal && wake < later) || reached.contains(&goal) {
                return true;
            }
        }
        false
    }
}

fn reached_without(program: &Program, start: usize, avoided: usize) -> FxHashSet<usize> {
    let (mut reached, mut pending) = (FxHashSet::default(), vec![start]);
    while let Some(block) = pending.pop() {
        let successors = program.blocks[block].successors.iter().copied();
        pending.extend(successors.filter(|&next| next != avoided && reached.insert(next)));
    }
    reached
}
