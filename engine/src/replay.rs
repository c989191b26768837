//! Replays a finding on one LLVM.

use std::time::Duration;

use passproof_conformance::{self as conformance, trial::TrialError};
use passproof_mir::Module;
use passproof_passes::llc::{self, Llc, Options};
use passproof_passes::{Input, RunError, Runner};
use passproof_reports::{Finding, Replay};
use passproof_verify::Verdict;

use crate::checker::Checker;
use crate::execution;
use crate::reduce::{apart_from_ir, without_other_keys};
use crate::session::is_interrupt;

/// Fails only on an interrupt, and where a program that it needs is missing.
pub fn replay(finding: &Finding, llc: &Llc, timeout: Option<Duration>) -> Result<Replay, RunError> {
    let options = finding.options();
    let options = Options { timeout: timeout.unwrap_or(options.timeout), ..options };
    let (verdict, reason) = verdict_with(finding, llc, &options)?;
    let path = llc.path().to_string_lossy().into_owned();
    let reason = reason.filter(|_| verdict.is_undecided());
    let runs_right = finding.is_only_run() && verdict == Verdict::Tested;
    Ok(Replay { runs_right, llc: path, llvm: llc.version().to_owned(), major: llc.major(), verdict, reason })
}

pub fn verdict_with(finding: &Finding, llc: &Llc, options: &Options) -> Result<(Verdict, Option<String>), RunError> {
    if finding.is_only_run() {
        return match execution::replay(finding, llc, options) {
            Err(error) if is_interrupt(&error) => Err(llc::Error::Interrupted.into()),
            Err(error) => match error.downcast() {
                Ok(TrialError::Tool(conformance::Error::CannotRun { program, cause })) => {
                    Err(llc::Error::CannotRun { program: program.into(), cause }.into())
                }
                Ok(error) => Ok((Verdict::Rejected, Some(error.to_string()))),
                Err(error) => Ok((Verdict::Rejected, Some(error.to_string()))),
            },
            Ok(result) => Ok(result),
        };
    }
    let (checker, pass) = (Checker::new(Runner::Llc(llc.clone())), finding.record.pass_list());
    let check = |module: Module| match checker.check(options, pass, Input::Module(module)) {
        Ok(checked) => {
            let worst = checked.into_iter().map(|checked| checked.outcome).max_by_key(|outcome| outcome.verdict);
            Ok(worst.map_or((Verdict::Rejected, None), |outcome| (outcome.verdict, outcome.reason)))
        }
        Err(error) if error.is_interrupt() => Err(error),
        Err(error) => Ok((Verdict::Rejected, Some(error.to_string()))),
    };
    let module = Module::parse(&finding.before, "before.mir")?;
    let (mut verdict, mut reason) = check(module.clone())?;
    // One LLVM's keys and IR may not load in another. Without them, only a finding is still evidence.
    let bare = module.functions.iter().map(|function| without_other_keys(apart_from_ir(function.clone())));
    let bare = Module { ir: None, functions: bare.collect() };
    if verdict == Verdict::Rejected && bare != module {
        (verdict, reason) = Some(check(bare)?).filter(|other| other.0.is_finding()).unwrap_or((verdict, reason));
    }
    Ok((verdict, reason))
}
