//! The exact part of scalar floating point: moves, constants, signs and selection. Arithmetic is uninterpreted.

use passproof_smt::Term;

use super::arithmetic::selection;
use super::bits::{assignment, unary};
use super::registers::{FPR128, GPR64, View};
use crate::{Field, Machine, Range, Row};

pub(super) const IMM8: Field = Field::unsigned("imm", 8);

pub(super) fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for view in [View::H, View::S, View::D] {
        let (letter, bits, rd) = (view.letter(), view.bits(), Field::def("Rd", view.class()));
        let of_view = [
            unary(&format!("FMOV{letter}r"), view, |a| a),
            unary(&format!("FABS{letter}r"), view, absolute),
            unary(&format!("FNEG{letter}r"), view, negated),
            selection(&format!("FCSEL{letter}rrr"), view, |b| b),
            assignment(&format!("FMOV{letter}i"), [rd, IMM8], move |m| float_immediate(m, bits)),
        ];
        rows.extend(of_view.map(|row| row.needs_if(view == View::H, "fullfp16")));
        rows.push(assignment(&format!("FMOV{letter}0"), [rd], move |_| Term::zero(bits)));
    }
    for (general, float) in [(View::W, View::H), (View::X, View::H), (View::W, View::S), (View::X, View::D)] {
        rows.extend([(general, float), (float, general)].map(|(from, to)| {
            let fields = [Field::def("Rd", to.class()), Field::register("Rn", from.class())];
            assignment(&format!("FMOV{}{}r", from.letter(), to.letter()), fields, move |m| {
                m.get("Rn").resize(to.bits())
            })
            .needs_if(float == View::H, "fullfp16")
        }));
    }
    let upper =
        [Field::def("Rd", GPR64), Field::register("Rn", FPR128), Field::immediate("lane", Range::between(1, 1))];
    rows.push(assignment("FMOVDXHighr", upper, |m| m.get("Rn").extract(64, 64)));
    rows.push(selection("F128CSEL", View::Q, |b| b).custom_inserted());
    rows
}

pub(super) fn absolute(value: Term) -> Term {
    value.insert(value.width() - 1, Term::bit(false))
}

pub(super) fn negated(value: Term) -> Term {
    value.insert(value.width() - 1, !value.sign())
}

/// The manual's `VFPExpandImm`.
pub(super) fn float_immediate(m: &mut Machine, bits: u32) -> Term {
    let imm = m.get_as("imm", 8);
    let exponent_bits = 3 * bits.ilog2() - 7;
    let (padding, repeated) = (Term::zero(bits - exponent_bits - 5), imm.bit_at(6).sext(exponent_bits - 3));
    Term::from_parts(&[padding, imm.truncate(6), repeated, !imm.bit_at(6), imm.sign()])
}
