//! The state that an opcode with no row may touch without naming it.

use super::lane::Source;
use super::registers::FILE;
use crate::targets::families::begins;
use crate::{Machine, Storage, Unmodelled};

/// How the opcodes begin that leave alone the predicate, the address register, the LDS queue and the constant cache,
/// unless an operand names them.
const PLAIN: &str = "BRANCH_COND CONST_COPY CUBE DOT_4 DUMMY_CHAIN FABS FNEG INTERP MASK_WRITE MOV_IMM PRED_X TEX TXD";

/// These become a `MOVA` and a relative move.
const INDIRECT: &str = "R600_EXTRACT_ELT R600_INSERT_ELT R600_Register";

pub(super) fn execute(m: &mut Machine) {
    let op = m.op();
    let changed: Vec<Storage> = if begins(op.opcode(), PLAIN) {
        Vec::new()
    } else if begins(op.opcode(), INDIRECT) {
        vec![FILE.address.clone()]
    } else {
        [&FILE.predicate, &FILE.address, &FILE.queue_length]
            .into_iter()
            .chain(&FILE.queue)
            .chain(&FILE.locks)
            .cloned()
            .collect()
    };
    let names = || op.instruction.uses().filter_map(|used| used.register.as_physical());
    let mut hidden = Vec::new();
    // Under a predicate, each result may be the register's old value.
    if names().any(|name| name == "pred_sel_zero" || name == "pred_sel_one") {
        hidden.push(m.read(&FILE.predicate));
        hidden.extend(m.old_results());
    }
    if names().any(|name| matches!(Source::parse(&name), Some(Source::Cached { .. }))) {
        hidden.extend(FILE.locks.iter().map(|lock| m.read(lock)));
    }
    m.uninterpreted_changing(Unmodelled::Anything, &hidden, &changed);
}
