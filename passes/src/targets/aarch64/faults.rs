//! The mistakes that `--fault` can plant in the merging pass.

use crate::Fault;

pub(super) const IGNORE_ALIASING: Fault =
    Fault::new("ignore-aliasing", "moves an access past a store that may overlap it");
pub(super) const IGNORE_REGISTERS: Fault =
    Fault::new("ignore-registers", "moves an access past a write or use of its data register");
pub(super) const MERGE_VOLATILE: Fault = Fault::new("merge-volatile", "merges volatile and atomic accesses");
pub(super) const PROGRAM_ORDER_PAIR: Fault =
    Fault::new("program-order-pair", "orders a pair's registers by position, not by address");
pub(super) const SAME_REGISTER_PAIR: Fault =
    Fault::new("same-register-pair", "loads both halves of a pair into one register");
pub(super) const FIRST_ZERO_OFFSET: Fault =
    Fault::new("first-zero-offset", "widens zero stores at the first one's offset, not the lower");
pub(super) const STALE_FORWARD: Fault =
    Fault::new("stale-forward", "forwards a stored register that has been overwritten");
pub(super) const FORWARD_LOW_BITS: Fault =
    Fault::new("forward-low-bits", "forwards the low bits whichever bytes the load reads");
pub(super) const UPDATE_PAST_USE: Fault = Fault::new("update-past-use", "moves a base update past a use of the base");
pub(super) const WRITEBACK_OVERLAP: Fault =
    Fault::new("writeback-overlap", "writes back a base that is also a data register");
pub(super) const LIVE_INDEX: Fault = Fault::new("live-index", "reuses an index register that is read later");

pub(super) const ALL: &[Fault] = &[
    IGNORE_ALIASING,
    IGNORE_REGISTERS,
    MERGE_VOLATILE,
    PROGRAM_ORDER_PAIR,
    SAME_REGISTER_PAIR,
    FIRST_ZERO_OFFSET,
    STALE_FORWARD,
    FORWARD_LOW_BITS,
    UPDATE_PAST_USE,
    WRITEBACK_OVERLAP,
    LIVE_INDEX,
];
