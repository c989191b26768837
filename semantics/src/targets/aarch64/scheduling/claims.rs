//! What each predicate claims of the instructions that it picks.

use passproof_smt::Term;

use super::predicates::{self as named, extend, shift};
use crate::scheduling::{Claim, Trial};
use crate::targets::aarch64::Transfer;

/// Every shift, rotation and extension changes this value, at each width that it is cut to.
const RESTLESS: u128 = 0x8000_0001_8000_8081;

/// The operations whose result changes whenever their second operand does.
const INJECTIVE: &str = "{ADD,SUB,EOR,EON}{W,X}{rs,rx,rx64}";
const SHIFTED: &str = "{ADD,SUB,AND,BIC}{,S}{W,X}rs {EON,EOR,ORN,ORR}{W,X}rs";
/// A prefetch accesses nothing.
const ACCESSES: &str = "{LDR,STR}{BB,HH,W,X,B,H,S,D,Q}ro{W,X} LDRS{BW,BX,HW,HX,W}ro{W,X}";

const SECOND_OPERAND: &[&str] = &["shift", "extend"];
const INDEX: &[&str] = &["signed", "scaled"];
const SOURCES: &[&str] = &["Rn", "Rm", "imm", "shift", "mask"];

pub(super) static ALL: &[Claim] = &[
    Claim::new("zero-idiom-yields-zero", &named::ZERO_IDIOM, yields_zero).varying(SOURCES),
    Claim::new("zero-fp-idiom-yields-zero", &named::ZERO_FP_IDIOM, yields_zero).varying(SOURCES),
    Claim::new("gpr-zero-yields-zero", &named::GPR_ZERO, yields_zero).varying(SOURCES),
    Claim::new("falkor-zero-immediate-yields-zero", &named::FALKOR_ZERO_IMMEDIATE, yields_zero).varying(SOURCES),
    Claim::new("falkor-zero-register-yields-a-constant", &named::FALKOR_ZERO_REGISTER, |it| it.is_constant())
        .varying(SOURCES),
    Claim::new("copy-idiom-copies", &named::COPY_IDIOM, copies).varying(&["Rd", "Rn", "Rm", "imm", "shift"]),
    Claim::new("gpr-copy-copies", &named::GPR_COPY, copies).varying(SOURCES),
    Claim::new("fpr-copy-copies", &named::FPR_COPY, copies).varying(SOURCES),
    Claim::new("reset-copies-or-yields-a-constant", &named::EXYNOS_RESET, resets).varying(SOURCES),
    Claim::new("rotate-idiom-rotates", &named::ROTATE, rotates).varying(&["Rn", "Rm", "imms"]),
    Claim::new("link-register-call-goes-there", &named::LINK_REGISTER_CALL, calls_link_register).varying(&["callee"]),
    // It speaks of any operand, so it claims nothing of the result where a lane of a Q register makes a D register.
    Claim::new("q-form-has-a-q-result", &named::Q_FORM, has_wide_result)
        .among("{ADD,SUB,NEG,MUL}v{8i8,16i8,4i16,8i16,2i32,4i32} DUPv{2,4}i32gpr"),
    Claim::denied("d-form-clears-the-upper-half", &named::Q_FORM, clears_upper_half)
        .among("{ADD,SUB,NEG,MUL}v{8i8,4i16,2i32} {AND,ORR,EOR,NOT}v8i8 DUPv{8i8,4i16,2i32}gpr MOVID"),
    Claim::new("shifted-register-is-shifted", &named::SHIFTED, alters_operand).among(INJECTIVE).varying(SECOND_OPERAND),
    Claim::denied("unshifted-register-is-not-shifted", &named::SHIFTED, keeps_operand).varying(SECOND_OPERAND),
    Claim::new("extended-register-is-extended", &named::EXTENDED, alters_operand)
        .among(INJECTIVE)
        .varying(SECOND_OPERAND),
    Claim::denied("unextended-register-is-not-extended", &named::EXTENDED, keeps_operand).varying(SECOND_OPERAND),
    Claim::new("exynos-fast-arithmetic-scales-by-8-at-most", &named::EXYNOS_ARITHMETIC, |it| scales(it, &[0, 1, 2, 3]))
        .among(SHIFTED)
        .varying(SECOND_OPERAND),
    Claim::new("exynos-fast-logic-scales-by-8-at-most", &named::EXYNOS_LOGIC, |it| scales(it, &[0, 1, 2, 3]))
        .among(SHIFTED)
        .varying(SECOND_OPERAND),
    Claim::new("exynos-fast-ex-logic-scales-by-8-or-256", &named::EXYNOS_LOGIC_EX, |it| scales(it, &[0, 1, 2, 3, 8]))
        .among(SHIFTED)
        .varying(SECOND_OPERAND),
    Claim::new("falkor-fast-sum-scales-by-32-at-most", &named::FALKOR_FAST, |it| scales(it, &[0, 1, 2, 3, 4, 5]))
        .among("ADD{,S}{W,X}rs")
        .varying(SECOND_OPERAND),
    Claim::new("falkor-fast-extension-is-unsigned", &named::FALKOR_FAST, extends_with_zeros)
        .among("{ADD,SUB}{,S}{Wrx,Xrx,Xrx64}")
        .varying(SECOND_OPERAND),
    Claim::new("falkor-fast-index-is-unsigned", &named::FALKOR_FAST, has_unsigned_index).among(ACCESSES).varying(INDEX),
    Claim::new("scaled-address-is-scaled-or-extended", &named::SCALED, alters_index).among(ACCESSES).varying(INDEX),
    Claim::denied("unscaled-address-is-not-scaled", &named::SCALED, has_unscaled_index).among(ACCESSES).varying(INDEX),
    Claim::new("exynos-scaled-address-is-scaled-or-extended", &named::EXYNOS_SCALED, alters_index)
        .among(ACCESSES)
        .varying(INDEX),
    Claim::denied("exynos-unscaled-address-is-not-scaled", &named::EXYNOS_SCALED, has_unscaled_index)
        .among(ACCESSES)
        .varying(INDEX),
    Claim::denied("exynos-unscaled-address-is-not-sign-extended", &named::EXYNOS_SCALED, has_unsigned_index)
        .among(ACCESSES)
        .varying(INDEX),
];

