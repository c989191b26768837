//! SARIF 2.1.0.

use passproof_verify::Verdict;
use serde_json::{Value, json};

use crate::{Triage, Triaged, printable, store};

const RULES: [(Verdict, &str); 3] = [
    (Verdict::Miscompile, "The pass changes what a function does"),
    (Verdict::Illegal, "The output of the pass breaks a rule that its input kept"),
    (Verdict::Crash, "The pass crashes or hangs"),
];

pub(super) fn render(triage: &Triage) -> String {
    let rules = RULES.map(|(verdict, text)| json!({"id": verdict, "shortDescription": {"text": text}}));
    let notifications = triage.problems.iter().map(|problem| json!({"level": "error", "message": message(problem)}));
    store::json(&json!({
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "passproof", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "invocations": [{
                "executionSuccessful": triage.problems.is_empty(),
                "toolExecutionNotifications": notifications.collect::<Vec<_>>(),
            }],
            "results": triage.findings.iter().map(result).collect::<Vec<_>>(),
        }],
    }))
}

/// In a message, brackets make a link.
fn message(text: &str) -> Value {
    json!({"text": printable(text).replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]")})
}

fn result(each: &Triaged) -> Value {
    let (entry, record) = (&each.entry, &each.finding.record);
    let (level, state) = match entry.fails_the_run() {
        true => ("error", "new"),
        false if entry.is_fixed() => ("note", "absent"),
        false => ("warning", "unchanged"),
    };
    let body = each.finding.before.lines().position(|line| line.starts_with("body:")).unwrap_or(0);
    json!({
        "ruleId": entry.verdict,
        "level": level,
        "baselineState": state,
        "message": message(&format!("{} for {}: {} ({})", entry.pass, record.subtarget(), entry.cause, each.history())),
        "locations": [{
            "physicalLocation": {
                "artifactLocation": {"uri": format!("{}/before.mir", entry.id)},
                "region": {"startLine": body + 1},
            },
            "logicalLocations": [{"name": record.function, "kind": "function"}],
        }],
        "partialFingerprints": {"passproofId/v1": entry.id},
        "properties": {"reachedFrom": entry.reached_from},
        "occurrenceCount": entry.count.max(1),
    })
}
