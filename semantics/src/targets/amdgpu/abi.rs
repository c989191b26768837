//! The calling conventions.
//!
//! The stack pointer counts bytes of the whole wave, so it is only a reserved register here.
//!
//! LLVM 21 halved the callee-saved SGPRs and kept the mask's name. So that code of neither convention is blamed, calls
//! keep the larger set, and returns are held to the smaller unless an older llc printed the function. Where the other
//! convention could give another verdict, [`blind_spot`] withholds the proof.

use std::ops::RangeInclusive;
use std::sync::{LazyLock, Mutex, PoisonError};

use passproof_mir::{Function, Instruction, Register};
use rustc_hash::FxHashMap;

use super::info::{Release, is_entry_function};
use super::registers::named;
use crate::{Abi, Liveness, Op, PlaceSet, Program, Site, Storage, Target, Trait, Violation};

const RESERVED: &[&str] = &[
    "exec",
    "mode",
    "flat_scr",
    "sgpr32",
    "sp_reg",
    "fp_reg",
    "private_rsrc_reg",
    "src_shared_base",
    "src_private_base",
];

const RETURN_ADDRESS: &str = "sgpr30_sgpr31";
pub(super) const DESCRIPTOR: &str = "sgpr0_sgpr1_sgpr2_sgpr3";

const KEPT_SGPRS: [RangeInclusive<u32>; 1] = [30..=105];
const SAVED_SGPRS: [RangeInclusive<u32>; 5] = [33..=39, 48..=55, 64..=71, 80..=87, 96..=105];
/// Callee-saved until LLVM 21.
const FORMER_SGPRS: [RangeInclusive<u32>; 4] = [40..=47, 56..=63, 72..=79, 88..=95];
const GRAPHICS_SGPRS: [RangeInclusive<u32>; 3] = [4..=31, 33..=34, 64..=105];

static FORMER: LazyLock<Vec<Storage>> = LazyLock::new(|| sgprs(&FORMER_SGPRS).collect());

fn sgprs(ranges: &[RangeInclusive<u32>]) -> impl Iterator<Item = Storage> {
    ranges.iter().cloned().flatten().map(|number| named(&format!("sgpr{number}")))
}

fn saved(scalars: &[RangeInclusive<u32>], with_accumulators: bool) -> Vec<Storage> {
    let vgprs = (40..256).filter(|number| number & 8 != 0).map(|number| format!("vgpr{number}"));
    let mut saved: Vec<Storage> = sgprs(scalars).chain(vgprs.map(|name| named(&name))).collect();
    if with_accumulators {
        saved.extend((32..256).map(|number| named(&format!("agpr{number}"))));
    }
    saved
}

/// A callable function may end the program too, where it traps.
fn has_no_caller(function: &Function) -> bool {
    let has = |opcodes: &[&str]| function.instructions().any(|each| opcodes.contains(&each.opcode.as_str()));
    has(&["S_ENDPGM", "SI_RETURN_TO_EPILOG"])
        && !has(&["SI_RETURN", "S_SETPC_B64_return", "SI_TCRETURN", "SI_TCRETURN_GFX"])
}

/// What a function's convention depends on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Convention {
    has_caller: bool,
    saves_accumulators: bool,
    saves_former: bool,
    /// `SI_RETURN` and tail calls need the return address where the function found it, and do not name it.
    saves_return_address: bool,
    /// The caller has put the stack's descriptor there.
    reserves_descriptor: bool,
}

impl Convention {
    fn abi(self) -> Abi {
        let mut abi = Abi { reserved: RESERVED.iter().map(|name| named(name)).collect(), ..Abi::default() };
        abi.never_listed.push("m0");
        if self.reserves_descriptor {
            abi.reserved.push(named(DESCRIPTOR));
        }
        if !self.has_caller {
            return abi;
        }
        abi.callee_saved = saved(&SAVED_SGPRS, self.saves_accumulators);
        if self.saves_former {
            abi.callee_saved.extend_from_slice(&FORMER);
        }
        if self.saves_return_address {
            abi.callee_saved.extend(sgprs(&[30..=31]));
        }
        abi
    }
}

