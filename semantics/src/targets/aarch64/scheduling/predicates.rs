//! The predicates, as LLVM answers them. They go by the positions of operands, as LLVM does.

use passproof_mir::{Name, Operand};

use crate::Op;
use crate::scheduling::{Predicate, names_register};
use crate::targets::aarch64::operands::{Extend, Shift, ShiftKind};
use crate::targets::aarch64::registers::{STACK_POINTER, View};

const ARITHMETIC_SHIFTED: &str = "{ADD,SUB}{,S}{W,X}rs";
const ARITHMETIC_EXTENDED: &str = "{ADD,SUB}{,S}{Wrx,Xrx,Xrx64}";
const LOGIC_SHIFTED: &str = "{AND,ANDS,BIC,BICS,EON,EOR,ORN,ORR}{W,X}rs";
/// `ANDS` with an immediate is not among them.
const LOGIC_UNSHIFTED: &str = "{AND,ANDS,BIC,BICS,EON,EOR,ORN,ORR}{W,X}rr {AND,EOR,ORR}{W,X}ri";
const INDEXED: &str = "{LDR,STR}{BB,HH,W,X,B,H,S,D,Q}ro{W,X} LDRS{BW,BX,HW,HX,W}ro{W,X} PRFMro{W,X}";
const VECTOR_IMMEDIATE: &str = "MOVI{D,v8b_ns,v16b_ns,v2d_ns}";
const VECTOR_SHIFTED_IMMEDIATE: &str = "MOVIv{4i16,8i16,2i32,4i32}";

pub(super) fn shift(op: &Op) -> Shift {
    Shift::decode(op.immediate(3).unwrap_or_default())
}

pub(super) fn extend(op: &Op) -> Extend {
    Extend::decode(op.immediate(3).unwrap_or_default())
}

fn is_zero(op: &Op, position: usize) -> bool {
    op.immediate(position) == Some(0)
}

fn reads_zero_register(op: &Op) -> bool {
    names_register(op, 1, &["wzr", "xzr"])
}

fn has_equal_sources(op: &Op) -> bool {
    op.register(1) == op.register(2)
}

/// A shift by nothing of any kind, or to the left by at most `most`.
fn is_shift_within(op: &Op, most: u32) -> bool {
    let Shift { kind, amount } = shift(op);
    amount == 0 || (kind == ShiftKind::Lsl && amount <= most)
}

fn is_sign_mask_or_unshifted(op: &Op, bits: u32) -> bool {
    shift(op).amount == 0 || shift(op) == Shift { kind: ShiftKind::Asr, amount: bits - 1 }
}

/// The views of the registers that the operands name. A virtual register counts by its class.
fn views<'a>(op: &'a Op) -> impl Iterator<Item = View> + 'a {
    let of_class = |class: Name| View::ALL.into_iter().find(|view| class.starts_with(view.class().name));
    let physical = op.registers().filter_map(|(operand, _)| Some(View::of(operand.register)?.0));
    physical.chain(op.classes().filter_map(of_class))
}

/// The view and number of a physical destination.
fn destination(op: &Op) -> Option<(View, u32)> {
    View::of(op.register(0)?)
}

fn is_stack_pointer_move(op: &Op) -> bool {
    let names_stack_pointer = [0, 1].into_iter().any(|position| names_register(op, position, &["wsp", "sp"]));
    names_stack_pointer && op.operand(1).and_then(Operand::register).is_some() && is_zero(op, 2)
}

fn is_register_move(op: &Op) -> bool {
    reads_zero_register(op) && shift(op).amount == 0
}

pub(super) static SHIFTED: Predicate = Predicate::total(
    "hasShiftedReg",
    &[(ARITHMETIC_SHIFTED, |op| !is_zero(op, 3)), (LOGIC_SHIFTED, |op| !is_zero(op, 3))],
);

pub(super) static EXTENDED: Predicate =
    Predicate::total("hasExtendedReg", &[(ARITHMETIC_EXTENDED, |op| !is_zero(op, 3))]);

// Both predicates on addresses decode the one-bit `signed` operand as a kind of extension, which always gives UXTB.
pub(super) static SCALED: Predicate = Predicate::total("isScaledAddr", &[(INDEXED, |_| true)]);

pub(super) static EXYNOS_SCALED: Predicate = Predicate::total("isExynosScaledAddr", &[(INDEXED, |op| !is_zero(op, 4))]);

pub(super) static EXYNOS_ARITHMETIC: Predicate = Predicate::total(
    "isExynosArithFast",
    &[
        (ARITHMETIC_SHIFTED, |op| is_shift_within(op, 3)),
        (ARITHMETIC_EXTENDED, |op| {
            let Extend { is_signed, from_bits, amount } = extend(op);
            amount == 0 || (amount <= 3 && !is_signed && from_bits >= 32)
        }),
        ("{ADD,SUB}{,S}{W,X}{rr,ri}", |_| true),
    ],
);

pub(super) static EXYNOS_LOGIC: Predicate =
    Predicate::total("isExynosLogicFast", &[(LOGIC_SHIFTED, |op| is_shift_within(op, 3)), (LOGIC_UNSHIFTED, |_| true)]);

