//! Bit tests, counts and scans, byte swaps, and BMI.

use passproof_mir::{Operand, RegisterFlag};
use passproof_smt::Term;

use super::flags::Flag::{Adjust, Carry, Overflow, Parity, Sign, Zero};
use super::flags::Flags;
use super::operands::{above, assignment, immediate, memory, register_or_memory, result, row, source, updated};
use crate::Row;

type Unary = fn(Term) -> (Term, Flags);
type Binary = fn(Term, Term) -> (Term, Flags);

/// Each with its extension.
const COUNTS: [(&str, &str, Unary); 3] = [
    ("POPCNT", "popcnt", |a| {
        (a.count_ones(), Flags::KEPT.clearing(&[Carry, Parity, Adjust, Sign, Overflow]).with(Zero, a.is_zero()))
    }),
    ("LZCNT", "lzcnt", |a| (a.leading_zeros(), Flags::undefined().with(Carry, a.is_zero()).with(Zero, a.sign()))),
    ("TZCNT", "bmi", |a| (a.trailing_zeros(), Flags::undefined().with(Carry, a.is_zero()).with(Zero, a.bit_at(0)))),
];

const LOWEST_BIT: [(&str, Unary); 3] = [
    ("BLSI", |a| with_carry(a & -a, a.is_nonzero())),
    ("BLSR", |a| with_carry(a & (a - 1), a.is_zero())),
    ("BLSMSK", |a| with_carry(a ^ (a - 1), a.is_zero())),
];

/// The second source is a register that says which bits to take.
const FIELDS: [(&str, &str, Binary); 2] = [
    ("BEXTR", "bmi", |a, control| {
        let field = (a >> control.truncate(8)) & !(Term::ones(a.width()) << control.extract(8, 8));
        (field, Flags::logical(field).without(Sign).without(Parity))
    }),
    ("BZHI", "bmi2", |a, index| {
        let index = index.truncate(8);
        with_carry(a & !(Term::ones(a.width()) << index), index.uge(i64::from(a.width())))
    }),
];

fn with_carry(result: Term, carry: Term) -> (Term, Flags) {
    (result, Flags::logical(result).with(Carry, carry).without(Parity))
}

/// The low bits of `a`, at the places of the ones of `mask`.
fn deposit(a: Term, mask: Term) -> Term {
    let mut rest = a;
    let next = |bit: u32| {
        let taken = mask.bit_at(bit) & rest.bit_at(0);
        rest = mask.bit_at(bit).select(rest >> 1, rest);
        taken
    };
    Term::from_parts(&(0..a.width()).map(next).collect::<Vec<Term>>())
}

/// The bits of `a` at the places of the ones of `mask`, side by side.
fn gather(a: Term, mask: Term) -> Term {
    let add = |sum: Term, bit: u32| mask.bit_at(bit).select(sum << 1 | a.bit_at(bit).zext(a.width()), sum);
    (0..a.width()).rev().fold(Term::zero(a.width()), add)
}

fn unary(opcode: &str, a: super::operands::Location, compute: Unary) -> Row {
    let row = assignment(opcode, result(a.bits()), [a], move |m, [a]| {
        let (result, flags) = compute(a);
        flags.write(m);
        result
    });
    row.writes("eflags")
}

/// `BSF` and `BSR`. Of zero they leave the result as it was, which LLVM 21 has made an operand.
fn scans(bits: u32) -> Vec<Row> {
    type Scan = fn(Term) -> Term;
    let scans: [(&str, Scan); 2] =
        [("BSF", Term::trailing_zeros), ("BSR", |a| a.leading_zeros() ^ i64::from(a.width() - 1))];
    let mut rows = Vec::new();
    for (a, (stem, scan)) in register_or_memory("src2", bits).into_iter().flat_map(|a| scans.map(|it| (a, it))) {
        let opcode = format!("{stem}{bits}r{}", a.letter());
        let compute = move |m: &mut crate::Machine, old: Term, a: Term| {
            Flags::undefined().with(Zero, a.is_zero()).write(m);
            a.is_zero().select(old, scan(a))
        };
        let kept = source("src1", bits).tied();
        rows.push(row(&opcode, &[result(bits)], &[kept, a], move |m| {
            let (old, a) = (kept.get(m), a.get(m));
            let is_given =
                m.op().operand("src1").and_then(Operand::register).is_some_and(|it| !it.is(RegisterFlag::Undef));
            let upper = above(m, "src1").filter(|upper| is_given && upper.slot.is_physical());
            let old_upper = upper.map(|upper| m.read(&upper.into()));
            let value = compute(m, old, a);
            result(bits).set(m, value);
            // With nothing written, nothing clears the upper half.
            if let Some((upper, old)) = upper.zip(old_upper) {
                m.write(&upper.into(), a.is_zero().select(old, 0));
            }
        }));
        rows.push(assignment(&opcode, result(bits), [a], move |m, [a]| {
            let old = Term::undefined(passproof_smt::Symbol::new("a scan of zero", bits.into()), bits);
            compute(m, old, a)
        }));
    }
    rows.into_iter().map(|row| row.writes("eflags")).collect()
}

