//! The edges that leave a block other than by a branch: to landing pads, from `asm goto`, and from opcodes with no model.

use std::ops::Range;

use passproof_mir::{Block, Operand};

use crate::{Op, Program, Site, Storage, Trait};

fn is_call(op: &Op) -> bool {
    (op.is(Trait::Call) && !op.is(Trait::Return)) || (op.row.is_none() && op.mask().is_some())
}

fn names_block(op: &Op) -> bool {
    op.instruction.operands.iter().any(|operand| matches!(operand, Operand::Block(_)))
}

fn is_asm_goto_target(block: &Block) -> bool {
    block.attributes.is_some_and(|text| text.contains("inlineasm-br-indirect-target"))
}

impl Program<'_> {
    fn landing_pads(&self, block: usize) -> impl Iterator<Item = usize> {
        self.blocks[block].successors.iter().copied().filter(|&next| self.blocks[next].source.is_landing_pad)
    }

    /// The landing pads in which the call at `site` may continue. It is the call of the `invoke`: the last one that an
    /// `EH_LABEL` follows, or with no labels the last of all.
    pub(crate) fn unwind_targets(&self, block: usize, site: Site) -> Vec<usize> {
        let pads: Vec<usize> = self.landing_pads(block).collect();
        if pads.is_empty() {
            return pads;
        }
        let sites = self.blocks[block].sites.clone();
        let last_call = |within: Range<Site>| within.rev().find(|&site| is_call(&self.ops[site]));
        let last_label = sites.clone().rfind(|&site| self.ops[site].opcode() == "EH_LABEL");
        let invoke = last_label.and_then(|label| last_call(sites.start..label)).or_else(|| last_call(sites));
        if invoke == Some(site) { pads } else { Vec::new() }
    }

    /// A callee that returns its first argument is said to keep that register, but the unwinder puts the exception there.
    pub(crate) fn kept_only_by_return(&self, call: &Op) -> Vec<Storage> {
        let is_own =
            |register: &&Storage| !self.abi.callee_saved.iter().chain(self.abi.fixed()).any(|it| it.overlaps(register));
        let kept = self.preserved_by(call).filter(|_| call.mask().is_some_and(|mask| mask.ends_with("_thisreturn")));
        let is_argument = |register: &&Storage| call.uses().any(|(_, used)| used.overlaps(register));
        kept.iter().flat_map(|kept| kept.iter()).filter(is_own).filter(is_argument).cloned().collect()
    }

    /// The successors that no branch, call or fall-through of the block leads to. Any instruction with no model may.
    pub(crate) fn unexplained_successors(&self, block: usize) -> Vec<usize> {
        let ops = &self.ops[self.blocks[block].sites.clone()];
        let has_branch = ops.iter().any(|op| op.is(Trait::Branch));
        // An indirect branch may go to any successor, and so may a block that shows no branch at all.
        let goes_anywhere = !has_branch || ops.iter().any(|op| op.is(Trait::Branch) && !names_block(op));
        let falls_through = !ops.iter().rfind(|op| !op.is(Trait::Meta)).is_some_and(|op| op.is(Trait::Barrier));
        let is_explained = |next: usize| {
            let source = self.blocks[next].source;
            if source.is_landing_pad {
                return ops.iter().any(is_call);
            }
            let is_named = |op: &Op| op.instruction.operands.contains(&Operand::Block(source.number));
            if is_asm_goto_target(source) && ops.iter().any(|op| op.opcode() == "INLINEASM_BR" && !names_block(op)) {
                return false;
            }
            goes_anywhere || ops.iter().any(is_named) || (falls_through && next == block + 1)
        };
        self.blocks[block].successors.iter().copied().filter(|&next| !is_explained(next)).collect()
    }

    /// The first instruction at which control may leave the block for another.
    pub fn first_exit(&self, block: usize) -> Option<Site> {
        let has_unexplained = !self.unexplained_successors(block).is_empty();
        self.blocks[block].sites.clone().find(|&site| {
            let op = &self.ops[site];
            op.is(Trait::Branch)
                || (is_call(op) && !self.unwind_targets(block, site).is_empty())
                || (op.row.is_none() && (has_unexplained || names_block(op)))
        })
    }

    /// The one successor that only the end of the block leads to, if no other block leads there.
    pub(crate) fn normal_successor(&self, block: usize) -> Option<usize> {
        let successors = self.blocks[block].successors.iter().copied();
        let mut normal = successors.filter(|&next| !self.blocks[next].source.is_landing_pad);
        let is_only_invoke = self.blocks[block].successors.len() > 1 && self.unexplained_successors(block).is_empty();
        match (normal.next(), normal.next()) {
            (Some(next), None) if is_only_invoke && self.graph.predecessors[next].len() == 1 => Some(next),
            _ => None,
        }
    }
}
