//! Proves that *after* refines *before*, for all start states and any number of trips round each loop.
//! `docs/prover.md` follows one loop through these steps.
//!
//! # The algorithm
//!
//! The proof is a simulation relation, found by abstract interpretation of both functions at once.
//!
//! 1. Guess [`cut_points`]: pairs of blocks, one of each side, at whose starts the sides are compared. Where
//!    the flow graphs differ, the [`guide`] finds them.
//! 2. Build the [`product`] of the two flow graphs. Each node runs a few blocks of each side and holds no loop.
//! 3. Give each node a [`state`]: a term for every register of each side, one memory for both, and a path condition.
//!    The variables stand for any value, so two registers that hold one term are equal in every run. These states are
//!    the simulation relation.
//! 4. Visit the nodes in reverse post-order, which is one [`round`]. The [`transfer`] function runs the blocks of
//!    *before* on terms, under the [`recorder`], and then those of *after*, under the [`matcher`]. It requires the same
//!    effects, the same memory, accesses that are safe ([`safety`]), the same branch and, at a return, the same results
//!    ([`exits`]). The [`decider`] proves each obligation. One that it cannot prove is a [`Gap`].
//! 5. Where edges join, take the meet of their states. At a loop's header, assume an [`invariant`], and weaken it if
//!    the state on a back edge breaks it.
//! 6. Repeat until a round weakens no invariant ([`fixpoint`]). If that round has no gap, it is the proof.
//!
//! # Why it is sound
//!
//! Take any start state in which *before* keeps its promises. The claim is that whenever the two runs reach a node,
//! some values of the variables make the node's state describe them. It follows by induction on the nodes passed:
//!
//! - The entry's state gives both sides the same arbitrary registers and memory.
//! - The transfer function runs each instruction's one definition. It replaces a term of *after* by one of *before*
//!   only once the first is shown to refine the second. Each pair of exits leads along an edge of the product, ends
//!   both runs alike, or is shown to be impossible.
//! - A meet only forgets, so it covers each state that goes into it.
//! - An invariant is made from the state that enters the loop by forgetting, so it covers the first arrival. In the
//!   last round every back edge was checked against it, so it covers each later arrival.
//!
//! So an invariant is never believed. One that says too much is broken by a back edge, and all that its round showed
//! is thrown away. One that says too little leaves a gap. The sides pass through the product in step, and every cycle
//! in it runs blocks of both, so one terminates only if the other does.
//!
//! Cut points and live-in lists only guide the search: a bad one loses a proof and never wins one. The same goes for
//! every limit. Sample states also guard against an undefined value that cancels out in the solver, and can miss one.
//! The proof trusts the semantics, the simplifier, the solver and the promises of *before*.
//!
//! # Where it is incomplete
//!
//! - An invariant holds only equalities, known bits, and the path condition of the loop's entry. A new hardware loop
//!   also gets constant steps ([`trips`]). Strength reduction needs more.
//! - The loops of the two sides must make the same trips, which rules out unrolling, peeling and pipelining. Those
//!   are only checked for a few trips ([`bounded`]).
//! - A store or an effect may move to another block only as far as removing a few cut points allows.
//! - A loop's header must be reached by a forward edge.
//! - The solver has a budget for each function.

mod bounded;
mod context;
mod cut_points;
mod decider;
mod exits;
mod first_guess;
mod fixpoint;
mod frame;
mod gap;
mod guide;
mod history;
mod invariant;
mod known_bits;
mod live;
mod matcher;
mod names;
mod node_check;
mod path_condition;
mod phis;
mod pieces;
mod product;
mod recorder;
mod round;
mod route;
mod safety;
mod state;
mod sweep;
mod transfer;
mod trips;
mod twins;
mod waiting;

use std::collections::BTreeSet;

use passproof_semantics::{DecodeError, Program};
use passproof_smt::Valuation;

use crate::blocks::BlockIndex;
use crate::pair::{Pair, block_name};
use crate::sides::{SideId, Sides};
use crate::states;
use crate::thrift::Thrift;
pub(crate) use bounded::proved_trips;
use cut_points::CutPoints;
use decider::{Decider, SAMPLES};
pub(crate) use gap::{Gap, Separated};
use guide::{Guide, Likeness};
use product::{MOST_PATHS, NodeId, Product};

