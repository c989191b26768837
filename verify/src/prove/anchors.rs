//! Which block of *after* stands for which block of *before*. This is guesswork: a bad guess only loses a proof.

use std::collections::VecDeque;

use passproof_semantics::{Program, Trait};
use rustc_hash::FxHashMap;

/// How far to look for the next anchors.
const MOST_BLOCKS_BETWEEN: usize = 32;

/// Pairs of blocks, by layout position, at whose starts the two sides are compared.
#[derive(Clone)]
pub(super) struct Anchors([Vec<Option<usize>>; 2]);

/// The blocks on an edge between two anchors, and the anchor that it leads to.
pub(super) type Passage = (Vec<usize>, usize);

/// Whether control may leave the function from this block.
pub(super) fn may_leave(program: &Program, block: usize) -> bool {
    let block = &program.blocks[block];
    block.successors.iter().all(|&next| program.blocks[next].source.is_landing_pad)
        || program.ops[block.sites.clone()].iter().any(|op| op.is(Trait::Return))
}

fn passes_through(program: &Program, block: usize) -> bool {
    block != 0
        && program.graph.predecessors[block].len() == 1
        && program.blocks[block].successors.len() == 1
        && !may_leave(program, block)
}

fn heads_loop(program: &Program, block: usize) -> bool {
    program.graph.predecessors[block].iter().any(|&from| program.graph.retreats(from, block))
}

impl Anchors {
    pub fn guess(sides: [&Program; 2]) -> Self {
        let numbered = Self::by_key(sides, |program, block| Some(program.blocks[block].source.number));
        let irregular = |anchors: &Self| {
            sides[0].graph.order.iter().filter(|&&block| anchors.passages(sides, block).is_none()).count()
        };
        if irregular(&numbered) == 0 {
            return numbered;
        }
        let named = Self::by_key(sides, |program, block| {
            let source = program.blocks[block].source;
            source.name.or(source.attributes.filter(|text| text.contains("%ir-block.")))
        });
        let placed = Self::by_key(sides, |_, block| Some(block));
        let guesses = [numbered, named, Self::entries(sides), placed].map(|guess| guess.spread(sides));
        let mut best = guesses.into_iter().min_by_key(irregular).unwrap_or_else(|| Self::entries(sides));
        best.reconcile(sides);
        best
    }

    /// Only the entry blocks.
    pub fn entries(sides: [&Program; 2]) -> Self {
        let mut anchors = Self(sides.map(|program| vec![None; program.blocks.len()]));
        anchors.pair(0, 0);
        anchors
    }

    /// The anchor of the other side that goes with `block` of `side`.
    pub fn partner(&self, side: usize, block: usize) -> Option<usize> {
        self.0[side][block]
    }

    /// Gives up the anchor at this block of *before*, unless a loop needs it.
    pub fn lift(&mut self, sides: [&Program; 2], block: usize) -> bool {
        let partner = self.0[0][block]
            .filter(|&partner| block != 0 && !heads_loop(sides[0], block) && !heads_loop(sides[1], partner));
        partner.inspect(|&partner| (self.0[0][block], self.0[1][partner]) = (None, None)).is_some()
    }

    /// The edges out of an anchor, in pairs, if the two sides branch alike there.
    pub fn passages(&self, sides: [&Program; 2], block: usize) -> Option<Vec<[Passage; 2]>> {
        let starts = [block, self.partner(0, block)?];
        let of_side = |side: usize| -> Option<Vec<Passage>> {
            sides[side].blocks[starts[side]]
                .successors
                .iter()
                .map(|&next| self.passage(sides[side], side, next))
                .collect()
        };
        let (before, mut after) = (of_side(0)?, of_side(1)?);
        let mut pairs = Vec::with_capacity(before.len());
        for passage in before {
            let position = after.iter().position(|other| self.partner(0, passage.1) == Some(other.1))?;
            pairs.push([passage, after.remove(position)]);
        }
        after.is_empty().then_some(pairs)
    }

