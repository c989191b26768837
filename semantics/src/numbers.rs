//! Immediates as terms. An *unknown* is an operand that stands for every immediate, so that one run covers them all.

use passproof_mir::{Operand, SymbolKind, SymbolOperand};
use passproof_smt::{Symbol, Term};

use crate::{Key, Op, Range};

/// No label of LLVM's begins so.
const MARK: char = '?';

pub fn unknown(name: &str) -> Operand {
    let kind = SymbolKind::Label(format!("{MARK}{name}").as_str().into());
    Operand::Symbol(SymbolOperand { kind, offset: 0, target_flags: None })
}

/// The 64 bits of an immediate or of an unknown.
pub fn number_of(operand: &Operand) -> Option<Term> {
    match *operand {
        Operand::Immediate(value) => Some(Term::signed(value, 64)),
        Operand::Symbol(SymbolOperand { kind: SymbolKind::Label(name), .. }) => {
            Some(Term::variable(Symbol::new(name.strip_prefix(MARK)?, 0), 64))
        }
        _ => None,
    }
}

impl Op<'_> {
    pub fn number(&self, key: impl Key) -> Option<Term> {
        number_of(self.operand(key)?)
    }
}

impl Range {
    /// As [`Self::contains`], for 64 bits.
    pub fn admits(self, value: Term) -> Term {
        let is_within = value.sge(self.min) & value.sle(self.max);
        match self.step {
            _ if self == Self::ANY => Term::bit(true),
            1 => is_within,
            step if step.count_ones() == 1 => is_within & (value & (step - 1)).is_zero(),
            step => is_within & value.srem(step).is_zero(),
        }
    }
}
