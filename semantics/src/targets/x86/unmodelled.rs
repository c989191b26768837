//! What is known of the opcodes that have no row.

use passproof_smt::Term;

use super::operands::above;
use super::registers::{STICKY_FLAGS, control};
use crate::targets::families::begins;
use crate::targets::float_environment::may_raise;
use crate::{Machine, Unmodelled};

/// They name no state, and still have it, or they reach memory that no operand describes.
const STATEFUL: &str = "MASKMOV VMASKMOV VPMASKMOV VGATHER VPGATHER VMREAD VMWRITE LAR LSL MOV XCHG XADD CMPXCHG LOCK \
    L RD WR ENCODEKEY BND MMX UD1 NOOP URDMSR UWRMSR IN8 IN16 IN32 OUT MONITOR MWAIT UMONITOR UMWAIT TPAUSE INVP INVE INVV";

pub(super) fn execute(m: &mut Machine) {
    let op = m.op();
    // It is a hint, and never faults.
    if op.opcode().starts_with("PREFETCH") {
        return;
    }
    let form = op.opcode().split('_').next().unwrap_or_default().trim_end_matches(['i', '8']);
    let is_strict = op.uses().any(|(_, used)| *used == control("mxcsr")) && may_raise(op);
    let knowledge = match form {
        _ if begins(form, STATEFUL) || is_strict || op.mask().is_some() => Unmodelled::Anything,
        _ if form.ends_with("rr") => Unmodelled::Pure,
        _ if form.ends_with("rm") => Unmodelled::Reads,
        _ => Unmodelled::Anything,
    };
    let sees_flags = is_strict || op.opcode().contains("MXCSR") || begins(form, "FXSAVE FXRSTOR XSAVE XRSTOR");
    let state = if sees_flags { vec![control("mxcsr"), control(STICKY_FLAGS)] } else { Vec::new() };
    m.uninterpreted_changing(knowledge, &[], &state);
    for (position, _) in op.written().filter(|(position, _)| op.list(0).contains(position)) {
        let is_cleared = |upper: &crate::Place| upper.bits() == 32 || op.opcode().starts_with('V');
        if let Some(upper) = above(m, position).filter(is_cleared) {
            m.write(&upper.into(), Term::zero(upper.bits()));
        }
    }
}
