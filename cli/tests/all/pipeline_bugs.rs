//! Bugs of released LLVMs in selection, allocation, frame layout, control flow and loops.

use crate::support::{KnownBug, passproof};

const CASES: [&str; 31] = [
    "aarch64/fastisel-shift-in-compare",
    "aarch64/gisel-and-of-or",
    "aarch64/gisel-legalize-odd-funnel",
    "aarch64/gisel-zext-dropped",
    "aarch64/pei-pair-offset-wraps",
    "aarch64/phielim-asm-goto-loop",
    "aarch64/rafast-spill-before-sp-restore",
    "aarch64/slotcolor-zero-store",
    "aarch64/taildup-swapped-phis",
    "amdgpu/fixsgpr-result-lost",
    "amdgpu/pei-cselect-scc",
    "arm/expand-cas-low-cmp",
    "arm/ifcvt-loses-fallthrough",
    "arm/outliner-lr-before-tail-call",
    "hexagon/hwloop-start-past-end",
    "hexagon/pipeliner-word-recurrence",
    "riscv/branch-const-wraps-unsigned",
    "riscv/emergency-slot-in-caller-frame",
    "riscv/optw-orc-b-partial-byte",
    "riscv/pair-store-crosses-fence",
    "riscv/sink-load-into-storing-cycle",
    "riscv/slot-coloring-drops-zero-store",
    "x86/bw-widens-over-live-top",
    "x86/cmp-reuse-wraps-unsigned-max",
    "x86/fold-zero-drops-zext",
    "x86/gisel-carry-inverted",
    "x86/hoist-keeps-undef",
    "x86/lea-drops-symbol",
    "x86/probe-clobbers-flags",
    "x86/test-after-popcnt-parity",
    "x86/twoaddr-commutes-shld-zero",
];

#[test]
fn each_is_a_finding_with_the_llvms_that_have_it_and_no_others() {
    for name in CASES {
        let bug = KnownBug::named(name);
        let input = bug.file(if bug.dir.join("before.mir").exists() { "before.mir" } else { "from-ir.ll" });
        for (majors, statuses) in [(&bug.bad, &[1][..]), (&bug.good, &[0, 3])] {
            for &major in majors {
                let command = ["check", &input, "--no-reduce"].map(String::from);
                let ran = passproof(command.into_iter().chain(bug.options(major)));
                assert!(statuses.contains(&ran.status), "{name} with llc-{major}: {ran:?}");
            }
        }
    }
}
