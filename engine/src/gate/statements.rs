//! The proofs and campaigns of a gate, and what each lets the report say.

use std::collections::BTreeMap;

use anyhow::Result;
use passproof_passes::Pass;
use passproof_reports::Assurance::{self, NotCovered, Proved, Tested};
use passproof_reports::{Statement, counted};
use passproof_verify::Verdict;

use super::policy::PassPolicy;
use super::{ACCEPTED, Run, option};
use crate::check::ALL;
use crate::exit::Exit;
use crate::options::{Level, ProveOptions, ResultOptions};
use crate::rules::RuleVerdict;
use crate::{fuzz, predicates, prove};

impl Run<'_> {
    pub(super) fn state(&mut self, assurance: Assurance, pass: &str, what: String) {
        self.release.statements.push(Statement { assurance, pass: pass.to_owned(), what });
    }

    pub(super) fn pass(&mut self, policy: &PassPolicy) -> Result<()> {
        let (pass, target) = (&*policy.name, policy.target(self.policy));
        if let Some(bound) = policy.bound {
            let words = vec!["prove".to_owned(), format!("--pass={pass}"), format!("--bound={bound}")];
            let options = self.prove_options(policy);
            let step = self.on_llvm(words, &target, |frontend| prove::run(&options, frontend))?;
            let tally = &step.summary.tally;
            let (proved, unchanged) = (tally.count(Verdict::Proved), tally.count(Verdict::Unchanged));
            let over = format!("of up to {bound} instructions over its alphabet, for {}", step.subtarget);
            let what = format!(
                "{} of the {} functions {over}; it changed {proved} of those",
                proved + unchanged,
                tally.functions
            );
            self.state(Proved, pass, what);
            self.state(NotCovered, pass, step.outside.clone());
            let undecided: u64 =
                tally.verdicts.iter().filter(|(verdict, _)| verdict.is_undecided()).map(|it| it.1).sum();
            if undecided > 0 {
                let what = format!("{} {over}", counted(undecided, "function"));
                self.release.failures.push(format!("{pass} is undecided on {what}"));
                self.state(NotCovered, pass, what);
            }
        }
        if let Some(count) = policy.fuzz {
            let mut words = vec![
                "fuzz".to_owned(),
                format!("--pass={pass}"),
                format!("--count={count}"),
                format!("--seed={}", policy.seed),
            ];
            words.extend((policy.from == Level::Ir).then(|| "--from=ir".to_owned()));
            let options = self.fuzz_options(policy, count);
            let summary = self.on_llvm(words, &target, |frontend| fuzz::run(options, frontend))?.summary;
            let verdicts: Vec<String> =
                summary.tally.verdicts.iter().map(|(verdict, count)| format!("{count} {verdict}")).collect();
            let source = if policy.from == Level::Ir { " from IR" } else { "" };
            let sample = counted(count, "random function");
            self.state(Tested, pass, format!("a sample of {sample}{source}: {}", verdicts.join(", ")));
        }
        Ok(())
    }

    pub(super) fn rules(&mut self) -> Result<()> {
        if !self.policy.rules {
            return Ok(());
        }
        let words = ["prove".to_owned(), option("known", &self.arguments.out.join(ACCEPTED))];
        let options =
            ProveOptions { results: ResultOptions { out: None, ..self.results() }, ..ProveOptions::default() };
        let (exit, step) = self.step(&words, |frontend| prove::run(&options, frontend))?;
        let mut rules: BTreeMap<(&str, bool), Vec<&str>> = BTreeMap::new();
        for &(pass, rule, verdict) in &step.rules {
            rules.entry((pass, verdict == RuleVerdict::Proved)).or_default().push(rule);
        }
        for ((pass, are_proved), names) in rules {
            let (assurance, words) =
                if are_proved { (Proved, "proved for all operands") } else { (NotCovered, "not proved") };
            let what = format!("{words}: {}", names.join(", "));
            self.release.reference.push(Statement { assurance, pass: pass.to_owned(), what });
        }
        let claims = |verdict: &str| step.rule_summary.claims.get(verdict).copied().unwrap_or(0);
        let what = format!(
            "of the claims in the model of LLVM 22's predicates, {} proved and {} refuted",
            claims("proved"),
            claims("refuted")
        );
        self.release.reference.push(Statement { assurance: Proved, pass: predicates::PASS.to_owned(), what });
        for finding in &step.rule_summary.findings {
            let id = finding["id"].as_str().unwrap_or_default();
            self.use_waiver(id);
            if finding["status"] == "new" {
                self.release.failures.push(format!("{id} is refuted"));
            }
        }
        if exit == Exit::Undecided {
            self.release.failures.push("a rule of the reference passes, or a claim, is undecided".to_owned());
        }
        Ok(())
    }

    pub(super) fn note_the_rest(&mut self) {
        let is_named = |name: &str| self.release.statements.iter().any(|statement| statement.pass == name);
        if let Some(build) = &self.release.build {
            let sentences = build.not_covered();
            sentences.into_iter().for_each(|sentence| self.state(NotCovered, ALL, sentence));
            self.state(NotCovered, "others", "what a pass does to other functions than those named here".to_owned());
            return;
        }
        let main = Pass::all().filter(|pass| pass.reference.is_some() && !is_named(pass.name)).map(|pass| pass.name);
        let examples: String = main.map(|name| format!(", {name}")).collect();
        let others = format!("every pass that the policy does not name{}", examples.replacen(',', ", such as", 1));
        self.state(NotCovered, "others", others);
        self.state(NotCovered, ALL, "other threads, timing and floating-point values".to_owned());
    }
}