pub(super) fn of(target: &Target, function: &Function) -> &'static Abi {
    static BUILT: LazyLock<Mutex<FxHashMap<Convention, &'static Abi>>> = LazyLock::new(Mutex::default);
    let descriptor = function.key("scratchRSrcReg").and_then(|name| name.strip_prefix('$'));
    let convention = Convention {
        has_caller: !has_no_caller(function),
        saves_accumulators: target.has("gfx90a-insts"),
        saves_former: Release::of(function) == Some(Release::Before21),
        saves_return_address: function
            .instructions()
            .any(|each| each.opcode.starts_with("SI_TCRETURN") || each.opcode == "SI_RETURN")
            || !function.instructions().any(|each| each.opcode == "S_SETPC_B64_return"),
        reserves_descriptor: descriptor == Some(DESCRIPTOR)
            && !is_entry_function(function)
            && !has_flat_scratch(target),
    };
    let mut built = BUILT.lock().unwrap_or_else(PoisonError::into_inner);
    built.entry(convention).or_insert_with(|| Box::leak(Box::new(convention.abi())))
}

/// Whether the stack is reached without a descriptor.
pub(super) fn has_flat_scratch(target: &Target) -> bool {
    target.generation() >= 11 || target.has("gfx940-insts") || target.has("enable-flat-scratch")
}

pub(super) fn preserved(mask: &str) -> Option<&'static [Storage]> {
    static SETS: LazyLock<[[Vec<Storage>; 2]; 2]> = LazyLock::new(|| {
        [&KEPT_SGPRS[..], &GRAPHICS_SGPRS].map(|sgprs| [false, true].map(|accumulators| saved(sgprs, accumulators)))
    });
    let (is_graphics, with_accumulators) = match mask {
        "csr_amdgpu" | "csr_amdgpu_highregs" => (false, false),
        "csr_amdgpu_gfx90ainsts" | "csr_amdgpu_highregs_with_agprs" => (false, true),
        "csr_amdgpu_si_gfx" => (true, false),
        "csr_amdgpu_si_gfx_gfx90ainsts" | "csr_amdgpu_si_gfx_with_agprs" => (true, true),
        "csr_amdgpu_noregs" => return Some(&[]),
        _ => return None,
    };
    Some(&SETS[usize::from(is_graphics)][usize::from(with_accumulators)])
}

pub(super) fn check(op: &Op, site: Site, found: &mut Vec<Violation>) {
    if op.opcode() == "SI_CALL" && matches!(op.register(0), Some(Register::Physical(name)) if name != RETURN_ADDRESS) {
        let detail = format!("the callee looks for its return address in ${RETURN_ADDRESS}");
        found.push(Violation::new("register-class", site, detail).tolerated());
    }
}

pub(super) fn blind_spot(before: &Program, after: &Program) -> Option<&'static str> {
    let release = Release::of(before.function).or_else(|| Release::of(after.function));
    // If *before* itself relies on such a register, it is code of the older convention.
    if release != Some(Release::Before21) && keeps_former_across_call(after) && !keeps_former_across_call(before) {
        return Some("an SGPR across a call that only LLVM 20 and older keep");
    }
    let is_settled = release == Some(Release::Since21) || Release::of(before.function).is_some();
    let returns_allocated = before.function.classes.is_empty() && before.ops.iter().any(|op| op.is(Trait::Return));
    if !is_settled
        && returns_allocated
        && !has_no_caller(before.function)
        && former_writes(before) != former_writes(after)
    {
        return Some("a changed write to an SGPR that LLVM 20 and older must restore");
    }
    None
}

fn is_former(storage: &Storage) -> bool {
    storage.places()[0].slot.is_physical() && FORMER.iter().any(|former| former.overlaps(storage))
}

fn former_writes<'p>(program: &'p Program) -> Vec<&'p Instruction> {
    program.ops.iter().filter(|op| op.defs().any(|(_, storage)| is_former(storage))).map(|op| op.instruction).collect()
}

fn keeps_former_across_call(program: &Program) -> bool {
    let has_changed_mask = |op: &Op| matches!(op.mask(), Some("csr_amdgpu" | "csr_amdgpu_gfx90ainsts"));
    if !program.ops.iter().any(has_changed_mask) {
        return false;
    }
    let liveness = Liveness::of(program);
    let holds_former = |live: &PlaceSet| FORMER.iter().any(|former| live.overlaps(former));
    for (index, block) in program.blocks.iter().enumerate() {
        let mut live = liveness.out_of(program, index);
        for op in program.ops[block.sites.clone()].iter().rev() {
            if has_changed_mask(op) && !op.is(Trait::Return) && holds_former(&live) {
                return true;
            }
            Liveness::step_back(program, op, &mut live);
        }
    }
    false
}
