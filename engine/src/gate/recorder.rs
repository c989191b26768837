//! Keeps the results of a step of the gate, instead of showing them.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::Result;
use passproof_reports::{BuildReport, Compiler, Summary};
use passproof_verify::Verdict;

use crate::frontend::{Event, Frontend, Progress};
use crate::prove::RuleSummary;
use crate::rules::RuleVerdict;

#[derive(Default)]
pub struct Step {
    /// Those that a pass has changed.
    pub functions: Vec<FunctionVerdict>,
    /// Those that had a function.
    pub files: BTreeSet<String>,
    pub compilers: Vec<Compiler>,
    pub build: Option<BuildReport>,
    pub summary: Summary,
    /// What a bounded proof is for, and what it does not cover.
    pub subtarget: String,
    pub outside: String,
    /// Each with its pass and its name.
    pub rules: Vec<(&'static str, &'static str, RuleVerdict)>,
    pub rule_summary: RuleSummary,
}

pub struct FunctionVerdict {
    pub name: String,
    pub verdict: Verdict,
    pub reason: String,
}

pub struct Recorder<'a> {
    /// It still shows progress, and takes interrupts.
    pub outer: &'a mut dyn Frontend,
    pub step: Step,
}

impl Frontend for Recorder<'_> {
    fn interrupt_flag(&self) -> Result<Arc<AtomicBool>> {
        self.outer.interrupt_flag()
    }

    fn show(&mut self, event: Event) -> Result<()> {
        let step = &mut self.step;
        match event {
            Event::Function(line) => {
                step.files.insert(line.file.clone());
                let (name, verdict, reason) =
                    (line.function.clone(), line.outcome.verdict, line.outcome.reason.clone());
                if verdict != Verdict::Unchanged {
                    step.functions.push(FunctionVerdict { name, verdict, reason: reason.unwrap_or_default() });
                }
            }
            Event::Compiler(compiler) => step.compilers.push(compiler.clone()),
            Event::Build(build) => step.build = Some(build.clone()),
            Event::Summary(summary) | Event::EmptySummary(summary) => {
                step.summary = summary.clone();
                self.outer.show(Event::Progress(Progress::Ends))?;
            }
            Event::Alphabet(claim) => (step.subtarget, step.outside) = (claim.subtarget(), claim.outside()),
            Event::Rule(proof) => step.rules.push((proof.pass, proof.rule, proof.verdict)),
            Event::RuleSummary(summary) => step.rule_summary = summary.clone(),
            Event::Progress(_) => self.outer.show(event)?,
            _ => {}
        }
        Ok(())
    }
}
