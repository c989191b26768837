//! Bit-vector terms: what they are made from, and what can be asked of them.

mod arithmetic;
mod fields;
mod refinement;

use std::fmt;

use rustc_hash::FxHashSet;

use crate::arena::{self, List};
use crate::bits::Binary;
use crate::node::{Kind, Node, Operands, reachable};
use crate::{FunctionKind, Symbol, rules};

/// A value of 1 to 128 bits, with the condition under which it is poison. A condition is a term of one bit.
///
/// Operands of the wrong width are a mistake of the caller's, and panic.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Term {
    pub(crate) value: Node,
    pub(crate) poison: Node,
}

/// A second operand: a term, or a number that takes the width of the first operand.
pub trait IntoTerm {
    fn into_term(self, width: u32) -> Term;
}

impl IntoTerm for Term {
    fn into_term(self, _: u32) -> Term {
        self
    }
}

impl IntoTerm for i64 {
    fn into_term(self, width: u32) -> Term {
        Term::signed(self, width)
    }
}

#[track_caller]
fn checked(width: u32) -> u32 {
    assert!((1..=128).contains(&width), "a term of {width} bits");
    width
}

/// Most terms are never poison, and a raw scope must not build nodes to say so.
fn either(a: Node, b: Node) -> Node {
    match (a, b) {
        (Node::FALSE, other) | (other, Node::FALSE) => other,
        _ if a == b => a,
        _ => a | b,
    }
}

impl Term {
    pub(crate) fn of(value: Node) -> Self {
        Self { value, poison: Node::FALSE }
    }

    /// `value`, poison wherever one of `operands` is.
    pub(crate) fn derived(value: Node, operands: &[Self]) -> Self {
        Self { value, poison: operands.iter().map(|operand| operand.poison).fold(Node::FALSE, either) }
    }

    /// Bits of `value` beyond the width are dropped.
    #[track_caller]
    pub fn constant(value: u128, width: u32) -> Self {
        Self::of(Node::constant(value, checked(width)))
    }

    #[track_caller]
    pub fn signed(value: i64, width: u32) -> Self {
        Self::constant(value as u128, width)
    }

    pub fn bit(value: bool) -> Self {
        Self::of(Node::bit(value))
    }

    #[track_caller]
    pub fn zero(width: u32) -> Self {
        Self::constant(0, width)
    }

    #[track_caller]
    pub fn ones(width: u32) -> Self {
        Self::constant(u128::MAX, width)
    }

    /// The low bits of the input that `symbol` names.
    #[track_caller]
    pub fn variable(symbol: Symbol, width: u32) -> Self {
        Self::of(arena::intern(Kind::Variable(symbol), checked(width)))
    }

    /// A value that the program does not define.
    #[track_caller]
    pub fn undefined(symbol: Symbol, width: u32) -> Self {
        Self::of(arena::intern(Kind::Undefined(symbol), checked(width)))
    }

    /// An uninterpreted function. One symbol names a different function for each list of widths.
    #[track_caller]
    pub fn apply(kind: FunctionKind, symbol: Symbol, arguments: &[Self], width: u32) -> Self {
        let nodes: Operands = arguments.iter().map(|argument| argument.value).collect();
        Self::derived(arena::intern(Kind::Apply(kind, symbol, List::new(&nodes)), checked(width)), arguments)
    }

    /// `then` where this condition holds. Poison in the other arm does no harm.
    #[track_caller]
    pub fn select(self, then: Self, otherwise: impl IntoTerm) -> Self {
        let otherwise = then.alike(otherwise);
        let condition = self.condition();
        let chosen =
            if then.poison == otherwise.poison { then.poison } else { condition.select(then.poison, otherwise.poison) };
        Self { value: condition.select(then.value, otherwise.value), poison: either(self.poison, chosen) }
    }

    pub fn width(self) -> u32 {
        self.value.width()
    }

    /// `None` too for a constant that may be poison.
    pub fn as_constant(self) -> Option<u128> {
        if self.poison == Node::FALSE { self.value.as_constant() } else { None }
    }

    pub fn is_true(self) -> bool {
        self == Self::bit(true)
    }

