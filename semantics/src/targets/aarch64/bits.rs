//! Constants and addresses, bit fields, and operations on one register's bits.

use passproof_mir::{Operand, SymbolOperand};
use passproof_smt::Term;

use super::operands::{extended, put, relocation, table_entry};
use super::registers::{GPR64, GPR64_SP, View};
use crate::targets::lanes::{join, lanes};
use crate::{Field, Machine, Range, Row, stack_guard};

pub(super) fn rows() -> Vec<Row> {
    let mut rows = addresses();
    for view in [View::W, View::X] {
        rows.extend(constants(view));
        rows.extend(bit_fields(view));
        rows.extend(one_source(view));
    }
    rows.push(unary("REV32Xr", View::X, |a| swap_bytes_within(a, 32)));
    rows
}

fn constants(view: View) -> [Row; 4] {
    let (letter, bits) = (view.letter(), view.bits());
    let (rd, kept) = (Field::def("Rd", view.class()), Field::register("src", view.class()).tied("Rd"));
    let imm = Field::unsigned("imm", 16);
    let shift = Field::immediate("shift", Range::between(0, i64::from(bits) / 16 - 1).scaled(16));
    let insert = |m: &mut Machine, into: Term| {
        into.insert(m.immediate("shift") as u32 & (into.width() - 16), m.get_as("imm", 16))
    };
    [
        assignment(&format!("MOVZ{letter}i"), [rd, imm, shift], move |m| insert(m, Term::zero(bits))),
        assignment(&format!("MOVN{letter}i"), [rd, imm, shift], move |m| !insert(m, Term::zero(bits))),
        assignment(&format!("MOVK{letter}i"), [rd, kept, imm, shift], move |m| {
            let old = m.get("src");
            insert(m, old)
        }),
        assignment(&format!("MOVi{bits}imm"), [rd, Field::immediate("imm", Range::ANY)], move |m| {
            m.get_as("imm", bits)
        }),
    ]
}

/// A row that only writes `Rd`.
pub(super) fn assignment(
    opcode: &str,
    fields: impl IntoIterator<Item = Field>,
    value: impl Fn(&mut Machine) -> Term + Send + Sync + 'static,
) -> Row {
    Row::new(opcode, fields, move |m| {
        let value = value(m);
        put(m, "Rd", value);
    })
}

fn addresses() -> Vec<Row> {
    let (rd, label, offset) = (Field::def("Rd", GPR64), Field::any("label"), Field::any("offset"));
    let mut rows = vec![
        assignment("ADR", [rd, label], |m| m.get_as("label", 64)),
        assignment("ADRP", [rd, label], |m| m.get_as("label", 64)),
        assignment("LOADgot", [rd, label], load_from_table),
        stack_guard::row(GPR64),
        assignment("ADDlowTLS", [Field::def("Rd", GPR64_SP), Field::register("Rn", GPR64_SP), offset], |m| {
            m.get("Rn") + m.get_as("offset", 64)
        }),
    ];
    rows.extend(["", "BA", "CP", "EXT", "JT", "TLS"].map(|kind| {
        assignment(&format!("MOVaddr{kind}"), [rd, label, offset], |m| m.get_as("label", 64) + m.get_as("offset", 64))
    }));
    rows
}

/// Selection takes the entry for the address of the global, which the loader puts there.
fn load_from_table(m: &mut Machine) -> Term {
    match m.op().operand("label") {
        Some(Operand::Symbol(symbol))
            if m.program().is_in_selection() && relocation(m.op(), "label") == Some("aarch64-got") =>
        {
            m.symbol(&SymbolOperand { target_flags: None, ..*symbol }, 64)
        }
        _ => table_entry(m.get_as("label", 64)),
    }
}

/// The field of `Rn` that `immr` and `imms` select, and the position that it goes to.
fn selected_field(m: &mut Machine) -> (Term, u32) {
    let source = m.get("Rn");
    let [immr, imms] = ["immr", "imms"].map(|field| m.immediate(field) as u32 % source.width());
    if imms >= immr {
        (source.extract(immr, imms - immr + 1), 0)
    } else {
        (source.truncate(imms + 1), source.width() - immr)
    }
}

fn bit_fields(view: View) -> [Row; 4] {
    let (letter, bits, class) = (view.letter(), view.bits(), view.class());
    let (rd, rn) = (Field::def("Rd", class), Field::register("Rn", class));
    let [immr, imms] = ["immr", "imms"].map(|name| Field::unsigned(name, bits.ilog2()));
    let extending = move |is_signed: bool| {
        move |m: &mut Machine| {
            let (field, position) = selected_field(m);
            Term::zero(bits).insert(position, extended(field, is_signed, bits - position))
        }
    };
    [
        assignment(&format!("UBFM{letter}ri"), [rd, rn, immr, imms], extending(false)),
        assignment(&format!("SBFM{letter}ri"), [rd, rn, immr, imms], extending(true)),
        assignment(&format!("BFM{letter}ri"), [rd, Field::register("src", class).tied("Rd"), rn, immr, imms], |m| {
            let (field, position) = selected_field(m);
            m.get("src").insert(position, field)
        }),
        assignment(&format!("EXTR{letter}rri"), [rd, rn, Field::register("Rm", class), imms], move |m| {
            m.get("Rn").concat(m.get("Rm")).extract(m.immediate("imms") as u32 % bits, bits)
        }),
    ]
}

pub(super) fn unary(opcode: &str, view: View, compute: fn(Term) -> Term) -> Row {
    assignment(opcode, [Field::def("Rd", view.class()), Field::register("Rn", view.class())], move |m| {
        compute(m.get("Rn"))
    })
}

fn one_source(view: View) -> [Row; 8] {
    let row = |name: &str, compute| unary(&format!("{name}{}r", view.letter()), view, compute);
    [
        row("RBIT", Term::reverse_bits),
        row("REV", Term::swap_bytes),
        row("REV16", |a| swap_bytes_within(a, 16)),
        row("CLZ", Term::leading_zeros),
        row("CLS", |a| (a ^ a.sign().sext(a.width())).leading_zeros() - 1),
        row("CTZ", Term::trailing_zeros).needs("cssc"),
        row("CNT", Term::count_ones).needs("cssc"),
        row("ABS", Term::abs).needs("cssc"),
    ]
}

fn swap_bytes_within(value: Term, bits: u32) -> Term {
    join(lanes(value, bits).map(Term::swap_bytes))
}
