//! Small changes to a function, which keep most of the pattern that it was written for.

use passproof_ir::{Function, Instruction, Lane, OPERATIONS, Operation, Shape, Source, Type, Value, low_bits};

use super::constants::edge_lane;
use super::editing::{Place, branch, places, split, with_types};
use super::growth::Grower;
use super::palette::{Palette, random_count, random_element, random_float};
use crate::Choices;

const ATTEMPTS: usize = 8;

type Edit = fn(&mut Function, Place, &mut Choices) -> Option<()>;

const EDITS: &[(u32, Edit)] = &[
    (8, change_constant),
    (5, change_operation),
    (3, change_words),
    (2, swap_operands),
    (3, replace_operand),
    (7, compute_on_operand),
    (2, add_use),
];

pub(super) fn edit(function: &mut Function, choices: &mut Choices) {
    for _ in 0..ATTEMPTS {
        let (mut edited, place) = (function.clone(), choices.pick(&places(function)));
        if choices.weighted(EDITS)(&mut edited, place, choices).is_some()
            && edited != *function
            && edited.is_well_typed()
        {
            *function = edited;
            return;
        }
    }
}

/// With another element in place of one, with all integers twice or half as wide, or with other numbers of lanes.
pub(super) fn retyped(function: &Function, choices: &mut Choices) -> Option<Function> {
    let attempt =
        |_| {
            let old = Palette::of(function).any(choices);
            let element = if old.is_float() { random_float(choices) } else { random_element(choices, 30) };
            let (count, doubles) = (random_count(old.bits(), 128, choices), choices.chance(50));
            let scaled = |number: u32| if doubles { 2 * number } else { number.div_ceil(2) };
            match choices.below(5) {
                0 | 1 => with_types(function, |it| if it.element == old.element { it.of(element) } else { it }),
                2 => with_types(function, |it| {
                    if it.is_integer() && it.bits() > 1 { it.of_bits(scaled(it.bits())) } else { it }
                }),
                3 => with_types(function, |it| Type { lanes: it.lanes.map(scaled), ..it }),
                _ => with_types(function, |it| {
                    if it.lanes == old.lanes && it != Type::POINTER { it.times(count) } else { it }
                }),
            }
        };
    (0..ATTEMPTS).find_map(attempt)
}

/// Selectors see one block at a time, and choose other patterns for size.
pub(super) fn vary_context(function: &mut Function, choices: &mut Choices) {
    if choices.chance(12) {
        function.attributes = vec![choices.pick(&Function::ATTRIBUTES)];
    }
    for (block, place) in places(function).into_iter().rev() {
        let instruction = &function.blocks[block][place];
        let is_choice = instruction.operation.shape == Shape::Select && instruction.operands[0].r#type.lanes.is_none();
        if is_choice && choices.chance(25) {
            branch_for_select(function, (block, place));
        }
    }
}

fn branch_for_select(function: &mut Function, (block, place): Place) {
    let join = split(function, (block, place));
    let (select, arm) = (function.blocks[join].remove(0), function.blocks.len());
    let phi = Instruction::new("phi", select.operands[1..].to_vec());
    function.blocks[join].insert(0, Instruction { result: select.result, blocks: vec![arm, block], ..phi });
    function.blocks[block].push(branch(Some(select.operands[0].clone()), vec![arm, join]));
    function.blocks.push(vec![branch(None, vec![join])]);
}

fn any_operand(instruction: &Instruction, choices: &mut Choices) -> Option<usize> {
    let is_number = |place: &usize| instruction.operands[*place].r#type != Type::POINTER;
    choices.try_pick(&Vec::from_iter((0..instruction.operands.len()).filter(is_number)))
}

