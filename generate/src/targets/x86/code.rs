//! The idioms that all x86-64 profiles have. In a list of opcodes, `#` stands for a width.

use passproof_mir::{Instruction, Operand, Register, SymbolKind, SymbolOperand};
use passproof_semantics::Range;
use passproof_semantics::targets::x86::Memory;
use passproof_semantics::targets::x86::registers::{GR64, class_of};

use crate::Builder;
use crate::idioms::{Idiom, Mix, used};

pub(super) type Address = [(&'static str, Operand); 5];

pub(super) const ARITHMETIC: &str = "ADD#rr ADD#ri ADD#ri32 SUB#rr SUB#ri SUB#ri32 AND#rr AND#ri AND#ri32 OR#rr XOR#rr INC#r DEC#r \
                                     NEG#r NOT#r SHL#ri SHR#ri SAR#ri ROL#ri IMUL#rr POPCNT#rr LZCNT#rr TZCNT#rr ANDN#rr \
                                     BLSR#rr BLSI#rr BZHI#rr BEXTR#rr";
pub(super) const COMPARISONS: &str = "CMP#rr CMP#ri CMP#ri32 TEST#rr TEST#ri SUB#rr";

pub(super) fn body(b: &mut Builder, idioms: &'static [(u32, Idiom)], bases: Vec<Register>) {
    let branch_if = |b: &mut Builder, block: u32| {
        if !has_flags(b) || b.chance(50) {
            b.one_of("CMP32rr CMP64rr CMP32ri TEST64rr", &[])?;
        }
        b.one_of("JCC_1", &[("target", Operand::Block(block))]).map(drop)
    };
    let length = b.between(6, 20) as usize;
    b.body(&mut Mix { idioms, bases, branch_if, jump: "JMP_1" }, length, 35);
}

/// Whether the block has set them since its last call.
pub(super) fn has_flags(b: &mut Builder) -> bool {
    let writes = |it: &&Instruction| it.defs().any(|def| def.register == Register::physical("eflags"));
    b.block().instructions.iter().rfind(writes).is_some_and(gives_all_flags)
}

/// LLVM takes every write of `$eflags` for a whole one, so code that reads a flag which an instruction keeps is invalid.
pub(super) fn gives_all_flags(writer: &Instruction) -> bool {
    let begins = |stems: &str| stems.split(' ').any(|stem| writer.opcode.trim_start_matches("LOCK_").starts_with(stem));
    let count = writer.operands.iter().rfind(|it| !it.is_implicit()).and_then(Operand::immediate);
    let may_shift_by_zero =
        begins("SHL SHR SAR") && (writer.opcode.ends_with("CL") || count.is_some_and(|it| it % 32 == 0));
    !begins("ADJCALL MOV32r INC DEC ROL ROR BT") && !may_shift_by_zero
}

pub(super) fn width(b: &mut Builder) -> u32 {
    b.weighted(&[(2, 8), (2, 16), (8, 32), (7, 64)])
}

pub(super) fn sized(b: &mut Builder, bits: u32, opcodes: &str, given: &[(&str, Operand)]) -> Option<Register> {
    b.one_of(&opcodes.replace('#', &bits.to_string()), given)
}

pub(super) fn any(b: &mut Builder, opcodes: &str, given: &[(&str, Operand)]) -> Option<Register> {
    let bits = width(b);
    sized(b, bits, opcodes, given)
}

pub(super) fn source(b: &mut Builder, bits: u32) -> Option<Operand> {
    b.source(class_of(bits)).map(used)
}

pub(super) fn at(base: Register, offset: i64) -> Address {
    let none = used(Register::None);
    [("base", used(base)), ("scale", 1.into()), ("index", none), ("offset", offset.into()), ("segment", none)]
}

/// Of any form, with any values.
pub(super) fn sum(b: &mut Builder) -> Option<Address> {
    let base = if b.chance(90) { b.source(GR64)? } else { Register::None };
    let offset = match b.below(4) {
        0 => 0,
        1 => b.pick(&[1, -1]),
        _ => b.immediate(Range::signed(32)),
    };
    let mut address = at(base, offset);
    if base == Register::None || b.chance(60) {
        let mut index = if base != Register::None && b.chance(15) { base } else { b.source(GR64)? };
        if b.pool.is_empty() {
            let value = std::mem::replace(&mut index, b.new_register("gr64_nosp"));
            b.copy(index, used(value));
            b.available.pop();
        }
        (address[1].1, address[2].1) = (b.pick(&[1, 1, 1, 2, 4, 8]).into(), used(index));
    }
    if b.chance(8) {
        let (kind, offset) = (SymbolKind::Global("a".into()), b.pick(&[0, 0, 8]));
        address[3].1 = Operand::Symbol(SymbolOperand { kind, offset, target_flags: None });
    }
    Some(address)
}

/// An instruction with a memory operand, that far from an aligned address.
pub(super) fn access(
    b: &mut Builder,
    bits: u32,
    opcodes: &str,
    given: &[(&str, Operand)],
    distance: i64,
) -> Option<Register> {
    let result = sized(b, bits, opcodes, given)?;
    let bytes = b.target.row(b.latest()?.opcode)?.get::<Memory>()?.bytes;
    b.describe_access(bytes, distance)?;
    Some(result)
}

pub(super) fn near(b: &mut Builder, bits: u32, opcodes: &str, bases: &[Register]) -> Option<Register> {
    let (base, offset) = (b.pick(bases), b.pick(&[1, 4, 4, 8, 8]) * b.between(-1, 4));
    access(b, bits, opcodes, &at(base, offset), offset)
}

pub(super) fn stray_access(b: &mut Builder, bases: &[Register]) -> Option<()> {
    let bits = width(b);
    near(b, bits, "MOV#rm MOV#rm MOV#mr MOV#mr MOV#mi ADD#rm ADD#mr MOVZX32rm# MOVSX64rm#", bases).map(drop)
}

pub(super) fn compute(b: &mut Builder, _: &[Register]) -> Option<()> {
    any(b, ARITHMETIC, &[]).map(drop)
}

pub(super) fn load_address(b: &mut Builder, _: &[Register]) -> Option<()> {
    let address = sum(b)?;
    b.one_of("LEA64r LEA64_32r", &address).map(drop)
}

/// Reads the flags, which may have been set some instructions earlier.
pub(super) fn use_flags(b: &mut Builder, _: &[Register]) -> Option<()> {
    if !has_flags(b) {
        any(b, COMPARISONS, &[])?;
    }
    any(b, "SETCCr SETCCr CMOV#rr CMOV#rr CMOV#rr ADC#rr SBB#ri", &[]).map(drop)
}

pub(super) fn compare(b: &mut Builder, _: &[Register]) -> Option<()> {
    any(b, COMPARISONS, &[]).map(drop)
}
