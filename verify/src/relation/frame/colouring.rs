//! `stack-coloring` gives objects whose lifetimes do not meet one address, and removes the lifetime markers.
//!
//! Any such choice of addresses is one that *before* allows. So the same merge is made in *before*, once its lifetimes
//! are seen to permit it, and the two are then compared as usual.

use passproof_mir::ir::IrModule;
use passproof_mir::{Function, Instruction, MemoryOperand, Name, Operand, Pointer, SymbolKind};
use passproof_semantics::{ObjectId, Program, Target};
use rustc_hash::{FxHashMap, FxHashSet};

use super::lifetimes::{Start, is_marker, overlap};
use super::{CHANGED_FRAME, FrameRelation, objects_named_by};
use crate::Options;

const STALE_ALIAS_INFORMATION: &str = "alias information that outlasts a merge of stack objects";

/// For each object that is gone, the one that has taken its place.
type Merges = FxHashMap<u32, u32>;

pub(in crate::relation) struct Coloured {
    pub before: Function,
    /// What the IR of *before* says of distinct `alloca`s no longer holds.
    pub has_merged: bool,
}

/// `None` unless `after` has lost all the lifetime markers of `before`, and nothing else.
pub(in crate::relation) fn apply(
    before: &Function,
    after: &Function,
    target: &Target,
    &Options { ir, later_ir, .. }: &Options,
) -> Option<Result<Coloured, FrameRelation>> {
    if !before.instructions().any(is_marker) || after.instructions().any(is_marker) {
        return None;
    }
    let mut merged = before.clone();
    merged.blocks.iter_mut().for_each(|block| block.instructions.retain(|instruction| !is_marker(instruction)));
    if !merged.instructions().map(|it| it.opcode).eq(after.instructions().map(|it| it.opcode)) {
        return None;
    }
    let mut merges = Merges::default();
    for (old, new) in merged.instructions().zip(after.instructions()) {
        for (from, to) in objects_named_by(old).zip(objects_named_by(new)) {
            if from != to && !from.fixed && !to.fixed {
                merges.entry(from.id).or_insert(to.id);
            }
        }
    }
    let result = check_lifetimes(before, target, &merges)
        .and_then(|()| check_alias_information(&merged, after, ir, &merges))
        .and_then(|()| check_rewritten_ir(&merged, after, ir, later_ir.or(ir), &merges))
        .and_then(|()| merge(&mut merged, after, ir, &merges));
    Some(result.map(|()| Coloured { before: merged, has_merged: !merges.is_empty() }))
}

fn check_lifetimes(before: &Function, target: &Target, merges: &Merges) -> Result<(), FrameRelation> {
    if merges.is_empty() {
        return Ok(());
    }
    let program = Program::decode(before, target).map_err(|_| FrameRelation::Unknown(CHANGED_FRAME))?;
    let mut groups: FxHashMap<u32, Vec<u32>> = FxHashMap::default();
    for (&from, &to) in merges {
        groups.entry(to).or_insert_with(|| vec![to]).push(from);
    }
    let mut groups: Vec<Vec<u32>> = groups.into_values().collect();
    groups.iter_mut().for_each(|group| group.sort_unstable());
    groups.sort_unstable();
    for group in groups {
        if overlap(&program, &group, Start::AtFirstUseWhereSafe).is_none() {
            continue;
        }
        return Err(match overlap(&program, &group, Start::AtFirstUse) {
            Some((one, other)) => FrameRelation::Broken {
                rule: "stack-overlap",
                detail: format!("%stack.{one} and %stack.{other} are in use together, and get one address"),
            },
            None => FrameRelation::Unknown("merged objects whose lifetimes may overlap"),
        });
    }
    Ok(())
}

/// Later passes must not tell two accesses to the merged bytes apart, by their `alloca`s or by their metadata.
fn check_alias_information(
    before: &Function,
    after: &Function,
    ir: Option<&IrModule>,
    merges: &Merges,
) -> Result<(), FrameRelation> {
    if merges.is_empty() {
        return Ok(());
    }
    let targets: FxHashSet<u32> = merges.values().copied().collect();
    let is_merged = |id: ObjectId| !id.fixed && (targets.contains(&id.id) || merges.contains_key(&id.id));
    let locals = |memory: &MemoryOperand| ir?.locals_behind(&before.name, memory.pointer);
    let objects = before.frame.objects.iter().filter(|object| is_merged(ObjectId::of(object)));
    let mut allocas: FxHashSet<String> = objects.filter_map(|object| Some(object.name?.to_string())).collect();
    for instruction in before.instructions().filter(|it| objects_named_by(it).any(is_merged)) {
        allocas.extend(instruction.memory.iter().filter_map(locals).flatten());
    }

    let mut alloca_of: FxHashMap<ObjectId, Pointer> = FxHashMap::default();
    for instruction in after.instructions() {
        let object = objects_named_by(instruction).find(|&id| is_merged(id));
        for memory in &instruction.memory {
            let has_metadata = memory.tbaa.is_some() || memory.alias_scope.is_some() || memory.noalias.is_some();
            let behind = locals(memory);
            let is_elsewhere = behind.as_ref().is_some_and(|names| !names.iter().any(|name| allocas.contains(name)));
            if has_metadata && (object.is_some() || !is_elsewhere) {
                return Err(FrameRelation::Unknown(STALE_ALIAS_INFORMATION));
            }
            let is_alloca = matches!((memory.pointer, behind.as_deref()), (Pointer::Value(name), Some([only])) if name == only.as_str());
            if let Some(object) = object
                && is_alloca
                && *alloca_of.entry(object).or_insert(memory.pointer) != memory.pointer
            {
                return Err(FrameRelation::Unknown(STALE_ALIAS_INFORMATION));
            }
        }
    }
    Ok(())
}

