//! Where LLVM's generic copies meet the rule that every write clears the rest of its register.

use passproof_mir::RegisterOperand;
use passproof_smt::Term;

use super::operands::bits_above;
use super::registers::{View, ZERO};
use crate::{Field, Machine, Place, Program, Row, generic};

/// How many copies and PHIs to look through for the instruction that made a value.
const DEPTH: u32 = 3;

pub(super) fn rows() -> Vec<Row> {
    let [result, base, source, index] = ["result", "base", "source", "index"].map(Field::any);
    vec![
        Row::new("COPY", [result, source], copy),
        Row::new("SUBREG_TO_REG", [result, Field::any("fill"), source, index], widen),
        Row::new("SUBREG_TO_REG", [result, source, index], widen),
        Row::new("INSERT_SUBREG", [result, base, source, index], insert),
    ]
}

fn forget(m: &mut Machine, place: Place) {
    m.write(&place.into(), Term::undefined(place.undefined_symbol(), place.bits()));
}

/// A narrow copy becomes a move, which clears the rest of the register, or vanishes and leaves it alone.
fn copy(m: &mut Machine) {
    let op = m.op();
    let is_moved = |above: &Place| above.slot.is_physical() && op.storage("result") != op.storage("source");
    let Some(above) = bits_above(op, "result").filter(is_moved) else { return generic::copy(m) };
    // In one write, or the register would stay poison if it was.
    let value: Term = m.get_as("source", above.offset());
    m.write(&above.slot.whole().into(), Term::undefined(above.undefined_symbol(), above.bits()).concat(value));
}

/// Emits no code, so the upper bits are only zero if the source's own instruction cleared them.
fn widen(m: &mut Machine) {
    generic::subregister_to_register(m);
    if let Some(above) = above_source(m).filter(|_| !is_source_cleared(m)) {
        forget(m, above);
    }
}

/// LLVM counts on a cleared upper half when it inserts a D register into an undefined Q register.
fn insert(m: &mut Machine) {
    generic::insert_subregister(m);
    let base = m.op().register("base").and_then(|base| m.program().definition(base));
    let is_into_nothing = base.is_some_and(|base| base.opcode() == "IMPLICIT_DEF");
    if let Some(above) = above_source(m).filter(|above| above.offset() == 64 && is_into_nothing && is_source_cleared(m))
    {
        m.write(&above.into(), Term::zero(above.bits()));
    }
}

/// The bits of the result that the source does not reach.
fn above_source(m: &Machine) -> Option<Place> {
    let (&[result], bits) = (m.op().storage("result")?.places(), m.op().storage("source")?.bits()) else { return None };
    (bits < result.bits()).then(|| result.slot.place(bits, result.bits() - bits))
}

fn is_source_cleared(m: &Machine) -> bool {
    m.op()
        .operand("source")
        .and_then(|source| source.register())
        .is_some_and(|source| is_cleared(m.program(), source, DEPTH))
}

/// False where the value is known to be the low part of something wider.
fn is_cleared(program: &Program, value: &RegisterOperand, depth: u32) -> bool {
    let Some(maker) = program.definition(value.register).filter(|_| depth > 0) else {
        return value.subregister.is_none();
    };
    let passes_on = |source: &RegisterOperand| {
        let is_argument = View::of(source.register).is_some_and(|(view, number)| !view.is_general() || number != ZERO);
        !is_argument && is_cleared(program, source, depth - 1)
    };
    value.subregister.is_none()
        && match maker.opcode() {
            "COPY" | "PHI" => maker.instruction.uses().all(passes_on),
            opcode => opcode != "IMPLICIT_DEF",
        }
}
