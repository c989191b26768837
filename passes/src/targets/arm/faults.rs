//! The mistakes that `--fault` can plant in the merging passes.

use crate::Fault;

pub(super) const IGNORE_ALIASING: Fault =
    Fault::new("ignore-aliasing", "moves an access past a store that may overlap it");
pub(super) const IGNORE_REGISTERS: Fault =
    Fault::new("ignore-registers", "moves an access past a write or use of its data register");
pub(super) const IGNORE_ALIGNMENT: Fault = Fault::new("ignore-alignment", "merges words that may be unaligned");
pub(super) const ALLOW_GAP: Fault = Fault::new("allow-gap", "takes accesses a word apart for neighbours");
pub(super) const PROGRAM_ORDER_PAIR: Fault =
    Fault::new("program-order-pair", "orders a pair's registers by position, not by address");
pub(super) const FIRST_OFFSET: Fault =
    Fault::new("first-offset", "starts a pair at the first access's offset, not the lower");
pub(super) const UNSIGNED_STEP: Fault = Fault::new("unsigned-step", "folds a subtraction from the base as an addition");
pub(super) const IGNORE_CONDITION: Fault =
    Fault::new("ignore-condition", "merges instructions under different conditions");
pub(super) const UNSORTED_LIST: Fault =
    Fault::new("unsorted-list", "forms a list whose registers do not ascend with their addresses");
pub(super) const LIVE_SCRATCH: Fault =
    Fault::new("live-scratch", "computes a new base in a register that is read later");
pub(super) const LIVE_FLAGS: Fault =
    Fault::new("live-flags", "adds a Thumb-1 instruction that sets flags which are read later");
pub(super) const KEEP_WRITEBACK: Fault =
    Fault::new("keep-writeback", "leaves a live base where a Thumb-1 list has moved it");
pub(super) const STEP_PAST_USE: Fault = Fault::new("step-past-use", "moves a step of the base past a use of the base");
pub(super) const WRITEBACK_OVERLAP: Fault =
    Fault::new("writeback-overlap", "writes back a base that is also a data register");

pub(super) const BEFORE_ALLOCATION: &[Fault] = AFTER_ALLOCATION.split_at(6).0;

/// Those that need no physical register come first.
pub(super) const AFTER_ALLOCATION: &[Fault] = &[
    IGNORE_ALIASING,
    IGNORE_ALIGNMENT,
    ALLOW_GAP,
    PROGRAM_ORDER_PAIR,
    FIRST_OFFSET,
    UNSIGNED_STEP,
    IGNORE_REGISTERS,
    IGNORE_CONDITION,
    UNSORTED_LIST,
    LIVE_SCRATCH,
    LIVE_FLAGS,
    KEEP_WRITEBACK,
    STEP_PAST_USE,
    WRITEBACK_OVERLAP,
];
