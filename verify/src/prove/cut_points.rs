//! Which block of *after* stands for which block of *before*. This is guesswork: a bad guess only loses a proof.

use std::collections::VecDeque;
use std::hash::Hash;

use passproof_semantics::{Program, Trait};
use rustc_hash::FxHashMap;

use crate::blocks::{BlockIndex, BlockMap, FlowGraph};
use crate::sides::{Programs, SideId, Sides};

/// How far to look for the next cut points.
const MOST_BLOCKS_BETWEEN: usize = 32;

/// Pairs of blocks at whose starts the two sides are compared.
#[derive(Clone)]
pub(super) struct CutPoints {
    /// For each block of a side, its partner on the other.
    partners: Sides<BlockMap<Option<BlockIndex>>>,
}

/// An edge of one side from a cut point to the next, which a pass may have split.
pub(super) struct CutEdge {
    pub through: Vec<BlockIndex>,
    pub to: BlockIndex,
}

/// Whether control may leave the function from this block.
pub(super) fn may_leave(program: &Program, block: BlockIndex) -> bool {
    program.successors(block).all(|next| program[next].source.is_landing_pad)
        || program.ops_in(block).iter().any(|op| op.is(Trait::Return))
}

/// Whether the block has one way in and one way out, as one that splits an edge has.
fn lies_on_edge(program: &Program, block: BlockIndex) -> bool {
    block != BlockIndex::ENTRY
        && program.predecessors(block).len() == 1
        && program.successors(block).len() == 1
        && !may_leave(program, block)
}

/// Of a block that lies on an edge.
fn only_successor(program: &Program, block: BlockIndex) -> BlockIndex {
    BlockIndex::new(program[block].successors[0])
}

fn is_loop_header(program: &Program, block: BlockIndex) -> bool {
    program.predecessors(block).any(|from| program.graph.retreats(from.index(), block.index()))
}

impl CutPoints {
    /// Pairs blocks by number, name, successor lists or layout: whichever leaves the fewest that branch differently.
    pub fn guess(programs: Programs) -> Self {
        let mismatches = |guess: &Self| {
            programs.before.reverse_post_order().filter(|&block| guess.paired_edges(programs, block).is_none()).count()
        };
        let by_number = Self::by_key(programs, |program, block| Some(program[block].source.number));
        if mismatches(&by_number) == 0 {
            return by_number;
        }
        let by_name = Self::by_key(programs, |program, block| {
            let source = program[block].source;
            source.name.or(source.attributes.filter(|text| text.contains("%ir-block.")))
        });
        let by_layout = Self::by_key(programs, |_, block| Some(block));
        // A pass may turn a branch round, and move the empty block on one of its edges to the other.
        let but_for_edges = Self::by_key(programs, |program, block| {
            let is_empty = program.ops_in(block).iter().all(|op| op.is(Trait::Branch));
            (!is_empty || !lies_on_edge(program, block)).then_some(program[block].source.number)
        });
        let guesses = [by_number, by_name, Self::entries(programs), by_layout].map(|guess| guess.spread(programs));
        let mut best = guesses
            .into_iter()
            .chain([but_for_edges])
            .min_by_key(mismatches)
            .unwrap_or_else(|| Self::entries(programs));
        best.prune(programs);
        best
    }

    /// Pairs blocks by number, but for those that `is_unrolled` names by it.
    pub fn around(programs: Programs, is_unrolled: impl Fn(u32) -> bool) -> Self {
        Self::by_key(programs, |program, block| Some(program[block].source.number).filter(|&it| !is_unrolled(it)))
    }

    /// The cut point at this block of *before*.
    pub fn at(&self, before: BlockIndex) -> Option<Sides<BlockIndex>> {
        Some(Sides::new(before, self.partners.before[before]?))
    }

    pub fn contains(&self, side: SideId, block: BlockIndex) -> bool {
        self.partners[side][block].is_some()
    }

    /// Removes the cut point at this block of *before*, unless it is the entry or cuts a loop. Says whether it did.
    pub fn remove(&mut self, programs: Programs, before: BlockIndex) -> bool {
        let Some(after) = self.partners.before[before] else { return false };
        if before == BlockIndex::ENTRY
            || is_loop_header(programs.before, before)
            || is_loop_header(programs.after, after)
        {
            return false;
        }
        self.partners.before[before] = None;
        self.partners.after[after] = None;
        true
    }

    /// The edges out of the cut point at this block of *before*, in pairs, if the two sides branch alike there.
    pub fn paired_edges(&self, programs: Programs, block: BlockIndex) -> Option<Vec<Sides<CutEdge>>> {
        let start = self.at(block)?;
        let of_side = |side: SideId| -> Option<Vec<CutEdge>> {
            programs[side].successors(start[side]).map(|next| self.edge_through(programs[side], side, next)).collect()
        };
        let (before, mut after) = (of_side(SideId::Before)?, of_side(SideId::After)?);
        let mut pairs = Vec::with_capacity(before.len());
        for edge in before {
            let position = after.iter().position(|other| self.partners.before[edge.to] == Some(other.to))?;
            pairs.push(Sides::new(edge, after.remove(position)));
        }
        after.is_empty().then_some(pairs)
    }

