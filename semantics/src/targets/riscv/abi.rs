//! The calling conventions of the psABI, and what `RISCVFrameLowering` does.

use std::sync::{LazyLock, Mutex, PoisonError};

use passproof_mir::{Function, Operand};
use rustc_hash::FxHashMap;

use super::registers::{FFLAGS, FRM, OTHER_CONTROLS, RETURN_ADDRESS, SAVED, STACK_POINTER, f, storage};
use super::{RV32, RV64, RiscV};
use crate::{Abi, FrameConvention, Storage, Target};

const GLOBAL_POINTER: u32 = 3;
const THREAD_POINTER: u32 = 4;

/// By the letter that ends the name of the ABI.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Variant {
    Embedded,
    Soft,
    Single,
    Double,
}

/// Each with the features that `-target-abi` sets for it, and its register mask.
const VARIANTS: [(Variant, [&str; 2], &str); 4] = [
    (Variant::Embedded, ["abi=ilp32e", "abi=lp64e"], "csr_ilp32e_lp64e"),
    (Variant::Soft, ["abi=ilp32", "abi=lp64"], "csr_ilp32_lp64"),
    (Variant::Single, ["abi=ilp32f", "abi=lp64f"], "csr_ilp32f_lp64f"),
    (Variant::Double, ["abi=ilp32d", "abi=lp64d"], "csr_ilp32d_lp64d"),
];

impl Variant {
    fn of_mask(mask: &str) -> Option<Self> {
        VARIANTS.iter().find(|(_, _, own)| *own == mask).map(|it| it.0)
    }

    /// The option says, or else the function's calls do. LLVM's default goes by the extensions.
    fn of(target: &Target, function: &Function) -> Self {
        let given = VARIANTS.iter().find(|(_, names, _)| names.iter().any(|name| target.has(name))).map(|it| it.0);
        let of_call = |operand: &Operand| match operand {
            Operand::RegisterMask(mask) => Self::of_mask(mask),
            _ => None,
        };
        let shown = given.or_else(|| function.instructions().flat_map(|it| &it.operands).find_map(of_call));
        // What an unknown CPU has shows in the registers that the function names.
        let names = |suffix: &str| {
            let mut registers =
                function.instructions().flat_map(|it| it.registers()).filter_map(|it| it.register.as_physical());
            target.unknown.is_some() && registers.any(|name| name.ends_with(suffix))
        };
        shown.unwrap_or_else(|| {
            match (target.has("e"), target.has("d") || names("_d"), target.has("f") || names("_f")) {
                (true, ..) => Self::Embedded,
                (_, true, _) => Self::Double,
                (_, _, true) => Self::Single,
                _ => Self::Soft,
            }
        })
    }

    /// The return address is left out, since the call itself writes it.
    fn saved(self, rv: RiscV) -> Vec<Storage> {
        let general = SAVED.iter().take(if self == Self::Embedded { 2 } else { SAVED.len() }).map(|&it| rv.x(it));
        let float_bits = [(Self::Single, 32), (Self::Double, 64)].into_iter().filter(|it| it.0 == self);
        general.chain(float_bits.flat_map(|(_, bits)| SAVED.map(|number| f(number, bits)))).collect()
    }

    fn stack_alignment(self, rv: RiscV) -> u32 {
        if self == Self::Embedded { rv.xlen / 8 } else { 16 }
    }
}

/// Of the widest float that goes in a floating-point register.
pub(super) fn float_bits(target: &Target, function: &Function) -> u32 {
    match Variant::of(target, function) {
        Variant::Double => 64,
        Variant::Single => 32,
        Variant::Soft | Variant::Embedded => 0,
    }
}

pub(super) fn preserved(rv: RiscV, mask: &str) -> Option<&'static [Storage]> {
    static LISTS: LazyLock<[[Vec<Storage>; 4]; 2]> =
        LazyLock::new(|| [RV32, RV64].map(|rv| VARIANTS.map(|(variant, ..)| variant.saved(rv))));
    if mask == "csr_noregs" {
        return Some(&[]);
    }
    Some(&LISTS[usize::from(rv == RV64)][Variant::of_mask(mask)? as usize])
}

pub(super) fn of(target: &Target, function: &Function) -> &'static Abi {
    /// The width, the variant, and the numbers of the registers that features reserve.
    type Key = (u32, Variant, Vec<u32>);
    static FEATURES: LazyLock<Vec<String>> = LazyLock::new(|| (0..32).map(|n| format!("reserve-x{n}")).collect());
    static BUILT: LazyLock<Mutex<FxHashMap<Key, &'static Abi>>> = LazyLock::new(Mutex::default);
    let reserved = (THREAD_POINTER + 1..32).filter(|&number| target.has(&FEATURES[number as usize]));
    let key = (RiscV::of(target).xlen, Variant::of(target, function), reserved.collect());
    let mut built = BUILT.lock().unwrap_or_else(PoisonError::into_inner);
    built.entry(key).or_insert_with_key(|(xlen, variant, reserved)| {
        Box::leak(Box::new(build(RiscV { xlen: *xlen }, *variant, reserved)))
    })
}

fn build(rv: RiscV, variant: Variant, reserved: &[u32]) -> Abi {
    let general = [GLOBAL_POINTER, THREAD_POINTER].iter().chain(reserved).map(|&number| rv.x(number));
    let others = OTHER_CONTROLS.iter().filter_map(|name| storage(rv, name));
    Abi {
        never_listed: Vec::new(),
        stack_pointer: Some((rv.x(STACK_POINTER), variant.stack_alignment(rv))),
        pushed_by_call: 0,
        reserved: general.chain([FRM.clone(), FFLAGS.clone()]).chain(storage(rv, "ssp")).collect(),
        callee_saved: variant.saved(rv),
        scratch: others.take(OTHER_CONTROLS.len() - 1).chain([rv.x(RETURN_ADDRESS)]).collect(),
    }
}

pub(super) fn frame_convention(target: &Target, laid_out: &Function) -> Option<FrameConvention> {
    // Routines of the runtime library then stand for the prologue and the epilogue.
    if target.has("save-restore") {
        return None;
    }
    let rv = RiscV::of(target);
    let alignment = Variant::of(target, laid_out).stack_alignment(rv).into();
    let is_realigned = laid_out.frame.objects.iter().any(|object| !object.fixed && object.alignment > alignment);
    Some(FrameConvention {
        stack_alignment: alignment,
        link_register: Some(rv.x(RETURN_ADDRESS)),
        frame_pointer: rv.x(SAVED[0]),
        base_pointer: Some(rv.x(SAVED[1])),
        may_need_base_pointer: is_realigned && laid_out.frame.has_variable_size(),
        first_argument: 0,
        record: None,
        always_reserves_call_frame: false,
    })
}