pub(super) static EXYNOS_LOGIC_EX: Predicate = Predicate::total(
    "isExynosLogicExFast",
    &[
        (LOGIC_SHIFTED, |op| is_shift_within(op, 3) || shift(op) == Shift { kind: ShiftKind::Lsl, amount: 8 }),
        (LOGIC_UNSHIFTED, |_| true),
    ],
);

pub(super) static EXYNOS_RESET: Predicate = Predicate::total(
    "isExynosResetFast",
    &[
        ("ADR ADRP MOV{N,Z}{W,X}i", |_| true),
        ("ORR{W,X}ri", reads_zero_register),
        ("ADD{W,X}ri ORR{W,X}rs", |op| COPY_IDIOM.holds(op)),
        (VECTOR_IMMEDIATE, |op| ZERO_FP_IDIOM.holds(op)),
        (VECTOR_SHIFTED_IMMEDIATE, |op| ZERO_FP_IDIOM.holds(op)),
    ],
);

pub(super) static FALKOR_FAST: Predicate = Predicate::total(
    "isFalkorShiftExtFast",
    &[
        ("ADD{,S}{W,X}rs", |op| is_shift_within(op, 5)),
        ("ADD{,S}{Wrx,Xrx,Xrx64}", |op| !extend(op).is_signed && extend(op).amount <= 4),
        ("SUB{,S}Wrs", |op| is_sign_mask_or_unshifted(op, 32)),
        ("SUB{,S}Xrs", |op| is_sign_mask_or_unshifted(op, 64)),
        ("SUB{,S}{Wrx,Xrx,Xrx64}", |op| !extend(op).is_signed && extend(op).amount == 0),
        (INDEXED, |op| is_zero(op, 3)),
    ],
);

pub(super) static ZERO_IDIOM: Predicate =
    Predicate::total("isZeroIdiom", &[("ORR{W,X}ri", |op| reads_zero_register(op) && is_zero(op, 2))]);

pub(super) static ZERO_FP_IDIOM: Predicate = Predicate::total(
    "isZeroFPIdiom",
    &[(VECTOR_IMMEDIATE, |op| is_zero(op, 1)), (VECTOR_SHIFTED_IMMEDIATE, |op| is_zero(op, 1) && is_zero(op, 2))],
);

pub(super) static COPY_IDIOM: Predicate =
    Predicate::total("isCopyIdiom", &[("ADD{W,X}ri", is_stack_pointer_move), ("ORR{W,X}rs", is_register_move)]);

pub(super) static GPR_ZERO: Predicate = Predicate::total(
    "isGPRZero",
    &[
        ("MOVZ{W,X}i", |op| is_zero(op, 1)),
        ("AND{W,X}ri", reads_zero_register),
        ("COPY", |op| names_register(op, 1, &["wzr"])),
    ],
);

pub(super) static GPR_COPY: Predicate = Predicate::total(
    "isGPRCopy",
    &[
        ("COPY", |op| destination(op).is_some_and(|(view, number)| view.is_general() && number != STACK_POINTER)),
        ("ORRXrs", reads_zero_register),
        ("ADDXri", |op| is_zero(op, 2)),
    ],
);

pub(super) static FPR_COPY: Predicate = Predicate::total(
    "isFPRCopy",
    &[("COPY", |op| destination(op).is_some_and(|(view, _)| view == View::Q)), ("ORRv16i8", has_equal_sources)],
);

pub(super) static FALKOR_ZERO_REGISTER: Predicate =
    Predicate::partial("FalkorOp1ZrReg", &[("FMOV{WS,XD}r ORR{W,X}ri", reads_zero_register)]);

pub(super) static FALKOR_ZERO_IMMEDIATE: Predicate =
    Predicate::partial("FalkorImmZPred", &[("MOVZ{W,X}i", |op| is_zero(op, 1))]);

pub(super) static ROTATE: Predicate = Predicate::total("IsRORImmIdiomPred", &[("EXTR{W,X}rri", has_equal_sources)]);

pub(super) static LINK_REGISTER_CALL: Predicate =
    Predicate::total("ExynosBranchLinkLRPred", &[("BLR", |op| names_register(op, 0, &["lr"]))]);

pub(super) static Q_FORM: Predicate =
    Predicate::total("ExynosQFormPred", &[("*", |op| views(op).any(|view| view == View::Q))]);

static FLOATING_COPY: Predicate =
    Predicate::partial("ExynosFPPred", &[("COPY", |op| views(op).any(|view| !view.is_general()))]);

pub(super) static ALL: &[&Predicate] = &[
    &SHIFTED,
    &EXTENDED,
    &SCALED,
    &EXYNOS_SCALED,
    &EXYNOS_ARITHMETIC,
    &EXYNOS_LOGIC,
    &EXYNOS_LOGIC_EX,
    &EXYNOS_RESET,
    &FALKOR_FAST,
    &ZERO_IDIOM,
    &ZERO_FP_IDIOM,
    &COPY_IDIOM,
    &GPR_ZERO,
    &GPR_COPY,
    &FPR_COPY,
    &FALKOR_ZERO_REGISTER,
    &FALKOR_ZERO_IMMEDIATE,
    &ROTATE,
    &LINK_REGISTER_CALL,
    &Q_FORM,
    &FLOATING_COPY,
];
