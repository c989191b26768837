//! The contiguous loads and stores of NEON and MVE registers.

use passproof_smt::Term;

use super::MEMORY;
use super::address::Offset;
use super::encoding::{CONDITION, Encoding};
use super::registers::{DOUBLE, DOUBLE_PAIR, GPR, LANE_MASK, LOW, MVE_QUAD, NOT_PC, PLAIN};
use super::transfer::{Data, Indexing, Shape, Transfer};
use crate::targets::lanes::{join, lanes};
use crate::{At, Field, Machine, Range, Row, Trait};

/// Opcode, lanes, and the bytes of each in memory. An `S` after the size asks for sign extension.
const MVE: [(&str, u32, u32); 15] = [
    ("MVE_VLDRBU8", 16, 1),
    ("MVE_VLDRHU16", 8, 2),
    ("MVE_VLDRWU32", 4, 4),
    ("MVE_VLDRBU16", 8, 1),
    ("MVE_VLDRBS16", 8, 1),
    ("MVE_VLDRBU32", 4, 1),
    ("MVE_VLDRBS32", 4, 1),
    ("MVE_VLDRHU32", 4, 2),
    ("MVE_VLDRHS32", 4, 2),
    ("MVE_VSTRBU8", 16, 1),
    ("MVE_VSTRHU16", 8, 2),
    ("MVE_VSTRWU32", 4, 4),
    ("MVE_VSTRB16", 8, 1),
    ("MVE_VSTRB32", 4, 1),
    ("MVE_VSTRH32", 4, 2),
];

pub(super) fn rows() -> Vec<Row> {
    let mut rows: Vec<Row> = MVE.into_iter().flat_map(mve_rows).collect();
    for (size, class) in [("d", DOUBLE), ("q", DOUBLE_PAIR)] {
        for bits in [8, 16, 32, 64] {
            rows.extend([true, false].into_iter().flat_map(|loads| neon_rows(loads, size, class, bits / 8)));
        }
    }
    let (base, at) = ([Field::register("Rn", GPR)], |m: &mut Machine| At::new(MEMORY, m.get("Rn")).aligned(4));
    let load = Encoding::Vfp.row("VLDMQIA", &[&[Field::def("Rt", DOUBLE_PAIR)], &base, CONDITION], move |m| {
        let at = at(m);
        let doubles = m.load_elements(at, 8, 2);
        m.set_bits("Rt", &doubles);
    });
    let store = Encoding::Vfp.row("VSTMQIA", &[&[Field::register("Rt", DOUBLE_PAIR)], &base, CONDITION], move |m| {
        let (at, value) = (at(m), m.get("Rt"));
        m.store_elements(at, &split(value, 64));
    });
    rows.extend([load.with(Trait::Loads), store.with(Trait::Stores)]);
    rows
}

pub(super) fn split(value: Term, bits: u32) -> Vec<Term> {
    lanes(value, bits).collect()
}

/// VLD1 and VST1 of whole registers. `align` is in bytes, with 0 for no demand.
fn neon_rows(loads: bool, size: &str, class: crate::Class, element: u32) -> [Row; 3] {
    let address = [Field::register("Rn", GPR), Field::immediate("align", Range::between(0, 4).scaled(8))];
    let (writeback, step) = ([Field::def("wb", GPR).tied("Rn")], [Field::register("Rm", PLAIN)]);
    let forms: [(&str, &[Field], &[Field]); 3] =
        [("", &[], &[]), ("wb_fixed", &writeback, &[]), ("wb_register", &writeback, &step)];
    let bytes = class.bits / 8;
    let transfer = move |m: &mut Machine| {
        // Little-endian lanes lie as the whole register does.
        let element = if m.target().features.big_endian { element } else { 8 };
        let base = m.get("Rn");
        let at = At::new(MEMORY, base).aligned((m.immediate("align").clamp(1, 32) as u32).next_power_of_two());
        let step = if m.op().has("Rm") { m.get("Rm") } else { Term::signed(bytes.into(), 32) };
        if loads {
            let elements = m.load_elements(at, element, bytes / element);
            m.set_bits("Rt", &elements);
        } else {
            let value = m.get("Rt");
            m.store_elements(at, &split(value, 8 * element));
        }
        m.set("wb", base + step);
    };
    forms.map(|(suffix, writeback, step)| {
        let (stem, direction, fields): (_, _, [&[Field]; 5]) = match loads {
            true => ("VLD1", Trait::Loads, [&[Field::def("Rt", class)], writeback, &address, step, CONDITION]),
            false => ("VST1", Trait::Stores, [writeback, &address, step, &[Field::register("Rt", class)], CONDITION]),
        };
        let row = Encoding::Neon.row(format!("{stem}{size}{}{suffix}", 8 * element), &fields, transfer).with(direction);
        row.rule("alignment-hint", move |op, _| op.immediate("align").is_some_and(|align| align <= bytes.into()))
    })
}

