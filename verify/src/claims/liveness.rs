//! Whether the liveness that *after* states is true where that of *before* was.

use passproof_mir::{Name, Register};
use passproof_semantics::{Claim, Lapse, Op, PlaceSet, Point, Program, Slot, Trait, lapses};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Review, tally};
use crate::relation::is_laid_out_by;

/// The slot, and the opcode of the call or of the instruction with the flag.
fn key(program: &Program, lapse: &Lapse) -> (Slot, Option<Name>) {
    let opcode = match lapse.claim {
        Claim::LiveIns(_) | Claim::Disowned(_) => None,
        Claim::Clobbered(site) | Claim::Killed(site) | Claim::Dead(site) => Some(program.ops[site].instruction.opcode),
    };
    (lapse.place.slot, opcode)
}

fn counts(program: &Program, lapses: &[Lapse]) -> FxHashMap<(Slot, Option<Name>), usize> {
    tally(lapses.iter().map(|lapse| key(program, lapse)))
}

/// Whether nothing has made the register live, as against a flag that has ended it.
fn is_omission(lapse: &Lapse) -> bool {
    matches!(lapse.claim, Claim::LiveIns(_) | Claim::Clobbered(_))
}

/// LLVM lists no reserved register as live, and which are reserved varies with the function: a frame pointer, say.
/// So a register counts as tracked if *before* lists it or either side writes it, unless *before* itself reads it
/// where nothing has made it live.
fn tracked(before: &Program, after: &Program, old: &[Lapse]) -> PlaceSet {
    let defs = before.ops.iter().chain(&after.ops).flat_map(Op::defs);
    let mut tracked: PlaceSet = defs.map(|(_, storage)| storage).collect();
    for &(name, _) in before.function.blocks.iter().flat_map(|block| &block.live_ins) {
        tracked.insert(&before.storage(Register::Physical(name)).unwrap_or_default());
    }
    for lapse in old.iter().filter(|lapse| is_omission(lapse)) {
        let is_alone = before.storage(lapse.register).is_some_and(|read| read.places().len() <= 2);
        if lapse.is_whole || (is_alone && before.ops[lapse.site].is(Trait::Call)) {
            tracked.remove(&lapse.place.slot.whole().into());
        }
    }
    tracked
}

/// The frame and base pointers that frame layout may have reserved, as *before* leaves them alone.
fn reserved_by_layout(before: &Program) -> PlaceSet {
    let Some(ideal) = before.frame.placement.stack.as_ref().and_then(|stack| stack.ideal.as_ref()) else {
        return PlaceSet::default();
    };
    let pointers = ideal.convention.base_pointer.iter().chain([&ideal.convention.frame_pointer]);
    pointers
        .filter(|pointer| !before.ops.iter().flat_map(Op::defs).any(|(_, written)| written.overlaps(pointer)))
        .collect()
}

pub(super) fn review(before: &Program, after: &Program, review: &mut Review) {
    let mut new = lapses(after);
    if new.is_empty() {
        return;
    }
    if !before.has_ideal_frame() && is_laid_out_by(before.function, after.function) {
        // It is not known which registers have been reserved.
        let convention = after.target.architecture.frame_convention(after.target, after.function);
        let is_frame_pointer =
            |lapse: &Lapse| convention.as_ref().is_some_and(|it| it.frame_pointer.overlaps(&lapse.place.into()));
        new.retain(|lapse| !is_omission(lapse) && !is_frame_pointer(lapse));
    }
    let reserved = reserved_by_layout(before);
    new.retain(|lapse| !reserved.overlaps(&lapse.place.into()));
    let old = lapses(before);
    let tracked = tracked(before, after, &old);
    new.retain(|lapse| !is_omission(lapse) || tracked.overlaps(&lapse.place.into()));
    let (old_counts, new_counts) = (counts(before, &old), counts(after, &new));
    let sloppy: FxHashSet<Slot> = old.iter().map(|lapse| lapse.place.slot).collect();
    let stale_flags = |all: &[Lapse]| all.iter().filter(|lapse| lapse.is_whole && !is_omission(lapse)).count();
    // A pass that renames a register takes its stale flags along.
    let has_more_stale_flags = stale_flags(&new) > stale_flags(&old);
    let mut has_excuse = false;
    let mut reported = FxHashSet::default();
    for lapse in &new {
        let key = key(after, lapse);
        if new_counts[&key] <= old_counts.get(&key).copied().unwrap_or(0) {
            continue;
        }
        let is_inherited = sloppy.contains(&key.0) || (lapse.is_whole && !is_omission(lapse) && !has_more_stale_flags);
        if lapse.is_whole && !is_inherited {
            if reported.insert((lapse.site, lapse.register)) {
                review.broken.push(lapse.violation());
            }
        } else if lapse.place.slot.is_physical() {
            let point = match lapse.claim {
                Claim::LiveIns(block) => Point::Entry(block),
                Claim::Disowned(site) => Point::Before(after.bundle_start(site)),
                Claim::Killed(site) => Point::Within(after.bundle_start(site)),
                Claim::Clobbered(site) | Claim::Dead(site) => Point::After(after.bundle_start(site)),
            };
            review.distrust.forgotten.entry(point).or_default().push(lapse.place);
            review.suspect.get_or_insert_with(|| lapse.violation());
            has_excuse |= is_inherited;
        } else {
            review.doubt.get_or_insert_with(|| "a stale kill flag that the pass may not have made".into());
        }
    }
    if has_excuse {
        review.suspect = None;
    }
}
