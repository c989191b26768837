//! The verdicts on whole pipelines, as text.

use passproof_engine::check::Chain;
use passproof_reports::{Tally, counted, printable, verdict_style};

use super::verdict_counts;

pub fn describe(chain: &Chain) -> String {
    let changes = counted(chain.passes, "change");
    let mut words = format!("{}: {} (whole chain, {changes})", chain.file, chain.function);
    if let Some(weakest) = &chain.weakest {
        words += &format!(": {}: {}", weakest.pass, weakest.reason);
    }
    format!("{:11} {}", verdict_style(chain.verdict).apply_to(chain.verdict), printable(&words))
}

pub fn totals(tally: &Tally) -> String {
    if tally.chains.is_empty() {
        return String::new();
    }
    format!(
        "From selection to the emitted code: {}\nInstruction selection: {}",
        verdict_counts(&tally.chains),
        verdict_counts(&tally.selection)
    )
}
