//! Tells the known bugs of the compiler under test from new ones.

use std::collections::HashMap;
use std::sync::Mutex;

use anyhow::Result;
use passproof_passes::Runner;
use passproof_reports::{Example, Known, KnownFinding};

use crate::cause::{Evidence, Identity};
use crate::known;
use crate::parallel::lock;

/// The id of a known bug, the runner's name, and llc's arguments if the examples are run.
type Question = (String, String, Option<Vec<String>>);

pub struct Recogniser {
    pub known: Known,
    /// Whether the runner has the bug.
    replays: Mutex<HashMap<Question, bool>>,
}

impl Recogniser {
    pub fn new(known: Known) -> Self {
        Self { known, replays: Mutex::default() }
    }

    /// That of the known bug which the failure is, or else one that the list does not have.
    pub fn id_for(&self, failure: &Identity, runner: Option<&Runner>) -> Result<String> {
        for known in known::candidates(&self.known, failure) {
            if runner.map_or(Ok(true), |runner| self.has_bug(runner, known, &failure.evidence))? {
                return Ok(known.id.clone());
            }
        }
        Ok(known::id_for_stranger(&self.known, failure))
    }

    /// A compiler that does something else with each example of a bug has mended it, or has another in the same place.
    fn has_bug(&self, runner: &Runner, known: &KnownFinding, evidence: &Evidence) -> Result<bool> {
        let llc_args = if let Evidence::Run(llc_args) = evidence { Some(llc_args) } else { None };
        let key = (known.id.clone(), runner.to_string(), llc_args.cloned());
        if let Some(&answer) = lock(&self.replays).get(&key) {
            return Ok(answer);
        }
        let replay = |example: &Example| match llc_args {
            Some(llc_args) => known::is_miscompiled(example, runner, llc_args).map(Some),
            None => Ok(known::replay(example, runner)?),
        };
        let replays: Vec<Option<bool>> = known.examples.iter().map(replay).collect::<Result<_>>()?;
        let answer = replays.contains(&Some(true)) || !replays.contains(&Some(false));
        lock(&self.replays).insert(key, answer);
        Ok(answer)
    }
}
