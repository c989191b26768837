//! What to generate for each pass.

use passproof_mir::Function;
use passproof_semantics::Target;

use crate::{Builder, Choices, targets};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Subtarget {
    pub triple: &'static str,
    pub cpu: &'static str,
    pub attrs: &'static str,
}

impl Subtarget {
    pub const fn new(triple: &'static str, cpu: &'static str, attrs: &'static str) -> Self {
        Self { triple, cpu, attrs }
    }
}

/// Asks the LLVM under test whether it reads and verifies these instructions, one a line.
pub type Dialect<'a> = &'a dyn Fn(&Target, &str) -> bool;

pub struct Profile {
    /// llc's names for the passes that these functions are aimed at.
    pub passes: &'static [&'static str],
    pub architecture: &'static str,
    /// A campaign goes through these unless it is given a CPU.
    pub subtargets: &'static [Subtarget],
    /// What llc needs to be told for the pass to do anything.
    pub llc_args: &'static [&'static str],
    pub(crate) write: fn(&mut Builder),
}

impl Profile {
    /// With no `dialect`, the function is for the newest LLVM.
    pub fn generate(&self, name: String, target: &Target, choices: Choices, dialect: Option<Dialect>) -> Function {
        let mut builder = Builder::new(name, target, choices, dialect);
        (self.write)(&mut builder);
        builder.finish()
    }
}

pub fn profiles() -> impl Iterator<Item = &'static Profile> {
    targets::PROFILES.iter().copied().flatten()
}

pub fn profile(pass: &str, architecture: &str) -> Option<&'static Profile> {
    profiles().find(|profile| profile.passes.contains(&pass) && profile.architecture == architecture)
}
