//! State that instructions read and write without naming it.

use std::sync::LazyLock;

use passproof_smt::{FunctionKind, Symbol, Term};

use crate::targets::float_environment::{accumulate, may_raise};
use crate::{Machine, Slot, Storage, assembly};

fn register(name: &str) -> Storage {
    Slot::physical(name, 64).whole().into()
}

pub(super) static FPCR: LazyLock<Storage> = LazyLock::new(|| register("fpcr"));
pub(super) static FPMR: LazyLock<Storage> = LazyLock::new(|| register("fpmr"));
pub(super) static THREAD_POINTER: LazyLock<Storage> = LazyLock::new(|| register("thread pointer"));

/// All other system registers: streaming mode, the vector length, the keys of pointer authentication.
pub(super) static MODES: LazyLock<Storage> = LazyLock::new(|| register("system registers"));

/// The sticky flags that LLVM promises nothing about. They count only where the function itself reads them.
pub(super) static FPSR: LazyLock<Storage> = LazyLock::new(|| register("fpsr"));

/// The exceptions of strict floating-point operations. Callees and the caller see them too.
pub(super) static EXCEPTIONS: LazyLock<Storage> = LazyLock::new(|| register("floating-point exceptions"));

pub(super) fn sticky_flags(m: &mut Machine) -> [Term; 2] {
    [m.read(&FPSR), m.read(&EXCEPTIONS)]
}

/// An operation without `nofpexcept` may set the sticky flags of `FPSR`, and trap. So it may pass other such
/// operations, but no call, no return and no access to `FPSR` or `FPCR`, as in LLVM's own scheduler.
///
/// Where LLVM knows no strict form of an opcode, the flag is always missing, and so is the operand `$fpcr`.
pub(super) fn raise_exceptions(m: &mut Machine, operation: &str, inputs: &[Term]) {
    let op = m.op();
    if may_raise(op) {
        let names = |register: &Storage| op.uses().any(|(_, used)| used == register);
        let is_strict = names(&FPCR) && !names(&FPMR);
        accumulate(m, if is_strict { &EXCEPTIONS } else { &FPSR }, operation, inputs);
    }
}

/// Inline assembly with side effects is how C reads the sticky flags and writes system registers.
pub(super) fn show_to_assembly(m: &mut Machine) {
    if !assembly::has_side_effects(m.op()) {
        return;
    }
    let flags = sticky_flags(m);
    let occurrence = Term::constant(m.effect("inline assembly reads FPSR", &flags).into(), 64);
    let pointer = Term::apply(FunctionKind::Unknown, Symbol::new("inline assembly", 0), &[occurrence], 64);
    m.write(&THREAD_POINTER, pointer);
}
