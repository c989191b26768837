//! Building vectors, moving their lanes, and reducing them.

use passproof_smt::{Integer, Term};

use super::arithmetic::{smax, smin, umax, umin};
use super::row;
use super::values::Lanes;
use crate::{Machine, Row};

type Binary = fn(Integer, Integer) -> Integer;

const REDUCTIONS: [(&str, Binary); 9] = [
    ("ADD", |a, b| a + b),
    ("MUL", |a, b| a * b),
    ("AND", |a, b| a & b),
    ("OR", |a, b| a | b),
    ("XOR", |a, b| a ^ b),
    ("SMAX", smax),
    ("SMIN", smin),
    ("UMAX", umax),
    ("UMIN", umin),
];

pub(super) fn rows() -> Vec<Row> {
    let mut rows = vec![
        row("G_BUILD_VECTOR", "V=E*", build),
        row("G_BUILD_VECTOR_TRUNC", "V=E*", build),
        row("G_SHUFFLE_VECTOR", "R=VV#", shuffle),
        row("G_EXTRACT_VECTOR_ELT", "E=VI", extract_element),
        row("G_INSERT_VECTOR_ELT", "V=VEI", insert_element),
    ];
    rows.extend(REDUCTIONS.map(|(name, combine)| {
        row(&format!("G_VECREDUCE_{name}"), "E=V", move |m| {
            let lanes = m.lanes(1);
            let total = lanes[1..].iter().copied().fold(lanes[0], combine);
            m.set_lanes(0, &[super::casts::any_extended(m, 0, total, m.type_of(0).bits())]);
        })
    }));
    rows
}

fn build(m: &mut Machine) {
    let bits = m.type_of(0).lane_bits;
    let lanes: Lanes = m.op().list(1).map(|position| m.scalar(position).resize(bits)).collect();
    m.set_lanes(0, &lanes);
}

fn shuffle(m: &mut Machine) {
    let (sources, bits) = ([m.lanes(1), m.lanes(2)].concat(), m.type_of(0).lane_bits);
    let lane = |(lane, index): (u32, &str)| match index.trim() {
        "undef" | "-1" => Some(m.undefined_lane(lane, bits)),
        index => sources.get(index.parse::<usize>().ok()?).copied(),
    };
    let mask = m.op().parenthesised(3).unwrap_or_default().split(',');
    match (0..).zip(mask).map(lane).collect::<Option<Lanes>>() {
        Some(lanes) => m.set_lanes(0, &lanes),
        None => m.unsupported("its mask"),
    }
}

/// An index, and the condition that it is poison or lies past the vector.
fn index_into(m: &mut Machine, position: usize, count: usize) -> (Term, Term) {
    let index = m.scalar(position);
    let clean = index.map(Term::without_poison);
    let clean = clean.saturated(clean.width().clamp(16, 64));
    (clean, index.poison() | clean.uge(count as i64))
}

fn extract_element(m: &mut Machine) {
    let lanes = m.lanes(1);
    let (index, is_past) = index_into(m, 2, lanes.len());
    let chosen =
        (1..).zip(&lanes[1..]).fold(lanes[0], |lower, (at, &lane)| Integer::select(index.equals(at), lane, lower));
    m.set_lanes(0, &[chosen.map(|limb| limb.poisoned_if(is_past))]);
}

/// A legal element may be wider than the lanes.
fn insert_element(m: &mut Machine) {
    let (mut lanes, element) = (m.lanes(1), m.scalar(2).resize(m.type_of(0).lane_bits));
    let (index, is_past) = index_into(m, 3, lanes.len());
    for (at, lane) in (0..).zip(&mut lanes) {
        *lane = Integer::select(index.equals(at), element, *lane).map(|limb| limb.poisoned_if(is_past));
    }
    m.set_lanes(0, &lanes);
}
