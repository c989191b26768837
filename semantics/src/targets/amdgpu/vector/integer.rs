//! Vector moves and integer arithmetic.

use passproof_smt::Term;

use super::super::scalar::{amount, borrows, field, low_ones, unless_zero};
use super::super::wave::lane;
use super::float::unknown;
use super::{ALL, BARE, Compute, Encoding, I32, I64, Inputs, MaskUse, NO_SDWA, Operation, VOP3, op};

pub(super) const ADD_SATURATING: Compute = |s| s.a.carry(s.b).select(Term::ones(s.a.width()), s.a + s.b);
pub(super) const SUBTRACT_SATURATING: Compute = |s| s.a.umax(s.b) - s.b;

pub(super) fn operations() -> Vec<Operation> {
    [moves(), sums(), products(), bits(), shifts(), extremes()].into_iter().flatten().collect()
}

fn vop1(name: &str, compute: Compute) -> Operation {
    op(name, ALL, &[I32; 2], compute)
}

fn vop2(name: &str, compute: Compute) -> Operation {
    op(name, ALL, &[I32; 3], compute)
}

fn vop3(name: &str, compute: Compute) -> Operation {
    op(name, VOP3, &[I32; 4], compute)
}

fn moves() -> Vec<Operation> {
    vec![
        vop1("V_MOV_B32", |s| s.a),
        op("V_MOV_B64_PSEUDO", BARE, &[I64; 2], |s| s.a),
        op("V_MOV_B64", NO_SDWA, &[I64; 2], |s| s.a).only(|target| target.has("gfx940-insts")),
        op("AV_MOV_B32_IMM_PSEUDO", BARE, &[I32; 2], |s| s.a),
        op("AV_MOV_B64_IMM_PSEUDO", BARE, &[I64; 2], |s| s.a),
        op("V_ACCVGPR_READ_B32", VOP3, &[I32; 2], |s| s.a).only(|target| target.has("mai-insts")),
        op("V_ACCVGPR_WRITE_B32", VOP3, &[I32; 2], |s| s.a).only(|target| target.has("mai-insts")),
        op("V_ACCVGPR_MOV_B32", BARE, &[I32; 2], |s| s.a).only(|target| target.has("gfx90a-insts")),
        vop2("V_CNDMASK_B32", |s| s.carry.select(s.b, s.a)).reading_mask(),
    ]
}

fn sums() -> Vec<Operation> {
    let (add, subtract) = (ADD_SATURATING, SUBTRACT_SATURATING);
    let reverse: Compute = |s| s.a.umax(s.b) - s.a;
    let carrying = |name, compute, carry| vop2(name, compute).with_mask(MaskUse::Result, carry);
    vec![
        vop2("V_ADD_U32", |s| s.m.add(s.a, s.b)).saturating(add).since(9),
        vop2("V_SUB_U32", |s| s.m.subtract(s.a, s.b)).saturating(subtract).since(9),
        vop2("V_SUBREV_U32", |s| s.m.subtract(s.b, s.a)).saturating(reverse).since(9),
        carrying("V_ADD_CO_U32", |s| s.a + s.b, |s| s.a.carry(s.b)).saturating(add).short_until(9),
        carrying("V_SUB_CO_U32", |s| s.a - s.b, |s| s.a.ult(s.b)).saturating(subtract).short_until(9),
        carrying("V_SUBREV_CO_U32", |s| s.b - s.a, |s| s.b.ult(s.a)).saturating(reverse).short_until(9),
        carrying("V_ADDC_U32", |s| s.a + s.b + s.carry.zext(32), |s| s.a.add_with_carry(s.b, s.carry).1)
            .saturating(|s| saturate(s.a.zext(64) + s.b.zext(64) + s.carry.zext(64), false))
            .reading_mask(),
        carrying("V_SUBB_U32", |s| s.a - s.b - s.carry.zext(32), |s| borrows(s.a, s.b, s.carry))
            .saturating(|s| saturate(s.a.zext(64) - s.b.zext(64) - s.carry.zext(64), false))
            .reading_mask(),
        carrying("V_SUBBREV_U32", |s| s.b - s.a - s.carry.zext(32), |s| borrows(s.b, s.a, s.carry))
            .saturating(|s| saturate(s.b.zext(64) - s.a.zext(64) - s.carry.zext(64), false))
            .reading_mask(),
        op("V_ADD_I32", VOP3, &[I32; 3], |s| s.a + s.b)
            .saturating(|s| saturate(s.a.sext(64) + s.b.sext(64), true))
            .since(9),
        op("V_SUB_I32", VOP3, &[I32; 3], |s| s.a - s.b)
            .saturating(|s| saturate(s.a.sext(64) - s.b.sext(64), true))
            .since(9),
        vop3("V_ADD3_U32", |s| s.a + s.b + s.c).since(9),
        vop3("V_XAD_U32", |s| (s.a ^ s.b) + s.c).since(9),
    ]
}

