//! The transfer function: from the state at the start of a node to the states on its outgoing edges.

use passproof_semantics::{
    DecodeError, Definitions, Destination, Exit, Machine, Place, PlaceSet, Registers, Slot, Storage,
};
use passproof_smt::Term;
use rustc_hash::FxHashMap;

use super::context::{Context, SsaValues};
use super::cut_points::may_leave;
use super::exits::{match_exits, require_same_effects_and_memory};
use super::gap::Gap;
use super::live::live_physicals;
use super::matcher::Matcher;
use super::node_check::NodeCheck;
use super::path_condition::PathCondition;
use super::pieces::live_and_dead;
use super::product::{NodeId, NodeKind};
use super::recorder::Recorder;
use super::state::{State, sorted};
use super::{phis, waiting};
use crate::pair::{Pair, block_name};
use crate::sides::{SideId, Sides};

/// An obligation that fails is noted in the context's result.
pub(super) fn transfer(
    context: &mut Context,
    ssa_values: &mut SsaValues,
    id: NodeId,
    state: State,
) -> Result<Vec<(NodeId, State)>, DecodeError> {
    let (pair, product) = (context.pair, context.product);
    let node = &product[id];
    if node.kind == NodeKind::Fork {
        return Ok(node.successors().map(|next| (next, state.clone())).collect());
    }
    let is_path_pair = node.kind == NodeKind::PathPair;
    let State { registers, memories, path: path_at_start, .. } = state;
    context.result.current_node = id;
    if let Some(sweep) = &mut context.sweep {
        sweep.begin_node();
    }
    let gap_at_start = if is_path_pair { context.result.gap.clone() } else { None };
    context.decider.path = path_at_start.clone();
    context.decider.routes = None;

    let mut check = NodeCheck::new(context, id, memories, registers.before.epoch);
    check.note_stack_pointers(registers.as_ref());
    let mut exits = Sides::<Vec<Exit>>::default();
    for (side, registers) in [(SideId::Before, registers.before), (SideId::After, registers.after)] {
        exits[side] = run_blocks(&mut check, side, &path_at_start, registers, &mut ssa_values[side])?;
        if is_path_pair {
            // The other runs belong to other nodes.
            exits[side].retain(|exit| node.routes[side].takes(Sides::programs(pair)[side], &exit.destination));
            check.context.decider.assume(Term::any(exits[side].iter().map(|exit| exit.condition)));
            if let (SideId::Before, [only]) = (side, &exits.before[..]) {
                check.poison_branches.before = check.poison_branches.before | only.condition.poison();
            }
            // A branch on poison has no defined outcome, so only the other states count.
            let taken = check.context.decider.path.since(&path_at_start) & !check.poison_branches.before;
            check.after.taken = Some(taken);
            check.context.decider.routes = check.after.taken;
        }
    }
    if is_path_pair {
        if check.after.taken.is_some_and(Term::is_false) || check.context.decider.is_unreachable() {
            // No run takes both paths, so it does not matter how they differ.
            check.context.result.gap = gap_at_start;
            return Ok(Vec::new());
        }
        let taken = check.context.decider.path.since(&path_at_start);
        for exit in exits.before.iter_mut().chain(&mut exits.after) {
            assume_in_reserved_registers(pair, &mut exit.registers, taken);
        }
    }

    let had_failed = check.context.result.has_failed();
    require_same_effects_and_memory(&mut check, &exits.before);
    require_unused_values(&mut check, ssa_values, &exits);
    let mut outgoing = match_exits(&mut check, &exits);
    if !had_failed && context.result.has_failed() {
        let names = Sides::from_fn(|side| {
            let blocks = node.routes[side].blocks.iter().map(|&block| block_name(Sides::programs(pair)[side], block));
            blocks.collect::<Vec<_>>().join(" ")
        });
        log::trace!("that was in {} of before, with {} of after", names.before, names.after);
    }
    for (next, state) in &mut outgoing {
        drop_dead_values(context, *next, state);
        waiting::note_idle_registers(Sides::programs(pair), node, product.is_join(*next), state);
        unify_equal_registers(context, *next, state);
        phis::unify(context, *next, state);
        unify_poison(context, *next, state);
    }
    Ok(outgoing)
}

