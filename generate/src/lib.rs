//! Valid random machine functions.
//!
//! A [`Profile`] writes functions for one pass on one architecture. All its decisions come from [`Choices`], so a
//! seed or a fuzzer's bytes name a function. An [`Enumeration`] has every short function over an [`Alphabet`].
//! An [`IrProfile`] writes LLVM IR.

mod alphabet;
mod builder;
mod bundling;
mod choices;
mod damage;
mod debugging;
mod enumeration;
mod flow;
mod ir;
mod mutation;
mod operands;
mod profile;
mod scheduling;
mod targets;

pub use alphabet::{Alphabet, alphabet, enumerated_passes};
pub use builder::Builder;
pub use choices::Choices;
pub use damage::{Damaged, damage, damage_kinds};
pub use enumeration::Enumeration;
pub use flow::Writer;
pub use ir::{IrFunction, IrProfile, ir_module};
pub use mutation::mutate;
pub use profile::{Dialect, Profile, Subtarget, profile, profiles};
pub use scheduling::Sampler;
