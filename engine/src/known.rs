//! Matches failures with a list of known bugs, and teaches the list new ones.

use std::path::Path;

use anyhow::Result;
use passproof_conformance::trial::Observation;
use passproof_mir::Module;
use passproof_passes::llc::Options;
use passproof_passes::{Input, RunError, Runner, lit};
use passproof_reports::{Example, Known, KnownFinding, StoreError};
use passproof_verify::Verdict;

use crate::cause::{Evidence, Identity};
use crate::checker::Checker;
use crate::execution;
use crate::finding::Identified;

/// What so many failures all have is no accident.
const FAILURES_THAT_RULE_OUT_CHANCE: u64 = 10;

/// The entries that the failure may be an instance of. It is one only if the compiler [has](replay) that bug.
pub fn candidates<'a>(list: &'a Known, failure: &Identity) -> Vec<&'a KnownFinding> {
    let named =
        |ids: Vec<String>| ids.into_iter().flat_map(|id| list.findings.iter().filter(move |known| known.id == id));
    // A part of a cause says too little without a trigger.
    let has_needs = |known: &&KnownFinding| known.trigger.as_ref().is_some_and(|trigger| !trigger.needs.is_empty());
    let all = named(failure.ids()).chain(named(failure.simpler_ids.clone()).filter(has_needs));
    all.filter(|known| fits(known, &failure.evidence)).collect()
}

fn fits(known: &KnownFinding, evidence: &Evidence) -> bool {
    match evidence {
        _ if known.is_bare() => true,
        Evidence::Reduced(sighting) => known.trigger.as_ref().is_some_and(|trigger| trigger.is_in(&sighting.whole)),
        Evidence::Function(name) => known.functions.contains(name),
        Evidence::Run(_) | Evidence::Crash => true,
    }
}

/// The id of a failure that is no entry's. It does not get that of an entry which only shares its cause.
pub fn id_for_stranger(list: &Known, failure: &Identity) -> String {
    if list.get(&failure.id).is_some() { failure.id_apart() } else { failure.id.clone() }
}

/// Whether `runner` makes the very same wrong code of the example. `None` if it cannot take it.
pub fn replay(example: &Example, runner: &Runner) -> Result<Option<bool>, RunError> {
    let Some(run) = lit::read(&example.before, true).runs.into_iter().next() else { return Ok(Some(false)) };
    let Ok(module) = Module::parse(&example.before, "a known example") else { return Ok(Some(false)) };
    let options = Options { force_cpu: true, ..run.options };
    let checked = match Checker::new(runner.clone()).check(&options, &run.passes.join(","), Input::Module(module)) {
        Err(error) if error.is_interrupt() => return Err(error),
        checked => checked.ok().and_then(|mut checked| checked.pop()),
    };
    let Some(checked) = checked.filter(|checked| checked.outcome.verdict != Verdict::Rejected) else {
        return Ok(None);
    };
    Ok(Some(checked.after.is_some_and(|after| example.has_output(&after.to_string()))))
}

/// Whether `runner` compiles the example's IR to wrong code, for its own subtarget but with these arguments.
pub fn is_miscompiled(example: &Example, runner: &Runner, llc_args: &[String]) -> Result<bool> {
    let (Some(run), Some(llc)) = (lit::read(&example.before, false).runs.pop(), runner.llc()) else { return Ok(false) };
    let options = Options { args: llc_args.to_vec(), ..run.options };
    Ok(execution::observe(&example.before, None, llc, &options)?
        .is_ok_and(|it| matches!(it, Observation::Wrong { .. })))
}

/// Each finding is its examples, the smallest first, and how many failures it has had. Gives the list as it was and as it is.
pub fn update_file(path: &Path, findings: &[(&[Identified], u64)]) -> Result<[Known; 2], StoreError> {
    let old = if path.exists() { Known::load(path)? } else { Known::default() };
    let mut new = old.clone();
    // The commonest come first, as a rare one may be the same bug with something more.
    let mut findings = findings.to_vec();
    findings.sort_by_key(|&(_, failures)| std::cmp::Reverse(failures));
    for (examples, failures) in findings {
        for (position, example) in examples.iter().enumerate() {
            learn(&mut new, example, position == 0, failures);
        }
    }
    new.save_changes(&old, path)?;
    Ok([old, new])
}

fn learn(list: &mut Known, example: &Identified, is_smallest: bool, failures: u64) {
    let Identified { finding, identity } = example;
    let record = &finding.record;
    let ids = identity.ids();
    if list.findings.iter().all(|known| !ids.contains(&known.id)) && candidates(list, identity).is_empty() {
        let (id, pass, cause) = (identity.id.clone(), record.pass.clone(), record.cause.clone());
        list.findings.push(KnownFinding { id, pass, cause, ..KnownFinding::default() });
    }
    // Its campaign may have seen that the compiler does something else with the entry's examples.
    let is_apart = is_smallest && record.id == identity.id_apart();
    for known in list.findings.iter_mut().filter(|known| ids.contains(&known.id)) {
        match &identity.evidence {
            Evidence::Crash => {}
            Evidence::Run(_) => {
                let example = Example::of(finding).filter(|example| !known.examples.contains(example));
                if known.examples.is_empty() || is_apart {
                    known.examples.extend(example);
                }
            }
            // The name of a generated function means nothing under another seed.
            Evidence::Function(_) if record.is_generated && known.is_bare() => {}
            Evidence::Function(name) => _ = known.functions.insert(name.clone()),
            Evidence::Reduced(sighting) => {
                let first = if failures < FAILURES_THAT_RULE_OUT_CHANCE { &sighting.certain } else { &sighting.whole };
                known.trigger.get_or_insert_with(|| first.clone()).widen(&sighting.whole);
                let example = Example::of(finding).filter(|example| !known.examples.contains(example));
                let is_first = known.examples.iter().all(|other| other.reference == finding.is_llvms());
                if is_first || is_apart {
                    known.examples.extend(example);
                }
            }
        }
    }
}
