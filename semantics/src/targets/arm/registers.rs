//! Registers, their classes, and what the procedure call standard does with them.

use std::sync::LazyLock;

use passproof_mir::{Function, Register};

use super::hidden::{FP_CONTROL, FP_ROUNDING, STICKY};
use super::stage::Stage;
use super::unmodelled::reads_sticky_flags;
use crate::targets::nzcv::Nzcv;
use crate::{Abi, Class, Slot, Storage, Target, VirtualClass};

pub(super) const GPR: Class = Class::new("gpr", 32, |name| core_number(name).is_some());
pub(super) const NOT_PC: Class = Class::new("gprnopc", 32, |name| core_number(name).is_some_and(|number| number != 15));
/// Neither `sp` nor `pc`, as most Thumb-2 instructions require.
pub(super) const PLAIN: Class = Class::new("rgpr", 32, |name| name == "lr" || numbered(name, 'r', 13).is_some());
pub(super) const PLAIN_OR_ZERO: Class = Class::new("rgpr", 32, |name| name == "zr" || (PLAIN.admits)(name));
pub(super) const LOW: Class = Class::new("tgpr", 32, |name| numbered(name, 'r', 8).is_some());
pub(super) const STACK: Class = Class::new("gprsp", 32, |name| name == "sp");
pub(super) const FLAGS: Class = Class::new("ccr", 4, |name| name == "cpsr");
pub(super) const SINGLE: Class = Class::new("spr", 32, |name| numbered(name, 's', 32).is_some());
pub(super) const HALF: Class = Class::new("hpr", 32, SINGLE.admits);
pub(super) const DOUBLE: Class = Class::new("dpr", 64, |name| numbered(name, 'd', 32).is_some());
pub(super) const QUAD: Class = Class::new("qpr", 128, |name| numbered(name, 'q', 16).is_some());
pub(super) const DOUBLE_PAIR: Class = Class::new("dpair", 128, |name| storage(name).is_some_and(|it| it.bits() == 128));
pub(super) const MVE_QUAD: Class = Class::new("mqpr", 128, |name| numbered(name, 'q', 8).is_some());
pub(super) const LANE_MASK: Class = Class::new("vccr", 32, |name| name == "vpr");

pub(super) static SP: LazyLock<Storage> = LazyLock::new(|| whole("sp", 32));
pub(super) static LR: LazyLock<Storage> = LazyLock::new(|| whole("lr", 32));
pub(super) static FP_FLAGS: LazyLock<Storage> = LazyLock::new(|| whole("fpscr_nzcv", 4));

fn whole(name: &str, bits: u32) -> Storage {
    Slot::physical(name, bits).whole().into()
}

fn numbered(name: &str, prefix: char, count: u32) -> Option<u32> {
    let digits = name.strip_prefix(prefix).filter(|digits| *digits == "0" || !digits.starts_with(['0', '+']))?;
    digits.parse().ok().filter(|&number| number < count)
}

fn core_number(name: &str) -> Option<u32> {
    match name {
        "sp" => Some(13),
        "lr" => Some(14),
        "pc" => Some(15),
        _ => numbered(name, 'r', 13),
    }
}

/// The number that encodes a physical core, single or double register.
pub fn register_number(register: Register) -> Option<u32> {
    let Register::Physical(name) = register else { return None };
    core_number(&name).or_else(|| numbered(&name, 's', 32)).or_else(|| numbered(&name, 'd', 32))
}

pub(super) fn storage(name: &str) -> Option<Storage> {
    match name {
        "cpsr" | "apsr" | "apsr_nzcv" => Some(Nzcv::storage().clone()),
        "fpscr" => Some([FP_CONTROL.whole(), FP_FLAGS.places()[0]].into_iter().collect()),
        "fpscr_nzcv" => Some(FP_FLAGS.clone()),
        "fpscr_rm" => Some(FP_ROUNDING.clone()),
        "p0" => whole("vpr", 32).slice(0, 16),
        // Each instruction of an IT block repeats its own condition, so the block's state tells nothing more.
        "zr" | "itstate" => Some(Slot::zero(32).whole().into()),
        "vpr" | "spsr" | "fpexc" | "fpsid" | "fpinst" | "fpinst2" | "mvfr0" | "mvfr1" | "mvfr2" | "fpcxts"
        | "fpcxtns" | "fpscr_nzcvqc" | "ra_auth_code" => Some(whole(name, 32)),
        _ => {
            let members = name.split('_').map(member).collect::<Option<Vec<_>>>()?;
            Some(members.iter().flat_map(Storage::places).copied().collect())
        }
    }
}

/// A register that can be part of a tuple such as `d1_d2`.
fn member(name: &str) -> Option<Storage> {
    let double = |number: u32| Slot::physical(&format!("d{number}"), 64);
    let core = core_number(name).map(|_| whole(name, 32));
    core.or_else(|| numbered(name, 's', 32).map(|number| double(number / 2).place(number % 2 * 32, 32).into()))
        .or_else(|| numbered(name, 'd', 32).map(|number| double(number).whole().into()))
        .or_else(|| {
            numbered(name, 'q', 16).map(|q| [2 * q, 2 * q + 1].map(|d| double(d).whole()).into_iter().collect())
        })
}

