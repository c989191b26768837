//! The procedure call standard, and the variants of it that LLVM's register masks name.

use std::ops::RangeInclusive;
use std::sync::{LazyLock, Mutex, PoisonError};

use rustc_hash::FxHashMap;

use super::hidden::{EXCEPTIONS, FPSR, MODES, THREAD_POINTER};
use super::registers::{self, STACK_POINTER, View};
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

/// The `_scs` masks keep x18 too, which a shadow call stack reserves anyway.
pub(super) fn preserved(mask: &str) -> Option<&'static [Storage]> {
    static LISTS: LazyLock<FxHashMap<&str, Vec<Storage>>> =
        LazyLock::new(|| MASKS.iter().map(|&(name, registers)| (name, list(registers))).collect());
    let (_, name) = mask.split_once("aarch64_")?;
    LISTS.get(name.trim_end_matches("_scs")).map(Vec::as_slice)
}

pub(super) fn reserves_x18(triple: &str) -> bool {
    ["apple", "darwin", "windows", "android", "fuchsia", "ohos"].iter().any(|platform| triple.contains(platform))
}

pub(super) fn of(target: &Target) -> &'static Abi {
    static FEATURES: LazyLock<Vec<String>> = LazyLock::new(|| (0..29).map(|n| format!("reserve-x{n}")).collect());
    static BUILT: LazyLock<Mutex<FxHashMap<Vec<u32>, &'static Abi>>> = LazyLock::new(Mutex::default);
    let reserved = (0..).zip(FEATURES.iter()).filter(|(_, feature)| target.has(feature)).map(|(number, _)| number);
    let mut built = BUILT.lock().unwrap_or_else(PoisonError::into_inner);
    built.entry(reserved.collect()).or_insert_with_key(|reserved| Box::leak(Box::new(with_reserved(reserved))))
}

fn with_reserved(numbers: &[u32]) -> Abi {
    let general = numbers.iter().map(|&number| View::X.storage(number));
    let hidden = [&THREAD_POINTER, &EXCEPTIONS, &MODES].map(|state| Storage::clone(state));
    Abi {
        stack_pointer: Some((View::X.storage(STACK_POINTER), 16)),
        reserved: general.chain(["fpcr", "vg"].into_iter().filter_map(registers::storage)).chain(hidden).collect(),
        callee_saved: list(STANDARD),
        scratch: vec![View::X.storage(30), FPSR.clone()],
    }
}
