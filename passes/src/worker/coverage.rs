//! Which basic blocks of the compiled pass have run.

use passproof_mir::Function;
use passproof_semantics::Target;
use serde::{Deserialize, Serialize};

use crate::llc::Options;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Coverage {
    pub pass: String,
    pub blocks: usize,
    pub reached: usize,
    /// Those of the pass's source file that the compiler did not inline, with the most blocks missed first.
    pub functions: Vec<FunctionCoverage>,
    /// How many blocks of the target's hooks the pass has reached, in a campaign that watches those.
    #[serde(default)]
    pub reached_in_hooks: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FunctionCoverage {
    pub name: String,
    pub blocks: usize,
    pub reached: usize,
    /// The addresses of the other blocks in the worker program.
    pub missed: Vec<u64>,
}

/// A function that was the first to reach some blocks.
pub struct Discovery {
    pub pass: String,
    pub options: Options,
    pub function: Function,
    /// Numbers below the pass's count of blocks.
    pub blocks: Vec<usize>,
}

pub(super) struct Blocks {
    /// Each with the addresses of its blocks. A hook has no name.
    functions: Vec<(String, Vec<u64>)>,
    is_reached: Vec<bool>,
}

impl Blocks {
    pub fn listed_in(list: &str) -> Self {
        let function = |(name, addresses): (&str, &str)| -> (String, Vec<u64>) {
            (name.to_owned(), addresses.split(' ').filter_map(|address| address.parse().ok()).collect())
        };
        let functions: Vec<_> = list.lines().filter_map(|line| line.split_once('\t')).map(function).collect();
        Self { is_reached: vec![false; functions.iter().map(|(_, blocks)| blocks.len()).sum()], functions }
    }

    /// Returns whether the block is new.
    pub fn reach(&mut self, block: usize) -> bool {
        self.is_reached.get_mut(block).is_some_and(|is_reached| !std::mem::replace(is_reached, true))
    }

    pub fn report(&self, pass: &str) -> Option<Coverage> {
        let mut is_reached = self.is_reached.iter();
        let function = |(name, addresses): &(String, Vec<u64>)| {
            let mut missed = Vec::new();
            for &address in addresses {
                if is_reached.next() == Some(&false) {
                    missed.push(address);
                }
            }
            FunctionCoverage {
                name: name.clone(),
                blocks: addresses.len(),
                reached: addresses.len() - missed.len(),
                missed,
            }
        };
        let (hooks, mut functions): (Vec<FunctionCoverage>, Vec<_>) =
            self.functions.iter().map(function).partition(|it| it.name.is_empty());
        functions.sort_by_key(|function| std::cmp::Reverse(function.missed.len()));
        let blocks = functions.iter().map(|function| function.blocks).sum();
        let [reached, reached_in_hooks] =
            [&functions, &hooks].map(|all| all.iter().map(|function| function.reached).sum());
        (blocks > 0).then(|| Coverage { pass: pass.to_owned(), blocks, reached, functions, reached_in_hooks })
    }
}

/// The worker's option that has it watch the hooks of a triple's target, and LLVM's defaults for them.
pub(super) fn hooks_option(triple: &str) -> Option<String> {
    let prefixes = match Target::architecture_of(triple).ok()?.name() {
        "aarch64" => "AArch64",
        "amdgpu" => "SI",
        "arm" => "ARM,Thumb",
        "hexagon" => "Hexagon",
        "riscv32" | "riscv64" => "RISCV",
        "x86-64" => "X86",
        _ => "R600",
    };
    Some(format!("-watch-hooks=Target,{prefixes}"))
}
