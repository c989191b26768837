//! Integer arithmetic, logic, shifts, bit counts and comparisons.

use passproof_mir::Flag;
use passproof_smt::{Integer, Term};

use super::lanewise::{Lane, lanewise, with_results};
use crate::Row;

pub(super) fn rows() -> Vec<Row> {
    [plain(), divisions(), with_overflow(), saturating(), shifts(), bits(), comparisons()]
        .into_iter()
        .flatten()
        .collect()
}

fn plain() -> Vec<Row> {
    vec![
        lanewise("G_ADD", "T=TT", |lane, [a, b]| {
            lane.flag(Flag::NoSignedWrap, || a.add_overflows(b));
            lane.flag(Flag::NoUnsignedWrap, || a.carry(b));
            a + b
        }),
        lanewise("G_SUB", "T=TT", |lane, [a, b]| {
            lane.flag(Flag::NoSignedWrap, || a.sub_overflows(b));
            lane.flag(Flag::NoUnsignedWrap, || a.ult(b));
            a - b
        }),
        lanewise("G_MUL", "T=TT", |lane, [a, b]| {
            lane.flag(Flag::NoSignedWrap, || product_overflows(a, b, Integer::resize_signed));
            lane.flag(Flag::NoUnsignedWrap, || product_overflows(a, b, Integer::resize));
            if a.width() == 64 && lane.m.generic_target().multiplies_in_words() {
                product_by_words(a, b)
            } else {
                a * b
            }
        }),
        lanewise("G_UMULH", "T=TT", |_, [a, b]| full_product(a, b, Integer::resize).extract(a.width(), a.width())),
        lanewise("G_SMULH", "T=TT", |_, [a, b]| {
            full_product(a, b, Integer::resize_signed).extract(a.width(), a.width())
        }),
        lanewise("G_AND", "T=TT", |_, [a, b]| a & b),
        lanewise("G_XOR", "T=TT", |_, [a, b]| a ^ b),
        lanewise("G_OR", "T=TT", |lane, [a, b]| {
            lane.flag(Flag::Disjoint, || !(a & b).is_zero());
            a | b
        }),
        lanewise("G_UMIN", "T=TT", |_, [a, b]| umin(a, b)),
        lanewise("G_UMAX", "T=TT", |_, [a, b]| umax(a, b)),
        lanewise("G_SMIN", "T=TT", |_, [a, b]| smin(a, b)),
        lanewise("G_SMAX", "T=TT", |_, [a, b]| smax(a, b)),
        lanewise("G_ABS", "T=T", |_, [a]| a.abs()),
        lanewise("G_ABDU", "T=TT", |_, [a, b]| umax(a, b) - umin(a, b)),
        lanewise("G_ABDS", "T=TT", |_, [a, b]| smax(a, b) - smin(a, b)),
        lanewise("G_PTR_ADD", "P=PO", |lane, [base, offset]| {
            // An offset that is narrower than its pointer leaves the upper bits alone.
            let (low, offset) =
                (base.resize(base.width().min(offset.width())), offset.resize(base.width().min(offset.width())));
            lane.flag(Flag::NoUnsignedWrap, || low.carry(offset));
            lane.flag(Flag::NoUnsignedSignedWrap, || low.carry(offset) ^ offset.sign());
            with_low_bits(base, low + offset)
        }),
        lanewise("G_PTRMASK", "P=PM", |_, [pointer, mask]| {
            // The mask is extended with zeros, but leaves the descriptor of a GPU's fat pointer alone.
            let bits = if pointer.width() > 64 { pointer.width().min(mask.width()) } else { pointer.width() };
            with_low_bits(pointer, pointer.resize(bits) & mask.resize(bits))
        }),
    ]
}

pub(crate) fn umin(a: Integer, b: Integer) -> Integer {
    Integer::select(a.ult(b), a, b)
}

pub(crate) fn umax(a: Integer, b: Integer) -> Integer {
    Integer::select(a.ult(b), b, a)
}