/// With a register for the index, the forms in memory reach other bytes, and LLVM does not select them.
fn tests(bits: u32) -> Vec<Row> {
    type Change = fn(Term, Term) -> Term;
    let changes: [(&str, Change); 3] =
        [("BTS", |a, bit| a | bit), ("BTR", |a, bit| a & !bit), ("BTC", |a, bit| a ^ bit)];
    let test = move |m: &mut crate::Machine, a: Term, index: Term| {
        let index = index.truncate(bits.ilog2()).zext(bits);
        Flags::undefined().keeping(Zero).with(Carry, a.bit_of(index)).write(m);
        Term::constant(1, bits) << index
    };
    let [in_register, in_memory] = updated(bits);
    let forms = [
        ("rr", in_register, source("src2", bits)),
        ("ri8", in_register, immediate(8, 8)),
        ("mi8", in_memory, immediate(8, 8)),
    ];
    let mut rows = Vec::new();
    for (form, [dst, a], index) in forms {
        rows.extend(changes.map(|(stem, change)| {
            assignment(&format!("{stem}{bits}{form}"), dst, [a, index], move |m, [a, index]| {
                change(a, test(m, a, index))
            })
        }));
        let a = if a.letter() == 'r' { source("src1", bits) } else { a };
        rows.push(row(&format!("BT{bits}{form}"), &[], &[a, index], move |m| {
            let (a, index) = (a.get(m), index.get(m));
            test(m, a, index);
        }));
    }
    rows.into_iter().map(|row| row.writes("eflags")).collect()
}

fn manipulations(bits: u32) -> Vec<Row> {
    let mut rows = vec![assignment(&format!("BSWAP{bits}r"), result(bits), [source("src1", bits).tied()], |_, [a]| {
        a.swap_bytes()
    })];
    for b in register_or_memory("src2", bits) {
        let (name, a) = (|stem: &str| format!("{stem}{bits}r{}", b.letter()), source("src1", bits));
        let binary = |stem: &str, sources, compute: Binary| {
            let row = assignment(&name(stem), result(bits), sources, move |m, [a, b]| {
                let (result, flags) = compute(a, b);
                flags.write(m);
                result
            });
            row.writes("eflags")
        };
        rows.extend(LOWEST_BIT.map(|(stem, compute)| unary(&name(stem), b, compute).needs("bmi")));
        rows.push(binary("ANDN", [a, b], |a, b| with_carry(!a & b, Term::bit(false))).needs("bmi"));
        rows.extend(FIELDS.map(|(stem, feature, compute)| binary(stem, [b, a], compute).needs(feature)));
        rows.push(assignment(&name("PDEP"), result(bits), [a, b], |_, [a, mask]| deposit(a, mask)).needs("bmi2"));
        rows.push(assignment(&name("PEXT"), result(bits), [a, b], |_, [a, mask]| gather(a, mask)).needs("bmi2"));
    }
    rows
}

pub(super) fn rows() -> Vec<Row> {
    let mut rows: Vec<Row> = [32, 64].into_iter().flat_map(manipulations).collect();
    for bits in [16, 32, 64] {
        for a in register_or_memory("src2", bits) {
            rows.extend(
                COUNTS.map(|(stem, feature, count)| {
                    unary(&format!("{stem}{bits}r{}", a.letter()), a, count).needs(feature)
                }),
            );
        }
        rows.extend(scans(bits).into_iter().chain(tests(bits)));
        let swapping = [("rm", result(bits), memory(bits)), ("mr", memory(bits), source("data", bits))];
        rows.extend(swapping.map(|(form, dst, a)| {
            assignment(&format!("MOVBE{bits}{form}"), dst, [a], |_, [a]| a.swap_bytes()).needs("movbe")
        }));
    }
    rows
}
