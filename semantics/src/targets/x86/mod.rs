//! x86-64.
//!
//! An instruction has a result `dst` and sources `src1` and `src2`, any of which may be in memory. A memory operand is
//! the five fields `base`, `scale`, `index`, `offset` and `segment`.

mod abi;
mod address;
mod arithmetic;
mod atomics;
mod bits;
mod control;
mod copies;
mod flags;
mod generic;
mod limits;
mod moves;
mod operands;
mod products;
mod pushes;
pub mod registers;
mod shifts;
mod subtargets;
mod unmodelled;
mod vector;

use std::sync::LazyLock;

use passproof_mir::Function;
use passproof_mir::ir::IrModule;
use passproof_smt::Term;

pub use address::Memory;

use crate::{
    Abi, Architecture, Features, FrameConvention, GenericTarget, Machine, OutliningConvention, Program, Space, Storage,
    Table, Target, TargetError, Violation, VirtualClass,
};

pub struct X86;

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let families = [
        arithmetic::rows(),
        atomics::rows(),
        bits::rows(),
        control::rows(),
        copies::rows(),
        moves::rows(),
        products::rows(),
        shifts::rows(),
        vector::rows(),
    ];
    Table::new(families.into_iter().flatten().map(operands::with_encoding_rules)).with_generic(Vec::new())
});

impl Architecture for X86 {
    fn name(&self) -> &'static str {
        "x86-64"
    }

    fn matches(&self, machine: &str) -> bool {
        matches!(machine, "x86_64" | "x86_64h" | "amd64")
    }

    fn cpus(&self) -> Vec<&'static str> {
        subtargets::names()
    }

    fn features(&self, triple: &str, cpu: &str, attrs: &str) -> Result<Features, TargetError> {
        if triple.ends_with("x32") || triple.contains("nacl") {
            return Err(TargetError::Refused("x86-64 with pointers of 32 bits".into()));
        }
        let name = match cpu {
            "" if triple.starts_with("x86_64h") => "haswell",
            "" => "x86-64",
            _ => cpu,
        };
        subtargets::features(name, attrs).ok_or_else(|| TargetError::unknown_cpu(self, cpu))
    }

    fn means_alike_on_any_cpu(&self, _: &str) -> bool {
        true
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

    fn frame_convention(&self, target: &Target, laid_out: &Function) -> Option<FrameConvention> {
        abi::frame_convention(target, laid_out)
    }

    fn stack_space(&self) -> Space {
        address::DATA
    }

    /// A call overwrites it, and so does a dynamic allocation.
    fn red_zone(&self, target: &Target, function: &Function) -> u32 {
        let is_call = |it: &passproof_mir::Instruction| it.opcode.starts_with("CALL") || it.opcode.starts_with("TLS_");
        let moves_stack = function.frame.has_variable_size() || function.key("hasOpaqueSPAdjustment") == Some("true");
        if abi::is_windows(target) || moves_stack || function.instructions().any(is_call) { 0 } else { 128 }
    }

    fn relocate(&self, flags: &str, address: Term, bits: u32) -> Option<Term> {
        (flags == "x86-plt").then(|| address.resize(bits))
    }

    fn with_convention_spelt_out(
        &self,
        [before, after]: [&Function; 2],
        _: Option<&IrModule>,
        _: &Target,
    ) -> Option<[Function; 2]> {
        Some([pushes::with_padding_undefined(before, after)?, pushes::with_whole_slots(after)])
    }

    fn outlining(&self, _: &Target) -> Option<&'static OutliningConvention> {
        Some(&control::OUTLINING)
    }

    fn fills_constant_pool_late(&self) -> bool {
        true
    }

    fn write_result(&self, machine: &mut Machine, field: &str, value: &[Term], maker: &str) {
        match *value {
            [whole] => operands::put_as(machine, field, whole, maker),
            _ => machine.set_bits(field, value),
        }
    }

    fn execute_unmodelled(&self, machine: &mut Machine) {
        unmodelled::execute(machine);
    }

    fn blind_spot(&self, before: &Program, after: &Program) -> Option<&'static str> {
        limits::blind_spot(before, after)
    }

    fn check(&self, program: &Program, violations: &mut Vec<Violation>) {
        limits::check(program, violations);
    }

    fn flags_open_to_assembly(&self) -> Option<Storage> {
        Some(registers::control(registers::STICKY_FLAGS))
    }

    fn generic(&self) -> Option<&'static dyn GenericTarget> {
        Some(&Self)
    }
}
