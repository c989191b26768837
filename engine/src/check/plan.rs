//! From the input files to jobs.

use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use passproof_mir::ir::IrModule;
use passproof_passes::llc::{self, Options, read_compile_commands};
use passproof_passes::{REWRITER, Step, assigns_out_of_sight, lit};
use passproof_reports::StoreError;

use super::pipeline::{Pipeline, Source};
use super::{ALL, Context, JobResult};
use crate::checker::Checker;
use crate::files::{File, MirFile, has_extension, name_of, read};
use crate::selection;
use crate::session::{is_interrupt, llc_error};

/// FileVerdicts are shown as each part ends, and each part costs one more compilation.
const PARTS_OF_A_PIPELINE: usize = 6;

pub(super) enum Job<'a> {
    Mir {
        run: Arc<MirRun<'a>>,
        batch: Range<usize>,
    },
    /// Part `part` of `parts` of the places of the passes.
    Pipeline {
        pipeline: Arc<Pipeline>,
        part: usize,
        parts: usize,
    },
    Tell(JobResult),
}

/// One way to run a MIR file.
pub(super) struct MirRun<'a> {
    file: Arc<MirFile>,
    checker: &'a Checker,
    options: Options,
    passes: Vec<String>,
    /// The `RUN:` line that asks for it.
    line: Option<usize>,
}

/// Reads each file only when its jobs are due.
pub(super) fn jobs<'a>(context: &'a Context, files: Vec<File>) -> Result<impl Iterator<Item = Job<'a>>> {
    let commands =
        context.arguments.compile_commands.as_deref().map(read_compile_commands).transpose()?.unwrap_or_default();
    let is_alone = files.len() + commands.len() == 1;
    let parts: usize = match is_alone {
        _ if context.arguments.pass == [ALL] => context.session.jobs.max(PARTS_OF_A_PIPELINE),
        true => context.session.jobs,
        false => 1,
    };
    let of_files = context.checker.as_ref().map(move |checker| {
        files.into_iter().flat_map(move |file| {
            of_file(context, checker, &file, parts).unwrap_or_else(|error| vec![Job::Tell(JobResult::Failed(error))])
        })
    });
    let of_commands = commands.into_iter().flat_map(move |command| {
        let (name, options) = (name_of(&command.file), context.arguments.runner.applied_to(Options::default()));
        in_parts(Pipeline::new(name, Source::Clang(command), options, None, is_alone), parts)
    });
    Ok(of_files.into_iter().flatten().chain(of_commands))
}

fn in_parts<'a>(pipeline: Pipeline, parts: usize) -> Vec<Job<'a>> {
    let pipeline = Arc::new(pipeline);
    (0..parts).map(|part| Job::Pipeline { pipeline: pipeline.clone(), part, parts }).collect()
}

fn of_file<'a>(context: &Context, checker: &'a Checker, file: &File, parts: usize) -> Result<Vec<Job<'a>>> {
    let name = name_of(&file.path);
    if has_extension(&file.path, &["bc"]) {
        return of_ir(context, file, Source::File(file.path.clone()), "", parts);
    }
    let text = read(&file.path)?;
    let is_ir =
        || text.lines().any(|line| line.starts_with("define ")) && !text.lines().any(|line| line.starts_with("body:"));
    if has_extension(&file.path, &["ll"]) && !text.starts_with('\u{feff}') {
        of_ir(context, file, Source::File(file.path.clone()), &text, parts)
    } else if has_extension(&file.path, &["ll"]) || (!has_extension(&file.path, &["mir"]) && is_ir()) {
        let mut copy = tempfile::NamedTempFile::new()?;
        copy.write_all(text.trim_start_matches('\u{feff}').as_bytes())?;
        of_ir(context, file, Source::Copy(Arc::new(copy)), &text, parts)
    } else {
        of_mir(context, checker, MirFile::new(name, text)?, file.is_named)
    }
}

fn skipped_lines<'a>(name: &str, lit: &lit::Lit) -> Vec<Job<'a>> {
    let mut reasons: Vec<String> =
        lit.skipped.iter().map(|each| format!("{name}:{}: {}", each.line, each.reason)).collect();
    if lit.runs.is_empty() && reasons.is_empty() {
        reasons.push(format!("{name}: it has no RUN: line"));
    }
    reasons.into_iter().map(|reason| Job::Tell(JobResult::Skipped(reason))).collect()
}

fn of_ir<'a>(context: &Context, file: &File, source: Source, text: &str, parts: usize) -> Result<Vec<Job<'a>>> {
    let (arguments, name) = (context.arguments, name_of(&file.path));
    let pipeline = |own: Options, line| {
        let mut options = arguments.runner.applied_to(arguments.target.applied_to(own));
        if let (None, Some((triple, cpu))) = (&options.triple, selection::home(&arguments.pass))
            && !text.is_empty()
            && IrModule::triple_in(text).is_none()
        {
            options = Options { triple: Some(triple.to_owned()), cpu: options.cpu.or(Some(cpu.to_owned())), ..options };
        }
        in_parts(Pipeline::new(name.clone(), source.clone(), options, line, file.is_named), parts)
    };
    let lit = lit::read(text, false);
    if !arguments.lit {
        return Ok(pipeline(lit.runs.into_iter().next().map(|run| run.options).unwrap_or_default(), None));
    }
    if arguments.pass.is_empty() {
        return Ok(vec![Job::Tell(JobResult::Skipped(format!("{name}: IR needs --pass")))]);
    }
    let mut jobs = skipped_lines(&name, &lit);
    jobs.extend(lit.runs.into_iter().flat_map(|run| pipeline(run.options, Some(run.line))));
    Ok(jobs)
}

