//! Types, and the value of one lane.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Element {
    Integer(u32),
    Half,
    BFloat,
    Float,
    Double,
    Pointer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Type {
    pub element: Element,
    /// `None` for a scalar.
    pub lanes: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lane {
    Bits(u128),
    /// A NaN from arithmetic, whose sign and payload are not fixed.
    Nan,
    /// Poison, `undef`, or one of several results.
    Poison,
}

impl Lane {
    pub fn bits(self) -> Option<u128> {
        match self {
            Self::Bits(bits) => Some(bits),
            _ => None,
        }
    }
}

impl From<Option<u128>> for Lane {
    fn from(bits: Option<u128>) -> Self {
        bits.map_or(Self::Poison, Self::Bits)
    }
}

pub fn low_bits(value: u128, bits: u32) -> u128 {
    value & (u128::MAX >> (128 - bits))
}

pub fn sign_extended(value: u128, bits: u32) -> i128 {
    (value << (128 - bits)) as i128 >> (128 - bits)
}

impl Type {
    pub const POINTER: Self = Self::scalar(Element::Pointer);
    /// An HVX register, which is the widest of any target.
    pub const MOST_BITS: u32 = 1024;

    pub const fn scalar(element: Element) -> Self {
        Self { element, lanes: None }
    }

    pub const fn integer(bits: u32) -> Self {
        Self::scalar(Element::Integer(bits))
    }

    /// As many lanes of another element.
    pub fn of(self, element: Element) -> Self {
        Self { element, ..self }
    }

    pub fn of_bits(self, bits: u32) -> Self {
        self.of(Element::Integer(bits))
    }

    pub fn times(self, lanes: u32) -> Self {
        Self { lanes: Some(lanes), ..self }
    }

    pub fn lane(self) -> Self {
        Self::scalar(self.element)
    }

    pub fn count(self) -> usize {
        self.lanes.unwrap_or(1) as usize
    }

    /// Of one lane. A pointer is an offset here, whatever its size on the target.
    pub fn bits(self) -> u32 {
        match self.element {
            Element::Integer(bits) => bits,
            Element::Half | Element::BFloat => 16,
            Element::Float => 32,
            Element::Double | Element::Pointer => 64,
        }
    }

    pub fn width(self) -> u32 {
        self.bits().saturating_mul(self.lanes.unwrap_or(1))
    }

    pub fn is_integer(self) -> bool {
        matches!(self.element, Element::Integer(_))
    }

    pub fn is_float(self) -> bool {
        !self.is_integer() && self.element != Element::Pointer
    }

    pub fn is_supported(self) -> bool {
        (1..=128).contains(&self.bits())
            && (1..=Self::MOST_BITS).contains(&self.width())
            && (self.element != Element::Pointer || self.lanes.is_none())
    }

    /// As in the name of an intrinsic.
    pub(super) fn suffix(self) -> String {
        let lanes = self.lanes.map(|lanes| format!("v{lanes}")).unwrap_or_default();
        match self.element {
            Element::Integer(bits) => format!("{lanes}i{bits}"),
            Element::BFloat => format!("{lanes}bf16"),
            Element::Pointer => "p0".to_owned(),
            _ => format!("{lanes}f{}", self.bits()),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.lanes, self.element) {
            (Some(lanes), _) => write!(f, "<{lanes} x {}>", self.lane()),
            (_, Element::Integer(bits)) => write!(f, "i{bits}"),
            (_, Element::Half) => f.write_str("half"),
            (_, Element::BFloat) => f.write_str("bfloat"),
            (_, Element::Float) => f.write_str("float"),
            (_, Element::Double) => f.write_str("double"),
            (_, Element::Pointer) => f.write_str("ptr"),
        }
    }
}
