//! Branches, calls, returns and IT blocks.

use passproof_smt::Term;

use super::encoding::Encoding::{self, Any, Arm, Baseline, Narrow, Thumb2};
use super::encoding::{CONDITION, word};
use super::hidden::{self, unknown};
use super::interworking::branched_pc;
use super::registers::{GPR, LOW, LR, stage_of};
use super::stage::Stage;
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

/// At an unknown stage it is either value, so a proof holds for both, and a difference in it is no finding.
fn by_stage(m: &Machine, before_layout: Term, laid_out: Term) -> Term {
    match stage_of(m.program().abi) {
        Stage::BeforeLayout => before_layout,
        Stage::LaidOut => laid_out,
        Stage::Unknown if before_layout == laid_out => laid_out,
        Stage::Unknown => unknown("whether the frame is laid out", &[], 1).select(laid_out, before_layout),
    }
}

fn return_address(m: &mut Machine) -> Term {
    let on_entry = Registers::default().get(LR.places()[0]);
    if stage_of(m.program().abi) == Stage::BeforeLayout {
        return on_entry;
    }
    let in_lr = m.read(&LR);
    by_stage(m, on_entry, in_lr)
}

fn destination(m: &mut Machine, field: &'static str) -> Term {
    let address = m.get(field);
    branched_pc(m.op(), m.target(), address)
}

fn call(m: &mut Machine) {
    let callee = destination(m, "callee");
    m.call(&[callee]);
    hidden::after_call(m);
}

fn tail_call(m: &mut Machine) {
    let difference = if m.op().has("difference") { m.get_as("difference", 32) } else { Term::zero(32) };
    let values = [destination(m, "callee"), return_address(m), by_stage(m, difference, Term::zero(32))];
    m.tail_call(&values);
}

/// It is a `BL`, for the sake of its reach.
fn far_jump(m: &mut Machine) {
    m.write(&LR, Term::undefined(LR.places()[0].undefined_symbol(), 32));
    m.jump("target");
}

/// With nowhere in the function to go, it returns, as Thumb-1 epilogues do, or else is a tail call.
fn jump_to_register(m: &mut Machine) {
    let (address, program) = (destination(m, "Rn"), m.program());
    if !program.blocks[program.block_of(m.site())].successors.is_empty() {
        m.jump_indirect(&[address]);
    } else if m.op().opcode() == "tBX" || m.op().storage("Rn") == Some(&LR) {
        m.return_to(Some(address));
    } else {
        let link = return_address(m);
        m.tail_call(&[address, link]);
    }
}

pub(super) fn rows() -> Vec<Row> {
    let each = |layouts: &[Layout], meaning: fn(&mut Machine), finish: fn(Row) -> Row| -> Vec<Row> {
        layouts
            .iter()
            .map(|&(encoding, opcode, fields)| finish(limited(encoding.row(opcode, fields, meaning))))
            .collect()
    };
    let branches = [(Arm, "Bcc"), (Narrow, "tBcc"), (Thumb2, "t2Bcc")].map(|(it, name)| (it, name, JUMPS[1].2));
    let returns: [Layout; 3] =
        [(Arm, "BX_RET", &[CONDITION]), (Arm, "MOVPCLR", &[CONDITION]), (Narrow, "tBX_RET", &[CONDITION])];
    let leave = |m: &mut Machine| {
        let address = return_address(m);
        m.return_to(Some(branched_pc(m.op(), m.target(), address)));
    };
    let families = [
        each(&JUMPS, |m| m.jump("target"), unconditional),
        each(&[(Narrow, "tBfar", JUMPS[1].2)], far_jump, |row| unconditional(row).writes("lr")),
        each(&branches, |m| m.jump("target"), |row| row.with(Trait::Branch)),
        each(&INDIRECT_JUMPS, jump_to_register, unconditional),
        each(&CALLS, call, |row| row.with(Trait::Call).writes("lr").reads("sp")),
        each(&TAIL_CALLS, tail_call, |row| row.with(Trait::Call).with(Trait::Return).with(Trait::Barrier).reads("sp")),
        each(&returns, leave, |row| row.with(Trait::Return).with(Trait::Barrier)),
        traps(),
        others(),
    ];
    families.into_iter().flatten().collect()
}

/// The exchange of instruction sets came with Armv4T, and calls that exchange with Armv5T.
fn limited(row: Row) -> Row {
    match row.opcode.as_str() {
        "BX" | "BX_pred" | "BX_RET" | "BX_CALL" | "TAILJMPr" => row.needs("v4t"),
        "BLX" | "BLX_noip" | "BLX_pred" | "tBLXr" | "tBLXr_noip" => row.needs("v5t"),
        "tBLXi" => row.needs("v5t").only(|target| !target.has("mclass")),
        // Each is a wide branch.
        "tTAILJMPd" | "tTAILJMPdND" => row.needs("v8m"),
        _ => row,
    }
}

fn unconditional(row: Row) -> Row {
    row.with(Trait::Branch).with(Trait::Barrier)
}

/// A trap hands control to the system, as a call does.
fn traps() -> Vec<Row> {
    let (code, short_code) = ([Field::unsigned("code", 16)], [Field::unsigned("code", 8)]);
    let table: [(Encoding, &str, &[Field]); 5] = [
        (Arm, "TRAP", &[]),
        (Narrow, "tTRAP", &[]),
        (Arm, "UDF", &code),
        (Narrow, "tUDF", &short_code),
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
    let fields = [Field { name: "first", ..CONDITION[0] }, Field::unsigned("mask", 4)];
    let if_then = Thumb2.row("t2IT", &[&fields], |_| {}).with(Trait::SideEffects).writes("itstate");
    compare_and_branch.into_iter().chain(call_frames).chain([if_then]).collect()
}
