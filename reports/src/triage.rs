//! The findings of many runs, each replayed on several LLVMs.

use passproof_verify::Verdict;
use serde::Serialize;

use crate::{Entry, Finding, KnownFinding, RunRecord, Tally};

/// What one LLVM makes of a finding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Replay {
    pub llc: String,
    pub llvm: String,
    pub major: u32,
    /// `rejected` where it lacks the CPU or the pass, or cannot load the function.
    pub verdict: Verdict,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The finding has only a program, and that gives the right results.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub runs_right: bool,
}

impl Replay {
    pub fn is_good(&self) -> bool {
        self.runs_right || (!self.verdict.is_finding() && !self.verdict.is_undecided())
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Triaged {
    #[serde(flatten)]
    pub entry: Entry,
    /// Oldest first.
    pub versions: Vec<Replay>,
    /// The LLVM majors that have the bug.
    pub bad: Vec<u32>,
    pub good: Vec<u32>,
    /// Where it is tracked.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub link: String,
    #[serde(skip)]
    pub finding: Finding,
}

impl Triaged {
    pub fn new(entry: Entry, finding: Finding, mut versions: Vec<Replay>, link: String) -> Self {
        versions.sort_by_key(|replay| replay.major);
        let majors = |is_wanted: fn(&Replay) -> bool| {
            versions.iter().filter(|each| is_wanted(each)).map(|each| each.major).collect()
        };
        Self {
            bad: majors(|replay| replay.verdict.is_finding()),
            good: majors(Replay::is_good),
            entry,
            versions,
            link,
            finding,
        }
    }

    /// Where the bug began and ended, in words.
    pub fn history(&self) -> String {
        let is_bad = |replay: &Replay| replay.verdict.is_finding();
        let (Some(first), Some(last)) = (self.versions.iter().position(is_bad), self.versions.iter().rposition(is_bad))
        else {
            return if self.versions.is_empty() { "not replayed" } else { "in none of the LLVMs replayed" }.to_owned();
        };
        let began = match self.versions[..first].iter().rfind(|replay| replay.is_good()) {
            Some(good) => format!("began after {}, by {}", good.major, self.versions[first].major),
            None => format!("in {} or earlier", self.versions[first].major),
        };
        match self.versions[last..].iter().find(|replay| replay.is_good()) {
            Some(good) => format!("{began}; ended after {}, by {}", self.versions[last].major, good.major),
            None => format!("{began}; still in {}", self.versions[last].major),
        }
    }
}

/// All that the reports show.
#[derive(Default)]
pub struct Triage {
    /// New ones first.
    pub findings: Vec<Triaged>,
    pub runs: Vec<RunRecord>,
    /// Known findings of the passes that ran, which no run met.
    pub absent: Vec<KnownFinding>,
    /// What fails the night besides new findings, such as a missing shard.
    pub problems: Vec<String>,
    /// What could not be read.
    pub skipped: Vec<String>,
}

impl Triage {
    pub fn tally(&self) -> Tally {
        self.runs.iter().fold(Tally::default(), |mut tally, run| {
            tally.merge(&run.summary.tally);
            tally
        })
    }

    pub fn failures(&self) -> usize {
        self.findings.iter().filter(|each| each.entry.fails_the_run()).count()
    }

    /// Such as `2 new, 5 known, 0 fixed`.
    pub fn headline(&self) -> String {
        let fixed = self.findings.iter().filter(|each| each.entry.is_fixed()).count();
        format!("{} new, {} known, {fixed} fixed", self.failures(), self.findings.len() - self.failures() - fixed)
    }

    /// The columns of the version table: each llc's path and version.
    pub(crate) fn compilers(&self) -> Vec<(&str, &str)> {
        let replayed = self.findings.iter().find(|each| !each.versions.is_empty());
        replayed.iter().flat_map(|each| &each.versions).map(|replay| (&*replay.llc, &*replay.llvm)).collect()
    }
}
