//! The value of a term in one state.

mod inversion;
mod memory;
mod positions;
mod taint;

use crate::bits::mask;
use crate::node::{Kind, Node};
use crate::{Application, FunctionKind, Symbol, Term, Valuation};
use memory::Write;
use positions::Positions;
pub use positions::evaluation_load;
use taint::{Tainted, spread};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    pub bits: u128,
    /// Some bit may depend on an undefined value, or the term is poison.
    pub undefined: bool,
    /// Some bit may depend on an unknown or opaque function.
    pub unknown: bool,
    /// The bits that make it `undefined`.
    pub undefined_bits: u128,
}

/// A node's value. That of a memory is the position of its last write.
#[derive(Clone, Copy, Default)]
struct Evaluated {
    bits: u128,
    undefined: u128,
    unknown: u128,
    /// One of the functions behind the unknown bits.
    cause: Option<Symbol>,
}

impl Evaluated {
    fn clean(bits: u128) -> Self {
        Self { bits, ..Self::default() }
    }

    fn suspect(&self) -> u128 {
        self.undefined | self.unknown
    }

    /// Makes `bits` of this value depend on all of `source`.
    fn depend(&mut self, source: &Self, bits: u128) {
        self.undefined |= spread(source.undefined) & bits;
        self.unknown |= spread(source.unknown) & bits;
        self.blame(source);
    }

    fn blame(&mut self, source: &Self) {
        if self.cause.is_none() && source.unknown != 0 {
            self.cause = source.cause;
        }
    }
}

/// Remembers each value, so it must stay within one scope.
pub struct Evaluator<'v> {
    valuation: &'v Valuation,
    positions: Positions,
    values: Vec<Evaluated>,
    writes: Vec<Write>,
    pending: Vec<Node>,
    read_variables: Vec<(Symbol, u32)>,
    read_bytes: Vec<((Symbol, u128), u8)>,
    read_functions: Vec<(Application, u128)>,
}

impl<'v> Evaluator<'v> {
    pub fn new(valuation: &'v Valuation) -> Self {
        Self {
            valuation,
            positions: Positions::new(),
            values: Vec::new(),
            writes: Vec::new(),
            pending: Vec::new(),
            read_variables: Vec::new(),
            read_bytes: Vec::new(),
            read_functions: Vec::new(),
        }
    }

    pub fn eval(&mut self, term: Term) -> Value {
        let value = self.term(term);
        Value {
            bits: value.bits,
            undefined: value.undefined != 0,
            unknown: value.unknown != 0,
            undefined_bits: value.undefined,
        }
    }

    /// Whether the condition's bit is set, tainted or not.
    pub fn holds(&mut self, condition: Term) -> bool {
        self.node(condition.value).bits != 0
    }

    /// The valuation, listing exactly the variables, bytes and points of functions that have been read.
    pub fn inputs(&self) -> Valuation {
        let mut inputs = Valuation::new(self.valuation.fill);
        for &(symbol, width) in &self.read_variables {
            *inputs.variables.entry(symbol).or_default() |= self.valuation.variable(symbol, width);
        }
        inputs.bytes.extend(self.read_bytes.iter().copied());
        inputs.functions.extend(self.read_functions.iter().cloned());
        inputs
    }

    /// An unknown or opaque function on which the term's value depends.
    pub fn unknown_behind(&mut self, term: Term) -> Option<Symbol> {
        let value = self.term(term);
        if value.unknown == 0 { None } else { value.cause }
    }

    fn term(&mut self, term: Term) -> Evaluated {
        let mut value = self.node(term.value);
        if term.poison != Node::FALSE {
            let mut poison = self.node(term.poison);
            poison.undefined |= poison.bits;
            value.depend(&poison, mask(term.width()));
        }
        value
    }

