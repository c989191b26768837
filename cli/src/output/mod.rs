//! What is printed: JSON Lines or text on stdout, and progress and diagnostics on stderr.

mod chains;
mod costs;
mod execution;
mod progress;
mod proofs;
mod scheduling;

use std::collections::{BTreeSet, HashSet};
use std::fmt::{Display, Write as _};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::Result;
use console::style;
use indicatif::ProgressBar;
use passproof_engine::{Event, Frontend, Line, Progress, predicates};
use passproof_passes::worker::Coverage;
use passproof_reports::{
    Audit, Entry, Explanation, Finding, PassTally, Status, Summary, Tally, Verdicts, counted, printable, shell_words,
    verdict_style,
};
use passproof_verify::Verdict;
use serde::Serialize;

use crate::signals;

const OBSTACLES_SHOWN: usize = 10;
const GAPS_SHOWN: usize = 10;
/// A campaign shows this many findings in full.
pub const FINDINGS_EXPLAINED: usize = 3;

/// A diagnostic: one line on stderr, from any thread.
pub fn note(text: impl Display) {
    _ = writeln!(io::stderr(), "{}", printable(&text.to_string()));
}

/// Each entry point calls this before it starts the engine.
pub fn print_engine_notes() {
    passproof_engine::set_note_handler(|text| note(text));
}

pub struct Output {
    json: bool,
    progress: ProgressBar,
    progress_lines: Option<progress::Lines>,
    /// The folder of `--out`.
    pub out: Option<PathBuf>,
    /// Whether proofs go unmentioned in text.
    pub is_terse: bool,
    /// The llc that the user named, for the command that replays a finding.
    pub llc: Option<PathBuf>,
    pub most_explained: usize,
    explained: HashSet<String>,
    headings: HashSet<&'static str>,
}

#[derive(Serialize)]
struct Typed<'a, T> {
    r#type: &'a str,
    #[serde(flatten)]
    value: T,
}

impl Frontend for Output {
    fn interrupt_flag(&self) -> Result<Arc<AtomicBool>> {
        signals::interrupt_flag()
    }

    fn show(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Function(line) => self.line(line)?,
            Event::Chain(chain) if self.json => self.either("chain", chain, String::new)?,
            Event::Chain(chain) => chains::describe(chain).into_iter().try_for_each(|line| self.print(line))?,
            Event::Compiler(_) => {}
            Event::Build(report) if self.json || report.functions.is_empty() => {}
            Event::Build(report) => self.print(chains::closing(report, self.out.as_deref()))?,
            Event::Finding(finding, entry) => self.finding(finding, entry)?,
            Event::EmptySummary(_) if !self.json => {}
            Event::Summary(summary) | Event::EmptySummary(summary) => self.summary(summary)?,
            Event::Alphabet(claim) => proofs::alphabet(self, claim)?,
            Event::Conclusion(conclusion) => proofs::conclusion(self, conclusion)?,
            Event::Rule(proof) => proofs::rule(self, proof)?,
            Event::Claim(proof) => proofs::claim(self, proof)?,
            Event::RuleSummary(summary) => proofs::summary(self, summary)?,
            Event::Disagreement(entry, options, disagreement) => {
                self.either("finding", entry, || predicates::describe(options, disagreement))?
            }
            Event::SchedulingSummary(summary) => scheduling::summary(self, summary)?,
            Event::Interpreted(run) => self.either("run", run, || execution::describe(run.function, run.execution))?,
            Event::CostsOf { .. } if self.json => {}
            Event::CostsOf { function, cpu } => {
                self.print(style(format!("{} on {cpu}:", printable(function))).bold())?
            }
            Event::Cost(cost) => self.either("instruction", cost, || costs::describe(cost))?,
            Event::Progress(Progress::Begins) => self.progress = progress::of_campaign()?,
            Event::Progress(Progress::Build(counts)) => {
                self.progress = progress::of_build(counts.clone())?;
                self.progress_lines = self.progress.is_hidden().then(|| progress::Lines::start(counts.clone()));
            }
            Event::Progress(Progress::Tally(tally)) => {
                self.progress.set_position(tally.functions);
                self.progress.set_message(verdict_counts(&tally.verdicts));
            }
            Event::Progress(Progress::Compared(count)) => self.progress.inc(count),
            Event::Progress(Progress::Ends) => {
                self.progress.finish_and_clear();
                self.progress_lines = None;
            }
        }
        Ok(())
    }
}

