//! How the engine talks to whoever has started it.

use std::fmt::Display;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use passproof_passes::agreement::Disagreement;
use passproof_passes::llc::Options;
use passproof_reports::{BuildReport, Chain, Compiler, Entry, Finding, Summary, Tally};

use crate::check::Counts;
use crate::fuzz::scheduling::{DisagreementEntry, SchedulingSummary};
use crate::interpret::Interpreted;
use crate::line::Line;
use crate::prove::{BoundedClaim, ClaimProof, Conclusion, RuleSummary};
use crate::rules::RuleProof;
use crate::sched::InstructionCost;

/// The terminal, or the gate, which keeps the results of its steps.
pub trait Frontend {
    /// A flag that is set when the work is to stop. It is asked for only once the work is ready to heed it.
    fn interrupt_flag(&self) -> Result<Arc<AtomicBool>>;

    /// An error stops the work.
    fn show(&mut self, event: Event) -> Result<()>;
}

/// Results come in the order of the input, however many threads work on it.
pub enum Event<'a> {
    Function(&'a Line),
    Chain(&'a Chain),
    /// One that has compiled a file of IR or a source, if the results are saved.
    Compiler(&'a Compiler),
    /// Under `--pass all`, it follows the summary.
    Build(&'a BuildReport),
    /// The first failure with an id.
    Finding(&'a Finding, &'a Entry),
    Summary(&'a Summary),
    /// The summary of a `check` that met no function.
    EmptySummary(&'a Summary),
    /// A bounded proof begins.
    Alphabet(&'a BoundedClaim<'a>),
    Conclusion(&'a Conclusion<'a>),
    Rule(&'a RuleProof),
    Claim(&'a ClaimProof),
    RuleSummary(&'a RuleSummary),
    /// The first disagreement with an id, between the scheduling model and LLVM.
    Disagreement(&'a DisagreementEntry, &'a Options, &'a Disagreement),
    SchedulingSummary(&'a SchedulingSummary<'a>),
    Interpreted(&'a Interpreted<'a>),
    /// The costs of this function's instructions follow.
    CostsOf {
        function: &'a str,
        cpu: &'a str,
    },
    Cost(&'a InstructionCost<'a>),
    Progress(Progress<'a>),
}

pub enum Progress<'a> {
    Begins,
    /// A check of whole pipelines begins. The counts change as it goes.
    Build(&'a Arc<Counts>),
    /// All that has been checked so far.
    Tally(&'a Tally),
    /// So many more instructions have been compared.
    Compared(u64),
    Ends,
}

static NOTE_HANDLER: OnceLock<fn(&str)> = OnceLock::new();

/// Says where diagnostics go. The first handler stays for the life of the process; with none, they are dropped.
///
/// They come from any thread, where no [`Frontend`] is at hand. They do not go through `log`, because the logger belongs
/// to the program that uses the library.
pub fn set_note_handler(handler: fn(&str)) {
    NOTE_HANDLER.get_or_init(|| handler);
}

/// A diagnostic of one line.
pub(crate) fn note(text: impl Display) {
    if let Some(handler) = NOTE_HANDLER.get() {
        handler(&text.to_string());
    }
}