fn yields_zero(trial: &Trial) -> Option<Term> {
    Some(trial.result()?.is_zero())
}

/// `ORR` moves its second source, and everything else its first.
fn copies(trial: &Trial) -> Option<Term> {
    Some(trial.result()?.equals(trial.input("Rm").or(trial.input(1))?))
}

fn resets(trial: &Trial) -> Option<Term> {
    if named::COPY_IDIOM.holds(trial.op) { copies(trial) } else { trial.is_constant() }
}

fn rotates(trial: &Trial) -> Option<Term> {
    let source = trial.input("Rn")?;
    Some(trial.result()?.equals(source.rotate_right(Term::signed(trial.op.immediate("imms")?, source.width()))))
}

fn calls_link_register(trial: &Trial) -> Option<Term> {
    Some(trial.callee()?.equals(trial.register("lr")?))
}

fn has_wide_result(trial: &Trial) -> Option<Term> {
    Some(Term::bit(trial.result()?.width() == 128))
}

fn clears_upper_half(trial: &Trial) -> Option<Term> {
    Some(trial.whole_result()?.extract(64, 64).is_zero())
}

/// Whether the result is that of the same operation with `operand` for its second. A W register of an X operation
/// is read as the X register that it is a part of.
fn takes(trial: &Trial, operand: impl Fn(Term) -> Term) -> Option<Term> {
    let (result, second) = (trial.result()?, trial.input("Rm")?);
    let (stem, _) = trial.op.opcode().split_once('r')?;
    let plain = trial.result_of(&format!("{stem}rr"), "Rm", operand(second.resize(result.width())))?;
    Some(result.equals(plain))
}

fn is_restless(value: Term) -> Term {
    value.equals(Term::constant(RESTLESS, 64).resize(value.width()))
}

fn keeps_operand(trial: &Trial) -> Option<Term> {
    takes(trial, |operand| operand)
}

fn alters_operand(trial: &Trial) -> Option<Term> {
    let is_widened = trial.input("Rm")?.width() < trial.result()?.width();
    Some(Term::bit(is_widened) | is_restless(trial.input("Rm")?).implies(!keeps_operand(trial)?))
}

fn scales(trial: &Trial, amounts: &[u32]) -> Option<Term> {
    let amount = shift(trial.op).amount;
    Some(Term::bit(amounts.contains(&amount)) & takes(trial, |operand| operand << i64::from(amount))?)
}

fn extends_with_zeros(trial: &Trial) -> Option<Term> {
    let (bits, amount) = (extend(trial.op).from_bits, i64::from(extend(trial.op).amount));
    takes(trial, |operand| operand.truncate(bits.min(operand.width())).zext(operand.width()) << amount)
}

fn offset(trial: &Trial) -> Option<Term> {
    Some(trial.address()? - trial.input("Rn")?)
}

fn alters_index(trial: &Trial) -> Option<Term> {
    let index = trial.input("Rm")?;
    Some(Term::bit(index.width() < 64) | is_restless(index).implies(offset(trial)?.differs(index.zext(64))))
}

fn has_unscaled_index(trial: &Trial) -> Option<Term> {
    let (offset, index) = (offset(trial)?, trial.input("Rm")?);
    Some(offset.equals(index.zext(64)) | offset.equals(index.sext(64)))
}

fn has_unsigned_index(trial: &Trial) -> Option<Term> {
    let (offset, index) = (offset(trial)?, trial.input("Rm")?.zext(64));
    let scale = i64::from(trial.op.fact::<Transfer>()?.element.bytes.ilog2());
    Some(offset.equals(index) | offset.equals(index << scale))
}
