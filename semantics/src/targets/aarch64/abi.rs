//! The procedure call standard, and the variants of it that LLVM's register masks name.

use std::ops::RangeInclusive;
use std::sync::{LazyLock, Mutex, PoisonError};

use passproof_mir::Function;
use rustc_hash::FxHashMap;

use super::hidden::{EXCEPTIONS, FPSR, MODES, THREAD_POINTER};
use super::registers::{self, STACK_POINTER, View};
use super::scalable;
use crate::{Abi, Storage, Target};

type Registers = &'static [(View, RangeInclusive<u32>)];

const STANDARD: Registers = &[(View::X, 19..=29), (View::D, 8..=15)];

/// Named without the `csr_`, the platform, the `aarch64_` and the `_scs`. The link register is left out, since the
/// call itself writes it.
const MASKS: [(&str, Registers); 16] = [
    ("aapcs", STANDARD),
    ("aapcs_x18", &[(View::X, 18..=29), (View::D, 8..=15)]),
    ("aapcs_win64", &[(View::X, 18..=29), (View::D, 8..=15)]),
    ("aapcs_thisreturn", &[(View::X, 0..=0), (View::X, 19..=29), (View::D, 8..=15)]),
    ("aapcs_swifterror", &[(View::X, 19..=20), (View::X, 22..=29), (View::D, 8..=15)]),
    ("aapcs_swifttail", &[(View::X, 19..=19), (View::X, 21..=21), (View::X, 23..=29), (View::D, 8..=15)]),
    ("aavpcs", &[(View::X, 19..=29), (View::Q, 8..=23)]),
    ("rt_mostregs", &[(View::X, 9..=15), (View::X, 19..=29), (View::D, 8..=15)]),
    ("rt_allregs", &[(View::X, 9..=15), (View::X, 19..=29), (View::Q, 8..=31)]),
    ("allregs", &[(View::X, 0..=29), (View::Q, 0..=31)]),
    ("noregs", &[]),
    ("noneregs", &[(View::X, 29..=29)]),
    ("tls_elf", &[(View::X, 1..=29), (View::Q, 0..=31)]),
    ("tls", &[(View::X, 1..=15), (View::X, 18..=29), (View::Q, 0..=31)]),
    ("stackprobe_windows", &[(View::X, 0..=15), (View::X, 18..=29), (View::Q, 0..=31)]),
    ("cfguard_check", &[(View::X, 0..=8), (View::X, 19..=29), (View::Q, 0..=7), (View::D, 8..=15)]),
];

fn list(registers: Registers) -> Vec<Storage> {
    registers.iter().flat_map(|(view, numbers)| numbers.clone().map(|number| view.storage(number))).collect()
}

/// With `z8` to `z23` and `p4` to `p15`.
const SCALABLE: &str = "sve_aapcs";
/// The same where a vector has 128 bits, so that `q8` is all of `z8`.
const SHORTEST_SCALABLE: &str = "sve_aapcs at 128 bits";

static LISTS: LazyLock<FxHashMap<&str, Vec<Storage>>> = LazyLock::new(|| {
    let scalable = |vector: char| {
        let names = (8..=23).map(|n| format!("{vector}{n}")).chain((4..=15).map(|n| format!("p{n}")));
        list(&[(View::X, 19..=29)]).into_iter().chain(names.filter_map(|name| registers::storage(&name))).collect()
    };
    let plain = MASKS.iter().map(|&(name, registers)| (name, list(registers)));
    plain.chain([(SCALABLE, scalable('z')), (SHORTEST_SCALABLE, scalable('q'))]).collect()
});

/// The `_scs` masks keep x18 too, which a shadow call stack reserves anyway.
pub(super) fn preserved(mask: &str) -> Option<&'static [Storage]> {
    let (_, name) = mask.split_once("aarch64_")?;
    LISTS.get(name.trim_end_matches("_scs")).map(Vec::as_slice)
}

/// The name of the mask that stands for what a function must save.
fn mask_of(convention: Option<&str>, laid_out: &Function) -> Option<&'static str> {
    let scalable = if scalable::vscale(laid_out) == Some(1) { SHORTEST_SCALABLE } else { SCALABLE };
    Some(match convention {
        Some("ccc" | "fastcc" | "swiftcc") => "aapcs",
        Some("aarch64_vector_pcs") => "aavpcs",
        Some("aarch64_sve_vector_pcs") => scalable,
        Some("preserve_mostcc") => "rt_mostregs",
        Some("preserve_allcc") => "rt_allregs",
        Some("preserve_nonecc") => "noneregs",
        Some(_) => return None,
        None if scalable::saves_registers(laid_out) => scalable,
        // It may pass scalable vectors, and have saved nothing by mistake.
        None if scalable::names_registers(laid_out) => return None,
        None => "aapcs",
    })
}

pub(super) fn reserves_x18(triple: &str) -> bool {
    ["apple", "darwin", "windows", "android", "fuchsia", "ohos"].iter().any(|platform| triple.contains(platform))
}

pub(super) fn of(target: &Target) -> &'static Abi {
    saving("aapcs", target)
}

pub(super) fn under(convention: Option<&str>, target: &Target, laid_out: &Function) -> Option<&'static Abi> {
    Some(saving(mask_of(convention, laid_out)?, target))
}

fn saving(mask: &'static str, target: &Target) -> &'static Abi {
    /// A mask, and the numbers of the reserved registers.
    type Key = (&'static str, Vec<u32>);
    static FEATURES: LazyLock<Vec<String>> = LazyLock::new(|| (0..29).map(|n| format!("reserve-x{n}")).collect());
    static BUILT: LazyLock<Mutex<FxHashMap<Key, &'static Abi>>> = LazyLock::new(Mutex::default);
    let reserved = (0..).zip(FEATURES.iter()).filter(|(_, feature)| target.has(feature)).map(|(number, _)| number);
    let mut built = BUILT.lock().unwrap_or_else(PoisonError::into_inner);
    built
        .entry((mask, reserved.collect()))
        .or_insert_with_key(|(mask, reserved)| Box::leak(Box::new(build(mask, reserved))))
}

fn build(mask: &str, numbers: &[u32]) -> Abi {
    let general = numbers.iter().map(|&number| View::X.storage(number));
    let hidden = [&THREAD_POINTER, &EXCEPTIONS, &MODES].map(|state| Storage::clone(state));
    Abi {
        never_listed: Vec::new(),
        pushed_by_call: 0,
        stack_pointer: Some((View::X.storage(STACK_POINTER), 16)),
        reserved: general.chain(["fpcr", "vg"].into_iter().filter_map(registers::storage)).chain(hidden).collect(),
        callee_saved: LISTS[mask].clone(),
        scratch: vec![View::X.storage(30), FPSR.clone()],
    }
}
