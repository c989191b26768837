//! Arithmetic that honours the instruction's `nsw`, `nuw`, `exact` and `disjoint` flags: a broken one makes the
//! result poison.

use passproof_mir::Flag;
use passproof_smt::Term;

use super::Machine;

impl Machine<'_> {
    pub fn add(&self, a: Term, b: Term) -> Term {
        let sum = self.poison_if(Flag::NoSignedWrap, a + b, || a.add_overflows(b));
        self.poison_if(Flag::NoUnsignedWrap, sum, || a.carry(b))
    }

    pub fn subtract(&self, a: Term, b: Term) -> Term {
        let difference = self.poison_if(Flag::NoSignedWrap, a - b, || a.sub_overflows(b));
        self.poison_if(Flag::NoUnsignedWrap, difference, || a.ult(b))
    }

    /// For operands of at most 64 bits.
    pub fn multiply(&self, a: Term, b: Term) -> Term {
        let wide = 2 * a.width();
        let product =
            self.poison_if(Flag::NoSignedWrap, a * b, || (a * b).sext(wide).differs(a.sext(wide) * b.sext(wide)));
        self.poison_if(Flag::NoUnsignedWrap, product, || (a * b).zext(wide).differs(a.zext(wide) * b.zext(wide)))
    }

    pub fn or(&self, a: Term, b: Term) -> Term {
        self.poison_if(Flag::Disjoint, a | b, || (a & b).is_nonzero())
    }

    pub fn shift_left(&self, a: Term, amount: Term) -> Term {
        let shifted = self.poison_if(Flag::NoSignedWrap, a << amount, || (a << amount).ashr(amount).differs(a));
        self.poison_if(Flag::NoUnsignedWrap, shifted, || (a << amount >> amount).differs(a))
    }

    pub fn shift_right(&self, a: Term, amount: Term) -> Term {
        self.poison_if(Flag::Exact, a >> amount, || (a >> amount << amount).differs(a))
    }

    pub fn shift_right_signed(&self, a: Term, amount: Term) -> Term {
        self.poison_if(Flag::Exact, a.ashr(amount), || (a >> amount << amount).differs(a))
    }

    pub fn poison_if(&self, flag: Flag, value: Term, broken: impl FnOnce() -> Term) -> Term {
        self.modelled_flags.set(self.modelled_flags.get().with(flag));
        if self.op().instruction.flags.has(flag) && self.heeds_flags() {
            value.poisoned_if(broken().without_poison())
        } else {
            value
        }
    }

    pub(super) fn heeds_flags(&self) -> bool {
        !self.world.ignores_flags_of_selected_code() || self.op().instruction.is_generic()
    }
}