impl Output {
    pub fn new(json: bool) -> Self {
        Self {
            json,
            progress: ProgressBar::hidden(),
            progress_lines: None,
            out: None,
            is_terse: false,
            llc: None,
            most_explained: FINDINGS_EXPLAINED,
            explained: HashSet::new(),
            headings: HashSet::new(),
        }
    }

    pub fn print(&self, text: impl Display) -> io::Result<()> {
        self.progress.suspend(|| writeln!(io::stdout(), "{text}"))
    }

    /// Prints `value` as a JSON line of this type, or else `text`.
    pub fn either(&self, r#type: &str, value: impl Serialize, text: impl FnOnce() -> String) -> io::Result<()> {
        match self.json {
            true => self.print(serde_json::to_string(&Typed { r#type, value })?),
            false => self.print(text()),
        }
    }

    /// Prints a line that has no JSON.
    pub fn heading(&self, title: &str) -> io::Result<()> {
        if self.json { Ok(()) } else { self.print(style(title).bold()) }
    }

    fn heading_once(&mut self, title: &'static str) -> io::Result<()> {
        if self.headings.insert(title) { self.heading(title) } else { Ok(()) }
    }

    fn line(&mut self, line: &Line) -> io::Result<()> {
        let verdict = line.outcome.verdict;
        let is_routine = verdict == Verdict::Unchanged || (self.is_terse && !verdict.is_finding());
        if !self.json && is_routine && line.baseline.is_none() {
            return Ok(());
        }
        let is_first = line.id.as_ref().is_some_and(|id| line.code.is_some() && self.explained.insert(id.clone()));
        self.either("function", line, || {
            let place = line.instance.filter(|&instance| instance > 0).map(|instance| format!(",{instance}"));
            let pass = format!("{}{}", line.pass, place.unwrap_or_default());
            let subtarget = line.cpu.as_ref().or(line.triple.as_ref()).map_or("", String::as_str);
            let setting = format!("{pass} {subtarget}");
            let words = format!("{}: {} ({}){}", line.file, line.function, setting.trim(), remark(line));
            let heading = format!("{:11} {}", verdict_style(verdict).apply_to(verdict), printable(&words));
            let qemu = line.qemu.as_ref().map(|it| format!("\n  Under QEMU, {}", printable(&it.to_string())));
            let heading = heading + &qemu.unwrap_or_default();
            let (true, Some((before, after))) = (is_first, &line.code) else { return heading };
            let colour = console::colors_enabled();
            let explanation = Explanation { before, after: after.as_deref(), outcome: &line.outcome, colour };
            format!("\n{heading}\n\n{explanation}").trim_end().to_owned()
        })
    }

    /// Announces the first failure with an id.
    pub fn finding(&mut self, finding: &Finding, entry: &Entry) -> io::Result<()> {
        let record = &finding.record;
        let is_explained = entry.fails_the_run()
            && self.explained.len() < self.most_explained
            && self.explained.insert(entry.id.clone());
        self.either("finding", entry, || {
            let verdict = verdict_style(record.verdict).apply_to(record.verdict);
            if !is_explained {
                return format!("{verdict:10} {} ({}): {}", entry.id, entry.standing(), printable(&entry.cause));
            }
            let heading = format!("{verdict} in {} for {}", style(printable(&record.pass)).bold(), record.subtarget());
            let llc = self.llc.as_ref().map(|path| path.to_string_lossy());
            let replay =
                entry.dir.as_ref().map(|dir| format!("\n  Replay: {}\n", record.replay_command(dir, llc.as_deref())));
            let explanation = finding.explanation(console::colors_enabled());
            let from_ir = from_ir(finding, entry.dir.as_deref());
            format!("\n{heading}: {}\n\n{explanation}{from_ir}{}", entry.id, replay.unwrap_or_default())
        })
    }

    fn summary(&self, summary: &Summary) -> io::Result<()> {
        self.progress.finish_and_clear();
        self.either("summary", summary, || {
            let parts = [
                table(&summary.tally),
                obstacles(&summary.tally),
                summary.tally.audit.as_ref().map(audit).unwrap_or_default(),
                summary.coverage.iter().map(coverage).collect::<Vec<_>>().join("\n\n"),
                findings(&summary.findings),
                totals(summary),
            ];
            parts
                .into_iter()
                .filter(|part| !part.is_empty())
                .map(|part| format!("\n{part}"))
                .collect::<Vec<_>>()
                .join("\n")
        })
    }
}

/// The IR that reaches a finding, if it is short, and the program that shows it.
fn from_ir(finding: &Finding, dir: Option<&str>) -> String {
    const MOST_LINES: usize = 20;
    let Some(ir) = finding.bare_ir() else { return String::new() };
    let lines: Vec<String> =
        ir.lines().filter(|it| !it.is_empty()).map(|it| format!("    {}\n", printable(it))).collect();
    let mut text = String::new();
    if lines.len() <= MOST_LINES {
        text = format!("\n  {}\n{}", style("This IR reaches it:").bold(), lines.concat());
    }
    text.extend(finding.record.execution.iter().map(|execution| format!("\n  {execution}\n")));
    let command = dir.filter(|_| finding.program.is_some()).map(|dir| shell_words(["cd", dir]));
    text + &command
        .map(|command| format!("  See it: ({command} && LLC=llc LLD=ld.lld sh run.sh), with your own for those two\n"))
        .unwrap_or_default()
}

fn verdict_counts(verdicts: &Verdicts) -> String {
    let each = verdicts
        .iter()
        .map(|(&verdict, count)| verdict_style(verdict).apply_to(format!("{count} {verdict}")).to_string());
    each.collect::<Vec<_>>().join(", ")
}

fn remark(line: &Line) -> String {
    let reasons: BTreeSet<&str> = line.outcome.assumptions.iter().map(|each| &*each.reason).collect();
    match (line.outcome.verdict, &line.outcome.reason) {
        (Verdict::Assumed, _) => format!(": no overlap, by {}", Vec::from_iter(reasons).join(", ")),
        (verdict, Some(reason)) if !verdict.is_finding() => format!(": {reason}"),
        _ => line.id.as_ref().map(|id| format!(": {id}")).unwrap_or_default(),
    }
}

/// The audit's part of a summary.
fn audit(audit: &Audit) -> String {
    let damaged = verdict_counts(&audit.damaged);
    let proved = audit.functions - audit.unproved_against_itself;
    let mut text = format!(
        "Audit: {proved} of {} proved against themselves. Damaged: {damaged}. Proofs refuted: {}.",
        audit.functions, audit.contradictions
    );
    if !audit.kinds.is_empty() {
        text.push_str("\n    made  still proved");
    }
    for (kind, count) in &audit.kinds {
        _ = write!(text, "\n{:>8}{:>14}  {kind}", count.made, count.still_proved);
    }
    let (run, left_out) = (counted(audit.qemu.run, "proved pair"), audit.qemu.not_run.values().sum::<u64>());
    _ = write!(text, "\nQEMU ran {run}, of which {} differ. Not run: {left_out}.", audit.qemu.differ);
    for (reason, pairs) in &audit.qemu.not_run {
        _ = write!(text, "\n{pairs:>8}  {reason}");
    }
    text
}

/// Verdicts by pass, where there are several.
fn table(tally: &Tally) -> String {
    if tally.passes.len() < 2 {
        return String::new();
    }
    let width = tally.passes.iter().map(|row| row.pass.len()).max().unwrap_or(0);
    let headings: String = tally.verdicts.keys().map(|verdict| format!(" {verdict:>11}")).collect();
    let mut lines = vec![style(format!("{:width$}{headings}", "pass")).bold().to_string()];
    // A whole pipeline has some eighty passes.
    let is_shown = |row: &&PassTally| tally.chains.is_empty() || row.verdicts.keys().any(|&it| it > Verdict::Proved);
    for row in tally.passes.iter().filter(is_shown) {
        let cell = |verdict: &Verdict| match row.verdicts.get(verdict) {
            Some(count) => format!(" {:>11}", verdict_style(*verdict).apply_to(count)),
            None => format!(" {:>11}", "."),
        };
        lines.push(format!("{:width$}{}", printable(&row.pass), tally.verdicts.keys().map(cell).collect::<String>()));
    }
    let at_fault = tally.passes.iter().find(|row| row.verdicts.keys().any(|verdict| verdict.is_finding()));
    lines.extend(at_fault.map(|row| format!("The first pass that goes wrong is {}.", printable(&row.pass))));
    lines.join("\n")
}

fn obstacles(tally: &Tally) -> String {
    let ranked = tally.ranked_obstacles();
    let shown =
        ranked.iter().take(OBSTACLES_SHOWN).map(|(obstacle, count)| format!("{count:>7}  {}", printable(obstacle)));
    let rest = ranked
        .len()
        .checked_sub(OBSTACLES_SHOWN)
        .filter(|&rest| rest > 0)
        .map(|rest| format!("{:9}and {rest} more", ""));
    titled("In the way of proofs:", shown.chain(rest))
}

fn coverage(pass: &Coverage) -> String {
    let gaps: Vec<_> = pass.functions.iter().filter(|function| function.reached < function.blocks).collect();
    let shown = gaps
        .iter()
        .take(GAPS_SHOWN)
        .map(|gap| format!("{:>7} of {:<4} {}", gap.reached, gap.blocks, printable(&gap.name)));
    let rest =
        (gaps.len() > GAPS_SHOWN).then(|| format!("{:16}and {} more, which --json lists", "", gaps.len() - GAPS_SHOWN));
    let percent: usize = 100 * pass.reached / pass.blocks;
    let mut title =
        format!("Reached {} of {} blocks of {} ({percent}%)", pass.reached, pass.blocks, printable(&pass.pass));
    title += &match pass.reached_in_hooks {
        0 => ".".to_owned(),
        blocks => format!(", and {blocks} of the target's hooks."),
    };
    if gaps.is_empty() { title } else { titled(&format!("{title} The widest gaps:"), shown.chain(rest)) }
}

fn findings(entries: &[Entry]) -> String {
    let line = |entry: &Entry| {
        let verdict = verdict_style(entry.verdict).apply_to(entry.verdict);
        let name = printable(entry.dir.as_ref().unwrap_or(&entry.id));
        let is_plain = entry.status == Status::New && entry.baseline.is_none();
        let standing = if is_plain { String::new() } else { format!(" ({})", entry.standing()) };
        format!(
            "{:>7}  {verdict:10}  {name}{standing}\n{:9}{}; {}",
            entry.count,
            "",
            printable(&entry.cause),
            entry.reach()
        )
    };
    titled("Findings:", entries.iter().map(line))
}

fn titled(title: &str, lines: impl Iterator<Item = String>) -> String {
    let lines: Vec<String> = lines.collect();
    if lines.is_empty() { String::new() } else { format!("{}\n{}", style(title).bold(), lines.join("\n")) }
}

fn totals(summary: &Summary) -> String {
    let tally = &summary.tally;
    let mut text = format!("{} in {:.1} s", counted(tally.functions, "function"), summary.seconds);
    if !tally.chains.is_empty() {
        text = chains::totals(summary);
    } else if tally.functions > 0 {
        text += &format!(": {}", verdict_counts(&tally.verdicts));
    }
    if let Some(cached) = summary.cached {
        text += &format!("; from the cache: {}", counted(cached, "function"));
    }
    if summary.skipped > 0 {
        text += &format!("; skipped: {}", summary.skipped);
    }
    if let Some(baseline) = tally.baseline {
        text += &format!(
            "\nAgainst the baseline: {} the same and not checked, {} different; merges lost in {}, gained in {}",
            baseline.same, baseline.different, baseline.lost, baseline.gained
        );
    }
    if let Some(corpus) = summary.corpus.filter(|corpus| corpus.set_aside > 0) {
        text +=
            &format!("\n{} looked like known bugs, and went unchecked.", counted(corpus.set_aside, "more function"));
    }
    if let Some(corpus) = summary.corpus.filter(|corpus| corpus.functions > 0) {
        let (functions, mutants) = (counted(corpus.functions, "function"), counted(corpus.mutants, "mutant"));
        text += &format!("\nThe corpus has {functions}. {mutants} were checked, and {} discarded.", corpus.discarded);
    }
    for (reason, count) in summary.worker.iter().flat_map(|worker| &worker.handed_over) {
        text += &format!("\nThe worker left {} to llc, for {reason}.", counted(*count, "function"));
    }
    for pass in tally.passes.iter().filter(|pass| pass.verdicts.keys().any(|&it| it == Verdict::Proved)) {
        if let Some(job) = passproof_passes::job_outside_model(&pass.pass) {
            text += &format!("\n{} is {}.", printable(&pass.pass), passproof_reports::values_only(job));
        }
    }
    if summary.interrupted {
        text += "\nInterrupted.";
    }
    text
}