/// Spaced tuples keep room for the registers that they skip, so that subregister indices mean the same in them.
const CLASS_BITS: &[(&str, u32)] = &[
    ("gprpair", 64),
    ("dpairspc", 192),
    ("dtriplespc", 320),
    ("dquadspc", 448),
    ("dpair", 128),
    ("dtriple", 192),
    ("dquad", 256),
    ("qqqqpr", 512),
    ("qqpr", 256),
    ("qpr", 128),
    ("dpr", 64),
    ("gpr", 32),
    ("spr", 32),
    ("hpr", 32),
    ("vccr", 32),
    ("ccr", 4),
    ("cl_fpscr_nzcv", 4),
];

pub(super) fn virtual_class(name: &str) -> Option<VirtualClass> {
    let head = name.split("_with_").next()?;
    let &(family, bits) = CLASS_BITS.iter().find(|(family, _)| head.contains(family))?;
    Some(VirtualClass { bits, slot_bits: bits.min(if family == "gprpair" { 32 } else { 64 }) })
}

/// LLVM names the indices that it derives after their parts, as in `ssub_2_ssub_3_ssub_4_ssub_5`.
pub(super) fn subregister(index: &str) -> Option<(u32, u32)> {
    let words: Vec<&str> = index.split('_').collect();
    let part = |pair: &[&str]| {
        let widths = [("gsub", 32), ("ssub", 32), ("dsub", 64), ("qsub", 128), ("qqsub", 256)];
        let &(_, bits) = widths.iter().find(|(kind, _)| *kind == pair[0])?;
        Some((u32::from(pair.get(1)?.parse::<u8>().ok()?) * bits, bits))
    };
    let join = |low: Option<(u32, u32)>, high: Option<(u32, u32)>| {
        let ((offset, bits), (next, more)) = (low?, high?);
        (offset + bits == next).then_some((offset, bits + more))
    };
    words.chunks(2).map(part).reduce(join)?
}

pub(super) fn storages(names: &str) -> Vec<Storage> {
    names.split_whitespace().filter_map(storage).collect()
}

/// The registers that every variant of the standard keeps.
const ALWAYS_SAVED: &str = "r4 r5 r6 r7 r11 q4 q5 q6 q7";

const MASKS: &[(&str, &str)] = &[
    ("csr_aapcs", "r8 r9 r10"),
    ("csr_aapcs_thisreturn", "r0 r8 r9 r10"),
    ("csr_aapcs_swifterror", "r9 r10"),
    ("csr_aapcs_swifttail", "r8 r9"),
    ("csr_ios", "r8 r10"),
    ("csr_ios_thisreturn", "r0 r8 r10"),
    ("csr_ios_swifterror", "r10"),
    ("csr_ios_swifttail", "r8"),
    ("csr_ios_tlscall", "r1 r2 r3 r8 r10 q0 q1 q2 q3 q8 q9 q10 q11 q12 q13 q14 q15"),
    ("csr_ios_cxx_tls", "r1 r2 r3 r8 r9 r10 r12 q0 q1 q2 q3 q8 q9 q10 q11 q12 q13 q14 q15"),
    ("csr_win_aapcs_cfguard_check", "r8 r9 r10 q0 q1 q2 q3"),
];

pub(super) fn preserved(mask: &str) -> Option<&'static [Storage]> {
    static KEPT: LazyLock<Vec<(&str, Vec<Storage>)>> = LazyLock::new(|| {
        let saved = MASKS.iter().map(|&(mask, more)| (mask, storages(&format!("{ALWAYS_SAVED} {more}"))));
        let doubles = (0..32).filter_map(|number| storage(&format!("d{number}"))).collect();
        saved.chain([("csr_noregs", Vec::new()), ("csr_fpregs", doubles)]).collect()
    });
    KEPT.iter().find(|(name, _)| *name == mask).map(|(_, kept)| &kept[..])
}

/// What a convention depends on: whether the platform is Apple's, the stage, and whether sticky flags are read.
type Variant = (bool, Stage, bool);

static ABIS: LazyLock<Vec<(Variant, Abi)>> = LazyLock::new(|| {
    let mut abis = Vec::new();
    for is_apple in [false, true] {
        for stage in Stage::ALL {
            for has_sticky_flags in [false, true] {
                let mut scratch = storages(if stage == Stage::LaidOut { "pc lr" } else { "pc" });
                scratch.extend(has_sticky_flags.then(|| STICKY.clone()));
                let abi = Abi {
                    never_listed: Vec::new(),
                    pushed_by_call: 0,
                    stack_pointer: Some((SP.clone(), 4)),
                    reserved: vec![FP_CONTROL.whole().into()],
                    callee_saved: preserved(if is_apple { "csr_ios" } else { "csr_aapcs" })
                        .unwrap_or_default()
                        .to_vec(),
                    scratch,
                };
                abis.push(((is_apple, stage, has_sticky_flags), abi));
            }
        }
    }
    abis
});

pub(super) fn abi(target: &Target, function: &Function) -> &'static Abi {
    let is_apple = ["apple", "darwin", "ios"].iter().any(|word| target.triple.contains(word));
    let wanted = (is_apple, Stage::of(function), reads_sticky_flags(function));
    &ABIS.iter().find(|(variant, _)| *variant == wanted).expect("every variant is listed").1
}

/// *After* runs under the convention of *before*, and so at its stage, as a pass may remove the signs of one.
pub(super) fn stage_of(abi: &Abi) -> Stage {
    let listed = ABIS.iter().find(|(_, candidate)| std::ptr::eq(candidate, abi));
    listed.map_or(Stage::Unknown, |&((_, stage, _), _)| stage)
}
