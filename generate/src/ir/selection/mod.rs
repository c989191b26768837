//! Short computations in the shapes that combiners and legalizers get wrong: odd widths, constants on either side, edge
//! values, flags, several uses of one value, and vectors. The result may be poison, but no behaviour is undefined.

mod operations;
mod values;

use super::IrBuilder;
use super::types::{I32, I64, Type, Value};
use values::{converted, fresh_type};

/// The share of functions that have the branches, calls and loops of ordinary code instead.
pub(super) const PERCENT_ORDINARY: u32 = 10;

/// What the operations of one function draw on.
pub(super) struct Palette {
    /// Few, so that operations meet one another's results.
    types: Vec<Type>,
    /// ARM's IRTranslator takes no vector, and no integer wider than a register, as an argument or a result.
    has_wide_arguments: bool,
    /// An aligned argument, where LLVM reads opaque pointers.
    memory: Option<Value>,
}

impl Palette {
    fn any(&self, b: &mut IrBuilder) -> Type {
        b.pick(&self.types)
    }
}

pub(super) fn write(b: &mut IrBuilder, has_pointers: bool) {
    let has_wide_arguments = b.target.architecture.name() != "arm";
    b.word = if has_wide_arguments && b.chance(60) { I64 } else { I32 };
    let count = b.between(1, 3);
    let types = (0..count).map(|_| fresh_type(b, has_wide_arguments)).collect();
    let space = u32::from(b.target.architecture.gpu().is_some());
    let memory = (has_pointers && b.chance(25)).then(|| b.parameter(Type::pointer(space), ""));
    let palette = Palette { types, has_wide_arguments, memory };
    let mut mix = operations::MIX.to_vec();
    let percent = b.recipe.pick(&[30, 60, 100]);
    mix.retain(|_| b.recipe.chance(percent));
    mix.push(operations::MIX[0]);
    for _ in 0..b.between(2, 7) {
        b.weighted(&mix)(b, &palette);
    }
    return_all(b, &palette);
}

/// Folds the results that nothing uses into the one that is returned.
fn return_all(b: &mut IrBuilder, palette: &Palette) {
    let mut results = std::mem::take(&mut b.unused);
    if let [only] = &results[..]
        && values::is_passed(only.r#type, palette)
    {
        b.function.returned = results.pop();
        return;
    }
    let words: Vec<Value> = results.into_iter().map(|result| converted(b, result, b.word)).collect();
    let returned = words.into_iter().reduce(|all, word| b.step(all.r#type, format!("xor {all}, {}", word.name)));
    b.function.returned = returned;
    b.unused.clear();
}
