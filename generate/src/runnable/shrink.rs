//! The functions that are one step simpler than a given one.

use std::collections::HashSet;

use passproof_ir::{Element, Function, Instruction, Lane, Shape, Source, Type, Value};

use super::editing::{Place, branch, merged, places, replace_uses, tidy, with_types};
use super::growth::container;

/// The simplest first. Each register keeps its number, so that its value in a failing call can be given to it again.
pub fn smaller(function: &Function) -> Vec<Function> {
    let mut all = vec![Function { attributes: Vec::new(), ..function.clone() }];
    for place in places(function) {
        all.extend(without_effect(function, place));
        all.extend(["zext", "sext"].into_iter().filter_map(|extension| ending_at(function, place, extension)));
        all.extend(from_memory(function, place));
        all.extend(bypassed(function, place));
        all.extend(plainer(function, place));
    }
    all.extend((0..function.blocks.len()).filter_map(|block| merged(function, block)));
    all.extend(with_plainer_types(function));
    all.iter_mut().for_each(tidy);
    let mut seen = HashSet::new();
    all.retain(|each| size(each) < size(function) && each.is_runnable() && seen.insert(each.clone()));
    all.sort_by_key(size);
    all
}

fn size(function: &Function) -> [usize; 5] {
    let count = |holds: &dyn Fn(&Instruction) -> bool| function.instructions().filter(|it| holds(it)).count();
    let is_carrier = |it: &Instruction| matches!(it.operation.shape, Shape::Load | Shape::Narrow | Shape::Widen);
    let intricacy = |value: &Value| {
        let r#type = value.r#type;
        let oddness = usize::from(container(r#type) != r#type) + usize::from(!r#type.count().is_power_of_two());
        r#type.lanes.map_or(0, |count| 2 * count as usize) + 64 * oddness + usize::from(r#type.bits() != 32)
    };
    let distinct = |value: &Value| HashSet::<&Lane>::from_iter(value.lanes().into_iter().flatten()).len();
    let details = |it: &Instruction| it.flags.len() + it.operands.iter().map(distinct).sum::<usize>();
    [
        count(&|it| !is_carrier(it)) + function.blocks.len(),
        count(&|it| it.operation.shape != Shape::Load),
        function.instructions().map(details).sum::<usize>() + function.attributes.len(),
        function.definitions().map(intricacy).sum(),
        count(&|_| true),
    ]
}

fn without_effect(function: &Function, (block, place): Place) -> Option<Function> {
    let mut function = function.clone();
    let removed = function.blocks[block].remove(place);
    matches!(removed.operation.shape, Shape::Store | Shape::MaskedStore | Shape::Atomic).then_some(function)
}

fn fresh(function: &Function, offset: usize, r#type: Type) -> Value {
    Value { r#type, source: Source::Register(function.registers() + offset) }
}

fn access(name: &str, r#type: Type, operands: Vec<Value>) -> Instruction {
    Instruction { number: r#type.width().div_ceil(8).next_power_of_two(), ..Instruction::new(name, operands) }
}

/// Stores the instruction's result, and nothing else.
fn ending_at(function: &Function, (block, place): Place, extension: &str) -> Option<Function> {
    let result = function.blocks[block][place].result.clone().filter(|it| it.r#type != Type::POINTER)?;
    let (pointer, kept) = (fresh(function, 0, Type::POINTER), fresh(function, 1, container(result.r#type)));
    let mut added = Vec::new();
    let stored = if kept.r#type == result.r#type { result.clone() } else { kept.clone() };
    if stored != result {
        added.push(Instruction { result: Some(kept), ..Instruction::new(extension, vec![result]) });
    }
    added.push(access("store", stored.r#type, vec![stored, pointer.clone()]));
    let mut function = function.clone();
    function.blocks.iter_mut().for_each(|block| block.retain(|it| it.operation.shape != Shape::Store));
    let end = function.blocks[block].len() - 1;
    function.blocks[block].splice(end..end, added);
    function.parameters.push(pointer);
    Some(function)
}

/// Loads the result, or one constant operand, from a slot of its own.
fn from_memory(function: &Function, (block, place): Place) -> Vec<Function> {
    let instruction = &function.blocks[block][place];
    let loading = |value: &Value| {
        let (pointer, mut edited) = (fresh(function, 1, Type::POINTER), function.clone());
        let kept = container(value.r#type);
        let loaded = if kept == value.r#type { value.clone() } else { fresh(function, 2, kept) };
        let mut added =
            vec![Instruction { result: Some(loaded.clone()), ..access("load", kept, vec![pointer.clone()]) }];
        if loaded != *value {
            added.push(Instruction { result: Some(value.clone()), ..Instruction::new("trunc", vec![loaded]) });
        }
        edited.parameters.push(pointer);
        (edited, added)
    };
    let mut all = Vec::new();
    if let Some(result) = &instruction.result {
        for flags in [Vec::new(), vec!["volatile"]] {
            let (mut edited, mut added) = loading(result);
            added[0].flags = flags;
            edited.blocks[block].remove(place);
            edited.blocks[0].splice(0..0, added);
            all.push(edited);
        }
    }
    for (index, operand) in instruction.operands.iter().enumerate().filter(|(_, operand)| operand.lanes().is_some()) {
        let variable = fresh(function, 0, operand.r#type);
        let (mut edited, added) = loading(&variable);
        edited.blocks[block][place].operands[index] = variable;
        edited.blocks[0].splice(0..0, added);
        all.push(edited);
    }
    all
}

/// Uses an operand, or a constant, in place of the result.
fn bypassed(function: &Function, (block, place): Place) -> Vec<Function> {
    let instruction = &function.blocks[block][place];
    let Some(result) = &instruction.result else { return Vec::new() };
    // The operand of a PHI need not dominate its uses.
    let dominates = |operand: &&Value| instruction.operation.shape != Shape::Phi || operand.lanes().is_some();
    let operands = instruction.operands.iter().filter(dominates).filter(|operand| operand.r#type == result.r#type);
    let zero = Some(Value::splat(result.r#type, 0)).filter(|_| instruction.operation.shape != Shape::Load);
    let with = |value: &Value| {
        let mut function = function.clone();
        replace_uses(&mut function, result, value);
        function
    };
    operands.chain(&zero).map(with).collect()
}

/// Without a flag, with a splat for a constant, or with a branch that goes one way.
fn plainer(function: &Function, (block, place): Place) -> Vec<Function> {
    let instruction = &function.blocks[block][place];
    let mut variants = vec![Instruction { flags: Vec::new(), ..instruction.clone() }];
    if matches!(instruction.operation.shape, Shape::Branch | Shape::Switch) {
        variants.extend(instruction.blocks.iter().map(|&successor| branch(None, vec![successor])));
    }
    for (index, operand) in instruction.operands.iter().enumerate() {
        let mut lanes: Vec<u128> = operand.lanes().into_iter().flatten().filter_map(|lane| lane.bits()).collect();
        lanes.dedup();
        for bits in lanes.into_iter().take(3) {
            let mut variant = instruction.clone();
            variant.operands[index] = Value::splat(operand.r#type, bits);
            variants.push(variant);
        }
    }
    let with = |variant: Instruction| {
        let mut function = function.clone();
        function.blocks[block][place] = variant;
        function
    };
    variants.into_iter().map(with).collect()
}

fn with_plainer_types(function: &Function) -> Vec<Function> {
    let counts: [fn(u32) -> Option<u32>; 4] = [|_| None, |_| Some(2), |_| Some(4), |count| Some(count.div_ceil(2))];
    let with_count =
        |count: fn(u32) -> Option<u32>| with_types(function, |it| Type { lanes: it.lanes.and_then(count), ..it });
    let mut all: Vec<Function> = counts.into_iter().filter_map(with_count).collect();
    let mut types: Vec<Type> = function.definitions().map(|value| value.r#type.lane()).collect();
    types.sort();
    types.dedup();
    for old in types.into_iter().filter(|&old| old != Type::POINTER) {
        let plain = if old.is_float() { Element::Float } else { Element::Integer(32) };
        for element in [plain, container(old).element] {
            all.extend(with_types(function, |it| if it.element == old.element { it.of(element) } else { it }));
        }
    }
    all
}
