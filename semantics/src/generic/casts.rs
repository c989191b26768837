//! Constants and addresses, changes of width, and the opcodes that only regroup bits.

use passproof_mir::{Flag, Operand};
use passproof_smt::{Integer, pieces_of};

use super::lanewise::lanewise;
use super::values::{Lanes, width_of};
use super::{constants, row};
use crate::{Bits, Machine, Row};

pub(super) fn rows() -> Vec<Row> {
    [sources(), widths(), assertions(), regroupings()].into_iter().flatten().collect()
}

fn sources() -> Vec<Row> {
    let mut rows = vec![
        row("G_CONSTANT", "T=#", constant),
        row("G_FCONSTANT", "T=#", constant),
        row("G_IMPLICIT_DEF", "T=", |m| {
            let own = m.type_of(0);
            let lanes: Lanes = (0..own.lanes).map(|lane| m.undefined_lane(lane, own.lane_bits)).collect();
            m.set_lanes(0, &lanes);
        }),
        row("G_FREEZE", "T=T", freeze),
        row("G_SELECT", "T=BTT", select),
    ];
    let symbols = ["G_FRAME_INDEX", "G_GLOBAL_VALUE", "G_CONSTANT_POOL", "G_JUMP_TABLE", "G_BLOCK_ADDR"];
    rows.extend(symbols.map(|opcode| row(opcode, "P=#", address)));
    rows
}

fn constant(m: &mut Machine) {
    let value = match m.op().operand(1) {
        Some(Operand::Other(text)) => constants::scalar(text),
        _ => None,
    };
    match value {
        Some(value) => m.set_lanes(0, &[value]),
        None => m.unsupported("its constant"),
    }
}

fn address(m: &mut Machine) {
    let bits = m.type_of(0).bits();
    // LLVM itself places a global of such an address space, as it does those of a GPU's LDS.
    if m.op().opcode() == "G_GLOBAL_VALUE" && bits != m.target().architecture.pointer_bits() {
        return m.uninterpreted(crate::Unmodelled::Pure);
    }
    let address = m.get_as(1, bits);
    m.set_lanes(0, &[address.into()]);
}

fn freeze(m: &mut Machine) {
    let mut lanes = m.lanes(1);
    for (index, lane) in (0..).zip(&mut lanes) {
        let limbs = *lane;
        *lane = Integer::from_fn(limbs.width(), |start, bits| m.frozen(limbs.extract(start, bits).low(), index, start));
    }
    m.set_lanes(0, &lanes);
}

/// Poison in the value that is not chosen does no harm.
fn select(m: &mut Machine) {
    let [conditions, then, otherwise] = [1, 2, 3].map(|position| m.lanes(position));
    if conditions.len() != then.len() && conditions.len() != 1 {
        return m.unsupported("vectors of different lengths");
    }
    let chosen = |lane: usize| {
        let condition = m.condition(conditions[lane % conditions.len()], conditions.len() > 1);
        Integer::select(condition, then[lane], otherwise[lane])
    };
    let lanes: Lanes = (0..then.len()).map(chosen).collect();
    m.set_lanes(0, &lanes);
}

/// With undefined bits above it.
pub(super) fn any_extended(m: &Machine, lane: u32, value: Integer, width: u32) -> Integer {
    match width.saturating_sub(value.width()) {
        0 => value.resize(width),
        more => m.undefined_lane(lane, more).concat(value),
    }
}

fn widths() -> Vec<Row> {
    vec![
        lanewise("G_TRUNC", "R=T", |lane, [a]| {
            let narrow = a.resize(lane.width());
            lane.flag(Flag::NoUnsignedWrap, || narrow.resize(a.width()).differs(a));
            lane.flag(Flag::NoSignedWrap, || narrow.resize_signed(a.width()).differs(a));
            narrow
        }),
        lanewise("G_ZEXT", "R=T", |lane, [a]| {
            lane.flag(Flag::NonNegative, || a.sign());
            a.resize(lane.width())
        }),
        lanewise("G_SEXT", "R=T", |lane, [a]| a.resize_signed(lane.width())),
        lanewise("G_ANYEXT", "R=T", |lane, [a]| any_extended(lane.m, lane.index, a, lane.width())),
        lanewise("G_SEXT_INREG", "T=T#", |lane, [a]| a.resize(lane.count(2, a.width())).resize_signed(a.width())),
        lanewise("G_PTRTOINT", "R=P", |lane, [a]| a.resize(lane.width())),
        lanewise("G_INTTOPTR", "P=T", |lane, [a]| a.resize(lane.width())),
    ]
}

/// Each gives its source, or poison if that is not as it says.
fn assertions() -> Vec<Row> {
    let extended = |opcode: &str, extend: fn(Integer, u32) -> Integer| {
        lanewise(opcode, "T=T#", move |lane, [a]| {
            let bits = lane.count(2, a.width());
            lane.poison_if(extend(a.resize(bits), a.width()).differs(a));
            a
        })
    };
    vec![
        extended("G_ASSERT_ZEXT", Integer::resize),
        extended("G_ASSERT_SEXT", Integer::resize_signed),
        lanewise("G_ASSERT_ALIGN", "P=P#", |lane, [a]| {
            let bytes = lane.m.immediate(2);
            lane.poison_if(!(a & a.like(bytes.wrapping_sub(1))).is_zero());
            a
        }),
        lanewise("G_CONSTANT_FOLD_BARRIER", "T=T", |_, [a]| a),
    ]
}

fn regroupings() -> Vec<Row> {
    let joined = |m: &mut Machine| {
        let parts: Bits = m.op().list(1).flat_map(|position| m.typed_bits(position)).collect();
        m.set_from_bits(0, &parts, 0);
    };
    vec![
        row("G_BITCAST", "R=T", joined),
        row("G_MERGE_VALUES", "R=T*", joined),
        row("G_CONCAT_VECTORS", "R=T*", joined),
        row("G_UNMERGE_VALUES", "R*=T", |m| {
            let source = m.op().list(0).end - 1;
            let (parts, bits) = (m.typed_bits(source), m.type_of(0).bits());
            (0..source).for_each(|result| m.set_from_bits(result, &parts, result as u32 * bits));
        }),
        row("G_EXTRACT", "R=T#", |m| {
            let (parts, offset) = (m.typed_bits(1), m.immediate(2) as u32);
            m.set_from_bits(0, &parts, offset);
        }),
        row("G_INSERT", "T=TF#", |m| {
            let (whole, field, offset) = (m.typed_bits(1), m.typed_bits(2), m.immediate(3) as u32);
            let end = offset.saturating_add(width_of(&field));
            let Some(rest) = width_of(&whole).checked_sub(end) else {
                return m.unsupported("a field that does not fit");
            };
            let parts: Bits = pieces_of(&whole, 0, offset).chain(field).chain(pieces_of(&whole, end, rest)).collect();
            m.set_from_bits(0, &parts, 0);
        }),
    ]
}
