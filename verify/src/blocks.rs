//! The index of a block, and a function's flow graph in those terms. `passproof_semantics` has plain numbers.

use std::fmt;
use std::ops::{Index, IndexMut};

use passproof_semantics::{Op, Program, ProgramBlock};

/// The position of a block in the layout of its function, which need not be the `N` of `bb.N`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct BlockIndex(usize);

impl BlockIndex {
    pub const ENTRY: Self = Self(0);

    pub fn new(index: usize) -> Self {
        Self(index)
    }

    pub fn index(self) -> usize {
        self.0
    }
}

impl fmt::Debug for BlockIndex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<'f> Index<BlockIndex> for Program<'f> {
    type Output = ProgramBlock<'f>;

    fn index(&self, block: BlockIndex) -> &ProgramBlock<'f> {
        &self.blocks[block.0]
    }
}

pub(crate) trait FlowGraph<'f> {
    /// All the blocks, in layout order.
    fn layout(&self) -> impl Iterator<Item = BlockIndex>;
    /// The reachable blocks.
    fn reverse_post_order(&self) -> impl Iterator<Item = BlockIndex>;
    fn successors(&self, block: BlockIndex) -> impl ExactSizeIterator<Item = BlockIndex>;
    /// The reachable ones.
    fn predecessors(&self, block: BlockIndex) -> impl ExactSizeIterator<Item = BlockIndex>;
    fn ops_in(&self, block: BlockIndex) -> &[Op<'f>];
}

impl<'f> FlowGraph<'f> for Program<'f> {
    fn layout(&self) -> impl Iterator<Item = BlockIndex> {
        (0..self.blocks.len()).map(BlockIndex)
    }

    fn reverse_post_order(&self) -> impl Iterator<Item = BlockIndex> {
        self.graph.order.iter().copied().map(BlockIndex)
    }

    fn successors(&self, block: BlockIndex) -> impl ExactSizeIterator<Item = BlockIndex> {
        self[block].successors.iter().copied().map(BlockIndex)
    }

    fn predecessors(&self, block: BlockIndex) -> impl ExactSizeIterator<Item = BlockIndex> {
        self.graph.predecessors[block.0].iter().copied().map(BlockIndex)
    }

    fn ops_in(&self, block: BlockIndex) -> &[Op<'f>] {
        &self.ops[self[block].sites.clone()]
    }
}

/// A value for each block of one function.
#[derive(Clone)]
pub(crate) struct BlockMap<T>(Vec<T>);

impl<T> BlockMap<T> {
    pub fn from_fn(program: &Program, of_block: impl FnMut(BlockIndex) -> T) -> Self {
        Self(program.layout().map(of_block).collect())
    }

    pub fn filled(program: &Program, value: T) -> Self
    where
        T: Clone,
    {
        Self(vec![value; program.blocks.len()])
    }
}

impl<T> Index<BlockIndex> for BlockMap<T> {
    type Output = T;

    fn index(&self, block: BlockIndex) -> &T {
        &self.0[block.0]
    }
}

impl<T> IndexMut<BlockIndex> for BlockMap<T> {
    fn index_mut(&mut self, block: BlockIndex) -> &mut T {
        &mut self.0[block.0]
    }
}