fn products() -> Vec<Operation> {
    let wide = |name, compute, saturated| op(name, VOP3, &[I64, I32, I32, I64], compute).saturating(saturated).since(7);
    vec![
        op("V_MUL_LO_U32", VOP3, &[I32; 3], |s| s.m.multiply(s.a, s.b)),
        op("V_MUL_HI_U32", VOP3, &[I32; 3], |s| (s.a.zext(64) * s.b.zext(64)).extract(32, 32)),
        op("V_MUL_HI_I32", VOP3, &[I32; 3], |s| (s.a.sext(64) * s.b.sext(64)).extract(32, 32)),
        vop2("V_MUL_U32_U24", |s| u24(s, 32)).saturating(|s| saturate(u24(s, 64), false)),
        vop2("V_MUL_I32_I24", |s| i24(s, 32)).saturating(|s| saturate(i24(s, 64), true)),
        vop2("V_MUL_HI_U32_U24", |s| u24(s, 64).extract(32, 32)),
        vop2("V_MUL_HI_I32_I24", |s| i24(s, 64).extract(32, 32)),
        vop3("V_MAD_U32_U24", |s| u24(s, 32) + s.c).saturating(|s| saturate(u24(s, 64) + s.c.zext(64), false)),
        vop3("V_MAD_I32_I24", |s| i24(s, 32) + s.c).saturating(|s| saturate(i24(s, 64) + s.c.sext(64), true)),
        wide("V_MAD_U64_U32", |s| s.a.zext(64) * s.b.zext(64) + s.c, |s| saturate(long_sum(s, Term::zext), false))
            .with_mask(MaskUse::Result, |s| long_sum(s, Term::zext).bit_at(64)),
        wide("V_MAD_I64_I32", |s| s.a.sext(64) * s.b.sext(64) + s.c, |s| saturate(long_sum(s, Term::sext), true))
            .with_mask(MaskUse::Result, |s| long_sum(s, Term::sext).bit_at(64)),
    ]
}

fn bits() -> Vec<Operation> {
    let no_sdwa = |name, compute| op(name, NO_SDWA, &[I32; 3], compute).short_until(7);
    vec![
        vop1("V_NOT_B32", |s| !s.a),
        vop1("V_BFREV_B32", |s| s.a.reverse_bits()),
        vop1("V_FFBH_U32", |s| unless_zero(s.a, s.a.leading_zeros())),
        vop1("V_FFBL_B32", |s| unless_zero(s.a, s.a.trailing_zeros())),
        vop2("V_AND_B32", |s| s.a & s.b),
        vop2("V_OR_B32", |s| s.m.or(s.a, s.b)),
        vop2("V_XOR_B32", |s| s.a ^ s.b),
        vop2("V_XNOR_B32", |s| !(s.a ^ s.b)).only(|target| target.has("dl-insts")),
        no_sdwa("V_BCNT_U32_B32", |s| s.a.count_ones() + s.b),
        no_sdwa("V_BFM_B32", |s| low_ones(amount(s.a, 32)) << amount(s.b, 32)),
        no_sdwa("V_MBCNT_LO_U32_B32", |s| (s.a & low_ones(lane(s.m, 64)).truncate(32)).count_ones() + s.b),
        no_sdwa("V_MBCNT_HI_U32_B32", |s| (s.a & low_ones(lane(s.m, 64)).extract(32, 32)).count_ones() + s.b),
        vop3("V_BFE_U32", |s| field(s.a, s.b, s.c.truncate(5), false)),
        vop3("V_BFE_I32", |s| field(s.a, s.b, s.c.truncate(5), true)),
        vop3("V_BFI_B32", |s| s.a & s.b | !s.a & s.c),
        vop3("V_AND_OR_B32", |s| s.a & s.b | s.c).since(9),
        vop3("V_OR3_B32", |s| s.a | s.b | s.c).since(9),
        vop3("V_XOR3_B32", |s| s.a ^ s.b ^ s.c).since(10),
        vop3("V_PERM_B32", |s| {
            Term::from_parts(&[0, 1, 2, 3].map(|byte| permuted(s.a.concat(s.b), s.c.extract(8 * byte, 8))))
        })
        .since(8),
    ]
}

