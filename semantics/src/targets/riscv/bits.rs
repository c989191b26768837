//! Zba, Zbb and Zbs, and the instructions of Zbkb that selection uses in their place.

use passproof_smt::Term;

use super::integer::{Binary, on_words, shamt};
use super::{RV64, RiscV};
use crate::Row;
use crate::targets::lanes::{join, lanes};

const SINGLE_BIT: [(&str, Binary); 4] = [
    ("BCLR", |a, b| a & !bit(a, b)),
    ("BSET", |a, b| a | bit(a, b)),
    ("BINV", |a, b| a ^ bit(a, b)),
    ("BEXT", |a, b| (a >> shamt(a, b)) & 1),
];

pub(super) const ROTATE_LEFT: Binary = |a, b| a.rotate_left(shamt(a, b));
pub(super) const ROTATE_RIGHT: Binary = |a, b| a.rotate_right(shamt(a, b));

fn bit(value: Term, index: Term) -> Term {
    Term::constant(1, value.width()) << shamt(value, index)
}

fn unsigned_word(value: Term) -> Term {
    value.truncate(32).zext(64)
}

pub(super) fn rows(rv: RiscV) -> Vec<Row> {
    let mut rows = Vec::new();
    rows.extend(address_generation(rv).into_iter().map(|row| row.needs("zba")));
    rows.extend(basic(rv).into_iter().map(|row| row.needs("zbb")));
    rows.extend(shared(rv).into_iter().map(|row| row.only(|target| target.has("zbb") || target.has("zbkb"))));
    rows.extend(packing(rv).into_iter().map(|row| row.needs("zbkb")));
    for (opcode, compute) in SINGLE_BIT {
        let with_immediate = rv.with_immediate(&format!("{opcode}I"), rv.shift_amount(), compute);
        rows.extend([rv.binary(opcode, compute), with_immediate].map(|row| row.needs("zbs")));
    }
    rows
}

fn address_generation(rv: RiscV) -> Vec<Row> {
    let mut rows = Vec::from([1, 2, 3].map(|n: i64| rv.binary(&format!("SH{n}ADD"), move |a, b| (a << n) + b)));
    if rv == RV64 {
        rows.extend(
            [1, 2, 3].map(|n: i64| rv.binary(&format!("SH{n}ADD_UW"), move |a, b| (unsigned_word(a) << n) + b)),
        );
        rows.push(rv.binary("ADD_UW", |a, b| unsigned_word(a) + b));
        rows.push(rv.with_immediate("SLLI_UW", rv.shift_amount(), |a, b| unsigned_word(a) << shamt(a, b)));
    }
    rows
}

fn basic(rv: RiscV) -> Vec<Row> {
    let xlen = rv.xlen;
    let mut rows = vec![
        rv.binary("MAX", |a, b| a.smax(b)),
        rv.binary("MAXU", |a, b| a.umax(b)),
        rv.binary("MIN", |a, b| a.smin(b)),
        rv.binary("MINU", |a, b| a.umin(b)),
        rv.unary("SEXT_B", move |a| a.truncate(8).sext(xlen)),
        rv.unary("SEXT_H", move |a| a.truncate(16).sext(xlen)),
        rv.unary(&format!("ZEXT_H_RV{xlen}"), move |a| a.truncate(16).zext(xlen)),
        rv.unary("ORC_B", |a| join(lanes(a, 8).map(|byte| byte.is_nonzero().sext(8)))),
    ];
    type Count = fn(Term) -> Term;
    let counts: [(&str, Count); 3] =
        [("CLZ", Term::leading_zeros), ("CTZ", Term::trailing_zeros), ("CPOP", Term::count_ones)];
    for (opcode, count) in counts {
        rows.push(rv.unary(opcode, count));
        rows.extend((rv == RV64).then(|| rv.unary(&format!("{opcode}W"), move |a| count(a.truncate(32)).zext(64))));
    }
    rows
}

/// Those that Zbb and Zbkb both have.
fn shared(rv: RiscV) -> Vec<Row> {
    let mut rows = vec![
        rv.binary("ANDN", |a, b| a & !b),
        rv.binary("ORN", |a, b| a | !b),
        rv.binary("XNOR", |a, b| !(a ^ b)),
        rv.binary("ROL", ROTATE_LEFT),
        rv.unary(&format!("REV8_RV{}", rv.xlen), Term::swap_bytes),
    ];
    rows.extend((rv == RV64).then(|| rv.binary("ROLW", on_words(ROTATE_LEFT))));
    rows.extend(rv.shifts("ROR", ROTATE_RIGHT));
    rows
}

fn packing(rv: RiscV) -> Vec<Row> {
    const PACK: Binary = |a, b| b.truncate(a.width() / 2).concat(a.truncate(a.width() / 2));
    let mut rows = vec![
        rv.binary("PACK", PACK),
        rv.binary("PACKH", |a, b| b.truncate(8).concat(a.truncate(8)).zext(a.width())),
        rv.unary("BREV8", |a| join(lanes(a, 8).map(Term::reverse_bits))),
    ];
    rows.extend((rv == RV64).then(|| rv.binary("PACKW", on_words(PACK))));
    rows
}
