//! RISC-V functions, for either width of register.

mod allocated;
pub(super) mod alphabet;
mod code;
pub(super) mod ir;
pub(super) mod selector;
mod ssa;

use crate::{Builder, Profile, Subtarget};

const fn rv32(attrs: &'static str) -> Subtarget {
    Subtarget::new("riscv32-linux-gnu", "generic-rv32", attrs)
}

const fn rv64(attrs: &'static str) -> Subtarget {
    Subtarget::new("riscv64-linux-gnu", "generic-rv64", attrs)
}

const GENERAL: [&[Subtarget]; 2] = [
    &[rv64("+m,+a,+f,+d,+c"), rv64("+m,+a,+f,+d,+zba,+zbb,+zbs")],
    &[rv32("+m,+a,+f,+d,+c"), rv32("+m,+a,+f,+zba,+zbb,+zbs")],
];
const PAIRING: [&[Subtarget]; 2] = [&[Subtarget::new("riscv64-linux-gnu", "mips-p8700", "")], &[rv32("+m,+xmipslsp")]];
const PUSHING: [&[Subtarget]; 2] = [&[rv64("+m,+zcmp")], &[rv32("+m,+zcmp")]];
const COMPRESSING: [&[Subtarget]; 2] = [&[rv64("+m,+f,+d,+c")], &[rv32("+m,+f,+d,+c")]];

const RV64: usize = 0;
const RV32: usize = 1;

const fn profile(
    width: usize,
    passes: &'static [&'static str],
    subtargets: [&'static [Subtarget]; 2],
    write: fn(&mut Builder),
) -> Profile {
    Profile { passes, architecture: ["riscv64", "riscv32"][width], subtargets: subtargets[width], llc_args: &[], write }
}

const fn pairing(width: usize) -> Profile {
    let llc_args = &["-use-riscv-mips-load-store-pairs"];
    Profile { llc_args, ..profile(width, &["riscv-load-store-opt"], PAIRING, allocated::for_pairing) }
}

pub(crate) const PROFILES: &[Profile] = &[
    profile(RV64, &["riscv-opt-w-instrs"], GENERAL, ssa::for_words),
    profile(RV64, &["riscv-merge-base-offset"], GENERAL, ssa::for_symbols),
    profile(RV64, &["riscv-fold-mem-offset"], GENERAL, ssa::for_offsets),
    pairing(RV64),
    profile(RV64, &["riscv-move-merge"], PUSHING, allocated::for_moves),
    profile(RV64, &["riscv-push-pop-opt"], PUSHING, allocated::for_epilogues),
    profile(RV64, &["riscv-make-compressible"], COMPRESSING, allocated::for_compression),
    profile(RV32, &["riscv-merge-base-offset"], GENERAL, ssa::for_symbols),
    profile(RV32, &["riscv-fold-mem-offset"], GENERAL, ssa::for_offsets),
    pairing(RV32),
    profile(RV32, &["riscv-move-merge"], PUSHING, allocated::for_moves),
    profile(RV32, &["riscv-push-pop-opt"], PUSHING, allocated::for_epilogues),
    profile(RV32, &["riscv-make-compressible"], COMPRESSING, allocated::for_compression),
];
