//! The alphabet of bounded proofs.

use passproof_semantics::Target;
use passproof_semantics::targets::amdgpu::Bank;

use crate::Alphabet;
use crate::alphabet::Entry;

pub(crate) const ALL: &[Entry] = &[("si-load-store-opt", merging)];

fn merging(target: &Target) -> Alphabet {
    let for_target = |text: &str| {
        let text = text.replace("vreg_64", &Bank::Vector.class(2, target));
        if target.generation() < 9 { text.replace("_gfx9", "") } else { text }
    };
    Alphabet {
        opening: for_target(OPENING),
        patterns: for_target(MERGING),
        closing: "S_ENDPGM 0".into(),
        interchangeable: &["%0", "%1"],
        left_out: "buffers, images, cache bits and constant-offset promotion",
        ..Alphabet::default()
    }
}

const OPENING: &str = "\
    %0:vgpr_32 = COPY $vgpr0\n\
    %1:vgpr_32 = COPY $vgpr1\n\
    %2:vgpr_32 = COPY $vgpr2\n\
    %3:vreg_64 = COPY $vgpr4_vgpr5\n\
    %4:sreg_32 = COPY $sgpr0\n\
    %5:sgpr_64 = COPY $sgpr2_sgpr3";

/// `exec` only shrinks: in a lane that woke up, the addresses would be undefined.
const MERGING: &str = "\
    %new:vgpr_32 = DS_READ_B32_gfx9 {%0|%1}, {0|4|8|1020|1024|65280|65532}, 0 :: (load (s32), addrspace 3)\n\
    %new:vreg_64 = DS_READ_B64_gfx9 {%0|%1}, {0|2048}, 0 :: (load (s64), addrspace 3)\n\
    DS_WRITE_B32_gfx9 {%0|%1}, %2, {0|4|8|1020|1024|65280|65532}, 0 :: (store (s32), addrspace 3)\n\
    DS_WRITE_B32_gfx9 {%0|%1}, %last, {0|4}, 0 :: (store (s32), addrspace 3)\n\
    DS_WRITE_B64_gfx9 {%0|%1}, %3, {0|2048}, 0 :: (store (s64), addrspace 3)\n\
    %new:vgpr_32 = GLOBAL_LOAD_DWORD %3, {-4096|-4|0|4}, 0 :: (load (s32), addrspace 1)\n\
    %new:vreg_64 = GLOBAL_LOAD_DWORDX2 %3, 8, 0 :: (load (s64), align 4, addrspace 1)\n\
    GLOBAL_STORE_DWORD %3, {%2|%last}, {-4096|-4|0|4}, 0 :: (store (s32), addrspace 1)\n\
    GLOBAL_STORE_DWORDX2 %3, %3, 8, 0 :: (store (s64), align 4, addrspace 1)\n\
    %new:vgpr_32 = FLAT_LOAD_DWORD %3, {0|4}, 0 :: (load (s32))\n\
    FLAT_STORE_DWORD %3, %2, {0|4}, 0 :: (store (s32))\n\
    %new:sreg_64_xexec = S_LOAD_DWORDX2_IMM %5, {0|8}, 0 :: (load (s64), addrspace 4)\n\
    %new:vgpr_32 = V_XOR_B32_e32 {%0|%1}, %2\n\
    $exec_lo = {S_AND_B32|S_ANDN2_B32} $exec_lo, %4\n\
    $exec = S_AND_B64 $exec, %5";
