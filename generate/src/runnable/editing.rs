//! Edits that keep a function valid.

use std::collections::{HashMap, HashSet};

use passproof_ir::{Element, Function, Instruction, Lane, Shape, Source, Type, Value, from_f64, to_f64};

use super::constants::counterpart;

/// A block, and a position in it.
pub(super) type Place = (usize, usize);

pub(super) fn places(function: &Function) -> Vec<Place> {
    let of_block = |(number, block): (usize, &Vec<Instruction>)| (0..block.len()).map(move |place| (number, place));
    function.blocks.iter().enumerate().flat_map(of_block).collect()
}

pub(super) fn replace_uses(function: &mut Function, old: &Value, new: &Value) {
    let operands = function.instructions_mut().flat_map(|instruction| &mut instruction.operands);
    operands.filter(|operand| *operand == old).for_each(|operand| *operand = new.clone());
}

pub(super) fn branch(condition: Option<Value>, blocks: Vec<usize>) -> Instruction {
    Instruction { blocks, ..Instruction::new("br", Vec::from_iter(condition)) }
}

fn is_phi(instruction: &Instruction) -> bool {
    instruction.operation.shape == Shape::Phi
}

fn successors(block: &[Instruction]) -> &[usize] {
    block.last().map_or(&[], |terminator| &terminator.blocks)
}

fn rename_in_phis(function: &mut Function, old: usize, new: usize) {
    let sources = function.instructions_mut().filter(|it| is_phi(it)).flat_map(|phi| &mut phi.blocks);
    sources.filter(|source| **source == old).for_each(|source| *source = new);
}

/// Moves the instruction and those behind it to a new block, whose number it returns. The old one has no terminator.
pub(super) fn split(function: &mut Function, (block, place): Place) -> usize {
    let (rest, new) = (function.blocks[block].split_off(place), function.blocks.len());
    function.blocks.push(rest);
    rename_in_phis(function, block, new);
    new
}

/// Deletes what cannot run or is not used.
pub(super) fn tidy(function: &mut Function) {
    drop_unreachable(function);
    loop {
        let operands = function.instructions().flat_map(|instruction| &instruction.operands);
        let used: HashSet<usize> = operands.filter_map(Value::register).collect();
        let is_used = |value: &Value| value.register().is_some_and(|number| used.contains(&number));
        let count = function.instructions().count();
        for block in &mut function.blocks {
            block.retain(|it| !it.operation.is_pure() || it.result.as_ref().is_some_and(is_used));
        }
        if function.instructions().count() == count {
            function.parameters.retain(is_used);
            return;
        }
    }
}

/// Numbers the registers in order.
pub fn renumber(function: &mut Function) {
    let numbers: HashMap<usize, usize> = function.definitions().filter_map(Value::register).zip(0..).collect();
    let Function { parameters, blocks, .. } = function;
    for value in parameters.iter_mut().chain(blocks.iter_mut().flatten().flat_map(Instruction::values_mut)) {
        if let Source::Register(number) = &mut value.source {
            *number = numbers.get(number).copied().unwrap_or(*number);
        }
    }
}

fn drop_unreachable(function: &mut Function) {
    let mut reached = vec![0];
    let mut next = 0;
    while let Some(&block) = reached.get(next) {
        for &successor in successors(&function.blocks[block]) {
            reached.extend((!reached.contains(&successor)).then_some(successor));
        }
        next += 1;
    }
    reached.sort_unstable();
    let mut blocks: Vec<Vec<Instruction>> = reached.iter().map(|&block| function.blocks[block].clone()).collect();
    for (own, block) in reached.iter().zip(&mut blocks) {
        // A PHI has an operand for each edge.
        let edges = |from: usize| successors(&function.blocks[from]).iter().filter(|&to| to == own).map(move |_| from);
        for phi in block.iter_mut().filter(|it| is_phi(it)) {
            let operand =
                |from: usize| Some((phi.operands[phi.blocks.iter().position(|&it| it == from)?].clone(), from));
            (phi.operands, phi.blocks) = reached.iter().flat_map(|&from| edges(from)).filter_map(operand).unzip();
        }
        for target in block.iter_mut().flat_map(|instruction| &mut instruction.blocks) {
            *target = reached.binary_search(target).unwrap_or_default();
        }
    }
    function.blocks = blocks;
}

