//! Branches, calls, barriers, and the pseudos of divergent control flow.

use std::ops::RangeInclusive;

use passproof_smt::{Symbol, Term};

use super::registers::{M0, MASK, SCC, scalar};
use super::view::is_vector;
use super::wave::{exec, get_mask, is_lane_active, set_exec, vcc_register};
use crate::{Field, Machine, Range, Row, Trait};

const TARGET: Field = Field::block("target");
const ADDRESS: Field = Field::source("address", scalar(64));

/// With the generations that have each.
const FENCES: &[(&str, RangeInclusive<u32>)] = &[
    ("S_BARRIER", 6..=11),
    ("S_BARRIER_SIGNAL_IMM", 12..=12),
    ("S_BARRIER_WAIT", 12..=12),
    ("WAVE_BARRIER", 6..=12),
    ("ATOMIC_FENCE", 6..=12),
];

pub(super) fn rows() -> Vec<Row> {
    let rest = Field::list("rest");
    let mut rows: Vec<Row> = [branches(), divergence(), calls()].into_iter().flatten().collect();
    rows.push(Row::new("S_NOP", [rest], stand_in).with(Trait::SideEffects).with(Trait::StandIn));
    for (opcode, generations) in FENCES {
        let row = Row::new(*opcode, [rest], fence).with(Trait::SideEffects);
        rows.push(row.only(|target| generations.contains(&target.generation())));
    }
    let init_m0 = Row::new("SI_INIT_M0", [Field::source("src0", scalar(32))], |m| {
        let value = m.get("src0");
        m.write(&M0, value);
    });
    rows.push(init_m0.writes("m0"));
    rows
}

/// LLVM's tests hang registers on an `S_NOP`, which then stands for any instruction that reads and writes them.
fn stand_in(m: &mut Machine) {
    let (op, program) = (m.op(), m.program());
    // An allocator answers only for the active lanes.
    let is_active = if program.is_being_allocated() && op.registers().next().is_some() {
        is_lane_active(m)
    } else {
        Term::bit(true)
    };
    m.stand_in(|position| match op.register(position) {
        Some(register) if is_vector(register, program) => is_active,
        _ => Term::bit(true),
    });
}

fn fence(m: &mut Machine) {
    let values: Vec<Term> = m.op().list("rest").map(|position| m.get_as(position, 32)).collect();
    m.fence(m.op().opcode(), &values);
}

fn branch(opcode: &str, is_taken: fn(&mut Machine) -> Term) -> Row {
    let row = Row::new(opcode, [TARGET], move |m| {
        let condition = is_taken(m);
        m.jump_if(condition, "target");
    });
    row.with(Trait::Branch)
}

fn branches() -> Vec<Row> {
    vec![
        branch("S_BRANCH", |_| Term::bit(true)).with(Trait::Barrier),
        branch("S_CBRANCH_SCC0", |m| !m.read(&SCC)).reads("scc"),
        branch("S_CBRANCH_SCC1", |m| m.read(&SCC)).reads("scc"),
        branch("S_CBRANCH_VCCZ", |m| m.read(vcc_register(m)).is_zero()).reads("vcc"),
        branch("S_CBRANCH_VCCNZ", |m| m.read(vcc_register(m)).is_nonzero()).reads("vcc"),
        branch("S_CBRANCH_EXECZ", |m| exec(m).is_zero()).reads("exec"),
        branch("S_CBRANCH_EXECNZ", |m| exec(m).is_nonzero()).reads("exec"),
        branch("SI_WATERFALL_LOOP", |m| exec(m).is_nonzero()).reads("exec"),
    ]
}

