//! One visit to each node of the product, in reverse post-order, under the present guesses at the loop invariants.

use passproof_semantics::DecodeError;
use passproof_smt::scope_size;
use rustc_hash::FxHashMap;

use super::context::{Context, SsaValues};
use super::first_guess::{self, FirstGuess};
use super::gap::Gap;
use super::invariant::{Change, Invariant};
use super::pieces::Pieces;
use super::product::{NodeId, NodeKind};
use super::state::{Precision, State};
use super::transfer::transfer;
use crate::sides::Sides;

/// Keeps a job on a whole build under a gigabyte.
const MOST_TERMS_IF_THRIFTY: usize = 1_700_000;

pub(super) struct Invariants {
    first_guess: FirstGuess,
    by_header: FxHashMap<NodeId, Invariant>,
}

impl Invariants {
    pub fn new(first_guess: FirstGuess) -> Self {
        Self { first_guess, by_header: FxHashMap::default() }
    }
}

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
        if scope_size() > context.decider.thrift.limit(usize::MAX, MOST_TERMS_IF_THRIFTY) {
            context.result.fail(|| Gap::new("the proof has grown too large", "the size of the proof"));
            return Ok(Ending::GaveUp);
        }
        let result = &context.result;
        if let Some(failed) = result.failed_node() {
            let is_strong = invariants.first_guess == FirstGuess::Strongest;
            let may_be_from_guess = (is_strong && !assumed.is_empty()) || result.may_have_hoisted;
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
        if invariants.by_header.contains_key(&node) {
            assumed.insert(node, (state.clone(), Pieces::at(context, product[node].start)));
        }
        for (next, state) in transfer(context, &mut ssa_values, node, state)? {
            if !product.is_back_edge(node, next) {
                incoming[next.index()].push(state);
            } else if let (Some((at_header, pieces)), Some(invariant)) =
                (assumed.get(&next), invariants.by_header.get_mut(&next))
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
        invariants.by_header.values_mut().for_each(Invariant::start_over);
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
        let first_guess = || match invariants.first_guess {
            FirstGuess::ByName => first_guess::by_name(context, node, &state),
            FirstGuess::Strongest => first_guess::strongest(context, node, &pieces),
        };
        let invariant = invariants.by_header.entry(node).or_insert_with(first_guess);
        state = invariant.generalise(state, node, &pieces);
    }
    Some(state)
}
