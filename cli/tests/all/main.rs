//! Tests of the `passproof` binary. They need LLVM 13, 14, 15, 16, 19 and 22, as `make test` installs them.

mod selection;
mod self_checks;
mod support;

#[cfg(feature = "aarch64")]
mod aarch64;

#[cfg(feature = "amdgpu")]
mod amdgpu;

#[cfg(feature = "arm")]
mod arm;

#[cfg(feature = "hexagon")]
mod hexagon;

#[cfg(feature = "r600")]
mod r600;

#[cfg(all(feature = "aarch64", feature = "amdgpu", feature = "arm", feature = "hexagon"))]
mod any_pass;
#[cfg(feature = "aarch64")]
mod builds;
#[cfg(feature = "aarch64")]
mod campaigns;
#[cfg(feature = "aarch64")]
mod chains;
#[cfg(all(feature = "aarch64", feature = "amdgpu", feature = "hexagon"))]
mod checks;
#[cfg(all(feature = "aarch64", feature = "hexagon"))]
mod false_greens;
#[cfg(feature = "amdgpu")]
mod files;
#[cfg(all(
    feature = "aarch64",
    feature = "amdgpu",
    feature = "arm",
    feature = "hexagon",
    feature = "r600",
    feature = "riscv",
    feature = "x86"
))]
mod filing;
#[cfg(all(feature = "aarch64", feature = "amdgpu", feature = "arm", feature = "hexagon", feature = "r600"))]
mod findings;
#[cfg(feature = "aarch64")]
mod forks;
#[cfg(all(feature = "aarch64", feature = "amdgpu", feature = "arm", feature = "hexagon", feature = "r600"))]
mod format_1;
#[cfg(all(feature = "aarch64", feature = "amdgpu", feature = "arm", feature = "hexagon", feature = "r600"))]
mod from_ir;
#[cfg(all(feature = "aarch64", feature = "amdgpu", feature = "arm", feature = "hexagon", feature = "r600"))]
mod known;
#[cfg(all(feature = "aarch64", feature = "amdgpu", feature = "arm", feature = "hexagon", feature = "r600"))]
mod manual;
#[cfg(all(
    feature = "aarch64",
    feature = "amdgpu",
    feature = "arm",
    feature = "hexagon",
    feature = "riscv",
    feature = "x86"
))]
mod pipeline_bugs;
mod qemu;
#[cfg(all(feature = "aarch64", feature = "amdgpu", feature = "arm", feature = "hexagon", feature = "r600"))]
mod release;
#[cfg(all(feature = "aarch64", feature = "amdgpu", feature = "hexagon"))]
mod reports;
#[cfg(all(feature = "riscv", feature = "x86"))]
mod riscv_and_x86;
#[cfg(all(feature = "aarch64", feature = "hexagon", feature = "riscv", feature = "x86"))]
mod running;
#[cfg(all(feature = "arm", feature = "aarch64"))]
mod scheduling;
#[cfg(all(feature = "aarch64", feature = "amdgpu", feature = "arm", feature = "hexagon"))]
mod soundness;
#[cfg(feature = "amdgpu")]
mod usage;
#[cfg(all(feature = "aarch64", feature = "amdgpu", feature = "arm"))]
mod whole_builds;
#[cfg(all(feature = "aarch64", feature = "amdgpu", feature = "arm", feature = "hexagon", feature = "r600"))]
mod worker;
