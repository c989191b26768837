//! The check of one node: what each side has done in it so far, and the means to require something of the two.
//!
//! *Before* runs first and is only recorded. *After* runs second, and each of its accesses is matched, byte by byte,
//! with a recorded one. Only the pairs whose order has changed must be shown not to overlap.

use std::cell::RefCell;

use passproof_semantics::{Access, Effect, Memories, Place, Registers, Site};
use passproof_smt::{Symbol, Term};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::context::Context;
use super::gap::Gap;
use super::history::{AccessId, Recorded};
use super::names::Generation;
use super::product::{Node, NodeId};
use super::twins::Twins;
use crate::promises::Separation;
use crate::sides::Sides;
use crate::span::Span;
use crate::stack::StackMoves;

/// The solver is told the promises about this many of a node's latest accesses.
pub(super) const MOST_PROMISING: usize = 48;
/// How many recorded accesses to one address are tried.
pub(super) const MOST_MATCHES: usize = 8;

pub(super) struct NodeCheck<'c, 'a, 'v> {
    pub context: &'c mut Context<'a, 'v>,
    pub id: NodeId,
    /// Where the node's accesses start in the history.
    pub first_access: AccessId,
    pub before: Recording,
    pub after: Matching,
    /// The condition that a side has branched on poison between the blocks of its route.
    pub poison_branches: Sides<Term>,
}

/// What *before* has done in the node. Its loads are only in the history.
#[derive(Default)]
pub(super) struct Recording {
    /// The position in its route of the block that it is running.
    pub visit: usize,
    pub memories: Memories,
    pub stores: Vec<RecordedStore>,
    pub effects: Vec<RecordedEffect>,
    /// How many of the effects may write memory.
    pub clobbers: usize,
    pub register_generation: Generation,
    pub stack: StackMoves,
    /// The values that its stack pointer has had, where its frame is an ideal one.
    pub stack_pointers: Vec<Term>,
    pub promises: Vec<Term>,
    /// Each condition for undefined behaviour, with the number of effects ahead of it. One of those may never return.
    pub undefined_behaviour: Vec<(Term, usize)>,
    pub twins: Twins,
    /// What it asked about before that was promised. The answer stays the same, so that both sides split alike.
    pub denied: RefCell<FxHashSet<Term>>,
}

impl Recording {
    pub fn has_promised(&self, condition: Term) -> bool {
        self.promises.contains(&condition) && !self.denied.borrow().contains(&condition)
    }
}

pub(super) struct RecordedStore {
    pub access: AccessId,
    /// A bit for each byte that *after* has yet to store.
    pub pending_bytes: u32,
    /// As it leaves them.
    pub memories: Memories,
}

pub(super) struct RecordedEffect {
    pub effect: Effect,
    pub earlier_stores: usize,
    /// Where its frame is an ideal one.
    pub stack_pointer: Option<Term>,
    /// As it finds them.
    pub memories: Memories,
}

/// How far *after* has come through the [`Recording`].
///
/// Of the recorded stores, those below `synced` are in the memory that the sides last shared, those below
/// `first_pending` are wholly matched, and those from `matched_end` on are not matched at all.
#[derive(Default)]
pub(super) struct Matching {
    pub synced: usize,
    pub first_pending: usize,
    pub matched_end: usize,
    pub matched_effects: usize,
    /// How many of the matched effects may write memory.
    pub clobbers: usize,
    pub register_generation: Generation,
    pub stack: StackMoves,
    /// Where its frame is compared with an ideal one.
    pub stack_pointer: Option<Term>,
    /// All its stores in the node that may be of a call's arguments.
    pub stack_stores: Vec<Access>,
    /// In a path pair, the conditions of the routes that have been run.
    pub taken: Option<Term>,
    /// While this is set, matching says nothing, until the memories are compared.
    pub has_unmatched_store: bool,
    /// Its own stores since the sides last shared a memory, of which `memories` has the first `applied`.
    pub stores: Vec<(Access, Term)>,
    applied: usize,
    memories: Memories,
}

impl Matching {
    /// Built on demand, since a proof in which everything matches never needs them.
    pub fn memories(&mut self) -> &Memories {
        for (access, value) in &self.stores[self.applied..] {
            self.memories.store(access, *value);
        }
        self.applied = self.stores.len();
        &self.memories
    }

    /// Notes that both sides have `memories`, and that the first `stores` recorded stores are accounted for.
    pub fn sync(&mut self, stores: usize, memories: Memories) {
        self.synced = stores;
        self.first_pending = stores;
        self.matched_end = stores;
        self.has_unmatched_store = false;
        self.stores.clear();
        self.applied = 0;
        self.memories = memories;
    }
}

