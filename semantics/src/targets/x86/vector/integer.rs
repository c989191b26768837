//! Logic, integer arithmetic, comparisons and shifts.

use passproof_smt::Term;

use super::{CONTROL, ENCODINGS, Legacy, Name, across, binary, in_halves, unary};
use crate::Row;
use crate::targets::lanes::{join, lanes, saturated};
use crate::targets::x86::flags::Flag::{Adjust, Carry, Overflow, Parity, Sign, Zero};
use crate::targets::x86::flags::Flags;
use crate::targets::x86::operands::{memory, result, row, source};

type Binary = fn(Term, Term) -> Term;

/// Each with the names that it has for integers, and for floats but for the `PS` or `PD`.
const LOGIC: [(&str, &str, Binary); 4] = [
    ("PAND", "AND", |a, b| a & b),
    ("PANDN", "ANDN", |a, b| !a & b),
    ("POR", "OR", |a, b| a | b),
    ("PXOR", "XOR", |a, b| a ^ b),
];

/// A stem, the sizes of lane that SSE2 has it for, and those that SSE4.1 adds.
const LANEWISE: [(&str, &str, &str, Binary); 16] = [
    ("PADD", "BWDQ", "", |a, b| a + b),
    ("PSUB", "BWDQ", "", |a, b| a - b),
    ("PADDS", "BW", "", |a, b| saturated(a, b, false, true)),
    ("PADDUS", "BW", "", |a, b| saturated(a, b, false, false)),
    ("PSUBS", "BW", "", |a, b| saturated(a, b, true, true)),
    ("PSUBUS", "BW", "", |a, b| saturated(a, b, true, false)),
    ("PAVG", "BW", "", |a, b| (a.zext(a.width() + 1) + b.zext(a.width() + 1) + 1).extract(1, a.width())),
    ("PMINU", "B", "WD", |a, b| a.umin(b)),
    ("PMAXU", "B", "WD", |a, b| a.umax(b)),
    ("PMINS", "W", "BD", |a, b| a.smin(b)),
    ("PMAXS", "W", "BD", |a, b| a.smax(b)),
    ("PMULL", "W", "D", |a, b| a * b),
    ("PMULH", "W", "", |a, b| (a.sext(32) * b.sext(32)).extract(16, 16)),
    ("PMULHU", "W", "", |a, b| (a.zext(32) * b.zext(32)).extract(16, 16)),
    ("PCMPEQ", "BWD", "Q", |a, b| a.equals(b).sext(a.width())),
    ("PCMPGT", "BWD", "", |a, b| a.sgt(b).sext(a.width())),
];

/// Each with the width of the lanes of its result.
const OTHERS: [(Name, u32, Binary); 7] = [
    (Name("PCMPGTQ", "sse4.2"), 64, |a, b| a.sgt(b).sext(64)),
    (Name("PMULUDQ", "sse2"), 64, |a, b| a.truncate(32).zext(64) * b.truncate(32).zext(64)),
    (Name("PMULDQ", "sse4.1"), 64, |a, b| a.truncate(32).sext(64) * b.truncate(32).sext(64)),
    (Name("PMULHRSW", "ssse3"), 16, |a, b| (a.sext(32) * b.sext(32) + 0x4000).extract(15, 16)),
    (Name("PMADDWD", "sse2"), 32, |a, b| sum(32, lanes(a, 16).zip(lanes(b, 16)).map(|(a, b)| a.sext(32) * b.sext(32)))),
    (Name("PMADDUBSW", "ssse3"), 16, |a, b| {
        let product = |at: u32| a.extract(at, 8).zext(16) * b.extract(at, 8).sext(16);
        saturated(product(0), product(8), false, true)
    }),
    (Name("PSADBW", "sse2"), 64, |a, b| {
        sum(16, lanes(a, 8).zip(lanes(b, 8)).map(|(a, b)| (a.umax(b) - a.umin(b)).zext(16))).zext(64)
    }),
];

/// A count of the lane's width or more shifts all bits out.
const SHIFTS: [(&str, &str, Binary); 3] =
    [("PSLL", "WDQ", |a, n| a << n), ("PSRL", "WDQ", |a, n| a >> n), ("PSRA", "WD", |a, n| a.ashr(n))];

pub(super) fn lane_bits(letter: char) -> u32 {
    8 << "BWDQ".find(letter).expect("it names a size")
}

