//! Scalar loads, from an address or through a buffer descriptor.

use passproof_smt::Term;

use super::super::registers::scalar;
use super::data::{Payload, signed, unsigned};
use super::location::{Location, Reach, working_if};
use super::{CACHE_POLICY, Direction, GLOBAL, OFFSET, Transfer, Unit};
use crate::{Field, Machine, Range, Row};

const SIZES: &[(&str, Payload)] = &[
    ("DWORD", unsigned(4)),
    ("DWORDX2", unsigned(8)),
    ("DWORDX3", unsigned(12)),
    ("DWORDX4", unsigned(16)),
    ("DWORDX8", unsigned(32)),
    ("DWORDX16", unsigned(64)),
    ("U8", unsigned(1)),
    ("I8", signed(1)),
    ("U16", unsigned(2)),
    ("I16", signed(2)),
];

const SOFFSET: Field = Field::register("soffset", scalar(32));

/// The suffix, its operands, and the generations that have it.
const MODES: &[(&str, &[Field], (u32, u32))] = &[
    ("IMM", &[OFFSET], (6, u32::MAX)),
    ("SGPR", &[SOFFSET], (6, 11)),
    ("SGPR_IMM", &[SOFFSET, OFFSET], (9, u32::MAX)),
    ("IMM_ci", &[Field::immediate("literal", Range::ANY)], (7, 7)),
];

pub(super) fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for (stem, unit, base_bits) in [("S_LOAD", Unit::Scalar, 64), ("S_BUFFER_LOAD", Unit::ScalarBuffer, 128)] {
        for &(size, payload) in SIZES {
            for &(mode, offsets, (first, last)) in MODES {
                if mode == "IMM_ci" && (payload.bytes < 4 || payload.bytes == 12) {
                    continue;
                }
                let operands = [
                    Field::def("result", scalar(payload.register_bits())),
                    Field::register("sbase", scalar(base_bits)),
                ];
                // An `_ec` load's result may not share registers with its address, so that it can be replayed.
                let suffixes: &[&str] = if payload.bytes > 4 && first != last { &["", "_ec"] } else { &[""] };
                rows.extend(suffixes.iter().map(|suffix| {
                    let fields = operands.iter().chain(offsets).copied().chain([CACHE_POLICY]);
                    let row = Row::new(format!("{stem}_{size}_{mode}{suffix}").as_str(), fields, move |m| {
                        load(m, unit, payload)
                    });
                    let row = Transfer { unit, direction: Direction::Load, bytes: Some(payload.bytes) }.describe(row);
                    row.since(if payload.bytes < 4 { 12 } else { first }).until(last)
                }));
            }
        }
    }
    rows
}

fn load(m: &mut Machine, unit: Unit, payload: Payload) {
    let op = m.op();
    let mut base = m.get_as("sbase", 64);
    if unit == Unit::ScalarBuffer {
        let descriptor = m.get("sbase");
        super::buffer::within_descriptor(m, descriptor);
        base = base.truncate(48).zext(64);
    }
    let soffset = if op.has("soffset") { m.get("soffset").zext(64) } else { Term::zero(64) };
    let offset = match (op.has("offset"), op.has("literal")) {
        (true, _) => m.get_as("offset", 32).sext(64),
        (_, true) => m.get_as("literal", 32).zext(64),
        _ => Term::zero(64),
    };
    let offset = offset * i64::from(unit.offset_scale(m.target()));
    // The hardware ignores the address bits below the element's size.
    let low = i64::from(payload.bytes.min(4)) - 1;
    let mut address = ((base + soffset + (offset & low)) & !low) + (offset & !low);
    // The manuals drop them from each part, and LLVM assumes the sum. Without a carry the two agree.
    if op.has("soffset") || !(offset & low).is_zero().is_true() {
        let carry = ((base & low) + (soffset & low) + (offset & low)) & !low;
        let start = working_if(m, carry.is_zero(), address - (offset & !low), "a carry from the ignored bits");
        address = start + (offset & !low);
    }
    let memory = &op.instruction.memory;
    if unit == Unit::Scalar
        && matches!(&memory[..], [only] if only.size == Some(payload.bytes.into()) && only.alignment >= 4)
    {
        m.promise(((base + soffset + offset) & low).is_zero());
    }
    // A negative immediate may only take back some of `soffset`.
    if op.immediate("offset").is_some_and(|offset| offset < 0) {
        address = working_if(m, (soffset + offset).sge(0), address, "a negative scalar offset");
    }
    let value = payload.load(m, Location::new(Reach::Only(GLOBAL), address));
    m.set_bits("result", &value);
}
