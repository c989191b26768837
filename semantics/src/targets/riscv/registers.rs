//! The register files, their classes and their subregister indices.

use std::ops::Range;
use std::sync::LazyLock;

use passproof_mir::Operand;

use super::RiscV;
use crate::{Class, Field, Op, Slot, Storage, Target, Trait, VirtualClass};

pub(super) const RETURN_ADDRESS: u32 = 1;
pub(super) const STACK_POINTER: u32 = 2;
/// The numbers of `s0` to `s11`, and of `fs0` to `fs11`.
pub(super) const SAVED: [u32; 12] = [8, 9, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27];

pub(super) static FRM: LazyLock<Storage> = LazyLock::new(|| control("frm"));
pub(super) static FFLAGS: LazyLock<Storage> = LazyLock::new(|| control("fflags"));
/// They belong to extensions that have no model, and calls and inline assembly name them.
pub(super) const OTHER_CONTROLS: [&str; 6] = ["vl", "vtype", "vxrm", "vxsat", "sf_vcix_state", "ssp"];

fn control(name: &str) -> Storage {
    Slot::physical(name, 32).whole().into()
}

fn number(name: &str, letter: char, suffix: &str) -> Option<u32> {
    name.strip_prefix(letter)?.strip_suffix(suffix)?.parse().ok().filter(|&number| number < 32)
}

pub const FPR16: Class = Class::new("fpr16", 16, |name| number(name, 'f', "_h").is_some());
pub const FPR32: Class = Class::new("fpr32", 32, |name| number(name, 'f', "_f").is_some());
pub const FPR64: Class = Class::new("fpr64", 64, |name| number(name, 'f', "_d").is_some());

impl RiscV {
    pub const fn gpr(self) -> Class {
        Class::new("gpr", self.xlen, |name| number(name, 'x', "").is_some())
    }

    /// `s0` to `s7`.
    pub(super) const fn sr07(self) -> Class {
        Class::new("sr07", self.xlen, |name| number(name, 'x', "").is_some_and(|it| SAVED[..8].contains(&it)))
    }

    pub(super) const fn narrow_classes(self) -> [Class; 5] {
        const COMPRESSED: Range<u32> = 8..16;
        [
            Class::new("gprc", self.xlen, |name| number(name, 'x', "").is_some_and(|it| COMPRESSED.contains(&it))),
            Class::new("gprnox0", self.xlen, |name| number(name, 'x', "") > Some(0)),
            Class::new("gprnox0x2", self.xlen, |name| number(name, 'x', "").is_some_and(|it| it != 0 && it != 2)),
            Class::new("fpr32c", 32, |name| number(name, 'f', "_f").is_some_and(|it| COMPRESSED.contains(&it))),
            Class::new("fpr64c", 64, |name| number(name, 'f', "_d").is_some_and(|it| COMPRESSED.contains(&it))),
        ]
    }

    pub(super) const fn pair(self) -> Class {
        Class::new("gprpair", 2 * self.xlen, |name| name == "x0_pair" || name.contains("_x"))
    }

    pub(super) const fn result(self, name: &'static str) -> Field {
        Field::def(name, self.gpr())
    }

    pub(super) const fn source(self, name: &'static str) -> Field {
        Field::register(name, self.gpr())
    }

    pub(super) fn x(self, number: u32) -> Storage {
        let slot = if number == 0 { Slot::zero(self.xlen) } else { Slot::physical(&format!("x{number}"), self.xlen) };
        slot.whole().into()
    }
}

/// The low `bits` bits of a floating-point register.
pub(super) fn f(number: u32, bits: u32) -> Storage {
    Slot::physical(&format!("f{number}_d"), 64).place(0, bits).into()
}

pub(super) fn storage(rv: RiscV, name: &str) -> Option<Storage> {
    let general = [("", rv.xlen), ("_w", 32), ("_h", 16)];
    let general = general.into_iter().find_map(|(suffix, bits)| rv.x(number(name, 'x', suffix)?).slice(0, bits));
    let float = || {
        [("_d", 64), ("_f", 32), ("_h", 16)].into_iter().find_map(|(it, bits)| Some(f(number(name, 'f', it)?, bits)))
    };
    let pair = || {
        let (even, odd) = if name == "x0_pair" { ("x0", "x0") } else { name.split_once('_')? };
        Some([number(even, 'x', "")?, number(odd, 'x', "")?].map(|it| rv.x(it).places()[0]).into_iter().collect())
    };
    let is_control = matches!(name, "frm" | "fflags") || OTHER_CONTROLS.contains(&name);
    general.or_else(float).or_else(pair).or_else(|| is_control.then(|| control(name)))
}

pub(super) fn virtual_class(rv: RiscV, name: &str) -> Option<VirtualClass> {
    let widths = [
        ("gprpair", 2 * rv.xlen),
        ("gprf16", 16),
        ("gprf32", 32),
        ("gpr", rv.xlen),
        ("sr07", rv.xlen),
        ("sp", rv.xlen),
        ("fpr16", 16),
        ("fpr32", 32),
        ("fpr64", 64),
    ];
    // `gprb` and `fprb` are banks.
    let (prefix, bits) = widths.into_iter().find(|(prefix, _)| name.starts_with(prefix) && name != "gprb")?;
    Some(VirtualClass { bits, slot_bits: if prefix == "gprpair" { rv.xlen } else { bits } })
}

pub(super) fn subregister(rv: RiscV, index: &str) -> Option<(u32, u32)> {
    match index {
        "sub_16" => Some((0, 16)),
        "sub_32" => Some((0, 32)),
        "sub_gpr_even" => Some((0, rv.xlen)),
        "sub_gpr_odd" => Some((rv.xlen, rv.xlen)),
        _ => None,
    }
}

/// The base E has 16 registers, and each width of float comes with an extension.
pub(super) fn names_missing_register(op: &Op, target: &Target) -> bool {
    /// That of `ra`, `s0` and `s1`.
    const LONGEST_EMBEDDED_LIST: i64 = 6;
    let is_missing = |name: &str| {
        (target.has("e") && number(name, 'x', "") >= Some(16))
            || (!target.has("f") && number(name, 'f', "_f").is_some())
            || (!target.has("d") && number(name, 'f', "_d").is_some())
    };
    let named = op.instruction.operands[op.list(0)].iter().filter_map(Operand::register);
    let is_code = !op.is(Trait::Meta) && !op.is_assembly();
    (is_code && named.filter_map(|it| it.register.as_physical()).any(|name| is_missing(&name)))
        || (target.has("e") && op.immediate("rlist") > Some(LONGEST_EMBEDDED_LIST))
}
