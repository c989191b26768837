//! From the verdicts of each pass of a pipeline to one verdict on each function.
//!
//! Proofs compose only if each pass's *after* is the next one's *before*. Every snapshot is a compilation of its own,
//! so that is checked, on their text. The same check covers a pass that was not looked at: if the snapshots on either
//! side of it are equal, it has left the function alone.

use std::collections::{HashMap, HashSet};

use passproof_passes::llc::{Occurrence, Snapshot};
use passproof_verify::Verdict;
use serde::Serialize;

use crate::judge::{Baseline, Checked};

const SELECTION_ENDS: &str = "finalize-isel";
const OUTLINER: &str = "machine-outliner";

/// The verdict on all that the machine passes do to one function, from selection to the code that is emitted.
#[derive(Debug, Serialize)]
pub struct Chain {
    pub file: String,
    pub function: String,
    pub verdict: Verdict,
    /// How many passes changed the function.
    pub passes: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weakest: Option<Weakest>,
    pub selection: Verdict,
}

/// The first pass with the chain's verdict.
#[derive(Debug, Serialize)]
pub struct Weakest {
    pub pass: String,
    pub reason: String,
}

/// A function's name, and how many ahead of it have that name: all that have none share the empty one.
type FunctionKey = (String, usize);

/// What one pass did to one function.
struct Link {
    verdict: Verdict,
    reason: String,
    is_changed: bool,
}

/// What one occurrence of a pass did to a file.
pub(super) struct Stage {
    occurrence: Occurrence,
    functions: Vec<FunctionKey>,
    links: HashMap<FunctionKey, Link>,
    snapshots: HashMap<FunctionKey, Snapshot>,
}

impl Stage {
    pub fn new(occurrence: &Occurrence, checked: &[Checked], snapshots: Vec<Snapshot>) -> Self {
        let functions = keys(checked.iter().map(|each| each.before.name.as_str()));
        let links = functions.iter().cloned().zip(checked.iter().map(Link::of)).collect();
        let snapshots = keys(snapshots.iter().map(|each| each.function.as_str())).into_iter().zip(snapshots).collect();
        Self { occurrence: occurrence.clone(), functions, links, snapshots }
    }
}

fn keys<'a>(names: impl Iterator<Item = &'a str>) -> Vec<FunctionKey> {
    let mut seen: HashMap<&str, usize> = HashMap::new();
    let mut keys = Vec::new();
    for name in names {
        let earlier = seen.entry(name).or_default();
        keys.push((name.to_owned(), *earlier));
        *earlier += 1;
    }
    keys
}

impl Link {
    fn of(checked: &Checked) -> Self {
        let (outcome, is_changed) = (&checked.outcome, checked.is_changed());
        if is_changed && matches!(checked.baseline, Some(Baseline::Same)) {
            let reason = "it was not checked, because the baseline's output is the same".to_owned();
            return Self { verdict: Verdict::Unsupported, reason, is_changed };
        }
        let reason = match (outcome.verdict, &outcome.counterexample, outcome.broken_rules.first()) {
            (Verdict::Assumed, ..) => "it relies on the IR's alias information".to_owned(),
            (Verdict::Crash, ..) => "the pass crashed or did not finish".to_owned(),
            (Verdict::Miscompile, Some(example), _) => format!("the two sides differ in {}", example.location),
            (_, _, Some(broken)) => broken.to_string(),
            _ => outcome.reason.clone().or_else(|| outcome.obstacle.clone()).unwrap_or_default(),
        };
        Self { verdict: outcome.verdict, reason, is_changed }
    }
}

/// Gathers the stages of one pipeline, which must come in order. Any of them may be missing.
pub(super) struct ChainBuilder {
    file: String,
    /// The name of the pass at each position.
    passes: Vec<String>,
    stages: Vec<Stage>,
}

impl ChainBuilder {
    pub fn new(file: String, passes: Vec<String>) -> Self {
        Self { file, passes, stages: Vec::new() }
    }

    pub fn add(&mut self, stage: Stage) {
        self.stages.push(stage);
    }

    /// One chain for each function that the program has ahead of the outliner.
    pub fn finish(self) -> Vec<Chain> {
        let outliner = self.passes.iter().position(|pass| pass == OUTLINER).unwrap_or(usize::MAX);
        let mut seen = HashSet::new();
        let mut chains = Vec::new();
        for stage in self.stages.iter().filter(|stage| stage.occurrence.position <= outliner) {
            for function in &stage.functions {
                if seen.insert(function) {
                    chains.push(self.chain_of(function));
                }
            }
        }
        chains
    }

    fn chain_of(&self, function: &FunctionKey) -> Chain {
        let mut chain = Chain {
            file: self.file.clone(),
            function: function.0.clone(),
            verdict: Verdict::Proved,
            passes: 0,
            weakest: None,
            selection: Verdict::Unsupported,
        };
        let start = self.passes.iter().rposition(|pass| pass == SELECTION_ENDS).map_or(0, |position| position + 1);
        // The first pass that is not accounted for, and the function's text ahead of it.
        let (mut next, mut text) = (start, None);
        for stage in &self.stages {
            let Occurrence { pass, position, end, .. } = &stage.occurrence;
            let (link, snapshot) = (stage.links.get(function), stage.snapshots.get(function));
            if *position < start {
                if let Some(link) = link.filter(|link| link.verdict.is_finding()) {
                    chain.selection = chain.selection.max(link.verdict);
                }
                if *end == start {
                    text = snapshot.and_then(|snapshot| snapshot.after);
                }
                continue;
            }
            let is_joined = text.is_some() && text == snapshot.map(|snapshot| snapshot.before);
            if !is_joined && *position > next {
                self.break_at(&mut chain, next, *position);
            }
            if let Some(link) = link {
                chain.passes += u64::from(link.is_changed);
                chain.weaken(link.verdict, pass, &link.reason);
            }
            if *position < self.passes.len() && link.is_none() {
                chain.weaken(Verdict::Unsupported, pass, "the function is missing from its input");
            } else if !is_joined {
                let pass = self.passes.get(*position).or(self.passes.last()).unwrap_or(pass);
                chain.weaken(Verdict::Unsupported, pass, "two compilations differ next to this pass");
            }
            (next, text) = (*end, snapshot.and_then(|snapshot| snapshot.after));
        }
        // Only the snapshot of the emitted code ends behind the last pass.
        if next <= self.passes.len() {
            self.break_at(&mut chain, next, self.passes.len());
        }
        chain
    }

    /// The passes from `start` up to `end` were not looked at, and may have changed the function.
    fn break_at(&self, chain: &mut Chain, start: usize, end: usize) {
        let pass = self.passes.get(start).or(self.passes.last()).map_or("", String::as_str);
        let reason = match end - start {
            0 => "the code that is emitted behind it was not looked at".to_owned(),
            1 => "it was not looked at".to_owned(),
            count => format!("{count} passes from this one on were not looked at"),
        };
        chain.weaken(Verdict::Unsupported, pass, &reason);
    }
}

impl Chain {
    fn weaken(&mut self, verdict: Verdict, pass: &str, reason: &str) {
        if verdict > self.verdict {
            self.verdict = verdict;
            self.weakest = Some(Weakest { pass: pass.to_owned(), reason: reason.to_owned() });
        }
    }
}
