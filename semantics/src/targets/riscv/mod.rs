//! RISC-V, with 32 or 64 bits in a register.
//!
//! Fields have the manual's names: `rd`, `rs1`, `rs2`, `rs3`, `imm` and `rm`.

mod abi;
mod addresses;
mod atomics;
mod bits;
mod boxing;
mod control;
mod extension;
mod float;
mod generic;
mod integer;
mod memory;
mod push_pop;
pub mod registers;
mod subtargets;
mod unmodelled;

use std::sync::LazyLock;

use passproof_mir::Function;
use passproof_mir::ir::IrModule;
use passproof_smt::Term;

pub use memory::Transfer;

use crate::targets::symbols::{self, has_unknown_relocation};
use crate::targets::{has_more, link_register, new_unmodelled_opcode};
use crate::{
    Abi, Architecture, Class, Features, FrameConvention, GenericTarget, Machine, OutliningConvention, Program, Space,
    Storage, Table, Target, TargetError, Violation, VirtualClass,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct RiscV {
    pub xlen: u32,
}

pub const RV32: RiscV = RiscV { xlen: 32 };
pub const RV64: RiscV = RiscV { xlen: 64 };

impl RiscV {
    pub fn of(target: &Target) -> Self {
        Self { xlen: target.architecture.pointer_bits() }
    }

    fn build_table(self) -> Table {
        let families = [
            addresses::rows(self),
            atomics::rows(self),
            bits::rows(self),
            control::rows(self),
            float::rows(self),
            integer::rows(self),
            memory::rows(self),
            push_pop::rows(self),
        ];
        Table::new(families.into_iter().flatten()).with_generic(generic::rows())
    }
}

impl Architecture for RiscV {
    fn name(&self) -> &'static str {
        if *self == RV32 { "riscv32" } else { "riscv64" }
    }

    fn back_end(&self) -> &'static str {
        "riscv"
    }

    fn matches(&self, machine: &str) -> bool {
        machine == self.name()
    }

    fn cpus(&self) -> Vec<&'static str> {
        subtargets::names(*self)
    }

    fn features(&self, _: &str, cpu: &str, attrs: &str) -> Result<Features, TargetError> {
        subtargets::features(*self, cpu, attrs).ok_or_else(|| TargetError::unknown_cpu(self, cpu))
    }

    fn means_alike_on_any_cpu(&self, _: &str) -> bool {
        true
    }

    fn table(&self) -> &'static Table {
        static TABLES: [LazyLock<Table>; 2] =
            [LazyLock::new(|| RV32.build_table()), LazyLock::new(|| RV64.build_table())];
        &TABLES[usize::from(*self == RV64)]
    }

    fn register(&self, name: &str) -> Option<Storage> {
        registers::storage(*self, name)
    }

    fn class(&self, _: &Target, name: &str) -> Option<VirtualClass> {
        registers::virtual_class(*self, name)
    }

    fn subregister(&self, index: &str) -> Option<(u32, u32)> {
        registers::subregister(*self, index)
    }

    fn abi(&self, target: &Target, function: &Function) -> &'static Abi {
        abi::of(target, function)
    }

    fn preserved(&self, mask: &str) -> Option<&'static [Storage]> {
        abi::preserved(*self, mask)
    }

    fn frame_convention(&self, target: &Target, laid_out: &Function) -> Option<FrameConvention> {
        abi::frame_convention(target, laid_out)
    }

    fn stack_space(&self) -> Space {
        Space { name: "memory", address_bits: self.xlen }
    }

    fn relocate(&self, flags: &str, address: Term, bits: u32) -> Option<Term> {
        addresses::relocate(flags, address).map(|value| value.resize(bits))
    }

    fn extends_words_with_sign(&self) -> bool {
        *self == RV64
    }

    fn with_convention_spelt_out(
        &self,
        sides: [&Function; 2],
        ir: Option<&IrModule>,
        target: &Target,
    ) -> Option<[Function; 2]> {
        extension::with_promises(sides, ir.filter(|_| *self == RV64)?, target)
    }

    fn outlining(&self, target: &Target) -> Option<&'static OutliningConvention> {
        Some(if target.has("zicfilp") { &control::GUARDED_OUTLINING } else { &control::OUTLINING })
    }

    fn flags_open_to_assembly(&self) -> Option<Storage> {
        Some(registers::FFLAGS.clone())
    }

    fn more_classes(&self) -> Vec<Class> {
        self.narrow_classes().into()
    }

    fn check(&self, program: &Program, violations: &mut Vec<Violation>) {
        let known = program.ops.iter().enumerate().filter(|_| program.target.unknown.is_none());
        for (site, _) in known.filter(|(_, op)| registers::names_missing_register(op, program.target)) {
            violations.push(Violation::new("subtarget", site, "this subtarget has no such register").tolerated());
        }
    }

    fn runs_label_of(&self, opcode: &str) -> bool {
        opcode == "AUIPC"
    }

    fn write_result(&self, machine: &mut Machine, field: &str, value: &[Term], _: &str) {
        match *value {
            [whole] => float::put(machine, field, whole),
            _ => machine.set_bits(field, value),
        }
    }

    fn execute_unmodelled(&self, machine: &mut Machine) {
        unmodelled::execute(machine);
    }

    fn blind_spot(&self, before: &Program, after: &Program) -> Option<&'static str> {
        if has_unknown_relocation(before, after, addresses::has_relocation)
            || has_more(before, after, addresses::has_misplaced_offset)
        {
            return Some("a symbol in an operand that may have no relocation for it");
        }
        if symbols::is_reached_more_directly(before, after, addresses::reach) {
            return Some(symbols::MORE_DIRECT);
        }
        if boxing::unboxed_reads(after) > boxing::unboxed_reads(before) {
            return Some("a narrow float that may not be NaN-boxed");
        }
        new_unmodelled_opcode(before, after)
            .or_else(|| control::blind_spot(before, after))
            .or_else(|| atomics::blind_spot(before, after))
            .or_else(|| link_register::new_write(before, after, &self.x(registers::RETURN_ADDRESS)))
    }

    fn generic(&self) -> Option<&'static dyn GenericTarget> {
        Some(if *self == RV32 { &RV32 } else { &RV64 })
    }
}
