//! Where LLVM's generic copies meet the writes that clear the rest of a register.

use passproof_mir::Register;
use passproof_smt::Term;

use super::operands::{above, is_vex};
use crate::targets::families::begins;
use crate::targets::zero_extension::{Upper, upper_bits};
use crate::{Field, Machine, Op, Place, Row, pseudos};

pub(super) fn rows() -> Vec<Row> {
    let [result, source, index] = ["result", "source", "index"].map(Field::any);
    vec![
        Row::new("COPY", [result, source], copy),
        Row::new("SUBREG_TO_REG", [result, Field::any("fill"), source, index], widen),
        Row::new("SUBREG_TO_REG", [result, source, index], widen),
    ]
}

/// A copy of 32 bits becomes a move, which clears the rest of the register, or vanishes and leaves it alone. One that
/// also defines the whole register stands for a zero extension, which `SUBREG_TO_REG` has left to it.
fn copy(m: &mut Machine) {
    let op = m.op();
    let is_move = |upper: &Place| upper.slot.is_physical() && op.storage("result") != op.storage("source");
    let Some(upper) = above(m, "result").filter(is_move) else { return pseudos::copy(m) };
    let defines_whole = op.defs().any(|(_, storage)| storage.overlaps(&upper.into()));
    if upper.bits() == 32 {
        return move_word(m, upper, defines_whole);
    }
    pseudos::copy(m);
    if m.target().has("avx") {
        m.write(&upper.into(), if defines_whole { Term::zero(128) } else { undefined(upper) });
    }
}

fn undefined(place: Place) -> Term {
    Term::undefined(place.undefined_symbol(), place.bits())
}

fn move_word(m: &mut Machine, upper: Place, is_extension: bool) {
    // In one write, or the register would stay poison if it was.
    let value = if is_extension { Term::zero(32) } else { undefined(upper) }.concat(m.get_as("source", 32));
    m.write(&upper.slot.whole().into(), value);
}

/// Between physical registers it is a copy. A write of 8 or 16 bits clears nothing.
fn widen(m: &mut Machine) {
    let op = m.op();
    let (Some(result), Some(bits)) = (op.storage("result"), op.storage("source").map(|it| it.bits())) else {
        return pseudos::subregister_to_register(m);
    };
    let Some(&[upper]) = result.slice(bits, result.bits().saturating_sub(bits)).as_ref().map(|it| it.places()) else {
        return pseudos::subregister_to_register(m);
    };
    let is_physical = matches!(op.register("source"), Some(Register::Physical(_))) && upper.slot.is_physical();
    if is_physical && op.overlap("result", "source") {
        return;
    }
    let clears = |maker: &Op| {
        // These become copies.
        !begins(maker.opcode(), "INSERT_SUBREG REG_SEQUENCE CMOV_") && (bits == 32 || is_vex(maker.opcode(), m))
    };
    let upper_bits = match bits {
        ..32 => Upper::Arbitrary,
        _ if is_physical => Upper::Cleared,
        _ => upper_bits(m, clears),
    };
    let source = m.get("source");
    pseudos::subregister_to_register(m);
    upper_bits.write(m, source, upper);
}