/// How often cut points are removed, so that the sides are compared in later blocks.
const MOST_RETRIES: usize = 3;
/// The most instructions for which guessed cut points are tried once a guided product has failed.
const MOST_TRIED_TWICE: usize = 600;
/// The solver's allowance for one function is this, and more for each instruction.
const LEAST_ALLOWANCE: u64 = 4_000;
const ALLOWANCE_AN_INSTRUCTION: u64 = 60;

/// What the proof assumes, or the obligation at which it fails.
pub(crate) type Proof = Result<BTreeSet<Separated>, Gap>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effort {
    NormalForms,
    Solver,
}

/// The attempts to prove one pair.
pub(crate) struct Prover<'a> {
    thrift: Thrift,
    /// Where the flow graphs differ: a copy of the pair, and the product that a guide has found for it.
    guided: Option<(Pair<'a>, Product)>,
}

impl<'a> Prover<'a> {
    pub fn new(thrift: Thrift) -> Self {
        Self { thrift, guided: None }
    }

    /// Call it with [`Effort::NormalForms`] first.
    pub fn prove(&mut self, pair: &mut Pair<'a>, effort: Effort) -> Result<Proof, DecodeError> {
        let samples = samples_for(pair);
        let allowance = match effort {
            Effort::NormalForms => 0,
            Effort::Solver => allowance_for(pair),
        };
        let cut_points = CutPoints::guess(Sides::programs(pair));
        let product = Product::new(Sides::programs(pair), &cut_points);
        let gained_loops = if pair.after.blocks.len() > 1 && pair.relation.selection.is_none() {
            trips::gained_loops(pair)
        } else {
            0
        };
        let (is_viewed, thrift) = (pair.before.view().is_some(), self.thrift);
        let decider = || {
            let mut decider = Decider::new(&samples, allowance, thrift);
            decider.asks_by_cases = is_viewed;
            if effort == Effort::Solver && gained_loops > 0 {
                decider.count_trips_of(gained_loops);
            }
            decider
        };
        if product.as_ref().is_ok_and(|product| !product.has_forks() || gained_loops > 0) {
            let proof = prove_at_cut_points(pair, cut_points, product, &mut decider(), None)?;
            if proof.is_ok() || !may_have_merged_tails(pair) {
                return Ok(proof);
            }
            return Ok(self.prove_with_guide(pair, effort, &mut decider())?.filter(Result::is_ok).unwrap_or(proof));
        }
        let is_gpu = pair.before.target.architecture.gpu().is_some();
        match self.prove_with_guide(pair, effort, &mut decider())? {
            // All pairs of paths are dear to go through, and rarely do better. On a GPU they do, where a skipped block
            // may still be run with no lane active.
            Some(proof) if proof.is_ok() || (pair.before.ops.len() > MOST_TRIED_TWICE && !is_gpu) => Ok(proof),
            failed => prove_at_cut_points(pair, cut_points, product, &mut decider(), failed.and_then(Result::err)),
        }
    }

    fn prove_with_guide(
        &mut self,
        pair: &Pair<'a>,
        effort: Effort,
        decider: &mut Decider,
    ) -> Result<Option<Proof>, DecodeError> {
        if effort == Effort::NormalForms {
            self.guided = self.thrift.searching(|| guided_product(pair))?;
        }
        let Some((pair, product)) = &self.guided else { return Ok(None) };
        Ok(Some(attempt(pair, product, decider)?.map_err(|(gap, _)| gap)))
    }
}

fn samples_for(pair: &Pair) -> [Valuation; SAMPLES] {
    std::array::from_fn(|index| states::sample(pair.before.target, index as u64))
}

fn allowance_for(pair: &Pair) -> u64 {
    LEAST_ALLOWANCE + ALLOWANCE_AN_INSTRUCTION * pair.after.ops.len() as u64
}

/// Whether code may have moved from one block to another, though the flow graphs have one shape.
fn may_have_merged_tails(pair: &Pair) -> bool {
    pair.before.blocks.len() > 2
        && pair.before.function.classes.is_empty()
        && !pair.relation.registers.is_reassigned
        && pair.relation.registers.keeps_values != Some(true)
}

/// A proof, or its gap with the node that it arose in.
type Attempt = Result<BTreeSet<Separated>, (Gap, NodeId)>;

