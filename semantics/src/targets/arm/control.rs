//! Branches, calls, returns and IT blocks.

use passproof_smt::Term;

use super::address::Offset;
use super::encoding::Encoding::{self, Any, Arm, Baseline, Narrow, Thumb2};
use super::encoding::{CONDITION, unsigned, word};
use super::registers::{GPR, LOW, LR, returns_through_lr};
use crate::{Field, Machine, Range, Registers, Row, Trait};

const TARGET: &[Field] = &[Field::block("target")];
const CALLEE: &[Field] = &[Field::source("callee", GPR)];
const ADDRESS: &[Field] = &[Field::register("Rn", GPR)];

type Layout = (Encoding, &'static str, &'static [&'static [Field]]);

const JUMPS: [Layout; 3] =
    [(Arm, "B", &[TARGET]), (Narrow, "tB", &[TARGET, CONDITION]), (Baseline, "t2B", &[TARGET, CONDITION])];

const INDIRECT_JUMPS: [Layout; 5] = [
    (Arm, "BX", &[ADDRESS]),
    (Arm, "BX_pred", &[ADDRESS, CONDITION]),
    (Arm, "MOVPCRX", &[ADDRESS]),
    (Narrow, "tBX", &[ADDRESS, CONDITION]),
    (Narrow, "tBRIND", &[ADDRESS, CONDITION]),
];

const CALLS: [Layout; 14] = [
    (Arm, "BL", &[CALLEE]),
    (Arm, "BL_pred", &[CALLEE, CONDITION]),
    (Arm, "BLX", &[CALLEE]),
    (Arm, "BLX_noip", &[CALLEE]),
    (Arm, "BLX_pred", &[CALLEE, CONDITION]),
    (Arm, "BX_CALL", &[CALLEE]),
    (Arm, "BMOVPCB_CALL", &[CALLEE]),
    (Arm, "BMOVPCRX_CALL", &[CALLEE]),
    (Narrow, "tBL", &[CONDITION, CALLEE]),
    (Narrow, "tBLXi", &[CONDITION, CALLEE]),
    (Narrow, "tBLXr", &[CONDITION, CALLEE]),
    (Narrow, "tBLXr_noip", &[CONDITION, CALLEE]),
    (Narrow, "tBX_CALL", &[CALLEE]),
    (Thumb2, "t2CALL_BTI", &[CONDITION, CALLEE]),
];

/// Frame layout moves the stack pointer by this much more, for a callee with other stack arguments.
const STACK_DIFFERENCE: &[Field] = &[Field::immediate("difference", Range::signed(32))];

const TAIL_CALLS: [Layout; 9] = [
    (Any, "TCRETURNdi", &[CALLEE, STACK_DIFFERENCE]),
    (Any, "TCRETURNri", &[CALLEE, STACK_DIFFERENCE]),
    (Any, "TCRETURNrinotr12", &[CALLEE, STACK_DIFFERENCE]),
    (Arm, "TAILJMPd", &[CALLEE]),
    (Arm, "TAILJMPr", &[CALLEE]),
    (Arm, "TAILJMPr4", &[CALLEE]),
    (Narrow, "tTAILJMPd", &[CALLEE, CONDITION]),
    (Narrow, "tTAILJMPdND", &[CALLEE, CONDITION]),
    (Narrow, "tTAILJMPr", &[CALLEE]),
];

fn return_address(m: &mut Machine) -> Term {
    if returns_through_lr(m.program().abi) { m.read(&LR) } else { Registers::default().get(LR.places()[0]) }
}

fn call(m: &mut Machine) {
    let callee = m.get("callee");
    m.call(&[callee]);
}

fn tail_call(m: &mut Machine) {
    let values = [m.get("callee"), return_address(m)];
    m.tail_call(&values);
}

/// It is a `BL`, for the sake of its reach.
fn far_jump(m: &mut Machine) {
    m.write(&LR, Term::undefined(LR.places()[0].undefined_symbol(), 32));
    m.jump("target");
}

/// With nowhere in the function to go, it returns: Thumb-1 epilogues end so.
fn jump_to_register(m: &mut Machine) {
    let (address, program) = (m.get("Rn"), m.program());
    match program.blocks[program.block_of(m.site())].successors.is_empty() {
        true => m.return_to(Some(address)),
        false => m.jump_indirect(&[address]),
    }
}

pub(super) fn rows() -> Vec<Row> {
    let each = |layouts: &[Layout], meaning: fn(&mut Machine), finish: fn(Row) -> Row| -> Vec<Row> {
        layouts.iter().map(|&(encoding, opcode, fields)| finish(encoding.row(opcode, fields, meaning))).collect()
    };
    let branches = [(Arm, "Bcc"), (Narrow, "tBcc"), (Thumb2, "t2Bcc")].map(|(it, name)| (it, name, JUMPS[1].2));
    let returns: [Layout; 3] =
        [(Arm, "BX_RET", &[CONDITION]), (Arm, "MOVPCLR", &[CONDITION]), (Narrow, "tBX_RET", &[CONDITION])];
    let leave = |m: &mut Machine| {
        let address = return_address(m);
        m.return_to(Some(address));
    };
    let families = [
        each(&JUMPS, |m| m.jump("target"), unconditional),
        each(&[(Narrow, "tBfar", JUMPS[1].2)], far_jump, |row| unconditional(row).writes("lr")),
        each(&branches, |m| m.jump("target"), |row| row.with(Trait::Branch)),
        each(&INDIRECT_JUMPS, jump_to_register, unconditional),
        each(&CALLS, call, |row| row.with(Trait::Call).writes("lr").reads("sp")),
        each(&TAIL_CALLS, tail_call, |row| row.with(Trait::Call).with(Trait::Return).with(Trait::Barrier).reads("sp")),
        each(&returns, leave, |row| row.with(Trait::Return).with(Trait::Barrier)),
        jump_tables(),
        traps(),
        others(),
    ];
    families.into_iter().flatten().collect()
}

fn unconditional(row: Row) -> Row {
    row.with(Trait::Branch).with(Trait::Barrier)
}

/// The entry is chosen by `Rn` plus an offset, be that the entry's address or its content.
fn jump_tables() -> Vec<Row> {
    let index = [Field::register("Rm", GPR)];
    let table = [
        (Arm, "BR_JTr", Offset::None, vec![]),
        (Narrow, "tBR_JTr", Offset::None, vec![]),
        (Arm, "BR_JTadd", Offset::Register, index.to_vec()),
        (Arm, "BR_JTm_i12", Offset::Bytes(Range::ANY), vec![word("offset")]),
        (Arm, "BR_JTm_rs", Offset::Mode2Register, Offset::Mode2Register.fields()),
        // Its second register is the plain index, for a later pass that may turn it into a TBB.
        (Baseline, "t2BR_JT", Offset::Register, index.to_vec()),
    ];
    let rows = table.map(|(encoding, opcode, offset, fields)| {
        unconditional(encoding.row(opcode, &[ADDRESS, &fields, &[word("table")]], move |m| {
            let selector = [m.get("Rn"), offset.value(m), m.get_as("table", 32)];
            m.jump_indirect(&selector);
        }))
    });
    rows.into()
}

/// A trap hands control to the system, as a call does.
fn traps() -> Vec<Row> {
    let code = [unsigned("code", 16)];
    let table: [(Encoding, &str, &[Field]); 5] = [
        (Arm, "TRAP", &[]),
        (Narrow, "tTRAP", &[]),
        (Arm, "UDF", &code),
        (Narrow, "tUDF", &code),
        (Thumb2, "t2UDF", &code),
    ];
    let trap = |m: &mut Machine| {
        let code = if m.op().has("code") { m.get_as("code", 16) } else { Term::ones(16) };
        m.call(&[code]);
    };
    table.map(|(encoding, opcode, fields)| encoding.row(opcode, &[fields], trap).with(Trait::Call)).into()
}

fn others() -> Vec<Row> {
    let compare_and_branch = [("tCBZ", true), ("tCBNZ", false)].map(|(opcode, on_zero)| {
        let branch = move |m: &mut Machine| {
            let is_zero = m.get("Rn").is_zero();
            m.jump_if(if on_zero { is_zero } else { !is_zero }, "target");
        };
        Baseline.row(opcode, &[&[Field::register("Rn", LOW)], TARGET], branch).with(Trait::Branch)
    });
    // These only mark where a call's stack arguments are in use. Frame layout moves the stack pointer.
    let sizes = [word("size"), word("popped")];
    let call_frames = ["DOWN", "UP"].into_iter().flat_map(|way| {
        let wide =
            Any.row(format!("ADJCALLSTACK{way}"), &[&sizes, CONDITION], |m| m.mark(crate::EffectKind::CallFrame));
        let narrow = Narrow.row(format!("tADJCALLSTACK{way}"), &[&sizes], |m| m.mark(crate::EffectKind::CallFrame));
        [wide, narrow].map(|row| row.with(Trait::SideEffects).writes("sp").reads("sp"))
    });
    // The instructions of the block carry their conditions, and a rule holds them to its mask.
    let fields = [Field { name: "first", ..CONDITION[0] }, unsigned("mask", 4)];
    let if_then = Thumb2.row("t2IT", &[&fields], |_| {}).with(Trait::SideEffects).writes("itstate");
    compare_and_branch.into_iter().chain(call_frames).chain([if_then]).collect()
}
