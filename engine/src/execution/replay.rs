//! Compiles and runs stored IR again.

use anyhow::Result;
use passproof_conformance::trial::{Bench, Observation};
use passproof_generate::Choices;
use passproof_ir::parse_functions;
use passproof_passes::llc::{Llc, Options};
use passproof_reports::Finding;
use passproof_verify::Verdict;

/// Enough to meet again a failure that few inputs show.
const CALLS: usize = 4000;

/// What one llc's code does, or why there is nothing to run. The call that `driver` makes is tried too.
///
/// Only what [`parse_functions`] reads of the IR is compiled, and only calls that stay within their memory are made, so
/// both may be a stranger's.
pub fn observe(
    ir: &str,
    driver: Option<&str>,
    llc: &Llc,
    options: &Options,
) -> Result<Result<Observation, &'static str>> {
    let is_alone = ir.lines().filter(|line| line.trim_start().starts_with("define ")).count() == 1;
    let Some(function) = parse_functions(ir).pop().filter(|function| is_alone && function.is_runnable()) else {
        return Ok(Err("its IR is not one function that can be run"));
    };
    let bench = Bench::new(llc, options, &options.target()?)?;
    let mut trial = bench.trial(function, CALLS, &[], &mut Choices::seeded(0, 0));
    let stored = driver.and_then(|driver| bench.call_in(&trial.function, driver));
    trial.calls.extend(stored);
    if trial.calls.is_empty() {
        return Ok(Err("no input gives it a defined result"));
    }
    Ok(Ok(bench.observe(&[trial])?.remove(0)))
}

/// The verdict of one llc on a finding that was run.
pub fn replay(finding: &Finding, llc: &Llc, options: &Options) -> Result<(Verdict, Option<String>)> {
    let driver = finding.program.as_ref().map(|program| program.driver.as_str());
    let observation = match observe(finding.ir.as_deref().unwrap_or_default(), driver, llc, options)? {
        Ok(observation) => observation,
        Err(reason) => return Ok((Verdict::Rejected, Some(reason.to_owned()))),
    };
    Ok(match observation {
        Observation::Right => (Verdict::Tested, None),
        Observation::Wrong { .. } => (Verdict::Miscompile, None),
        // A release that crashes instead does not have this bug, and has not mended it either.
        Observation::NotCompiled(failure) if failure.crash.is_some() && finding.record.verdict == Verdict::Crash => {
            (Verdict::Crash, None)
        }
        Observation::NotCompiled(failure) => (Verdict::Rejected, Some(failure.cause)),
        Observation::NotRun(obstacle) => (Verdict::Unsupported, Some(obstacle.to_owned())),
    })
}
