//! Functions for AMDGPU GCN.

pub(super) mod alphabet;
mod alu;
mod flow;
pub(super) mod ir;
mod merging;
mod neighbours;
pub(super) mod selector;
mod values;

use crate::{Builder, Profile, Subtarget};

const fn cpu(name: &'static str, attrs: &'static str) -> Subtarget {
    Subtarget::new("amdgcn", name, attrs)
}

/// One CPU for each way of encoding offsets, and each set of merges.
const SUBTARGETS: &[Subtarget] = &[
    cpu("gfx900", ""),
    cpu("gfx1030", ""),
    cpu("tahiti", ""),
    cpu("gfx803", ""),
    cpu("gfx1200", ""),
    cpu("gfx90a", ""),
    cpu("gfx1100", ""),
    cpu("gfx1010", "+wavefrontsize64"),
    cpu("hawaii", ""),
    cpu("gfx906", "+xnack"),
];

const WITH_SDWA: &[Subtarget] = &[cpu("gfx900", ""), cpu("gfx803", ""), cpu("gfx1030", "")];

const fn profile(
    passes: &'static [&'static str],
    subtargets: &'static [Subtarget],
    write: fn(&mut Builder),
) -> Profile {
    Profile { passes, architecture: "amdgpu", subtargets, llc_args: &[], write }
}

pub(super) const PROFILES: &[Profile] = &[
    profile(&["si-load-store-opt"], SUBTARGETS, merging::write),
    profile(&["si-fold-operands", "peephole-opt"], SUBTARGETS, neighbours::folding),
    profile(&["machine-cse", "machine-sink", "dead-mi-elimination"], SUBTARGETS, neighbours::redundant),
    profile(&["si-peephole-sdwa"], WITH_SDWA, neighbours::sub_dword),
    profile(&["si-shrink-instructions"], SUBTARGETS, neighbours::shrinking),
    profile(&["machine-cp"], SUBTARGETS, neighbours::copying),
    profile(&["si-optimize-exec-masking", "si-pre-emit-peephole"], SUBTARGETS, neighbours::masking),
];