    pub fn is_false(self) -> bool {
        self == Self::bit(false)
    }

    /// A base and a constant that add up to this term. A constant has no base.
    pub fn split_offset(self) -> (Option<Self>, u128) {
        let (base, offset) = rules::split_offset(self.value);
        (base.map(|value| Self { value, ..self }), offset)
    }

    /// The bits that are plainly 0, and those that are plainly 1.
    pub fn known_bits(self) -> (u128, u128) {
        let known: rules::Known = rules::Known::of(self.value);
        (known.zeros, known.ones)
    }

    /// Terms that this condition plainly makes constant, each with its value.
    pub fn fixed_terms(self) -> Vec<(Self, Self)> {
        let (mut pending, mut fixed) = (vec![(self.condition(), Node::TRUE)], Vec::new());
        let mut seen = FxHashSet::default();
        while let Some((node, value)) = pending.pop() {
            // Conjunctions share their parts, and the paths to one may be exponentially many.
            if !seen.insert((node, value)) {
                continue;
            }
            fixed.push((Self::of(node), Self::of(value)));
            match node.kind() {
                Kind::Binary(Binary::And, a, b) if value == Node::TRUE => pending.extend([(a, value), (b, value)]),
                Kind::Binary(Binary::Equal, a, b) if value == Node::TRUE && b.is_constant() => pending.push((a, b)),
                Kind::Concat(high, low) => {
                    pending.extend([(high, value.above(low.width())), (low, value.extract(0, low.width()))]);
                }
                _ => {}
            }
        }
        fixed
    }

    /// A term that equals this one wherever `condition` holds, and is often smaller.
    pub fn given(self, condition: Self) -> Self {
        let condition = condition.condition();
        Self { value: rules::given(self.value, condition), poison: rules::given(self.poison, condition) }
    }

    #[track_caller]
    pub fn poisoned_if(self, condition: Self) -> Self {
        Self { poison: either(self.poison, either(condition.condition(), condition.poison)), ..self }
    }

    /// The condition under which this term is poison.
    pub fn poison(self) -> Self {
        Self::of(self.poison)
    }

    pub fn without_poison(self) -> Self {
        Self::of(self.value)
    }

    /// Whether an undefined value occurs in it, or it may be poison.
    pub fn contains_undefined(self) -> bool {
        self.value.is_undefined() || self.poison != Node::FALSE
    }

    /// Whether the variable occurs in it, other than in the address or the contents of a load.
    pub fn depends_outside_memory_on(self, variable: Symbol) -> bool {
        let nodes = reachable([self.value], |node: Node| matches!(node.kind(), Kind::Load(..)));
        nodes.into_iter().any(|node: Node| matches!(node.kind(), Kind::Variable(symbol) if symbol == variable))
    }

    #[track_caller]
    pub(crate) fn condition(self) -> Node {
        assert!(self.width() == 1, "a condition of {} bits: {self}", self.width());
        self.value
    }

    #[track_caller]
    fn alike(self, other: impl IntoTerm) -> Self {
        let other = other.into_term(self.width());
        assert!(self.width() == other.width(), "operands of {} and {} bits", self.width(), other.width());
        other
    }
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?}", self.value)?;
        if self.poison == Node::FALSE { Ok(()) } else { write!(f, " poison if {:?}", self.poison) }
    }
}

impl fmt::Debug for Term {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

fn nodes_of(terms: &[Term]) -> impl Iterator<Item = Node> {
    reachable(terms.iter().flat_map(|term| [term.value, term.poison]), |node| node == Node::FALSE).into_iter()
}

/// The variables in `terms` with their widths, in the order in which they were made.
pub fn inputs_of(terms: &[Term]) -> Vec<(Symbol, u32)> {
    let input = |node: Node| match node.kind() {
        Kind::Variable(symbol) => Some((symbol, node.width())),
        _ => None,
    };
    nodes_of(terms).filter_map(input).collect()
}

/// The distinct constants in `terms`, in ascending order.
pub fn constants_of(terms: &[Term]) -> Vec<u128> {
    let mut constants: Vec<u128> = nodes_of(terms).filter_map(Node::as_constant).collect();
    constants.sort_unstable();
    constants.dedup();
    constants
}