fn of_mir<'a>(context: &Context, checker: &'a Checker, file: MirFile, is_named: bool) -> Result<Vec<Job<'a>>> {
    let (arguments, file) = (context.arguments, Arc::new(file));
    let batches = file.batches(context.session.jobs);
    let jobs_of = |options: Options, passes: Vec<String>, line| {
        let options = arguments.runner.applied_to(options);
        let run = Arc::new(MirRun { file: file.clone(), checker, options, passes, line });
        batches.iter().map(move |batch| Job::Mir { run: run.clone(), batch: batch.clone() })
    };
    if arguments.lit {
        let lit = lit::read(&file.text, true);
        let mut jobs = skipped_lines(&file.name, &lit);
        let mut seen = Vec::new();
        for mut run in lit.runs {
            run.options.triple = run.options.triple.or_else(|| IrModule::triple_in(&file.text).map(str::to_owned));
            let options = arguments.target.applied_to(run.options);
            let passes = match &run.stretch {
                Some(stretch) => passes_of(context, checker, &options, stretch),
                None => Ok(run.passes),
            };
            let steps = match passes {
                Ok(passes) => Step::all_of(&passes),
                Err(error) => {
                    jobs.push(Job::Tell(trouble(&file.name, Some(run.line), error)));
                    continue;
                }
            };
            let Some(last) = steps.iter().rposition(|step| context.selects(step.name())) else { continue };
            let way: (Options, Vec<String>) =
                (options, steps[..=last].iter().flat_map(|step| step.own.clone()).collect());
            if !seen.contains(&way) {
                jobs.extend(jobs_of(way.0.clone(), way.1.clone(), Some(run.line)));
                seen.push(way);
            }
        }
        return Ok(jobs);
    }
    ensure!(
        arguments.pass != [ALL],
        "{}: `--pass all` needs a whole pipeline: give .ll or .bc, or add --lit",
        file.name
    );
    ensure!(!batches.is_empty() || !is_named, "{} holds no function", file.name);
    let options = arguments.target.for_mir(&file.text, &arguments.pass);
    match arguments.pass.iter().try_for_each(|pass| selection::require_own_target(&options, pass)) {
        Ok(()) => Ok(jobs_of(options, arguments.pass.clone(), None).collect()),
        Err(error) if is_named => bail!("{}: {error}", file.name),
        Err(error) => Ok(vec![Job::Tell(JobResult::Skipped(format!("{}: {error}", file.name)))]),
    }
}

/// What a `RUN:` line with `-start-before` and `-stop-after`, or their like, runs.
fn passes_of(context: &Context, checker: &Checker, options: &Options, stretch: &lit::Stretch) -> Result<Vec<String>> {
    let Some(llc) = checker.runner.llc() else { bail!("only llc has a pipeline to start in the middle of") };
    Ok(llc.passes_between(&context.arguments.runner.applied_to(options.clone()), stretch)?)
}

impl Context<'_> {
    pub(super) fn wants_chains(&self) -> bool {
        self.arguments.pass.iter().any(|pass| pass == ALL)
    }

    fn selects(&self, pass: &str) -> bool {
        let passes = &self.arguments.pass;
        passes.is_empty()
            || passes.iter().any(|own| own == pass || own == ALL || (own == REWRITER && assigns_out_of_sight(pass)))
    }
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

impl Job<'_> {
    pub(super) fn run(self, context: &Context) -> Vec<JobResult> {
        match self {
            Self::Tell(result) => vec![result],
            Self::Pipeline { pipeline, part, parts } => pipeline.run(context, part, parts),
            Self::Mir { run, batch } => run.check(context, batch).into_iter().collect(),
        }
    }
}

impl MirRun<'_> {
    fn check(&self, context: &Context, batch: Range<usize>) -> Option<JobResult> {
        let Self { file, checker, options, passes, line } = self;
        let is_first = batch.start == 0;
        // What is wrong with the options is wrong for every batch, and is told once.
        if let Err(error) = selection::validate(checker, options, passes) {
            return is_first.then(|| trouble(&file.name, *line, error));
        }
        let verdicts = file
            .check(batch, checker, options, passes, |pass| context.selects(pass))
            .and_then(|checked| context.session.record(Some(checker), &file.name, checked));
        Some(
            verdicts.map_or_else(
                |error| trouble(&file.name, *line, error),
                |verdicts| JobResult::Verdicts(Box::new(verdicts)),
            ),
        )
    }
}
