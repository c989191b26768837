//! Reads the output of campaigns and shards.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use passproof_reports::{BuildReport, Entry, Finding, RECORD_FILE, RUNS, RunRecord, Standing, Status, Triage};

use super::artifacts::is_artifact;
use crate::files::visible_under;

#[derive(Default)]
pub struct Gathered {
    /// The examples of each id.
    findings: BTreeMap<String, Vec<Finding>>,
    /// By file name, so that a folder that is given twice counts once.
    runs: BTreeMap<OsString, RunRecord>,
    pub builds: Vec<BuildReport>,
    pub artifacts: Vec<PathBuf>,
    pub skipped: Vec<String>,
    problems: Vec<String>,
}

impl Gathered {
    pub fn from_folders(folders: &[PathBuf]) -> Self {
        let mut gathered = Self::default();
        for folder in folders {
            let mut has_results = false;
            for entry in visible_under(folder) {
                match entry {
                    Ok(path) => has_results |= gathered.visit(&path),
                    Err(error) if error.depth() == 0 => {}
                    Err(error) => gathered.problems.push(error.to_string()),
                }
            }
            if !has_results {
                let cause = if folder.exists() { "holds no campaign, finding or artifact" } else { "is missing" };
                gathered.problems.push(format!("{} {cause}", folder.display()));
            }
        }
        gathered
    }

    /// Returns whether this is a result that can be read.
    fn visit(&mut self, path: &Path) -> bool {
        let is_run = path.parent().is_some_and(|parent| parent.ends_with(RUNS))
            && path.extension().is_some_and(|own| own == "json");
        let result = if [RECORD_FILE, "before.mir", "after.mir"].iter().any(|name| path.join(name).exists()) {
            Finding::load(path).map(|finding| self.add(finding))
        } else if is_run {
            RunRecord::load(path).map(|run| _ = self.runs.insert(path.file_name().unwrap_or_default().to_owned(), run))
        } else if BuildReport::is_stored_at(path) {
            BuildReport::load(path).map(|build| self.builds.push(build))
        } else if is_artifact(path) {
            self.artifacts.push(path.to_owned());
            Ok(())
        } else {
            return false;
        };
        result.map_err(|error| self.problems.push(error.to_string())).is_ok()
    }

    pub fn add(&mut self, finding: Finding) {
        self.findings.entry(finding.record.id.clone()).or_default().push(finding);
    }

    /// Each finding with its counts over all runs and its examples, the smallest first, and a triage that lacks only them.
    pub fn finish(mut self) -> (Vec<(Entry, Vec<Finding>)>, Triage) {
        let mut runs: Vec<RunRecord> = self.runs.into_values().collect();
        runs.sort_by_key(|run| (run.pass.clone(), run.summary.seed, run.summary.shard.map(|shard| shard.number)));
        let seen = || runs.iter().flat_map(|run| &run.summary.findings);
        let lost: BTreeSet<&str> =
            seen().map(|entry| &*entry.id).filter(|id| !self.findings.contains_key(*id)).collect();
        self.problems.extend(lost.iter().map(|id| format!("a run found {id}, which has no whole folder")));
        self.problems.extend(incomplete_shards(&runs));
        self.problems.extend(runs.iter().filter_map(failed_run));
        let with_entry = |mut examples: Vec<Finding>| {
            examples.sort_by_key(Finding::size);
            let mut finding = examples[0].clone();
            examples.iter().for_each(|other| finding.learn_reach(other));
            let mut entry = Entry::new(&finding, None, Status::New);
            for other in seen().filter(|other| other.id == finding.record.id) {
                entry.count += other.count;
                entry.baseline = Standing::worse(entry.baseline, other.baseline);
                entry.seconds = entry.seconds.into_iter().chain(other.seconds).reduce(f64::min);
            }
            examples[0] = finding;
            (Entry { count: entry.count.max(1), ..entry }, examples)
        };
        let findings = self.findings.into_values().map(with_entry).collect();
        (findings, Triage { runs, problems: self.problems, skipped: self.skipped, ..Triage::default() })
    }
}

/// The shards of one campaign share a seed, unless each drew its own.
fn incomplete_shards(runs: &[RunRecord]) -> Vec<String> {
    const NAMED: usize = 16;
    type Shards = BTreeMap<u64, u64>;
    let mut campaigns: BTreeMap<(&str, _, u64), BTreeMap<Option<u64>, Shards>> = BTreeMap::new();
    for run in runs {
        let Some(shard) = run.summary.shard else { continue };
        let shards = campaigns
            .entry((&run.pass, (&run.target, &run.input), shard.of))
            .or_default()
            .entry(run.summary.seed)
            .or_default();
        // A shard of `check` may well have no function.
        *shards.entry(shard.number).or_default() += run.summary.tally.changed + u64::from(run.input.is_some());
    }
    let mut problems = Vec::new();
    for ((pass, _, of), by_seed) in campaigns {
        let mut sets: Vec<Shards> = by_seed.into_values().collect();
        if sets.iter().all(|shards| shards.len() == 1) {
            sets = vec![sets.into_iter().flatten().collect()];
        }
        for shards in sets {
            let problem = |number: u64| match shards.get(&number) {
                None => Some(format!("shard {number}/{of} of {pass} is missing")),
                Some(0) => Some(format!("shard {number}/{of} of {pass} is empty")),
                Some(_) => None,
            };
            problems.extend((1..=of).filter_map(problem).take(NAMED));
        }
    }
    problems
}

fn failed_run(run: &RunRecord) -> Option<String> {
    let fault = if !run.finished {
        "did not finish: it was killed, failed or still runs"
    } else if run.summary.interrupted {
        "was interrupted"
    } else if run.summary.tally.unreadable() > 0 {
        "got output that cannot be read"
    } else if !run.is_flawed {
        return None;
    } else if run.summary.tally.has_decided() {
        "could not check all of its input"
    } else {
        "tested nothing"
    };
    Some(format!("{} {fault}", run.title()))
}
