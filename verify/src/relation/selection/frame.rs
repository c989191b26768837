//! Selection may align a stack object more, add objects, and describe the stack arguments in its own way.

use passproof_mir::{Function, Operand, Pointer, StackObject, SymbolKind};
use rustc_hash::FxHashMap;

use crate::relation::CHANGED_FRAME;

/// Gives both sides the objects of *after*, and the fixed ones that only *before* has.
pub(super) fn share(before: &mut Function, after: &mut Function) -> Result<(), &'static str> {
    if before.frame.objects == after.frame.objects {
        return Ok(());
    }
    let mut objects = after.frame.objects.clone();
    let mut fixed_ids = FxHashMap::default();
    for old in &before.frame.objects {
        if !old.fixed {
            objects.iter().find(|new| stands_for(new, old)).ok_or(CHANGED_FRAME)?;
            continue;
        }
        if after.frame.objects.iter().any(|new| new.fixed && overlap(new, old) && promises_more(new, old)) {
            return Err(CHANGED_FRAME);
        }
        let same = objects.iter().find(|new| new.fixed && (new.offset, new.size) == (old.offset, old.size));
        let id = same.map(|same| same.id).unwrap_or_else(|| {
            let id = objects.iter().filter(|it| it.fixed).map(|it| it.id.saturating_add(1)).max().unwrap_or(0);
            objects.push(StackObject { id, ..old.clone() });
            id
        });
        fixed_ids.insert(old.id, id);
    }
    renumber_fixed(before, &fixed_ids);
    before.frame.objects.clone_from(&objects);
    after.frame.objects = objects;
    Ok(())
}

fn stands_for(new: &StackObject, old: &StackObject) -> bool {
    let identity = |it: &StackObject| (it.fixed, it.id, it.name, it.size, it.is_spill_slot, it.key("stack-id"));
    identity(new) == identity(old) && new.alignment >= old.alignment
}

fn overlap(one: &StackObject, other: &StackObject) -> bool {
    let end = |it: &StackObject| it.offset.saturating_add_unsigned(it.size.unwrap_or(u64::MAX));
    one.offset < end(other) && other.offset < end(one)
}

fn promises_more(new: &StackObject, old: &StackObject) -> bool {
    (new.is_immutable && !old.is_immutable) || (old.is_aliased && !new.is_aliased)
}

fn renumber_fixed(function: &mut Function, ids: &FxHashMap<u32, u32>) {
    let renumber = |id: &mut u32| *id = ids.get(id).copied().unwrap_or(u32::MAX);
    for instruction in function.instructions_mut() {
        for operand in &mut instruction.operands {
            if let Operand::Symbol(symbol) = operand
                && let SymbolKind::FixedStack(id) = &mut symbol.kind
            {
                renumber(id);
            }
        }
        for operand in &mut instruction.memory {
            if let Pointer::FixedStack(id) = &mut operand.pointer {
                renumber(id);
            }
        }
    }
}
