//! The primitive operations of which every term is made. A node is a term without its poison.

use std::{fmt, ops};

use rustc_hash::FxHashSet;
use smallvec::{SmallVec, smallvec};

use crate::Symbol;
use crate::arena::{self, List, build};
use crate::bits::{Binary, Unary, mask, signed};

/// How many levels of a term are printed. A shared operand is printed at each use.
const PRINTED_DEPTH: u32 = 7;

/// What it means when a result depends on an uninterpreted function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FunctionKind {
    /// Every interpretation is a real state, as with the addresses of texels.
    Modelled,
    /// An opcode with no model: a difference that depends on it is no finding.
    Unknown,
    /// Like `Unknown`, for state that is not modelled, such as other lanes.
    Opaque,
    /// A floating-point operation. Only the evaluator knows its values.
    Float(crate::float::Operation),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Store {
    pub memory: Node,
    pub address: Node,
    pub value: Node,
    pub guard: Node,
}

/// The width of a memory is that of its addresses.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Constant(u128),
    Variable(Symbol),
    Undefined(Symbol),
    Apply(FunctionKind, Symbol, List),
    Unary(Unary, Node),
    Binary(Binary, Node, Node),
    Select(Node, Node, Node),
    /// With the lowest bit taken.
    Extract(Node, u32),
    /// High, then low.
    Concat(Node, Node),
    SignExtend(Node),
    /// Memory, then address.
    Load(Node, Node),
    Memory(Symbol),
    Store(Store),
}

pub(crate) type Operands = SmallVec<[Node; 4]>;

impl Kind {
    pub(crate) fn operands(self) -> Operands {
        match self {
            Self::Constant(_) | Self::Variable(_) | Self::Undefined(_) | Self::Memory(_) => Operands::new(),
            Self::Apply(_, _, list) => Operands::from_slice(&list.nodes()),
            Self::Unary(_, a) | Self::Extract(a, _) | Self::SignExtend(a) => smallvec![a],
            Self::Binary(_, a, b) | Self::Concat(a, b) | Self::Load(a, b) => smallvec![a, b],
            Self::Select(condition, a, b) => smallvec![condition, a, b],
            Self::Store(store) => smallvec![store.memory, store.address, store.value, store.guard],
        }
    }

    /// The same operation on other operands, in the order of [`Self::operands`].
    pub(crate) fn with_operands(self, new: &[Node]) -> Self {
        match self {
            Self::Constant(_) | Self::Variable(_) | Self::Undefined(_) | Self::Memory(_) => self,
            Self::Apply(function, symbol, _) => Self::Apply(function, symbol, List::new(new)),
            Self::Unary(op, _) => Self::Unary(op, new[0]),
            Self::Binary(op, ..) => Self::Binary(op, new[0], new[1]),
            Self::Select(..) => Self::Select(new[0], new[1], new[2]),
            Self::Extract(_, low) => Self::Extract(new[0], low),
            Self::Concat(..) => Self::Concat(new[0], new[1]),
            Self::SignExtend(_) => Self::SignExtend(new[0]),
            Self::Load(..) => Self::Load(new[0], new[1]),
            Self::Store(_) => Self::Store(Store { memory: new[0], address: new[1], value: new[2], guard: new[3] }),
        }
    }

    /// The result, if the operation is interpreted and `value` knows every operand.
    #[inline]
    pub(crate) fn compute(self, width: u32, value: impl Fn(Node) -> Option<u128>) -> Option<u128> {
        let result = match self {
            Self::Constant(constant) => constant,
            Self::Unary(op, a) => op.apply(value(a)?, width),
            Self::Binary(op, a, b) => op.apply(value(a)?, value(b)?, a.width()),
            Self::Select(condition, a, b) => [value(b)?, value(a)?][value(condition)? as usize],
            Self::Extract(a, low) => value(a)? >> low,
            Self::Concat(high, low) => value(high)? << low.width() | value(low)?,
            Self::SignExtend(a) => signed(value(a)?, a.width()) as u128,
            _ => return None,
        };
        Some(result & mask(width))
    }

    #[inline]
    pub(crate) fn fold(self, width: u32) -> Option<u128> {
        self.compute(width, Node::as_constant)
    }
}

/// A handle. From the lowest bit up: the width, two flags, an index into the arena or else a small constant itself, and
/// whether it is an index. So operands come before their users in the order of nodes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Node(u64);

impl Node {
    pub(crate) const FALSE: Self = Self::small(0, 1);
    pub(crate) const TRUE: Self = Self::small(-1, 1);
    const CONSTANT: u64 = 1 << 8;
    const UNDEFINED: u64 = 1 << 9;
    const STORED: u64 = 1 << 63;
    const PAYLOAD: u32 = 16;
    /// A constant is small if it has at most this many bits as a signed number.
    const SMALL_BITS: u32 = 63 - Self::PAYLOAD;

    pub(crate) const fn stored(index: usize, width: u32, constant: bool, undefined: bool) -> Self {
        let flags: u64 = (constant as u64 * Self::CONSTANT) | (undefined as u64 * Self::UNDEFINED);
        Self(Self::STORED | (index as u64) << Self::PAYLOAD | flags | width as u64)
    }

    const fn small(value: i64, width: u32) -> Self {
        Self((value as u64) << Self::PAYLOAD & !Self::STORED | Self::CONSTANT | width as u64)
    }

    /// Its value, if it is a constant that is not in the arena.
    #[inline]
    pub(crate) fn as_small(self) -> Option<u128> {
        let value: i64 = (self.0 << 1) as i64 >> (Self::PAYLOAD + 1);
        (self.0 & Self::STORED == 0).then(|| value as u128 & mask(self.width()))
    }