    fn node(&mut self, root: Node) -> Evaluated {
        if let Some(bits) = root.as_small() {
            return Evaluated::clean(bits);
        }
        self.positions.reach(root);
        self.pending.push(root);
        while let Some(&node) = self.pending.last() {
            if self.positions.has(node) {
                self.pending.pop();
            } else if let Some(value) = self.attempt(node) {
                self.values.push(value);
                self.positions.push(node);
            }
        }
        self.value(root)
    }

    fn value(&self, node: Node) -> Evaluated {
        node.as_small().map_or_else(|| self.values[self.positions.of(node)], Evaluated::clean)
    }

    /// Schedules those of the nodes that have no value yet, and succeeds if there is none.
    fn require(&mut self, nodes: &[Node]) -> Option<()> {
        let before = self.pending.len();
        self.pending.extend(nodes.iter().filter(|node| node.as_small().is_none() && !self.positions.has(**node)));
        (self.pending.len() == before).then_some(())
    }

    /// Gives no value until the operands that it needs have theirs.
    fn attempt(&mut self, node: Node) -> Option<Evaluated> {
        let width = node.width();
        match node.kind() {
            Kind::Constant(bits) => Some(Evaluated::clean(bits)),
            Kind::Variable(symbol) => {
                self.read_variables.push((symbol, width));
                Some(Evaluated::clean(self.valuation.variable(symbol, width)))
            }
            Kind::Undefined(symbol) => {
                Some(Evaluated { undefined: mask(width), ..Evaluated::clean(self.valuation.variable(symbol, width)) })
            }
            Kind::Apply(function, symbol, arguments) => self.apply(function, symbol, &arguments.nodes(), width),
            Kind::Select(condition, then, otherwise) => {
                self.require(&[condition])?;
                let chosen = if self.value(condition).bits == 1 { then } else { otherwise };
                self.require(&[chosen])?;
                let mut value = self.value(chosen);
                value.depend(&self.value(condition), mask(width));
                Some(value)
            }
            Kind::Memory(symbol) => Some(self.record(Write::Initial(symbol))),
            Kind::Store(store) => self.store(store),
            Kind::Load(memory, address) => self.load(memory, address, width / 8),
            kind => self.compute(kind, width),
        }
    }

    fn apply(&mut self, function: FunctionKind, symbol: Symbol, nodes: &[Node], width: u32) -> Option<Evaluated> {
        self.require(nodes)?;
        let arguments: Vec<(u128, u32)> = nodes.iter().map(|&node| (self.value(node).bits, node.width())).collect();
        let (mut value, is_known) = if let FunctionKind::Float(operation) = function {
            let computed = operation.compute(&arguments, width);
            (Evaluated { undefined: computed.undefined, ..Evaluated::clean(computed.bits) }, computed.is_known)
        } else {
            let application = Application { symbol, arguments, width };
            let bits = self.valuation.result(&application);
            self.read_functions.push((application, bits));
            (Evaluated::clean(bits), function == FunctionKind::Modelled)
        };
        if !is_known {
            (value.unknown, value.cause) = (mask(width), Some(symbol));
        }
        nodes.iter().for_each(|&node| value.depend(&self.value(node), mask(width)));
        Some(value)
    }

    fn compute(&mut self, kind: Kind, width: u32) -> Option<Evaluated> {
        let operands = kind.operands();
        self.require(&operands)?;
        let bits = kind.compute(width, |node| Some(self.value(node).bits));
        let mut value = Evaluated::clean(bits.expect("the operation is interpreted"));
        if operands.iter().any(|&node| self.value(node).suspect() != 0) {
            let propagate = |taint: fn(&Evaluated) -> u128| {
                taint::propagate(kind, width, |node| {
                    let operand = self.value(node);
                    Tainted { bits: operand.bits, taint: taint(&operand), suspect: operand.suspect() }
                })
            };
            value.undefined = propagate(|operand| operand.undefined);
            value.unknown = propagate(|operand| operand.unknown);
            if value.unknown != 0 {
                operands.iter().for_each(|&node| value.blame(&self.value(node)));
            }
        }
        Some(value)
    }
}
