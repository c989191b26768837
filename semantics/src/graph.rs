//! Order and dominance in a flow graph whose entry is node 0.

const UNREACHED: usize = usize::MAX;

pub struct Graph {
    /// The reachable nodes in reverse post-order.
    pub order: Vec<usize>,
    /// The reachable predecessors of each node.
    pub predecessors: Vec<Vec<usize>>,
    rank: Vec<usize>,
    /// Each node's first number and size in a pre-order walk of the dominator tree.
    spans: Vec<(usize, usize)>,
}

impl Graph {
    pub fn new<'a>(nodes: usize, successors: impl Fn(usize) -> &'a [usize]) -> Self {
        let mut order = Vec::with_capacity(nodes);
        let mut predecessors = vec![Vec::new(); nodes];
        let mut rank = vec![UNREACHED; nodes];
        let mut stack = Vec::new();
        if nodes > 0 {
            rank[0] = 0;
            stack.push((0, successors(0).iter().rev()));
        }
        while let Some((node, pending)) = stack.last_mut() {
            let node = *node;
            match pending.next() {
                Some(&next) => {
                    predecessors[next].push(node);
                    if rank[next] == UNREACHED {
                        rank[next] = 0;
                        stack.push((next, successors(next).iter().rev()));
                    }
                }
                None => {
                    order.push(node);
                    stack.pop();
                }
            }
        }
        order.reverse();
        for (position, &node) in order.iter().enumerate() {
            rank[node] = position;
        }
        let mut graph = Self { order, predecessors, rank, spans: Vec::new() };
        graph.spans = graph.dominator_spans();
        graph
    }

    pub fn is_reachable(&self, node: usize) -> bool {
        self.rank[node] != UNREACHED
    }

    /// Whether an edge goes against the reverse post-order. Every cycle has such an edge.
    pub fn retreats(&self, from: usize, to: usize) -> bool {
        self.rank[to] <= self.rank[from]
    }

    /// A node dominates itself, and nothing dominates an unreachable one.
    pub fn dominates(&self, above: usize, below: usize) -> bool {
        let (start, size) = self.spans[above];
        self.is_reachable(below) && (start..start + size).contains(&self.spans[below].0)
    }

    /// Cooper, Harvey and Kennedy's iteration, over ranks.
    fn immediate_dominators(&self) -> Vec<usize> {
        let mut parent = vec![UNREACHED; self.order.len()];
        let mut changed = !parent.is_empty();
        if changed {
            parent[0] = 0;
        }
        while std::mem::take(&mut changed) {
            for (rank, &node) in self.order.iter().enumerate().skip(1) {
                let known = self.predecessors[node].iter().map(|&from| self.rank[from]);
                let common = known.filter(|&from| parent[from] != UNREACHED).reduce(|mut a, mut b| {
                    while a != b {
                        if a > b { a = parent[a] } else { b = parent[b] }
                    }
                    a
                });
                let common = common.unwrap_or(UNREACHED);
                changed |= std::mem::replace(&mut parent[rank], common) != common;
            }
        }
        parent
    }

    fn dominator_spans(&self) -> Vec<(usize, usize)> {
        let parent = self.immediate_dominators();
        let mut size = vec![1; parent.len()];
        for rank in (1..parent.len()).rev() {
            size[parent[rank]] += size[rank];
        }
        let mut spans = vec![(0, 0); self.rank.len()];
        let mut next_child = vec![1; parent.len()];
        for (rank, &node) in self.order.iter().enumerate() {
            let start = if rank == 0 { 0 } else { next_child[parent[rank]] };
            if rank > 0 {
                next_child[parent[rank]] += size[rank];
            }
            next_child[rank] = start + 1;
            spans[node] = (start, size[rank]);
        }
        spans
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_around_a_diamond() {
        let edges = [vec![1], vec![2, 3], vec![4], vec![4], vec![1, 5], vec![], vec![5]];
        let graph = Graph::new(edges.len(), |node| &edges[node]);
        let dominators = |node| (0..7).filter(|&above| graph.dominates(above, node)).collect::<Vec<_>>();
        assert_eq!(dominators(3), [0, 1, 3]);
        assert_eq!(dominators(5), [0, 1, 4, 5]);
        assert_eq!(dominators(6), [0usize; 0]);
        assert!(graph.retreats(4, 1) && !graph.retreats(3, 4));
    }
}
