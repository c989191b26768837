//! Registers, their classes and subregister indices. Every slot is a dword, but for `scc`.

use std::sync::LazyLock;

use passproof_mir::{Register, RegisterFlag, RegisterOperand};

use super::wave::lanes;
use crate::{Class, FieldKind, Op, Program, Site, Slot, Storage, Target, Violation, VirtualClass};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bank {
    Scalar,
    Vector,
    /// The matrix unit's vector registers.
    Accumulator,
}

/// Each is `NAME_lo` and `NAME_hi` together.
const PAIRS: &[&str] = &[
    "exec",
    "vcc",
    "flat_scr",
    "xnack_mask",
    "tba",
    "tma",
    "src_shared_base",
    "src_shared_limit",
    "src_private_base",
    "src_private_limit",
];

/// Names, with how many dwords they hold. The `_reg` ones stand in for registers that are chosen later.
const SINGLES: &[(&str, u32)] = &[("m0", 1), ("mode", 1), ("sp_reg", 1), ("fp_reg", 1), ("private_rsrc_reg", 4)];

const ZEROS: &[(&str, u32)] = &[("sgpr_null", 1), ("sgpr_null64", 2), ("sgpr_null128", 4), ("sgpr_null256", 8)];

pub(super) static SCC: LazyLock<Storage> = LazyLock::new(|| named("scc"));
pub(super) static M0: LazyLock<Storage> = LazyLock::new(|| named("m0"));
pub(super) static MODE: LazyLock<Storage> = LazyLock::new(|| named("mode"));

pub(super) fn named(name: &str) -> Storage {
    storage(name).unwrap_or_default()
}

pub(super) fn storage(name: &str) -> Option<Storage> {
    let dword = |name: &str| Slot::physical(name, 32).whole();
    let size_in = |table: &[(&str, u32)]| table.iter().find(|entry| entry.0 == name).map(|entry| entry.1);
    let halves = [("_lo16", 0), ("_hi16", 16)];
    if let Some((whole, offset)) = halves.iter().find_map(|&(end, offset)| Some((name.strip_suffix(end)?, offset))) {
        return storage(whole)?.slice(offset, 16);
    }
    if name == "scc" {
        return Some(Slot::physical(name, 1).whole().into());
    }
    if PAIRS.contains(&name) {
        return Some(["lo", "hi"].iter().map(|half| dword(&format!("{name}_{half}"))).collect());
    }
    if let Some(dwords) = size_in(ZEROS) {
        return Some((0..dwords).map(|_| Slot::zero(32).whole()).collect());
    }
    if let Some(dwords @ 2..) = size_in(SINGLES) {
        return Some((0..dwords).map(|index| dword(&format!("{name}.sub{index}"))).collect());
    }
    let is_half =
        name.strip_suffix("_lo").or_else(|| name.strip_suffix("_hi")).is_some_and(|pair| PAIRS.contains(&pair));
    if is_half || size_in(SINGLES).is_some() {
        return Some(dword(name).into());
    }
    name.split('_').map(|part| is_numbered(part).then(|| dword(part))).collect()
}

fn is_numbered(name: &str) -> bool {
    let number = ["sgpr", "vgpr", "agpr", "ttmp"].iter().find_map(|file| name.strip_prefix(file));
    number.is_some_and(|number| number.parse::<u8>().is_ok())
}

pub(super) fn virtual_class(name: &str, target: &Target) -> Option<VirtualClass> {
    if name.contains("_lo16") || name.contains("_hi16") {
        return Some(VirtualClass { bits: 16, slot_bits: 16 });
    }
    let bits = match name.split('_').find_map(|word| word.parse().ok())? {
        1 => lanes(target),
        bits => bits,
    };
    ((16..=1024).contains(&bits) && bits % bits.min(32) == 0).then(|| VirtualClass { bits, slot_bits: bits.min(32) })
}

pub(super) fn subregister(index: &str) -> Option<(u32, u32)> {
    let mut dwords = index.split('_').map_while(|word| word.strip_prefix("sub")?.parse::<u8>().ok().map(u32::from));
    let first = dwords.next();
    match index.rsplit('_').next()? {
        "lo16" => Some((32 * first.unwrap_or(0), 16)),
        "hi16" => Some((32 * first.unwrap_or(0) + 16, 16)),
        _ => Some((32 * first?, 32 * (1 + dwords.count() as u32))),
    }
}

/// The index of `dwords` dwords from dword `first`.
pub fn subregister_name(first: u32, dwords: u32) -> String {
    (first..first + dwords).map(|index| format!("sub{index}")).collect::<Vec<_>>().join("_")
}

