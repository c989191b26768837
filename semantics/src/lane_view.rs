//! On a GPU, a way to run a function in which a vector write needs no mask.
//!
//! Under a mask a write leaves `active ? new : old`. Register allocation changes what `old` is, so the two sides would
//! have no term in common. In this view a register holds what the lane has *if it is active*, and a write replaces that.
//! Where the lane may be switched off, its registers are copied to a bank. Where it may come back on, they are taken from
//! there. The target works out which bank belongs to which write of the mask.

use std::collections::BTreeSet;
use std::sync::Arc;

use passproof_smt::{Symbol, Term};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Site, Slot};

#[derive(Clone, Default)]
pub struct LaneView {
    /// The vector registers that only active lanes touch. All others are still written under the mask.
    pub(crate) registers: FxHashSet<Slot>,
    /// Those of them in which undefined values have one name. None across frame layout, where values keep their registers.
    pub renamed: Arc<FxHashSet<Slot>>,
    /// Each has the registers that are written while a lane waits in it, each with the slot that keeps the lane's value.
    pub(crate) banks: Vec<Vec<(Slot, Slot)>>,
    /// For each block, the banks in which a lane may wait as it is left.
    pub(crate) banks_at_ends: Vec<BTreeSet<usize>>,
    /// The registers in which an old value may outlast a write.
    pub(crate) lasting: FxHashSet<Slot>,
    /// The instructions that compute with vector registers, each with their positions. See [`crate::World::compute`].
    pub(crate) computations: FxHashMap<Site, Vec<usize>>,
    pub(crate) switches: FxHashMap<Site, Switch>,
}

/// Where an earlier value of the mask was seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum MaskAt {
    Entry,
    /// Just ahead of the latest run of this instruction.
    Ahead(Site),
}

/// What a write of the mask does.
#[derive(Clone, Copy, Default)]
pub(crate) struct Switch {
    /// A later switch restores the mask that this one finds.
    pub saves_mask: bool,
    /// It is known to give this value again.
    pub restores: Option<MaskAt>,
    /// Nothing sees its mask until a later switch restores another, so its lanes go on waiting.
    pub is_deferred: bool,
    pub parks_in: Option<usize>,
    /// Lanes may be waiting in that bank already.
    pub adds_to_bank: bool,
    pub wakes_from: Option<usize>,
    /// It switches off every lane that was active, so that all active lanes come from that bank.
    pub replaces_lanes: bool,
    /// No lane waits in that bank afterwards.
    pub empties_bank: bool,
    /// It leaves on only lanes that the block's previous switch woke, as an `else` does.
    pub keeps_only_woken: bool,
    /// It switches off only lanes that were active ahead of the block's previous switch.
    pub parks_only_others: bool,
}

impl MaskAt {
    /// Where one dword of the value is kept.
    pub fn slot(self, dword: usize) -> Slot {
        let number = match self {
            Self::Entry => 0,
            Self::Ahead(site) => site + 1,
        };
        Slot::ghost("an earlier mask", number as u32, dword as u32)
    }
}

impl LaneView {
    /// Whether a virtual register that no path of the wave reads again is dead in every lane.
    pub fn follows_liveness(&self, slot: Slot) -> bool {
        slot.virtual_register().is_some() && !self.lasting.contains(&slot)
    }

    /// The registers whose values do not matter if `block` is left with no lane active, as each lane has them in its bank.
    pub fn idle_after(&self, block: usize) -> FxHashSet<Slot> {
        let registers =
            |&bank: &usize| self.banks[bank].iter().map(|&(register, _)| register).collect::<FxHashSet<_>>();
        self.banks_at_ends[block].iter().map(registers).reduce(|all, next| &all & &next).unwrap_or_default()
    }
}

/// An undefined value is named after its register, which an allocator changes. Only for vector values: their computations
/// keep two of them from cancelling out.
pub fn alike_if_undefined(value: Term) -> Term {
    if !value.without_poison().is_wholly_undefined() {
        return value;
    }
    Term::undefined(Symbol::new("undefined on both sides", value.width().into()), value.width())
        .poisoned_if(value.poison())
}
