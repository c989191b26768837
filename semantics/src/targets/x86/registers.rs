//! The register file, its classes and its subregister indices. AVX-512's masks, x87 and MMX have no model.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::flags;
use crate::{Class, Place, Slot, Storage, VirtualClass};

pub const ACCUMULATOR: usize = 0;
pub const COUNTER: usize = 1;
pub const DATA: usize = 2;
pub const STACK_POINTER: usize = 4;

const LEGACY: [&str; 8] = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"];

/// What instructions change on the side. They count only where the function reads them.
pub(super) const SCRATCH: [&str; 4] = ["rip", "df", "fpsw", "eip"];
/// Those of `mxcsr`, which here holds only the modes.
pub(super) const STICKY_FLAGS: &str = "floating-point exceptions";
/// `fs` and `gs` stand for their segments' bases.
pub(super) const RESERVED: [&str; 10] = ["ssp", "mxcsr", STICKY_FLAGS, "fpcw", "fs", "gs", "cs", "ds", "es", "ss"];

/// The name of the low `bits` bits of a general register.
pub fn general(number: usize, bits: u32) -> String {
    match (LEGACY.get(number), bits) {
        (Some(name), 64) => format!("r{name}"),
        (Some(name), 32) => format!("e{name}"),
        (Some(name), 16) => (*name).to_owned(),
        (Some(name), _) => format!("{}l", name.trim_end_matches('x')),
        (None, 64) => format!("r{number}"),
        (None, 32) => format!("r{number}d"),
        (None, 16) => format!("r{number}w"),
        (None, _) => format!("r{number}b"),
    }
}

/// A general register, or a part of one.
#[derive(Clone, Copy)]
pub(super) struct General {
    pub number: usize,
    pub place: Place,
}

static GENERAL: LazyLock<HashMap<String, General>> = LazyLock::new(|| {
    let mut all = HashMap::new();
    for number in 0..32 {
        let slot = Slot::physical(&general(number, 64), 64);
        let mut add = |name: String, offset: u32, bits: u32| {
            all.insert(name, General { number, place: slot.place(offset, bits) })
        };
        for bits in [8, 16, 32, 64] {
            add(general(number, bits), 0, bits);
        }
        // Only four of these can be encoded. LLVM has the others to track liveness with.
        let (high_byte, high_word) = match LEGACY.get(number) {
            Some(name) => (format!("{}h", name.trim_end_matches('x')), format!("h{name}")),
            None => (format!("r{number}bh"), format!("r{number}wh")),
        };
        add(high_byte, 8, 8);
        add(high_word, 16, 16);
    }
    all
});

impl General {
    pub fn named(name: &str) -> Option<Self> {
        GENERAL.get(name).copied()
    }

    pub fn is_high_byte(self) -> bool {
        self.place.offset() == 8
    }

    pub fn needs_rex(self) -> bool {
        self.number >= 8 || (self.number >= 4 && self.place.bits() == 8)
    }
}

fn is_general(name: &str, bits: u32) -> bool {
    General::named(name)
        .is_some_and(|it| it.place.bits() == bits && (it.place.offset() == 0 || (bits == 8 && it.number < 4)))
}

/// Only an encoding of AVX-512 reaches past 15.
pub(super) fn vector_number(name: &str, prefix: &str) -> Option<u32> {
    name.strip_prefix(prefix)?.parse().ok().filter(|&number| number < 32)
}

fn is_vector(name: &str, prefix: &str) -> bool {
    vector_number(name, prefix).is_some_and(|number| number < 16)
}

pub const GR8: Class = Class::new("gr8", 8, |name| is_general(name, 8));
pub const GR16: Class = Class::new("gr16", 16, |name| is_general(name, 16));
pub const GR32: Class = Class::new("gr32", 32, |name| is_general(name, 32));
pub const GR64: Class = Class::new("gr64", 64, |name| is_general(name, 64));
/// A scalar may stay in a virtual register of a vector's class.
pub const FR32: Class = Class::new("fr32", 0, |name| is_vector(name, "xmm"));
pub const FR64: Class = Class::new("fr64", 0, |name| is_vector(name, "xmm"));
pub const VR128: Class = Class::new("vr128", 128, |name| is_vector(name, "xmm"));
pub const VR256: Class = Class::new("vr256", 256, |name| is_vector(name, "ymm"));
pub(super) const BASE: Class =
    Class::new("gr64", 0, |name| is_general(name, 64) || is_general(name, 32) || name == "rip");
pub(super) const INDEX: Class =
    Class::new("gr64_nosp", 0, |name| (is_general(name, 64) || is_general(name, 32)) && !name.ends_with("sp"));
pub(super) const SEGMENT: Class = Class::new("segment_reg", 0, |name| name.len() == 2 && name.ends_with('s'));

pub const fn class_of(bits: u32) -> Class {
    match bits {
        8 => GR8,
        16 => GR16,
        32 => GR32,
        64 => GR64,
        128 => VR128,
        _ => VR256,
    }
}

pub(super) fn part_of(number: usize, bits: u32) -> Storage {
    Slot::physical(&general(number, 64), 64).place(0, bits).into()
}

/// The half of a YMM register that its XMM register lacks.
pub(super) fn upper_half(name: &str) -> Option<Slot> {
    Some(Slot::physical(&format!("ymm{}_hi", vector_number(name, "xmm")?), 128))
}

pub(super) fn control(name: &str) -> Storage {
    Slot::physical(name, 64).whole().into()
}

pub(super) fn storage(name: &str) -> Option<Storage> {
    if let Some(register) = General::named(name) {
        return Some(register.place.into());
    }
    if vector_number(name, "xmm").is_some() {
        return Some(Slot::physical(name, 128).whole().into());
    }
    if let Some(number) = vector_number(name, "ymm") {
        let low = format!("xmm{number}");
        return Some([Slot::physical(&low, 128), upper_half(&low)?].map(Slot::whole).into_iter().collect());
    }
    match name {
        "eflags" => Some(flags::EFLAGS.clone()),
        _ => (SCRATCH.contains(&name) || RESERVED.contains(&name)).then(|| control(name)),
    }
}

pub(super) fn virtual_class(name: &str) -> Option<VirtualClass> {
    const WIDTHS: [(&str, u32); 10] = [
        ("gr64", 64),
        ("gr32", 32),
        ("gr16", 16),
        ("gr8", 8),
        ("fr16", 32),
        ("fr32", 32),
        ("fr64", 64),
        ("vr128", 128),
        ("vr256", 256),
        ("ccr", 6),
    ];
    let (_, bits) = WIDTHS.into_iter().find(|(prefix, _)| name.starts_with(prefix))?;
    Some(VirtualClass { bits, slot_bits: bits.min(128) })
}

pub(super) fn subregister(index: &str) -> Option<(u32, u32)> {
    match index {
        "sub_8bit" => Some((0, 8)),
        "sub_8bit_hi" => Some((8, 8)),
        "sub_16bit" => Some((0, 16)),
        "sub_16bit_hi" => Some((16, 16)),
        "sub_32bit" => Some((0, 32)),
        "sub_xmm" => Some((0, 128)),
        _ => None,
    }
}
