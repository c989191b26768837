//! Hexagon's rows and packet rules.

mod assembler;
mod random;

use passproof_mir::Instruction;
use passproof_semantics::{Op, Target};

fn target(cpu: &str) -> Target {
    Target::new("hexagon", cpu, "").unwrap()
}

fn decode<'i>(instructions: &'i [Instruction], target: &Target) -> Vec<Op<'i>> {
    instructions.iter().map(|instruction| Op::decode(instruction, &Default::default(), target).unwrap()).collect()
}
