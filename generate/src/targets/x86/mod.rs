//! x86-64 functions.

mod allocated;
pub(super) mod alphabet;
mod code;
pub(super) mod ir;
pub(super) mod selector;
mod ssa;

use crate::{Builder, Profile, Subtarget};

const LINUX: &str = "x86_64-linux-gnu";

const GENERAL: &[Subtarget] = &[
    Subtarget::new(LINUX, "x86-64", ""),
    Subtarget::new(LINUX, "haswell", ""),
    Subtarget::new(LINUX, "znver2", ""),
    Subtarget::new(LINUX, "silvermont", ""),
];

/// Each finds other `LEA`s slow.
const ADDRESSING: &[Subtarget] = &[
    Subtarget::new(LINUX, "x86-64", ""),
    Subtarget::new(LINUX, "sandybridge", ""),
    Subtarget::new(LINUX, "silvermont", ""),
    Subtarget::new(LINUX, "atom", ""),
    Subtarget::new(LINUX, "znver2", ""),
];

const fn profile(
    passes: &'static [&'static str],
    subtargets: &'static [Subtarget],
    write: fn(&mut Builder),
) -> Profile {
    Profile { passes, architecture: "x86-64", subtargets, llc_args: &[], write }
}

pub(crate) const PROFILES: &[Profile] = &[
    profile(&["peephole-opt"], GENERAL, ssa::for_peepholes),
    profile(&["x86-optimize-leas"], GENERAL, ssa::for_addresses),
    profile(&["x86-cmov-conversion"], GENERAL, ssa::for_conditional_moves),
    profile(&["x86-flags-copy-lowering"], GENERAL, ssa::for_flag_copies),
    profile(&["x86-cf-opt"], GENERAL, ssa::for_call_frames),
    profile(&["x86-fixup-leas"], ADDRESSING, allocated::for_addresses),
    profile(&["x86-fixup-bw-insts"], GENERAL, allocated::for_narrow_moves),
];
