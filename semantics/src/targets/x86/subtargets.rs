//! The CPUs with 64 bits that LLVM 13 to 22 know, and which of the modelled extensions each has.

use crate::Features;

/// Besides SSE2, which all have.
const CPUS: [(&str, &str); 14] = [
    ("", "athlon-fx athlon64 generic k8 opteron x86-64"),
    ("sse3", "athlon64-sse3 k8-sse3 nocona opteron-sse3"),
    ("sse3 lzcnt popcnt", "amdfam10 barcelona"),
    ("ssse3", "core2 core_2_duo_ssse3"),
    ("ssse3 movbe", "atom bonnell"),
    ("ssse3 lzcnt popcnt", "btver1"),
    ("sse4.1", "core_2_duo_sse4_1 penryn"),
    ("sse4.2 popcnt", "core_aes_pclmulqdq core_i7_sse4_2 corei7 nehalem westmere x86-64-v2"),
    (
        "sse4.2 popcnt movbe",
        "atom_sse4_2 atom_sse4_2_movbe goldmont goldmont-plus goldmont_plus silvermont slm tremont",
    ),
    ("avx popcnt", "core-avx-i core_2nd_gen_avx core_3rd_gen_avx corei7-avx ivybridge sandybridge"),
    ("avx lzcnt popcnt", "bdver1"),
    ("avx bmi lzcnt popcnt", "bdver2 bdver3"),
    ("avx bmi lzcnt movbe popcnt", "btver2"),
    (
        "avx2 bmi bmi2 lzcnt movbe popcnt",
        "alderlake arrowlake arrowlake-s arrowlake_s bdver4 broadwell cannonlake cascadelake clearwaterforest \
         cooperlake core-avx2 core_4th_gen_avx core_4th_gen_avx_tsx core_5th_gen_avx core_5th_gen_avx_tsx \
         diamondrapids emeraldrapids gracemont grandridge graniterapids graniterapids-d graniterapids_d haswell \
         icelake-client icelake-server icelake_client icelake_server knl knm lunarlake meteorlake mic_avx512 novalake \
         pantherlake raptorlake rocketlake sapphirerapids sierraforest skx skylake skylake-avx512 skylake_avx512 \
         tigerlake wildcatlake x86-64-v3 x86-64-v4 znver1 znver2 znver3 znver4 znver5",
    ),
];

const BRINGS: [(&str, &str); 8] = [
    (
        "avx10.1 avx10.1-256 avx10.1-512 avx10.2 avx10.2-256 avx10.2-512 avx512bf16 avx512bitalg avx512bw avx512cd \
         avx512dq avx512er avx512f avx512fp16 avx512ifma avx512pf avx512vbmi avx512vbmi2 avx512vl avx512vnni \
         avx512vp2intersect avx512vpopcntdq avxifma avxneconvert avxvnni avxvnniint16 avxvnniint8 sha512 sm4 vaes",
        "avx2",
    ),
    ("avx2 f16c fma fma4 sm3 vpclmulqdq xop", "avx"),
    ("avx", "sse4.2"),
    ("sse4.2", "sse4.1"),
    ("sse4.1", "ssse3"),
    ("ssse3 sse4a", "sse3"),
    ("sse3", "sse2"),
    ("sse2", "sse"),
];

pub(super) fn names() -> Vec<&'static str> {
    crate::targets::families::cpu_names(CPUS.iter().map(|(_, cpus)| *cpus))
}

/// `None` for an unknown CPU.
pub(super) fn features(cpu: &str, attrs: &str) -> Option<Features> {
    let (extensions, _) = CPUS.iter().find(|(_, cpus)| cpus.split_whitespace().any(|name| name == cpu))?;
    let mut features = Features::default();
    extensions.split_whitespace().chain(["sse2"]).for_each(|name| features.set_with(name, true, &BRINGS));
    features.apply_with(attrs, &BRINGS);
    Some(features)
}
