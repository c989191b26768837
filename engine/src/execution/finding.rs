//! From a function that fails when it is run to the finding that is stored.

use std::collections::BTreeSet;

use anyhow::Result;
use passproof_conformance::trial::{Bench, Observation, Trial};
use passproof_generate::runnable;
use passproof_ir::{Difference, Function, SLOT_BYTES, Shape, Source, Value, module_text};
use passproof_passes::is_selection;
use passproof_reports::{FORMAT, Finding, Reach, Record, Shown};
use passproof_verify::Outcome;

use super::causes::telling_features;
use super::reduction::Failure;
use crate::campaign::Campaign;
use crate::campaign::from_ir::file_of_text;
use crate::cause::Cause;
use crate::check::ALL;
use crate::filing::{plainest, stored};

/// More than the passes of any pipeline.
const MOST_PASSES: u32 = 256;

/// `None` if no other way of compiling gives the expected result.
pub(super) fn of(bench: &Bench, failure: &Failure, campaign: &Campaign, is_reduced: bool) -> Result<Option<Finding>> {
    let mut function = failure.trial.function.clone();
    runnable::renumber(&mut function);
    let ir = module_text([("f".to_owned(), &function)]);
    let (mut bench, verdict) = (bench.clone(), failure.verdict());
    let (account, reason, shown) = if let Observation::NotCompiled(crash) = &failure.observation {
        (failure.crash().unwrap_or_default(), crash.crash.clone().unwrap_or_default(), None)
    } else {
        let Some((trial, difference)) = failing_call(&bench, &function, failure)? else { return Ok(None) };
        bench = bench.under(plainest(&bench.options, |it| is_wrong(&bench.under(it.clone()), &trial).unwrap_or(false)));
        let Some(demonstration) = bench.demonstrate(&trial, difference)? else {
            log::info!("no way of compiling gives what is expected of:\n{ir}{}", reason(&trial, difference));
            return Ok(None);
        };
        (account(&function, needed_pass(&bench, &trial, &ir)?), reason(&trial, difference), Some(demonstration))
    };
    let (options, llc) = (bench.options.clone(), bench.llc());
    let cause = Cause::of_run(options.target()?.architecture.name(), verdict, account);
    let named = |part: &Option<String>| part.clone().unwrap_or_default();
    let (execution, program) = shown.map(stored).unzip();
    let record = Record {
        format: FORMAT,
        id: cause.id(),
        verdict,
        cause: cause.to_string(),
        pass: ALL.to_owned(),
        run_pass: None,
        triple: named(&options.triple),
        cpu: named(&options.cpu),
        attrs: named(&options.attrs),
        llc_args: options.args.clone(),
        runner: campaign.checker.runner.name().to_owned(),
        llvm: Some(llc.version().to_owned()),
        fault: None,
        needs_model: options.model.is_some(),
        function: "f".to_owned(),
        source: format!("seed {}", campaign.seed),
        is_generated: true,
        reached_from: Reach::Ir,
        searched: 0,
        execution,
        reduced: is_reduced,
        baseline: None,
        outcome: Outcome::because(verdict, reason),
    };
    Ok(Some(Finding {
        record,
        before: String::new(),
        midway: None,
        after: None,
        ir: Some(file_of_text(&options, &ir)),
        model: options.model.clone(),
        program,
        shown: Some(Shown { assembly: llc.print(&options, &ir), mir: None, options }),
    }))
}

fn is_wrong(bench: &Bench, trial: &Trial) -> Result<bool> {
    Ok(matches!(bench.observe(std::slice::from_ref(trial))?[..], [Observation::Wrong { .. }]))
}

/// A call that goes wrong by itself. A program that crashes does not say in which.
fn failing_call(bench: &Bench, function: &Function, failure: &Failure) -> Result<Option<(Trial, Option<Difference>)>> {
    let Observation::Wrong { call, .. } = failure.observation else { return Ok(None) };
    for call in failure.trial.calls[call..].iter().take(8) {
        let Some(call) = bench.call(function, call.memory.clone()) else { continue };
        let trial = Trial { function: function.clone(), calls: vec![call] };
        if let [Observation::Wrong { difference, .. }] = bench.observe(std::slice::from_ref(&trial))?[..] {
            return Ok(Some((trial, difference)));
        }
    }
    Ok(None)
}

/// The first of the passes that llc can skip with which the call goes wrong. `None` if it does so without any.
fn needed_pass(bench: &Bench, trial: &Trial, ir: &str) -> Result<Option<String>> {
    let up_to = |limit: u32| bench.with(&[&format!("-opt-bisect-limit={limit}")]);
    if is_wrong(&up_to(0), trial)? {
        return Ok(None);
    }
    let passes = bench.llc().optional_passes(&up_to(MOST_PASSES).options, ir)?;
    let (mut right, mut wrong) = (0, passes.len());
    while right + 1 < wrong {
        let middle = (right + wrong) / 2;
        if is_wrong(&up_to(middle as u32), trial)? {
            wrong = middle;
        } else {
            right = middle;
        }
    }
    Ok(passes.get(right).cloned().filter(|pass| !is_selection(pass) && !pass.contains("Instruction Selection")))
}

fn account(function: &Function, pass: Option<String>) -> String {
    let features = telling_features(function);
    let names = BTreeSet::from_iter(features.iter().map(|(name, _)| name.trim_start_matches("llvm.")));
    let kind = features.iter().map(|&(_, kind)| kind).max_by_key(|kind| (kind.starts_with("vectors"), kind.len()));
    let needs = pass.map(|pass| format!(", once {pass} has run")).unwrap_or_default();
    format!("wrong value from {} on {}{needs}", Vec::from_iter(names).join(" + "), kind.unwrap_or_default())
}

/// What the loads give, and what should come of it.
fn reason(Trial { function, calls }: &Trial, difference: Option<Difference>) -> String {
    let expected = &calls[0].expected;
    let known = |value: &Value| {
        let lanes = value.register().map(|number| expected.registers[number].clone()).filter(|it| !it.is_empty())?;
        Some(format!("{value} is {}", Value { r#type: value.r#type, source: Source::Constant(lanes) }.name()))
    };
    let loads =
        function.instructions().filter(|it| it.operation.shape == Shape::Load).filter_map(|it| it.result.as_ref());
    let stores = function.instructions().filter(|it| it.operation.shape == Shape::Store).map(|it| &it.operands[0]);
    let ending = match difference {
        None => "the program crashes, or does not end".to_owned(),
        Some(Difference { offset, r#type, is_stored }) => {
            let pointer = function.parameters.get(offset / SLOT_BYTES).map(Value::name).unwrap_or_default();
            let what = if is_stored { "is wrong" } else { "is changed, though nothing stores there" };
            format!("the {type} at {pointer} + {} {what}", offset % SLOT_BYTES)
        }
    };
    Vec::from_iter(loads.chain(stores).filter_map(known).chain([ending])).join("\n")
}
