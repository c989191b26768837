//! The verdicts on whole pipelines, as text.

use std::path::Path;

use passproof_reports::{BuildReport, Chain, Summary, counted, printable, verdict_style};

use super::verdict_counts;

/// `None` for a function that is proved.
pub fn describe(chain: &Chain) -> Option<String> {
    let weakest = chain.weakest.as_ref()?;
    let words = format!("{}: {}: {}: {}", chain.file, chain.function, weakest.pass, weakest.reason);
    Some(format!("{:11} {}", verdict_style(chain.verdict).apply_to(chain.verdict), printable(&words)))
}

pub fn totals(summary: &Summary) -> String {
    let tally = &summary.tally;
    let (functions, changes) = (counted(tally.chains.values().sum(), "function"), counted(tally.changed, "change"));
    format!(
        "{functions} in {:.1} s, from selection to the emitted code: {}\nInstruction selection: {}\nThe passes made {changes}",
        summary.seconds,
        verdict_counts(&tally.chains),
        verdict_counts(&tally.selection),
    )
}

pub fn closing(report: &BuildReport, out: Option<&Path>) -> String {
    let mut lines = Vec::new();
    for compiler in report.compilers() {
        let hash = compiler.files.first().map(|file| format!(", {} with SHA-256 {}", file.path, file.sha256));
        lines.push(format!("Compiled by {}{}.", compiler.version, hash.unwrap_or_default()));
    }
    lines.extend(report.provenance());
    lines.push("Trusted: passproof's semantics and prover, Z3, and what the selected code says of itself.".to_owned());
    lines.push("Not covered: the passes on IR, the step from MIR to bytes, data, and other threads.".to_owned());
    lines.push(match out {
        Some(out) => format!("The report is {}", out.join(report.page_name()).display()),
        None => "--out DIR writes a report on each function.".to_owned(),
    });
    lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n")
}
