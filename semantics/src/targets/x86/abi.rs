//! The calling conventions of System V and Windows, their variants, and what `X86FrameLowering` does.

use std::sync::LazyLock;

use passproof_mir::{Flag, Function, Instruction};
use rustc_hash::FxHashMap;

use super::registers::{RESERVED, SCRATCH, control, storage};
use crate::{Abi, FrameConvention, Storage, Target};

const SYSTEM_V: &str = "rbx rbp r12 r13 r14 r15";
const WINDOWS: &str = "rbx rbp rsi rdi r12 r13 r14 r15";
const MOST: &str = "rbx rbp r12 r13 r14 r15 rax rcx rdx rsi rdi r8 r9 r10";

/// A mask without its `csr_`, the general registers that it keeps, and its vector registers with the first number.
const MASKS: [(&str, &str, (&str, u32)); 11] = [
    ("64", SYSTEM_V, ("xmm", 16)),
    ("64_swifterror", "rbx rbp r13 r14 r15", ("xmm", 16)),
    ("64_swifttail", "rbx rbp r12 r15", ("xmm", 16)),
    ("64_noneregs", "rbp", ("xmm", 16)),
    ("64_rt_mostregs", MOST, ("xmm", 16)),
    ("64_rt_allregs", MOST, ("xmm", 0)),
    ("64_rt_allregs_avx", MOST, ("ymm", 0)),
    ("64_tls_darwin", "rbx rbp r12 r13 r14 r15 rcx rdx rsi r8 r9 r10 r11", ("xmm", 16)),
    ("win64", WINDOWS, ("xmm", 6)),
    ("win64_nosse", WINDOWS, ("xmm", 16)),
    ("noregs", "", ("xmm", 16)),
];

static LISTS: LazyLock<FxHashMap<&str, Vec<Storage>>> = LazyLock::new(|| {
    let list = |(mask, general, (prefix, first)): (&'static str, &str, (&str, u32))| {
        let names = general.split_whitespace().map(str::to_owned).chain((first..16).map(|it| format!("{prefix}{it}")));
        (mask, names.filter_map(|name| storage(&name)).collect())
    };
    MASKS.into_iter().map(list).collect()
});

fn named(name: &str) -> Storage {
    storage(name).expect("it is a register")
}

pub(super) fn preserved(mask: &str) -> Option<&'static [Storage]> {
    LISTS.get(mask.strip_prefix("csr_")?).map(Vec::as_slice)
}

pub(super) fn is_windows(target: &Target) -> bool {
    ["windows", "win32", "mingw", "cygwin", "uefi"].iter().any(|system| target.triple.contains(system))
}

pub(super) fn of(target: &Target) -> &'static Abi {
    static BOTH: LazyLock<[Abi; 2]> = LazyLock::new(|| {
        ["64", "win64"].map(|mask| Abi {
            never_listed: Vec::new(),
            stack_pointer: Some((named("rsp"), 16)),
            pushed_by_call: 8,
            reserved: RESERVED.map(control).into(),
            callee_saved: LISTS[mask].clone(),
            scratch: SCRATCH.map(control).into(),
        })
    });
    &BOTH[usize::from(is_windows(target))]
}

pub(super) fn frame_convention(target: &Target, laid_out: &Function) -> Option<FrameConvention> {
    // A funclet has a prologue of its own, and Windows needs a call to `__chkstk` for a frame of a page.
    if laid_out.key("hasEHFunclets") == Some("true") || (is_windows(target) && laid_out.frame.stack_size >= 4096) {
        return None;
    }
    let is_realigned = laid_out.frame.objects.iter().any(|object| !object.fixed && object.alignment > 16);
    // The IR can ask for it too, with `stackrealign`.
    let aligns = |it: &Instruction| it.flags.has(Flag::FrameSetup) && it.opcode.starts_with("AND64");
    if !is_realigned && laid_out.instructions().any(aligns) {
        return None;
    }
    let moves_stack = laid_out.frame.has_variable_size() || laid_out.key("hasOpaqueSPAdjustment") == Some("true");
    Some(FrameConvention {
        stack_alignment: 16,
        link_register: None,
        frame_pointer: named("rbp"),
        base_pointer: Some(named("rbx")),
        may_need_base_pointer: is_realigned && moves_stack,
        first_argument: 0,
        record: None,
        always_reserves_call_frame: false,
    })
}
