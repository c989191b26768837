//! One walk through the product graph.

use std::cell::OnceCell;

use passproof_mir::Register;
use passproof_semantics::{
    DecodeError, Definitions, Destination, Exit, Machine, Op, Place, PlaceSet, Program, Registers, Return, Slot,
    Storage, World,
};
use passproof_smt::Term;
use rustc_hash::FxHashMap;

use super::anchors::may_leave;
use super::follower::Follower;
use super::invariant::Invariant;
use super::live::LiveVirtuals;
use super::product::{Node, Product};
use super::session::{Cut, Session, Shared, adds_no_poison};
use super::state::{State, pieces, sorted};
use super::sweep::Sweep;
use super::{Gap, judge::Facts};
use crate::observer::Aim;
use crate::pair::{Pair, block_name};

pub(super) struct Round<'r, 'a, 'v> {
    pub shared: &'r mut Shared<'a, 'v>,
    pub product: &'a Product,
    pub live: &'r OnceCell<[LiveVirtuals; 2]>,
    pub invariants: &'r mut FxHashMap<usize, Invariant>,
    pub definitions: [Definitions; 2],
}

impl Round<'_, '_, '_> {
    /// Returns whether the invariants held, so that what was recorded stands. A gap stands at once if no
    /// guess has led to it, or if the last round had one in the same node.
    pub fn walk(&mut self, last_failure: Option<usize>) -> Result<bool, DecodeError> {
        let (pair, graph) = (self.shared.pair, &self.product.graph);
        let mut arriving: Vec<Vec<State>> = vec![Vec::new(); self.product.nodes.len()];
        let registers = Registers::at_entry(pair.before.abi);
        arriving[0].push(State {
            registers: [registers.clone(), registers],
            memories: Default::default(),
            facts: Facts::default(),
        });
        let mut headers: FxHashMap<usize, State> = FxHashMap::default();
        let mut is_stable = true;
        for &node in &graph.order {
            let record = &self.shared.record;
            if record
                .gap
                .as_ref()
                .is_some_and(|(_, at)| (headers.is_empty() && !record.may_have_hoisted) || last_failure == Some(*at))
            {
                return Ok(true);
            }
            self.shared.judge.is_resigned = record.gap.is_some() && !record.may_have_hoisted;
            let Some(state) = self.enter(node, std::mem::take(&mut arriving[node])) else { continue };
            if self.invariants.contains_key(&node) {
                headers.insert(node, state.clone());
            }
            for (next, state) in self.run(node, state)? {
                match (graph.retreats(node, next), headers.get(&next).zip(self.invariants.get_mut(&next))) {
                    (false, _) => arriving[next].push(state),
                    (true, Some((header, invariant))) => is_stable &= !invariant.weaken(header, &state),
                    (true, None) => self
                        .shared
                        .record
                        .fail(|| Gap::new("a loop is entered in the middle", "irreducible control flow")),
                }
            }
        }
        Ok(is_stable)
    }

    /// `None` if no run gets here.
    fn enter(&mut self, node: usize, mut states: Vec<State>) -> Option<State> {
        let graph = &self.product.graph;
        let mut state = states.pop()?;
        let heads_loop = graph.predecessors[node].iter().any(|&from| graph.retreats(from, node));
        if states.is_empty() && !heads_loop {
            return Some(state);
        }
        let (pair, product) = (self.shared.pair, self.product);
        let (live, keeps_bits) = (live_at(pair, product.nodes[node].start), self.shared.judge.uses_solver);
        if !states.is_empty() {
            state = state.merged(&states, node, &live, keeps_bits);
        }
        if heads_loop {
            let invariant = self
                .invariants
                .entry(node)
                .or_insert_with(|| Invariant::varying(written_in_loop(pair, product, node), keeps_bits));
            state = invariant.generalise(state, node, &live);
        }
        Some(state)
    }

    fn run(&mut self, number: usize, state: State) -> Result<Vec<(usize, State)>, DecodeError> {
        let (pair, node) = (self.shared.pair, &self.product.nodes[number]);
        if node.is_fork() {
            return Ok(node.successors.iter().map(|&route| (route, state.clone())).collect());
        }
        let State { registers: [before, after], memories, facts } = state;
        self.shared.record.node = number;
        self.shared.sweep.iter_mut().for_each(Sweep::begin_node);
        let earlier_gap = self.shared.record.gap.clone().filter(|_| node.is_route);
        self.shared.judge.facts = facts;
        let mut session = Session::new(self.shared, number, memories, before.epoch);
        let mut exits = [Vec::new(), Vec::new()];
        let earlier_facts: Facts = session.shared.judge.facts.clone();
        for (side, registers) in [before, after].into_iter().enumerate() {
            exits[side] = run_leg(&mut session, node, side, &earlier_facts, registers, &mut self.definitions[side])?;
            if node.is_route {
                // A longer route takes the runs that go on to a block that is no anchor.
                let goes_on = |exit: &Exit| matches!(exit.destination, Destination::Block(next) if self.product.anchors.partner(side, next).is_none());
                exits[side].retain(|exit| !goes_on(exit));
                let judge = &mut session.shared.judge;
                judge.facts = judge.facts.and(Term::any(exits[side].iter().map(|exit| exit.condition)));
            }
        }
        if node.is_route && session.shared.judge.is_unreachable() {
            session.shared.record.gap = earlier_gap;
            return Ok(Vec::new());
        }
        if node.is_route {
            let chosen: Term = session.shared.judge.facts.since(&earlier_facts);
            exits.iter_mut().flatten().for_each(|exit| assume_of_fixed(pair, &mut exit.registers, chosen));
        }
        close(&mut session, node, &exits[0]);
        if let (Some(before), Some(after)) = (exits[0].first(), exits[1].first()) {
            for &place in node.legs[0].iter().flat_map(|&block| &pair.observer.unused[block]) {
                let values = [
                    self.definitions[0].get(place, &before.registers),
                    self.definitions[1].get(place, &after.registers),
                ];
                session.require_refinement(Term::bit(true), values[0], values[1], || Gap::in_register(place));
            }
        }
        let next = leave(&mut session, node, exits);
        Ok(next.into_iter().map(|(next, state)| (next, self.reconcile(next, state))).collect())
    }

    /// Gives *after* the terms of *before* in the live registers that are equal, so that a merge keeps them equal.
    fn reconcile(&mut self, next: usize, mut state: State) -> State {
        if self.product.graph.predecessors[next].len() < 2 && next != 0 && self.shared.sweep.is_none() {
            return state;
        }
        let pair = self.shared.pair;
        let differing =
            sorted(state.slots().filter(|&slot| !state.registers[0].agrees_with(&state.registers[1], slot)));
        let live =
            if differing.is_empty() { PlaceSet::default() } else { live_at(pair, self.product.nodes[next].start) };
        let start: [usize; 2] = self.product.nodes[next].start;
        let matters = |place: &Place| {
            if let Some(register) = place.slot.virtual_register() {
                let live = self.live.get_or_init(|| [&pair.before, &pair.after].map(LiveVirtuals::of));
                return (0..2).all(|side| live[side].at_start_of(start[side], register));
            }
            let storage = Storage::from(*place);
            let is_tracked = place.slot.is_physical()
                && pair.before.function.tracks_liveness
                && !pair.before.abi.is_untracked(&storage);
            !is_tracked || live.overlaps(&storage)
        };
        self.shared.judge.facts = state.facts.clone();
        for place in differing.into_iter().flat_map(|slot| pieces(slot, &live)).filter(matters) {
            let [before, after] = state.registers.each_ref().map(|registers| registers.get(place));
            if before != after && self.shared.judge.refines(Term::bit(true), before, after) {
                // A slot is poison as a whole, and that of *after* has just been shown to be so no more often.
                let whole: Term = state.registers[1].get(place.slot.whole()).without_poison();
                state.registers[1].set(place.slot.whole(), whole.insert(place.offset(), before));
            } else if before != after {
                log::trace!(
                    "{place} differs at {}:\n  before {before}\n  after  {after}",
                    block_name(&pair.before, start[0])
                );
            }
        }
        state
    }
}

