//! One flow graph for both functions. A node runs some blocks of each side, and every pair of runs follows a path.

use passproof_semantics::{Graph, Program};
use rustc_hash::FxHashMap;

use super::anchors::{Anchors, may_leave};

/// Limits on following paths where the two sides branch differently.
pub(super) const MOST_ROUTES: usize = 24;
const LONGEST_ROUTE: usize = 16;

pub(super) struct Node {
    /// The block at which each side stands.
    pub start: [usize; 2],
    /// The blocks that each side runs in turn: none if it waits for the other.
    pub legs: [Vec<usize>; 2],
    /// One of several that together cover the ways from an anchor to the next. It takes only the runs that follow
    /// both its legs and then reach anchors or leave.
    pub is_route: bool,
    /// The blocks at which the sides stand on entering each successor. Those of a fork all start where it does.
    pub edges: Vec<[usize; 2]>,
    pub successors: Vec<usize>,
}

impl Node {
    fn new(start: [usize; 2], legs: [Vec<usize>; 2]) -> Self {
        Self { start, legs, is_route: false, edges: Vec::new(), successors: Vec::new() }
    }

    /// A fork runs nothing, and goes on to all its routes.
    pub fn is_fork(&self) -> bool {
        self.legs.iter().all(Vec::is_empty)
    }

    pub fn successor(&self, blocks: [usize; 2]) -> Option<usize> {
        self.edges.iter().position(|edge| *edge == blocks).map(|position| self.successors[position])
    }

    fn link(&mut self, blocks: [usize; 2], node: usize) {
        self.edges.push(blocks);
        self.successors.push(node);
    }
}

pub(super) struct Product {
    pub anchors: Anchors,
    pub nodes: Vec<Node>,
    pub graph: Graph,
}

impl Product {
    /// Fails with the block of *before* from which there are too many ways to the next anchors.
    pub fn new(sides: [&Program; 2], anchors: Anchors) -> Result<Self, usize> {
        let starts = sides[0].graph.order.iter().filter_map(|&block| Some([block, anchors.partner(0, block)?]));
        let mut nodes: Vec<Node> = starts.map(|start| Node::new(start, start.map(|block| vec![block]))).collect();
        let numbers: FxHashMap<usize, usize> =
            nodes.iter().enumerate().map(|(number, node)| (node.start[0], number)).collect();
        for number in 0..numbers.len() {
            let start = nodes[number].start;
            let Some(passages) = anchors.passages(sides, start[0]) else {
                nodes[number].legs = Default::default();
                for route in routes(sides, &anchors, start, &numbers).ok_or(start[0])? {
                    let added = nodes.len();
                    nodes[number].link(start, added);
                    nodes.push(route);
                }
                continue;
            };
            for [(before, before_end), (after, after_end)] in passages {
                let first = [*before.first().unwrap_or(&before_end), *after.first().unwrap_or(&after_end)];
                let mut next = numbers[&before_end];
                if first != [before_end, after_end] {
                    let mut passage = Node::new(first, [before, after]);
                    passage.link([before_end, after_end], std::mem::replace(&mut next, nodes.len()));
                    nodes.push(passage);
                }
                nodes[number].link(first, next);
            }
        }
        let graph = Graph::new(nodes.len(), |node| &nodes[node].successors);
        Ok(Self { anchors, nodes, graph })
    }

    /// The blocks of one side that may run in several nodes.
    pub fn copied_blocks(&self, side: usize) -> impl Iterator<Item = usize> {
        self.nodes.iter().filter(|node| node.is_route).flat_map(move |node| node.legs[side].iter().copied())
    }

    /// The nodes of the loops that `header` heads, or none.
    pub fn loop_body(&self, header: usize) -> Vec<usize> {
        let graph = &self.graph;
        let mut pending: Vec<usize> =
            graph.predecessors[header].iter().copied().filter(|&from| graph.retreats(from, header)).collect();
        let mut body = rustc_hash::FxHashSet::default();
        while let Some(node) = pending.pop() {
            if graph.retreats(node, header) && body.insert(node) {
                pending.extend(&graph.predecessors[node]);
            }
        }
        body.into_iter().collect()
    }
}

fn routes(
    sides: [&Program; 2],
    anchors: &Anchors,
    start: [usize; 2],
    numbers: &FxHashMap<usize, usize>,
) -> Option<Vec<Node>> {
    let [before, after] =
        [0, 1].map(|side| legs(sides[side], start[side], |block| anchors.partner(side, block).is_some()));
    let (before, after) = (before?, after?);
    let mut routes = Vec::new();
    for (one, other) in before.iter().flat_map(|one| after.iter().map(move |other| (one, other))) {
        let mut route = Node { is_route: true, ..Node::new(start, [one.clone(), other.clone()]) };
        for &next in &sides[0].blocks[*one.last()?].successors {
            if let Some(partner) = anchors
                .partner(0, next)
                .filter(|partner| sides[1].blocks[other[other.len() - 1]].successors.contains(partner))
            {
                route.link([next, partner], numbers[&next]);
            }
        }
        routes.push(route);
    }
    Some(routes)
}

/// Every path from `start` that meets no anchor and may then reach one or leave. `None` past the limits.
fn legs(program: &Program, start: usize, is_anchor: impl Fn(usize) -> bool) -> Option<Vec<Vec<usize>>> {
    let (mut pending, mut found) = (vec![vec![start]], Vec::new());
    while let Some(path) = pending.pop() {
        let last = *path.last()?;
        let successors = &program.blocks[last].successors;
        pending.extend(successors.iter().filter(|&&next| !is_anchor(next)).map(|&next| [&path[..], &[next]].concat()));
        if path.len() > LONGEST_ROUTE || found.len() >= MOST_ROUTES {
            return None;
        }
        if may_leave(program, last) || successors.iter().any(|&next| is_anchor(next)) {
            found.push(path);
        }
    }
    Some(found)
}
