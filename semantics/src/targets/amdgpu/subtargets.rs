//! The CPUs, and the features that change what an instruction means or whether it exists.

use super::Amdgpu;
use crate::{Features, TargetError};

/// The ISA's major version, the CPUs' names, and their features. Code must allow for `xnack` and `sramecc`
/// wherever they can be on.
const CPUS: &[(u32, &str, &str)] = &[
    (6, "generic gfx600 gfx601 gfx602 tahiti pitcairn verde oland hainan", ""),
    (7, "generic-hsa gfx700 gfx701 gfx702 gfx703 gfx704 gfx705 kaveri hawaii kabini mullins bonaire", ""),
    (8, "gfx802 gfx803 gfx805 iceland tonga tongapro fiji polaris10 polaris11", "unpacked-d16-vmem"),
    (8, "gfx801 carrizo", "unpacked-d16-vmem xnack"),
    (8, "gfx810 stoney", "xnack"),
    (9, "gfx900 gfx902 gfx904 gfx909 gfx90c gfx9-generic", "xnack"),
    (9, "gfx906", "xnack sramecc dl-insts"),
    (9, "gfx908", "xnack sramecc dl-insts mai-insts"),
    (9, "gfx90a", "xnack sramecc dl-insts mai-insts gfx90a-insts"),
    (9, "gfx940 gfx941 gfx942 gfx9-4-generic", "xnack sramecc dl-insts mai-insts gfx90a-insts gfx940-insts"),
    (9, "gfx950", "xnack sramecc dl-insts mai-insts gfx90a-insts gfx940-insts gfx950-insts"),
    (
        10,
        "gfx1010 gfx1011 gfx1012 gfx1013 gfx10-1-generic",
        "xnack flat-segment-offset-bug lds-misaligned-bug lds-branch-vmem-war-hazard \
         negative-unaligned-scratch-offset-bug",
    ),
    (10, "gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036 gfx10-3-generic", "gfx10-3-insts"),
    (11, "gfx1100 gfx1101 gfx1102 gfx1103 gfx11-generic", ""),
    (11, "gfx1150 gfx1151 gfx1152 gfx1153", "salu-float"),
    (12, "gfx1200 gfx1201 gfx12-generic", "salu-float"),
];

/// These scale offsets and number vector registers in ways of their own.
const REFUSED: [&str; 2] = ["gfx1250", "gfx1251"];

pub(super) fn cpus() -> impl Iterator<Item = &'static str> {
    CPUS.iter().flat_map(|(_, names, _)| names.split(' '))
}

pub(super) fn features(triple: &str, cpu: &str, attrs: &str) -> Result<Features, TargetError> {
    if REFUSED.contains(&cpu) {
        return Err(TargetError::Refused(cpu.to_owned()));
    }
    let is_hsa = triple.contains("amdhsa");
    let cpu = match cpu {
        "" | "generic" if is_hsa => "generic-hsa",
        "" => "generic",
        named => named,
    };
    let entry = CPUS.iter().find(|(_, names, _)| names.split(' ').any(|name| name == cpu));
    let &(generation, _, own) = entry.ok_or_else(|| TargetError::unknown_cpu(&Amdgpu, cpu))?;
    let mut features = Features::new(generation, own.split_whitespace().chain(["load-store-opt"]));
    features.set("unaligned-access-mode", is_hsa);
    features.set("dl-insts", features.has("dl-insts") || generation >= 10);
    let has_mad = generation <= 10 && !features.has("gfx940-insts") && !features.has("gfx10-3-insts");
    features.set("mad-mac-f32-insts", has_mad);
    let supports_ecc = features.has("sramecc");
    features.set("sramecc-any", supports_ecc && !attrs.contains("sramecc"));
    features.apply(attrs);
    features.set("sramecc", supports_ecc && features.has("sramecc"));
    if generation < 10 {
        features.set("wavefrontsize64", !features.has("wavefrontsize32"));
    }
    Ok(features)
}
