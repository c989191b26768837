//! What Z3 makes of each predicate's claim.

use passproof_semantics::scheduling::{ClaimVerdict, claims};

#[test]
fn each_claim_has_the_result_that_the_manual_lists() {
    let manual = include_str!("../../../docs/scheduling.md");
    let mut missing = Vec::new();
    for (claim, target) in claims() {
        let result = claim.check(&target);
        let (verdict, status) = match &result.verdict {
            ClaimVerdict::Proved => ("proved".to_owned(), "unsat"),
            ClaimVerdict::Vacuous => ("vacuous".to_owned(), "unsat"),
            ClaimVerdict::Refuted(counterexample) => (format!("**refuted** by {counterexample}"), "sat"),
            ClaimVerdict::Undecided => ("undecided".to_owned(), "unknown"),
        };
        assert!(result.smtlib.contains(&format!("(set-info :status {status})")), "{}", claim.name);
        let row = format!("| {} | `{}` | {} | {verdict} |", claim.name, claim.predicate.name, result.instructions);
        missing.extend((!manual.contains(&row)).then_some(row));
    }
    assert!(missing.is_empty(), "docs/scheduling.md lacks:\n{}", missing.join("\n"));
}
