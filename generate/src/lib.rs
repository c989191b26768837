//! Valid random machine functions.
//!
//! A [`Repertoire`] writes functions in SSA form for any pass, and a [`Profile`] writes them for one. All their decisions
//! come from [`Choices`], so a seed or a fuzzer's bytes name a function. An [`Enumeration`] has every short function over an [`Alphabet`].
//! An [`IrProfile`] writes LLVM IR.

mod alphabet;
mod builder;
mod bundling;
mod choices;
mod damage;
mod debugging;
mod enumeration;
mod flow;
#[cfg(any(feature = "riscv", feature = "x86"))]
mod idioms;
mod ir;
mod mutation;
mod operands;
mod profile;
pub mod runnable;
mod scheduling;
mod ssa;
mod targets;

pub use alphabet::{Alphabet, alphabet, enumerated_passes};
pub use builder::Builder;
pub use choices::Choices;
pub use damage::{Damaged, damage, damage_kinds};
pub use enumeration::Enumeration;
pub use flow::Writer;
pub use ir::{IrFunction, IrProfile, ir_module};
pub use mutation::{mutate, mutate_ir};
pub use profile::{Dialect, Profile, Subtarget, profile, profiles};
pub use scheduling::Sampler;
pub use ssa::{Loaded, Repertoire};
