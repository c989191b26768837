//! Addresses that the linker fills in, as an upper part and a signed lower one of 12 bits.
//!
//! An upper part is kept as the whole value that `LUI` gives, since the linker refuses an address that does not fit.

use passproof_mir::{Operand, SymbolKind, SymbolOperand};
use passproof_smt::{FunctionKind, Symbol, Term};

use super::RiscV;
use crate::targets::families::begins;
use crate::{Field, Machine, Op, Range, Row};

const TABLE_SLOT: &str = "riscv-got-hi";

pub(super) fn rows(rv: RiscV) -> Vec<Row> {
    let (rd, upper) = (rv.result("rd"), Field::unsigned("upper", 20));
    let [symbol, lower] = ["symbol", "lower"].map(|name| Field::immediate(name, Range::ANY));
    let address = |m: &mut Machine| {
        let address = m.get("symbol");
        m.set("rd", address);
    };
    vec![
        Row::new("LUI", [rd, upper], |m| {
            let value = upper_part(m);
            m.set("rd", value);
        }),
        Row::new("AUIPC", [rd, upper], add_upper_to_pc),
        Row::new("PseudoMovAddr", [rd, upper, lower], |m| {
            let address = upper_part(m) + m.get("lower");
            m.set("rd", address);
        }),
        Row::new("PseudoLLA", [rd, symbol], address),
        // Nothing writes the global offset table, so it is no part of memory.
        Row::new("PseudoLGA", [rd, symbol], address),
        Row::new("PseudoAddTPRel", [rd, rv.source("rs1"), rv.source("rs2"), Field::any("symbol")], |m| {
            let sum = m.get("rs1") + m.get("rs2");
            m.set("rd", sum);
        }),
    ]
}

fn lower_part(address: Term) -> Term {
    address.truncate(12).sext(address.width())
}

fn upper_part(m: &mut Machine) -> Term {
    let value = m.get("upper");
    match m.op().operand("upper") {
        Some(Operand::Symbol(SymbolOperand { target_flags: Some(_), .. })) => value,
        _ => (value.truncate(32) << 12).sext(value.width()),
    }
}

pub(super) fn relocate(flags: &str, address: Term) -> Option<Term> {
    match flags {
        // As a difference, so that the two parts add up to the address with no solver.
        "riscv-hi" => Some(address - lower_part(address)),
        "riscv-lo" => Some(lower_part(address)),
        "riscv-call" | "riscv-plt" | "riscv-pcrel-hi" => Some(address),
        TABLE_SLOT => Some(table_slot(address)),
        _ => None,
    }
}

fn table_slot(address: Term) -> Term {
    Term::apply(FunctionKind::Modelled, Symbol::new("global offset table slot", 0), &[address], address.width())
}

pub(super) fn has_relocation(opcode: &str, flags: &str) -> bool {
    let has_lower_part = opcode == "ADDI"
        || begins(opcode, "LB LH LW LD SB SH SW SD FLH FLW FLD FSH FSW FSD") && !opcode.contains("ADD");
    match flags.trim_start_matches("riscv-") {
        "" => begins(opcode, "PseudoLLA PseudoLGA JAL"),
        "call" | "plt" => begins(opcode, "PseudoCALL PseudoTAIL PseudoJump"),
        "hi" => matches!(opcode, "LUI" | "PseudoMovAddr"),
        "lo" => has_lower_part || opcode == "PseudoMovAddr",
        "pcrel-hi" | "got-hi" => opcode == "AUIPC",
        "pcrel-lo" | "tprel-lo" => has_lower_part,
        _ => false,
    }
}

/// The label that stands ahead of an instruction, such as `<mcsymbol .Lpcrel_hi0>`.
fn label_of(op: &Op) -> Option<&'static str> {
    op.instruction.trailer?.as_str().split(", ").find_map(|item| item.strip_prefix("pre-instr-symbol "))
}

/// The symbol of the `AUIPC` with this label, and the lower part of the way from there to it.
fn labelled(m: &mut Machine, label: Option<&str>) -> Option<(SymbolOperand, Term)> {
    let mut owners =
        m.program().ops.iter().filter(|op| op.opcode() == "AUIPC" && label.is_some() && label_of(op) == label);
    let (Some(&Operand::Symbol(symbol)), None) = (owners.next().and_then(|op| op.operand("upper")), owners.next())
    else {
        m.unsupported("no label that stands ahead of one AUIPC of a symbol");
        return None;
    };
    let xlen = RiscV::of(m.target()).xlen;
    let pc = Term::variable(Symbol::new(label?, 0), xlen);
    Some((symbol, lower_part(m.symbol(&symbol, xlen) - pc)))
}

fn add_upper_to_pc(m: &mut Machine) {
    if let Some((_, lower)) = labelled(m, label_of(m.op())) {
        let value = m.get("upper") - lower;
        m.set("rd", value);
    }
}

/// The label, if the operand is `%pcrel_lo` of one.
fn relative_label(op: &Op, field: &str) -> Option<&'static str> {
    match op.operand(field)? {
        Operand::Symbol(SymbolOperand { kind: SymbolKind::Label(label), offset: 0, target_flags: Some(flags) })
            if *flags == "riscv-pcrel-lo" =>
        {
            Some(label.as_str())
        }
        _ => None,
    }
}

/// An immediate, or a lower part.
pub(super) fn immediate(m: &mut Machine, field: &str) -> Term {
    let relative = relative_label(m.op(), field).and_then(|label| labelled(m, Some(label)));
    relative.map_or_else(|| m.get(field), |(_, lower)| lower)
}

/// What a load from `address` gives, if its offset is the lower part of a slot of the global offset table.
pub(super) fn table_entry(m: &mut Machine, address: Term) -> Option<Term> {
    let (symbol, _) = relative_label(m.op(), "offset").and_then(|label| labelled(m, Some(label)))?;
    symbol.target_flags.filter(|flags| *flags == TABLE_SLOT)?;
    let entry = m.symbol(&SymbolOperand { target_flags: None, ..symbol }, address.width());
    let stray =
        Term::apply(FunctionKind::Unknown, Symbol::new("beside a table's slot", 0), &[address], address.width());
    Some(address.equals(table_slot(entry)).select(entry, stray))
}
