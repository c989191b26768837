//! One file and the compiler that it goes through: from the cache if it is there whole, and else to [`Tracing`].

use std::cell::OnceCell;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, Result};
use passproof_passes::llc::{self, Compilation, CompileCommand, Llc, Options};
use passproof_reports::CompiledFile;
use tempfile::NamedTempFile;

use super::context::Context;
use super::history::FunctionResult;
use super::inputs::{Entry, Functions};
use super::job::{Job, JobResult, trouble};
use super::tracing::{Remembered, Tracing};
use super::{ALL, keys};
use crate::cache::{Cache, Key};
use crate::compiler::Identity;
use crate::selection::{require_fitting_model, with_suggestion};
use crate::session::llc_error;

#[derive(Clone)]
pub(super) enum Source {
    File(PathBuf),
    /// Of text that llc cannot read where it is.
    Copy(Arc<NamedTempFile>),
    Clang(Box<Entry>),
}

/// What a compilation is called in results.
#[derive(Clone)]
pub(super) struct Label {
    pub file: String,
    /// Where a build compiles the file more than once.
    pub object: Option<String>,
    /// The `RUN:` line that asks for it.
    pub line: Option<usize>,
}

pub(super) struct Pipeline<'a> {
    pub label: Label,
    pub source: Source,
    pub options: Options,
    /// Whether a pass that it lacks is an error.
    pub is_named: bool,
    pub functions: Functions<'a>,
    /// How many compilers it may run at once.
    pub threads: usize,
}

impl<'a> Pipeline<'a> {
    pub fn jobs(&self, context: &Context<'a>) -> Vec<Job<'a>> {
        let jobs = self.try_jobs(context);
        context.counts.compiled.add(1);
        jobs.unwrap_or_else(|error| vec![Job::Tell(trouble(&self.label.file, self.label.line, error))])
    }

    /// Returns whether the compiler has machine passes to run on the file.
    pub fn validate(&self, context: &Context) -> Result<bool> {
        let compilation = match self.open(context).and_then(|opened| opened.compilation(&self.options)) {
            Err(error) if matches!(llc_error(&error), Some(llc::Error::DoesNotApply(_))) => return Ok(false),
            compilation => compilation?,
        };
        require_fitting_model(&Options { triple: Some(compilation.triple().to_owned()), ..self.options.clone() })?;
        for pass in context.arguments.pass.iter().filter(|pass| *pass != ALL) {
            match compilation.occurrences(pass) {
                Err(llc::Error::NotInPipeline { .. }) if !self.is_named => return Ok(false),
                found => _ = found.map_err(with_suggestion)?,
            }
        }
        Ok(true)
    }

    fn open(&self, context: &Context) -> Result<Opened<'_>> {
        match &self.source {
            Source::File(path) => Opened::llc(context, path),
            Source::Copy(copy) => Opened::llc(context, copy.path()),
            Source::Clang(entry) => Ok(Opened::Clang(Box::new(self.of_command(context, &entry.command)?))),
        }
    }

    fn of_command(&self, context: &Context, command: &CompileCommand) -> Result<Compilation, llc::Error> {
        Compilation::of_command(context.session.interrupt.clone(), &self.in_pipeline(context), command)
    }

    pub fn in_pipeline(&self, context: &Context) -> Options {
        Options { verify: context.arguments.verify_pipeline, ..self.options.clone() }
    }

