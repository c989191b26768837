//! AMDGPU GCN and RDNA, gfx6 to gfx12.
//!
//! One lane of the wave is modelled, and its index is a variable, so what is proved holds for every lane. A vector
//! register holds that lane's 32 bits. See [`wave`] for how the other lanes show in masks.

mod abi;
mod activity;
mod banks;
mod blind_spots;
mod control;
mod frame;
mod generic;
mod grouping;
mod info;
mod joins;
mod kernel;
mod literals;
mod lowering;
mod memory;
mod regions;
mod registers;
mod relocations;
mod scalar;
mod spill_lanes;
mod stragglers;
mod subtargets;
mod timing;
mod unmodelled;
mod vector;
mod view;
mod wave;

use std::sync::LazyLock;

use passproof_mir::{Function, VirtualRegister};
use passproof_smt::{Term, Valuation};

pub use memory::{Direction, Format, Transfer, Unit};
pub use registers::{Bank, subregister_name};
pub use wave::lanes;

use crate::{
    Abi, Architecture, Features, FrameStep, GenericTarget, Gpu, LaneView, Machine, Nesting, Op, PlaceSet, Program,
    Registers, Site, Space, Storage, Table, Target, TargetError, Violation, VirtualClass, WaveFacts, WaveFrame,
};

pub struct Amdgpu;

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let families = [scalar::rows(), control::rows(), timing::rows(), vector::rows(), memory::rows()];
    Table::new(families.into_iter().flatten()).with_generic(generic::rows()).with_family(memory::family)
});

impl Architecture for Amdgpu {
    fn name(&self) -> &'static str {
        "amdgpu"
    }

    fn matches(&self, machine: &str) -> bool {
        machine == "amdgcn"
    }

    fn cpus(&self) -> Vec<&'static str> {
        subtargets::cpus().collect()
    }

    fn features(&self, triple: &str, cpu: &str, attrs: &str) -> Result<Features, TargetError> {
        subtargets::features(triple, cpu, attrs)
    }

    fn table(&self) -> &'static Table {
        &TABLE
    }

    fn register(&self, name: &str) -> Option<Storage> {
        registers::storage(name)
    }

    fn class(&self, target: &Target, name: &str) -> Option<VirtualClass> {
        registers::virtual_class(name, target)
    }

    fn subregister(&self, index: &str) -> Option<(u32, u32)> {
        registers::subregister(index)
    }

    fn abi(&self, target: &Target, function: &Function) -> &'static Abi {
        abi::of(target, function)
    }

    fn preserved(&self, mask: &str) -> Option<&'static [Storage]> {
        abi::preserved(mask)
    }

    fn stack_space(&self) -> Space {
        memory::SCRATCH
    }

    fn stack_grows_down(&self) -> bool {
        false
    }

    fn pointer_bits(&self) -> u32 {
        64
    }

    fn generic(&self) -> Option<&'static dyn GenericTarget> {
        Some(&Self)
    }

    fn execute_unmodelled(&self, machine: &mut Machine) {
        unmodelled::execute(machine);
    }

    fn check(&self, program: &Program, violations: &mut Vec<Violation>) {
        vector::constant_bus::check(program, violations);
        registers::check_accumulators(program, violations);
        for (site, op) in program.ops.iter().enumerate() {
            literals::check(op, site, program.target, violations);
            registers::check_operands(program, site, violations);
            abi::check(op, site, violations);
            unmodelled::check(op, site, program.target, violations);
        }
    }

    /// It takes the VOP3 encoding where the subtarget has no other, and legalises the operands.
    fn is_mended_by_custom_inserter(&self, rule: &str, op: &Op) -> bool {
        match op.opcode() {
            "V_ADD_CO_U32_e32" | "V_SUB_CO_U32_e32" | "V_SUBREV_CO_U32_e32" => {
                matches!(rule, "subtarget" | "constant-bus")
            }
            "V_ADDC_U32_e32" | "V_SUBB_U32_e32" | "V_SUBBREV_U32_e32" => rule == "constant-bus",
            _ => false,
        }
    }

    fn blind_spot(&self, before: &Program, after: &Program) -> Option<&'static str> {
        blind_spots::find(before, after)
    }

    fn finding_family(&self, program: &Program, site: Site) -> Option<&'static str> {
        grouping::family(program, site)
    }

    fn gpu(&self) -> Option<&dyn Gpu> {
        Some(self)
    }
}