impl Bank {
    /// Of a physical register or a register class.
    pub fn of(name: &str) -> Self {
        match name.as_bytes() {
            [b'a', b'g' | b'r', ..] => Self::Accumulator,
            [b'a', b'v', ..] | [b'v', b'g' | b'r' | b's', ..] if name != "vreg_1" => Self::Vector,
            _ => Self::Scalar,
        }
    }

    pub(super) fn of_register(register: Register, program: &Program) -> Option<Self> {
        match register {
            Register::Physical(name) => Some(Self::of(&name)),
            Register::Virtual(id) => program.function.classes.get(&id).map(|class| Self::of(class)),
            Register::None => None,
        }
    }

    pub fn is_per_lane(self) -> bool {
        self != Self::Scalar
    }

    /// A class that every instruction of this bank takes.
    pub fn class(self, dwords: u32, target: &Target) -> String {
        let even = if target.has("gfx90a-insts") { "_align2" } else { "" };
        match (self, 32 * dwords) {
            (Self::Scalar, bits) => format!("sgpr_{bits}"),
            (Self::Vector, 32) => "vgpr_32".into(),
            (Self::Vector, bits) => format!("vreg_{bits}{even}"),
            (Self::Accumulator, 32) => "agpr_32".into(),
            (Self::Accumulator, bits) => format!("areg_{bits}{even}"),
        }
    }
}

pub(super) fn check_accumulators(program: &Program, violations: &mut Vec<Violation>) {
    let is_accumulator = |register: Register| Bank::of_register(register, program) == Some(Bank::Accumulator);
    let uses_one = |op: &Op| op.instruction.registers().any(|named| is_accumulator(named.register));
    if !program.target.has("mai-insts")
        && let Some(site) = program.ops.iter().position(uses_one)
    {
        violations.push(Violation::new("subtarget", site, "this subtarget has no accumulation registers"));
    }
}

/// A virtual register is of the bank that its field takes, and from gfx90a a vector tuple starts at an even register.
pub(super) fn check_operands(program: &Program, site: Site, violations: &mut Vec<Violation>) {
    let op = &program.ops[site];
    let Some(row) = op.row else { return };
    let is_scalar_source = |used: &RegisterOperand| {
        !used.is(RegisterFlag::Implicit)
            && Bank::of_register(used.register, program).is_some_and(|it| !it.is_per_lane())
    };
    if op.opcode().starts_with("V_ACCVGPR_WRITE")
        && !program.target.has("gfx90a-insts")
        && op.instruction.uses().any(is_scalar_source)
    {
        violations.push(
            Violation::new("register-class", site, "until gfx90a, the source is a VGPR or a constant").tolerated(),
        );
    }
    for (position, (field, operand)) in row.fields.iter().zip(&op.instruction.operands).enumerate() {
        let (FieldKind::Def(class) | FieldKind::Use(class) | FieldKind::Source(class)) = field.kind else { continue };
        let detail = match operand.register().map(|named| named.register) {
            Some(Register::Virtual(id)) => {
                let is_selected = |name: &str| name.contains("reg_") || name.contains("gpr_");
                let own = program.function.classes.get(&id);
                if own.is_none_or(|own| !is_selected(own) || (class.admits)(own)) {
                    continue;
                }
                format!("{} must be in {}", field.name, class.name)
            }
            Some(Register::Physical(name)) if is_odd_tuple(&name) && program.target.has("gfx90a-insts") => {
                format!("{} must start at an even register", field.name)
            }
            Some(Register::Physical(_)) if op.storage(position).is_some_and(|it| has_other_width(it, class)) => {
                format!("{} must have {} bits", field.name, class.bits)
            }
            _ => continue,
        };
        violations.push(Violation::new("register-class", site, detail).tolerated());
    }
}

/// A half of a register may stand where all of it is listed, and `sgpr_null` is of any width.
fn has_other_width(register: &Storage, class: Class) -> bool {
    class.bits != 0 && register.bits().max(32) != class.bits.max(32) && !register.places()[0].slot.is_zero()
}

fn is_odd_tuple(name: &str) -> bool {
    name.split_once('_').is_some_and(|(first, rest)| {
        !is_scalar(first) && rest.contains("gpr") && first.ends_with(['1', '3', '5', '7', '9'])
    })
}

fn is_scalar(name: &str) -> bool {
    !Bank::of(name).is_per_lane()
}

pub(super) const fn scalar(bits: u32) -> Class {
    Class::new("scalar registers", bits, is_scalar)
}

pub(super) const fn vector(bits: u32) -> Class {
    Class::new("vector registers", bits, |name| !is_scalar(name))
}

pub(super) const fn either(bits: u32) -> Class {
    Class::new("scalar or vector registers", bits, |_| true)
}

/// As wide as the wave.
pub(super) const MASK: Class = scalar(0);
