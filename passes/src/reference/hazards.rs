//! Which instructions may change places.
//!
//! This goes by operands, traits and memory operands, as a compiler does. It never runs a row's meaning, so that a
//! mistake there cannot hide in both the pass and the checker.

use passproof_mir::{MemoryFlag, Ordering};
use passproof_semantics::{Op, Place, Storage, Term, Trait};
use smallvec::SmallVec;

use super::Context;

/// The bytes from `offset` past a base register.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Extent {
    pub base: Storage,
    /// As wide as an address.
    pub offset: Term,
    pub bytes: i64,
}

#[derive(Clone, Debug, Default)]
pub struct MemoryUse {
    pub loads: bool,
    pub stores: bool,
    /// Volatile or atomic, or with no memory operand to say otherwise.
    pub is_ordered: bool,
    /// A bit for each of the target's separate memories that it may touch.
    pub spaces: u32,
    /// The target fills this in where it can.
    pub extent: Option<Extent>,
}

/// What an instruction reads and writes.
#[derive(Clone, Debug, Default)]
pub struct Footprint {
    pub reads: SmallVec<[Place; 6]>,
    pub writes: SmallVec<[Place; 4]>,
    pub memory: MemoryUse,
    /// Nothing passes it: a call, a branch, a side effect or an unknown opcode.
    pub is_barrier: bool,
}

fn meet(first: &[Place], second: &[Place]) -> bool {
    first.iter().any(|one| second.iter().any(|other| one.overlaps(*other)))
}

/// Whether two runs of bytes, each an offset and a size, share none. Addresses wrap around.
pub(crate) fn are_apart(first: (Term, i64), second: (Term, i64)) -> Term {
    (second.0 - first.0).uge(first.1) & (first.0 - second.0).uge(second.1)
}

impl Footprint {
    pub fn of(op: &Op) -> Self {
        if op.is(Trait::Meta) {
            return Self::default();
        }
        let (loads, stores) = (op.is(Trait::Loads), op.is(Trait::Stores));
        let operands = &op.instruction.memory;
        let is_ordered = operands.is_empty()
            || operands
                .iter()
                .any(|operand| operand.is(MemoryFlag::Volatile) || operand.ordering != Ordering::NotAtomic);
        let barriers = [Trait::SideEffects, Trait::Branch, Trait::Call, Trait::Return];
        let mut footprint: Self = Self {
            memory: MemoryUse {
                loads,
                stores,
                is_ordered: is_ordered && (loads || stores),
                spaces: u32::MAX,
                extent: None,
            },
            is_barrier: op.row.is_none() || barriers.into_iter().any(|barrier| op.is(barrier)),
            ..Self::default()
        };
        for (operand, storage) in op.registers() {
            match operand.is_def() {
                true => footprint.writes.extend_from_slice(storage.places()),
                false => footprint.reads.extend_from_slice(storage.places()),
            }
        }
        footprint
    }

    pub fn reads(&self, storage: &Storage) -> bool {
        meet(&self.reads, storage.places())
    }

    pub fn writes(&self, storage: &Storage) -> bool {
        meet(&self.writes, storage.places())
    }

    /// Whether `later` reads what this writes.
    pub fn feeds(&self, later: &Footprint) -> bool {
        meet(&self.writes, &later.reads)
    }

    /// Whether the two write some of the same bits.
    pub fn overwrites(&self, other: &Footprint) -> bool {
        meet(&self.writes, &other.writes)
    }

    pub fn conflicts_in_registers(&self, other: &Footprint) -> bool {
        self.feeds(other) || other.feeds(self) || self.overwrites(other)
    }

    /// Extents are compared as if their base held one value, so also check that nothing between the two writes it.
    pub fn conflicts_in_memory(&self, other: &Footprint, context: &Context) -> bool {
        let (one, two) = (&self.memory, &other.memory);
        if !(one.loads || one.stores) || !(two.loads || two.stores) {
            return false;
        }
        let miss = || {
            one.extent.as_ref().zip(two.extent.as_ref()).is_some_and(|(first, second)| {
                let is_steady = first.base == second.base && !self.writes(&first.base) && !other.writes(&first.base);
                is_steady && context.holds(are_apart((first.offset, first.bytes), (second.offset, second.bytes)))
            })
        };
        one.is_ordered || two.is_ordered || ((one.stores || two.stores) && one.spaces & two.spaces != 0 && !miss())
    }
}