impl Gpu for Amdgpu {
    fn mask(&self, target: &Target) -> &'static Storage {
        wave::exec_register(lanes(target))
    }

    fn is_active(&self, machine: &mut Machine) -> Term {
        wave::is_lane_active(machine)
    }

    fn activate_lane(&self, target: &Target, registers: &mut Registers) {
        wave::activate_lane(target, registers);
    }

    fn facts(&self, program: &Program) -> WaveFacts {
        WaveFacts {
            forwarded_reads: spill_lanes::forwarded_reads(program),
            keeps_descriptor: frame::keeps_descriptor(program),
            reserved: frame::reserved(program),
        }
    }

    fn virtual_vectors(&self, program: &Program) -> Vec<VirtualRegister> {
        view::virtual_vectors(program)
    }

    fn kept_across_trips(&self, program: &Program) -> Vec<VirtualRegister> {
        view::kept_across_trips(program)
    }

    fn restated(&self, before: &Function, after: &Function, target: &Target) -> [Option<Function>; 2] {
        lowering::restated(before, after, target)
    }

    fn views(&self, before: &Program, after: &Program) -> Option<[LaneView; 2]> {
        view::of_pair(before, after)
    }

    fn frame_step(&self, before: &Function, after: &Function) -> Option<FrameStep> {
        frame::step(before, after)
    }

    fn frames(&self, step: FrameStep, before: &Program, after: &Program) -> Result<[WaveFrame; 2], &'static str> {
        frame::frames(step, before, after)
    }

    fn set_up_kernel(&self, program: &Program, registers: &mut Registers) {
        kernel::set_up(program, registers);
    }

    fn saved_later(&self, program: &Program) -> PlaceSet {
        frame::saved_later(program)
    }

    fn lacks_frame(&self, program: &Program) -> bool {
        frame::is_missing(program)
    }

    fn enter_block(&self, machine: &mut Machine, block: usize) {
        joins::enter(machine, block);
    }

    fn prepare_copy(&self, machine: &mut Machine) {
        let bank = machine.op().register(0).and_then(|result| Bank::of_register(result, machine.program()));
        if bank.is_some_and(Bank::is_per_lane) {
            wave::in_active_lanes(machine);
        }
    }

    fn nesting(&self, program: &Program) -> Option<Nesting> {
        regions::nesting(program, regions::Trip::OfTheWave)
    }

    fn refined_towards(&self, before: &Program, after: &Program) -> Option<Function> {
        stragglers::recomputed(before, after)
    }

    fn unseen_at(&self, op: &Op) -> Option<&'static Storage> {
        (op.opcode() == "S_ENDPGM").then(|| wave::exec_register(64))
    }

    /// Each dword has two bits, one for each half.
    fn live_lanes(&self, register: Storage, mask: u64) -> Storage {
        let dwords = (0..32).zip(register.places()).filter(|(dword, _)| mask >> (2 * dword) & 3 != 0);
        dwords.map(|(_, &place)| place).collect()
    }

    fn as_loaded(&self, target: &Target, function: &Function) -> Option<Function> {
        wave::with_narrow_vcc(target, function)
    }

    fn idle_state(&self, state: &mut Valuation) {
        wave::set_state(state, 0, 1);
    }

    fn shape_state(&self, target: &Target, state: &mut Valuation, random: &mut dyn FnMut() -> u64) {
        wave::shape_state(target, state, random);
    }
}
