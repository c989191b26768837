//! Where an evaluator keeps each node's value. Tables are reused, so that a small term costs little in a large arena.

use std::cell::{Cell, RefCell};

use crate::node::Node;

thread_local! {
    /// All are empty.
    static SPARE: RefCell<Vec<Table>> = const { RefCell::new(Vec::new()) };
    static LOAD: Cell<u64> = const { Cell::new(0) };
}

/// How many operations this thread's finished evaluators have computed: a measure of their cost.
pub fn evaluation_load() -> u64 {
    LOAD.get()
}

#[derive(Default)]
struct Table {
    /// For each node, its position in `nodes` plus one, or zero.
    ranks: Vec<u32>,
    nodes: Vec<Node>,
}

/// The nodes that have a value, in the order in which they got it.
pub(super) struct Positions(Table);

impl Positions {
    pub fn new() -> Self {
        Self(SPARE.with_borrow_mut(Vec::pop).unwrap_or_default())
    }

    /// Makes room for `root`, and so for all that is under it.
    pub fn reach(&mut self, root: Node) {
        if self.0.ranks.len() <= root.index() {
            self.0.ranks.resize(root.index() + 1, 0);
        }
    }

    pub fn has(&self, node: Node) -> bool {
        self.0.ranks[node.index()] != 0
    }

    pub fn of(&self, node: Node) -> usize {
        self.0.ranks[node.index()] as usize - 1
    }

    pub fn push(&mut self, node: Node) {
        self.0.nodes.push(node);
        self.0.ranks[node.index()] = self.0.nodes.len() as u32;
    }
}

impl Drop for Positions {
    fn drop(&mut self) {
        let mut table: Table = std::mem::take(&mut self.0);
        LOAD.set(LOAD.get() + table.nodes.len() as u64);
        table.nodes.drain(..).for_each(|node| table.ranks[node.index()] = 0);
        SPARE.with_borrow_mut(|spare| spare.push(table));
    }
}
