//! The alphabet of bounded proofs. No access promises any alignment.

use crate::Alphabet;
use crate::alphabet::Entry;

pub(crate) const ALL: &[Entry] = &[("aarch64-ldst-opt", |_| Alphabet {
    patterns: MERGING.into(),
    closing: "RET_ReallyLR implicit $x0, implicit $x1, implicit $x2".into(),
    interchangeable: &["$x1 $w1", "$x2 $w2"],
    left_out: "floating-point and vector registers, tags, the stack, register offsets and renaming",
    ..Alphabet::default()
})];

const MERGING: &str = "\
    {$x1|$x2} = LDRXui $x0, {0|1|63|64} :: (load (s64), align 1)\n\
    {$x1|$x2} = LDURXi $x0, -8 :: (load (s64), align 1)\n\
    {$x1|$x2} = LDRXui $x0, 1 :: (volatile load (s64), align 1)\n\
    $x0 = LDRXui $x0, 1 :: (load (s64), align 1)\n\
    {$w1|$w2} = LDRWui $x0, {0|1} :: (load (s32), align 1)\n\
    {$x1|$x2} = LDRSWui $x0, {0|1} :: (load (s32), align 1)\n\
    {$w1|$w2} = LDRBBui $x0, 1 :: (load (s8))\n\
    {$x1|$x2}, {$x1|$x2} = LDPXi $x0, 0 :: (load (s128), align 1)\n\
    early-clobber $x0, {$x1|$x2} = LDRXpre $x0, 8 :: (load (s64), align 1)\n\
    STRXui {$x1|$x2}, $x0, {0|1|63|64} :: (store (s64), align 1)\n\
    STRXui {$x1|$x2}, $x3, 0 :: (store (s64), align 1)\n\
    STRWui {$w1|$w2|$w0|$wzr}, $x0, {0|1} :: (store (s32), align 1)\n\
    STURWi {$w1|$w2|$wzr}, $x0, {-4|4} :: (store (s32), align 1)\n\
    STRHHui $wzr, $x0, {0|1} :: (store (s16), align 1)\n\
    early-clobber $x0 = STRWpre {$w1|$w2}, $x0, 4 :: (store (s32), align 1)\n\
    $x0 = {ADDXri|SUBXri} $x0, {8|256}, 0\n\
    {$x1|$x2} = ADDXri $x0, 1, 0";
