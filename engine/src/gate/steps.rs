//! The options of each step that a policy asks for.

use anyhow::{Context, Result};

use super::policy::{PassPolicy, Programs};
use super::{ACCEPTED, Run};
use crate::campaign::Campaign;
use crate::options::{CampaignOptions, CheckOptions, FuzzOptions, ProveOptions, ResultOptions, RunnerOptions};
use crate::{check, selection};

/// A policy names a list as `--pass` does.
fn list(passes: &str) -> Vec<String> {
    passes.split(',').map(str::to_owned).collect()
}

impl Run<'_> {
    /// Asks the compilers about every step, so that a mistake in the last does not wait for the others.
    pub(super) fn validate(&self) -> Result<()> {
        for programs in &self.policy.programs {
            for pass in &programs.passes {
                let options = CheckOptions { results: ResultOptions::default(), ..self.check_options(programs, pass) };
                check::validate(&options).with_context(|| format!("{pass} on {}", programs.title()))?;
            }
        }
        self.policy.passes.iter().try_for_each(|pass| self.validate_pass(pass).context(pass.name.clone()))
    }

    fn validate_pass(&self, policy: &PassPolicy) -> Result<()> {
        let passes = list(&policy.name);
        let checker = self.runner().checker(&passes, &Default::default())?;
        if policy.bound.is_some() {
            let options = policy.target(self.policy).for_mir("", &passes);
            selection::validate(&checker, &options, &passes)?;
            options.target()?;
        }
        if let Some(count) = policy.fuzz {
            Campaign::new(&self.fuzz_options(policy, count).campaign, checker)?;
        }
        Ok(())
    }

    fn runner(&self) -> RunnerOptions {
        let llc = self.llc.as_ref().map(|llc| llc.path().to_owned());
        RunnerOptions { llc, runner: self.policy.runner, ..RunnerOptions::default() }
    }

    pub(super) fn results(&self) -> ResultOptions {
        let (out, jobs) = (&self.arguments.out, self.arguments.jobs);
        ResultOptions { out: Some(out.clone()), known: Some(out.join(ACCEPTED)), jobs, ..ResultOptions::default() }
    }

    pub(super) fn check_options(&self, programs: &Programs, pass: &str) -> CheckOptions {
        CheckOptions {
            inputs: programs.paths.clone(),
            compile_commands: programs.compile_commands.clone(),
            pass: list(pass),
            cache: self.arguments.cache.clone().or(self.policy.cache.clone()),
            target: programs.target(self.policy),
            runner: self.runner(),
            results: ResultOptions { strict: self.policy.strict, ..self.results() },
            ..CheckOptions::default()
        }
    }

    pub(super) fn prove_options(&self, policy: &PassPolicy) -> ProveOptions {
        let (pass, bound, target) = (list(&policy.name), policy.bound, policy.target(self.policy));
        ProveOptions { pass, bound, shard: None, target, runner: self.runner(), results: self.results() }
    }

    pub(super) fn fuzz_options(&self, policy: &PassPolicy, count: u64) -> FuzzOptions {
        let campaign = CampaignOptions {
            runs: false,
            pass: list(&policy.name),
            from: policy.from,
            no_profile: false,
            seed: Some(policy.seed),
            shard: None,
            target: policy.target(self.policy),
            runner: self.runner(),
        };
        FuzzOptions { count: Some(count), campaign, results: self.results(), ..FuzzOptions::default() }
    }
}
