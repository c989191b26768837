//! Which registers a [`LaneView`] keeps, and where, for the lanes that wait.

use std::collections::{BTreeMap, BTreeSet};

use passproof_mir::RegisterFlag;
use rustc_hash::{FxHashMap, FxHashSet};

use super::activity::Activity;
use super::view::{slots, spill_words, vector_operands};
use super::wave::writes_exec;
use crate::{LaneView, Op, Program, Site, Slot, Trait};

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
    let (carried, confined) = (carried(program), confined(view, program, activity, bank_of));
    let mut written = vec![BTreeSet::new(); bank_of.len()];
    for (&site, parkings) in &activity.waiting {
        let op = &program.ops[site];
        let mut changed: Vec<Slot> = Vec::new();
        for (def, storage) in vector_operands(op, program).filter(|(operand, _)| operand.is_def()) {
            // `undef` gives up the other parts of the register.
            let whole = if def.is(RegisterFlag::Undef) { program.storage(def.register) } else { None };
            changed.extend(slots(whole.as_ref().unwrap_or(storage)));
        }
        // A callee keeps the lanes that are off, in every register.
        if op.is(Trait::Call) {
            changed.extend(view.registers.iter().filter(|slot| slot.is_physical()));
        }
        changed.extend(spilled_to(op, program));
        changed.retain(|slot| view.registers.contains(slot) && is_carried(slot, &carried));
        changed.retain(|slot| !confined.contains(slot));
        parkings.iter().for_each(|parking| written[bank_of[parking]].extend(&changed));
    }
    add_to_banks_of_elses(view, program, &carried, &mut written);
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
fn confined(
    view: &LaneView,
    program: &Program,
    activity: &Activity,
    bank_of: &BTreeMap<Site, usize>,
) -> FxHashSet<Slot> {
    let half_emptied = view.switches.values().filter(|switch| !switch.empties_bank).filter_map(|it| it.wakes_from);
    let half_emptied: BTreeSet<usize> = half_emptied.collect();
    let none = BTreeSet::new();
    let waiting = |site: Site| activity.waiting.get(&site).unwrap_or(&none);
    let (mut first_writes, mut escaping) = (FxHashMap::<Slot, Site>::default(), FxHashSet::default());
    for &block in &program.graph.order {
        for site in program.blocks[block].sites.clone() {
            for (operand, storage) in vector_operands(&program.ops[site], program) {
                for slot in slots(storage) {
                    let first = first_writes.get(&slot).map(|&first| (program.block_of(first), first));
                    let is_confined = match first {
                        None => operand.is_def(),
                        Some((home, first)) if operand.is_def() => home == block && waiting(first) == waiting(site),
                        Some((home, first)) => {
                            first != site
                                && program.graph.dominates(home, block)
                                && waiting(first).is_subset(waiting(site))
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
    first_writes.retain(|slot, site| {
        let may_wake_unseen = waiting(*site).iter().any(|parking| half_emptied.contains(&bank_of[parking]));
        !slot.is_physical() && !escaping.contains(slot) && !may_wake_unseen
    });
    first_writes.into_keys().collect()
}
