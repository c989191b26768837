//! Runs passes on functions and judges each step.

use std::collections::HashMap;
use std::sync::Arc;

use passproof_mir::{Function, Module};
use passproof_passes::llc::{self, Options, Pair, Pairs};
use passproof_passes::{Input, RunError, Runner, Step, worker};
use passproof_verify::{Outcome, Verdict};

use crate::judge::{Baseline, Checked, ModuleJudge, Setting};

#[derive(Clone)]
pub struct Checker {
    pub runner: Runner,
    /// With one, only the functions on which the two differ are checked.
    pub baseline: Option<Runner>,
}

/// A function that has been run, and not yet judged.
pub(crate) struct Ran {
    own: Output,
    baseline: Option<Output>,
}

/// What one compiler made of a function.
struct Output {
    setting: Arc<Setting>,
    input: Option<Function>,
    pair: Pair,
}

impl Output {
    fn judge(self, like: Option<&Outcome>) -> Checked {
        Checked { input: self.input, ..self.setting.judge(self.pair, like) }
    }

    fn after(&self) -> Option<&Function> {
        match &self.pair.outcome {
            llc::Outcome::Ran(after) | llc::Outcome::RanButFailsVerifier { after, .. } => Some(after),
            _ => None,
        }
    }
}

impl Checker {
    pub fn new(runner: Runner) -> Self {
        Self { runner, baseline: None }
    }

    pub fn runners(&self) -> impl Iterator<Item = &Runner> {
        std::iter::once(&self.runner).chain(&self.baseline)
    }

    pub fn validate(&self, options: &Options, pass: &str) -> Result<(), RunError> {
        self.runners().try_for_each(|runner| runner.validate(options, pass))
    }

    /// The checker that has the last word on a failure: this one, with plain llc in place of the worker.
    pub fn plain(&self) -> Self {
        let runner =
            self.runner.worker().map_or_else(|| self.runner.clone(), |worker| Runner::Llc(worker.llc().clone()));
        Self { runner, baseline: self.baseline.clone() }
    }

    /// The failure as plain llc has it, or `None` if llc does not fail so.
    pub fn confirm(&self, failure: Checked) -> Result<Option<Checked>, RunError> {
        let Setting { pass_list, options, ir, .. } = &*failure.setting;
        let ir: Option<String> = ir.as_ref().map(|ir| ir.text.clone());
        // The worker hands all real IR to llc.
        let is_llcs = ir.as_deref().is_some_and(|ir| !worker::is_made_up(ir));
        if self.runner.worker().is_none() || is_llcs {
            return Ok(Some(failure));
        }
        let module = Module { ir, functions: vec![failure.given().clone()] };
        let checked = self.plain().check(options, pass_list, Input::Module(module))?.pop();
        Ok(checked.filter(|checked| checked.outcome.verdict == failure.outcome.verdict))
    }

    pub(crate) fn run(&self, options: &Options, pass: &str, input: Input) -> Result<Vec<Ran>, RunError> {
        let baseline = self.baseline.as_ref().map(|runner| runner.run(options, pass, input.clone())).transpose()?;
        Ok(matched(options, pass, self.runner.run(options, pass, input)?, baseline))
    }

    pub fn check(&self, options: &Options, pass: &str, input: Input) -> Result<Vec<Checked>, RunError> {
        Ok(self.run(options, pass, input)?.into_iter().map(Ran::judge).collect())
    }

