//! Types, constants and operands.

use super::Palette;
use crate::ir::IrBuilder;
use crate::ir::types::{F32, I8, I16, I32, I64, Scalar, Type, Value};

const ODD_WIDTHS: [u32; 18] = [1, 2, 3, 4, 5, 6, 7, 9, 10, 12, 15, 17, 24, 31, 33, 48, 63, 65];
const VECTORS: [Type; 10] = [
    I8.times(4),
    I8.times(8),
    I16.times(2),
    I16.times(3),
    I16.times(4),
    I16.times(8),
    I32.times(2),
    I32.times(3),
    I32.times(4),
    I64.times(2),
];

/// An integer, or a vector of them.
pub(super) fn fresh_type(b: &mut IrBuilder, has_wide_arguments: bool) -> Type {
    match b.below(100) {
        0..25 if has_wide_arguments => Type::integer(b.pick(&ODD_WIDTHS)),
        0..25 => Type::integer(b.pick(&ODD_WIDTHS[..14])),
        25..40 if has_wide_arguments => b.pick(&VECTORS),
        40..42 if has_wide_arguments => Type::integer(128),
        42..62 => b.pick(&[I8, I16]),
        62..82 => I32,
        _ => b.word,
    }
}

/// Whether an argument or a result may have the type.
pub(super) fn is_passed(r#type: Type, palette: &Palette) -> bool {
    let bits = r#type.bits() * r#type.lanes;
    match (r#type.lanes, palette.has_wide_arguments) {
        (1, true) => [8, 16, 32, 64, 128].contains(&bits),
        (1, false) => [8, 16, 32].contains(&bits),
        (_, has_vectors) => has_vectors && r#type.bits() >= 8 && [64, 128].contains(&bits),
    }
}

fn edge_value(b: &mut IrBuilder, bits: u32) -> i128 {
    let (power, other) = (1_u128 << b.below(bits as usize), 1_u128 << b.below(bits as usize));
    let value: u128 = match b.below(12) {
        0 => 0,
        1 => 1,
        2 => u128::MAX,
        3 => (1 << (bits - 1)) - b.below(2) as u128,
        4 => u128::from(bits) - b.below(2) as u128,
        5 | 6 => power,
        7 => power - 1,
        8 => power.wrapping_neg(),
        9 => power.abs_diff(other),
        10 => b.below(16) as u128,
        _ => b.between(-0x8000, 0x7fff) as u128,
    };
    (value << (128 - bits)) as i128 >> (128 - bits)
}

/// A vector is mostly a splat.
pub(super) fn constant_of(b: &mut IrBuilder, r#type: Type, lane: impl Fn(&mut IrBuilder) -> String) -> Value {
    let first = lane(b);
    if r#type.lanes == 1 {
        return Value::new(r#type, first);
    }
    let is_splat = b.chance(70);
    let element = |_| format!("{} {}", r#type.times(1), if is_splat { first.clone() } else { lane(b) });
    Value::new(r#type, format!("<{}>", (0..r#type.lanes).map(element).collect::<Vec<String>>().join(", ")))
}

pub(super) fn constant(b: &mut IrBuilder, r#type: Type) -> Value {
    const FLOATS: [&str; 9] =
        ["0.0", "-0.0", "1.0", "-1.0", "2.0", "0.5", "3.0", "0x7FF0000000000000", "0x7FF8000000000000"];
    constant_of(b, r#type, |b| match r#type.scalar {
        Scalar::Float(_) => b.pick(&FLOATS).to_owned(),
        _ => edge_value(b, r#type.bits()).to_string(),
    })
}

pub(super) fn operand(b: &mut IrBuilder, palette: &Palette, r#type: Type) -> Value {
    if b.chance(40) { constant(b, r#type) } else { variable(b, palette, r#type) }
}

/// Most often the latest value of this type, and else one that is made from another.
pub(super) fn variable(b: &mut IrBuilder, palette: &Palette, r#type: Type) -> Value {
    let alike: Vec<Value> = b.values.iter().rev().filter(|each| each.r#type == r#type).cloned().collect();
    if !alike.is_empty() && b.chance(75) {
        let reach = b.pick(&[1, 1, 3, usize::MAX]).min(alike.len());
        return alike[b.below(reach)].clone();
    }
    let value = match b.unused.last().cloned() {
        Some(latest) if latest.r#type != r#type && b.chance(70) => converted(b, latest, r#type),
        // An argument of an odd width has bits above it that no instruction has set.
        _ if is_passed(r#type, palette) || (r#type.is_integer() && r#type.bits() < b.word.bits() && b.chance(40)) => {
            let is_narrow = r#type.is_integer() && r#type.bits() <= 32 && r#type != b.word;
            let extension = if is_narrow { b.pick(&["", "", "zeroext", "signext"]) } else { "" };
            b.parameter(r#type, extension)
        }
        _ => {
            let word = b.parameter(b.word, "");
            converted(b, word, r#type)
        }
    };
    b.offer(value.clone());
    value
}

/// A value of another type, with as many of its bits as fit.
pub(super) fn converted(b: &mut IrBuilder, value: Value, to: Type) -> Value {
    let from = value.r#type;
    let as_integer = |r#type: Type| Type::integer(r#type.bits() * r#type.lanes);
    let are_integers = matches!((from.scalar, to.scalar), (Scalar::Integer(_), Scalar::Integer(_)));
    if from == to {
        value
    } else if are_integers && from.lanes == to.lanes {
        let cast = if from.bits() > to.bits() { "trunc" } else { b.pick(&["zext", "sext"]) };
        b.step(to, format!("{cast} {value} to {to}"))
    } else if from.bits() == 1 && from.lanes > 1 {
        let wider = converted(b, value, I8.times(from.lanes));
        converted(b, wider, to)
    } else if as_integer(from) == as_integer(to) {
        b.step(to, format!("bitcast {value} to {to}"))
    } else {
        let between = if from.is_integer() { as_integer(to) } else { as_integer(from) };
        let value = converted(b, value, between);
        converted(b, value, to)
    }
}

pub(super) fn float_type(b: &mut IrBuilder, palette: &Palette) -> Type {
    let others = [F32, Type::float(64), Type::float(16), F32.times(2)];
    if palette.has_wide_arguments && b.chance(50) { b.pick(&others) } else { F32 }
}
