//! Gets the trace of one file's compilation, as cheaply as it can be had, and makes a job of each function.

use std::cell::OnceCell;
use std::sync::Arc;

use anyhow::Result;
use passproof_passes::Runner;
use passproof_passes::llc::{self, Compilation, Occurrence, Options, Reach};
use passproof_passes::trace::{Place, Trace};
use passproof_reports::{CompiledFile, Compiler, Provenance};
use serde::{Deserialize, Serialize};

use super::chain::start_of_chains;
use super::context::Context;
use super::history::{FunctionResult, Traced};
use super::job::{Job, JobResult, trouble};
use super::keys;
use super::pipeline::{Label, Pipeline, Source};
use crate::cache::Key;
use crate::compiler::Identity;
use crate::frontend::note;
use crate::selection::with_suggestion;

/// What the cache holds of a whole file.
#[derive(Serialize, Deserialize)]
pub(super) struct Remembered {
    pub file: Option<CompiledFile>,
    pub functions: Vec<Key>,
}

/// One pipeline on its way to jobs.
pub(super) struct Tracing<'p, 'a> {
    pipeline: &'p Pipeline<'a>,
    context: &'p Context<'a>,
    compilation: Compilation,
    /// What the code generator is given.
    module: OnceCell<Arc<[u8]>>,
    /// Only if the cache or a report needs it.
    compiler: Option<Arc<Identity>>,
    /// What all the keys of its functions share.
    setting: Key,
    pub jobs: Vec<Job<'a>>,
    /// `None` once there is something that the cache cannot give back.
    pub remembered: Option<Remembered>,
}

impl<'p, 'a> Tracing<'p, 'a> {
    pub fn new(
        pipeline: &'p Pipeline<'a>,
        context: &'p Context<'a>,
        compilation: Compilation,
        module: OnceCell<Arc<[u8]>>,
        compiler: Option<Arc<Identity>>,
        setting: Key,
    ) -> Self {
        let remembered = Some(Remembered { file: None, functions: Vec::new() });
        Self { pipeline, context, compilation, module, compiler, setting, jobs: Vec::new(), remembered }
    }

    pub fn run(&mut self) -> Result<()> {
        if let Some(trace) = self.in_worker()? {
            let traced = self.traced(trace, None)?;
            return self.add_all(traced, Provenance::SameObjectCode);
        }
        let occurrences = self.occurrences(&self.compilation.clone(), true)?;
        let compilation = self.without_front_end()?;
        if self.has_keys_by_ends() && self.add_by_ends(&compilation, &occurrences)? {
            return Ok(());
        }
        let reach = if self.context.wants_chains() { Reach::WholePipeline } else { Reach::Passes };
        let (trace, error) = compilation.trace(&occurrences, reach, self.pipeline.threads)?;
        let traced = self.traced(trace, Some((compilation, occurrences)))?;
        if error.is_some() {
            // Verdicts on a part of the pipeline must not pass for those on all of it.
            self.remembered = None;
        }
        self.add_all(traced, Provenance::Compiler)?;
        let Label { file, line, .. } = &self.pipeline.label;
        self.jobs.extend(error.map(|error| Job::Tell(trouble(file, *line, error.into()))));
        Ok(())
    }

    fn module(&self) -> Result<&Arc<[u8]>> {
        if let Some(module) = self.module.get() {
            return Ok(module);
        }
        let module = self.compilation.module()?;
        Ok(self.module.get_or_init(|| module))
    }

    /// A named pass costs the compiler less than a whole pipeline costs the worker.
    fn in_worker(&self) -> Result<Option<Trace>> {
        let worker = self.context.checker.as_ref().and_then(|checker| checker.runner.worker());
        let Some(worker) = worker.filter(|_| self.context.wants_chains()) else { return Ok(None) };
        let traced = worker.trace(&self.compilation, self.module()?)?;
        let file = &self.pipeline.label.file;
        Ok(traced.map_err(|reason| note(format!("{file}: {reason}, so the compiler is stopped at each pass"))).ok())
    }

    /// clang need not parse and optimise for each stop, if it makes the same code from its own bitcode.
    fn without_front_end(&self) -> Result<Compilation> {
        if self.context.wants_chains() && matches!(self.pipeline.source, Source::Clang(_)) {
            let back_end = self.compilation.with_module(self.module()?.clone());
            let shipped = self.compilation.object_code()?;
            if shipped.is_some() && back_end.object_code()? == shipped {
                return Ok(back_end);
            }
        }
        Ok(self.compilation.clone())
    }

