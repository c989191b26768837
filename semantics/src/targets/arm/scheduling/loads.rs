//! LLVM's rules for the cost of loads and stores, by their addressing.

use passproof_smt::Term;

use crate::scheduling::{Case, Rule, by_opcode};
use crate::targets::arm::Shift;
use crate::targets::arm::address::fold;
use crate::{Op, Target};

pub(super) static RULES: &[Rule] = &[
    Rule { name: "getNumMicroOpsSwiftLdSt", value: |op, target| swift_micro_ops(op, target).map(i64::from) },
    Rule { name: "adjustDefLatency", value: |op, target| adjustment(Statement::Instruction, op, target) },
    Rule { name: "getOperandLatency", value: |op, target| adjustment(Statement::Selection, op, target) },
];

pub(super) const MODE_2_LOADS: &str = "LDR{,B}rs";
const THUMB2_LOADS: &str = "t2LDR{,B,H,SH}s";

fn is_swift(target: &Target) -> bool {
    target.cpu == "swift" || target.has("swift")
}

/// The `offset` operand, read as addressing mode 2. LLVM reads some of mode 3 that way too.
pub(super) struct Mode2 {
    pub subtracts: bool,
    shift: i64,
    pub amount: i64,
}

impl Mode2 {
    pub fn of(op: &Op) -> Self {
        let field = op.immediate("offset").unwrap_or_default();
        Self { subtracts: field >> 12 & 1 == 1, shift: field >> 13 & 7, amount: field & 0xfff }
    }

    /// Whatever the kind of shift, an amount of zero counts as none.
    fn is_unshifted_or(&self, shift: Shift, amounts: &[i64]) -> bool {
        self.amount == 0 || (self.shift == shift as i64 && amounts.contains(&self.amount))
    }
}

/// The two places in which LLVM says how much sooner a load with a simple address delivers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Statement {
    /// `adjustDefLatency`, for machine instructions.
    Instruction,
    /// `getOperandLatency`, for the nodes of instruction selection.
    Selection,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Discount {
    pub cycles: u32,
    /// Only a longer latency than this gets it.
    floor: u32,
}

impl Discount {
    /// `None` for an opcode that the rule says nothing of.
    pub fn of(statement: Statement, op: &Op, target: &Target) -> Option<Self> {
        if is_swift(target) { Self::on_swift(statement, op) } else { Self::on_cortex(statement, op) }
    }

    pub fn on_cortex(statement: Statement, op: &Op) -> Option<Self> {
        const CASES: &[Case<bool>] = &[
            (MODE_2_LOADS, |op| Mode2::of(op).is_unshifted_or(Shift::Lsl, &[2])),
            (THUMB2_LOADS, |op| matches!(op.immediate("offset"), Some(0 | 2))),
        ];
        let cycles = by_opcode(CASES, op)?.into();
        Some(Self { cycles, floor: if statement == Statement::Selection { 1 } else { cycles } })
    }

    pub fn on_swift(statement: Statement, op: &Op) -> Option<Self> {
        const CASES: &[Case<u32>] = &[
            (MODE_2_LOADS, |op| match Mode2::of(op) {
                index if index.is_unshifted_or(Shift::Lsl, &[1, 2, 3]) => 2,
                index => index.is_unshifted_or(Shift::Lsr, &[1]).into(),
            }),
            (THUMB2_LOADS, |_| 2),
        ];
        let cycles = by_opcode(CASES, op)?;
        Some(match statement {
            Statement::Instruction if Mode2::of(op).subtracts => Self::default(),
            Statement::Instruction => Self { cycles, floor: cycles },
            Statement::Selection => Self { cycles, floor: 2 },
        })
    }

    pub fn applied(self, latency: Term) -> Term {
        latency.ugt(i64::from(self.floor)).select(latency - i64::from(self.cycles), latency)
    }

    /// As [`Self::applied`], for a number.
    pub fn apply(self, latency: u32) -> u32 {
        fold(latency.into(), |latency| self.applied(latency)) as u32
    }
}

fn adjustment(statement: Statement, op: &Op, target: &Target) -> Option<i64> {
    Some(-i64::from(Discount::of(statement, op, target)?.cycles))
}

/// Anything but the addition of an index that is scaled by 8 at most.
pub(super) fn is_complex(op: &Op) -> bool {
    let index = Mode2::of(op);
    index.subtracts || !index.is_unshifted_or(Shift::Lsl, &[1, 2, 3])
}

fn subtracts_in_mode_3(op: &Op) -> bool {
    op.immediate("offset").is_some_and(|field| field >> 8 & 1 == 1)
}

/// Whether the first register that the instruction writes is also the named source.
fn overwrites(op: &Op, source: &str) -> bool {
    op.register(0) == op.register(source)
}

fn extra(needed: bool) -> u32 {
    needed.into()
}

/// What a doubleword takes beyond its two transfers.
fn doubleword_extras(op: &Op) -> u32 {
    if op.has("Rm") {
        1 + extra(subtracts_in_mode_3(op))
    } else {
        extra(op.opcode().contains("LD") && overwrites(op, "Rn"))
    }
}

static SWIFT_MICRO_OPS: &[Case<u32>] = &[
    ("{LDR,STR}{,B}rs", |op| 1 + extra(is_complex(op))),
    ("{LDR,STR}H", |op| 1 + extra(op.has("Rm") && is_complex(op))),
    ("LDRS{B,H}", |op| 2 + extra(subtracts_in_mode_3(op))),
    ("LDR{,B}_PRE_REG", |op| 2 + extra(overwrites(op, "Rm") || is_complex(op))),
    ("STR{,B}_PRE_REG", |op| 2 + extra(is_complex(op))),
    ("{LDR,STR}H_PRE", |op| 2 + extra(op.has("Rm") && (overwrites(op, "Rm") || subtracts_in_mode_3(op)))),
    ("LDRS{B,H}_PRE", |op| 3 + extra(op.has("Rm") && (overwrites(op, "Rm") || is_complex(op)))),
    ("LDR{,B}_POST_REG LDRH_POST", |op| 2 + extra(overwrites(op, "Rm"))),
    ("LDRS{B,H}_POST", |op| 3 + extra(overwrites(op, "Rm"))),
    ("{LDR,STR}D t2LDRDi8", |op| 2 + doubleword_extras(op)),
    ("{,t2}{LDR,STR}D_PRE", |op| 3 + doubleword_extras(op)),
    ("{,t2}LDRD_POST", |_| 3),
    ("{,t2}STRD_POST", |_| 4),
    ("{LDR,STR}{,B}_{PRE,POST}_IMM STR{,B}_POST_REG STRH_POST", |_| 2),
    ("t2LDR_POST t2LDR{B,H,SB,SH}_{PRE,POST} t2LDRS{B,H}{i12,i8,s,pci} t2LDRSBT", |_| 2),
    ("t2STR{,B,H}{_PRE,_POST,s} t2STRDi8", |_| 2),
];

pub(super) fn swift_micro_ops(op: &Op, target: &Target) -> Option<u32> {
    is_swift(target).then(|| by_opcode(SWIFT_MICRO_OPS, op)).flatten()
}