fn drop_dead_values(context: &Context, next: NodeId, state: &mut State) {
    let programs = Sides::programs(context.pair);
    let start = context.product[next].start;
    // A write under a mask leaves the old value in the other lanes.
    if programs.before.target.architecture.gpu().is_some() {
        for side in SideId::BOTH {
            if let Some(view) = programs[side].view() {
                let live = context.live(side);
                state.registers[side].retain(|slot| !view.follows_liveness(slot) || live.has(start[side], slot));
            }
        }
        return;
    }
    for side in SideId::BOTH {
        let (own, owner) = (context.live(side), context.owner_of_spill_slots(side));
        let is_live = |slot: Slot| match slot.frame_address() {
            Some(_) => context.live(owner).has(start[owner], slot),
            None => own.has(start[side], slot),
        };
        state.registers[side].retain(is_live);
    }
}

/// Runs one side's blocks of the node in turn, assuming the branches between them. Returns the exits of the last.
fn run_blocks(
    check: &mut NodeCheck,
    side: SideId,
    path_at_start: &PathCondition,
    mut registers: Registers,
    ssa_values: &mut Definitions,
) -> Result<Vec<Exit>, DecodeError> {
    let (pair, node) = (check.context.pair, check.node());
    let program = Sides::programs(pair)[side];
    let blocks = &node.routes[side].blocks;
    for (position, &block) in blocks.iter().enumerate() {
        if side == SideId::Before {
            check.before.visit = position;
        }
        let mut exits = match side {
            SideId::Before => Machine::run_block(program, block.index(), registers, ssa_values, &mut Recorder(check))?,
            SideId::After => Machine::run_block(program, block.index(), registers, ssa_values, &mut Matcher(check))?,
        };
        let Some(&next) = blocks.get(position + 1) else { return Ok(exits) };

        let leaves_function = exits.iter().any(|exit| !matches!(exit.destination, Destination::Block(_)));
        exits.retain(|exit| matches!(exit.destination, Destination::Block(to) if to == next.index()));
        let condition = Term::any(exits.iter().map(|exit| exit.condition));
        let differs_from_first =
            |exit: &Exit| exit.registers.slots().any(|slot| !exit.registers.agrees_with(&exits[0].registers, slot));
        if (leaves_function && !may_leave(program, block)) || exits.iter().skip(1).any(differs_from_first) {
            return Err(DecodeError::Unsupported("a block whose branches do not agree with its successors".into()));
        }
        let Some(exit) = exits.pop() else { return Ok(Vec::new()) };
        check.context.decider.assume(condition);
        check.poison_branches[side] = check.poison_branches[side] | condition.poison();
        registers = exit.registers;
        if node.kind == NodeKind::PathPair {
            assume_in_reserved_registers(pair, &mut registers, check.context.decider.path.since(path_at_start));
        }
    }
    // This side has no blocks here, and waits for the other.
    Ok(vec![Exit { condition: Term::bit(true), destination: Destination::Block(node.start[side].index()), registers }])
}

/// Simplifies the reserved registers, given `condition`. If one side skips a block when no lane is active, the other
/// side's mask then becomes a constant, and its block plainly does nothing.
fn assume_in_reserved_registers(pair: &Pair, registers: &mut Registers, condition: Term) {
    let mut assumed = registers.clone();
    assumed.assume(condition);
    for place in pair.before.abi.reserved.iter().flat_map(Storage::places) {
        if !registers.agrees_with(&assumed, place.slot) {
            registers.copy_from(&assumed, place.slot);
        }
    }
}

/// Compares the virtual registers that count although nothing reads them.
fn require_unused_values(check: &mut NodeCheck, ssa_values: &mut SsaValues, exits: &Sides<Vec<Exit>>) {
    let (Some(before), Some(after)) = (exits.before.first(), exits.after.first()) else { return };
    let pair = check.context.pair;
    for &block in &check.node().routes.before.blocks {
        for &place in &pair.observer.unused[block] {
            let old = ssa_values.before.get(place, &before.registers);
            let new = ssa_values.after.get(place, &after.registers);
            check.require_refinement(Term::bit(true), old, new, || Gap::in_register(place));
        }
    }
}

