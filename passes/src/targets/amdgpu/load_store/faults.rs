//! The mistakes that can be planted in the pass.

use crate::Fault;

pub(super) const IGNORE_EXEC: Fault = Fault::new("ignore-exec", "moves an access past a change of exec");
pub(super) const IGNORE_ALIASING: Fault = Fault::new("ignore-aliasing", "takes different bases for different memory");
pub(super) const FLAT_IS_GLOBAL: Fault = Fault::new("flat-is-global", "forgets that a flat access may reach LDS");
pub(super) const IGNORE_CACHE_BITS: Fault = Fault::new("ignore-cache-bits", "merges accesses whose cache bits differ");
pub(super) const SWAP_HALVES: Fault = Fault::new("swap-halves", "lays data out in program order, not address order");
pub(super) const DS_OFFSET_WRAPS: Fault = Fault::new("ds-offset-wraps", "lets a read2 or write2 offset reach 256");
pub(super) const DS_UNEVEN_OFFSET: Fault = Fault::new("ds-uneven-offset", "rounds a DS offset down to a whole step");
pub(super) const GAP_IS_ADJACENT: Fault = Fault::new("gap-is-adjacent", "merges accesses that are up to a dword apart");
pub(super) const KEEP_FORMAT: Fault = Fault::new("keep-format", "widens a typed access but not its format");
pub(super) const INTERLEAVED_CHANNELS: Fault =
    Fault::new("interleaved-channels", "merges image loads whose channels interleave");
pub(super) const ANY_CARRY: Fault = Fault::new("any-carry", "takes any add and addc for one 64-bit addition");
pub(super) const PROMOTE_LOW_HALF: Fault = Fault::new("promote-low-half", "drops the high half of an added constant");

pub(super) const ALL: &[Fault] = &[
    IGNORE_EXEC,
    IGNORE_ALIASING,
    FLAT_IS_GLOBAL,
    IGNORE_CACHE_BITS,
    SWAP_HALVES,
    DS_OFFSET_WRAPS,
    DS_UNEVEN_OFFSET,
    GAP_IS_ADJACENT,
    KEEP_FORMAT,
    INTERLEAVED_CHANNELS,
    ANY_CARRY,
    PROMOTE_LOW_HALF,
];
