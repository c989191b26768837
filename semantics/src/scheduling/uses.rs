//! Which instructions read each result.

use rustc_hash::FxHashMap;

use crate::{Op, Program, Site, Slot, Storage, Trait};

/// An instruction's site, and the position of one of its operands.
type Position = (Site, usize);

/// An operand that reads what another wrote.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Dependence {
    pub writer: Position,
    pub reader: Position,
}

/// For each slot, the operands whose bits it still holds, with a mask of those bits.
#[derive(Default)]
struct Writers(FxHashMap<Slot, Vec<(u128, Position)>>);

impl Writers {
    fn record(&mut self, site: Site, op: &Op, concerns: impl Fn(Slot) -> bool) {
        // In reverse, so that a result wins over the `implicit-def` of a register that contains it.
        for (position, storage) in op.written().collect::<Vec<_>>().into_iter().rev() {
            for place in storage.places().iter().filter(|place| !place.slot.is_zero() && concerns(place.slot)) {
                let writers = self.0.entry(place.slot).or_default();
                writers.retain_mut(|(mask, _)| {
                    *mask &= !place.mask();
                    *mask != 0
                });
                writers.push((place.mask(), (site, position)));
            }
        }
    }

    fn of(&self, storage: &Storage) -> impl Iterator<Item = (Site, usize)> {
        storage.places().iter().flat_map(|place| {
            let writers = self.0.get(&place.slot).into_iter().flatten();
            writers.filter(|(mask, _)| mask & place.mask() != 0).map(|&(_, writer)| writer)
        })
    }
}

/// Every use of a single-assignment register, and the uses of any other in the block that wrote it. Sorted.
pub fn dependences(program: &Program) -> Vec<Dependence> {
    let is_single = |slot: Slot| slot.virtual_register().is_some_and(|id| program.is_single_assignment(id));
    let mut everywhere = Writers::default();
    program.ops.iter().enumerate().for_each(|(site, op)| everywhere.record(site, op, is_single));
    let mut found = Vec::new();
    for block in &program.blocks {
        let mut local = Writers::default();
        for (site, op) in block.sites.clone().map(|site| (site, &program.ops[site])) {
            for (position, storage) in op.read() {
                let writers = everywhere.of(storage).chain(local.of(storage));
                found.extend(writers.map(|writer| Dependence { writer, reader: (site, position) }));
            }
            if op.is(Trait::Call) {
                let kept = program.preserved_by(op).unwrap_or_default();
                local
                    .0
                    .retain(|slot, _| !slot.is_physical() || kept.iter().any(|it| it.overlaps(&slot.whole().into())));
            }
            local.record(site, op, |slot| !is_single(slot));
        }
    }
    found.sort_unstable();
    found.dedup();
    found
}