fn mve_rows((opcode, count, bytes): (&str, u32, u32)) -> Vec<Row> {
    let loads = opcode.contains("LDR");
    let data = Data::Lanes { count, bytes, is_signed: opcode.ends_with("S16") || opcode.ends_with("S32") };
    let offset = Offset::Bytes(Range::between(-127, 127).scaled(bytes.into()));
    // `vpred` is 0 for every lane, 1 for those of `mask`, and 2 for the others. LLVM 14 added the loop's counter.
    let predicate = [Field::unsigned("vpred", 2), Field::register("mask", LANE_MASK), Field::register("counter", GPR)];
    let mut rows = Vec::new();
    for (suffix, indexing) in [("", Indexing::Offset), ("_pre", Indexing::Pre), ("_post", Indexing::Post)] {
        let transfer = Transfer { loads, data, shape: Shape::One, offset, indexing };
        let base = match indexing {
            _ if data.bytes() < 16 => LOW,
            Indexing::Offset => NOT_PC,
            _ => PLAIN,
        };
        let register = if loads { Field::def("Rt", MVE_QUAD) } else { Field::register("Rt", MVE_QUAD) };
        let (writeback, offset) = (transfer.writeback(base), offset.fields());
        for predicate in [&predicate[..], &predicate[..2]] {
            let fields = [&writeback[..], &[register, Field::register("Rn", base)], &offset, predicate];
            rows.push(transfer.row_with(Encoding::Mve, format!("{opcode}{suffix}"), &fields));
        }
    }
    rows
}

/// Whether each of `count` lanes is active, going by the mask's bit for its lowest byte. `None` where the register
/// moves as one piece.
fn active_lanes(m: &mut Machine, count: u32, bytes: u32) -> Option<Vec<Term>> {
    let mask = match m.immediate("vpred") {
        0 if count * bytes == 16 && !m.target().features.big_endian => return None,
        0 => Term::ones(32),
        1 => m.get("mask"),
        _ => !m.get("mask"),
    };
    Some((0..count).map(|lane| mask.bit_at(lane * 16 / count)).collect())
}

/// Inactive lanes become zero.
pub(super) fn load_lanes(m: &mut Machine, at: At, count: u32, bytes: u32, is_signed: bool) -> Term {
    let Some(active) = active_lanes(m, count, bytes) else { return m.load(at, 16) };
    let loaded = (0..).zip(active).map(|(lane, is_active)| {
        let value = m.when(is_active, |m| m.load(at.part(lane * bytes, count * bytes), bytes));
        is_active.select(if is_signed { value.sext(128 / count) } else { value.zext(128 / count) }, 0)
    });
    join(loaded)
}

pub(super) fn store_lanes(m: &mut Machine, at: At, count: u32, bytes: u32) {
    let value = m.get("Rt");
    let Some(active) = active_lanes(m, count, bytes) else { return m.store(at, value) };
    for ((lane, is_active), element) in (0..).zip(active).zip(split(value, 128 / count)) {
        m.when(is_active, |m| m.store(at.part(lane * bytes, count * bytes), element.truncate(8 * bytes)));
    }
}
