//! What a proof has assumed, and where it fails.

use std::collections::BTreeSet;

use passproof_mir::ir::Disjoint;
use passproof_semantics::{Effect, Place, Program, Site};
use passproof_smt::Symbol;

use crate::blocks::BlockIndex;

/// Two accesses of *before*, and the IR's reason why they do not overlap.
pub(crate) type Separated = (Site, Site, Disjoint);

/// An obligation that could not be proved.
#[derive(Clone, Debug)]
pub(crate) struct Gap {
    pub reason: String,
    /// Its kind, worded alike wherever it occurs.
    pub obstacle: String,
    /// The obstacle is something that has no model.
    pub is_unmodelled: bool,
    /// The proof may go through if the two sides are compared later.
    pub is_at_cut_point: bool,
    /// The block of *before* in which it arose.
    pub block: Option<BlockIndex>,
    /// Accesses of *before* that have changed places though they may overlap.
    pub crossed: BTreeSet<[Site; 2]>,
}

impl Gap {
    pub(crate) fn new(reason: impl Into<String>, obstacle: impl Into<String>) -> Self {
        Self {
            reason: reason.into(),
            obstacle: obstacle.into(),
            is_unmodelled: false,
            is_at_cut_point: false,
            block: None,
            crossed: BTreeSet::new(),
        }
    }

    pub(super) fn unmodelled(what: &str) -> Self {
        Self { is_unmodelled: true, ..Self::new(what, what) }
    }

    pub(super) fn at(program: &Program, site: Site, what: &str) -> Self {
        let op = &program.ops[site];
        Self::new(format!("`{}` {what}", op.instruction), format!("{} that {what}", op.opcode()))
    }

    pub(super) fn at_effect(program: &Program, effect: &Effect, what: &str) -> Self {
        Self::at(program, effect.site, what).blamed_on(effect)
    }

    pub(super) fn in_register(place: Place) -> Self {
        Self::new(format!("{place} may differ"), "a register that may differ")
    }

    pub(super) fn at_cut_point(self) -> Self {
        Self { is_at_cut_point: true, ..self }
    }

    /// Blames the gap on `effect` if that has no model.
    pub(super) fn blamed_on(self, effect: &Effect) -> Self {
        if effect.kind.is_modelled() { self } else { self.behind(Some(Symbol::new(effect.label, 0))) }
    }

    /// Blames the gap on an opcode with no model, unless it is blamed on one already.
    pub fn behind(self, unknown: Option<Symbol>) -> Self {
        let Some(unknown) = unknown else { return self };
        if self.is_unmodelled {
            return self;
        }
        let name = unknown.name();
        Self {
            reason: format!("{}, and {name} has no model", self.reason),
            obstacle: name.to_string(),
            is_unmodelled: true,
            ..self
        }
    }
}
