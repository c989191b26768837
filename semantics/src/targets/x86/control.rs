//! Branches, calls and returns. A call and its return leave the stack pointer as it was, so neither moves it here.

use super::address::jump_table_index;
use super::flags::{COND, condition};
use super::operands::{Location, memory, row};
use super::registers::GR64;
use crate::{EffectKind, Field, Linkage, Machine, Op, OutliningConvention, Range, Row, Term, Trait};

const TARGET: Field = Field::block("target");
const DIRECT: Location = Location::Immediate(Field::immediate("callee", Range::ANY), 64);
const INDIRECT: Location = Location::Register(Field::register("callee", GR64), 64);
const ADJUSTMENT: Location = Location::Immediate(Field::immediate("adjustment", Range::ANY), 64);
const CONDITION: Location = Location::Immediate(COND, 4);
const RESULTS: Field = Field::list("results");

/// The epilogue restores these ahead of a tail call, under every convention that passproof follows.
fn names_saved_register(op: &Op) -> bool {
    let named = op.instruction.operands[op.list(0)].iter().filter_map(|it| it.register()?.register.as_physical());
    named.into_iter().any(|name| ["rbx", "rbp", "r12", "r13", "r14", "r15"].contains(&name.as_str()))
}

fn tail_call(opcode: &str, operands: &[Location]) -> Row {
    let (callee, is_conditional) = (operands[0], opcode.to_lowercase().ends_with("cc"));
    let meaning = move |m: &mut Machine| {
        if m.op().immediate("adjustment").is_some_and(|bytes| bytes != 0) {
            return m.unsupported("a stack pointer that it moves");
        }
        if is_conditional {
            let holds = condition(m);
            m.only_if(holds);
        }
        let callee = callee.get(m);
        m.tail_call(&[callee]);
    };
    let row = row(opcode, &[], operands, meaning).with(Trait::Call).with(Trait::Return).reads("rsp");
    if is_conditional { row.reads("eflags").reads("ssp") } else { row.with(Trait::Barrier).reads("ssp") }
}

fn jump_through(m: &mut Machine, destination: Location) {
    if destination.letter() == 'm'
        && let Some(index) = jump_table_index(m)
    {
        return m.jump_through_named_table(Term::zero(64), index);
    }
    let address = destination.get(m);
    m.jump_indirect(&[address]);
}

/// It may pop its arguments too.
fn return_to_caller(m: &mut Machine) {
    let popped = m.op().immediate("popped").filter(|&bytes| bytes != 0);
    m.return_to(popped.map(|bytes| Term::signed(bytes, 64)));
}

pub(super) fn rows() -> Vec<Row> {
    let branch = |m: &mut Machine| {
        let holds = condition(m);
        m.jump_if(holds, "target");
    };
    let mut rows = vec![
        Row::new("JMP_1", [TARGET], |m| m.jump("target")).with(Trait::Branch).with(Trait::Barrier),
        Row::new("JCC_1", [TARGET, COND], branch).with(Trait::Branch).reads("eflags"),
    ];
    let exit = |row: Row| row.with(Trait::Return).with(Trait::Barrier);
    let popped = Field::immediate("popped", Range::unsigned(16));
    rows.extend(["RET", "RETI64", "RETIQ"].map(|opcode| exit(Row::new(opcode, [popped, RESULTS], return_to_caller))));
    rows.extend(["RET64", "RETQ"].map(|opcode| exit(Row::new(opcode, [RESULTS], return_to_caller))));
    for (call, jump, callee) in [("pcrel32", 'd', DIRECT), ("r", 'r', INDIRECT), ("m", 'm', memory(64))] {
        let meaning = move |m: &mut Machine| {
            let callee = callee.get(m);
            m.call(&[callee]);
        };
        rows.push(row(&format!("CALL64{call}"), &[], &[callee], meaning).with(Trait::Call).reads("rsp").reads("ssp"));
        let pending = tail_call(&format!("TCRETURN{jump}i64"), &[callee, ADJUSTMENT]);
        rows.push(pending.rule("tail-call-register", |op, _| !names_saved_register(op)));
        rows.push(tail_call(&format!("TAILJMP{jump}64"), &[callee]));
        if jump != 'd' {
            rows.push(tail_call(&format!("TAILJMP{jump}64_REX"), &[callee]));
            let row = row(&format!("JMP64{jump}"), &[], &[callee], move |m| jump_through(m, callee));
            rows.push(row.with(Trait::Branch).with(Trait::Barrier));
        }
    }
    rows.push(tail_call("TCRETURNdi64cc", &[DIRECT, ADJUSTMENT, CONDITION]));
    rows.push(tail_call("TAILJMPd64_CC", &[DIRECT, CONDITION]));
    let sequence =
        [("ADJCALLSTACKDOWN64", &["size", "earlier", "pushed"][..]), ("ADJCALLSTACKUP64", &["size", "popped"])];
    rows.extend(sequence.map(|(opcode, sizes)| {
        let row = Row::new(opcode, sizes.iter().map(|name| Field::immediate(name, Range::ANY)), |m| {
            m.mark(EffectKind::CallFrame);
            super::flags::Flags::undefined().write(m);
        });
        row.with(Trait::SideEffects).writes("rsp").writes("eflags").writes("ssp").reads("rsp").reads("ssp")
    }));
    rows
}

pub(super) static OUTLINING: OutliningConvention = OutliningConvention {
    link_register: None,
    has_thunks: false,
    veneer_clobbers: &[],
    tail_call_clobbers: &[],
    linkage: |op| match op.opcode() {
        "CALL64pcrel32" => Some(Linkage::Call(0)),
        "TAILJMPd64" => Some(Linkage::TailCall(0)),
        "RET64" | "RETQ" => Some(Linkage::Return),
        _ => None,
    },
};