fn change_constant(function: &mut Function, (block, place): Place, choices: &mut Choices) -> Option<()> {
    let instruction = &mut function.blocks[block][place];
    let (index, count) = (any_operand(instruction, choices)?, instruction.operands[0].r#type.count());
    let is_mask = instruction.operation.shape == Shape::Shuffle && index == 2;
    let operand = &mut instruction.operands[index];
    let (r#type, Source::Constant(lanes)) = (operand.r#type, &mut operand.source) else { return None };
    let (edge, bit) = (edge_lane(r#type, choices), 1 << choices.below(r#type.bits() as usize));
    let (way, lone) = (choices.below(8), choices.below(lanes.len()));
    let changed = if is_mask || choices.chance(30) { &mut lanes[lone..=lone] } else { &mut lanes[..] };
    for lane in changed {
        let old = lane.bits().unwrap_or(0);
        let new =
            [old.wrapping_add(1), old.wrapping_sub(1), old.wrapping_neg(), !old, old << 1, old >> 1, old ^ bit, edge];
        *lane = Lane::Bits(if is_mask { new[way] % (2 * count as u128) } else { low_bits(new[way], r#type.bits()) });
    }
    if lanes.len() > 1 && choices.chance(10) {
        lanes[lone] = Lane::Poison;
    }
    Some(())
}

fn change_operation(function: &mut Function, (block, place): Place, choices: &mut Choices) -> Option<()> {
    let instruction = &mut function.blocks[block][place];
    let (own, kind) = (instruction.operation, std::mem::discriminant(&instruction.operation.shape));
    // A sibling, such as the unsigned form, has much the same name.
    let wants_sibling = choices.chance(50);
    let is_sibling = |other: &Operation| own.name.chars().zip(other.name.chars()).filter(|(a, b)| a != b).count() <= 2;
    let suits =
        |other: &&Operation| std::mem::discriminant(&other.shape) == kind && (!wants_sibling || is_sibling(other));
    instruction.operation = choices.pick(&Vec::from_iter(OPERATIONS.iter().filter(suits)));
    instruction.flags.retain(|flag| instruction.operation.flags.contains(flag));
    Some(())
}

fn change_words(function: &mut Function, (block, place): Place, choices: &mut Choices) -> Option<()> {
    let instruction = &mut function.blocks[block][place];
    match choices.try_pick(instruction.operation.kinds).filter(|_| choices.chance(85)) {
        Some(kind) => instruction.kind = kind,
        None if instruction.flags.is_empty() => instruction.flags.push(choices.try_pick(instruction.operation.flags)?),
        None => instruction.flags.clear(),
    }
    Some(())
}

fn swap_operands(function: &mut Function, (block, place): Place, choices: &mut Choices) -> Option<()> {
    let instruction = &mut function.blocks[block][place];
    let [first, second] = [any_operand(instruction, choices)?, any_operand(instruction, choices)?];
    instruction.operands.swap(first, second);
    (instruction.operation.shape != Shape::Phi).then_some(())
}

/// Gives an operand the value that `new` writes ahead of the instruction.
fn with_new_operand(
    function: &mut Function,
    (block, place): Place,
    choices: &mut Choices,
    new: impl FnOnce(&mut Grower, &Instruction, usize) -> Option<Value>,
) -> Option<()> {
    let instruction = Some(function.blocks[block][place].clone()).filter(|it| it.operation.shape != Shape::Phi)?;
    let (index, palette) = (any_operand(&instruction, choices)?, Palette::of(function));
    let mut grower = Grower::new(function, (block, place), palette, choices);
    let value = new(&mut grower, &instruction, index)?;
    let (block, place) = grower.cursor();
    function.blocks[block][place].operands[index] = value;
    Some(())
}

fn replace_operand(function: &mut Function, place: Place, choices: &mut Choices) -> Option<()> {
    with_new_operand(function, place, choices, |grower, instruction, index| {
        Some(grower.operand_of(instruction, index, 1))
    })
}

fn compute_on_operand(function: &mut Function, place: Place, choices: &mut Choices) -> Option<()> {
    with_new_operand(function, place, choices, |grower, instruction, index| {
        let old = Some(instruction.operands[index].clone()).filter(|old| old.register().is_some())?;
        let (r#type, depth) = (old.r#type, grower.choices.pick(&[1, 1, 2]));
        grower.wanted = Some(old);
        Some(grower.computed(r#type, depth)).filter(|_| grower.wanted.is_none())
    })
}

fn add_use(function: &mut Function, place: Place, choices: &mut Choices) -> Option<()> {
    with_new_operand(function, place, choices, |grower, instruction, index| {
        let old = Some(instruction.operands[index].clone()).filter(|old| old.register().is_some())?;
        let r#type = grower.palette.any(grower.choices);
        grower.wanted = Some(old.clone());
        let used = if grower.choices.chance(40) { old.clone() } else { grower.computed(r#type, 1) };
        grower.output(used);
        Some(old)
    })
}
