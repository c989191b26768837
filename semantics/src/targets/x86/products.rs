//! Multiplication and division, and the sign extensions that prepare a dividend.

use passproof_smt::Term;

use super::arithmetic::WIDTHS;
use super::flags::Flag::{Carry, Overflow};
use super::flags::Flags;
use super::operands::{
    Location, assignment, get_fixed, immediates, register_or_memory, result, row, set_fixed, source,
};
use super::registers::{ACCUMULATOR, DATA, class_of, general};
use crate::{Field, Machine, Row};

type Extension = fn(Term, u32) -> Term;

/// The upper half of the product.
fn high(a: Term, b: Term, extend: Extension) -> Term {
    (extend(a, 2 * a.width()) * extend(b, 2 * a.width())).extract(a.width(), a.width())
}

/// CF and OF say that the lower half is not the whole product.
fn write_flags(m: &mut Machine, low: Term, high: Term, extend: Extension) {
    let is_wide = high.differs(extend(low, 2 * low.width()).extract(low.width(), low.width()));
    Flags::undefined().with(Carry, is_wide).with(Overflow, is_wide).write(m);
}

fn truncating(m: &mut Machine, [a, b]: [Term; 2]) -> Term {
    write_flags(m, a * b, high(a, b, Term::sext), Term::sext);
    m.multiply(a, b)
}

/// Writes `ah:al`, or `rdx:rax` at the width of the halves.
fn set_pair(m: &mut Machine, low: Term, high: Term) {
    if low.width() == 8 {
        return set_fixed(m, ACCUMULATOR, high.concat(low));
    }
    set_fixed(m, ACCUMULATOR, low);
    set_fixed(m, DATA, high);
}

fn widening(opcode: &str, factor: Location, extend: Extension) -> Row {
    let bits = factor.bits();
    let row = row(opcode, &[], &[factor], move |m| {
        let (a, b) = (get_fixed(m, ACCUMULATOR, bits), factor.get(m));
        set_pair(m, a * b, high(a, b, extend));
        write_flags(m, a * b, high(a, b, extend), extend);
    });
    let row = row.writes(&general(ACCUMULATOR, bits));
    let row =
        if bits == 8 { row.writes("eflags").writes("ax") } else { row.writes(&general(DATA, bits)).writes("eflags") };
    row.reads(&general(ACCUMULATOR, bits))
}

/// It traps if the divisor is zero or the quotient does not fit.
fn divide(m: &mut Machine, divisor: Term, is_signed: bool) {
    let bits = divisor.width();
    let low = get_fixed(m, ACCUMULATOR, bits);
    let high = if bits == 8 { get_fixed(m, ACCUMULATOR, 16).extract(8, 8) } else { get_fixed(m, DATA, bits) };
    let extend: Extension = if is_signed { Term::sext } else { Term::zext };
    let divided = |a: Term, b: Term| if is_signed { [a.sdiv(b), a.srem(b)] } else { [a.udiv(b), a.urem(b)] };
    let is_narrow = high.equals(extend(low, 2 * bits).extract(bits, bits));
    let (mut results, mut overflows) = (divided(low, divisor), Term::bit(false));
    if is_signed {
        overflows = low.equals(Term::constant(1 << (bits - 1), bits)) & divisor.equals(-1);
    }
    // Compiled code mostly divides a number of the divisor's own width, which the solver finds far easier.
    if !is_narrow.is_true() {
        let [quotient, remainder] = divided(high.concat(low), extend(divisor, 2 * bits));
        results = [
            is_narrow.select(results[0], quotient.truncate(bits)),
            is_narrow.select(results[1], remainder.truncate(bits)),
        ];
        overflows = is_narrow.select(overflows, quotient.differs(extend(quotient.truncate(bits), 2 * bits)));
    }
    m.undefined_behaviour_if(divisor.is_zero() | overflows);
    set_pair(m, results[0], results[1]);
    Flags::undefined().write(m);
}

fn division(opcode: &str, divisor: Location, is_signed: bool) -> Row {
    let row = row(opcode, &[], &[divisor], move |m| {
        let divisor = divisor.get(m);
        divide(m, divisor, is_signed);
    });
    let [low, high] = [ACCUMULATOR, DATA].map(|number| general(number, divisor.bits()));
    match divisor.bits() {
        8 => row.writes("al").writes("ah").writes("eflags").reads("ax"),
        _ => row.writes(&low).writes(&high).writes("eflags").reads(&low).reads(&high),
    }
}

/// `MULX` multiplies by `rdx` and keeps the flags. Where its two results are one register, that gets the upper half.
fn flagless(factor: Location) -> [Row; 2] {
    let (bits, letter) = (factor.bits(), factor.letter());
    let (upper, lower) = (result(bits), Location::Register(Field::def("low", class_of(bits)), bits));
    [("", vec![upper, lower]), ("H", vec![upper])].map(|(form, results)| {
        let multiply = move |m: &mut Machine| {
            let (a, b) = (get_fixed(m, DATA, bits), factor.get(m));
            if form.is_empty() {
                lower.set(m, a * b);
            }
            upper.set(m, high(a, b, Term::zext));
        };
        row(&format!("MULX{bits}{form}r{letter}"), &results, &[factor], multiply)
            .reads(&general(DATA, bits))
            .needs("bmi2")
    })
}

pub(super) fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for bits in WIDTHS {
        for b in register_or_memory("src2", bits) {
            let name = |stem: &str| format!("{stem}{bits}{}", b.letter());
            rows.extend([widening(&name("MUL"), b, Term::zext), widening(&name("IMUL"), b, Term::sext)]);
            rows.extend([division(&name("DIV"), b, false), division(&name("IDIV"), b, true)]);
            if bits > 8 {
                let mut forms = vec![(String::new(), [source("src1", bits).tied(), b])];
                forms.extend(immediates(bits).into_iter().map(|(size, number)| (format!("i{size}"), [b, number])));
                rows.extend(forms.into_iter().map(|(ending, sources)| {
                    assignment(&format!("IMUL{bits}r{}{ending}", b.letter()), result(bits), sources, truncating)
                        .writes("eflags")
                }));
            }
            rows.extend(flagless(b).into_iter().filter(|_| bits >= 32));
        }
    }
    for (bits, into_accumulator, into_data) in [(16, "CBW", "CWD"), (32, "CWDE", "CDQ"), (64, "CDQE", "CQO")] {
        let (whole, half) = (general(ACCUMULATOR, bits), general(ACCUMULATOR, bits / 2));
        let widen = Row::new(into_accumulator, [], move |m| {
            let value = get_fixed(m, ACCUMULATOR, bits / 2);
            set_fixed(m, ACCUMULATOR, value.sext(bits));
        });
        let spread_sign = Row::new(into_data, [], move |m| {
            let value = get_fixed(m, ACCUMULATOR, bits);
            set_fixed(m, DATA, value.sext(2 * bits).extract(bits, bits));
        });
        rows.extend([
            widen.writes(&whole).reads(&half),
            spread_sign.writes(&whole).writes(&general(DATA, bits)).reads(&whole),
        ]);
    }
    rows
}
