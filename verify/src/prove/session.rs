//! The memory accesses and effects of one node.
//!
//! *Before* runs first and leads: it is simply recorded. *After* follows, and each of its accesses is matched, byte
//! by byte, with one of the leader's. Only the pairs whose order has changed must be shown not to overlap.

use std::cell::RefCell;

use passproof_semantics::{Access, Effect, EffectKind, Graph, Memories, Place, Registers, Site, World};
use passproof_smt::{Symbol, Term};
use rustc_hash::FxHashSet;

use super::history::{History, Seen};
use super::judge::Judge;
use super::state::unique;
use super::sweep::Sweep;
use super::{Gap, Record};
use crate::pair::Pair;
use crate::promises::Separation;
use crate::span::Span;
use crate::stack::StackMoves;

/// The epoch of the memory that invariant loads read. No node has it.
const UNCHANGING: u64 = 1;
/// The solver is told the promises about this many of a node's latest accesses.
pub(super) const MOST_PROMISING: usize = 48;

pub(super) struct Stored {
    /// Its position in the history.
    pub seen: usize,
    /// The bytes that the follower has yet to store.
    pub pending: u32,
    /// As it leaves them.
    pub memories: Memories,
}

pub(super) struct Happened {
    pub effect: Effect,
    pub stores_before: usize,
    /// As it finds them.
    pub memories: Memories,
}

/// Where memories are compared, with the registers of *before* if they tell which of the stack is dead.
#[derive(Clone, Copy)]
pub(super) enum Cut<'r> {
    Plain,
    Call(&'r Registers),
    Return(&'r Registers),
}

/// How far the follower has come.
#[derive(Default)]
pub(super) struct Progress {
    /// The leader's first store that is not wholly matched.
    pub first_pending: usize,
    /// One past the leader's last store that is partly matched.
    pub high_water: usize,
    pub effects: usize,
    pub era: usize,
    /// That of its registers.
    pub epoch: u64,
    pub stack: StackMoves,
    /// It has made a store that has no match, so matching says nothing more until the memories are compared.
    pub has_strayed: bool,
    /// The sides last had the same memory before this store of the leader's.
    pub agreed: usize,
    /// The follower's stores since then, of which `memories` has the first `applied`.
    pub stores: Vec<(Access, Term)>,
    pub applied: usize,
    pub memories: Memories,
}

impl Progress {
    pub fn memories(&mut self) -> &Memories {
        self.stores[self.applied..].iter().for_each(|(access, value)| self.memories.store(access, *value));
        self.applied = self.stores.len();
        &self.memories
    }

    /// Both sides have `memories`, and the leader's first `stores` stores are accounted for.
    pub fn agree(&mut self, stores: usize, memories: Memories) {
        (self.first_pending, self.high_water, self.agreed, self.memories) = (stores, stores, stores, memories);
        (self.has_strayed, self.applied) = (false, 0);
        self.stores.clear();
    }
}

/// What outlives a node.
pub(super) struct Shared<'a, 'v> {
    pub pair: &'a Pair<'a>,
    pub graph: &'a Graph,
    pub judge: &'a mut Judge<'v>,
    pub sweep: Option<Sweep>,
    pub history: History,
    /// Of the last round, for loads that *after* makes earlier than *before*.
    pub earlier_history: History,
    pub record: Record,
}

pub(super) struct Session<'s, 'a, 'v> {
    pub shared: &'s mut Shared<'a, 'v>,
    pub node: usize,
    /// The node's first position in the history.
    pub first: usize,
    /// The leader's.
    pub memories: Memories,
    pub stores: Vec<Stored>,
    pub effects: Vec<Happened>,
    pub follower: Progress,
    pub stack: StackMoves,
    era: usize,
    epoch: u64,
    promises: Vec<Term>,
    /// What the leader asked about before it was promised. The answer stays the same, so that both sides split alike.
    denied: RefCell<FxHashSet<Term>>,
}

