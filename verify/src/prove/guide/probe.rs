//! One route, run from a state in which the registers of one name are equal on both sides.

use passproof_semantics::{
    Access, Definitions, Destination, Effect, Exit, Machine, Memories, Program, Registers, Site, Trait, World,
};
use passproof_smt::Term;
use rustc_hash::FxHashSet;

use crate::blocks::{BlockIndex, FlowGraph};
use crate::prove::route::Route;

pub(super) struct Probe {
    pub blocks: Vec<BlockIndex>,
    /// Those of the last block that belong to the route, and that may be taken.
    pub exits: Vec<Exit>,
    /// The conditions of the route, with those that were given.
    pub taken: Term,
    /// How many stores and effects it has made.
    pub effects: usize,
    /// How many instructions have taken effect, but for branches.
    pub work: usize,
    /// How many conditional branches it has passed, ahead of its last block.
    pub decisions: usize,
    /// A changed instruction depends on a condition that the route settles.
    pub has_settled_guard: bool,
    /// A changed instruction depends on a condition that the route does not settle.
    pub has_open_guard: bool,
}

struct Counter<'c> {
    memories: Memories,
    effects: usize,
    generation: u64,
    given: Term,
    changed: &'c FxHashSet<Site>,
    skipped: FxHashSet<Site>,
    open: FxHashSet<Site>,
    has_settled_guard: bool,
}

impl Probe {
    /// The `changed` instructions are simplified by what is `given`.
    pub fn run(program: &Program, route: &Route, given: Term, changed: &FxHashSet<Site>) -> Option<Self> {
        let (memories, skipped, open) = Default::default();
        let mut counter =
            Counter { memories, effects: 0, generation: 0, given, changed, skipped, open, has_settled_guard: false };
        let (mut registers, mut definitions) = (Registers::at_entry(program.abi), Definitions::default());
        let (mut exits, mut taken, mut decisions) = (Vec::new(), given, 0);
        for (position, &block) in route.blocks.iter().enumerate() {
            let entered = std::mem::take(&mut registers);
            exits = Machine::run_block(program, block.index(), entered, &mut definitions, &mut counter).ok()?;
            let next = route.blocks.get(position + 1);
            exits.retain(|exit| match next {
                Some(next) => matches!(exit.destination, Destination::Block(to) if to == next.index()),
                None => route.takes(program, &exit.destination),
            });
            exits.retain(|exit| !exit.condition.without_poison().is_false());
            taken = taken & Term::any(exits.iter().map(|exit| exit.condition.without_poison()));
            let Some(exit) = exits.first() else { break };
            registers = exit.registers.clone();
            decisions += usize::from(next.is_some() && !exit.condition.without_poison().is_true());
        }
        let sites = || route.blocks.iter().flat_map(|&block| program[block].sites.clone());
        let is_branch = |site: &Site| program.ops[*site].is(Trait::Branch) || program.ops[*site].is(Trait::Return);
        let work = route
            .blocks
            .iter()
            .flat_map(|&block| program.ops_in(block))
            .filter(|op| super::likeness::is_work(op))
            .count();
        let skipped = sites().filter(|site| counter.skipped.contains(site) && !is_branch(site)).count();
        let has_open_guard = counter.open.iter().any(|site| !program.ops[*site].is(Trait::Branch));
        let (blocks, work) = (route.blocks.clone(), work.saturating_sub(skipped));
        let Counter { effects, has_settled_guard, .. } = counter;
        Some(Self { blocks, exits, taken, effects, work, decisions, has_settled_guard, has_open_guard })
    }
}

impl World for Counter<'_> {
    fn load(&mut self, access: Access) -> Term {
        self.memories.load(&access)
    }

    fn store(&mut self, access: Access, value: Term) {
        self.effects += 1;
        self.memories.store(&access, value);
    }

    fn effect(&mut self, effect: Effect) -> u64 {
        self.effects += 1;
        self.generation += 1;
        if effect.kind.writes_memory() {
            self.memories = Memories::fresh(self.generation);
        }
        self.generation
    }

    fn promise(&mut self, _: Term) {}

    fn is_promised(&self, _: Term) -> bool {
        false
    }

    fn keeps_private_bytes_apart(&self) -> bool {
        true
    }

    fn knows_conditions(&self) -> bool {
        true
    }

    fn on_this_path(&mut self, site: Site, term: Term) -> Term {
        if !self.changed.contains(&site) {
            return term;
        }
        let simpler = term.given(self.given);
        self.has_settled_guard |= simpler.without_poison() != term.without_poison();
        if term.width() == 1 && simpler.without_poison().is_false() {
            self.skipped.insert(site);
        } else if term.width() == 1 && !simpler.without_poison().is_true() {
            self.open.insert(site);
        }
        simpler
    }
}
