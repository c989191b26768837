//! One visit to each node of the product, in reverse post-order, under the present guesses at the loop invariants.

use passproof_semantics::{DecodeError, Op, Place, Program, Slot};
use rustc_hash::{FxHashMap, FxHashSet};

use super::context::{Context, SsaValues};
use super::gap::Gap;
use super::invariant::{Change, Invariant};
use super::pieces::Pieces;
use super::product::{NodeId, NodeKind, Product};
use super::state::{Precision, State};
use super::transfer::transfer;
use crate::blocks::FlowGraph;
use crate::sides::{Programs, SideId, Sides};

/// By the header of the loop.
pub(super) type Invariants = FxHashMap<NodeId, Invariant>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    /// Every back edge kept its invariant, so the round's result stands.
    Inductive,
    /// The round stopped at a gap that weaker invariants are not expected to close.
    GaveUp,
    /// An invariant was wrong, so the round's result means nothing.
    Weakened,
}

/// `previous_failure` is the node in which the previous round had its gap.
pub(super) fn run(
    context: &mut Context,
    invariants: &mut Invariants,
    previous_failure: Option<NodeId>,
) -> Result<Ending, DecodeError> {
    let product = context.product;
    let mut ssa_values = SsaValues::default();
    // The states on the forward edges into each node.
    let mut incoming = vec![Vec::new(); product.node_count()];
    incoming[NodeId::ENTRY.index()].push(State::at_entry(Sides::programs(context.pair)));
    // The state that this round has assumed at each loop header so far.
    let mut assumed = FxHashMap::default();
    let mut change = Change::None;

    for node in product.reverse_post_order() {
        let result = &context.result;
        if let Some(failed) = result.failed_node() {
            let may_be_from_guess = !assumed.is_empty() || result.may_have_hoisted;
            if !may_be_from_guess || (previous_failure == Some(failed) && change != Change::Instantiated) {
                return Ok(Ending::GaveUp);
            }
        }
        // After a gap the round goes on only to prepare the next one.
        context.decider.skips_solver = result.has_failed() && !result.may_have_hoisted;

        let states = std::mem::take(&mut incoming[node.index()]);
        let Some(state) = state_at(context, invariants, node, states) else {
            context.result.misses_cut_point |= product[node].kind != NodeKind::PathPair;
            continue;
        };
        if invariants.contains_key(&node) {
            assumed.insert(node, (state.clone(), Pieces::at(context, product[node].start)));
        }
        for (next, state) in transfer(context, &mut ssa_values, node, state)? {
            if !product.is_back_edge(node, next) {
                incoming[next.index()].push(state);
            } else if let (Some((at_header, pieces)), Some(invariant)) = (assumed.get(&next), invariants.get_mut(&next))
            {
                change = change.max(invariant.weaken(at_header, &state, pieces));
                // After a gap the solver is not asked, and the round will not count.
                if let Some(trips) = invariant.trips.as_mut().filter(|_| !context.result.has_failed()) {
                    (context.decider.path, context.decider.routes) = (state.path.clone(), None);
                    if !context.decider.holds(trips.bound(1)) {
                        trips.drop_bound();
                        change = change.max(Change::Weakened);
                    }
                }
            } else {
                context.result.fail(|| Gap::new("a loop is entered in the middle", "irreducible control flow"));
            }
        }
    }
    if change == Change::Instantiated {
        invariants.values_mut().for_each(Invariant::start_over);
    }
    Ok(if change == Change::None { Ending::Inductive } else { Ending::Weakened })
}

/// The meet of the `incoming` states, generalised by the invariant if `node` heads a loop. `None` if no run gets here.
fn state_at(context: &Context, invariants: &mut Invariants, node: NodeId, mut incoming: Vec<State>) -> Option<State> {
    let product = context.product;
    let mut state = incoming.pop()?;
    let is_header = product.is_loop_header(node);
    if incoming.is_empty() && !is_header {
        return Some(state);
    }
    let programs = Sides::programs(context.pair);
    let pieces = Pieces::at(context, product[node].start);
    let tracks_bits = context.decider.uses_solver;
    if !incoming.is_empty() {
        let precision = match (context.decider.counts_trips, tracks_bits) {
            (true, _) => Precision::Conditions,
            (_, true) => Precision::KnownBits,
            _ => Precision::Equalities,
        };
        state = state.meet(&incoming, node, &pieces, precision);
    }
    if is_header {
        // A register that the loop writes may be reloaded with a value that the other side never touches.
        let written = || if pieces.are_words { FxHashSet::default() } else { written_in_loop(programs, product, node) };
        let first_guess = || {
            let mut invariant = Invariant::new(written(), tracks_bits);
            invariant.trips = context.decider.counts_trips.then(Default::default);
            invariant
        };
        state = invariants.entry(node).or_insert_with(first_guess).generalise(state, node, &pieces);
    }
    Some(state)
}

/// A first guess at what varies, which spares a round for each loop whose first trip is decided by constants.
fn written_in_loop(programs: Programs, product: &Product, header: NodeId) -> FxHashSet<Slot> {
    let body = product.loop_body(header);
    let mut slots = FxHashSet::default();
    for side in SideId::BOTH {
        let program = programs[side];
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
    }
    slots
}

fn written_by<'p>(program: &'p Program, op: &'p Op<'p>) -> impl Iterator<Item = Slot> {
    let tracked = op.defs().filter(|(_, storage)| !program.abi.is_untracked(storage));
    tracked.flat_map(|(_, storage)| storage.places()).map(|place: &Place| place.slot)
}
