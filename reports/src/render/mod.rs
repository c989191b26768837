//! Reports. Whatever comes from a user's file or from LLVM stays text in each of them.

pub(crate) mod build_page;
mod chart;
mod html;
mod junit;
mod lit_test;
pub(crate) mod markdown;
mod sarif;

use std::path::PathBuf;

use crate::store::{IR_FILE, RECORD_FILE, json};
use crate::{Finding, Replay, Store, StoreError, Triage};

pub const PAGE: &str = "index.html";
const DRAFT: &str = "report.md";
const LIT_TEST: &str = "test.mir";

impl Store {
    /// Saves the finding and, if it is LLVM's, its lit test and its draft report. One that is there already
    /// only learns what this one knows of the way from IR.
    pub fn save(&self, finding: &Finding) -> Result<PathBuf, StoreError> {
        let for_llvm = || [(LIT_TEST, lit_test::render(finding)), (DRAFT, markdown::draft(finding, &[]))];
        let dir = self.save_with(finding, finding.is_llvms().then(for_llvm).as_ref().map_or(&[], |files| files))?;
        let Ok(saved) = Finding::load(&dir) else { return Ok(dir) };
        let mut learnt: Finding = saved.clone();
        learnt.learn_reach(finding);
        if learnt != saved {
            let id: &str = &learnt.record.id;
            learnt.ir.iter().try_for_each(|ir| self.write(&format!("{id}/{IR_FILE}"), ir))?;
            self.write(&format!("{id}/{RECORD_FILE}"), &json(&learnt.record))?;
            self.save_versions(&learnt, &[])?;
        }
        Ok(dir)
    }

    /// Adds the version table to the draft report of a saved finding.
    pub fn save_versions(&self, finding: &Finding, versions: &[Replay]) -> Result<(), StoreError> {
        if finding.is_llvms() {
            self.write(&format!("{}/{DRAFT}", finding.record.id), &markdown::draft(finding, versions))?;
        }
        Ok(())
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
