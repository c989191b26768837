//! The numbers at which operations and their lowerings change course.

use passproof_ir::{Lane, Source, Type, Value, from_f64, low_bits, sign_extended};

use crate::Choices;

pub(super) fn random_bits(choices: &mut Choices) -> u128 {
    let mut half = || u128::from(choices.between(i64::MIN, i64::MAX) as u64);
    half() << 64 | half()
}

pub(super) fn edge_lane(r#type: Type, choices: &mut Choices) -> u128 {
    let bits = r#type.bits();
    low_bits(if r#type.is_float() { edge_float(r#type, choices) } else { edge_integer(bits, choices) }, bits)
}

fn edge_integer(bits: u32, choices: &mut Choices) -> u128 {
    let [power, other] = [(); 2].map(|()| 1_u128 << choices.below(bits as usize));
    let narrower = 1_u128 << (choices.pick(&[7, 8, 15, 16, 31, 32, 63, 64]) % bits);
    let nearby = choices.pick(&[-1_i128, -1, 0, 0, 1]) as u128;
    match choices.below(16) {
        0 => 0,
        1 => 1,
        2 => u128::MAX,
        3 | 4 => (1_u128 << (bits - 1)).wrapping_add(nearby),
        5 => choices.below(bits as usize + 1) as u128,
        6 | 7 => power.wrapping_add(nearby),
        8 => power.wrapping_neg().wrapping_add(nearby),
        9 => power.abs_diff(other) ^ choices.pick(&[0, u128::MAX]),
        10 => narrower.wrapping_add(nearby),
        11 => narrower.wrapping_neg().wrapping_add(nearby),
        12 => choices.between(-8, 16) as u128,
        13 => choices.between(-0x1000, 0xffff) as u128,
        14 => u128::from_le_bytes([(); 16].map(|()| choices.pick(&[0, 0xff]))),
        _ => random_bits(choices),
    }
}

fn edge_float(r#type: Type, choices: &mut Choices) -> u128 {
    let sign = (choices.below(2) as u128) << (r#type.bits() - 1);
    let of = |value: f64| from_f64(value, r#type);
    let nearby = choices.pick(&[-1_i128, 0, 0, 1]) as u128;
    let magnitude = match choices.below(12) {
        0 | 1 => 0,
        2 => of(choices.pick(&[0.5, 1.0, 2.0])).wrapping_add(nearby),
        3 => of(f64::INFINITY).wrapping_add(nearby),
        4 => of(f64::NAN),
        5 => of(2_f64.powi(choices.pick(&[7, 8, 10, 11, 15, 16, 23, 24, 31, 32, 52, 53, 63, 64]))).wrapping_add(nearby),
        6 | 7 => of(choices.between(0, 600) as f64 / 2.0),
        8 => 1 << choices.below(r#type.bits() as usize - 1),
        // Just beside the middle of two values of a narrower format.
        9 => (of(choices.between(1, 4096) as f64) | 1 << choices.below(r#type.bits() as usize * 2 / 3))
            .wrapping_add(nearby),
        10 => of(choices.between(1, 1 << 40) as f64 / 2_f64.powi(choices.between(0, 44) as i32)),
        _ => random_bits(choices),
    };
    sign ^ magnitude
}

/// A vector is mostly a splat.
pub(super) fn constant_of(r#type: Type, choices: &mut Choices, lane: impl Fn(&mut Choices) -> u128) -> Value {
    let (few, count) = ([lane(choices), lane(choices)], r#type.count());
    let lanes: Vec<u128> = match choices.below(10) {
        0 | 1 => (0..count).map(|_| lane(choices)).collect(),
        2 => (0..count).map(|_| choices.pick(&few)).collect(),
        3 => (0..count).map(|place| few[place % 2]).collect(),
        _ => vec![few[0]; count],
    };
    let lanes = lanes.into_iter().map(|bits| Lane::Bits(low_bits(bits, r#type.bits())));
    Value { r#type, source: Source::Constant(lanes.collect()) }
}

pub(super) fn constant(r#type: Type, choices: &mut Choices) -> Value {
    constant_of(r#type, choices, |choices| edge_lane(r#type, choices))
}

/// For two operands of `count` lanes each: the patterns that targets have instructions for, and near misses.
pub(super) fn shuffle_mask(r#type: Type, count: usize, choices: &mut Choices) -> Value {
    let (length, sources) = (r#type.count(), choices.pick(&[count, 2 * count]));
    let (first, step, group) = (choices.below(sources), choices.below(5), 1 << choices.below(4));
    let (first, pattern) = (choices.pick(&[0, first]), choices.below(8));
    let groups: Vec<usize> = (0..length).map(|_| choices.below(sources)).collect();
    let (strays, holes) = (choices.pick(&[0, 0, 10]), choices.pick(&[0, 0, 15, 50]));
    let lane = |place: usize| {
        let index = match pattern {
            _ if choices.chance(holes) => return Lane::Poison,
            _ if choices.chance(strays) => choices.below(sources),
            0 => first + place * step,
            1 => first + place,
            2 => first + place / 2 + place % 2 * count,
            3 => place ^ first,
            4 => place + groups[place / group] % 2 * count,
            5 => place / group * group + groups[place % group] % group + groups[place % group] / count * count,
            6 => first + place / group,
            _ => groups[place / group] / group * group + place % group,
        };
        Lane::Bits((index % sources) as u128)
    };
    Value { r#type, source: Source::Constant((0..length).map(lane).collect()) }
}

/// The number that plays the same part at another width, as the sign bit or the largest shift does.
pub(super) fn counterpart(value: u128, from: u32, to: u32) -> u128 {
    let parts = |bits: u32| {
        let (sign, half) = (1_u128 << (bits - 1), 1_u128 << (bits / 2));
        [
            sign,
            sign - 1,
            bits.into(),
            (bits - 1).into(),
            (bits / 2).into(),
            half - 1,
            half / 2,
            (half / 2).wrapping_neg(),
        ]
    };
    let part = parts(from).into_iter().position(|part| low_bits(part, from) == value && value > 1);
    low_bits(part.map_or(sign_extended(value, from) as u128, |part| parts(to)[part]), to)
}
