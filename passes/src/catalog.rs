//! What is known of LLVM's passes. One that is not listed is still run and checked, with cautious defaults.

use crate::reference::SCHEDULER;
use crate::{Reference, current_name, targets};

#[derive(Clone, Copy)]
pub struct Pass {
    /// As llc's `-run-pass` takes it.
    pub name: &'static str,
    /// LLVM's class, which users often type instead.
    pub class: &'static str,
    /// The triple and CPU to use where nothing names them; `None` for a pass that several targets share.
    pub home: Option<(&'static str, &'static str)>,
    /// Whether a virtual register that survives the pass keeps its value, as in merging, packetizing and scheduling.
    pub keeps_values: bool,
    pub forms_packets: bool,
    /// It mends the rules that an allocator may leave broken.
    pub mends_allocation: bool,
    /// Whether LLVM's verifier accepts correct output of the pass.
    pub verifies: bool,
    /// Whether it is a part of instruction selection.
    pub selects: bool,
    pub reference: Option<&'static Reference>,
}

impl Pass {
    pub(crate) const fn new(name: &'static str, class: &'static str) -> Self {
        Self {
            name,
            class,
            home: None,
            keeps_values: false,
            forms_packets: false,
            mends_allocation: false,
            verifies: true,
            selects: false,
            reference: None,
        }
    }

    pub const fn at_home_on(mut self, triple: &'static str, cpu: &'static str) -> Self {
        self.home = Some((triple, cpu));
        self
    }

    pub const fn keeping_values(mut self) -> Self {
        self.keeps_values = true;
        self
    }

    pub const fn forming_packets(mut self) -> Self {
        self.forms_packets = true;
        self.keeping_values()
    }

    pub const fn mending_allocation(mut self) -> Self {
        self.mends_allocation = true;
        self
    }

    pub const fn unverifiable(mut self) -> Self {
        self.verifies = false;
        self
    }

    pub const fn with_reference(mut self, reference: &'static Reference) -> Self {
        self.reference = Some(reference);
        self
    }

    pub(crate) const fn selecting(mut self) -> Self {
        self.selects = true;
        self
    }

    pub fn all() -> impl Iterator<Item = &'static Pass> {
        targets::PASSES.iter().copied().flatten().chain(SHARED)
    }

    pub fn named(name: &str) -> Option<&'static Pass> {
        Self::all().find(|pass| pass.name == current_name(name))
    }

    /// The pass that a near miss or a class name means.
    pub fn nearest(typed: &str) -> Option<&'static Pass> {
        let plain = |text: &str| text.to_lowercase().replace(['-', '_'], "");
        let distance = |pass: &Pass| {
            let names = [pass.name, pass.class].map(|name| strsim::levenshtein(&plain(name), &plain(typed)));
            names[0].min(names[1])
        };
        Self::all().min_by_key(|pass| distance(pass)).filter(|pass| distance(pass) <= typed.len().div_ceil(4))
    }
}

/// What a pass is for, if that lies outside the model. A proof then shows only that it keeps values.
pub fn job_outside_model(pass: &str) -> Option<&'static str> {
    const JOBS: [(&str, &str); 9] = [
        ("wait counts", "si-insert-waitcnts"),
        (
            "hazards",
            "post-RA-hazard-rec amdgpu-insert-delay-alu amdgpu-wait-sgpr-hazards si-insert-hard-clauses \
             si-form-memory-clauses aarch64-fix-cortex-a53-835769-pass arm-fix-cortex-a57-aes-1742098",
        ),
        ("the memory model", "si-memory-legalizer"),
        ("floating-point modes", "si-mode-register"),
        ("unwind tables", "cfi-fixup cfi-instr-inserter funclet-layout"),
        ("debug information", "livedebugvalues removeredundantdebugvalues"),
        (
            "branch distances",
            "branch-relaxation hexagon-branch-relaxation hwloopsfixup aarch64-jump-tables arm-low-overhead-loops",
        ),
        ("branch distances and the reach of constant pools", "arm-cp-islands"),
        (
            "hardening",
            "aarch64-branch-targets arm-branch-targets aarch64-ptrauth aarch64-sls-hardening arm-sls-hardening \
             aarch64-speculation-hardening kcfi x86-slh x86-seses x86-lvi-load x86-lvi-ret x86-return-thunks \
             riscv-indirect-branch-tracking",
        ),
    ];
    JOBS.iter()
        .find(|(_, passes)| passes.split_whitespace().any(|name| name == current_name(pass)))
        .map(|(job, _)| *job)
}