fn shifts() -> Vec<Operation> {
    const ALIGNING: &[Encoding] = &[Encoding::Long, Encoding::Selecting];
    let left: Compute = |s| s.m.shift_left(s.a, amount(s.b, s.a.width()));
    let right: Compute = |s| s.m.shift_right(s.a, amount(s.b, s.a.width()));
    let signed: Compute = |s| s.m.shift_right_signed(s.a, amount(s.b, s.a.width()));
    let left_reversed: Compute = |s| s.m.shift_left(s.b, amount(s.a, s.b.width()));
    let right_reversed: Compute = |s| s.m.shift_right(s.b, amount(s.a, s.b.width()));
    let signed_reversed: Compute = |s| s.m.shift_right_signed(s.b, amount(s.a, s.b.width()));
    let kinds = [
        ("LSHL", "B", left, left_reversed),
        ("LSHR", "B", right, right_reversed),
        ("ASHR", "I", signed, signed_reversed),
    ];
    let each =
        kinds.into_iter().flat_map(|(name, kind, plain, reversed)| {
            [
                vop2(&format!("V_{name}_{kind}32"), plain).until(7),
                op(&format!("V_{name}_{kind}64"), VOP3, &[I64, I64, I32], plain).until(7),
                vop2(&format!("V_{name}REV_{kind}32"), reversed),
                op(&format!("V_{name}REV_{kind}64"), VOP3, &[I64, I32, I64], reversed)
                    .since(8)
                    .until(if name == "LSHL" { 11 } else { u32::MAX }),
            ]
        });
    let others = [
        op("V_LSHLREV_B64_pseudo", NO_SDWA, &[I64, I32, I64], left_reversed).since(12),
        op("V_ALIGNBIT_B32", ALIGNING, &[I32; 4], |s| (s.a.concat(s.b) >> s.c.truncate(5).zext(64)).truncate(32)),
        op("V_ALIGNBYTE_B32", ALIGNING, &[I32; 4], |s| {
            (s.a.concat(s.b) >> (s.c.truncate(2).zext(64) << 3)).truncate(32)
        }),
        vop3("V_LSHL_ADD_U32", |s| (s.a << amount(s.b, 32)) + s.c).since(9),
        vop3("V_ADD_LSHL_U32", |s| (s.a + s.b) << amount(s.c, 32)).since(9),
        vop3("V_LSHL_OR_B32", |s| s.a << amount(s.b, 32) | s.c).since(9),
        op("V_LSHL_ADD_U64", VOP3, &[I64, I64, I32, I64], shift_and_add).only(|target| target.has("gfx940-insts")),
    ];
    each.chain(others).collect()
}

/// The hardware supports shifts of up to 4.
fn shift_and_add(s: Inputs) -> Term {
    let count = s.b.truncate(3);
    count.ule(4).select(s.a << count.zext(64), unknown("unsupported shift", &[s.a, count], 64)) + s.c
}

fn extremes() -> Vec<Operation> {
    vec![
        vop2("V_MIN_I32", |s| s.a.smin(s.b)),
        vop2("V_MAX_I32", |s| s.a.smax(s.b)),
        vop2("V_MIN_U32", |s| s.a.umin(s.b)),
        vop2("V_MAX_U32", |s| s.a.umax(s.b)),
        vop3("V_MIN3_I32", |s| s.a.smin(s.b).smin(s.c)),
        vop3("V_MAX3_I32", |s| s.a.smax(s.b).smax(s.c)),
        vop3("V_MIN3_U32", |s| s.a.umin(s.b).umin(s.c)),
        vop3("V_MAX3_U32", |s| s.a.umax(s.b).umax(s.c)),
        vop3("V_MED3_I32", |s| s.a.smin(s.b).smax(s.a.smax(s.b).smin(s.c))),
        vop3("V_MED3_U32", |s| s.a.umin(s.b).umax(s.a.umax(s.b).umin(s.c))),
    ]
}

fn u24(s: Inputs, bits: u32) -> Term {
    s.a.truncate(24).zext(bits) * s.b.truncate(24).zext(bits)
}

fn i24(s: Inputs, bits: u32) -> Term {
    s.a.truncate(24).sext(bits) * s.b.truncate(24).sext(bits)
}

fn long_sum(s: Inputs, extend: fn(Term, u32) -> Term) -> Term {
    extend(extend(s.a, 64) * extend(s.b, 64), 128) + extend(s.c, 128)
}

/// The nearest number of half the width to an exact signed result.
pub(super) fn saturate(exact: Term, is_signed: bool) -> Term {
    let (wide, bits) = (exact.width(), exact.width() / 2);
    let highest = Term::ones(bits - u32::from(is_signed)).zext(wide);
    exact.smin(highest).smax(if is_signed { !highest } else { Term::zero(wide) }).truncate(bits)
}

/// One of the eight bytes, the sign of an odd one, 0 or 255.
fn permuted(bytes: Term, selector: Term) -> Term {
    let byte = (bytes >> (selector.truncate(3).zext(64) << 3)).truncate(8);
    let sign = bytes.bit_of((selector.truncate(2).zext(64) << 4) + 15).sext(8);
    selector.ult(8).select(byte, selector.ult(12).select(sign, selector.differs(12).sext(8)))
}