/// The pass replaces the uses of each `alloca` whose object is gone, and may number the `alloca`s anew. Afterwards, two
/// pointers must lead back to one `alloca` just if their objects have one address.
fn check_rewritten_ir(
    before: &Function,
    after: &Function,
    ir: Option<&IrModule>,
    later_ir: Option<&IrModule>,
    merges: &Merges,
) -> Result<(), FrameRelation> {
    let (Some(ir), Some(later_ir)) = (ir, later_ir) else { return Ok(()) };
    let stale = || FrameRelation::Unknown(STALE_ALIAS_INFORMATION);
    let mut replacements = ir.replaced_allocas(later_ir, &before.name).ok_or_else(stale)?;
    let [old, new] = [before, after].map(|function| function.instructions().flat_map(|it| &it.memory));
    for (old, new) in old.zip(new) {
        if let (Pointer::Value(old), Pointer::Value(new)) = (old.pointer, new.pointer)
            && ir.is_alloca(&before.name, &old)
        {
            replacements.push((old.as_str(), new.as_str()));
        }
    }
    let alloca_of = |id: u32| {
        let object = before.frame.objects.iter().find(|object| !object.fixed && object.id == id)?;
        // Selection makes the objects in the order of the `alloca`s.
        object.name.map(|name| name.as_str()).or_else(|| ir.alloca(&before.name, id))
    };
    let survivors: FxHashMap<&str, &str> =
        merges.iter().filter_map(|(&from, &to)| alloca_of(from).zip(alloca_of(to))).collect();
    let (mut images, mut origins) = (FxHashMap::default(), FxHashMap::default());
    for (old, new) in replacements {
        let survivor = survivors.get(old).copied().unwrap_or(old);
        if *images.entry(survivor).or_insert(new) != new || *origins.entry(new).or_insert(survivor) != survivor {
            return Err(stale());
        }
    }
    Ok(())
}

fn merge(before: &mut Function, after: &Function, ir: Option<&IrModule>, merges: &Merges) -> Result<(), FrameRelation> {
    for (&from, &to) in merges {
        let find = |function: &'_ Function, id: u32| {
            function.frame.objects.iter().find(|object| !object.fixed && object.id == id).cloned()
        };
        let (Some(old), Some(new), false) = (find(before, from), find(after, to), merges.contains_key(&to)) else {
            return Err(FrameRelation::Unknown(CHANGED_FRAME));
        };
        if old.size.is_none() || new.size < old.size || new.alignment < old.alignment {
            let detail = format!("%stack.{to} takes the place of %stack.{from}, and is smaller or less aligned");
            return Err(FrameRelation::Broken { rule: "stack-bounds", detail });
        }
        before.frame.objects.retain(|object| object.fixed || object.id != from);
        for object in before.frame.objects.iter_mut().filter(|object| !object.fixed && object.id == to) {
            object.alignment = object.alignment.max(new.alignment);
        }
    }
    let is_alloca = |name: Name| {
        let behind = ir.and_then(|ir| ir.locals_behind(&after.name, Pointer::Value(name)));
        !merges.is_empty() && matches!(behind.as_deref(), Some([only]) if name == only.as_str())
    };
    for (old, new) in before.instructions_mut().zip(after.instructions()) {
        rename(old, new, merges, is_alloca);
    }
    let guard = |to: u32| format!("stackProtector: '%stack.{to}");
    if merges.keys().any(|&from| before.frame.other_keys.contains(&guard(from))) {
        return Err(FrameRelation::Unknown(CHANGED_FRAME));
    }
    Ok(())
}

fn rename(old: &mut Instruction, new: &Instruction, merges: &Merges, is_alloca: impl Fn(Name) -> bool) {
    let merged = |id: &mut u32| *id = merges.get(id).copied().unwrap_or(*id);
    for operand in &mut old.operands {
        if let Operand::Symbol(symbol) = operand
            && let SymbolKind::Stack(id) = &mut symbol.kind
        {
            merged(id);
        }
    }
    for (old, new) in old.memory.iter_mut().zip(&new.memory) {
        match (&mut old.pointer, new.pointer) {
            (Pointer::Stack(id), _) => merged(id),
            // The pass rewrites the IR too.
            (Pointer::Value(name), Pointer::Value(other)) if *name != other && is_alloca(*name) && is_alloca(other) => {
                *name = other
            }
            _ => {}
        }
    }
}