/// Whether the pass leaves most programs alone, as it needs an option, an attribute or a CPU that is seldom asked for.
/// It is only a guess at where a pipeline need not be stopped.
pub(crate) fn is_seldom_active(pass: &str) -> bool {
    const WORDS: &str = "kcfi fentry xray patchable funclet stackmap statepoint sanmd gc-analysis fake-uses scoring \
                         stack-frame-layout hardening thunks branch-targets ptrauth tagging -sme- tls-cleanup a57 a53 a15 \
                         falkor mlx -mve- low-overhead arm-block-placement barriers outliner init-undef cfi-fixup \
                         simdinstr stp-suppress post-coalescer execution-domain false-deps dead-lanes independent-subregs";
    WORDS.split(' ').any(|word| pass.contains(word))
}

/// It changes machine code, but is a module pass.
pub const OUTLINER: &str = "machine-outliner";
/// All of instruction selection, by whichever selector llc's options choose.
pub const SELECTION: &str = "isel";

/// Whether the name means [`SELECTION`], as llc's own names for SelectionDAG do.
pub fn is_selection(pass: &str) -> bool {
    pass == SELECTION || (pass.ends_with("-isel") && pass != crate::trace::SELECTION_ENDS)
}

/// Whether the pass is one of GlobalISel's, and so is in the pipeline only under `-global-isel`.
pub fn needs_global_isel(pass: &str) -> bool {
    const WORDS: [&str; 5] = ["legalize", "regbank", "global-isel", "post-select", "localizer"];
    let is_named = ["irtranslator", "instruction-select", "loadstore-opt"].contains(&pass);
    is_named || (WORDS.iter().any(|word| pass.contains(word)) && pass != "si-memory-legalizer")
}

static SHARED: &[Pass] = &[
    Pass::new("machine-scheduler", "MachineScheduler").keeping_values().with_reference(&SCHEDULER),
    Pass::new("postmisched", "PostMachineScheduler").keeping_values().with_reference(&SCHEDULER),
    Pass::new("machine-cp", "MachineCopyPropagation"),
    Pass::new("machine-cse", "MachineCSE"),
    Pass::new("machine-sink", "MachineSinking"),
    Pass::new("machine-combiner", "MachineCombiner"),
    Pass::new("peephole-opt", "PeepholeOptimizer"),
    Pass::new("dead-mi-elimination", "DeadMachineInstructionElim"),
    Pass::new(SELECTION, "SelectionDAGISel").selecting(),
    Pass::new("finalize-isel", "FinalizeISel").selecting(),
    Pass::new("irtranslator", "IRTranslator").selecting(),
    Pass::new("legalizer", "Legalizer").selecting(),
    Pass::new("regbankselect", "RegBankSelect").selecting(),
    Pass::new("instruction-select", "InstructionSelect").selecting(),
    Pass::new("greedy", "RAGreedy"),
    Pass::new("regallocbasic", "RABasic"),
    Pass::new("regallocfast", "RegAllocFast"),
    Pass::new("virtregrewriter", "VirtRegRewriter"),
    Pass::new(OUTLINER, "MachineOutliner"),
    Pass::new("prologepilog", "PrologEpilogInserter"),
    Pass::new("localstackalloc", "LocalStackSlotAllocation"),
    Pass::new("stack-coloring", "StackColoring"),
    Pass::new("stack-slot-coloring", "StackSlotColoring"),
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn near_misses_and_class_names_suggest_the_pass() {
        let nearest = |typed| Pass::nearest(typed).map(|pass| pass.name);
        assert_eq!(nearest("machine_cp"), Some("machine-cp"));
        assert_eq!(nearest("MachineCopyPropagation"), Some("machine-cp"));
        assert_eq!(nearest("peephole-op"), Some("peephole-opt"));
        assert_eq!(nearest("inline"), None);
    }
}
