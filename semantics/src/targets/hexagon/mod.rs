//! Hexagon's scalar core. HVX registers are unknown here, so a function that uses them is unsupported.

mod blind_spots;
mod definition;
mod form;
mod frame;
mod grouping;
mod hidden;
mod legality;
mod packet;
pub mod registers;
mod rows;
mod slots;
mod syntax;
mod unmodelled;

use std::sync::LazyLock;

use passproof_mir::{Function, Name};
use passproof_smt::{FunctionKind, Symbol, Term};

pub use form::{Address, Extendable, Form, Mode, Predicate, Unit, assembly, needs_extender};
pub use legality::broken_packet_rules;
pub use packet::{MEM_NOSHUF, keeps_memory_order};

use crate::{
    Abi, Architecture, Bundle, Features, FrameConvention, Machine, Op, Program, Site, Space, Storage, Table, Target,
    TargetError, Violation, VirtualClass, Vliw,
};

pub struct Hexagon;

const MEMORY: Space = Space { name: "memory", address_bits: 32 };

/// The first is what llc takes when no CPU is named, in the releases that we know.
const CPUS: &[&str] = &[
    "hexagonv68",
    "generic",
    "hexagonv5",
    "hexagonv55",
    "hexagonv60",
    "hexagonv62",
    "hexagonv65",
    "hexagonv66",
    "hexagonv67",
    "hexagonv67t",
    "hexagonv69",
    "hexagonv71",
    "hexagonv71t",
    "hexagonv73",
    "hexagonv75",
    "hexagonv79",
    "hexagonv81",
];

static TABLE: LazyLock<Table> = LazyLock::new(|| Table::new(rows::all()));

impl Architecture for Hexagon {
    fn name(&self) -> &'static str {
        "hexagon"
    }

    fn matches(&self, machine: &str) -> bool {
        machine == "hexagon"
    }

    fn cpus(&self) -> Vec<&'static str> {
        CPUS.to_vec()
    }

    fn features(&self, _triple: &str, cpu: &str, attrs: &str) -> Result<Features, TargetError> {
        let name = match cpu {
            "" => CPUS[0],
            "generic" => "hexagonv60",
            _ => cpu,
        };
        if !CPUS.contains(&name) {
            return Err(TargetError::unknown_cpu(self, cpu));
        }
        let version = name.strip_prefix("hexagonv").and_then(|digits| digits.trim_end_matches('t').parse().ok());
        let mut features = Features::new(version.ok_or_else(|| TargetError::unknown_cpu(self, cpu))?, ["packets"]);
        for attr in attrs.split(',') {
            if let Some(version) = attr.trim().strip_prefix("+v").and_then(|digits| digits.parse().ok()) {
                features.generation = features.generation.max(version);
            }
        }
        features.set("mem_noshuf", features.generation >= 65);
        features.set("tinycore", name.ends_with('t'));
        features.set("nvs", true);
        features.set("nvj", !name.ends_with('t'));
        features.apply(attrs);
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
        match index {
            "isub_lo" => Some((0, 32)),
            "isub_hi" => Some((32, 32)),
            _ => None,
        }
    }

    fn abi(&self, _: &Target, _: &Function) -> &'static Abi {
        &registers::ABI
    }

    fn preserved(&self, mask: &str) -> Option<&'static [Storage]> {
        (mask == "hexagoncsr").then(|| &registers::ABI.callee_saved[..])
    }

    fn reserved_by_features(&self, target: &Target) -> Vec<Storage> {
        static FEATURES: LazyLock<Vec<String>> = LazyLock::new(|| (6..=28).map(|n| format!("reserved-r{n}")).collect());
        let reserved = FEATURES.iter().filter(|feature| target.has(feature));
        reserved.filter_map(|feature| registers::storage(feature.strip_prefix("reserved-")?)).collect()
    }

    fn frame_convention(&self, target: &Target, laid_out: &Function) -> Option<FrameConvention> {
        frame::convention(target, laid_out)
    }

    fn tracks_extended_arguments(&self) -> bool {
        true
    }

    fn stack_space(&self) -> Space {
        MEMORY
    }

    /// The instructions that take a PC-relative or GP-relative operand add nothing to it, so it is the address.
    fn relocate(&self, flags: &str, address: Term, bits: u32) -> Option<Term> {
        let value = match flags.split(',').map(str::trim).find(|&flag| flag != form::EXTENDED) {
            None | Some("hexagon-pcrel" | "hexagon-gprel") => address,
            Some("hexagon-lo16") => address & 0xffff,
            Some("hexagon-hi16") => address >> 16,
            Some(kind) => Term::apply(FunctionKind::Modelled, Symbol::new(kind, 0), &[address], 32),
        };
        Some(value.resize(bits))
    }

    fn execute_bundle(&self, machine: &mut Machine, bundle: &Bundle) {
        packet::execute(machine, bundle);
    }

    fn execute_unmodelled(&self, machine: &mut Machine) {
        unmodelled::execute(machine);
    }

    fn check(&self, program: &Program, violations: &mut Vec<Violation>) {
        legality::check(program, violations);
    }

    fn jump_table_index(&self, op: &Op) -> Option<usize> {
        (op.opcode() == "L4_loadri_ur" && op.immediate(2) == Some(2)).then_some(1)
    }

    fn blind_spot(&self, before: &Program, after: &Program) -> Option<&'static str> {
        blind_spots::find(before, after)
    }

    fn finding_family(&self, program: &Program, site: Site) -> Option<&'static str> {
        grouping::family(program, site)
    }

    fn vliw(&self) -> Option<&dyn Vliw> {
        Some(self)
    }
}

impl Vliw for Hexagon {
    fn is_predicated(&self, op: &Op) -> bool {
        op.fact::<Form>().is_some_and(|form| form.predicate.is_some())
    }

    fn unforwarded(&self, opcode: Name) -> Name {
        let is_source = |form: &Form| [form.with_new_predicate, form.with_new_value].contains(&Some(opcode));
        let mut sources = self.table().rows().filter(|row| row.opcode != opcode && row.get().is_some_and(is_source));
        let source = if opcode.contains("new") { sources.next() } else { None };
        source.map_or(opcode, |row| self.unforwarded(row.opcode))
    }
}
