//! Whether *after* waits for everything that *before* waits for.
//!
//! A forward analysis finds the operations that may be outstanding at each instruction. Such an operation is *exposed*
//! to the instruction if they share a register, or if the instruction touches memory or has an effect. Code that has
//! yet to get its waits has many exposures, so they are no fault. But *after* may have none that *before* lacks.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::super::info::is_entry_function;
use super::waits::{self, COUNTERS, Counter, Order};
use super::{Spelling, emits_nothing};
use crate::{Op, Program, Site, Storage, Trait};

/// Names an instruction alike on both sides.
type Id = usize;

/// The operations of the caller, which a function inherits.
const CALLER: Id = 0;
/// A return, or the end of a fragment.
const EXIT: Id = 1;

#[derive(Clone, Copy, PartialEq, Eq)]
struct Outstanding {
    /// `None` for the caller's.
    site: Option<Site>,
    order: Order,
    /// The fewest operations that have followed it on its counter.
    followers: u32,
    /// By how much the closest wait has missed it. That wait may do, for a reason that is not known here.
    miss: u32,
}

type State = FxHashMap<(Id, Counter), Outstanding>;

/// The miss of each operation at each instruction that it is exposed to.
type Exposures = FxHashMap<(Id, Counter, Id), u32>;

pub(super) fn waits_less(before: &Program, after: &Program) -> bool {
    let limits: Vec<_> = before.ops.iter().flat_map(|op| waits::limits(op, before.target)).collect();
    let awaited: Vec<Counter> = COUNTERS.into_iter().filter(|&it| limits.iter().any(|limit| limit.0 == it)).collect();
    if awaited.is_empty() {
        return false;
    }
    let has_caller = !is_entry_function(before.function);
    let mut names = FxHashMap::default();
    let [old, new] = [before, after]
        .map(|program| Analysis { program, awaited: &awaited, ids: ids(program, &mut names) }.exposures(has_caller));
    new.iter().any(|(exposure, miss)| old.get(exposure).is_none_or(|old| miss > old))
}

/// Instructions that are spelt alike are told apart by their order.
fn ids(program: &Program, names: &mut FxHashMap<(Spelling, usize), Id>) -> Vec<Id> {
    let mut seen: FxHashMap<Spelling, usize> = FxHashMap::default();
    let id = |op: &Op| {
        if op.is(Trait::Return) {
            return EXIT;
        }
        let spelling = Spelling::of(op);
        let count = seen.entry(spelling.clone()).or_default();
        *count += 1;
        let fresh = EXIT + 1 + names.len();
        *names.entry((spelling, *count)).or_insert(fresh)
    };
    program.ops.iter().map(id).collect()
}

struct Analysis<'p> {
    program: &'p Program<'p>,
    awaited: &'p [Counter],
    ids: Vec<Id>,
}

impl Analysis<'_> {
    fn exposures(&self, has_caller: bool) -> Exposures {
        let program = self.program;
        let mut at_starts = vec![State::default(); program.blocks.len()];
        if has_caller {
            let inherited = Outstanding { site: None, order: Order::Unordered, followers: 0, miss: u32::MAX };
            at_starts[0].extend(self.awaited.iter().map(|&counter| ((CALLER, counter), inherited)));
        }
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in &program.graph.order {
                let mut state = at_starts[block].clone();
                program.blocks[block].sites.clone().for_each(|site| self.step(site, &mut state));
                for &next in &program.blocks[block].successors {
                    changed |= join(&mut at_starts[next], &state);
                }
            }
        }
        let mut exposures = Exposures::default();
        let mut expose = |(id, counter): (Id, Counter), to: Id, miss: u32| {
            let worst = exposures.entry((id, counter, to)).or_default();
            *worst = miss.max(*worst);
        };
        for (block, mut state) in program.blocks.iter().zip(at_starts) {
            for site in block.sites.clone().filter(|&site| !emits_nothing(&program.ops[site])) {
                let op = &program.ops[site];
                let sees_all = self.sees_all(op);
                for (&key, operation) in &state {
                    if sees_all || self.shares_register(operation, key.1, op) {
                        expose(key, self.ids[site], operation.miss);
                    }
                }
                self.step(site, &mut state);
            }
            if block.successors.is_empty() {
                state.iter().for_each(|(&key, operation)| expose(key, EXIT, operation.miss));
            }
        }
        exposures
    }

    fn step(&self, site: Site, state: &mut State) {
        let (op, target) = (&self.program.ops[site], self.program.target);
        for (counter, limit) in waits::limits(op, target) {
            state.retain(|key, operation| {
                if key.1 == counter {
                    operation.miss = operation.miss.min(limit.saturating_sub(operation.followers));
                }
                operation.miss > 0
            });
        }
        for (counter, order) in waits::counted_by(op, target) {
            if !self.awaited.contains(&counter) {
                continue;
            }
            for (key, operation) in state.iter_mut() {
                operation.followers += u32::from(key.1 == counter && [order, operation.order] == [Order::InOrder; 2]);
            }
            state.insert(
                (self.ids[site], counter),
                Outstanding { site: Some(site), order, followers: 0, miss: u32::MAX },
            );
        }
    }

    /// Whether it may matter to the instruction that any operation is complete, as it does to a barrier.
    fn sees_all(&self, op: &Op) -> bool {
        let opcode = op.opcode();
        let is_unknown = op.row.is_none() && !opcode.starts_with("V_") && !opcode.starts_with("S_SETREG");
        is_unknown
            || op.is(Trait::Return)
            || opcode.contains("BARRIER")
            || !waits::counted_by(op, self.program.target).is_empty()
    }

    /// An operation writes its results late, and an export reads its sources late.
    fn shares_register(&self, operation: &Outstanding, counter: Counter, op: &Op) -> bool {
        if counter == Counter::Store || waits::is_wait(op) {
            return false;
        }
        let is_physical = |storage: &Storage| storage.places()[0].slot.is_physical();
        let mut own = op.registers().filter(|(_, storage)| is_physical(storage));
        let earlier = operation.site.map(|site| &self.program.ops[site]);
        let Some(earlier) = earlier.filter(|earlier| earlier.mask().is_none()) else {
            // What another function has left outstanding may go to any register.
            return !op.is(Trait::Branch) && own.next().is_some();
        };
        own.any(|(operand, storage)| {
            let is_late = |is_def: bool| is_def || (counter == Counter::Export && operand.is_def());
            earlier.registers().any(|(theirs, other)| is_late(theirs.is_def()) && other.overlaps(storage))
        })
    }
}

/// Returns whether `state` has changed.
fn join(state: &mut State, arriving: &State) -> bool {
    let mut changed = false;
    for (&key, &operation) in arriving {
        match state.entry(key) {
            Entry::Vacant(entry) => {
                entry.insert(operation);
                changed = true;
            }
            Entry::Occupied(mut entry) => {
                let old = *entry.get();
                let (followers, miss) = (old.followers.min(operation.followers), old.miss.max(operation.miss));
                entry.insert(Outstanding { followers, miss, ..old });
                changed |= *entry.get() != old;
            }
        }
    }
    changed
}