    fn try_jobs(&self, context: &Context<'a>) -> Result<Vec<Job<'a>>> {
        let (compiler, options) = (self.open(context)?, self.in_pipeline(context));
        if self.repeats_first_entry(context, &compiler)? {
            let entry = format!("{} ({})", self.label.file, self.label.object.as_deref().unwrap_or_default());
            return Ok(vec![Job::Tell(JobResult::Repeat(entry))]);
        }
        let is_reported = context.session.collector.store.is_some();
        let identity = (is_reported || context.cache().is_some()).then(|| compiler.identity(context)).transpose()?;
        let (module, mut setting, mut whole) = (OnceCell::new(), Key::default(), None);
        if let (Some(cache), Some(identity)) = (context.cache(), &identity) {
            setting = keys::of_setting(context, cache, identity, &options)?.and_each(compiler.llc_arguments());
            if let Some(key) = self.key_of_file(cache, &setting, &compiler).filter(|_| identity.is_complete) {
                let key = key.and(compiler.module(&module)?);
                if let Some(jobs) = cache.get(&key).and_then(|remembered| self.recall(context, remembered)) {
                    return Ok(jobs);
                }
                whole = Some((cache, key));
            }
        }
        let compilation = compiler.compilation(&options)?;
        require_fitting_model(&Options { triple: Some(compilation.triple().to_owned()), ..options })?;
        let mut tracing = Tracing::new(self, context, compilation, module, identity, setting);
        tracing.run()?;
        if let (Some((cache, key)), Some(remembered)) = (whole, tracing.remembered) {
            cache.put(&key, &remembered);
        }
        Ok(tracing.jobs)
    }

    /// But for its contents.
    fn key_of_file(&self, cache: &Cache, setting: &Key, compiler: &Opened) -> Option<Key> {
        let (arguments, directory) = match (compiler, &self.source) {
            (Opened::Clang(clang), Source::Clang(entry)) => (clang.arguments(), &*entry.command.directory),
            _ => (self.options.arguments(), Path::new("")),
        };
        Some(keys::with_arguments(setting, cache, &arguments, directory)?.and(format!("{:?}", self.functions)))
    }

    /// Whether the build has made the same code of this source before, so that its functions have their chains.
    fn repeats_first_entry(&self, context: &Context, compiler: &Opened) -> Result<bool> {
        let (Source::Clang(entry), Opened::Clang(own)) = (&self.source, compiler) else { return Ok(false) };
        let Some(first) = entry.first.as_ref().filter(|_| context.wants_chains()) else { return Ok(false) };
        // Its own job tells what is wrong with it.
        let Ok(first) = self.of_command(context, first) else { return Ok(false) };
        let code = own.object_code()?;
        Ok(code.is_some() && first.triple() == own.triple() && first.object_code()? == code)
    }

    /// `None` unless the cache has every function.
    fn recall(&self, context: &Context, remembered: Remembered) -> Option<Vec<Job<'a>>> {
        let cache = context.cache()?;
        let results: Vec<FunctionResult> =
            remembered.functions.iter().map(|key| cache.get(key)).collect::<Option<_>>()?;
        let Label { file, object, .. } = self.label.clone();
        let compiled = remembered.file.map(|it| CompiledFile { file, object, flags: self.flags(&it.flags), ..it });
        let compiled = compiled.map(|it| Job::Tell(JobResult::Compiled(Box::new(it))));
        Some(compiled.into_iter().chain(results.into_iter().map(|result| self.cached(context, result))).collect())
    }

    pub fn cached(&self, context: &Context, mut result: FunctionResult) -> Job<'a> {
        result.name_file(&self.label);
        let counts = &context.counts;
        [&counts.functions, &counts.checked, &counts.cached].iter().for_each(|count| count.add(1));
        Job::Tell(JobResult::Function(Box::new(result)))
    }

    /// The build's own command, or else the arguments of llc.
    pub fn flags(&self, of_llc: &[String]) -> Vec<String> {
        let Source::Clang(entry) = &self.source else { return of_llc.to_vec() };
        let added = self.options.arguments().into_iter().map(|argument| format!("(and {argument})"));
        entry.command.arguments.iter().cloned().chain(added).collect()
    }
}

/// A compiler that has compiled nothing yet.
enum Opened<'p> {
    Llc(Llc, &'p Path),
    Clang(Box<Compilation>),
}

impl<'p> Opened<'p> {
    fn llc(context: &Context, path: &'p Path) -> Result<Self> {
        let checker = context.checker.as_ref().context("IR needs an llc")?;
        // The reference runner takes the functions as llc has them before the pass.
        Ok(Self::Llc(checker.runner.llc().cloned().map_or_else(|| context.arguments.runner.open_llc(), Ok)?, path))
    }

    fn compilation(self, options: &Options) -> Result<Compilation> {
        match self {
            Self::Llc(llc, path) => Ok(Compilation::of_ir(&llc, options, path)?),
            Self::Clang(compilation) => Ok(*compilation),
        }
    }

    fn identity(&self, context: &Context) -> Result<Arc<Identity>> {
        match self {
            Self::Llc(llc, _) => context.identity(llc.path(), llc.title()),
            Self::Clang(clang) => context.identity(clang.program(), clang.version()),
        }
    }

    /// Those that the options do not show.
    fn llc_arguments(&self) -> Vec<String> {
        match self {
            Self::Llc(..) => Vec::new(),
            Self::Clang(clang) => clang.llc_arguments(),
        }
    }

    /// Leaves clang's in `kept`, as it costs a compilation.
    fn module(&self, kept: &OnceCell<Arc<[u8]>>) -> Result<Arc<[u8]>> {
        match self {
            Self::Llc(_, path) => Ok(fs::read(path).with_context(|| format!("cannot read {}", path.display()))?.into()),
            Self::Clang(clang) => {
                let module = clang.module()?;
                Ok(kept.get_or_init(|| module).clone())
            }
        }
    }
}
