//! AArch64's own passes, and the reference for `aarch64-ldst-opt`.

mod block;
mod faults;
mod forwarding;
mod indexing;
mod pairing;
mod rules;
mod sketches;

use passproof_mir::Function;

use crate::{Context, Pass, Reference};
use block::Block;
pub(super) use block::extent;
pub(super) use sketches::SUITES;

const fn pass(name: &'static str, class: &'static str) -> Pass {
    Pass::new(name, class).at_home_on("aarch64-linux-gnu", "generic")
}

pub(crate) static PASSES: &[Pass] = &[
    pass("aarch64-ldst-opt", "AArch64LoadStoreOpt").keeping_values().with_reference(&MERGING),
    pass("aarch64-mi-peephole-opt", "AArch64MIPeepholeOpt"),
    pass("aarch64-condopt", "AArch64ConditionOptimizer"),
    pass("aarch64-copyelim", "AArch64RedundantCopyElimination"),
];

static MERGING: Reference = Reference { rewrite: merge, faults: faults::ALL };

/// Tries one kind of rewrite on the instruction at a position, and tells whether it changed anything.
type Rewrite = fn(&mut Block, usize) -> Option<()>;

/// In an order in which each makes work for the later ones.
const REWRITES: [Rewrite; 5] = [
    forwarding::forward_store,
    pairing::widen_zero_stores,
    pairing::pair,
    indexing::fold_update,
    indexing::fold_far_offset,
];

fn merge(function: &mut Function, context: &Context) {
    if !function.classes.is_empty() {
        return;
    }
    let spare = block::spare_registers(function, context);
    for source in &mut function.blocks {
        let mut block = Block::new(std::mem::take(&mut source.instructions), spare.clone(), context);
        for rewrite in REWRITES {
            let mut position = 0;
            while position < block.entries.len() {
                position += usize::from(rewrite(&mut block, position).is_none());
            }
        }
        source.instructions = block.entries.into_iter().map(|entry| entry.instruction).collect();
    }
}
