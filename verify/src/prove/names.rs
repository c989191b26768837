//! Names for the unknowns of a proof. Two unknowns with one name are equal, so each name holds its node.
//!
//! A *generation* names all that is unknown after some event: [`Memories::fresh`] makes a memory of it, and as the
//! `epoch` of [`Registers`] it gives a value to each register that has not been written since.
//!
//! [`Memories::fresh`]: passproof_semantics::Memories::fresh
//! [`Registers`]: passproof_semantics::Registers

use passproof_semantics::Site;
use passproof_smt::{Symbol, Term};

use super::product::NodeId;

pub(super) type Generation = u64;

/// That of the registers until the first call.
pub(super) const AT_ENTRY: Generation = 0;
/// That of the memory which invariant loads read.
pub(super) const UNCHANGING: Generation = 1;

const INDEX_BITS: u32 = 24;

fn in_node(node: NodeId, index: usize) -> u64 {
    (node.index() as u64 + 1) << INDEX_BITS | index as u64
}

pub(super) fn at_meet(node: NodeId) -> Generation {
    in_node(node, 0)
}

/// After the effect of `node` that has `earlier_effects` in front of it. Both sides use it for an effect that matches.
pub(super) fn after_effect(node: NodeId, earlier_effects: usize) -> Generation {
    in_node(node, earlier_effects + 1)
}

/// After an effect that only *after* has.
pub(super) fn after_unmatched_effect(node: NodeId, site: Site) -> Generation {
    in_node(node, (1 << (INDEX_BITS - 1)) + site)
}

pub(super) fn at_loop_header(node: NodeId) -> Generation {
    in_node(node, (1 << INDEX_BITS) - 1)
}

/// Makes the variables of one node.
pub(super) struct Variables {
    name: &'static str,
    node: NodeId,
    count: usize,
}

impl Variables {
    pub fn new(name: &'static str, node: NodeId) -> Self {
        Self { name, node, count: 0 }
    }

    pub fn undefined(&mut self, bits: u32) -> Term {
        self.count += 1;
        Term::undefined(Symbol::new(self.name, in_node(self.node, self.count)), bits)
    }

    pub fn fresh(&mut self, bits: u32) -> Term {
        self.count += 1;
        Term::variable(Symbol::new(self.name, in_node(self.node, self.count)), bits)
    }
}
