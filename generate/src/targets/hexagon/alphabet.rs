//! The alphabets of bounded proofs.

use crate::Alphabet;
use crate::alphabet::Entry;

pub(crate) const ALL: &[Entry] = &[
    ("hexagon-copy-combine", |_| Alphabet {
        patterns: COMBINING.into(),
        closing: "PS_jmpret $r31, implicit-def dead $pc, implicit $d0, implicit $d1".into(),
        interchangeable: &["$r0 $r1 $d0", "$r2 $r3 $d1"],
        left_out: "vector registers, relocations, and code that is built for size",
        ..Alphabet::default()
    }),
    ("hexagon-packetizer", |_| Alphabet {
        patterns: PACKETS.into(),
        closing: "PS_jmpret $r31, implicit-def dead $pc, implicit $r0, implicit $r1".into(),
        interchangeable: &["$r0", "$r1"],
        left_out: "register pairs, vectors, floating point, frames, new-value jumps and hardware loops",
        ..Alphabet::default()
    }),
];

const COMBINING: &str = "\
    {$r0|$r1|$r2|$r3} = A2_tfr {$r0|$r1|$r2|$r3}\n\
    {$r0|$r1|$r2|$r3} = A2_tfrsi {-129|-128|127|128|@g|&g}\n\
    {$r0|$r1|$r2|$r3} = A2_addi {1}, 1\n\
    {$r0|$r1|$r2|$r3} = L2_loadri_io $r4, 0 :: (load (s32))\n\
    S2_storeri_io $r4, 0, {$r0|$r1|$r2|$r3} :: (store (s32))\n\
    {$d0|$d1} = A2_addp {$d0|$d1}, {$d0|$d1}";

const PACKETS: &str = "\
    {$r0|$r1} = A2_addi {$r0|$r1}, {4|100000}\n\
    {$r0|$r1} = M2_mpyi {$r0|$r1}, $r2\n\
    $p0 = C2_cmpeq {$r0|$r1}, $r2\n\
    {$r0|$r1} = {A2_paddit|A2_paddif} $p0, {$r0|$r1}, 4, implicit {1}\n\
    {$r0|$r1} = L2_loadri_io {$r0|$r1}, {0|4092} :: (load (s32))\n\
    {$r0|$r1}, {$r0|$r1} = L2_loadri_pi {2}, 4 :: (load (s32))\n\
    S2_storeri_io {$r0|$r1}, {0|-4096}, {$r0|$r1} :: (store (s32))\n\
    S2_storerb_io {$r0|$r1}, 1, {$r0|$r1} :: (store (s8))\n\
    {$r0|$r1} = S2_storeri_pi {1}, 4, {$r0|$r1} :: (store (s32))\n\
    {S2_pstorerit_io|S2_pstorerif_io} $p0, {$r0|$r1}, 0, {$r0|$r1} :: (store (s32))\n\
    S4_storeiri_io {$r0|$r1}, 0, 7 :: (store (s32))\n\
    L4_add_memopw_io {$r0|$r1}, 0, $r2 :: (store (s32)), (load (s32))";
