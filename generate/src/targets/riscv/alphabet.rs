//! The alphabet of bounded proofs. `$x10` points to 16 bytes that are aligned.

use crate::Alphabet;
use crate::alphabet::Entry;

pub(crate) const ALL: &[Entry] = &[("riscv-load-store-opt", |_| Alphabet {
    patterns: PAIRING.into(),
    closing: "PseudoRET implicit $x10, implicit $x11, implicit $x12".into(),
    interchangeable: &["$x11", "$x12"],
    left_out: "fences, calls, the stack, negative offsets and the pairs of Zilsd",
    ..Alphabet::default()
})];

const PAIRING: &str = "\
    {$x10|$x11|$x12} = LD $x10, {0|128} :: (load (s64), align 16)\n\
    {$x10|$x11|$x12} = LD $x10, {8|136} :: (load (s64))\n\
    {$x11|$x12} = LD $x10, 8 :: (volatile load (s64))\n\
    {$x11|$x12} = LW $x10, 0 :: (load (s32), align 16)\n\
    {$x11|$x12} = {LW|LWU} $x10, 4 :: (load (s32))\n\
    SD {$x0|$x11|$x12}, $x10, 0 :: (store (s64), align 16)\n\
    SD {$x10|$x11|$x12}, $x10, 8 :: (store (s64))\n\
    SD {$x11|$x12}, $x13, 0 :: (store (s64))\n\
    SW {$x11|$x12}, $x10, 0 :: (store (s32), align 16)\n\
    SW {$x11|$x12}, $x10, 4 :: (store (s32))\n\
    $x10 = ADDI $x10, 16\n\
    {$x11|$x12} = ADDI $x10, 1";
