//! Addresses that the linker fills in, as an upper part and a signed lower one of 12 bits.
//!
//! An upper part is kept as the whole value that `LUI` gives, since the linker refuses an address that does not fit.

use passproof_mir::{Operand, SymbolKind, SymbolOperand};
use passproof_smt::{FunctionKind, Symbol, Term};

use super::RiscV;
use crate::targets::families::begins;
use crate::targets::symbols::{self, Reach};
use crate::{Field, Machine, Op, Range, Row};

const THREAD_POINTER: u32 = 4;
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
            let (upper, pointer) = (m.get("rs1"), m.get("rs2"));
            // A linker that relaxes deletes it.
            let is_deleted = symbol_in(m.op(), "symbol").map_or(Term::bit(false), |it| is_relaxed(m, &it));
            m.set("rd", is_deleted.select(upper, upper + pointer));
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

fn symbol_in(op: &Op, field: &str) -> Option<SymbolOperand> {
    if let &Operand::Symbol(symbol) = op.operand(field)? { Some(symbol) } else { None }
}

/// Whether the linker finds the symbol near to `gp` or `tp`, and so deletes the instructions for its upper part.
fn is_relaxed(m: &Machine, symbol: &SymbolOperand) -> Term {
    match symbol.kind {
        SymbolKind::Global(name) if m.target().has("relax") => {
            Term::variable(Symbol::new(format!("the linker relaxes {name}").as_str(), 0), 1)
        }
        _ => Term::bit(false),
    }
}

/// `rs1` plus an immediate or a lower part. Once that is relaxed, `rs1` no longer counts.
pub(super) fn offset_from_base(m: &mut Machine, field: &str) -> Term {
    let base = m.get("rs1");
    let relative = relative_label(m.op(), field).and_then(|label| labelled(m, Some(label)));
    let lower = relative.map_or_else(|| m.get(field), |(_, lower)| lower);
    let Some(symbol) = relative.map(|(symbol, _)| symbol).or(symbol_in(m.op(), field)) else { return base + lower };
    let relaxed = match symbol.target_flags.map(|flags| flags.as_str()) {
        Some("riscv-lo" | "riscv-pcrel-hi") => m.symbol(&SymbolOperand { target_flags: None, ..symbol }, base.width()),
        Some("riscv-tprel-lo") => m.read(&RiscV::of(m.target()).x(THREAD_POINTER)) + lower,
        _ => return base + lower,
    };
    is_relaxed(m, &symbol).select(relaxed, base + lower)
}

/// An offset from a slot of the table is no offset from its symbol, and no pair of instructions spans over 32 bits.
pub(super) fn has_misplaced_offset(op: &Op) -> bool {
    symbols::linked(op).any(|(position, symbol)| {
        i32::try_from(symbol.offset).is_err()
            || (symbol.offset != 0 && reach(op, position, symbol) == Some(Reach::Table))
    })
}

pub(super) fn reach(op: &Op, _: usize, symbol: &SymbolOperand) -> Option<Reach> {
    match (op.opcode(), symbol.target_flags.map(|flags| flags.as_str())) {
        ("PseudoLGA", _) | (_, Some(TABLE_SLOT)) => Some(Reach::Table),
        ("PseudoLLA", _) | (_, Some("riscv-pcrel-hi")) => Some(Reach::Near),
        (_, Some("riscv-hi" | "riscv-lo")) => Some(Reach::Low),
        _ => None,
    }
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
