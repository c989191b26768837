//! `killed` and `dead` are true: nothing later in the block reads the value.

use passproof_mir::RegisterFlag;
use rustc_hash::FxHashMap;

use crate::{Op, Place, Program, Slot, Storage, Violation};

pub(super) fn check(program: &Program, found: &mut Vec<Violation>) {
    if !program.function.tracks_liveness {
        return;
    }
    let abi = program.abi;
    let is_always_live =
        |storage: &Storage| abi.is_untracked(storage) || abi.scratch.iter().any(|r| r.overlaps(storage));
    let mut dead: FxHashMap<Slot, u128> = FxHashMap::default();
    for block in &program.blocks {
        dead.clear();
        for bundle in &block.bundles {
            let ops = &program.ops[bundle.sites()];
            // Passes that form packets leave the flags of their members as they were.
            let is_alone = ops.len() == 1;
            for (site, op) in bundle.sites().zip(ops).filter(|_| !dead.is_empty()) {
                for (operand, storage) in op.uses().filter(|(operand, _)| !operand.is(RegisterFlag::Undef)) {
                    let is_dead = |place: &Place| dead.get(&place.slot).is_some_and(|mask| place.mask() & !mask == 0);
                    if is_alone && storage.places().iter().all(is_dead) && !is_always_live(storage) {
                        let detail = format!("{} is read after it was marked killed or dead", operand.register);
                        found.push(Violation::new("liveness", site, detail).tolerated());
                    }
                }
            }
            if is_alone {
                mark(&mut dead, &ops[0], RegisterFlag::Killed);
                mark(&mut dead, &ops[0], RegisterFlag::Dead);
            }
            for op in ops {
                if op.mask().is_some() {
                    dead.retain(|slot, _| !slot.is_physical());
                }
                let live = op.defs().filter(|(operand, _)| !is_alone || !operand.is(RegisterFlag::Dead));
                for place in live.flat_map(|(_, storage)| storage.places()) {
                    dead.entry(place.slot).and_modify(|mask| *mask &= !place.mask());
                }
            }
        }
    }
}

fn mark(dead: &mut FxHashMap<Slot, u128>, op: &Op, flag: RegisterFlag) {
    let marked = op.registers().filter(|(operand, _)| operand.is(flag)).flat_map(|(_, storage)| storage.places());
    for place in marked.filter(|place| !place.slot.is_zero()) {
        *dead.entry(place.slot).or_default() |= place.mask();
    }
}
