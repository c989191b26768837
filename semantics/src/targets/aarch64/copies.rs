//! Where LLVM's generic copies meet the rule that every write clears the rest of its register.

use passproof_smt::Term;

use super::operands::bits_above;
use crate::{Field, Machine, Row};

pub(super) fn rows() -> Vec<Row> {
    vec![Row::new("COPY", [Field::any("result"), Field::any("source")], copy)]
}

/// A narrow copy becomes a move, which clears the rest of the register, or vanishes and leaves it alone.
fn copy(m: &mut Machine) {
    let op = m.op();
    let value = m.get_bits("source");
    m.set_bits("result", &value);
    if let Some(above) = bits_above(op, "result").filter(|above| above.slot.is_physical())
        && op.storage("result") != op.storage("source")
    {
        m.write(&above.into(), Term::undefined(above.undefined_symbol(), above.bits()));
    }
}