/// The function with the block's only successor joined to it, if nothing else leads there.
pub(super) fn merged(function: &Function, block: usize) -> Option<Function> {
    let &[next] = successors(&function.blocks[block]) else { return None };
    let entries = function.blocks.iter().flat_map(|block| successors(block)).filter(|&&to| to == next).count();
    if entries > 1 || next == block {
        return None;
    }
    let mut function = function.clone();
    let (phis, rest): (Vec<_>, Vec<_>) = std::mem::take(&mut function.blocks[next]).into_iter().partition(is_phi);
    function.blocks[block].pop();
    function.blocks[block].extend(rest);
    rename_in_phis(&mut function, next, block);
    for phi in phis {
        replace_uses(&mut function, phi.result.as_ref()?, &phi.operands[0]);
    }
    Some(function)
}

/// The function with each type replaced, if it is still well typed then.
pub(super) fn with_types(function: &Function, new: impl Fn(Type) -> Type) -> Option<Function> {
    if !function.definitions().all(|value| new(value.r#type).is_supported()) {
        return None;
    }
    let mut function = function.clone();
    function.parameters.iter_mut().for_each(|parameter| parameter.r#type = new(parameter.r#type));
    for instruction in function.instructions_mut() {
        let (shape, old) = (instruction.operation.shape, instruction.operands.first().map(|first| first.r#type));
        for place in 0..instruction.operands.len() {
            let operand = &instruction.operands[place];
            instruction.operands[place] = match (shape, place, old) {
                (Shape::Shuffle, 2, Some(old)) => {
                    mask_for(operand, old, new(old), new(operand.r#type.of(old.element)))?
                }
                (Shape::Extract, 1, Some(old)) | (Shape::Insert, 2, Some(old)) if operand.lanes().is_some() => {
                    Value::splat(operand.r#type, operand.lanes()?[0].bits()? % new(old).count() as u128)
                }
                _ if instruction.is_immediate(place) && shape != Shape::Switch => continue,
                _ => converted(operand, new(operand.r#type))?,
            };
        }
        instruction.result.iter_mut().for_each(|result| result.r#type = new(result.r#type));
    }
    // A cast between types that have become one is left out.
    while let Some((block, place)) =
        places(&function).into_iter().find(|&(block, place)| is_idle_cast(&function.blocks[block][place]))
    {
        let cast = function.blocks[block].remove(place);
        replace_uses(&mut function, cast.result.as_ref()?, &cast.operands[0]);
    }
    function.is_well_typed().then_some(function)
}

fn is_idle_cast(instruction: &Instruction) -> bool {
    matches!(instruction.operation.shape, Shape::Narrow | Shape::Widen | Shape::FloatNarrow | Shape::FloatWiden)
        && instruction.result.as_ref().is_some_and(|result| result.r#type == instruction.operands[0].r#type)
}

fn converted(value: &Value, r#type: Type) -> Option<Value> {
    let Some(lanes) = value.lanes() else { return Some(Value { r#type, ..value.clone() }) };
    let old = value.r#type;
    let lane = |&lane: &Lane| match (lane, r#type.element) {
        _ if old.element == r#type.element => lane,
        (Lane::Bits(bits), Element::Integer(width)) => Lane::Bits(counterpart(bits, old.bits(), width)),
        _ => to_f64(lane, old).map(|number| from_f64(number, r#type)).into(),
    };
    let lanes = r#type.is_supported().then(|| lanes.iter().cycle().take(r#type.count()).map(lane).collect())?;
    Some(Value { r#type, source: Source::Constant(lanes) })
}

/// Each lane still comes from the same operand. A longer mask repeats the pattern further on.
fn mask_for(mask: &Value, old: Type, new: Type, result: Type) -> Option<Value> {
    let (lanes, old, new) = (mask.lanes()?, old.count(), new.count());
    let lane = |place: usize| {
        let moved = |index: u128| index as usize / old * new + (index as usize % old + place / lanes.len() * old) % new;
        lanes[place % lanes.len()].bits().map(|index| moved(index) as u128).into()
    };
    Some(Value { r#type: result.of_bits(32), source: Source::Constant((0..result.count()).map(lane).collect()) })
}
