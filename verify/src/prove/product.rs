//! One flow graph for both functions. A node runs some blocks of each side, and every pair of runs follows a path.

use std::ops::Index;

use passproof_semantics::{Graph, Program, Site};
use rustc_hash::{FxHashMap, FxHashSet};

use super::cut_points::{CutEdge, CutPoints, may_leave};
use super::route::Route;
use crate::blocks::{BlockIndex, FlowGraph};
use crate::sides::{Programs, SideId, Sides};

/// Limits on the paths of one side from a cut point to the next, where the two sides branch differently.
pub(super) const MOST_PATHS: usize = 24;
const LONGEST_PATH: usize = 16;
/// Limits on a product that is built with a guide.
const LONGEST_GUIDED_PATH: usize = 32;
const NODES_A_BLOCK: usize = 8;

/// What to do with the runs that follow a route of each side.
pub(super) enum Advice {
    /// Compare the sides at the ends of the routes. They go on to these cut points, or leave the function.
    Compare(Vec<Sides<BlockIndex>>),
    /// Take the runs in which `side` goes to `next` on their own, and if it `enters` that block, run it too.
    Separate { side: SideId, next: BlockIndex, enters: bool },
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct NodeId(usize);

impl NodeId {
    pub const ENTRY: Self = Self(0);

