//! The plain world: it performs each access and records it.

use passproof_mir::common_name;
use passproof_smt::{Memory, Symbol, Term};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::{Access, Effect, Place, Site, Space, World};

/// The contents of every space.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Memories {
    written: SmallVec<[(Space, Memory); 2]>,
    /// Spaces with no entry hold inputs that carry this index: 0 on entry.
    epoch: u64,
}

impl Memories {
    /// Arbitrary contents, equal to those of no other epoch.
    pub fn fresh(epoch: u64) -> Self {
        Self { written: SmallVec::new(), epoch }
    }

    pub fn get(&self, space: Space) -> Memory {
        let written = self.written.iter().find(|(candidate, _)| *candidate == space);
        written.map_or_else(
            || Memory::variable(Symbol::new(common_name(space.name), self.epoch), space.address_bits),
            |entry| entry.1,
        )
    }

    pub fn load(&self, access: &Access) -> Term {
        self.get(access.space).load(access.address, access.bytes)
    }

    pub fn store(&mut self, access: &Access, value: Term) {
        let memory = self.get(access.space).store(access.address, value, access.guard);
        match self.written.iter_mut().find(|(space, _)| *space == access.space) {
            Some(entry) => entry.1 = memory,
            None => self.written.push((access.space, memory)),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Transfer {
    pub site: Site,
    pub place: Place,
    pub value: Term,
    /// The instruction takes effect only if this holds.
    pub guard: Term,
}

#[derive(Clone)]
pub enum Step {
    Load(Access, Term),
    Store(Access, Term),
    /// With the memory that it sees.
    Effect(Box<Effect>, Memories),
    Read(Transfer),
    Write(Transfer),
    /// Control reaches the block at this layout position.
    Enter(usize),
}

impl Step {
    pub fn site(&self) -> Option<Site> {
        match self {
            Self::Load(access, _) | Self::Store(access, _) => Some(access.site),
            Self::Effect(effect, _) => Some(effect.site),
            Self::Read(transfer) | Self::Write(transfer) => Some(transfer.site),
            Self::Enter(_) => None,
        }
    }
}

/// Calls and other effects leave memory as it is.
#[derive(Default)]
pub struct Trace {
    pub memories: Memories,
    pub steps: Vec<Step>,
    pub promises: Vec<Term>,
    promised: FxHashSet<Term>,
    effects: u64,
    watches_registers: bool,
}

impl Trace {
    /// A trace that records register reads and writes too.
    pub fn detailed() -> Self {
        Self { watches_registers: true, ..Self::default() }
    }
}

impl AsMut<Trace> for Trace {
    fn as_mut(&mut self) -> &mut Trace {
        self
    }
}

impl World for Trace {
    fn load(&mut self, access: Access) -> Term {
        let value = self.memories.load(&access);
        self.steps.push(Step::Load(access, value));
        value
    }

    fn store(&mut self, access: Access, value: Term) {
        self.memories.store(&access, value);
        self.steps.push(Step::Store(access, value));
    }

    fn effect(&mut self, effect: Effect) -> u64 {
        self.steps.push(Step::Effect(Box::new(effect), self.memories.clone()));
        self.effects += 1;
        self.effects
    }

    fn promise(&mut self, condition: Term) {
        if self.promised.insert(condition) {
            self.promises.push(condition);
        }
    }

    /// Never, so that a trace means the same whichever side of a pair it follows.
    fn is_promised(&self, _: Term) -> bool {
        false
    }

    fn watches_registers(&self) -> bool {
        self.watches_registers
    }

    fn transfer(&mut self, transfer: Transfer, is_write: bool) {
        self.steps.push(if is_write { Step::Write(transfer) } else { Step::Read(transfer) });
    }
}
