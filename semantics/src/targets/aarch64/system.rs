//! Barriers, traps, system registers, and the pseudo-instructions that only inform the assembler.

use passproof_smt::Term;

use super::bits::assignment;
use super::hidden::{self, THREAD_POINTER};
use super::operands::put;
use super::registers::GPR64;
use crate::targets::nzcv::Nzcv;
use crate::{Field, Machine, Row, Storage, Target, Trait, Unmodelled};

/// `op0:op1:CRn:CRm:op2`.
const NZCV: i64 = 0xda10;
const FPCR: i64 = 0xda20;
const FPSR: i64 = 0xda21;
const FPMR: i64 = 0xda22;
const TPIDR_EL0: i64 = 0xde82;
const THREAD_REGISTERS: [(&str, i64); 4] =
    [("tpidr-el3", 0xf682), ("tpidr-el2", 0xe682), ("tpidr-el1", 0xc684), ("tpidrro-el0", 0xde83)];
/// `RNDR` and `RNDRRS`, which report a failure in the flag Z.
const RANDOM_NUMBERS: [i64; 2] = [0xd920, 0xd921];

pub(super) fn rows() -> Vec<Row> {
    let (rd, imm) = (Field::def("Rd", GPR64), Field::unsigned("imm", 16));
    let barriers = ["DMB", "DSB", "ISB"].map(|opcode| {
        Row::new(opcode, [Field::unsigned("imm", 4)], move |m| {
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
    effects.chain([assignment("MOVbaseTLS", [rd], |m| m.read(&THREAD_POINTER))]).collect()
}

/// The system register that code generation takes the thread pointer from.
fn thread_register(target: &Target) -> i64 {
    THREAD_REGISTERS.iter().find(|(feature, _)| target.has(feature)).map_or(TPIDR_EL0, |&(_, number)| number)
}

fn read_system_register(m: &mut Machine) {
    let value = match m.immediate("imm") {
        NZCV => Term::zero(64).insert(28, Nzcv::read(m).bits()),
        number if number == thread_register(m.target()) => m.read(&THREAD_POINTER),
        number => {
            let mut values = vec![Term::signed(number, 64)];
            if number == FPSR {
                values.extend(hidden::sticky_flags(m));
            }
            let occurrence = m.effect("system register read", &values);
            if RANDOM_NUMBERS.contains(&number) {
                Nzcv::from_bits(m.outcome(occurrence, 1, 4) & 0b0100).write(m);
            }
            m.outcome(occurrence, 0, 64)
        }
    };
    put(m, "Rd", value);
}

fn write_system_register(m: &mut Machine) {
    let (number, value) = (m.immediate("imm"), m.get("Rt"));
    if number == NZCV {
        return Nzcv::from_bits(value.extract(28, 4)).write(m);
    }
    let written: &Storage = match number {
        FPCR => &hidden::FPCR,
        FPSR => &hidden::FPSR,
        FPMR => &hidden::FPMR,
        _ if number == thread_register(m.target()) => &THREAD_POINTER,
        _ => &hidden::MODES,
    };
    let flags = hidden::sticky_flags(m);
    m.uninterpreted_changing(Unmodelled::Anything, &flags, std::slice::from_ref(written));
    if *written == *THREAD_POINTER {
        m.write(written, value);
    }
}

/// Unwind directives and the like, which emit no code.
pub(super) fn annotation(opcode: &str) -> Vec<Row> {
    let emits_nothing = opcode.starts_with("SEH_") || ["EMITBKEY", "EMITMTETAGGED"].contains(&opcode);
    emits_nothing.then(|| Row::new(opcode, [Field::list("rest")], |_| {}).with(Trait::Meta)).into_iter().collect()
}
