//! For loops that have changed shape, as under the pipeliner: the same check, of the runs that make only a few trips.
//!
//! The changed loops get no cut point, so each number of trips is one path, and no invariant is needed.

use passproof_semantics::{DecodeError, Op, Program, Trait};
use rustc_hash::FxHashSet;

use super::cut_points::CutPoints;
use super::decider::Decider;
use super::product::Product;
use super::{allow_copies, allowance_for, fixpoint, samples_for};
use crate::blocks::{BlockIndex, FlowGraph};
use crate::pair::Pair;
use crate::sides::Sides;
use crate::thrift::Thrift;

/// Four trips run the kernel of a pipeline with four stages. The second bound is for a loop with a constant count.
const BOUNDS: [usize; 2] = [4, 8];

/// How many trips of each changed loop the sides are shown to agree for, if any.
pub(crate) fn proved_trips(pair: &mut Pair) -> Result<Option<usize>, DecodeError> {
    let changed = changed_loops(Sides::programs(pair));
    if changed.is_empty() {
        return Ok(None);
    }
    let samples = samples_for(pair);
    let cut_points = CutPoints::around(Sides::programs(pair), |number| changed.contains(&number));
    for trips in BOUNDS {
        let Ok(product) = Product::bounded(Sides::programs(pair), &cut_points, trips) else { return Ok(None) };
        allow_copies(pair, &product);
        let mut decider = Decider::new(&samples, trips as u64 * allowance_for(pair), Thrift::None);
        let result = fixpoint::last_round(pair, &product, &mut decider)?;
        if let Some((gap, _)) = result.gap {
            log::debug!("{}: no proof for {trips} trips: {}", pair.before.function.name, gap.reason);
            return Ok(None);
        }
        // Otherwise some loop never ends so soon, and nothing has been shown of it.
        if !result.misses_cut_point {
            return Ok(Some(trips));
        }
    }
    Ok(None)
}

/// The numbers of the blocks that are loops by themselves, and that the other side lacks or ends with other branches.
fn changed_loops(programs: Sides<&Program>) -> FxHashSet<u32> {
    let loops = programs.map(|program| {
        let is_loop = |&block: &BlockIndex| program.successors(block).any(|next| next == block);
        let blocks = program.layout().filter(is_loop);
        blocks.map(|block| (program[block].source.number, branches(program, block))).collect::<FxHashSet<_>>()
    });
    loops.before.symmetric_difference(&loops.after).map(|(number, _)| *number).collect()
}

fn branches(program: &Program, block: BlockIndex) -> Vec<&'static str> {
    program.ops_in(block).iter().filter(|op| op.is(Trait::Branch)).map(Op::opcode).collect()
}
