//! Registers, their classes, and the ABI.

use std::sync::LazyLock;

use super::hidden::{OVERFLOW_WRITTEN, RAISED};
use crate::{Abi, Class, Place, Slot, Storage, VirtualClass};

pub const WORD: Class = Class::new("intregs", 32, |name| number(name, 'r', 32).is_some());
pub const PAIR: Class = Class::new("doubleregs", 64, |name| number(name, 'd', 16).is_some());
pub const PREDICATE: Class = Class::new("predregs", 8, |name| number(name, 'p', 4).is_some());
pub const MODIFIER: Class = Class::new("modregs", 32, |name| number(name, 'm', 2).is_some());
pub(super) const CONTROL: Class =
    Class::new("ctrregs", 32, |name| CONTROLS.contains(&name) || matches!(name, "p3_0" | "usr" | "c8"));
pub(super) const CONTROL_PAIR: Class =
    Class::new("ctrregs64", 64, |name| CONTROL_PAIRS.iter().any(|(pair, _)| *pair == name));

const CONTROLS: &[&str] = &[
    "sa0",
    "lc0",
    "sa1",
    "lc1",
    "c5",
    "m0",
    "m1",
    "pc",
    "ugp",
    "gp",
    "cs0",
    "cs1",
    "upcyclelo",
    "upcyclehi",
    "framelimit",
    "framekey",
    "pktcountlo",
    "pktcounthi",
    "utimerlo",
    "utimerhi",
];

const CONTROL_PAIRS: &[(&str, [&str; 2])] = &[
    ("c1_0", ["sa0", "lc0"]),
    ("c3_2", ["sa1", "lc1"]),
    ("c5_4", ["p3_0", "c5"]),
    ("c7_6", ["m0", "m1"]),
    ("c9_8", ["usr", "pc"]),
    ("c11_10", ["ugp", "gp"]),
    ("cs", ["cs0", "cs1"]),
    ("upcycle", ["upcyclelo", "upcyclehi"]),
    ("c17_16", ["framelimit", "framekey"]),
    ("pktcount", ["pktcountlo", "pktcounthi"]),
    ("utimer", ["utimerlo", "utimerhi"]),
];

/// The user status register, from bit 0. Saturation sets the overflow bit on the side, and compilers drop such
/// writes, so only the rest is compared.
const STATUS: [(&str, u32); 2] = [("usr_ovf", 1), ("usr_modes", 31)];

pub(super) static ABI: LazyLock<Abi> = LazyLock::new(|| {
    let all = |names: &[&str], hidden: &Storage| names.iter().copied().map(named).chain([hidden.clone()]).collect();
    Abi {
        never_listed: Vec::new(),
        pushed_by_call: 0,
        stack_pointer: Some((named("r29"), 8)),
        reserved: all(&["r30", "gp", "ugp", "framekey", "framelimit", "usr_modes"], &OVERFLOW_WRITTEN),
        callee_saved: (16..28).map(|number| word(number).into()).collect(),
        scratch: all(&["pc", "r31", "sa0", "lc0", "sa1", "lc1", "usr_ovf"], &RAISED),
    }
});

fn number(name: &str, letter: char, count: u32) -> Option<u32> {
    let number: u8 = match *name.strip_prefix(letter)?.as_bytes() {
        [units @ b'0'..=b'9'] => units - b'0',
        [tens @ b'1'..=b'9', units @ b'0'..=b'9'] => 10 * (tens - b'0') + (units - b'0'),
        _ => return None,
    };
    Some(number.into()).filter(|&number| number < count)
}

fn word(number: u32) -> Place {
    Slot::physical(&format!("r{number}"), 32).whole()
}

pub(super) fn storage(name: &str) -> Option<Storage> {
    let joined = |parts: &[&str]| parts.iter().flat_map(|part| named(part).places().to_vec()).collect();
    if let Some(pair) = number(name, 'd', 16) {
        return Some(Storage::from_iter([word(2 * pair), word(2 * pair + 1)]));
    }
    if let Some((_, halves)) = CONTROL_PAIRS.iter().find(|(pair, _)| *pair == name) {
        return Some(joined(halves));
    }
    let bits = match name {
        "p3_0" => return Some(joined(&["p0", "p1", "p2", "p3"])),
        "usr" | "c8" => return Some(joined(&STATUS.map(|(field, _)| field))),
        _ if (WORD.admits)(name) || CONTROLS.contains(&name) => 32,
        _ if (PREDICATE.admits)(name) => 8,
        _ => STATUS.iter().find(|(field, _)| *field == name)?.1,
    };
    Some(Slot::physical(name, bits).whole().into())
}

/// A register that the model itself names.
pub(super) fn named(name: &str) -> Storage {
    storage(name).unwrap_or_default()
}

pub(super) fn virtual_class(name: &str) -> Option<VirtualClass> {
    let bits = match name {
        "intregs" | "intregslow8" | "generalsubregs" | "modregs" | "ctrregs" => 32,
        "doubleregs" | "generaldoublelow8regs" | "ctrregs64" => 64,
        "predregs" => 8,
        _ => return None,
    };
    Some(VirtualClass { bits, slot_bits: bits.min(32) })
}

/// The number of a general register, such as 5 for `r5`.
pub fn word_number(name: &str) -> Option<u32> {
    number(name, 'r', 32)
}

/// What the assembler calls the register that MIR calls `name`.
pub(super) fn assembly_name(name: &str) -> String {
    match number(name, 'd', 16) {
        Some(pair) => format!("r{}:{}", 2 * pair + 1, 2 * pair),
        None if name == "cs" => "cs1:0".into(),
        None => name.replace('_', ":"),
    }
}
