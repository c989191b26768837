//! From the input files to jobs.

use std::io::Write;
use std::sync::Arc;

use anyhow::{Context as _, Result, bail, ensure};
use passproof_mir::ir::IrModule;
use passproof_passes::llc::Options;
use passproof_passes::{Step, is_selection, lit};

use super::ALL;
use super::context::Context;
use super::inputs::{Functions, Unit};
use super::job::{Job, JobResult, MirRun, trouble};
use super::pipeline::{Label, Pipeline, Source};
use crate::checker::Checker;
use crate::files::{File, MirFile, has_extension, name_of, read};
use crate::selection;

/// One unit's part of the run.
pub(super) struct Planner<'c, 'a> {
    pub context: &'c Context<'a>,
    pub functions: Functions<'a>,
    /// There is no other unit.
    pub is_alone: bool,
}

impl<'a> Planner<'_, 'a> {
    pub fn jobs(&self, unit: Unit) -> Vec<Job<'a>> {
        match unit {
            Unit::File(file) => self.of_file(&file).unwrap_or_else(|error| vec![Job::Tell(JobResult::Failed(error))]),
            Unit::Entry(entry) => {
                let arguments = self.context.arguments;
                let options = arguments.runner.applied_to(arguments.target.applied_to(Options::default()));
                let label = Label { file: name_of(&entry.command.file), object: entry.object.clone(), line: None };
                vec![self.pipeline(label, Source::Clang(entry), Options { triple: None, ..options }, self.is_alone)]
            }
        }
    }

    fn pipeline(&self, label: Label, source: Source, options: Options, is_named: bool) -> Job<'a> {
        let threads = if self.is_alone { self.context.session.jobs } else { 1 };
        Job::Pipeline(Box::new(Pipeline {
            label,
            source,
            options,
            is_named,
            functions: self.functions.clone(),
            threads,
        }))
    }

    fn of_file(&self, file: &File) -> Result<Vec<Job<'a>>> {
        let name = name_of(&file.path);
        if has_extension(&file.path, &["bc"]) {
            return self.of_ir(file, Source::File(file.path.clone()), "");
        }
        let text = read(&file.path)?;
        let is_ir = || {
            text.lines().any(|line| line.starts_with("define ")) && !text.lines().any(|line| line.starts_with("body:"))
        };
        if has_extension(&file.path, &["ll"]) && !text.starts_with('\u{feff}') {
            self.of_ir(file, Source::File(file.path.clone()), &text)
        } else if has_extension(&file.path, &["ll"]) || (!has_extension(&file.path, &["mir"]) && is_ir()) {
            let mut copy = tempfile::NamedTempFile::new()?;
            copy.write_all(text.trim_start_matches('\u{feff}').as_bytes())?;
            self.of_ir(file, Source::Copy(Arc::new(copy)), &text)
        } else {
            self.of_mir(MirFile::new(name, text)?, file.is_named)
        }
    }

    fn of_ir(&self, file: &File, source: Source, text: &str) -> Result<Vec<Job<'a>>> {
        let (arguments, name) = (self.context.arguments, name_of(&file.path));
        let pipeline = |own: Options, line| {
            let mut options = arguments.runner.applied_to(arguments.target.applied_to(own)).for_passes(&arguments.pass);
            if let (None, Some((triple, cpu))) = (&options.triple, selection::home(&arguments.pass))
                && !text.is_empty()
                && IrModule::triple_in(text).is_none()
            {
                options =
                    Options { triple: Some(triple.to_owned()), cpu: options.cpu.or(Some(cpu.to_owned())), ..options };
            }
            self.pipeline(Label { file: name.clone(), object: None, line }, source.clone(), options, file.is_named)
        };
        let lit = lit::read(text, false);
        if !arguments.lit {
            return Ok(vec![pipeline(lit.runs.into_iter().next().map(|run| run.options).unwrap_or_default(), None)]);
        }
        if arguments.pass.is_empty() {
            return Ok(vec![Job::Tell(JobResult::Skipped(format!("{name}: IR needs --pass")))]);
        }
        let mut jobs = skipped_lines(&name, &lit);
        jobs.extend(lit.runs.into_iter().map(|run| pipeline(run.options, Some(run.line))));
        Ok(jobs)
    }

    fn of_mir(&self, mut file: MirFile, is_named: bool) -> Result<Vec<Job<'a>>> {
        let (context, has_functions) = (self.context, !file.batches(1).is_empty());
        let checker = context.checker.as_ref().context("MIR needs a runner")?;
        file.retain(|position, name| self.functions.has(position, name));
        let (arguments, file) = (context.arguments, Arc::new(file));
        let batches = file.batches(context.session.jobs);
        let jobs_of = |options: Options, passes: Vec<String>, line| {
            let options = arguments.runner.applied_to(options);
            let run = Arc::new(MirRun { file: file.clone(), checker: checker.clone(), options, passes, line });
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
        if let Some(pass) = arguments.pass.iter().find(|pass| is_selection(pass)) {
            bail!("{}: `--pass {pass}` starts from IR: give .ll or .bc", file.name);
        }
        ensure!(has_functions || !is_named, "{} holds no function", file.name);
        let options = arguments.target.for_mir(&file.text, &arguments.pass);
        match arguments.pass.iter().try_for_each(|pass| selection::require_own_target(&options, pass)) {
            Ok(()) => Ok(jobs_of(options, arguments.pass.clone(), None).collect()),
            Err(error) if is_named => bail!("{}: {error}", file.name),
            Err(error) => Ok(vec![Job::Tell(JobResult::Skipped(format!("{}: {error}", file.name)))]),
        }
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

/// What a `RUN:` line with `-start-before` and `-stop-after`, or their like, runs.
fn passes_of(context: &Context, checker: &Checker, options: &Options, stretch: &lit::Stretch) -> Result<Vec<String>> {
    let Some(llc) = checker.runner.llc() else { bail!("only llc has a pipeline to start in the middle of") };
    Ok(llc.passes_between(&context.arguments.runner.applied_to(options.clone()), stretch)?)
}
