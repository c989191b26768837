//! RISC-V's own passes.

use crate::Pass;

const LINUX: &str = "riscv64-linux-gnu";

const fn pass(name: &'static str, class: &'static str) -> Pass {
    Pass::new(name, class).at_home_on(LINUX, "generic-rv64")
}

pub(crate) static PASSES: &[Pass] = &[
    pass("riscv-opt-w-instrs", "RISCVOptWInstrs"),
    pass("riscv-load-store-opt", "RISCVLoadStoreOpt").at_home_on(LINUX, "mips-p8700").keeping_values(),
    pass("riscv-move-merge", "RISCVMoveMerge"),
    pass("riscv-push-pop-opt", "RISCVPushPopOpt"),
    pass("riscv-merge-base-offset", "RISCVMergeBaseOffsetOpt"),
    pass("riscv-fold-mem-offset", "RISCVFoldMemOffset"),
    pass("riscv-make-compressible", "RISCVMakeCompressibleOpt"),
    pass("riscv-copyelim", "RISCVRedundantCopyElimination"),
    pass("riscv-dead-defs", "RISCVDeadRegisterDefinitions"),
];
