//! A reduced example of a known bug, by which a compiler shows whether it has that very bug.

use serde::{Deserialize, Serialize};

use crate::{Finding, diff};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Example {
    /// A whole `.mir` file, or the IR of a finding that was run. Its `RUN:` line has the target.
    pub before: String,
    /// The wrong body that the pass makes of it. IR has none, and is run again.
    #[serde(default)]
    pub after: String,
    /// It is a mistake of passproof's own implementation of the pass.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reference: bool,
}

impl Example {
    pub fn of(finding: &Finding) -> Option<Self> {
        if finding.is_only_run() {
            return Some(Self { before: finding.ir.clone()?, after: String::new(), reference: false });
        }
        let after = diff::body(finding.after.as_ref()?).join("\n") + "\n";
        Some(Self { before: finding.before.clone(), after, reference: !finding.is_llvms() })
    }

    /// Whether the function `after` is the very same wrong code.
    pub fn has_output(&self, after: &str) -> bool {
        self.words(&diff::body(after).join("\n")) == self.words(&self.after)
    }

    /// Without memory operands, which LLVM's versions print differently, and without numbers that vary from run to run.
    fn words<'a>(&self, after: &'a str) -> Vec<&'a str> {
        let before = diff::body(&self.before).join("\n");
        let lines = after.lines().map(|line| line.split(" :: ").next().unwrap_or(line));
        let words = lines.flat_map(|line| line.split([' ', ','])).filter(|word| !word.is_empty());
        words.filter(|word| word.parse::<i128>().is_err() || !diff::is_unsteady(word, &before, after)).collect()
    }
}