    /// Runs `passes` one after another. Each function gets the step with the worst verdict among those that `counts`,
    /// and a failure there ends its chain, so the first pass at fault is the one that is named.
    pub fn check_chain(
        &self,
        options: &Options,
        passes: &[String],
        counts: impl Fn(&str) -> bool,
        input: Input,
    ) -> Result<Vec<Checked>, RunError> {
        let steps = Step::all_of(passes);
        let Some((first, rest)) = steps.split_first() else { return Ok(Vec::new()) };
        let mut latest = self.check(options, &first.list(), input)?;
        let mut worst: Vec<Option<Checked>> = vec![None; latest.len()];
        let mut places: Vec<usize> = (0..latest.len()).collect();
        let mut rest = rest.iter();
        loop {
            let next = rest.next();
            let mut module = Module::default();
            let mut going_on = Vec::new();
            for (place, step) in places.into_iter().zip(latest) {
                let is_counted = counts(&step.setting.pass);
                if let (Some(next), Some(output)) = (next, &step.after)
                    && !(is_counted && step.is_failure())
                {
                    let function = if next.ahead.is_empty() { output } else { step.given() };
                    module.functions.push(Function { outlined: Vec::new(), ..function.clone() });
                    module.ir = module.ir.or_else(|| Some(step.setting.ir.as_ref()?.text.clone()));
                    going_on.push(place);
                }
                let is_worse = worst[place].as_ref().is_none_or(|worst| step.severity() > worst.severity());
                if is_worse && (is_counted || step.after.is_none()) {
                    worst[place] = Some(step);
                }
            }
            let Some(next) = next else { break };
            if going_on.is_empty() {
                break;
            }
            (places, latest) = (going_on, self.check(options, &next.list(), Input::Module(module))?);
            // The last pass is `illegal` already if it broke a rule or failed the verifier. Valid MIR can fail to load.
            for step in latest.iter_mut().filter(|step| step.outcome.verdict == Verdict::Rejected) {
                let blocked = Outcome::blocked_by("output that the next pass cannot take");
                step.outcome = Outcome { reason: step.outcome.reason.take(), ..blocked };
            }
        }
        Ok(worst.into_iter().flatten().collect())
    }
}

/// Judges what one compiler made of a module, against what the baseline made of it.
pub fn judge_pairs(options: &Options, pass: &str, own: Pairs, baseline: Option<Pairs>) -> Vec<Checked> {
    matched(options, pass, own, baseline).into_iter().map(Ran::judge).collect()
}

/// As [`judge_pairs`], for functions that were made from one with the outcome `like`: they are only refuted.
pub fn refute_pairs(
    options: &Options,
    pass: &str,
    own: Pairs,
    baseline: Option<Pairs>,
    like: &Outcome,
) -> Vec<Checked> {
    matched(options, pass, own, baseline).into_iter().map(|ran| ran.judge_with(Some(like))).collect()
}

fn matched(options: &Options, pass: &str, own: Pairs, baseline: Option<Pairs>) -> Vec<Ran> {
    let settled = |pairs: Pairs| {
        let mut judge = ModuleJudge::across(pass, options, pairs.ir, pairs.later_ir.as_deref());
        let mut inputs = pairs.inputs.into_iter();
        let output = move |pair: Pair| Output { setting: judge.setting(&pair.before.name), input: inputs.next(), pair };
        pairs.functions.into_iter().map(output)
    };
    // By name, and in order among equal names.
    let mut others: HashMap<String, Vec<_>> = HashMap::new();
    for other in baseline.into_iter().flat_map(settled).collect::<Vec<_>>().into_iter().rev() {
        others.entry(other.pair.before.name.clone()).or_default().push(other);
    }
    settled(own).map(|own| Ran { baseline: others.get_mut(&own.pair.before.name).and_then(Vec::pop), own }).collect()
}

impl Ran {
    pub(crate) fn has_output(&self) -> bool {
        self.own.after().is_some()
    }

    /// Of a function that the pass has got through, with output that LLVM accepts.
    pub(crate) fn sides(&self) -> Option<(&Function, &Function)> {
        match &self.own.pair.outcome {
            llc::Outcome::Ran(after) => Some((&self.own.pair.before, after)),
            _ => None,
        }
    }

    /// As [`Checked::given`].
    pub(crate) fn given(&self) -> &Function {
        self.own.input.as_ref().unwrap_or(&self.own.pair.before)
    }

    pub(crate) fn judge(self) -> Checked {
        self.judge_with(None)
    }

    /// With the outcome of a function that it was made from, the compiler under test is only refuted, and by testing.
    pub(crate) fn judge_with(self, like: Option<&Outcome>) -> Checked {
        let own = self.own;
        let Some(other) = self.baseline else { return own.judge(like) };
        match (own.after(), other.after()) {
            (Some(after), Some(other_after))
                if after.same_code(other_after) && own.pair.before.same_code(&other.pair.before) =>
            {
                let outcome = Outcome::because(Verdict::Unchanged, "the baseline's output is the same");
                let after = Some(after.clone());
                let Output { setting, input, pair } = own;
                Checked { setting, input, before: pair.before, after, outcome, baseline: Some(Baseline::Same) }
            }
            _ => {
                let (own, other) = (own.judge(like), Box::new(other.judge(None)));
                let baseline =
                    if own.fails_like(&other) { Baseline::FailsAlike(other) } else { Baseline::Differs(other) };
                Checked { baseline: Some(baseline), ..own }
            }
        }
    }
}
