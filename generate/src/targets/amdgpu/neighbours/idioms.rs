//! Short sequences of the kinds that peephole passes look for.

use passproof_mir::{Flag, MemoryFlag, MemoryOperand, Operand};
use passproof_semantics::Trait;
use passproof_semantics::targets::amdgpu::Bank;

use super::super::alu::{instance, literal};
use super::super::values::{Values, flipped, push, row};
use crate::Builder;

const VGPR: (Bank, u32) = (Bank::Vector, 1);
const SGPR: (Bank, u32) = (Bank::Scalar, 1);

/// Each has a short, a long and an SDWA form.
const TWO_SOURCES: &str = "V_AND_B32 V_AND_B32 V_OR_B32 V_OR_B32 V_XOR_B32 V_XOR_B32 V_ADD_U32 V_SUB_U32 V_SUBREV_U32 \
    V_ADD_CO_U32 V_SUB_CO_U32 V_LSHLREV_B32 V_LSHRREV_B32 V_ASHRREV_I32 V_MIN_I32 V_MAX_U32 V_MUL_U32_U24 V_ADD_U16 \
    V_SUB_U16 V_LSHLREV_B16 V_MAX_I16 V_ADD_F32 V_MUL_F32 V_SUB_F32";
const OTHER_VECTOR: &str = "V_MOV_B32_e32 V_NOT_B32_e64 V_BFREV_B32_e32 V_ADDC_U32_e64 V_SUBB_U32_e64 V_ADDC_U32_e32 \
    V_BFE_U32_e64 V_BFI_B32_e64 V_ADD3_U32_e64 V_LSHL_OR_B32_e64 V_AND_OR_B32_e64 V_MAD_U32_U24_e64 V_MED3_I32_e64 \
    V_LSHLREV_B64_e64 V_BCNT_U32_B32_e64 V_CVT_F32_U32_e64 V_CVT_I32_F32_e32 V_MAC_F32_e64 V_MAD_F32_e64 V_FMA_F32_e64";
const SCALAR: &str = "S_AND_B32 S_AND_B32 S_OR_B32 S_OR_B32 S_XOR_B32 S_ANDN2_B32 S_NOT_B32 S_ADD_I32 S_ADD_U32 \
    S_ADDC_U32 S_SUB_I32 S_MUL_I32 S_LSHL_B32 S_LSHR_B32 S_ASHR_I32 S_BFE_U32 S_MIN_U32 S_ABS_I32 S_BCNT1_I32_B32 \
    S_AND_B64 S_OR_B64 S_XOR_B64 S_LSHL_B64 S_CSELECT_B32 S_CSELECT_B32 S_CSELECT_B64 S_CMP_EQ_U32 S_CMP_LG_I32 \
    S_CMP_LT_U32 S_CMP_GE_I32";
const COMPARISONS: &str = "V_CMP_EQ_U32 V_CMP_NE_U32 V_CMP_LT_I32 V_CMP_GE_U32 V_CMP_GT_U64 V_CMP_LT_F32 V_CMP_NGE_F32";

