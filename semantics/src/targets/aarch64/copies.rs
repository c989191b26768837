//! Where LLVM's generic copies meet the rule that every write clears the rest of its register.

use passproof_smt::Term;

use super::operands::bits_above;
use super::registers::View;
use super::unmodelled::writes_whole_registers;
use crate::targets::zero_extension::{self, Upper};
use crate::{Field, Machine, Place, Row, pseudos};

pub(super) fn rows() -> Vec<Row> {
    let [result, base, source, index] = ["result", "base", "source", "index"].map(Field::any);
    vec![
        Row::new("COPY", [result, source], copy),
        Row::new("SUBREG_TO_REG", [result, Field::any("fill"), source, index], widen),
        Row::new("SUBREG_TO_REG", [result, source, index], widen),
        Row::new("INSERT_SUBREG", [result, base, source, index], insert),
    ]
}

/// A narrow copy becomes a move, which clears the rest of the register, or vanishes and leaves it alone. One that
/// also defines the whole register stands for a zero extension, which `SUBREG_TO_REG` has left to it.
fn copy(m: &mut Machine) {
    let op = m.op();
    let Some(above) = bits_above(op, "result") else { return pseudos::copy(m) };
    if !above.slot.is_physical() || op.storage("result") == op.storage("source") {
        return pseudos::copy(m);
    }
    let defines_whole = op.defs().any(|(_, storage)| storage.overlaps(&above.into()));
    move_low_part(m, above, defines_whole);
}

fn move_low_part(m: &mut Machine, above: Place, is_extension: bool) {
    let upper =
        if is_extension && moves_exactly(m, above.offset()) { Term::zero(above.bits()) } else { undefined(above) };
    // In one write, or the register would stay poison if it was.
    let value = m.get_as("source", above.offset());
    m.write(&above.slot.whole().into(), upper.concat(value));
}

/// LLVM copies a B or H register with a wider move, and so it does any register where wide moves take no cycle.
fn moves_exactly(m: &Machine, bits: u32) -> bool {
    let is_zero = m.op().storage("source").is_some_and(|source| source.places()[0].slot.is_zero());
    let widens = ["zcm", "zcm-gpr64", "zcm-fpr64", "zcm-fpr128"].iter().any(|feature| m.target().has(feature));
    is_zero || (bits >= 32 && !widens)
}

fn undefined(place: Place) -> Term {
    Term::undefined(place.undefined_symbol(), place.bits())
}

/// Emits no code, so the upper bits are only zero if the source's own instruction cleared them. Between physical
/// registers it is a copy.
fn widen(m: &mut Machine) {
    let Some(above) = above_source(m) else { return pseudos::subregister_to_register(m) };
    if above.slot.is_physical() && m.op().register("source").and_then(View::of).is_some() {
        if !m.op().overlap("result", "source") {
            move_low_part(m, above, true);
        }
        return;
    }
    let source = m.get("source");
    pseudos::subregister_to_register(m);
    upper_bits(m).write(m, source, above);
}

/// LLVM counts on a cleared upper half when it inserts a D register into an undefined Q register.
fn insert(m: &mut Machine) {
    pseudos::insert_subregister(m);
    let base = m.op().register("base").and_then(|base| m.program().definition(base));
    let is_into_nothing = base.is_some_and(|base| base.opcode() == "IMPLICIT_DEF");
    let Some(above) = above_source(m) else { return };
    if above.offset() == 64 && is_into_nothing && upper_bits(m) == Upper::Cleared {
        m.write(&above.into(), Term::zero(above.bits()));
    }
}

/// The bits of the result that the source does not reach.
fn above_source(m: &Machine) -> Option<Place> {
    let (&[result], bits) = (m.op().storage("result")?.places(), m.op().storage("source")?.bits()) else { return None };
    (bits < result.bits()).then(|| result.slot.place(bits, result.bits() - bits))
}

fn upper_bits(m: &Machine) -> Upper {
    zero_extension::upper_bits(m, |maker| writes_whole_registers(maker.opcode()))
}
