//! The bits of constants in the IR's syntax, as operands and constant pools have them.

use num_bigint::BigInt;
use passproof_smt::{Integer, Symbol, Term};

use crate::Bits;

fn width_of(scalar_type: &str) -> Option<u32> {
    match scalar_type {
        "half" | "bfloat" => Some(16),
        "float" => Some(32),
        "double" => Some(64),
        "fp128" => Some(128),
        _ => scalar_type.strip_prefix('i')?.parse().ok().filter(|bits| (1..=Integer::MOST_BITS).contains(bits)),
    }
}

/// Such as `i32 -1` or `float 1.0`.
pub(crate) fn scalar(text: &str) -> Option<Integer> {
    let (scalar_type, value) = text.trim().split_once(' ')?;
    let (width, value) = (width_of(scalar_type)?, value.trim());
    if !scalar_type.starts_with('i') {
        return Some(Term::constant(float(scalar_type, value)?, width).into());
    }
    let number: BigInt = match value {
        "true" => 1.into(),
        "false" => 0.into(),
        digits => digits.parse().ok()?,
    };
    let limb = |start: u32| u128::try_from((&number >> start) & BigInt::from(u128::MAX)).unwrap_or_default();
    Some(Integer::from_fn(width, |start, bits| Term::constant(limb(start), bits)))
}

fn float(scalar_type: &str, value: &str) -> Option<u128> {
    let hexadecimal = |prefix: &str| u128::from_str_radix(value.strip_prefix(prefix)?, 16).ok();
    let as_double = || hexadecimal("0x").map(|bits| bits as u64).or_else(|| value.parse().ok().map(f64::to_bits));
    match scalar_type {
        "double" => as_double().map(u128::from),
        "float" => as_double().map(|bits| single(bits).into()),
        "half" => hexadecimal("0xH")
            .or_else(|| passproof_smt::Float(Term::constant(as_double()?.into(), 64)).convert(16).0.as_constant()),
        "bfloat" => hexadecimal("0xR").or_else(|| as_double().map(|bits| (single(bits) >> 16).into())),
        // The lower half is written first.
        _ => hexadecimal("0xL").map(|halves| halves.rotate_left(64)),
    }
}

/// A `float` is written as the `double` of the same value, or with the same payload.
fn single(double: u64) -> u32 {
    match f64::from_bits(double) {
        number if number.is_nan() => (double >> 32) as u32 & 0xff80_0000 | (double >> 29) as u32 & 0x007f_ffff,
        number => (number as f32).to_bits(),
    }
}

/// The elements of a scalar, or of a vector or an array of scalars. `None` for any other constant.
pub(crate) fn elements(text: &str) -> Option<Bits> {
    let Some(rest) = text.trim().strip_prefix(['<', '[']) else { return Some(scalar(text)?.limbs().into()) };
    let (shape, value) = rest.split_once(['>', ']'])?;
    let (count, element) = shape.split_once(" x ")?;
    let (count, width) = (count.parse::<u16>().ok()?, width_of(element).filter(|bits| bits % 8 == 0 && *bits <= 128)?);
    let read = |(index, item): (u64, &str)| match item.ends_with(" undef") || item.ends_with(" poison") {
        true => Some(Term::undefined(Symbol::new("in a constant", index), width)),
        false => Some(scalar(item)?.low()).filter(|term| term.width() == width),
    };
    let elements: Bits = match value.trim() {
        "zeroinitializer" => Bits::from_elem(Term::zero(width), count.into()),
        splat if splat.starts_with("splat") => {
            Bits::from_elem(read((0, splat.split(['(', ')']).nth(1)?))?, count.into())
        }
        list => (0..)
            .zip(list.strip_prefix(['<', '['])?.strip_suffix(['>', ']'])?.split(','))
            .map(read)
            .collect::<Option<_>>()?,
    };
    (elements.len() == usize::from(count)).then_some(elements)
}
