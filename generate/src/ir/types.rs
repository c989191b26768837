//! The types and values of IR.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scalar {
    Integer(u32),
    Float(u32),
    /// In this address space.
    Pointer(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Type {
    pub scalar: Scalar,
    pub lanes: u32,
}

pub(crate) const I1: Type = Type::integer(1);
pub(crate) const I8: Type = Type::integer(8);
pub(crate) const I16: Type = Type::integer(16);
pub(crate) const I32: Type = Type::integer(32);
pub(crate) const I64: Type = Type::integer(64);
pub(crate) const F32: Type = Type::float(32);

impl Type {
    pub const fn integer(bits: u32) -> Self {
        Self { scalar: Scalar::Integer(bits), lanes: 1 }
    }

    pub const fn float(bits: u32) -> Self {
        Self { scalar: Scalar::Float(bits), lanes: 1 }
    }

    pub const fn pointer(space: u32) -> Self {
        Self { scalar: Scalar::Pointer(space), lanes: 1 }
    }

    pub const fn times(self, lanes: u32) -> Self {
        Self { lanes, ..self }
    }

    /// Of one lane. That of a pointer is the target's business.
    pub fn bits(self) -> u32 {
        match self.scalar {
            Scalar::Integer(bits) | Scalar::Float(bits) => bits,
            Scalar::Pointer(_) => 0,
        }
    }

    pub fn bytes(self) -> i64 {
        i64::from(self.bits() * self.lanes / 8)
    }

    pub fn is_integer(self) -> bool {
        matches!(self.scalar, Scalar::Integer(_)) && self.lanes == 1
    }

    pub fn is_pointer(self) -> bool {
        matches!(self.scalar, Scalar::Pointer(_))
    }

    /// As in the name of an intrinsic.
    pub fn suffix(self) -> String {
        let lanes: String = if self.lanes > 1 { format!("v{}", self.lanes) } else { String::new() };
        match self.scalar {
            Scalar::Integer(bits) => format!("{lanes}i{bits}"),
            Scalar::Float(bits) => format!("{lanes}f{bits}"),
            Scalar::Pointer(space) => format!("{lanes}p{space}"),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.scalar {
            _ if self.lanes > 1 => write!(f, "<{} x {}>", self.lanes, self.times(1)),
            Scalar::Integer(bits) => write!(f, "i{bits}"),
            Scalar::Float(16) => f.write_str("half"),
            Scalar::Float(32) => f.write_str("float"),
            Scalar::Float(_) => f.write_str("double"),
            Scalar::Pointer(0) => f.write_str("ptr"),
            Scalar::Pointer(space) => write!(f, "ptr addrspace({space})"),
        }
    }
}

/// A register or a constant. It prints with its type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Value {
    pub r#type: Type,
    pub name: String,
}

impl Value {
    pub fn new(r#type: Type, name: impl ToString) -> Self {
        Self { r#type, name: name.to_string() }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.r#type, self.name)
    }
}

/// The names of the registers and globals in `text`, with their sigils.
pub(super) fn names_in(text: &str) -> impl Iterator<Item = &str> {
    text.split(is_separator).filter(|word| word.starts_with(['%', '@']))
}

pub(super) fn is_separator(c: char) -> bool {
    !c.is_ascii_alphanumeric() && !"%@._".contains(c)
}
