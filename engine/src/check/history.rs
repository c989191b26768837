//! Judges what each pass of a pipeline has done to one function.

use std::sync::Arc;

use anyhow::Result;
use passproof_mir::{Function, Module};
use passproof_passes::llc::{self, Compilation, Occurrence, Options, Pairs};
use passproof_passes::trace::{Change, History, Passage, Place, Trace};
use passproof_passes::{FRAME_LAYOUT, Input, Runner, SELECTION};
use passproof_reports::{FunctionReport, Link};
use passproof_verify::{Outcome, Verdict};
use serde::{Deserialize, Serialize};

use super::chain;
use super::context::Context;
use super::pipeline::Label;
use crate::checker::{Checker, judge_pairs};
use crate::finding::Source;
use crate::judge::{Checked, ModuleJudge};
use crate::session::FileVerdicts;

/// A trace, with all that is needed to judge it.
pub(super) struct Traced {
    pub label: Label,
    pub trace: Trace,
    pub baseline: Option<Trace>,
    /// Where each snapshot is a compilation of its own: the occurrence of each place.
    pub stopped: Option<(Compilation, Arc<[Occurrence]>)>,
    /// Those with which llc runs one of the passes alone.
    pub options: Options,
    /// Only some of its functions are checked.
    pub is_partial: bool,
    /// Reduces the findings.
    pub checker: Option<Checker>,
    /// Under `--pass all`: the trace of instruction selection as a whole.
    pub selection: Option<Arc<Traced>>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct FunctionResult {
    pub verdicts: FileVerdicts,
    /// Under `--pass all`.
    pub report: Option<FunctionReport>,
}

impl FunctionResult {
    pub fn name_file(&mut self, label: &Label) {
        self.verdicts.lines.iter_mut().for_each(|line| line.file.clone_from(&label.file));
        if let Some(FunctionReport { chain, .. }) = &mut self.report {
            (chain.file, chain.object) = (label.file.clone(), label.object.clone());
        }
    }
}

/// What one walk through a history has found.
#[derive(Default)]
struct Walked {
    verdicts: FileVerdicts,
    links: Vec<Option<Link>>,
    /// The functions that the outliner has taken out of it.
    callees: Vec<String>,
    /// What selection as a whole has made of it.
    selected: Option<Function>,
}

impl Traced {
    pub fn check(&self, context: &Context, history: &History) -> Result<FunctionResult> {
        let mut result = FunctionResult::default();
        let selection = self.check_selection(context, history, &mut result.verdicts)?;
        let Walked { verdicts, links, callees, .. } = self.walk(context, history, true)?;
        result.verdicts.lines.extend(verdicts.lines);
        result.verdicts.tally.merge(&verdicts.tally);
        if context.wants_chains() && !history.is_outlined {
            let mut report = chain::report_of(&self.trace, history, links, selection);
            for callee in self.trace.functions.iter().filter(|other| callees.contains(&other.name)) {
                let links = self.walk(context, callee, false)?.links;
                let of_callee = chain::report_of(&self.trace, callee, links, selection).chain;
                chain::include_callee(&mut report.chain, &of_callee);
                // Its own job, which would file the finding, may not be a part of this run.
                if of_callee.verdict.is_finding() && self.is_partial {
                    let FileVerdicts { lines, tally } = self.walk(context, callee, true)?.verdicts;
                    result.verdicts.lines.extend(lines);
                    result.verdicts.tally.merge(&tally);
                }
            }
            result.report = Some(report);
        }
        result.name_file(&self.label);
        Ok(result)
    }

    /// The verdict on selection. It is this function's only if the code that it is about begins the chain.
    fn check_selection(&self, context: &Context, history: &History, verdicts: &mut FileVerdicts) -> Result<Verdict> {
        let is_same = |other: &&History| (&other.name, other.ordinal) == (&history.name, history.ordinal);
        let Some(traced) = &self.selection else { return Ok(Verdict::Unsupported) };
        let Some(own) = traced.trace.functions.iter().find(is_same) else { return Ok(Verdict::Unsupported) };
        let walked = traced.walk(context, own, true)?;
        *verdicts = walked.verdicts;
        let verdict = walked.links.iter().flatten().map(|link| link.verdict).next().unwrap_or(Verdict::Unsupported);
        let is_joined = match (&history.selected, &walked.selected) {
            (Some(snapshot), Some(selected)) => self.trace.holds(snapshot, selected)?,
            _ => false,
        };
        Ok(if verdict.is_finding() || (is_joined && verdict != Verdict::Rejected) {
            verdict
        } else {
            Verdict::Unsupported
        })
    }