impl<'s, 'a, 'v> Session<'s, 'a, 'v> {
    pub fn new(shared: &'s mut Shared<'a, 'v>, node: usize, memories: Memories, epoch: u64) -> Self {
        let follower = Progress { memories: memories.clone(), epoch, ..Progress::default() };
        let (stores, effects, promises, denied) = Default::default();
        Self {
            node,
            first: shared.history.all.len(),
            shared,
            memories,
            stores,
            effects,
            follower,
            stack: StackMoves::default(),
            era: 0,
            epoch,
            promises,
            denied,
        }
    }

    pub fn has_promised(&self, condition: Term) -> bool {
        self.promises.contains(&condition) && !self.denied.borrow().contains(&condition)
    }

    /// Records a gap unless `goal` can be proved.
    pub fn require(&mut self, goal: Term, gap: impl FnOnce() -> Gap) {
        if self.shared.record.gap.is_none() && !self.shared.judge.holds(goal) && !self.holds_by_promises(goal) {
            log::trace!("not shown: {goal}");
            let unknown = self.shared.judge.uses_solver.then(|| self.shared.judge.unknown_behind(goal)).flatten();
            self.shared.record.fail(|| gap().behind(unknown));
        }
    }

    pub fn require_refinement(&mut self, guard: Term, before: Term, after: Term, gap: impl FnOnce() -> Gap) {
        if before.width() != after.width() || self.shared.judge.is_less_defined(guard, before, after) {
            self.shared.record.fail(gap);
        } else if before != after {
            self.require(guard.implies(before.refined_by(after)), || {
                log::trace!("not shown to refine:\n  before {before}\n  after  {after}");
                gap()
            });
        }
    }

    /// A call or a return of *after* must still name what it passes, or a later pass deletes the code that makes it.
    pub fn require_named(&mut self, guard: Term, before: &[Place], after: &[Place], values: &Registers, site: Site) {
        let pair = self.shared.pair;
        let abi = pair.before.abi;
        for &place in before.iter().filter(|place| !place.is_covered_by(after)) {
            if !abi.fixed().chain(&abi.scratch).any(|untracked| untracked.overlaps(&place.into())) {
                let unnamed = Term::undefined(Symbol::new("not passed", 0), place.bits());
                let gap = || Gap::at(&pair.after, site, "no longer names a register that it passes");
                self.require_refinement(guard, values.get(place), unnamed, gap);
            }
        }
    }

    /// Compares the follower's memory with the leader's after `stores` stores, then takes them to be the same.
    pub fn compare_memories(&mut self, stores: usize, memories: Memories, point: Cut, gap: impl Fn() -> Gap) {
        let is_matched = !self.follower.has_strayed && self.follower.first_pending >= stores;
        if !is_matched && *self.follower.memories() != memories {
            let leading = self.stores[self.follower.agreed..stores]
                .iter()
                .map(|stored| self.shared.history.all[stored.seen].access);
            for access in leading.chain(self.follower.stores.iter().map(|(access, _)| *access)).collect::<Vec<Access>>()
            {
                let is_dead = |byte: u32| {
                    let address = access.address + i64::from(byte);
                    match point {
                        Cut::Plain => Term::bit(false),
                        Cut::Call(registers) => self.shared.pair.is_free_stack(access.space, address, registers),
                        Cut::Return(registers) => self.shared.pair.is_in_dead_frame(access.space, address, registers),
                    }
                };
                let matters = access.guard & !(is_dead(0) & is_dead(access.bytes - 1));
                self.require_refinement(matters, memories.load(&access), self.follower.memories.load(&access), &gap);
            }
        }
        self.follower.agree(stores, memories);
    }

    /// Why two of the leader's accesses cannot overlap, unless the promise is one that no state keeps.
    pub fn separation(&mut self, first: &Seen, second: &Seen) -> Option<Separation> {
        let (pair, sites) = (self.shared.pair, [first.access.site, second.access.site]);
        let in_one_visit =
            first.node == second.node && pair.before.block_of(sites[0]) == pair.before.block_of(sites[1]);
        let separation = pair.separation(&first.access, &second.access, in_one_visit)?;
        self.shared.judge.holds_in_some_sample(first.span.is_apart_from(&second.span)).then_some(separation)
    }