    fn passage(&self, program: &Program, side: usize, mut block: usize) -> Option<Passage> {
        let mut blocks = Vec::new();
        while self.partner(side, block).is_none() {
            if !passes_through(program, block) {
                return None;
            }
            blocks.push(block);
            block = program.blocks[block].successors[0];
        }
        Some((blocks, block))
    }

    fn pair(&mut self, before: usize, after: usize) -> bool {
        let is_free = self.0[0][before].is_none() && self.0[1][after].is_none();
        if is_free {
            (self.0[0][before], self.0[1][after]) = (Some(after), Some(before));
        }
        is_free
    }

    /// Pairs the blocks that have one key. Blocks that share a key are paired in layout order.
    fn by_key<K: std::hash::Hash + Eq>(sides: [&Program; 2], key: impl Fn(&Program, usize) -> Option<K>) -> Self {
        let mut anchors = Self::entries(sides);
        let keyed = |side: usize| {
            let blocks = (1..sides[side].blocks.len()).filter(move |&block| sides[side].graph.is_reachable(block));
            blocks.filter_map(|block| Some((key(sides[side], block)?, block))).collect::<Vec<_>>()
        };
        let mut waiting: FxHashMap<K, VecDeque<usize>> = FxHashMap::default();
        keyed(1).into_iter().for_each(|(key, block)| waiting.entry(key).or_default().push_back(block));
        for (key, block) in keyed(0) {
            if let Some(partner) = waiting.get_mut(&key).and_then(VecDeque::pop_front) {
                anchors.pair(block, partner);
            }
        }
        anchors
    }

    /// Pairs the successors of anchors in the order of their lists, stepping over split edges.
    fn spread(mut self, sides: [&Program; 2]) -> Self {
        let mut pending: Vec<[usize; 2]> =
            self.0[0].iter().enumerate().filter_map(|(block, partner)| Some([block, (*partner)?])).collect();
        while let Some(blocks) = pending.pop() {
            let [before, after] = [0, 1].map(|side| &sides[side].blocks[blocks[side]].successors);
            for (&one, &other) in before.iter().zip(after).filter(|_| before.len() == after.len()) {
                let mut next = [one, other];
                let is_split = |next: [usize; 2], side: usize| {
                    self.partner(side, next[side]).is_none() && passes_through(sides[side], next[side])
                };
                while is_split(next, 0) != is_split(next, 1) {
                    let side = usize::from(is_split(next, 1));
                    next[side] = sides[side].blocks[next[side]].successors[0];
                }
                if self.pair(next[0], next[1]) {
                    pending.push(next);
                }
            }
        }
        self
    }

    /// Lifts anchors until both sides can reach the same ones from each of those that are left.
    fn reconcile(&mut self, sides: [&Program; 2]) {
        let order = &sides[0].graph.order;
        for (rank, &block) in order.iter().enumerate() {
            while let Some(partner) = self.partner(0, block) {
                let before = self.next_anchors(sides[0], 0, block);
                let after: Vec<usize> = self
                    .next_anchors(sides[1], 1, partner)
                    .into_iter()
                    .filter_map(|next| self.partner(1, next))
                    .collect();
                if before.len() == after.len() && before.iter().all(|next| after.contains(next)) {
                    break;
                }
                let mut reached = order[rank + 1..].iter().filter(|next| before.contains(next) || after.contains(next));
                if !reached.next().is_some_and(|&first| self.lift(sides, first)) {
                    break;
                }
            }
        }
    }

    fn next_anchors(&self, program: &Program, side: usize, block: usize) -> Vec<usize> {
        let (mut between, mut found, mut visited) = (vec![block], Vec::new(), 0);
        while visited < between.len().min(MOST_BLOCKS_BETWEEN) {
            for &next in &program.blocks[between[visited]].successors {
                let list = if self.partner(side, next).is_some() { &mut found } else { &mut between };
                if !list.contains(&next) {
                    list.push(next);
                }
            }
            visited += 1;
        }
        found
    }
}
