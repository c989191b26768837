//! Branches, calls and returns.

use std::sync::LazyLock;

use passproof_mir::{Operand, SymbolKind};
use passproof_smt::{FunctionKind, Symbol, Term};

use super::arithmetic::condition;
use super::hidden::MODES;
use super::operands::COND;
use super::registers::{GPR64, STACK_POINTER, View};
use crate::targets::link_register::return_address;
use crate::{Field, Machine, Op, Range, Row, Storage, Trait};

const TARGET: Field = Field::block("target");
const CALLEE: Field = Field::any("callee");

pub(super) static LINK_REGISTER: LazyLock<Storage> = LazyLock::new(|| View::X.storage(30));

pub(super) fn rows() -> Vec<Row> {
    let rn = Field::register("Rn", GPR64);
    let mut rows = vec![
        Row::new("B", [TARGET], |m| m.jump("target")).with(Trait::Branch).with(Trait::Barrier),
        Row::new("BR", [rn], branch_to_register).with(Trait::Branch).with(Trait::Barrier),
        branch("Bcc", &[COND], condition).reads("nzcv"),
        exit("RET", [rn], |m| m.return_through("Rn")),
        exit("RET_ReallyLR", [], return_to_caller),
    ];
    for opcode in ["RETAA", "RETAB"] {
        rows.push(exit(opcode, [], authenticate_and_return).reads("lr").reads("sp").needs("pauth"));
    }
    for (view, bits) in [(View::W, Range::between(0, 31)), (View::X, Range::between(32, 63))] {
        let (letter, rt, bit) = (view.letter(), Field::register("Rt", view.class()), Field::immediate("bit", bits));
        let tested = move |m: &mut Machine| m.get("Rt").bit_at(m.immediate("bit") as u32 % view.bits());
        rows.extend([
            branch(&format!("CBZ{letter}"), &[rt], |m| m.get("Rt").is_zero()),
            branch(&format!("CBNZ{letter}"), &[rt], |m| m.get("Rt").is_nonzero()),
            branch(&format!("TBZ{letter}"), &[rt, bit], move |m| !tested(m)),
            branch(&format!("TBNZ{letter}"), &[rt, bit], tested),
        ]);
    }
    rows.extend(["BL", "BLR", "BLRNoIP", "BLR_BTI"].map(|opcode| {
        let callee = if opcode == "BLR" { Field::register("callee", GPR64) } else { CALLEE };
        let row = Row::new(opcode, [callee], call).with(Trait::Call).writes("lr").reads("sp");
        // The pseudo-instructions become `BLR`, but for `BLR_BTI` of a global.
        row.rule("call-target", move |op, _| match op.operand("callee") {
            Some(Operand::Symbol(symbol)) => {
                opcode == "BL" || (opcode == "BLR_BTI" && matches!(symbol.kind, SymbolKind::Global(_)))
            }
            Some(Operand::Register(_)) => opcode != "BL",
            _ => true,
        })
    }));
    rows.extend(["di", "ri", "riALL", "riBTI", "rinotx16", "rix16x17", "rix17"].map(|form| {
        let adjustment = Field::immediate("adjustment", Range::ANY);
        exit(&format!("TCRETURN{form}"), [CALLEE, adjustment], tail_call)
            .with(Trait::Call)
            .reads("sp")
            .rule("tail-call-register", move |op, _| suits_tail_call(form, op))
    }));
    // Frame layout moves the stack pointer once, or for these; a pass before it sees the same one on both sides.
    rows.extend(["ADJCALLSTACKDOWN", "ADJCALLSTACKUP"].map(|opcode| {
        let sizes = ["size", "popped"].map(|name| Field::immediate(name, Range::ANY));
        Row::new(opcode, sizes, |m| m.mark(crate::EffectKind::CallFrame))
            .with(Trait::SideEffects)
            .writes("sp")
            .reads("sp")
    }));
    rows
}

fn branch(opcode: &str, tested: &[Field], taken: impl Fn(&mut Machine) -> Term + Send + Sync + 'static) -> Row {
    let meaning = move |m: &mut Machine| {
        let taken = taken(m);
        m.jump_if(taken, "target");
    };
    Row::new(opcode, tested.iter().copied().chain([TARGET]), meaning).with(Trait::Branch)
}

fn exit(opcode: &str, fields: impl IntoIterator<Item = Field>, meaning: fn(&mut Machine)) -> Row {
    Row::new(opcode, fields, meaning).with(Trait::Return).with(Trait::Barrier)
}

/// With nowhere in the function to go, it is a tail call.
fn branch_to_register(m: &mut Machine) {
    let (address, program) = (m.get("Rn"), m.program());
    if program.blocks[program.block_of(m.site())].successors.is_empty() {
        let values: Vec<Term> = [address].into_iter().chain(return_address(m, &LINK_REGISTER)).collect();
        return m.tail_call(&values);
    }
    m.jump_indirect(&[address]);
}

fn call(m: &mut Machine) {
    let callee = m.get_as("callee", 64);
    m.call(&[callee]);
}

fn tail_call(m: &mut Machine) {
    let mut values = vec![m.get_as("callee", 64), m.get_as("adjustment", 64)];
    values.extend(return_address(m, &LINK_REGISTER));
    m.tail_call(&values);
}

/// `BTI c` admits a jump only through x16 or x17, and signing the return address may need x16.
fn suits_tail_call(form: &str, op: &Op) -> bool {
    let Some((_, number)) = op.register("callee").and_then(View::of) else { return true };
    match form {
        "riBTI" | "rix16x17" => matches!(number, 16 | 17),
        "rix17" => number == 17,
        "rinotx16" => number != 16,
        _ => true,
    }
}

fn return_to_caller(m: &mut Machine) {
    let address = return_address(m, &LINK_REGISTER);
    m.return_to(address);
}

/// The opcode chooses the key, and the stack pointer is the modifier.
fn authenticate_and_return(m: &mut Machine) {
    let inputs = [m.read(&LINK_REGISTER), m.read(&View::X.storage(STACK_POINTER)), m.read(&MODES)];
    let address = Term::apply(FunctionKind::Unknown, Symbol::new(m.op().opcode(), 0), &inputs, 64);
    m.return_to(Some(address));
}
