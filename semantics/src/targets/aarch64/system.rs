//! Barriers, traps, system registers, and the pseudo-instructions that only inform the assembler.

use passproof_smt::{Symbol, Term};

use super::bits::assignment;
use super::operands::put;
use super::registers::GPR64;
use super::unmodelled;
use crate::targets::nzcv::Nzcv;
use crate::{Field, Machine, Range, Row, Trait};

/// `op0:op1:CRn:CRm:op2`.
const NZCV: i64 = 0xda10;
const TPIDR_EL0: i64 = 0xde82;

pub(super) fn rows() -> Vec<Row> {
    let (rd, imm) = (Field::def("Rd", GPR64), Field::immediate("imm", Range::unsigned(16)));
    let barriers = ["DMB", "DSB", "ISB"].map(|opcode| {
        Row::new(opcode, [Field::immediate("imm", Range::unsigned(4))], move |m| {
            let option = m.get_as("imm", 4);
            m.fence(opcode, &[option]);
        })
    });
    let others = [
        Row::new("BRK", [imm], |m| {
            let comment = m.get_as("imm", 16);
            m.effect("breakpoint", &[comment]);
        }),
        Row::new("MRS", [rd, imm], read_system_register).writes("nzcv"),
        Row::new("MSR", [imm, Field::register("Rt", GPR64)], write_system_register),
    ];
    let effects = barriers.into_iter().chain(others).map(|row| row.with(Trait::SideEffects));
    effects.chain([assignment("MOVbaseTLS", [rd], |_| thread_pointer())]).collect()
}

fn thread_pointer() -> Term {
    Term::variable(Symbol::new("thread pointer", 0), 64)
}

fn read_system_register(m: &mut Machine) {
    let value = match m.immediate("imm") {
        NZCV => Term::zero(64).insert(28, Nzcv::read(m).bits()),
        TPIDR_EL0 => thread_pointer(),
        number => {
            let occurrence = m.effect("system register read", &[Term::signed(number, 64)]);
            m.outcome(occurrence, 0, 64)
        }
    };
    put(m, "Rd", value);
}

fn write_system_register(m: &mut Machine) {
    match m.immediate("imm") {
        NZCV => Nzcv::from_bits(m.get("Rt").extract(28, 4)).write(m),
        _ => unmodelled::execute(m),
    }
}

/// Unwind directives and the like, which emit no code.
pub(super) fn annotation(opcode: &str) -> Vec<Row> {
    let emits_nothing = opcode.starts_with("SEH_") || ["EMITBKEY", "EMITMTETAGGED", "TLSDESCCALL"].contains(&opcode);
    emits_nothing.then(|| Row::new(opcode, [Field::list("rest")], |_| {}).with(Trait::Meta)).into_iter().collect()
}