    /// With `is_told`, a pass that a file of a folder lacks is counted as skipped.
    fn occurrences(&mut self, compilation: &Compilation, is_told: bool) -> Result<Arc<[Occurrence]>> {
        if self.context.wants_chains() {
            return self.context.all_occurrences(compilation);
        }
        let mut all = Vec::new();
        for pass in &self.context.arguments.pass {
            match compilation.occurrences(pass) {
                Ok(occurrences) => all.extend(occurrences),
                Err(error @ llc::Error::NotInPipeline { .. }) if !self.pipeline.is_named => {
                    let skipped = JobResult::Skipped(format!("{}: {error}", self.pipeline.label.file));
                    self.jobs.extend(is_told.then_some(Job::Tell(skipped)));
                    self.remembered = None;
                }
                Err(error) => return Err(with_suggestion(error)),
            }
        }
        all.sort_by_key(|occurrence| occurrence.place.position);
        all.dedup();
        Ok(all.into())
    }

    fn traced(&mut self, trace: Trace, stopped: Option<(Compilation, Arc<[Occurrence]>)>) -> Result<Arc<Traced>> {
        let mut selection = None;
        if self.context.wants_chains() {
            let compilation = stopped.as_ref().map_or(&self.compilation, |(compilation, _)| compilation).clone();
            let occurrences: Arc<[Occurrence]> = Arc::new([compilation.selection()?]);
            // The chain stands without it, as where the IRTranslator crashes.
            if let Ok((trace, None)) = compilation.trace(&occurrences, Reach::Passes, 1) {
                selection = Some(Arc::new(self.with_setting(trace, Some((compilation, occurrences)))));
            }
        }
        let baseline = self.baseline()?;
        Ok(Arc::new(Traced { baseline, selection, ..self.with_setting(trace, stopped) }))
    }

    fn with_setting(&self, trace: Trace, stopped: Option<(Compilation, Arc<[Occurrence]>)>) -> Traced {
        let mut options =
            Options { triple: Some(self.compilation.triple().to_owned()), ..self.pipeline.options.clone() };
        let checker = if let Source::Clang(_) = self.pipeline.source {
            options.args = self.compilation.llc_arguments();
            options.args.retain(|word| !["-mtriple=", "-mcpu=", "-mattr="].iter().any(|name| word.starts_with(name)));
            self.context.checker_for_clang(&self.compilation)
        } else {
            self.context.checker.clone()
        };
        let (label, is_partial) = (self.pipeline.label.clone(), !self.pipeline.functions.are_all());
        Traced { label, trace, baseline: None, stopped, options, is_partial, checker, selection: None }
    }

    fn baseline(&mut self) -> Result<Option<Trace>> {
        let baseline = self.context.checker.as_ref().and_then(|checker| checker.baseline.as_ref());
        let (llc, path) = match (baseline.and_then(Runner::llc), &self.pipeline.source) {
            (Some(llc), Source::File(path)) => (llc, path.as_path()),
            (Some(llc), Source::Copy(copy)) => (llc, copy.path()),
            _ => return Ok(None),
        };
        let compilation = Compilation::of_ir(llc, &self.pipeline.in_pipeline(self.context), path)?;
        let occurrences = self.occurrences(&compilation, false)?;
        let (trace, error) = compilation.trace(&occurrences, Reach::Passes, self.pipeline.threads)?;
        error.map_or(Ok(Some(trace)), |error| Err(error.into()))
    }

    fn has_keys_by_ends(&self) -> bool {
        let is_known = self.compiler.as_ref().is_some_and(|compiler| compiler.is_complete);
        self.context.wants_chains() && self.context.is_plain() && (is_known || self.context.cache().is_none())
    }