fn sum(bits: u32, terms: impl Iterator<Item = Term>) -> Term {
    terms.fold(Term::zero(bits), |sum, term| sum + term)
}

fn lanewise(name: Name, bits: u32, compute: Binary) -> Vec<Row> {
    let cancels = name.0.starts_with("PSUB") || name.0.starts_with("PCMP");
    binary(name, cancels, move |_, a, b| join(lanes(a, bits).zip(lanes(b, bits)).map(|(a, b)| compute(a, b))))
}

fn shifts(stem: &str, bits: u32, shift: Binary) -> Vec<Row> {
    let mut rows = Vec::new();
    for encoding in ENCODINGS {
        let in_memory = if encoding == Legacy { memory(128).aligned() } else { memory(128) };
        let (dst, a) = (result(encoding.bits()), encoding.first(source("src1", encoding.bits())));
        rows.extend([CONTROL, source("src2", 128), in_memory].map(|count| {
            let opcode = encoding.opcode(stem, &format!("r{}", count.letter()));
            let row = in_halves(&opcode, dst, [a, count], move |_, [a, count], _| {
                join(lanes(a, bits).map(|lane| shift(lane, count.resize(64))))
            });
            row.needs(encoding.feature(Name(stem, "sse2")))
        }));
    }
    rows
}

/// `PTEST`, and the instructions that gather the sign of each lane.
fn tests() -> Vec<Row> {
    let mut rows = Vec::new();
    for encoding in ENCODINGS {
        let a = source("src1", encoding.bits());
        for (stem, bits) in [("PMOVMSKB", 8), ("MOVMSKPS", 32), ("MOVMSKPD", 64)] {
            let row = across(&encoding.opcode(stem, "rr"), result(32), [a], move |_, [a]| {
                [join(a.iter().flat_map(|&half| lanes(half, bits)).map(Term::sign)).zext(32)].into_iter().collect()
            });
            rows.push(row.needs(encoding.feature(Name(stem, "sse2"))));
        }
        rows.extend(encoding.last().map(|b| {
            let row = row(&encoding.opcode("PTEST", &format!("r{}", b.letter())), &[], &[a, b], move |m| {
                let (a, b) = (a.get_halves(m), b.get_halves(m));
                let all_zero = |combine: Binary| Term::all(a.iter().zip(&b).map(|(&a, &b)| combine(a, b).is_zero()));
                let flags = Flags::KEPT.clearing(&[Parity, Adjust, Sign, Overflow]);
                flags.with(Zero, all_zero(|a, b| a & b)).with(Carry, all_zero(|a, b| !a & b)).write(m);
            });
            row.writes("eflags").needs(encoding.feature(Name("PTEST", "sse4.1")))
        }));
    }
    rows
}

pub(super) fn rows() -> Vec<Row> {
    let mut rows = tests();
    for (integer, float, compute) in LOGIC {
        for stem in [integer.to_owned(), format!("{float}PS"), format!("{float}PD")] {
            let feature = if stem.ends_with("PS") { "sse" } else { "sse2" };
            rows.extend(binary(Name(&stem, feature), matches!(float, "XOR" | "ANDN"), move |_, a, b| compute(a, b)));
        }
    }
    for (stem, old, new, compute) in LANEWISE {
        for (letter, feature) in old.chars().map(|it| (it, "sse2")).chain(new.chars().map(|it| (it, "sse4.1"))) {
            rows.extend(lanewise(Name(&format!("{stem}{letter}"), feature), lane_bits(letter), compute));
        }
    }
    rows.extend(OTHERS.into_iter().flat_map(|(name, bits, compute)| lanewise(name, bits, compute)));
    for (letter, bits) in "BWD".chars().map(|letter| (letter, lane_bits(letter))) {
        rows.extend(unary(Name(&format!("PABS{letter}"), "ssse3"), ["rr", "rm"], move |_, a| {
            join(lanes(a, bits).map(Term::abs))
        }));
        let with_sign: Binary = |a, b| b.is_zero().select(b, b.sign().select(-a, a));
        rows.extend(lanewise(Name(&format!("PSIGN{letter}"), "ssse3"), bits, with_sign));
    }
    for (stem, letters, shift) in SHIFTS {
        for letter in letters.chars() {
            rows.extend(shifts(&format!("{stem}{letter}"), lane_bits(letter), shift));
            if letter != 'W' {
                rows.extend(lanewise(Name(&format!("{stem}V{letter}"), "avx2"), lane_bits(letter), shift));
            }
        }
    }
    rows
}
