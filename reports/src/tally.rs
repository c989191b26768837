//! Counts of verdicts.

use std::collections::BTreeMap;

use passproof_verify::{Tier, Verdict};
use serde::{Deserialize, Serialize};

/// The obstacle of a function on which the checker panicked.
pub const OUR_PANIC: &str = "a bug in passproof";
/// The obstacle of a function for which the compiler printed something that is not MIR.
pub const UNREADABLE: &str = "output that cannot be read";

pub type Verdicts = BTreeMap<Verdict, u64>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tally {
    pub functions: u64,
    pub verdicts: Verdicts,
    /// The functions that the pass changed, or crashed on.
    pub changed: u64,
    /// Of the functions before the pass.
    pub instructions: u64,
    pub instructions_after: u64,
    /// The dearest means that each `proved` or `assumed` function needed.
    pub tiers: BTreeMap<Tier, u64>,
    /// In the order in which they ran.
    pub passes: Vec<PassTally>,
    /// Under `--pass all`, the verdict on each function from selection to the emitted code.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub chains: Verdicts,
    /// The verdict on instruction selection of each function that has a chain.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub selection: Verdicts,
    /// What stood in the way of proofs, and of how many.
    pub obstacles: BTreeMap<String, u64>,
    /// Why functions were `rejected`: the first reason.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rejection: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<BaselineTally>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub audit: Option<Audit>,
}

/// How the checker did against itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Audit {
    pub functions: u64,
    pub unproved_against_itself: u64,
    /// The verdicts on damaged output.
    pub damaged: Verdicts,
    /// Proofs for which there is a counterexample, in the model or under QEMU.
    pub contradictions: u64,
    /// By the kind of damage.
    pub kinds: BTreeMap<String, Damage>,
    pub qemu: Executions,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Damage {
    pub made: u64,
    /// Those that were `proved`, `assumed` or `unchanged`.
    pub still_proved: u64,
}

/// The proved pairs, damaged or not, that were handed to QEMU.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Executions {
    /// Those of which both sides ran.
    pub run: u64,
    /// Those of them that differ.
    pub differ: u64,
    /// The others, by the reason.
    pub not_run: BTreeMap<String, u64>,
}

impl Audit {
    pub fn merge(&mut self, other: &Self) {
        self.functions += other.functions;
        self.unproved_against_itself += other.unproved_against_itself;
        add_counts(&mut self.damaged, &other.damaged);
        self.contradictions += other.contradictions;
        for (kind, damage) in &other.kinds {
            let own = self.kinds.entry(kind.clone()).or_default();
            own.made += damage.made;
            own.still_proved += damage.still_proved;
        }
        self.qemu.run += other.qemu.run;
        self.qemu.differ += other.qemu.differ;
        add_counts(&mut self.qemu.not_run, &other.qemu.not_run);
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PassTally {
    pub pass: String,
    pub verdicts: Verdicts,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BaselineTally {
    pub same: u64,
    pub different: u64,
    /// Functions that the baseline rightly left with fewer instructions or packets.
    pub lost: u64,
    pub gained: u64,
}

impl Tally {
    pub fn count(&self, verdict: Verdict) -> u64 {
        self.verdicts.get(&verdict).copied().unwrap_or(0)
    }

    pub fn panics(&self) -> u64 {
        self.obstacles.get(OUR_PANIC).copied().unwrap_or(0)
    }

    pub fn unreadable(&self) -> u64 {
        self.obstacles.get(UNREADABLE).copied().unwrap_or(0)
    }

    /// How many functions were neither proved nor refuted.
    pub fn undecided(&self) -> u64 {
        self.verdicts.iter().filter(|(verdict, _)| verdict.is_undecided()).map(|(_, count)| count).sum()
    }

    /// Whether a changed function was proved, refuted, or changed just as the baseline changes it.
    pub fn has_decided(&self) -> bool {
        self.changed > self.count(Verdict::Tested) + self.count(Verdict::Unsupported)
    }

    /// The commonest first.
    pub fn ranked_obstacles(&self) -> Vec<(&str, u64)> {
        let mut ranked: Vec<_> = self.obstacles.iter().map(|(obstacle, &count)| (obstacle.as_str(), count)).collect();
        ranked.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        ranked
    }

    pub fn merge(&mut self, other: &Self) {
        self.functions += other.functions;
        self.changed += other.changed;
        self.instructions += other.instructions;
        self.instructions_after += other.instructions_after;
        add_counts(&mut self.verdicts, &other.verdicts);
        add_counts(&mut self.chains, &other.chains);
        add_counts(&mut self.selection, &other.selection);
        add_counts(&mut self.tiers, &other.tiers);
        add_counts(&mut self.obstacles, &other.obstacles);
        other.passes.iter().for_each(|row| add_counts(self.of_pass(&row.pass), &row.verdicts));
        self.rejection = self.rejection.take().or_else(|| other.rejection.clone());
        other.audit.iter().for_each(|audit| self.audit.get_or_insert_default().merge(audit));
        if let Some(other) = other.baseline {
            let own = self.baseline.get_or_insert_default();
            own.same += other.same;
            own.different += other.different;
            own.lost += other.lost;
            own.gained += other.gained;
        }
    }

    pub fn of_pass(&mut self, pass: &str) -> &mut Verdicts {
        let position = self.passes.iter().position(|row| row.pass == pass).unwrap_or_else(|| {
            self.passes.push(PassTally { pass: pass.to_owned(), verdicts: Verdicts::new() });
            self.passes.len() - 1
        });
        &mut self.passes[position].verdicts
    }
}

fn add_counts<K: Ord + Clone>(own: &mut BTreeMap<K, u64>, other: &BTreeMap<K, u64>) {
    other.iter().for_each(|(key, count)| *own.entry(key.clone()).or_default() += count);
}
