//! AArch64, in both byte orders.
//!
//! Fields have the manual's names: `Rd`, `Rn`, `Rm`, `Ra`, `Rt` and `Rt2`, with `imm`, `shift`, `extend`, `cond`, and
//! `wback` for an updated base.

mod abi;
mod arithmetic;
mod bits;
mod control;
mod copies;
mod cpus;
mod float;
mod memory;
pub mod operands;
mod products;
pub mod registers;
mod scheduling;
mod system;
mod unmodelled;
mod vector;

use std::sync::LazyLock;

use passproof_mir::Function;
use passproof_smt::Term;

pub use memory::{Addressing, Element, Operation, Transfer};

use crate::scheduling::Scheduling;
use crate::{Abi, Architecture, Features, Machine, Space, Storage, Table, Target, TargetError, VirtualClass};

pub struct AArch64;

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let families = [
        arithmetic::rows,
        bits::rows,
        control::rows,
        copies::rows,
        float::rows,
        memory::rows,
        products::rows,
        system::rows,
        vector::rows,
    ];
    Table::new(families.into_iter().flat_map(|rows| rows())).with_family(system::annotation)
});

impl Architecture for AArch64 {
    fn name(&self) -> &'static str {
        "aarch64"
    }

    fn matches(&self, machine: &str) -> bool {
        machine.starts_with("aarch64") || machine.starts_with("arm64")
    }

    fn cpus(&self) -> Vec<&'static str> {
        cpus::NAMES.split_whitespace().collect()
    }

    fn features(&self, triple: &str, cpu: &str, attrs: &str) -> Result<Features, TargetError> {
        if !cpu.is_empty() && !self.cpus().contains(&cpu) {
            return Err(TargetError::unknown_cpu(self, cpu));
        }
        let mut features = Features::new(8, ["fp-armv8", "neon"]);
        features.big_endian = triple.starts_with("aarch64_be");
        features.apply(attrs);
        if abi::reserves_x18(triple) {
            features.set("reserve-x18", true);
        }
        Ok(features)
    }

    fn table(&self) -> &'static Table {
        &TABLE
    }

    fn register(&self, name: &str) -> Option<Storage> {
        registers::storage(name)
    }

    fn class(&self, _: &Target, name: &str) -> Option<VirtualClass> {
        registers::virtual_class(name)
    }

    fn subregister(&self, index: &str) -> Option<(u32, u32)> {
        registers::subregister(index)
    }

    fn abi(&self, target: &Target, _: &Function) -> &'static Abi {
        abi::of(target)
    }

    fn preserved(&self, mask: &str) -> Option<&'static [Storage]> {
        abi::preserved(mask)
    }

    fn stack_space(&self) -> Space {
        memory::DATA
    }

    /// Darwin's ABI has one and Windows keeps 16 bytes. Elsewhere it takes `-aarch64-redzone`.
    fn red_zone(&self, target: &Target, function: &Function) -> u32 {
        let is_for = |platform: &str| target.triple.contains(platform);
        if is_for("apple") || is_for("darwin") || function.key("hasRedZone") == Some("true") {
            128
        } else if is_for("windows") {
            16
        } else {
            0
        }
    }

    fn relocate(&self, flags: &str, address: Term, bits: u32) -> Option<Term> {
        operands::relocate(flags, address).map(|value| value.resize(bits))
    }

    fn scheduling(&self) -> Option<&'static dyn Scheduling> {
        Some(&scheduling::Models)
    }

    fn execute_unmodelled(&self, machine: &mut Machine) {
        unmodelled::execute(machine);
    }
}
