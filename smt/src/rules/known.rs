//! Constant bits. Normal forms keep them as parts of a concatenation, so no analysis is needed to find them.

use crate::bits::{Unary, mask};
use crate::node::{Kind, Node};

#[derive(Clone, Copy, Default)]
pub(crate) struct Known {
    pub zeros: u128,
    pub ones: u128,
}

impl Known {
    pub fn of(node: Node) -> Self {
        match node.kind() {
            Kind::Constant(value) => Self { zeros: !value & mask(node.width()), ones: value },
            Kind::Concat(high, low) => {
                let (upper, lower) = (Self::of_part(high), Self::of(low));
                Self { zeros: upper.zeros << low.width() | lower.zeros, ones: upper.ones << low.width() | lower.ones }
            }
            _ => Self::default(),
        }
    }

    /// Looks through an inversion too.
    pub fn of_operand(node: Node) -> Self {
        let Kind::Unary(Unary::Not, inner) = node.kind() else { return Self::of(node) };
        let Self { zeros, ones } = Self::of(inner);
        Self { zeros: ones, ones: zeros }
    }

    fn of_part(part: Node) -> Self {
        if part.is_constant() { Self::of(part) } else { Self::default() }
    }

    pub fn fixed(self) -> u128 {
        self.zeros | self.ones
    }

    /// The bits that are known to be the same in both.
    pub fn agreeing(self, other: Self) -> u128 {
        self.zeros & other.zeros | self.ones & other.ones
    }
}

/// How many of the top bits are set in a mask of this width.
pub(super) fn leading(bits: u128, width: u32) -> u32 {
    (bits << (128 - width)).leading_ones()
}

/// Where to cut so that the run of set bits at the top of a mask, or else at its bottom, stands alone.
pub(super) fn edge(bits: u128, width: u32) -> Option<u32> {
    [width - leading(bits, width), bits.trailing_ones()].into_iter().find(|cut| (1..width).contains(cut))
}
