//! x86's own passes.

use crate::Pass;

const fn pass(name: &'static str, class: &'static str) -> Pass {
    Pass::new(name, class).at_home_on("x86_64-linux-gnu", "x86-64")
}

pub(crate) static PASSES: &[Pass] = &[
    pass("x86-fixup-leas", "FixupLEAPass"),
    pass("x86-optimize-leas", "X86OptimizeLEAPass"),
    pass("x86-fixup-bw-insts", "FixupBWInstPass"),
    pass("x86-fixup-setcc", "X86FixupSetCCPass"),
    pass("x86-cmov-conversion", "X86CmovConverterPass"),
    pass("x86-flags-copy-lowering", "X86FlagsCopyLoweringPass"),
    pass("x86-cf-opt", "X86CallFrameOptimization"),
    pass("x86-avoid-sfb", "X86AvoidSFBPass"),
];
