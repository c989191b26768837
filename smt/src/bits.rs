//! The primitive operations on concrete values, as SMT-LIB defines them.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Unary {
    Not,
    CountOnes,
    LeadingZeros,
    ReverseBits,
}

/// Both operands have the same width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Binary {
    Add,
    Sub,
    Mul,
    And,
    Or,
    Xor,
    Shl,
    Lshr,
    Ashr,
    Udiv,
    Urem,
    Sdiv,
    Srem,
    Equal,
    Ult,
    Slt,
}

/// The low `width` bits, for a width of 0 to 128.
pub(crate) fn mask(width: u32) -> u128 {
    !u128::MAX.unbounded_shl(width)
}

pub(crate) fn signed(value: u128, width: u32) -> i128 {
    (value << (128 - width)) as i128 >> (128 - width)
}

impl Unary {
    pub(crate) fn apply(self, a: u128, width: u32) -> u128 {
        match self {
            Self::Not => !a & mask(width),
            Self::CountOnes => a.count_ones().into(),
            Self::LeadingZeros => (a.leading_zeros() - (128 - width)).into(),
            Self::ReverseBits => a.reverse_bits() >> (128 - width),
        }
    }
}

impl Binary {
    pub(crate) fn is_comparison(self) -> bool {
        matches!(self, Self::Equal | Self::Ult | Self::Slt)
    }

    pub(crate) fn apply(self, a: u128, b: u128, width: u32) -> u128 {
        let amount = b.min(128) as u32;
        let result: u128 = match self {
            Self::Add => a.wrapping_add(b),
            Self::Sub => a.wrapping_sub(b),
            Self::Mul => a.wrapping_mul(b),
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::Shl => a.unbounded_shl(amount),
            Self::Lshr => a.unbounded_shr(amount),
            Self::Ashr => signed(a, width).unbounded_shr(amount) as u128,
            Self::Udiv => a.checked_div(b).unwrap_or(u128::MAX),
            Self::Urem => a.checked_rem(b).unwrap_or(a),
            Self::Sdiv if b == 0 && signed(a, width) < 0 => 1,
            Self::Sdiv if b == 0 => u128::MAX,
            Self::Sdiv => signed(a, width).wrapping_div(signed(b, width)) as u128,
            Self::Srem if b == 0 => a,
            Self::Srem => signed(a, width).wrapping_rem(signed(b, width)) as u128,
            Self::Equal => (a == b).into(),
            Self::Ult => (a < b).into(),
            Self::Slt => (signed(a, width) < signed(b, width)).into(),
        };
        result & mask(width)
    }
}
