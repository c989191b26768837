//! For `--pass all`: traces a module through the whole pipeline, to learn which passes fail on which functions.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::Result;
use passproof_passes::llc::Options;
use passproof_reports::Tally;

use crate::check::{self, ALL};
use crate::frontend::{Event, Frontend};
use crate::options::{CheckOptions, ResultOptions, RunnerOptions, TargetOptions, Undecided};

#[derive(Default)]
pub(super) struct Screening {
    pub tally: Tally,
    /// Each function that fails, with the pass.
    pub failures: Vec<(String, String)>,
    interrupt: Arc<AtomicBool>,
}

impl Frontend for Screening {
    fn interrupt_flag(&self) -> Result<Arc<AtomicBool>> {
        Ok(self.interrupt.clone())
    }

    fn show(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Function(line) if line.outcome.verdict.is_finding() => {
                self.failures.push((line.function.clone(), line.pass.clone()));
            }
            Event::Summary(summary) => self.tally = summary.tally.clone(),
            _ => {}
        }
        Ok(())
    }
}

pub(super) fn screen(
    ir: &str,
    options: &Options,
    runner: &RunnerOptions,
    interrupt: &Arc<AtomicBool>,
) -> Result<Screening> {
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("generated.ll");
    std::fs::write(&file, ir)?;
    let Options { triple, cpu, attrs, model, args, .. } = options.clone();
    let arguments = CheckOptions {
        inputs: vec![file],
        pass: vec![ALL.to_owned()],
        target: TargetOptions { triple, cpu, attrs, model },
        runner: RunnerOptions { llc_args: args, ..runner.clone() },
        results: ResultOptions { no_reduce: true, jobs: Some(NonZeroUsize::MIN), ..ResultOptions::default() },
        undecided: Undecided::IsAllowed,
        ..CheckOptions::default()
    };
    let mut screening = Screening { interrupt: interrupt.clone(), ..Screening::default() };
    check::run(&arguments, &mut screening)?;
    Ok(screening)
}