pub(crate) fn smin(a: Integer, b: Integer) -> Integer {
    Integer::select(a.slt(b), a, b)
}

pub(crate) fn smax(a: Integer, b: Integer) -> Integer {
    Integer::select(a.slt(b), b, a)
}

fn with_low_bits(whole: Integer, low: Integer) -> Integer {
    match whole.width() - low.width() {
        0 => low,
        rest => whole.extract(low.width(), rest).concat(low),
    }
}

pub(crate) type Extension = fn(Integer, u32) -> Integer;

/// `a * b` in the shape that a 32-bit target gives it. No solver finds that two shapes of a product are equal.
fn product_by_words(a: Integer, b: Integer) -> Integer {
    if [a, b].iter().all(|it| it.resize(32).resize_signed(64) == *it) {
        return a * b;
    }
    let ([a_low, a_high], [b_low, b_high]) = [a, b].map(|it| [it.resize(32), it.extract(32, 32)]).into();
    let low = full_product(a_low, b_low, Integer::resize);
    (low.extract(32, 32) + a_low * b_high + a_high * b_low).concat(low.resize(32))
}

fn full_product(a: Integer, b: Integer, extend: Extension) -> Integer {
    extend(a, 2 * a.width()) * extend(b, 2 * a.width())
}

fn product_overflows(a: Integer, b: Integer, extend: Extension) -> Term {
    extend(a * b, 2 * a.width()).differs(full_product(a, b, extend))
}

/// The quotient and the remainder, computed in the width of a register where selected code divides.
fn divided(a: Integer, b: Integer, extend: Extension, divide: fn(Integer, Integer) -> Integer) -> [Integer; 2] {
    let is_by_constant = b.low().as_constant().is_some();
    let width = if is_by_constant { a.width() } else { a.width().next_power_of_two().max(32) };
    let [dividend, divisor] = [a, b].map(|it| extend(it, width));
    let quotient = divide(dividend, divisor);
    [quotient, dividend - quotient * divisor].map(|it| it.resize(a.width()))
}

fn divisions() -> Vec<Row> {
    fn unsigned(lane: &mut Lane, [a, b]: [Integer; 2]) -> [Integer; 2] {
        let results = divided(a, b, Integer::resize, Integer::udiv);
        lane.forbid(b.is_zero(), 1);
        lane.flag(Flag::Exact, || !results[1].is_zero());
        results
    }
    fn signed(lane: &mut Lane, [a, b]: [Integer; 2]) -> [Integer; 2] {
        let results = divided(a, b, Integer::resize_signed, Integer::sdiv);
        let may_be_smallest = a.equals(Integer::smallest(a.width())) | lane.is_poison(0);
        lane.forbid(b.is_zero() | (may_be_smallest & b.equals(b.like(-1))), 1);
        lane.flag(Flag::Exact, || !results[1].is_zero());
        results
    }
    vec![
        lanewise("G_UDIV", "T=TT", |lane, sources| unsigned(lane, sources)[0]),
        lanewise("G_UREM", "T=TT", |lane, sources| unsigned(lane, sources)[1]),
        with_results("G_UDIVREM", "TT=TT", unsigned),
        lanewise("G_SDIV", "T=TT", |lane, sources| signed(lane, sources)[0]),
        lanewise("G_SREM", "T=TT", |lane, sources| signed(lane, sources)[1]),
        with_results("G_SDIVREM", "TT=TT", signed),
    ]
}

