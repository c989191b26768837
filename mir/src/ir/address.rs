//! Takes a pointer apart: into a base and an offset, and into the objects that it may point into.

use rustc_hash::FxHashSet;

use super::IrModule;
use super::values::{Body, Value};

/// How many values one question looks through, so that it takes constant time.
const MAX_STEPS: usize = 256;

/// How an index reaches the width of an offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Widening {
    None,
    Signed,
    Unsigned,
}

/// `base + constant + Σ variable × scale`, modulo 2 to the `bits`.
#[derive(Debug)]
pub(super) struct Address<'a> {
    pub base: &'a Value,
    pub constant: i64,
    /// Every step from the base is `inbounds`.
    pub is_in_bounds: bool,
    bits: u64,
    variables: Vec<(&'a str, Widening, i64)>,
}

impl<'a> Address<'a> {
    /// The base is a [`Value::Local`] that is no further offset, a [`Value::Global`], or a constant of no known worth.
    pub fn of(pointer: &'a Value, body: &'a Body) -> Self {
        let mut address = Self { base: pointer, constant: 0, is_in_bounds: true, bits: 64, variables: Vec::new() };
        for _ in 0..MAX_STEPS {
            address.base = match body.definition(address.base) {
                Value::Cast(source) => source,
                Value::Element { base, offset: Some(offset) }
                    if offset
                        .indices
                        .iter()
                        .all(|(index, ..)| matches!(index, Value::Integer(_) | Value::Local(_))) =>
                {
                    address.bits = address.bits.min(offset.bits);
                    address.is_in_bounds &= offset.is_in_bounds;
                    address.constant = address.constant.wrapping_add(offset.constant);
                    for (index, bits, stride) in &offset.indices {
                        address.add(
                            index,
                            if *bits < offset.bits { Widening::Signed } else { Widening::None },
                            *stride,
                            body,
                        );
                    }
                    base
                }
                _ => break,
            };
        }
        address
    }

    fn add(&mut self, mut index: &'a Value, mut widening: Widening, mut scale: i64, body: &'a Body) {
        for _ in 0..MAX_STEPS {
            index = match *body.definition(index) {
                Value::Affine { ref operand, factor, addend, bits, nsw, nuw }
                    if matches!(**operand, Value::Local(_)) =>
                {
                    let widened = |constant: i64| match widening {
                        Widening::Unsigned if bits < 64 => constant & ((1i64 << bits).wrapping_sub(1)),
                        _ => constant,
                    };
                    if (widening == Widening::Signed && !nsw) || (widening == Widening::Unsigned && !nuw) {
                        break;
                    }
                    self.constant = self.constant.wrapping_add(scale.wrapping_mul(widened(addend)));
                    scale = scale.wrapping_mul(widened(factor));
                    operand
                }
                Value::Extension { ref operand, signed }
                    if matches!(**operand, Value::Local(_)) && !(signed && widening == Widening::Unsigned) =>
                {
                    widening = if signed { Widening::Signed } else { Widening::Unsigned };
                    operand
                }
                _ => break,
            };
        }
        match index {
            Value::Integer(value) => self.constant = self.constant.wrapping_add(scale.wrapping_mul(*value)),
            Value::Local(name) => self.variables.push((name, widening, scale)),
            _ => self.bits = 0,
        }
    }

    /// Whether `constant` is all of the offset.
    pub fn is_constant(&self) -> bool {
        self.variables.is_empty() && self.bits > 0
    }

    /// How far `other` lies past `self`, if they have one base.
    pub fn distance_to(&self, other: &Self) -> Option<Distance> {
        if self.base != other.base || !matches!(self.base, Value::Local(_) | Value::Global(_)) {
            return None;
        }
        let scale_in = |address: &Self, name: &str, widening: Widening| {
            let terms = address.variables.iter().filter(|term| (term.0, term.1) == (name, widening));
            terms.fold(0i64, |sum, term| sum.wrapping_add(term.2))
        };
        let scales = self.variables.iter().chain(&other.variables);
        let left = scales
            .map(|&(name, widening, _)| scale_in(other, name, widening).wrapping_sub(scale_in(self, name, widening)));
        let known_bits = left.map(|scale| u64::from(scale.trailing_zeros())).min().unwrap_or(64);
        let bits = self.bits.min(other.bits);
        Some(Distance {
            bytes: other.constant.wrapping_sub(self.constant),
            bits: bits.min(known_bits),
            is_exact: known_bits >= bits,
        })
    }
}

/// A number of bytes of which the low `bits` bits are known.
pub(super) struct Distance {
    pub bytes: i64,
    pub bits: u64,
    /// No variable is left in it.
    pub is_exact: bool,
}

/// What a pointer may point into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Object<'a> {
    Global(&'a str),
    /// An `alloca`, a `byval` argument, or the result of a `noalias` call.
    Local(&'a str),
    NoAliasArgument(&'a str),
    Argument(&'a str),
    /// A loaded pointer, or one made from an integer.
    Fetched(&'a str),
    /// The result of any other call.
    Returned,
    Unknown,
}

impl Body {
    pub fn definition<'a>(&'a self, value: &'a Value) -> &'a Value {
        match value {
            Value::Local(name) => self.values.get(name).unwrap_or(&Value::Other),
            _ => value,
        }
    }

    /// Never empty.
    pub fn objects<'a>(&'a self, pointer: &'a Value, module: &IrModule) -> Vec<Object<'a>> {
        let (mut objects, mut pending, mut seen) = (Vec::new(), vec![pointer], FxHashSet::default());
        while let Some(value) = pending.pop() {
            let name = if let Value::Local(name) = value { name.as_str() } else { "" };
            if !name.is_empty() && !seen.insert(name) {
                continue;
            }
            let definition = self.definition(value);
            if seen.len() + objects.len() + definition.sources().len() > MAX_STEPS {
                return vec![Object::Unknown];
            }
            pending.extend(definition.sources());
            objects.push(match definition {
                _ if !definition.sources().is_empty() => continue,
                Value::Global(name) if !module.aliases.contains(name) => Object::Global(name),
                Value::Alloca { .. } | Value::Argument { by_value: true, .. } | Value::Call { noalias: true, .. } => {
                    Object::Local(name)
                }
                Value::Call { callee: Some(callee), .. }
                    if module.function(callee).is_some_and(|f| f.returns_noalias) =>
                {
                    Object::Local(name)
                }
                Value::Argument { noalias: true, .. } => Object::NoAliasArgument(name),
                Value::Argument { .. } => Object::Argument(name),
                Value::Fetched => Object::Fetched(name),
                Value::Call { .. } => Object::Returned,
                _ => Object::Unknown,
            });
        }
        if objects.is_empty() { vec![Object::Unknown] } else { objects }
    }
}