/// Each does what the scalar instructions that replace it do.
fn divergence() -> Vec<Row> {
    let (saved, mask) = (Field::def("saved", MASK), Field::register("mask", MASK));
    let steering = |row: Row| row.writes("exec").writes("scc").reads("exec").with(Trait::SideEffects);
    vec![
        steering(Row::new("SI_IF", [saved, mask, TARGET], |m| {
            let (all, condition) = (exec(m), get_mask(m, "mask"));
            m.set("saved", all & !condition);
            continue_with(m, all & condition);
            m.jump_if((all & condition).is_zero(), "target");
        }))
        .with(Trait::Branch),
        steering(Row::new("SI_ELSE", [saved, mask, TARGET], |m| {
            let (done, waiting) = (m.on_entry.unwrap_or_else(|| exec(m)), get_mask(m, "mask"));
            m.set("saved", done);
            continue_with(m, waiting & !done);
            m.jump_if((waiting & !done).is_zero(), "target");
        }))
        .with(Trait::Branch),
        steering(Row::new("SI_LOOP", [mask, TARGET], |m| {
            let staying = exec(m) & !get_mask(m, "mask");
            continue_with(m, staying);
            m.jump_if(staying.is_nonzero(), "target");
        }))
        .with(Trait::Branch),
        steering(Row::new("SI_END_CF", [mask], |m| {
            let all = exec(m) | get_mask(m, "mask");
            continue_with(m, all);
        })),
        Row::new("SI_IF_BREAK", [saved, mask, Field::register("left", MASK)], |m| {
            let left = exec(m) & get_mask(m, "mask") | get_mask(m, "left");
            m.set("saved", left);
            clobber_scc(m);
        })
        .writes("scc"),
    ]
}

/// No code has this address, so ending the program differs from every return.
fn end_program(m: &mut Machine) {
    m.return_to(Some(Term::ones(64)));
}

fn continue_with(m: &mut Machine, mask: Term) {
    set_exec(m, mask);
    clobber_scc(m);
}

fn clobber_scc(m: &mut Machine) {
    m.write(&SCC, Term::undefined(Symbol::new("clobbered scc", 0), 1));
}

fn call_frame(m: &mut Machine) {
    m.mark(crate::EffectKind::CallFrame);
    clobber_scc(m);
}

fn calls() -> Vec<Row> {
    let (result, callee, rest) = (Field::def("sdst", scalar(64)), Field::any("callee"), Field::list("rest"));
    let returning = |row: Row| row.with(Trait::Return).with(Trait::Barrier);
    let call = |m: &mut Machine| {
        let address = m.get("address");
        m.call(&[address]);
    };
    let tail_call = |m: &mut Machine| {
        let values = [m.get("address"), m.get_as("stack_change", 32)];
        m.tail_call(&values);
    };
    let tail = [ADDRESS, callee, Field::immediate("stack_change", Range::ANY)];
    let halves = [result, Field::immediate("low", Range::ANY), Field::immediate("high", Range::ANY)];
    vec![
        returning(Row::new("S_ENDPGM", [Field::immediate("code", Range::ANY)], end_program)),
        returning(Row::new("SI_RETURN", [], |m| m.return_to(None))),
        returning(Row::new("SI_RETURN_TO_EPILOG", [rest], |m| {
            let values: Vec<Term> = m.op().list("rest").flat_map(|position| m.get_bits(position)).collect();
            // The epilogue finds each result by its register.
            let registers = m.op().list("rest").filter_map(|position| m.op().register(position)?.as_physical());
            let names: Vec<&str> = registers.map(|name| name.as_str()).collect();
            m.effect(&format!("results for the epilogue ({})", names.join(", ")), &values);
            m.return_to(None);
        })),
        returning(Row::new("S_SETPC_B64_return", [ADDRESS], |m| m.return_through("address"))),
        returning(Row::new("SI_TCRETURN", tail, tail_call)).with(Trait::Call),
        returning(Row::new("SI_TCRETURN_GFX", tail, tail_call)).with(Trait::Call),
        Row::new("SI_CALL", [result, ADDRESS, callee], call).with(Trait::Call),
        Row::new("SI_CALL_ISEL", [ADDRESS, callee], call).with(Trait::Call),
        Row::new("ADJCALLSTACKUP", [rest], call_frame).writes("scc").with(Trait::SideEffects),
        Row::new("ADJCALLSTACKDOWN", [rest], call_frame).writes("scc").with(Trait::SideEffects),
        Row::new("S_GETPC_B64", [result], |m| m.set("sdst", program_counter())),
        Row::new("S_GETPC_B64_pseudo", [result], |m| m.set("sdst", program_counter())),
        Row::new("SI_PC_ADD_REL_OFFSET", halves, |m| {
            let offset = m.get_as("high", 32).concat(m.get_as("low", 32));
            m.set("sdst", program_counter() + offset);
            clobber_scc(m);
        })
        .writes("scc"),
    ]
}

/// One value serves the whole function, as relocations are relative to whichever instruction reads it.
fn program_counter() -> Term {
    Term::variable(Symbol::new("pc", 0), 64)
}
