//! The alphabet of bounded proofs. Lists and pairs go by register numbers, so no registers are interchangeable.

use passproof_semantics::Target;
use passproof_semantics::targets::arm::InstructionSet;

use crate::Alphabet;
use crate::alphabet::Entry;

pub(crate) const ALL: &[Entry] = &[("arm-ldst-opt", merging)];

fn merging(target: &Target) -> Alphabet {
    let (patterns, opcode) = match InstructionSet::of(target) {
        InstructionSet::Arm => (WIDE.replace("t2", "").replace("Ri8", "Ri12"), "BX_RET"),
        InstructionSet::Thumb2 => (WIDE.to_owned(), "tBX_RET"),
        InstructionSet::Thumb1 => (NARROW.to_owned(), "tBX_RET"),
    };
    let has_doubles = target.row("VLDRD").is_some_and(|row| row.exists_on(target));
    let doubles = if has_doubles { ", implicit $d0, implicit $d1" } else { "" };
    Alphabet {
        patterns,
        closing: format!("{opcode} 14, $noreg, implicit $r0, implicit $r1, implicit $r2, implicit $r3{doubles}"),
        left_out: "bytes, halfwords, single-precision and MVE registers, the stack, and pairs or lists in the input",
        ..Alphabet::default()
    }
}

const WIDE: &str = "\
    {$r1|$r2|$r3} = t2LDRi12 $r0, {0|4|8}, 14, $noreg :: (load (s32))\n\
    {$r1|$r2|$r3} = t2LDRi8 $r0, -4, 14, $noreg :: (load (s32))\n\
    $r0 = t2LDRi12 $r0, {0|4}, 14, $noreg :: (load (s32))\n\
    $r2 = t2LDRi12 $r0, 1020, 14, $noreg :: (load (s32))\n\
    $r3 = t2LDRi12 $r0, 1024, 14, $noreg :: (load (s32))\n\
    $r3 = t2LDRi12 $r1, 0, 14, $noreg :: (load (s32))\n\
    $r2 = t2LDRi12 $r0, 0, 0, $cpsr, implicit $r2 :: (load (s32))\n\
    t2STRi12 {$r1|$r2|$r3}, $r0, {0|4|8}, 14, $noreg :: (store (s32))\n\
    t2STRi8 {$r1|$r2|$r3}, $r0, -4, 14, $noreg :: (store (s32))\n\
    t2STRi12 $r0, $r0, {0|4}, 14, $noreg :: (store (s32))\n\
    t2STRi12 $r2, $r1, 0, 14, $noreg :: (store (s32))\n\
    {$d0|$d1} = VLDRD $r0, {0|2}, 14, $noreg :: (load (s64), align 4)\n\
    VSTRD {$d0|$d1}, $r0, {0|2}, 14, $noreg :: (store (s64), align 4)\n\
    $r0 = {t2ADDri|t2SUBri} $r0, {4|8}, 14, $noreg, $noreg\n\
    $r0 = t2ADDri $r0, 4, 0, $cpsr, $noreg, implicit $r0\n\
    t2CMPri $r1, 0, 14, $noreg";

const NARROW: &str = "\
    {$r0|$r1|$r2|$r3} = tLDRi $r0, {0|1|2|30|31}, 14, $noreg :: (load (s32))\n\
    tSTRi {$r0|$r1|$r2|$r3}, $r0, {0|1|2|30|31}, 14, $noreg :: (store (s32))\n\
    $r3 = tLDRi $r1, 0, 14, $noreg :: (load (s32))\n\
    tSTRi $r2, $r1, 0, 14, $noreg :: (store (s32))\n\
    $r0, $cpsr = {tADDi8|tSUBi8} $r0, {4|8}, 14, $noreg\n\
    $r1, $cpsr = tADDi3 $r0, 4, 14, $noreg";
