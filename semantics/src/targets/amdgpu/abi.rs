//! The calling conventions.
//!
//! The stack pointer counts bytes of the whole wave, so it is only a reserved register here.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use passproof_mir::Function;

use super::registers::named;
use crate::{Abi, Storage};

const RESERVED: &[&str] = &[
    "exec",
    "mode",
    "flat_scr",
    "sgpr32",
    "sp_reg",
    "fp_reg",
    "private_rsrc_reg",
    "src_shared_base",
    "src_private_base",
];

/// LLVM 21 halved the callee-saved SGPRs and kept the mask's name. Calls keep the larger set and returns are held to
/// the smaller, so that code of neither convention is blamed.
const KEPT_SGPRS: [RangeInclusive<u32>; 1] = [30..=105];
const SAVED_SGPRS: [RangeInclusive<u32>; 5] = [33..=39, 48..=55, 64..=71, 80..=87, 96..=105];
const GRAPHICS_SGPRS: [RangeInclusive<u32>; 3] = [4..=31, 33..=34, 64..=105];

fn saved(sgprs: &[RangeInclusive<u32>], with_accumulators: bool) -> Vec<Storage> {
    let sgprs = sgprs.iter().cloned().flatten().map(|number| format!("sgpr{number}"));
    let vgprs = (40..256).filter(|number| number & 8 != 0).map(|number| format!("vgpr{number}"));
    let agprs = (32..256).filter(|_| with_accumulators).map(|number| format!("agpr{number}"));
    sgprs.chain(vgprs).chain(agprs).map(|name| named(&name)).collect()
}

fn with(callee_saved: Vec<Storage>) -> Abi {
    Abi { reserved: RESERVED.iter().map(|name| named(name)).collect(), callee_saved, ..Abi::default() }
}

pub(super) fn of(function: &Function) -> &'static Abi {
    static KERNEL: LazyLock<Abi> = LazyLock::new(|| with(Vec::new()));
    static CALLABLE: LazyLock<Abi> = LazyLock::new(|| with(saved(&SAVED_SGPRS, false)));
    let mut last = function.blocks.iter().filter_map(|block| block.instructions.last());
    let has_no_caller =
        last.any(|instruction| matches!(instruction.opcode.as_str(), "S_ENDPGM" | "SI_RETURN_TO_EPILOG"));
    if has_no_caller { &KERNEL } else { &CALLABLE }
}

pub(super) fn preserved(mask: &str) -> Option<&'static [Storage]> {
    static SETS: LazyLock<[[Vec<Storage>; 2]; 2]> = LazyLock::new(|| {
        [&KEPT_SGPRS[..], &GRAPHICS_SGPRS].map(|sgprs| [false, true].map(|accumulators| saved(sgprs, accumulators)))
    });
    let (is_graphics, with_accumulators) = match mask {
        "csr_amdgpu" | "csr_amdgpu_highregs" => (false, false),
        "csr_amdgpu_gfx90ainsts" | "csr_amdgpu_highregs_with_agprs" => (false, true),
        "csr_amdgpu_si_gfx" => (true, false),
        "csr_amdgpu_si_gfx_gfx90ainsts" | "csr_amdgpu_si_gfx_with_agprs" => (true, true),
        "csr_amdgpu_noregs" => return Some(&[]),
        _ => return None,
    };
    Some(&SETS[usize::from(is_graphics)][usize::from(with_accumulators)])
}
