//! Shifts and rotations. The count is taken modulo 32, or 64, and a count of zero keeps the flags.

use passproof_smt::Term;

use super::arithmetic::WIDTHS;
use super::flags::Flag::{Carry, Overflow};
use super::flags::{Flags, forget_if_dead};
use super::operands::{Location, assignment, get_fixed, immediate, register_or_memory, result, source, updated};
use super::registers::COUNTER;
use crate::{Machine, Row};

/// The result, and the flags for a count that is not zero. OF is as a count of one leaves it.
type Shift = fn(value: Term, count: Term) -> (Term, Flags, Term);

const SHIFTS: [(&str, Shift); 5] = [
    ("SHL", |a, n| {
        let carry = (a << (n - 1)).sign();
        (a << n, Flags::of(a << n).with(Carry, within(a, n, carry)), (a << n).sign() ^ carry)
    }),
    ("SHR", |a, n| (a >> n, Flags::of(a >> n).with(Carry, within(a, n, (a >> (n - 1)).bit_at(0))), a.sign())),
    ("SAR", |a, n| (a.ashr(n), Flags::of(a.ashr(n)).with(Carry, a.ashr(n - 1).bit_at(0)), Term::bit(false))),
    ("ROL", |a, n| {
        let rotated = a.rotate_left(n);
        (rotated, Flags::KEPT.with(Carry, rotated.bit_at(0)), rotated.sign() ^ rotated.bit_at(0))
    }),
    ("ROR", |a, n| {
        let rotated = a.rotate_right(n);
        (rotated, Flags::KEPT.with(Carry, rotated.sign()), rotated.sign() ^ (rotated << 1).sign())
    }),
];

/// CF is undefined where the count is the operand's width or more.
fn within(value: Term, count: Term, carry: Term) -> Term {
    if value.width() >= 32 { carry } else { count.ult(i64::from(value.width())).select(carry, Carry.undefined()) }
}

fn masked(count: Term, bits: u32) -> Term {
    count.truncate(bits.max(32).ilog2()).zext(bits)
}

#[derive(Clone, Copy)]
enum Count {
    One,
    Immediate,
    Cl,
}

impl Count {
    const IMMEDIATE: Location = immediate(8, 8);

    fn get(self, m: &mut Machine, bits: u32) -> Term {
        let count = match self {
            Self::One => Term::constant(1, 8),
            Self::Immediate => Self::IMMEDIATE.get(m),
            Self::Cl => get_fixed(m, COUNTER, 8),
        };
        masked(count, bits)
    }

    fn row<const N: usize>(
        self,
        opcode: &str,
        dst: Location,
        sources: [Location; N],
        compute: impl Fn([Term; N], Term) -> (Term, Flags, Term) + Send + Sync + 'static,
    ) -> Row {
        let counted = [&sources[..], if matches!(self, Self::Immediate) { &[Self::IMMEDIATE] } else { &[] }].concat();
        let row = super::operands::row(opcode, &[dst], &counted, move |m| {
            let (values, count) = (sources.map(|source| source.get(m)), self.get(m, dst.bits()));
            let (result, flags, overflow) = compute(values, count);
            dst.set(m, result);
            let flags = flags.with(Overflow, count.equals(1).select(overflow, Overflow.undefined()));
            if !count.is_nonzero().is_true() {
                forget_if_dead(m);
            }
            m.when(count.is_nonzero(), |m| flags.write(m));
        });
        if matches!(self, Self::Cl) { row.writes("eflags").reads("cl") } else { row.writes("eflags") }
    }
}

/// `SHLD` or `SHRD`, which fills with the bits of `b`. Of 16 bits, it is undefined for a count of over 16.
fn double_shift([a, b]: [Term; 2], n: Term, is_left: bool) -> (Term, Flags, Term) {
    let rest = -n + i64::from(a.width());
    let (result, carry) = match is_left {
        true => (a << n | b >> rest, (a << (n - 1)).sign()),
        false => (a >> n | b << rest, (a >> (n - 1)).bit_at(0)),
    };
    if a.width() > 16 {
        return (result, Flags::of(result).with(Carry, carry), result.sign() ^ a.sign());
    }
    let result = n.ule(16).select(result, Term::undefined(passproof_smt::Symbol::new("a long double shift", 0), 16));
    (result, Flags::of(result).with(Carry, n.ule(16).select(carry, Carry.undefined())), result.sign() ^ a.sign())
}

pub(super) fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for bits in WIDTHS {
        for [dst, a] in updated(bits) {
            let letter = a.letter();
            for (ending, count) in [("i", Count::Immediate), ("1", Count::One), ("CL", Count::Cl)] {
                rows.extend(SHIFTS.map(|(stem, shift)| {
                    count.row(&format!("{stem}{bits}{letter}{ending}"), dst, [a], move |[a], n| shift(a, n))
                }));
            }
            for (ending, count) in [("i8", Count::Immediate), ("CL", Count::Cl)].into_iter().filter(|_| bits > 8) {
                rows.extend([("SHLD", true), ("SHRD", false)].map(|(stem, is_left)| {
                    let (opcode, sources) = (format!("{stem}{bits}{letter}r{ending}"), [a, source("src2", bits)]);
                    count.row(&opcode, dst, sources, move |values, n| double_shift(values, n, is_left))
                }));
            }
        }
    }
    rows.extend([32, 64].into_iter().flat_map(flagless));
    rows
}

/// Those of BMI2, and the pseudo-instructions that rotate by way of `SHLD` and `SHRD`.
fn flagless(bits: u32) -> Vec<Row> {
    let mut rows = Vec::new();
    for a in register_or_memory("src1", bits) {
        rows.extend(SHIFTS[..3].iter().map(|&(stem, shift)| {
            let (opcode, sources) = (format!("{stem}X{bits}r{}", a.letter()), [a, source("src2", bits)]);
            assignment(&opcode, result(bits), sources, move |_, [a, n]| shift(a, masked(n, bits)).0).needs("bmi2")
        }));
        let (opcode, sources) = (format!("RORX{bits}{}i", a.letter()), [a, Count::IMMEDIATE]);
        rows.push(
            assignment(&opcode, result(bits), sources, move |_, [a, n]| a.rotate_right(masked(n, bits))).needs("bmi2"),
        );
    }
    rows.extend([("SHLD", true), ("SHRD", false)].map(|(stem, is_left)| {
        let (opcode, sources) = (format!("{stem}ROT{bits}ri"), [source("src1", bits).tied()]);
        Count::Immediate.row(&opcode, result(bits), sources, move |[a], n| double_shift([a, a], n, is_left))
    }));
    rows
}