/// Where memories are compared, with the registers of *before* if they tell which of the stack is dead.
#[derive(Clone, Copy)]
pub(super) enum Boundary<'r> {
    Plain,
    Call(&'r Registers),
    Return(&'r Registers),
}

/// The condition that `after` is only poison where `before` is.
pub(super) fn adds_no_poison(before: Term, after: Term) -> Term {
    if before.has_poison_of(after) { Term::bit(true) } else { after.poison().implies(before.poison()) }
}

impl<'c, 'a, 'v> NodeCheck<'c, 'a, 'v> {
    pub fn new(
        context: &'c mut Context<'a, 'v>,
        id: NodeId,
        memories: Memories,
        register_generation: Generation,
    ) -> Self {
        let after = Matching { memories: memories.clone(), register_generation, ..Matching::default() };
        let before = Recording { memories, register_generation, ..Recording::default() };
        let poison_branches = Sides::new(Term::bit(false), Term::bit(false));
        Self { first_access: context.history.next_id(), context, id, before, after, poison_branches }
    }

    /// Notes the stack pointers at the start of the node, if the frame of *before* is an ideal one.
    pub fn note_stack_pointers(&mut self, registers: Sides<&Registers>) {
        let before = &self.context.pair.before;
        if let (true, Some((pointer, _))) = (before.has_ideal_frame(), &before.abi.stack_pointer) {
            let pointers = registers.map(|registers| registers.get(pointer.places()[0]).without_poison());
            self.before.stack_pointers.push(pointers.before);
            self.after.stack_pointer = Some(pointers.after);
        }
    }

    pub fn node(&self) -> &'a Node {
        let product = self.context.product;
        &product[self.id]
    }

    /// The accesses of *before* in this node.
    pub fn accesses(&self) -> &[Recorded] {
        self.context.history.since(self.first_access)
    }

    /// Those of this node that hold the first byte of `span`, latest first.
    pub fn accesses_at(&self, span: Span) -> SmallVec<[(AccessId, Recorded); 2]> {
        let in_node = self.context.history.holding(span).take_while(|(id, _)| *id >= self.first_access);
        in_node.map(|(id, recorded)| (id, *recorded)).collect()
    }

    /// The latest that hold the first byte of `span`, of those in the nodes that every run to this one passes.
    pub fn dominating_accesses_at(&self, span: Span) -> SmallVec<[Recorded; 2]> {
        let holding = self.context.history.holding(span).map(|(_, recorded)| *recorded);
        holding.filter(|recorded| self.is_dominated_by(recorded)).take(MOST_MATCHES).collect()
    }

    pub fn is_dominated_by(&self, recorded: &Recorded) -> bool {
        self.context.product.dominates(recorded.node, self.id)
    }

    /// Notes a gap unless `goal` can be proved.
    pub fn require(&mut self, goal: Term, gap: impl FnOnce() -> Gap) {
        if self.context.result.has_failed() || self.context.decider.holds(goal) || self.holds_by_promises(goal) {
            return;
        }
        log::trace!("not shown: {goal}");
        let decider = &mut self.context.decider;
        let unknown = if decider.uses_solver { decider.unknown_behind(goal) } else { None };
        self.context.result.fail(|| gap().behind(unknown));
    }

    pub fn require_refinement(&mut self, guard: Term, before: Term, after: Term, gap: impl FnOnce() -> Gap) {
        if before.width() != after.width() || self.context.decider.is_less_defined(guard, before, after) {
            self.context.result.fail(gap);
        } else if before != after && !self.refines_a_choice(guard, before, after) {
            self.require(guard.implies(before.refined_by(after)), || {
                if log::log_enabled!(log::Level::Trace) {
                    let (old, new) = before.first_difference(after);
                    log::trace!("not shown to refine:\n  before {before}\n  after  {after}\n  at {old}\n  and {new}");
                }
                gap()
            });
        }
    }

    /// Selected code mostly computes the value that a generic opcode has where that is not undefined.
    fn refines_a_choice(&mut self, guard: Term, before: Term, after: Term) -> bool {
        if self.context.pair.relation.selection.is_none() || self.context.result.has_failed() {
            return false;
        }
        let chosen = before.with_choices_defined();
        chosen != before && !before.refined_by(after).is_true() && self.context.decider.refines(guard, chosen, after)
    }

    /// A call or a return of *after* must still name what it passes, or a later pass deletes the code that makes it.
    pub fn require_still_named(
        &mut self,
        guard: Term,
        before: &[Place],
        after: &[Place],
        values: &Registers,
        site: Site,
    ) {
        let pair = self.context.pair;
        let abi = pair.before.abi;
        for &place in before {
            if place.is_covered_by(after)
                || abi.fixed().chain(&abi.scratch).any(|untracked| untracked.overlaps(&place.into()))
            {
                continue;
            }
            let unnamed = Term::undefined(Symbol::new("not passed", 0), place.bits());
            let gap = || Gap::at(&pair.after, site, "no longer names a register that it passes");
            self.require_refinement(guard, values.get(place), unnamed, gap);
        }
    }

    /// Compares the memory of *after* with `memories`, which *before* has after its first `stores` stores. From then on
    /// both sides have those.
    pub fn require_same_memory(&mut self, stores: usize, memories: Memories, at: Boundary, gap: impl Fn() -> Gap) {
        let is_matched = !self.after.has_unmatched_store && self.after.first_pending >= stores;
        if !is_matched && *self.after.memories() != memories {
            // They can differ only where a side has stored since they were last the same.
            let history = &self.context.history;
            let mut stored: Vec<Access> = self.before.stores[self.after.synced..stores]
                .iter()
                .map(|store| history[store.access].access)
                .collect();
            stored.extend(self.after.stores.iter().map(|(access, _)| *access));
            for access in stored {
                let is_dead = self.is_dead(&access, 0, at) & self.is_dead(&access, access.bytes - 1, at);
                let matters = access.guard & !is_dead;
                self.require_refinement(matters, memories.load(&access), self.after.memories.load(&access), &gap);
            }
        }
        self.after.sync(stores, memories);
    }

    /// The condition that this byte of `access` is in a part of the stack that nothing reads again.
    fn is_dead(&self, access: &Access, byte: u32, at: Boundary) -> Term {
        let address = access.address + i64::from(byte);
        match at {
            Boundary::Plain => Term::bit(false),
            Boundary::Call(registers) => self.context.pair.is_free_stack(access.space, address, registers),
            Boundary::Return(registers) => self.context.pair.is_in_dead_frame(access.space, address, registers),
        }
    }

    /// Why two recorded accesses cannot overlap, unless the promise is one that no state keeps.
    pub fn separation(&mut self, first: &Recorded, second: &Recorded) -> Option<Separation> {
        let pair = self.context.pair;
        let in_one_visit = (first.node, first.visit) == (second.node, second.visit)
            && pair.before.block_of(first.access.site) == pair.before.block_of(second.access.site);
        let separation = pair.separation(&first.access, &second.access, in_one_visit)?;
        self.context.decider.holds_in_some_sample(first.span.is_apart_from(&second.span)).then_some(separation)
    }

    /// Tries the promises of the node's accesses, and then those that take the IR too.
    fn holds_by_promises(&mut self, goal: Term) -> bool {
        if !self.context.decider.uses_solver {
            return false;
        }
        let accesses = self.accesses();
        let accesses = accesses[accesses.len().saturating_sub(MOST_PROMISING)..].to_vec();
        let alignments = accesses.iter().map(|recorded| self.context.pair.alignment_of(&recorded.access).condition());
        let mut promises: Vec<Term> = alignments.filter(|promise| !promise.is_true()).collect();
        promises.extend(&self.before.promises);
        promises.extend(self.context.pair.alignments_known_to_selection().map(|it| it.condition()));
        let mut assumed = Vec::new();
        for (index, second) in accesses.iter().enumerate() {
            for first in &accesses[..index] {
                let has_store = first.is_store || second.is_store;
                if !has_store || first.span.overlaps(&second.span).is_some() {
                    continue;
                }
                let apart = (first.access.guard & second.access.guard).implies(first.span.is_apart_from(&second.span));
                match self.separation(first, second) {
                    Some(Separation::Promised) => promises.push(apart),
                    Some(Separation::Assumed(reason)) => {
                        assumed.push((apart, (first.access.site, second.access.site, reason)));
                    }
                    None => {}
                }
            }
        }
        if !promises.is_empty() && self.context.decider.holds_given(goal, &promises) {
            return true;
        }
        promises.extend(assumed.iter().map(|(apart, _)| *apart));
        if assumed.is_empty() || !self.context.decider.holds_given(goal, &promises) {
            return false;
        }
        self.context.result.assumptions.extend(assumed.into_iter().map(|(_, assumption)| assumption));
        true
    }
}
