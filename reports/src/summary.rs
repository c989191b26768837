//! What a command found, as its last JSON line and its reports show it.

use std::path::{Path, PathBuf};

use passproof_passes::worker::{Coverage, Usage};
use passproof_verify::Verdict;
use serde::{Deserialize, Serialize};

use crate::store::{json, read_json};
use crate::{Finding, Reach, Standing, Store, StoreError, Tally};

/// The subfolder of run records.
pub const RUNS: &str = "runs";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    New,
    Known,
    Fixed,
}

/// One distinct finding of a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub id: String,
    pub verdict: Verdict,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dir: Option<String>,
    pub pass: String,
    pub cause: String,
    #[serde(default)]
    pub reached_from: Reach,
    /// How many functions of IR have been tried for it.
    #[serde(default)]
    pub searched: u64,
    /// How many functions failed in this way.
    pub count: u64,
    pub status: Status,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Standing>,
    /// How long the run took to find it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seconds: Option<f64>,
}

impl Entry {
    pub fn reach(&self) -> String {
        self.reached_from.in_words(self.searched)
    }

    pub fn new(finding: &Finding, dir: Option<PathBuf>, status: Status) -> Self {
        let record = &finding.record;
        Self {
            id: record.id.clone(),
            verdict: record.verdict,
            dir: dir.map(|dir| dir.to_string_lossy().into_owned()),
            pass: record.pass.clone(),
            cause: record.cause.clone(),
            reached_from: record.reached_from,
            searched: record.searched,
            count: 0,
            status,
            baseline: record.baseline,
            seconds: None,
        }
    }

    pub fn fails_the_run(&self) -> bool {
        self.status == Status::New && self.baseline.is_none_or(|standing| standing == Standing::Introduced)
    }

    pub fn is_fixed(&self) -> bool {
        self.status == Status::Fixed || self.baseline == Some(Standing::Fixed)
    }

    /// Such as `new` or `known, already there`.
    pub fn standing(&self) -> String {
        let status = format!("{:?}", self.status).to_lowercase();
        match self.baseline {
            None => status,
            Some(Standing::Introduced) => format!("{status}, introduced"),
            Some(Standing::AlreadyThere) => "already there".to_owned(),
            Some(Standing::Fixed) => "fixed".to_owned(),
        }
    }
}

/// One part of a campaign, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    pub number: u64,
    pub of: u64,
}

/// The state of a campaign at one moment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    pub seconds: f64,
    pub verdicts: crate::Verdicts,
}

/// What steered a campaign.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CorpusTally {
    /// The seeds, and the functions that reached new blocks or made the pass change something new.
    pub functions: u64,
    pub seeds: u64,
    /// They count among the campaign's functions.
    pub mutants: u64,
    /// Mutants that turned out to be invalid, and do not count.
    pub discarded: u64,
    /// Functions that were not checked because their output looked like a known bug. They do not count either.
    #[serde(default)]
    pub set_aside: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    #[serde(flatten)]
    pub tally: Tally,
    pub findings: Vec<Entry>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runner: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub llc: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub llvm: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seed: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worker: Option<Usage>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub coverage: Vec<Coverage>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub corpus: Option<CorpusTally>,
    /// How many functions got their verdicts from `--cache`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cached: Option<u64>,
    /// `RUN:` lines and files that could not be used.
    pub skipped: u64,
    pub interrupted: bool,
    pub seconds: f64,
}

/// A file under `runs/`. A campaign rewrites its own as it goes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RunRecord {
    pub format: u32,
    /// The campaign's pass, or its chain of them.
    pub pass: String,
    /// The target options that it was given.
    pub target: String,
    pub finished: bool,
    /// It ended having tested nothing, or after an error.
    #[serde(rename = "flawed")]
    pub is_flawed: bool,
    /// For a shard of `check`: a hash of the input of all the shards.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input: Option<String>,
    pub summary: Summary,
    pub timeline: Vec<Sample>,
}

impl RunRecord {
    pub fn title(&self) -> String {
        let parts = [
            Some(format!("{} {}", self.pass, self.target).trim().to_owned()),
            self.summary.seed.map(|seed| format!("seed {seed}")),
            self.summary.shard.map(|shard| format!("shard {}/{}", shard.number, shard.of)),
            (!self.finished).then(|| "unfinished".to_owned()),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }

    pub fn load(path: &Path) -> Result<Self, StoreError> {
        read_json(path)
    }

    pub fn save(&self, store: &Store, name: &str) -> Result<(), StoreError> {
        store.write(&format!("{RUNS}/{name}.json"), &json(self))
    }
}