/// Runs one side's blocks in turn, assuming the branches between them, and returns the exits of the last.
fn run_leg(
    session: &mut Session,
    node: &Node,
    side: usize,
    earlier_facts: &Facts,
    mut registers: Registers,
    definitions: &mut Definitions,
) -> Result<Vec<Exit>, DecodeError> {
    let pair = session.shared.pair;
    let program = [&pair.before, &pair.after][side];
    let leg = &node.legs[side];
    for (position, &block) in leg.iter().enumerate() {
        let mut follower;
        let world: &mut dyn World = if side == 0 {
            session
        } else {
            follower = Follower(session);
            &mut follower
        };
        let mut exits = Machine::run_block(program, block, registers, definitions, world)?;
        let Some(&next) = leg.get(position + 1) else { return Ok(exits) };
        let leaves = exits.iter().any(|exit| !matches!(exit.destination, Destination::Block(_)));
        exits.retain(|exit| matches!(exit.destination, Destination::Block(to) if to == next));
        let condition = Term::any(exits.iter().map(|exit| exit.condition));
        let differ =
            |other: &Exit| other.registers.slots().any(|slot| !other.registers.agrees_with(&exits[0].registers, slot));
        if (leaves && !may_leave(program, block)) || exits.iter().skip(1).any(differ) {
            return Err(DecodeError::Unsupported("a block whose branches do not agree with its successors".into()));
        }
        let Some(exit) = exits.pop() else { return Ok(Vec::new()) };
        session.shared.judge.facts = session.shared.judge.facts.and(condition);
        registers = exit.registers;
        if node.is_route {
            assume_of_fixed(pair, &mut registers, session.shared.judge.facts.since(earlier_facts));
        }
    }
    Ok(vec![Exit { condition: Term::bit(true), destination: Destination::Block(node.start[side]), registers }])
}

