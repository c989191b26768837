//! What the nodes of a round share.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use passproof_semantics::{Definitions, Site};

use super::decider::Decider;
use super::gap::{Gap, Separated};
use super::history::History;
use super::live::Live;
use super::product::{NodeId, Product};
use super::sweep::Sweep;
use super::twins::OperandNames;
use crate::blocks::BlockMap;
use crate::pair::Pair;
use crate::sides::{SideId, Sides};

pub(super) struct Context<'a, 'v> {
    pub pair: &'a Pair<'a>,
    pub product: &'a Product,
    pub decider: &'a mut Decider<'v>,
    live: OnceCell<Sides<Live>>,
    /// The blocks of *before* that a pointer into its frame may get to.
    pub after_escape: OnceCell<BlockMap<bool>>,
    /// `None` without the solver.
    pub sweep: Option<Sweep>,
    pub operand_names: OperandNames,
    pub history: History,
    /// That of the previous round, for loads that *after* makes earlier than *before*.
    pub previous_history: History,
    pub result: RoundResult,
}

/// The values of each side's SSA registers, which last for a round.
pub(super) type SsaValues = Sides<Definitions>;

impl<'a, 'v> Context<'a, 'v> {
    pub fn new(pair: &'a Pair<'a>, product: &'a Product, decider: &'a mut Decider<'v>) -> Self {
        Self {
            pair,
            product,
            decider,
            live: OnceCell::new(),
            after_escape: OnceCell::new(),
            sweep: None,
            operand_names: OperandNames::default(),
            history: History::default(),
            previous_history: History::default(),
            result: RoundResult::default(),
        }
    }

    pub fn live(&self, side: SideId) -> &Live {
        &self.live.get_or_init(|| Sides::programs(self.pair).map(Live::of))[side]
    }

    /// The side whose instructions name the spill slots of `side`. After frame layout none does, and the slots of
    /// *before* are where those of *after* are.
    pub fn owner_of_spill_slots(&self, side: SideId) -> SideId {
        if self.pair.relation.frame.is_layout() { SideId::Before } else { side }
    }

    /// Drops what the previous round showed, since it may rest on a wrong invariant.
    pub fn begin_round(&mut self) {
        self.previous_history = std::mem::take(&mut self.history);
        self.result = RoundResult::default();
        // In a lane view, the twins keep the sides in the same terms.
        self.sweep = (self.decider.uses_solver && self.pair.before.view().is_none()).then(Sweep::default);
    }
}

#[derive(Default)]
pub(super) struct RoundResult {
    pub assumptions: BTreeSet<Separated>,
    /// The first gap, with the node that it arose in.
    pub gap: Option<(Gap, NodeId)>,
    /// *After* made a load that *before* may make later.
    pub may_have_hoisted: bool,
    /// No run got to some cut point.
    pub misses_cut_point: bool,
    /// The node that a new gap is charged to.
    pub current_node: NodeId,
    /// Accesses of *before* that have changed places though they may overlap.
    pub crossed: BTreeSet<[Site; 2]>,
}

impl RoundResult {
    pub fn fail(&mut self, gap: impl FnOnce() -> Gap) {
        if self.gap.is_none() {
            self.gap = Some((gap(), self.current_node));
        }
    }

    pub fn has_failed(&self) -> bool {
        self.gap.is_some()
    }

    pub fn failed_node(&self) -> Option<NodeId> {
        self.gap.as_ref().map(|&(_, node)| node)
    }
}
