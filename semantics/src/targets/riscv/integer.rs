//! The integer instructions of the base set, and of M and Zicond.

use passproof_smt::Term;

use super::addresses::offset_from_base;
use super::{RV64, RiscV};
use crate::{Field, Range, Row};

pub(super) type Binary = fn(Term, Term) -> Term;

pub(super) const IMM12: Field = Field::immediate("imm", Range::signed(12));

/// The bits of `amount` that a shift of `value` heeds.
pub(super) fn shamt(value: Term, amount: Term) -> Term {
    amount.truncate(value.width().ilog2()).zext(value.width())
}

/// The opcode that takes a register, the one that takes an immediate, and whether each has a form for words.
pub(super) const BASE: [(&str, &str, bool, Binary); 7] = [
    ("ADD", "ADDI", true, |a, b| a + b),
    ("SUB", "", true, |a, b| a - b),
    ("AND", "ANDI", false, |a, b| a & b),
    ("OR", "ORI", false, |a, b| a | b),
    ("XOR", "XORI", false, |a, b| a ^ b),
    ("SLT", "SLTI", false, |a, b| a.slt(b).zext(a.width())),
    ("SLTU", "SLTIU", false, |a, b| a.ult(b).zext(a.width())),
];

pub(super) const SHIFTS: [(&str, Binary); 3] =
    [("SLL", |a, b| a << shamt(a, b)), ("SRL", |a, b| a >> shamt(a, b)), ("SRA", |a, b| a.ashr(shamt(a, b)))];

/// Nothing traps: a quotient by zero is all ones, and the remainder is the dividend.
pub(super) const DIVISIONS: [(&str, Binary); 4] = [
    ("DIV", |a, b| b.is_zero().select(Term::ones(a.width()), a.sdiv(b))),
    ("DIVU", |a, b| a.udiv(b)),
    ("REM", |a, b| a.srem(b)),
    ("REMU", |a, b| a.urem(b)),
];

/// What the form for words gives: the operation on the low 32 bits, extended with its sign.
pub(super) fn on_words(compute: Binary) -> impl Fn(Term, Term) -> Term + Copy {
    move |a, b| compute(a.truncate(32), b.truncate(32)).sext(64)
}

impl RiscV {
    pub(super) fn unary(self, opcode: &str, compute: impl Fn(Term) -> Term + Send + Sync + 'static) -> Row {
        Row::new(opcode, [self.result("rd"), self.source("rs1")], move |m| {
            let result = compute(m.get("rs1"));
            m.set("rd", result);
        })
    }

    pub(super) fn binary(self, opcode: &str, compute: impl Fn(Term, Term) -> Term + Send + Sync + 'static) -> Row {
        Row::new(opcode, [self.result("rd"), self.source("rs1"), self.source("rs2")], move |m| {
            let result = compute(m.get("rs1"), m.get("rs2"));
            m.set("rd", result);
        })
    }

    pub(super) fn with_immediate(
        self,
        opcode: &str,
        imm: Field,
        compute: impl Fn(Term, Term) -> Term + Send + Sync + 'static,
    ) -> Row {
        let takes_lower_part = opcode == "ADDI";
        Row::new(opcode, [self.result("rd"), self.source("rs1"), imm], move |m| {
            let result =
                if takes_lower_part { offset_from_base(m, imm.name) } else { compute(m.get("rs1"), m.get(imm.name)) };
            m.set("rd", result);
        })
    }

    pub(super) fn shift_amount(self) -> Field {
        Field::unsigned("shamt", self.xlen.ilog2())
    }

    /// The row, and on RV64 its form for words.
    fn with_word_form(self, opcode: &str, compute: Binary) -> Vec<Row> {
        let for_words = (self == RV64).then(|| self.binary(&format!("{opcode}W"), on_words(compute)));
        [self.binary(opcode, compute)].into_iter().chain(for_words).collect()
    }

    /// A shift or a rotation, by a register and by an immediate.
    pub(super) fn shifts(self, opcode: &str, compute: Binary) -> Vec<Row> {
        let mut rows = self.with_word_form(opcode, compute);
        rows.push(self.with_immediate(&format!("{opcode}I"), self.shift_amount(), compute));
        if self == RV64 {
            rows.push(self.with_immediate(&format!("{opcode}IW"), Field::unsigned("shamt", 5), on_words(compute)));
        }
        rows
    }
}

pub(super) fn rows(rv: RiscV) -> Vec<Row> {
    let mut rows = Vec::new();
    for (opcode, with_immediate, has_word_form, compute) in BASE {
        rows.extend(rv.with_word_form(opcode, compute).into_iter().take(1 + usize::from(has_word_form)));
        rows.extend((!with_immediate.is_empty()).then(|| rv.with_immediate(with_immediate, IMM12, compute)));
    }
    rows.extend((rv == RV64).then(|| rv.with_immediate("ADDIW", IMM12, on_words(|a, b| a + b))));
    rows.extend(SHIFTS.into_iter().flat_map(|(opcode, compute)| rv.shifts(opcode, compute)));
    rows.push(Row::new("PseudoMovImm", [rv.result("rd"), Field::immediate("value", Range::signed(32))], move |m| {
        let value = m.get_as("value", rv.xlen);
        m.set("rd", value);
    }));

    let (xlen, wide) = (rv.xlen, 2 * rv.xlen);
    let mut products = rv.with_word_form("MUL", |a, b| a * b);
    products.extend([
        rv.binary("MULH", move |a, b| (a.sext(wide) * b.sext(wide)).extract(xlen, xlen)),
        rv.binary("MULHSU", move |a, b| (a.sext(wide) * b.zext(wide)).extract(xlen, xlen)),
        rv.binary("MULHU", move |a, b| (a.zext(wide) * b.zext(wide)).extract(xlen, xlen)),
    ]);
    rows.extend(products.into_iter().map(|row| row.needs("zmmul")));
    let divisions = DIVISIONS.into_iter().flat_map(|(opcode, compute)| rv.with_word_form(opcode, compute));
    rows.extend(divisions.map(|row| row.needs("m")));

    let zero_if: [([&str; 2], Binary); 2] = [
        (["CZERO_EQZ", "VT_MASKC"], |a, b| b.is_zero().select(Term::zero(a.width()), a)),
        (["CZERO_NEZ", "VT_MASKCN"], |a, b| b.is_zero().select(a, 0)),
    ];
    for ([standard, ventana], compute) in zero_if {
        rows.extend([
            rv.binary(standard, compute).needs("zicond"),
            rv.binary(ventana, compute).needs("xventanacondops"),
        ]);
    }
    let fields = [rv.result("rd"), rv.source("rs1"), rv.source("rs2"), rv.source("rs3")];
    let conditional_move = Row::new("MIPS_CCMOV", fields, |m| {
        let result = m.get("rs2").is_nonzero().select(m.get("rs1"), m.get("rs3"));
        m.set("rd", result);
    });
    rows.push(conditional_move.needs("xmipscmov"));
    rows
}