fn attempt(pair: &Pair, product: &Product, decider: &mut Decider) -> Result<Attempt, DecodeError> {
    let result = fixpoint::last_round(pair, product, decider)?;
    let Some((gap, node)) = result.gap else { return Ok(Ok(result.assumptions)) };
    Ok(Err((Gap { crossed: result.crossed, block: Some(product[node].start.before), ..gap }, node)))
}

fn allow_copies(pair: &mut Pair, product: &Product) {
    for block in product.copied_blocks(SideId::Before) {
        pair.before.allow_copies_of(block.index());
    }
    for block in product.copied_blocks(SideId::After) {
        pair.after.allow_copies_of(block.index());
    }
}

/// `None` if the guide loses its way. On a GPU it is only for allocated code, which has no pseudos of control flow.
fn guided_product<'a>(pair: &Pair<'a>) -> Result<Option<(Pair<'a>, Product)>, DecodeError> {
    // Its sides have no instruction in common to go by.
    if pair.relation.selection.is_some() {
        return Ok(None);
    }
    let target = pair.before.target;
    let is_early = |program: &Program| {
        program.view().is_some()
            || !program.function.classes.is_empty()
            || program.ops.iter().any(|op| matches!(op.opcode(), "SI_ELSE" | "SI_END_CF"))
    };
    if target.architecture.gpu().is_some() && (is_early(&pair.before) || is_early(&pair.after)) {
        return Ok(None);
    }
    let mut copy = Pair::decode(pair.relation, target)?;
    (copy.before.distrust, copy.after.distrust) = (pair.before.distrust.clone(), pair.after.distrust.clone());
    let likeness = Likeness::of(Sides::programs(&copy));
    let cuts = likeness.cuts(Sides::programs(&copy));
    copy.after.cut_at(&cuts);
    let programs = Sides::programs(&copy);
    let mut guide = Guide::new(programs, &likeness);
    let mut product = match Product::guided(programs, |routes| guide.advise(routes)) {
        Ok(product) => product,
        Err(block) => {
            log::debug!(
                "{}: the sides do not meet again after {}",
                pair.before.function.name,
                block_name(&pair.before, block)
            );
            return Ok(None);
        }
    };
    product.rewritten = likeness.changed.after;
    allow_copies(&mut copy, &product);
    Ok(Some((copy, product)))
}

/// If this fails too, `first_gap` says more than its own gaps do.
fn prove_at_cut_points(
    pair: &mut Pair,
    mut cut_points: CutPoints,
    mut product: Result<Product, BlockIndex>,
    decider: &mut Decider,
    mut first_gap: Option<Gap>,
) -> Result<Proof, DecodeError> {
    let mut retries = 0;
    loop {
        let built = match product {
            Ok(product) => product,
            Err(block) => return Ok(Err(first_gap.unwrap_or_else(|| too_many_paths(&pair.before, block)))),
        };
        allow_copies(pair, &built);
        let result = attempt(pair, &built, decider);
        if matches!(result, Err(DecodeError::Unsupported(_)))
            && let Some(gap) = first_gap
        {
            return Ok(Err(gap));
        }
        let (gap, node) = match result? {
            Ok(assumptions) => return Ok(Ok(assumptions)),
            Err(failure) => failure,
        };
        let may_retry = gap.is_at_cut_point && decider.uses_solver && retries < decider.thrift.limit(MOST_RETRIES, 1);
        let gap = first_gap.unwrap_or(gap);
        if !may_retry || !remove_next_cut_points(pair, &built, node, &mut cut_points) {
            return Ok(Err(gap));
        }
        product = Product::new(Sides::programs(pair), &cut_points);
        first_gap = Some(gap);
        retries += 1;
    }
}

/// Removes the cut points that follow `node`. Returns whether any could go.
fn remove_next_cut_points(pair: &Pair, product: &Product, node: NodeId, cut_points: &mut CutPoints) -> bool {
    let mut has_removed = false;
    for next in product[node].successors() {
        has_removed |= cut_points.remove(Sides::programs(pair), product[next].start.before);
    }
    has_removed
}

fn too_many_paths(before: &Program, block: BlockIndex) -> Gap {
    let reason =
        format!("the flow graphs differ after {}, in a loop or by over {MOST_PATHS} paths", block_name(before, block));
    Gap { block: Some(block), ..Gap::new(reason, "a changed flow graph") }
}
