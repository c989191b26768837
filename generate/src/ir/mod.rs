//! Random LLVM IR, from which a whole pipeline makes the input of a pass.
//!
//! A function has no undefined behaviour if each pointer argument points into the middle of a large, initialised object
//! that is aligned to 16 bytes, and each `noalias` one into its own. Shift counts and indices are masked, loops are
//! counted, and no instruction can give poison.

pub(crate) mod arithmetic;
mod builder;
pub(crate) mod control;
mod function;
pub(crate) mod memory;
mod selection;
mod shrink;
pub(crate) mod types;

use passproof_semantics::Target;

use crate::{Choices, Subtarget, targets};
pub(crate) use builder::{IrBuilder, Mix};
pub use function::{IrFunction, ir_module};

pub struct IrProfile {
    pub(crate) architecture: &'static str,
    /// Whether LLVM compiles the functions for a subtarget.
    pub suits: fn(&Target) -> bool,
    /// Those whose code an emulator runs, with the vector extensions that it has.
    pub run_on: &'static [Subtarget],
    /// Writes a function for the pass of this name.
    pub(crate) write: fn(&mut IrBuilder, Option<&str>),
}

impl IrProfile {
    /// The first LLVM that reads the functions, which have opaque pointers.
    pub const OLDEST_LLVM: u32 = 15;

    pub fn of(architecture: &str) -> Option<&'static Self> {
        targets::IR_PROFILES.iter().find(|profile| profile.architecture == architecture)
    }

    /// With no `pass`, it is aimed at none. Functions of one `recipe` have the same features.
    pub fn generate(
        &self,
        name: String,
        pass: Option<&str>,
        target: &Target,
        recipe: u64,
        choices: Choices,
    ) -> IrFunction {
        let mut builder: IrBuilder = IrBuilder::new(name, target, recipe, choices);
        (self.write)(&mut builder, pass);
        builder.finish()
    }

    /// A function that is aimed at selectors and their combiners. Without `pointers`, every LLVM reads it.
    pub fn generate_for_selection(
        &self,
        name: String,
        target: &Target,
        pointers: bool,
        recipe: u64,
        choices: Choices,
    ) -> IrFunction {
        let mut builder: IrBuilder = IrBuilder::new(name, target, recipe, choices);
        if pointers && builder.chance(selection::PERCENT_ORDINARY) {
            (self.write)(&mut builder, None);
        } else {
            selection::write(&mut builder, pointers);
        }
        builder.finish()
    }
}
