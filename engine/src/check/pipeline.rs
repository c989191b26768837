//! Checks passes at their places in a whole compilation.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Context as _, Result};
use passproof_mir::Module;
use passproof_passes::llc::{self, Compilation, CompileCommand, Llc, Occurrence, Options, Pairs};
use passproof_passes::{Input, Runner};
use passproof_verify::Outcome;
use tempfile::NamedTempFile;

use super::chain::{ChainBuilder, Stage};
use super::plan::trouble;
use super::{ALL, Context, JobResult};
use crate::checker::judge_pairs;
use crate::judge::Checked;
use crate::selection::with_suggestion;

#[derive(Clone)]
pub(super) enum Source {
    File(PathBuf),
    /// Of text that llc cannot read where it is.
    Copy(Arc<NamedTempFile>),
    Clang(CompileCommand),
}

pub(super) struct Pipeline {
    name: String,
    source: Source,
    options: Options,
    /// The `RUN:` line that asks for it.
    line: Option<usize>,
    /// Whether a pass that it lacks is an error.
    is_named: bool,
    /// Found by the first of the jobs that share it; `None` if that failed.
    places: OnceLock<Option<Places>>,
}

struct Places {
    compilation: Compilation,
    occurrences: Vec<Occurrence>,
    baseline: Option<(Compilation, Vec<Occurrence>)>,
}

impl Pipeline {
    pub fn new(name: String, source: Source, options: Options, line: Option<usize>, is_named: bool) -> Self {
        Self { name, source, options, line, is_named, places: OnceLock::new() }
    }

    pub fn run(&self, context: &Context, part: usize, parts: usize) -> Vec<JobResult> {
        let mut results = Vec::new();
        let places = self.places.get_or_init(|| {
            self.find_places(context, &mut results)
                .map_err(|error| results.push(trouble(&self.name, self.line, error)))
                .ok()
        });
        let Some(places) = places else { return results };
        if context.wants_chains() && part == 0 {
            results.push(JobResult::ChainsBegin(ChainBuilder::new(self.name.clone(), places.compilation.passes())));
        }
        let count = places.occurrences.len();
        let mut own = places.occurrences[count * part / parts..count * (part + 1) / parts].to_vec();
        let ends_chains = context.wants_chains() && part + 1 == parts;
        if ends_chains {
            match places.compilation.emission() {
                Ok(emission) => own.push(emission),
                Err(error) => results.push(trouble(&self.name, self.line, error.into())),
            }
        }
        // After an error, the later passes would fail too.
        if let Err(error) = self.check(context, places, &own, &mut results) {
            results.push(trouble(&self.name, self.line, error));
        }
        if ends_chains {
            results.push(JobResult::ChainsEnd);
        }
        results
    }

    fn check(
        &self,
        context: &Context,
        places: &Places,
        occurrences: &[Occurrence],
        results: &mut Vec<JobResult>,
    ) -> Result<()> {
        let checker = if matches!(self.source, Source::Clang(_)) { None } else { context.checker.as_ref() };
        for (occurrence, pairs) in occurrences.iter().zip(places.compilation.pairs(occurrences)) {
            let mut pairs = pairs?;
            let snapshots = std::mem::take(&mut pairs.snapshots);
            let is_emission = occurrence.pass.is_empty();
            let checked = if is_emission { Vec::new() } else { self.judge(context, places, occurrence, pairs)? };
            let stage = context.wants_chains().then(|| Box::new(Stage::new(occurrence, &checked, snapshots)));
            let mut verdicts =
                context.session.record_as(crate::finding::Source::Compiled, checker, &self.name, checked)?;
            verdicts.lines.iter_mut().for_each(|line| line.instance = Some(occurrence.instance));
            results.push(JobResult::Verdicts(Box::new(verdicts)));
            results.extend(stage.map(JobResult::Stage));
        }
        Ok(())
    }

    fn find_places(&self, context: &Context, results: &mut Vec<JobResult>) -> Result<Places> {
        let options = Options { verify: context.arguments.verify_pipeline, ..self.options.clone() };
        let path: &Path = match &self.source {
            Source::File(path) => path,
            Source::Copy(copy) => copy.path(),
            Source::Clang(command) => {
                let compilation = Compilation::of_command(context.session.interrupt.clone(), &options, command)?;
                return Ok(Places {
                    occurrences: self.occurrences(context, &compilation, results)?,
                    compilation,
                    baseline: None,
                });
            }
        };
        let compile = |llc: &Llc, results: &mut Vec<JobResult>| -> Result<_> {
            let compilation = Compilation::of_ir(llc, &options, path)?;
            let occurrences = self.occurrences(context, &compilation, results)?;
            Ok((compilation, occurrences))
        };
        let checker = context.checker.as_ref().context("IR needs an llc")?;
        // The reference runner takes the functions as llc has them before the pass.
        let llc = checker.runner.llc().cloned().map_or_else(|| context.arguments.runner.open_llc(), Ok)?;
        let (compilation, occurrences) = compile(&llc, results)?;
        let baseline =
            checker.baseline.as_ref().and_then(Runner::llc).map(|llc| compile(llc, &mut Vec::new())).transpose()?;
        Ok(Places { compilation, occurrences, baseline })
    }

    fn occurrences(
        &self,
        context: &Context,
        compilation: &Compilation,
        results: &mut Vec<JobResult>,
    ) -> Result<Vec<Occurrence>> {
        let mut all = Vec::new();
        for pass in &context.arguments.pass {
            match if pass == ALL { compilation.all_occurrences() } else { compilation.occurrences(pass) } {
                Ok(occurrences) => all.extend(occurrences),
                Err(error @ llc::Error::NotInPipeline { .. }) if !self.is_named => {
                    results.push(JobResult::Skipped(format!("{}: {error}", self.name)));
                }
                Err(error) => return Err(with_suggestion(error)),
            }
        }
        all.sort_by_key(|occurrence| occurrence.position);
        all.dedup();
        Ok(all)
    }

    fn judge(
        &self,
        context: &Context,
        places: &Places,
        occurrence: &Occurrence,
        mut pairs: Pairs,
    ) -> Result<Vec<Checked>> {
        let options = Options { triple: Some(places.compilation.triple().to_owned()), ..self.options.clone() };
        if let Some(runner @ Runner::Reference(_)) = context.checker.as_ref().map(|checker| &checker.runner) {
            let module =
                Module { ir: pairs.ir, functions: pairs.functions.into_iter().map(|pair| pair.before).collect() };
            pairs = runner.run(&options, &occurrence.pass, Input::Module(module))?;
        }
        let baseline = places.baseline.as_ref().and_then(|(compilation, occurrences)| {
            let same =
                occurrences.iter().find(|other| other.pass == occurrence.pass && other.instance == occurrence.instance);
            compilation.pairs(std::slice::from_ref(same?)).next()
        });
        let baseline = baseline.transpose()?;
        let mut checked = judge_pairs(&options, &occurrence.pass, pairs, baseline);
        let is_compiled_twice = !matches!(context.checker.as_ref().map(|it| &it.runner), Some(Runner::Reference(_)));
        for each in checked.iter_mut().filter(|each| is_compiled_twice && each.after.is_some()) {
            if each.outcome.verdict.is_finding() && !places.compilation.agree_ahead_of(occurrence, &each.before.name)? {
                each.outcome = Outcome::blocked_by("two compilations that differ ahead of the pass");
            }
        }
        Ok(checked)
    }
}
