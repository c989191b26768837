//! The pieces of work that threads take.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use passproof_passes::llc::{self, Options};
use passproof_reports::{CompiledFile, StoreError, Tally};

use super::context::Context;
use super::history::{FunctionResult, Traced};
use super::keys;
use super::pipeline::Pipeline;
use crate::cache::Key;
use crate::checker::Checker;
use crate::files::MirFile;
use crate::selection;
use crate::session::{FileVerdicts, is_interrupt, llc_error};

pub(super) enum Job<'a> {
    Mir {
        run: Arc<MirRun>,
        batch: Range<usize>,
    },
    /// It turns into a job for each function.
    Pipeline(Box<Pipeline<'a>>),
    Function {
        traced: Arc<Traced>,
        position: usize,
        key: Option<Key>,
    },
    Tell(JobResult),
}

/// What a job has to tell.
pub(super) enum JobResult {
    Function(Box<FunctionResult>),
    /// Under `--pass all`, it comes ahead of the file's functions.
    Compiled(Box<CompiledFile>),
    /// An entry of a build whose object code is that of an earlier one.
    Repeat(String),
    /// A `RUN:` line or a file that does not apply.
    Skipped(String),
    Failed(anyhow::Error),
}

/// One way to run a MIR file.
pub(super) struct MirRun {
    pub file: Arc<MirFile>,
    pub checker: Checker,
    pub options: Options,
    pub passes: Vec<String>,
    /// The `RUN:` line that asks for it.
    pub line: Option<usize>,
}

/// A `RUN:` line that cannot be used is skipped, and so is an entry of a build that runs no pass. Anything else that goes
/// wrong is an error.
pub(super) fn trouble(name: &str, line: Option<usize>, error: anyhow::Error) -> JobResult {
    match (llc_error(&error), line) {
        (Some(llc::Error::DoesNotApply(reason)), _) => JobResult::Skipped(format!("{name}: {reason}")),
        (Some(llc::Error::BadOutput { .. } | llc::Error::TemporaryFile(_)), _) => {
            JobResult::Failed(error.context(name.to_owned()))
        }
        (_, Some(line)) if !is_interrupt(&error) && !error.is::<StoreError>() => {
            JobResult::Skipped(format!("{name}:{line}: {error:#}"))
        }
        _ => JobResult::Failed(error),
    }
}

impl<'a> Job<'a> {
    pub(super) fn split(self, context: &Context<'a>) -> Vec<Self> {
        match self {
            Self::Pipeline(pipeline) => pipeline.jobs(context),
            other => vec![other],
        }
    }

    /// Returns whether the job has anything to check.
    pub(super) fn validate(self, context: &Context) -> Result<bool> {
        match self {
            Self::Mir { run, .. } => selection::validate(&run.checker, &run.options, &run.passes).map(|()| true),
            Self::Pipeline(pipeline) => pipeline.validate(context),
            Self::Function { .. } | Self::Tell(_) => Ok(false),
        }
    }

    pub(super) fn run(self, context: &Context) -> Option<JobResult> {
        match self {
            Self::Tell(result) => Some(result),
            Self::Mir { run, batch } => run.check(context, batch),
            Self::Function { traced, position, key } => {
                let result = traced.check(context, &traced.trace.functions[position]);
                context.counts.checked.add(1);
                if let (Some(cache), Some(key), Ok(result)) = (context.cache(), &key, &result)
                    && may_be_cached(context, &result.verdicts.tally)
                    && result.report.as_ref().is_none_or(|report| !report.chain.verdict.is_finding())
                {
                    cache.put(key, result);
                }
                let result = result.map(|result| JobResult::Function(Box::new(result)));
                Some(result.unwrap_or_else(|error| trouble(&traced.label.file, traced.label.line, error)))
            }
            Self::Pipeline(_) => unreachable!("a pipeline is split before it is run"),
        }
    }
}

/// A finding has to be reduced, matched with the known ones and saved in each run.
fn may_be_cached(context: &Context, tally: &Tally) -> bool {
    !context.session.is_interrupted()
        && tally.panics() + tally.unreadable() == 0
        && !tally.verdicts.keys().any(|verdict| verdict.is_finding())
}

impl MirRun {
    fn check(&self, context: &Context, batch: Range<usize>) -> Option<JobResult> {
        let Self { file, checker, options, passes, line } = self;
        let key = self.key(context, batch.clone()).ok().flatten();
        if let Some(mut result) = key.as_ref().and_then(|key| context.cache()?.get::<FunctionResult>(key)) {
            result.verdicts.lines.iter_mut().for_each(|line| line.file.clone_from(&file.name));
            context.counts.cached.add(result.verdicts.lines.len());
            return Some(JobResult::Function(Box::new(result)));
        }
        // What is wrong with the options is wrong for every batch, and is told once.
        if let Err(error) = selection::validate(checker, options, passes) {
            return (batch.start == 0).then(|| trouble(&file.name, *line, error));
        }
        let verdicts: Result<FileVerdicts> = file
            .check(batch, checker, options, passes, |pass| context.selects(pass))
            .and_then(|checked| context.session.record(Some(checker), &file.name, checked));
        let result = match verdicts {
            Ok(verdicts) => FunctionResult { verdicts, report: None },
            Err(error) => return Some(trouble(&file.name, *line, error)),
        };
        if let (Some(cache), Some(key), true) = (context.cache(), key, may_be_cached(context, &result.verdicts.tally)) {
            cache.put(&key, &result);
        }
        Some(JobResult::Function(Box::new(result)))
    }

    /// `None` unless the compiler is known by its hash.
    fn key(&self, context: &Context, batch: Range<usize>) -> Result<Option<Key>> {
        let (Some(cache), Some(llc)) = (context.cache(), self.checker.runner.llc()) else { return Ok(None) };
        let compiler = context.identity(llc.path(), llc.title())?;
        let key = keys::of_setting(context, cache, &compiler, &self.options)?.and_each(&self.passes);
        let key = keys::with_arguments(&key, cache, &self.options.args, Path::new(""));
        Ok(key.filter(|_| compiler.is_complete).map(|key| key.and_each(self.file.texts(batch))))
    }
}
