//! AMDGPU GCN's passes.

mod load_store;

use crate::Pass;
pub(super) use load_store::SUITES;

const fn pass(name: &'static str, class: &'static str) -> Pass {
    Pass::new(name, class).at_home_on("amdgcn", "gfx900")
}

pub(super) const PASSES: &[Pass] = &[
    pass("si-load-store-opt", "SILoadStoreOptimizer").keeping_values().with_reference(&load_store::REFERENCE),
    pass("si-fold-operands", "SIFoldOperands"),
    pass("si-shrink-instructions", "SIShrinkInstructions"),
    pass("si-peephole-sdwa", "SIPeepholeSDWA"),
    pass("si-optimize-exec-masking", "SIOptimizeExecMasking"),
    pass("si-pre-emit-peephole", "SIPreEmitPeephole"),
    // Until these have run, a value's register class does not tell whether each lane has its own.
    pass("amdgpu-isel", "AMDGPUDAGToDAGISel").selecting(),
    pass("si-fix-sgpr-copies", "SIFixSGPRCopies").selecting(),
    pass("si-i1-copies", "SILowerI1Copies").selecting(),
    pass("si-lower-sgpr-spills", "SILowerSGPRSpills"),
    pass("si-opt-vgpr-liverange", "SIOptimizeVGPRLiveRange"),
    pass("si-pre-allocate-wwm-regs", "SIPreAllocateWWMRegs"),
];
