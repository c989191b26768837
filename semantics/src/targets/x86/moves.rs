//! Moves, extensions, conditional moves, and pushes and pops.

use passproof_mir::{Operand, SymbolOperand};
use passproof_smt::Term;

use super::address::DATA;
use super::arithmetic::WIDTHS;
use super::flags::{COND, Flags, condition};
use super::operands::{
    Location, above, assignment, get_fixed, immediate, memory, register_or_memory, result, result_in, row, set_fixed,
    source, source_in,
};
use super::registers::{FR32, FR64, GR64, STACK_POINTER, class_of};
use crate::{At, Field, Machine, Row, Trait, stack_guard};

const CONDITION: Location = Location::Immediate(COND, 4);

fn copying(opcode: &str, dst: Location, from: Location) -> Row {
    assignment(opcode, dst, [from], |_, [value]| value)
}

/// The linker refuses an address that does not fit, so the register holds all of it.
fn move_word(m: &mut Machine, dst: Location) {
    let is_address = matches!(m.op().operand("imm"), Some(Operand::Symbol(SymbolOperand { target_flags: None, .. })));
    let value = if is_address { m.get_as("imm", 64) } else { m.get_as("imm", 32).zext(64) };
    dst.set(m, value.truncate(dst.bits()));
    if let (Some(upper), true) = (above(m, "dst"), is_address) {
        m.write(&upper.slot.whole().into(), value);
    }
}

fn plain_moves() -> Vec<Row> {
    let mut rows = Vec::new();
    for bits in WIDTHS {
        let forms = [
            ("rr", result(bits), source("src1", bits)),
            ("rm", result(bits), memory(bits)),
            ("mr", memory(bits), source("data", bits)),
        ];
        for (form, dst, from) in forms {
            rows.push(copying(&format!("MOV{bits}{form}"), dst, from));
            rows.extend((bits == 8).then(|| copying(&format!("MOV8{form}_NOREX"), dst, from)));
        }
        let size = if bits == 64 { "32" } else { "" };
        rows.push(copying(&format!("MOV{bits}mi{size}"), memory(bits), immediate(bits.min(32), bits)));
        rows.extend((bits != 32).then(|| copying(&format!("MOV{bits}ri"), result(bits), immediate(bits, bits))));
    }
    let words = [
        ("MOV32ri", result(32), immediate(32, 32)),
        ("MOV32ri64", result(64), Location::Immediate(Field::unsigned("imm", 32), 32)),
    ];
    rows.extend(words.map(|(opcode, dst, number)| row(opcode, &[dst], &[number], move |m| move_word(m, dst))));
    rows.push(copying("MOV64ri32", result(64), immediate(32, 64)));
    rows.extend([32, 64].map(|bits| copying(&format!("MOV{bits}ImmSExti8"), result(bits), immediate(8, bits))));
    // They become `XOR`, and then `INC` or `DEC`. LLVM reads no flag of theirs.
    rows.extend([("MOV32r0", 0), ("MOV32r1", 1), ("MOV32r_1", -1)].map(|(opcode, value)| {
        let constant = move |m: &mut Machine, []: [Term; 0]| {
            Flags::undefined().write(m);
            Term::signed(value, 32)
        };
        assignment(opcode, result(32), [], constant).writes("eflags")
    }));
    rows
}

fn extensions() -> Vec<Row> {
    let mut rows = Vec::new();
    for (to, from) in [(16, 8), (32, 8), (32, 16), (64, 8), (64, 16), (64, 32)] {
        for (a, is_signed) in register_or_memory("src1", from).into_iter().flat_map(|a| [(a, true), (a, false)]) {
            let opcode = format!("MOV{}X{to}r{}{from}", if is_signed { 'S' } else { 'Z' }, a.letter());
            let extending = |opcode: &str| {
                assignment(opcode, result(to), [a], move |_, [a]| if is_signed { a.sext(to) } else { a.zext(to) })
            };
            rows.extend((is_signed || from < 32).then(|| extending(&opcode)));
            rows.extend(((to, from) == (32, 8)).then(|| extending(&format!("{opcode}_NOREX"))));
        }
    }
    rows
}

/// A conditional move reads its memory whatever the condition.
fn conditional() -> Vec<Row> {
    let choosing = |opcode: &str, dst: Location, a: Location, b: Location| {
        row(opcode, &[dst], &[a, b, CONDITION], move |m| {
            let (a, b, holds) = (a.get_halves(m), b.get_halves(m), condition(m));
            let chosen: Vec<Term> = b.into_iter().zip(a).map(|(b, a)| holds.select(b, a)).collect();
            dst.set_halves(m, &chosen);
        })
    };
    let mut rows = Vec::from(
        [result(8), memory(8)]
            .map(|dst| assignment(&format!("SETCC{}", dst.letter()), dst, [CONDITION], |m, _| condition(m).zext(8))),
    );
    for bits in [16, 32, 64] {
        rows.extend(
            register_or_memory("src2", bits)
                .map(|b| choosing(&format!("CMOV{bits}r{}", b.letter()), result(bits), source("src1", bits).tied(), b)),
        );
    }
    // These become branches as selection ends.
    let classes = [8, 16, 32, 128, 256].map(|bits| (class_of(bits), bits)).into_iter().chain([(FR32, 32), (FR64, 64)]);
    rows.extend(classes.map(|(class, bits)| {
        let [a, b] = ["src1", "src2"].map(|name| source_in(name, class, bits));
        choosing(&format!("CMOV_{}", class.name.to_uppercase()), result_in(class, bits), a, b).custom_inserted()
    }));
    rows.into_iter().map(|row| row.reads("eflags")).collect()
}

fn push(m: &mut Machine, value: Term) {
    let top = get_fixed(m, STACK_POINTER, 64) - 8;
    m.store(At::new(DATA, top), value);
    set_fixed(m, STACK_POINTER, top);
}

fn pop(m: &mut Machine) -> Term {
    let top = get_fixed(m, STACK_POINTER, 64);
    let value = m.load(At::new(DATA, top), 8);
    set_fixed(m, STACK_POINTER, top + 8);
    value
}

fn stack() -> Vec<Row> {
    let pushed = [
        ("PUSH64r", source("data", 64)),
        ("PUSH64rmm", memory(64)),
        ("PUSH64i32", immediate(32, 64)),
        ("PUSH64i8", immediate(8, 64)),
    ];
    let mut rows = Vec::from(pushed.map(|(opcode, from)| {
        let meaning = move |m: &mut Machine| {
            let value = from.get(m);
            push(m, value);
        };
        row(opcode, &[], &[from], meaning).with(Trait::Stores)
    }));
    rows.push(assignment("POP64r", result(64), [], |m, []| pop(m)).with(Trait::Loads));
    rows.into_iter().map(|row| row.writes("rsp").reads("rsp")).collect()
}

pub(super) fn rows() -> Vec<Row> {
    let mut rows: Vec<Row> = [plain_moves(), extensions(), conditional(), stack()].into_iter().flatten().collect();
    rows.push(Row::new("NOOP", [Field::list("rest")], |m| m.stand_in(|_| Term::bit(true))).with(Trait::StandIn));
    rows.push(stack_guard::row(GR64));
    rows
}
