//! Branches, calls, barriers, and the pseudos of divergent control flow.

use passproof_mir::Property;
use passproof_smt::{Symbol, Term};

use super::registers::{Bank, M0, MASK, SCC, scalar};
use super::wave::{exec, get_mask, set_exec, vcc_register};
use crate::{Field, Machine, Op, Program, ProgramBlock, Range, Row, Trait};

const TARGET: Field = Field::block("target");
const ADDRESS: Field = Field::source("address", scalar(64));

/// Waits and hints, which change only when things happen.
const TIMING: &[&str] = &[
    "S_NOP",
    "S_WAITCNT",
    "S_WAITCNT_soft",
    "S_WAITCNT_VSCNT",
    "S_WAITCNT_VSCNT_soft",
    "S_WAITCNT_DEPCTR",
    "S_WAIT_LOADCNT",
    "S_WAIT_LOADCNT_DSCNT",
    "S_WAIT_STORECNT",
    "S_WAIT_STORECNT_DSCNT",
    "S_WAIT_SAMPLECNT",
    "S_WAIT_BVHCNT",
    "S_WAIT_EXPCNT",
    "S_WAIT_DSCNT",
    "S_WAIT_KMCNT",
    "S_DELAY_ALU",
    "S_CLAUSE",
    "S_SLEEP",
    "S_SETPRIO",
    "SCHED_BARRIER",
    "SCHED_GROUP_BARRIER",
    "SI_MASKED_UNREACHABLE",
];

const FENCES: &[&str] = &["S_BARRIER", "S_BARRIER_SIGNAL_IMM", "S_BARRIER_WAIT", "WAVE_BARRIER", "ATOMIC_FENCE"];

pub(super) fn rows() -> Vec<Row> {
    let rest = Field::list("rest");
    let mut rows: Vec<Row> = [branches(), divergence(), calls()].into_iter().flatten().collect();
    rows.extend(TIMING.iter().map(|&opcode| Row::new(opcode, [rest], |_| {}).with(Trait::SideEffects)));
    rows.extend(FENCES.iter().map(|&opcode| Row::new(opcode, [rest], fence).with(Trait::SideEffects)));
    let init_m0 = Row::new("SI_INIT_M0", [Field::source("src0", scalar(32))], |m| {
        let value = m.get("src0");
        m.write(&M0, value);
    });
    rows.push(init_m0.writes("m0"));
    rows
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
            let (done, waiting) = (exec(m), get_mask(m, "mask"));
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

/// A PHI takes the input of the edge that the wave took, and the copies that replace it heed each lane's own way.
///
/// Also, LLVM lowers `SI_ELSE` and `SI_END_CF` so that they enable their lanes at the start of their block, and the
/// model does so where they stand. That shows if a pass puts vector code ahead of one, or lowers one that has such code.
pub(super) fn blind_spot(before: &Program, after: &Program) -> Option<&'static str> {
    let [old, new]: [Option<usize>; 2] = [before, after].map(vector_code_ahead_of_joins);
    let is_ssa = |program: &Program| program.function.implies(Property::Ssa);
    if old.is_some() && is_ssa(before) && !is_ssa(after) {
        return Some("leaving SSA form in divergent control flow");
    }
    new.map_or(old > Some(0), |new| new > old.unwrap_or(0)).then_some("vector code ahead of SI_ELSE or SI_END_CF")
}

/// `None` if the function has neither.
fn vector_code_ahead_of_joins(program: &Program) -> Option<usize> {
    let is_vector = |op: &&Op| {
        let mut banks = op.registers().filter_map(|(operand, _)| Bank::of_register(operand.register, program));
        !matches!(op.opcode(), "PHI" | "IMPLICIT_DEF") && banks.any(Bank::is_per_lane)
    };
    let in_block = |block: &ProgramBlock| -> Option<usize> {
        let ops: &[Op] = &program.ops[block.sites.clone()];
        let join: usize = ops.iter().position(|op| matches!(op.opcode(), "SI_ELSE" | "SI_END_CF"))?;
        Some(ops[..join].iter().filter(is_vector).count())
    };
    program.blocks.iter().filter_map(in_block).reduce(|sum, count| sum + count)
}

fn continue_with(m: &mut Machine, mask: Term) {
    set_exec(m, mask);
    clobber_scc(m);
}

fn clobber_scc(m: &mut Machine) {
    m.write(&SCC, Term::undefined(Symbol::new("clobbered scc", 0), 1));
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
        returning(Row::new("S_ENDPGM", [Field::immediate("code", Range::ANY)], |m| m.return_to(None))),
        returning(Row::new("SI_RETURN", [], |m| m.return_to(None))),
        returning(Row::new("SI_RETURN_TO_EPILOG", [rest], |m| {
            let values: Vec<Term> = m.op().list("rest").flat_map(|position| m.get_bits(position)).collect();
            m.effect("results for the epilogue", &values);
            m.return_to(None);
        })),
        returning(Row::new("S_SETPC_B64_return", [ADDRESS], |m| m.return_through("address"))),
        returning(Row::new("SI_TCRETURN", tail, tail_call)).with(Trait::Call),
        returning(Row::new("SI_TCRETURN_GFX", tail, tail_call)).with(Trait::Call),
        Row::new("SI_CALL", [result, ADDRESS, callee], call).with(Trait::Call),
        Row::new("SI_CALL_ISEL", [ADDRESS, callee], call).with(Trait::Call),
        Row::new("ADJCALLSTACKUP", [rest], clobber_scc).writes("scc").with(Trait::SideEffects),
        Row::new("ADJCALLSTACKDOWN", [rest], clobber_scc).writes("scc").with(Trait::SideEffects),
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
