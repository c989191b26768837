//! 32-bit ARM, in its three instruction sets: ARM, Thumb-2 and Thumb-1.

mod address;
mod bits;
mod blind_spots;
mod blocks;
mod conditional;
mod control;
mod data;
mod encoding;
mod exclusive_loop;
mod frame;
mod generic;
mod hidden;
mod interworking;
mod islands;
mod jump_tables;
mod labels;
mod legality;
mod low_overhead;
mod memory;
mod multiply;
mod outlining;
mod predication;
mod registers;
mod scheduling;
mod shifter;
mod stage;
mod subtargets;
mod transfer;
mod unmodelled;
mod vector;
mod vector_memory;

use std::sync::LazyLock;

use passproof_mir::Function;
use passproof_smt::Term;

pub use address::Offset;
pub use encoding::{Encoding, InstructionSet, is_predicable};
pub use registers::register_number;
pub use shifter::{Shift, is_modified_immediate};
pub use transfer::{Data, Indexing, Order, Shape, Transfer};

use crate::scheduling::Scheduling;
use crate::{
    Abi, Architecture, CompareAndSwap, ExclusiveLoop, Features, FrameConvention, GenericTarget, Machine, Op,
    OutliningConvention, Program, Space, Storage, Table, Target, TargetError, Violation, VirtualClass,
};

const MEMORY: Space = Space { name: "memory", address_bits: 32 };

pub struct Arm;

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let families = [
        data::rows(),
        multiply::rows(),
        bits::rows(),
        memory::rows(),
        vector::rows(),
        vector_memory::rows(),
        jump_tables::rows(),
        control::rows(),
        low_overhead::rows(),
    ];
    Table::new(families.into_iter().flatten())
        .with_generic(Vec::new())
        .with_default_environment(generic::float_rows().into_iter().chain(generic::saturating_rows()))
});

impl Architecture for Arm {
    fn name(&self) -> &'static str {
        "arm"
    }

    fn matches(&self, machine: &str) -> bool {
        subtargets::Machine::parse(machine).is_some()
    }

    fn cpus(&self) -> Vec<&'static str> {
        subtargets::cpus().map(|(cpu, _)| cpu).collect()
    }

    fn features(&self, triple: &str, cpu: &str, attrs: &str) -> Result<Features, TargetError> {
        subtargets::of(triple, cpu, attrs)
    }

    /// The triple has to name the version of the architecture, as `thumbv7em` does.
    fn means_alike_on_any_cpu(&self, triple: &str) -> bool {
        triple.split('-').next().is_some_and(|machine| machine.contains('v'))
    }

    fn table(&self) -> &'static Table {
        &TABLE
    }

    fn register(&self, name: &str) -> Option<Storage> {
        registers::storage(name)
    }

    fn class(&self, _target: &Target, name: &str) -> Option<VirtualClass> {
        registers::virtual_class(name)
    }

    fn subregister(&self, index: &str) -> Option<(u32, u32)> {
        registers::subregister(index)
    }

    fn abi(&self, target: &Target, function: &Function) -> &'static Abi {
        registers::abi(target, function)
    }

    fn preserved(&self, mask: &str) -> Option<&'static [Storage]> {
        registers::preserved(mask)
    }

    fn reserved_by_features(&self, target: &Target) -> Vec<Storage> {
        frame::reserved_by_features(target)
    }

    fn frame_convention(&self, target: &Target, laid_out: &Function) -> Option<FrameConvention> {
        frame::convention(target, laid_out)
    }

    fn stack_space(&self) -> Space {
        MEMORY
    }

    fn relocate(&self, flags: &str, address: Term, bits: u32) -> Option<Term> {
        match flags {
            "arm-lo16" => Some(address.extract(0, 16).resize(bits)),
            "arm-hi16" => Some(address.extract(16, 16).resize(bits)),
            _ => None,
        }
    }

    fn scheduling(&self) -> Option<&'static dyn Scheduling> {
        Some(&scheduling::Models)
    }

    fn generic(&self) -> Option<&'static dyn GenericTarget> {
        Some(&Self)
    }

    fn execute_unmodelled(&self, machine: &mut Machine) {
        unmodelled::execute(machine);
    }

    fn jump_table_index(&self, op: &Op) -> Option<usize> {
        jump_tables::index(op)
    }

    fn exclusive_loop(&self, opcode: &str, operands: &CompareAndSwap, target: &Target) -> Option<ExclusiveLoop> {
        exclusive_loop::of(opcode, operands, target)
    }

    /// Consecutive registers are only a hint to the allocator. `arm-ldst-opt` splits a transfer that did not get them.
    fn may_be_mended_later(&self, rule: &str, op: &Op) -> bool {
        rule == "register-pair" && matches!(op.opcode(), "LDRD" | "STRD")
    }

    fn outlining(&self, _: &Target) -> Option<&'static OutliningConvention> {
        Some(&outlining::CONVENTION)
    }

    fn blind_spot(&self, before: &Program, after: &Program) -> Option<&'static str> {
        blind_spots::find(before, after)
    }

    fn check(&self, program: &Program, violations: &mut Vec<Violation>) {
        legality::check(program, violations);
    }
}
