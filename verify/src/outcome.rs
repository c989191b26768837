//! What a comparison says.

use std::fmt;

use passproof_semantics::Site;
use passproof_smt::Valuation;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Unchanged,
    Proved,
    Assumed,
    Tested,
    Unsupported,
    Rejected,
    Miscompile,
    Illegal,
    Crash,
}

impl Verdict {
    pub const ALL: [Self; 9] = [
        Self::Unchanged,
        Self::Proved,
        Self::Assumed,
        Self::Tested,
        Self::Unsupported,
        Self::Rejected,
        Self::Miscompile,
        Self::Illegal,
        Self::Crash,
    ];

    pub fn is_finding(self) -> bool {
        matches!(self, Self::Miscompile | Self::Illegal | Self::Crash)
    }

    /// Whether the function was neither proved nor refuted.
    pub fn is_undecided(self) -> bool {
        matches!(self, Self::Tested | Self::Unsupported | Self::Rejected)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// The dearest means that a verdict needed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tier {
    #[default]
    Simplifier,
    Interpreter,
    Solver,
}

/// An instruction of one side.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mention {
    /// Its position in the function, counting from 0 through the blocks.
    pub site: Site,
    pub opcode: String,
    pub text: String,
}

/// A legality rule that *after* breaks and *before* kept.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BrokenRule {
    pub rule: String,
    pub detail: String,
    pub instruction: Option<Mention>,
}

impl fmt::Display for BrokenRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the rule {} is broken", self.rule)?;
        self.instruction.iter().try_for_each(|instruction| write!(f, " by `{}`", instruction.text))?;
        if self.detail.is_empty() { Ok(()) } else { write!(f, ": {}", self.detail) }
    }
}

/// Two accesses of *before* that a proof takes not to overlap.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Assumption {
    pub first: Mention,
    pub second: Mention,
    /// What the IR says, such as `distinct objects`.
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DifferenceKind {
    Register,
    Memory,
    /// The function leaves in another way, or to another address.
    Control,
    /// A call, or a volatile, atomic or side-effecting operation.
    Effect,
    /// *After* touches a byte that *before* does not.
    Footprint,
    /// *After* needs an alignment that *before* did not promise.
    Alignment,
}

/// A register or some bytes of memory, with the value there.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Binding {
    pub location: String,
    pub value: String,
}

/// What one function did at the location that differs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Side {
    pub value: String,
    /// `None` if nothing wrote the location.
    pub writer: Option<Mention>,
}

/// The first instruction on the way to the difference that does something which the other side never does.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    pub instruction: Mention,
    /// Such as `reads $r1 = 0x4, where before it read 0x0`.
    pub account: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counterexample {
    /// What matters of the start state. Everything else is zero.
    pub state: Vec<Binding>,
    pub kind: DifferenceKind,
    pub location: String,
    pub before: Side,
    pub after: Side,
    /// In *after*.
    pub origin: Option<Origin>,
    /// The start state, to try first on a smaller function.
    #[serde(skip)]
    pub witness: Valuation,
    /// The blocks that *before* runs from there, each by its position in the layout.
    #[serde(skip)]
    pub path: Vec<usize>,
}

impl Counterexample {
    /// The instruction of *after* at which it goes wrong.
    pub fn culprit(&self) -> Option<&Mention> {
        self.origin.as_ref().map(|origin| &origin.instruction).or(self.after.writer.as_ref())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outcome {
    pub verdict: Verdict,
    #[serde(default)]
    pub tier: Tier,
    /// Why there is no proof, what a proof leaves out, or what the crash said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The opcode or construct in the way of a proof, worded alike wherever it occurs, for ranking.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub obstacle: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub assumptions: Vec<Assumption>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub broken_rules: Vec<BrokenRule>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub counterexample: Option<Counterexample>,
    /// With no proof and no counterexample: the first changed instruction of each block of *before* that no state reached.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unreached: Vec<Mention>,
}

impl Outcome {
    pub fn new(verdict: Verdict) -> Self {
        Self {
            verdict,
            tier: Tier::default(),
            reason: None,
            obstacle: None,
            assumptions: Vec::new(),
            broken_rules: Vec::new(),
            counterexample: None,
            unreached: Vec::new(),
        }
    }

    pub fn because(verdict: Verdict, reason: impl Into<String>) -> Self {
        Self { reason: Some(reason.into()), ..Self::new(verdict) }
    }

    /// An `unsupported` verdict.
    pub fn blocked_by(obstacle: impl Into<String>) -> Self {
        let obstacle = obstacle.into();
        Self { obstacle: Some(obstacle.clone()), ..Self::because(Verdict::Unsupported, obstacle) }
    }
}
