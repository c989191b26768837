//! Where the search for a loop's invariant starts. A bad guess costs a round or a proof, and never wins one.

use passproof_mir::Register;
use passproof_semantics::{Op, Place, PlaceSet, Program, Slot, Storage, Trait};
use rustc_hash::FxHashSet;

use super::context::Context;
use super::invariant::{Invariant, Varying};
use super::live::LARGEST_SPILL_SLOT;
use super::pieces::Pieces;
use super::product::{NodeId, Product};
use super::state::State;
use crate::blocks::FlowGraph;
use crate::pair::Pair;
use crate::relation::{is_spill_slot, objects_named_by};
use crate::sides::{Programs, Sides};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FirstGuess {
    /// All that the loop may write varies, and is equal only to its namesake on the other side. It mostly holds at once.
    ByName,
    /// Whatever enters equal stays equal. It takes several rounds to find what is left of that.
    Strongest,
}

/// Whether the values that cross a back edge are likely to be in the same registers on both sides.
pub(super) fn keeps_names(pair: &Pair) -> bool {
    if pair.before.view().is_some() {
        return false;
    }
    let written = |program: &Program| -> FxHashSet<Register> {
        let registers = program.ops.iter().flat_map(Op::defs).map(|(def, _)| def.register);
        registers.filter(|register| register.as_virtual().is_some()).collect()
    };
    let has_phi = pair.before.blocks.iter().any(|block| !block.phis.is_empty());
    !pair.relation.registers.is_reassigned || (!has_phi && written(&pair.before).is_subset(&written(&pair.after)))
}

pub(super) fn strongest(context: &Context, header: NodeId, pieces: &Pieces) -> Invariant {
    // A register that the loop writes may be reloaded with a value that the other side never touches.
    let written = match pieces.are_words {
        true => FxHashSet::default(),
        false => {
            let Sides { before, after } = written_in_loop(Sides::programs(context.pair), context.product, header);
            let is_written_alike =
                |slot: &&Slot| !slot.is_physical() || (before.contains(slot) && after.contains(slot));
            before.union(&after).filter(is_written_alike).copied().collect()
        }
    };
    let mut invariant = Invariant::new(written, context.decider.uses_solver);
    invariant.trips = context.decider.counts_trips.then(Default::default);
    invariant
}

pub(super) fn by_name(context: &Context, header: NodeId, on_entry: &State) -> Invariant {
    let (pair, product) = (context.pair, context.product);
    let (before, relation) = (&pair.before, pair.relation);
    let moves_spills = relation.registers.is_reassigned && !relation.frame.is_layout();
    let written = written_in_loop(Sides::programs(pair), product, header);
    let mut varying = Varying { slots: &written.before | &written.after, ..Varying::default() };
    let body = product.loop_body(header);
    for op in body.iter().flat_map(|&node| &product[node].routes.before.blocks).flat_map(|&it| before.ops_in(it)) {
        if op.is(Trait::Call) {
            (varying.memory, varying.generation) = (true, true);
            varying.slots.extend(clobbered_by(before, op, on_entry));
        } else if op.is(Trait::Stores) {
            let spilled = words_spilled_by(before, op);
            varying.memory |= spilled.is_empty();
            varying.slots.extend(spilled.into_iter().filter(|_| !moves_spills));
        }
    }
    Invariant::by_name(varying, context.decider.uses_solver, moves_spills)
}

/// Of the registers that have a term of their own, those that a call does not keep whole.
fn clobbered_by(program: &Program, call: &Op, state: &State) -> Vec<Slot> {
    let Some(preserved) = program.preserved_by(call) else { return Vec::new() };
    let kept: PlaceSet = preserved.iter().chain(program.abi.fixed()).collect();
    let slots = state.slots().chain(preserved.iter().flat_map(Storage::places).map(|place| place.slot));
    slots.filter(|slot| slot.is_physical() && !kept.covers(&slot.whole().into())).collect()
}

fn words_spilled_by(program: &Program, store: &Op) -> Vec<Slot> {
    let mut words = Vec::new();
    for id in objects_named_by(store.instruction) {
        let size = program.frame.object(id.fixed, id.id).filter(|it| is_spill_slot(it)).and_then(|it| it.size);
        if let (Some(size @ ..=LARGEST_SPILL_SLOT), Some(start)) = (size, program.frame.placement.addresses.get(&id)) {
            let offsets = (0..size as i64).step_by(Slot::WORD_BYTES as usize);
            words.extend(offsets.map(|offset| Slot::in_frame(start.plus(offset))));
        }
    }
    words
}

/// A first guess at what varies, which spares a round for each loop whose first trip is decided by constants.
fn written_in_loop(programs: Programs, product: &Product, header: NodeId) -> Sides<FxHashSet<Slot>> {
    let body = product.loop_body(header);
    Sides::from_fn(|side| {
        let (program, mut slots) = (programs[side], FxHashSet::default());
        // Of the SSA registers, only the header's PHIs carry a value from one trip to the next.
        let is_carried = |slot: &Slot| match slot.virtual_register() {
            Some(register) => !program.is_single_assignment(register),
            None => slot.is_physical(),
        };
        for &block in body.iter().flat_map(|&node| &product[node].routes[side].blocks) {
            for op in program.ops_in(block) {
                slots.extend(written_by(program, op).filter(is_carried));
            }
        }
        for &phi in &program[product[header].start[side]].phis {
            slots.extend(written_by(program, &program.ops[phi]));
        }
        slots
    })
}

fn written_by<'p>(program: &'p Program, op: &'p Op<'p>) -> impl Iterator<Item = Slot> {
    let tracked = op.defs().filter(|(_, storage)| !program.abi.is_untracked(storage));
    tracked.flat_map(|(_, storage)| storage.places()).map(|place: &Place| place.slot)
}
