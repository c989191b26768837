//! Where a pass stands in llc's pipeline, and so by which routes generated functions get to it.

use anyhow::Result;
use passproof_generate::IrProfile;
use passproof_mir::{Function, Instruction, Module, Name, Operand, RegisterFlag, RegisterOperand};
use passproof_passes::llc::{self, Compilation, Llc, Lowering, Occurrence, Options};
use passproof_semantics::Target;

use super::Campaign;
use crate::checker::Checker;

/// The options under which the pipeline is searched for a pass, one after another.
const LEVELS: [&[&str]; 3] = [&[], &["-O0"], &["-O3"]];

/// A pass of each stage, for one that is in no pipeline: SSA form, out of it, allocated, and laid out.
pub(super) const LANDMARKS: [&str; 4] = ["machine-cse", "greedy", "prologepilog", "block-placement"];

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Route {
    /// The pass takes functions in SSA form as they are generated. Lifetime markers go early in the pipeline.
    Direct {
        has_lifetimes: bool,
    },
    FromSsa(Lowering),
    FromIr(Lowering),
}

/// Whether llc's pipeline runs the pass, even if `-run-pass` does not.
pub(super) fn is_in_pipeline(checker: &Checker, options: &Options, pass: &str) -> bool {
    let occurrences = |llc: &Llc| Compilation::of_nothing(llc, options)?.occurrences(pass);
    checker.runner.llc().is_some_and(|llc| occurrences(llc).is_ok())
}

/// None if no pipeline has the pass. `has_ssa` says whether there are functions in SSA form for this target.
pub(super) fn routes(
    llc: &Llc,
    (options, target): &(Options, Target),
    pass: &str,
    has_ssa: bool,
) -> Result<Vec<Route>> {
    let has_own_level = options.args.iter().any(|argument| argument.trim_start_matches('-').starts_with('O'));
    for level in &LEVELS[..if has_own_level { 1 } else { LEVELS.len() }] {
        let level: Vec<String> = level.iter().map(|&argument| argument.to_owned()).collect();
        let compilation =
            Compilation::of_nothing(llc, &Options { args: [&options.args[..], &level].concat(), ..options.clone() })?;
        let occurrences: Vec<Occurrence> = match compilation.occurrences(pass) {
            Err(llc::Error::NotInPipeline { .. } | llc::Error::UnknownPass { .. }) => continue,
            found => found?,
        };
        let has_ir = llc.major() >= IrProfile::OLDEST_LLVM
            && IrProfile::of(target.architecture.name()).is_some_and(|ir| (ir.suits)(target));
        let passes = compilation.passes();
        // Between two allocators, LLVM knows things of a function that MIR does not hold.
        let is_whole = |occurrence: &&Occurrence| {
            !compilation.is_partly_allocated_at(occurrence) || *occurrence == &occurrences[0]
        };
        let mut routes: Vec<Route> = Vec::new();
        for occurrence in occurrences.iter().filter(is_whole) {
            let lowerings = Lowering::of_ssa(occurrence, &passes, &level);
            let direct = Route::Direct { has_lifetimes: occurrence.has_lifetime_markers(&passes) };
            if has_ssa && lowerings.is_empty() && !routes.contains(&direct) {
                routes.push(direct);
            }
            routes.extend(lowerings.into_iter().filter(|_| has_ssa).map(Route::FromSsa));
            routes.extend(has_ir.then(|| Route::FromIr(Lowering::of_ir(occurrence, &level))));
        }
        routes.sort_by_key(|route| matches!(route, Route::FromIr(_)));
        return Ok(routes);
    }
    Ok(Vec::new())
}

impl Campaign {
    /// What a module of IR has become when it gets to the first pass. `None` if it does not, or there is no llc.
    pub fn lowered(&self, options: &Options, ir: &str) -> Result<Option<Module>> {
        let Some(llc) = self.checker.runner.llc().cloned().or_else(|| Llc::newest().ok()) else { return Ok(None) };
        let routes = match self.routes_from_ir.get() {
            Some(known) => known,
            None => {
                let found = routes(&llc, &self.subtargets[0], &self.chain()[0], false)?;
                self.routes_from_ir.get_or_init(|| found)
            }
        };
        let Some(Route::FromIr(lowering)) = routes.first() else { return Ok(None) };
        Ok(llc.lower_ir(options, lowering, ir)?.ok())
    }
}

/// Mends what LLVM prints in the middle of its pipeline and does not read again: the label of a CFI directive, and an
/// instruction that lacks an implicit result. That is added only where it is sure to be dead.
pub(super) fn make_loadable(function: &mut Function, target: &Target) {
    let abi = target.architecture.abi(target, function);
    let live_ins: Vec<Name> = function.blocks.iter().flat_map(|block| &block.live_ins).map(|it| it.0).collect();
    for code in function.blocks.iter_mut().map(|block| &mut block.instructions) {
        for position in 0..code.len() {
            let (instruction, later) = code[position..].split_first_mut().expect("the position is in the block");
            drop_empty_label(instruction);
            let Some(row) = target.table.row_of(instruction, target) else { continue };
            for wanted in row.implicit.iter().filter(|operand| operand.is_def()) {
                let is_wanted = |it: &RegisterOperand| it.register == wanted.register;
                let Some(name) = wanted.register.as_physical() else { continue };
                if instruction.defs().any(|def| is_wanted(def) && def.is(RegisterFlag::Implicit)) {
                    continue;
                }
                let is_read = match later.iter().find(|it| it.registers().any(is_wanted)) {
                    Some(next) => next.uses().any(is_wanted),
                    None => {
                        live_ins.contains(&name)
                            && !instruction.uses().any(|it| is_wanted(it) && it.is(RegisterFlag::Killed))
                    }
                };
                let is_written = instruction.defs().any(is_wanted);
                if is_written || !is_read || abi.is_always_live(&target.register(name).unwrap_or_default()) {
                    instruction
                        .operands
                        .push(if is_written { *wanted } else { wanted.with(RegisterFlag::Dead) }.into());
                }
            }
        }
    }
}

fn drop_empty_label(instruction: &mut Instruction) {
    for operand in instruction.operands.iter_mut().filter(|_| instruction.opcode == "CFI_INSTRUCTION") {
        if let Operand::Other(text) = operand {
            *text = text.replace("<mcsymbol >", "").into();
        }
    }
}
