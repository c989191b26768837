//! A verdict in words, for a terminal and for the plain-text parts of reports.

use std::fmt::{self, Display, Formatter};

use console::Style;
use passproof_verify::{Counterexample, DifferenceKind, Mention, Outcome, Side, Verdict};

use crate::diff::{self, Hunk};

const CRASH_LINES: usize = 24;

/// The diff of two functions, and what is wrong with the second.
pub struct Explanation<'a> {
    /// The text of the function before the pass.
    pub before: &'a str,
    pub after: Option<&'a str>,
    pub outcome: &'a Outcome,
    pub colour: bool,
}

pub fn verdict_style(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Unchanged => Style::new().dim(),
        Verdict::Proved | Verdict::Assumed => Style::new().green(),
        Verdict::Tested | Verdict::Unsupported | Verdict::Rejected => Style::new().yellow(),
        Verdict::Miscompile | Verdict::Illegal | Verdict::Crash => Style::new().red().bold(),
    }
}

/// Escapes what would steer a terminal or break a line.
pub fn printable(text: &str) -> String {
    text.chars().fold(String::new(), |mut shown, c| {
        if c.is_control() {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
        shown
    })
}

pub(crate) fn difference(example: &Counterexample) -> String {
    let location = &example.location;
    match example.kind {
        DifferenceKind::Register | DifferenceKind::Memory => format!("{location} ends up different"),
        DifferenceKind::Control => format!("The functions leave differently ({location})"),
        DifferenceKind::Effect => format!("The calls and side effects differ ({location})"),
        DifferenceKind::Footprint => format!("Only after touches {location}"),
        DifferenceKind::Alignment => format!("After needs an alignment that before did not promise, at {location}"),
    }
}

/// The instruction of *after* at which it goes wrong.
pub(crate) fn culprit(outcome: &Outcome) -> Option<&Mention> {
    match &outcome.counterexample {
        Some(example) => example.culprit(),
        None => outcome.broken_rules.iter().find_map(|broken| broken.instruction.as_ref()),
    }
}

impl Explanation<'_> {
    /// A line of *after*, with a mark if it is the one at fault.
    fn marked(&self, sign: char, line: &str) -> String {
        let is_culprit = culprit(self.outcome).is_some_and(|culprit| diff::is_instruction(line, &culprit.text));
        format!("{sign} {line}{}", if is_culprit { "   <-- goes wrong here" } else { "" })
    }

    fn line(&self, f: &mut Formatter, style: Style, text: &str) -> fmt::Result {
        writeln!(f, "  {}", style.force_styling(self.colour).apply_to(printable(text)))
    }

    fn plain(&self, f: &mut Formatter, text: &str) -> fmt::Result {
        self.line(f, Style::new(), text)
    }

    fn heading(&self, f: &mut Formatter, text: &str) -> fmt::Result {
        writeln!(f)?;
        self.line(f, Style::new().bold(), text)
    }

    fn code(&self, f: &mut Formatter) -> fmt::Result {
        let (removal, addition) = (Style::new().red(), Style::new().green());
        if self.after.is_some() {
            self.line(f, removal.clone(), "--- before")?;
            self.line(f, addition.clone(), "+++ after")?;
        }
        let Some(after) = self.after else {
            return diff::body(self.before).iter().take(CRASH_LINES * 2).try_for_each(|line| self.plain(f, line));
        };
        for hunk in diff::hunks(self.before, after) {
            match hunk {
                Hunk::Same(lines) => lines.iter().try_for_each(|(_, line)| self.plain(f, &self.marked(' ', line)))?,
                Hunk::Skipped(count) => self.line(f, Style::new().dim(), &format!("    ... {count} lines"))?,
                Hunk::Changed { removed, added } => {
                    removed.iter().try_for_each(|line| self.line(f, removal.clone(), &format!("- {line}")))?;
                    added.iter().try_for_each(|line| self.line(f, addition.clone(), &self.marked('+', line)))?;
                }
            }
        }
        Ok(())
    }

    fn counterexample(&self, f: &mut Formatter, example: &Counterexample) -> fmt::Result {
        if example.state.is_empty() {
            self.heading(f, "Start with all registers and memory zero.")?;
        } else {
            self.heading(f, "Start with (all else zero):")?;
        }
        let width = example.state.iter().map(|binding| binding.location.len()).max().unwrap_or(0);
        for binding in &example.state {
            self.plain(f, &format!("  {:width$} = {}", binding.location, binding.value))?;
        }
        self.heading(f, &format!("{}:", difference(example)))?;
        let width = example.before.value.len().max(example.after.value.len());
        let side = |name: &str, side: &Side| {
            let writer = side.writer.as_ref().map(|writer| format!("  by  {}", writer.text)).unwrap_or_default();
            format!("  {name:6}  {:width$}{writer}", side.value).trim_end().to_owned()
        };
        self.plain(f, &side("before", &example.before))?;
        self.plain(f, &side("after", &example.after))?;
        let Some(origin) = &example.origin else { return Ok(()) };
        self.heading(f, "It first goes wrong at:")?;
        self.plain(f, &format!("  {}", origin.instruction.text))?;
        self.plain(f, &format!("  which {}", origin.account))
    }

    fn indented(&self, f: &mut Formatter, text: &str) -> fmt::Result {
        text.lines().take(CRASH_LINES).try_for_each(|line| self.plain(f, &format!("  {}", line.replace('\t', "  "))))
    }

    /// All but the code.
    pub(crate) fn account(&self) -> impl Display {
        Account(self)
    }
}

struct Account<'a>(&'a Explanation<'a>);

impl Display for Account<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Self(explanation) = self;
        let outcome = explanation.outcome;
        if let Some(example) = &outcome.counterexample {
            explanation.counterexample(f, example)?;
        }
        for broken in &outcome.broken_rules {
            explanation.heading(f, &format!("After breaks the rule {}:", broken.rule))?;
            explanation.indented(f, broken.instruction.as_ref().map_or("", |mention| &mention.text))?;
            explanation.indented(f, &broken.detail)?;
        }
        if let (Verdict::Miscompile, None, Some(text)) = (outcome.verdict, &outcome.counterexample, &outcome.reason) {
            explanation.heading(f, "By the IR, and then in the program:")?;
            explanation.indented(f, text)?;
        }
        if let (Verdict::Crash, Some(text)) = (outcome.verdict, &outcome.reason) {
            explanation.heading(f, "The pass fails:")?;
            explanation.indented(f, text)?;
        }
        Ok(())
    }
}

impl Display for Explanation<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.code(f)?;
        self.account().fmt(f)
    }
}

/// What a proof says of a pass whose job lies outside the model.
pub fn values_only(job: &str) -> String {
    format!("proved only to keep values: what it does about {job} is not checked")
}

pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
