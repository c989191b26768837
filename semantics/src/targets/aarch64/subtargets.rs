//! The CPUs that LLVM 13 to 22 know, and which of the modelled extensions each has.

use crate::Features;

/// Besides `fp-armv8` and `neon`, which all have.
const CPUS: [(&str, &str); 8] = [
    (
        "",
        "apple-a10 apple-a7 apple-a8 apple-a9 cortex-a34 cortex-a35 cortex-a53 cortex-a57 cortex-a72 cortex-a73 cyclone
        exynos-m3 falkor generic kryo thunderx thunderxt81 thunderxt83 thunderxt88",
    ),
    ("lse", "thunderx2t99"),
    ("lse fullfp16", "a64fx apple-a11 carmel exynos-m4 exynos-m5 tsv110"),
    ("lse rcpc pauth", "saphira thunderx3t110"),
    (
        "lse rcpc fullfp16",
        "cortex-a55 cortex-a65 cortex-a65ae cortex-a75 cortex-a76 cortex-a76ae cortex-a77 cortex-a78 cortex-a78ae
        cortex-x1 neoverse-e1 neoverse-n1",
    ),
    (
        "lse rcpc pauth fullfp16",
        "ampere1 apple-a12 apple-a13 apple-a14 apple-a15 apple-a16 apple-a17 apple-a18 apple-m1 apple-m2 apple-m3
        apple-m4 apple-s10 apple-s4 apple-s5 apple-s6 apple-s7 apple-s8 apple-s9 cortex-a78c cortex-r82 cortex-r82ae
        cortex-x1c fujitsu-monaka neoverse-512tvb neoverse-v1 oryon-1",
    ),
    (
        "lse rcpc pauth fullfp16 mte",
        "ampere1a c1-nano c1-premium c1-pro c1-ultra cobalt-100 cortex-a320 cortex-a510 cortex-a520 cortex-a520ae
        cortex-a710 cortex-a715 cortex-a720 cortex-a720ae cortex-a725 cortex-x2 cortex-x3 cortex-x4 cortex-x925 gb10
        grace neoverse-n2 neoverse-n3 neoverse-v2 neoverse-v3 neoverse-v3ae olympus",
    ),
    ("lse rcpc pauth fullfp16 mte cssc", "ampere1b ampere1c apple-a19 apple-latest apple-m5"),
];

/// The features that bring an extension, or another feature that does. A final `*` stands for any ending.
const BROUGHT_BY: [(&str, &str); 11] = [
    ("v8.9a", "v9.4a v9.5a v9.6a v9.7a all"),
    ("v8.3a", "v8.4a v8.5a v8.6a v8.7a v8.8a v8.9a v9*"),
    ("v8.1a", "v8.2a v8.3a"),
    ("lse", "v8.1a v8r lse128 d128"),
    ("rcpc", "v8.3a v8r rcpc-immo rcpc3"),
    ("pauth", "v8.3a v8r"),
    ("cssc", "v8.9a"),
    ("mte", "mops-go mtetc all"),
    ("fullfp16", "fp16fml sve sve2* sve-f16f32mm sve-b16mm sme* ssve* f16f32dot f16f32mm f16mm f32mm f64mm v9.7a all"),
    (
        "neon",
        "v8.1a aes bf16 complxnum crypto dotprod f16f32dot f16f32mm f16mm f8f* faminmax fp16fml fp8* i8mm lut rdm sha2
        sha3 sm4 sme* ssve* sve-aes sve-sha3 sve-sm4 sve2-aes sve2-sha3 sve2-sm4",
    ),
    ("fp-armv8", "neon fullfp16 fprcvt fptoint jsconv lsfe"),
];

pub(super) fn names() -> Vec<&'static str> {
    crate::targets::families::cpu_names(CPUS.iter().map(|(_, cpus)| *cpus))
}

/// `None` for an unknown CPU.
pub(super) fn features(cpu: &str, attrs: &str) -> Option<Features> {
    let (extensions, _) = CPUS.iter().find(|(_, cpus)| cpus.split_whitespace().any(|name| name == cpu))?;
    let mut features = Features::new(8, extensions.split_whitespace().chain(["fp-armv8", "neon"]));
    features.set("zcm", cpu.starts_with("apple") || cpu == "cyclone");
    for attr in attrs.split(',').map(str::trim).filter(|attr| !attr.is_empty()) {
        match attr.strip_prefix('-') {
            Some("fp-armv8") => features.apply("-fp-armv8,-neon,-fullfp16"),
            Some(name) => features.set(name, false),
            None => enable(&mut features, attr.trim_start_matches('+')),
        }
    }
    Some(features)
}

fn enable(features: &mut Features, name: &str) {
    features.set(name, true);
    let matches = |pattern: &str| pattern.strip_suffix('*').map_or(pattern == name, |stem| name.starts_with(stem));
    for (brought, bringers) in BROUGHT_BY {
        if bringers.split_whitespace().any(matches) {
            enable(features, brought);
        }
    }
}