    /// Tries the promises of the node's accesses, and then those that take the IR too.
    fn holds_by_promises(&mut self, goal: Term) -> bool {
        if !self.shared.judge.uses_solver {
            return false;
        }
        let all = &self.shared.history.all;
        let accesses = all[self.first.max(all.len().saturating_sub(MOST_PROMISING))..].to_vec();
        let alignments = accesses.iter().map(|seen| self.shared.pair.alignment_of(&seen.access).condition());
        let mut promises: Vec<Term> =
            alignments.filter(|promise| !promise.is_true()).chain(self.promises.iter().copied()).collect();
        let mut assumed = Vec::new();
        for (index, second) in accesses.iter().enumerate() {
            for first in accesses[..index]
                .iter()
                .filter(|first| (first.is_store || second.is_store) && first.span.overlaps(&second.span).is_none())
            {
                let apart = (first.access.guard & second.access.guard).implies(first.span.is_apart_from(&second.span));
                match self.separation(first, second) {
                    Some(Separation::Promised) => promises.push(apart),
                    Some(Separation::Assumed(reason)) => {
                        assumed.push((apart, (first.access.site, second.access.site, reason)))
                    }
                    None => {}
                }
            }
        }
        if !promises.is_empty() && self.shared.judge.holds_given(goal, &promises) {
            return true;
        }
        promises.extend(assumed.iter().map(|(apart, _)| *apart));
        let holds = !assumed.is_empty() && self.shared.judge.holds_given(goal, &promises);
        self.shared.record.assumptions.extend(assumed.into_iter().filter(|_| holds).map(|(_, assumption)| assumption));
        holds
    }

    fn remember(&mut self, access: Access, span: Span, value: Term, is_store: bool, is_invariant: bool) {
        let (node, stores_before, era, epoch) = (self.node, self.stores.len(), self.era, self.epoch);
        let seen =
            Seen { access, span, value, node, is_store, is_invariant, is_matched: false, stores_before, era, epoch };
        self.shared.history.push(seen);
    }
}

/// The condition that `after` is only poison where `before` is.
pub(super) fn adds_no_poison(before: Term, after: Term) -> Term {
    if before.poison() == after.poison() { Term::bit(true) } else { after.poison().implies(before.poison()) }
}

/// The leader.
impl World for Session<'_, '_, '_> {
    fn load(&mut self, access: Access) -> Term {
        let span = Span::of(&access);
        let is_invariant = self.shared.pair.is_invariant(&access) && !self.shared.history.is_stored_to(span);
        let value = if is_invariant { Memories::fresh(UNCHANGING).load(&access) } else { self.memories.load(&access) };
        self.remember(access, span, value, false, is_invariant);
        value
    }

    fn store(&mut self, access: Access, value: Term) {
        self.memories.store(&access, value);
        let seen = self.shared.history.all.len();
        self.remember(access, Span::of(&access), value, true, false);
        self.stores.push(Stored { seen, pending: (1 << access.bytes) - 1, memories: self.memories.clone() });
    }

    fn effect(&mut self, effect: Effect) -> u64 {
        let (occurrence, memories) = (unique(self.node, self.effects.len() + 1), self.memories.clone());
        if effect.kind.writes_memory() {
            self.memories = Memories::fresh(occurrence);
            self.era += 1;
        }
        if effect.kind == EffectKind::Call {
            self.epoch = occurrence;
        }
        self.effects.push(Happened { effect, stores_before: self.stores.len(), memories });
        occurrence
    }

    fn promise(&mut self, condition: Term) {
        if !self.promises.contains(&condition) {
            self.promises.push(condition);
        }
    }

    fn is_promised(&self, condition: Term) -> bool {
        let is_promised = self.has_promised(condition);
        self.denied.borrow_mut().extend((!is_promised).then_some(condition));
        is_promised
    }

    fn move_stack(&mut self, from: Term, to: Term) {
        self.stack.note(from, to, self.shared.pair.before.abi);
    }

    fn follows_nesting(&self) -> bool {
        true
    }

    fn settles_values(&self) -> bool {
        self.shared.sweep.is_some()
    }

    fn settle(&mut self, value: Term, _: Term) -> Term {
        self.shared.sweep.iter_mut().for_each(|sweep| sweep.learn(value));
        value
    }
}
