//! The alphabet of bounded proofs.

use crate::Alphabet;
use crate::alphabet::Entry;

pub(crate) const ALL: &[Entry] = &[("x86-fixup-leas", |_| Alphabet {
    patterns: ADDRESSES.into(),
    closing: "RET 0, implicit $rax, implicit $rcx".into(),
    interchangeable: &["$rax $eax $al", "$rcx $ecx $cl"],
    left_out: "symbols, segments, the stack pointer and accesses to memory",
    ..Alphabet::default()
})];

const ADDRESSES: &str = "\
    {$rax|$rcx|$rdx} = LEA64r {$rax|$rbp}, 1, {$rcx|$rdx}, {0|8}, $noreg\n\
    {$rax|$rcx} = LEA64r {$rax|$rcx}, 1, $noreg, {-1|8}, $noreg\n\
    {$rax|$rcx} = LEA64r {1}, {1|4}, {1}, {0|8}, $noreg\n\
    {$eax|$ecx} = LEA64_32r {$rax|$rcx}, 1, $rdx, {0|1}, $noreg\n\
    {$rax|$rcx} = {ADD64rr|SUB64rr} {1}, $rdx\n\
    CMP64rr $rdx, {$rax|$rcx}\n\
    {$al|$cl} = SETCCr 2";
