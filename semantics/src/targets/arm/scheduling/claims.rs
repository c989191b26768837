//! What the predicate and the rules claim of the instructions that they pick.

use passproof_smt::{Symbol, Term};

use super::FAST_SHIFT;
use super::loads::Statement::{self, Instruction, Selection};
use super::loads::{Discount, MODE_2_LOADS, Mode2, is_complex};
use crate::Op;
use crate::scheduling::{Claim, Predicate, Trial};

type Rule = fn(Statement, &Op) -> Option<Discount>;

fn saves(rule: Rule, statement: Statement, op: &Op, cycles: u32) -> bool {
    rule(statement, op).is_some_and(|discount| discount.cycles == cycles)
}

static SINGLE_MICRO_OP: Predicate = Predicate::partial(
    "getNumMicroOpsSwiftLdSt",
    &[("{LDR,STR}{,B}rs {LDR,STR}H", |op| op.has("Rm") && !is_complex(op))],
);
static CORTEX_DISCOUNT: Predicate =
    Predicate::partial("adjustDefLatency", &[(MODE_2_LOADS, |op| saves(Discount::on_cortex, Instruction, op, 1))]);
static SWIFT_DISCOUNT: Predicate =
    Predicate::partial("adjustDefLatency", &[(MODE_2_LOADS, |op| saves(Discount::on_swift, Instruction, op, 2))]);
static SWIFT_SELECTION_DISCOUNT: Predicate =
    Predicate::partial("getOperandLatency", &[(MODE_2_LOADS, |op| saves(Discount::on_swift, Selection, op, 2))]);
static INDEXED_LOAD: Predicate = Predicate::partial("getOperandLatency", &[(MODE_2_LOADS, |_| true)]);
static ADDING_LOAD: Predicate =
    Predicate::partial("getOperandLatency", &[(MODE_2_LOADS, |op| !Mode2::of(op).subtracts)]);

const BINARY: &str = "{ADD,ADC,SUB,SBC,RSB,RSC,AND,BIC,EOR,ORR}rsi";
const SHIFT: &[&str] = &["shift", "cond"];
const OFFSET: &[&str] = &["offset"];

pub(super) static ALL: &[Claim] = &[
    Claim::new("swift-fast-shift-of-a-second-source-is-short", &FAST_SHIFT, shifts_little).among(BINARY).varying(SHIFT),
    Claim::new("swift-fast-shift-of-a-comparison-is-short", &FAST_SHIFT, shifts_little).among("CMPrsi").varying(SHIFT),
    Claim::denied("swift-slow-shift-of-a-comparison-is-long", &FAST_SHIFT, shifts_much)
        .among("CMPrsi")
        .varying(&["shift"]),
    Claim::new("swift-single-micro-op-adds-a-scaled-index", &SINGLE_MICRO_OP, |it| scales_index(it, &[0, 1, 2, 3]))
        .among("{LDR,STR}{,B}rs")
        .varying(OFFSET),
    Claim::new("swift-single-micro-op-halfword-adds-its-index", &SINGLE_MICRO_OP, |it| scales_index(it, &[0]))
        .among("{LDR,STR}H")
        .varying(&["Rm", "offset"]),
    Claim::new("cortex-discount-scales-by-1-or-4", &CORTEX_DISCOUNT, scales_index_either_way).varying(OFFSET),
    Claim::new("swift-discount-adds-a-scaled-index", &SWIFT_DISCOUNT, |it| scales_index(it, &[0, 1, 2, 3]))
        .varying(OFFSET),
    Claim::new("swift-selection-discount-adds-a-scaled-index", &SWIFT_SELECTION_DISCOUNT, |it| {
        scales_index(it, &[0, 1, 2, 3])
    })
    .varying(OFFSET),
    Claim::new("cortex-statements-agree", &INDEXED_LOAD, |it| agree(Discount::on_cortex, it)).varying(OFFSET),
    Claim::new("swift-statements-agree", &INDEXED_LOAD, |it| agree(Discount::on_swift, it)).varying(OFFSET),
    Claim::new("swift-statements-agree-on-sums", &ADDING_LOAD, |it| agree(Discount::on_swift, it)).varying(OFFSET),
];

/// Whether the result is that of the same operation on `Rm << 1`, `Rm << 2` or `Rm >> 1`.
fn shifts_little(trial: &Trial) -> Option<Term> {
    let (plain, operand) = (trial.op.opcode().replace("rsi", "rr"), trial.input("Rm")?);
    let takes = |shifted: Term| Some(trial.result()?.equals(trial.result_of(&plain, "Rm", shifted)?));
    Some(takes(operand << 1)? | takes(operand << 2)? | takes(operand >> 1)?)
}

/// Whether it is no left shift by 1 or 2. With this operand, only such a shift makes the two sides compare equal.
fn shifts_much(trial: &Trial) -> Option<Term> {
    const WITNESS: i64 = 0xd234_5679;
    let (first, second) = (trial.input("Rn")?, trial.input("Rm")?);
    let is_little = first.equals(second << 1) | first.equals(second << 2);
    let is_equal = trial.result()?.bit_at(2);
    Some((second.equals(WITNESS) & is_little).implies(!is_equal))
}

fn is_scaled(trial: &Trial, offset: Term, amounts: &[i64]) -> Option<Term> {
    let amount = Mode2::of(trial.op).amount;
    Some(Term::bit(amounts.contains(&amount)) & offset.equals(trial.input("Rm")? << amount))
}

fn scales_index(trial: &Trial, amounts: &[i64]) -> Option<Term> {
    is_scaled(trial, trial.address()? - trial.input("Rn")?, amounts)
}

fn scales_index_either_way(trial: &Trial) -> Option<Term> {
    let offset = trial.address()? - trial.input("Rn")?;
    Some(is_scaled(trial, offset, &[0, 2])? | is_scaled(trial, -offset, &[0, 2])?)
}

/// Whether the two statements make the same of any latency.
fn agree(rule: Rule, trial: &Trial) -> Option<Term> {
    let latency = Term::variable(Symbol::new("latency", 0), 32);
    Some(rule(Instruction, trial.op)?.applied(latency).equals(rule(Selection, trial.op)?.applied(latency)))
}
