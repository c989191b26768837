//! The passes that LLVM has renamed. Each answers to either name, with any release.

/// The name in LLVM 22, and the one that an older release has.
const RENAMED: [(&str, &str); 14] = [
    ("register-coalescer", "simple-register-coalescing"),
    ("hexagon-gen-pred-pass", "hexagon-gen-pred"),
    ("hexagon-loop-resched-pass", "hexagon-loop-resched"),
    ("riscv-opt-w-instrs", "riscv-sextw-removal"),
    ("riscv-indirect-branch-tracking", "riscv-indrect-branch-tracking"),
    ("riscv-post-ra-expand-pseudo", "riscv-expand-pseudolisimm32"),
    ("x86-avoid-sfb", "x86-avoid-SFB"),
    ("x86-compress-evex", "x86-evex-to-vex-compress"),
    ("x86-expand-pseudo", "x86-pseudo"),
    ("x86-fixup-leas", "x86-fixup-LEAs"),
    ("x86-fp-stackifier", "x86-codegen"),
    ("x86-lower-tile-copy", "lowertilecopy"),
    ("x86-optimize-leas", "x86-optimize-LEAs"),
    ("x86-tile-config", "tileconfig"),
];

/// The name under which the catalog has the pass, and its findings are grouped.
pub fn current_name(pass: &str) -> &str {
    RENAMED.iter().find(|(_, old)| *old == pass).map_or(pass, |(current, _)| current)
}

pub(crate) fn other_name(pass: &str) -> Option<&'static str> {
    let mut both_ways = RENAMED.iter().flat_map(|&(current, old)| [(current, old), (old, current)]);
    both_ways.find(|(own, _)| *own == pass).map(|(_, other)| other)
}
