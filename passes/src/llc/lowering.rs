//! Has llc's own pipeline take functions as far as a pass, so that they are what LLVM promises that pass.

use passproof_mir::Module;

use super::{Error, Llc, Occurrence, Options};
use crate::trace::SELECTION_ENDS;

/// In place of a pass: the stretch of the pipeline that the options name.
pub const PIPELINE: &str = "pipeline";

/// The passes ahead of this one only improve code in SSA form, or finish its selection.
const ALLOCATION_BEGINS: [&str; 2] = ["detect-dead-lanes", "phi-node-elimination"];

/// A stretch of the pipeline that ends just ahead of a pass.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lowering {
    /// What llc is told.
    args: Vec<String>,
}

impl Lowering {
    /// `level` is empty, or holds the options that put the pass into the pipeline.
    pub fn of_ir(occurrence: &Occurrence, level: &[String]) -> Self {
        // An outlined function would belong to none of those that were given.
        let own = [occurrence.before.option.clone(), "-enable-machine-outliner=never".to_owned()];
        Self { args: [level, &own].concat() }
    }

    /// The ways to take functions in SSA form to an occurrence among `passes`: through all that is ahead of it, and with
    /// less of the optimisation that would leave the pass little to do. None if it takes them as they are.
    pub fn of_ssa(occurrence: &Occurrence, passes: &[String], level: &[String]) -> Vec<Self> {
        let ahead = &passes[..occurrence.place.position];
        let Some(start) = ahead.iter().find(|pass| ALLOCATION_BEGINS.contains(&pass.as_str())) else {
            return Vec::new();
        };
        let with = |more: &[&str]| {
            let mut lowering = Self::of_ir(occurrence, level);
            lowering.args.extend(more.iter().map(|&argument| argument.to_owned()));
            lowering
        };
        let (whole, late) = (format!("-start-after={SELECTION_ENDS}"), format!("-start-before={start}"));
        let mut all = vec![with(&[&late]), with(&[&whole])];
        if ahead.iter().any(|pass| crate::current_name(pass) == "register-coalescer") {
            all.push(with(&[&late, "-join-liveintervals=false"]));
        }
        all
    }

    /// What [`PIPELINE`] is run under.
    pub fn applied_to(&self, options: &Options) -> Options {
        Options {
            args: [&options.args[..], &self.args].concat(),
            verify: false,
            explains_crashes: false,
            ..options.clone()
        }
    }
}

impl Occurrence {
    /// Whether the pass that removes them is yet to end. Without that pass, selection makes none.
    pub fn has_lifetime_markers(&self, passes: &[String]) -> bool {
        passes[self.place.position..].iter().any(|pass| pass == "stack-coloring")
    }
}

impl Llc {
    /// The MIR that a module of IR becomes, with the IR that it refers to. If llc fails, the function that it blames.
    pub fn lower_ir(
        &self,
        options: &Options,
        lowering: &Lowering,
        ir: &str,
    ) -> Result<Result<Module, Option<String>>, Error> {
        let mut command = self.command(&lowering.applied_to(options));
        command.env("LLVM_DISABLE_SYMBOLIZATION", "1").args(["-x", "ir", "-o", "-", "-"]);
        let run = self.execute(&mut command, &options.apply_to(ir), options.timeout)?;
        if !run.succeeded() {
            return Ok(Err(run.function()));
        }
        Ok(Module::parse(&run.output, "LLVM's output").map_err(|_| None))
    }
}
