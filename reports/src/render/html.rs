//! One static page that needs no network. Its markup is in `templates/`, where every value is escaped.

use askama::Template;

use super::chart::{Chart, HEIGHT, MARGIN, WIDTH};
use super::{DRAFT, IR_TEST, LIT_TEST, visible};
use crate::diff::{self, Hunk};
use crate::store::MIDWAY_FILE;
use crate::{Finding, Replay, Summary, Tally, Triage, Triaged};

#[derive(Template)]
#[template(path = "page.html")]
struct Page<'a> {
    triage: &'a Triage,
    tally: Tally,
    charts: [Chart; 2],
}

pub(super) fn render(triage: &Triage) -> String {
    let page = Page { triage, tally: triage.tally(), charts: [Chart::verdicts(triage), Chart::findings(triage)] };
    visible(&page.to_string())
}

/// Also the value that the status filter selects.
fn status_class(each: &Triaged) -> &'static str {
    if each.entry.fails_the_run() {
        "new"
    } else if each.entry.is_fixed() {
        "fixed"
    } else {
        "known"
    }
}

fn tooltip(replay: &Replay) -> String {
    format!("{} {}", replay.verdict, replay.reason.as_deref().unwrap_or_default()).trim().to_owned()
}

fn account(finding: &Finding) -> String {
    finding.explanation(false).account().to_string().trim_matches('\n').to_owned()
}

/// The files in the finding's folder that the page links to.
fn files(finding: &Finding) -> Vec<&str> {
    let mut files = vec!["before.mir", "after.mir"];
    if finding.midway.is_some() {
        files.push(MIDWAY_FILE);
    }
    files.extend(finding.files_of_ir().map(|(name, _)| name));
    if finding.shown.as_ref().is_some_and(|shown| shown.assembly.is_some()) {
        files.push(IR_TEST);
    }
    if finding.is_llvms() {
        files.extend([LIT_TEST, DRAFT]);
    }
    files
}

/// The LLVM version, or else whatever ran the pass.
fn runner(summary: &Summary) -> &str {
    summary.llvm.as_deref().or(summary.runner.as_deref()).unwrap_or_default()
}