pub(super) fn one_of(b: &mut Builder, names: &'static str) -> &'static str {
    b.pick(&names.split_whitespace().collect::<Vec<_>>())
}

fn two_sources(b: &mut Builder) -> String {
    format!("{}{}", one_of(b, TWO_SOURCES), b.weighted(&[(12, "_e64"), (6, "_e32"), (2, "_sdwa")]))
}

pub(super) fn vector(b: &mut Builder, values: &Values) {
    let opcode = if b.chance(70) { two_sources(b) } else { one_of(b, OTHER_VECTOR).to_owned() };
    instance(b, values, &opcode, &[]);
}

/// After allocation it often works in place, and with a literal, as the short encodings need.
pub(super) fn scalar(b: &mut Builder, values: &Values) {
    let (opcode, register) = (one_of(b, SCALAR), values.source(b, Bank::Scalar, 1));
    let in_place = [("sdst", flipped(register)), ("src0", register), ("src1", literal(b).into())];
    let is_in_place = values.is_allocated && opcode.ends_with("32") && b.chance(50);
    instance(b, values, opcode, if is_in_place { &in_place } else { &[] });
}

pub(super) fn constant(b: &mut Builder, values: &Values) {
    let (opcode, size) = b.pick(&[
        ("S_MOV_B32", SGPR),
        ("V_MOV_B32_e32", VGPR),
        ("S_MOV_B64", (Bank::Scalar, 2)),
        ("V_MOV_B64_PSEUDO", (Bank::Vector, 2)),
    ]);
    // A 64-bit scalar move holds only 32 bits.
    let value = match opcode {
        "S_MOV_B64" => b.between(-16, 64),
        "V_MOV_B64_PSEUDO" => literal(b) << 32 | literal(b) & 0xffff_ffff,
        _ => literal(b),
    };
    values.compute(b, opcode, size, &[value.into()]);
}

/// A constant in a register, and an instruction that reads it.
pub(super) fn with_constant(b: &mut Builder, values: &Values) {
    let value = literal(b).into();
    let (constant, opcode) = match b.below(3) {
        0 => (values.compute(b, "V_MOV_B32_e32", VGPR, &[value]), two_sources(b)),
        1 => (values.compute(b, "S_MOV_B32", SGPR, &[value]), format!("{}_e64", one_of(b, TWO_SOURCES))),
        _ => (values.compute(b, "S_MOV_B32", SGPR, &[value]), one_of(b, SCALAR).replace("64", "32")),
    };
    let field = b.pick(&["src0", "src1"]);
    instance(b, values, &opcode, &[(field, constant)]);
}

pub(super) fn copy(b: &mut Builder, values: &Values) {
    let (to, from) =
        b.pick(&[(Bank::Vector, Bank::Vector), (Bank::Vector, Bank::Scalar), (Bank::Scalar, Bank::Scalar)]);
    let dwords = b.weighted(&[(4, 1), (1, 2)]);
    let source = values.source(b, from, dwords);
    values.copy(b, to, dwords, source);
}

pub(super) fn join(b: &mut Builder, values: &Values) {
    let bank = b.pick(&[Bank::Vector, Bank::Scalar]);
    let parts: Vec<Operand> = (0..b.pick(&[2, 2, 4])).map(|_| values.source(b, bank, 1)).collect();
    values.join(b, bank, &parts);
}

pub(super) fn select(b: &mut Builder, values: &Values) {
    let comparison = format!("{}_e64", one_of(b, COMPARISONS));
    if let Some(mask) = instance(b, values, &comparison, &[]) {
        instance(b, values, "V_CNDMASK_B32_e64", &[("mask", mask)]);
    }
}

/// Computes again what an instruction that dominates this point computed.
pub(super) fn repeat(b: &mut Builder, values: &Values) {
    let Some(register) = b.virtual_source(|_| true) else { return };
    let original = b.function.instructions().find(|each| each.defs().any(|def| def.register == register));
    let table = b.target.table;
    let is_repeatable = |each: &&passproof_mir::Instruction| {
        each.opcode != "PHI" && table.row_of(each, b.target).is_some_and(|row| !row.is(Trait::SideEffects))
    };
    let Some(mut again) = original.filter(is_repeatable).cloned() else { return };
    if !values.can_read(b, &again) {
        return;
    }
    for operand in &mut again.operands {
        if let Operand::Register(def) = operand
            && let Some(class) = b.class_of(def.register)
            && def.is_def()
        {
            def.register = b.new_register(class);
        }
    }
    b.push(again);
}

/// A scalar result that is compared with zero or with the bit that it was masked to.
pub(super) fn compare_bit(b: &mut Builder, values: &Values) {
    let bit = i64::from(1_i32 << b.between(0, 31));
    let opcode = b.pick(&["S_AND_B32", "S_AND_B32", "S_OR_B32", "S_LSHR_B32", "S_ADD_I32", "S_CSELECT_B32"]);
    let Some(result) = instance(b, values, opcode, &[("src1", bit.into())]) else { return };
    if b.chance(20) {
        scalar(b, values);
    }
    let comparison = one_of(b, "S_CMP_EQ_U32 S_CMP_LG_U32 S_CMP_LG_U32 S_CMP_GE_U32 S_CMP_GT_I32 S_CMP_EQ_I32");
    let other = b.pick(&[0, 0, bit, 1]);
    push(b, comparison, [result, other.into()]);
    instance(b, values, "S_CSELECT_B32", &[]);
}

/// A float result that is clamped or scaled, as an output modifier could.
pub(super) fn float_chain(b: &mut Builder, values: &Values) {
    let opcode = b.pick(&["V_ADD_F32_e64", "V_MUL_F32_e64", "V_FMA_F32_e64"]);
    let Some(x) = instance(b, values, opcode, &[]) else { return };
    let factor = b.pick(&[0x4000_0000, 0x4080_0000, 0x3f00_0000]).into();
    let (opcode, second, clamp) =
        b.pick(&[("V_MAX_F32_e64", x, 1), ("V_ADD_F32_e64", x, 0), ("V_MUL_F32_e64", factor, 0)]);
    if instance(b, values, opcode, &[("src0", x), ("src1", second), ("clamp", clamp.into())]).is_some()
        && let Some(last) = b.block().instructions.last_mut()
    {
        last.flags = last.flags.with(Flag::NoSignedZeros).with(Flag::NoFpException);
    }
}

/// A byte or a half, and an instruction that reads it.
pub(super) fn extract_field(b: &mut Builder, values: &Values) {
    let whole = values.source(b, Bank::Vector, 1);
    let field = match b.below(4) {
        0 | 1 => {
            let (opcode, shift) = b.pick(&[
                ("V_LSHRREV_B32_e64", 16),
                ("V_LSHRREV_B32_e32", 24),
                ("V_ASHRREV_I32_e64", 16),
                ("V_ASHRREV_I32_e64", 24),
                ("V_LSHRREV_B16_e64", 8),
                ("V_ASHRREV_I16_e32", 8),
            ]);
            instance(b, values, opcode, &[("src0", shift.into()), ("src1", whole)])
        }
        2 => {
            let mask = b.pick(&[0xff, 0xffff, 0xff00]);
            let mask = values.constant(b, mask);
            instance(b, values, "V_AND_B32_e64", &[("src0", mask), ("src1", whole)])
        }
        _ => {
            let (opcode, start, width) =
                (b.pick(&["V_BFE_U32_e64", "V_BFE_I32_e64"]), 8 * b.between(0, 3), b.pick(&[8, 16]));
            instance(b, values, opcode, &[("src0", whole), ("src1", start.into()), ("src2", width.into())])
        }
    };
    let Some(field) = field else { return };
    let opcode = match b.below(10) {
        0 => format!("{}_e64", one_of(b, "V_CMP_EQ_U32 V_CMP_LT_I32 V_CVT_F32_U32 V_NOT_B32")),
        1 | 2 => format!("{}_sdwa", one_of(b, TWO_SOURCES)),
        _ => two_sources(b),
    };
    let position = b.pick(&["src0", "src1"]);
    instance(b, values, &opcode, &[(position, field)]);
}

/// A result that moves to the top of a register, and may be joined with another.
pub(super) fn insert_field(b: &mut Builder, values: &Values) {
    let opcode = two_sources(b);
    let Some(value) = instance(b, values, &opcode, &[]) else { return };
    let (opcode, shift) = b.pick(&[("V_LSHLREV_B32_e64", 16), ("V_LSHLREV_B32_e32", 24), ("V_LSHLREV_B16_e64", 8)]);
    let Some(high) = instance(b, values, opcode, &[("src0", shift.into()), ("src1", value)]) else { return };
    if b.chance(50) {
        instance(b, values, "V_OR_B32_e64", &[("src0", high)]);
    }
}

pub(super) fn swap(b: &mut Builder, values: &Values) {
    let [spare, x, y] = [(); 3].map(|()| values.source(b, Bank::Vector, 1));
    for (to, from) in [(spare, x), (x, y), (y, spare)] {
        push(b, "V_MOV_B32_e32", [flipped(to), from]);
        if b.chance(20) {
            vector(b, values);
        }
    }
}

pub(super) fn access(b: &mut Builder, values: &Values) {
    let (verb, direction) = b.pick(&[("READ", MemoryFlag::Load), ("WRITE", MemoryFlag::Store)]);
    let Some(row) = row(b, &format!("DS_{verb}_B32{}", if b.target.generation() < 9 { "" } else { "_gfx9" })) else {
        return;
    };
    let (address, other) = (values.source(b, Bank::Vector, 1), values.source(b, Bank::Vector, 1));
    let registers =
        if direction == MemoryFlag::Load { [values.result(b, Bank::Vector, 1), address] } else { [address, other] };
    let mut instruction = row.instruction(registers.into_iter().chain([(4 * b.between(0, 3)).into(), 0.into()]));
    instruction.memory.push(MemoryOperand { address_space: 3, ..MemoryOperand::new(direction, 4, 1) });
    b.push(instruction);
}
