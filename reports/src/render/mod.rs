//! Reports. Whatever comes from a user's file or from LLVM stays text in each of them.

pub(crate) mod build_page;
mod chart;
mod html;
mod junit;
mod lit_test;
pub(crate) mod markdown;
mod sarif;

use std::path::PathBuf;

use crate::store::{RECORD_FILE, json};
use crate::{Finding, Replay, Store, StoreError, Triage};

pub const PAGE: &str = "index.html";
const DRAFT: &str = "report.md";
const LIT_TEST: &str = "test.mir";
const IR_TEST: &str = "test.ll";

fn for_llvm(finding: &Finding, versions: &[Replay]) -> Vec<(&'static str, String)> {
    if !finding.is_llvms() {
        return Vec::new();
    }
    let mut files = vec![(DRAFT, markdown::draft(finding, versions))];
    files.extend((!finding.is_only_run()).then(|| (LIT_TEST, lit_test::of_mir(finding))));
    files.extend(lit_test::of_ir(finding).map(|test| (IR_TEST, test)));
    files
}

impl Store {
    /// Saves the finding and, if it is LLVM's, its lit test and its draft report. One that is there already
    /// only learns what this one knows of the way from IR.
    pub fn save(&self, finding: &Finding) -> Result<PathBuf, StoreError> {
        let dir = self.save_with(finding, &for_llvm(finding, &[]))?;
        let Ok(saved) = Finding::load(&dir) else { return Ok(dir) };
        let mut learnt: Finding = saved.clone();
        learnt.learn_reach(finding);
        if learnt != saved {
            let id: &str = &learnt.record.id;
            learnt.files_of_ir().try_for_each(|(name, text)| self.write(&format!("{id}/{name}"), text))?;
            self.write(&format!("{id}/{RECORD_FILE}"), &json(&learnt.record))?;
            learnt.shown =
                finding.shown.clone().filter(|_| (&finding.before, &finding.ir) == (&learnt.before, &learnt.ir));
            self.save_versions(&learnt, &[])?;
        }
        Ok(dir)
    }

    /// Adds the version table to the draft report of a saved finding. Its tests are written anew if llc has been asked.
    pub fn save_versions(&self, finding: &Finding, versions: &[Replay]) -> Result<(), StoreError> {
        let mut files = for_llvm(finding, versions);
        files.retain(|(name, _)| *name == DRAFT || finding.shown.is_some());
        files.iter().try_for_each(|(name, text)| self.write(&format!("{}/{name}", finding.record.id), text))
    }

    /// The findings' own folders are expected beside the reports.
    pub fn save_reports(&self, triage: &Triage) -> Result<(), StoreError> {
        self.write(PAGE, &html::render(triage))?;
        self.write("junit.xml", &junit::render(triage))?;
        self.write("findings.sarif", &sarif::render(triage))?;
        self.write("summary.md", &markdown::summary(triage))
    }
}

/// Spells out the characters that XML 1.0 cannot hold and a browser does not show, such as ESC as `\u{1b}`.
fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' | '\t' => shown.push(c),
            _ if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') => shown.extend(c.escape_default()),
            _ => shown.push(c),
        }
    }
    shown
}
