//! Turns the raw inputs that cargo-fuzz and honggfuzz keep into findings.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::{Context, Result};
use passproof_reports::Finding;

use super::gather::Gathered;
use crate::campaign::Campaign;
use crate::cause::Cause;
use crate::finding::{Source, new_finding};
use crate::fuzz_target;
use crate::judge::Checked;
use crate::options::{RunnerKind, TriageOptions};
use crate::reduce::reduce;
use crate::selection::has_reference;
use crate::session::is_interrupt;

/// How libFuzzer's artifacts begin.
const PREFIXES: [&str; 5] = ["crash-", "timeout-", "oom-", "leak-", "minimized-from-"];

pub fn is_artifact(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    path.is_file() && (name.ends_with(".fuzz") || PREFIXES.iter().any(|prefix| name.starts_with(prefix)))
}

pub fn replay(gathered: &mut Gathered, arguments: &TriageOptions, interrupt: &Arc<AtomicBool>) -> Result<()> {
    for path in std::mem::take(&mut gathered.artifacts) {
        match finding_of(&path, arguments, interrupt) {
            Ok(finding) => gathered.add(finding),
            Err(error) if is_interrupt(&error) => return Err(error),
            Err(error) => gathered.skipped.push(format!("{}: {error:#}", path.display())),
        }
    }
    Ok(())
}

/// Both engines keep artifacts in a folder that is named after the target, and a target is named after its passes.
fn passes_of(path: &Path) -> Option<String> {
    let path = std::path::absolute(path).ok()?;
    let mut names = path.ancestors().skip(1).filter_map(|folder| folder.file_name()?.to_str());
    let is_fuzzed = |pass: &str| {
        pass == fuzz_target::ANY_PASS || passproof_generate::profiles().any(|profile| profile.passes.contains(&pass))
    };
    names.find_map(|name| {
        Some(name.replace("_then_", ",").replace('_', "-")).filter(|passes| passes.split(',').all(is_fuzzed))
    })
}

/// Bytes do not say which runner they failed on, so each is tried unless one is named.
fn finding_of(path: &Path, arguments: &TriageOptions, interrupt: &Arc<AtomicBool>) -> Result<Finding> {
    let passes =
        arguments.pass.clone().or_else(|| passes_of(path)).context("its folder names no fuzz target: give --pass")?;
    let bytes = std::fs::read(path)?;
    let mut options = fuzz_target::arguments(&passes)?;
    options.runner.fault = arguments.fault.clone().or(options.runner.fault);
    options.runner.llc = arguments.llc.first().cloned().or(options.runner.llc);
    let kinds = match (arguments.runner, &options.runner.fault) {
        (Some(kind), _) => vec![kind],
        (None, Some(_)) => vec![RunnerKind::Reference],
        (None, None) if options.runner.runner != RunnerKind::Reference => vec![RunnerKind::Llc],
        (None, None) if options.pass.iter().all(|pass| has_reference(pass)) => {
            vec![RunnerKind::Reference, RunnerKind::Llc]
        }
        (None, None) => vec![RunnerKind::Llc],
    };
    let mut tried = Vec::new();
    for kind in kinds {
        // The worker makes the same of the bytes as llc, which has the last word.
        options.runner.runner = if kind == RunnerKind::Worker { RunnerKind::Llc } else { kind };
        options.runner.worker = None;
        let campaign = Campaign::new(&options, options.runner.checker(&options.pass, interrupt)?)?;
        let failures = fuzz_target::check_bytes(&campaign, &bytes)?.into_iter().filter(Checked::is_failure).collect();
        if let Some(failure) = reduce(&campaign.checker, failures)?.first() {
            let source = Source::Generated(path.to_string_lossy().into_owned());
            return Ok(new_finding(failure, &Cause::of_reduced(failure), Some(&campaign.checker.runner), source, true));
        }
        tried.push(campaign.checker.runner.to_string());
    }
    anyhow::bail!("it does not fail with {}", tried.join(" or "))
}