    /// Of a node that is not a small constant.
    pub(crate) fn index(self) -> usize {
        debug_assert!(self.as_small().is_none());
        ((self.0 & !Self::STORED) >> Self::PAYLOAD) as usize
    }

    pub(crate) fn width(self) -> u32 {
        (self.0 as u8).into()
    }

    pub(crate) fn is_constant(self) -> bool {
        self.0 & Self::CONSTANT != 0
    }

    /// Whether an undefined value occurs anywhere in it.
    pub(crate) fn is_undefined(self) -> bool {
        self.0 & Self::UNDEFINED != 0
    }

    #[inline]
    pub(crate) fn kind(self) -> Kind {
        self.as_small().map_or_else(|| arena::kind_at(self.index()), Kind::Constant)
    }

    #[inline]
    pub(crate) fn as_constant(self) -> Option<u128> {
        match self.is_constant().then(|| self.kind())? {
            Kind::Constant(value) => Some(value),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn constant(value: u128, width: u32) -> Self {
        let number: i128 = signed(value, width);
        match number == signed(number as u128, Self::SMALL_BITS) {
            true => Self::small(number as i64, width),
            false => arena::intern(Kind::Constant(value & mask(width)), width),
        }
    }

    pub(crate) fn zero(width: u32) -> Self {
        Self::constant(0, width)
    }

    pub(crate) fn bit(value: bool) -> Self {
        if value { Self::TRUE } else { Self::FALSE }
    }

    pub(crate) fn binary(self, op: Binary, other: Self) -> Self {
        build(Kind::Binary(op, self, other), if op.is_comparison() { 1 } else { self.width() })
    }

    pub(crate) fn equals(self, other: Self) -> Self {
        self.binary(Binary::Equal, other)
    }

    pub(crate) fn select(self, then: Self, otherwise: Self) -> Self {
        build(Kind::Select(self, then, otherwise), then.width())
    }

    pub(crate) fn extract(self, low: u32, width: u32) -> Self {
        if width == self.width() { self } else { build(Kind::Extract(self, low), width) }
    }

    /// The bits from `low` up.
    pub(crate) fn above(self, low: u32) -> Self {
        self.extract(low, self.width() - low)
    }

    pub(crate) fn sign(self) -> Self {
        self.above(self.width() - 1)
    }

    /// The operand of a `Not`.
    pub(crate) fn inverted(self) -> Option<Self> {
        match self.kind() {
            Kind::Unary(Unary::Not, operand) => Some(operand),
            _ => None,
        }
    }

    pub(crate) fn operands_of(self, op: Binary) -> Option<(Self, Self)> {
        match self.kind() {
            Kind::Binary(found, a, b) if found == op => Some((a, b)),
            _ => None,
        }
    }

    pub(crate) fn concat(self, low: Self) -> Self {
        build(Kind::Concat(self, low), self.width() + low.width())
    }

    pub(crate) fn zext(self, width: u32) -> Self {
        if width == self.width() { self } else { Self::zero(width - self.width()).concat(self) }
    }

    pub(crate) fn sext(self, width: u32) -> Self {
        if width == self.width() { self } else { build(Kind::SignExtend(self), width) }
    }

    fn print(self, f: &mut fmt::Formatter, depth: u32) -> fmt::Result {
        let kind = self.kind();
        match kind {
            Kind::Constant(value) => return write!(f, "{value:#x}"),
            Kind::Variable(symbol) | Kind::Memory(symbol) => return write!(f, "{symbol}"),
            Kind::Undefined(symbol) => return write!(f, "undefined({symbol})"),
            _ if depth == 0 => return write!(f, "t{}", self.index()),
            Kind::Apply(_, symbol, _) => write!(f, "{symbol}"),
            Kind::Unary(op, _) => write!(f, "{op:?}"),
            Kind::Binary(op, ..) => write!(f, "{op:?}"),
            Kind::Select(..) => write!(f, "Select"),
            Kind::Extract(_, low) => write!(f, "Extract[{}:{low}]", low + self.width() - 1),
            Kind::Concat(_, low) => write!(f, "Concat[{}+{}]", self.width() - low.width(), low.width()),
            Kind::SignExtend(_) => write!(f, "SignExtend{}", self.width()),
            Kind::Load(..) => write!(f, "Load{}", self.width()),
            Kind::Store(_) => write!(f, "Store"),
        }?;
        f.write_str("(")?;
        for (position, operand) in kind.operands().into_iter().enumerate() {
            f.write_str(if position == 0 { "" } else { ", " })?;
            operand.print(f, depth - 1)?;
        }
        f.write_str(")")
    }
}

impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.print(f, PRINTED_DEPTH)
    }
}

impl ops::Not for Node {
    type Output = Self;

    fn not(self) -> Self {
        build(Kind::Unary(Unary::Not, self), self.width())
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $op:ident),*) => {$(
        impl ops::$name for Node {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                self.binary(Binary::$op, other)
            }
        }
    )*};
}

operators!(Add add Add, Sub sub Sub, Mul mul Mul, BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor);

/// The nodes under `roots`, operands first, leaving out those that `skip` names and what only they reach.
pub(crate) fn reachable(roots: impl IntoIterator<Item = Node>, skip: impl Fn(Node) -> bool) -> Vec<Node> {
    let mut pending: Vec<Node> = roots.into_iter().collect();
    let mut seen: FxHashSet<Node> = FxHashSet::default();
    let mut found: Vec<Node> = Vec::new();
    while let Some(node) = pending.pop() {
        if !skip(node) && seen.insert(node) {
            found.push(node);
            pending.extend(node.kind().operands());
        }
    }
    found.sort_unstable();
    found
}
