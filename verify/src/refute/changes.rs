//! Where a pass has changed a function, going by its text.

use passproof_mir::{Name, Operand};
use passproof_semantics::{Op, Program, Trait};
use rustc_hash::FxHashSet;

use super::search::Search;
use crate::Mention;
use crate::pair::{Pair, mention};

impl Search {
    /// The first changed instruction of each block that no state has reached.
    pub fn unreached(&self, pair: &Pair) -> Vec<Mention> {
        let kept: FxHashSet<Spelling> = pair.after.ops.iter().map(spelling).collect();
        let blocks = changed_blocks(pair).into_iter().filter(|block| !self.reached.contains(block));
        let first_change = |block: usize| {
            let mut sites = pair.before.blocks[block].sites.clone();
            sites.clone().find(|&site| !kept.contains(&spelling(&pair.before.ops[site]))).or(sites.next())
        };
        blocks.filter_map(first_change).map(|site| mention(&pair.before, site)).collect()
    }
}

/// An opcode and its operands, without their flags.
type Spelling = (Name, Vec<Operand>);

fn spelling(op: &Op) -> Spelling {
    (op.instruction.opcode, op.instruction.operands.iter().map(Operand::without_flags).collect())
}

/// The reachable blocks of *before* that *after* does not have as they are, under the same number.
pub(super) fn changed_blocks(pair: &Pair) -> Vec<usize> {
    let code = |program: &Program, block: usize| -> (u32, Vec<Spelling>) {
        let block = &program.blocks[block];
        let ops = program.ops[block.sites.clone()].iter().filter(|op| !op.is(Trait::Meta));
        (block.source.number, ops.map(spelling).collect())
    };
    let kept: FxHashSet<_> = (0..pair.after.blocks.len()).map(|block| code(&pair.after, block)).collect();
    pair.before.graph.order.iter().copied().filter(|&block| !kept.contains(&code(&pair.before, block))).collect()
}
