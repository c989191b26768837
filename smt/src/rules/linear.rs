//! Sums of multiples.
//!
//! A sum is a chain of its added terms, then its subtracted ones, then its constant. A power of two that divides
//! every coefficient is factored out as a concatenation, which is how known low bits stay visible.

use smallvec::SmallVec;

use super::known::Known;
use super::normal;
use crate::arena::remember_offset;
use crate::bits::{Binary, Unary, mask};
use crate::node::{Kind, Node};

/// A longer sum is not taken apart, so that each addition takes constant time.
const TERMS: usize = 6;
const STEPS: u32 = 48;

/// A base, if there is one, and a constant.
pub(crate) type Offset = (Option<Node>, u128);

pub(super) struct Sum {
    width: u32,
    pub constant: u128,
    /// Atoms with their coefficients. A coefficient with trailing zeros shifts out the top of its atom, so the atom
    /// may be narrower than the sum by as many bits.
    pub terms: SmallVec<[(Node, u128); 4]>,
}

impl Sum {
    fn new(width: u32) -> Self {
        Self { width, constant: 0, terms: SmallVec::new() }
    }

    pub fn of(node: Node) -> Self {
        Self::scaled(node, 1, node.width())
    }

    /// `node * factor`, truncated to `width`.
    fn scaled(node: Node, factor: u128, width: u32) -> Self {
        let mut sum = Self::new(width);
        if sum.expand(node, factor, &mut { STEPS }).is_none() {
            sum = Self::new(width);
            let split = node.operands_of(Binary::Add).and_then(|(base, offset)| Some((base, offset.as_constant()?)));
            let (base, offset) = split.unwrap_or((node, 0));
            sum.add_constant(offset, factor);
            sum.add_term(base, factor);
        }
        sum
    }

    /// `a + b * factor`.
    pub fn combined(a: Node, b: Node, factor: u128) -> Self {
        let (mut sum, other) = (Self::of(a), Self::scaled(b, factor, b.width()));
        sum.add_constant(other.constant, 1);
        other.terms.into_iter().for_each(|(atom, coefficient)| sum.add_term(atom, coefficient));
        sum
    }

    /// Leaves only the constant behind.
    pub fn take_terms(&mut self) -> Self {
        Self { terms: std::mem::take(&mut self.terms), ..Self::new(self.width) }
    }

    fn add_constant(&mut self, value: u128, factor: u128) {
        self.constant = self.constant.wrapping_add(value.wrapping_mul(factor)) & mask(self.width);
    }

    fn add_term(&mut self, mut atom: Node, mut coefficient: u128) {
        let alike = |other: Node| {
            let common = atom.width().min(other.width());
            !atom.is_undefined() && atom.extract(0, common) == other.extract(0, common)
        };
        if let Some(position) = self.terms.iter().position(|&(other, _)| alike(other)) {
            let (other, more) = self.terms.remove(position);
            atom = if other.width() > atom.width() { other } else { atom };
            coefficient = coefficient.wrapping_add(more);
        }
        if coefficient & mask(self.width) != 0 {
            self.terms.push((atom, coefficient & mask(self.width)));
        }
    }

    /// Adds `node * factor`, or fails if it is too large.
    fn expand(&mut self, node: Node, factor: u128, steps: &mut u32) -> Option<()> {
        *steps = steps.checked_sub(1)?;
        let needed = self.width.saturating_sub(factor.trailing_zeros());
        match node.kind() {
            _ if needed == 0 => {}
            Kind::Constant(value) => self.add_constant(value, factor),
            Kind::Binary(op @ (Binary::Add | Binary::Sub), a, b) => {
                self.expand(a, factor, steps)?;
                self.expand(b, if op == Binary::Add { factor } else { factor.wrapping_neg() }, steps)?;
            }
            Kind::Binary(Binary::Mul, a, b) if b.is_constant() => {
                self.expand(a, factor.wrapping_mul(b.as_constant()?), steps)?;
            }
            Kind::Unary(Unary::Not, a) => {
                self.add_constant(u128::MAX, factor);
                self.expand(a, factor.wrapping_neg(), steps)?;
            }
            _ if needed < node.width() => self.expand(node.extract(0, needed), factor, steps)?,
            Kind::Concat(..) => self.expand_concat(node, factor, steps)?,
            _ => self.add_term(node, factor),
        }
        (self.terms.len() <= TERMS).then_some(())
    }

    fn expand_concat(&mut self, node: Node, factor: u128, steps: &mut u32) -> Option<()> {
        let known = Known::of(node);
        let low = known.fixed().trailing_ones();
        if (1..node.width()).contains(&low) {
            self.add_constant(known.ones & mask(low), factor);
            return self.expand(node.above(low), factor << low, steps);
        }
        self.add_constant(known.ones, factor);
        self.add_term(if known.ones == 0 { node } else { without_constants(node) }, factor);
        Some(())
    }

    /// Divides by the greatest power of two that divides every coefficient. Returns its exponent, and the remainder.
    pub fn factor(&mut self) -> (u32, u128) {
        let zeros = self.terms.iter().map(|term| term.1.trailing_zeros()).min().unwrap_or(0);
        let remainder = self.constant & mask(zeros);
        self.width -= zeros;
        self.constant >>= zeros;
        self.terms.iter_mut().for_each(|term| term.1 >>= zeros);
        (zeros, remainder)
    }