    /// With `is_recorded`, the verdicts are counted and the findings are filed.
    fn walk(&self, context: &Context, history: &History, is_recorded: bool) -> Result<Walked> {
        let (mut walked, mut reader) = (Walked::default(), self.trace.reader(history));
        let mut judge: Option<ModuleJudge> = None;
        // How many instructions the function has, once it has been read.
        let mut size: Option<u64> = None;
        for (index, change) in &history.changes {
            if context.session.is_interrupted() {
                return Err(llc::Error::Interrupted.into());
            }
            let place = &self.trace.places[*index];
            if let (Some(judge), Some(size)) = (&mut judge, size)
                && self.needs_no_look(context, place, change)
            {
                walked.verdicts.add_unchanged(&history.name, place, &judge.setting(&history.name).options, size);
                walked.links.push(None);
                continue;
            }
            let passage = reader.read(*index, change)?;
            // Selection as a whole speaks for the pass that first fills the blocks.
            if self.selection.is_some()
                && passage.pair.before.blocks.is_empty()
                && matches!(change, Change::Printed { .. })
            {
                walked.links.push(None);
                continue;
            }
            let mut checked = self.judge(context, history, *index, passage, &mut judge)?;
            if is_recorded {
                let (checker, source) = (self.checker.as_ref(), Source::Compiled(self.label.file.clone()));
                let mut line =
                    context.session.record_one(checker, &source, &mut checked, &mut walked.verdicts.tally)?;
                line.instance = Some(place.instance);
                walked.verdicts.lines.push(line);
            }
            let id = walked.verdicts.lines.last().and_then(|line| line.id.clone());
            walked.links.push(chain::link_of(place, &checked, id));
            size = checked.after.as_ref().map(|after| after.instructions().count() as u64);
            if let Some(after) = checked.after.filter(|_| self.reference(context).is_none()) {
                walked.callees.extend(after.outlined.iter().map(|callee| callee.name.clone()));
                walked.selected = (place.pass == SELECTION).then(|| after.clone());
                reader.keep(after);
            }
        }
        Ok(walked)
    }

    /// A frame that is not laid out can be a fault, and the audit and the baseline have something to say of any function.
    fn needs_no_look(&self, context: &Context, place: &Place, change: &Change) -> bool {
        change.is_nothing() && place.pass != FRAME_LAYOUT && context.is_plain()
    }

    fn reference<'c>(&self, context: &'c Context) -> Option<&'c Runner> {
        let runner = context.checker.as_ref().map(|checker| &checker.runner);
        runner.filter(|runner| matches!(runner, Runner::Reference(_)))
    }

    /// `judge` keeps the facts of the IR from one pass to the next.
    fn judge<'a>(
        &'a self,
        context: &Context,
        history: &History,
        index: usize,
        passage: Passage,
        judge: &mut Option<ModuleJudge<'a>>,
    ) -> Result<Checked> {
        let (place, reference) = (&self.trace.places[index], self.reference(context));
        let mut checked = if reference.is_none() && self.baseline.is_none() {
            let judge = judge.get_or_insert_with(|| ModuleJudge::new("", &self.options, None));
            judge.is_one_of_many = context.wants_chains() && !context.arguments.results.strict;
            judge.go_on_to(&place.pass, &passage.ir, passage.later_ir.as_deref());
            judge.judge(passage.pair)
        } else {
            let mut pairs = pairs_of(passage);
            if let Some(runner) = reference {
                let functions = pairs.functions.into_iter().map(|pair| pair.before).collect();
                pairs = runner.run(&self.options, &place.pass, Input::Module(Module { ir: pairs.ir, functions }))?;
            }
            judge_pairs(&self.options, &place.pass, pairs, self.on_baseline(history, place)?).remove(0)
        };
        if let (Some((compilation, occurrences)), None) = (&self.stopped, reference)
            && checked.outcome.verdict.is_finding()
            && checked.outcome.verdict != Verdict::Crash
            && !compilation.agree_ahead_of(&occurrences[index], &history.name)?
        {
            checked.outcome = Outcome::blocked_by("two compilations that differ ahead of the pass");
        }
        Ok(checked)
    }

    fn on_baseline(&self, history: &History, place: &Place) -> Result<Option<Pairs>> {
        let Some(trace) = &self.baseline else { return Ok(None) };
        let is_same = |other: &&History| (&other.name, other.ordinal) == (&history.name, history.ordinal);
        let Some(other) = trace.functions.iter().find(is_same) else { return Ok(None) };
        let here = other.changes.iter().find(|(index, _)| trace.places[*index].is_like(place));
        let Some((index, change)) = here else { return Ok(None) };
        Ok(Some(pairs_of(trace.reader(other).read(*index, change)?)))
    }
}

fn pairs_of(Passage { pair, ir, later_ir }: Passage) -> Pairs {
    Pairs { later_ir: later_ir.map(|text| text.to_string()), ..Pairs::new(Some(ir.to_string()), vec![pair]) }
}