fn with_overflow() -> Vec<Row> {
    let checked = |opcode: &str, compute: fn(Integer, Integer) -> (Integer, Term)| {
        with_results(opcode, "TB=TT", move |lane, [a, b]| {
            let (value, overflows) = compute(a, b);
            [value, lane.boolean(overflows, 1)]
        })
    };
    let chained = |opcode: &str, is_signed: bool, subtracts: bool| {
        with_results(opcode, "TB=TTB", move |lane, [a, b, carry]| {
            let carry = lane.condition(carry);
            let (value, carry, overflow) =
                if subtracts { a.add_with_carry(!b, !carry) } else { a.add_with_carry(b, carry) };
            let out = if is_signed { overflow } else { carry ^ Term::bit(subtracts) };
            [value, lane.boolean(out, 1)]
        })
    };
    vec![
        checked("G_UADDO", |a, b| (a + b, a.carry(b))),
        checked("G_SADDO", |a, b| (a + b, a.add_overflows(b))),
        checked("G_USUBO", |a, b| (a - b, a.ult(b))),
        checked("G_SSUBO", |a, b| (a - b, a.sub_overflows(b))),
        checked("G_UMULO", |a, b| (a * b, product_overflows(a, b, Integer::resize))),
        checked("G_SMULO", |a, b| (a * b, product_overflows(a, b, Integer::resize_signed))),
        chained("G_UADDE", false, false),
        chained("G_SADDE", true, false),
        chained("G_USUBE", false, true),
        chained("G_SSUBE", true, true),
    ]
}

fn saturating() -> Vec<Row> {
    /// The bound on the side of `a`'s sign.
    fn bound(a: Integer) -> Integer {
        Integer::select(a.sign(), Integer::smallest(a.width()), !Integer::smallest(a.width()))
    }
    vec![
        lanewise("G_UADDSAT", "T=TT", |_, [a, b]| Integer::select(a.carry(b), a.like(-1), a + b)),
        lanewise("G_USUBSAT", "T=TT", |_, [a, b]| Integer::select(a.ult(b), a.like(0), a - b)),
        lanewise("G_SADDSAT", "T=TT", |_, [a, b]| Integer::select(a.add_overflows(b), bound(a), a + b)),
        lanewise("G_SSUBSAT", "T=TT", |_, [a, b]| Integer::select(a.sub_overflows(b), bound(a), a - b)),
        shift("G_USHLSAT", |_, a, by| Integer::select((a << by >> by).differs(a), a.like(-1), a << by)),
        shift("G_SSHLSAT", |_, a, by| Integer::select((a << by).ashr(by).differs(a), bound(a), a << by)),
    ]
}

/// The amount, in a width that holds the number of bits of any type.
fn widened_amount(amount: Integer) -> Integer {
    amount.resize(amount.width().max(16))
}

/// An amount of the width or more gives poison.
fn shift(opcode: &str, compute: fn(&mut Lane, Integer, Integer) -> Integer) -> Row {
    lanewise(opcode, "T=TA", move |lane, [a, amount]| {
        let wide = widened_amount(amount);
        lane.poison_if(!wide.ult(wide.like(a.width().into())));
        // Under the poison lies the value that the target's own shift gives, so that the two are one term.
        let is_native = matches!(a.width(), 32 | 64) && !lane.m.type_of(0).is_vector();
        let heeded = if is_native { lane.m.generic_target().shift_amount_bits(a.width()) } else { amount.width() };
        compute(lane, a, amount.resize(heeded))
    })
}

/// The upper half of `high:low << amount`, or the lower half of `high:low >> amount`, modulo the width.
fn funnel(high: Integer, low: Integer, amount: Integer, is_left: bool) -> Integer {
    let (amount, width) = (widened_amount(amount), i64::from(high.width()));
    let amount =
        if high.width().is_power_of_two() { amount & amount.like(width - 1) } else { amount.urem(amount.like(width)) };
    let rest = amount.like(width) - amount;
    if is_left { (high << amount) | (low >> rest) } else { (high << rest) | (low >> amount) }
}