    /// Cuts each atom down to the bits that count, and sorts the terms.
    fn order(&mut self) {
        for (atom, coefficient) in &mut self.terms {
            *atom = atom.extract(0, self.width - coefficient.trailing_zeros());
        }
        self.terms.sort_by_key(|term| term.0);
    }

    fn is_negative(&self, coefficient: u128) -> bool {
        coefficient > 1 << (self.width - 1)
    }

    fn negated(&self, value: u128) -> u128 {
        value.wrapping_neg() & mask(self.width)
    }

    /// Two nodes that are equal just where this sum is zero. The sum and its negation give the same two.
    pub fn sides(mut self) -> (Node, Node) {
        self.order();
        let flip = self.terms.first().is_some_and(|term| self.is_negative(term.1));
        let (mut left, mut right) = (Self::new(self.width), Self::new(self.width));
        right.constant = if flip { self.constant } else { self.negated(self.constant) };
        for &(atom, coefficient) in &self.terms {
            match if flip { self.negated(coefficient) } else { coefficient } {
                negative if self.is_negative(negative) => right.terms.push((atom, self.negated(negative))),
                positive => left.terms.push((atom, positive)),
            }
        }
        (left.node(), right.node())
    }

    pub fn node(mut self) -> Node {
        if self.terms.is_empty() {
            return Node::constant(self.constant, self.width);
        }
        let (zeros, remainder) = self.factor();
        self.order();
        let upper = match self.terms[..] {
            [(atom, coefficient)] if coefficient == mask(self.width) && self.constant == coefficient => !atom,
            _ if self.constant == 0 => self.chain(),
            _ => join(self.chain(), Node::constant(self.constant, self.width)),
        };
        if zeros == 0 { upper } else { upper.concat(Node::constant(remainder, zeros)) }
    }

    fn chain(&self) -> Node {
        let added = self.terms.iter().filter(|term| !self.is_negative(term.1));
        let added = added.map(|&(atom, coefficient)| multiple(atom, coefficient)).reduce(join);
        let subtracted = self.terms.iter().filter(|term| self.is_negative(term.1));
        subtracted.fold(added.unwrap_or_else(|| Node::zero(self.width)), |rest, &(atom, coefficient)| {
            normal(Binary::Sub, rest, multiple(atom, self.negated(coefficient)))
        })
    }
}

fn without_constants(node: Node) -> Node {
    match node.kind() {
        Kind::Constant(_) => Node::zero(node.width()),
        Kind::Concat(high, low) if high.is_constant() => without_constants(low).zext(node.width()),
        Kind::Concat(high, low) => high.concat(without_constants(low)),
        _ => node,
    }
}

/// The atom lacks one bit for each trailing zero of the coefficient.
fn multiple(atom: Node, coefficient: u128) -> Node {
    let zeros = coefficient.trailing_zeros();
    let odd = coefficient >> zeros;
    let product = if odd == 1 { atom } else { normal(Binary::Mul, atom, Node::constant(odd, atom.width())) };
    if zeros == 0 { product } else { product.concat(Node::zero(zeros)) }
}

/// An addition that cannot carry is a concatenation.
fn join(a: Node, b: Node) -> Node {
    match a.width() {
        1 => a ^ b,
        width if Known::of(a).zeros | Known::of(b).zeros == mask(width) => a | b,
        _ => normal(Binary::Add, a, b),
    }
}

/// `a + b * factor`.
pub(super) fn add(a: Node, b: Node, factor: u128) -> Node {
    Sum::combined(a, b, factor).node()
}

pub(super) fn multiply(a: Node, b: Node) -> Node {
    match (a.as_constant(), b.as_constant()) {
        (Some(factor), _) => Sum::scaled(b, factor, b.width()).node(),
        (_, Some(factor)) => Sum::scaled(a, factor, a.width()).node(),
        _ => match (unshifted(a), unshifted(b)) {
            (Some((a, factor)), _) => Sum::scaled(a * b, factor, a.width()).node(),
            (_, Some((b, factor))) => Sum::scaled(a * b, factor, a.width()).node(),
            _ => normal(Binary::Mul, a.min(b), a.max(b)),
        },
    }
}

/// The value of which the node is a left shift, and the factor that this multiplies by.
fn unshifted(node: Node) -> Option<(Node, u128)> {
    let Kind::Concat(high, low) = node.kind() else { return None };
    let Kind::Extract(source, 0) = high.kind() else { return None };
    let is_shift = low.as_constant() == Some(0) && source.width() == node.width() && !source.is_undefined();
    is_shift.then(|| (source, 1 << low.width()))
}

/// The low bits of a sum are the sum of the low bits.
pub(super) fn truncate(node: Node, width: u32) -> Option<Node> {
    let sum = Sum::scaled(node, 1, width);
    sum.terms.iter().all(|term| term.0 != node).then(|| sum.node())
}

pub(crate) fn split_offset(node: Node) -> Offset {
    remember_offset(node, || {
        let mut sum = Sum::of(node);
        ((!sum.terms.is_empty()).then(|| sum.take_terms().node()), sum.constant)
    })
}
