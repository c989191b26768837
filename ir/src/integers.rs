//! One lane of an operation on integers.

use num_bigint::BigInt;

use super::types::{low_bits, sign_extended};

/// The result, or `None` for poison. The caller has ruled out a division that is undefined.
pub(super) fn compute(name: &str, flags: &[&str], operands: &[u128], bits: u32) -> Option<u128> {
    let operand = |place: usize| operands.get(place).copied().unwrap_or(0);
    let (a, b, c) = (operand(0), operand(1), operand(2));
    let (signed_a, signed_b) = (sign_extended(a, bits), sign_extended(b, bits));
    let (all_ones, sign_bit) = (low_bits(u128::MAX, bits), 1_u128 << (bits - 1));
    let limit_towards = |is_negative: bool| if is_negative { sign_bit } else { sign_bit - 1 };
    let amount = || (b < u128::from(bits)).then_some(b as u32);
    let plain = |name: &str| compute(name, &[], operands, bits);
    let wraps = |name: &str, is_signed: bool| overflows(name, is_signed, a, b, bits);
    let result = match name {
        "add" => a.wrapping_add(b),
        "sub" => a.wrapping_sub(b),
        "mul" => a.wrapping_mul(b),
        "shl" => a << amount()?,
        "lshr" => a >> amount()?,
        "ashr" => (signed_a >> amount()?) as u128,
        "udiv" => a / b,
        "urem" => a % b,
        "sdiv" => (signed_a / signed_b) as u128,
        "srem" => (signed_a % signed_b) as u128,
        "and" => a & b,
        "or" => a | b,
        "xor" => a ^ b,
        "llvm.smin" => signed_a.min(signed_b) as u128,
        "llvm.smax" => signed_a.max(signed_b) as u128,
        "llvm.umin" => a.min(b),
        "llvm.umax" => a.max(b),
        "llvm.uadd.sat" => a.saturating_add(b).min(all_ones),
        "llvm.usub.sat" => a.saturating_sub(b),
        "llvm.sadd.sat" if wraps("add", true) => limit_towards(signed_a < 0),
        "llvm.sadd.sat" => plain("add")?,
        "llvm.ssub.sat" if wraps("sub", true) => limit_towards(signed_a < 0),
        "llvm.ssub.sat" => plain("sub")?,
        "llvm.sshl.sat" => {
            amount().and(compute("shl", &["nsw"], operands, bits).or(Some(limit_towards(signed_a < 0))))?
        }
        "llvm.ushl.sat" => amount().and(compute("shl", &["nuw"], operands, bits).or(Some(all_ones)))?,
        "llvm.fshl" | "llvm.fshr" => match ((c % u128::from(bits)) as u32, name == "llvm.fshl") {
            (0, true) => a,
            (0, false) => b,
            (places, true) => a << places | b >> (bits - places),
            (places, false) => a << (bits - places) | b >> places,
        },
        "llvm.ctpop" => a.count_ones().into(),
        "llvm.bitreverse" => a.reverse_bits() >> (128 - bits),
        "llvm.bswap" => a.swap_bytes() >> (128 - bits),
        "llvm.ctlz" | "llvm.cttz" if a == 0 && b == 1 => return None,
        "llvm.ctlz" => (a.leading_zeros() - (128 - bits)).into(),
        "llvm.cttz" => a.trailing_zeros().min(bits).into(),
        "llvm.abs" if a == sign_bit && b == 1 => return None,
        "llvm.abs" => signed_a.unsigned_abs(),
        _ => return None,
    };
    let holds = |flag: &&str| match (*flag, name) {
        ("nsw", _) => !wraps(name, true),
        ("nuw", _) => !wraps(name, false),
        ("disjoint", _) => a & b == 0,
        ("exact", "udiv") => a % b == 0,
        ("exact", "sdiv") => signed_a % signed_b == 0,
        _ => u128::from(a.trailing_zeros()) >= b,
    };
    flags.iter().all(holds).then(|| low_bits(result, bits))
}

pub(super) fn is_undefined_division(name: &str, dividend: Option<u128>, divisor: Option<u128>, bits: u32) -> bool {
    let may_overflow = dividend.is_none_or(|it| it == 1 << (bits - 1)) && divisor == Some(low_bits(u128::MAX, bits));
    match name {
        "udiv" | "urem" => divisor.is_none_or(|divisor| divisor == 0),
        "sdiv" | "srem" => divisor.is_none_or(|divisor| divisor == 0) || may_overflow,
        _ => false,
    }
}

/// Whether `add`, `sub`, `mul` or `shl` has a result that does not fit.
pub(super) fn overflows(name: &str, is_signed: bool, a: u128, b: u128, bits: u32) -> bool {
    let number = |value: u128| if is_signed { BigInt::from(sign_extended(value, bits)) } else { BigInt::from(value) };
    let exact = match name {
        "add" => number(a) + number(b),
        "sub" => number(a) - number(b),
        "mul" => number(a) * number(b),
        _ => number(a) << b,
    };
    compute(name, &[], &[a, b], bits).map(number) != Some(exact)
}

pub(super) fn compare(predicate: &str, a: u128, b: u128, bits: u32) -> bool {
    let order =
        if predicate.starts_with('s') { sign_extended(a, bits).cmp(&sign_extended(b, bits)) } else { a.cmp(&b) };
    match predicate.trim_start_matches(['s', 'u']) {
        "eq" => order.is_eq(),
        "ne" => order.is_ne(),
        "lt" => order.is_lt(),
        "le" => order.is_le(),
        "gt" => order.is_gt(),
        _ => order.is_ge(),
    }
}

/// What an `atomicrmw` stores.
pub(super) fn update(kind: &str, old: u128, value: u128, bits: u32) -> Option<u128> {
    let plain = |name: &str| compute(name, &[], &[old, value], bits);
    match kind {
        "xchg" => Some(value),
        "nand" => Some(low_bits(!(old & value), bits)),
        "max" => plain("llvm.smax"),
        "min" => plain("llvm.smin"),
        "umax" => plain("llvm.umax"),
        "umin" => plain("llvm.umin"),
        "usub_sat" => plain("llvm.usub.sat"),
        "usub_cond" => Some(old.checked_sub(value).unwrap_or(old)),
        "uinc_wrap" => Some(if old >= value { 0 } else { old + 1 }),
        "udec_wrap" => Some(if old == 0 || old > value { value } else { old - 1 }),
        name => plain(name),
    }
}