/// Gives *after* the term of *before* in each live register where its own is shown to refine that. A meet and an
/// invariant compare terms only by identity, and would lose the equality otherwise.
fn unify_equal_registers(context: &mut Context, next: NodeId, state: &mut State) {
    if !context.product.is_join(next) && context.sweep.is_none() {
        return;
    }
    let pair = context.pair;
    let programs = Sides::programs(pair);
    let start = context.product[next].start;
    let differing = sorted(state.registers.before.differences_from(&state.registers.after));
    let live = if differing.is_empty() { PlaceSet::default() } else { live_physicals(programs, start) };
    let may_be_read = |place: &Place| {
        if let Some(register) = place.slot.virtual_register() {
            return (pair.relation.selection.is_none() || !pair.before.function.has_types())
                && SideId::BOTH.into_iter().all(|side| context.live(side).has_virtual(start[side], register));
        }
        // Those of the two sides have nothing in common but their names.
        if place.slot.is_ghost() {
            return false;
        }
        let storage = Storage::from(*place);
        let is_tracked =
            place.slot.is_physical() && pair.before.function.tracks_liveness && !pair.before.abi.is_untracked(&storage);
        !is_tracked || live.overlaps(&storage)
    };
    let places: Vec<Place> =
        differing.into_iter().flat_map(|slot| live_and_dead(slot, &live)).filter(may_be_read).collect();
    context.decider.path = state.path.clone();
    for place in places {
        let before = state.registers.before.get(place);
        let after = state.registers.after.get(place);
        // Where values move, *after* may be using for one of them what *before* leaves undefined.
        let may_hold_another = pair.relation.registers.is_reassigned || place.slot.frame_address().is_some();
        if before == after || (may_hold_another && before.without_poison().contains_undefined()) {
            continue;
        }
        if context.decider.refines(Term::bit(true), before, after) {
            // A slot is poison as a whole, and that of *after* has just been shown to be so no more often.
            let whole = state.registers.after.get(place.slot.whole()).without_poison();
            state.registers.after.set(place.slot.whole(), whole.insert(place.offset(), before));
        } else if log::log_enabled!(log::Level::Trace) {
            let (before, after) = before.first_difference(after);
            log::trace!(
                "{place} differs at {}:\n  before {before}\n  after  {after}",
                block_name(&pair.before, start.before)
            );
        }
    }
}

/// Where *after* has a value of *before* in another register, and is poison less often, takes it to be poison just as
/// often. A meet would otherwise give the two conditions unrelated variables.
fn unify_poison(context: &mut Context, next: NodeId, state: &mut State) {
    if !context.product.is_join(next) || !context.decider.uses_solver || !context.pair.relation.registers.is_reassigned
    {
        return;
    }
    let low_word =
        |registers: &Registers, slot: Slot| registers.get(slot.place(0, slot.bits().min(32))).without_poison();
    // `None` where the copies of a value differ in that.
    let mut poison_of: FxHashMap<Term, Option<Term>> = FxHashMap::default();
    let Sides { before, after } = &mut state.registers;
    for slot in before.slots().filter(|slot| !slot.is_physical() || context.pair.before.function.classes.is_empty()) {
        let poison = before.get(slot.whole()).poison();
        poison_of.entry(low_word(before, slot)).or_insert(Some(poison)).take_if(|other| *other != poison);
    }
    context.decider.path = state.path.clone();
    for slot in sorted(after.slots()) {
        let (value, bits) = (after.get(slot.whole()), low_word(after, slot));
        if let Some(&Some(poison)) = poison_of.get(&bits)
            && poison != value.poison()
            && !poison.is_false()
            && bits.as_constant().is_none()
            && context.decider.holds(value.poison().implies(poison))
        {
            after.set(slot.whole(), value.without_poison().poisoned_if(poison));
        }
    }
}