    /// Where only a few functions are due, stops the compiler on a file that has no others. That counts only if it
    /// selects and emits the same code for them. Returns whether it has added the jobs.
    fn add_by_ends(&mut self, compilation: &Compilation, occurrences: &Arc<[Occurrence]>) -> Result<bool> {
        let (cache, functions) = (self.context.cache(), &self.pipeline.functions);
        if cache.is_none() && functions.are_all() {
            return Ok(false);
        }
        let (ends, None) = compilation.trace(&[], Reach::WholePipeline, 1)? else { return Ok(false) };
        let Some(keys) = keys::by_ends(&self.setting, &ends)?.into_iter().collect::<Option<Vec<Key>>>() else {
            return Ok(false);
        };
        let mut wanted: Vec<(&str, Key, Option<FunctionResult>)> = Vec::new();
        for (position, (history, key)) in ends.functions.iter().zip(keys).enumerate() {
            if functions.has(position, &history.name) {
                let known = cache.and_then(|cache| cache.get(&key));
                wanted.push((&history.name, key, known));
            }
        }
        let due: Vec<&str> = wanted.iter().filter(|(.., known)| known.is_none()).map(|(name, ..)| *name).collect();
        let is_whole = ends.functions.iter().all(|history| !history.name.is_empty()) && !ends.has_lost_functions;
        if !is_whole || 2 * due.len() > ends.functions.len() {
            return Ok(false);
        }
        let (mut own_keys, mut traced) = (Vec::new(), None);
        if !due.is_empty() {
            let smaller = compilation.with_only(&due)?;
            let Ok((trace, None)) = smaller.trace(occurrences, Reach::WholePipeline, self.pipeline.threads) else {
                return Ok(false);
            };
            own_keys = keys::by_ends(&self.setting, &trace)?;
            traced = Some(self.traced(trace, Some((smaller, occurrences.clone())))?);
        }
        let position_of = |key: &Key| own_keys.iter().position(|own| own.as_ref() == Some(key));
        if wanted.iter().any(|(_, key, known)| known.is_none() && position_of(key).is_none()) {
            log::debug!("{}: its functions are compiled differently on their own", self.pipeline.label.file);
            return Ok(false);
        }
        let places: Vec<_> = occurrences.iter().map(|occurrence| occurrence.place.clone()).collect();
        self.add_file(&places, start_of_chains(&ends), Provenance::Compiler);
        for (_, key, known) in wanted {
            match (known, traced.clone().zip(position_of(&key))) {
                (Some(result), _) => self.add_cached(key, result),
                (None, Some((traced, position))) => self.add_function(traced, position, Some(key)),
                (None, None) => {}
            }
        }
        Ok(true)
    }

    fn add_all(&mut self, traced: Arc<Traced>, provenance: Provenance) -> Result<()> {
        let (trace, cache) = (&traced.trace, self.context.cache().filter(|_| self.remembered.is_some()));
        self.add_file(&trace.places, start_of_chains(trace), provenance);
        let keys = match cache {
            Some(_) if self.has_keys_by_ends() => keys::by_ends(&self.setting, trace)?,
            Some(_) => keys::by_changes(&self.setting, trace)?,
            None => vec![None; trace.functions.len()],
        };
        for (position, (history, key)) in trace.functions.iter().zip(keys).enumerate() {
            if self.pipeline.functions.has(position, &history.name) {
                match key.clone().and_then(|key| Some((cache?.get(&key)?, key))) {
                    Some((result, key)) => self.add_cached(key, result),
                    None => self.add_function(traced.clone(), position, key),
                }
            }
        }
        Ok(())
    }

    fn add_file(&mut self, places: &[Place], start: usize, provenance: Provenance) {
        if !self.context.wants_chains() {
            return;
        }
        let unhashed = || Compiler { version: self.compilation.version(), files: Vec::new() };
        let in_chains = places.iter().filter(|place| place.position >= start);
        let compiled = CompiledFile {
            file: self.pipeline.label.file.clone(),
            object: self.pipeline.label.object.clone(),
            compiler: self.compiler.as_ref().map_or_else(unhashed, |identity| identity.compiler.clone()),
            flags: self.pipeline.flags(&self.compilation.arguments()),
            provenance,
            passes: in_chains.map(|place| (place.pass.clone(), place.instance)).collect(),
        };
        self.remembered.iter_mut().for_each(|remembered| remembered.file = Some(compiled.clone()));
        self.jobs.push(Job::Tell(JobResult::Compiled(Box::new(compiled))));
    }

    fn add_cached(&mut self, key: Key, result: FunctionResult) {
        self.remember(Some(key));
        self.jobs.push(self.pipeline.cached(self.context, result));
    }

    fn add_function(&mut self, traced: Arc<Traced>, position: usize, key: Option<Key>) {
        self.remember(key.clone());
        self.context.counts.functions.add(1);
        self.jobs.push(Job::Function { traced, position, key });
    }

    fn remember(&mut self, key: Option<Key>) {
        match (&mut self.remembered, key) {
            (Some(remembered), Some(key)) => remembered.functions.push(key),
            _ => self.remembered = None,
        }
    }
}
