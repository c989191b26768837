//! Random flow graphs. Each construct takes the place of an edge, so constructs nest in any way.

use super::Swarm;
use crate::Choices;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Construct {
    If,
    IfElse,
    /// `if (a && b)`, with or without `else`.
    ShortCircuit,
    /// A loop of one block.
    SmallLoop,
    DoWhile,
    While,
    EarlyReturn,
    /// A branch to any block: a `break`, a `continue`, or a second way into a loop.
    Goto,
    /// A call that may throw, and its landing pad.
    Invoke,
}

impl Construct {
    pub const ALL: [Self; 9] = [
        Self::If,
        Self::IfElse,
        Self::ShortCircuit,
        Self::SmallLoop,
        Self::DoWhile,
        Self::While,
        Self::EarlyReturn,
        Self::Goto,
        Self::Invoke,
    ];
}

#[derive(Clone, Default)]
pub(super) struct Node {
    /// Of two, the first is the target of the conditional branch, or the landing pad.
    pub successors: Vec<usize>,
    pub invokes: bool,
    /// It is a landing pad, or where an invoke returns to, and may have no other predecessor.
    pub follows_invoke: bool,
}

pub(super) struct Shape {
    /// The first is the entry.
    pub nodes: Vec<Node>,
    pub layout: Vec<usize>,
}

impl Shape {
    pub fn draw(swarm: &Swarm, may_throw: bool, choices: &mut Choices) -> Self {
        let mut shape = Self { nodes: vec![Node::default()], layout: vec![0] };
        let most = swarm.most_constructs;
        for _ in 0..choices.between(most.min(1), most) {
            let straight: Vec<usize> =
                (0..shape.nodes.len()).filter(|&at| shape.nodes[at].successors.len() < 2).collect();
            let Some(head) = choices.try_pick(&straight) else { break };
            match choices.weighted(&swarm.constructs) {
                Construct::Invoke if !may_throw => shape.expand(head, Construct::If, choices),
                construct => shape.expand(head, construct, choices),
            }
        }
        if swarm.shuffles_blocks {
            choices.shuffle(&mut shape.layout[1..]);
        }
        shape
    }

    /// Puts the construct behind `head`.
    fn expand(&mut self, head: usize, construct: Construct, choices: &mut Choices) {
        let old = std::mem::take(&mut self.nodes[head].successors);
        // Nested constructs often end in one block.
        let shares_tail = old.len() == 1 && choices.chance(40);
        let tail = if shares_tail { old[0] } else { self.add(head, old) };
        self.nodes[head].successors = match construct {
            Construct::If => vec![tail, self.add(head, vec![tail])],
            Construct::IfElse => vec![self.add(head, vec![tail]), self.add(head, vec![tail])],
            Construct::ShortCircuit => {
                let otherwise = if choices.chance(50) { tail } else { self.add(head, vec![tail]) };
                let body = self.add(head, vec![tail]);
                vec![otherwise, self.add(head, vec![otherwise, body])]
            }
            Construct::SmallLoop => {
                let body = self.nodes.len();
                vec![self.add(head, vec![body, tail])]
            }
            Construct::DoWhile => {
                let header = self.nodes.len() + 1;
                let latch = self.add(head, vec![header, tail]);
                vec![self.add(head, vec![latch])]
            }
            Construct::While => {
                let header = self.nodes.len() + 1;
                let body = self.add(head, vec![header]);
                vec![self.add(head, vec![tail, body])]
            }
            Construct::EarlyReturn => vec![self.add(tail, Vec::new()), tail],
            Construct::Goto => {
                let open = (1..self.nodes.len()).filter(|&to| to != tail && !self.nodes[to].follows_invoke);
                choices.try_pick(&open.collect::<Vec<_>>()).into_iter().chain([tail]).collect()
            }
            Construct::Invoke => {
                let pad = self.add(tail, if choices.chance(60) { vec![tail] } else { Vec::new() });
                let normal = self.add(head, vec![tail]);
                self.nodes[head].invokes = true;
                self.nodes[pad].follows_invoke = true;
                self.nodes[normal].follows_invoke = true;
                vec![pad, normal]
            }
        };
    }

    /// A new block, laid out straight after `previous`.
    fn add(&mut self, previous: usize, successors: Vec<usize>) -> usize {
        let place = self.layout.iter().position(|&node| node == previous).map_or(0, |place| place + 1);
        self.layout.insert(place, self.nodes.len());
        self.nodes.push(Node { successors, ..Node::default() });
        self.nodes.len() - 1
    }

    pub fn laid_out_after(&self, node: usize) -> Option<usize> {
        self.layout.iter().skip_while(|&&other| other != node).nth(1).copied()
    }
}
