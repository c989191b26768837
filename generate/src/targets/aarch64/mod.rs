//! AArch64 functions. Each profile is a mix of the same idioms, over physical or virtual registers.

mod accesses;
mod allocated;
pub(super) mod alphabet;
mod code;
mod compute;
mod conditions;
pub(super) mod ir;
mod merging;
pub(super) mod selector;
mod ssa;

use crate::{Profile, Subtarget};

const LINUX: &str = "aarch64-linux-gnu";

const MERGING: &[Subtarget] = &[
    Subtarget::new(LINUX, "generic", ""),
    Subtarget::new(LINUX, "generic", "+mte"),
    Subtarget::new("arm64-apple-ios", "apple-a14", ""),
    Subtarget::new("aarch64_be-linux-gnu", "generic", ""),
    Subtarget::new(LINUX, "cortex-a57", "+strict-align"),
    Subtarget::new("aarch64-pc-windows-msvc", "generic", ""),
];

const SCHEDULING: &[Subtarget] = &[
    Subtarget::new(LINUX, "cortex-a53", ""),
    Subtarget::new(LINUX, "cortex-a57", ""),
    Subtarget::new(LINUX, "cortex-a55", "+mte"),
    Subtarget::new(LINUX, "exynos-m5", ""),
    Subtarget::new(LINUX, "falkor", ""),
];

const GENERAL: &[Subtarget] = &[Subtarget::new(LINUX, "generic", ""), Subtarget::new(LINUX, "cortex-a57", "")];

const fn profile(
    passes: &'static [&'static str],
    subtargets: &'static [Subtarget],
    write: fn(&mut crate::Builder),
) -> Profile {
    Profile { passes, architecture: "aarch64", subtargets, llc_args: &[], write }
}

pub(crate) const PROFILES: &[Profile] = &[
    profile(&["aarch64-ldst-opt"], MERGING, |b| {
        (b.may_have_debug_info, b.may_have_bundles) = (true, true);
        merging::function(b);
    }),
    profile(&["machine-scheduler"], SCHEDULING, ssa::for_scheduling),
    Profile { llc_args: &["-enable-post-misched"], ..profile(&["postmisched"], SCHEDULING, allocated::for_scheduling) },
    profile(&["machine-cp"], GENERAL, allocated::for_copy_propagation),
    profile(&["aarch64-copyelim"], GENERAL, allocated::for_copy_elimination),
    profile(&["machine-cse", "machine-sink", "dead-mi-elimination"], GENERAL, ssa::for_code_motion),
    profile(&["peephole-opt"], GENERAL, ssa::for_peepholes),
    profile(&["machine-combiner"], GENERAL, ssa::for_combining),
    profile(&["aarch64-mi-peephole-opt"], GENERAL, ssa::for_target_peepholes),
    profile(&["aarch64-condopt"], GENERAL, ssa::for_condition_ladders),
];
