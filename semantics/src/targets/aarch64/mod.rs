//! AArch64, in both byte orders.
//!
//! Fields have the manual's names: `Rd`, `Rn`, `Rm`, `Ra`, `Rt` and `Rt2`, with `imm`, `shift`, `extend`, `cond`, and
//! `wback` for an updated base.

mod abi;
mod arithmetic;
mod bits;
mod blind_spots;
mod calls;
mod control;
mod copies;
mod exclusive_loop;
mod float;
mod float_arithmetic;
mod frame;
mod generic;
mod hidden;
mod memory;
pub mod operands;
mod outlining;
mod products;
pub mod registers;
mod scalable;
mod scheduling;
mod subtargets;
mod system;
mod unmodelled;
mod vector;
mod vector_integer;

use std::sync::LazyLock;

use passproof_mir::{Function, Name, Register};
use passproof_smt::Term;

pub use memory::{Addressing, Element, Operation, Transfer};

use crate::scheduling::Scheduling;
use crate::{
    Abi, Architecture, Bundle, CompareAndSwap, ExclusiveLoop, Features, FrameConvention, GenericTarget, Machine, Op,
    OutliningConvention, Program, Space, Storage, Table, Target, TargetError, Violation, VirtualClass,
};

pub struct AArch64;

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let families = [
        arithmetic::rows(),
        bits::rows(),
        control::rows(),
        copies::rows(),
        float::rows(),
        memory::rows(),
        products::rows(),
        system::rows(),
        vector::rows(),
        vector_integer::rows(),
    ];
    let rows = families.into_iter().flatten().map(|row| {
        let is_float = row.fields.iter().any(registers::is_float_field);
        row.needs_if(is_float, "fp-armv8")
    });
    Table::new(rows)
        .with_generic(generic::rows())
        .with_default_environment(float_arithmetic::rows().into_iter().chain(vector_integer::saturating_rows()))
        .with_family(|opcode| system::annotation(opcode).into_iter().chain(scalable::row(opcode)).collect())
});

impl Architecture for AArch64 {
    fn name(&self) -> &'static str {
        "aarch64"
    }

    fn matches(&self, machine: &str) -> bool {
        machine.starts_with("aarch64") || machine.starts_with("arm64")
    }

    fn cpus(&self) -> Vec<&'static str> {
        subtargets::names()
    }

    fn features(&self, triple: &str, cpu: &str, attrs: &str) -> Result<Features, TargetError> {
        let name = match cpu {
            "" if triple.starts_with("arm64e-") || triple == "arm64e" => "apple-a12",
            "" => "generic",
            _ => cpu,
        };
        let mut features = subtargets::features(name, attrs).ok_or_else(|| TargetError::unknown_cpu(self, cpu))?;
        features.big_endian = triple.starts_with("aarch64_be");
        if abi::reserves_x18(triple) {
            features.set("reserve-x18", true);
        }
        Ok(features)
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

    fn abi_under(&self, convention: Option<&str>, target: &Target, laid_out: &Function) -> Option<&'static Abi> {
        abi::under(convention, target, laid_out)
    }

    fn at_each_vector_length(&self, target: &Target, before: &Function, after: &Function) -> Vec<[Function; 2]> {
        scalable::at_each_length(target, before, after)
    }

    fn preserved(&self, mask: &str) -> Option<&'static [Storage]> {
        abi::preserved(mask)
    }

    fn frame_convention(&self, target: &Target, laid_out: &Function) -> Option<FrameConvention> {
        frame::convention(target, laid_out)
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

    fn execute_bundle(&self, machine: &mut Machine, bundle: &Bundle) {
        for site in bundle.sites() {
            let op = &machine.program().ops[site];
            let is_undefined_anew =
                || op.uses().next().is_none() && op.register(0).is_some_and(|it| it.as_physical().is_some());
            if op.is_assembly() || (op.opcode() == "IMPLICIT_DEF" && is_undefined_anew()) {
                machine.overwriting_whole_registers(|m| m.step(site));
            } else {
                machine.step(site);
            }
            hidden::show_to_assembly(machine);
            scalable::clear_tops(machine);
        }
    }

    fn check(&self, program: &Program, violations: &mut Vec<Violation>) {
        unmodelled::check_scratch_registers(program, violations);
        unmodelled::check_entry_sizes(program, violations);
        calls::check(program, violations);
    }

    fn jump_table_index(&self, op: &Op) -> Option<usize> {
        op.opcode().starts_with("JumpTableDest").then_some(3)
    }

    fn exclusive_loop(&self, opcode: &str, operands: &CompareAndSwap, _: &Target) -> Option<ExclusiveLoop> {
        exclusive_loop::of(opcode, operands)
    }

    fn load_through_table(&self, result: Register, global: Name) -> Option<[String; 2]> {
        Some([
            format!("{result} = LOADgot target-flags(aarch64-got) @{global}"),
            format!("{result} = LDRXui {result}, 0"),
        ])
    }

    fn outlining(&self, _: &Target) -> Option<&'static OutliningConvention> {
        Some(&outlining::CONVENTION)
    }

    fn blind_spot(&self, before: &Program, after: &Program) -> Option<&'static str> {
        blind_spots::find(before, after)
    }

    fn write_result(&self, machine: &mut Machine, field: &str, value: &[Term], _: &str) {
        match *value {
            [whole] => operands::put(machine, field, whole),
            _ => machine.set_bits(field, value),
        }
    }

    fn generic(&self) -> Option<&'static dyn GenericTarget> {
        Some(&Self)
    }

    fn execute_unmodelled(&self, machine: &mut Machine) {
        unmodelled::execute(machine);
    }
}
