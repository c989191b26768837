//! Where a pass has changed a function, going by its text.

use passproof_mir::{Name, Operand};
use passproof_semantics::{Op, Program, Trait};
use rustc_hash::FxHashSet;

use super::search::Search;
use crate::Mention;
use crate::blocks::{BlockIndex, FlowGraph};
use crate::pair::{Pair, mention};

impl Search {
    /// The first changed instruction of each block that no state has reached.
    pub fn unreached(&self, pair: &Pair) -> Vec<Mention> {
        let kept: FxHashSet<Spelling> = pair.after.ops.iter().map(spelling).collect();
        let blocks = changed_blocks(pair).into_iter().filter(|block| !self.reached.contains(block));
        let first_change = |block: BlockIndex| {
            let mut sites = pair.before[block].sites.clone();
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
pub(super) fn changed_blocks(pair: &Pair) -> Vec<BlockIndex> {
    let code = |program: &Program, block: BlockIndex| -> (u32, Vec<Spelling>) {
        let ops = program.ops_in(block).iter().filter(|op| !op.is(Trait::Meta));
        (program[block].source.number, ops.map(spelling).collect())
    };
    let kept: FxHashSet<_> = pair.after.layout().map(|block| code(&pair.after, block)).collect();
    pair.before.reverse_post_order().filter(|&block| !kept.contains(&code(&pair.before, block))).collect()
}
