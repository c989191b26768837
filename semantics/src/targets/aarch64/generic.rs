//! What GlobalISel needs of AArch64, and the generic opcodes that are its own.

use passproof_smt::{Float, Integer, Term};

use super::registers::View;
use super::{AArch64, operands};
use crate::generic::arithmetic::Extension;
use crate::generic::lanewise::lanewise;
use crate::generic::row;
use crate::generic::values::{Lanes, bits_of};
use crate::targets::families::begins;
use crate::{GenericTarget, Machine, Row};

impl GenericTarget for AArch64 {
    fn pointer_bits_in(&self, _: u32) -> u32 {
        64
    }

    fn multiplies_in_words(&self) -> bool {
        false
    }

    fn is_prefetch(&self, opcode: &str) -> bool {
        begins(opcode, "PRFM PRFUM")
    }

    fn argument_register(&self, index: u32, bits: u32, is_float: bool) -> Option<String> {
        let view = View::ALL.into_iter().find(|view| view.bits() == bits && view.is_general() != is_float)?;
        (index < 8).then(|| view.name(index))
    }
}

/// The lane of two joined vectors of `count` lanes that goes to this lane of the result.
pub(super) type Permutation = fn(lane: usize, count: usize) -> usize;

pub(super) const PERMUTATIONS: [(&str, Permutation); 6] = [
    ("ZIP1", |lane, count| lane / 2 + lane % 2 * count),
    ("ZIP2", |lane, count| (count + lane) / 2 + lane % 2 * count),
    ("UZP1", |lane, _| 2 * lane),
    ("UZP2", |lane, _| 2 * lane + 1),
    ("TRN1", |lane, count| (lane & !1) + lane % 2 * count),
    ("TRN2", |lane, count| (lane | 1) + lane % 2 * count),
];

pub(super) fn rows() -> Vec<Row> {
    let mut rows = vec![
        row("G_ADD_LOW", "P=Q#", |m| {
            let address = m.scalar(1).resize(64).low() + m.get_as(2, 64);
            m.set_lanes(0, &[address.into()]);
        }),
        row("G_AARCH64_PREFETCH", "#P", |_| {}),
        lanewise("G_DUP", "V=E", |lane, [a]| a.resize(lane.width())),
        row("G_EXT", "V=VVI", extract_bytes),
        lanewise("G_BSP", "V=VVV", |_, [mask, a, b]| (a & mask) | (b & !mask)),
        lanewise("G_UMULL", "R=VV", |lane, [a, b]| a.resize(lane.width()) * b.resize(lane.width())),
        lanewise("G_SMULL", "R=VV", |lane, [a, b]| a.resize_signed(lane.width()) * b.resize_signed(lane.width())),
        shift("G_VASHR", Integer::ashr),
        shift("G_VLSHR", |a, amount| a >> amount),
        comparison("G_FCMEQ", Float::equals),
        comparison("G_FCMGT", |a, b| b.is_less_than(a)),
        comparison("G_FCMGE", |a, b| b.is_less_than(a) | a.equals(b)),
    ];
    rows.extend(PERMUTATIONS.map(|(name, source_of)| {
        row(&format!("G_{name}"), "V=VV", move |m| {
            let (sources, count) = ([m.lanes(1), m.lanes(2)].concat(), m.type_of(0).lanes as usize);
            permute(m, &sources, |lane| source_of(lane, count));
        })
    }));
    let extensions: [(char, Extension); 2] = [('U', Integer::resize), ('S', Integer::resize_signed)];
    for (sign, extend) in extensions {
        rows.push(row(&format!("G_{sign}ADDLP"), "R=V", move |m| {
            let sums: Lanes = m.lanes(1).chunks(2).map(|pair| long_sum(pair, extend)).collect();
            m.set_lanes(0, &sums);
        }));
        // The instruction clears the rest of its register.
        rows.push(row(&format!("G_{sign}ADDLV"), "R=V", move |m| {
            let sum = long_sum(&m.lanes(1), extend);
            m.set_from_bits(0, &[sum.low(), Term::zero(128)], 0);
        }));
    }
    rows.extend([16, 32, 64].map(|bits: u32| row(&format!("G_REV{bits}"), "V=V", move |m| reverse(m, bits))));
    rows.extend([8, 16, 32, 64].map(|bits| {
        row(&format!("G_DUPLANE{bits}"), "R=VI", |m| {
            let (sources, index) = (m.lanes(1), number(m, 2));
            permute(m, &sources, |_| index);
        })
    }));
    rows
}

fn long_sum(lanes: &[Integer], extend: Extension) -> Integer {
    let bits = 2 * lanes[0].width().min(64);
    lanes.iter().fold(Integer::signed(0, bits), |sum, &lane| sum + extend(lane, bits))
}

/// The value of a register that must hold a constant.
fn number(m: &mut Machine, position: usize) -> usize {
    let constant = m.scalar(position).saturated(16).as_constant();
    if constant.is_none() {
        m.unsupported("an index that is no constant");
    }
    constant.unwrap_or(0) as usize
}

fn permute(m: &mut Machine, sources: &[Integer], source_of: impl Fn(usize) -> usize) {
    let lanes = (0..m.type_of(0).lanes as usize).map(|lane| sources.get(source_of(lane)).copied());
    match lanes.collect::<Option<Lanes>>() {
        Some(lanes) => m.set_lanes(0, &lanes),
        None => m.unsupported("a lane that its source lacks"),
    }
}

/// Reverses the lanes within each group of `bits` bits. A scalar counts as its bytes.
fn reverse(m: &mut Machine, bits: u32) {
    let (own, parts) = (m.type_of(0), m.typed_bits(1));
    let unit = if own.is_vector() { own.lane_bits } else { 8 };
    if !own.bits().is_multiple_of(bits) || !bits.is_multiple_of(unit) {
        return m.unsupported("lanes that do not fill its groups");
    }
    let moved = |index: u32| bits_of(&parts, (index ^ (bits / unit - 1)) * unit, unit).low();
    m.set_from_bits(0, &(0..own.bits() / unit).map(moved).collect::<Vec<Term>>(), 0);
}

fn extract_bytes(m: &mut Machine) {
    let (parts, skipped) = ([m.typed_bits(1).to_vec(), m.typed_bits(2).to_vec()].concat(), number(m, 3));
    m.set_from_bits(0, &parts, 8 * skipped as u32);
}

/// The amount is a number, or a register that holds one.
fn shift(opcode: &str, compute: fn(Integer, Integer) -> Integer) -> Row {
    let by_number = lanewise(opcode, "V=V#", move |lane, [a]| compute(a, Integer::signed(lane.m.immediate(2), 64)));
    let by_register = lanewise(opcode, "V=VI", move |_, [a, amount]| compute(a, amount));
    Row::new(opcode, by_number.fields.clone(), move |m| match m.op().immediate(2) {
        Some(_) => (by_number.meaning)(m),
        None => (by_register.meaning)(m),
    })
}

fn comparison(opcode: &str, holds: fn(Float, Float) -> Term) -> Row {
    lanewise(opcode, "R=VV", move |lane, [a, b]| {
        if !Float::WIDTHS.contains(&a.width()) {
            lane.m.unsupported("a type that is no floating-point format");
            return a;
        }
        operands::extended(holds(Float(a.low()), Float(b.low())), true, lane.width().min(128)).into()
    })
}
