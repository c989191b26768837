//! Functions of IR that are compiled and run, and their inputs.
//!
//! Each reads its operands from memory and stores its results there, so one driver calls them all. They need not be free
//! of undefined behaviour: [`passproof_ir::evaluate`] tells which inputs they may be run on.

mod constants;
mod editing;
mod growth;
mod inputs;
mod mutation;
mod palette;
mod shrink;

use passproof_ir::{Function, Instruction, Shape, Type};

use crate::Choices;
pub use editing::renumber;
use growth::Grower;
pub use inputs::Inputs;
use palette::Palette;
pub use shrink::smaller;

/// A longer function of a corpus has seldom been written for one pattern.
const MOST_SEED_INSTRUCTIONS: usize = 48;

/// A few expressions over a few types. `vector_bits` is the size of the target's vector registers.
pub fn generate(vector_bits: u32, choices: &mut Choices) -> Function {
    let mut function = Function { blocks: vec![vec![Instruction::new("ret", Vec::new())]], ..Function::default() };
    let palette = Palette::random(vector_bits, choices);
    let mut grower = Grower::new(&mut function, (0, 0), palette, choices);
    for _ in 0..grower.choices.pick(&[1, 1, 1, 2]) {
        let (r#type, depth) = (grower.palette.any(grower.choices), grower.choices.pick(&[1, 2, 2, 3, 3, 4]));
        let value = grower.computed(r#type, depth);
        grower.output(value);
    }
    mutation::vary_context(&mut function, choices);
    editing::tidy(&mut function);
    function
}

/// The function with its arguments and its result in memory. `None` if it has too many, or is too long.
fn through_memory(seed: &Function, choices: &mut Choices) -> Option<Function> {
    if !suits_as_seed(seed) {
        return None;
    }
    let mut function = seed.clone();
    let arguments: Vec<_> = function.parameters.extract_if(.., |it| it.r#type != Type::POINTER).collect();
    let first_free = seed.registers();
    for argument in arguments.iter().rev() {
        let mut grower = Grower::new(&mut function, (0, 0), Palette::of(seed), choices).numbered_from(first_free);
        let loaded = grower.input(argument.r#type);
        editing::replace_uses(&mut function, argument, &loaded);
    }
    for block in 0..function.blocks.len() {
        let last = function.blocks[block].len().checked_sub(1)?;
        let terminator = &mut function.blocks[block][last];
        let returned = terminator.operands.pop_if(|_| terminator.operation.shape == Shape::Return);
        if let Some(value) = returned.filter(|value| value.r#type != Type::POINTER) {
            Grower::new(&mut function, (block, last), Palette::of(seed), choices).output(value);
        }
    }
    function.is_runnable().then_some(function)
}

pub fn suits_as_seed(function: &Function) -> bool {
    function.parameters.len() < Function::MOST_SLOTS
        && (2..=MOST_SEED_INSTRUCTIONS).contains(&function.instructions().count())
}

/// `seed` may have any signature.
pub fn mutant(seed: &Function, choices: &mut Choices) -> Option<Function> {
    let mut function = seed.clone();
    // Its arguments are still plain values, so that any type will do for them.
    if choices.chance(35) {
        function = mutation::retyped(&function, choices).unwrap_or(function);
    }
    let mut function = through_memory(&function, choices)?;
    for _ in 0..choices.pick(&[0, 1, 1, 1, 2, 2, 3]) {
        mutation::edit(&mut function, choices);
    }
    mutation::vary_context(&mut function, choices);
    editing::tidy(&mut function);
    function.is_runnable().then_some(function)
}