    pub fn index(self) -> usize {
        self.0
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NodeKind {
    /// The two blocks of a cut point at which the sides branch alike, or the blocks on an edge out of one.
    Lockstep,
    /// A cut point at which the sides branch differently. It runs nothing, and goes on to all its path pairs.
    Fork,
    /// A path of each side from a fork. It takes the runs that follow both, and then reach a cut point or leave.
    PathPair,
}

pub(super) struct Node {
    pub kind: NodeKind,
    /// The block at which each side stands.
    pub start: Sides<BlockIndex>,
    /// What each side runs: no block if it waits for the other.
    pub routes: Sides<Route>,
    /// Each successor, with the blocks at which the sides enter it.
    edges: Vec<(Sides<BlockIndex>, NodeId)>,
}

impl Node {
    fn new(kind: NodeKind, start: Sides<BlockIndex>, routes: Sides<Route>) -> Self {
        Self { kind, start, routes, edges: Vec::new() }
    }

    pub fn successors(&self) -> impl Iterator<Item = NodeId> {
        self.edges.iter().map(|&(_, next)| next)
    }

    pub fn successor_at(&self, blocks: Sides<BlockIndex>) -> Option<NodeId> {
        self.edges.iter().find(|(start, _)| *start == blocks).map(|&(_, next)| next)
    }

    pub fn last_block_of_before(&self) -> BlockIndex {
        self.routes.before.blocks.last().copied().unwrap_or(self.start.before)
    }
}

pub(super) struct Product {
    /// The instructions of *after* whose conditions and results are worth simplifying by the branches of *before*.
    pub rewritten: FxHashSet<Site>,
    /// It has only some of the runs, so what it shows is no proof.
    pub is_bounded: bool,
    nodes: Vec<Node>,
    graph: Graph,
}

/// The node of each cut point, by its block of *before*.
type CutPointNodes = FxHashMap<BlockIndex, NodeId>;

impl Index<NodeId> for Product {
    type Output = Node;

    fn index(&self, node: NodeId) -> &Node {
        &self.nodes[node.0]
    }
}

impl Product {
    /// Fails with the block of *before* from which there are too many paths to the next cut points.
    pub fn new(programs: Programs, cut_points: &CutPoints) -> Result<Self, BlockIndex> {
        Self::build(programs, cut_points, None)
    }

    /// Leaves out the runs in which *before* passes a block more than `trips` times between two cut points.
    pub fn bounded(programs: Programs, cut_points: &CutPoints, trips: usize) -> Result<Self, BlockIndex> {
        Ok(Self { is_bounded: true, ..Self::build(programs, cut_points, Some(trips))? })
    }

    fn build(programs: Programs, cut_points: &CutPoints, trips: Option<usize>) -> Result<Self, BlockIndex> {
        let mut nodes = Vec::new();
        let mut node_at = CutPointNodes::default();
        for block in programs.before.reverse_post_order() {
            if let Some(start) = cut_points.at(block) {
                let node = Node::new(NodeKind::Lockstep, start, start.map(|block| Route::through(vec![block])));
                node_at.insert(block, add(&mut nodes, node));
            }
        }
        for index in 0..node_at.len() {
            let start = nodes[index].start;
            if let Some(edges) = cut_points.paired_edges(programs, start.before) {
                for edge in edges {
                    let edge = add_edge_blocks(&mut nodes, edge, &node_at);
                    nodes[index].edges.push(edge);
                }
            } else {
                nodes[index] = Node::new(NodeKind::Fork, start, Sides::default());
                for path_pair in path_pairs(programs, cut_points, start, &node_at, trips).ok_or(start.before)? {
                    let next = add(&mut nodes, path_pair);
                    nodes[index].edges.push((start, next));
                }
            }
        }
        Ok(Self::of_nodes(nodes))
    }

    /// Builds the product from the entry on, as `guide` advises. Whatever it advises, the nodes that follow a cut point
    /// cover all runs from there. Fails with the block of *before* at which the sides do not come together again.
    pub fn guided(
        programs: Programs,
        mut guide: impl FnMut(&Sides<Route>) -> Option<Advice>,
    ) -> Result<Self, BlockIndex> {
        let entry = Sides::new(BlockIndex::ENTRY, BlockIndex::ENTRY);
        let fork_at = |start: Sides<BlockIndex>| Node::new(NodeKind::Fork, start, Sides::default());
        let (mut nodes, mut node_at) = (vec![fork_at(entry)], FxHashMap::from_iter([(entry, NodeId::ENTRY)]));
        let most_nodes = NODES_A_BLOCK * (programs.before.blocks.len() + programs.after.blocks.len()) + MOST_PATHS;
        let mut forks = vec![NodeId::ENTRY];
        while let Some(fork) = forks.pop() {
            let start = nodes[fork.0].start;
            let first = Sides::from_fn(|side| Route::through(vec![start[side]]));
            let mut pending = vec![first.clone()];
            while let Some(mut routes) = pending.pop() {
                let is_too_long = SideId::BOTH.into_iter().any(|side| routes[side].blocks.len() > LONGEST_GUIDED_PATH);
                if is_too_long || nodes.len() > most_nodes {
                    return Err(start.before);
                }
                match guide(&routes).ok_or(start.before)? {
                    Advice::Separate { side, next, enters } => {
                        let (rest, own) = routes[side].split(programs[side], next, enters).ok_or(start.before)?;
                        for route in rest.into_iter().chain([own]) {
                            routes[side] = route;
                            pending.push(routes.clone());
                        }
                    }
                    Advice::Compare(cut_points) => {
                        let mut node = Node::new(NodeKind::PathPair, start, routes);
                        for next in cut_points {
                            let known = *node_at.entry(next).or_insert_with(|| {
                                forks.push(NodeId(nodes.len()));
                                add(&mut nodes, fork_at(next))
                            });
                            node.edges.push((next, known));
                        }
                        if node.routes == first {
                            nodes[fork.0] = Node { kind: NodeKind::Lockstep, ..node };
                        } else {
                            let path_pair = add(&mut nodes, node);
                            nodes[fork.0].edges.push((start, path_pair));
                        }
                    }
                }
            }
        }
        Ok(Self::of_nodes(nodes))
    }

    fn of_nodes(nodes: Vec<Node>) -> Self {
        let successors: Vec<Vec<usize>> =
            nodes.iter().map(|node| node.successors().map(NodeId::index).collect()).collect();
        let graph = Graph::new(nodes.len(), |node| &successors[node]);
        Self { rewritten: FxHashSet::default(), is_bounded: false, nodes, graph }
    }

    /// Whether the sides branch differently somewhere.
    pub fn has_forks(&self) -> bool {
        self.nodes.iter().any(|node| node.kind == NodeKind::Fork)
    }

    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    pub fn reverse_post_order(&self) -> impl Iterator<Item = NodeId> {
        self.graph.order.iter().copied().map(NodeId)
    }

    fn predecessors(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        self.graph.predecessors[node.0].iter().copied().map(NodeId)
    }

    /// Whether several states may arrive here. The entry has one from the caller.
    pub fn is_join(&self, node: NodeId) -> bool {
        node == NodeId::ENTRY || self.graph.predecessors[node.0].len() > 1
    }

    /// Whether the edge goes against the reverse post-order. Every cycle has such an edge.
    pub fn is_back_edge(&self, from: NodeId, to: NodeId) -> bool {
        self.graph.retreats(from.0, to.0)
    }

    pub fn is_loop_header(&self, node: NodeId) -> bool {
        self.predecessors(node).any(|from| self.is_back_edge(from, node))
    }

    pub fn dominates(&self, above: NodeId, below: NodeId) -> bool {
        self.graph.dominates(above.0, below.0)
    }

    /// The blocks of one side that may run in several nodes.
    pub fn copied_blocks(&self, side: SideId) -> Vec<BlockIndex> {
        let (mut seen, mut copied) = (FxHashSet::default(), Vec::new());
        for node in &self.nodes {
            let blocks = node.routes[side].blocks.iter().copied();
            copied.extend(blocks.filter(|&block| !seen.insert(block) || node.kind == NodeKind::PathPair));
        }
        copied.sort_unstable();
        copied.dedup();
        copied
    }

    /// The nodes of the loops that `header` heads.
    pub fn loop_body(&self, header: NodeId) -> FxHashSet<NodeId> {
        let mut pending: Vec<NodeId> =
            self.predecessors(header).filter(|&from| self.is_back_edge(from, header)).collect();
        let mut body = FxHashSet::default();
        while let Some(node) = pending.pop() {
            let precedes_header = !self.graph.retreats(node.0, header.0);
            if !precedes_header && body.insert(node) {
                pending.extend(self.predecessors(node));
            }
        }
        body
    }
}

fn add(nodes: &mut Vec<Node>, node: Node) -> NodeId {
    nodes.push(node);
    NodeId(nodes.len() - 1)
}

/// Adds a node for the blocks on a pair of edges, if there are any. Returns where the edges lead first.
fn add_edge_blocks(
    nodes: &mut Vec<Node>,
    edge: Sides<CutEdge>,
    node_at: &CutPointNodes,
) -> (Sides<BlockIndex>, NodeId) {
    let end = edge.as_ref().map(|edge| edge.to);
    let start = edge.as_ref().map(|edge| edge.through.first().copied().unwrap_or(edge.to));
    let next = node_at[&end.before];
    if start == end {
        return (end, next);
    }
    let mut between = Node::new(NodeKind::Lockstep, start, edge.map(|edge| Route::through(edge.through)));
    between.edges.push((end, next));
    (start, add(nodes, between))
}

/// A node for each path of *before* from `start` with each path of *after*. `None` past the limits.
fn path_pairs(
    programs: Programs,
    cut_points: &CutPoints,
    start: Sides<BlockIndex>,
    node_at: &CutPointNodes,
    trips: Option<usize>,
) -> Option<Vec<Node>> {
    // A run of *after* that goes past the bound must be shown impossible, so it stays in its node as a stray exit.
    let strays =
        |side: SideId, path: &[BlockIndex], next: BlockIndex| side == SideId::After && is_past(trips, path, next);
    let of_side = |side: SideId| {
        let ends = |path: &[BlockIndex], next: BlockIndex| cut_points.contains(side, next) || strays(side, path, next);
        paths(programs[side], start[side], trips, ends)
    };
    let (paths_before, paths_after) = (of_side(SideId::Before)?, of_side(SideId::After)?);
    let mut nodes = Vec::new();
    for before in &paths_before {
        for after in &paths_after {
            let route = |side: SideId, path: &[BlockIndex]| {
                let goes_on = |next: BlockIndex| !cut_points.contains(side, next) && !strays(side, path, next);
                Route::through(path.to_vec()).leaving_out(programs[side], goes_on)
            };
            let routes = Sides::new(route(SideId::Before, before), route(SideId::After, after));
            let mut node = Node::new(NodeKind::PathPair, start, routes);
            let last = Sides::new(*before.last()?, *after.last()?);
            for block in programs.before.successors(last.before) {
                if let Some(next) = cut_points.at(block)
                    && programs.after.successors(last.after).any(|successor| successor == next.after)
                {
                    node.edges.push((next, node_at[&block]));
                }
            }
            nodes.push(node);
        }
    }
    Some(nodes)
}

fn is_past(trips: Option<usize>, path: &[BlockIndex], next: BlockIndex) -> bool {
    trips.is_some_and(|most| path.iter().filter(|&&block| block == next).count() >= most)
}

/// Every path from `start` that may leave the function, or go on to a block at which it `ends`. `None` past the limits.
fn paths(
    program: &Program,
    start: BlockIndex,
    trips: Option<usize>,
    ends: impl Fn(&[BlockIndex], BlockIndex) -> bool,
) -> Option<Vec<Vec<BlockIndex>>> {
    let mut pending = vec![vec![start]];
    let mut found = Vec::new();
    while let Some(path) = pending.pop() {
        if path.len() > LONGEST_PATH || found.len() >= MOST_PATHS {
            return None;
        }
        let last = *path.last()?;
        for next in program.successors(last) {
            if !ends(&path, next) && !is_past(trips, &path, next) {
                pending.push([&path[..], &[next]].concat());
            }
        }
        if may_leave(program, last) || program.successors(last).any(|next| ends(&path, next)) {
            found.push(path);
        }
    }
    Some(found)
}