    fn edge_through(&self, program: &Program, side: SideId, mut block: BlockIndex) -> Option<CutEdge> {
        let mut through = Vec::new();
        while !self.contains(side, block) {
            if !lies_on_edge(program, block) {
                return None;
            }
            through.push(block);
            block = only_successor(program, block);
        }
        Some(CutEdge { through, to: block })
    }

    /// Only the entry blocks.
    fn entries(programs: Programs) -> Self {
        let mut cut_points = Self { partners: programs.map(|program| BlockMap::filled(program, None)) };
        cut_points.insert(Sides::new(BlockIndex::ENTRY, BlockIndex::ENTRY));
        cut_points
    }

    /// Pairs the blocks unless one has a partner already. Says whether it did.
    fn insert(&mut self, Sides { before, after }: Sides<BlockIndex>) -> bool {
        if self.contains(SideId::Before, before) || self.contains(SideId::After, after) {
            return false;
        }
        self.partners.before[before] = Some(after);
        self.partners.after[after] = Some(before);
        true
    }

    /// Pairs the blocks that have one key. Blocks that share a key are paired in layout order.
    fn by_key<K: Hash + Eq>(programs: Programs, key: impl Fn(&Program, BlockIndex) -> Option<K>) -> Self {
        let keyed_blocks = |program: &Program| -> Vec<(K, BlockIndex)> {
            let blocks = program.layout().skip(1).filter(|&block| program.graph.is_reachable(block.index()));
            blocks.filter_map(|block| Some((key(program, block)?, block))).collect()
        };
        let mut unpaired: FxHashMap<K, VecDeque<BlockIndex>> = FxHashMap::default();
        for (key, after) in keyed_blocks(programs.after) {
            unpaired.entry(key).or_default().push_back(after);
        }
        let mut cut_points = Self::entries(programs);
        for (key, before) in keyed_blocks(programs.before) {
            if let Some(after) = unpaired.get_mut(&key).and_then(VecDeque::pop_front) {
                cut_points.insert(Sides::new(before, after));
            }
        }
        cut_points
    }

    /// Pairs the successors of cut points in the order of their lists, stepping over split edges.
    fn spread(mut self, programs: Programs) -> Self {
        let mut pending: Vec<_> = programs.before.layout().filter_map(|block| self.at(block)).collect();
        while let Some(blocks) = pending.pop() {
            let successors = Sides::from_fn(|side| programs[side].successors(blocks[side]));
            if successors.before.len() != successors.after.len() {
                continue;
            }
            for (before, after) in successors.before.zip(successors.after) {
                let next = self.past_split_edges(programs, Sides::new(before, after));
                if self.insert(next) {
                    pending.push(next);
                }
            }
        }
        self
    }

    /// Advances one side for as long as it alone stands on a split edge.
    fn past_split_edges(&self, programs: Programs, mut blocks: Sides<BlockIndex>) -> Sides<BlockIndex> {
        loop {
            let is_split =
                Sides::from_fn(|side| !self.contains(side, blocks[side]) && lies_on_edge(programs[side], blocks[side]));
            if is_split.before == is_split.after {
                return blocks;
            }
            let side = if is_split.before { SideId::Before } else { SideId::After };
            blocks[side] = only_successor(programs[side], blocks[side]);
        }
    }

    /// Removes cut points until both sides can reach the same ones from each of those that are left.
    fn prune(&mut self, programs: Programs) {
        let order: Vec<_> = programs.before.reverse_post_order().collect();
        for (rank, &block) in order.iter().enumerate() {
            while let Some(start) = self.at(block) {
                // Both as blocks of *before*.
                let before = self.next_cut_points(programs.before, SideId::Before, start.before);
                let after = self.next_cut_points(programs.after, SideId::After, start.after);
                let after: Vec<_> = after.into_iter().filter_map(|next| self.partners.after[next]).collect();
                if before.len() == after.len() && before.iter().all(|next| after.contains(next)) {
                    break;
                }
                let first = order[rank + 1..].iter().find(|next| before.contains(next) || after.contains(next));
                let Some(&first) = first else { break };
                if !self.remove(programs, first) {
                    break;
                }
            }
        }
    }

    fn next_cut_points(&self, program: &Program, side: SideId, block: BlockIndex) -> Vec<BlockIndex> {
        let mut between = vec![block];
        let mut found = Vec::new();
        let mut visited = 0;
        while visited < between.len().min(MOST_BLOCKS_BETWEEN) {
            for next in program.successors(between[visited]) {
                let list = if self.contains(side, next) { &mut found } else { &mut between };
                if !list.contains(&next) {
                    list.push(next);
                }
            }
            visited += 1;
        }
        found
    }
}
