//! The rounding mode and the sticky exception flags.

use passproof_mir::Flag;
use passproof_smt::{Float, FunctionKind, Symbol, Term};

use crate::{Machine, Op, Storage};

/// The fact of a row whose result is rounded. Its value is not known in every state: not for a denormal, say.
pub struct Rounds;

/// The mode that `register` holds, where 0 is the default. Selection takes the default for granted.
pub(super) fn current_mode(m: &mut Machine, register: &Storage) -> Term {
    if m.program().is_in_selection() { Term::zero(register.bits()) } else { m.read(register) }
}

/// `nearest` in the default mode, and in any other an unknown function of the mode and the `inputs`.
pub(super) fn in_mode(mode: Term, operation: &str, inputs: &[Term], nearest: Term) -> Term {
    if mode.is_zero().is_true() {
        return nearest;
    }
    let inputs = [inputs, &[mode]].concat();
    let name = Symbol::new(operation, (inputs[0].width() << 8 | nearest.width()).into());
    mode.is_zero().select(nearest, Term::apply(FunctionKind::Unknown, name, &inputs, nearest.width()))
}

/// The operands of an operation that commutes, in an order that does not depend on how it was written.
pub(super) fn commuted(a: Float, b: Float) -> [Term; 2] {
    let (a, b) = (a.0.min(b.0), a.0.max(b.0));
    [a.umin(b), a.umax(b)]
}

/// A strict operation may set the sticky `flags`. So it may pass other such operations, but no call and no return.
pub(super) fn raise(m: &mut Machine, flags: &Storage, operation: &str, inputs: &[Term]) {
    if may_raise(m.op()) && !m.program().is_in_selection() {
        accumulate(m, flags, operation, inputs);
    }
}

/// A sum, so that operations may change places, but none may come or go.
pub(super) fn accumulate(m: &mut Machine, flags: &Storage, operation: &str, inputs: &[Term]) {
    let inputs: Vec<Term> = inputs.iter().map(|input| input.without_poison()).collect();
    let raised = Term::apply(FunctionKind::Unknown, Symbol::new(operation, u64::from(u32::MAX)), &inputs, flags.bits());
    let sum = m.read(flags) + raised;
    m.write(flags, sum);
}

pub(super) fn may_raise(op: &Op) -> bool {
    !op.instruction.flags.has(Flag::NoFpException)
}
