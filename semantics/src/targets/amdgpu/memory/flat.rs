//! The FLAT, GLOBAL and SCRATCH families.

use passproof_mir::MemoryOperand;
use passproof_smt::Term;

use super::super::kernel;
use super::super::registers::{scalar, vector};
use super::super::wave::in_active_lanes;
use super::data::{Action, LOADS, STORES, TRUE16, atomics};
use super::location::{Location, Reach, add_offset, astray, is_clear_of_aperture_edges, is_not_negative, working_if};
use super::{CACHE_POLICY, OFFSET, SCRATCH, Unit};
use crate::{Field, Machine, Row, Target};

#[derive(Clone, Copy)]
struct Mode {
    family: &'static str,
    suffix: &'static str,
    unit: Unit,
    /// The widths of the vector and scalar address operands.
    vaddr: Option<u32>,
    saddr: Option<u32>,
    since: u32,
}

const fn mode(
    family: &'static str,
    suffix: &'static str,
    unit: Unit,
    [vaddr, saddr]: [Option<u32>; 2],
    since: u32,
) -> Mode {
    Mode { family, suffix, unit, vaddr, saddr, since }
}

const MODES: &[Mode] = &[
    mode("FLAT", "", Unit::Flat, [Some(64), None], 7),
    mode("GLOBAL", "", Unit::Global, [Some(64), None], 9),
    mode("GLOBAL", "_SADDR", Unit::Global, [Some(32), Some(64)], 9),
    mode("SCRATCH", "", Unit::Scratch, [Some(32), None], 9),
    mode("SCRATCH", "_SADDR", Unit::Scratch, [None, Some(32)], 9),
    mode("SCRATCH", "_SVS", Unit::Scratch, [Some(32), Some(32)], 9),
    mode("SCRATCH", "_ST", Unit::Scratch, [None, None], 9),
];

impl Mode {
    fn exists_on(self, target: &Target) -> bool {
        let is_recent = target.generation() >= 11 || target.has("gfx940-insts");
        match self.suffix {
            "_SVS" => is_recent,
            "_ST" => is_recent || target.has("gfx10-3-insts"),
            _ => target.generation() >= self.since,
        }
    }
}

pub(super) fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for &mode in MODES {
        let mut add = |name: String, suffix: &str, action| {
            rows.push(row(&format!("{}_{name}{}{suffix}", mode.family, mode.suffix), mode, action))
        };
        for &(name, payload) in LOADS {
            add(format!("LOAD_{name}"), "", Action::Load(payload));
            let reaches_lds = match mode.unit {
                Unit::Global => payload.bytes != 8,
                Unit::Scratch => payload.bytes <= 4,
                _ => false,
            };
            if reaches_lds && !payload.is_half() {
                add(format!("LOAD_LDS_{name}"), "", Action::ToLds(payload));
            }
        }
        for &(name, payload) in STORES {
            add(format!("STORE_{name}"), "", Action::Store(payload));
        }
        for &(name, _, action) in TRUE16 {
            add(name.to_owned(), "_t16", action);
        }
        if mode.unit != Unit::Scratch {
            for (suffix, returns) in [("", false), ("_RTN", true)] {
                atomics(returns).for_each(|(name, action)| add(format!("ATOMIC_{name}"), suffix, action));
            }
        }
    }
    rows
}

fn row(opcode: &str, mode: Mode, action: Action) -> Row {
    let vaddr = mode.vaddr.map(|bits| Field::register("vaddr", vector(bits)));
    let saddr = mode.saddr.map(|bits| Field::register("saddr", scalar(bits)));
    let data = action.data_field();
    let operands = match (mode.unit, data) {
        (Unit::Scratch, _) => [data, vaddr, saddr],
        (_, Some(_)) => [vaddr, data, saddr],
        (_, None) => [saddr, vaddr, None],
    };
    let fields = [action.result_field()].into_iter().chain(operands).chain([
        Some(OFFSET),
        Some(CACHE_POLICY),
        action.old_field(),
    ]);
    let row = Row::new(opcode, fields.flatten(), move |m| {
        in_active_lanes(m);
        let location = locate(m, mode.unit);
        action.perform(m, location);
    });
    let row =
        action.transfer(mode.unit).describe(row).only(move |target| mode.exists_on(target) && action.exists_on(target));
    if let Action::ToLds(_) = action { row.reads("m0").reads("exec") } else { reading_state(row, mode) }
}

fn reading_state(row: Row, mode: Mode) -> Row {
    if mode.unit == Unit::Global { row.reads("exec") } else { row.reads("exec").reads("flat_scr") }
}

fn locate(m: &mut Machine, unit: Unit) -> Location {
    let (reach, bits) = match unit {
        Unit::Flat => (Reach::Flat, 64),
        Unit::Global => (Reach::OutsideApertures, 64),
        _ => (Reach::Only(SCRATCH), 32),
    };
    let mut part = |field: &str| if m.op().has(field) { m.get(field).zext(bits) } else { Term::zero(bits) };
    let (saddr, vaddr) = (part("saddr"), part("vaddr"));
    let base = saddr + vaddr;
    let (offset, generation) = (m.get_as("offset", 32).sext(bits), m.target().generation());
    let is_said_global = |operand: &MemoryOperand| matches!(operand.address_space, 1 | 4);
    let operands = &m.op().instruction.memory;
    let address = match unit {
        // The base alone chooses the aperture.
        Unit::Flat if generation >= 9 && (operands.is_empty() || !operands.iter().all(is_said_global)) => {
            add_offset(m, base, offset, is_clear_of_aperture_edges)
        }
        // Until gfx12, the base is unsigned.
        Unit::Scratch if generation < 12 => add_offset(m, base, offset, is_not_negative),
        _ => base + offset,
    };
    let address = if unit == Unit::Scratch { past_scratch_errata(m, address, [saddr, vaddr, offset]) } else { address };
    // A flat access is held to it wherever it leads, since LLVM sets `flat_scr` for any.
    let finds_stack = if unit == Unit::Global { Term::bit(true) } else { kernel::finds_flat_scratch(m) };
    if !finds_stack.is_true() {
        return Location::new(reach, finds_stack.select(address, astray(address, "a flat_scr that is not set up")));
    }
    Location::new(reach, address)
}

fn past_scratch_errata(m: &mut Machine, address: Term, [saddr, vaddr, offset]: [Term; 3]) -> Term {
    let (op, target) = (m.op(), m.target());
    if target.generation() == 11 && op.has("saddr") && op.has("vaddr") {
        let has_no_carry = ((vaddr & 3) + ((saddr + offset) & 3)).ult(4);
        return working_if(m, has_no_carry, address, "a carry in the low bits of a scratch address");
    }
    let is_negative_and_odd = op.immediate("offset").is_some_and(|offset| offset < 0 && offset % 4 != 0);
    if is_negative_and_odd && op.has("vaddr") && target.has("negative-unaligned-scratch-offset-bug") {
        return working_if(m, Term::bit(false), address, "a negative scratch offset that is no multiple of 4");
    }
    address
}
