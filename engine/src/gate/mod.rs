//! The release gate: does all that a policy asks, and sums it up in one report.

mod policy;
mod programs;
mod recorder;
mod statements;
mod steps;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use passproof_passes::llc::Llc;
use passproof_reports::{Assurance, Known, KnownFinding, Release, Store, TrustedModel, shell_words};

use crate::compiler::Identity;
use crate::exit::Exit;
use crate::files::name_of;
use crate::frontend::{Frontend, note};
use crate::options::{GateOptions, RunnerKind, RunnerOptions, TargetOptions};
use policy::Policy;
use recorder::{Recorder, Step};

pub const REPORT: &str = "report.md";
/// The known and the waived findings, which the steps get as `--known`.
const ACCEPTED: &str = "accepted.toml";

struct Run<'a> {
    arguments: &'a GateOptions,
    frontend: &'a mut dyn Frontend,
    policy: &'a Policy,
    /// `None` where only clang runs.
    llc: Option<Llc>,
    release: Release,
    /// Whether some step could not check what it was to.
    is_incomplete: bool,
}

pub fn run(arguments: &GateOptions, frontend: &mut dyn Frontend) -> Result<(Release, Exit)> {
    let policy = Policy::load(&arguments.policy)?;
    let llc = match arguments.llc.as_deref().or(policy.llc.as_deref()) {
        Some(named) => Some(Llc::open(named)?),
        None if policy.runner == RunnerKind::Worker => Some(RunnerOptions::default().open_worker()?.llc().clone()),
        None => policy.needs_llc().then(Llc::newest).transpose()?,
    };
    let mut known =
        arguments.known.as_deref().or(policy.known.as_deref()).map(Known::load).transpose()?.unwrap_or_default();
    let waived = policy.waivers.iter().filter_map(|waiver| Some((waiver.finding.clone()?, waiver.reason.clone())));
    known.findings.extend(waived.map(|(id, cause)| KnownFinding { id, cause, ..KnownFinding::default() }));
    let store = Store::open(&arguments.out)?;
    store.write(ACCEPTED, &toml::to_string(&known)?)?;
    // An earlier run's report must not outlive this one.
    store.write(REPORT, "# The gate has not finished\n")?;

    let mut release = Release::new(name_of(&arguments.policy));
    if let Some(llc) = llc.as_ref().filter(|_| policy.needs_llc()) {
        release.add_compiler(llc.version(), &Identity::of(llc.path(), llc.title(), None)?.compiler);
    }
    release.model = policy.model.as_ref().map(TrustedModel::of);
    let waivers = policy
        .waivers
        .iter()
        .map(|it| (it.finding.iter().chain(&it.function).cloned().collect(), it.reason.clone(), false));
    release.waivers = waivers.collect();
    let mut run = Run { arguments, frontend, policy: &policy, llc, release, is_incomplete: false };
    run.validate().with_context(|| format!("cannot use the policy {}", name_of(&arguments.policy)))?;
    policy.programs.iter().try_for_each(|programs| run.programs(programs))?;
    policy.passes.iter().try_for_each(|pass| run.pass(pass))?;
    run.rules()?;
    run.note_the_rest();

    let Run { mut release, is_incomplete, .. } = run;
    release.finish_build(&store)?;
    release.passed = release.failures.is_empty();
    store.write(REPORT, &release.markdown())?;
    let has_finding = release.findings.iter().any(|entry| entry.fails_the_run());
    let exit = match release.passed {
        true => Exit::Clean,
        false if is_incomplete && !has_finding => Exit::Unusable,
        false => Exit::Finding,
    };
    Ok((release, exit))
}

fn option(name: &str, path: &Path) -> String {
    format!("--{name}={}", path.to_string_lossy())
}

impl Run<'_> {
    /// `words` are the command line that does the same work, for the report.
    fn step(&mut self, words: &[String], work: impl FnOnce(&mut dyn Frontend) -> Result<Exit>) -> Result<(Exit, Step)> {
        let shown = format!("passproof {}", shell_words(words));
        note(&shown);
        let mut recorder = Recorder { outer: self.frontend, step: Step::default() };
        let exit = work(&mut recorder).with_context(|| shown.clone())?;
        let step = recorder.step;
        step.compilers.iter().for_each(|compiler| self.release.add_compiler(compiler.number(), compiler));
        ensure!(!step.summary.interrupted && !step.rule_summary.interrupted, "interrupted");
        if exit == Exit::Unusable {
            self.is_incomplete = true;
            self.release.failures.push(format!("`{shown}` could not check all that it was to"));
        }
        self.release.commands.push(shown);
        Ok((exit, step))
    }

    /// A step that checks the compiler. Its findings go into the report.
    fn on_llvm(
        &mut self,
        mut words: Vec<String>,
        target: &TargetOptions,
        work: impl FnOnce(&mut dyn Frontend) -> Result<Exit>,
    ) -> Result<Step> {
        let (out, names) = (&self.arguments.out, ["triple", "cpu", "attrs"]);
        let values = [&target.triple, &target.cpu, &target.attrs];
        let named = names.iter().zip(values).filter_map(|(name, value)| Some(format!("--{name}={}", value.as_ref()?)));
        let named = named.chain(target.model.iter().map(|model| format!("--model={}", model.file())));
        let llc = self.llc.iter().map(|llc| option("llc", llc.path()));
        let runner = (self.policy.runner == RunnerKind::Worker).then(|| "--runner=worker".to_owned());
        words.splice(
            2..2,
            named.chain(llc).chain(runner).chain([option("known", &out.join(ACCEPTED)), option("out", out)]),
        );
        let (_, step) = self.step(&words, work)?;
        if let Some(unknown) = target.for_mir("", &[]).target().ok().and_then(|target| target.unknown) {
            self.state(Assurance::NotCovered, "subtarget", format!("whether the CPU has each instruction: {unknown}"));
        }
        for entry in &step.summary.findings {
            self.use_waiver(&entry.id);
            let Release { findings, failures, .. } = &mut self.release;
            match findings.iter_mut().find(|own| own.id == entry.id) {
                Some(own) => own.count += entry.count,
                None => {
                    failures.extend(
                        entry.fails_the_run().then(|| format!("{} {}: {}", entry.verdict, entry.id, entry.cause)),
                    );
                    findings.push(entry.clone());
                }
            }
        }
        Ok(step)
    }

    /// Returns whether there is one.
    fn use_waiver(&mut self, subject: &str) -> bool {
        self.release.waivers.iter_mut().find(|waiver| waiver.0 == subject).map(|waiver| waiver.2 = true).is_some()
    }
}