fn shifts() -> Vec<Row> {
    vec![
        shift("G_SHL", |lane, a, by| {
            lane.flag(Flag::NoSignedWrap, || (a << by).ashr(by).differs(a));
            lane.flag(Flag::NoUnsignedWrap, || (a << by >> by).differs(a));
            a << by
        }),
        shift("G_LSHR", |lane, a, by| {
            lane.flag(Flag::Exact, || (a >> by << by).differs(a));
            a >> by
        }),
        shift("G_ASHR", |lane, a, by| {
            lane.flag(Flag::Exact, || (a >> by << by).differs(a));
            a.ashr(by)
        }),
        lanewise("G_FSHL", "T=TTA", |_, [high, low, by]| funnel(high, low, by, true)),
        lanewise("G_FSHR", "T=TTA", |_, [high, low, by]| funnel(high, low, by, false)),
        lanewise("G_ROTL", "T=TA", |_, [a, by]| funnel(a, a, by, true)),
        lanewise("G_ROTR", "T=TA", |_, [a, by]| funnel(a, a, by, false)),
    ]
}

/// The field must have some bits, and lie within the source.
fn bit_field(lane: &mut Lane, [a, start, length]: [Integer; 3], is_signed: bool) -> Integer {
    let [start, length] = [start, length].map(|it| Integer::from(it.saturated(16).zext(32)));
    let width = start.like(a.width().into());
    lane.poison_if(width.ult(start + length) | length.is_zero());
    let (top, down) = (a << (width - start - length), width - length);
    if is_signed { top.ashr(down) } else { top >> down }
}

fn bits() -> Vec<Row> {
    let count = |opcode: &str, of: fn(Integer) -> Integer, takes_zero: bool| {
        lanewise(opcode, "C=T", move |lane, [a]| {
            let count = of(a).resize(lane.width());
            if takes_zero { count } else { Integer::select(a.is_zero(), lane.undefined(lane.width()), count) }
        })
    };
    vec![
        count("G_CTPOP", Integer::count_ones, true),
        count("G_CTLZ", Integer::leading_zeros, true),
        count("G_CTLZ_ZERO_UNDEF", Integer::leading_zeros, false),
        count("G_CTTZ", |a| a.reverse_bits().leading_zeros(), true),
        count("G_CTTZ_ZERO_UNDEF", |a| a.reverse_bits().leading_zeros(), false),
        lanewise("G_BITREVERSE", "T=T", |_, [a]| a.reverse_bits()),
        lanewise("G_BSWAP", "T=T", |lane, [a]| {
            if a.width() % 8 == 0 {
                return a.swap_bytes();
            }
            lane.m.unsupported("a type that is no whole number of bytes");
            a
        }),
        lanewise("G_UBFX", "T=TAA", |lane, sources| bit_field(lane, sources, false)),
        lanewise("G_SBFX", "T=TAA", |lane, sources| bit_field(lane, sources, true)),
    ]
}

fn comparisons() -> Vec<Row> {
    let three_way = |opcode: &str, is_less: fn(Integer, Integer) -> Term| {
        lanewise(opcode, "R=TT", move |lane, [a, b]| {
            let [less, greater] = [is_less(a, b), is_less(b, a)].map(|bit| Integer::from(bit).resize(lane.width()));
            greater - less
        })
    };
    vec![lanewise("G_ICMP", "B=#TT", compare), three_way("G_UCMP", Integer::ult), three_way("G_SCMP", Integer::slt)]
}

fn compare(lane: &mut Lane, [a, b]: [Integer; 2]) -> Integer {
    lane.flag(Flag::SameSign, || a.sign() ^ b.sign());
    let holds = match lane.m.op().parenthesised(1).unwrap_or_default() {
        "eq" => a.equals(b),
        "ne" => a.differs(b),
        "ult" => a.ult(b),
        "ugt" => b.ult(a),
        "ule" => !b.ult(a),
        "uge" => !a.ult(b),
        "slt" => a.slt(b),
        "sgt" => b.slt(a),
        "sle" => !b.slt(a),
        "sge" => !a.slt(b),
        _ => {
            lane.m.unsupported("its predicate");
            Term::bit(false)
        }
    };
    lane.boolean(holds, 0)
}