/// A block that one side skips when no lane is active plainly does nothing on the other once its mask is a constant.
fn assume_of_fixed(pair: &Pair, registers: &mut Registers, condition: Term) {
    let mut assumed: Registers = registers.clone();
    assumed.assume(condition);
    pair.before.abi.reserved.iter().flat_map(Storage::places).for_each(|place| {
        if !registers.agrees_with(&assumed, place.slot) {
            registers.copy_from(&assumed, place.slot);
        }
    });
}

/// Virtual registers are left alone: one side may perform a PHI here, and the other in a later block.
fn assume_clean(registers: &mut Registers, clean: Term) {
    let mut assumed: Registers = registers.clone();
    assumed.assume_clean(clean);
    assumed.slots().filter(|slot| slot.is_physical()).for_each(|slot| registers.copy_from(&assumed, slot));
}

/// Both sides have had the same effects, and leave the same memory.
fn close(session: &mut Session, node: &Node, exits: &[Exit]) {
    let before = &session.shared.pair.before;
    for index in session.follower.effects..session.effects.len() {
        let effect = &session.effects[index].effect;
        let (guard, gap) = (effect.guard, Gap::at_effect(before, effect, "is gone from its block"));
        session.require(!guard, || gap.at_cut());
    }
    let returned = match exits {
        [Exit { destination: Destination::Return(_), registers, .. }] => Cut::Return(registers),
        _ => Cut::Plain,
    };
    let block = block_name(before, node.legs[0].last().copied().unwrap_or(node.start[0]));
    let gap = || Gap::new(format!("memory may differ at the end of {block}"), "memory at a block's end").at_cut();
    session.compare_memories(session.stores.len(), session.memories.clone(), returned, gap);
}

