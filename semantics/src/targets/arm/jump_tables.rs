//! Jumps through a table.
//!
//! The entry that a jump takes is an unknown function of its selector. Two forms that reach the same entry of a table
//! have the same selector, so `arm-cp-islands` may turn one into the other. `islands` checks that the table is emitted
//! in the form that its jump reads.

use passproof_mir::Register;
use passproof_smt::Term;

use super::MEMORY;
use super::address::Offset;
use super::encoding::Encoding::{self, Arm, Baseline, Narrow, Thumb2};
use super::encoding::word;
use super::hidden::{cloud_flags, unknown};
use super::registers::{GPR, LOW};
use crate::{At, Field, Machine, Op, Range, Row, Trait};

const BASE: Field = Field::register("Rn", GPR);
const INDEX: Field = Field::register("Rm", GPR);

pub(super) fn rows() -> Vec<Row> {
    let by_address = [
        (Arm, "BR_JTr", Offset::None, vec![]),
        (Narrow, "tBR_JTr", Offset::None, vec![]),
        (Arm, "BR_JTadd", Offset::Register, vec![INDEX]),
        (Arm, "BR_JTm_i12", Offset::Bytes(Range::ANY), vec![Field::immediate("offset", Range::between(-4095, 4095))]),
        (Arm, "BR_JTm_rs", Offset::Mode2Register, Offset::Mode2Register.fields()),
    ];
    let mut rows = Vec::new();
    for (encoding, opcode, offset, fields) in by_address {
        rows.push(encoding.row(opcode, &[&[BASE], &fields, &[word("table")]], move |m| {
            if m.program().is_in_selection() && index(m.op()).is_some() {
                let (error, index) = (base_error(m), m.get("Rm"));
                return m.jump_through_named_table(error, index);
            }
            let selector = [m.get("Rn"), offset.value(m), Term::bit(opcode.starts_with("BR_JTm"))];
            jump(m, &selector);
        }));
    }
    rows.push(Baseline.row("t2BR_JT", &[&[BASE, INDEX, word("table")]], jump_to_branch));
    for width in ["B", "H"] {
        rows.push(table_branch_row(Thumb2, format!("t2TB{width}_JT"), INDEX, table_branch));
        rows.push(table_branch_row(Narrow, format!("tTB{width}_JT"), Field::register("Rm", LOW), narrow_table_branch));
    }
    rows.into_iter().map(|row| row.with(Trait::Branch).with(Trait::Barrier)).collect()
}

/// The position of the operand that holds the plain index.
pub(super) fn index(op: &Op) -> Option<usize> {
    const SHIFTED_LEFT_BY_2: i64 = 0x4002;
    let is_indexed = match op.opcode() {
        "t2BR_JT" | "t2TBB_JT" | "t2TBH_JT" => true,
        "BR_JTm_rs" => op.immediate(2) == Some(SHIFTED_LEFT_BY_2),
        _ => false,
    };
    is_indexed.then_some(1)
}

/// Unlike other rows, it may read `pc`.
fn table_branch_row(encoding: Encoding, opcode: String, index: Field, meaning: fn(&mut Machine)) -> Row {
    let row = Row::new(opcode, [BASE, index, word("table"), word("label")], meaning);
    row.only(move |target| encoding.exists_on(target)).fact(encoding)
}

fn jump(m: &mut Machine, selector: &[Term]) {
    let table = m.get_as("table", 32);
    m.jump_indirect(&[selector, &[table]].concat());
}

/// Zero if `error` is. Otherwise the jump misses its entry, and where it then goes depends on the opcode.
fn miss(m: &Machine, error: Term) -> Term {
    error.is_zero().select(Term::zero(32), unknown(m.op().opcode(), &[error], 32))
}

/// How far the base of a table branch is from its table. `pc` is right, as the rule `island` has the table follow.
fn base_error(m: &mut Machine) -> Term {
    if m.op().register("Rn") == Some(Register::physical("pc")) {
        return Term::zero(32);
    }
    m.get("Rn") - m.get_as("table", 32)
}

/// The table holds 4-byte branches. `Rn` points at one, and `Rm` claims to be its index.
fn jump_to_branch(m: &mut Machine) {
    let index = m.get("Rm");
    let error = m.get("Rn") - m.get_as("table", 32) - index * 4;
    if m.program().is_in_selection() {
        return m.jump_through_named_table(error, index);
    }
    let selector = [index, miss(m, error)];
    jump(m, &selector);
}

fn table_branch(m: &mut Machine) {
    let error = base_error(m);
    let selector = [m.get("Rm"), miss(m, error)];
    jump(m, &selector);
}

/// It goes where `tBR_JTr` would, given the word at this index in a table of addresses. It is emitted as a sequence that
/// overwrites the index and the flags.
fn narrow_table_branch(m: &mut Machine) {
    let (index, table) = (m.get("Rm"), m.get_as("table", 32));
    let address = m.load(At::new(MEMORY, table + index * 4), 4);
    // Scaling by four drops the top bits of the index, which a table of bytes or halfwords heeds.
    let error = base_error(m).concat(index.extract(30, 2));
    let selector = [address, miss(m, error), Term::bit(false)];
    let garbage = m.undefined_like("Rm");
    m.set_bits("Rm", &garbage);
    cloud_flags(m);
    jump(m, &selector);
}
