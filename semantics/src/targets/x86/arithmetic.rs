//! Addition, subtraction, logic and comparisons, in all their forms, and `LEA`.

use passproof_smt::Term;

use super::address::{self, effective};
use super::flags::Flag::Carry;
use super::flags::Flags;
use super::operands::{Location, assignment, immediates, memory, put, result, row, source, updated};
use super::registers::class_of;
use crate::{Field, Machine, Row};

pub(super) const WIDTHS: [u32; 4] = [8, 16, 32, 64];

/// Gives the result, and sets the flags.
pub(super) type Operation = fn(&mut Machine, Term, Term) -> Term;

pub(super) const BINARY: [(&str, Operation); 7] = [
    ("ADD", add),
    ("SUB", subtract),
    ("AND", |m, a, b| logical(m, a & b)),
    ("OR", |m, a, b| logical(m, a | b)),
    ("XOR", |m, a, b| logical(m, a ^ b)),
    ("ADC", add_with_carry),
    ("SBB", subtract_with_borrow),
];

pub(super) type Unary = fn(&mut Machine, Term) -> Term;

pub(super) const STEPS: [(&str, Unary); 2] = [("INC", increment), ("DEC", decrement)];

fn sum_flags(a: Term, b: Term) -> Flags {
    Flags::arithmetic([a, b, a + b], a.carry(b), a.add_overflows(b))
}

pub(super) fn difference_flags(a: Term, b: Term) -> Flags {
    Flags::arithmetic([a, b, a - b], a.ult(b), a.sub_overflows(b))
}

pub(super) fn add(m: &mut Machine, a: Term, b: Term) -> Term {
    sum_flags(a, b).write(m);
    m.add(a, b)
}

fn subtract(m: &mut Machine, a: Term, b: Term) -> Term {
    difference_flags(a, b).write(m);
    m.subtract(a, b)
}

fn logical(m: &mut Machine, result: Term) -> Term {
    Flags::logical(result).write(m);
    result
}

fn add_with_carry(m: &mut Machine, a: Term, b: Term) -> Term {
    let (sum, carry, overflow) = a.add_with_carry(b, Carry.read(m));
    Flags::arithmetic([a, b, sum], carry, overflow).write(m);
    sum
}

fn subtract_with_borrow(m: &mut Machine, a: Term, b: Term) -> Term {
    let (difference, carry, overflow) = a.add_with_carry(!b, !Carry.read(m));
    Flags::arithmetic([a, b, difference], !carry, overflow).write(m);
    difference
}

/// Selection makes `INC` of `x - -1` and `DEC` of `x + -1` too, with their flags, so only `nsw` means the same.
fn step(m: &mut Machine, flags: Flags, result: Term, overflows: Term) -> Term {
    flags.keeping(Carry).write(m);
    m.poison_if(passproof_mir::Flag::NoSignedWrap, result, || overflows)
}

fn increment(m: &mut Machine, a: Term) -> Term {
    let one = Term::constant(1, a.width());
    step(m, sum_flags(a, one), a + one, a.add_overflows(one))
}

fn decrement(m: &mut Machine, a: Term) -> Term {
    let one = Term::constant(1, a.width());
    step(m, difference_flags(a, one), a - one, a.sub_overflows(one))
}

/// It stands for an `OR` of values with no bit in common, and so may become an `LEA`.
fn add_disjoint(m: &mut Machine, a: Term, b: Term) -> Term {
    let overlaps = (a & b).is_nonzero().without_poison();
    // It may become either `OR` or `ADD`, so a state in which those differ is no counterexample.
    m.avoid_in_tests(overlaps);
    let sum = (a | b).poisoned_if(overlaps);
    logical(m, sum)
}

/// The second sources that go with the first, each with the end of its opcode.
pub(super) fn second_sources(first: Location) -> Vec<(String, Location)> {
    let (letter, bits) = (first.letter(), first.bits());
    let mut forms = vec![(format!("{letter}r"), source(if letter == 'm' { "data" } else { "src2" }, bits))];
    forms.extend((letter == 'r').then(|| ("rm".to_owned(), memory(bits))));
    forms.extend(immediates(bits).into_iter().map(|(size, location)| (format!("{letter}i{size}"), location)));
    forms
}

fn binary(stem: &'static str, opcode: &str, [dst, a, b]: [Location; 3], compute: Operation) -> Row {
    let cancels = matches!(stem, "XOR" | "SUB" | "SBB");
    let row = assignment(opcode, dst, [a, b], move |m, values| {
        let [x, y] = if cancels && a.is_same_register(b, m.op()) { [Term::zero(a.bits()); 2] } else { values };
        compute(m, x, y)
    });
    if matches!(stem, "ADC" | "SBB") { row.writes("eflags").reads("eflags") } else { row.writes("eflags") }
}

fn comparison(opcode: &str, [a, b]: [Location; 2], flags: fn(Term, Term) -> Flags) -> Row {
    row(opcode, &[], &[a, b], move |m| flags(a.get(m), b.get(m)).write(m)).writes("eflags")
}

fn of_width(bits: u32) -> Vec<Row> {
    let mut rows = Vec::new();
    for [dst, a] in updated(bits) {
        for (form, b) in second_sources(a) {
            let name = |stem: &str| format!("{stem}{bits}{form}");
            rows.extend(BINARY.map(|(stem, compute)| binary(stem, &name(stem), [dst, a, b], compute)));
            if !form.contains('m') {
                rows.push(binary("ADD", &(name("ADD") + "_DB"), [dst, a, b], add_disjoint));
            }
            let a = if a.letter() == 'r' { source("src1", bits) } else { a };
            rows.push(comparison(&name("CMP"), [a, b], difference_flags));
            if form != "rm" && !form.ends_with('8') {
                rows.push(comparison(&name("TEST"), [a, b], |a, b| Flags::logical(a & b)));
            }
        }
        let name = |stem: &str| format!("{stem}{bits}{}", a.letter());
        let negate: Unary = |m, a| subtract(m, Term::zero(a.width()), a);
        for (stem, compute) in STEPS.into_iter().chain([("NEG", negate)]) {
            rows.push(assignment(&name(stem), dst, [a], move |m, [a]| compute(m, a)).writes("eflags"));
        }
        rows.push(assignment(&name("NOT"), dst, [a], |_, [a]| !a));
    }
    rows
}

pub(super) fn rows() -> Vec<Row> {
    let mut rows: Vec<Row> = WIDTHS.into_iter().flat_map(of_width).collect();
    rows.extend([32, 64].map(|bits| {
        let all_carries =
            move |m: &mut Machine, []: [Term; 0]| subtract_with_borrow(m, Term::zero(bits), Term::zero(bits));
        assignment(&format!("SETB_C{bits}r"), result(bits), [], all_carries).writes("eflags").reads("eflags")
    }));
    rows.extend([("LEA64r", 64), ("LEA64_32r", 32), ("LEA32r", 32), ("LEA16r", 16)].map(|(opcode, bits)| {
        Row::new(opcode, [Field::def("dst", class_of(bits))].into_iter().chain(address::FIELDS), move |m| {
            let address = effective(m, bits);
            put(m, "dst", address);
        })
    }));
    rows
}