/// Pairs the exits of the two sides. Returns the states that go on to other nodes.
fn leave(session: &mut Session, node: &Node, [leading, following]: [Vec<Exit>; 2]) -> Vec<(usize, State)> {
    let (facts, pair) = (session.shared.judge.facts.clone(), session.shared.pair);
    let block = node.legs[0].last().copied().unwrap_or(node.start[0]);
    let gap = || {
        Gap::new(
            format!("the two may branch differently at the end of {}", block_name(&pair.before, block)),
            "a changed branch",
        )
    };
    let mut states = Vec::new();
    for before in &leading {
        // The conditions of one side exclude one another.
        let same =
            following.iter().position(|after| after.condition.without_poison() == before.condition.without_poison());
        for after in same.map_or(&following[..], |position| &following[position..=position]) {
            // A branch on poison has no defined outcome, so only the other states count.
            let clean: Term =
                if session.shared.judge.uses_solver { !before.condition.poison() } else { Term::bit(true) };
            session.shared.judge.facts = facts.and(clean).and(before.condition);
            let next = match (&before.destination, &after.destination) {
                (&Destination::Block(one), &Destination::Block(other)) => node.successor([one, other]),
                _ => None,
            };
            let returns = match (&before.destination, &after.destination) {
                (Destination::Return(one), Destination::Return(other)) if one.is_alike(other) => {
                    Some(Some([one, other]))
                }
                (Destination::End, Destination::End) => Some(None),
                _ => None,
            };
            if next.is_none() && returns.is_none() {
                session.require(!after.condition, || gap().at_cut());
                continue;
            }
            session.require(adds_no_poison(before.condition, after.condition), gap);
            session.shared.judge.facts = session.shared.judge.facts.and(after.condition);
            let registers = [&before.registers, &after.registers];
            if before.registers.epoch != after.registers.epoch {
                session.require(Term::bit(false), || Gap::new("the two may make different calls", "a changed call"));
            } else if let Some(next) = next {
                let (memories, facts) = (session.memories.clone(), session.shared.judge.facts.clone());
                let mut registers: [Registers; 2] = registers.map(Registers::clone);
                registers.iter_mut().filter(|_| !clean.is_true()).for_each(|registers| assume_clean(registers, clean));
                states.push((next, State { registers, memories, facts }));
            } else {
                finish(session, block, returns.flatten(), registers);
            }
        }
    }
    states
}

fn finish(session: &mut Session, block: usize, returns: Option<[&Return; 2]>, registers: [&Registers; 2]) {
    let (pair, always) = (session.shared.pair, Term::bit(true));
    if let Some([before, after]) = returns {
        for (&one, &other) in before.values.iter().zip(&after.values) {
            session
                .require_refinement(always, one, other, || Gap::at(&pair.after, after.site, "may get other operands"));
        }
        session.require_named(always, &before.results, &after.results, registers[0], after.site);
    }
    for place in pair.observed(Aim::Proof, block, returns.map(|[before, _]| before), registers) {
        session
            .require_refinement(always, registers[0].get(place), registers[1].get(place), || Gap::in_register(place));
    }
}

/// What both blocks list as live. It only decides where registers are split, and what is worth a proof.
fn live_at(pair: &Pair, blocks: [usize; 2]) -> PlaceSet {
    let listed = |program: &Program, block: usize| -> PlaceSet {
        let names = program.blocks[block].source.live_ins.iter();
        names.filter_map(|(name, _)| program.storage(Register::Physical(*name))).collect::<Vec<_>>().iter().collect()
    };
    let mut live = listed(&pair.before, blocks[0]);
    live.keep_physical(&listed(&pair.after, blocks[1]));
    live
}

/// A first guess, which spares a round for each loop whose first trip is decided by constants.
fn written_in_loop<'p>(pair: &'p Pair, product: &'p Product, header: usize) -> impl Iterator<Item = Slot> + 'p {
    let body = product.loop_body(header);
    [&pair.before, &pair.after].into_iter().enumerate().flat_map(move |(side, program)| {
        let blocks: Vec<usize> = body.iter().flat_map(|&node| product.nodes[node].legs[side].clone()).collect();
        let written = move |op: &'p Op<'p>| {
            op.defs()
                .filter(|(_, storage)| !program.abi.is_untracked(storage))
                .flat_map(|(_, storage)| storage.places())
        };
        let is_carried = |place: &&Place| {
            place.slot.virtual_register().map_or(place.slot.is_physical(), |id| !program.is_single_assignment(id))
        };
        let carried = blocks
            .into_iter()
            .flat_map(|block| &program.ops[program.blocks[block].sites.clone()])
            .flat_map(written)
            .filter(is_carried);
        let phis = program.blocks[product.nodes[header].start[side]]
            .phis
            .iter()
            .flat_map(move |&site| written(&program.ops[site]));
        carried.chain(phis).map(|place| place.slot)
    })
}
