//! When two operands are the same register, whatever the address register holds.

use passproof_semantics::targets::r600::Gpr;
use passproof_smt::Term;

#[derive(Clone, Copy)]
pub(super) struct Named {
    pub row: Term,
    pub channel: Term,
    pub is_relative: Term,
}

impl From<Gpr> for Named {
    fn from(gpr: Gpr) -> Self {
        Self {
            row: Term::constant(gpr.row.into(), 7),
            channel: Term::constant(gpr.channel.into(), 2),
            is_relative: Term::bit(gpr.is_relative),
        }
    }
}

/// Unless this holds, an access to one may share a group with an earlier write to the other.
pub(super) fn may_coincide(first: Named, second: Named) -> Term {
    first.channel.equals(second.channel) & (first.row.equals(second.row) | first.is_relative | second.is_relative)
}

/// If this holds, a read of one may take the result that the previous group wrote to the other.
pub(super) fn must_coincide(first: Named, second: Named) -> Term {
    first.channel.equals(second.channel) & first.row.equals(second.row) & !first.is_relative & !second.is_relative
}
