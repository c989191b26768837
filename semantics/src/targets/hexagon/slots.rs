//! Whether each instruction of a packet can have one of the four slots.

use smallvec::SmallVec;

use super::form::{Form, Mark, Mode, Unit};
use super::packet::is_control;
use super::unmodelled::knowledge;
use crate::{Op, Target, Trait, Unmodelled};

const ANY: u8 = 0b1111;
const SLOT_0: u8 = 0b0001;
const SLOT_1: u8 = 0b0010;

/// The slots of an opcode with no row, where its name tells them, and it has no rule of its own about its company.
pub(super) fn of_unmodelled(opcode: &str) -> Option<u8> {
    let is_plain_access = ["_pbr", "_pci", "_pcr", "_pi", "_pr", "_io"].iter().any(|mode| opcode.ends_with(mode));
    match knowledge(opcode) {
        _ if opcode.starts_with("A2_sv") || matches!(opcode, "HI" | "LO") => Some(ANY),
        _ if opcode.starts_with("dup_") || opcode.contains("new") => None,
        Unmodelled::Pure if opcode != "A4_ext" => Some(0b1100),
        _ if is_plain_access && (opcode.contains("_load") || opcode.contains("_store")) => Some(SLOT_0 | SLOT_1),
        _ => None,
    }
}

/// `in_order` is `:mem_noshuf`.
pub(super) fn fit(members: &[&Op], in_order: bool, target: &Target) -> bool {
    let has = |mark: Mark| members.iter().filter_map(|op| op.fact::<Form>()).any(|form| form.is(mark));
    let allowed = |op: &&Op| {
        let Some(form) = op.fact::<Form>() else { return of_unmodelled(op.opcode()).unwrap_or(ANY) };
        let is_barred = (has(Mark::OnlyAluInSlot1) && form.unit != Unit::Alu32)
            || (has(Mark::NoStoreInSlot1) && op.is(Trait::Stores));
        // Direct jumps got slots 0 and 1 in V62.
        let slots =
            if form.unit == Unit::Jump && form.slots == ANY && target.generation() < 62 { 0b1100 } else { form.slots };
        if is_barred { slots & !SLOT_1 } else { slots }
    };
    let mut choices: SmallVec<[u8; 4]> = members.iter().map(allowed).collect();
    if in_order {
        order_accesses(members, &mut choices);
    }
    assign(members, &choices, 0, u8::MAX)
}

/// Under `:mem_noshuf` the first of two accesses takes slot 1.
fn order_accesses(members: &[&Op], choices: &mut [u8]) {
    let is_access = |op: &Op| op.is(Trait::Loads) || op.is(Trait::Stores);
    let accesses: SmallVec<[usize; 4]> = (0..members.len()).filter(|&index| is_access(members[index])).collect();
    if let [first, second] = accesses[..]
        && !is_moved_behind(members[first])
    {
        choices[first] &= SLOT_1;
        choices[second] &= SLOT_0;
    }
}

/// LLVM's assembler lets a store that needs slot 0 fall out of the order, unless it has one of V2's encodings.
fn is_moved_behind(op: &Op) -> bool {
    op.fact::<Form>().is_some_and(|form| {
        let mode = form.address.map(|address| (address.mode, form.predicate.is_some()));
        let is_v2 = matches!(mode, Some((Mode::Global | Mode::Absolute, false) | (Mode::Offset, true)));
        op.is(Trait::Stores) && form.slots == SLOT_0 && !is_v2
    })
}

/// Slots run from 3 down, so a later branch needs a lower slot than `last_branch`.
fn assign(members: &[&Op], choices: &[u8], taken: u8, last_branch: u8) -> bool {
    let (Some((op, rest)), Some(&allowed)) = (members.split_first(), choices.first()) else { return true };
    let is_branch = is_control(op);
    let mut free = [8, 4, 2, 1].into_iter().filter(|slot| allowed & !taken & slot != 0);
    free.any(|slot| {
        (!is_branch || slot < last_branch)
            && assign(rest, &choices[1..], taken | slot, if is_branch { slot } else { last_branch })
    })
}
